//! Statements on SQLite's own interface, which binds several times as fast as Diesel's.
#![allow(unsafe_code)]

use std::{
    collections::HashMap,
    ffi::{CStr, c_char, c_int, c_void},
    marker::PhantomData,
    ptr, slice,
    time::Instant,
};

use batch_core::{Error, Result};
use batch_repository::{Connection, sqlite_error};
use libsqlite3_sys as ffi;

use crate::{
    Cell,
    sql::{catalog::nearest_float, dialect::Pages},
    value::Digits,
};

/// A connection with its prepared statements. They cannot outlive its borrow.
pub(super) struct StatementCache<'c, K> {
    statements: HashMap<K, Statement>,
    handle: *mut ffi::sqlite3,
    pub(super) connection: &'c mut Connection,
}

impl<'c, K: Eq + std::hash::Hash> StatementCache<'c, K> {
    pub(super) fn new(connection: &'c mut Connection) -> Self {
        let handle = match connection {
            // SAFETY: the handle stays open while the connection is borrowed. We only prepare, run and
            // finalize statements of our own on it, and none of them begins or ends a transaction.
            Connection::Sqlite(inner) => unsafe { inner.with_raw_connection(|handle| handle) },
            #[cfg(feature = "postgres")]
            Connection::Postgres(_) => unreachable!("a dialect is chosen by its connection"),
        };
        Self { statements: HashMap::new(), handle, connection }
    }

    /// Does `work`, and interrupts any statement that is running after the deadline.
    pub(super) fn until(
        self,
        deadline: Instant,
        work: &mut dyn FnMut(&mut Connection) -> Result<()>,
    ) -> Result<()> {
        unsafe extern "C" fn is_late(deadline: *mut c_void) -> c_int {
            // SAFETY: it points to the deadline below, which outlives the handler.
            (Instant::now() >= unsafe { *deadline.cast::<Instant>() }).into()
        }
        struct Handler(*mut ffi::sqlite3);
        impl Drop for Handler {
            fn drop(&mut self) {
                // SAFETY: the handle is open while the connection is borrowed.
                unsafe { ffi::sqlite3_progress_handler(self.0, 0, None, ptr::null_mut()) };
            }
        }
        let (_handler, deadline) = (Handler(self.handle), (&raw const deadline).cast_mut().cast());
        // SAFETY: the handle is open, and `_handler` removes the handler before the deadline is gone.
        unsafe { ffi::sqlite3_progress_handler(self.handle, 1_000, Some(is_late), deadline) };
        work(self.connection)
    }

    /// The statement called `name`, prepared from `sql` if this is its first use.
    pub(super) fn statement(
        &mut self,
        name: K,
        sql: impl FnOnce() -> String,
    ) -> Result<&mut Statement> {
        use std::collections::hash_map::Entry;
        Ok(match self.statements.entry(name) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Statement::prepare(self.handle, &sql())?),
        })
    }
}

/// A prepared statement. Only a [`StatementCache`] holds one.
pub(super) struct Statement {
    raw: *mut ffi::sqlite3_stmt,
    handle: *mut ffi::sqlite3,
}

impl Statement {
    fn prepare(handle: *mut ffi::sqlite3, sql: &str) -> Result<Self> {
        let (first, rest) = Self::prepare_first(handle, sql)?;
        let is_alone = rest.is_empty() || Self::prepare_first(handle, rest)?.0.raw.is_null();
        if first.raw.is_null() || !is_alone {
            return Err(Error::invalid("a query must be exactly one statement"));
        }
        Ok(first)
    }

    fn prepare_first(handle: *mut ffi::sqlite3, sql: &str) -> Result<(Self, &str)> {
        let length =
            c_int::try_from(sql.len()).map_err(|_| Error::invalid("the SQL is too long"))?;
        let start = sql.as_ptr();
        let (mut statement, mut tail) = (Self { raw: ptr::null_mut(), handle }, ptr::null());
        // SAFETY: the handle is open, and SQLite reads no more than `length` bytes.
        let code = unsafe {
            ffi::sqlite3_prepare_v2(handle, start.cast(), length, &mut statement.raw, &mut tail)
        };
        statement.check(code)?;
        let rest = sql.get(tail.addr().wrapping_sub(start.addr())..);
        Ok((statement, rest.unwrap_or_default()))
    }

