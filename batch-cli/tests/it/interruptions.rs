//! Kills, stops, pauses and rivals.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
    thread,
    time::Duration,
};

use batch_repository::TestDatabase;
use rustix::process::Signal;

use crate::support::{
    Desk, Held, RECEIPTS, Ran, assert_has, on_both, on_sqlite, receipts, wait_until,
};

/// Keyless, so that a record written twice would show.
const LOAD: &str = "load in.csv --table receipts --chunk-size 10";

fn hold_a_load(desk: &Desk<'_>, options: &str) -> Held {
    desk.write("in.csv", receipts(1000));
    desk.hold(&format!("{LOAD} {options}"))
}

#[track_caller]
fn assert_each_once(desk: &Desk<'_>) {
    let counted =
        desk.rows("SELECT count(*), count(DISTINCT receipt_id), sum(units) FROM receipts");
    assert_eq!(counted, ["1000|1000|500500"]);
}

#[test]
fn a_killed_run_is_taken_over_by_the_same_command_even_under_its_process_id() {
    on_both(|desk| {
        hold_a_load(desk, "").kill();
        assert_eq!(desk.attempts(1), ["UNKNOWN"]);

        let mut second = desk.script(&format!("read go; exec $0 {LOAD} --json"));
        let mut second = second.stdin(Stdio::piped()).spawn().unwrap();
        desk.db.execute(&format!("UPDATE batch_execution SET process = {}", second.id()));
        let committed = desk.count("receipts");
        second.stdin.take().unwrap().write_all(b"\n").unwrap();
        let report = Ran::from(second.wait_with_output().unwrap()).exits(0).json();

        assert!(report["steps"][0]["counts"]["read"].as_u64().unwrap() <= 1000 - committed);
        assert_eq!(desk.attempts(1), ["FAILED", "COMPLETED"]);
        assert_each_once(desk);
    });
}

#[test]
fn a_signal_stops_the_run_at_a_chunk_boundary() {
    for signal in [Signal::TERM, Signal::INT] {
        on_both(|desk| {
            let held = hold_a_load(desk, "");
            held.signal(signal);
            let report = held.finish().exits(3).json();
            assert_eq!(report["status"], "STOPPED");
            assert_eq!(report["totals"]["inserted"], desk.count("receipts"));
            assert_eq!(desk.count("receipts") % 10, 0);
            desk.json(0, LOAD);
            assert_eq!(desk.attempts(1), ["STOPPED", "COMPLETED"]);
            assert_each_once(desk);
        });
    }
}

#[test]
fn a_second_signal_ends_the_process() {
    on_sqlite(|desk| {
        let mut held = hold_a_load(desk, "");
        // With the write lock taken, it cannot record its stop.
        let ended = desk.db.database().write(None, |_| {
            wait_until(|| {
                held.signal(Signal::INT);
                thread::sleep(Duration::from_millis(50));
                held.has_ended()
            });
            Ok(())
        });
        ended.unwrap();
        assert_eq!(held.finish().code, None);
    });
}

#[test]
fn stop_reaches_another_process() {
    on_both(|desk| {
        // So many chunks that a heartbeat comes before the last.
        desk.write("in.csv", receipts(50_000));
        let held = desk.hold("load in.csv --table receipts --chunk-size 1 --lease 3");
        desk.json(0, "stop 1");
        assert_eq!(held.finish().exits(3).json()["error"]["kind"], "stopped");
        assert_eq!(desk.json(0, "restart 1 --chunk-size 50000")["totals"]["inserted"], 50_000);
    });
}

#[test]
fn recover_closes_a_lost_run_and_leaves_a_live_one() {
    on_both(|desk| {
        let held = hold_a_load(desk, "");
        assert_eq!(desk.json(0, "recover")["recovered"], serde_json::json!([]));
        desk.error(5, "recover 1");
        desk.error(5, "abandon 1 --reason impatient");
        held.kill();
        assert_eq!(desk.json(0, "recover")["recovered"], serde_json::json!([1]));
        assert_eq!(desk.json(0, "show 1")["attempts"][0]["exit_code"], "LOST");
    });
}

