//! Rules of reading that hold across formats: the order of files, padding, options and repeated keys.

use crate::{
    formats::{gzipped, load, styled_workbook},
    support::{assert_has, on_both, on_sqlite},
};

#[test]
fn the_files_of_a_glob_come_in_the_order_of_their_numbers() {
    let job = "name = 'job'\n[[step]]\nname = 'load'\nread = { file = 'part*.csv' }\n\
               write = { table = 'c', create = true }";
    on_sqlite(|desk| {
        for number in [1, 2, 10] {
            desk.write(&format!("part{number}.csv"), format!("id,part\n1,{number}\n"));
        }
        desk.run("load 'part*.csv' --table a --key id").exits(0);
        assert_eq!(desk.rows("SELECT part FROM a"), ["10"]);
        desk.run("load 'part*.csv' --table b --together").exits(0);
        desk.write("job.toml", job);
        desk.run("run job.toml").exits(0);
        for table in ["b", "c"] {
            let parts = desk.rows(&format!("SELECT part FROM {table} ORDER BY rowid"));
            assert_eq!(parts, ["1", "2", "10"]);
        }
    });
}

#[test]
fn zeros_after_a_gzip_member_are_padding_and_other_bytes_are_damage() {
    let (first, second, zeros) = (gzipped(b"id,v\n1,a\n"), gzipped(b"2,b\n"), vec![0; 100_000]);
    on_sqlite(|desk| {
        load(desk, "t.csv.gz", [&first[..], &zeros, &second, &zeros].concat(), "").exits(0);
        assert_eq!(desk.rows("SELECT * FROM t ORDER BY id"), ["1|a", "2|b"]);
        for ending in [&second[..second.len() - 3], b"not a member of the file"] {
            let ran = load(desk, "u.csv.gz", [&first[..], &zeros, ending].concat(), "").exits(1);
            assert_has(&ran.stderr, &["cut off or damaged"]);
        }
    });
}

#[test]
fn a_time_of_more_than_a_day_keeps_its_hours() {
    // The first of the built-in formats is `h:mm`, and the second has a day too.
    let cases = [
        (20, "0.625", "15:00:00"),
        (20, "1.25", "30:00:00"),
        (20, "46023.5", "2026-01-01 12:00:00"),
        (22, "1.25", "1900-01-01 06:00:00"),
    ];
    on_sqlite(|desk| {
        for (at, (format, serial, stored)) in cases.into_iter().enumerate() {
            let book = styled_workbook(false, format, &[&["\"at\""], &[&format!("@{serial}")]]);
            load(desk, &format!("t{at}.xlsx"), book, "").exits(0);
            assert_eq!(desk.rows(&format!("SELECT at FROM t{at}")), [stored]);
        }
    });
}

#[test]
fn an_option_of_another_format_is_an_error() {
    let cases = [
        ("csv", "--sheet Prices"),
        ("csv", "--record-path items"),
        ("csv", "--member a.csv"),
        ("csv", "--layout layout.csv --format csv"),
        ("txt", "--delimiter ';' --layout layout.csv"),
        ("txt", "--fields a,b --layout layout.csv"),
        ("jsonl", "--no-header"),
        ("json", "--no-header"),
        ("json", "--quotes none"),
        ("xml", "--header-line 2"),
        ("xml", "--footer-lines 1"),
        ("xlsx", "--encoding windows-1252"),
        ("parquet", "--delimiter ';'"),
    ];
    on_sqlite(|desk| {
        desk.db.execute("CREATE TABLE t (id int, v text); INSERT INTO t VALUES (1, 'a')");
        desk.write("layout.csv", "column,length\nid,2\nv,2\n");
        for (extension, flags) in cases {
            let layout = if extension == "txt" { "--layout layout.csv" } else { "" };
            desk.run(&format!("export --table t --to t.{extension} {layout}")).exits(0);
            let message = desk.error(2, &format!("load t.{extension} --table u {flags}"));
            let flag = flags.split(' ').next().unwrap();
            assert_has(&message, &[&format!("{flag} does not apply")]);
        }
        assert!(desk.rows("SELECT name FROM sqlite_master WHERE name = 'u'").is_empty());
    });
}

