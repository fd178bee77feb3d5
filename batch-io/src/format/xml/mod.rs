//! XML documents.

mod name;
#[cfg(feature = "xml")]
mod read;
mod write;

use batch_core::Setting;
#[cfg(feature = "xml")]
pub(super) use read::Elements;
pub(super) use write::write_element;

use super::{Reader, Registration, with_feature};

pub(super) static XML: Registration = Registration {
    reader: with_feature!("xml", Reader::Document(read::render)),
    writer: Some(write::writer),
    read_options: &[Setting::Encoding, Setting::RecordPath, Setting::Fields],
    write_options: &[Setting::RecordPath],
    has_names_in_records: true,
    ..Registration::NONE
};
