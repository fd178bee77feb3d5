//! A lookup that is bound to the fields and to its table.

use std::collections::HashMap;

use batch_core::{Error, Result, connector::Use, schema::Fold, store::MemoryLimit};
use batch_repository::Database;

use super::Lookup;
use crate::{
    Cell, Row,
    expr::{Env, EvalError, Node, Scope, Type, Typed},
    key,
    record::Grid,
    sql::{self, Table},
    value::quoted,
};

#[derive(Default)]
pub(super) struct Join {
    /// The table, or `None` while the mapping is only checked.
    table: Option<(Database, Table)>,
    columns: Vec<String>,
    values: Vec<Node>,
    is_optional: bool,
    /// Whether one of the values is computed from a secret.
    is_secret: bool,
    /// The table's columns that are read, each with its slot.
    fetched: Vec<(usize, usize)>,
}

/// The rows that the records of one chunk match.
pub(super) struct Matches<'j> {
    join: &'j Join,
    rows: Grid,
    /// For each record, its row if it has one.
    found: Vec<Result<Option<usize>, EvalError>>,
}

impl Join {
    pub(super) fn bind(
        lookup: &Lookup,
        table: Option<Table>,
        scope: &mut Scope<'_>,
    ) -> Result<Self> {
        if lookup.on.is_empty() {
            return Err(Error::invalid("it does not say which row matches")
                .with_hint("name a column of the table, and the value that it must have"));
        }
        let named: Vec<_> = lookup.on.iter().map(|(column, _)| column.clone()).collect();
        let columns =
            table.as_ref().map_or(Ok(named.clone()), |table| table.resolve("it", &named))?;
        let (mut values, mut is_secret) = (Vec::new(), false);
        for (column, (_, value)) in columns.iter().zip(&lookup.on) {
            let value = scope.bind(value)?;
            is_secret |= scope.secrets > 0;
            let column = table.as_ref().and_then(|table| table.column(column));
            let used = column.and_then(|column| Type::of_column(column.kind).as_use());
            scope.note_use(&value, used.filter(|used| *used != Use::Text).unwrap_or(Use::Spelling));
            values.push(value.node);
        }
        let table = table.map(|table| (lookup.database.clone(), table));
        let is_optional = lookup.is_optional;
        Ok(Self { table, columns, values, is_optional, is_secret, fetched: Vec::new() })
    }

    /// Gives each of the table's columns a name and a slot.
    pub(super) fn offer(&self, name: &str, scope: &mut Scope<'_>) {
        let Some((_, table)) = &self.table else {
            return scope.unknown_tables.push(name.to_owned());
        };
        for column in &table.columns {
            let value = Typed::external(Node::Slot(scope.named.len()), Type::of_field(column.kind));
            scope.named.push((format!("{name}.{}", column.name), value));
        }
    }

    pub(super) fn fetch(&mut self, column: usize, slot: usize) {
        if !self.fetched.contains(&(column, slot)) {
            self.fetched.push((column, slot));
        }
    }

    pub(super) fn look_up(&self, items: &[(u32, Row)], limit: MemoryLimit) -> Result<Matches<'_>> {
        let (database, table) = self.table.as_ref().expect("a mapping is opened on its tables");
        let (mut distinct, mut bytes) = (HashMap::new(), Vec::new());
        let number_of = |(_, row): &(u32, Row)| {
            bytes.clear();
            for value in &self.values {
                let cell = value.eval(Env { fields: Some(row), slots: &[] })?;
                key::push(&mut bytes, &cell, Fold::Exact);
            }
            let next = distinct.len();
            let known = distinct.get(&bytes).copied();
            Ok(known.unwrap_or_else(|| *distinct.entry(bytes.clone()).or_insert(next)))
        };
        let numbers: Vec<Result<usize, EvalError>> = items.iter().map(number_of).collect();
        let mut keys = vec![Vec::new(); distinct.len()];
        distinct.into_iter().for_each(|(key, number)| keys[number] = key);
        let wanted: Vec<_> = self.fetched.iter().map(|(column, _)| *column).collect();
        let (rows, owners) = database.read(|connection| {
            sql::rows_by_key(connection, table, &self.columns, &wanted, &keys, limit)
        })?;
        let mut matched = vec![(0, None); keys.len()];
        for (row, key) in owners.into_iter().enumerate() {
            matched[key] = (matched[key].0 + 1, Some(row));
        }
        let row_of = |key: usize| match matched[key] {
            (0, _) if !self.is_optional => {
                Err(format!("{} has no row with {}", table.name, self.shown(&keys[key])))
            }
            (count @ 2.., _) => {
                Err(format!("{} has {count} rows with {}", table.name, self.shown(&keys[key])))
            }
            (_, row) => Ok(row),
        };
        let found = numbers.into_iter().map(|number| number.and_then(row_of)).collect();
        Ok(Matches { join: self, rows, found })
    }

    /// A key for a message, such as `shop = "7" and day = NULL`.
    fn shown(&self, key: &[u8]) -> String {
        let parts = self.columns.iter().zip(key::cells(key)).map(|(column, cell)| {
            let text = if self.is_secret { Some("***".into()) } else { cell.to_text() };
            format!("{column} = {}", text.map_or("NULL".into(), |text| quoted(&text)))
        });
        parts.collect::<Vec<_>>().join(" and ")
    }
}

impl Matches<'_> {
    pub(super) fn fill<'a>(
        &'a self,
        record: usize,
        slots: &mut [Cell<'a>],
    ) -> Result<(), EvalError> {
        let row = self.found[record].clone()?;
        for (column, (_, slot)) in self.join.fetched.iter().enumerate() {
            slots[*slot] = row.map_or(Cell::Null, |row| self.rows.cell(row, column));
        }
        Ok(())
    }
}
