//! A stored value as the ledger keeps it, so that it can be put back exactly.

use batch_core::{
    Result,
    ledger::{ColumnChange, OldType},
    schema::ColumnType,
};
use serde::{Deserialize, Serialize};

use crate::{
    Cell, fit,
    sql::{
        catalog::{Conversion, TableColumn, as_kind},
        dialect::Dialect,
    },
    value::{holds, quoted},
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct OldValue {
    /// None for NULL.
    pub(crate) text: Option<String>,
    /// None if the value is of its column's type.
    pub(crate) old_type: Option<OldType>,
}

impl OldValue {
    /// Records a value as the database gave it.
    #[inline]
    pub(crate) fn of(column: &TableColumn, stored: &Cell<'_>) -> Self {
        let is_of_columns_type = match column.conversion {
            Conversion::NoNul | Conversion::ServerParsed => true,
            _ => column.kind != ColumnType::Any && holds(column.kind, stored),
        };
        let old_type = match stored {
            _ if is_of_columns_type => None,
            Cell::Integer(_) => Some(OldType::Integer),
            Cell::Float(_) => Some(OldType::Real),
            Cell::Text(_) => Some(OldType::Text),
            Cell::Bytes(_) => Some(OldType::Blob),
            _ => None,
        };
        let text = match (column.kind, stored) {
            // SQLite's 0 and 1 are shown as false and true.
            (ColumnType::Boolean, Cell::Integer(_)) => as_kind(column.kind, stored).to_text(),
            _ => stored.to_text(),
        };
        Self { text, old_type }
    }

    /// Whether the column holds this value now, if `stored` is what it holds.
    pub(crate) fn is(&self, column: &TableColumn, stored: &Cell<'_>) -> bool {
        let now = Self::of(column, stored);
        now.text == self.text && (self.old_type.is_none() || now.old_type == self.old_type)
    }

    /// The change from this value to `new`.
    #[inline]
    pub(crate) fn changed_to(self, column: &str, new: Option<String>) -> ColumnChange<'_> {
        ColumnChange { column, old: self.text, new, old_type: self.old_type, restored: None }
    }

    /// What to write so that the column holds this value again. The error says why that cannot be done.
    pub(crate) fn cell(
        &self,
        column: &TableColumn,
        dialect: &dyn Dialect,
    ) -> Result<Cell<'_>, String> {
        let Some(text) = self.text.as_deref() else { return Ok(Cell::Null) };
        let fitted = |kind| {
            fit(kind, Cell::text(text)).map_err(|misfit| misfit.reason(&column.name, text, kind))
        };
        let problem = |why: &str| format!("column {}: {} {why}", column.name, quoted(text));
        match self.old_type {
            Some(OldType::Redacted) => Err(problem("was recorded without the secret in it")),
            _ if dialect.capabilities().enforces_types => fitted(column.kind),
            Some(OldType::Integer) if matches!(text, "true" | "false") => {
                Ok(Cell::Integer((text == "true").into()))
            }
            Some(OldType::Integer) => fitted(ColumnType::INTEGER),
            Some(OldType::Real) => {
                text.parse().map(Cell::Float).map_err(|_| problem("is no float"))
            }
            Some(OldType::Text) => Ok(Cell::text(text)),
            Some(OldType::Blob) => fitted(ColumnType::Bytes),
            None if column.kind == ColumnType::Any
                && (text.parse::<f64>().is_ok() || text.starts_with("\\x")) =>
            {
                Err(problem("was recorded by version 0.1, which did not note whether it is text"))
            }
            None if matches!(column.conversion, Conversion::AsText | Conversion::Shortest) => {
                Ok(Cell::text(text))
            }
            None => Ok(fitted(column.kind)
                .ok()
                .filter(|cell| !cell.is_null())
                .unwrap_or(Cell::text(text))),
        }
    }
}

#[cfg(test)]
mod tests {
    use batch_repository::Backend;

    use super::*;
    use crate::sql::dialect;

    #[test]
    fn a_value_without_a_type_is_not_guessed_at() {
        let untyped = TableColumn::new("v", "", ColumnType::Any, Conversion::Untyped);
        let typed = TableColumn::new("v", "INTEGER", ColumnType::INTEGER, Conversion::Plain);
        let [sqlite, postgres] = [Backend::Sqlite, Backend::Postgres].map(dialect::for_backend);
        let old = |text: &str| OldValue { text: Some(text.into()), old_type: None };
        assert_eq!(old("7").cell(&typed, sqlite), Ok(Cell::Integer(7)));
        assert_eq!(old("n/a").cell(&typed, sqlite), Ok(Cell::text("n/a")));
        assert_eq!(old("fig").cell(&untyped, sqlite), Ok(Cell::text("fig")));
        assert!(old("7").cell(&untyped, sqlite).is_err());
        let redacted = OldValue { old_type: Some(OldType::Redacted), ..old("a***") };
        assert!(redacted.cell(&untyped, postgres).is_err());
    }
}
