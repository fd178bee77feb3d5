//! Tables in PostgreSQL.

mod describe;
mod literal;
mod loss;
mod numeric;
mod raw;
mod sequence;
mod server_input;
mod shape;
mod snapshot;
mod store;
mod types;
mod wire;

use batch_core::{
    Error, Result,
    schema::{ColumnType, Field},
};
use batch_repository::{Connection, Database, database_error};
use diesel::{RunQueryDsl, pg::PgRowByRowLoadingMode};

use self::{server_input::server_input, types::Type, wire::Wire};
use super::{
    Capabilities, Dialect, Lexeme, Pages, Plan, ScriptState, SharedSnapshot, Store, converted,
    execute_batch, integer, name::quote, select,
};
use crate::{
    Cell,
    record::Grid,
    schema::names,
    sql::catalog::{Table, TableColumn, TableName, Widening, joined},
};

/// Every table has these already.
const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];

/// Every transaction locks its virtual id from its start, which is the time that `now()` gives it
/// even if it writes much later. Any role may read these columns. Autovacuum has no user.
const RUNNING_TRANSACTIONS: &str = "SELECT l.virtualxid, 'process ' || l.pid \
    FROM pg_catalog.pg_locks l JOIN pg_catalog.pg_stat_activity a ON a.pid = l.pid \
    WHERE l.locktype = 'virtualxid' AND l.virtualxid = l.virtualtransaction \
    AND l.pid <> pg_backend_pid() AND a.datname = current_database() AND a.usesysid IS NOT NULL";

const PREPARED_TRANSACTIONS: &str = "SELECT transaction::text, 'prepared transaction ' || quote_literal(gid) \
    FROM pg_catalog.pg_prepared_xacts WHERE database = current_database()";

pub(super) struct Postgres;

/// The table's rows as they would be, if a dry run has planned to widen it.
fn preview(table: &Table) -> Option<String> {
    let rows = || {
        format!("(SELECT xmin, {} FROM {})", converted(table, widened_value), table.name.quoted())
    };
    (!table.widenings.is_empty()).then(rows)
}

fn widened_value(Widening { old, new }: &Widening) -> String {
    format!("{}::{}", old.quoted(), new.declared)
}

fn change_type(column: &TableColumn) -> String {
    format!("ALTER COLUMN {} TYPE {}", column.quoted(), column.declared)
}

