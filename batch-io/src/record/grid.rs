//! The values of many records, in a few allocations.

use std::{borrow::Cow, ops::Range, sync::Arc};

use crate::{Cell, Decimal};

/// Rows of equal width.
#[derive(Debug, Default)]
pub(crate) struct Grid {
    width: usize,
    rows: usize,
    slots: Vec<Slot>,
    /// The records as their source has them. Most text values are a span of that.
    raw: Arc<String>,
    text: String,
    bytes: Vec<u8>,
}

/// A [`Cell`] in 16 bytes, with its text or bytes kept apart.
#[derive(Debug, Clone, Copy)]
enum Slot {
    Null,
    Boolean(bool),
    Integer(i64),
    Decimal(u8, i64),
    LongDecimal(u32, usize),
    Float(f64),
    Text(u32, usize),
    Raw(u32, usize),
    Bytes(u32, usize),
    Date(i32),
    Timestamp(i64),
    Instant(i64),
}

#[inline]
fn span(length: u32, start: usize) -> Range<usize> {
    start..start + length as usize
}

impl Grid {
    /// An empty grid with room for `rows` rows.
    pub(crate) fn new(width: usize, rows: usize) -> Self {
        Self { width, slots: Vec::with_capacity(width * rows), ..Self::default() }
    }

    /// Gives the grid the text that [`Self::set_from_raw`] has referred to.
    pub(crate) fn with_raw(self, raw: Arc<String>) -> Self {
        Self { raw, ..self }
    }

    pub(crate) fn width(&self) -> usize {
        self.width
    }

    /// The number of rows.
    pub(crate) fn len(&self) -> usize {
        self.rows
    }

    /// About how much memory the values take.
    #[cfg(any(feature = "database", feature = "parquet"))]
    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.slots[..]) + self.raw.len() + self.text.len() + self.bytes.len()
    }

    /// Adds a row of NULLs, and returns its number.
    #[inline]
    pub(crate) fn push_row(&mut self) -> usize {
        self.slots.resize(self.slots.len() + self.width, Slot::Null);
        self.rows += 1;
        self.rows - 1
    }

    /// Takes the last row away again.
    pub(crate) fn pop_row(&mut self) {
        self.rows -= 1;
        self.slots.truncate(self.rows * self.width);
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, row: usize, column: usize, cell: &Cell<'_>) {
        let length = |length| u32::try_from(length).expect("no database takes a value of 4 GB");
        let mut text = |text: &str| {
            self.text.push_str(text);
            self.text.len() - text.len()
        };
        self.slots[row * self.width + column] = match cell {
            Cell::Null => Slot::Null,
            Cell::Boolean(truth) => Slot::Boolean(*truth),
            Cell::Integer(number) => Slot::Integer(*number),
            Cell::Decimal(decimal) => Slot::Decimal(decimal.scale, decimal.units),
            Cell::LongDecimal(digits) => Slot::LongDecimal(length(digits.len()), text(digits)),
            Cell::Float(float) => Slot::Float(*float),
            Cell::Text(value) => Slot::Text(length(value.len()), text(value)),
            Cell::Bytes(bytes) => {
                self.bytes.extend_from_slice(bytes);
                Slot::Bytes(length(bytes.len()), self.bytes.len() - bytes.len())
            }
            Cell::Date(days) => Slot::Date(*days),
            Cell::Timestamp(micros) => Slot::Timestamp(*micros),
            Cell::Instant(micros) => Slot::Instant(*micros),
        };
    }

    /// Like [`Self::set`], but copies no text that is part of `record`, which is going to be at
    /// `start` in the grid's [raw text](Self::with_raw).
    #[inline(always)]
    pub(crate) fn set_from_raw(
        &mut self,
        (row, column): (usize, usize),
        cell: &Cell<'_>,
        (record, start): (&str, usize),
    ) {
        if let Cell::Text(text) = cell {
            let offset = text.as_ptr().addr().wrapping_sub(record.as_ptr().addr());
            if offset < record.len() {
                self.slots[row * self.width + column] =
                    Slot::Raw(text.len() as u32, start + offset);
                return;
            }
        }
        self.set(row, column, cell);
    }

    #[inline(always)]
    pub(crate) fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        match self.slots[row * self.width + column] {
            Slot::Null => Cell::Null,
            Slot::Boolean(truth) => Cell::Boolean(truth),
            Slot::Integer(number) => Cell::Integer(number),
            Slot::Decimal(scale, units) => Cell::Decimal(Decimal::new(units, scale)),
            Slot::LongDecimal(length, start) => {
                Cell::LongDecimal(Cow::Borrowed(&self.text[span(length, start)]))
            }
            Slot::Float(float) => Cell::Float(float),
            Slot::Text(length, start) => Cell::text(&self.text[span(length, start)]),
            Slot::Raw(length, start) => Cell::text(&self.raw[span(length, start)]),
            Slot::Bytes(length, start) => {
                Cell::Bytes(Cow::Borrowed(&self.bytes[span(length, start)]))
            }
            Slot::Date(days) => Cell::Date(days),
            Slot::Timestamp(micros) => Cell::Timestamp(micros),
            Slot::Instant(micros) => Cell::Instant(micros),
        }
    }
}

