//! The table that a step needs, and the statements that make it so.

use batch_core::{
    Error, Result, Setting,
    schema::{ColumnType, Field},
};
use batch_repository::Connection;

use super::profile::Profile;
use crate::{
    schema::names,
    sql::{
        catalog::{Table, TableColumn, TableName, Widening, joined, names_of},
        dialect::{self, Capabilities, Dialect, execute_batch, select},
        options::TableOptions,
    },
};

/// The statements that create or alter a table so that an input fits it.
pub(crate) struct SchemaChange {
    /// The table as it will be.
    pub(crate) table: Table,
    pub(crate) statements: Vec<String>,
    /// What to tell the operator after the change.
    pub(crate) notes: Vec<String>,
}

impl SchemaChange {
    /// The change that creates a missing table.
    pub(crate) fn create(
        dialect: &dyn Dialect,
        name: &TableName,
        key: &[String],
        fields: &[Field],
    ) -> Result<Self> {
        let names = names_of(fields);
        if fields.is_empty() {
            return Err(Error::invalid(format!("cannot create {name}: the input has no fields")));
        }
        let key = key.iter().map(|part| names::find("the key", part, &names));
        let key = key.collect::<Result<Vec<_>>>()?;
        let mut change = Self::unchanged(Table { name: name.clone(), ..Table::default() });
        change.notes.push(format!("created table {name}"));
        for (at, field) in fields.iter().enumerate() {
            change.add(dialect, field, key.contains(&at))?;
        }
        let table = &mut change.table;
        let mut parts: Vec<_> =
            table.columns.iter().map(|column| definition(dialect, column)).collect();
        if !key.is_empty() {
            table.primary_key = key.iter().map(|at| table.columns[*at].name.clone()).collect();
            table.uniques.push(table.primary_key.clone());
            let columns = joined(table.primary_key.iter().map(|name| dialect.quote(name)), ", ");
            parts.push(format!("PRIMARY KEY ({columns})"));
        }
        let (parts, suffix) = (parts.join(",\n  "), dialect.table_suffix(table));
        let name = dialect.quote_table(name);
        change.statements.push(format!("CREATE TABLE {name} (\n  {parts}\n){suffix}"));
        Ok(change)
    }

    /// The change that adds columns to an existing table, if the options allow that.
    pub(crate) fn extend(
        dialect: &dyn Dialect,
        table: Table,
        options: &TableOptions,
        fields: &[Field],
    ) -> Result<Self> {
        let mut change = Self::unchanged(table);
        if !options.add_columns {
            return Ok(change);
        }
        let columns = change.table.column_names();
        let pairs = names::pair(&names_of(fields), &columns)?;
        for (field, _) in fields.iter().zip(pairs).filter(|(_, column)| column.is_none()) {
            let column = change.add(dialect, field, false)?;
            let (name, definition) = (&change.table.name, definition(dialect, &column));
            let quoted = dialect.quote_table(name);
            change.statements.push(format!("ALTER TABLE {quoted} ADD COLUMN {definition}"));
            change.notes.push(format!("added column {} to {name}", column.name));
        }
        Ok(change)
    }

    /// Widens the columns whose types a load inferred, where their fields have wider types.
    pub(crate) fn widen(
        &mut self,
        dialect: &dyn Dialect,
        profile: &Profile,
        fields: &[Field],
    ) -> Result<()> {
        let table = &mut self.table;
        let columns = table.column_names();
        for (field, at) in fields.iter().zip(names::pair(&names_of(fields), &columns)?) {
            let Some(old) = at.map(|at| &mut table.columns[at]) else { continue };
            let wider = Field { name: old.name.clone(), kind: field.kind };
            let new = dialect.new_column(&wider, table.primary_key.contains(&old.name));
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
        widen_columns(connection, &self.table)?;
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

    fn unchanged(table: Table) -> Self {
        Self { table, statements: Vec::new(), notes: Vec::new() }
    }

    fn add(&mut self, dialect: &dyn Dialect, field: &Field, is_key: bool) -> Result<TableColumn> {
        let column = dialect.new_column(field, is_key);
        let column = TableColumn { nullable: !is_key, exists: false, ..column };
        let (table, name) = (&self.table.name, &field.name);
        let unfit = |message: String| {
            Error::invalid(message).with_hint(format!("name the fields with {}", Setting::Fields))
        };
        if name.is_empty() || name.contains('\0') {
            return Err(unfit(format!("a column of {table} cannot be called {name:?}")));
        }
        let Capabilities { max_columns, ignores_case, .. } = dialect.capabilities();
        if self.table.columns.len() >= max_columns {
            let message = format!(
                "{table} would have more than the {max_columns} columns that its database allows"
            );
            let hint = format!(
                "create it with the columns that you need, and give {}",
                Setting::IgnoreExtra
            );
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
}

fn definition(dialect: &dyn Dialect, column: &TableColumn) -> String {
    let required = if column.nullable { "" } else { " NOT NULL" };
    format!("{} {}{required}", dialect.quote(&column.name), column.declared)
}

/// Changes the columns that `table` plans to widen, and converts their values.
fn widen_columns(connection: &mut Connection, table: &Table) -> Result<()> {
    if table.widenings.is_empty() {
        return Ok(());
    }
    table.widenings.iter().try_for_each(|widening| widening.check_floats(connection, table))?;
    let statements = dialect::of(connection).widen(connection, table)?;
    let done = statements.iter().try_for_each(|sql| execute_batch(connection, sql));
    done.map_err(|error| match error {
        Error::Transient(_) => error,
        _ => error.with_hint(
            "if a view or a foreign key depends on the column, drop it, widen, and create it again",
        ),
    })
}

impl Widening {
    /// Fails if widening to a float would round a stored value. All other wider types hold every
    /// old value.
    fn check_floats(&self, connection: &mut Connection, table: &Table) -> Result<()> {
        if !matches!(self.new.kind, ColumnType::Float { .. }) {
            return Ok(());
        }
        let dialect = dialect::of(connection);
        let (column, from) = (dialect.quote(&self.old.name), dialect.quote_table(&table.name));
        // Every float gives back 15 digits.
        let sql = format!(
            "SELECT CAST({column} AS text) FROM {from} \
             WHERE length(trim(replace(replace(CAST({column} AS text), '.', ''), '-', ''), '0')) > 15 LIMIT 1"
        );
        let found = select(connection, &sql, &[])?;
        if found.len() == 0 {
            return Ok(());
        }
        let (name, value) = (&self.old.name, found.cell(0, 0));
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