#[test]
fn of_eight_simultaneous_launches_one_runs() {
    for before in ["nothing", "a failure", "a kill"] {
        on_both(|desk| {
            desk.write("in.csv", receipts(1000));
            if before == "a failure" {
                desk.trip_commit(2);
                desk.error(1, LOAD);
                desk.untrip();
            } else if before == "a kill" {
                hold_a_load(desk, "").kill();
            }
            let rivals: Vec<_> = (0..8).map(|_| desk.command(LOAD).spawn().unwrap()).collect();
            let mut ran: Vec<Ran> =
                rivals.into_iter().map(|it| it.wait_with_output().unwrap().into()).collect();
            ran.sort_by_key(|ran| ran.code);
            assert_eq!(ran[0].code, Some(0), "{ran:#?}");
            assert!(ran[1..].iter().all(|ran| matches!(ran.code, Some(4 | 5))), "{ran:#?}");
            assert_eq!(desk.count("batch_execution"), if before == "nothing" { 1 } else { 2 });
            assert_each_once(desk);
        });
    }
}

#[test]
fn a_slow_run_is_not_taken_over() {
    on_both(|desk| {
        let held = hold_a_load(desk, "--lease 3");
        thread::sleep(Duration::from_secs(4));
        assert_has(&desk.error(5, LOAD), &["already running", "stop 1"]);
        held.finish().exits(0);
        assert_each_once(desk);
    });
}

#[test]
fn a_paused_run_is_taken_over_and_commits_nothing_when_it_wakes() {
    on_both(|desk| {
        let held = hold_a_load(desk, "--lease 2");
        // On SQLite, whoever has the write lock knows that the run is not in a transaction.
        let paused = desk.db.database().write(None, |_| {
            held.pause();
            Ok(())
        });
        paused.unwrap();
        assert_eq!(desk.json(0, LOAD)["attempt"], 2);
        held.signal(Signal::CONT);
        assert_has(&held.finish().exits(1).stderr, &["taken over"]);
        assert_eq!(desk.attempts(1), ["FAILED", "COMPLETED"]);
        assert_each_once(desk);
    });
}

/// Its trigger keeps a load inside its fourth transaction for a while.
const SLOW_RECEIPTS: &str = "CREATE TABLE receipts (receipt_id integer, units integer);
     CREATE VIEW slow AS WITH RECURSIVE n(i) AS
         (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000000) SELECT max(i) FROM n;
     CREATE TRIGGER slow AFTER INSERT ON receipts WHEN NEW.receipt_id = 31
         BEGIN SELECT * FROM slow; END";

fn pause_in_transaction(held: &Held, sqlite: &TestDatabase) {
    let database = sqlite.database().with_lock_timeout(Duration::from_millis(1));
    wait_until(|| {
        held.signal(Signal::CONT);
        held.pause();
        database.write(None, |_| Ok(())).is_err()
    });
}

#[test]
fn a_run_paused_inside_a_sqlite_transaction_counts_as_running() {
    for is_resumed in [true, false] {
        on_sqlite(|desk| {
            desk.write("in.csv", receipts(1000));
            desk.db.execute(SLOW_RECEIPTS);
            let held = desk.hold(&format!("{LOAD} --lease 1"));
            pause_in_transaction(&held, desk.db);
            assert_has(&desk.error(5, LOAD), &["process"]);
            if is_resumed {
                held.signal(Signal::CONT);
                held.finish().exits(0);
            } else {
                held.kill();
                desk.db.execute("DROP TRIGGER slow");
                desk.json(0, LOAD);
            }
            assert_each_once(desk);
        });
    }
}

