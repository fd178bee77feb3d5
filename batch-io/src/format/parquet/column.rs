//! The values that one column has in a batch of rows.

use parquet::{
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::{ByteArray, DataType, FixedLenByteArray, Int96},
    errors::ParquetError,
};

use super::{
    BATCH_BYTES,
    meaning::{Meaning, NANOS, timestamp},
};
use crate::Cell;

pub(super) struct Column {
    meaning: Meaning,
    /// Its definition levels. Unless it is nested, 0 for each row that is NULL; none if no row can be.
    levels: Vec<i16>,
    /// Those that are not NULL.
    values: Values,
    taken: usize,
}

enum Values {
    Booleans(Vec<bool>),
    Narrow(Vec<i32>),
    Wide(Vec<i64>),
    Moments(Vec<Int96>),
    Floats(Vec<f32>),
    Doubles(Vec<f64>),
    Arrays(Vec<ByteArray>),
    /// Strings one after another, and where each starts or ends.
    Texts(String, Vec<usize>),
    Fixed(Vec<FixedLenByteArray>),
    Cells(Vec<Cell<'static>>),
}

impl Values {
    /// Joined strings are checked for UTF-8 in one go. Those from a dictionary may be too long for that.
    fn of_arrays(arrays: Vec<ByteArray>, meaning: Meaning) -> Self {
        let length = arrays.iter().map(ByteArray::len).sum();
        if !matches!(meaning, Meaning::Text | Meaning::MaybeText) || length > BATCH_BYTES {
            return Self::Arrays(arrays);
        }
        let (mut joined, mut ends) = (Vec::with_capacity(length), vec![0]);
        ends.extend(arrays.iter().map(|array| {
            joined.extend_from_slice(array.data());
            joined.len()
        }));
        simdutf8::basic::from_utf8(&joined)
            .map_or(Self::Arrays(arrays), |text| Self::Texts(text.to_owned(), ends))
    }
}

impl Column {
    pub(super) fn read(
        reader: &mut ColumnReader,
        meaning: Meaning,
        rows: usize,
        repetitions: Option<&mut Vec<i16>>,
    ) -> Result<Self, ParquetError> {
        fn read<T: DataType>(
            reader: &mut ColumnReaderImpl<T>,
            (rows, levels, repetitions): (usize, &mut Vec<i16>, Option<&mut Vec<i16>>),
        ) -> Result<Vec<T::T>, ParquetError> {
            let mut values = Vec::with_capacity(rows);
            reader.read_records(rows, Some(levels), repetitions, &mut values).map(|_| values)
        }
        let mut levels = Vec::new();
        let batch = (rows, &mut levels, repetitions);
        let values = match reader {
            ColumnReader::BoolColumnReader(it) => Values::Booleans(read(it, batch)?),
            ColumnReader::Int32ColumnReader(it) => Values::Narrow(read(it, batch)?),
            ColumnReader::Int64ColumnReader(it) => Values::Wide(read(it, batch)?),
            ColumnReader::Int96ColumnReader(it) => Values::Moments(read(it, batch)?),
            ColumnReader::FloatColumnReader(it) => Values::Floats(read(it, batch)?),
            ColumnReader::DoubleColumnReader(it) => Values::Doubles(read(it, batch)?),
            ColumnReader::ByteArrayColumnReader(it) => Values::of_arrays(read(it, batch)?, meaning),
            ColumnReader::FixedLenByteArrayColumnReader(it) => Values::Fixed(read(it, batch)?),
        };
        Ok(Self { meaning, levels, values, taken: 0 })
    }

    pub(super) fn of_documents(cells: Vec<Cell<'static>>) -> Self {
        Self { meaning: Meaning::Json, levels: Vec::new(), values: Values::Cells(cells), taken: 0 }
    }

    /// Hands on the value of the next row, unless it is missing or not what the column means.
    #[inline(always)]
    pub(super) fn take(&mut self, row: usize, then: impl FnOnce(&Cell<'_>)) -> Option<()> {
        self.take_value(self.levels.get(row) == Some(&0), then)
    }

    pub(super) fn level(&self, at: usize) -> i16 {
        self.levels.get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub(super) fn take_value(&mut self, is_null: bool, then: impl FnOnce(&Cell<'_>)) -> Option<()> {
        let (at, meaning) = (self.taken, self.meaning);
        self.taken += usize::from(!is_null);
        let cell = match &self.values {
            _ if is_null => Some(Cell::Null),
            Values::Booleans(all) => Some(Cell::Boolean(*all.get(at)?)),
            Values::Narrow(all) if meaning == Meaning::Unsigned => {
                Some(Cell::Integer((*all.get(at)? as u32).into()))
            }
            Values::Narrow(all) => meaning.of_integer((*all.get(at)?).into()),
            Values::Wide(all) => meaning.of_integer(*all.get(at)?),
            Values::Moments(all) => moment(all.get(at)?),
            Values::Floats(all) => Some(Cell::from_f32(*all.get(at)?)),
            Values::Doubles(all) => Some(Cell::Float(*all.get(at)?)),
            Values::Arrays(all) => meaning.of_bytes(all.get(at)?.data()),
            Values::Texts(all, ends) => Some(Cell::text(all.get(ends[at]..*ends.get(at + 1)?)?)),
            Values::Fixed(all) => meaning.of_bytes(all.get(at)?.data()),
            Values::Cells(all) => Some(all.get(at)?.borrowed()),
        };
        cell.as_ref().map(then)
    }
}

fn moment(packed: &Int96) -> Option<Cell<'static>> {
    let &[low, high, julian_day] = packed.data() else { return None };
    let days = i128::from(julian_day as i32) - 2_440_588;
    timestamp(days * 86_400 * NANOS + i128::from(i64::from(high) << 32 | i64::from(low)), false)
}
