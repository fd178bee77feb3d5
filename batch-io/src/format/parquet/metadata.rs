//! What Arrow and pandas say of a file's columns, where Parquet's own types cannot.

use arrow_schema::{DataType, TimeUnit};
use base64::{Engine, engine::general_purpose::STANDARD};
use parquet::file::metadata::FileMetaData;
use serde_json::Value;

use super::meaning::Meaning;
use crate::value::quoted;

fn entry<'a>(metadata: &'a FileMetaData, key: &str) -> Option<&'a str> {
    metadata.key_value_metadata()?.iter().find(|entry| entry.key == key)?.value.as_deref()
}

/// For each leaf, what it means if Arrow calls it a duration. Parquet has only a number for that.
pub(super) fn durations(metadata: &FileMetaData) -> Option<Vec<Option<Meaning>>> {
    let bytes = STANDARD.decode(entry(metadata, "ARROW:schema")?).ok()?;
    let schema = arrow_ipc::convert::try_schema_from_ipc_buffer(&bytes).ok()?;
    let mut leaves = Vec::new();
    schema.fields.filter_leaves(|_, leaf| {
        leaves.push(duration(leaf.data_type()));
        false
    });
    (leaves.len() == metadata.schema_descr().num_columns()).then_some(leaves)
}

fn duration(kind: &DataType) -> Option<Meaning> {
    let tick = match kind {
        DataType::Dictionary(_, value) => return duration(value),
        DataType::Duration(TimeUnit::Second) => 1_000_000_000,
        DataType::Duration(TimeUnit::Millisecond) => 1_000_000,
        DataType::Duration(TimeUnit::Microsecond) => 1000,
        DataType::Duration(TimeUnit::Nanosecond) => 1,
        _ => return None,
    };
    Some(Meaning::Duration { tick })
}

/// What pandas would show of these fields, and the rows do not hold.
pub(super) fn pandas_notes(metadata: &FileMetaData, fields: &[String]) -> Vec<String> {
    let frame = entry(metadata, "pandas").and_then(|json| serde_json::from_str(json).ok());
    let frame: Value = frame.unwrap_or_default();
    let all = |list: &str| frame[list].as_array().into_iter().flatten();
    let periods = all("columns").filter_map(|column| {
        let name = fields.iter().find(|field| column["field_name"] == **field)?;
        let kind = column["numpy_type"].as_str().filter(|kind| kind.starts_with("period["))?;
        Some(format!(
            "{} is a pandas {kind}, and holds the number of periods since 1970; \
             for dates, write it after to_timestamp()",
            quoted(name)
        ))
    });
    let ranges = all("index_columns").filter_map(|index| {
        Some(format!(
            "the pandas index {} is a range that no column holds, so it is not loaded; \
             write the file with index=True",
            quoted(index["name"].as_str()?)
        ))
    });
    periods.chain(ranges).collect()
}
