//! Changing columns to types that hold more values.

use batch_core::{Error, Result, schema::ColumnType};
use batch_repository::Connection;

use crate::sql::{
    catalog::{Table, Widening},
    dialect::{self, execute_batch, select},
};

/// Changes the columns that `table` plans to widen, and converts their values.
pub(crate) fn run(connection: &mut Connection, table: &Table) -> Result<()> {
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
    /// A float is the one wider type that does not hold every old value.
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
            .with_hint(format!("widen it with --types {name}=decimal")))
    }
}

/// The type of the same family that holds most values, unless `kind` is that type.
pub(crate) fn widest_of_family(kind: ColumnType) -> Option<ColumnType> {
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