#[test]
fn a_restart_accepts_a_stored_option_of_another_format() {
    on_sqlite(|desk| {
        load(desk, "t.csv", "id,v\n1,a\n1,b\n", "--key id").exits(1);
        // Version 0.1 would have stored this.
        desk.db.execute(
            r#"UPDATE batch_execution SET invocation = replace(invocation, '"sheet":null', '"sheet":"x"')"#,
        );
        assert_has(&desk.rows("SELECT invocation FROM batch_execution")[0], &[r#""sheet":"x""#]);
        desk.run("restart 1 --max-rejects 1").exits(0);
        assert_eq!(desk.rows("SELECT * FROM t"), ["1|a"]);
    });
}

#[test]
fn an_export_refuses_an_option_of_another_format() {
    let cases = [
        ("t.csv", "--sheet Prices"),
        ("t.jsonl", "--record-path items"),
        ("t.json", "--null NA"),
        ("t.xlsx", "--delimiter ';'"),
    ];
    on_sqlite(|desk| {
        desk.db.execute("CREATE TABLE t (id int); INSERT INTO t VALUES (1)");
        for (file, flags) in cases {
            let message = desk.error(2, &format!("export --table t --to {file} {flags}"));
            assert_has(&message, &[flags.split(' ').next().unwrap(), "does not apply"]);
            assert!(!desk.path(file).exists());
        }
    });
}

/// A Parquet file whose one page holds the number `stored`, and the checksum of `summed`. The
/// library writes no checksums, so this is Thrift's compact encoding by hand.
fn parquet_with_checksum(stored: i64, summed: i64) -> Vec<u8> {
    let mut crc = flate2::Crc::new();
    crc.update(&summed.to_le_bytes());
    let zigzag = (crc.sum() << 1) ^ (crc.sum().cast_signed() >> 31).cast_unsigned();
    let varint = [0, 7, 14, 21, 28].map(|at| (zigzag >> at) as u8 & 0x7f | u8::from(at < 28) << 7);
    // A data page of 8 bytes, its checksum, and that it has one plain value.
    let (sizes, values) =
        (b"\x15\0\x15\x10\x15\x10\x15", b"\x1c\x15\x02\x15\0\x15\x06\x15\x06\0\0");
    let page = [&sizes[..], &varint, values, &stored.to_le_bytes()].concat();
    let size = [0x16, page.len() as u8 * 2];
    let footer = [
        // The schema `m { required int64 n }`, and one row.
        &b"\x15\x02\x19\x2c\x48\x01m\x15\x02\0\x15\x04\x25\0\x18\x01n\0\x16\x02"[..],
        // One row group with one column, which starts at byte 4.
        b"\x19\x1c\x19\x1c\x26\x08\x1c\x15\x04\x19\x15\0\x19\x18\x01n\x15\0\x16\x02",
        &size,
        &size,
        b"\x26\x08\0\0",
        &size,
        b"\x16\x02\0\0",
    ]
    .concat();
    [&b"PAR1"[..], &page, &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
}

#[test]
fn a_parquet_page_must_match_its_checksum() {
    on_sqlite(|desk| {
        load(desk, "t.a.parquet", parquet_with_checksum(5, 5), "").exits(0);
        let ran = load(desk, "t.b.parquet", parquet_with_checksum(6, 5), "--append").exits(1);
        assert_has(&ran.stderr, &["damaged", "checksum"]);
        assert_eq!(desk.rows("SELECT n FROM t"), ["5"]);
    });
}

#[test]
fn a_plain_null_of_json_is_null_in_a_column_of_documents() {
    on_both(|desk| {
        load(desk, "t.jsonl", "{\"doc\": null }\n{\"doc\":\tnull}\n{\"doc\":[1]}", "").exits(0);
        assert_eq!(desk.rows("SELECT count(*) AS a, count(doc) AS b FROM t"), ["3|1"]);
    });
}

#[test]
fn text_that_is_padded_to_its_place_is_written_as_fixed_width() {
    on_sqlite(|desk| {
        desk.db.execute("CREATE TABLE t (v text); INSERT INTO t VALUES ('ab  '), ('  cd'), (' e')");
        desk.write("layout.csv", "column,length\nv,4\n");
        desk.run("export --table t --to t.txt --layout layout.csv --max-rejects 1").exits(0);
        assert_eq!(desk.read("t.txt"), "ab  \n  cd\n");
    });
}

#[test]
fn a_workbooks_rejects_replay_as_csv_although_its_load_named_a_sheet() {
    let book = styled_workbook(false, 22, &[&["\"id\"", "\"units\""], &["1", "-5"], &["2", "7"]]);
    on_sqlite(|desk| {
        desk.db.execute("CREATE TABLE t (id int PRIMARY KEY, units int CHECK (units > 0))");
        load(desk, "t.xlsx", book, "--sheet Data --max-rejects 1").exits(0);
        desk.run("rejects 1 --to rejects.csv").exits(0);
        desk.write("rejects.csv", desk.read("rejects.csv").replace("-5", "5"));
        desk.run("replay 1 rejects.csv").exits(0);
        assert_eq!(desk.rows("SELECT * FROM t ORDER BY id"), ["1|5", "2|7"]);
    });
}

/// The day comes first, as only the 13th shows. Key 4 has a tie, and key 5 a NULL.
const CHANGES: &str = "id,v,at\n3,old,01/02/2031\n1,new,01/03/2031\n2,old,13/01/2031\n\
    3,new,01/04/2031\n1,old,02/01/2031\n4,first,01/02/2031\n2,new,01/02/2031\n3,old,02/03/2031\n\
    4,last,01/02/2031\n4,old,02/01/2031\n5,old,\n5,new,01/01/2031\n5,old,\n";

#[test]
fn the_newest_record_of_a_repeated_key_is_stored_also_after_a_restart() {
    on_both(|desk| {
        desk.write("in.csv", CHANGES);
        for (policy, order) in
            [("first", "key"), ("last", "key"), ("first", "source"), ("last", "source")]
        {
            let load = format!(
                "load in.csv --table {policy}_{order} --key id --newer at --on-duplicate {policy} \
                 --order {order} --chunk-size 2"
            );
            desk.trip_commit(3);
            desk.error(1, &load);
            desk.untrip();
            assert_eq!(desk.json(0, &load)["attempt"], 2);
            let stored = desk.rows(&format!("SELECT v FROM {policy}_{order} ORDER BY id"));
            assert_eq!(stored, ["new", "new", "new", policy, "new"], "{load}");
        }
    });
}

#[test]
fn a_repeated_key_is_a_reject_where_its_newest_record_cannot_be_told() {
    let job = |column: &str| {
        format!(
            "name = 'job'\n[[step]]\nname = 'load'\nread = {{ file = 'in.csv' }}\n{column}\n\
             write = {{ table = 'u', key = ['id'], create = true, newer = 'version', on_duplicate = 'last' }}"
        )
    };
    on_sqlite(|desk| {
        let flags = "--key id --newer version --on-duplicate last";
        let ran = load(desk, "t.csv", "id,version\n1,v10\n1,v9\n", flags).exits(1);
        assert_has(&ran.stderr, &["which of its records is newer cannot be told"]);

        desk.write("in.csv", "id,n\n1,10\n1,9\n");
        desk.write("computed.toml", job("columns = { version = 'n + 1' }"));
        assert_has(&desk.error(1, "run computed.toml"), &["repeated key"]);
        desk.write("renamed.toml", job("rename = { n = 'version' }"));
        desk.run("run renamed.toml").exits(0);
        assert_eq!(desk.rows("SELECT id, version FROM u"), ["1|10"]);
    });
}
