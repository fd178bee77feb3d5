//! Finding the delimiter and the header of delimited text, or saying why they are ambiguous.

use std::io::Read;

use batch_core::{Error, Result, Setting};

use super::{Dialect, sample::Sample, split::Padding};
use crate::format::{
    Decoding, DiscoveryDepth, FormatOptions, Header, InputFile, Layout, ReadRequest, RowChecker,
    Syntax, as_text, count_lines,
    guess::{self, Grounds, Proposal, SampleRow},
    header, marked,
};

const DELIMITERS: [(u8, &str); 4] =
    [(b',', "commas"), (b';', "semicolons"), (b'\t', "tabs"), (b'|', "bars")];
/// The header must end within so many bytes.
const HEAD_BYTES: usize = 1 << 20;

/// One way to read the file.
struct Candidate {
    sample: Sample,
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
        let sample = Sample::new(
            text,
            start,
            line,
            Dialect { quotes: options.csv.quotes, ..Dialect::of(delimiter) },
        );
        let header = header::locate(&sample.rows, request);
        Candidate { sample, header }
    });
    let mut candidate = choose(candidates.collect(), options)?;
    candidate.check(text)?;
    let judged = header::judge(candidate.header, &candidate.sample.rows, options)?;
    let header = candidate.header.map(|header| candidate.sample.spans[header.row].clone());
    let (mut notes, mut end) =
        (Vec::from_iter(judged), header.as_ref().map_or(start, |header| header.end));
    let below = candidate.first_row() + 1;
    if header.is_some() && guess::is_underline(&candidate.sample.rows[below - 1..]) {
        notes.push(format!(
            "line {} only underlines the header",
            candidate.sample.rows.remove(below).line
        ));
        end = candidate.sample.spans.remove(below).end;
    }
    candidate.sample.dialect.padding =
        candidate.sample.padding(text, candidate.first_row(), candidate.header.is_some());
    let row = candidate.sample.rows.get(candidate.first_row());
    let names = header::names(row, candidate.header.is_some(), request)?;
    let records = &candidate.sample.rows[if header.is_some() { below } else { 0 }..];
    Ok(Layout {
        decoding,
        preamble: text[..end].to_owned(),
        row_checker: Some(RowChecker::new(header.and(row), records, request)?),
        notes: [candidate.notes(options), notes].concat(),
        ..Layout::new(Syntax::Delimited(candidate.sample.dialect), names)
    })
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
        return Err(Error::failed(
            "line 1 has NUL bytes, so this is not text in the encoding that was used",
        )
        .with_hint(format!(
            "if it is text, name its encoding with {}, such as {}",
            Setting::Encoding,
            Setting::Encoding.to("utf-16le")
        )));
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
    let delimiter = |at: usize| candidates[at].sample.dialect.delimiter;
    // Values hold tabs too rarely for a tab in every row to be chance.
    let chosen = match (tied.iter().find(|at| delimiter(**at) == b'\t'), &tied[..]) {
        _ if !best.splits => tied[0],
        (Some(tabs), _) => *tabs,
        (None, &[one, another, ..]) => {
            let (one, another) = (name_of(delimiter(one)), name_of(delimiter(another)));
            return Err(Error::failed(format!(
                "its fields could be separated by {one} or by {another}"
            ))
            .with_hint(format!("name the delimiter with {}", Setting::Delimiter)));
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
    fn first_row(&self) -> usize {
        self.header.map_or(0, |header| header.row)
    }

    fn rank(&self, options: &FormatOptions) -> Rank {
        let Some(row) = self.sample.rows.get(self.first_row()) else { return Rank::default() };
        let grounds = self.header.map(|header| header.grounds);
        let is_unsure = self.header.is_some_and(|header| header.doubt.is_some());
        let evenness = self.sample.evenness(self.first_row());
        let next = self.sample.rows.get(self.first_row() + 1);
        // A rarer delimiter that only some rows have, or that a space follows, is text in one column.
        let is_one_column = self.sample.dialect.delimiter != b','
            && self.sample.rows[0].cells.len() == 1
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

    fn check(&self, text: &str) -> Result<()> {
        match (self.sample.rows.get(self.first_row()), self.header) {
            (None, Some(_))
                if text.trim_matches(|letter: char| !letter.is_alphanumeric()).is_empty() =>
            {
                Err(Error::failed("it is empty, without even a header"))
            }
            (None, Some(_)) => {
                let line = text.find('"').map_or(0, |at| count_lines(&text.as_bytes()[..at])) + 1;
                Err(Error::failed(format!(
                    "no header was found; is a quote on line {line} never closed?"
                )))
            }
            _ => Ok(()),
        }
    }

    fn notes(&self, options: &FormatOptions) -> Vec<String> {
        let mut notes = Vec::new();
        if options.csv.delimiter.is_none() && self.sample.dialect.delimiter != b',' {
            notes.push(format!(
                "fields are separated by {}",
                name_of(self.sample.dialect.delimiter)
            ));
        }
        notes.extend(self.sample.dialect.padding.map(|padding| match padding {
            Padding::Leading => "the space after each delimiter is no part of a value".to_owned(),
            Padding::Around => "the spaces around each delimiter are no part of a value".to_owned(),
        }));
        notes
    }
}