/// What mappings and tables do with a grid.
#[cfg(feature = "database")]
impl Grid {
    /// An empty grid that starts with a copy of this one's text and bytes, for [`Self::push_from`].
    pub(super) fn sharing(&self, width: usize, rows: usize) -> Self {
        let (raw, text, bytes) = (Arc::clone(&self.raw), self.text.clone(), self.bytes.clone());
        Self { raw, text, bytes, ..Self::new(width, rows) }
    }

    /// Appends values of the grid that this one is [`Self::sharing`] with.
    #[inline(always)]
    pub(super) fn push_from(&mut self, shared: &Self, row: usize, columns: &[usize]) {
        let row = &shared.slots[row * shared.width..][..shared.width];
        self.slots.extend(columns.iter().map(|column| row[*column]));
    }

    /// Appends a row of NULLs, and lets `fill` set them as row 0, from the column that it is given.
    /// If `fill` fails, the row is removed again.
    #[inline(always)]
    pub(super) fn push_with<E>(
        &mut self,
        fill: impl FnOnce(&mut Self, usize) -> Result<(), E>,
    ) -> Result<(), E> {
        let start = self.slots.len();
        self.slots.resize(start + self.width, Slot::Null);
        fill(self, start).inspect_err(|_| self.slots.truncate(start))
    }

    /// The length of a value that is text or bytes, and 0 for any other.
    pub(crate) fn length(&self, row: usize, column: usize) -> usize {
        match self.slots[row * self.width + column] {
            Slot::Text(length, _) | Slot::Raw(length, _) | Slot::Bytes(length, _) => {
                length as usize
            }
            _ => 0,
        }
    }

    /// Takes all rows away.
    pub(crate) fn clear(&mut self) {
        self.rows = 0;
        self.slots.clear();
        self.text.clear();
        self.bytes.clear();
    }

    /// Keeps the rows for which `kept` says so.
    pub(crate) fn retain(&mut self, kept: &[bool]) {
        self.rows = 0;
        for row in (0..kept.len()).filter(|row| kept[*row]) {
            self.slots
                .copy_within(row * self.width..(row + 1) * self.width, self.rows * self.width);
            self.rows += 1;
        }
        self.slots.truncate(self.rows * self.width);
    }

    /// Whether any text that the grid has held contains a NUL character.
    pub(crate) fn has_nul(&self) -> bool {
        [&self.text, &self.raw].iter().any(|text| memchr::memchr(0, text.as_bytes()).is_some())
    }

    /// Counts the rows that have been appended a value at a time.
    pub(super) fn counted(self) -> Self {
        Self { rows: self.slots.len().checked_div(self.width).unwrap_or(0), ..self }
    }

    /// Appends a value, where rows are filled from left to right.
    #[inline(always)]
    pub(super) fn push(&mut self, cell: &Cell<'_>) {
        self.slots.push(Slot::Null);
        self.set(0, self.slots.len() - 1, cell);
    }
}
