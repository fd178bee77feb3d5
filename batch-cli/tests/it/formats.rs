//! Each format's own ways of going wrong.

use std::io::{Cursor, Write};

use zip::{ZipWriter, write::SimpleFileOptions};

use crate::support::{Desk, Ran, assert_has, on_both, on_sqlite, texts};

/// Loads a file into the table that is called as its name starts.
#[track_caller]
pub(crate) fn load(desk: &Desk<'_>, name: &str, content: impl AsRef<[u8]>, flags: &str) -> Ran {
    desk.write(name, content);
    desk.run(&format!("load {name} --table {} {flags}", name.split('.').next().unwrap()))
}

fn zipped(members: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub(crate) fn gzipped(content: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(content).unwrap();
    packed.finish().unwrap()
}

fn workbook(is_1904: bool, rows: &[&[&str]]) -> Vec<u8> {
    styled_workbook(is_1904, 22, rows)
}

/// Dates have the built-in number format `date_format`.
/// Each cell is text in quotes, or a number after `@` for a date, a formula, or a plain number.
pub(crate) fn styled_workbook(is_1904: bool, date_format: u8, rows: &[&[&str]]) -> Vec<u8> {
    let cell = |cell: &&str| match (cell.strip_prefix('@'), cell.strip_prefix('"')) {
        _ if cell.starts_with('=') => format!("<c><f>{}</f><v/></c>", &cell[1..]),
        (Some(serial), _) => format!("<c s=\"1\"><v>{serial}</v></c>"),
        (_, Some(text)) => {
            format!("<c t=\"inlineStr\"><is><t>{}</t></is></c>", text.trim_end_matches('"'))
        }
        _ => format!("<c><v>{cell}</v></c>"),
    };
    let row =
        |cells: &&[&str]| format!("<row>{}</row>", cells.iter().map(cell).collect::<String>());
    let rows: String = rows.iter().map(row).collect();
    let link = |kind, to| {
        let kind =
            format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(
            "<Relationships><Relationship Id=\"r1\" Type=\"{kind}\" Target=\"{to}\"/></Relationships>"
        )
    };
    let sheets = "<sheets><sheet name=\"Data\" sheetId=\"1\" r:id=\"r1\"/></sheets>";
    let system = format!("<workbookPr date1904=\"{}\"/>", u8::from(is_1904));
    let styles = &format!(
        "<styleSheet><cellXfs><xf numFmtId=\"0\"/><xf numFmtId=\"{date_format}\"/></cellXfs></styleSheet>"
    );
    zipped(&[
        ("[Content_Types].xml", "<Types/>"),
        ("_rels/.rels", &link("officeDocument", "xl/workbook.xml")),
        ("xl/workbook.xml", &format!("<workbook>{system}{sheets}</workbook>")),
        ("xl/_rels/workbook.xml.rels", &link("worksheet", "worksheets/sheet1.xml")),
        ("xl/styles.xml", styles),
        (
            "xl/worksheets/sheet1.xml",
            &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        ),
    ])
}

#[test]
fn a_delimiter_may_be_announced_or_come_with_a_space() {
    on_sqlite(|desk| {
        let files = [
            ("a.csv", "sep=;\r\nname;city\r\nAnna;Köln\r\n", "Anna|Köln"),
            ("b.csv", "name, city\nAnna, Köln\n", "Anna|Köln"),
            ("c.csv", "name,city\nAnna, Köln\n", "Anna| Köln"),
            ("d.jsonl", "[\n{\"name\":\"Anna\",\n\"city\":\"Köln\"}]", "Anna|Köln"),
        ];
        for (name, content, stored) in files {
            load(desk, name, content, "").exits(0);
            assert_eq!(desk.rows(&format!("SELECT name, city FROM {}", &name[..1])), [stored]);
        }
    });
}

#[test]
fn a_record_that_lacks_part_of_its_key_is_rejected_each_time() {
    let stock = "{\"shop\":1,\"sku\":\"A1\",\"qty\":3}\n{\"shop\":1,\"sku\":null,\"qty\":4}\n{\"shop\":2,\"qty\":5}";
    on_both(|desk| {
        for (instance, name) in [(1, "t.a.jsonl"), (2, "t.b.jsonl")] {
            load(desk, name, stock, "--key shop,sku --max-rejects 2").exits(0);
            let rejects = desk.json(0, &format!("rejects {instance}"));
            let mut lines: Vec<_> =
                rejects.as_array().unwrap().iter().map(|it| it["line"].as_u64()).collect();
            lines.sort();
            assert_eq!(lines, [Some(2), Some(3)]);
            texts(&rejects, "reason").iter().for_each(|reason| assert_has(reason, &["sku"]));
            assert_eq!(desk.rows("SELECT * FROM t"), ["1|A1|3"]);
        }
    });
}

#[test]
fn json_numbers_keep_every_digit_or_are_rejected() {
    let long = r#"[{"id":1,"amount":4827160395.0918273645,"ref":18446744073709551617},
        {"id":2,"amount":0.10,"ref":9007199254740993}]"#;
    on_both(|desk| {
        load(desk, "fresh.json", long, "--key id").exits(0);
        let stored = ["1|4827160395.0918273645|18446744073709551617", "2|0.10|9007199254740993"];
        assert_eq!(desk.rows("SELECT * FROM fresh ORDER BY id"), stored);
        desk.db.execute(
            "CREATE TABLE narrow (id integer PRIMARY KEY, amount numeric(12, 2), ref text)",
        );
        let bad = "1 record is bad";
        assert_has(
            &load(desk, "narrow.json", long, "").exits(1).stderr,
            &[bad, "line 1", "amount"],
        );
        let declared = load(desk, "declared.json", long, "--types ref=integer").exits(1);
        assert_has(&declared.stderr, &[bad, "line 1", "ref"]);
    });
}

