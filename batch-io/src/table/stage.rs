//! Turning records into rows that a table takes, away from the thread that writes.

use std::{collections::HashMap, ops::Range};

use batch_core::{ColumnType, Error, Origin, Outcome, Result};

use super::{
    compare::as_kind,
    plan::Plan,
    schema::{Handling, TableColumn},
};
use crate::{
    Cell, Encode, Misfit, fit, key,
    record::Grid,
    value::{Digits, holds, quoted},
};

/// The most digits after the point in PostgreSQL's numeric. It takes more before it.
const NUMERIC_DIGITS: usize = 16_383;

/// A chunk's rows for one table.
pub(super) struct Batch<'p> {
    pub(super) plan: &'p Plan,
    pub(super) grid: Grid,
    /// For each row, its record's index in the chunk. They never fall.
    pub(super) records: Vec<u32>,
    /// The records that have the key of an earlier one, with that one.
    pub(super) repeats: Vec<(u32, u32)>,
    pub(super) encoded: Option<Encoded>,
}

/// Some rows of a grid.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub(super) grid: &'a Grid,
    pub(super) numbers: &'a [usize],
}

/// Each row of a grid in the bytes that the database is sent.
#[cfg_attr(not(feature = "postgres"), allow(dead_code))]
pub(super) struct Encoded {
    pub(super) bytes: Vec<u8>,
    /// Where each row starts, and the last one ends.
    pub(super) bounds: Vec<usize>,
}

impl Batch<'_> {
    /// The rows of these records.
    pub(super) fn rows_of(&self, records: &Range<usize>) -> Range<usize> {
        let first_from = |start| self.records.partition_point(|record| (*record as usize) < start);
        first_from(records.start)..first_from(records.end)
    }
}

/// Makes a [`Batch`].
pub(super) struct Stager<'p> {
    batch: Batch<'p>,
    /// The last record that had each key; none if the pin has made sure that no key repeats.
    seen: Option<HashMap<Vec<u8>, u32>>,
    /// The columns that need more than to fit.
    required: Vec<usize>,
    handled: Vec<usize>,
    key: Vec<u8>,
    scratch: Vec<u8>,
    faults: Vec<(usize, String)>,
}

impl<'p> Stager<'p> {
    pub(super) fn new(plan: &'p Plan, is_key_pinned: bool, rows: usize) -> Self {
        let those = |test: &dyn Fn(usize, &TableColumn) -> bool| {
            (0..plan.columns.len()).filter(|at| test(*at, &plan.columns[*at])).collect()
        };
        let (grid, records) = (Grid::new(plan.columns.len(), rows), Vec::with_capacity(rows));
        Self {
            batch: Batch { plan, grid, records, repeats: Vec::new(), encoded: None },
            seen: (!is_key_pinned).then(HashMap::new),
            required: those(&|at, column| at < plan.key || !column.nullable),
            handled: those(&|_, column| column.handling != Handling::Plain),
            key: Vec::new(),
            scratch: Vec::new(),
            faults: Vec::new(),
        }
    }

