//! Rows between the records that are none: headers, units, subtotals and dashes.

use serde::{Deserialize, Serialize};

use super::{
    endings::Endings,
    row::{Content, SUBTOTALS, SampleRow, TOTALS, column_content, is_among, says_total, words_of},
};

/// Why a row between the records is not loaded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NonRecord {
    RepeatedHeader,
    /// A header with other names or another order, so that the rows below it belong to other columns.
    OtherHeader,
    Units,
    Subtotal,
    Dashes,
}

/// What the header and the first records show of a table. Any later row can be judged by it alone.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Body {
    /// The header's cells. It is empty if no other header is looked for.
    names: Vec<String>,
    /// Whether the first record has empty cells beyond the header, as in a sheet with a wider table below.
    is_padded: bool,
    /// The columns of numbers or dates.
    numeric: Vec<usize>,
    /// For each column, whether most records fill it.
    is_filled: Vec<bool>,
    /// Whether subtotals are looked for.
    pub(in crate::format) finds_subtotals: bool,
    /// Whether the first rows have shown that a subtotal may have no label.
    pub(in crate::format) has_bare_subtotals: bool,
    /// Whether units and dashes are looked for.
    pub(in crate::format) finds_units: bool,
    /// The columns in which a header or a subtotal would show: the first three, and the next of text.
    probes: [usize; 4],
    endings: Endings,
}

impl Body {
    pub(in crate::format) fn of(header: Option<&SampleRow>, records: &[SampleRow]) -> Self {
        let names = header.map_or(&[][..], |header| &header.cells[..header.extent()]);
        let names: Vec<_> = names.iter().map(|name| name.trim().to_owned()).collect();
        let columns = 0..records.iter().map(|row| row.cells.len()).max().unwrap_or(0);
        // A second table may follow after a few records, so the very first ones count by themselves.
        let is_numeric = |at: &usize| {
            let contents =
                [1, 3, usize::MAX].map(|n| column_content(&records[..records.len().min(n)], *at));
            contents.iter().any(|it| matches!(it, Some(Content::Number | Content::Date)))
        };
        let numeric: Vec<_> = columns.clone().filter(is_numeric).collect();
        let is_filled =
            |at| records.iter().filter(|row| !row.cell(at).is_empty()).count() * 2 >= records.len();
        let is_padded = |row: &SampleRow| (row.extent()..row.cells.len()).contains(&names.len());
        let totals = TOTALS.split(' ').chain(SUBTOTALS.split(' '));
        Self {
            is_padded: !names.is_empty() && records.first().is_some_and(is_padded),
            probes: [0, 1, 2, (3..).find(|at| !numeric.contains(at)).unwrap_or(3)],
            endings: Endings::of(names.iter().map(String::as_str).chain(totals)),
            names,
            numeric,
            is_filled: columns.map(is_filled).collect(),
            finds_subtotals: true,
            has_bare_subtotals: false,
            finds_units: true,
        }
    }

