//! The named range by which a workbook that we wrote says which of its rows are records.
//!
//! A record of only NULLs or blank text looks like an empty row, which a load would pass over.

use std::ops::Range;

use batch_core::Result;
use calamine::Reader;
use rust_xlsxwriter::{XlsxError, utility::quote_sheet_name};

const NAME: &str = "batchctl_records";

/// Says that the rows of `sheet` from the second to `last_row` are records.
pub(super) fn define(
    workbook: &mut rust_xlsxwriter::Workbook,
    sheet: &str,
    last_row: u32,
) -> Result<(), XlsxError> {
    let rows = format!("={}!$2:${last_row}", quote_sheet_name(sheet));
    workbook.define_name(NAME, &rows).map(drop)
}

/// The rows of `sheet` that are records even if they look empty, counted from 1.
pub(super) fn of(workbook: &super::workbook::Workbook, sheet: &str) -> Range<u64> {
    let defined = workbook.defined_names().iter().find(|(name, _)| name == NAME);
    let rows = defined.and_then(|(_, reference)| {
        let rows = reference.strip_prefix(&format!("{}!$", quote_sheet_name(sheet)))?;
        let (first, last) = rows.split_once(":$")?;
        let last = last.parse::<u32>().ok().filter(|last| *last <= super::sheet::ROWS)?;
        Some(first.parse().ok()?..u64::from(last) + 1)
    });
    rows.unwrap_or_default()
}
