//! Files from the wild.

use serde_json::Value;

use crate::support::{on_both, public_data};

const FILES: [&str; 8] = [
    "country-codes.csv",
    "iana_service_ports.csv",
    "municipios_brasil.csv",
    "ourairports_regions.csv",
    "player.csv",
    "player-small1.csv",
    "games.csv",
    "games-small.csv",
];

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().map(|text| text.as_str().unwrap()).collect()
}

#[test]
fn public_files_load_with_the_rows_and_values_that_their_index_lists() {
    let Some(data) = public_data() else { return };
    let index: Vec<Value> =
        serde_json::from_slice(&std::fs::read(data.join("index.json")).unwrap()).unwrap();
    on_both(|desk| {
        for name in FILES {
            let path = |entry: &Value| data.join(entry["file"].as_str().unwrap());
            let entry = index.iter().find(|entry| path(entry).ends_with(name)).unwrap();
            let (key, columns) = (strings(&entry["key"]), strings(&entry["columns"]));
            let table = name.replace(['.', '-'], "_");
            let mut load = format!("load '{}' --table {table}", path(entry).display());
            if !key.is_empty() {
                load += &format!(" --key {}", key.join(","));
            }
            if entry["header_row"].is_null() {
                load += &format!(" --no-header --fields {}", columns.join(","));
            }
            desk.json(0, &load);
            assert_eq!(entry["rows"], desk.count(&table), "{name}");
            let all = columns
                .iter()
                .map(|column| format!("t.\"{column}\""))
                .collect::<Vec<_>>()
                .join(", ");
            assert_eq!(desk.rows(&format!("SELECT {all} FROM {table} t LIMIT 1")).len(), 1);

            for probe in entry["probes"].as_array().unwrap() {
                let parts = key.iter().zip(strings(&probe["key"]));
                let is_it: Vec<_> =
                    parts.map(|(column, value)| format!("\"{column}\" = '{value}'")).collect();
                let query = format!(
                    "SELECT {} FROM {table} WHERE {}",
                    probe["column"],
                    is_it.join(" AND ")
                );
                let expected = probe["value"].as_str().filter(|value| !value.is_empty());
                assert_eq!(desk.rows(&query), [expected.unwrap_or("NULL")], "{query}");
            }
        }
    });
}