impl Dialect for Postgres {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            is_server: true,
            has_schemas: true,
            ignores_case: false,
            enforces_types: true,
            triggers_can_roll_back: false,
            max_columns: 1600,
            records_per_savepoint: usize::MAX,
        }
    }

    fn name_parts(&self, parts: Vec<String>) -> Result<Vec<String>, &'static str> {
        let all_fit = parts.iter().all(|part| names::shortened(part) == *part);
        all_fit.then_some(parts).ok_or("PostgreSQL keeps only 63 bytes of a name")
    }

    fn locate(&self, connection: &mut Connection, name: &TableName) -> Result<(TableName, bool)> {
        let sql = "SELECT coalesce(n.nspname, current_schema(), 'public')::text, count(c.oid) \
                   FROM (SELECT) one LEFT JOIN pg_class c ON c.oid = to_regclass($1) \
                   LEFT JOIN pg_namespace n ON n.oid = c.relnamespace GROUP BY 1";
        let quoted = name.schema.as_ref().map_or_else(|| quote(&name.name), |_| name.quoted());
        let found = select(connection, sql, &[Cell::text(&quoted)])?;
        let schema = name.schema.clone().unwrap_or_else(|| found.cell(0, 0).to_string());
        Ok((name.found_in(schema), integer(&found, 0, 1) > 0))
    }

    fn describe(&self, connection: &mut Connection, name: &TableName) -> Result<Option<Table>> {
        describe::describe(connection, name)
    }

    fn new_column(&self, field: &Field, _is_key: bool) -> TableColumn {
        // Punctuation does not count when a field looks for its column, so it finds this one again.
        let suffix = if SYSTEM_COLUMNS.contains(&field.name.as_str()) { "_" } else { "" };
        Type::for_kind(field.kind).into_column(&(names::shortened(&field.name) + suffix))
    }

    fn widen(&self, _connection: &mut Connection, table: &Table) -> Result<Vec<String>> {
        let change = |widening: &Widening| {
            format!("{} USING {}", change_type(&widening.new), widened_value(widening))
        };
        let changes = joined(table.widenings.iter().map(change), ", ");
        Ok(vec![format!("ALTER TABLE {} {changes}", table.name.quoted())])
    }

    fn how_to_widen(&self, table: &Table, wider: &TableColumn) -> String {
        format!("to keep them, run ALTER TABLE {} {}", table.name.quoted(), change_type(wider))
    }

    fn keys_to(
        &self,
        connection: &mut Connection,
        table: &Table,
    ) -> Result<Vec<crate::sql::catalog::ForeignKey>> {
        describe::keys_to(connection, table)
    }

    fn lock(
        &self,
        connection: &mut Connection,
        table: &Table,
        lock: super::TableLock,
    ) -> Result<()> {
        let mode = match lock {
            super::TableLock::Writes => "SHARE ROW EXCLUSIVE",
            super::TableLock::WritesAndReferences => "EXCLUSIVE",
        };
        super::execute_batch(
            connection,
            &format!("LOCK TABLE {} IN {mode} MODE", table.name.quoted()),
        )
    }

    fn row_address(&self) -> &'static str {
        "t.tableoid::int8, t.ctid::text"
    }

    fn only(&self, table: &Table) -> String {
        // A unique index covers a table's partitions, but not the tables that inherit from it.
        let only = if table.flags.partitioned { "" } else { "ONLY " };
        preview(table).unwrap_or_else(|| format!("{only}{}", table.name.quoted()))
    }

    fn notes(&self, plan: &Plan) -> Vec<String> {
        let note = |column: &TableColumn| {
            let sequence =
                column.postgres().sequence.as_ref().filter(|sequence| !sequence.may_set)?;
            Some(sequence.note(&plan.table.name, column))
        };
        plan.columns.iter().filter_map(note).collect()
    }

    fn prepare_values(&self, plan: &Plan, grid: &mut Grid) -> Vec<(usize, usize, String)> {
        let mut refused = Vec::new();
        for (at, column) in plan.server_parsed() {
            for row in 0..grid.len() {
                match server_input(column, &grid.cell(row, at), at < plan.key) {
                    Ok(None) => {}
                    Ok(Some(cell)) => grid.set(row, at, &cell),
                    Err(cause) => refused.push((row, at, cause)),
                }
            }
        }
        refused
    }

    fn readable(&self, column: &TableColumn) -> String {
        let value = format!("t.{}", column.quoted());
        if column.exists { column.postgres().readable(&value) } else { "NULL".to_owned() }
    }

    /// Diesel tells names only with a row, and types only with a value. So the query is joined, with
    /// none of its rows, to one row.
    fn prepare(
        &self,
        connection: &mut Connection,
        sql: &str,
        parameters: &[Cell<'_>],
    ) -> Result<(Vec<Field>, String)> {
        let sql = sql.trim_end_matches(|letter: char| letter == ';' || letter.is_whitespace());
        let blank = format!("(SELECT) one LEFT JOIN (SELECT * FROM ({sql}\n) q LIMIT 0) q");
        let named = raw::with_cells(&format!("SELECT q.* FROM {blank} ON true"), parameters);
        let names = raw::names(connection, named).map_err(database_error)?;
        if names.is_empty() {
            return Err(Error::invalid("the query has no columns"));
        }
        let aliases: Vec<_> = (0..names.len()).map(|at| format!("c{at}")).collect();
        // Beside a NULL, a domain gives way to its type.
        let oids =
            aliases.iter().map(|alias| format!("pg_typeof(coalesce({alias}, NULL))::oid::int8"));
        let (oids, listed) = (joined(oids, ", "), aliases.join(", "));
        let types = format!("SELECT {oids} FROM {blank} ({listed}) ON true");
        let oids = select(connection, &types, parameters)?;
        let (mut fields, mut values) = (Vec::new(), Vec::new());
        for (at, name) in names.into_iter().enumerate() {
            let of = Type::new(integer(&oids, 0, at) as u32, "");
            values.push(of.readable(&aliases[at]));
            let kind = if of.kind() == ColumnType::Any { ColumnType::TEXT } else { of.kind() };
            fields.push(Field { name, kind });
        }
        Ok((fields, format!("SELECT {} FROM ({sql}\n) q ({listed})", values.join(", "))))
    }

    fn read(
        &self,
        connection: &mut Connection,
        sql: &str,
        parameters: &[Cell<'_>],
        pages: &mut Pages<'_>,
    ) -> Result<()> {
        // COPY is twice as fast, but takes no parameters and does not tell its types.
        let wires: Vec<_> = pages.kinds.iter().map(|kind| Wire::for_kind(*kind)).collect();
        if parameters.is_empty() && !wires.is_empty() {
            return raw::copy_out(connection, sql, &wires, pages);
        }
        raw::read::<PgRowByRowLoadingMode>(connection, raw::with_cells(sql, parameters), pages)
    }

    fn execute(
        &self,
        connection: &mut Connection,
        sql: &str,
        parameters: &[Cell<'_>],
    ) -> Result<()> {
        let done = raw::with_cells(sql, parameters).execute(raw::inner(connection));
        done.map(drop).map_err(database_error)
    }

    fn until(
        &self,
        connection: &mut Connection,
        deadline: std::time::Instant,
        work: &mut dyn FnMut(&mut Connection) -> Result<()>,
    ) -> Result<()> {
        // Rounded up, since 0 would mean for ever.
        let left = deadline.saturating_duration_since(std::time::Instant::now()).as_millis() + 1;
        let limit = |value: &str| format!("SET LOCAL statement_timeout = {value}");
        self.execute(connection, &limit(&left.min(i32::MAX as u128).to_string()), &[])?;
        work(connection)?;
        self.execute(connection, &limit("DEFAULT"), &[])
    }

    /// A script is cut into statements by the standard's rule, in which a backslash escapes nothing.
    fn before_statement(
        &self,
        connection: &mut Connection,
        lexemes: &[Lexeme<'_>],
        _sql: &str,
        _script: &mut ScriptState,
    ) -> Result<()> {
        let has_backslash = |lexeme: &Lexeme<'_>| match lexeme {
            Lexeme::Code(code) => code.starts_with('\'') && code.contains('\\'),
            _ => false,
        };
        let setting = "SELECT current_setting('standard_conforming_strings')";
        if lexemes.iter().any(has_backslash)
            && select(connection, setting, &[])?.cell(0, 0) == Cell::text("off")
        {
            let message = "a string has a backslash, and standard_conforming_strings is off";
            return Err(Error::failed(message)
                .with_hint("write the string as E'…', which means the same under either setting"));
        }
        Ok(())
    }

    /// A scan that joins another starts in the middle of the table.
    fn make_scans_repeatable(&self, connection: &mut Connection) -> Result<()> {
        let settings = "SET LOCAL synchronize_seqscans = off; SET LOCAL cursor_tuple_fraction = 1";
        execute_batch(connection, settings)
    }

    fn sorts(&self, connection: &mut Connection, sql: &str) -> Result<bool> {
        let plan = select(connection, &format!("EXPLAIN (COSTS OFF) {sql}"), &[])?;
        Ok((0..plan.len()).any(|row| plan.cell(row, 0).to_string().contains("Sort Key:")))
    }

    fn literal_of(&self, column: &str) -> String {
        format!("quote_literal({column})")
    }

    fn share(&self, _database: &Database) -> Box<dyn SharedSnapshot> {
        Box::new(snapshot::ExportedSnapshot::default())
    }

    /// Our own transactions are in UTC, and `reset_val` is the time zone that other sessions start with.
    fn clock_query(&self) -> &'static str {
        "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::int8, \
         extract(epoch FROM (now() AT TIME ZONE reset_val) - (now() AT TIME ZONE 'UTC'))::int8 \
         FROM pg_catalog.pg_settings WHERE name = 'TimeZone'"
    }

    fn open_transaction_queries(&self) -> &'static [&'static str] {
        &[RUNNING_TRANSACTIONS, PREPARED_TRANSACTIONS]
    }

    fn store<'c>(&self, connection: &'c mut Connection) -> Box<dyn Store + 'c> {
        Box::new(store::PostgresStore(connection))
    }
}
