//! The table that a step needs, and the statements that make it so.

use batch_core::{
    Error, Result, Setting,
    schema::{ColumnType, Field},
};
use batch_repository::Connection;

use super::{TargetTable, profile::Profile};
use crate::{
    schema::names,
    sql::{
        catalog::{Table, TableColumn, Widening, joined},
        dialect::{Capabilities, Dialect, execute_batch, select},
    },
};

/// The statements that create or alter a table so that an input fits it.
pub(crate) struct SchemaChange {
    dialect: &'static dyn Dialect,
    /// The table as it will be.
    pub(crate) table: Table,
    statements: Vec<String>,
    /// What to tell the operator after the change.
    pub(crate) notes: Vec<String>,
}

impl SchemaChange {
    /// The change that gives the target's table a column for each of these fields.
    pub(crate) fn new(target: &TargetTable, fields: &[Field]) -> Result<Self> {
        target.check_options()?;
        let empty = || Table { name: target.name.clone(), ..Table::default() };
        let (dialect, table) = (target.dialect(), target.table.clone().unwrap_or_else(empty));
        let mut change = Self { dialect, table, statements: Vec::new(), notes: Vec::new() };
        if target.table.is_none() {
            return change.create(&target.key, fields).map(|()| change);
        }
        let fields = &target.named_for_columns(fields);
        if target.options.add_columns {
            change.add_missing_columns(fields)?;
        }
        if let Some(profile) = target.profile.as_ref().filter(|_| target.options.widen) {
            change.widen(profile, fields)?;
        }
        Ok(change)
    }

    fn create(&mut self, key: &[String], fields: &[Field]) -> Result<()> {
        let (dialect, name) = (self.dialect, self.table.name.clone());
        if fields.is_empty() {
            return Err(Error::invalid(format!("cannot create {name}: the input has no fields")));
        }
        let key = key.iter().map(|part| names::find("the key", part, fields));
        let key = key.collect::<Result<Vec<_>>>()?;
        self.notes.push(format!("created table {name}"));
        for (at, field) in fields.iter().enumerate() {
            self.add(field, key.contains(&at))?;
        }
        let mut parts: Vec<_> =
            self.table.columns.iter().map(|column| self.definition(column)).collect();
        let table = &mut self.table;
        if !key.is_empty() {
            table.primary_key = key.iter().map(|at| table.columns[*at].name.clone()).collect();
            table.uniques.push(table.primary_key.clone());
            let columns = joined(table.primary_key.iter().map(|name| dialect.quote(name)), ", ");
            parts.push(format!("PRIMARY KEY ({columns})"));
        }
        let (parts, suffix) = (parts.join(",\n  "), dialect.table_suffix(table));
        let name = dialect.quote_table(&name);
        self.statements.push(format!("CREATE TABLE {name} (\n  {parts}\n){suffix}"));
        Ok(())
    }

    fn add_missing_columns(&mut self, fields: &[Field]) -> Result<()> {
        let pairs = names::pair(fields, &self.table.column_names())?;
        for (field, _) in fields.iter().zip(pairs).filter(|(_, column)| column.is_none()) {
            let column = self.add(field, false)?;
            let (name, definition) = (&self.table.name, self.definition(&column));
            let quoted = self.dialect.quote_table(name);
            self.statements.push(format!("ALTER TABLE {quoted} ADD COLUMN {definition}"));
            self.notes.push(format!("added column {} to {name}", column.name));
        }
        Ok(())
    }

    /// Widens the columns whose types a load inferred, where their fields have wider types.
    fn widen(&mut self, profile: &Profile, fields: &[Field]) -> Result<()> {
        let table = &mut self.table;
        for (field, at) in fields.iter().zip(names::pair(fields, &table.column_names())?) {
            let Some(old) = at.map(|at| &mut table.columns[at]) else { continue };
            let wider = Field { name: old.name.clone(), kind: field.kind };
            let new = self.dialect.new_column(&wider, table.primary_key.contains(&old.name));
            if profile.is_inferred(&old.name)
                && old.kind.widens_to(field.kind)
                && old.kind != new.kind
            {
                let (name, was, is) = (&old.name, old.kind, field.kind);
                self.notes
                    .push(format!("widened column {name} of {} from {was} to {is}", table.name));
                let new = TableColumn { nullable: old.nullable, filling: old.filling, ..new };
                table.widenings.push(Widening { old: std::mem::replace(old, new.clone()), new });
            }
        }
        Ok(())
    }

    /// Whether the table has to be created or altered.
    pub(crate) fn has_changes(&self) -> bool {
        !self.statements.is_empty() || !self.table.widenings.is_empty()
    }

