//! Corrections that meet replays, killed loads and other corrections.

use crate::support::{assert_has, on_both};

const LOAD: &str = "load --table t --key id";
const CORRECT: &str = "--correct wrong --orphans delete";

#[test]
fn a_correction_yields_to_a_chunk_that_the_history_lacks() {
    on_both(|desk| {
        let load = format!("{LOAD} --target other.db --chunk-size 1");
        desk.write("mon.csv", "id,v\n1,mon\n2,mon\n3,mon\n");
        desk.write("tue.csv", "id,v\n1,tue\n2,tue\n3,tue\n");
        desk.run(&format!("{load} mon.csv")).exits(0);
        desk.trip_commit(2);
        desk.error(1, &format!("{load} tue.csv"));
        desk.untrip();
        desk.write("mon.csv", "id,v\n1,new\n2,new\n3,new\n");
        desk.run(&format!("{load} mon.csv {CORRECT}")).exits(0);
        desk.run("export --source other.db --table t --to out.csv").exits(0);
        assert_eq!(desk.read("out.csv"), "id,v\n1,tue\n2,tue\n3,new\n");
    });
}

#[test]
fn the_rejects_of_a_corrected_instance_are_not_replayed() {
    on_both(|desk| {
        desk.db.execute("CREATE TABLE t (id integer PRIMARY KEY, v text CHECK (v <> 'x'))");
        desk.write("mon.csv", "id,v\n1,m\n2,x\n");
        desk.run(&format!("{LOAD} mon.csv --max-rejects 1")).exits(0);
        desk.write("mon.csv", "id,v\n1,m\n2,good\n");
        desk.run(&format!("{LOAD} mon.csv {CORRECT}")).exits(0);
        desk.write("mended.csv", "id,v\n2,stale\n");
        assert_has(&desk.error(7, "replay 1 mended.csv"), &["instance 2 has corrected instance 1"]);
        assert_eq!(desk.rows("SELECT v FROM t ORDER BY id"), ["m", "good"]);
    });
}

#[test]
fn a_correction_names_the_earlier_one_that_yielded_to_its_instance() {
    on_both(|desk| {
        desk.write("mon.csv", "id,v\n1,wrong\n");
        desk.write("tue.csv", "id,v\n1,tue\n2,tue\n");
        desk.run(&format!("{LOAD} mon.csv tue.csv")).exits(0);
        desk.write("mon.csv", "id,v\n1,right\n");
        desk.write("tue.csv", "id,v\n2,tue\n");
        desk.run(&format!("{LOAD} mon.csv {CORRECT}")).exits(0);
        let ran = desk.run(&format!("{LOAD} tue.csv {CORRECT}")).exits(0);
        let said = ran.stdout + &ran.stderr;
        assert_eq!(said.matches("correct the input of instance 1 once more").count(), 1, "{said}");
        desk.run(&format!("{LOAD} mon.csv --correct again --orphans delete")).exits(0);
        assert_eq!(desk.rows("SELECT v FROM t ORDER BY id"), ["right", "tue"]);
    });
}

#[test]
fn a_correction_of_files_together_may_have_fewer_or_more_of_them() {
    on_both(|desk| {
        for (name, id) in [("a", 1), ("b", 2), ("c", 3)] {
            desk.write(&format!("in/{name}.csv"), format!("id,v\n{id},{name}\n"));
        }
        let load = format!("{LOAD} 'in/*.csv' --together");
        desk.run(&load).exits(0);
        let alone = desk.error(7, &format!("{LOAD} in/a.csv {CORRECT}"));
        assert_has(&alone, &["instance 1 loaded", "--together"]);

        std::fs::remove_file(desk.path("in/b.csv")).unwrap();
        desk.run(&format!("{load} {CORRECT}")).exits(0);
        assert_eq!(desk.rows("SELECT v FROM t ORDER BY id"), ["a", "c"]);
        desk.error(4, &format!("{load} {CORRECT}"));
        desk.error(4, &load);
        desk.write("e.csv", "id,v\n6,f\n");
        let swapped = desk.error(7, &format!("{LOAD} in/a.csv e.csv --together {CORRECT}"));
        assert_has(&swapped, &["instance 2 had some of these files"]);

        desk.write("in/a.csv", "id,v\n5,e\n");
        desk.write("in/d.csv", "id,v\n4,d\n");
        desk.run(&format!("{load} {CORRECT}")).exits(0);
        assert_eq!(desk.rows("SELECT v FROM t ORDER BY id"), ["c", "d", "e"]);
    });
}

#[test]
fn a_correction_does_not_yield_to_loads_into_a_table_that_was_dropped() {
    on_both(|desk| {
        desk.write("mon.csv", "id,v\n1,mon\n");
        desk.write("tue.csv", "id,v\n1,tue\n");
        desk.run(&format!("{LOAD} mon.csv tue.csv")).exits(0);
        desk.db.execute("DROP TABLE t");
        desk.write("mon.csv", "id,v\n1,new\n");
        desk.run(&format!("{LOAD} mon.csv {CORRECT}")).exits(0);
        assert_eq!(desk.rows("SELECT v FROM t"), ["new"]);
    });
}

#[test]
fn a_correction_voids_its_instance_before_it_has_stored_a_manifest() {
    on_both(|desk| {
        desk.write("mon.csv", "id,v\n1,mon\n");
        desk.write("tue.csv", "id,v\n1,tue\n");
        desk.run(&format!("{LOAD} mon.csv tue.csv")).exits(0);
        desk.trip("INSERT", "batch_manifest", "TRUE");
        desk.error(1, &format!("{LOAD} tue.csv {CORRECT}"));
        desk.untrip();
        desk.write("mon.csv", "id,v\n1,new\n");
        desk.run(&format!("{LOAD} mon.csv {CORRECT}")).exits(0);
        assert_eq!(desk.rows("SELECT v FROM t"), ["new"]);
    });
}
