//! Documents and containers in the shapes that agencies, banks and libraries give them.

use std::io::Write;

use crate::{
    formats::load,
    support::{Ran, assert_has, on_both, on_sqlite},
};

#[test]
fn xml_has_no_records_only_where_their_place_is_empty() {
    let cases = [
        ("<error code='403'>Access denied</error>", "--record-path items/item", 2),
        ("<error>Access denied</error>", "", 2),
        ("<r><item id='1'/><item id='2'/></r>", "--record-path a/b/Item", 2),
        ("<r><items><Item id='1'/></items></r>", "--record-path items/item", 2),
        ("<r><items>Access denied</items></r>", "--record-path items/item", 2),
        ("<r>\n<!-- none -->\n</r>", "--record-path items/item", 0),
        ("<r><day>1</day><items>\n</items><sum><n>0</n></sum></r>", "--record-path items/item", 0),
        ("<r/>", "", 0),
    ];
    on_sqlite(|desk| {
        desk.db.execute("CREATE TABLE t (id integer PRIMARY KEY)");
        for (at, (content, flags, code)) in cases.into_iter().enumerate() {
            let ran = load(desk, &format!("t.{at}.xml"), content, flags).exits(code);
            let is_told = ["no element at", "no records"].iter().any(|it| ran.stderr.contains(it));
            assert_eq!(is_told, code == 2, "{content}");
        }
    });
}

const SERIES: &str = r#"<Set xmlns:m="u" unit="kg">
<Series area="D&amp;E"><Key><m:code>a
b</m:code></Key><Obs t="1" v="1"/><Obs t="2" v="2"/></Series>
<Series area="FR"><Obs t="1" v="-3"/><Obs t="2" v="4"></Obs></Series>
</Set>"#;

const ACCOUNTS: &str = r#"{"unit":"kg","accounts":[
{"area":"D&E","key":{"code":"a\nb"},"obs":[{"t":1,"v":1},{"t":2,"v":2}]},
{"area":"FR","obs":[{"t":1,"v":-3},{"t":2,"v":4}]}]}"#;

#[test]
fn parents_fields_survive_a_restart_and_a_replay() {
    let files = [
        ("x.xml", SERIES, "Obs --key ../@area,@t --types ../Key/code=text,../../@unit=text", 4),
        ("j.json", ACCOUNTS, "accounts.obs --types ../key.code=text,../../unit=text", 3),
    ];
    for (name, content, flags, line) in files {
        on_both(|desk| {
            let table = &name[..1];
            let create = |check| {
                let columns = "area text, t integer, key_code text, unit text";
                format!(
                    "CREATE TABLE {table} ({columns}, v integer {check}, PRIMARY KEY (area, t))"
                )
            };
            desk.db.execute(&create("CHECK (v > 0)"));
            desk.trip_commit(2);
            let flags = format!("--record-path {flags} --chunk-size 1 --max-rejects 1");
            load(desk, name, content, &flags).exits(1);
            assert_eq!(desk.count(table), 1);
            desk.untrip();
            desk.run("restart 1").exits(0);
            let rows = || desk.rows(&format!("SELECT * FROM {table} ORDER BY area, t"));
            assert_eq!(rows(), ["D&E|1|a\nb|kg|1", "D&E|2|a\nb|kg|2", "FR|2|NULL|kg|4"]);
            assert_eq!(desk.rows("SELECT line FROM batch_reject"), [line.to_string()]);
            desk.db.execute(&format!("DROP TABLE {table}; {}", create("")));
            desk.run("replay 1").exits(0);
            assert_eq!(rows(), ["FR|1|NULL|kg|-3"]);
        });
    }
}

