//! Rejects from a workbook or a Parquet file, in that format again or as CSV.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

use batch_core::{
    Result,
    schema::{ColumnType, Field},
};

use crate::{
    Cell, Format, fit,
    format::{Layout, Tokens, csv::write_cell},
    output::{Notation, Spooled, spool},
    storage,
};

/// Writes the rows above the records, and then `raws`, to `out`, which will become `path`.
pub(super) fn write(
    layout: &Layout,
    raws: impl Iterator<Item = Result<String>>,
    path: &Path,
    scratch: &Path,
    out: &File,
) -> Result<()> {
    let failed = || storage::cannot("write", path);
    let is_csv = Format::of_path(path) == Some(Format::Csv);
    let spool = tempfile::tempfile_in(scratch).map_err(failed())?;
    let mut rows = BufWriter::new(if is_csv { out } else { &spool });
    let (notation, fields): (_, Vec<_>) = match &layout.syntax {
        #[cfg(feature = "xlsx")]
        crate::format::Syntax::Sheet(sheet) => {
            (Notation::Xlsx { sheet: Some(sheet.name.clone()) }, Vec::new())
        }
        _ => {
            let field =
                |(name, kind): (&String, &ColumnType)| Field { name: name.clone(), kind: *kind };
            (Notation::Parquet, layout.names.iter().zip(&layout.kinds).map(field).collect())
        }
    };
    let mut above = Vec::new();
    if fields.is_empty() {
        above.extend(layout.preamble.lines().map(|row| Ok(row.to_owned())));
    } else if is_csv {
        rows.write_all(layout.preamble.as_bytes()).map_err(failed())?;
    }
    for raw in above.into_iter().chain(raws) {
        let mut row = Vec::new();
        for (at, cell) in cells(layout, &raw?).iter().enumerate() {
            if is_csv {
                row.extend((at > 0).then_some(b','));
                write_cell(cell, b',', "", &mut row);
            } else {
                spool::push_cell(cell, &mut row);
            }
        }
        row.extend(if is_csv { b"\n" } else { spool::END_OF_ROW });
        rows.write_all(&row).map_err(failed())?;
    }
    rows.flush().map_err(failed())?;
    if is_csv {
        return Ok(());
    }
    notation.convert(&Spooled { file: &spool, fields: &fields }, scratch, out)
}

/// The values of a rendered row, with the types that they had.
fn cells(layout: &Layout, raw: &str) -> Vec<Cell<'static>> {
    let as_any = |kinds: &[ColumnType], text: &str| {
        let typed = kinds.iter().find_map(|kind| fit(*kind, Cell::text(text)).ok());
        typed.unwrap_or(Cell::text(text)).to_owned()
    };
    #[cfg(feature = "xlsx")]
    if matches!(layout.syntax, crate::format::Syntax::Sheet(_)) {
        let kinds =
            [ColumnType::FLOAT, ColumnType::Boolean, ColumnType::Date, ColumnType::TIMESTAMP];
        let mut cells = Vec::new();
        crate::format::xlsx::each_cell(raw, |_, span, text| {
            cells.push(text.map_or_else(|| as_any(&kinds, &raw[span]), |text| as_any(&[], text)));
        });
        cells.resize(cells.len().max(layout.names.len()), Cell::Null);
        return cells;
    }
    let mut tokens = Tokens::default();
    layout.split(raw, &mut tokens);
    let cell = |(at, kind): (usize, &ColumnType)| {
        tokens.get(raw, at).map_or(Cell::Null, |text| as_any(&[*kind], text))
    };
    layout.kinds.iter().enumerate().map(cell).collect()
}
