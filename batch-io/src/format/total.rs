//! The signs of a total: its label, and a number that is the sum of those above.

use super::{Tokens, header::SampleRow};
use crate::{names::CURRENCIES, pin::under_each_mark};

const TOTALS: [&str; 26] = [
    "total",
    "totals",
    "sum",
    "summe",
    "gesamt",
    "gesamtsumme",
    "insgesamt",
    "gesamtergebnis",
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

/// A cell without spaces or a unit around it.
pub(super) fn bare(cell: &str) -> &str {
    cell.trim_matches(|it: char| it.is_whitespace() || it == '%' || CURRENCIES.contains(it))
}

/// A row of such cells.
pub(super) fn bare_row(line: u64, raw: &str, tokens: &Tokens) -> SampleRow {
    SampleRow { line, cells: tokens.texts(raw).map(|cell| bare(cell).to_owned()).collect() }
}

/// A row's number, and the numbers above it, which may be only the last of many.
pub(super) struct Total {
    value: f64,
    sum: f64,
    terms: usize,
    last_term: f64,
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
            let mut total =
                Self { value: value?, sum: 0.0, terms: 0, last_term: 0.0, has_negatives: false };
            for term in above.iter().filter_map(|row| under_each_mark(row.cell(at))[mark]) {
                (total.sum, total.last_term) = (total.sum + term, term);
                total.terms += usize::from(term != 0.0);
                total.has_negatives |= term < 0.0;
            }
            Some(total)
        })
    }

    pub(super) fn is_possible(&self) -> bool {
        self.terms > 0 && (self.has_negatives || self.value >= self.sum * 0.99)
    }

    /// Whether the two would add up or fail to together, as a price and its tax do.
    pub(super) fn is_proportional_to(&self, other: &Self) -> bool {
        (self.last_term / self.value - other.last_term / other.value).abs() < 1e-3
    }

    /// Whether it is no less than so many numbers together, of which none is negative.
    pub(super) fn outweighs(&self, terms: usize) -> bool {
        self.terms >= terms && !self.has_negatives && self.is_possible()
    }

    pub(super) fn is_exact(&self) -> bool {
        self.is_exact_over(2)
    }

    /// Whether it is the sum of so many numbers or more, not counting zeros.
    pub(super) fn is_exact_over(&self, terms: usize) -> bool {
        self.terms >= terms && (self.value - self.sum).abs() <= self.sum.abs() * 1e-9
    }
}
