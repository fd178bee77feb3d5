//! Totals and notes below the records, and sums between them.

use super::row::{Content, SampleRow, column_content, is_among, numbers, says_total, words_of};

/// The longest footer that is looked for.
const MOST_ROWS: usize = 100;
/// No record outweighs so many others together, so one that does is their total.
const MANY_ROWS: usize = 20;
/// Below so many full rows, one with a single cell stands out.
const SEVERAL_ROWS: usize = 5;
/// The words that notes start with.
const NOTES: &str =
    "source note notes end generated exported printed prepared created updated page";

/// The first of the last rows that look like totals or notes. With `is_export`, the file has exactly
/// its table's columns, so a row must say what it is: it may well be a record of mostly NULLs.
pub(in crate::format) fn footer_start(rows: &[SampleRow], is_export: bool) -> Option<usize> {
    let counts: Vec<_> = rows.iter().map(SampleRow::count).collect();
    let most = counts.iter().copied().max()?;
    let is_footer = |at: usize, above: &[SampleRow]| {
        is_total(&rows[at], above, is_export) || is_note(&rows[at], above, is_export)
    };
    // Only the last row of all those that fill the table can be a total.
    let last_full = counts[..rows.len() - 1].iter().rposition(|count| *count == most);
    let earliest = last_full.unwrap_or(0).max(rows.len().saturating_sub(MOST_ROWS)).max(1);
    (earliest..rows.len()).find(|&first| {
        let above = &rows[..first];
        let is_slight = |at: usize| counts[..first].iter().all(|count| counts[at] < *count);
        is_footer(first, above)
            && (first + 1..rows.len()).all(|at| is_slight(at) || is_footer(at, above))
    })
}

/// The first row between records that has a gap, a total's label or none, and the exact sum of the
/// rows above it.
pub(in crate::format) fn first_subtotal(rows: &[SampleRow]) -> Option<usize> {
    let width = rows.iter().map(SampleRow::extent).max()?;
    (2..rows.len().saturating_sub(1)).find(|&at| {
        let (row, above) = (&rows[at], &rows[..at]);
        let is_labelled = || row.words().count() == 1 && row.words().all(|(_, it)| says_total(it));
        let is_bare = || is_gap(row, above, 0) && row.words().next().is_none();
        let sums = || Sum::all(row, above);
        (0..width).any(|at| row.cell(at).is_empty())
            && !is_numbered(row, above)
            && (is_labelled() || (is_bare() && sums().all(|sum| sum.is_exact(2))))
            && sums().any(|sum| sum.is_exact(1))
            // Otherwise it starts the footer.
            && rows[at + 1..].iter().any(|next| next.has_values() && next.count() >= row.count())
    })
}

fn is_total(row: &SampleRow, above: &[SampleRow], is_export: bool) -> bool {
    // A category that is called Total comes more than once.
    let is_new = |(at, cell): &(usize, &str)| above.iter().all(|it| it.cell(*at) != *cell);
    let is_text =
        |(at, _): &(usize, &str)| matches!(row.content(*at), Content::Word | Content::Code);
    let (texts, has_gap) = (row.filled().filter(is_text).count(), gaps(row, above) > 0);
    let sums: Vec<_> = Sum::all(row, above).collect();
    let exact = |terms| sums.iter().filter(|sum| sum.is_exact(terms)).count();
    if let Some((at, _)) = row.words().filter(is_new).find(|(_, cell)| says_total(cell)) {
        let is_near = |sum: &Sum| sum.terms >= MANY_ROWS || sum.is_within(0.05);
        let is_possible =
            texts == 1 && sums.iter().any(|sum| sum.is_possible() && (!is_export || is_near(sum)));
        let is_among_values = column_content(above, at).is_some() && !is_export;
        return is_among_values
            || (!is_numbered(row, above)
                && (exact(if texts == 1 { 2 } else { 3 }) > 0 || is_possible));
    }
    let outweighs = !is_export && sums.iter().any(Sum::outweighs_many);
    // A price and its tax add up by the same chance, so they count as one column.
    let mut shares = sums.iter().filter(|sum| sum.is_exact(3)).map(|sum| sum.last_term / sum.value);
    let has_two_sums =
        shares.next().is_some_and(|first| shares.any(|it| (it - first).abs() > 1e-3));
    match texts {
        0 => is_gap(row, above, 0) && (exact(2) > 0 || outweighs),
        1 if row.content(0) == Content::Number || !row.words().all(|word| is_new(&word)) => false,
        1 => exact(SEVERAL_ROWS) > 0 || has_two_sums || (has_gap && (exact(3) > 0 || outweighs)),
        _ => false,
    }
}

