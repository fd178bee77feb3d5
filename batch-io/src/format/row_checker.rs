//! Looks for rows that are not records while the pin reads a file, however far down they are.
//!
//! The rules are in [`guess`]. A manifest stores only the digests of the rows that they
//! rejected, so a restart does not depend on the rules, and reading the records costs nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use batch_core::{Error, Result, Setting};
use serde::{Deserialize, Serialize};

use super::{
    Header, Layout, ReadRequest, Shape, Tokens,
    guess::{self, Body, NonRecord, SampleRow},
    header::shown,
    marked::is_content,
};
use crate::{schema::names, value::quoted};

/// How many rows at the end of a file are compared with each other.
const LAST_ROWS: usize = 300;
/// How many titles may stand between an empty line and the header of a second table.
const MOST_TITLES: usize = 3;

/// What the pin looks for in one file.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct RowChecker {
    body: Body,
    finds_tables: bool,
    finds_footer: bool,
    /// Whether the file starts with exactly the names of its table's columns, as an export does.
    is_export: bool,
}

impl RowChecker {
    /// Looks at the first `records` of a file, and fails if one is a subtotal that cannot be rejected.
    pub(super) fn new(
        header: Option<&SampleRow>,
        records: &[SampleRow],
        request: ReadRequest<'_>,
    ) -> Result<Self> {
        let ReadRequest { options, .. } = request;
        let takes_all = options.footer_lines == Some(0);
        let finds_asides = !takes_all && options.trailer.is_none();
        let finds_headers = !(takes_all && matches!(options.header, Header::Line(_)));
        let is_export = header.is_some_and(|row| {
            let is_column = |cell: &String| request.columns().any(|column| column == cell);
            let is_shortened = |cell: &String| is_column(&names::shortened(cell));
            row.line == 1 && row.cells.iter().all(|cell| is_column(cell) || is_shortened(cell))
        });
        let mut body = Body::of(header.filter(|_| finds_headers), records);
        let subtotal = guess::first_subtotal(records).map(|at| &records[at]);
        body.has_bare_subtotals = subtotal.is_some_and(|row| row.words().next().is_none());
        if let Some(row) = subtotal.filter(|row| finds_asides && body.judge(row).is_none()) {
            let (line, text) = (row.line, shown(row));
            let message = format!("line {line} holds the sum of the lines above it: {text}");
            return Err(Error::failed(message).with_hint(format!(
                "if it is a record, {} loads it; otherwise remove the subtotals",
                Setting::FooterLines.to(0)
            )));
        }
        // In an export, rows that are called Total but add nothing up are records. Words in a column
        // of numbers need no guess there, since the table's types reject them.
        let is_called_total = |row: &SampleRow| body.judge(row) == Some(NonRecord::Subtotal);
        let has_category = is_export && subtotal.is_none() && records.iter().any(is_called_total);
        body.finds_subtotals = finds_asides && !has_category;
        body.finds_units = finds_asides && !is_export;
        let finds_footer = finds_asides && options.footer_lines.is_none();
        Ok(Self { body, finds_tables: finds_asides, finds_footer, is_export })
    }

    /// Why a row that has been split into `tokens` is not a record, if it is not.
    #[inline(always)]
    pub(crate) fn judge(&self, raw: &str, tokens: &Tokens) -> Option<NonRecord> {
        if self.body.is_ordinary(|at| tokens.bytes(raw, at)) {
            return None;
        }
        self.body.judge(&row_of(0, raw, tokens))
    }

    /// How many of the first records are rejects.
    pub(super) fn leading_strays(&self, records: &[SampleRow]) -> usize {
        records.iter().take_while(|row| self.body.judge(row).is_some()).count()
    }

    /// The refusal of a second table that starts `text`, which is on `line` and follows an empty
    /// line. `previous` is the last record above it.
    #[cold]
    pub(crate) fn second_table(
        &self,
        layout: &Layout,
        previous: &str,
        text: &str,
        line: u64,
    ) -> Option<Error> {
        let mut tokens = Tokens::default();
        let first = layout.syntax.split(text, &mut tokens);
        let is_number = |cell: &str| cell.parse::<f64>().is_ok();
        if !self.finds_tables || first.shape != Shape::Record || tokens.texts(text).any(is_number) {
            return None;
        }
        let rows: Vec<_> = rows_of(layout, text, line).take(MOST_TITLES + 2).collect();
        let previous = rows_of(layout, previous, 0).next();
        let titles = rows.iter().take_while(|row| row.extent() < 2).count();
        let opens_table = |pair: &&[SampleRow]| {
            guess::opens_table(&pair[0], previous.iter().chain(&pair[1..]))
                && self.body.judge(&pair[0]) != Some(NonRecord::RepeatedHeader)
        };
        let header = &rows.windows(2).take(titles + 1).find(opens_table)?[0];
        let (line, text, all) = (header.line, shown(header), Setting::FooterLines.to(0));
        let message = format!("line {line} looks like the start of a second table: {text}");
        let hint = format!("if it is a record, {all} loads it; {}", split_advice(layout, line));
        Some(Error::failed(message).with_hint(hint))
    }

