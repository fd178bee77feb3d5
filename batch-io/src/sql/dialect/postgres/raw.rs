//! Statements whose tables and types are known only at run time, through Diesel.

use std::{
    cell::RefCell,
    io::{BufRead, Write},
};

use batch_core::{Error, Result};
use batch_repository::{Connection, database_error};
use diesel::{
    PgConnection, QueryResult,
    connection::LoadConnection,
    pg::{CopyFormat, CopyTarget, Pg, PgMetadataLookup, PgTypeMetadata},
    prelude::*,
    query_builder::{AstPass, BoxedSqlQuery, SqlQuery},
    result::Error as DieselError,
    row::{Field, Row},
    serialize::{self, IsNull, Output, ToSql},
    sql_types::{BigInt, HasSqlType},
};

use super::wire::Wire;
use crate::{Cell, sql::dialect::Pages};

const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";

pub(super) type Statement = BoxedSqlQuery<'static, Pg, SqlQuery>;

pub(super) fn inner(connection: &mut Connection) -> &mut PgConnection {
    match connection {
        Connection::Postgres(inner) => inner,
        #[cfg(feature = "sqlite")]
        Connection::Sqlite(_) => unreachable!("a dialect is chosen by its connection"),
    }
}

/// The type with this id. With 0, the server takes the type from the SQL.
struct Oid<const ID: u32>;

impl<const ID: u32> HasSqlType<Oid<ID>> for Pg {
    fn metadata(_: &mut (dyn PgMetadataLookup + 'static)) -> PgTypeMetadata {
        PgTypeMetadata::new(ID, 0)
    }
}

/// A value that is encoded already, or NULL.
#[derive(Debug)]
struct Binary(Option<Vec<u8>>);

impl<const ID: u32> ToSql<Oid<ID>, Pg> for Binary {
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Pg>) -> serialize::Result {
        let Some(bytes) = &self.0 else { return Ok(IsNull::Yes) };
        out.write_all(bytes)?;
        Ok(IsNull::No)
    }
}

/// A statement whose SQL casts each parameter to the type of its array.
pub(super) fn with_arrays(sql: String, arrays: Vec<Vec<u8>>) -> Statement {
    let statement = diesel::sql_query(sql).into_boxed();
    arrays.into_iter().fold(statement, |query, array| query.bind::<Oid<0>, _>(Binary(Some(array))))
}

