//! Rows of text, and what their cells hold.

use crate::schema::{looks_typed, means_no_value, names::CURRENCIES, under_each_mark};

/// Unfinished instances of version 0.1 are resumed by these two lists, so they must not change.
pub(super) const TOTALS: &str = "total totals sum summe gesamt gesamtsumme insgesamt gesamtergebnis totaal \
    totale totales totaux totalt somme suma summa razem celkem toplam итого всего 合計 合计 总计 総計 합계";
pub(super) const SUBTOTALS: &str =
    "subtotal subtotals subtotaal subtotale zwischensumme 小計 小计 소계";

/// The first records, which show what each column holds.
const MODEL_ROWS: usize = 20;

/// A row that is not empty.
pub(crate) struct SampleRow {
    pub(crate) line: u64,
    /// The row's cells, with the spaces around them.
    pub(crate) cells: Vec<String>,
}

/// What a cell holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    /// Nothing, or a mark for a missing value, such as `NA`, `#DIV/0!` or `<0.5`.
    Missing,
    Word,
    Number,
    Date,
    /// Any other value that is no name: a boolean, UUID, address, time of day or phone number.
    Code,
}

impl Content {
    pub(super) fn of(cell: &str) -> Self {
        // A unit alone, such as `$`, is a word.
        let cell = Some(without_unit(cell)).filter(|it| !it.is_empty()).unwrap_or(cell.trim());
        let is_error = cell.starts_with('#') && !cell.contains(char::is_lowercase);
        let is_bound = cell.starts_with(['<', '>']) && !cell.contains(char::is_alphabetic);
        if cell.is_empty() || means_no_value(cell) || is_error || is_bound {
            return Self::Missing;
        }
        if looks_typed(cell) {
            return if numbers(cell) == [None; 2] { Self::Date } else { Self::Number };
        }
        let is_uuid =
            cell.len() == 36 && cell.chars().all(|it| it == '-' || it.is_ascii_hexdigit());
        let is_mail = cell.split_once('@').is_some_and(|(_, host)| host.contains('.'));
        let is_address = (is_mail || cell.contains("://")) && !cell.contains(' ');
        let is_digits = cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic);
        if is_uuid || is_address || is_digits || is_among("true false", cell) {
            Self::Code
        } else {
            Self::Word
        }
    }

    pub(super) fn is_value(self) -> bool {
        matches!(self, Self::Number | Self::Date | Self::Code)
    }
}

impl SampleRow {
    /// A cell without the spaces around it.
    pub(crate) fn cell(&self, at: usize) -> &str {
        self.cells.get(at).map_or("", |cell| cell.trim())
    }

    /// The row's width without the empty cells at its end.
    pub(crate) fn extent(&self) -> usize {
        self.filled().last().map_or(0, |(last, _)| last + 1)
    }

    /// Whether any cell is a number, a date or a code.
    pub(crate) fn has_values(&self) -> bool {
        self.filled().any(|(_, cell)| Content::of(cell).is_value())
    }

    /// The cells that are not empty, with their positions.
    pub(super) fn filled(&self) -> impl Iterator<Item = (usize, &str)> + Clone {
        self.cells.iter().map(|cell| cell.trim()).enumerate().filter(|(_, cell)| !cell.is_empty())
    }

    pub(super) fn count(&self) -> usize {
        self.filled().count()
    }

    /// The first cell that is not empty.
    pub(super) fn label(&self) -> &str {
        self.filled().next().map_or("", |(_, cell)| cell)
    }

    pub(super) fn content(&self, at: usize) -> Content {
        Content::of(self.cell(at))
    }

    /// The cells that are words, with their positions.
    pub(crate) fn words(&self) -> impl Iterator<Item = (usize, &str)> + Clone {
        self.filled().filter(|(_, cell)| Content::of(cell) == Content::Word)
    }

    /// Whether a space follows each delimiter, as it follows the commas of a sentence.
    pub(crate) fn is_spaced(&self) -> bool {
        let extent = self.extent();
        extent > 1 && self.cells[1..extent].iter().all(|cell| cell.starts_with(' '))
    }

    /// Whether each cell is a line, such as `---` or `==`.
    pub(super) fn is_dashes(&self) -> bool {
        self.filled().all(|(_, cell)| cell.chars().all(|letter| "-=+".contains(letter)))
            && self.filled().any(|(_, cell)| cell.len() > 2)
            && self.count() == self.extent()
    }
}

/// The kind of value that a column has in the first rows, unless it has more words than values.
pub(super) fn column_content(rows: &[SampleRow], at: usize) -> Option<Content> {
    let contents: Vec<_> = rows.iter().take(MODEL_ROWS).map(|row| row.content(at)).collect();
    let count = |content: &Content| contents.iter().filter(|it| *it == content).count();
    let usual = [Content::Code, Content::Date, Content::Number].into_iter().max_by_key(count)?;
    let values = contents.iter().filter(|content| content.is_value()).count();
    (values > 0 && values >= count(&Content::Word)).then_some(usual)
}

/// The number that a cell is with a decimal point, and with a decimal comma.
pub(super) fn numbers(cell: &str) -> [Option<f64>; 2] {
    under_each_mark(without_unit(cell))
}

fn without_unit(cell: &str) -> &str {
    cell.trim_matches(|it: char| it.is_whitespace() || it == '%' || CURRENCIES.contains(it))
}

pub(super) fn words_of(cell: &str) -> impl DoubleEndedIterator<Item = &str> {
    cell.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty())
}

/// Whether `word`, in any case, is one of the lower-case words of `list`.
pub(super) fn is_among(list: &str, word: &str) -> bool {
    let lower = || word.chars().flat_map(char::to_lowercase);
    list.split(' ').any(|known| known.len() == word.len() && known.chars().eq(lower()))
}

/// Whether any word of a cell is `total`, `sum` or `subtotal`, in one of several languages.
pub(in crate::format) fn says_total(cell: &str) -> bool {
    words_of(cell).any(|word| is_among(TOTALS, word) || is_among(SUBTOTALS, word))
}