    /// The totals or notes at the end of a file's records. `text` starts on `line`.
    pub(crate) fn footer(&self, layout: &Layout, text: &str, line: u64) -> Option<Footer> {
        self.finds_footer.then_some(())?;
        let all: Vec<_> = starts(layout, text, line).collect();
        let last = &all[all.len().saturating_sub(LAST_ROWS + 1)..];
        let (line, rest) = *last.first()?;
        let rows: Vec<_> = rows_of(layout, rest, line).collect();
        let (line, rest) = last[guess::footer_start(&rows, self.is_export)?];
        let first_row = quoted(&rest[..layout.syntax.split(rest, &mut Tokens::default()).length]);
        let lines = rest.split(['\r', '\n']).filter(|it| it.as_bytes().iter().any(is_content));
        Some(Footer { line, first_row, lines: lines.count() })
    }
}

/// What to do with a second header. Only near the top may the lines above it be titles.
fn split_advice(layout: &Layout, line: u64) -> String {
    let advice = "otherwise put each table in a file of its own";
    if line > layout.first_line() + MOST_TITLES as u64 {
        return advice.to_owned();
    }
    format!("{advice}, or leave out all lines above it with {}", Setting::HeaderLine.to(line))
}

/// The line of each row that is not empty, and the text from there on.
fn starts<'a>(
    layout: &'a Layout,
    mut text: &'a str,
    mut line: u64,
) -> impl Iterator<Item = (u64, &'a str)> {
    let mut tokens = Tokens::default();
    std::iter::from_fn(move || {
        while !text.is_empty() {
            let (start, split) = ((line, text), layout.syntax.split(text, &mut tokens));
            (text, line) = (&text[split.next..], line + split.lines);
            if split.shape != Shape::Blank {
                return Some(start);
            }
        }
        None
    })
}

fn rows_of<'a>(
    layout: &'a Layout,
    text: &'a str,
    line: u64,
) -> impl Iterator<Item = SampleRow> + 'a {
    let mut tokens = Tokens::default();
    starts(layout, text, line).map(move |(line, text)| {
        layout.syntax.split(text, &mut tokens);
        row_of(line, text, &tokens)
    })
}

#[inline(never)]
fn row_of(line: u64, raw: &str, tokens: &Tokens) -> SampleRow {
    SampleRow { line, cells: tokens.texts(raw).map(str::to_owned).collect() }
}

/// Rows at the end of a file that look like totals or notes.
pub(crate) struct Footer {
    pub(crate) line: u64,
    first_row: String,
    lines: usize,
}

impl Footer {
    pub(crate) fn error(&self) -> Error {
        let (line, text, all) = (self.line, &self.first_row, Setting::FooterLines.to(0));
        Error::failed(format!("line {line} looks like a total or a note, not a record: {text}"))
            .with_hint(format!("if it is a record, {all} loads it{}", self.advice()))
    }

    /// What is added to the reason of such a row, if it is a reject anyway.
    pub(crate) fn advice(&self) -> String {
        format!("; if it is a footer, {} leaves it out", Setting::FooterLines.to(self.lines))
    }
}

impl NonRecord {
    /// The reason of such a reject.
    pub(crate) fn reason(self) -> &'static str {
        static REASONS: LazyLock<[String; 4]> = LazyLock::new(|| {
            let (header, all) = (Setting::HeaderLine, Setting::FooterLines.to(0));
            [
                format!("it repeats the header; with {header} and {all} it would be a record"),
                format!(
                    "it looks like a row of units or of more names; with {all} it would be a record"
                ),
                format!("it looks like a subtotal; with {all} it would be a record"),
                format!("it holds only dashes; with {all} it would be a record"),
            ]
        });
        let [repeated_header, units, subtotal, dashes] = &*REASONS;
        match self {
            Self::RepeatedHeader => repeated_header,
            Self::OtherHeader => "it looks like a second header, with other fields than the first",
            Self::Units => units,
            Self::Subtotal => subtotal,
            Self::Dashes => dashes,
        }
    }

    /// Fails if the rows below such a row cannot be trusted.
    pub(crate) fn check(self, layout: &Layout, raw: &str, line: u64) -> Result<()> {
        if self != Self::OtherHeader {
            return Ok(());
        }
        let header = Setting::HeaderLine.to(layout.header_lines().start);
        let (all, advice) = (Setting::FooterLines.to(0), split_advice(layout, line));
        Err(Error::failed(format!("line {line}: {}: {}", self.reason(), quoted(raw)))
            .with_hint(format!("if it is a record, give {header} {all}; {advice}")))
    }
}

/// The digests of the rows that the pin rejected as no records.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RejectedRows(BTreeMap<NonRecord, BTreeSet<u64>>);

impl RejectedRows {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn add(&mut self, stray: NonRecord, raw: &str) {
        self.0.entry(stray).or_default().insert(digest(raw));
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        other.0.into_iter().for_each(|(stray, rows)| self.0.entry(stray).or_default().extend(rows));
    }

    #[inline(never)]
    pub(super) fn judge(&self, raw: &str) -> Option<NonRecord> {
        let digest = digest(raw);
        self.0.iter().find(|(_, rows)| rows.contains(&digest)).map(|(stray, _)| *stray)
    }
}

fn digest(raw: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(raw.as_bytes())
}
