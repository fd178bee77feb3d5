//! How values are encoded in columns, and the groups of columns that several tables share.

use std::borrow::Cow;

use batch_core::{
    BatchStatus, Counts, Error, ErrorReport, Exit, ExitStatus, Owner, Result,
    ledger::{Change, Changes},
};
use chrono::{Datelike, NaiveDate, NaiveDateTime, Utc};
use diesel::Queryable;
use serde::{Serialize, de::DeserializeOwned};

/// The escape character: a noncharacter, which Unicode sets aside for such use.
const ESCAPE: char = '\u{FDD0}';

/// Escapes NUL in free text. PostgreSQL cannot hold NUL, and SQLite's functions stop at it.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    if text.contains(['\0', ESCAPE]) {
        text.replace(ESCAPE, "\u{FDD0}1").replace('\0', "\u{FDD0}0").into()
    } else {
        text.into()
    }
}

pub(crate) fn unescape(text: String) -> String {
    if text.contains(ESCAPE) {
        text.replace("\u{FDD0}0", "\0").replace("\u{FDD0}1", "\u{FDD0}")
    } else {
        text
    }
}

/// Escapes NUL in changes. PostgreSQL's JSON functions fail even on JSON's own escape for it.
pub(crate) fn escape_changes(changes: &Changes) -> Result<Cow<'_, Changes>> {
    let must_escape = |json: &str| json.contains("\\u0000") || json.contains(ESCAPE);
    if !changes.blocks().iter().any(|block| must_escape(&block.json)) {
        return Ok(Cow::Borrowed(changes));
    }
    let escape_text = |text: &mut String| *text = escape(text).into_owned();
    changes.edited(|change| texts_of(change).for_each(escape_text)).map(Cow::Owned)
}

pub(crate) fn unescape_change(mut change: Change) -> Change {
    texts_of(&mut change).for_each(|text| *text = unescape(std::mem::take(text)));
    change
}

fn texts_of(change: &mut Change) -> impl Iterator<Item = &mut String> {
    change.key.iter_mut().chain([&mut change.column]).chain(&mut change.old).chain(&mut change.new)
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::failed(format!("cannot store: {error}")))
}

pub(crate) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(unreadable)
}

/// The name of a variant without fields.
pub(crate) fn to_word(variant: &impl Serialize) -> Result<String> {
    to_json(variant).map(|quoted| quoted.trim_matches('"').to_owned())
}

pub(crate) fn from_word<T: DeserializeOwned>(word: String) -> Result<T> {
    serde_json::from_value(word.into()).map_err(unreadable)
}

pub(crate) fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("the repository holds a value that cannot be read: {cause}"))
}

/// A date, if both databases can hold it and put it in order.
pub(crate) fn day(date: NaiveDate) -> Option<NaiveDate> {
    (1..=9999).contains(&date.year()).then_some(date)
}

/// Truncates a bound of a manifest's keys for the index. Truncating keys keeps their order.
pub(crate) fn key_start(key: &[u8]) -> &[u8] {
    &key[..key.len().min(48)]
}

/// The common prefix of two keys, in hex. Every key between them has it too, so a range can hold a
/// key only if its prefix is a prefix of that key.
pub(crate) fn key_prefix(low: &[u8], high: &[u8]) -> String {
    let common = low.iter().zip(high).take_while(|(a, b)| a == b);
    common.map(|(byte, _)| format!("{byte:02x}")).collect()
}

/// This host's time, for timestamps in the history. Leases use the database's clock instead.
pub(crate) fn now() -> NaiveDateTime {
    Utc::now().naive_utc()
}

/// The columns `status`, `exit_*` and `error_*`.
#[derive(Queryable, PartialEq)]
pub(crate) struct Ending {
    pub(crate) status: String,
    pub(crate) code: String,
    pub(crate) description: String,
    pub(crate) kind: Option<String>,
    pub(crate) message: Option<String>,
    pub(crate) hint: Option<String>,
}

impl Ending {
    pub(crate) fn new(
        status: BatchStatus,
        exit: &ExitStatus,
        error: Option<&ErrorReport>,
    ) -> Result<Self> {
        Ok(Self {
            status: status.to_string(),
            code: escape(&exit.code).into(),
            description: escape(&exit.description).into(),
            kind: error.map(|error| to_word(&error.kind)).transpose()?,
            message: error.map(|error| escape(&error.message).into()),
            hint: error.and_then(|error| error.hint.as_deref()).map(|hint| escape(hint).into()),
        })
    }

