//! Files that come again, or that an earlier launch has left behind.

use std::fs;

use super::{amounts, deliver};
use crate::support::{Ran, assert_has, on_both, texts};

const APPEND: &str = "--table t --append --types amount=integer";

#[test]
fn content_is_appended_once_under_any_name() {
    on_both(|desk| {
        deliver(desk, "a.csv", &[1, 2]);
        deliver(desk, "copy.csv", &[1, 2]);
        deliver(desk, "new.csv", &[3]);
        desk.json(0, &format!("load a.csv {APPEND}"));
        desk.run("purge --older-than 0s").exits(0);

        assert_has(&desk.error(4, "load copy.csv --table t"), &["instance 1", "a.csv", "--again"]);
        desk.error(4, &format!("load copy.csv {APPEND} --dry-run"));
        assert_eq!(
            desk.json(0, &format!("load copy.csv {APPEND} --ok-if-complete"))["instance"],
            1
        );
        Ran::of(&mut desk.script(&format!("$0 load - {APPEND} < a.csv"))).exits(4);
        desk.error(4, &format!("load new.csv copy.csv --together {APPEND} --ok-if-complete"));
        assert_eq!(amounts(desk, "t"), "1 2");

        let several = desk.json(0, &format!("load copy.csv new.csv {APPEND}"));
        assert_eq!(texts(&several, "passed_over"), ["already complete", "null"]);
        desk.json(0, &format!("load copy.csv {APPEND} --again"));
        assert_eq!(amounts(desk, "t"), "1 1 2 2 3");
        desk.json(0, "load copy.csv --table other");
    });
}

#[test]
fn each_file_of_an_input_counts_unless_it_has_no_records() {
    on_both(|desk| {
        for (name, records) in
            [("a", &[1][..]), ("b", &[2]), ("twin", &[2]), ("e", &[]), ("f", &[])]
        {
            deliver(desk, &format!("{name}.csv"), records);
        }
        let twice = desk.error(4, &format!("load b.csv twin.csv --together {APPEND}"));
        assert_has(&twice, &["twin.csv has the same content as"]);
        desk.json(0, &format!("load a.csv b.csv e.csv f.csv --together {APPEND}"));
        desk.error(4, &format!("load twin.csv {APPEND}"));
        desk.json(0, &format!("load f.csv {APPEND}"));
        deliver(desk, "a.csv", &[1, 5]);
        desk.error(6, &format!("load a.csv {APPEND}"));
        assert_eq!(amounts(desk, "t"), "1 2");
    });
}

#[test]
fn simultaneous_launches_append_one_content_once() {
    on_both(|desk| {
        deliver(desk, "first.csv", &[1]);
        desk.json(0, &format!("load first.csv {APPEND}"));
        let loads = ["a", "b", "c", "d"].map(|name| {
            deliver(desk, &format!("{name}.csv"), &[2]);
            format!("load {name}.csv {APPEND}")
        });
        let running = loads.each_ref().map(|load| desk.command(load).spawn().unwrap());
        running.into_iter().for_each(|child| drop(child.wait_with_output().unwrap()));
        for load in &loads {
            desk.run(&format!("{load} --ok-if-complete")).exits(0);
        }
        assert_eq!(amounts(desk, "t"), "1 2");
    });
}

#[test]
fn a_changed_file_is_appended_only_when_told_or_after_the_last_was_archived() {
    on_both(|desk| {
        let load = format!("load log.csv {APPEND}");
        deliver(desk, "log.csv", &[1]);
        desk.json(0, &load);
        deliver(desk, "log.csv", &[1, 2]);
        assert_has(&desk.error(6, &load), &["log.csv has changed", "--on-changed new"]);
        assert_eq!(amounts(desk, "t"), "1");

        // The permission outlasts a failure before the first commit.
        desk.trip("INSERT", "t", "NEW.amount = 2");
        desk.json(1, &format!("{load} --on-changed new --archive done"));
        desk.untrip();
        desk.json(0, "restart 2");
        deliver(desk, "log.csv", &[3]);
        desk.json(0, &load);
        deliver(desk, "log.csv", &[1]);
        desk.error(4, &format!("{load} --on-changed new"));
        assert_eq!(amounts(desk, "t"), "1 1 2 3");
    });
}

