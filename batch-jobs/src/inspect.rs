//! Finding the options with which a job could load files like a given one.

use std::path::{Path, PathBuf};

use batch_core::{
    Context, Error, Result, Target, Template,
    connector::{Input, Pinned, Requirements},
    ledger::Manifest,
    schema::{ColumnType, Field},
};
use batch_io::{Files, IfMissing, ReadOptions, Records, Row, Tables, without_column};

use crate::{
    app::App,
    options::{ReadSpec, TableSpec},
    paths::{absolute, make_absolute},
};

/// What a file and its table turned out to be.
#[non_exhaustive]
pub struct Inspection {
    /// The file's absolute path.
    pub path: PathBuf,
    /// The table that was given, or one named after the file.
    pub table: String,
    /// Whether the table exists.
    pub table_exists: bool,
    /// The key that was given, the table's primary key, or a guess. It is empty if none fits.
    pub key: Vec<String>,
    /// The options that were given, and the spellings that the file has settled.
    pub reading: ReadSpec,
    /// The file's fields, its number of records, and notes on how it was read.
    pub manifest: Manifest,
    /// How many of the file's records are bad.
    pub rejected: u64,
    /// The fields for which the existing table has no column.
    pub extra_fields: Vec<String>,
}

impl Inspection {
    /// Reads `file` whole and looks at its table. Changes nothing.
    pub fn of(
        app: &App,
        file: &Path,
        table: Option<String>,
        key: Option<&[String]>,
        mut reading: ReadSpec,
    ) -> Result<Self> {
        let path = absolute(file)?;
        make_absolute(&mut reading.layout)?;
        let table = table.unwrap_or_else(|| table_name(&path));
        let work = tempfile::tempdir()
            .map_err(|error| Error::failed(format!("cannot make a temporary folder: {error}")))?;
        let cx = Context::detached(work.path().join("work"));
        let target = app.database.upsert(Template::literal(&table)).create();
        let target = key.iter().fold(target, |target, key| target.key(*key));
        let requirements = Target::<Row>::requirements(&target, &cx)?;
        let columns: Vec<_> =
            requirements.columns.iter().map(|column| column.name.clone()).collect();
        let records = Records::<Row>::from_files(Files::at(&path).if_missing(IfMissing::Refuse))
            .with_options(reading.options(&TableSpec::default())?);
        let pin = |key: &[String]| {
            let requirements = Requirements { key: key.to_vec(), ..requirements.clone() };
            Ok((key.to_vec(), records.pin(&cx, &requirements)?.expect("a missing file is refused")))
        };
        let (key, Pinned { manifest, findings, .. }) = match key {
            Some(_) => pin(&requirements.key)?,
            None => find_key(pin, &requirements)?,
        };
        let found = ReadOptions::found_in(&manifest)?.spelling;
        reading.decimal_mark = reading.decimal_mark.or(found.decimal_mark);
        reading.date_format = reading.date_format.or(found.date_format);
        let (table_exists, rejected) = (!columns.is_empty(), findings.rejected());
        let extra_fields = match table_exists {
            true => without_column(&names(&manifest.fields), &columns)?,
            false => Vec::new(),
        };
        Ok(Self { path, table, table_exists, key, reading, manifest, rejected, extra_fields })
    }
}

/// The table's key if the file has its fields. For a new table, `id` or the first field if no two
/// records share it. `pin` reads the file with a key.
fn find_key(
    pin: impl Fn(&[String]) -> Result<(Vec<String>, Pinned)>,
    table: &Requirements,
) -> Result<(Vec<String>, Pinned)> {
    let keyless = pin(&[])?;
    let fields = &keyless.1.manifest.fields;
    if !table.columns.is_empty() {
        let has_key = without_column(&table.key, &names(fields))?.is_empty();
        return if has_key { pin(&table.key) } else { Ok(keyless) };
    }
    // Any other column that has no repeats in one file is likely to have some in the next.
    let guess =
        fields.iter().find(|field| field.name.eq_ignore_ascii_case("id")).or(fields.first());
    let guess = guess.filter(|field| [ColumnType::INTEGER, ColumnType::TEXT].contains(&field.kind));
    let keyed = guess.map(|field| pin(std::slice::from_ref(&field.name))).transpose()?;
    let rejected = keyless.1.findings.rejected();
    Ok(keyed.filter(|(_, pinned)| pinned.findings.rejected() == rejected).unwrap_or(keyless))
}

fn names(fields: &[Field]) -> Vec<String> {
    fields.iter().map(|field| field.name.clone()).collect()
}

/// The file's name without its date or number, which the next file will not share.
fn table_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let stem = name.split('.').next().unwrap_or_default();
    let words = stem.split(|letter: char| !letter.is_alphanumeric());
    let words: Vec<_> = words.filter(|word| word.contains(char::is_alphabetic)).collect();
    if words.is_empty() { "records".into() } else { words.join("_") }
}
