//! Rows among the records that are none: units or more names below the header, and subtotals.
//!
//! The start of a file shows what they look like. From then on each row is judged alone, and is a
//! reject, so it is neither loaded nor dropped unasked.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{
    Layout, Shape, Tokens,
    header::SampleRow,
    total::{Total, bare, bare_row, says_subtotal, says_total},
};
use crate::{
    ReadOptions,
    pin::{looks_typed, means_no_value},
};

/// So much of a file's start is looked at.
pub(super) const HEAD_BYTES: usize = 256 << 10;
/// So many rows show which columns have numbers or dates.
const MODEL_ROWS: usize = 20;
/// The most rows of units and names.
const MOST_UNITS: usize = 10;
const UNITS: &str =
    "it looks like a row of units or of more names; with --footer-lines 0 it would be a record";
const SUBTOTAL: &str = "it looks like a subtotal; with --footer-lines 0 it would be a record";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Asides {
    /// The text of each such row.
    units: Vec<String>,
    subtotal: Option<Subtotal>,
}

/// What tells a file's subtotals from its records.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Subtotal {
    /// The column that says `Total`, if any does.
    label: Option<usize>,
    /// The columns that only records fill.
    gaps: Vec<usize>,
}

impl Asides {
    /// Looks at the text below the header.
    pub(super) fn find(layout: &Layout, text: &str, options: &ReadOptions) -> Option<Self> {
        (options.footer_lines != Some(0) && options.trailer.is_none()).then_some(())?;
        let (mut raws, mut tokens, mut rest) = (Vec::new(), Tokens::default(), text);
        // Each may be a total, and ends a group.
        let mut breaks = Vec::new();
        while !rest.is_empty() && text.len() - rest.len() < HEAD_BYTES {
            let split = layout.split(rest, &mut tokens);
            if split.shape == Shape::Record {
                let is_break = tokens.texts(rest).any(says_total)
                    || (tokens.get(rest, 0).is_none() && has_only_values(rest, &tokens));
                breaks.extend(is_break.then_some(raws.len()));
                raws.push(&rest[..split.length]);
            }
            rest = &rest[split.next..];
        }
        let mut rows = |raws: &[&str]| -> Vec<_> {
            let row = |raw: &&str| {
                layout.split(raw, &mut tokens);
                bare_row(0, raw, &tokens)
            };
            raws.iter().map(row).collect()
        };
        let starts = [0].into_iter().chain(breaks.iter().map(|at| at + 1));
        let subtotal = starts.zip(&breaks).find_map(|(start, &at)| {
            let [group, row, below] = [start..at, at..at + 1, at + 1..raws.len().min(at + 5)];
            Subtotal::of(&rows(&raws[row])[0], &rows(&raws[group]), &rows(&raws[below]))
        });
        let units = count_units(layout, &raws[..raws.len().min(MOST_UNITS + MODEL_ROWS)], options);
        let units: Vec<_> = raws[..units].iter().map(|raw| (*raw).to_owned()).collect();
        (!units.is_empty() || subtotal.is_some()).then_some(Self { units, subtotal })
    }

    /// How many rows below the header are units or names.
    pub(super) fn units(&self) -> usize {
        self.units.len()
    }

    /// What a row that has been split into `tokens` is.
    #[inline(never)]
    pub(super) fn judge(&self, raw: &str, tokens: &Tokens) -> Shape {
        if self.units.iter().any(|units| units == raw) {
            Shape::Malformed(UNITS)
        } else if self.subtotal.as_ref().is_some_and(|subtotal| subtotal.matches(raw, tokens)) {
            Shape::Malformed(SUBTOTAL)
        } else {
            Shape::Record
        }
    }
}

impl Subtotal {
    /// If `row` sums up `group`, and records go on below it. Else it may be a footer.
    fn of(row: &SampleRow, group: &[SampleRow], below: &[SampleRow]) -> Option<Self> {
        let columns = || 0..row.cells.len();
        let adds_up = |at: &usize| Total::of(row, group, *at).any(|total| total.is_exact());
        let sum = columns().find(adds_up)?;
        // Among many columns, one adds up by chance.
        let is_own_number = |at: &usize| {
            looks_typed(row.cell(*at)) && group.iter().any(|term| term.cell(*at) != row.cell(*at))
        };
        (columns().filter(adds_up).count() * 4 >= columns().filter(is_own_number).count())
            .then_some(())?;
        let terms = || group.iter().filter(|term| !term.cell(sum).is_empty());
        let is_gap =
            |at: &usize| row.cell(*at).is_empty() && terms().all(|term| !term.cell(*at).is_empty());
        let gaps: Vec<_> = columns().filter(is_gap).collect();
        let label = columns().find(|at| says_total(row.cell(*at)));
        // In statistics, a row that has every field may be the record of a category called Total.
        let is_proven = match label {
            Some(at) => {
                let names_group = |term: &SampleRow| {
                    !term.cell(at).is_empty() && row.cell(at).contains(term.cell(at))
                };
                !gaps.is_empty() || says_subtotal(row.cell(at)) || terms().all(names_group)
            }
            None => {
                gaps.contains(&0) && columns().all(|at| row.cell(at).is_empty() || adds_up(&at))
            }
        };
        let is_record = |next: &SampleRow| {
            looks_typed(next.cell(sum))
                && label.is_none_or(|at| !says_total(next.cell(at)))
                && gaps.iter().all(|at| !next.cell(*at).is_empty())
        };
        (is_proven && below.iter().any(is_record)).then_some(Self { label, gaps })
    }

