//! Lead and trailer records, and control totals.

use batch_io::{Format, Header, Marked, ReadOptions};

use crate::workshop::{Workshop, changed, reading};

fn marked(prefix: &str, fields: &[&str]) -> Option<Marked> {
    let fields = fields.iter().map(|it| (*it).into()).collect();
    Some(Marked { prefix: prefix.into(), fields, widths: Vec::new() })
}

fn options() -> ReadOptions {
    let control = ["count(*) = trailer.n", "sum(amount) = trailer.total"];
    reading(|it| {
        it.file.trailer = marked("T", &["tag", "n", "total"]);
        it.control = control.map(|text| text.parse().unwrap()).into();
    })
}

#[test]
fn only_the_last_record_is_the_trailer() {
    let rows = Workshop::sqlite()
        .load("id;amount\r\nT2;1.000,5\r\nT1;2,25\r\nT;2;1.002,75\r\n\r\n", options());
    assert_eq!(rows.unwrap(), ["T1|2.25", "T2|1000.5"]);
    assert_eq!(Workshop::sqlite().load("id,amount\nT,0,0.00", options()).unwrap(), [""; 0]);
}

#[test]
fn a_missing_trailer_or_a_false_control_fails_before_anything_is_written() {
    let refused = |text: &str| {
        let shop = Workshop::sqlite().tolerant();
        let error = shop.load(text, options()).unwrap_err();
        assert_eq!(shop.rows("SELECT count(*) FROM sqlite_schema WHERE name = 't'"), ["0"]);
        error
    };
    assert!(refused("id,amount\na,1\nb,2\n").contains("the trailer is missing: line 3"));
    assert!(refused("id,amount\n").contains("the trailer is missing"));
    assert!(refused("id,amount\na,1\nTo,2\n").contains("does not have 3 fields"));
    assert!(
        refused("id,amount\na,1\nb,2\nT,2,3.01\n")
            .contains("sum(amount) is 3, trailer.total is 3.01")
    );
    assert!(refused("id,amount\na,1\nb,x\nT,2,3\n").contains("sum(amount) is 1"));
    assert!(refused("id,amount\na,1\nT,,1\n").contains("trailer.n is NULL"));
}

#[test]
fn rejects_count_towards_the_totals() {
    Workshop::each(|shop| {
        shop.db.execute("CREATE TABLE t (id text PRIMARY KEY, amount integer)");
        let rows = shop.tolerant().load("id,amount\na,1\na,2\nb,0.5\nT,3,3.5\n", options());
        assert_eq!(rows.unwrap(), ["a|1"]);
    });
}

#[test]
fn a_lead_stands_above_the_header_or_the_records() {
    let lead = || {
        reading(|it| {
            it.file.lead = marked("H", &["tag", "day"]);
            it.control = vec!["lead.day = DATE '2031-01-02' AND max(id) = 10".parse().unwrap()];
        })
    };
    assert_eq!(
        Workshop::sqlite().load("H,20310102\nid,a,b\n9,x,y\n10,x,y\n", lead()).unwrap().len(),
        2
    );
    let bare = changed(lead(), |it| {
        it.file.header = Header::None;
        it.file.fields = vec!["id".into(), "a".into()];
    });
    assert_eq!(Workshop::sqlite().load("H,2031-01-02\n10,x\n", bare).unwrap(), ["10|x"]);
    assert!(
        Workshop::sqlite()
            .load("id,a\n10,x\n", lead())
            .unwrap_err()
            .contains("lead record is missing")
    );
}

#[test]
fn a_trailer_is_found_wherever_the_blocks_end() {
    const BLOCK: usize = 1 << 20;
    for beyond in [0, 1, 3, 8] {
        let (end, count) = ("b,,2\nT,2,3\n", 2);
        let filler = "x".repeat(BLOCK + beyond - end.len() - "a,,1\n".len());
        let shop = Workshop::sqlite();
        let rows = shop.load(format!("id,note,amount\na,{filler},1\n{end}"), options());
        assert_eq!(rows.unwrap().len(), count, "{beyond}");
    }
}

#[test]
fn fixed_width_and_json_lines_have_them_too() {
    let trailer = Marked { widths: vec![1, 3, 6], ..marked("T", &["tag", "n", "total"]).unwrap() };
    let layout = Some("column,start,length\nid,1,2\namount,3,5\n".parse().unwrap());
    let fixed = changed(options(), |it| {
        it.file.format = Some(Format::Fixed);
        it.file.fixed.layout = layout;
        it.file.lead = marked("H", &[]);
        it.file.trailer = Some(trailer);
    });
    let load = |total| {
        Workshop::sqlite()
            .load(format!("H20310102\nT1 1.50\nT2 2.25\nT002{total}\n"), fixed.clone())
    };
    assert_eq!(load("003.75").unwrap(), ["T1|1.5", "T2|2.25"]);
    assert!(load("003.76").unwrap_err().contains("is false"));

    let (lead, trailer) = (marked(r#"{"day""#, &[]), marked(r#"{"n""#, &["total", "n"]));
    let lines = changed(options(), |it| {
        it.file.format = Some(Format::Jsonl);
        it.file.lead = lead;
        it.file.trailer = trailer;
    });
    let text = "{\"day\": 1}\n{\"id\": 1, \"amount\": 0.1}\n{\"n\": \"1\", \"total\": 0.10}\n";
    assert_eq!(Workshop::sqlite().load(text, lines).unwrap(), ["1|0.1"]);
}