    /// Whether a few cells show that a row needs no closer look. This is true of nearly every record.
    #[inline(always)]
    pub(in crate::format) fn is_ordinary<'a>(&self, cell: impl Fn(usize) -> &'a [u8]) -> bool {
        let has_digit = |at: &usize| cell(*at).iter().any(u8::is_ascii_digit);
        let may_be_units = || {
            let texts = || self.numeric.iter().map(|at| cell(*at));
            let first = texts().find(|text| !text.is_empty());
            first.is_some_and(|first| cell(0).is_empty() || texts().any(|it| it != first))
        };
        let is_odd = self.probes.iter().any(|at| self.endings.matches(cell(*at)))
            || (self.is_padded && !cell(self.names.len()).is_empty())
            || matches!(&self.names[..], [name] if memchr::memmem::find(cell(0), name.as_bytes()).is_some())
            || (self.has_bare_subtotals && cell(0).is_empty())
            || (!self.numeric.iter().any(has_digit) && may_be_units());
        !is_odd
    }

    pub(in crate::format) fn judge(&self, row: &SampleRow) -> Option<NonRecord> {
        if let Some(header) = self.as_header(row) {
            Some(header)
        } else if self.is_wider_header(row) {
            Some(NonRecord::OtherHeader)
        } else if self.numeric.is_empty() {
            None
        } else if self.finds_units && row.count() > 1 && row.is_dashes() {
            Some(NonRecord::Dashes)
        } else if self.finds_subtotals && self.is_subtotal(row) {
            Some(NonRecord::Subtotal)
        } else {
            (self.finds_units && self.is_units(row)).then_some(NonRecord::Units)
        }
    }

    /// A header has mostly the first header's names, or one of them in the place of a number.
    fn as_header(&self, row: &SampleRow) -> Option<NonRecord> {
        let name = |at| row.cell(at).trim_start_matches('\u{feff}').trim_matches('"');
        let position =
            |at| self.names.iter().position(|known| known.eq_ignore_ascii_case(name(at)));
        let words = row.filled().filter(|(at, _)| !row.content(*at).is_value());
        let named: Vec<_> = words.filter_map(|(at, _)| Some((at, position(at)?))).collect();
        let is_same = |(at, known): (usize, &String)| known.eq_ignore_ascii_case(name(at));
        if row.extent() == self.names.len() && self.names.iter().enumerate().all(is_same) {
            return Some(NonRecord::RepeatedHeader);
        }
        let (_, first) = *named.first()?;
        let has_most = named.iter().any(|(_, other)| *other != first)
            && named.len() * 2 > row.count().min(self.names.len());
        let has_only_names = named.len() == row.count() && self.names[first].len() > 2;
        let names_numbers =
            named.iter().any(|(at, own)| self.numeric.contains(at) || self.numeric.contains(own));
        let is_years =
            |(at, _): (usize, &str)| !row.content(at).is_value() || position(at).is_some();
        ((has_most || has_only_names || names_numbers)
            && row.filled().all(is_years)
            && row.words().next().is_some())
        .then_some(NonRecord::OtherHeader)
    }

    /// A wider header has only words and goes on beyond the first one. Below a single column, it has
    /// a delimiter that the start of the file did not show.
    fn is_wider_header(&self, row: &SampleRow) -> bool {
        let mut parts = row.cell(0).split([';', '\t', '|']).map(|part| part.trim_matches('"'));
        matches!(&self.names[..], [name] if parts.any(|part| part == name))
            || (self.is_padded
                && row.extent() > self.names.len()
                && row.words().count() == row.extent())
    }

    /// A subtotal says so, or its only text ends in `Total` and it lacks a cell that records have.
    fn is_subtotal(&self, row: &SampleRow) -> bool {
        let mut labels = row.filled().filter(|(_, cell)| says_total(cell));
        let Some((at, label)) = labels.next() else {
            let is_bare = || row.has_values() && row.words().next().is_none();
            return self.has_bare_subtotals && row.cell(0).is_empty() && is_bare();
        };
        let has_gap =
            || (0..self.is_filled.len()).any(|at| self.is_filled[at] && row.cell(at).is_empty());
        let ends_in_total = words_of(label).next_back().is_some_and(says_total);
        let has_number = row.filled().any(|(at, _)| row.content(at) == Content::Number);
        has_number
            && (words_of(label).any(|word| is_among(SUBTOTALS, word))
                || (row.words().count() == 1
                    && (self.numeric.contains(&at) || (ends_in_total && has_gap()))))
    }

    /// A row of units or of further names has no value, and a word where numbers or dates belong. Unlike
    /// a record that says `withheld` throughout, it has something else in another such column, or no
    /// first cell.
    fn is_units(&self, row: &SampleRow) -> bool {
        let cells = || self.numeric.iter().map(|at| row.cell(*at));
        let is_no_value = |cell: &str| cell.is_empty() || Content::of(cell) == Content::Word;
        let differs = |word| cells().any(|cell| cell != word && is_no_value(cell));
        let lacks_first = row.cell(0).is_empty() && self.is_filled.first() == Some(&true);
        let mut words = row.words().filter(|(at, _)| self.numeric.contains(at));
        words.next().is_some_and(|(_, word)| lacks_first || differs(word)) && !row.has_values()
    }
}

/// Whether a row that follows an empty line is the header of another table: it has no value, and
/// has a word where a `neighbour` has one.
pub(crate) fn opens_table<'a>(
    row: &SampleRow,
    mut neighbours: impl Iterator<Item = &'a SampleRow>,
) -> bool {
    let names_value = |other: &SampleRow| row.words().any(|(at, _)| other.content(at).is_value());
    !row.has_values() && neighbours.any(names_value)
}
