//! What Arrow and pandas say of a file's columns, where Parquet's own types cannot.

use base64::{Engine, engine::general_purpose::STANDARD};
use parquet::file::metadata::FileMetaData;
use polars_arrow_format::ipc::{
    FieldRef, MessageHeaderRef, MessageRef, TimeUnit, TypeRef, planus::ReadAsRoot,
};
use serde_json::Value;

use super::meaning::Meaning;
use crate::value::quoted;

fn entry<'a>(metadata: &'a FileMetaData, key: &str) -> Option<&'a str> {
    metadata.key_value_metadata()?.iter().find(|entry| entry.key == key)?.value.as_deref()
}

/// For each leaf, what it means if Arrow calls it a duration. Parquet has only a number for that.
pub(super) fn durations(metadata: &FileMetaData) -> Option<Vec<Option<Meaning>>> {
    let bytes = STANDARD.decode(entry(metadata, "ARROW:schema")?).ok()?;
    // The message follows its length, and since Arrow 0.15 a mark before that.
    let message = bytes.strip_prefix(&[0xff; 4]).unwrap_or(&bytes).get(4..)?;
    let MessageHeaderRef::Schema(schema) =
        MessageRef::read_as_root(message).ok()?.header().ok()??
    else {
        return None;
    };
    let mut waiting: Vec<_> = schema.fields().ok()??.iter().rev().collect();
    let mut leaves = Vec::new();
    // Fields that share their children could be far more than the message's bytes.
    for _ in 0..message.len() {
        let Some(field) = waiting.pop().transpose().ok()? else { break };
        match field.children().ok()?.filter(|children| !children.is_empty()) {
            Some(_) if waiting.len() > message.len() => return None,
            Some(children) => waiting.extend(children.iter().rev()),
            None => leaves.push(duration(field)),
        }
    }
    (leaves.len() == metadata.schema_descr().num_columns()).then_some(leaves)
}

fn duration(field: FieldRef<'_>) -> Option<Meaning> {
    let TypeRef::Duration(duration) = field.type_().ok()?? else { return None };
    let tick = match duration.unit().ok()? {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    };
    Some(Meaning::Duration { tick })
}

/// What pandas would show of these fields, and the rows do not hold.
pub(super) fn pandas_notes(metadata: &FileMetaData, fields: &[String]) -> Vec<String> {
    let frame = entry(metadata, "pandas").and_then(|json| serde_json::from_str(json).ok());
    let frame: Value = frame.unwrap_or_default();
    let all = |list: &str| frame[list].as_array().into_iter().flatten();
    let periods = all("columns").filter_map(|column| {
        let name = column["field_name"].as_str().filter(|it| fields.iter().any(|own| own == it))?;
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