/// A statement whose parameters have the types of these values.
pub(super) fn with_cells(sql: &str, cells: &[Cell<'_>]) -> Statement {
    cells.iter().fold(diesel::sql_query(sql).into_boxed(), |statement, cell| {
        macro_rules! bind_as {
            ($wire:ident) => {{
                let mut bytes = Vec::new();
                Wire::$wire.write(cell, &mut bytes);
                statement.bind::<Oid<{ Wire::$wire as u32 }>, _>(Binary(Some(bytes.split_off(4))))
            }};
        }
        match cell {
            Cell::Null => statement.bind::<Oid<0>, _>(Binary(None)),
            Cell::Boolean(_) => bind_as!(Bool),
            Cell::Integer(_) => bind_as!(Int8),
            Cell::Decimal(_) | Cell::LongDecimal(_) => bind_as!(Numeric),
            Cell::Float(_) => bind_as!(Float8),
            Cell::Text(_) => bind_as!(Text),
            Cell::Bytes(_) => bind_as!(Bytea),
            Cell::Date(_) => bind_as!(Date),
            Cell::Timestamp(_) => bind_as!(Timestamp),
            Cell::Instant(_) => bind_as!(Timestamptz),
        }
    })
}

/// Runs a query whose columns are all of types that we read. `Mode` is Diesel's loading mode.
pub(super) fn read<Mode>(
    connection: &mut Connection,
    query: Statement,
    pages: &mut Pages<'_>,
) -> Result<()>
where
    PgConnection: LoadConnection<Mode, Backend = Pg>,
{
    let mut wires = Vec::new();
    for row in LoadConnection::<Mode>::load(inner(connection), query).map_err(database_error)? {
        let row = row.map_err(database_error)?;
        wires.resize(row.field_count(), None);
        pages.start_row(wires.len())?;
        for (at, wire) in wires.iter_mut().enumerate() {
            let Some(field) = row.get(at) else { continue };
            let Some(value) = field.value() else { continue };
            if wire.is_none() {
                *wire = Wire::of(value.get_oid().get());
            }
            let wire =
                wire.ok_or_else(|| Error::failed("the server sent a type that was not asked for"))?;
            wire.read(value.as_bytes(), at, pages)?;
        }
    }
    Ok(())
}

/// The names of the columns in a query's first row.
pub(super) fn names(connection: &mut Connection, query: Statement) -> QueryResult<Vec<String>> {
    let mut rows =
        LoadConnection::<diesel::connection::DefaultLoadingMode>::load(inner(connection), query)?;
    let row = rows.next().ok_or(DieselError::NotFound)??;
    let name = |at| row.get(at).and_then(|field| field.field_name().map(str::to_owned));
    Ok((0..row.field_count()).filter_map(name).collect())
}

mod nameless {
    #![allow(unreachable_pub)]
    diesel::table! { anywhere (id) { id -> BigInt } }
}

thread_local! {
    /// Diesel asks a type, not a value, what to copy into or from.
    static TARGET: RefCell<String> = const { RefCell::new(String::new()) };
}

struct Named;

impl CopyTarget for Named {
    type Table = nameless::anywhere::table;
    type SqlType = BigInt;

    fn walk_target(mut pass: AstPass<'_, '_, Pg>) -> QueryResult<()> {
        TARGET.with_borrow(|target| pass.push_sql(target));
        Ok(())
    }
}

/// Copies what `rows` writes into `target`, a table with a list of columns, and counts the rows.
pub(super) fn copy(
    connection: &mut Connection,
    target: String,
    rows: impl Fn(&mut dyn Write) -> std::io::Result<()>,
) -> QueryResult<usize> {
    TARGET.set(target);
    let send = |out: &mut dyn Write| {
        out.write_all(COPY_HEADER)?;
        rows(out)?;
        out.write_all(&(-1_i16).to_be_bytes())
    };
    let copy = diesel::copy_from(nameless::anywhere::table).from_raw_data(Named, |out| {
        send(out).map_err(|error| DieselError::SerializationError(error.into()))
    });
    ExecuteCopyFromDsl::execute(copy.with_format(CopyFormat::Binary), inner(connection))
}

/// Runs a query without parameters, whose columns come in these formats.
pub(super) fn copy_out(
    connection: &mut Connection,
    sql: &str,
    wires: &[Wire],
    pages: &mut Pages<'_>,
) -> Result<()> {
    TARGET.set(format!("({sql})"));
    let copy = diesel::copy_to(Named).with_format(CopyFormat::Binary);
    let mut messages = copy.load_raw(inner(connection)).map_err(database_error)?;
    let damaged = || Error::failed("the server sent a row that cannot be read");
    let mut header = COPY_HEADER.len();
    loop {
        // The server sends one row a message. An error that has no code is a lost connection.
        let message = messages.fill_buf().map_err(|error| {
            error
                .downcast::<DieselError>()
                .map_or_else(|lost| Error::transient(lost.to_string()), database_error)
        })?;
        let length = message.len();
        if length == 0 {
            return Ok(());
        }
        let row = message.get(std::mem::take(&mut header)..).and_then(<[u8]>::split_first_chunk);
        let (width, mut rest) = row.ok_or_else(damaged)?;
        if i16::from_be_bytes(*width) >= 0 {
            pages.start_row(wires.len())?;
            for (at, wire) in wires.iter().enumerate() {
                let (size, after) = rest.split_first_chunk().ok_or_else(damaged)?;
                rest = after;
                if let Ok(size) = usize::try_from(i32::from_be_bytes(*size)) {
                    wire.read(rest.split_off(..size).ok_or_else(damaged)?, at, pages)?;
                }
            }
        }
        messages.consume(length);
    }
}
