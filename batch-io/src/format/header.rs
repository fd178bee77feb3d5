//! Telling the header from the title lines above it and the records below it.

use std::collections::HashMap;

use batch_core::{Error, Result, Wants};

use super::total::bare;
use crate::{
    Header, ReadOptions,
    names::loose,
    pin::{looks_typed, means_no_value, under_each_mark},
};

/// How far down a header is looked for.
const DEEPEST: usize = 100;
/// Titles that are as wide as the table, or have the key's name, take no more rows.
const MOST_WIDE_TITLES: usize = 12;

/// A row of a file that is not blank, with its cells trimmed.
pub(crate) struct SampleRow {
    pub(crate) line: u64,
    pub(crate) cells: Vec<String>,
}

impl SampleRow {
    /// Its width without empty cells at the end.
    pub(crate) fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// Whether any cell is a number or a date.
    pub(crate) fn has_values(&self) -> bool {
        self.cells.iter().any(|cell| looks_typed(cell))
    }

    pub(super) fn cell(&self, at: usize) -> &str {
        self.cells.get(at).map_or("", String::as_str)
    }

    pub(super) fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// Whether it only underlines the row above.
    pub(super) fn is_rule(&self) -> bool {
        let is_line = |cell: &String| cell.len() > 1 && cell.chars().all(|it| "-=+".contains(it));
        self.cells[..self.extent()].iter().all(is_line) && self.cells.iter().any(|it| it.len() > 2)
    }

    /// Whether it starts like `Account:`, or is a sentence with a date like `January 4, 2031`.
    fn is_caption(&self) -> bool {
        let mut words = self.cell(0).rsplit(' ');
        let ends_in_day =
            matches!(words.next().map(str::parse), Some(Ok(1..=31))) && words.count() > 1;
        let has_label = self.cell(0).ends_with(':') && !self.cell(1).ends_with(':');
        has_label || (ends_in_day && looks_typed(self.cell(1)))
    }

    fn is_comment(&self) -> bool {
        self.cells.first().is_some_and(|cell| cell.starts_with('#') || cell.starts_with("//"))
    }
}

/// Where the header is among the rows, and on what grounds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Found {
    /// This row has the names of the target's key or columns.
    Named(usize),
    /// Nothing speaks for any row but the first.
    First,
    /// This row reads like a header, and those above like titles.
    BelowTitles(usize),
    /// The first row is probably no header, and this one may be.
    Unsure(usize),
}

impl Found {
    pub(crate) fn row(self) -> usize {
        match self {
            Self::First => 0,
            Self::Named(row) | Self::BelowTitles(row) | Self::Unsure(row) => row,
        }
    }
}

/// The header, unless there is none.
pub(super) fn locate(rows: &[SampleRow], options: &ReadOptions, wants: &Wants) -> Option<Found> {
    let repeats_fields = |row: &SampleRow| {
        let names = options.fields.iter().map(|name| loose(name));
        row.cells[..row.extent()].iter().map(|cell| loose(cell)).eq(names)
    };
    match options.header {
        Header::Detect if options.fields.is_empty() => Some(find(rows, wants)),
        Header::Detect => rows.first().is_some_and(repeats_fields).then_some(Found::Named(0)),
        Header::Line(_) => Some(Found::First),
        Header::None => None,
    }
}

