//! A file's footer: its schema, and what Arrow and pandas say where Parquet's own types cannot.

use std::{fs::File, sync::Arc};

use arrow_schema::{DataType, TimeUnit};
use base64::{Engine, engine::general_purpose::STANDARD};
use parquet::{
    arrow::{
        ArrowBinaryType,
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions},
    },
    basic::Type as Physical,
    errors::Result,
    file::metadata::{
        FileMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
        ParquetStatisticsPolicy,
    },
    schema::types::{SchemaDescriptor, Type, TypePtr},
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
    let schema = arrow_ipc::convert::try_schema_from_ipc_buffer(&bytes).ok()?;
    let leaves = leaf_durations(&DataType::Struct(schema.fields));
    (leaves.len() == metadata.schema_descr().num_columns()).then_some(leaves)
}

fn leaf_durations(kind: &DataType) -> Vec<Option<Meaning>> {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView, Map};
    let duration = |tick| vec![Some(Meaning::Duration { tick })];
    match kind {
        DataType::Struct(fields) => {
            fields.iter().flat_map(|field| leaf_durations(field.data_type())).collect()
        }
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _)
        | Map(item, _) => leaf_durations(item.data_type()),
        DataType::Dictionary(_, value) => leaf_durations(value),
        DataType::Duration(TimeUnit::Second) => duration(1_000_000_000),
        DataType::Duration(TimeUnit::Millisecond) => duration(1_000_000),
        DataType::Duration(TimeUnit::Microsecond) => duration(1000),
        DataType::Duration(TimeUnit::Nanosecond) => duration(1),
        _ => vec![None],
    }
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

/// Reads the footer of a file whose own schema is `schema` again, so that the library's Arrow reader
/// assembles lists, maps and structs, but converts no values.
///
/// Its conversions drop the months of an interval, and wrap an INT96 timestamp such as 9999-12-31
/// round to 1816. So it is given a schema whose leaves have only their physical types.
pub(super) fn physical_only(file: &File, schema: &SchemaDescriptor) -> Result<ArrowReaderMetadata> {
    let schema = Arc::new(SchemaDescriptor::new(physical(&schema.root_schema_ptr())?));
    let options = ParquetMetaDataOptions::new()
        .with_schema(Arc::clone(&schema))
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let footer = ParquetMetaDataReader::new().with_metadata_options(Some(options));
    let groups = footer.parse_and_finish(file)?.into_builder().take_row_groups();
    // Some old writers put 0 for the file's rows, and the reader would then read none.
    let whole = FileMetaData::new(1, i64::MAX, None, None, schema, None);
    // A view does not copy a long value of a dictionary for each row that has it.
    let options =
        ArrowReaderOptions::new().with_arrow_binary_type(Some(ArrowBinaryType::BinaryView));
    ArrowReaderMetadata::try_new(Arc::new(ParquetMetaData::new(whole, groups)), options)
}

fn physical(field: &TypePtr) -> Result<TypePtr> {
    let info = field.get_basic_info();
    let leaf = |kind, length| {
        let leaf = Type::primitive_type_builder(field.name(), kind);
        leaf.with_length(length).with_repetition(info.repetition()).build()
    };
    Ok(Arc::new(match &**field {
        // Both are stored as the same twelve bytes.
        Type::PrimitiveType { physical_type: Physical::INT96, .. } => {
            leaf(Physical::FIXED_LEN_BYTE_ARRAY, 12)?
        }
        Type::PrimitiveType { physical_type, type_length, .. } => {
            leaf(*physical_type, *type_length)?
        }
        Type::GroupType { fields, .. } => Type::GroupType {
            basic_info: info.clone(),
            fields: fields.iter().map(physical).collect::<Result<_>>()?,
        },
    }))
}
