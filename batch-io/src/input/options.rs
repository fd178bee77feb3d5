//! How a source is to be read.

use std::collections::{BTreeMap, BTreeSet};

use batch_core::{
    Error, Result,
    ledger::{Manifest, Options},
    schema::Convention,
};
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use crate::{
    FieldType, Format, Marked, RecordLayout, input::pin::FieldProfile, key::SOURCE_KEY,
    schema::Spelling,
};

/// Options for reading. What is not set is detected, or refused where it is ambiguous.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct ReadOptions {
    /// By default, what the file's name suggests.
    pub format: Option<Format>,
    /// By default a comma, semicolon, tab or bar.
    pub delimiter: Option<char>,
    /// What a quote means in delimited text. By default they are doubled, unless that is in doubt.
    pub quotes: Option<Quotes>,
    /// A WHATWG label, such as `windows-1252`. A byte order mark overrides it. By default, UTF-8.
    pub encoding: Option<String>,
    /// The member of a zip archive, by its name or a glob. By default, the only one.
    pub member: Option<String>,
    /// The sheet of a workbook, by its name or number. By default, the first that is not empty.
    pub sheet: Option<String>,
    /// Where the records are in a document: `data.items` in JSON, `order/line` in XML.
    pub record_path: Option<String>,
    /// Where the fields are in lines of fixed width, or of several types.
    pub layout: Option<RecordLayout>,
    /// Where the header is.
    pub header: Header,
    /// How many lines at the end are totals or notes, not counting empty rows. Unless this is set,
    /// a file that seems to have such lines fails its step.
    pub footer_lines: Option<u16>,
    /// Names for the fields, in place of a header's. In JSON, XML and Parquet, the fields to read.
    pub fields: Vec<String>,
    /// Types for fields, in place of inferred ones.
    pub types: BTreeMap<String, FieldType>,
    /// Texts that stand for NULL, besides an empty cell.
    pub null: Vec<String>,
    /// `.` or `,`.
    pub decimal_mark: Option<char>,
    /// What groups digits: `,`, `.`, a space or an apostrophe.
    pub thousands_mark: Option<char>,
    /// A strftime format, such as `%d/%m/%Y`.
    pub date_format: Option<String>,
    /// The zone of timestamps that name none.
    pub timezone: Option<Tz>,
    /// The order in which records are written.
    pub order: Order,
    /// What becomes of a key that comes more than once.
    pub on_duplicate: OnDuplicate,
    /// The record on the first line, above any header.
    pub lead: Option<Marked>,
    /// The record on the last line. A file without it fails its step.
    pub trailer: Option<Marked>,
    /// Conditions such as `sum(amount) = trailer.total`, over all other records of a file. One that
    /// is not true fails the step before it writes.
    #[cfg(feature = "expr")]
    #[serde(skip)]
    pub control: Vec<crate::Expression>,
    /// Of a table or query, only the rows that are new since the job last completed are read.
    #[cfg(feature = "database")]
    pub incremental: Option<super::Incremental>,
    /// The fields that identify a record, when the target's key is computed from them.
    #[serde(skip)]
    pub key: Vec<String>,
    /// Whether a copy is kept. By default one is, of anything but files.
    #[serde(skip)]
    pub pin: Option<Pin>,
    /// Whether options that do not apply to the input's format are ignored. By default they are an error.
    #[serde(skip)]
    pub ignore_inapplicable: bool,
}

impl ReadOptions {
    /// Fails if its marks, date format or encoding could not read any file.
    pub fn check(&self) -> Result<()> {
        self.spelling()?;
        crate::format::Decoding::of(&[], self.encoding.as_deref()).map(drop)
    }

    /// How the options say that numbers and dates are spelt.
    pub(crate) fn spelling(&self) -> Result<Spelling> {
        let format = self.date_format.as_deref();
        Spelling::declared(self.decimal_mark, self.thousands_mark, format, self.timezone)
    }

    /// The options that state the spellings which a pin found in its input, so that later inputs are
    /// read alike. A spelling on which the input's fields disagree is left open.
    pub fn found_in(manifest: &Manifest) -> Result<Self> {
        let fields = FieldProfile::of(manifest, |_| false)?;
        let agreed = |conventions: [Convention; 2]| {
            let concerned = fields
                .iter()
                .filter(|it| it.convention.is_some_and(|it| conventions.contains(&it)));
            let mut values: BTreeSet<_> = concerned.filter_map(|it| it.option.clone()).collect();
            values.pop_first().filter(|_| values.is_empty())
        };
        let mark = agreed([Convention::DecimalPoint, Convention::DecimalComma]);
        Ok(Self {
            decimal_mark: mark.and_then(|mark| mark.chars().next()),
            date_format: agreed([Convention::DayFirst, Convention::MonthFirst]),
            ..Self::default()
        })
    }

    /// Those that differ from the default, and decide what is stored.
    pub(super) fn pinned(&self) -> Result<Options> {
        let as_map = |options: &Self| match serde_json::to_value(options) {
            Ok(serde_json::Value::Object(map)) => Ok(map),
            _ => Err(Error::failed("the options cannot be stored")),
        };
        let defaults = as_map(&Self::default())?;
        let set =
            as_map(self)?.into_iter().filter(|(name, value)| defaults.get(name) != Some(value));
        let shown = |value: serde_json::Value| {
            value.as_str().map_or_else(|| value.to_string(), str::to_owned)
        };
        let mut options: Options = set.map(|(name, value)| (name, shown(value))).collect();
        if !self.key.is_empty() {
            options.insert(SOURCE_KEY.to_owned(), self.key.join(","));
        }
        Ok(options)
    }
}

/// Where a file's header is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Header {
    /// On the first line that is no title, comment or empty row.
    #[default]
    Detect,
    /// On this line, from 1.
    Line(u64),
    /// Nowhere: the first line is a record.
    None,
}

/// What `"` means in delimited text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Quotes {
    /// It encloses a field, in which `""` stands for one.
    Doubled,
    /// It encloses a field, in which `\"` stands for one and `\\` for a backslash.
    Backslash,
    /// It is a character like any other.
    None,
}

/// The order in which keyed records are written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    /// By key, which is several times faster for a database.
    #[default]
    Key,
    /// As in the source.
    Source,
}

/// What becomes of a key that one input has more than once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnDuplicate {
    /// The first record stands, and later ones are rejects.
    #[default]
    Reject,
    /// The first record stands, and later ones count as filtered.
    First,
    /// The last record stands, and earlier ones count as filtered.
    Last,
}

/// How a restart gets the same input again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pin {
    /// It reads the source again, and refuses if that has changed.
    Verify,
    /// It reads a copy in the work folder.
    Snapshot,
}

crate::value::from_serde_names!(Order, OnDuplicate, Pin, Quotes);

/// Says which rows of a table or query are new.
#[cfg(feature = "database")]
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Incremental {
    /// A column of numbers, dates or timestamps that rises whenever a row is added or changed.
    pub column: String,
    /// How far before the last run's bound to start, for values that are chosen before the
    /// transaction that writes them, or that are read from a standby.
    #[serde(skip)]
    pub overlap: std::time::Duration,
}
