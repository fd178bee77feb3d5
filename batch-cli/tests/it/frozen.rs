//! The histories that `cargo xtask freeze` has written are read and resumed, whatever their version.

use std::{fs, path::Path};

use batch_core::{
    InstanceKey,
    store::{History, InstanceFilter},
};
use batch_repository::TestDatabase;
use serde_json::json;

use crate::support::{Desk, on_both, texts};

fn restore(desk: &Desk<'_>, frozen: &Path) {
    for input in ["receipts.csv", "job.toml"] {
        desk.write(input, fs::read(frozen.join(input)).unwrap());
    }
    let dump = frozen.join(if desk.is_postgres() { "postgres.sql" } else { "sqlite.sql" });
    let folder = desk.path("");
    let folder = folder.to_str().unwrap().trim_end_matches('/');
    desk.db.execute(&fs::read_to_string(dump).unwrap().replace("/FROZEN", folder));
    assert_eq!(texts(&desk.json(0, "list"), "instance"), ["3", "2", "1"]);

    // A load's key is a digest of its path. The job file's has none, and must be found as it is.
    let loads = InstanceFilter { job: Some("load".into()), ..InstanceFilter::default() };
    for load in desk.db.database().repository().instances(&loads).unwrap() {
        let (key, id) = (InstanceKey::of(&load.job, &load.parameters), load.id);
        desk.db
            .execute(&format!("UPDATE batch_instance SET instance_key = '{key}' WHERE id = {id}"));
    }
}

fn keys(desk: &Desk<'_>, command: &str) -> Vec<u64> {
    let found = desk.json(0, command);
    let key =
        |found: &serde_json::Value| found.get("key").unwrap_or(found)[2].as_str()?.parse().ok();
    let mut keys: Vec<_> = found.as_array().unwrap().iter().map(|it| key(it).unwrap()).collect();
    keys.sort_unstable();
    keys
}

#[track_caller]
fn assert_whole(desk: &Desk<'_>, instance: u32, table: &str) {
    let accepted: Vec<u64> = (1..=60).filter(|id| ![3, 8, 48].contains(id)).collect();
    let rows: Vec<_> = accepted.iter().map(|id| format!("north|2031-01-31|{id}|{id}")).collect();
    assert_eq!(desk.rows(&format!("SELECT * FROM {table} ORDER BY id")), rows);

    let step = format!("{instance} --step load");
    assert_eq!(desk.json(0, &format!("reconcile {step} --verify"))["verified"]["checked"], 57);
    assert_eq!(keys(desk, &format!("reconcile {step} --keys accepted")), accepted);
    assert_eq!(keys(desk, &format!("rejects {step}")), [3, 8, 48]);
    let change = |id: &str| json!({ "key": ["north", "2031-01-31", id], "column": "units", "old": "0", "new": id });
    assert_eq!(desk.json(0, &format!("changes {step}")), json!([change("2"), change("50")]));
    let shown = desk.json(0, &format!("show {instance}"));
    let load = shown["route"].as_array().unwrap().iter().find(|it| it["name"] == "load").unwrap();
    let counts =
        ["read", "inserted", "updated", "unchanged", "rejected"].map(|it| &load["counts"][it]);
    assert_eq!(json!(counts), json!([60, 54, 2, 1, 3]));
}

fn read_and_resume(desk: &Desk<'_>) {
    assert_eq!(desk.attempts(1), ["COMPLETED"]);
    assert_whole(desk, 1, "complete");
    desk.error(4, "load receipts.csv --table complete");

    assert_eq!(desk.attempts(2), ["FAILED"]);
    assert_eq!(keys(desk, "reconcile 2 --keys unprocessed"), Vec::from_iter(46..=60));
    let rejects = texts(&desk.json(0, "rejects 2"), "blocking");
    assert_eq!(rejects.iter().filter(|blocking| *blocking == "true").count(), 1);
    assert_eq!(desk.json(0, "restart 2 --max-rejects 3")["steps"][0]["counts"]["read"], 15);
    assert_whole(desk, 2, "failed");

    assert_eq!(desk.attempts(3), ["UNKNOWN"]);
    assert_eq!(keys(desk, "rejects 3"), [3, 8]);
    assert_eq!(keys(desk, "changes 3"), [2]);
    assert_eq!(texts(&desk.json(0, "manifest 3"), "records"), ["60"]);
    let traced = desk.json(0, "trace north 2031-01-31 2 --table killed");
    assert_eq!(texts(&traced, "outcome"), ["updated"]);
    assert_eq!(keys(desk, "reconcile 3 --keys unprocessed"), Vec::from_iter(26..=60));
    let input = desk.read("receipts.csv");
    desk.write("receipts.csv", input.replace("many", "3"));
    desk.error(6, "restart 3");
    desk.write("receipts.csv", input);
    let resumed = desk.json(0, "run job.toml day=2031-01-31");
    assert_eq!(
        (&resumed["instance"], &resumed["steps"][0]["counts"]["read"]),
        (&json!(3), &json!(35))
    );
    assert_eq!(desk.attempts(3), ["FAILED", "COMPLETED"]);
    assert_whole(desk, 3, "killed");
    assert_eq!(desk.read("added.csv"), "added\n54\n");
}

fn undo_all(desk: &Desk<'_>) {
    for (instance, table) in [(1, "complete"), (2, "failed"), (3, "killed")] {
        desk.json(0, &format!("undo {instance} --step load --reason r"));
        let rows = desk.rows(&format!("SELECT id, units FROM {table} ORDER BY id"));
        assert_eq!(rows, ["2|0", "4|4", "50|0"]);
    }
}

#[test]
fn the_history_of_each_version_is_read_resumed_and_undone() {
    let frozen = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen");
    let newest = TestDatabase::sqlite().database().repository().migrate().unwrap().to;
    for version in 1..=newest {
        on_both(|desk| {
            restore(desk, &frozen.join(format!("v{version}")));
            read_and_resume(desk);
            undo_all(desk);
        });
    }
}
