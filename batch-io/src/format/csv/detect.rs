//! Finding the delimiter and the header of delimited text, or saying why they are ambiguous.

use std::{io::Read, ops::Range};

use batch_core::{Error, Result, Setting};

use super::{Dialect, split::Padding};
use crate::format::{
    Decoding, DiscoveryDepth, FormatOptions, Header, InputFile, Layout, ReadRequest, RowChecker,
    Shape, Syntax, Tokens, as_text, count_lines,
    guess::{self, Grounds, Proposal, SampleRow},
    header, marked,
};

const DELIMITERS: [(u8, &str); 4] =
    [(b',', "commas"), (b';', "semicolons"), (b'\t', "tabs"), (b'|', "bars")];
/// The header must end within so many bytes.
const HEAD_BYTES: usize = 1 << 20;
const SAMPLE_ROWS: usize = 300;

/// The first rows of a file as one delimiter would have them.
struct Candidate {
    dialect: Dialect,
    /// The rows that are not blank.
    rows: Vec<SampleRow>,
    /// Where each of them starts and ends in the text.
    spans: Vec<Range<usize>>,
    /// The header's row; none if there is no header.
    header: Option<Proposal>,
}

pub(in crate::format) fn detect(
    file: &InputFile,
    decoding: Decoding,
    request: ReadRequest<'_>,
    _depth: DiscoveryDepth,
) -> Result<Layout> {
    let ReadRequest { options, .. } = request;
    let head = read_head(file, &decoding)?;
    let text = marked::before_trailer(as_text(&head, 1, &decoding)?, options);
    let lead = marked::after_lead(text, options)?;
    let announced = announced_delimiter(text);
    let (start, line) = match options.header {
        Header::Line(line) => (start_of_line(text, line)?, line),
        _ if announced.is_some() => (start_of_line(text, 2)?, 2),
        Header::Detect | Header::None => (lead, 1 + u64::from(lead > 0)),
    };
    let delimiters = match options.csv.delimiter.or(announced) {
        Some(delimiter) if !delimiter.is_ascii() || "\"\r\n".contains(delimiter) => {
            return Err(Error::invalid(format!("{delimiter:?} cannot be a delimiter")));
        }
        Some(delimiter) => vec![delimiter as u8],
        // Commas are the reading of a file that has no delimiter at all.
        None => (DELIMITERS.iter().map(|(delimiter, _)| *delimiter))
            .filter(|it| *it == b',' || memchr::memchr(*it, text.as_bytes()).is_some())
            .collect(),
    };
    let candidates = delimiters.into_iter().map(|delimiter| {
        let dialect = Dialect { quotes: options.csv.quotes, ..Dialect::of(delimiter) };
        let sampled = Candidate::sample(text, start, line, dialect);
        Candidate { header: header::locate(&sampled.rows, request), ..sampled }
    });
    let mut chosen = choose(candidates.collect(), options)?;
    let (first, has_header) = (chosen.first_row(), chosen.header.is_some());
    if has_header && first >= chosen.rows.len() {
        return Err(no_header(text));
    }
    let mut notes = Vec::from_iter(header::judge(chosen.header, &chosen.rows, options)?);
    let (mut end, below) =
        if has_header { (chosen.spans[first].end, first + 1) } else { (start, 0) };
    if has_header && guess::is_underline(&chosen.rows[first..]) {
        notes.push(format!("line {} only underlines the header", chosen.rows.remove(below).line));
        end = chosen.spans.remove(below).end;
    }
    chosen.dialect.padding = chosen.padding(text);
    let (row, records) = (chosen.rows.get(first), &chosen.rows[below..]);
    let names = header::names(row, has_header, request)?;
    Ok(Layout {
        decoding,
        preamble: text[..end].to_owned(),
        row_checker: Some(RowChecker::new(row.filter(|_| has_header), records, request)?),
        notes: [chosen.notes(options), notes].concat(),
        ..Layout::new(Syntax::Delimited(chosen.dialect), names)
    })
}

