//! The signs of a total: its label, and a number that is the sum of those above.

use super::{Tokens, header::SampleRow};
use crate::pin::under_each_mark;

const TOTALS: [&str; 25] = [
    "total",
    "totals",
    "sum",
    "summe",
    "gesamt",
    "gesamtsumme",
    "insgesamt",
    "totaal",
    "totale",
    "totales",
    "totaux",
    "totalt",
    "somme",
    "suma",
    "summa",
    "razem",
    "celkem",
    "toplam",
    "итого",
    "всего",
    "合計",
    "合计",
    "总计",
    "総計",
    "합계",
];
/// Unlike `Total`, none of these is the name of a category too.
const SUBTOTALS: [&str; 8] =
    ["subtotal", "subtotals", "subtotaal", "subtotale", "zwischensumme", "小計", "小计", "소계"];

pub(super) fn words(cell: &str) -> impl Iterator<Item = &str> {
    cell.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty())
}

/// Whether `word`, in any case, is in a list of words in lower case.
pub(super) fn is_among(list: &[&str], word: &str) -> bool {
    let lower = || word.chars().flat_map(char::to_lowercase);
    list.iter().any(|known| known.len() == word.len() && known.chars().eq(lower()))
}

pub(super) fn says_total(cell: &str) -> bool {
    words(cell).any(|word| is_among(&TOTALS, word) || is_among(&SUBTOTALS, word))
}

pub(super) fn says_subtotal(cell: &str) -> bool {
    words(cell).any(|word| is_among(&SUBTOTALS, word))
}

/// A row's cells, without spaces or a unit around them.
pub(super) fn bare_row(line: u64, raw: &str, tokens: &Tokens) -> SampleRow {
    let is_around = |it: char| it.is_whitespace() || "$€£¥%".contains(it);
    let cells = tokens.texts(raw).map(|cell| cell.trim_matches(is_around).to_owned());
    SampleRow { line, cells: cells.collect() }
}

/// A row's number, and the numbers above it, which may be only the last of many.
pub(super) struct Total {
    value: f64,
    sum: f64,
    terms: usize,
    has_negatives: bool,
}

impl Total {
    /// One for each decimal mark that reads the number.
    pub(super) fn of(
        row: &SampleRow,
        above: &[SampleRow],
        at: usize,
    ) -> impl Iterator<Item = Self> {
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

    pub(super) fn is_possible(&self) -> bool {
        self.terms > 0 && (self.has_negatives || self.value >= self.sum * 0.99)
    }

    pub(super) fn is_exact(&self) -> bool {
        self.terms > 1 && (self.value - self.sum).abs() <= self.sum.abs() * 1e-9
    }
}
