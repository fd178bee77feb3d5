//! After a purge, no value of a record is left in the history.

use std::process::Command;

use batch_repository::TestDatabase;

use crate::support::{assert_has, on_both, on_sqlite};

/// Every value that must not be found has this in it.
const PRIVATE: &str = "QZXW";

/// Whether any of the `batch_*` tables has a private value, or in SQLite any byte of the files.
fn holds_private_values(db: &TestDatabase) -> bool {
    if !db.url().starts_with("postgres") {
        // Closing the file in this process would drop the locks of its own connections.
        let files = ["", "-wal"].map(|suffix| format!("{}{suffix}", db.url()));
        let bytes = Command::new("cat").args(files).output().unwrap().stdout;
        return String::from_utf8_lossy(&bytes).contains(PRIVATE);
    }
    let tables = "SELECT tablename::text FROM pg_tables \
        WHERE tablename LIKE 'batch%' AND schemaname = current_schema()";
    let in_hex: String = PRIVATE.bytes().map(|byte| format!("{byte:02x}")).collect();
    db.rows(tables).into_iter().flatten().flatten().any(|table| {
        let rows = format!("{:?}", db.rows(&format!("SELECT t::text FROM {table} t")));
        rows.contains(PRIVATE) || rows.contains(&in_hex)
    })
}

/// Loads into another database, so that the history's file has no values but its own.
fn load(file: &str, options: &str) -> String {
    format!("load {file} --target target.db {options}")
}

#[test]
fn a_purge_erases_values_from_messages_manifests_and_published_values() {
    on_both(|desk| {
        // A title, a footer, the range of keys, a reject and the message of a failed attempt.
        desk.write(
            "a.csv",
            "For QZXW only\n\nid,n\nQZXW1,1\nQZXW2,QZXW\nQZXW3,3\nSigned by QZXW\n",
        );
        let first = load("a.csv", "--table a --key id --types n=integer --footer-lines 1");
        desk.error(1, &first);
        desk.json(0, &format!("{first} --max-rejects 1"));
        // A refusal that names a key.
        let pinned = desk.read("a.csv");
        desk.write("a.csv", pinned.replace(",3", ",4"));
        let refusing = format!("{first} --on-changed refuse");
        assert_has(&desk.error(6, &refusing), &[PRIVATE]);

        // The elements around the records of a document.
        desk.write("b.xml", "<all by='QZXW'><r><id>QZXW1</id></r><r><id>QZXW2</id></r></all>");
        desk.json(0, &load("b.xml", "--table b --key id"));

        // A failed instance that a correction has replaced.
        desk.write("c.csv", "id,n\n1,QZXW\n");
        let third = load("c.csv", "--table c --key id --types n=integer");
        desk.error(1, &third);
        desk.write("c.csv", "id,n\n1,1\n");
        desk.json(0, &format!("{third} --correct mended"));

        // What commands print and publish.
        desk.write("name.txt", "QZXW");
        desk.write("d.csv", "id\n1\n");
        desk.write("job.toml", JOB);
        desk.json(0, "run job.toml");

        assert!(holds_private_values(desk.db));
        assert_eq!(desk.json(0, "purge --older-than 0s")["purged"], 5);
        assert!(!holds_private_values(desk.db));

        assert_eq!(desk.json(0, "show 1")["totals"]["rejected"], 1);
        assert_eq!(desk.attempts(1), ["FAILED", "COMPLETED"]);
        let changed = desk.error(6, &refusing);
        assert!(!changed.contains("record"), "no place can be named: {changed}");
        desk.write("a.csv", pinned);
        desk.error(4, &first);
        desk.error(4, &load("b.xml", "--table b --key id"));
        desk.error(4, "run job.toml");
        desk.write("d.csv", "id\n2\n");
        desk.error(6, "run job.toml");
    });
}

const JOB: &str = r#"
name = "greet"
[[step]]
name = "who"
command = ["cat", "name.txt"]
publish = "name"
[[step]]
name = "find"
command = ["echo", "d.csv"]
publish = "file"
[[step]]
name = "load"
read = { file = "${find.file}" }
write = { table = "d", key = ["id"], create = true }
"#;

#[test]
fn a_purge_erases_what_was_deleted_earlier_and_keeps_the_rowids_of_other_tables() {
    on_sqlite(|desk| {
        desk.db.execute(
            "CREATE TABLE notes (note text); INSERT INTO notes VALUES ('a'), ('b'), ('c');
             DELETE FROM notes WHERE note = 'a'",
        );
        let records: String = (1..=2000).map(|id| format!("{id},{PRIVATE}{id}\n")).collect();
        desk.write("a.csv", format!("id,n\n{records}"));
        let load = load("a.csv", "--table a --key id --types n=integer");
        // The restart deletes the rejects that blocked the first attempt.
        desk.error(1, &load);
        desk.write("a.csv", "id,n\n1,1\n");
        desk.json(0, &load);
        // An open connection keeps the write-ahead log from being removed.
        let open = desk.db.database();
        open.read(|_| Ok(())).unwrap();

        assert!(holds_private_values(desk.db));
        desk.json(0, "purge --older-than 0s");
        assert!(!holds_private_values(desk.db));
        assert_eq!(desk.rows("SELECT rowid, note FROM notes"), ["2|b", "3|c"]);
        assert_eq!(desk.rows("SELECT name FROM sqlite_master WHERE tbl_name = 'notes'"), ["notes"]);
    });
}

#[test]
fn a_target_keeps_no_commit_once_its_step_has_completed() {
    on_both(|desk| {
        let records: String = (1..=40).map(|id| format!("{id},{PRIVATE}\n")).collect();
        desk.write("a.csv", format!("id,n\n0,0\n{records}"));
        for (table, options) in [("a", ""), ("b", "--partitions 3")] {
            let options =
                format!("--table {table} --key id --types n=integer --max-rejects 40 {options}");
            desk.json(
                0,
                &format!("load a.csv --db history.db --target '{}' {options}", desk.db.url()),
            );
        }
        assert!(!holds_private_values(desk.db));
        assert_eq!(desk.rows("SELECT count(*), count(last_commit) FROM batch_commit"), ["4|0"]);
    });
}
