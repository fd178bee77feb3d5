//! Declared types, which SQLite does not enforce, and what its affinities do to a value.

use batch_core::schema::ColumnType;

use crate::sql::catalog::{Conversion, TableColumn};

/// The digits that a float keeps.
const EXACT_DIGITS: u16 = 15;
/// Has the affinity of text, and tells a later load to read the column's values as numbers again.
const DECIMAL_TEXT: &str = "DECIMAL TEXT";
/// The same for documents, so that a string keeps its quotes in every load.
const JSON_TEXT: &str = "JSON TEXT";

/// The type that a new column is declared with.
pub(super) fn declaration(kind: ColumnType, is_key: bool) -> &'static str {
    match kind {
        ColumnType::Boolean => "BOOLEAN",
        ColumnType::Integer { .. } => "INTEGER",
        ColumnType::Decimal { bounds, significant } => {
            let digits = significant.or(bounds.map(|(precision, _)| precision));
            match digits.is_some_and(|digits| digits <= EXACT_DIGITS) {
                true => "NUMERIC",
                false => DECIMAL_TEXT,
            }
        }
        ColumnType::Float { .. } => "REAL",
        ColumnType::Date => "DATE",
        ColumnType::Timestamp { .. } => "TIMESTAMP",
        ColumnType::Instant { .. } => "TIMESTAMPTZ",
        ColumnType::Bytes => "BLOB",
        ColumnType::Json if !is_key => JSON_TEXT,
        ColumnType::Any if !is_key => "",
        ColumnType::Text { .. } | ColumnType::Uuid | ColumnType::Json | ColumnType::Any => "TEXT",
    }
}

/// A column of a `STRICT` table, where `ANY` means what no type means elsewhere.
pub(super) fn strict_column(name: &str, declared: &str) -> TableColumn {
    match declared.eq_ignore_ascii_case("ANY") {
        true => TableColumn::new(name, declared, ColumnType::Any, Conversion::Untyped),
        false => column(name, declared),
    }
}

/// Whether SQLite stores each value of the column as it is bound, so that 7 and '7' differ.
pub(super) fn is_untyped(column: &TableColumn) -> bool {
    let is_any = column.declared.eq_ignore_ascii_case("ANY");
    column.declared.is_empty() || (is_any && column.conversion != Conversion::NumberLike)
}

/// A column with this declared type. The tests for affinity are in SQLite's order.
pub(super) fn column(name: &str, declared: &str) -> TableColumn {
    let upper = declared.trim().to_ascii_uppercase();
    let has = |parts: &[&str]| parts.iter().any(|part| upper.contains(part));
    let (word, rest) = upper.split_once('(').unwrap_or((&upper, ""));
    let mut sizes = rest.split([',', ')']).map(|size| size.trim().parse::<i64>().ok());
    let (size, scale) = (sizes.next().flatten(), sizes.next().flatten());
    let precision = size.map_or(6, |digits| digits.clamp(0, 6) as u8);
    let (kind, conversion) = match word.trim() {
        DECIMAL_TEXT => (ColumnType::DECIMAL, Conversion::AsText),
        JSON_TEXT => (ColumnType::Json, Conversion::Plain),
        _ if has(&["INT"]) && !has(&["POINT", "INTERVAL"]) => {
            (ColumnType::INTEGER, Conversion::Plain)
        }
        _ if has(&["INT"]) => (ColumnType::TEXT, Conversion::NumberLike),
        _ if has(&["CHAR", "CLOB", "TEXT"]) => {
            let length = size.and_then(|size| size.try_into().ok()).filter(|length| *length > 0);
            (ColumnType::Text { length }, Conversion::Plain)
        }
        "" => (ColumnType::Any, Conversion::Untyped),
        _ if has(&["BLOB"]) => (ColumnType::Bytes, Conversion::Plain),
        _ if has(&["REAL", "FLOA", "DOUB"]) => (ColumnType::FLOAT, Conversion::NoNan),
        "NUMERIC" | "DECIMAL" | "DEC" | "NUMBER" | "NUM" | "MONEY" => {
            let precision = size.and_then(|size| size.try_into().ok());
            let bounds = precision.zip(scale.unwrap_or(0).try_into().ok());
            (ColumnType::Decimal { bounds, significant: Some(EXACT_DIGITS) }, Conversion::Plain)
        }
        "BOOLEAN" | "BOOL" => (ColumnType::Boolean, Conversion::Plain),
        "DATE" => (ColumnType::Date, Conversion::AsText),
        _ if has(&["TIMESTAMPTZ", "DATETIMEOFFSET"])
            || (has(&["TIMESTAMP"]) && has(&["WITH TIME ZONE"])) =>
        {
            (ColumnType::Instant { precision }, Conversion::AsText)
        }
        _ if has(&["TIMESTAMP", "DATETIME"]) => {
            (ColumnType::Timestamp { precision }, Conversion::AsText)
        }
        "BYTEA" | "BINARY" | "VARBINARY" => (ColumnType::Bytes, Conversion::Plain),
        "UUID" => (ColumnType::Uuid, Conversion::Plain),
        "JSON" | "JSONB" => (ColumnType::Json, Conversion::NumberLike),
        _ => (ColumnType::TEXT, Conversion::NumberLike),
    };
    TableColumn::new(name, declared, kind, conversion)
}
