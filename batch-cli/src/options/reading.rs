//! How files are read.

use std::{collections::BTreeMap, num::NonZeroU64, path::PathBuf};

use batch_core::{Error, Result};
use batch_io::{
    CsvOptions, FieldType, Files, FixedOptions, Format, FormatOptions, Header, Order, Pin, Quotes,
    ReadOptions, RecordLayout, SpellingOptions, XlsxOptions,
};
use chrono_tz::Tz;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{
    Writing,
    values::{Span, character},
};
use crate::job_file::schema;

#[derive(Debug, Clone, Default, clap::Args, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Reading")]
pub(crate) struct Reading {
    /// csv, fixed, jsonl, json, xml, xlsx or parquet [default: by the files' names and first bytes]
    #[arg(long)]
    #[schemars(schema_with = "schema::choice::<Format>")]
    pub(crate) format: Option<Format>,
    /// What separates fields [default: a comma, semicolon, tab or bar]
    #[arg(long, value_name = "CHAR", value_parser = character)]
    pub(crate) delimiter: Option<char>,
    /// How a quote is written inside quotes; none makes quotes ordinary text [default: doubled]
    #[arg(long, value_name = "doubled|backslash|none")]
    #[schemars(schema_with = "schema::choice::<Quotes>")]
    pub(crate) quotes: Option<Quotes>,
    /// Such as windows-1252 [default: UTF-8, or what a byte order mark says]
    #[arg(long, value_name = "NAME")]
    pub(crate) encoding: Option<String>,
    /// The member of a zip archive, by its name or a glob [default: the only one]
    #[arg(long, value_name = "NAME")]
    pub(crate) member: Option<String>,
    /// The sheet of a workbook, by its name or number [default: the first that is not empty]
    #[arg(long, value_name = "NAME")]
    pub(crate) sheet: Option<String>,
    /// Where the records are: data.items in JSON, order/line in XML
    #[arg(long, value_name = "PATH")]
    pub(crate) record_path: Option<String>,
    /// For fixed width: a CSV table with the headings column,start,length
    #[arg(long, value_name = "FILE")]
    pub(crate) layout: Option<PathBuf>,
    /// The line that holds the header
    #[arg(long, value_name = "N")]
    pub(crate) header_line: Option<NonZeroU64>,
    /// The first line is a record
    #[arg(long)]
    pub(crate) no_header: bool,
    /// Leave out so many lines of totals or notes at the end; 0 says that all are records
    #[arg(long, value_name = "N")]
    pub(crate) footer_lines: Option<u16>,
    /// Names for the fields, in order; in JSON, XML and Parquet, the fields or paths to read
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) fields: Vec<String>,
    /// Types in place of inferred ones: text, integer, decimal, float, boolean, date, timestamp,
    /// timestamptz, bytes, uuid or json
    #[arg(long, value_name = "A=TYPE,B=TYPE", value_delimiter = ',', value_parser = typed_field)]
    #[serde(serialize_with = "write_types", deserialize_with = "read_types")]
    #[schemars(schema_with = "schema::field_types")]
    pub(crate) types: Vec<(String, FieldType)>,
    /// A text that stands for NULL, besides an empty cell; may be repeated
    #[arg(long, value_name = "TEXT", allow_negative_numbers = true)]
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(schema_with = "schema::texts")]
    pub(crate) null: Vec<String>,
    /// A point or a comma
    #[arg(long, value_name = "CHAR", value_parser = character)]
    pub(crate) decimal_mark: Option<char>,
    /// What groups digits
    #[arg(long, value_name = "CHAR", value_parser = character)]
    pub(crate) thousands_mark: Option<char>,
    /// Such as %d/%m/%Y
    #[arg(long, value_name = "FORMAT")]
    pub(crate) date_format: Option<String>,
    /// The zone of timestamps that name none, such as Europe/Berlin
    #[arg(long, value_name = "ZONE")]
    #[schemars(with = "Option<String>")]
    pub(crate) timezone: Option<Tz>,
    /// Whether a restart checks the input again or reads a copy [default: verify for files]
    #[arg(long, value_name = "verify|snapshot")]
    #[schemars(schema_with = "schema::choice::<Pin>")]
    pub(crate) pin: Option<Pin>,
    /// The order in which records are written [default: key]
    #[arg(long, value_name = "key|source")]
    #[schemars(schema_with = "schema::choice::<Order>")]
    pub(crate) order: Option<Order>,
    /// Refuse an input with any other SHA-256
    #[arg(long, value_name = "HEX")]
    pub(crate) expect_sha256: Option<String>,
    /// Pass over files that were written to more recently than this, such as 5m
    #[arg(long, value_name = "TIME")]
    pub(crate) min_age: Option<Span>,
    /// Move each file into this folder once it is loaded
    #[arg(long, value_name = "DIR")]
    pub(crate) archive: Option<PathBuf>,
    /// Whether these are the stored options of an earlier attempt. A restart cannot change them, and
    /// version 0.1 accepted options of other formats.
    #[arg(skip)]
    #[serde(skip)]
    pub(crate) are_stored: bool,
}

impl Reading {
    /// Repeated keys are found while reading, though operators think of them as a matter of writing.
    pub(crate) fn options(&self, writing: &Writing) -> Result<ReadOptions> {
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
                ignore_inapplicable: self.are_stored,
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
        if let Some(Span(age)) = self.min_age {
            files = files.min_age(age);
        }
        self.archive.iter().fold(files, Files::archive)
    }
}

fn typed_field(text: &str) -> Result<(String, FieldType)> {
    let (field, kind) = text.rsplit_once('=').ok_or_else(|| Error::invalid("write FIELD=TYPE"))?;
    Ok((field.to_owned(), kind.parse()?))
}

fn write_types<S: Serializer>(types: &[(String, FieldType)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(types.iter().cloned())
}

fn read_types<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<(String, FieldType)>, D::Error> {
    Ok(BTreeMap::deserialize(from)?.into_iter().collect())
}

fn one_or_more<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a text, or a list of texts")]
    enum Written {
        One(String),
        More(Vec<String>),
    }
    Ok(match Written::deserialize(from)? {
        Written::One(text) => vec![text],
        Written::More(texts) => texts,
    })
}