#[test]
fn json_text_stays_text_and_nested_values_are_kept_or_picked() {
    let lines = r#"{"n":1.250,"zip":"12","at":"2031-02-08T10:00:00","price":"2,50","a":{"id":7,"b":[1,2.50]}}"#;
    on_both(|desk| {
        load(desk, "t.jsonl", lines, "--key a.id").exits(0);
        let query = "SELECT at, zip, \"a.id\" FROM t WHERE zip LIKE '1%' AND zip <> '12.0'";
        assert_eq!(desk.rows(query), ["2031-02-08T10:00:00|12|7"]);
        assert_has(&desk.rows("SELECT a FROM t")[0], &["2.50"]);
        let flags = "--fields n,price,a.b[1] --decimal-mark , --types price=decimal";
        load(desk, "picked.jsonl", lines, flags).exits(0);
        let query =
            "SELECT count(*) FROM picked WHERE n = 1.25 AND price = 2.5 AND \"a.b[1]\" = 2.5";
        assert_eq!(desk.rows(query), ["1"]);
    });
}

#[test]
fn a_field_that_turns_up_late_is_stored_or_refused() {
    let early: String = (1..5000).map(|id| format!("{{\"id\":{id},\"qty\":2}}\n")).collect();
    let lines = format!("{early}{{\"id\":5000,\"qty\":2,\"colour\":\"teal\"}}\n");
    on_both(|desk| {
        load(desk, "fresh.jsonl", &lines, "--key id").exits(0);
        assert_eq!(desk.rows("SELECT id FROM fresh WHERE colour = 'teal'"), ["5000"]);
        desk.db.execute("CREATE TABLE old (id integer PRIMARY KEY, qty integer)");
        let xml = "<r><i><id>1</id></i><i><id>2</id><colour>teal</colour></i></r>";
        for (name, content) in
            [("old.jsonl", &*lines), ("old.xml", xml), ("old.csv", "id,qty,colour\n1,2,teal\n")]
        {
            assert_has(&load(desk, name, content, "").stderr, &["colour"]);
            assert_eq!(desk.count("old"), 0);
        }
    });
}