    /// Adds a row for the record at `index`, or rejects that.
    #[inline]
    pub(super) fn push(
        &mut self,
        index: u32,
        record: &impl Encode,
        origin: &dyn Origin,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let row = self.batch.grid.push_row();
        match self.fill(row, record).and_then(|()| self.admit(row, index, origin)) {
            Ok(()) => self.batch.records.push(index),
            Err(Error::BadRecord(reason)) => {
                self.batch.grid.pop_row();
                super::load::reject(outcome, origin, index as usize, reason.to_string());
            }
            Err(error) => return Err(error.at(super::load::place(origin, index as usize))),
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Batch<'p> {
        self.batch
    }

    #[inline]
    fn fill(&mut self, row: usize, record: &impl Encode) -> Result<()> {
        let Self { batch: Batch { plan, grid, .. }, faults, .. } = self;
        faults.clear();
        record.encode(
            &plan.fields,
            #[inline(always)]
            |field, cell| {
                let Some(at) = plan.destinations[field] else { return };
                let TableColumn { name, kind, .. } = &plan.columns[at];
                if holds(*kind, &cell) {
                    return grid.set(row, at, &cell);
                }
                match fit(*kind, cell.borrowed()) {
                    Ok(fitted) => grid.set(row, at, &fitted),
                    Err(misfit) => faults.push((at, misfit.reason(name, &cell.to_string(), *kind))),
                }
            },
        )
    }

    #[inline]
    fn admit(&mut self, row: usize, index: u32, origin: &dyn Origin) -> Result<()> {
        let Self { batch: Batch { plan, grid, .. }, faults, .. } = self;
        for &at in &self.required {
            if grid.cell(row, at).is_null() && faults.iter().all(|(faulty, _)| *faulty != at) {
                let misfit = if at < plan.key { Misfit::MissingKey } else { Misfit::Missing };
                faults.push((at, misfit.reason(&plan.columns[at].name, "", plan.columns[at].kind)));
            }
        }
        self.key.clear();
        for (at, column) in plan.key_columns().iter().enumerate() {
            key::push(&mut self.key, &grid.cell(row, at), column.fold);
        }
        for &at in &self.handled {
            let column = &plan.columns[at];
            if let Err(cause) = handle(column, grid, row, at, &mut self.scratch) {
                let value = quoted(&grid.cell(row, at).to_string());
                faults.push((at, format!("column {}: {value} {cause}", column.name)));
            }
        }
        if !faults.is_empty() {
            faults.sort();
            let reasons: Vec<_> = faults.iter().map(|(_, reason)| reason.as_str()).collect();
            return Err(Error::bad_record(reasons.join("; ")));
        }
        if plan.key == 0 { Ok(()) } else { self.check_key(index, origin) }
    }

    #[inline]
    fn check_key(&mut self, index: u32, origin: &dyn Origin) -> Result<()> {
        let spelt = |bytes: &[u8]| key::texts(bytes).join(", ");
        let Some(seen) = &mut self.seen else {
            let pinned = origin.key(index);
            if pinned == self.key {
                return Ok(());
            }
            let (pinned, now) = (spelt(pinned), spelt(&self.key));
            return Err(Error::failed(format!(
                "the key was pinned as ({pinned}), and is now ({now})"
            ))
            .with_hint(
                "a processor must leave the key as it is, unless the source names a key of its own",
            ));
        };
        match seen.insert(self.key.clone(), index) {
            Some(earlier) if earlier == index => {
                let (table, key) = (&self.batch.plan.table.name, spelt(&self.key));
                Err(Error::bad_record(format!("it has two rows for {table} with the key ({key})")))
            }
            earlier => {
                self.batch.repeats.extend(earlier.map(|earlier| (index, earlier)));
                Ok(())
            }
        }
    }
}

/// Does what the column's [`Handling`] asks for. The error says what is wrong with the value.
#[inline(always)]
pub(super) fn handle(
    column: &TableColumn,
    grid: &mut Grid,
    row: usize,
    at: usize,
    scratch: &mut Vec<u8>,
) -> Result<(), &'static str> {
    const FLOAT_HOLDS: ColumnType = ColumnType::Decimal { bounds: None, significant: Some(15) };
    let cell = grid.cell(row, at);
    scratch.clear();
    match (column.handling, &cell) {
        (Handling::NoNul | Handling::Respelt, Cell::Text(text)) => {
            let has_nul = memchr::memchr(0, text.as_bytes()).is_some();
            return if has_nul {
                Err("has a NUL character, which PostgreSQL cannot store")
            } else {
                Ok(())
            };
        }
        (Handling::NoNan | Handling::Untyped, Cell::Float(float)) if float.is_nan() => {
            return Err("would be stored as NULL by SQLite");
        }
        (Handling::NumberLike, Cell::Text(text)) if is_changed_as_number(text) => {
            return Err(
                "would be stored as a number by SQLite, since the column's type is not TEXT",
            );
        }
        (Handling::Numeric, Cell::LongDecimal(digits)) if digits.len() > NUMERIC_DIGITS => {
            return Err("has more digits than PostgreSQL keeps");
        }
        (_, Cell::Null) => return Ok(()),
        (Handling::Shortest, _) => {
            Digits::of(&cell).unwrap_or_default().to_cell(0).write_text(scratch);
        }
        (Handling::Spelt | Handling::NoNul | Handling::Respelt, _) => cell.write_text(scratch),
        (Handling::Untyped, Cell::Decimal(_) | Cell::LongDecimal(_))
            if fit(FLOAT_HOLDS, cell.borrowed()).is_err() =>
        {
            cell.write_text(scratch);
        }
        _ => return Ok(()),
    }
    grid.set(row, at, &Cell::text(str::from_utf8(scratch).map_err(|_| "is not text")?));
    Ok(())
}

/// Whether SQLite's numeric affinity takes the text for a number that it spells differently.
fn is_changed_as_number(text: &str) -> bool {
    let bare = text.trim_matches(|letter: char| letter.is_ascii_whitespace() || letter == '\x0b');
    let Ok(float) = bare.parse::<f64>() else { return false };
    if !bare.bytes().any(|byte| byte.is_ascii_digit()) {
        return false;
    }
    let float = Cell::Float(float);
    let stored = match bare.parse() {
        Ok(whole) => Cell::Integer(whole),
        Err(_) if bare.len() > 15 => return true,
        Err(_) => as_kind(ColumnType::INTEGER, &float),
    };
    stored.to_string() != text
}
