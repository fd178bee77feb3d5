//! The key of a step's table, which may differ from the key that its input was pinned by.

use batch_core::{
    ExecutionContext, Result,
    connector::Requirements,
    ledger::Manifest,
    schema::{ColumnType, Fold},
};
use serde::{Deserialize, Serialize};

use super::{SAME_KEY, SOURCE_KEY};
use crate::{Cell, fit};

/// The entry in a manifest's detail that holds the table's key.
const NAME: &str = "table key";

/// One type for each way in which a part of a key is stored.
const EVERY_KIND: [ColumnType; 8] = [
    ColumnType::TEXT,
    ColumnType::DECIMAL,
    ColumnType::Date,
    ColumnType::TIMESTAMP,
    ColumnType::INSTANT,
    ColumnType::Boolean,
    ColumnType::Bytes,
    ColumnType::Uuid,
];

/// The columns by which people know a table's rows, in the table's own order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TableKey(pub(crate) Vec<KeyColumn>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeyColumn {
    pub(crate) name: String,
    /// The column's position in the key as the step names it.
    pub(crate) position: usize,
    /// None if the table had yet to be created.
    pub(crate) kind: Option<ColumnType>,
    pub(crate) fold: Fold,
}

impl TableKey {
    /// Adds the key to the detail that a target wants in the manifest, unless the table has none.
    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    pub(crate) fn store(&self, detail: &mut ExecutionContext) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { detail.put(NAME, self) }
    }

    /// The key in a manifest's detail. Version 0.1 did not store it.
    pub(crate) fn of(detail: &ExecutionContext) -> Result<Option<Self>> {
        detail.get(NAME)
    }

    /// Gives a new manifest a key form of its own if the table's key is computed, or is pinned in
    /// another order. Any one manifest of a form then shows how to look for a row in all of them.
    /// `source_key` is the key that the source's options name.
    pub(crate) fn refine_form(
        source_key: &[String],
        requirements: &Requirements,
        manifest: &mut Manifest,
    ) -> Result<()> {
        let Some(Self(columns)) = Self::of(&requirements.detail)? else { return Ok(()) };
        let has_own_key = !source_key.is_empty() || requirements.options.contains_key(SOURCE_KEY);
        let is_same = manifest.detail.iter().any(|(name, _)| name == SAME_KEY);
        let is_computed = manifest.key.is_empty() || (has_own_key && !is_same);
        let positions: Vec<_> = columns.iter().map(|column| column.position).collect();
        if is_computed || !positions.is_sorted() {
            let computed = is_computed.then_some(&columns);
            let rules = serde_json::json!([manifest.key_form, positions, computed]);
            manifest.key_form = super::form_digest(&rules);
        }
        Ok(())
    }

    /// One value for each column, put into the order in which the step names its key.
    pub(crate) fn in_step_order<T: Clone>(&self, values: &[T]) -> Vec<T> {
        let mut placed: Vec<_> = self.0.iter().map(|column| column.position).zip(values).collect();
        placed.sort_by_key(|(position, _)| *position);
        placed.into_iter().map(|(_, value)| value.clone()).collect()
    }

    /// The bytes that a row's key may have if people spell it as `parts`, in the step's order.
    /// There are several if a column's type is not known, but a table stores only one of them.
    pub(crate) fn encodings(&self, parts: &[String]) -> Vec<Vec<u8>> {
        let mut keys = vec![Vec::new()];
        for (column, text) in self.in_step_order(&self.0).iter().zip(parts) {
            let known = column.kind.filter(|kind| *kind != ColumnType::Any);
            let kinds = known.as_ref().map_or(&EVERY_KIND[..], std::slice::from_ref);
            let cells = kinds.iter().filter_map(|kind| fit(*kind, Cell::text(text)).ok());
            let mut longer = Vec::new();
            for cell in cells.filter(|cell| !cell.is_null()) {
                for mut key in keys.iter().cloned() {
                    super::push(&mut key, &cell, column.fold);
                    longer.push(key);
                }
            }
            longer.sort();
            longer.dedup();
            keys = longer;
        }
        keys
    }
}
