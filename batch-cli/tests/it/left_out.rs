//! Every line is the header, a record or left out, and no guess drops a record.

use serde_json::{Value, json};

use crate::{
    formats::load,
    support::{Desk, assert_has, on_both, on_sqlite},
};

/// The first line, the number of lines and the reason of each run that the newest instance left out.
fn left_out(desk: &Desk<'_>) -> Value {
    let id = &desk.json(0, "list --limit 1")[0]["instance"];
    let balance = desk.json(0, &format!("reconcile {id}"));
    let runs = balance["left_out_lines"].as_array().unwrap();
    let lines: u64 = runs.iter().map(|run| run["lines"].as_u64().unwrap()).sum();
    assert_eq!(balance["left_out"], lines);
    runs.iter().map(|run| json!([run["first_line"], run["lines"], run["reason"]])).collect()
}

fn numbered(ids: std::ops::Range<u32>, rest: &str) -> String {
    ids.map(|id| format!("{id},{rest}\n")).collect()
}

#[test]
fn reconcile_lists_the_lines_that_were_left_out() {
    on_both(|desk| {
        let text = "Stock report\nNorthern warehouse\n\n# by hand\nid,\"item\nname\"\n1,Saw\n\nBy us\n,\nToday\n";
        load(desk, "t.csv", text, "--footer-lines 2").exits(0);
        let runs = json!([[1, 2, "title"], [4, 1, "comment"], [9, 1, "footer"], [11, 1, "footer"]]);
        assert_eq!(left_out(desk), runs);
        let shown = desk.run("reconcile 1").exits(0).stdout;
        assert_has(&shown, &["5 lines left out", "lines 1 to 2: title", "line 9: footer"]);
        assert_has(&desk.run("manifest 1").exits(0).stdout, &["line 4: comment"]);
        desk.run("purge --older-than 0s").exits(0);
        assert_eq!(left_out(desk), runs);
    });
}

#[test]
fn each_format_lists_the_lines_that_it_left_out() {
    on_sqlite(|desk| {
        load(desk, "a.csv", "sep=;\nid;name\n--;----\n1;a\n", "").exits(0);
        assert_eq!(left_out(desk), json!([[1, 1, "delimiter"], [3, 1, "underline"]]));

        load(desk, "b.jsonl", "{\"id\":1}\n{\"count\":1}\n", "--footer-lines 1").exits(0);
        assert_eq!(left_out(desk), json!([[2, 1, "footer"]]));

        desk.write("layout.csv", "column,length\nid,1\nword,3\n");
        let flags = "--layout layout.csv --header-line 2 --footer-lines 1";
        load(desk, "c.txt", "Words\nNWORD\n1one\nThe end\n", flags).exits(0);
        assert_eq!(left_out(desk), json!([[1, 1, "title"], [4, 1, "footer"]]));

        desk.run("export --query \"SELECT 'Stock list' AS \\\"Our shop\\\", NULL AS \\\" \\\" UNION ALL SELECT 'id', 'name' UNION ALL SELECT '1', 'Saw'\" --to d.xlsx").exits(0);
        desk.run("load d.xlsx --table d").exits(0);
        assert_eq!(left_out(desk), json!([[1, 2, "title"]]));

        desk.write("in.csv", "HDR,today\nid,n\n1,5\nTRL,1\n");
        let job = r#"name = "marked"
            [[step]]
            name = "load"
            read = { file = "in.csv", lead = { prefix = "HDR" }, trailer = { prefix = "TRL" } }
            write = { table = "e", create = true }"#;
        desk.write("job.toml", job);
        desk.run("run job.toml").exits(0);
        assert_eq!(left_out(desk), json!([[1, 1, "lead"], [4, 1, "trailer"]]));

        desk.write("f1.csv", "id,n\n1,5\n");
        desk.write("f2.csv", "Second part\nid,n\n2,6\n");
        let id = &desk.json(0, "load f1.csv f2.csv --together --table f")["instance"];
        assert_has(&desk.run(&format!("reconcile {id}")).stdout, &["f2.csv, line 1: title"]);

        let id = &desk.json(0, "load f1.csv --table g")["instance"];
        assert_eq!(desk.json(0, &format!("reconcile {id}"))["left_out"], 0);
    });
}

#[test]
fn a_record_that_resembles_a_total_an_underline_or_a_comment_is_kept() {
    on_sqlite(|desk| {
        let firms = "name,amount,note\nAcme,10,x\nBolt,20,y\nTotal SA,30,\nCorp,5,z\nTotal Wine,99,\nDyn,6,w\n";
        let refused = load(desk, "a.csv", firms, "--max-rejects 5").exits(1);
        assert_has(&refused.stderr, &["line 4", "Total SA", "--footer-lines 0"]);
        load(desk, "a.csv", firms, "--footer-lines 0").exits(0);
        assert_eq!(desk.count("a"), 6);
        load(desk, "b.csv", firms.replace("30", "31"), "").exits(0);
        assert_eq!(desk.count("b"), 6);

        load(desk, "c.csv", "code,label\n---,--\nA,Apple\n", "").exits(0);
        assert_eq!(desk.rows("SELECT * FROM c"), ["---|--", "A|Apple"]);

        let items = "# of items,name\nmany,Ann\n3,Bob\n4,Cy\n";
        assert_has(&load(desk, "d.csv", items, "").exits(1).stderr, &["give --header-line 1"]);
        load(desk, "d.csv", items, "--header-line 1").exits(0);
        assert_eq!(desk.count("d"), 3);
    });
}

