//! Lines whose fields a layout places: fixed width, types of line by prefix, records of several lines.

mod layout;
#[cfg(feature = "fixed")]
mod read;
mod write;

use batch_core::{Error, Setting};
pub use layout::RecordLayout;
pub(crate) use layout::Unit;
#[cfg(feature = "fixed")]
pub(super) use read::Lines;
pub(super) use write::Place;

use super::{Reader, Registration, with_feature};

pub(super) static FIXED: Registration = Registration {
    reader: with_feature!("fixed", Reader::InPlace(read::detect)),
    writer: Some(write::writer),
    read_options: &[
        Setting::Delimiter,
        Setting::Encoding,
        Setting::Layout,
        Setting::HeaderLine,
        Setting::NoHeader,
        Setting::FooterLines,
    ],
    write_options: &[Setting::Layout],
    has_marked_lines: true,
    ..Registration::NONE
};

/// The options of fixed width.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize)]
pub struct FixedOptions {
    /// Where the fields are in each type of line.
    pub layout: Option<RecordLayout>,
}

fn missing_layout(message: &str) -> Error {
    let layout = Setting::Layout.to("FILE");
    Error::invalid(message)
        .with_hint(format!("give {layout}, a CSV table with the headings column,start,length"))
}
