//! Numbers that a format such as `00000` shows with leading zeros, as postal codes are.

use std::{
    fs::File,
    io::{BufReader, BufWriter, Read, Seek, Write},
};

use batch_core::{Context, Result};
use calamine::{DataRef, Style};

use super::read::{Workbook, damaged};
use crate::files;

/// For each cell of a sheet in turn, the digits that it is padded to, or 0. The library gives a
/// cell's format or its formula, but not both in one pass.
pub(super) struct Padding(BufReader<File>);

impl Padding {
    /// None, and no pass over the sheet, unless the workbook has such a format.
    pub(super) fn of(workbook: &mut Workbook, sheet: &str, cx: &Context) -> Result<Option<Self>> {
        let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
        let widths: Vec<_> = cells.styles().iter().map(|it| width(it).unwrap_or(0)).collect();
        if widths.iter().all(|width| *width == 0) {
            return Ok(None);
        }
        let failed = || files::cannot("write a temporary file in", files::parent(&cx.work_dir));
        let mut out = BufWriter::new(files::nameless(&cx.work_dir)?);
        while let Some((_, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
            cx.stop.check()?;
            out.write_all(&[widths.get(style).copied().unwrap_or(0)]).map_err(failed())?;
        }
        let mut file = out.into_inner().map_err(|error| failed()(error.into()))?;
        file.rewind().map_err(failed())?;
        Ok(Some(Self(BufReader::new(file))))
    }

    /// Makes the next cell's value the text that the sheet shows, if it is a padded whole number.
    pub(super) fn apply(&mut self, value: &mut DataRef<'_>) -> Result<()> {
        let mut width = [0];
        self.0.read_exact(&mut width).map_err(damaged)?;
        if let (width @ 1.., DataRef::Float(number @ 0.0..1e15)) = (usize::from(width[0]), &*value)
            && number.fract() == 0.0
        {
            *value = DataRef::String(format!("{:0width$}", *number as u64));
        }
        Ok(())
    }
}

fn width(style: &Style) -> Option<u8> {
    let code = style.number_format.as_ref()?.format_code.split(';').next()?;
    let is_padded = code.len() > 1 && code.bytes().all(|byte| byte == b'0');
    code.len().try_into().ok().filter(|_| is_padded)
}
