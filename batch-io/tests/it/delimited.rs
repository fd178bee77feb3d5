//! Delimited text as people save it.

use batch_io::{Header, ReadOptions};

use crate::workshop::Workshop;

fn load(bytes: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
    Workshop::sqlite().load(bytes, ReadOptions::default())
}

#[test]
fn every_usual_way_to_save_a_file_gives_the_same_rows() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let clean = "id,name,amount,day\n1,\"a, b\",1234.5,2031-01-14\n2,café,0.25,2031-02-03\n";
    let variants = [
        clean.into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        clean.trim_end().into(),
        clean.replace('\n', ",\n").into(),
        clean.replace('\n', "\n\n,,,\n").into(),
        format!("\u{feff}{clean}").into(),
        utf16(&format!("\u{feff}{clean}")),
        format!("Monthly report\n\n# made by hand, do not edit\n{clean}").into(),
        format!("Report,,,\n{clean}").into(),
        "sep=;\nID;name;amount;day\n1;a, b;1.234,5;14.01.2031\n2;café;0,25;03.02.2031\n".into(),
        "id\tname\tamount\tday\n1\ta, b\t1,234.5\t1/14/2031\n2\tcafé\t0.25\t2/3/2031\n".into(),
        " id | name | amount | day \n 1 |a, b| 1 234.5 |14/01/2031\n 2 |café| .25 |03/02/2031\n"
            .into(),
    ];
    for variant in variants {
        let rows = load(&variant)
            .unwrap_or_else(|error| panic!("{error}: {}", String::from_utf8_lossy(&variant)));
        assert_eq!(
            rows,
            ["1|a, b|1234.5|2031-01-14", "2|café|0.25|2031-02-03"],
            "{}",
            String::from_utf8_lossy(&variant)
        );
    }
}

#[test]
fn a_delimiter_inside_values_is_not_taken_for_the_files() {
    let workshop = Workshop::sqlite();
    let source = workshop.csv("title\nsalt &amp; vinegar\nbread &amp; jam");
    workshop.run(source, workshop.table().key([""; 0])).unwrap();
    assert_eq!(workshop.rows("SELECT title FROM t"), ["salt &amp; vinegar", "bread &amp; jam"]);
    assert_eq!(
        load("id,tags\n1,red;green;blue\n2,oak;ash;elm").unwrap(),
        ["1|red;green;blue", "2|oak;ash;elm"]
    );
}

#[test]
fn a_file_that_cannot_be_read_names_its_line() {
    let error = load(b"id,word\n1,plain\n2,caf\xe9\n").unwrap_err();
    assert!(error.contains("line 3 is not valid UTF-8") && error.contains("--encoding"), "{error}");
    let error = load("id,note\n1,fine\n2,\"never closed\n3,fine\n").unwrap_err();
    assert!(error.contains("line 3: a quote opens here and is never closed"), "{error}");
    let named =
        |encoding: &str| ReadOptions { encoding: Some(encoding.into()), ..ReadOptions::default() };
    assert_eq!(
        Workshop::sqlite().load(b"id,word\n2,caf\xe9\n", named("windows-1252")).unwrap(),
        ["2|café"]
    );
    let error = Workshop::sqlite().load(b"id,word\n1,a\n2,\x81", named("shift_jis")).unwrap_err();
    assert!(error.contains("line 3 is not valid Shift_JIS"), "{error}");
}

#[test]
fn a_late_value_decides_for_the_whole_column() {
    let plain: String = (1..=150_000).map(|id| format!("{id},{id},01/02/2031\n")).collect();
    let workshop = Workshop::sqlite();
    workshop
        .load(format!("id,n,day\n{plain}007,1.5,13/02/2031\n"), ReadOptions::default())
        .unwrap();
    let rows =
        workshop.rows("SELECT id, typeof(id), n, day FROM t WHERE id IN ('007', '7') ORDER BY id");
    assert_eq!(rows, ["007|text|1.5|2031-02-13", "7|text|7|2031-02-01"]);
}

#[test]
fn an_ambiguous_value_for_a_typed_column_names_the_option() {
    let workshop = Workshop::sqlite().tolerant();
    workshop.db.execute("CREATE TABLE t (id integer PRIMARY KEY, n numeric, day date)");
    let text = "id,n,day\n1,\"1,250\",\n2,8,03/04/2031\n3,9,2031-01-01\n4,1,,x\n";
    assert_eq!(workshop.load(text, ReadOptions::default()).unwrap(), ["3|9|2031-01-01"]);
    let rejects = workshop.rejects();
    assert!(
        rejects[0].starts_with("line 2: column n") && rejects[0].contains("--thousands-mark"),
        "{rejects:?}"
    );
    assert!(
        rejects[1].starts_with("line 3: column day") && rejects[1].contains("--date-format"),
        "{rejects:?}"
    );
    assert_eq!(rejects[2], "line 5: it has 4 fields, not 3");
}

#[test]
fn empty_and_repeated_headers_get_names_of_their_own() {
    let workshop = Workshop::sqlite();
    let report =
        workshop.run(workshop.csv("id,note,Note,,\n1,a,b,c,\n"), workshop.table()).unwrap();
    assert_eq!(
        workshop.rows("SELECT name FROM pragma_table_info('t')"),
        ["id", "note", "Note_2", "column_4"]
    );
    assert!(
        report.notes.iter().any(|note| note.contains("is called Note_2")),
        "{:?}",
        report.notes
    );
}

#[test]
fn named_fields_never_swallow_a_record_or_load_a_header() {
    let load = |text: &str, header| {
        Workshop::sqlite().load(
            text,
            ReadOptions {
                fields: vec!["id".into(), "word".into()],
                header,
                ..ReadOptions::default()
            },
        )
    };
    assert_eq!(load("1,a\n2,b\n", Header::Detect).unwrap(), ["1|a", "2|b"]);
    assert_eq!(load("ID,Word\n2,b\n", Header::Detect).unwrap(), ["2|b"]);
    assert!(load("nr,wort\n2,b\n", Header::Detect).unwrap_err().contains("--no-header"));
    assert_eq!(load("nr,wort\n2,b\n", Header::Line(1)).unwrap(), ["2|b"]);
}
