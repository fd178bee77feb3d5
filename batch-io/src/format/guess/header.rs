//! Which row is the header, and whether the rows above it are only titles.

use std::collections::HashMap;

use super::row::{Content, SampleRow, column_content};
use crate::schema::names::{loose, same};

/// How far down a header is looked for.
const DEEPEST: usize = 100;
/// The rows at the very top of a file.
const TOP_ROWS: usize = 20;

/// The row that is most likely the header.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::format) struct Proposal {
    pub(in crate::format) row: usize,
    pub(in crate::format) grounds: Grounds,
    /// Why the file must be refused, if it must.
    pub(in crate::format) doubt: Option<Doubt>,
}

/// What shows that a row is the header.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::format) enum Grounds {
    /// The row has the names of the target's key or columns.
    Names,
    /// The row has words where the rows below have values.
    Values,
    /// The row is the first that is no title.
    Position,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::format) enum Doubt {
    /// The proposed row may be a record.
    Record,
    /// This row, which is above the proposed one, may be a record or the header.
    Above(usize),
    /// The proposed row may be a title, and the next one the header.
    Title,
}

/// Finds the header among the first rows of a file. `key` and `columns` are the target's.
pub(in crate::format) fn propose(
    rows: &[SampleRow],
    key: &[String],
    columns: &[String],
) -> Proposal {
    let table = Outline::of(rows);
    if let Some(row) = named_row(rows, table, key, columns) {
        let doubt = non_title(rows, row, Some(key)).map(Doubt::Above);
        return Proposal { row, grounds: Grounds::Names, doubt };
    }
    let candidates = || rows.iter().take(DEEPEST);
    let row = candidates()
        .position(|row| table.is_filled_by(row) && !table.is_caption(row))
        // A caption that fills the table is its header, unless a better one follows.
        .filter(|at| !looks_like_record(&rows[*at..]))
        .or_else(|| candidates().position(|row| table.is_filled_by(row)))
        .unwrap_or(0);
    let grounds = if heads_values(&rows[row..]) { Grounds::Values } else { Grounds::Position };
    let doubt = if looks_like_record(&rows[row..]) {
        Some(Doubt::Record)
    } else if let Some(above) = non_title(rows, row, None) {
        Some(Doubt::Above(above))
    } else if grounds == Grounds::Position && row > 0 && !ends_titles(rows, row, table) {
        Some(Doubt::Above(row - 1))
    } else {
        may_be_title(&rows[row..], table).then_some(Doubt::Title)
    };
    Proposal { row, grounds, doubt }
}

/// Whether the second row underlines the first, which is the header.
pub(in crate::format) fn is_underline(rows: &[SampleRow]) -> bool {
    let [header, row, records @ ..] = rows else { return false };
    let lengths = || header.filled().map(|(at, name)| (name.chars().count(), row.cell(at).len()));
    let has_values = || (0..row.extent()).any(|at| column_content(records, at).is_some());
    row.is_dashes()
        && (lengths().all(|(name, dashes)| dashes == name)
            || (lengths().all(|(name, dashes)| dashes >= name) && has_values()))
}

/// What most rows of a table look like.
#[derive(Clone, Copy)]
struct Outline {
    cells: usize,
    /// The most cells that any of them fills.
    filled: usize,
    is_spaced: bool,
}

impl Outline {
    fn of(rows: &[SampleRow]) -> Self {
        // A short table at the top counts even if a long list follows it.
        let cells = usual_cells(rows).max(usual_cells(&rows[..rows.len().min(TOP_ROWS)]));
        let usual: Vec<_> = rows.iter().filter(|row| row.cells.len() == cells).collect();
        Self {
            cells,
            filled: usual.iter().map(|row| row.count()).max().unwrap_or(0),
            is_spaced: usual.iter().filter(|row| row.is_spaced()).count() * 3 > usual.len() * 2,
        }
    }

    /// Whether a row has the table's columns, and fills more than half of them or the last.
    fn is_filled_by(self, row: &SampleRow) -> bool {
        row.cells.len() >= self.filled
            && (row.count() * 2 > self.filled || row.extent() == self.cells)
    }

    fn is_sentence(self, row: &SampleRow) -> bool {
        row.is_spaced() && !self.is_spaced && row.filled().any(|(_, cell)| cell.contains(' '))
    }

