//! The types that a user can declare.

use batch_core::schema::ColumnType;
use serde::{Deserialize, Serialize};

/// A type that a field can be declared to have.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FieldType {
    /// Text, as it is.
    #[serde(alias = "string")]
    Text,
    /// A 64-bit integer.
    #[serde(alias = "int", alias = "bigint")]
    Integer,
    /// An exact decimal.
    #[serde(alias = "numeric")]
    Decimal,
    /// A 64-bit float.
    #[serde(alias = "real", alias = "double")]
    Float,
    /// True or false.
    #[serde(alias = "bool")]
    Boolean,
    /// A date without a time.
    Date,
    /// A date and time, in no time zone.
    #[serde(alias = "datetime")]
    Timestamp,
    /// A timestamp with a time zone.
    Timestamptz,
    /// Bytes, spelt `\x00ff`.
    #[serde(alias = "bytea", alias = "blob")]
    Bytes,
    /// A UUID.
    Uuid,
    /// A JSON document.
    Json,
}

impl FieldType {
    /// The type that declares a column of this kind, whatever its limits.
    #[cfg(feature = "database")]
    pub(crate) fn of(kind: ColumnType) -> Option<Self> {
        Some(match kind {
            ColumnType::Text { .. } => Self::Text,
            ColumnType::Integer { .. } => Self::Integer,
            ColumnType::Decimal { .. } => Self::Decimal,
            ColumnType::Float { .. } => Self::Float,
            ColumnType::Boolean => Self::Boolean,
            ColumnType::Date => Self::Date,
            ColumnType::Timestamp { .. } => Self::Timestamp,
            ColumnType::Instant { .. } => Self::Timestamptz,
            ColumnType::Bytes => Self::Bytes,
            ColumnType::Uuid => Self::Uuid,
            ColumnType::Json => Self::Json,
            ColumnType::Any => return None,
        })
    }
}

impl From<FieldType> for ColumnType {
    fn from(declared: FieldType) -> Self {
        match declared {
            FieldType::Text => Self::TEXT,
            FieldType::Integer => Self::INTEGER,
            FieldType::Decimal => Self::DECIMAL,
            FieldType::Float => Self::FLOAT,
            FieldType::Boolean => Self::Boolean,
            FieldType::Date => Self::Date,
            FieldType::Timestamp => Self::TIMESTAMP,
            FieldType::Timestamptz => Self::INSTANT,
            FieldType::Bytes => Self::Bytes,
            FieldType::Uuid => Self::Uuid,
            FieldType::Json => Self::Json,
        }
    }
}

crate::value::from_serde_names!(FieldType);
