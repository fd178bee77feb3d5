//! The example with branches, as it is written.

use std::fmt::Write;

use serde_json::json;

use super::route;
use crate::support::{Desk, Held, Ran, assert_has, on_both, wait_until};

const RUN: &str = "run jobs/import.toml date=2031-01-01";

/// A zip of these good receipts, a draft, and `bad` ones without units.
fn deliver(desk: &Desk<'_>, date: &str, good: std::ops::Range<u32>, bad: u32) {
    let mut text = format!("receipt_id,units,currency,status\n{},0,eur,DRAFT\n", good.start - 1);
    for id in good.start..good.end + bad {
        writeln!(text, "{id},{},eur,PAID", u32::from(good.contains(&id))).unwrap();
    }
    desk.write("jobs/import.toml", include_str!("../../../../examples/jobs/import-receipts.toml"));
    desk.write("jobs/inbox/receipts.csv", text);
    Ran::of(
        &mut desk.script(&format!(
            "cd jobs/inbox && rm -f {date}.zip && zip -qm {date}.zip receipts.csv"
        )),
    )
    .exits(0);
}

fn loaded(desk: &Desk<'_>) -> Vec<String> {
    desk.rows("SELECT business_date, currency, sum(units), min(receipt_id) FROM receipts GROUP BY 1, 2 ORDER BY 1")
}

#[test]
fn a_late_zip_is_loaded_and_one_sent_again_is_refused() {
    on_both(|desk| {
        deliver(desk, "2030-12-31", 1..2, 0);
        let early = desk.json(0, RUN);
        assert_eq!(
            (route(&early).as_str(), &early["exit_code"]),
            ("decompress", &json!("NO INPUT"))
        );
        desk.error(4, RUN);
        deliver(desk, "2031-01-01", 1..4, 0);
        let late = desk.json(0, RUN);
        assert_eq!(
            (route(&late).as_str(), &late["totals"]["filtered"]),
            ("decompress load size clean", &json!(1))
        );
        desk.error(4, RUN);
        deliver(desk, "2031-01-01", 1..5, 0);
        desk.error(6, RUN);
        assert_eq!(loaded(desk), ["2031-01-01|EUR|3|1"]);
    });
}

#[test]
fn rejects_are_reported_whether_or_not_they_are_too_many() {
    on_both(|desk| {
        deliver(desk, "2031-01-01", 1..4, 101);
        assert_eq!(route(&desk.json(1, RUN)), "decompress load report clean");
        assert_has(
            &desk.read("jobs/out/rejects-2031-01-01.csv"),
            &["units must be positive", ",true\n"],
        );
        deliver(desk, "2031-01-01", 1..4, 1);
        let report = desk.json(0, "restart 1");
        assert_eq!(route(&report), "decompress load report clean");
        assert_eq!(report["exit_code"], "COMPLETED WITH SKIPS");
        let rejects = "line,key,reason,raw,blocking\n6,\"[\"\"4\"\"]\",units must be positive,\"4,0,eur,PAID\",false\n";
        assert_eq!(desk.read("jobs/out/rejects-2031-01-01.csv"), rejects);

        desk.error(1, "replay 1");
        desk.run("rejects 1 --to mend.csv").exits(0);
        desk.write("mend.csv", desk.read("mend.csv").replace("4,0", "4,10"));
        assert_eq!(desk.json(0, "replay 1 mend.csv")["totals"]["inserted"], 1);
        assert_eq!(loaded(desk), ["2031-01-01|EUR|13|1"]);
    });
}

#[test]
fn two_dates_run_at_once_without_mixing() {
    on_both(|desk| {
        deliver(desk, "2031-01-01", 1..2001, 0);
        deliver(desk, "2031-01-02", 5001..5004, 0);
        let first = desk.hold(&format!("{RUN} --chunk-size 10"));
        desk.json(0, "run jobs/import.toml date=2031-01-02");
        desk.error(5, RUN);
        first.finish().exits(0);
        assert_eq!(loaded(desk), ["2031-01-01|EUR|2000|1", "2031-01-02|EUR|3|5001"]);
    });
}

