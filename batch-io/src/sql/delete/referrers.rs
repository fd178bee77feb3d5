//! Finding the rows that refer to rows which are to be deleted.

use batch_core::{Result, schema::Fold, store::MemoryLimit};
use batch_repository::Connection;

use super::old_rows::{OldRow, OldState};
use crate::{
    key,
    record::Grid,
    sql::{
        catalog::{ForeignKey, Table},
        dialect::{self, Plan, describe, rows_by_key},
    },
};

/// In a step's checkpoint, a table whose rows the step's deletes have deleted or changed too.
pub(crate) const CASCADED: &str = "table.cascaded";

/// The foreign keys that lead to one table, each with the table that has it.
pub(crate) struct Referrers(Vec<(ForeignKey, Table)>);

impl Referrers {
    pub(crate) fn of(connection: &mut Connection, table: &Table) -> Result<Self> {
        let mut referrers = Vec::new();
        for key in dialect::of(connection).keys_to(connection, table)? {
            let table = if key.is_readable { describe(connection, &key.table)? } else { None };
            let table =
                table.unwrap_or_else(|| Table { name: key.table.clone(), ..Table::default() });
            referrers.push((key, table));
        }
        Ok(Self(referrers))
    }

    /// Only the keys along which a delete cascades.
    pub(crate) fn cascading(mut self) -> Self {
        self.0.retain(|(key, _)| key.cascades);
        self
    }

    /// The table of the first key, if there is any.
    pub(crate) fn first_table(&self) -> Option<String> {
        self.0.first().map(|(_, table)| table.name.to_string())
    }

    /// A table that has another row which refers to one of those `rows` that are to be deleted.
    pub(crate) fn first_referring(
        &self,
        connection: &mut Connection,
        plan: &Plan,
        rows: &[OldRow],
    ) -> Result<Option<String>> {
        let found = self.referring(connection, plan, rows, |_| None, |_, _| Ok(false))?;
        Ok(found.into_iter().flatten().next())
    }

    /// For each of the rows that is to be deleted, a table with another row that refers to it.
    ///
    /// If `key_of` gives the key of a referring table, the rows for which `is_leaving` says so do not
    /// count. It gets the table, and a row's key.
    pub(crate) fn referring(
        &self,
        connection: &mut Connection,
        plan: &Plan,
        rows: &[OldRow],
        key_of: impl Fn(&Table) -> Option<Vec<String>>,
        mut is_leaving: impl FnMut(&Table, Vec<crate::Cell<'_>>) -> Result<bool>,
    ) -> Result<Vec<Option<String>>> {
        let mut referring = vec![None; rows.len()];
        let deleted = (0..rows.len())
            .filter(|at| !self.0.is_empty() && matches!(rows[*at].state, OldState::Absent));
        let (deleted, keys): (Vec<_>, Vec<_>) = deleted.map(|at| (at, &rows[at].key)).unzip();
        for (foreign, table) in self.0.iter().filter(|_| !keys.is_empty()) {
            if !foreign.is_readable {
                // A key that does not cascade makes the database refuse the delete, if it has to.
                let name = foreign.cascades.then(|| table.name.to_string());
                deleted
                    .iter()
                    .for_each(|at| referring[*at] = referring[*at].take().or(name.clone()));
                continue;
            }
            let is_own = table.name.qualified() == plan.table.name.qualified();
            let own_key = plan.key_names();
            let wanted = positions(&plan.table, &[&foreign.reference.to[..], &own_key].concat())?;
            let (values, owners) =
                rows_by_key(connection, &plan.table, &own_key, &wanted, &keys, MemoryLimit::NONE)?;
            let width = foreign.reference.to.len();
            let referred: Vec<_> =
                (0..values.len()).map(|row| bytes_of(&values, row, 0..width)).collect();
            let key = if is_own { Some(own_key.clone()) } else { key_of(table) };
            let wanted = positions(table, key.as_deref().unwrap_or_default())?;
            let (found, parents) = rows_by_key(
                connection,
                table,
                &foreign.reference.from,
                &wanted,
                &referred,
                MemoryLimit::NONE,
            )?;
            for (row, parent) in parents.into_iter().enumerate() {
                let is_itself = is_own
                    && bytes_of(&found, row, 0..wanted.len())
                        == bytes_of(&values, parent, width..values.width());
                let cells = (0..wanted.len()).map(|at| found.cell(row, at)).collect();
                if !(is_itself || (key.is_some() && is_leaving(table, cells)?)) {
                    referring[deleted[owners[parent]]]
                        .get_or_insert_with(|| table.name.to_string());
                }
            }
        }
        Ok(referring)
    }
}

fn positions(table: &Table, names: &[String]) -> Result<Vec<usize>> {
    let position =
        |name| Ok(table.position(&table.resolve("a foreign key", std::slice::from_ref(name))?[0]));
    names.iter().filter_map(|name| position(name).transpose()).collect()
}

/// Some values of a row, as a key.
fn bytes_of(grid: &Grid, row: usize, columns: std::ops::Range<usize>) -> Vec<u8> {
    let mut bytes = Vec::new();
    columns.for_each(|at| key::push(&mut bytes, &grid.cell(row, at), Fold::Exact));
    bytes
}
