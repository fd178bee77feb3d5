//! What must stay small or quick as inputs, rows and the history grow. No test here looks at a clock.

use std::fmt::Write;

use crate::support::{Desk, assert_has, on_both, on_sqlite, texts};

const WIDE_ROWS: u64 = 1_500;

fn numbers(count: u64) -> String {
    format!("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})")
}

fn csv(header: &str, count: u64, line: impl Fn(u64) -> String) -> String {
    (1..=count).fold(format!("{header}\n"), |mut text, number| {
        writeln!(text, "{}", line(number)).unwrap();
        text
    })
}

/// Makes the table `wide`, whose rows together take more than a chunk may read back.
fn create_wide_rows(desk: &Desk<'_>) {
    let text = if desk.is_postgres() { "repeat('00', 7500)" } else { "hex(zeroblob(7500))" };
    desk.db.execute(&format!(
        "CREATE TABLE wide (id integer PRIMARY KEY, v text);
         {} INSERT INTO wide SELECT i, {text} FROM n",
        numbers(WIDE_ROWS)
    ));
}

fn number(desk: &Desk<'_>, query: &str) -> u64 {
    desk.rows(query)[0].parse().unwrap()
}

#[test]
fn a_chunk_ends_on_the_wide_rows_that_it_overwrites() {
    on_both(|desk| {
        create_wide_rows(desk);
        desk.write("a.csv", csv("id,v", WIDE_ROWS, |id| format!("{id},short")));
        assert_eq!(desk.json(0, "load a.csv --table wide")["totals"]["updated"], WIDE_ROWS);
        assert!(number(desk, "SELECT max(records) FROM batch_chunk") < 400);
        assert_eq!(desk.count("wide WHERE v = 'short'"), WIDE_ROWS);
        assert_eq!(desk.count("batch_change WHERE length(old_value) = 15000"), WIDE_ROWS);
    });
}

#[test]
fn a_chunk_ends_on_the_wide_rows_that_it_looks_up_or_computes() {
    on_both(|desk| {
        create_wide_rows(desk);
        desk.write("a.csv", csv("id,n", WIDE_ROWS, |id| format!("{id},1")));
        // The second reads one row, and copies it to each record.
        for (name, on, value) in [("sizes", "id", "length(row.v)"), ("copies", "n", "row.v")] {
            let job = format!(
                "name = '{name}'\n[[step]]\nname = 'a'\nread.file = 'a.csv'\n\
                 write = {{ table = '{name}', key = ['id'], create = true }}\n\
                 lookups.row = {{ table = 'wide', on.id = '{on}' }}\ncolumns.v = '{value}'"
            );
            desk.write("job.toml", job);
            assert_eq!(desk.json(0, "run job.toml")["totals"]["inserted"], WIDE_ROWS);
        }
        assert!(number(desk, "SELECT max(records) FROM batch_chunk") < 900);
        assert_eq!(desk.count("sizes WHERE v = 15000"), WIDE_ROWS);
        assert_eq!(desk.count("copies WHERE length(v) = 15000"), WIDE_ROWS);
    });
}

#[test]
fn wide_rows_are_deleted_and_restored_a_few_at_a_time() {
    on_both(|desk| {
        create_wide_rows(desk);
        desk.write("a.csv", "id,v\n1,short\n");
        let load = "load a.csv --table wide --max-deletes 100%";
        let deleted = desk.json(0, &format!("{load} --delete-missing"));
        assert_eq!(deleted["totals"]["deleted"], WIDE_ROWS - 1);
        desk.write("a.csv", "id,v\n1,other\n");
        desk.json(0, "load a.csv --table wide --correct partial --orphans delete");
        assert_eq!(desk.count("wide WHERE length(v) = 15000"), WIDE_ROWS - 1);
        let commits = "SELECT count(DISTINCT seq) AS n FROM batch_change_block GROUP BY visit_id";
        assert!(number(desk, &format!("SELECT min(n) FROM ({commits}) c")) > 3);
    });
}

#[test]
fn a_chunk_ends_on_its_rejects() {
    on_sqlite(|desk| {
        desk.write("a.csv", csv("id,n", 30_000, |id| format!("{id},x")));
        let report = desk.json(0, "load a.csv --table t --types n=integer --max-rejects 100%");
        assert_eq!(report["totals"]["rejected"], 30_000);
        assert!(number(desk, "SELECT max(records) FROM batch_chunk") < 15_000);
    });
}

