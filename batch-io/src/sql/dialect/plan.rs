//! Which columns a step writes, from which fields, and what their order must respect.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use batch_core::{Error, Result, Setting, schema::ColumnType};

use super::conversion::convert;
use crate::{
    Cell, fit, key,
    record::{Grid, Placement},
    schema::names,
    sql::{
        catalog::{Conversion, Filling, Table, TableColumn},
        options::{OnConflict, TableOptions},
    },
};

/// How a step writes to a table, or looks rows up. It is the same for all chunks.
#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) table: Table,
    /// The columns that are written, starting with the key's. Staged grids have the same columns.
    pub(crate) columns: Vec<TableColumn>,
    /// How many of the columns make up the key.
    pub(crate) key: usize,
    /// The column of each of a record's fields.
    pub(crate) fields: Placement,
    pub(crate) on_conflict: OnConflict,
    pub(crate) newer: Option<usize>,
    pub(crate) order: OrderRules,
    /// Whether new rows, and changes to the table's references to itself, are put off until the end of an
    /// atomic step. One statement then writes them, so that a row may come before the one it refers to.
    pub(crate) postpones: bool,
    /// Set while the table is believed to have none of the input's keys.
    pub(crate) skips_lookup: SharedFlag,
    /// Set once a check constraint has refused a row, so that later rows are checked before they
    /// are written.
    pub(crate) prechecks: SharedFlag,
}

/// A flag that one chunk sets for the next.
#[derive(Default)]
pub(crate) struct SharedFlag(AtomicBool);

impl SharedFlag {
    pub(crate) fn get(&self) -> bool {
        self.0.load(Relaxed)
    }

    pub(crate) fn set(&self, value: bool) {
        self.0.store(value, Relaxed);
    }
}

/// The reasons why one statement for many rows may differ from one statement for each row.
#[derive(Default)]
pub(crate) struct OrderRules {
    /// The columns under a unique or foreign key. Updating one can allow or block another row's
    /// write.
    pub(crate) constrained: Vec<usize>,
    /// The columns by which a row refers to another, and those that it refers to.
    pub(crate) references: Vec<(Vec<usize>, Vec<usize>)>,
    /// Rows refer to each other by values that we do not see.
    pub(crate) has_hidden_references: bool,
}

impl Plan {
    /// A plan for looking up or deleting rows by the columns named `key`.
    pub(crate) fn of_key(table: Table, key: &[String]) -> Result<Self> {
        let key = table.resolve("the key", key)?;
        let columns = key.iter().filter_map(|name| table.column(name)).cloned().collect();
        Ok(Self { columns, key: key.len(), table, ..Self::default() })
    }

