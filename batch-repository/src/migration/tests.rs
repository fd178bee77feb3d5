//! What `cargo xtask migrate` runs.

use std::collections::BTreeSet;

use super::*;
use crate::{TestDatabase, database_error};

const DOWN: [Script; VERSION as usize] =
    [script!("0001_history/down.sql"), script!("0002_profiles/down.sql")];

/// Lines like `batch_visit.manifest_id -> Nullable<BigInt>`.
fn declared() -> BTreeSet<String> {
    let mut table = "";
    let mut columns = BTreeSet::new();
    for line in include_str!("../schema.rs").lines().map(str::trim) {
        if let Some((name, _key)) = line.split_once(" (").filter(|_| line.ends_with('{')) {
            table = name;
        } else if line.contains(" -> ") && line.ends_with(',') && table != "batch_commit" {
            columns.insert(format!("{table}.{}", line.trim_end_matches(',')));
        }
    }
    columns
}

fn present(db: &TestDatabase) -> BTreeSet<String> {
    let rows = db.rows(match db.database().backend() {
        // An INTEGER PRIMARY KEY has 64 bits.
        Backend::Sqlite => {
            r#"SELECT t.name, c.name, iif(c.pk AND c.name = 'id' AND c.type = 'INTEGER', 'bigint', lower(c.type)),
                   iif(c."notnull", 'NO', 'YES')
               FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"#
        }
        Backend::Postgres => {
            "SELECT table_name, column_name, data_type, is_nullable
             FROM information_schema.columns WHERE table_schema = current_schema AND table_name <> 'batch_change'"
        }
    });
    let line = |row: Vec<Option<String>>| {
        let row: Vec<String> = row.into_iter().flatten().collect();
        let kind = match row[2].as_str() {
            "bigint" => "BigInt",
            "integer" => "Integer",
            "text" => "Text",
            "date" => "Date",
            "boolean" => "Bool",
            "blob" | "bytea" => "Binary",
            "timestamp" | "timestamp without time zone" => "Timestamp",
            other => other,
        };
        let kind = if row[3] == "YES" { format!("Nullable<{kind}>") } else { kind.to_owned() };
        format!("{}.{} -> {kind}", row[0], row[1])
    };
    rows.into_iter().map(line).collect()
}

#[test]
fn migrations_run_revert_and_redo_to_what_schema_rs_declares() {
    TestDatabase::each(|db| {
        for _run_then_redo in 0..2 {
            assert_eq!(migrate(&db.database()).unwrap().1, Migrated { from: 0, to: VERSION });
            let (present, declared) = (self::present(db), declared());
            let differing: Vec<_> = present.symmetric_difference(&declared).collect();
            assert!(differing.is_empty(), "schema.rs and the tables differ in {differing:#?}");
            assert_eq!(migrate(&db.database()).unwrap().1.from, VERSION);

            for script in DOWN.iter().rev() {
                db.database().alter(None, |c| script.run(c).map_err(database_error)).unwrap();
            }
            assert_eq!(self::present(db), BTreeSet::new());
        }
    });
}

#[test]
fn every_table_is_known_as_our_own() {
    let declared = declared();
    let tables = declared.iter().filter_map(|column| column.split('.').next());
    for table in tables.chain(["batch_commit", "BATCH_CHANGE"]) {
        assert!(is_own_table(table), "{table}");
    }
    assert!(!is_own_table("batch_orders"));
}
