//! Which sheet of a workbook is read.

use batch_core::{Error, Result, Setting};
use calamine::{DataRef, Reader, SheetType, SheetVisible};

use super::workbook::{Workbook, damaged};
use crate::{
    format::ReadRequest,
    schema::names::{listed, same},
};

/// A sheet with more cells is no cover.
const COVER_CELLS: usize = 30;

/// The sheet with that name or number.
pub(super) fn named_sheet(workbook: &Workbook, wanted: &str) -> Result<String> {
    let all: Vec<_> = workbook.sheets_metadata().iter().map(|sheet| sheet.name.as_str()).collect();
    let numbered = || all.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
    let named = all.iter().find(|name| name.to_lowercase() == wanted.to_lowercase());
    named.or_else(numbered).map(|name| (*name).to_owned()).ok_or_else(|| {
        Error::invalid(format!("it has no sheet {wanted:?}"))
            .with_hint(format!("its sheets are {}", listed(&all)))
    })
}

/// The first visible sheet that has anything in it, and a note on the others.
pub(super) fn first_sheet(
    workbook: &mut Workbook,
    request: ReadRequest<'_>,
) -> Result<(String, Vec<String>)> {
    let (sheets, mut filled) = (workbook.sheets_metadata().to_vec(), Vec::new());
    for sheet in &sheets {
        if sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible {
            let is_cover = is_cover(workbook, &sheet.name, request)?;
            filled.extend(is_cover.map(|is_cover| (sheet.name.as_str(), is_cover)));
        }
    }
    let names: Vec<_> = filled.iter().map(|(name, _)| *name).collect();
    let (first, others) =
        names.split_first().ok_or_else(|| Error::failed("its sheets are empty"))?;
    if filled[0].1 && filled.iter().any(|(_, is_cover)| !is_cover) {
        let message = format!("its first sheet, {first:?}, looks like notes, not records");
        let hint = format!("name the sheet with {}: {}", Setting::Sheet, listed(&names));
        return Err(Error::invalid(message).with_hint(hint));
    }
    let note =
        format!("only the sheet {first:?} is read; {} can name {}", Setting::Sheet, listed(others));
    Ok(((*first).to_owned(), (!others.is_empty()).then_some(note).into_iter().collect()))
}

/// Whether a sheet has only a few lines of text in one column. Nothing, if it is empty.
fn is_cover(
    workbook: &mut Workbook,
    sheet: &str,
    request: ReadRequest<'_>,
) -> Result<Option<bool>> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let (mut count, mut only_column) = (0, None);
    while let Some(cell) = cells.next_cell().map_err(damaged)? {
        let text = match cell.get_value() {
            DataRef::Empty => continue,
            DataRef::String(text) => text.as_str(),
            DataRef::SharedString(text) => text,
            _ => return Ok(Some(false)),
        };
        let mut wanted = request.requirements.key.iter().chain(request.columns());
        let column = cell.get_position().1;
        count += 1;
        if *only_column.get_or_insert(column) != column
            || count > COVER_CELLS
            || wanted.any(|name| same(name, text))
        {
            return Ok(Some(false));
        }
    }
    Ok((count > 0).then_some(true))
}