#[test]
fn a_run_paused_inside_a_transaction_of_a_sqlite_target_is_named() {
    on_both(|desk| {
        desk.write("in.csv", receipts(1000));
        let target = TestDatabase::sqlite();
        target.execute(SLOW_RECEIPTS);
        let load = format!("{LOAD} --target {}", target.url());
        let held = desk.hold(&format!("{load} --lease 1"));
        pause_in_transaction(&held, &target);
        for _ in 0..2 {
            assert_has(&desk.error(5, &load), &["stands still", "kill -CONT"]);
        }
        held.kill();
        target.execute("DROP TRIGGER slow");
        desk.json(0, &load);
        let counted = target.rows("SELECT count(*), count(DISTINCT receipt_id) FROM receipts");
        assert_eq!(counted, [["1000", "1000"].map(|count| Some(count.to_owned()))]);
    });
}

#[test]
fn a_load_killed_at_random_moments_ends_like_an_undisturbed_one() {
    on_both(|desk| {
        let mut random = fastrand::Rng::with_seed(2031);
        let mut lines: Vec<_> = (1..=30_000)
            .map(|id| match id % 997 {
                0 => format!("{id},many"),
                1 => format!("{id},-1"),
                2 => format!("{},7", id + 1),
                _ => format!("{id},{}", id % 500),
            })
            .collect();
        random.shuffle(&mut lines);
        desk.write("in.csv", format!("receipt_id,units\n{}\n", lines.join("\n")));
        desk.db.execute(&format!("{RECEIPTS}; {}", RECEIPTS.replace("receipts", "undisturbed")));
        let undisturbed = desk.json(0, "load in.csv --table undisturbed --max-rejects 1%");
        assert_eq!(undisturbed["totals"]["rejected"], 92);

        let load = "load in.csv --table receipts --max-rejects 1% --chunk-size 200 --verbose";
        let mut kills = 0;
        loop {
            let mut child = desk.command(load).spawn().unwrap();
            let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
            log.by_ref().take(random.usize(0..25)).for_each(drop);
            thread::sleep(Duration::from_micros(random.u64(0..20_000)));
            child.kill().unwrap();
            match child.wait().unwrap().code() {
                None => kills += 1,
                Some(0 | 4) => break,
                Some(code) => panic!("exit {code}: {:?}", log.collect::<Vec<_>>()),
            }
        }
        assert!(kills > 2);
        assert_eq!(desk.receipts(), desk.rows("SELECT * FROM undisturbed ORDER BY receipt_id"));
        assert_eq!(desk.json(0, "show 2")["totals"], undisturbed["totals"]);
        let rejects = |id| desk.run(&format!("rejects {id}")).stdout;
        assert_eq!(rejects(2), rejects(1).replace("undisturbed", "receipts"));
    });
}

#[test]
fn purge_drops_only_the_detail_of_old_finished_instances() {
    on_both(|desk| {
        desk.write("old.csv", "id,n\n1,1\n1,2\n");
        let (complete, failed) =
            ("load old.csv --table a --key id --max-rejects 1", "load old.csv --table b --key id");
        desk.json(0, complete);
        desk.error(1, failed);
        desk.db.execute(
            "INSERT INTO batch_instance (job, instance_key, revision, parameters, status, attempts, term, created_at, ended_at)
             WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9999)
             SELECT job, 'key ' || i, 1, parameters, status, attempts, term, created_at, ended_at
             FROM n, batch_instance WHERE id = 1;
             UPDATE batch_instance SET ended_at = '2001-01-01 00:00:00'",
        );
        let recent = desk.json(0, &complete.replace("--table a", "--table c"))["instance"].clone();
        let live = hold_a_load(desk, "");

        desk.error(2, "purge --older-than 30");
        assert_eq!(desk.json(0, "purge --older-than 30d --job export")["purged"], 0);
        assert_has(&desk.run("purge --older-than 30d").exits(0).stdout, &["10,000 instances"]);

        live.finish().exits(0);
        assert_each_once(desk);
        desk.json(0, "restart 2 --max-rejects 1");
        desk.error(4, complete);
        assert_has(&desk.error(7, "rejects 1"), &["purged"]);
        assert_eq!(desk.json(0, "reconcile 1")["rejected"], 1);
        assert_eq!(desk.json(0, "manifest 1")[0]["records"], 2);
        assert_eq!(desk.json(0, &format!("rejects {recent}"))[0]["line"], 3);
    });
}