/// Whether a row starts with the next number, as the record `3,Total,30` does.
fn is_numbered(row: &SampleRow, above: &[SampleRow]) -> bool {
    let number = |row: &SampleRow| row.cell(0).parse::<u64>().ok();
    let before = number(row).and_then(|number| number.checked_sub(1));
    before.is_some() && before == above.last().and_then(number)
}

fn is_note(row: &SampleRow, above: &[SampleRow], is_export: bool) -> bool {
    let (Some((at, label)), Some(last)) = (row.filled().next(), above.last()) else { return false };
    let column = || above.iter().map(|row| row.cell(at));
    let is_long = |cell: &str| words_of(cell).count() > 4;
    let is_marked_alike =
        |cell: &str| is_marked(cell) && cell.chars().next() == label.chars().next();
    let is_prose = (is_marked(label) && !column().any(is_marked_alike))
        || (!is_export && last.cells.len() > 1 && is_long(label) && !column().any(is_long));
    let is_set_off = row.line > last.line + 1 && last.line - above[0].line < above.len() as u64;
    let gaps = gaps(row, above);
    if Content::of(label) != Content::Word || column().any(|cell| cell == label) {
        return false;
    }
    let is_alone = row.count() == 1 || (row.is_spaced() && !last.is_spaced());
    let has_one_value = row.count() == 2 && gaps > 0 && (!is_export || label.ends_with(':'));
    if (is_alone || has_one_value) && is_prose {
        return true;
    }
    let is_code = !label.contains(' ') && label.contains(|it: char| it.is_ascii_digit());
    let is_like_others = !label.contains(' ') && column().any(|cell| cell.len() >= label.len());
    let is_out_of_place = column_content(above, at).is_some()
        || (is_gap(row, above, 0) && column_content(above, 0).is_some() && gaps > 1);
    let stands_out = gaps > 1 && above.len() >= SEVERAL_ROWS && !is_like_others;
    (row.count() == 1 && gaps > 0 && is_set_off)
        || (!is_export
            && !is_code
            && gaps > 0
            && row.words().count() == 1
            && (is_out_of_place || (row.count() == 1 && stands_out)))
}

/// Whether a text starts or is punctuated like a note, as `* in euros` and `Source: discovery` are.
fn is_marked(cell: &str) -> bool {
    let starts_like_note = words_of(cell).next().is_some_and(|first| is_among(NOTES, first));
    cell.ends_with(':')
        || (cell.contains(' ')
            && (cell.starts_with(['*', '#', '©', '(', '-', '='])
                || cell.contains(": ")
                || starts_like_note))
}

/// Whether a row leaves a cell empty that all rows above it fill.
fn is_gap(row: &SampleRow, above: &[SampleRow], at: usize) -> bool {
    row.cell(at).is_empty() && above.iter().all(|row| !row.cell(at).is_empty())
}

fn gaps(row: &SampleRow, above: &[SampleRow]) -> usize {
    (0..above[0].cells.len()).filter(|at| is_gap(row, above, *at)).count()
}

/// A row's number, and the numbers above it, which may be only the last of many.
#[derive(Default)]
struct Sum {
    value: f64,
    sum: f64,
    /// How many of those above are not zero.
    terms: usize,
    last_term: f64,
    has_negatives: bool,
}

impl Sum {
    /// A sum for each number of the row, which is read with the decimal mark that comes closest to it.
    fn all<'a>(row: &'a SampleRow, above: &'a [SampleRow]) -> impl Iterator<Item = Self> + 'a {
        row.filled().filter_map(move |(at, cell)| {
            let under = |(mark, value): (usize, Option<f64>)| {
                let mut total = Self { value: value?, ..Self::default() };
                for term in above.iter().filter_map(|row| numbers(row.cell(at))[mark]) {
                    (total.sum, total.last_term) = (total.sum + term, term);
                    total.terms += usize::from(term != 0.0);
                    total.has_negatives |= term < 0.0;
                }
                Some(total)
            };
            let readings = numbers(cell).into_iter().enumerate().filter_map(under);
            readings.max_by_key(|sum| (sum.is_exact(2), sum.terms))
        })
    }

    fn is_possible(&self) -> bool {
        self.terms > 0 && (self.has_negatives || self.value >= self.sum * 0.99)
    }

    fn outweighs_many(&self) -> bool {
        self.terms >= MANY_ROWS && !self.has_negatives && self.is_possible()
    }

    /// Whether the number is the sum of at least this many numbers.
    fn is_exact(&self, terms: usize) -> bool {
        self.terms >= terms && self.is_within(1e-9)
    }

    fn is_within(&self, share: f64) -> bool {
        (self.value - self.sum).abs() <= self.sum.abs() * share
    }
}
