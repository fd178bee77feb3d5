//! Replaying rejects from whose text a secret has been taken.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use crate::support::{Desk, assert_has, on_both, texts};

/// Runs a job that rejects all of `file`, and then lets it take them. They are instance 1's.
fn reject_all(desk: &Desk<'_>, file: &str, key: &str, parameter: &str) {
    let job = |rule: &str| {
        let parameters = "parameters = { pin = { secret = true }, url.default = '' }";
        let step = format!(
            "name = 'load'\nread.file = '{file}'\nmax_rejects = 9\n\
             write = {{ table = 't', key = [{key}], create = true }}"
        );
        desk.write("job.toml", format!("name = 'j'\n{parameters}\n[[step]]\n{step}\n{rule}"));
    };
    job("require = { 'it is too early' = 'id > 9' }");
    desk.json(0, &format!("run job.toml {parameter}"));
    job("");
}

#[track_caller]
fn is_refused(desk: &Desk<'_>, file: &str) {
    assert_has(&desk.error(7, &format!("replay 1 {file} --with pin=42")), &["still has ***"]);
    assert_eq!(desk.count("t"), 0);
}

#[test]
fn a_hidden_secret_is_seen_in_any_encoding_or_packing() {
    on_both(|desk| {
        desk.write("in.csv", "id,code\n1,B1429\n");
        reject_all(desk, "in.csv", "'id'", "pin=42");
        let text = "\u{feff}id,code\n1,B1***9\n";
        desk.write("wide.csv", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
        let mut packed = GzEncoder::new(Vec::new(), Compression::best());
        packed.write_all(text.as_bytes()).unwrap();
        desk.write("packed.csv.gz", packed.finish().unwrap());
        desk.write("edited.csv", "id,code\n7,C***\n");
        for file in ["wide.csv", "packed.csv.gz", "edited.csv"] {
            is_refused(desk, file);
        }
    });
}

#[test]
fn a_hidden_secret_is_seen_in_any_format() {
    for ending in ["xlsx", "parquet", "jsonl", "xml"] {
        on_both(|desk| {
            desk.run("migrate --db other.db").exits(0);
            let query = "SELECT 1 AS id, 'B1429' AS code";
            desk.json(0, &format!("export --db other.db --query \"{query}\" --to in.{ending}"));
            reject_all(desk, &format!("in.{ending}"), "'id'", "pin=42");
            desk.json(0, &format!("rejects 1 --to bad.{ending}"));
            is_refused(desk, &format!("bad.{ending}"));
        });
    }
}

#[test]
fn stars_that_the_input_has_itself_are_replayed() {
    for key in ["'id'", ""] {
        on_both(|desk| {
            let input = "id,code\n1,B1429\n2,a *** b\n3,*** 42\n";
            desk.write("in.csv", input);
            reject_all(desk, "in.csv", key, "pin=42");
            let raws = texts(&desk.json(0, "rejects 1 --to bad.csv"), "raw");
            assert_eq!(raws, ["1,B1***9", "2,a *** b", "3,*** ***hidden***"]);
            for (name, from, to) in
                [("one.csv", "1***9", "1429"), ("two.csv", "***hidden***", "42")]
            {
                desk.write(name, desk.read("bad.csv").replace(from, to));
                is_refused(desk, name);
            }
            desk.write("bad.csv", input);
            desk.json(0, "replay 1 bad.csv --with pin=42");
            assert_eq!(desk.rows("SELECT code FROM t ORDER BY id"), ["B1429", "a *** b", "*** 42"]);
        });
    }
}

#[test]
fn the_loss_of_a_urls_password_shows() {
    on_both(|desk| {
        let url = "ftp://ann:hush@files/in";
        desk.write("in.csv", format!("id,code\n1,{url}\n"));
        reject_all(desk, "in.csv", "'id'", &format!("pin=42 url={url}"));
        desk.json(0, "rejects 1 --to bad.csv");
        assert_eq!(desk.read("bad.csv"), "id,code\n1,ftp://ann:***@files/in\n");
        is_refused(desk, "bad.csv");
    });
}