#[test]
fn a_lookup_without_a_unique_index_finds_what_one_with_it_does() {
    on_sqlite(|desk| {
        desk.db.execute(&format!(
            "CREATE TABLE plain (code bigint, shop text COLLATE NOCASE, price integer);
             {} INSERT INTO plain SELECT i, 'a', i * 2 FROM n;
             INSERT INTO plain VALUES (1, 'A', 0), (2, 'a', 0)",
            numbers(12_000)
        ));
        desk.write("a.csv", csv("id,shop", 12_001, |id| format!("{id},a")));
        desk.write(
            "job.toml",
            "name = 'j'\n[[step]]\nname = 'a'\nread.file = 'a.csv'\nmax_rejects = 2\n\
             write = { table = 't', key = ['id'], create = true }\n\
             lookups.p = { table = 'plain', on = { code = 'id', shop = 'shop' } }\n\
             columns.price = 'p.price'",
        );
        desk.json(0, "run job.toml");
        assert_eq!(desk.count("t WHERE price = id * 2"), 11_999);
        let reasons = desk.rows("SELECT reason FROM batch_reject ORDER BY line").join("\n");
        assert_has(&reasons, &["has 2 rows with code = \"2\"", "no row with code = \"12001\""]);
    });
}

#[test]
fn keys_that_were_loaded_before_are_not_stored_again_and_outlive_a_purge_of_their_first_load() {
    on_both(|desk| {
        let key = |id: u64| format!("k{:x}", id.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        desk.write("a.csv", csv("id,n", 5_000, |id| format!("{},1", key(id))));
        let job = |name: &str| {
            let step = "name = 'a'\nread.file = 'a.csv'\nwrite = { table = 't', key = ['id'], create = true }";
            desk.write("job.toml", format!("name = '{name}'\n[[step]]\n{step}"));
            desk.json(0, "run job.toml");
            let sizes = ["batch_shared_keys", "batch_key_block"].map(|table| {
                number(desk, &format!("SELECT coalesce(sum(length(packed)), 0) FROM {table}"))
            });
            sizes[0] + sizes[1]
        };
        let (first, second) = (job("first"), job("second"));
        assert!(first > 20_000 && second == first, "{first} and {second} bytes");
        desk.json(0, "purge --older-than 0s --job first");
        assert_has(&desk.run(&format!("trace {} --table t", key(7))).exits(0).stdout, &["line 8"]);
        desk.json(0, "purge --older-than 0s");
        assert_eq!(desk.count("batch_shared_keys"), 0);
    });
}

#[test]
fn the_view_of_changes_shows_each_value_of_a_deleted_row() {
    on_both(|desk| {
        desk.db.execute(
            "CREATE TABLE t (id integer PRIMARY KEY, price numeric, note text);
             INSERT INTO t VALUES (1, 1, 'kept'), (2, 2.5, '[\"a\"]'), (3, 3, NULL)",
        );
        desk.write("a.csv", "id,note\n1,new\n");
        desk.json(0, "load a.csv --table t --delete-missing --max-deletes 2");
        let columns = "number, ordinal, record_key, column_name, old_value, new_value";
        let expected = r#"0|0|["1"]|note|kept|new
0|NULL|["2"]|id|2|NULL
1|NULL|["2"]|price|2.5|NULL
2|NULL|["2"]|note|["a"]|NULL
3|NULL|["3"]|id|3|NULL
4|NULL|["3"]|price|3|NULL
5|NULL|["3"]|note|NULL|NULL"#;
        let rows = desk.rows(&format!("SELECT {columns} FROM batch_change ORDER BY seq, number"));
        assert_eq!(rows.join("\n"), expected);
    });
}

#[test]
fn passing_over_a_folder_still_finds_each_new_or_changed_file_and_adds_nothing_to_the_history() {
    on_both(|desk| {
        let write =
            |id: u64, n: u64| desk.write(&format!("in/{id}.csv"), format!("id,n\n{id},{n}\n"));
        (1..=20).filter(|id| *id != 12).for_each(|id| write(id, 1));
        let load = || {
            let lines = desk.run("load 'in/*.csv' --table t --key id").exits(0);
            format!("{}{}", lines.stdout, lines.stderr).matches("already complete").count()
        };
        assert_eq!([load(), load()], [0, 19]);
        [6, 12, 20].into_iter().for_each(|id| write(id, 2));
        assert_eq!([load(), load()], [17, 20]);
        assert_eq!(desk.rows("SELECT id FROM t WHERE n = 2 ORDER BY id"), ["6", "12", "20"]);
        assert_eq!(desk.count("batch_refusal"), 0);
        desk.db.execute("DROP TABLE t");
        assert_eq!((load(), desk.count("t")), (0, 20));
        assert!(texts(&desk.json(0, "list"), "status").iter().all(|status| status == "COMPLETED"));
    });
}
