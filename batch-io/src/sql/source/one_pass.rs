//! Reads a table or a query straight into the draft of a file.

use std::{
    collections::HashSet,
    num::NonZero,
    panic::resume_unwind,
    sync::{Mutex, OnceLock, PoisonError, mpsc::Receiver},
    thread,
};

use batch_core::{Context, Error, Result};
use batch_repository::Connection;

use super::{DatabaseSource, query::SourceQuery, ranges::KeyRanges};
use crate::{
    format::{RecordBuffer, Survey, relay::relay},
    input::Written,
    output::one_pass::{DraftWriter, PART_BYTES, Pass, PassEnd},
    record::Grid,
    schema::names,
    sql::{
        catalog::names_of,
        dialect::{self, Query, SharedSnapshot},
    },
};

/// The number of rows that tell a table's types and the size of its rows.
const SAMPLE_ROWS: usize = 200;
/// The most connections that read one table.
const MOST_READERS: usize = 4;

/// Writes all rows to a draft. Returns None if they must go through a snapshot:
/// some may be rejects, or their types keep changing.
pub(super) fn write(
    cx: &Context,
    database: &DatabaseSource,
    key: &[String],
    target: &DraftWriter,
) -> Result<Option<Written>> {
    let mut known = None;
    for _ in 0..2 {
        let Some(reading) = read(cx, database, key, target, known.take())? else { break };
        match reading.pass.finish()? {
            PassEnd::OtherTypes(surveys) => known = Some(surveys),
            PassEnd::Written(draft) => {
                let buffer = RecordBuffer::new(cx, reading.pass.fields())?;
                let outline =
                    super::finish(buffer.surveyed(&draft.surveys), &reading.source)?.remove(0);
                let (digest, records) = (draft.digest.clone(), draft.records);
                return Ok(Some(Written { outline, digest, records, findings: draft }));
            }
        }
    }
    Ok(None)
}

/// What the connections of one pass share.
struct Reading<'a> {
    source: SourceQuery,
    pass: Pass<'a>,
    ranges: Option<Mutex<KeyRanges>>,
}

/// Makes one pass. Other connections help the first if they can see the same snapshot.
fn read<'a>(
    cx: &'a Context,
    database: &DatabaseSource,
    key: &[String],
    target: &'a DraftWriter,
    known: Option<Vec<Survey>>,
) -> Result<Option<Reading<'a>>> {
    let snapshot = &*dialect::for_backend(database.database.backend()).share(&database.database);
    let shared = OnceLock::new();
    // The helpers are awaited after the transaction, since a pooler may need its connection for them.
    let read = thread::scope(|threads| {
        let mut helpers = Vec::new();
        let own = database.read_fresh(cx, key, |connection, source| {
            let Some(reading) = Reading::new(cx, connection, source, key, target, known)? else {
                return Ok(());
            };
            let reading = shared.get_or_init(|| reading);
            if reading.ranges.is_some() {
                snapshot.offer(connection)?;
                // One more than the cores, since one is often waiting for its turn to append.
                let cores = thread::available_parallelism().map_or(1, NonZero::get);
                let help = |_| threads.spawn(|| reading.help(snapshot));
                helpers.extend((0..cores.min(MOST_READERS - 1)).map(help));
            }
            reading.read(connection)
        });
        let joined = helpers.into_iter().map(|it| it.join().unwrap_or_else(|it| resume_unwind(it)));
        // A range that fails stops the others, so its error goes before theirs.
        let errors = joined.chain([own]).filter_map(Result::err);
        errors.min_by_key(|error| matches!(error, Error::Stopped)).map_or(Ok(()), Err)
    });
    match shared.into_inner() {
        Some(reading) if reading.pass.is_unfit() => Ok(None),
        reading => read.map(|()| reading),
    }
}

impl<'a> Reading<'a> {
    /// Returns None if `key` is not the primary key, since a repeat of another key is a reject, or if
    /// the pin would have to give a field another name.
    fn new(
        cx: &'a Context,
        connection: &mut Connection,
        source: &SourceQuery,
        key: &[String],
        target: &'a DraftWriter,
        known: Option<Vec<Survey>>,
    ) -> Result<Option<Self>> {
        let primary_key = source.table.as_ref().map_or(&[][..], |table| &table.primary_key);
        if !key.is_empty() && key != primary_key {
            return Ok(None);
        }
        let statement = &source.statement;
        let fields = Query::prepare(connection, &statement.sql, &statement.values)?.fields;
        let mut seen = HashSet::from([String::new()]);
        if !fields.iter().all(|field| seen.insert(field.name.to_ascii_lowercase())) {
            return Ok(None);
        }
        let key = primary_key.iter().map(|name| names::find("the key", name, &names_of(&fields)));
        let pass = Pass::new(cx, target, &fields, key.collect::<Result<_>>()?, known)?;
        let mut ranges = KeyRanges::of(connection, source)?;
        let (mut rows, mut bytes) = (0, 0);
        if ranges.is_some() {
            let sample = format!("{} LIMIT {SAMPLE_ROWS}", statement.sql);
            Query::prepare(connection, &sample, &[])?.run(connection, |page| {
                (rows, bytes) = (rows + page.len(), bytes + page.bytes());
                pass.guess_from(&page)
            })?;
        }
        ranges.take_if(|_| rows < SAMPLE_ROWS);
        if let Some(ranges) = &mut ranges {
            ranges.rows_each = (PART_BYTES / 2 * rows).div_ceil(bytes);
        }
        Ok(Some(Self { source: source.clone(), pass, ranges: ranges.map(Mutex::new) }))
    }

    fn read(&self, connection: &mut Connection) -> Result<()> {
        let Some(ranges) = &self.ranges else { return self.read_whole(connection) };
        while !self.pass.has_failed() {
            let mut ranges = ranges.lock().unwrap_or_else(PoisonError::into_inner);
            let Some(range) = ranges.next(connection, &self.source)? else { break };
            let sql = ranges.sql(&range);
            drop(ranges);
            self.pass.write_range(range.number, |each| {
                Query::prepare(connection, &sql, &[])?.run(connection, each)
            })?;
        }
        Ok(())
    }

    /// Reads all rows as one range, which another thread encodes.
    fn read_whole(&self, connection: &mut Connection) -> Result<()> {
        let statement = &self.source.statement;
        let query = Query::prepare(connection, &statement.sql, &statement.values)?;
        let read = |send: &dyn Fn(Grid) -> bool| {
            query.run(connection, |page| send(page).then_some(()).ok_or(Error::Stopped))
        };
        let write = |pages: Receiver<Grid>| {
            self.pass.write_range(0, |each| pages.into_iter().try_for_each(each))
        };
        relay(read, write).map(drop)
    }

    /// Reads ranges on a connection of its own. Failing to get one leaves the ranges to the others.
    fn help(&self, snapshot: &dyn SharedSnapshot) -> Result<()> {
        let Some(table) = &self.source.table else { return Ok(()) };
        let mut has_joined = false;
        let read = self.source.database.read(|connection| {
            has_joined = snapshot.join(connection, table)?;
            if has_joined { self.read(connection) } else { Ok(()) }
        });
        if has_joined { read } else { Ok(()) }
    }
}