/// Makes the history fail or hang, as the table `snag` says, when a step commits or a decider ends.
fn lay_snags(desk: &Desk<'_>) {
    desk.run("migrate").exits(0);
    desk.db.execute("CREATE TABLE snag (step text, how text)");
    let is = |how: &str| {
        format!(
            "EXISTS (SELECT 1 FROM snag JOIN batch_visit v ON v.name = snag.step AND v.id = NEW.visit_id WHERE how = '{how}')"
        )
    };
    let (fails, hangs) = (is("fail"), is("hang"));
    // The load has committed a chunk by then.
    for (table, when) in [
        ("batch_progress", "NEW.seq > OLD.seq AND (NEW.seq > 1 OR NEW.read_count = 0)"),
        ("batch_step", "NEW.exit_code IN ('LARGE', 'SMALL')"),
    ] {
        let trigger = format!(
            "CREATE TRIGGER snag_{table} BEFORE UPDATE ON {table} FOR EACH ROW WHEN ({when})"
        );
        desk.db.execute(&if desk.is_postgres() {
            format!(
                "CREATE OR REPLACE FUNCTION snag() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                     IF {fails} THEN RAISE 'out of order' USING ERRCODE = 'io_error'; END IF;
                     WHILE {hangs} LOOP PERFORM pg_sleep(0.05); END LOOP;
                     RETURN NEW;
                 END $$;
                 {trigger} EXECUTE FUNCTION snag()"
            )
        } else {
            format!(
                "{trigger} BEGIN
                     SELECT abs(-9223372036854775807 - 1) WHERE {fails};
                     SELECT (WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n) WHERE {hangs};
                 END"
            )
        });
    }
}

/// Fails the job in each of these steps, and then kills it there. Gives the route of the last restart.
fn stumble_through(desk: &Desk<'_>, steps: &[&str], chunk_size: u32) -> String {
    let run = format!("{RUN} --chunk-size {chunk_size}");
    lay_snags(desk);
    for (attempts, step) in (2..).step_by(2).zip(steps) {
        desk.db.execute(&format!("INSERT INTO snag VALUES ('{step}', 'fail')"));
        assert_has(&route(&desk.json(1, &run)), &[step]);
        desk.db.execute("UPDATE snag SET how = 'hang'");
        let held = Held::start(desk.command(&run));
        wait_until(|| route_of_attempt(desk, attempts).is_some_and(|route| route.ends_with(step)));
        held.kill();
        desk.db.execute("DELETE FROM snag");
    }
    route(&desk.json(0, "restart 1"))
}

fn route_of_attempt(desk: &Desk<'_>, number: usize) -> Option<String> {
    desk.json(0, "show 1")["attempts"].get(number - 1).map(route)
}

#[test]
fn a_large_load_survives_a_failure_and_a_kill_in_each_step() {
    on_both(|desk| {
        deliver(desk, "2031-01-01", 1..100_002, 0);
        let last =
            stumble_through(desk, &["decompress", "load", "size", "analyze", "clean"], 60_000);
        assert_eq!(last, "decompress clean");
        assert_eq!(loaded(desk), ["2031-01-01|EUR|100001|1"]);
        assert_eq!(desk.json(0, "reconcile 1")["accepted"], 100_001);
    });
}

#[test]
fn a_report_survives_a_failure_and_a_kill() {
    on_both(|desk| {
        deliver(desk, "2031-01-01", 1..4, 5);
        assert_eq!(stumble_through(desk, &["report"], 2), "decompress report clean");
        assert_eq!(desk.read("jobs/out/rejects-2031-01-01.csv").lines().count(), 6);
        assert_eq!(loaded(desk), ["2031-01-01|EUR|3|1"]);
    });
}