    /// Whether a row is a sentence, a label like `Account:` with its value, or a comment that does
    /// not have the table's columns.
    fn is_caption(self, row: &SampleRow) -> bool {
        let is_label = row.label().ends_with(':') && !row.cell(1).ends_with(':');
        let has_columns = self.is_filled_by(row) && row.extent() <= self.cells;
        self.cells > 1
            && (self.is_sentence(row)
                || (is_label && row.count() <= 2)
                || (is_comment(row) && (!has_columns || (row.is_spaced() && !self.is_spaced))))
    }
}

/// How many cells most rows have.
fn usual_cells(rows: &[SampleRow]) -> usize {
    let mut counts = HashMap::<usize, usize>::new();
    for row in rows.iter().filter(|row| row.count() > 0) {
        *counts.entry(row.cells.len()).or_default() += usize::from(!is_comment(row));
    }
    // Wide rows weigh more, so that many titles do not outvote a few records.
    let weight = |(cells, count): &(usize, usize)| {
        (count.saturating_sub(1) * cells * cells, *count > 0, *cells)
    };
    counts.into_iter().max_by_key(weight).map_or(0, |(cells, _)| cells)
}

fn is_comment(row: &SampleRow) -> bool {
    row.cell(0).starts_with('#') || row.cell(0).starts_with("//")
}

/// The first row that has the key's names or, without a key, mostly names of columns.
fn named_row(
    rows: &[SampleRow],
    table: Outline,
    key: &[String],
    columns: &[String],
) -> Option<usize> {
    let [key, columns] =
        [key, columns].map(|names| names.iter().map(|name| loose(name)).collect::<Vec<_>>());
    let has_names = |row: &SampleRow| {
        let cells: Vec<_> = row.filled().map(|(_, cell)| loose(cell)).collect();
        if key.is_empty() {
            cells.iter().filter(|cell| columns.contains(cell)).count() * 2 > cells.len()
        } else {
            key.iter().all(|name| cells.contains(name))
        }
    };
    // A title or a comment may have those names too.
    let named = rows.iter().enumerate().take(DEEPEST).filter(|(_, row)| has_names(row));
    let best = named.min_by_key(|(_, row)| (!table.is_filled_by(row), table.is_caption(row)));
    best.map(|(at, _)| at)
}

/// The first row above the header that is no title. `key` is given if the header has the target's names.
fn non_title(rows: &[SampleRow], header: usize, key: Option<&[String]>) -> Option<usize> {
    let (titles, [names, records @ ..]) = rows.split_at(header) else { return None };
    let table = Outline::of(rows);
    let is_set_off = titles.last().is_some_and(|last| names.line > last.line + 1);
    let is_name = |cell: &str| names.filled().any(|(_, name)| name == cell);
    let is_value = |row: &SampleRow| Content::of(row.label()).is_value();
    // Two such rows together are a small table.
    let neighbour = |at: usize| {
        let (row, next) = (&titles[at], titles.get(at + 1)?);
        let is_alike = (row.count() > 1) == (next.count() > 1) && !table.is_caption(next);
        (next.line == row.line + 1 && is_alike).then_some(next)
    };
    let cannot_be_record = |row: &SampleRow, key: &[String]| {
        let is_key = |name: &str| key.iter().any(|part| same(part, name));
        names.filled().any(|(at, name)| is_key(name) && row.cell(at).is_empty())
            || (!row.has_values()
                && row.words().any(|(at, _)| column_content(records, at).is_some()))
    };
    let is_title = |at: usize| {
        let row = &titles[at];
        if table.is_caption(row) || row.count() == 0 {
            true
        } else if table.cells == 1 {
            !is_value(row) && (is_set_off || is_comment(row) || cannot_be_record(row, &[]))
        } else if row.count() == 1 {
            let is_period =
                Content::of(row.label()) != Content::Number || year(row.label()).is_some();
            is_period
                && !neighbour(at)
                    .is_some_and(|next| is_name(row.label()) || (is_value(row) && is_value(next)))
        } else if is_value(row) || row.filled().filter(|(_, cell)| is_name(cell)).count() > 1 {
            false
        } else if table.is_filled_by(row) {
            at + 1 == header && key.is_some_and(|key| cannot_be_record(row, key))
        } else {
            let fits =
                |(at, _)| row.content(at).is_value() || column_content(records, at).is_none();
            let next_line = rows[at + 1].line;
            let is_remark = row.count() * 4 <= table.cells && next_line > row.line + 1;
            neighbour(at).is_none() && (is_remark || !row.filled().all(fits))
        }
    };
    (0..header).find(|at| !is_title(*at))
}

