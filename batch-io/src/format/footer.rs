//! Totals and notes below the last record.
//!
//! Only the operator can say that a line is no record, so one that looks like a footer is neither
//! loaded nor dropped until `footer_lines` settles it.

use std::collections::VecDeque;

use batch_core::Error;

use super::{
    Format, Layout, Shape, Tokens,
    header::SampleRow,
    total::{Total, bare_row, is_among, says_total, words},
};
use crate::{pin::looks_typed, value::quoted};

/// So much text stays with a file's last line, for it to be compared with the rows above.
pub(super) const CONTEXT_BYTES: usize = 32 << 10;
const CONTEXT_ROWS: usize = 300;
/// The longest footer that is looked for.
const MOST_ROWS: usize = 100;
/// Among so many rows that all fill their first cell, one that does not stands out.
const MANY_ROWS: usize = 20;
/// Among so many full rows, one with a single cell stands out.
const SEVERAL_ROWS: usize = 5;
const NOTES: [&str; 11] = [
    "source",
    "note",
    "notes",
    "end",
    "generated",
    "exported",
    "printed",
    "prepared",
    "created",
    "updated",
    "page",
];

/// Where the last `lines` lines start, not counting empty rows.
pub(super) fn start(text: &[u8], lines: Option<u16>) -> usize {
    (0..lines.unwrap_or(0)).fold(text.len(), |end, _| {
        let last = text[..end].iter().rposition(is_content).unwrap_or(0);
        memchr::memrchr2(b'\n', b'\r', &text[..last]).map_or(0, |end| end + 1)
    })
}

fn is_content(byte: &u8) -> bool {
    !byte.is_ascii_whitespace() && !b",;|".contains(byte)
}

/// Rows at the end of a file that look like no records.
pub(crate) struct Suspect {
    pub(crate) line: u64,
    first_row: String,
    lines: usize,
}

impl Suspect {
    /// Looks at the end of a file's records, which starts on `line`.
    pub(crate) fn find(layout: &Layout, text: &str, mut line: u64) -> Option<Self> {
        let is_for_people = matches!(layout.format(), Format::Csv | Format::Xlsx)
            && layout.kinds.is_empty()
            && layout.trailer.is_none();
        (is_for_people && layout.footer_lines.is_none()).then_some(())?;
        let (mut starts, mut tokens, mut rest) = (VecDeque::new(), Tokens::default(), text);
        while !rest.is_empty() {
            let split = layout.split(rest, &mut tokens);
            // Subtotals would be counted twice in a sum.
            let is_aside = layout.asides.is_some() && matches!(split.shape, Shape::Malformed(_));
            if split.shape != Shape::Blank && !is_aside {
                starts.drain(..starts.len().saturating_sub(CONTEXT_ROWS));
                starts.push_back((line, &rest[..split.length], rest));
            }
            (rest, line) = (&rest[split.next..], line + split.lines);
        }
        let row = |(line, raw, _): &(u64, &str, &str)| {
            layout.split(raw, &mut tokens);
            bare_row(*line, raw, &tokens)
        };
        let rows: Vec<_> = starts.iter().map(row).collect();
        let opens_footer = |first: &usize| {
            let (above, footer) = rows.split_at(*first);
            let is_slight = |row: &SampleRow| above.iter().all(|it| row.filled() < it.filled());
            is_footer(&footer[0], above)
                && footer[1..].iter().all(|row| is_slight(row) || is_footer(row, above))
        };
        let first = (rows.len().saturating_sub(MOST_ROWS).max(1)..rows.len()).find(opens_footer)?;
        let (line, raw, rest) = starts[first];
        let lines = rest.split(['\r', '\n']).filter(|line| line.bytes().any(|it| is_content(&it)));
        Some(Self { line, first_row: quoted(raw), lines: lines.count() })
    }

    pub(crate) fn error(&self) -> Error {
        let Self { line, first_row, lines } = self;
        Error::failed(format!(
            "line {line} looks like a total or a note, not a record: {first_row}"
        ))
        .with_hint(format!(
            "leave the footer out with --footer-lines {lines}, or load it with --footer-lines 0"
        ))
    }

    /// What is added to the reason of such a row, if it is a reject anyway.
    pub(crate) fn advice(&self) -> String {
        format!("; if it is a footer, --footer-lines {} leaves it out", self.lines)
    }
}