#[test]
fn cells_are_dates_numbers_and_text_in_both_date_systems() {
    on_both(|desk| {
        for (name, is_1904, serial) in [("old.xlsx", false, 47_887), ("mac.xlsx", true, 46_425)] {
            let (day, at) = (format!("@{serial}"), format!("@{serial}.78125"));
            let header: &[&str] = &["\"day\"", "\"at\"", "\"n\"", "\"code\"", "\"zip\""];
            let rows = [header, &[&day, &at, "12", "\"0042\"", "\"12\""]];
            load(desk, name, workbook(is_1904, &rows), "").exits(0);
            let query = format!("SELECT * FROM {} WHERE zip LIKE '1%'", &name[..3]);
            assert_eq!(desk.rows(&query), ["2031-02-08|2031-02-08 18:45:00|12|0042|12"]);
        }
    });
}

#[test]
fn a_file_that_ends_too_soon_fails_whatever_the_reject_limit() {
    let csv: String = (0..9000).map(|id| format!("{id},x\n")).collect();
    let (gzip, zip) = (gzipped(csv.as_bytes()), zipped(&[("a.csv", &csv)]));
    let cases: [(&str, &[u8], &str); 7] = [
        ("t.json", b"[{\"id\":1},\n{\"id\":2},\n{\"id\":3,\"no", "ends on line 3"),
        ("t.b.json", b"[{\"id\":1},\n{\"id\":2}", "ends on line 2"),
        ("t.xml", b"<r><i><id>1</id></i>\n<i><id>2</id></i>\n<i><id>3</i", "ends on line 3"),
        ("t.b.xml", b"<r><i><id>1</id></i>\n<i><id>2</id></i>", "ends on line 2"),
        ("t.csv.gz", &gzip[..gzip.len() - 4], "cut off"),
        ("t.zip", &zip[..zip.len() / 2], "cut off"),
        ("t.parquet", b"PAR1\x15\x00\x15", "cut off"),
    ];
    on_both(|desk| {
        for (name, content, cause) in cases {
            for limit in [0, 1_000_000] {
                let ran = load(desk, name, content, &format!("--max-rejects {limit}"));
                assert_has(&ran.exits(1).stderr, &[name, cause]);
            }
        }
    });
}

#[test]
fn widths_count_characters_unless_the_layout_says_bytes() {
    on_both(|desk| {
        let files = [("length", "A01Crème 012\n"), ("bytes", "A01Crème012\n")];
        for (unit, matching) in files {
            desk.write("layout.csv", format!("column,{unit},decimals\ncode,3\nname,6\nqty,3,1\n"));
            for (other, content) in files {
                let table = format!("{unit}_{other}");
                let ran = load(desk, &format!("{table}.txt"), content, "--layout layout.csv");
                if content == matching {
                    ran.exits(0);
                    assert_eq!(desk.rows(&format!("SELECT * FROM {table}")), ["A01|Crème|1.2"]);
                } else {
                    assert_has(&ran.exits(1).stderr, &["line 1", "its length in"]);
                }
            }
        }
    });
}

