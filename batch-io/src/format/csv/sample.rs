//! The first rows of a file as one delimiter would have them.

use super::{Dialect, split::Padding};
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
    pub(super) fn new(text: &str, mut at: usize, mut line: u64, dialect: Dialect) -> Self {
        let mut sample = Self { dialect, rows: Vec::new(), spans: Vec::new() };
        let mut tokens = Tokens::default();
        while at < text.len() && sample.rows.len() < ROWS {
            let split = sample.dialect.split(&text[at..], &mut tokens);
            if matches!(split.shape, Shape::Broken(_)) {
                break;
            }
            // Where every field is quoted, so is an empty line.
            let is_spacer = &text[at..at + split.length] == "\"\"" && !sample.rows.is_empty();
            if split.shape != Shape::Blank && !is_spacer {
                let cells = tokens.texts(&text[at..]).map(str::to_owned).collect();
                sample.rows.push(SampleRow { line, cells });
                sample.spans.push(at..at + split.next);
            }
            (at, line) = (at + split.next, line + split.lines);
        }
        sample
    }

    /// The padding that the row `first` has, if a space or a quote follows each delimiter from there on.
    pub(super) fn padding(&self, text: &str, first: usize, has_header: bool) -> Option<Padding> {
        let delimiter = char::from(self.dialect.delimiter);
        // Each quoted field is reduced to one quote.
        let mut rows = self.spans.get(first..)?.iter().map(|span| {
            let row = text[span.clone()].trim_end_matches(['\r', '\n', delimiter]);
            row.split('"').step_by(2).collect::<Vec<_>>().join("\"")
        });
        let is_spaced =
            |row: &str| row.split(delimiter).skip(1).all(|it| it.starts_with([' ', '"']));
        let model =
            rows.next().filter(|row| row.contains(&format!("{delimiter} ")) && is_spaced(row))?;
        let is_lined_up = has_header
            && (model.contains(&format!(" {delimiter}"))
                || model.contains(&format!("{delimiter}  ")));
        (delimiter != ' ' && rows.all(|row| is_spaced(&row))).then_some(if is_lined_up {
            Padding::Around
        } else {
            Padding::Leading
        })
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