fn is_footer(row: &SampleRow, above: &[SampleRow]) -> bool {
    if is_full_total(row, above) {
        return true;
    }
    let Some(at) = row.cells.iter().position(|cell| !cell.is_empty()) else { return false };
    let (label, column) = (row.cell(at), || above.iter().map(|row| row.cell(at)));
    let is_gap =
        |at: usize| row.cell(at).is_empty() && above.iter().all(|row| !row.cell(at).is_empty());
    let gaps = (0..above[0].cells.len()).filter(|at| is_gap(*at)).count();
    let (has_gaps, is_total) = (gaps > 0, says_total(label));
    // A category that is called Total comes more than once.
    if !(has_gaps || is_total) || (!looks_typed(label) && column().any(|cell| cell == label)) {
        return false;
    }
    let texts = row.cells.iter().filter(|cell| !cell.is_empty() && !looks_typed(cell)).count();
    let totals: Vec<_> = (0..row.cells.len()).flat_map(|at| Total::of(row, above, at)).collect();
    let (may_add_up, adds_up) =
        (totals.iter().any(Total::is_possible), totals.iter().any(Total::is_exact));
    let mut filled = column().filter(|cell| !cell.is_empty()).peekable();
    let is_among_values = filled.peek().is_some() && filled.all(looks_typed);
    if looks_typed(label) {
        is_gap(0) && texts == 0 && (adds_up || (may_add_up && above.len() >= MANY_ROWS))
    } else if is_total {
        let is_only_that = texts == 1 && says_only_total(label);
        is_among_values
            || (may_add_up && (has_gaps || is_only_that))
            || (adds_up && texts == 1)
            || (has_gaps && is_only_that && row.filled() == 1)
    } else {
        let is_code = !label.contains(' ') && label.contains(|it: char| it.is_ascii_digit());
        let is_set_off =
            above.iter().map(|row| row.line).eq(above[0].line..above[0].line + above.len() as u64)
                && row.line > above[0].line + above.len() as u64;
        // One of three numbers is the sum of the others too often by chance.
        let adds_up = adds_up && above.len() > 2;
        let is_note = is_prose(label) && !column().any(is_prose);
        // A record may lack one value that all others have, but hardly all of several.
        let is_alone = gaps > 1 && above.len() >= SEVERAL_ROWS && !is_code;
        // As a closing balance has neither a day nor an amount.
        let is_undated = is_alone && is_gap(0) && above.iter().all(|it| looks_typed(it.cell(0)));
        (texts == 1 && (adds_up || is_undated || (is_among_values && !is_code)))
            || (row.filled() == 1 && (is_set_off || is_note || is_alone))
            || (row.filled() == 2 && is_note && (gaps > 1 || label.ends_with(':')))
    }
}

/// Whether its numbers show a total, even if it has no gap and its label is not in its first cell.
fn is_full_total(row: &SampleRow, above: &[SampleRow]) -> bool {
    let columns = || 0..row.cells.len();
    let mut texts = columns().filter(|at| !row.cell(*at).is_empty() && !looks_typed(row.cell(*at)));
    let (Some(at), None) = (texts.next(), texts.next()) else { return false };
    // One of three numbers is the sum of the others too often by chance.
    if above.len() < 3 || above.iter().any(|it| it.cell(at) == row.cell(at)) {
        return false;
    }
    let mut totals = columns().flat_map(|at| Total::of(row, above, at));
    if says_only_total(row.cell(at)) {
        return totals.any(|total| total.is_exact() || total.outweighs(MANY_ROWS));
    }
    let mut sums = totals.filter(|total| total.is_exact_over(3));
    sums.next().is_some_and(|first| sums.any(|other| !other.is_proportional_to(&first)))
}

fn says_only_total(cell: &str) -> bool {
    says_total(cell) && words(cell).filter(|word| !is_among(&["grand"], word)).count() == 1
}

fn is_prose(cell: &str) -> bool {
    cell.starts_with(['*', '#', '©', '(', '-', '='])
        || cell.contains(": ")
        || cell.ends_with(':')
        || words(cell).count() > 4
        || (cell.contains(' ') && words(cell).next().is_some_and(|first| is_among(&NOTES, first)))
}
