//! Rows as a Parquet file, with the narrowest types that hold all of their values.

use std::{
    fs::File,
    io::Write,
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc::Receiver},
};

use arrow_schema::Schema;
use batch_core::{
    Error, Result,
    schema::{ColumnType, Field},
};
use parquet::{
    arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves},
    basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical},
    errors::ParquetError,
    file::{properties::WriterProperties, writer::SerializedFileWriter},
    schema::types::Type,
};

use super::array::{self, SHORT_DIGITS};
use crate::{
    format::{
        Encoder, PartEncoder, PartedFile, SpooledRecords, Spooling, Survey, WriteFormat, Writer,
        parts::cannot_write, relay::relay,
    },
    record::Grid,
};

/// About how many bytes of values make a row group.
const GROUP_BYTES: usize = 16 << 20;
/// About how many bytes of values are encoded at a time.
const BATCH_BYTES: usize = 256 << 10;
/// A column whose distinct values take more than this gains little from a dictionary, which is slow.
const DICTIONARY_BYTES: usize = 32 << 10;
/// The most digits that other readers take in a decimal.
const MOST_DIGITS: u16 = 38;

/// Spools records that come in chunks, and encodes row groups side by side in a single pass.
pub(super) struct ParquetWriter(pub(super) Spooling);

impl Writer for ParquetWriter {
    fn name(&self) -> String {
        self.0.name()
    }

    fn encoder(&self, columns: &[String], fields: &[Field]) -> Result<Encoder> {
        self.0.encoder(columns, fields)
    }

    fn converter(&self) -> Option<&dyn WriteFormat> {
        self.0.converter()
    }

    fn has_parts(&self) -> bool {
        true
    }

    fn column_type(&self, values: &Survey) -> ColumnType {
        column_type(values)
    }

    fn parted(&self, fields: Vec<Field>) -> Result<Box<dyn PartedFile + '_>> {
        Ok(Box::new(ParquetFile::new(fields).map_err(failed)?))
    }
}

fn failed(error: ParquetError) -> Error {
    Error::failed(format!("cannot write Parquet: {error}"))
}

/// Writes spooled records in two passes. The first finds the types.
pub(super) fn write(rows: &SpooledRecords<'_>, mut out: &File) -> Result<()> {
    let mut surveys: Vec<_> = rows.fields().iter().map(|field| Survey::new(field.kind)).collect();
    rows.for_each(|cells| {
        surveys.iter_mut().zip(cells).for_each(|(survey, cell)| survey.observe(cell));
        Ok(())
    })?;
    let typed = |(field, survey): (&Field, _)| Field { kind: column_type(survey), ..field.clone() };
    let fields = rows.fields().iter().zip(&surveys).map(typed).collect();
    let (file, width) = (ParquetFile::new(fields).map_err(failed)?, surveys.len());
    let gather = |send: &dyn Fn(Grid) -> bool| {
        let mut batch = Grid::new(width, 0);
        rows.for_each(|cells| {
            let row = batch.push_row();
            cells.iter().enumerate().for_each(|(at, cell)| batch.set(row, at, cell));
            if batch.bytes() >= BATCH_BYTES
                && !send(mem::replace(&mut batch, Grid::new(width, row)))
            {
                return Err(Error::failed("a row group was not written"));
            }
            Ok(())
        })?;
        Ok(send(batch))
    };
    let encode = |batches: Receiver<Grid>| {
        let (mut group, mut bytes) = (file.encoder()?, 0);
        for batch in batches {
            group.push(&batch)?;
            bytes += batch.bytes();
            if bytes >= GROUP_BYTES {
                bytes = 0;
                group.append(&mut out)?;
            }
        }
        if bytes > 0 { group.append(&mut out) } else { Ok(()) }
    };
    relay(gather, encode)?;
    file.finish(&mut out)
}

/// A decimal has one scale for the whole file. One with too many digits becomes text.
fn column_type(values: &Survey) -> ColumnType {
    let (whole, scale) = values.digits();
    let holds_all = |precision: &u16| whole + scale <= i64::from(*precision);
    match (values.family(), [SHORT_DIGITS, MOST_DIGITS].into_iter().find(holds_all)) {
        (ColumnType::DECIMAL, Some(precision)) => {
            ColumnType::Decimal { bounds: Some((precision, scale as i16)), significant: None }
        }
        (ColumnType::DECIMAL, None) => ColumnType::TEXT,
        (other, _) => other,
    }
}

