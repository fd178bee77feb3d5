//! File formats. Each built-in one has a folder, and [`registry`] lists them. Others implement [`traits`].
//!
//! Reading: [`identify`] finds a file's format and [`text`] decodes its bytes. Lines of text are split
//! where they are, while documents and binary files are first rendered ([`mod@render`]), as text or with
//! their types ([`Form`]). Either way a [`Layout`] then says where records end, and splits each into
//! [`Tokens`]. Pinning, verifying, sorting and converting are the same for all formats.
//!
//! Writing: a [`Writer`] gives the header, the footer and an [`Encoder`] of records.

#![cfg_attr(
    not(all(
        feature = "json",
        feature = "xml",
        feature = "xlsx",
        feature = "fixed",
        feature = "parquet",
        feature = "compression"
    )),
    allow(
        dead_code,
        unused_imports,
        reason = "what formats share is unused in a build without them"
    )
)]

mod ancestry;
pub(crate) mod applicability;
mod csv;
mod encoder;
mod fixed;
mod form;
mod guess;
mod header;
mod identify;
mod input_file;
mod json;
mod layout;
mod left_out;
mod legacy_marks;
mod marked;
mod options;
mod packing;
#[cfg(feature = "parquet")]
mod parquet;
mod parts;
mod record_buffer;
mod registry;
mod rejects;
pub(crate) mod relay;
mod render;
mod row_checker;
mod spooled;
mod survey;
mod syntax;
mod text;
mod tokens;
mod traits;
#[cfg(feature = "compression")]
mod unpack;
mod writer;
pub(crate) mod xlsx;
mod xml;
#[cfg(feature = "compression")]
mod zip;

use batch_core::Error;
pub use csv::{CsvOptions, Quotes};
pub(crate) use encoder::Encoder;
pub use fixed::{FixedOptions, RecordLayout};
pub(crate) use form::Form;
pub(crate) use guess::NonRecord;
pub(crate) use identify::content_digest;
pub(crate) use input_file::{Content, FileBytes, InputFile};
pub(crate) use layout::{DiscoveryDepth, Layout, Native, UnknownField};
use legacy_marks::LegacyMarks;
pub use marked::Marked;
pub(crate) use options::ReadRequest;
pub use options::{FormatOptions, Header};
pub(crate) use parts::{PartEncoder, PartedFile};
pub use record_buffer::RecordBuffer;
pub use registry::Format;
use registry::{Reader, Registration, with_feature};
pub(crate) use render::{Origin, render};
pub(crate) use row_checker::{Footer, RejectedRows, RowChecker};
pub use spooled::SpooledRecords;
pub(crate) use spooled::write_whole;
pub(crate) use survey::Survey;
pub(crate) use syntax::{Shape, Split, Syntax};
pub(crate) use text::{Decoding, Text, as_text, count_lines};
use text::{bytes_below, bytes_equal, first_line, whole_lines};
pub(crate) use tokens::{TokenKind, Tokens};
pub use traits::{ReadFormat, ValueCheck, WriteFormat};
pub(crate) use writer::{Spooling, WriteRequest, Writer};
pub use xlsx::XlsxOptions;

/// The longest record. An unclosed quote is reported here at the latest.
pub(crate) const MAX_RECORD_BYTES: usize = 64 << 20;
/// The most fields in a record.
pub(crate) const MAX_FIELDS: usize = 10_000;

/// Once the whole file has been looked at, the only cause of a record that was not foreseen.
pub(crate) const CHANGED: &str = "the file changed while it was being read";

fn too_long(line: u64) -> Error {
    Error::failed(format!("line {line}: a record is longer than {} MB", MAX_RECORD_BYTES >> 20))
}

fn too_many_fields(line: u64) -> Error {
    Error::failed(format!("line {line}: there are more than {MAX_FIELDS} fields"))
}

fn cut_off(line: u64, records: u64, format: &str) -> Error {
    let message =
        format!("it ends on line {line}, before its {format} does; whole records: {records}");
    Error::failed(message).with_hint("fetch the file again; nothing of it was written")
}