    /// The columns of an execution or step that has not ended yet.
    pub(crate) fn open(status: BatchStatus) -> Result<Self> {
        Self::new(status, &ExitStatus::new(Exit::EXECUTING), None)
    }

    pub(crate) fn read(self) -> Result<(BatchStatus, ExitStatus, Option<ErrorReport>)> {
        let error = self.kind.zip(self.message);
        let error =
            error.map(|(kind, message)| read_error(kind, message, self.hint)).transpose()?;
        Ok((from_word(self.status)?, read_exit(self.code, self.description), error))
    }
}

pub(crate) fn read_exit(code: String, description: String) -> ExitStatus {
    ExitStatus::new(unescape(code)).described(unescape(description))
}

pub(crate) fn read_error(
    kind: String,
    message: String,
    hint: Option<String>,
) -> Result<ErrorReport> {
    Ok(ErrorReport { kind: from_word(kind)?, message: unescape(message), hint: hint.map(unescape) })
}

/// The columns of an [`Ending`], to select, or assignments of one to them.
macro_rules! ending {
    ($t:ident) => {
        (
            $t::status,
            $t::exit_code,
            $t::exit_description,
            $t::error_kind,
            $t::error_message,
            $t::error_hint,
        )
    };
    ($t:ident = $ending:expr) => {
        (
            $crate::columns::exit!($t = $ending),
            $t::error_kind.eq(&$ending.kind),
            $t::error_message.eq(&$ending.message),
            $t::error_hint.eq(&$ending.hint),
        )
    };
}
pub(crate) use ending;

/// Assignments of an [`Ending`] without its error.
macro_rules! exit {
    ($t:ident = $ending:expr) => {
        (
            $t::status.eq(&$ending.status),
            $t::exit_code.eq(&$ending.code),
            $t::exit_description.eq(&$ending.description),
        )
    };
}
pub(crate) use exit;

/// The columns `host`, `user_name` and `process`.
#[derive(Queryable)]
pub(crate) struct OwnerColumns(String, String, i64);

impl From<OwnerColumns> for Owner {
    fn from(OwnerColumns(host, user, process): OwnerColumns) -> Self {
        Self { host: unescape(host), user: unescape(user), process: process as u32 }
    }
}

/// The columns of an owner, to select, or assignments of one to them.
macro_rules! owner {
    ($t:ident) => {
        ($t::host, $t::user_name, $t::process)
    };
    ($t:ident = $owner:expr) => {
        (
            $t::host.eq($crate::columns::escape(&$owner.host)),
            $t::user_name.eq($crate::columns::escape(&$owner.user)),
            $t::process.eq(i64::from($owner.process)),
        )
    };
}
pub(crate) use owner;

/// The columns `*_count`.
#[derive(Queryable)]
pub(crate) struct CountColumns(i64, i64, i64, i64, i64, i64, i64, i64);

impl From<CountColumns> for Counts {
    fn from(row: CountColumns) -> Self {
        let [read, inserted, updated, unchanged, kept, deleted, filtered, rejected] =
            [row.0, row.1, row.2, row.3, row.4, row.5, row.6, row.7].map(|count| count as u64);
        Self { read, inserted, updated, unchanged, kept, deleted, filtered, rejected }
    }
}

/// The columns of counts, to select, or assignments that add to them.
macro_rules! counts {
    ($t:ident) => {
        (
            $t::read_count,
            $t::inserted_count,
            $t::updated_count,
            $t::unchanged_count,
            $t::kept_count,
            $t::deleted_count,
            $t::filtered_count,
            $t::rejected_count,
        )
    };
    ($t:ident += $counts:expr) => {
        (
            $t::read_count.eq($t::read_count + $counts.read as i64),
            $t::inserted_count.eq($t::inserted_count + $counts.inserted as i64),
            $t::updated_count.eq($t::updated_count + $counts.updated as i64),
            $t::unchanged_count.eq($t::unchanged_count + $counts.unchanged as i64),
            $t::kept_count.eq($t::kept_count + $counts.kept as i64),
            $t::deleted_count.eq($t::deleted_count + $counts.deleted as i64),
            $t::filtered_count.eq($t::filtered_count + $counts.filtered as i64),
            $t::rejected_count.eq($t::rejected_count + $counts.rejected as i64),
        )
    };
}
pub(crate) use counts;
