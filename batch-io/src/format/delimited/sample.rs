//! The first rows of a file as one delimiter would have them.

use super::Dialect;
use crate::format::{Shape, Tokens, header::SampleRow};

const ROWS: usize = 300;

pub(super) struct Sample {
    pub(super) dialect: Dialect,
    /// The rows that are not blank.
    pub(super) rows: Vec<SampleRow>,
    /// Where each of them starts and ends in the text.
    pub(super) spans: Vec<std::ops::Range<usize>>,
}

impl Sample {
    /// The rows of `text` from the byte `at`, which is on `line`.
    pub(super) fn new(text: &str, mut at: usize, mut line: u64, delimiter: u8) -> Self {
        let mut sample =
            Self { dialect: Dialect::of(delimiter), rows: Vec::new(), spans: Vec::new() };
        let mut tokens = Tokens::default();
        while at < text.len() && sample.rows.len() < ROWS {
            let split = sample.dialect.split(&text[at..], &mut tokens);
            if matches!(split.shape, Shape::Broken(_)) {
                break;
            }
            if split.shape != Shape::Blank {
                let cells = tokens.texts(&text[at..]).map(|cell| cell.trim().to_owned()).collect();
                sample.rows.push(SampleRow { line, cells });
                sample.spans.push(at..at + split.next);
            }
            (at, line) = (at + split.next, line + split.lines);
        }
        sample
    }

    /// Whether each field but the first starts with a space, in all rows from `first` on.
    pub(super) fn is_spaced(&self, text: &str, first: usize) -> bool {
        let mut tokens = Tokens::default();
        let mut is_spaced = |span: &std::ops::Range<usize>| {
            let row = &text[span.clone()];
            self.dialect.split(row, &mut tokens);
            let delimiter = char::from(self.dialect.delimiter);
            row.matches(&format!("{delimiter} ")).count() + 1 >= tokens.len()
        };
        self.dialect.delimiter != b' '
            && self.rows.get(first).is_some_and(|row| row.cells.len() > 1)
            && self.spans[first..].iter().all(&mut is_spaced)
    }

    /// The share of the rows from `first` on that have that row's width, give or take empty cells at the end.
    pub(super) fn evenness(&self, first: usize) -> f64 {
        let Some(model) = self.rows.get(first) else { return 0.0 };
        let fits = |row: &&SampleRow| {
            row.cells.len() >= model.extent() && row.extent() <= model.cells.len()
        };
        let rows = &self.rows[first..];
        rows.iter().filter(fits).count() as f64 / rows.len() as f64
    }
}