#[test]
fn a_list_of_codes_without_a_header_is_refused() {
    let uuid = "705b9db2-7a8e-48c6-8ddc-5781bfe2cf0";
    let files = [
        format!("{uuid}1,new\n{uuid}2,paid\n"),
        "ann@example.org\nbo@example.org\n".to_owned(),
        "A-001,Hammer\nA-002,Saw\n".to_owned(),
        "Ann,open\nBob,open\n".to_owned(),
    ];
    on_sqlite(|desk| {
        for (number, text) in files.iter().enumerate() {
            let name = format!("t{number}.csv");
            assert_has(&load(desk, &name, text, "").exits(1).stderr, &["--no-header"]);
            load(desk, &name, text, "--no-header").exits(0);
            assert_eq!(desk.count(&format!("t{number}")), 2);
        }
    });
}

#[test]
fn a_second_header_stops_the_load_however_far_down_it_is() {
    on_sqlite(|desk| {
        let flags = "--key id --delete-missing --max-rejects 1000";
        load(desk, "t.csv", format!("id,name,city\n{}", numbered(0..100, "old,c")), flags).exits(0);
        let few = format!("id,name\n{}", numbered(0..6, "new"));
        let many = format!("id,name,city\n{}", numbered(0..90_000, "a new name,c"));
        for (first, header) in [
            (&few, "id,name,city"),
            (&many, "id,city,name"),
            (&many, "id,name,"),
            (&many, "\nnr,a,b"),
        ] {
            let text = format!("{first}{header}\n{}", numbered(90_000..90_100, "new,c"));
            let flags = format!("{flags} --on-changed new");
            let line = first.lines().count() + header.lines().count();
            assert_has(
                &load(desk, "t.csv", text, &flags).exits(1).stderr,
                &[&format!("line {line}")],
            );
            assert_eq!(desk.rows("SELECT count(*), max(name), min(name) FROM t"), ["100|old|old"]);
        }
    });
}

#[test]
fn a_subtotal_far_down_is_a_reject_also_after_a_restart() {
    on_sqlite(|desk| {
        let rows = |count| "North,shop,2\n".repeat(count);
        let text = format!("region,shop,n\n{}North Total,,800\n{}", rows(400), rows(400));
        let stopped = load(desk, "t.csv", text, "").exits(1);
        assert_has(&stopped.stderr, &["line 402: it looks like a subtotal"]);
        desk.run("restart 1 --max-rejects 1").exits(0);
        assert_eq!(desk.rows("SELECT count(*), sum(n) FROM t"), ["800|1600"]);
    });
}

#[test]
fn an_export_is_read_back_whatever_its_first_and_last_rows_are() {
    let full = "('a', 'A', 1), ('b', 'B', 2), ('c', 'C', 3), ('d', 'D', 4), ('e', 'E', 4)";
    let odd_rows = [
        "('f', NULL, NULL)",
        "('A rather long name for a code', NULL, NULL)",
        "('Total', NULL, 99)",
        "('# x', 'name', NULL)",
        "(NULL, NULL, NULL)",
    ];
    on_sqlite(|desk| {
        let cases =
            odd_rows.iter().flat_map(|odd| [format!("{full}, {odd}"), format!("{odd}, {full}")]);
        for (number, rows) in cases.enumerate() {
            let columns = "(\"# code\" text, name text, \"2031\" integer)";
            desk.db.execute(&format!(
                "CREATE TABLE t{number} {columns}; INSERT INTO t{number} VALUES {rows}"
            ));
            for format in ["csv", "xlsx"] {
                let (copy, file) = (format!("{format}{number}"), format!("{number}.{format}"));
                desk.db.execute(&format!("CREATE TABLE {copy} {columns}"));
                desk.run(&format!("export --table t{number} --to {file}")).exits(0);
                desk.run(&format!("load {file} --table {copy}")).exits(0);
                let all = |table| desk.rows(&format!("SELECT * FROM {table}"));
                assert_eq!(all(copy), all(format!("t{number}")));
            }
        }
    });
}

#[test]
fn a_row_of_nulls_passes_through_csv_even_if_all_columns_are_text() {
    on_both(|desk| {
        for (table, columns, rows) in [
            ("one", "(a text)", "(NULL), (''), ('x'), (NULL), (NULL)"),
            ("two", "(a text, b text)", "(NULL, NULL), ('', NULL), ('x', ''), (NULL, NULL)"),
        ] {
            desk.db.execute(&format!(
                "CREATE TABLE {table} {columns}; INSERT INTO {table} VALUES {rows}"
            ));
            desk.run(&format!("export --table {table} --to {table}.csv")).exits(0);
            // These are the empty rows that a spreadsheet leaves.
            desk.write(&format!("{table}.csv"), desk.read(&format!("{table}.csv")) + ",\n\n");
            desk.run(&format!("load {table}.csv --table {table}_copy")).exits(0);
            let all = |table: &str| desk.rows(&format!("SELECT * FROM {table}"));
            assert_eq!(all(&format!("{table}_copy")), all(table));
        }
    });
}
