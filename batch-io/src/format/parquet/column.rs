//! The values of a column that is not nested.

use parquet::{
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::{ByteArray, DataType, FixedLenByteArray, Int96},
    errors::ParquetError,
};

use super::meaning::{Meaning, NANOS, timestamp};
use crate::Cell;

/// A column of one row group, and its last batch.
pub(super) struct Column {
    reader: ColumnReader,
    meaning: Meaning,
    /// For each row, 0 if it is NULL; none if no row can be.
    levels: Vec<i16>,
    booleans: Vec<bool>,
    narrow: Vec<i32>,
    wide: Vec<i64>,
    moments: Vec<Int96>,
    floats: Vec<f32>,
    doubles: Vec<f64>,
    arrays: Vec<ByteArray>,
    fixed: Vec<FixedLenByteArray>,
}

impl Column {
    pub(super) fn new(reader: ColumnReader, meaning: Meaning) -> Self {
        Self {
            reader,
            meaning,
            levels: Vec::new(),
            booleans: Vec::new(),
            narrow: Vec::new(),
            wide: Vec::new(),
            moments: Vec::new(),
            floats: Vec::new(),
            doubles: Vec::new(),
            arrays: Vec::new(),
            fixed: Vec::new(),
        }
    }

    pub(super) fn read(&mut self, rows: usize) -> Result<(), ParquetError> {
        fn read<T: DataType>(
            reader: &mut ColumnReaderImpl<T>,
            (rows, levels): (usize, &mut Vec<i16>),
            values: &mut Vec<T::T>,
        ) -> Result<(), ParquetError> {
            levels.clear();
            values.clear();
            reader.read_records(rows, Some(levels), None, values).map(drop)
        }
        let batch = (rows, &mut self.levels);
        match &mut self.reader {
            ColumnReader::BoolColumnReader(reader) => read(reader, batch, &mut self.booleans),
            ColumnReader::Int32ColumnReader(reader) => read(reader, batch, &mut self.narrow),
            ColumnReader::Int64ColumnReader(reader) => read(reader, batch, &mut self.wide),
            ColumnReader::Int96ColumnReader(reader) => read(reader, batch, &mut self.moments),
            ColumnReader::FloatColumnReader(reader) => read(reader, batch, &mut self.floats),
            ColumnReader::DoubleColumnReader(reader) => read(reader, batch, &mut self.doubles),
            ColumnReader::ByteArrayColumnReader(reader) => read(reader, batch, &mut self.arrays),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                read(reader, batch, &mut self.fixed)
            }
        }
    }

    /// The last batch, unless one of its values is not what the column means.
    pub(super) fn cells(&self, rows: usize) -> Option<Vec<Cell<'_>>> {
        let meaning = self.meaning;
        match self.reader {
            ColumnReader::BoolColumnReader(_) => {
                self.spread(rows, &self.booleans, |it| Some(Cell::Boolean(*it)))
            }
            ColumnReader::Int32ColumnReader(_) => self.spread(rows, &self.narrow, |it| {
                meaning.of_integer(if meaning == Meaning::Unsigned {
                    (*it as u32).into()
                } else {
                    (*it).into()
                })
            }),
            ColumnReader::Int64ColumnReader(_) => {
                self.spread(rows, &self.wide, |it| meaning.of_integer(*it))
            }
            ColumnReader::Int96ColumnReader(_) => self.spread(rows, &self.moments, |it| {
                let &[low, high, julian_day] = it.data() else { return None };
                let days = i128::from(julian_day as i32) - 2_440_588;
                timestamp(
                    days * 86_400 * NANOS + i128::from(i64::from(high) << 32 | i64::from(low)),
                    false,
                )
            }),
            ColumnReader::FloatColumnReader(_) => {
                self.spread(rows, &self.floats, |it| Some(Cell::from_f32(*it)))
            }
            ColumnReader::DoubleColumnReader(_) => {
                self.spread(rows, &self.doubles, |it| Some(Cell::Float(*it)))
            }
            ColumnReader::ByteArrayColumnReader(_) => {
                self.spread(rows, &self.arrays, |it| meaning.of_bytes(it.data()))
            }
            ColumnReader::FixedLenByteArrayColumnReader(_) => {
                self.spread(rows, &self.fixed, |it| meaning.of_bytes(it.data()))
            }
        }
    }

    /// Puts NULLs between the values.
    #[inline(always)]
    fn spread<'a, T>(
        &self,
        rows: usize,
        values: &'a [T],
        cell: impl Fn(&'a T) -> Option<Cell<'a>>,
    ) -> Option<Vec<Cell<'a>>> {
        let (mut cells, mut values) = (Vec::with_capacity(rows), values.iter());
        for row in 0..rows {
            cells.push(if self.levels.get(row) == Some(&0) {
                Cell::Null
            } else {
                cell(values.next()?)?
            });
        }
        Some(cells)
    }
}
