//! Totals and notes below the last record.
//!
//! Only the operator can say that a line is no record, so one that looks like a footer is neither
//! loaded nor dropped until `footer_lines` settles it.

use std::collections::VecDeque;

use batch_core::Error;

use super::{Format, Layout, Shape, Tokens, header::SampleRow};
use crate::{
    pin::{looks_typed, under_each_mark},
    value::quoted,
};

/// So much text stays with a file's last line, for it to be compared with the rows above.
pub(super) const CONTEXT_BYTES: usize = 32 << 10;
const CONTEXT_ROWS: usize = 300;
/// The longest footer that is looked for.
const MOST_ROWS: usize = 100;
/// Among so many rows that all fill their first cell, one that does not stands out.
const MANY_ROWS: usize = 20;
const NOTES: &str = "source note notes end generated exported printed prepared created updated";
const TOTALS: &str = "total totals subtotal sum summe gesamt gesamtsumme insgesamt totaal totale \
    totales totaux totalt somme suma summa razem celkem toplam итого всего 合計 合计 总计 総計 합계";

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
            if split.shape != Shape::Blank {
                starts.drain(..starts.len().saturating_sub(CONTEXT_ROWS));
                starts.push_back((line, &rest[..split.length], rest));
            }
            (rest, line) = (&rest[split.next..], line + split.lines);
        }
        let row = |(line, raw, _): &(u64, &str, &str)| {
            layout.split(raw, &mut tokens);
            SampleRow { line: *line, cells: tokens.texts(raw).map(bare).collect() }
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

/// A cell without spaces or a unit around it.
fn bare(cell: &str) -> String {
    cell.trim_matches(|it: char| it.is_whitespace() || "$€£¥%".contains(it)).to_owned()
}

fn is_footer(row: &SampleRow, above: &[SampleRow]) -> bool {
    let Some(at) = row.cells.iter().position(|cell| !cell.is_empty()) else { return false };
    let (label, column) = (row.cell(at), || above.iter().map(|row| row.cell(at)));
    let is_gap =
        |at: usize| row.cell(at).is_empty() && above.iter().all(|row| !row.cell(at).is_empty());
    let has_gaps = (0..above[0].cells.len()).any(is_gap);
    let words = words(label);
    let is_total = words.iter().any(|word| is_among(TOTALS, word));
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
        let is_only_that = texts == 1 && words.len() == 1 + usize::from(words[0] == "grand");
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
        (texts == 1 && (adds_up || (is_among_values && !is_code)))
            || (row.filled() == 1 && (is_set_off || (is_prose(label) && !column().any(is_prose))))
    }
}

fn words(cell: &str) -> Vec<String> {
    let words = cell.split(|letter: char| !letter.is_alphabetic());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

fn is_prose(cell: &str) -> bool {
    let words = words(cell);
    cell.starts_with(['*', '#', '©', '(', '-', '='])
        || cell.contains(": ")
        || words.len() > 4
        || (cell.contains(' ') && words.first().is_some_and(|first| is_among(NOTES, first)))
}

/// A row's number, and the numbers above it, which may be only the last of many.
struct Total {
    value: f64,
    sum: f64,
    terms: usize,
    has_negatives: bool,
}

impl Total {
    /// One for each decimal mark that reads the number.
    fn of(row: &SampleRow, above: &[SampleRow], at: usize) -> impl Iterator<Item = Self> {
        (0..).zip(under_each_mark(row.cell(at))).filter_map(move |(mark, value)| {
            let mut total = Self { value: value?, sum: 0.0, terms: 0, has_negatives: false };
            for term in above.iter().filter_map(|row| under_each_mark(row.cell(at))[mark]) {
                total.sum += term;
                total.terms += usize::from(term != 0.0);
                total.has_negatives |= term < 0.0;
            }
            Some(total)
        })
    }

    fn is_possible(&self) -> bool {
        self.terms > 0 && (self.has_negatives || self.value >= self.sum * 0.99)
    }

    fn is_exact(&self) -> bool {
        self.terms > 1 && (self.value - self.sum).abs() <= self.sum.abs() * 1e-9
    }
}