fn no_header(text: &str) -> Error {
    if !text.contains(char::is_alphanumeric) {
        return Error::failed("it is empty, without even a header");
    }
    let line = text.find('"').map_or(0, |at| count_lines(&text.as_bytes()[..at])) + 1;
    Error::failed(format!("no header was found; is a quote on line {line} never closed?"))
}

/// What Excel's first line, such as `sep=;`, says.
pub(in crate::format) fn announced_delimiter(text: &str) -> Option<char> {
    match text.as_bytes() {
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] => Some(char::from(*delimiter)),
        _ => None,
    }
}

/// The first whole lines.
pub(in crate::format) fn read_head(file: &InputFile, decoding: &Decoding) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    let text = decoding.open(file.open()?).map_err(file.cannot_read())?;
    text.take(HEAD_BYTES as u64).read_to_end(&mut head).map_err(file.cannot_read())?;
    if head.len() == HEAD_BYTES {
        let whole = memchr::memrchr2(b'\n', b'\r', &head[..HEAD_BYTES - 1]).map(|end| end + 1);
        let whole = whole.map(|end| end + usize::from(head[end - 1..].starts_with(b"\r\n")));
        head.truncate(whole.ok_or_else(|| Error::failed("the first line is longer than 1 MB"))?);
    }
    if head.iter().take(16).filter(|byte| **byte == 0).count() > 3 {
        let (option, example) = (Setting::Encoding, Setting::Encoding.to("utf-16le"));
        let message = "line 1 has NUL bytes, so this is not text in the encoding that was used";
        let hint = format!("if it is text, name its encoding with {option}, such as {example}");
        return Err(Error::failed(message).with_hint(hint));
    }
    Ok(head)
}

pub(in crate::format) fn start_of_line(text: &str, line: u64) -> Result<usize> {
    let bytes = text.as_bytes();
    let ends =
        memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|at| !bytes[*at..].starts_with(b"\r\n"));
    let start = line
        .checked_sub(1)
        .and_then(|skip| [0].into_iter().chain(ends.map(|end| end + 1)).nth(skip as usize));
    start.ok_or_else(|| Error::invalid(format!("there is no line {line} for the header to be on")))
}

/// The reading with the best grounds. The first, by commas, wins if none has any.
fn choose(mut candidates: Vec<Candidate>, options: &FormatOptions) -> Result<Candidate> {
    let ranks: Vec<_> = candidates.iter().map(|candidate| candidate.rank(options)).collect();
    let best = ranks.iter().max().copied().unwrap_or_default();
    let tied: Vec<_> = (0..ranks.len()).filter(|at| ranks[*at] == best).collect();
    let delimiter = |at: usize| candidates[at].dialect.delimiter;
    // Values hold tabs too rarely for a tab in every row to be chance.
    let chosen = match (tied.iter().find(|at| delimiter(**at) == b'\t'), &tied[..]) {
        _ if !best.splits => tied[0],
        (Some(tabs), _) => *tabs,
        (None, &[one, another, ..]) => {
            let (one, another) = (name_of(delimiter(one)), name_of(delimiter(another)));
            let message = format!("its fields could be separated by {one} or by {another}");
            let hint = format!("name the delimiter with {}", Setting::Delimiter);
            return Err(Error::failed(message).with_hint(hint));
        }
        (None, _) => tied[0],
    };
    Ok(candidates.swap_remove(chosen))
}

fn name_of(delimiter: u8) -> String {
    let known = DELIMITERS.iter().find(|(known, _)| *known == delimiter);
    known.map_or_else(|| format!("{:?}", char::from(delimiter)), |(_, name)| (*name).to_owned())
}

/// The grounds for a reading, the weightiest first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    has_wanted_names: bool,
    splits: bool,
    is_even: bool,
    /// Whether the header is neither a sentence nor split inside quotes.
    is_clean: bool,
    is_sure: bool,
    is_wholly_even: bool,
    starts_early: std::cmp::Reverse<u64>,
}

