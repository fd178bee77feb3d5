//! Writes rejects in the format and layout of the file that they came from.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

use batch_core::{
    Result,
    schema::{ColumnType, Field},
};

use super::{Format, Layout, Origin, WriteFormat, csv, write_whole};
use crate::{Cell, fit, storage};

/// How rejects become a file again, in a format whose records were rendered as text.
pub(super) struct Rebuild {
    pub(super) format: Box<dyn WriteFormat>,
    /// The file's fields. If there are none, the rows above the records are written as rows.
    pub(super) fields: Vec<Field>,
    /// Gives the values of a rendered row.
    pub(super) cells: fn(&Layout, &str) -> Vec<Cell<'static>>,
}

impl Layout {
    /// Whether one file can hold records of this layout and of the other.
    pub(crate) fn can_hold(&self, other: &Self) -> bool {
        self.format() == other.format()
            && (self.format().registration().has_names_in_records
                || (&self.names, &self.syntax) == (&other.names, &other.syntax))
    }

    /// The format of a file of rejects at `path`. A binary format gives way to CSV if the name says so.
    pub(crate) fn format_of_rejects(&self, path: Option<&Path>) -> Format {
        let is_binary = self.format().registration().rebuild.is_some();
        let is_csv = path.and_then(Format::of_path) == Some(Format::Csv);
        if is_binary && is_csv { Format::Csv } else { self.format() }
    }

    /// Writes what stands above the records, and then the `raws`, to `out`, which will become `path`.
    /// Temporary files go to `scratch`.
    pub(crate) fn write_rejects(
        &self,
        raws: impl Iterator<Item = Result<String>>,
        path: &Path,
        scratch: &Path,
        out: &File,
    ) -> Result<()> {
        self.format().reader()?;
        let Some(rebuild) = self.format().registration().rebuild else {
            return write_text(self, raws, path, out);
        };
        let Rebuild { format, fields, cells } = rebuild(self);
        let (above, header) =
            if fields.is_empty() { (&*self.preamble, "") } else { ("", &*self.preamble) };
        let rows = above.lines().map(|row| Ok(row.to_owned())).chain(raws);
        let rows = rows.map(|raw| Ok(cells(self, &raw?)));
        if self.format_of_rejects(Some(path)) != Format::Csv {
            return write_whole(&*format, &fields, rows, scratch, out);
        }
        let (mut out, failed) = (BufWriter::new(out), || storage::cannot("write", path));
        out.write_all(header.as_bytes()).map_err(failed())?;
        for row in rows {
            let mut line = Vec::new();
            csv::write_row(row?, b',', &mut line);
            out.write_all(&line).map_err(failed())?;
        }
        out.flush().map_err(failed())
    }
}

/// The value of `text` as the first of these types that it fits, or else as text.
pub(super) fn typed(kinds: &[ColumnType], text: &str) -> Cell<'static> {
    let typed = kinds.iter().find_map(|kind| fit(*kind, Cell::text(text)).ok());
    typed.unwrap_or(Cell::text(text)).to_owned()
}

fn write_text(
    layout: &Layout,
    raws: impl Iterator<Item = Result<String>>,
    path: &Path,
    out: &File,
) -> Result<()> {
    // With a byte order mark, UTF-8 is read rightly whatever encoding is named.
    let has_mark = layout.decoding.mark > 0;
    let encoding =
        if has_mark { encoding_rs::UTF_8 } else { layout.decoding.encoding.output_encoding() };
    let mark = if has_mark || encoding != layout.decoding.encoding { "\u{feff}" } else { "" };
    let ending = if layout.preamble.ends_with("\r\n") { "\r\n" } else { "\n" };
    let [opening, between, closing, ending] = match &layout.origin {
        Some(Origin { envelope: [opening, between, closing], .. }) => {
            [opening, between, closing, ""]
        }
        None => [&layout.preamble, "", "", ending],
    };
    let mut out = BufWriter::new(out);
    let mut write = |text: &str| {
        out.write_all(&encoding.encode(text).0).map_err(storage::cannot("write", path))
    };
    write(&format!("{mark}{opening}"))?;
    for (at, raw) in raws.enumerate() {
        write(&format!("{}{}{ending}", if at > 0 { between } else { "" }, raw?))?;
    }
    write(closing)?;
    out.flush().map_err(storage::cannot("write", path))
}