#[test]
fn values_of_repeated_parents_are_named_if_they_are_left_out() {
    on_sqlite(|desk| {
        let said = |ran: Ran| ran.stdout + &ran.stderr;
        let xml = said(load(desk, "a.xml", SERIES, "--record-path Obs").exits(0));
        assert_has(&xml, &[r#"names them: "../@area", "../Key/code""#]);
        let json = said(load(desk, "b.json", ACCOUNTS, "--record-path accounts.obs").exits(0));
        assert_has(&json, &[r#"names them: "../area""#]);
        assert!(!xml.contains("unit") && !json.contains("unit"));
        let asked = "--record-path accounts.obs --key ../area,t --fields ../area,t";
        assert!(!said(load(desk, "c.json", ACCOUNTS, asked).exits(0)).contains("parents"));
        assert_eq!(desk.rows(r#"SELECT "../area" FROM c WHERE t = 1 ORDER BY 1"#), ["D&E", "FR"]);
    });
}

#[test]
fn a_parents_value_may_follow_its_records() {
    let files = [
        (
            "a.xml",
            "<r><g><i n='1'/><id>A</id><i n='2'/><id>again</id></g><g><id>B</id><i n='3'/></g>\
             <g><i n='4'/></g><g><id>none</id></g><day>1</day></r>",
            "i",
        ),
        (
            "b.json",
            r#"{"g":[{"i":[{"n":1},{"n":2}],"id":"A"},{"id":"B","i":[{"n":3}]},{"i":[{"n":4}]},
                {"i":[],"id":"none"}],"day":"1"}"#,
            "g.i",
        ),
    ];
    on_sqlite(|desk| {
        for (name, content, path) in files {
            desk.write(name, content);
            let (table, fields) = (&name[..1], "--types ../id=text,../../day=text");
            let load = format!("load {name} --table {table} --record-path {path} {fields}");
            // The restart has to find the same values again.
            desk.trip_commit(2);
            desk.error(1, &format!("{load} --chunk-size 1"));
            desk.untrip();
            assert_eq!(desk.json(0, &load)["attempt"], 2);
            let own = if name == "a.xml" { "@n" } else { "n" };
            let query = format!(r#"SELECT "{own}", "../id", "../../day" FROM {table} ORDER BY 1"#);
            assert_eq!(desk.rows(&query), ["1|A|1", "2|A|1", "3|B|1", "4|NULL|1"]);
        }
    });
}

#[test]
fn a_parents_key_that_follows_its_records_completes_theirs() {
    let files = [
        ("a.xml", "<r><o><l><n>1</n></l><id>7</id></o><o><l><n>1</n></l><id>8</id></o></r>"),
        ("b.jsonl", "{\"l\":[{\"n\":1}],\"id\":7}\n{\"l\":[{\"n\":1}],\"id\":8}\n"),
    ];
    on_sqlite(|desk| {
        for (name, content) in files {
            let table = &name[..1];
            desk.db.execute(&format!("CREATE TABLE {table} (id int, n int, PRIMARY KEY (id, n))"));
            load(desk, name, content, "--record-path l").exits(0);
            assert_eq!(desk.rows(&format!("SELECT * FROM {table} ORDER BY id")), ["7|1", "8|1"]);
        }
    });
}

#[test]
fn names_that_follow_arrays_of_text_keep_the_first_from_being_the_header() {
    let document = r#"{"data":[["a","b"],["c","d"]],"columns":["x","y"]}"#;
    on_sqlite(|desk| {
        let ran = load(desk, "t.json", document, "--record-path data");
        assert_ne!(ran.code, Some(0));
        assert_has(&ran.stderr, &["--no-header"]);
    });
}

#[test]
fn attributes_get_the_defaults_that_the_documents_dtd_declares() {
    let document = r#"<!DOCTYPE r [
        <!-- <!ATTLIST i unit CDATA "it's a comment"> -->
        <!ATTLIST i id CDATA #REQUIRED unit (kg | g) "kg"
                    note CDATA #FIXED 'a > "b"' other CDATA #IMPLIED>
        <!ATTLIST i unit CDATA "second" other CDATA "second">
        <!ATTLIST r day CDATA "Monday">
        <!ATTLIST price currency CDATA "EUR">
    ]><r><i id="1"><price>2</price></i><i id="2" unit="g"/></r>"#;
    on_sqlite(|desk| {
        let fields = "--fields @id,@unit,@note,@other,price/@currency,../@day";
        load(desk, "t.xml", document, fields).exits(0);
        assert_eq!(
            desk.rows("SELECT * FROM t ORDER BY 1"),
            [r#"1|kg|a > "b"|NULL|EUR|Monday"#, r#"2|g|a > "b"|NULL|NULL|Monday"#]
        );
        let hidden =
            r#"<!DOCTYPE r [<!ENTITY % d '<!ATTLIST i u CDATA "kg">'> %d;]><r><i n="1"/></r>"#;
        assert_has(&load(desk, "u.xml", hidden, "").exits(1).stderr, &["DTD", "entity"]);
    });
}

#[test]
fn one_object_that_holds_the_records_is_loaded_only_on_purpose() {
    let cases = [
        (r#"{"data":[],"more":false}"#, "", "--record-path data,"),
        (r#"{"schema":{"fields":[{"name":"long"}]},"data":[{"a":1}]}"#, "", "--record-path data,"),
        (r#"{"rates":{"a":{"id":1},"b":{"id":2}}}"#, "rates", "like objects"),
        (r#"{"id":{"0":1,"1":2},"n":{"0":"a","1":"b"}}"#, "", "like objects"),
        (r#"{"lat":5,"hourly":{"time":[1,2],"t":[3,4]}}"#, "hourly", "arrays of one length"),
        (r#"{"d":{"total":1,"items":[{"a":1}]}}"#, "d", "--record-path d.items,"),
    ];
    on_sqlite(|desk| {
        for (at, (content, path, cause)) in cases.into_iter().enumerate() {
            let (name, insisting) = (format!("t{at}.json"), format!("--record-path {path}."));
            let flags = if path.is_empty() { "" } else { insisting.trim_end_matches('.') };
            let ran = load(desk, &name, content, flags).exits(2);
            assert_has(&ran.stderr, &["it is one object", cause, &format!("{insisting} to load")]);
            load(desk, &name, content, &insisting).exits(0);
            assert_eq!(desk.count(&format!("t{at}")), 1);
        }
        load(desk, "a.json", r#"{"id":7,"tags":[]}"#, "").exits(0);
        load(desk, "b.json", r#"{"o":{"n":7,"l":[{}]}}"#, "--record-path o --key n").exits(0);
        load(desk, "c.json", r#"{"user":{"n":7},"place":{"zip":1}}"#, "").exits(0);
        let rows = desk.rows("SELECT * FROM a, b, c");
        assert_eq!(rows, [r#"7|[]|7|[{}]|{"n":7}|{"zip":1}"#]);
    });
}

#[test]
fn a_record_path_may_name_an_item_of_an_array() {
    let paged = r#"[{"page":1},[{"id":1},{"id":"x"}]]"#;
    on_sqlite(|desk| {
        desk.db.execute("CREATE TABLE t (id integer PRIMARY KEY)");
        assert_has(&load(desk, "t.json", paged, "").exits(2).stderr, &["--record-path '[1]'"]);
        let id =
            &desk.json(0, "load t.json --table t --record-path [1] --max-rejects 1")["instance"];
        desk.json(0, &format!("rejects {id} --to bad.json"));
        desk.write("bad.json", desk.read("bad.json").replace("\"x\"", "2"));
        desk.json(0, &format!("replay {id} bad.json"));
        assert_eq!(desk.rows("SELECT id FROM t"), ["1", "2"]);
        for (at, error) in [r#"[{"message":"no"}]"#, r#"{"message":"no"}"#].iter().enumerate() {
            let ran = load(desk, &format!("t.{at}.json"), error, "--record-path [1]").exits(2);
            assert_has(&ran.stderr, &["there is nothing at [1]"]);
        }
    });
}

#[test]
fn an_element_keeps_its_prefix_where_a_sibling_has_its_name() {
    let feed = "<r><i><a:id>1</a:id><title>A</title><m:title>p</m:title></i>
        <i><b:id>2</b:id><m:title>q</m:title></i></r>";
    on_sqlite(|desk| {
        load(desk, "t.xml", feed, "--key id").exits(0);
        load(desk, "t.next.xml", "<r><i><id>3</id><m:title>r</m:title></i></r>", "").exits(0);
        let rows = desk.rows(r#"SELECT id, title, "m:title" FROM t"#);
        assert_eq!(rows, ["1|A|p", "2|NULL|q", "3|NULL|r"]);
    });
}

#[test]
fn text_between_a_records_elements_leaves_its_fields() {
    let with = |text| format!("<r><i><id>1</id><n>a</n></i>\n<i><id>2</id>{text}<n>b</n></i></r>");
    on_sqlite(|desk| {
        let ran = load(desk, "a.xml", with(","), "").exits(0);
        assert_has(&(ran.stdout + &ran.stderr), &["passed over, first on line 2"]);
        assert_eq!(desk.rows("SELECT * FROM a"), ["1|a", "2|b"]);
        load(desk, "b.xml", with("or"), "").exits(0);
        assert_eq!(desk.rows("SELECT id, n, i FROM b"), ["1|a|NULL", "2|b|<id>2</id>or<n>b</n>"]);
    });
}

#[test]
fn a_container_that_is_not_read_is_named() {
    let gzipped = |content: &[u8]| {
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(content).unwrap();
        packed.finish().unwrap()
    };
    let cases = [
        (b"BZh91AY&SY\x80".to_vec(), "packed with bzip2"),
        (b"\xfd7zXZ\0\0".to_vec(), "packed with xz"),
        (b"ARROW1\0\0\xff\xff".to_vec(), "Feather"),
        (gzipped(&gzipped(b"a\n1\n")), "a gzip file inside"),
        (gzipped(&[&[0; 257][..], b"ustar\0"].concat()), "a tar archive"),
    ];
    on_sqlite(|desk| {
        for (content, what) in cases {
            assert_has(&load(desk, "t.csv", content, "").exits(1).stderr, &[what]);
        }
    });
}

#[test]
fn a_fixed_width_reject_has_its_lengths_or_its_field() {
    on_sqlite(|desk| {
        desk.write("layout.csv", "column,length,decimals\nid,1,\namount,3,2\n");
        let ran = load(desk, "t.txt", "112\n21234\n312{\n", "--layout layout.csv").exits(1);
        assert_has(&ran.stderr, &[": 3, not 4", ": 5, not 4", r#": amount is "12{""#]);
    });
}

#[test]
fn a_parents_value_is_never_taken_unsaid() {
    let orders = r#"{"id":8,"shop":"a","orders":[{"n":1}]}"#;
    on_sqlite(|desk| {
        let stopped = load(desk, "a.json", orders, "--record-path orders --key id").exits(2);
        assert_has(&stopped.stderr, &["no such field"]);
        desk.db.execute("CREATE TABLE b (id integer, n integer, shop text, PRIMARY KEY (id, n))");
        let ran = load(desk, "b.json", orders, "--record-path orders --types ../day=date").exits(0);
        let notes = ["../id completes the key", r#"names them: "../shop""#, r#"has "../day""#];
        assert_has(&(ran.stdout + &ran.stderr), &notes);
        assert_eq!(desk.rows("SELECT * FROM b"), ["8|1|NULL"]);

        desk.db.execute(r#"CREATE TABLE c ("../n" integer)"#);
        assert_has(&load(desk, "c.json", orders, "--record-path orders").stderr, &["no column"]);
    });
}

#[test]
fn a_parents_value_behind_deeper_records_is_not_taken_for_null() {
    let nested = "<r><g><g><name>D</name><i n='3'/></g><name>C</name><i n='4'/></g></r>";
    on_sqlite(|desk| {
        load(desk, "t.xml", nested, "--record-path i --types ../name=text").exits(0);
        assert_eq!(desk.rows(r#"SELECT "@n", "../name" FROM t ORDER BY 1"#), ["3|D", "4|C"]);
    });
}

#[test]
fn a_column_of_documents_stores_a_string_alike_in_every_load() {
    let string = "{\"id\":2,\"a\":\"x\"}\n";
    on_both(|desk| {
        load(desk, "t.a.jsonl", format!("{{\"id\":1,\"a\":[1]}}\n{string}"), "--key id").exits(0);
        load(desk, "t.b.jsonl", string, "").exits(0);
        assert_eq!(desk.rows("SELECT a FROM t WHERE id = 2"), ["\"x\""]);
    });
}