#[test]
fn lines_are_told_apart_by_prefix_and_grouped_into_records() {
    on_sqlite(|desk| {
        desk.write(
            "types.csv",
            "record,column,start,length\nA,id,2,1\nA,name,3,3\nB,id,2,1\nB,qty,3,1\n",
        );
        load(desk, "typed.txt", "A1oak\nB27\nC3\n", "--layout types.csv --max-rejects 1").exits(0);
        assert_eq!(desk.rows("SELECT * FROM typed"), ["1|oak|NULL", "2|NULL|7"]);

        let layout =
            "record,occurs,column,start,length\nH,first,id,2,6\nL,many,n,2,1\nT,last,sum,2,1\n";
        desk.write("groups.csv", layout);
        let orders: String =
            (100_000..170_000).map(|id| format!("H{id}\r\nL1\r\nL2\r\nT3\r\n")).collect();
        load(
            desk,
            "orders.txt",
            orders + "H999999\r\nL1\r\n",
            "--layout groups.csv --max-rejects 1",
        )
        .exits(0);
        let stored = desk.rows("SELECT count(*), L, sum FROM orders GROUP BY 2, 3");
        assert_eq!(stored, [r#"70000|[{"n":"1"},{"n":"2"}]|3"#]);
        assert_eq!(desk.json(0, "rejects 2")[0]["line"], 280_001);
    });
}

#[test]
fn the_manifest_has_the_digest_of_the_file_itself() {
    let csv = "id,word\n1,a\n";
    let files = [
        ("a.csv.gz", gzipped(csv.as_bytes()), ""),
        (
            "b.zip",
            zipped(&[("readme.txt", "Hello"), ("in/b.json", "[{\"id\":1}]")]),
            "--member '*.json'",
        ),
        ("c.xlsx", workbook(false, &[&["\"id\""], &["1"]]), "--pin snapshot"),
        (
            "d.xml",
            b"<?xml version='1.0' encoding='ISO-8859-1'?><r><i w='\xe9'/></r>\n".to_vec(),
            "",
        ),
    ];
    on_sqlite(|desk| {
        for (instance, (name, content, flags)) in (1..).zip(&files) {
            load(desk, name, content, flags).exits(0);
            let manifest = &desk.json(0, &format!("manifest {instance}"))[0];
            let sum = Ran::of(&mut desk.script(&format!("sha256sum {name}"))).stdout;
            assert_eq!(
                (manifest["sha256"].as_str(), manifest["records"].as_u64()),
                (Some(&sum[..64]), Some(1))
            );
        }
        assert_eq!(desk.rows("SELECT * FROM d"), ["é"]);
        assert_has(&desk.run("load b.zip --table e").exits(2).stderr, &["--member", "in/b.json"]);
    });
}

#[test]
fn rejects_are_written_in_their_format_and_replayed() {
    on_sqlite(|desk| {
        desk.db.execute("CREATE TABLE a (id integer PRIMARY KEY, word text); INSERT INTO a VALUES (1, 'ok'), (2, '=x<\"'), (3, 'too long')");
        desk.write("layout.csv", "column,length\nid,2\nword,9\n");
        let formats = [
            ("txt", "--layout layout.csv"),
            ("jsonl", ""),
            ("json", "--record-path data.rows"),
            ("xml", "--record-path a/b/c"),
            ("xlsx", "--sheet Words"),
            ("parquet", ""),
        ];
        for (format, flags) in formats {
            let create = |check| {
                format!("CREATE TABLE {format} (id integer PRIMARY KEY, word text {check})")
            };
            desk.db.execute(&create("CHECK (word = 'ok')"));
            desk.json(0, &format!("export --table a --to in.{format} {flags}"));
            let load = format!("load in.{format} --table {format} --max-rejects 2 {flags}");
            let id = desk.json(0, &load)["instance"].clone();
            let is_binary = ["xlsx", "parquet"].contains(&format);
            let files =
                [format, if is_binary { "csv" } else { "bad" }].map(|it| format!("bad.{it}"));
            for file in [&files[0], &files[1], ""] {
                desk.db.execute(&format!("DROP TABLE {format}; {}", create("")));
                if !file.is_empty() {
                    desk.json(0, &format!("rejects {id} --to {file}"));
                }
                desk.json(0, &format!("replay {id} {file} --again"));
                assert_eq!(
                    desk.rows(&format!("SELECT * FROM {format}")),
                    ["2|=x<\"", "3|too long"],
                    "{file}"
                );
            }
        }
    });
}

#[test]
fn a_value_that_a_format_cannot_hold_is_a_reject() {
    on_sqlite(|desk| {
        desk.json(0, "migrate");
        desk.write("layout.csv", "column,length,decimals\nv,4,2\n");
        let cases = [
            ("char(1)", "a.xml", "XML cannot hold"),
            ("hex(zeroblob(20000))", "a.xlsx", "32,767"),
            ("100", "a.txt --layout layout.csv", "too long"),
            ("0.125", "b.txt --layout layout.csv", "rounded"),
        ];
        for (value, to, cause) in cases {
            let ran = desk.run(&format!("export --query 'SELECT {value} AS v' --to {to}"));
            assert_has(&ran.exits(1).stderr, &["column v", cause]);
        }
    });
}

#[test]
fn a_sheets_total_row_does_not_decide_its_types() {
    on_sqlite(|desk| {
        let rows: [&[&str]; 4] = [&["\"id", "\"n"], &["1", "5"], &["2", "6"], &["\"Total", "11"]];
        let stopped = load(desk, "a.xlsx", workbook(false, &rows), "--key id");
        assert_has(&stopped.exits(1).stderr, &["line 4", "--footer-lines 1"]);
        desk.run("load a.xlsx --table a --key id --footer-lines 1").exits(0);
        assert_eq!(desk.rows("SELECT typeof(id), n FROM a"), ["integer|5", "integer|6"]);
    });
}

#[test]
fn a_late_line_of_json_decides_a_fields_type() {
    on_sqlite(|desk| {
        let early: String =
            (0..20_000).map(|id| format!("{{\"id\":{id},\"a\":1,\"b\":null}}\n")).collect();
        for (table, last, stored) in [
            ("text", r#""a":"7""#, "'7'|NULL"),
            ("number", r#""b":1.5"#, "NULL|1.5"),
            ("nested", r#""b":[1]"#, "NULL|'[1]'"),
        ] {
            load(desk, &format!("{table}.jsonl"), format!("{early}{{\"id\":-1,{last}}}\n"), "")
                .exits(0);
            let rows = desk.rows(&format!("SELECT quote(a), quote(b) FROM {table} WHERE id < 0"));
            assert_eq!(rows, [stored]);
        }
    });
}

#[test]
fn a_row_of_nulls_passes_through_csv() {
    on_sqlite(|desk| {
        load(desk, "a.jsonl", "{\"s\":\"x\",\"n\":1}\n{}\n", "").exits(0);
        for (table, flags, written) in [("b", "", ",\"\""), ("c", "--null NULL", "NULL,NULL")] {
            desk.run(&format!("export --table a --to {table}.csv {flags}")).exits(0);
            assert_eq!(desk.read(&format!("{table}.csv")), format!("s,n\nx,1\n{written}\n"));
            desk.run(&format!("load {table}.csv --table {table} {flags}")).exits(0);
            let stored = desk.rows(&format!("SELECT quote(s), quote(n) FROM {table}"));
            assert_eq!(stored, ["'x'|1", "NULL|NULL"]);
        }
    });
}

#[test]
fn a_job_file_finds_its_layout_beside_it_and_can_name_a_footer() {
    on_sqlite(|desk| {
        desk.write("jobs/layout.csv", "column,length\nid,1\nword,3\n");
        desk.write("jobs/in.txt", "1one\n2two\nTwo lines in all\n");
        let job = r#"name = "fixed"
            [[step]]
            name = "load"
            read = { file = "in.txt", layout = "layout.csv", footer_lines = 1 }
            write = { table = "t", key = ["id"], create = true }"#;
        desk.write("jobs/fixed.toml", job);
        desk.run("run jobs/fixed.toml").exits(0);
        assert_eq!(desk.rows("SELECT id, word FROM t"), ["1|one", "2|two"]);
    });
}

#[test]
fn a_bad_escape_in_a_value_kept_as_json_is_found_before_any_write() {
    on_sqlite(|desk| {
        let lines = [r#"{"a":[1]}"#, r#"{"a":"\n"}"#, r#"{"a":"\x"}"#].join("\n");
        let stopped = load(desk, "t.jsonl", lines, "").exits(1);
        assert_has(&stopped.stderr, &["line 3: it is not valid JSON: a string has a bad escape"]);
        desk.run("load t.jsonl --table t --max-rejects 1").exits(0);
        assert_eq!(desk.rows("SELECT a FROM t"), ["[1]", r#""\n""#]);
    });
}

#[test]
fn a_field_that_turns_up_late_can_be_named_and_be_in_other_files() {
    on_sqlite(|desk| {
        let late = |early: &str| format!("{}{{\"id\":1,\"n\":\"7\"}}\n", early.repeat(100_000));
        load(desk, "a.jsonl", late("{\"id\":2}\n"), "--types n=integer").exits(0);
        load(desk, "b.jsonl", late("{}\n"), "").exits(0);
        desk.write("c.jsonl", "{\"id\":3,\"n\":\"8\"}\n");
        desk.run("load a.jsonl c.jsonl --together --table c").exits(0);
        let stored = |table| desk.rows(&format!("SELECT quote(n) FROM {table} WHERE id = 1"));
        assert_eq!(["a", "b", "c"].map(stored), [["7"], ["'7'"], ["'7'"]]);
    });
}

#[test]
fn json_records_may_be_arrays_below_a_header() {
    let census = "[[\"NAME\",\"n\",\"state\"],\n[\"Ohio\",7,\"39\"],\n[\"Iowa\",1],\n[\"\\u00c5\",null,\"01\"]]";
    on_both(|desk| {
        let stopped = load(desk, "t.txt", census, "--key state").exits(1);
        assert_has(&stopped.stderr, &["line 3: it has fewer values than fields"]);
        let id = &desk.json(0, "load t.txt --table t --key state --max-rejects 1")["instance"];
        assert_eq!(desk.rows("SELECT * FROM t ORDER BY state"), ["Å|NULL|01", "Ohio|7|39"]);
        desk.json(0, &format!("rejects {id} --to bad.json"));
        desk.write("bad.json", desk.read("bad.json").replace(",1]", ",1,\"19\"]"));
        desk.json(0, &format!("replay {id} bad.json"));
        assert_eq!(desk.rows("SELECT n FROM t WHERE state = '19'"), ["1"]);
    });
}

#[test]
fn a_first_array_that_may_be_a_record_is_no_header() {
    let files = [
        ("a.json", r#"[["x",true],["y",false]]"#, ""),
        ("b.json", r#"{"columns":["k","v"],"data":[["x","p"],["y","q"]]}"#, "--record-path data"),
    ];
    on_sqlite(|desk| {
        for (name, content, path) in files {
            assert_has(&load(desk, name, content, path).exits(1).stderr, &["--no-header"]);
            load(desk, name, content, &format!("{path} --no-header --fields k,v")).exits(0);
            assert_eq!(desk.rows(&format!("SELECT k FROM {}", &name[..1])), ["x", "y"]);
        }
    });
}

#[test]
fn json_that_python_allows_is_told_its_fault() {
    on_sqlite(|desk| {
        let ran = load(desk, "t.jsonl", "{\"a\":1}\n{\"a\":NaN}\n{\"a\":1,}\n", "").exits(1);
        assert_has(&ran.stderr, &["no NaN or Infinity", "a comma follows its last member"]);
    });
}

#[test]
fn xml_is_known_without_a_name_or_a_declaration() {
    on_sqlite(|desk| {
        load(desk, "a", "<r><i><n>1</n></i><i><n>2</n></i></r>\n", "").exits(0);
        load(desk, "b", "<TICKER>,<CLOSE>\nABC,2\n", "").exits(0);
        assert_eq!(desk.rows("SELECT n FROM a"), ["1", "2"]);
        assert_eq!(desk.rows("SELECT * FROM b"), ["ABC|2"]);
    });
}

#[test]
fn a_formula_without_a_result_is_not_taken_for_null() {
    on_sqlite(|desk| {
        let rows: [&[&str]; 3] = [&["\"id", "\"n"], &["1", "5"], &["2", "=B2*2"]];
        let stopped = load(desk, "t.xlsx", workbook(false, &rows), "").exits(1);
        assert_has(&stopped.stderr, &["row 3 has a formula without a saved result"]);
        desk.run("load t.xlsx --table t --footer-lines 1").exits(0);
        assert_eq!(desk.rows("SELECT * FROM t"), ["1|5"]);
    });
}

#[test]
fn a_sheets_floats_are_numbers_and_fit_as_they_are_shown() {
    let rows: [&[&str]; 3] = [&["\"n"], &["0.30000000000000004"], &["0.3333333333333333"]];
    on_both(|desk| {
        load(desk, "fresh.xlsx", workbook(false, &rows), "").exits(0);
        assert_eq!(desk.rows("SELECT count(*) FROM fresh WHERE n > 3e-1 AND n < 1"), ["2"]);
        desk.db.execute("CREATE TABLE cents (n numeric(12, 2))");
        load(desk, "cents.xlsx", workbook(false, &rows), "--max-rejects 1").exits(0);
        assert_eq!(desk.rows("SELECT count(*), count(nullif(n, 0.3)) FROM cents"), ["1|0"]);
    });
}

#[test]
fn a_sheets_units_and_subtotals_do_not_decide_its_types() {
    let rows: [&[&str]; 7] = [
        &["\"id", "\"shop", "\"n"],
        &["\"no.", "\"", "\"kg"],
        &["1", "\"a", "5"],
        &["2", "\"b", "6"],
        &["\"Subtotal", "\"", "11"],
        &["3", "\"c", "7"],
        &["4", "\"d", "1"],
    ];
    on_sqlite(|desk| {
        load(
            desk,
            "t.xlsx",
            workbook(false, &[&rows[..1], &rows[2..]].concat()),
            "--max-rejects 1",
        )
        .exits(0);
        load(
            desk,
            "u.xlsx",
            workbook(false, &[&rows[..4], &rows[5..]].concat()),
            "--max-rejects 1",
        )
        .exits(0);
        load(desk, "v.xlsx", workbook(false, &rows), "--max-rejects 2").exits(0);
        for table in ["t", "u", "v"] {
            let query = format!("SELECT max(typeof(id)), max(typeof(n)), sum(n) FROM {table}");
            assert_eq!(desk.rows(&query), ["integer|integer|19"]);
        }
    });
}

#[test]
fn a_sheets_first_record_is_not_replaced_by_the_named_fields() {
    on_sqlite(|desk| {
        let rows: [&[&str]; 2] = [&["1", "\"a"], &["2", "\"b"]];
        load(desk, "t.xlsx", workbook(false, &rows), "--fields id,word").exits(0);
        assert_eq!(desk.rows("SELECT id, word FROM t"), ["1|a", "2|b"]);
    });
}

#[test]
fn a_number_that_its_format_holds_as_one_is_no_code() {
    on_both(|desk| {
        load(desk, "t.jsonl", "{\"a\":1e16,\"b\":-0}\n{\"a\":2.5,\"b\":1}\n", "").exits(0);
        assert_eq!(desk.rows("SELECT b + 1 FROM t WHERE a > 3 AND b > -1"), ["1"]);
    });
}

#[test]
fn a_text_for_null_gets_no_implied_decimals() {
    on_sqlite(|desk| {
        desk.write("layout.csv", "column,length,decimals\nid,1,\nheat,5,1\n");
        load(desk, "t.txt", "1-9999\n2  215\n", "--layout layout.csv --null -9999").exits(0);
        assert_eq!(desk.rows("SELECT * FROM t"), ["1|NULL", "2|21.5"]);
    });
}

#[test]
fn text_among_a_sheets_numbers_has_a_spelling_of_its_own() {
    on_both(|desk| {
        desk.db.execute("CREATE TABLE t (id integer PRIMARY KEY, amount numeric)");
        let rows: [&[&str]; 3] = [&["\"id\"", "\"amount\""], &["1", "2.125"], &["2", "\"1.250\""]];
        let stopped = load(desk, "t.xlsx", workbook(false, &rows), "").exits(1);
        assert_has(&stopped.stderr, &["1 record is bad", "\"1.250\" is ambiguous"]);
        desk.run("load t.xlsx --table t --decimal-mark ,").exits(0);
        assert_eq!(desk.rows("SELECT * FROM t ORDER BY id"), ["1|2.125", "2|1250"]);
    });
}