impl Candidate {
    /// The rows of `text` from the byte `at`, which is on `line`.
    fn sample(text: &str, mut at: usize, mut line: u64, dialect: Dialect) -> Self {
        let (mut rows, mut spans, mut tokens) = (Vec::new(), Vec::new(), Tokens::default());
        while at < text.len() && rows.len() < SAMPLE_ROWS {
            let split = dialect.split(&text[at..], &mut tokens);
            if matches!(split.shape, Shape::Broken(_)) {
                break;
            }
            // Where every field is quoted, so is an empty line.
            let is_spacer = &text[at..at + split.length] == "\"\"" && !rows.is_empty();
            if split.shape != Shape::Blank && !is_spacer {
                let cells = tokens.texts(&text[at..]).map(str::to_owned).collect();
                rows.push(SampleRow { line, cells });
                spans.push(at..at + split.next);
            }
            (at, line) = (at + split.next, line + split.lines);
        }
        Self { dialect, rows, spans, header: None }
    }

    fn first_row(&self) -> usize {
        self.header.map_or(0, |header| header.row)
    }

    fn rank(&self, options: &FormatOptions) -> Rank {
        let Some(rows @ [row, ..]) = self.rows.get(self.first_row()..) else {
            return Rank::default();
        };
        let grounds = self.header.map(|header| header.grounds);
        let is_unsure = self.header.is_some_and(|header| header.doubt.is_some());
        // The share of the rows that have the first one's width, give or take empty cells at the end.
        let fits =
            |it: &&SampleRow| it.cells.len() >= row.extent() && it.extent() <= row.cells.len();
        let evenness = rows.iter().filter(fits).count() as f64 / rows.len() as f64;
        let next = rows.get(1);
        // A rarer delimiter that only some rows have, or that a space follows, is text in one column.
        let is_one_column = self.dialect.delimiter != b','
            && self.rows[0].cells.len() == 1
            && ((evenness <= 0.5 && next.is_none_or(|it| it.cells.len() != row.cells.len()))
                || (is_unsure && row.is_spaced() && !row.has_values()))
            && grounds == Some(Grounds::Position);
        Rank {
            has_wanted_names: grounds == Some(Grounds::Names)
                || (row.extent()..=row.cells.len()).contains(&options.fields.len()),
            splits: row.cells.len() > 1 && !is_one_column,
            is_even: evenness > 0.5 && !is_one_column,
            is_clean: (!row.is_spaced() || next.is_none_or(SampleRow::is_spaced))
                && !row.cells.iter().any(|cell| cell.starts_with('"')),
            is_sure: !is_unsure,
            is_wholly_even: evenness == 1.0,
            starts_early: std::cmp::Reverse(row.line),
        }
    }

    /// The padding that the first row has, if a space or a quote follows each delimiter from there on.
    fn padding(&self, text: &str) -> Option<Padding> {
        let delimiter = char::from(self.dialect.delimiter);
        // Each quoted field is reduced to one quote.
        let mut rows = self.spans.get(self.first_row()..)?.iter().map(|span| {
            let row = text[span.clone()].trim_end_matches(['\r', '\n', delimiter]);
            row.split('"').step_by(2).collect::<Vec<_>>().join("\"")
        });
        let is_spaced =
            |row: &str| row.split(delimiter).skip(1).all(|it| it.starts_with([' ', '"']));
        let model =
            rows.next().filter(|row| row.contains(&format!("{delimiter} ")) && is_spaced(row))?;
        let is_lined_up = self.header.is_some()
            && (model.contains(&format!(" {delimiter}"))
                || model.contains(&format!("{delimiter}  ")));
        let padding = if is_lined_up { Padding::Around } else { Padding::Leading };
        (delimiter != ' ' && rows.all(|row| is_spaced(&row))).then_some(padding)
    }

    fn notes(&self, options: &FormatOptions) -> Vec<String> {
        let Dialect { delimiter, padding, .. } = self.dialect;
        let mut notes = Vec::new();
        if options.csv.delimiter.is_none() && delimiter != b',' {
            notes.push(format!("fields are separated by {}", name_of(delimiter)));
        }
        notes.extend(padding.map(|padding| match padding {
            Padding::Leading => "the space after each delimiter is no part of a value".to_owned(),
            Padding::Around => "the spaces around each delimiter are no part of a value".to_owned(),
        }));
        notes
    }
}