fn find(rows: &[SampleRow], wants: &Wants) -> Found {
    let width = usual_extent(rows);
    if let Some(row) = by_names(rows, wants, width) {
        return Found::Named(row);
    }
    let is_title = |(at, row): (usize, &SampleRow)| {
        let is_short = row.filled() * 2 <= width && !row.cells[0].is_empty();
        let is_named_within = |count| (1..=count).any(|it| names_values(&rows[at + it..]) > 0);
        // A header or a record may start with `#` too, as a rank or a colour does.
        let leads_on = || {
            let comments = rows[at + 1..].iter().take(DEEPEST).take_while(|it| it.is_comment());
            let comments = comments.count();
            let is_prose = row.cells[0].contains(' ') && names_values(&rows[at..]) == 0;
            (comments > 0 && is_prose) || is_named_within(comments + 1)
        };
        let heads_table = || {
            let captions =
                rows[at..].iter().take(MOST_WIDE_TITLES).take_while(|it| it.is_caption());
            let header = &rows[at + captions.count()..];
            header.first().is_some_and(|it| !it.has_values()) && names_values(header) > 0
        };
        is_short
            || (row.is_comment() && (row.extent() != width || leads_on()))
            || (row.is_caption() && heads_table())
    };
    // A title may have commas, so one that stands apart is known by what follows it instead.
    let stands_apart = |(at, row): (usize, &SampleRow)| {
        let narrower = |next: &SampleRow| row.extent() < next.extent() && !next.has_values();
        rows.get(at + 1).is_some_and(narrower) && names_values(&rows[at + 1..]) > 0
    };
    let candidate =
        rows.iter().enumerate().take(DEEPEST).position(|row| !is_title(row) && !stands_apart(row));
    // Titles may be a little table of their own, such as an account's number and balance.
    let wide = rows.iter().take(DEEPEST).position(|row| row.cells.len() >= width);
    if let Some(at) =
        wide.filter(|at| candidate.is_some_and(|first| first < *at) && !rows[*at].has_values())
        && names_values(&rows[at..]) > 0
    {
        let is_set_off = rows[at].line > rows[at - 1].line + 1;
        return if is_set_off { Found::BelowTitles(at) } else { Found::Unsure(at) };
    }
    if let Some(at) = candidate.and_then(|first| later_table(rows, first, width)) {
        return Found::Unsure(at);
    }
    let Some(at @ 1..) = candidate else { return Found::First };
    let (above, row) = (&rows[at - 1], &rows[at]);
    let is_set_off = above.is_comment() || row.line > above.line + 1;
    let named = names_values(&rows[at..]);
    let is_full_below_comment = above.is_comment() && row.filled() == width;
    if names_values(&rows[at + 1..]) > named.max(1) && !is_full_below_comment {
        Found::Unsure(at + 1)
    } else if (named > 0 && !row.has_values()) || (is_set_off && !looks_typed(&row.cells[0])) {
        Found::BelowTitles(at)
    } else if row.has_values() && rows[0].cells.len() >= width {
        Found::First
    } else {
        Found::Unsure(at)
    }
}

/// The header of a table that follows an empty line, if the row `first` is none for that table.
fn later_table(rows: &[SampleRow], first: usize, width: usize) -> Option<usize> {
    (rows[first].extent() > width || names_values(&rows[first..]) == 0).then_some(())?;
    (first + 2..rows.len().saturating_sub(1).min(first + MOST_WIDE_TITLES)).find(|&at| {
        let [above, row, below] = [&rows[at - 1], &rows[at], &rows[at + 1]];
        let is_set_off = row.line > above.line + 1 && below.line == row.line + 1;
        is_set_off && row.filled() == width && !row.has_values() && names_values(&rows[at..]) > 0
    })
}

/// The fields' names, given the header or else the first record.
pub(super) fn names(
    row: Option<&SampleRow>,
    is_header: bool,
    options: &ReadOptions,
    wants: &Wants,
) -> Result<Vec<String>> {
    let (given, columns) = (&options.fields, &wants.columns);
    match row {
        Some(row) if is_header && given.is_empty() => Ok(row.cells.clone()),
        Some(row) if is_header && row.extent() > given.len() => Err(Error::invalid(format!(
            "{} fields are named, but the header has {}",
            given.len(),
            row.extent()
        ))),
        _ if !given.is_empty() => Ok(given.clone()),
        Some(row) if row.cells.len() != columns.len() => {
            Ok((1..=row.cells.len()).map(|number| format!("column_{number}")).collect())
        }
        _ => Ok(columns.iter().map(|column| column.name.clone()).collect()),
    }
}

/// Refuses a header that is in doubt, and gives a note on one that is not the first row.
pub(super) fn judge(
    found: Option<Found>,
    rows: &[SampleRow],
    options: &ReadOptions,
) -> Result<Option<String>> {
    let Some(row) = rows.get(found.map_or(0, Found::row)) else { return Ok(None) };
    let is_detected = options.header == Header::Detect;
    let found = match found {
        None if is_detected && !row.has_values() => {
            let line = row.line;
            let message =
                format!("the fields are named, but line {line} could be a header or a record");
            return Err(Error::invalid(message).with_hint(format!(
                "add --no-header, or --header-line {line} to replace its names"
            )));
        }
        Some(Found::First) if is_detected && is_like_a_record(rows) => {
            return Err(may_be_a_record(row.line));
        }
        Some(found) if found.row() > 0 => found,
        _ => return Ok(None),
    };
    let (first, line) = (rows[0].line, row.line);
    if matches!(found, Found::Unsure(_)) {
        return Err(Error::failed(format!(
            "line {first} does not look like the header; it may be on line {line}"
        ))
        .with_hint("name its line with --header-line, or use --no-header"));
    }
    Ok(Some(format!("the header is on line {line}; the lines above it are not records")))
}