#[test]
fn with_a_key_old_content_may_come_again() {
    on_both(|desk| {
        for amount in [1, 2, 1] {
            desk.write("in.csv", format!("id,amount\n7,{amount}\n"));
            desk.json(0, "load in.csv --table t --key id");
            assert_eq!(amounts(desk, "t"), amount.to_string());
        }
    });
}

#[test]
fn a_refusal_says_that_the_table_is_empty_and_a_dropped_table_is_filled_again() {
    on_both(|desk| {
        deliver(desk, "a.csv", &[1]);
        deliver(desk, "copy.csv", &[1]);
        desk.json(0, "load a.csv --table t");
        desk.db.execute("DELETE FROM t");
        for file in ["a.csv", "copy.csv"] {
            assert_has(&desk.error(4, &format!("load {file} --table t")), &["table is empty"]);
        }
        desk.db.execute("DROP TABLE t");
        desk.json(0, "load copy.csv --table t");
        assert_eq!(amounts(desk, "t"), "1");
    });
}

#[test]
fn a_file_that_arrives_after_a_failure_waits_for_the_unfinished_load() {
    on_both(|desk| {
        deliver(desk, "in/a.csv", &[1, 2]);
        deliver(desk, "in/b.csv", &[3]);
        let load = format!("load 'in/*.csv' --together {APPEND} --archive done --chunk-size 1");
        desk.trip_commit(2);
        desk.json(1, &load);
        desk.untrip();
        deliver(desk, "in/c.csv", &[4]);
        assert_has(&desk.error(7, &load), &["instance 1", "a.csv", "restart 1"]);
        assert_eq!(amounts(desk, "t"), "1");
        desk.json(0, "restart 1");
        desk.json(0, &load);
        assert_eq!(amounts(desk, "t"), "1 2 3 4");
    });
}

#[test]
fn files_that_wait_to_be_archived_are_archived_and_not_loaded_again() {
    for (options, newcomer, code) in [
        ("--together --append", false, 4),
        ("--together --append", true, 0),
        ("--append", true, 0),
        ("--together --key amount --delete-missing --max-deletes 100%", false, 4),
    ] {
        on_both(|desk| {
            for (name, amount) in [("in/a.csv", 1), ("in/b.csv", 2), ("in/c.csv", 3)] {
                deliver(desk, name, &[amount]);
            }
            // A file in the archive's place keeps the complete load from archiving.
            desk.write("done", "");
            let load = format!("load 'in/*.csv' --table t --archive done {options}");
            desk.error(1, &format!("{} --together", load.replace("--together", "")));
            fs::remove_file(desk.path("done")).unwrap();
            fs::create_dir(desk.path("done")).unwrap();
            fs::rename(desk.path("in/a.csv"), desk.path("done/a.csv")).unwrap();
            if newcomer {
                deliver(desk, "in/d.csv", &[4]);
            }

            desk.run(&load).exits(code);
            assert_eq!(amounts(desk, "t"), if newcomer { "1 2 3 4" } else { "1 2 3" });
            assert_eq!(fs::read_dir(desk.path("in")).unwrap().count(), 0);
            assert_eq!(fs::read_dir(desk.path("done")).unwrap().count(), 3 + usize::from(newcomer));
        });
    }
}

#[test]
fn options_that_do_not_go_together_are_refused_before_anything_runs() {
    on_both(|desk| {
        deliver(desk, "a.csv", &[1]);
        deliver(desk, "b.csv", &[2]);
        let load = "load '*.csv' --table t --key amount --delete-missing";
        assert_has(&desk.error(2, load), &["--together"]);
        let scoped = desk.error(2, "load a.csv --table t --key amount --scope 'amount > 0'");
        assert_has(&scoped, &["without delete_missing"]);
        assert_eq!(desk.json(0, &format!("{load} --together"))["instance"], 1);
    });
}
