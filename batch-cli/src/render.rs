//! Lays text out for a terminal. The wording of values is shared with the console.

pub(crate) use batch_jobs::report::text::*;
use unicode_width::UnicodeWidthStr;

/// Rows that line up.
#[derive(Default)]
pub(crate) struct Table(Vec<Vec<String>>);

impl Table {
    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.0.push(cells.into_iter().map(|cell| safe(cell.as_ref())).collect());
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        let columns = self.0.iter().map(Vec::len).max().unwrap_or(0);
        let widest = |column| {
            self.0.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.width()).max()
        };
        let widths: Vec<_> = (0..columns).filter_map(widest).collect();
        let line = |row: &Vec<String>| {
            let pad = |(cell, width): (&String, &usize)| {
                cell.clone() + &" ".repeat(width + 2 - cell.width())
            };
            row.iter().zip(&widths).map(pad).collect::<String>().trim_end().to_owned()
        };
        self.0.iter().map(line).collect()
    }
}

/// Puts `by` before each line.
pub(crate) fn indent(by: &str, text: &str) -> String {
    text.lines().map(|line| format!("{by}{line}")).collect::<Vec<_>>().join("\n")
}
