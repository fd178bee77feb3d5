//! What all the cells of a column say about its spelling and its type.

mod infer;
mod marks;

pub(crate) use marks::Locale;

use super::{
    class::{Class, FAMILIES, Magnitude, Number, classify, family, is_float_spelling, is_whole},
    spelling::{Spelling, without_currency},
};
use crate::value::{Plain, quoted};

/// After so many cells of plain text, a column needs no closer look in this block.
const ENOUGH_TEXT: u64 = 200;

/// The cells of one column, counted by class.
#[derive(Debug, Clone, Default)]
pub(crate) struct ColumnStats {
    tallies: Vec<Tally>,
    /// An upper bound on the significant digits of its numbers.
    pub(crate) digits: u16,
    /// Whether any cell is more than digits with a fraction of zeros.
    has_fractions: bool,
    /// The lengths of the shortest and the longest cell that needed a close look.
    lengths: Option<(usize, usize)>,
    expected: Expected,
    /// The first currency sign, in a column of numbers.
    currency: Option<char>,
    /// For each family of plain cells, the position of its tally.
    families: [Option<u8>; FAMILIES],
    /// Whether a cell was rejected that a wider column would hold.
    pub(crate) has_outgrown: bool,
}

/// What is known of a column before its cells are seen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Expected {
    #[default]
    Nothing,
    /// The column is to hold numbers, which may then have a currency sign.
    Numbers,
    /// The format says that no cell is text, so `1e5` is no part number.
    NoText,
}

/// The cells of one class.
#[derive(Debug, Clone)]
pub(crate) struct Tally {
    pub(crate) class: Class,
    cells: u64,
    /// The line of the first such cell.
    pub(crate) line: u64,
    /// The first such cell, in quotes.
    pub(crate) example: String,
}

impl ColumnStats {
    pub(crate) fn expecting(expected: Expected) -> Self {
        Self { expected, ..Self::default() }
    }

    /// Counts a cell. `plain` is what it plainly is, if that is known already.
    #[inline(always)]
    pub(crate) fn observe(
        &mut self,
        text: &str,
        plain: Option<Plain>,
        line: u64,
        declared: &Spelling,
    ) {
        if !self.has_fractions && !matches!(plain, Some(Plain::Integer(_))) {
            self.has_fractions = !is_whole(text);
        }
        let family = plain.filter(|_| declared.format.is_none()).and_then(family);
        match family.and_then(|family| self.families[family]) {
            Some(tally) => self.tallies[usize::from(tally)].cells += 1,
            None if self.is_text() => self.tallies[0].cells += 1,
            None => {
                let tally = self.classify_cell(text.trim(), line, declared);
                family.inspect(|family| self.families[*family] = tally);
            }
        }
    }

    /// Counts a number or time that its format holds as such, among text. It says nothing about how
    /// that text is spelt.
    #[inline(never)]
    pub(crate) fn observe_value(&mut self, text: &str, line: u64) {
        self.has_fractions |= !is_whole(text);
        let mut class = classify(text, &Spelling::default(), &mut self.digits);
        if let Class::Number(number) = &mut class {
            number.with_comma = number.with_point;
            number.is_code &= !is_float_spelling(text);
        }
        self.tally(class, text, line);
    }

    fn tally(&mut self, class: Class, text: &str, line: u64) -> usize {
        let at = self.tallies.iter().position(|tally| tally.class == class).unwrap_or_else(|| {
            self.tallies.push(Tally { class, cells: 0, line, example: quoted(text) });
            self.tallies.len() - 1
        });
        self.tallies[at].cells += 1;
        at
    }

    /// Counts a cell, and returns the position of its tally. A blank cell has none.
    fn classify_cell(&mut self, text: &str, line: u64, declared: &Spelling) -> Option<u8> {
        let amount = (self.expected == Expected::Numbers).then(|| without_currency(text)).flatten();
        let text = amount.as_ref().map_or(text, |(_, amount)| amount);
        let mut class = (!text.is_empty()).then(|| classify(text, declared, &mut self.digits))?;
        if let (Class::Number(number), Expected::NoText) = (&mut class, self.expected) {
            number.is_code = number.is_code && !is_float_spelling(text);
        }
        let at = self.tally(class, text, line);
        let sign =
            amount.as_ref().filter(|_| matches!(class, Class::Number(_))).map(|(sign, _)| *sign);
        self.currency = self.currency.or(sign);
        self.widen_lengths((text.len(), text.len()));
        u8::try_from(at).ok()
    }

    fn widen_lengths(&mut self, (least, most): (usize, usize)) {
        let (shortest, longest) = self.lengths.unwrap_or((least, most));
        self.lengths = Some((shortest.min(least), longest.max(most)));
    }

    #[inline(always)]
    fn is_text(&self) -> bool {
        matches!(self.tallies[..], [Tally { class: Class::Text, cells: ENOUGH_TEXT.., .. }])
    }

    /// Adds the statistics of a later block.
    pub(crate) fn absorb(&mut self, later: Self) {
        self.digits = self.digits.max(later.digits);
        self.has_outgrown |= later.has_outgrown;
        self.has_fractions |= later.has_fractions;
        self.currency = self.currency.or(later.currency);
        later.lengths.inspect(|lengths| self.widen_lengths(*lengths));
        for tally in later.tallies {
            match self.tallies.iter_mut().find(|earlier| earlier.class == tally.class) {
                Some(earlier) => earlier.cells += tally.cells,
                None => self.tallies.push(tally),
            }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.tallies.is_empty()
    }

    /// Whether each of its numbers is a plain integer, or a code such as `007`.
    pub(crate) fn spells_numbers_as_stored(&self) -> bool {
        self.numbers(|n| !(n.is_code || (n.is_plain && n.with_point == Some(Magnitude::Whole))))
            == 0
    }

    pub(crate) fn has_date_times(&self) -> bool {
        self.count(|class| matches!(class, Class::DateTime { .. })) > 0
    }

    /// Whether its cells are all like `7` or `7.0`.
    pub(crate) fn is_whole(&self) -> bool {
        !self.has_fractions
    }

    fn count(&self, matches: impl Fn(Class) -> bool) -> u64 {
        self.tallies.iter().filter(|tally| matches(tally.class)).map(|tally| tally.cells).sum()
    }

    fn numbers(&self, matches: impl Fn(Number) -> bool) -> u64 {
        self.count(|class| matches!(class, Class::Number(number) if matches(number)))
    }
}
