//! Reading a pinned input in chunks, from any ordinal and by any number of readers.

use std::{
    marker::PhantomData,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use batch_core::{
    Error, Result,
    connector::{Chunk, ChunkSize, Origin, Outcome, Reader},
    ledger::{Fate, Manifest, Reject},
    schema::{ColumnType, Field},
};

use super::{
    ReadPlan,
    cursor::Cursor,
    pin::{Record, Repeat},
};
use crate::{
    Decode,
    format::{Form, InputFile, Layout, TokenKind},
    key,
    record::{Batch, Grid, Notation},
    schema::Reading,
    spill::Sorted,
};

/// Keeps every offset in a chunk within 32 bits.
const MOST_BYTES: usize = 1 << 30;
/// About how much memory a reject takes besides its reason and its record.
const BYTES_PER_REJECT: usize = 200;

/// What the readers of one input share.
pub(super) struct PreparedInput {
    plan: ReadPlan,
    files: Vec<InputFile>,
    ordering: Sorted,
    /// Cursors that readers are done with, each before some ordinal. Partitions are taken in order,
    /// so a thread passes over the input once, however many it takes.
    idle: Mutex<Vec<(u64, Cursor)>>,
}

impl PreparedInput {
    pub(super) fn new(plan: ReadPlan, files: Vec<InputFile>, ordering: Sorted) -> Self {
        Self { plan, files, ordering, idle: Mutex::default() }
    }

    fn cursor_at(&self, ordinal: u64) -> Result<Cursor> {
        let nearest = {
            let mut idle = self.idle();
            // If all are too far on, one gives way to a new one, so that they do not pile up.
            idle.sort_by_key(|(at, _)| (*at <= ordinal).then_some(*at));
            idle.pop().filter(|(at, _)| *at <= ordinal)
        };
        let (at, mut cursor) = match nearest {
            Some(nearest) => nearest,
            None => (0, Cursor::new(&self.files, &self.plan, &self.ordering)?),
        };
        cursor.skip(&self.plan, ordinal - at)?;
        Ok(cursor)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(u64, Cursor)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct RecordReader<T> {
    input: Arc<PreparedInput>,
    ordinal: u64,
    /// Goes back to the input when the reader is dropped. The reader takes it out while it reads, so
    /// that a cursor that failed is not lent again.
    cursor: Option<Cursor>,
    /// The schema's readings, as this kind of record wants them.
    readings: Vec<Reading>,
    /// The type that the pin settled for each field.
    kinds: Vec<ColumnType>,
    /// Whether a user's type is read from JSON, so that each cell's notation is needed.
    needs_notations: bool,
    fields: Arc<[Field]>,
    parts: Arc<[(String, Form)]>,
    has_own_key: bool,
    /// The records and bytes of the last chunk, to size the next one's buffers by.
    last_size: (usize, usize),
    item: PhantomData<fn() -> T>,
}

impl<T: Decode> RecordReader<T> {
    pub(super) fn new(
        manifest: &Manifest,
        input: Arc<PreparedInput>,
        ordinal: u64,
    ) -> Result<Self> {
        let mut readings = input.plan.schema.readings.clone();
        let kinds = readings.iter().map(|reading| reading.kind).collect();
        let has_json = input.plan.parts.iter().any(|part| is_json(&part.layout));
        if T::HAS_OWN_TYPES {
            // A `String` field is to get the text as it stands, whatever that looks like.
            readings.iter_mut().filter(|it| !it.is_checked).for_each(Reading::leave_as_text);
        }
        let forms = input.plan.parts.iter().map(|part| part.layout.form);
        let parts = manifest.parts.iter().map(|part| part.path.clone()).zip(forms).collect();
        Ok(Self {
            cursor: Some(input.cursor_at(ordinal)?),
            input,
            ordinal,
            readings,
            kinds,
            needs_notations: T::HAS_OWN_TYPES && has_json,
            fields: manifest.fields.as_slice().into(),
            parts,
            has_own_key: key::is_sources_own(manifest),
            last_size: (0, 0),
            item: PhantomData,
        })
    }
}

impl<T> Drop for RecordReader<T> {
    fn drop(&mut self) {
        self.input.idle().extend(self.cursor.take().map(|cursor| (self.ordinal, cursor)));
    }
}

impl<T: Decode> Reader<T> for RecordReader<T> {
    fn read(&mut self, size: ChunkSize) -> Result<Option<Chunk<T>>> {
        let (plan, cursor) = (&self.input.plan, self.cursor.take());
        let mut cursor = cursor.ok_or_else(|| Error::failed("the input could not be read on"))?;
        let (schema, width) = (&plan.schema, self.readings.len());
        let (expected_records, expected_bytes) = self.last_size;
        let (mut raw, mut entries) =
            (String::with_capacity(expected_bytes), Vec::with_capacity(expected_records));
        let mut keys = Vec::with_capacity(expected_records * 9 * schema.key.len());
        let mut grid = Grid::new(width, expected_records);
        let (mut indexes, mut dropped) = (Vec::with_capacity(expected_records), Vec::new());
        let mut notations = Vec::new();
        // A user's records take about as much memory again.
        let most_bytes = size.bytes.min(MOST_BYTES) / if T::HAS_OWN_TYPES { 2 } else { 1 };
        // A cell takes memory even if it is empty.
        let is_full = |records: usize, bytes: usize| {
            records >= size.records || bytes.max(records * width * 8) >= most_bytes
        };
        let mut reject_bytes = 0;
        while entries.is_empty() || !is_full(entries.len(), raw.len() + reject_bytes) {
            let Some(next) = cursor.next(plan)? else { break };
            let record = next.record;
            let (index, start, flaw) = (entries.len() as u32, raw.len(), record.flaw());
            schema.push_key(&record, flaw.is_some(), &mut keys);
            raw.push_str(record.raw);
            let (raw_end, key_end) = (raw.len() as u32, keys.len() as u32);
            entries.push(Entry { raw_end, key_end, line: next.line, part: next.part as u32 });
            let mut drop_record = |cause: Repeat| {
                if let Repeat::Rejected(reason) = &cause {
                    reject_bytes += BYTES_PER_REJECT + reason.len() + record.raw.len();
                }
                dropped.push((index, cause));
            };
            if let Some(cause) = flaw.map(Repeat::Rejected).or(next.repeat) {
                drop_record(cause);
                continue;
            }
            let row = grid.push_row();
            let is_good = self.readings.iter().enumerate().all(|(field, reading)| {
                schema.read_with(
                    reading.of_cell(&record, field),
                    &record,
                    field,
                    #[inline(always)]
                    |cell| grid.set_from_raw((row, field), cell, (record.raw, start)),
                )
            });
            if is_good {
                indexes.push(index);
                if T::HAS_OWN_TYPES && self.needs_notations {
                    let kinds = self.kinds.iter().enumerate();
                    notations.extend(kinds.map(|(field, kind)| notation(&record, field, *kind)));
                }
            } else {
                grid.pop_row();
                drop_record(Repeat::Rejected(schema.reason(&record)));
            }
        }
        let (records, parts, has_own_key) =
            (entries.len(), Arc::clone(&self.parts), self.has_own_key);
        let (first, raw) = (self.ordinal, Arc::new(raw));
        let grid = grid.with_raw(Arc::clone(&raw));
        let origin = RawRecords { first, parts, has_own_key, raw, keys, entries };
        (self.ordinal, self.cursor) = (first + records as u64, Some(cursor));
        if records == 0 {
            return Ok(None);
        }
        self.last_size = (records + records / 16, origin.raw.len() + origin.raw.len() / 16);
        let mut outcome = Outcome::new(origin.first, records);
        for (index, cause) in dropped {
            match cause {
                Repeat::Filtered => outcome.mark(index, Fate::Filtered),
                Repeat::Rejected(reason) => outcome.reject(&origin, index, reason),
            }
        }
        let (fields, readings, kinds) = (Arc::clone(&self.fields), &self.readings, &self.kinds);
        let batch = Batch { fields, readings, kinds, grid, notations, indexes };
        let items = T::decode(batch, &mut |index, reason| outcome.reject(&origin, index, reason))?;
        Ok(Some(Chunk { items, origin: Arc::new(origin), outcome }))
    }
}

fn is_json(layout: &Layout) -> bool {
    layout.format().registration().has_json_values
}

/// How the record wrote the value of `field`, which the pin settled as `kind`.
#[inline]
fn notation(record: &Record<'_>, field: usize, kind: ColumnType) -> Notation {
    let (layout, position) = (&record.part.layout, record.part.positions[field]);
    // In a field that holds documents, a string keeps its quotes.
    let keeps_quotes = || {
        (kind == ColumnType::Json || layout.natives.get(position).is_some_and(|it| it.documents))
            && record.tokens.get(record.raw, position).is_some_and(|text| text.starts_with('"'))
    };
    match record.tokens.kind(position) {
        _ if !is_json(layout) => Notation::Untyped,
        None => Notation::Absent,
        Some(TokenKind::Quoted) if !keeps_quotes() => Notation::JsonString,
        Some(_) => Notation::Json,
    }
}

/// The text and keys of a chunk's records.
struct RawRecords {
    first: u64,
    /// The path of each file, and the form of its records.
    parts: Arc<[(String, Form)]>,
    has_own_key: bool,
    raw: Arc<String>,
    keys: Vec<u8>,
    entries: Vec<Entry>,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    raw_end: u32,
    key_end: u32,
    line: u64,
    part: u32,
}

impl RawRecords {
    /// The entry of the record before this one, where this one's text and key start.
    #[inline(always)]
    fn before(&self, index: u32) -> Entry {
        index.checked_sub(1).map(|before| self.entries[before as usize]).unwrap_or_default()
    }

    #[inline(always)]
    fn pinned_key(&self, index: u32) -> &[u8] {
        let (start, end) = (self.before(index).key_end, self.entries[index as usize].key_end);
        &self.keys[start as usize..end as usize]
    }
}

impl Origin for RawRecords {
    fn key(&self, index: u32) -> &[u8] {
        if self.has_own_key { &[] } else { self.pinned_key(index) }
    }

    fn reject(&self, index: u32, reason: String) -> Reject {
        let Entry { raw_end, line, part, .. } = self.entries[index as usize];
        let (path, form) = &self.parts[part as usize];
        let file = (self.parts.len() > 1).then(|| path.clone());
        let key = key::shown(self.pinned_key(index), self.first + u64::from(index));
        let raw = &self.raw[self.before(index).raw_end as usize..raw_end as usize];
        Reject { file, line, key, reason, raw: form.shown(raw).into_owned(), redacted: false }
    }
}
