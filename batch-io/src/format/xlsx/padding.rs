//! Numbers that a format such as `00000` or `000-00-0000` shows as codes with leading zeros.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{BufReader, BufWriter, Read, Seek, Write},
};

use batch_core::{Context, Result};
use calamine::{DataRef, Style};

use super::read::{Workbook, damaged};
use crate::files;

/// Shorter formats line up quantities, such as hours.
const DIGITS: std::ops::RangeInclusive<usize> = 3..=255;

pub(super) struct Padding {
    /// Each style's format, if it pads.
    masks: Vec<Option<String>>,
    /// The style of each cell in turn. The library gives a cell's style or its formula, but not
    /// both in one pass.
    styles: BufReader<File>,
    /// The columns in which such a format also has a fraction or a negative number.
    quantities: BTreeSet<u32>,
}

impl Padding {
    /// None, and no pass over the sheet, unless the workbook has such a format.
    pub(super) fn of(workbook: &mut Workbook, sheet: &str, cx: &Context) -> Result<Option<Self>> {
        let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
        let masks: Vec<_> = cells.styles().iter().map(mask).collect();
        if masks.iter().all(Option::is_none) {
            return Ok(None);
        }
        let failed = || files::cannot("write a temporary file in", files::parent(&cx.work_dir));
        let mut out = BufWriter::new(files::nameless(&cx.work_dir)?);
        let mut quantities = BTreeSet::new();
        while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
            cx.stop.check()?;
            if let (Some(Some(_)), &DataRef::Float(number)) = (masks.get(style), cell.get_value())
                && (number.fract() != 0.0 || !(0.0..1e15).contains(&number))
            {
                quantities.insert(cell.get_position().1);
            }
            let style = u16::try_from(style).unwrap_or(u16::MAX);
            out.write_all(&style.to_le_bytes()).map_err(failed())?;
        }
        let mut file = out.into_inner().map_err(|error| failed()(error.into()))?;
        file.rewind().map_err(failed())?;
        Ok(Some(Self { masks, styles: BufReader::new(file), quantities }))
    }

    /// Makes the next cell's value the text that the sheet shows, if it is such a code.
    pub(super) fn apply(&mut self, column: u32, value: &mut DataRef<'_>) -> Result<()> {
        let mut style = [0; 2];
        self.styles.read_exact(&mut style).map_err(damaged)?;
        let mask = self.masks.get(usize::from(u16::from_le_bytes(style)));
        if let (Some(Some(mask)), DataRef::Float(number)) = (mask, &*value)
            && !self.quantities.contains(&column)
        {
            *value = DataRef::String(shown(*number as u64, mask));
        }
        Ok(())
    }
}

/// A format of zeros, with at most hyphens and spaces between them.
fn mask(style: &Style) -> Option<String> {
    let mask =
        style.number_format.as_ref()?.format_code.split(';').next()?.replace(['\\', '"'], "");
    let is_padded = mask.starts_with('0')
        && mask.ends_with('0')
        && DIGITS.contains(&mask.matches('0').count())
        && mask.bytes().all(|byte| b"0- ".contains(&byte));
    is_padded.then_some(mask)
}

/// Digits for which the mask has no place come before it.
fn shown(number: u64, mask: &str) -> String {
    let width = mask.matches('0').count();
    let digits = format!("{number:0width$}");
    let (before, placed) = digits.split_at(digits.len() - width);
    let mut placed = placed.chars();
    let rest = mask.chars().filter_map(|mark| if mark == '0' { placed.next() } else { Some(mark) });
    before.chars().chain(rest).collect()
}