    /// Creates or alters the table.
    pub(crate) fn apply(&self, connection: &mut Connection) -> Result<()> {
        if !self.table.widenings.is_empty() {
            self.widen_columns(connection)?;
        }
        self.statements.iter().try_for_each(|sql| execute_batch(connection, sql))
    }

    /// What a dry run says instead of applying the change.
    pub(crate) fn dry_run_notes(&self) -> impl Iterator<Item = String> {
        let on_one_line =
            |sql: &String| sql.replace(",\n  ", ", ").replace("\n  ", "").replace("\n)", ")");
        let statements =
            self.statements.iter().map(move |sql| format!("would run {}", on_one_line(sql)));
        statements.chain(self.table.widenings.iter().map(|Widening { old, new }| {
            format!("would widen column {} from {} to {}", old.name, old.kind, new.kind)
        }))
    }

    fn add(&mut self, field: &Field, is_key: bool) -> Result<TableColumn> {
        let column = self.dialect.new_column(field, is_key);
        let column = TableColumn { nullable: !is_key, exists: false, ..column };
        let (table, name) = (&self.table.name, &field.name);
        let unfit = |message: String| {
            Error::invalid(message).with_hint(format!("name the fields with {}", Setting::Fields))
        };
        if name.is_empty() || name.contains('\0') {
            return Err(unfit(format!("a column of {table} cannot be called {name:?}")));
        }
        let Capabilities { max_columns, ignores_case, .. } = self.dialect.capabilities();
        if self.table.columns.len() >= max_columns {
            let message = format!(
                "{table} would have more than the {max_columns} columns that its database allows"
            );
            let ignore = Setting::IgnoreExtra;
            let hint = format!("create it with the columns that you need, and give {ignore}");
            return Err(Error::invalid(message).with_hint(hint));
        }
        let mut others = self.table.columns.iter().map(|other| &other.name);
        let is_same = |other: &&String| {
            **other == column.name || (ignores_case && other.eq_ignore_ascii_case(&column.name))
        };
        if let Some(other) = others.find(is_same) {
            return Err(unfit(format!("{other:?} and {name:?} would be one column of {table}")));
        }
        if column.name != *name {
            self.notes.push(format!("field {name:?} is in column {:?}", column.name));
        }
        self.table.columns.push(column.clone());
        Ok(column)
    }

    fn definition(&self, column: &TableColumn) -> String {
        let required = if column.nullable { "" } else { " NOT NULL" };
        format!("{} {}{required}", self.dialect.quote(&column.name), column.declared)
    }

    /// Changes the columns that are to be widened, and converts their values.
    fn widen_columns(&self, connection: &mut Connection) -> Result<()> {
        for Widening { old, new } in &self.table.widenings {
            if matches!(new.kind, ColumnType::Float { .. }) {
                self.check_floats(connection, &old.name)?;
            }
        }
        let statements = self.dialect.widen(connection, &self.table)?;
        let hint =
            "if a view or a foreign key depends on the column, drop it, widen, and create it again";
        let done = statements.iter().try_for_each(|sql| execute_batch(connection, sql));
        done.map_err(|error| match error {
            Error::Transient(_) => error,
            _ => error.with_hint(hint),
        })
    }

    /// Fails if widening to a float would round a stored value. All other wider types hold every
    /// old value.
    fn check_floats(&self, connection: &mut Connection, name: &str) -> Result<()> {
        let (column, from) = (self.dialect.quote(name), self.dialect.quote_table(&self.table.name));
        // Every float gives back 15 digits.
        let sql = format!(
            "SELECT CAST({column} AS text) FROM {from} \
             WHERE length(trim(replace(replace(CAST({column} AS text), '.', ''), '-', ''), '0')) > 15 LIMIT 1"
        );
        let found = select(connection, &sql, &[])?;
        if found.len() == 0 {
            return Ok(());
        }
        let value = found.cell(0, 0);
        Err(Error::failed(format!("column {name} holds {value}, which a float might round"))
            .with_hint(format!("widen it with {}", Setting::Types.to(format!("{name}=decimal")))))
    }
}

/// The type of the same family that holds most values, unless `kind` is that type.
pub(super) fn widest_of_family(kind: ColumnType) -> Option<ColumnType> {
    let widest = match kind {
        ColumnType::Integer { .. } | ColumnType::Decimal { .. } => ColumnType::DECIMAL,
        ColumnType::Float { .. } => ColumnType::FLOAT,
        ColumnType::Text { .. } => ColumnType::TEXT,
        ColumnType::Date | ColumnType::Timestamp { .. } => ColumnType::TIMESTAMP,
        ColumnType::Instant { .. } => ColumnType::INSTANT,
        ColumnType::Boolean
        | ColumnType::Bytes
        | ColumnType::Uuid
        | ColumnType::Json
        | ColumnType::Any => return None,
    };
    (widest != kind).then_some(widest)
}
