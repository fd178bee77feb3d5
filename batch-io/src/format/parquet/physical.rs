//! Makes the library's Arrow reader assemble lists, maps and structs, but convert no values.
//!
//! Its conversions drop the months of an interval, and wrap an INT96 timestamp such as 9999-12-31
//! round to 1816. So it is given a schema whose leaves have only their physical types.

use std::{fs::File, sync::Arc};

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

/// Reads the footer of a file whose own schema is `schema` again, with physical leaves.
pub(super) fn metadata(file: &File, schema: &SchemaDescriptor) -> Result<ArrowReaderMetadata> {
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
