//! Rows among the records that are none: units below the header, and subtotals.
//!
//! The start of a file shows what they look like. From then on each row is judged alone, and is a
//! reject, so it is neither loaded nor dropped unasked.

use serde::{Deserialize, Serialize};

use super::{
    Layout, Shape, Tokens,
    header::SampleRow,
    total::{Total, bare_row, is_among, says_subtotal, says_total, words},
};
use crate::{ReadOptions, pin::looks_typed};

/// So much of a file's start is looked at.
pub(super) const HEAD_BYTES: usize = 256 << 10;
/// So many rows show which columns have numbers or dates.
const MODEL_ROWS: usize = 20;
const UNITS: &str = "it looks like a row of units; with --footer-lines 0 it would be a record";
const SUBTOTAL: &str = "it looks like a subtotal; with --footer-lines 0 it would be a record";
const NO_VALUES: [&str; 7] = ["n", "a", "na", "nan", "null", "none", "unknown"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Asides {
    /// The row's text.
    units: Option<String>,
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
        let (first, below) = raws[..raws.len().min(MODEL_ROWS)].split_first()?;
        let mut below = rows(below);
        below.retain(|row| !row.cells.iter().any(|cell| says_total(cell)));
        layout.split(first, &mut tokens);
        let cells: Vec<_> = tokens.texts(first).map(str::trim).collect();
        let units = are_units(&cells, &below, options).then(|| (*first).to_owned());
        (units.is_some() || subtotal.is_some()).then_some(Self { units, subtotal })
    }

    pub(super) fn has_units(&self) -> bool {
        self.units.is_some()
    }

    /// What a row that has been split into `tokens` is.
    #[inline(never)]
    pub(super) fn judge(&self, raw: &str, tokens: &Tokens) -> Shape {
        if self.units.as_deref() == Some(raw) {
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

/// Whether a row has nothing but words, and those only above numbers or dates.
fn are_units(cells: &[&str], below: &[SampleRow], options: &ReadOptions) -> bool {
    let filled = || cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty());
    let is_above_values = |(at, cell): (usize, &&str)| {
        let column = below.iter().map(|row| row.cell(at)).filter(|cell| !cell.is_empty());
        !looks_typed(cell) && column.clone().count() > 2 && column.clone().all(looks_typed)
    };
    let is_missing = |cell: &str| {
        options.null.iter().any(|null| null == cell)
            || cell.starts_with(['#', '\\', '<', '>'])
            || (words(cell).all(|word| is_among(&NO_VALUES, word))
                && !cell.contains(['$', '€', '£', '¥', '%']))
    };
    let mut units = filled().map(|(_, cell)| *cell);
    let differ = units.next().is_some_and(|first| units.any(|other| other != first));
    differ && filled().all(is_above_values) && !filled().all(|(_, cell)| is_missing(cell))
}