fn describe(field: &Field) -> Result<Type, ParquetError> {
    let of = |physical, logical| {
        let builder = Type::primitive_type_builder(&field.name, physical);
        builder.with_repetition(Repetition::OPTIONAL).with_logical_type(logical)
    };
    let moment =
        |is_utc| of(Physical::INT64, Some(LogicalType::timestamp(is_utc, TimeUnit::MICROS)));
    match field.kind {
        ColumnType::Boolean => of(Physical::BOOLEAN, None),
        ColumnType::Integer { .. } => of(Physical::INT64, None),
        ColumnType::Float { .. } => of(Physical::DOUBLE, None),
        ColumnType::Decimal { bounds, .. } => {
            let (precision, scale) = bounds.unwrap_or((MOST_DIGITS, 0));
            let (physical, length) = match precision {
                SHORT_DIGITS => (Physical::INT64, -1),
                _ => (Physical::FIXED_LEN_BYTE_ARRAY, 16),
            };
            let (precision, scale) = (precision.into(), scale.into());
            let decimal = of(physical, Some(LogicalType::decimal(scale, precision)));
            decimal.with_length(length).with_precision(precision).with_scale(scale)
        }
        ColumnType::Date => of(Physical::INT32, Some(LogicalType::Date)),
        ColumnType::Timestamp { .. } => moment(false),
        ColumnType::Instant { .. } => moment(true),
        ColumnType::Bytes => of(Physical::BYTE_ARRAY, None),
        ColumnType::Uuid => {
            of(Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)).with_length(16)
        }
        ColumnType::Json => of(Physical::BYTE_ARRAY, Some(LogicalType::Json)),
        ColumnType::Text { .. } | ColumnType::Any => {
            of(Physical::BYTE_ARRAY, Some(LogicalType::String))
        }
    }
    .build()
}

struct ParquetFile {
    fields: Vec<Field>,
    /// The types of the arrays in which values are handed to the column writers.
    arrays: Arc<Schema>,
    groups: ArrowRowGroupWriterFactory,
    /// Writes to a buffer, which is emptied after each row group.
    writer: Mutex<SerializedFileWriter<Vec<u8>>>,
}

impl ParquetFile {
    fn new(fields: Vec<Field>) -> Result<Self, ParquetError> {
        let columns = fields.iter().map(|field| describe(field).map(Arc::new));
        let schema = Type::group_type_builder("schema");
        let schema = schema.with_fields(columns.collect::<Result<_, _>>()?).build()?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_created_by(super::WRITER.to_owned());
        let writer =
            SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties.build()))?;
        let arrays = Arc::new(Schema::new(Vec::from_iter(fields.iter().map(array::field))));
        let groups = ArrowRowGroupWriterFactory::try_new(&writer, Arc::clone(&arrays))?;
        Ok(Self { fields, arrays, groups, writer: Mutex::new(writer) })
    }

    fn writer(&self) -> MutexGuard<'_, SerializedFileWriter<Vec<u8>>> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A row group's number matters only to encryption.
    fn column_writers(&self) -> Result<Vec<ArrowColumnWriter>> {
        self.groups.create_column_writers(0).map_err(failed)
    }

    fn append_group(&self, columns: Vec<ArrowColumnWriter>) -> Result<(), ParquetError> {
        let mut writer = self.writer();
        let mut group = writer.next_row_group()?;
        for column in columns {
            column.close()?.append_to_row_group(&mut group)?;
        }
        group.close().map(drop)
    }

    fn drain(&self, out: &mut dyn Write) -> Result<()> {
        let mut writer = self.writer();
        writer.flush().and_then(|()| out.write_all(writer.inner())).map_err(cannot_write)?;
        writer.inner_mut().clear();
        Ok(())
    }
}

impl PartedFile for ParquetFile {
    fn encoder(&self) -> Result<Box<dyn PartEncoder + '_>> {
        Ok(Box::new(RowGroup { file: self, columns: self.column_writers()? }))
    }

    fn finish(&self, out: &mut dyn Write) -> Result<()> {
        self.writer().finish().map_err(failed)?;
        self.drain(out)
    }
}

struct RowGroup<'a> {
    file: &'a ParquetFile,
    columns: Vec<ArrowColumnWriter>,
}

impl PartEncoder for RowGroup<'_> {
    fn push(&mut self, rows: &Grid) -> Result<()> {
        for (at, column) in self.columns.iter_mut().enumerate() {
            let array = array::of_column(rows, at, self.file.fields[at].kind)?;
            let leaves = compute_leaves(self.file.arrays.field(at), &array).map_err(failed)?;
            leaves.iter().try_for_each(|leaf| column.write(leaf)).map_err(failed)?;
        }
        Ok(())
    }

    fn append(&mut self, out: &mut dyn Write) -> Result<()> {
        let columns = mem::replace(&mut self.columns, self.file.column_writers()?);
        self.file.append_group(columns).map_err(failed)?;
        self.file.drain(out)
    }
}