/// Whether the row above a header of which nothing else is known cannot be the header itself.
fn ends_titles(rows: &[SampleRow], header: usize, table: Outline) -> bool {
    let (above, row) = (&rows[header - 1], &rows[header]);
    let is_set_off = row.line > above.line + 1;
    let is_plain_title = if table.is_filled_by(above) {
        is_set_off || is_comment(above)
    } else {
        table.is_caption(above)
            || (above.count() == 1 && (is_set_off || above.label().contains(' ')))
    };
    is_plain_title && (is_set_off || is_comment(above) || !row.is_spaced())
}

/// Whether the second row could be the header as well as the first.
fn may_be_title(rows: &[SampleRow], table: Outline) -> bool {
    let [row, next, records @ ..] = rows else { return false };
    if next.has_values() || next.is_dashes() {
        return is_comment(row) && table.is_caption(row);
    }
    let mut named = next.words().filter(|(at, _)| column_content(records, *at).is_some());
    let is_odd = (is_comment(row) && row.cell(0) != "#")
        || table.is_caption(row)
        || (table.cells > 1 && row.count() == 1)
        || (table.cells == 1 && next.line > row.line + 1 && row.label().contains(' '));
    // A row that has several such words, or no first cell, is rejected as a row of units.
    is_odd || (!next.cell(0).is_empty() && named.next().is_some() && named.next().is_none())
}

/// Whether the first row has a word or a period above a column of other values.
fn heads_values(rows: &[SampleRow]) -> bool {
    let Some((row, below)) = rows.split_first() else { return false };
    row.words().any(|(at, _)| column_content(below, at).is_some())
        || row.filled().any(|(at, _)| is_period(row, below, at))
}

/// Whether a value names a column of numbers: a date, a range such as `18-64`, or a year that has
/// a nearby year beside it.
fn is_period(row: &SampleRow, below: &[SampleRow], at: usize) -> bool {
    let holds_numbers = || match column_content(below, at) {
        Some(content) => content == Content::Number,
        None => below.iter().all(|it| it.content(at) == Content::Missing),
    };
    match (row.content(at), year(row.cell(at))) {
        (Content::Date | Content::Code, _) => !below.is_empty() && holds_numbers(),
        (_, Some(own)) => {
            let beside = [at.wrapping_sub(1), at + 1].map(|at| year(row.cell(at)));
            let years = below.iter().filter(|it| year(it.cell(at)).is_some()).count();
            beside.into_iter().flatten().any(|other| (1..=10).contains(&own.abs_diff(other)))
                && years * 2 <= below.len()
        }
        _ => false,
    }
}

fn year(cell: &str) -> Option<i32> {
    cell.parse().ok().filter(|year| (1800..=2100).contains(year))
}

fn looks_like_record(rows: &[SampleRow]) -> bool {
    let Some((row, below)) = rows.split_first() else { return false };
    if row.filled().any(|(at, _)| row.content(at).is_value() && !is_period(row, below, at)) {
        return true;
    }
    if heads_values(rows) {
        return false;
    }
    // A data frame leaves its row numbers without a name.
    let is_index = |at| at == 0 && below.first().is_some_and(|it| ["0", "1"].contains(&it.cell(0)));
    let lacks_name = |at| column_content(below, at).is_some() && !is_index(at);
    let without_digits = |cell: &str| cell.replace(|letter: char| letter.is_ascii_digit(), "");
    let others = below.iter().filter(|other| other.filled().ne(row.filled()));
    let comes_again = |(at, cell)| {
        let own = without_digits(cell);
        own.contains(char::is_alphabetic)
            && others.clone().any(|other| without_digits(other.cell(at)) == own)
    };
    (0..row.cells.len()).any(lacks_name) || row.filled().any(comes_again)
}