    /// The name and declared type of each column of its result.
    pub(super) fn columns(&self) -> Vec<(String, String)> {
        // SAFETY: the statement is live, the indexes are its own, and the texts are copied at once.
        unsafe {
            let column = |at| {
                let name = copied(ffi::sqlite3_column_name(self.raw, at));
                (name, copied(ffi::sqlite3_column_decltype(self.raw, at)))
            };
            (0..ffi::sqlite3_column_count(self.raw)).map(column).collect()
        }
    }

    /// The name of each parameter, such as `$2`; empty for a bare `?`.
    pub(super) fn parameters(&self) -> Vec<String> {
        // SAFETY: as in `columns`.
        unsafe {
            let name = |at| copied(ffi::sqlite3_bind_parameter_name(self.raw, at));
            (1..=ffi::sqlite3_bind_parameter_count(self.raw)).map(name).collect()
        }
    }

    /// Starts one execution, whose values live for `'v`.
    #[inline]
    pub(super) fn begin<'v>(&mut self) -> Execution<'_, 'v> {
        Execution { statement: self, bound: 0, code: ffi::SQLITE_OK, values: PhantomData }
    }

    #[inline]
    fn check(&self, code: c_int) -> Result<()> {
        if code == ffi::SQLITE_OK {
            return Ok(());
        }
        // SAFETY: the handle is open, and the message is copied before the next call.
        let (code, message) = unsafe {
            (ffi::sqlite3_extended_errcode(self.handle), copied(ffi::sqlite3_errmsg(self.handle)))
        };
        Err(match code {
            ffi::SQLITE_CONSTRAINT_UNIQUE
            | ffi::SQLITE_CONSTRAINT_PRIMARYKEY
            | ffi::SQLITE_CONSTRAINT_ROWID => {
                sqlite_error(code, message).with_source(UniqueViolation)
            }
            _ => sqlite_error(code, message),
        })
    }
}

/// The source of the error for a value that a unique index, the primary key or the rowid already has.
#[derive(Debug, thiserror::Error)]
#[error("a unique constraint failed")]
pub(super) struct UniqueViolation;

impl Drop for Statement {
    fn drop(&mut self) {
        // SAFETY: the statement is ours, and finalizing a null pointer does nothing.
        unsafe { ffi::sqlite3_finalize(self.raw) };
    }
}

/// A statement while values are bound to it. SQLite points into them until this is dropped.
pub(super) struct Execution<'s, 'v> {
    statement: &'s mut Statement,
    bound: c_int,
    /// The first failure to bind.
    code: c_int,
    /// Invariant, so that no value can be shorter-lived than `'v`.
    values: PhantomData<fn(&'v ()) -> &'v ()>,
}

impl<'v> Execution<'_, 'v> {
    /// Binds the next parameter.
    #[inline(always)]
    pub(super) fn bind(&mut self, cell: Cell<'v>) {
        use std::borrow::Cow::Borrowed;
        self.bound += 1;
        let (raw, at) = (self.statement.raw, self.bound);
        // SAFETY: the statement is live. What is bound as static lives for `'v`, which outlasts
        // `self`, and `drop` clears the bindings. All else SQLite copies.
        let code = unsafe {
            let text = |text: &str, lifetime| {
                let (start, length) = (text.as_ptr().cast(), text.len() as u64);
                ffi::sqlite3_bind_text64(raw, at, start, length, lifetime, ffi::SQLITE_UTF8 as u8)
            };
            let bytes = |bytes: &[u8], lifetime| {
                let (start, length) = (bytes.as_ptr().cast(), bytes.len() as u64);
                ffi::sqlite3_bind_blob64(raw, at, start, length, lifetime)
            };
            match cell {
                Cell::Null => ffi::sqlite3_bind_null(raw, at),
                Cell::Integer(number) => ffi::sqlite3_bind_int64(raw, at, number),
                Cell::Text(Borrowed(value)) => text(value, ffi::SQLITE_STATIC()),
                Cell::Bytes(Borrowed(value)) => bytes(value, ffi::SQLITE_STATIC()),
                Cell::Bytes(value) => bytes(&value, ffi::SQLITE_TRANSIENT()),
                Cell::Boolean(truth) => ffi::sqlite3_bind_int64(raw, at, truth.into()),
                Cell::Float(float) => ffi::sqlite3_bind_double(raw, at, float),
                Cell::Decimal(decimal) => match decimal.shortest() {
                    whole if whole.scale == 0 => ffi::sqlite3_bind_int64(raw, at, whole.units),
                    decimal => ffi::sqlite3_bind_double(raw, at, nearest_float(decimal)),
                },
                Cell::LongDecimal(ref digits) => {
                    match Digits::of(&cell).map(|all| all.to_cell(0)) {
                        Some(Cell::Integer(whole)) => ffi::sqlite3_bind_int64(raw, at, whole),
                        _ => ffi::sqlite3_bind_double(raw, at, digits.parse().unwrap_or(f64::NAN)),
                    }
                }
                other => text(&other.to_string(), ffi::SQLITE_TRANSIENT()),
            }
        };
        if self.code == ffi::SQLITE_OK {
            self.code = code;
        }
    }