pub(super) fn may_be_a_record(line: u64) -> Error {
    Error::failed(format!("line {line} looks like a record, not a header")).with_hint(format!(
        "give --no-header, and perhaps names with --fields; or --header-line {line} if it is the header"
    ))
}

/// Whether the first row has a value like those below it, and no word above values.
fn is_like_a_record(rows: &[SampleRow]) -> bool {
    #[derive(PartialEq)]
    enum Value {
        /// These are headings as often as not.
        Year,
        Number,
        Date,
        Truth,
    }
    let value = |cell: &str| {
        if ["true", "false"].iter().any(|word| cell.eq_ignore_ascii_case(word)) {
            return Some(Value::Truth);
        }
        let cell = bare(cell);
        looks_typed(cell).then(|| match cell.parse() {
            Ok(1900..=2100) => Value::Year,
            _ if under_each_mark(cell) != [None; 2] => Value::Number,
            _ => Value::Date,
        })
    };
    let (first, below) = (&rows[0], &rows[1..rows.len().min(21)]);
    let is_like_its_column = |(at, cell): (usize, &String)| {
        let Some(own) = value(cell) else { return false };
        let column = below.iter().map(|row| row.cell(at)).filter(|cell| !cell.is_empty());
        let like = column.clone().filter(|cell| value(cell).as_ref() == Some(&own)).count();
        like * 2 > column.count() || (below.is_empty() && own != Value::Year)
    };
    // As a data frame without names is written, or a table of two scales.
    let headings = first.cells.iter().skip(1).map(|cell| cell.parse::<f64>().ok());
    let is_numbered = first.cell(0).is_empty()
        && below.iter().all(|row| !row.cell(0).is_empty())
        && (first.cell(1) == "0" || first.cells.len() > 4)
        && headings.is_sorted_by(|one, next| one.is_some() && one < next);
    first.cells.iter().enumerate().any(is_like_its_column)
        && names_values(rows) == 0
        && !is_numbered
}

/// The width of the rows that hold most cells, not counting the first of each width.
fn usual_extent(rows: &[SampleRow]) -> usize {
    let mut counts = HashMap::<usize, usize>::new();
    rows.iter().for_each(|row| *counts.entry(row.cells.len()).or_default() += 1);
    let usual = counts
        .into_iter()
        .max_by_key(|(width, count)| ((count - 1) * width, *width))
        .map_or(0, |(width, _)| width);
    rows.iter().filter(|row| row.cells.len() == usual).map(SampleRow::extent).max().unwrap_or(0)
}

fn by_names(rows: &[SampleRow], wants: &Wants, width: usize) -> Option<usize> {
    let key: Vec<_> = wants.key.iter().map(|name| loose(name)).collect();
    let columns: Vec<_> = wants.columns.iter().map(|column| loose(&column.name)).collect();
    let has_names = |row: &SampleRow| {
        let cells: Vec<_> =
            row.cells.iter().filter(|cell| !cell.is_empty()).map(|cell| loose(cell)).collect();
        if key.is_empty() {
            cells.iter().filter(|cell| columns.contains(cell)).count() * 2 > cells.len()
        } else {
            key.iter().all(|name| cells.contains(name))
        }
    };
    let first = rows.iter().take(DEEPEST).position(has_names)?;
    // A title may be nothing but the key's name, or a little table that has it too.
    let is_title = |row: &SampleRow| row.filled() * 2 <= width || row.cells.len() < width;
    let mut next = rows.iter().skip(first).take(MOST_WIDE_TITLES);
    Some(first + next.position(|row| !is_title(row) && has_names(row)).unwrap_or(0))
}

/// In how many columns the first row has a word, and most of the rows below have numbers or dates.
fn names_values(rows: &[SampleRow]) -> usize {
    let Some((first, below)) = rows.split_first() else { return 0 };
    let below = &below[..below.len().min(20)];
    let is_named = |(at, cell): &(usize, &String)| {
        let cells =
            below.iter().filter_map(|row| row.cells.get(*at)).filter(|cell| !cell.is_empty());
        !cell.is_empty()
            && !looks_typed(cell)
            && !means_no_value(cell)
            && cells.clone().filter(|cell| looks_typed(cell)).count() * 2 > cells.count()
            && below[0].cells.get(*at).is_some_and(|next| next.is_empty() || looks_typed(next))
    };
    first.cells.iter().enumerate().filter(is_named).count()
}