    fn matches(&self, raw: &str, tokens: &Tokens) -> bool {
        let cell = |at: &usize| tokens.get(raw, *at).unwrap_or_default().trim();
        // The grand total may have its label in one of the gaps.
        let mut filled = self.label.iter().chain(&self.gaps).map(cell).filter(|it| !it.is_empty());
        match (filled.next(), filled.next()) {
            (Some(label), None) => says_total(label),
            (None, _) => self.label.is_none() && has_only_values(raw, tokens),
            (Some(_), Some(_)) => false,
        }
    }
}

fn has_only_values(raw: &str, tokens: &Tokens) -> bool {
    tokens.texts(raw).map(str::trim).all(|cell| cell.is_empty() || looks_typed(cell))
}

/// How many of these first rows have words where the others have numbers or dates.
fn count_units(layout: &Layout, raws: &[&str], options: &ReadOptions) -> usize {
    let mut tokens = Tokens::default();
    let mut rows = raws.iter().map(|raw| {
        layout.split(raw, &mut tokens);
        SampleRow { line: 0, cells: tokens.texts(raw).map(|cell| cell.trim().to_owned()).collect() }
    });
    let is_value = |cell: &str| looks_typed(bare(cell));
    let has_values = |row: &SampleRow| row.cells.iter().any(|cell| is_value(cell));
    let Some(first) = rows.next().filter(|row| !has_values(row)) else { return 0 };
    let rows: Vec<_> = [first].into_iter().chain(rows).collect();
    let are_units = |count: &usize| {
        let (units, below) = rows.split_at(*count);
        let below = below.iter().filter(|row| !row.cells.iter().any(|cell| says_total(cell)));
        let is_of_values = |at: &usize| {
            let column = below.clone().map(|row| row.cell(*at));
            let mut column = column.filter(|cell| !cell.is_empty() && !is_missing(cell, options));
            column.clone().count() > 2 && column.all(is_value)
        };
        let columns: Vec<_> = (0..rows[0].cells.len()).filter(is_of_values).collect();
        let is_word =
            |cell: &str| !cell.is_empty() && !is_value(cell) && !is_missing(cell, options);
        let has_word = |row: &SampleRow, at: &usize| is_word(row.cell(*at));
        let is_no_record = |row: &SampleRow| {
            let mut worded = columns.iter().filter(|at| has_word(row, at));
            worded.next().is_some_and(|at| *at == 0 || !has_values(row))
        };
        let first = &units[0];
        let words = columns.iter().filter(|at| has_word(first, at)).map(|at| first.cell(*at));
        let mut others = (0..first.cells.len())
            .filter(|at| !columns.contains(at) && !first.cell(*at).is_empty());
        let has_digits = |cell: &str| cell.contains(|letter: char| letter.is_ascii_digit());
        let is_above_codes =
            |at| !has_digits(first.cell(at)) && below.clone().all(|row| has_digits(row.cell(at)));
        // A record may have a word or two, such as `withheld` and `pending`, in the place of values.
        let is_no_chance = match words.collect::<HashSet<_>>().len() {
            0 | 1 => false,
            2 => {
                others.clone().all(|at| first.cell(at).starts_with('#'))
                    || others.any(is_above_codes)
            }
            _ => true,
        };
        is_no_chance && units.iter().all(is_no_record)
    };
    (1..rows.len().min(MOST_UNITS + 1)).rfind(are_units).unwrap_or(0)
}

/// Also a spreadsheet's error, or a value that is beyond what can be measured.
fn is_missing(cell: &str, options: &ReadOptions) -> bool {
    options.null.iter().any(|null| null == cell)
        || means_no_value(cell)
        || cell.starts_with(['<', '>'])
        || (cell.starts_with('#') && !cell.contains(char::is_lowercase))
}