    /// Runs a statement that gives no rows, and says how many it changed.
    #[inline]
    pub(super) fn execute(self) -> Result<usize> {
        self.step()?;
        // SAFETY: the handle is open.
        Ok(unsafe { ffi::sqlite3_changes(self.statement.handle) } as usize)
    }

    /// Runs it, and hands its rows to `pages`. Text that is not UTF-8 comes as bytes.
    #[inline]
    pub(super) fn read(self, pages: &mut Pages<'_>) -> Result<()> {
        let raw = self.statement.raw;
        while self.step()? {
            // SAFETY: the statement stands on a row.
            let width = unsafe { ffi::sqlite3_data_count(raw) };
            pages.start_row(width as usize)?;
            for at in 0..width {
                // SAFETY: the row has this column. Its contents stay until the next step, are read as
                // the type that they have, and are copied at once. Only this thread has the connection.
                let (cell, length) = unsafe {
                    let value = ffi::sqlite3_column_value(raw, at);
                    let contents = |start: *const u8| match ffi::sqlite3_value_bytes(value) {
                        length if length > 0 && !start.is_null() => {
                            slice::from_raw_parts(start, length as usize)
                        }
                        _ => &[],
                    };
                    match ffi::sqlite3_value_type(value) {
                        ffi::SQLITE_INTEGER => (Cell::Integer(ffi::sqlite3_value_int64(value)), 0),
                        ffi::SQLITE_FLOAT => (Cell::Float(ffi::sqlite3_value_double(value)), 0),
                        ffi::SQLITE_TEXT => {
                            let bytes = contents(ffi::sqlite3_value_text(value));
                            let text = str::from_utf8(bytes).map(Cell::text);
                            (text.unwrap_or(Cell::Bytes(bytes.into())), bytes.len())
                        }
                        ffi::SQLITE_BLOB => {
                            let bytes = contents(ffi::sqlite3_value_blob(value).cast());
                            (Cell::Bytes(bytes.into()), bytes.len())
                        }
                        _ => continue,
                    }
                };
                pages.set_loose(at as usize, cell, length);
            }
        }
        Ok(())
    }

    #[inline]
    fn step(&self) -> Result<bool> {
        if self.code != ffi::SQLITE_OK {
            // SAFETY: SQLite has a static text for any code.
            return Err(sqlite_error(self.code, unsafe { copied(ffi::sqlite3_errstr(self.code)) }));
        }
        // SAFETY: the statement is live, and so is all that is bound to it.
        match unsafe { ffi::sqlite3_step(self.statement.raw) } {
            ffi::SQLITE_ROW => Ok(true),
            ffi::SQLITE_DONE => Ok(false),
            code => self.statement.check(code).map(|()| false),
        }
    }
}

impl Drop for Execution<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the statement is live.
        unsafe {
            ffi::sqlite3_reset(self.statement.raw);
            ffi::sqlite3_clear_bindings(self.statement.raw);
        }
    }
}

/// # Safety
///
/// `text` is null, or points to a C string.
unsafe fn copied(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}
