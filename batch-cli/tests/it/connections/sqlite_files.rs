//! SQLite files that cannot grow, or do not stay in place.

use std::fs;

use super::LOAD;
use crate::support::{Ran, assert_has, on_sqlite, receipts};

#[test]
fn a_load_fails_if_its_target_or_its_history_is_removed_or_replaced() {
    for (name, what) in [
        ("target.db", "removed"),
        ("target.db", "replaced"),
        ("history", "removed"),
        ("history", "replaced"),
    ] {
        on_sqlite(|desk| {
            desk.write("in.csv", receipts(1000));
            let held = desk.hold(&format!("{LOAD} --key receipt_id --target target.db"));
            let path = if name == "history" { desk.db.url().into() } else { desk.path(name) };
            fs::remove_file(&path).unwrap();
            let other = (what == "replaced").then_some("another file".to_owned());
            other.iter().for_each(|content| fs::write(&path, content).unwrap());
            let report = held.finish().exits(1).stdout;
            assert_has(&report, &[&format!("{}: the file was {what}", path.display())]);
            assert_eq!(fs::read_to_string(&path).ok(), other);
        });
    }
}

#[test]
fn a_file_that_cannot_grow_is_named() {
    on_sqlite(|desk| {
        desk.db.execute(
            "CREATE TABLE receipts (receipt_id integer PRIMARY KEY, units, pad DEFAULT (zeroblob(4000)))",
        );
        desk.write("in.csv", receipts(3000));
        let load = format!("load in.csv --table receipts --db h.db --target {}", desk.db.url());
        let limited = Ran::of(&mut desk.script(&format!("ulimit -f 6000; exec \"$0\" {load}")));
        assert_has(&limited.exits(1).stderr, &["batch.db: ", "has room"]);
        desk.json(0, &load);
        assert_eq!(desk.count("receipts"), 3000);
    });
}
