//! How a source is to be read.

use std::collections::{BTreeMap, BTreeSet};

use batch_core::{
    Error, Result,
    connector::Requirements,
    ledger::{Manifest, Options},
    schema::Convention,
};
use serde::{Deserialize, Serialize};

use super::pin::FieldProfile;
use crate::{
    FieldType, Marked,
    format::{FormatOptions, ReadRequest},
    key::SOURCE_KEY,
    schema::SpellingOptions,
};

/// Options for reading. What is not set is detected, or refused where it is ambiguous.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct ReadOptions {
    /// How the bytes of a file become records.
    #[serde(flatten)]
    pub file: FormatOptions,
    /// How numbers, dates and NULL are spelt.
    #[serde(flatten)]
    pub spelling: SpellingOptions,
    /// Types for fields, in place of inferred ones.
    pub types: BTreeMap<String, FieldType>,
    /// The order in which records are written.
    pub order: Order,
    /// What happens to records that have the same key.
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
    /// Reads only those rows of a table or query that are new since the job last completed.
    #[cfg(feature = "database")]
    pub incremental: Option<super::Incremental>,
    /// The fields that identify a record, when the target's key is computed from them.
    #[serde(skip)]
    pub key: Vec<String>,
    /// How a restart gets the same input. By default files are verified, and other inputs are copied.
    #[serde(skip)]
    pub pin: Option<Pin>,
}

impl ReadOptions {
    /// Fails if the decimal mark, thousands mark, date format or encoding is not valid.
    pub fn check(&self) -> Result<()> {
        self.spelling.declared()?;
        crate::format::Decoding::of(&[], self.file.encoding.as_deref()).map(drop)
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
        let spelling = SpellingOptions {
            decimal_mark: mark.and_then(|mark| mark.chars().next()),
            date_format: agreed([Convention::DayFirst, Convention::MonthFirst]),
            ..SpellingOptions::default()
        };
        Ok(Self { spelling, ..Self::default() })
    }

    /// The request to read a file with these options, for a target that has these requirements.
    pub(super) fn request<'a>(&'a self, requirements: &'a Requirements) -> ReadRequest<'a> {
        let Self { file, types, key, spelling, .. } = self;
        ReadRequest { options: file, custom: None, requirements, types, key, nulls: &spelling.null }
    }

    /// The options that a manifest stores: those that differ from the default and affect the records.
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

/// The order in which keyed records are written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    /// Records are written in the order of their keys, which is several times faster for a database.
    #[default]
    Key,
    /// Records are written in the source's order.
    Source,
}

/// What happens to the records of one input that have the same key.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnDuplicate {
    /// The first record is loaded, and later ones are rejects.
    #[default]
    Reject,
    /// The first record is loaded, and later ones count as filtered.
    First,
    /// The last record is loaded, and earlier ones count as filtered.
    Last,
}

/// How a restart gets the same input again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pin {
    /// A restart reads the source again, and is refused if the source has changed.
    Verify,
    /// A restart reads a copy in the work folder.
    Snapshot,
}

crate::value::from_serde_names!(Order, OnDuplicate, Pin);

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
