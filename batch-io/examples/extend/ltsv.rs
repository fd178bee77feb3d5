//! A format: labelled tab-separated values, with lines such as `id:7<TAB>name:Ada`.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Write},
};

use batch_core::{
    Context, Error, Result,
    schema::{ColumnType, Field},
};
use batch_io::{Cell, ReadFormat, RecordBuffer, SpooledRecords, ValueCheck, WriteFormat};

/// Reads the values that have these labels, as text. A label that a line lacks is NULL.
pub(crate) struct LtsvReader(pub(crate) &'static [&'static str]);

impl ReadFormat for LtsvReader {
    fn name(&self) -> String {
        format!("ltsv, labels {}", self.0.join(","))
    }

    fn read(&self, cx: &Context, file: File) -> Result<RecordBuffer> {
        let field = |label: &&str| Field { name: (*label).to_owned(), kind: ColumnType::TEXT };
        let mut records = RecordBuffer::new(cx, &self.0.iter().map(field).collect::<Vec<_>>())?;
        for line in BufReader::new(file).lines() {
            cx.stop.check()?;
            let line = line.map_err(failed)?;
            let value = |label: &&str| {
                line.split('\t').find_map(|pair| pair.strip_prefix(label)?.strip_prefix(':'))
            };
            records.push(self.0.iter().map(|label| value(label).map_or(Cell::Null, Cell::text)))?;
        }
        Ok(records)
    }
}

/// Writes each value that is not NULL, with its field's name as the label.
pub(crate) struct LtsvWriter;

impl WriteFormat for LtsvWriter {
    fn name(&self) -> String {
        "ltsv".to_owned()
    }

    fn write(&self, records: &SpooledRecords<'_>, out: &File) -> Result<()> {
        let mut out = BufWriter::new(out);
        records.for_each(|cells| {
            let values = records.fields().iter().zip(cells).filter(|(_, cell)| !cell.is_null());
            let pairs: Vec<_> =
                values.map(|(field, cell)| format!("{}:{cell}", field.name)).collect();
            writeln!(out, "{}", pairs.join("\t")).map_err(failed)
        })?;
        out.flush().map_err(failed)
    }

    fn value_check(&self) -> Option<ValueCheck> {
        Some(|cell| match cell {
            Cell::Text(text) if text.contains(['\t', '\r', '\n']) => Err("has a tab or a line end"),
            _ => Ok(()),
        })
    }
}

fn failed(error: io::Error) -> Error {
    Error::failed(format!("LTSV: {error}")).with_source(error)
}
