//! Names and addresses that lead to one table.

use super::{amounts, deliver};
use crate::support::{Desk, Ran, assert_has, on_both, on_postgres, on_sqlite};

/// Another URL of the desk's PostgreSQL database, with a setting for its sessions.
fn url_with(desk: &Desk<'_>, setting: &str) -> String {
    let url = desk.db.url();
    let separator = if url.contains('?') { '&' } else { '?' };
    format!("{url}{separator}options=-c{}", setting.replace('=', "%3D"))
}

#[test]
fn two_spellings_of_a_table_are_one_instance() {
    on_both(|desk| {
        desk.write("in.csv", "id,amount\n1,1\n");
        desk.json(0, "load in.csv --table t --key id");
        let others = if desk.is_postgres() {
            ["public.t".to_owned(), format!("t --target '{}'", url_with(desk, "work_mem=8MB"))]
        } else {
            std::os::unix::fs::symlink(desk.db.url(), desk.path("link.db")).unwrap();
            ["T".to_owned(), "main.t --target link.db".to_owned()]
        };
        for other in others {
            assert_eq!(desk.json(4, &format!("load in.csv --table {other}"))["instance"], 1);
        }
    });
}

#[test]
fn two_addresses_of_another_database_are_one_target() {
    on_postgres(|target| {
        on_sqlite(|desk| {
            deliver(desk, "a.csv", &[1]);
            deliver(desk, "copy.csv", &[1]);
            desk.json(0, &format!("load a.csv --table t --target '{}'", target.db.url()));
            let into =
                format!("--table t --append --target '{}'", url_with(target, "work_mem=8MB"));
            for file in ["a.csv", "copy.csv"] {
                assert_eq!(desk.json(4, &format!("load {file} {into}"))["instance"], 1);
            }
        });
    });
}

#[test]
fn the_search_path_decides_the_table_once() {
    on_postgres(|desk| {
        desk.db.execute("CREATE SCHEMA sales; CREATE TABLE sales.t (amount integer)");
        desk.db.execute("CREATE TABLE public.t (amount integer)");
        deliver(desk, "a.csv", &[1, 2]);
        let run = |path: &str, arguments: &str| {
            Ran::of(desk.command(arguments).env("PGOPTIONS", format!("-csearch_path={path}")))
        };
        desk.trip_commit(2);
        run("sales,public", "load a.csv --table t --chunk-size 1").exits(1);
        desk.untrip();
        run("public", "restart 1").exits(0);
        assert_eq!([amounts(desk, "sales.t"), amounts(desk, "public.t")], ["1 2", ""]);

        run("public", "load a.csv --table sales.t").exits(4);
        run("public", "load a.csv --table t").exits(0);
        run("sales,public", "load a.csv --table t").exits(4);
        assert_eq!([amounts(desk, "sales.t"), amounts(desk, "public.t")], ["1 2", "1 2"]);
    });
}

const SCRIPT: &str = "name = 'once'\n[[step]]\nname = 'add'\ndb = '${env.TARGET}'\n\
    sql = 'INSERT INTO public.t VALUES (1)'";

/// Leaves the script's commit in the target, where the history has yet to learn of it.
fn commit_script_unrecorded(desk: &Desk<'_>, url: &str) {
    desk.db.execute("CREATE SCHEMA other; CREATE TABLE t (amount integer)");
    desk.write("job.toml", SCRIPT);
    desk.trip_commit(1);
    Ran::of(desk.command("run job.toml").env("TARGET", url)).exits(1);
    desk.untrip();
    assert_eq!(amounts(desk, "t"), "1");
}

#[test]
fn a_commit_is_not_repeated_when_the_target_turns_out_to_be_the_history_s_database() {
    on_postgres(|desk| {
        commit_script_unrecorded(desk, &url_with(desk, "work_mem=8MB"));
        Ran::of(desk.command("run job.toml").env("TARGET", desk.db.url())).exits(0);
        assert_eq!(amounts(desk, "t"), "1");
    });
}

#[test]
fn a_commit_is_not_repeated_under_another_search_path() {
    on_postgres(|desk| {
        let first = url_with(desk, "search_path=other");
        commit_script_unrecorded(desk, &first);
        let refused = Ran::of(desk.command("run job.toml").env("TARGET", desk.db.url())).exits(1);
        assert_has(&refused.stderr, &["other.batch_commit", "search path"]);
        Ran::of(desk.command("run job.toml").env("TARGET", first)).exits(0);
        assert_eq!(amounts(desk, "t"), "1");
    });
}

#[test]
fn a_load_resumes_through_any_address_of_the_history_s_database() {
    on_postgres(|desk| {
        deliver(desk, "a.csv", &[1, 2, 3, 4, 5, 6]);
        let own = "load a.csv --table t --chunk-size 1".to_owned();
        let other = format!("{own} --target '{}'", url_with(desk, "work_mem=8MB"));
        for (load, commit) in [(&own, 2), (&other, 3), (&own, 5)] {
            desk.trip_commit(commit);
            assert_eq!(desk.json(1, load)["instance"], 1);
            desk.untrip();
        }
        assert_eq!(desk.json(0, &other)["totals"]["inserted"], 6);
        assert_eq!(amounts(desk, "t"), "1 2 3 4 5 6");
    });
}
