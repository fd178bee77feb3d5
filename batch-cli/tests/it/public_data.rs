//! Files from the wild.

use std::path::Path;

use serde_json::Value;

use crate::support::{Desk, on_both, public_data};

const ORDERS: &str = "record,occurs,column,position\nHEA,first,id,2\nHEA,,day,3\nFOT,last,total,4\n\
    NCU,,surname,2\nNCU,,,7\nBCU,,company,2\nBCU,,,4\nBAD,,street,3\nBAD,,,8\nSAD,,ship to,3\nSAD,,,8\n\
    BIN,,card,3\nLIT,many,item,2\nLIT,,price,9\nSIN,,note,4\n";
const TRADES: &str = "record,occurs,column,position\nBEGIN,first,,1\nINFO,,isin,2\nINFO,,customer,3\n\
    AMNT,,quantity,2\nAMNT,,price,3\nEND,last,,1\n";

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn texts(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().map(text).collect()
}

/// The options that the entry calls for.
fn options(desk: &Desk<'_>, data: &Path, entry: &Value) -> Vec<String> {
    let mut options = Vec::new();
    let mut add = |name: &str, value: String| options.extend([format!("--{name}"), value]);
    for name in ["sheet", "record_path", "encoding"] {
        if let Some(value) = entry[name].as_str().filter(|it| !["utf-8", "ascii"].contains(it)) {
            add(&name.replace('_', "-"), value.to_owned());
        }
    }
    texts(&entry["key"]).into_iter().for_each(|column| add("key", column));
    let spans = entry["layout"].as_array().into_iter().flatten();
    let spans = spans.map(|it| format!("{},{},{}\n", it["column"], it["start"], it["length"]));
    let layout = match (entry["layout_file"].as_str(), entry["format"].as_str().unwrap()) {
        (Some(file), _) => std::fs::read_to_string(data.join(file)).unwrap(),
        (_, "fixed-width") => format!("column,start,length\n{}", spans.collect::<String>()),
        (_, "multi-line") => if entry["rows"] == 2 { ORDERS } else { TRADES }.to_owned(),
        _ => String::new(),
    };
    if !layout.is_empty() {
        desk.write("layout.csv", layout);
        add("layout", "layout.csv".to_owned());
    } else if entry["format"] == "csv" && entry["header_row"].is_null() {
        add("fields", texts(&entry["columns"]).join(","));
        options.push("--no-header".to_owned());
    }
    options
}

/// Whether `stored` is the value that the source spells as `spelt`.
fn is_same(stored: Option<&str>, spelt: &Value) -> bool {
    let (expected, Some(stored)) = (text(spelt), stored) else {
        return spelt.is_null() || spelt == "";
    };
    let is_code = expected.starts_with('0') && !expected.starts_with("0.");
    let as_number = expected.replace(',', ".").parse::<f64>().ok().filter(|_| !is_code);
    let as_day =
        expected.split('/').map(|part| format!("{part:0>2}")).collect::<Vec<_>>().join("-");
    [&expected, &as_day, &expected.replace("T00:00:00", "")]
        .contains(&&stored.replacen(' ', "T", 1))
        || stored == expected
        || as_number.is_some_and(|number| stored.parse() == Ok(number))
        || (spelt == false && ["0", "f"].contains(&stored))
}

/// The column that holds a probe's value, and the JSON pointer to it in there.
fn place(entry: &Value, column: &str) -> (String, Option<String>) {
    match (entry["format"].as_str(), column.split_once('.'), column.strip_suffix("[1]")) {
        (Some("json"), Some((member, inner)), _) => (member.to_owned(), Some(format!("/{inner}"))),
        (Some("xml"), _, Some(list)) => (list.to_owned(), Some("/0".to_owned())),
        _ => (column.to_owned(), None),
    }
}

fn check_probes(desk: &Desk<'_>, table: &str, entry: &Value) {
    let key: Vec<_> = texts(&entry["key"]).iter().map(|column| format!("t.\"{column}\"")).collect();
    for probe in entry["probes"].as_array().unwrap() {
        let (column, pointer) = place(entry, probe["column"].as_str().unwrap());
        let rows =
            desk.db.rows(&format!("SELECT t.\"{column}\", {} FROM {table} t", key.join(", ")));
        let parts = probe["key"].as_array().unwrap();
        let has_key = |row: &&Vec<Option<String>>| {
            row[1..].iter().zip(parts).all(|(stored, part)| is_same(stored.as_deref(), part))
        };
        let stored = rows.iter().find(has_key).unwrap_or_else(|| panic!("{probe}"))[0].as_deref();
        if let Some(pointer) = pointer {
            let document: Value = serde_json::from_str(stored.unwrap()).unwrap();
            assert_eq!(document.pointer(&pointer), Some(&probe["value"]), "{probe}");
        } else {
            assert!(is_same(stored, &probe["value"]), "{stored:?} is not {probe}");
        }
    }
}

#[test]
fn public_files_load_with_the_rows_and_values_that_their_index_lists() {
    let Some(data) = public_data() else { return };
    let index: Vec<Value> =
        serde_json::from_slice(&std::fs::read(data.join("index.json")).unwrap()).unwrap();
    on_both(|desk| {
        // That one is a test of a parser, and no table.
        let entries = index.iter().filter(|it| it["file"] != "conformance/commons-csv/test.csv");
        for (number, entry) in entries.enumerate() {
            let (file, table) = (text(&entry["file"]), format!("t{number}"));
            let mut load = desk.command(&format!("load --table {table}"));
            let ran =
                load.arg(data.join(&file)).args(options(desk, &data, entry)).output().unwrap();
            assert!(ran.status.success(), "{file}: {}", String::from_utf8_lossy(&ran.stderr));
            assert_eq!(entry["rows"], desk.count(&table), "{file}");
            // PostgreSQL's long names are shortened, and an empty one is no column.
            for column in texts(&entry["columns"]).iter().filter(|it| (1..64).contains(&it.len())) {
                let column = place(entry, column.trim()).0;
                desk.rows(&format!("SELECT t.\"{column}\" FROM {table} t LIMIT 1"));
            }
            check_probes(desk, &table, entry);
            if file.ends_with("multiline/orders.txt") {
                let totals = desk.rows(&format!("SELECT id, total FROM {table} ORDER BY id"));
                assert_eq!(totals, ["0013100345|267.34", "0013100346|14043.74"]);
            }
        }
    });
}
