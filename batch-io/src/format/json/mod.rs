//! JSON Lines and JSON documents.

mod path;
#[cfg(feature = "json")]
mod read;
mod write;

use batch_core::Setting;
#[cfg(feature = "json")]
pub(super) use read::{Objects, Rows, scan};
pub(super) use write::{write_json, write_member};

use super::{Reader, Registration, with_feature};

/// How the JSON document `null` is written in a column of documents, where a plain `null` is SQL's
/// NULL. The tab is white space, so any other reader gets an ordinary `null`.
const DOCUMENT_NULL: &str = "null\t";

pub(super) static JSON_LINES: Registration = Registration {
    reader: with_feature!("json", Reader::InPlace(read::detect)),
    writer: Some(write::lines_writer),
    read_options: &[Setting::Encoding, Setting::RecordPath, Setting::FooterLines, Setting::Fields],
    has_marked_lines: true,
    has_names_in_records: true,
    has_json_values: true,
    ..Registration::NONE
};

pub(super) static JSON: Registration = Registration {
    reader: with_feature!("json", Reader::Document(read::render)),
    writer: Some(write::document_writer),
    read_options: &[
        Setting::Encoding,
        Setting::RecordPath,
        Setting::HeaderLine,
        Setting::NoHeader,
        Setting::Fields,
    ],
    write_options: &[Setting::RecordPath],
    has_names_in_records: true,
    has_json_values: true,
    ..Registration::NONE
};
