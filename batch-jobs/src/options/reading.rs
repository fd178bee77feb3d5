//! How files are read.

use std::{collections::BTreeMap, num::NonZeroU64, path::PathBuf};

use batch_core::{Error, Result};
use batch_io::{
    CsvOptions, FieldType, Files, FixedOptions, Format, FormatOptions, Header, Order, Pin, Quotes,
    ReadOptions, RecordLayout, SpellingOptions, XlsxOptions,
};
use chrono_tz::Tz;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use super::{
    TableSpec, schema,
    values::{Texts, TimeSpan},
};

/// How files are read.
#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReadSpec {
    /// csv, fixed, jsonl, json, xml, xlsx or parquet [default: by the files' names and first bytes]
    #[schemars(schema_with = "schema::choice::<Format>")]
    pub format: Option<Format>,
    /// What separates fields [default: a comma, semicolon, tab or bar]
    pub delimiter: Option<char>,
    /// How a quote is written inside quotes; none makes quotes ordinary text [default: doubled]
    #[schemars(schema_with = "schema::choice::<Quotes>")]
    pub quotes: Option<Quotes>,
    /// Such as windows-1252 [default: UTF-8, or what a byte order mark says]
    pub encoding: Option<String>,
    /// The member of a zip archive, by its name or a glob [default: the only one]
    pub member: Option<String>,
    /// The sheet of a workbook, by its name or number [default: the first that is not empty]
    pub sheet: Option<String>,
    /// Where the records are: data.items in JSON, order/line in XML
    pub record_path: Option<String>,
    /// For fixed width: a CSV table with the headings column,start,length
    pub layout: Option<PathBuf>,
    /// The line that holds the header
    pub header_line: Option<NonZeroU64>,
    /// The first line is a record
    pub no_header: bool,
    /// Leave out so many lines of totals or notes at the end; 0 says that all are records
    pub footer_lines: Option<u16>,
    /// Names for the fields, in order; in JSON, XML and Parquet, the fields or paths to read
    pub fields: Vec<String>,
    /// Types in place of inferred ones: text, integer, decimal, float, boolean, date, timestamp,
    /// timestamptz, bytes, uuid or json
    #[serde(serialize_with = "write_types", deserialize_with = "read_types")]
    #[schemars(schema_with = "schema::field_types")]
    pub types: Vec<(String, FieldType)>,
    /// A text that stands for NULL, besides an empty cell; may be repeated
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "Texts")]
    pub null: Vec<String>,
    /// A point or a comma
    pub decimal_mark: Option<char>,
    /// What groups digits
    pub thousands_mark: Option<char>,
    /// Such as %d/%m/%Y
    pub date_format: Option<String>,
    /// The zone of timestamps that name none, such as Europe/Berlin
    #[schemars(with = "Option<String>")]
    pub timezone: Option<Tz>,
    /// Whether a restart checks the input again or reads a copy [default: verify for files]
    #[schemars(schema_with = "schema::choice::<Pin>")]
    pub pin: Option<Pin>,
    /// The order in which records are written [default: key]
    #[schemars(schema_with = "schema::choice::<Order>")]
    pub order: Option<Order>,
    /// Refuse an input with any other SHA-256
    pub expect_sha256: Option<String>,
    /// Pass over files that were written to more recently than this, such as 5m
    pub min_age: Option<TimeSpan>,
    /// Move each file into this folder once it is loaded
    pub archive: Option<PathBuf>,
}

impl ReadSpec {
    /// The source's options. `writing` gives `on_duplicate`, because repeated keys are found while reading.
    pub(crate) fn options(&self, writing: &TableSpec) -> Result<ReadOptions> {
        let header = match (self.no_header, self.header_line) {
            (false, None) => Header::Detect,
            (false, Some(line)) => Header::Line(line.get()),
            (true, None) => Header::None,
            (true, Some(_)) => {
                return Err(Error::invalid("a file with no header has no header line"));
            }
        };
        Ok(ReadOptions {
            file: FormatOptions {
                format: self.format,
                encoding: self.encoding.clone(),
                member: self.member.clone(),
                record_path: self.record_path.clone(),
                header,
                footer_lines: self.footer_lines,
                fields: self.fields.clone(),
                csv: CsvOptions { delimiter: self.delimiter, quotes: self.quotes },
                fixed: FixedOptions {
                    layout: self.layout.as_ref().map(RecordLayout::read).transpose()?,
                },
                xlsx: XlsxOptions { sheet: self.sheet.clone() },
                ..FormatOptions::default()
            },
            spelling: SpellingOptions {
                null: self.null.clone(),
                decimal_mark: self.decimal_mark,
                thousands_mark: self.thousands_mark,
                date_format: self.date_format.clone(),
                timezone: self.timezone,
            },
            types: self.types.iter().cloned().collect(),
            order: self.order.unwrap_or_default(),
            on_duplicate: writing.on_duplicate.unwrap_or_default(),
            pin: self.pin,
            ..ReadOptions::default()
        })
    }

    /// Applies the options that are about whole files. The archive's path is taken as it stands.
    pub(crate) fn handle(&self, mut files: Files) -> Files {
        if let Some(sha256) = &self.expect_sha256 {
            files = files.expect_sha256(sha256);
        }
        if let Some(TimeSpan(age)) = self.min_age {
            files = files.min_age(age);
        }
        self.archive.iter().fold(files, Files::archive)
    }
}

fn write_types<S: Serializer>(types: &[(String, FieldType)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(types.iter().cloned())
}

fn read_types<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<(String, FieldType)>, D::Error> {
    Ok(BTreeMap::deserialize(from)?.into_iter().collect())
}

fn one_or_more<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let texts =
        Texts::deserialize(from).map_err(|_| D::Error::custom("a text, or a list of texts"))?;
    Ok(texts.all().to_vec())
}
