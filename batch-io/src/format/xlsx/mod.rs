//! Excel workbooks.

#[cfg(feature = "xlsx")]
mod choose;
#[cfg(feature = "xlsx")]
mod numbers;
#[cfg(feature = "xlsx")]
mod read;
#[cfg(feature = "xlsx")]
mod record_range;
#[cfg(feature = "xlsx")]
mod sheet;
#[cfg(feature = "xlsx")]
mod workbook;
#[cfg(feature = "xlsx")]
mod write;

use batch_core::{Result, Setting};
#[cfg(feature = "xlsx")]
pub(super) use sheet::Sheet;

use super::{Format, Reader, Registration, WriteFormat, with_feature};

pub(super) static XLSX: Registration = Registration {
    reader: with_feature!("xlsx", Reader::Binary(read::render)),
    writer: with_feature!("xlsx", write::writer),
    read_options: &[
        Setting::Sheet,
        Setting::HeaderLine,
        Setting::NoHeader,
        Setting::FooterLines,
        Setting::Fields,
    ],
    write_options: &[Setting::Sheet],
    rebuild: with_feature!("xlsx", write::rebuild),
    has_header_row: true,
    has_binary_numbers: true,
    ..Registration::NONE
};

/// The options of workbooks.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
pub struct XlsxOptions {
    /// The sheet, by its name or number. By default, the first that is not empty.
    pub sheet: Option<String>,
}

/// The format of a workbook whose sheet has this name.
#[cfg_attr(not(feature = "xlsx"), expect(unused_variables, reason = "the build has no writer"))]
pub(crate) fn format(sheet: &str) -> Result<Box<dyn WriteFormat>> {
    let format: Option<Box<dyn WriteFormat>> =
        with_feature!("xlsx", Box::new(write::WorkbookFormat { sheet: Some(sheet.to_owned()) }));
    format.ok_or_else(|| Format::Xlsx.not_built())
}