    /// A plan with the same key, and with those of `columns` that are not part of it.
    pub(crate) fn with_columns<'c>(&self, columns: impl Iterator<Item = &'c TableColumn>) -> Self {
        let others =
            columns.filter(|column| self.position(&column.name).is_none_or(|at| at >= self.key));
        let columns = self.key_columns().iter().cloned().chain(others.cloned()).collect();
        Self { table: self.table.clone(), columns, key: self.key, ..Self::default() }
    }

    /// A plan for writing records with these fields. Fails if a field has no column, or a required
    /// column has no field.
    pub(crate) fn new(
        table: Table,
        key: &[String],
        options: &TableOptions,
        fields: &[&str],
    ) -> Result<Self> {
        let mut plan = Self::of_key(table, key)?;
        plan.on_conflict = options.on_conflict;
        let mut destinations = Vec::new();
        let writable: Vec<_> = plan.table.writable().cloned().collect();
        for paired in names::pair(fields, &plan.table.writable_names())? {
            let destination = paired.map(|at| {
                plan.position(&writable[at].name).unwrap_or_else(|| {
                    plan.columns.push(writable[at].clone());
                    plan.columns.len() - 1
                })
            });
            destinations.push(destination);
        }
        plan.fields = Placement::new(fields, destinations)
            .with_json_columns(|column| plan.columns[column].kind == ColumnType::Json);
        plan.check_fields(options.ignore_extra)?;
        plan.check_columns()?;
        plan.newer = options.newer.as_ref().map(|name| plan.find_newer(name)).transpose()?;
        plan.order = plan.find_order();
        Ok(plan)
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }

    pub(crate) fn key_columns(&self) -> &[TableColumn] {
        &self.columns[..self.key]
    }

    pub(crate) fn key_names(&self) -> Vec<String> {
        self.key_columns().iter().map(|column| column.name.clone()).collect()
    }

    /// The columns that an update sets, with their positions.
    pub(crate) fn updatable(&self) -> impl Iterator<Item = (usize, &TableColumn)> {
        let values = self.columns.iter().enumerate().skip(self.key);
        values.filter(|(_, column)| column.filling != Filling::Identity)
    }

    /// The columns whose values only the server can parse, with their positions.
    pub(crate) fn server_parsed(&self) -> impl Iterator<Item = (usize, &TableColumn)> {
        self.columns
            .iter()
            .enumerate()
            .filter(|(_, column)| column.conversion == Conversion::ServerParsed)
    }

    /// The key of a row of a staged grid, for the ledger.
    pub(crate) fn key_texts(&self, grid: &Grid, row: usize) -> Vec<String> {
        (0..self.key).map(|at| grid.cell(row, at).to_string()).collect()
    }

    /// Adds a row with a pinned key, as it would be stored. False if no row can have it.
    pub(crate) fn push_key(&self, grid: &mut Grid, bytes: &[u8]) -> bool {
        let (row, parts) = (grid.push_row(), key::cells(bytes));
        let mut put = |(at, part): (usize, &Cell<'_>)| {
            let column = &self.columns[at];
            fit(column.kind, part.borrowed()).is_ok_and(|cell| {
                grid.set(row, at, &cell);
                convert(column, grid, row, at, &mut Vec::new()).is_ok()
            })
        };
        let fits = parts.len() == self.key && parts.iter().enumerate().all(&mut put);
        if !fits {
            grid.pop_row();
        }
        fits
    }

    fn check_fields(&self, ignore_extra: bool) -> Result<()> {
        let (name, paired) = (&self.table.name, self.fields.iter());
        let extra: Vec<_> = paired.filter(|(_, to)| to.is_none()).map(|(field, _)| field).collect();
        if !extra.is_empty() && !ignore_extra {
            let listed = names::listed(&extra);
            let error = Error::invalid(format!("{name} has no column to write {listed} to"));
            let columns = names::listed(&self.table.writable_names());
            let (add, ignore) = (Setting::AddColumns, Setting::IgnoreExtra);
            return Err(error.with_hint(format!(
                "its columns are {columns}; give {add} or {ignore}, or rename the field"
            )));
        }
        if self.columns.is_empty() {
            return Err(Error::invalid(format!("no field goes to a column of {name}")));
        }
        let mut taken = vec![None; self.columns.len()];
        for (field, to) in self.fields.iter() {
            if let Some(other) = to.and_then(|to| taken[to].replace(field)) {
                let message = format!("fields {other:?} and {field:?} go to one column of {name}");
                return Err(Error::invalid(message));
            }
        }
        Ok(())
    }

    fn check_columns(&self) -> Result<()> {
        let lacks_value = |column: &&TableColumn| match self.position(&column.name) {
            Some(at) => self.fields.iter().all(|(_, to)| to != Some(at)),
            None => !column.nullable && column.filling == Filling::Nothing,
        };
        let unfilled: Vec<_> =
            self.table.writable().filter(lacks_value).map(|column| &*column.name).collect();
        if unfilled.is_empty() {
            return Ok(());
        }
        let (name, unfilled) = (&self.table.name, names::listed(&unfilled));
        let fields: Vec<_> = self.fields.iter().map(|(field, _)| field).collect();
        Err(Error::invalid(format!("{name} needs a value for {unfilled}, and no field gives one"))
            .with_hint(format!("the fields are {}", names::listed(&fields))))
    }

    fn find_newer(&self, name: &String) -> Result<usize> {
        let resolved = self.table.resolve("newer", std::slice::from_ref(name))?;
        let invalid = |why: &str| Error::invalid(format!("newer names {name:?}, which {why}"));
        let at = self.position(&resolved[0]).ok_or_else(|| invalid("no field goes to"))?;
        match self.columns[at].kind {
            _ if at < self.key => Err(invalid("is part of the key")),
            ColumnType::Boolean | ColumnType::Bytes | ColumnType::Uuid | ColumnType::Json => {
                Err(invalid("holds neither numbers nor times"))
            }
            _ => Ok(at),
        }
    }

    fn find_order(&self) -> OrderRules {
        let mut order = OrderRules::default();
        let filling = |name: &String| self.table.column(name).map(|column| column.filling);
        let mut constrain = |names: &[String]| {
            let is_generated = |name: &String| filling(name) == Some(Filling::Generated);
            if names.is_empty() || names.iter().any(is_generated) {
                order.constrained.extend(self.key..self.columns.len());
            }
            order.constrained.extend(names.iter().filter_map(|name| self.position(name)));
        };
        self.table.other_uniques(&self.key_names()).for_each(|unique| constrain(unique));
        let positions = |names: &[String]| -> Option<Vec<usize>> {
            names.iter().map(|name| self.position(name)).collect()
        };
        for reference in &self.table.references {
            constrain(&reference.from);
            constrain(&reference.to);
            let stays_null = |name: &String| {
                self.position(name).is_none() && filling(name) == Some(Filling::Nothing)
            };
            match positions(&reference.from).zip(positions(&reference.to)) {
                Some(columns) => order.references.push(columns),
                None => order.has_hidden_references |= !reference.from.iter().any(stays_null),
            }
        }
        order
    }
}
