//! Splitting records by a layout.

use std::borrow::Cow;

use batch_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::layout::{LineType, Occurs, Span, Unit};
use crate::{
    format::{
        Decoding, DiscoveryDepth, Header, InputFile, Layout, Native, ReadRequest, Shape, Split,
        Syntax, TokenKind, Tokens, as_text,
        csv::{self, Dialect},
        first_line, marked, whole_lines,
    },
    value::quoted,
};

/// Why a record does not fit its layout.
struct Mismatch {
    cause: &'static str,
    /// The lengths or the field at fault.
    detail: Option<String>,
}

impl Mismatch {
    #[cold]
    fn of_length(unit: Unit, found: usize, wanted: usize) -> Self {
        let cause = match (unit == Unit::Bytes, found < wanted) {
            (true, true) => "its length in bytes is less than its layout's",
            (true, false) => "its length in bytes is more than its layout's",
            (false, true) => "its length in characters is less than its layout's",
            (false, false) => "its length in characters is more than its layout's",
        };
        Self { cause, detail: Some(format!("{found}, not {wanted}")) }
    }
}

impl From<&'static str> for Mismatch {
    fn from(cause: &'static str) -> Self {
        Self { cause, detail: None }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lines {
    /// Longest prefix first, each with its spans' positions, or that of its list.
    types: Vec<(LineType, Vec<usize>)>,
    unit: Unit,
    delimiter: u8,
    width: usize,
    /// Whether a record has several lines.
    is_grouped: bool,
    /// The texts for NULL, which implied decimals would disguise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    nulls: Vec<String>,
}

pub(in crate::format) fn detect(
    file: &InputFile,
    decoding: Decoding,
    request: ReadRequest<'_>,
    _depth: DiscoveryDepth,
) -> Result<Layout> {
    let options = request.options;
    let missing = || super::missing_layout("fixed width needs a layout");
    let layout = options.fixed.layout.as_ref().ok_or_else(missing)?;
    let unit = match layout.unit {
        Unit::Bytes if decoding.encoding.is_single_byte() => Unit::Characters,
        Unit::Bytes if decoding.encoding != encoding_rs::UTF_8 => {
            let name = decoding.encoding.name();
            return Err(Error::invalid(format!("widths cannot be counted in bytes of {name}")));
        }
        unit => unit,
    };
    let (mut names, mut natives) = (Vec::<String>::new(), Vec::<Native>::new());
    let mut position = |name: &String, native: Native| {
        names.iter().position(|known| known == name).unwrap_or_else(|| {
            names.push(name.clone());
            natives.push(native);
            names.len() - 1
        })
    };
    let mut types = Vec::new();
    for line in &layout.lines {
        let of_span = |span: &Span| Native { values: span.decimals.is_some(), ..Native::default() };
        let positions = match line.occurs {
            Occurs::Many => {
                vec![position(&line.prefix, Native { documents: true, ..Native::default() })]
            }
            _ => line.spans.iter().map(|span| position(&span.name, of_span(span))).collect(),
        };
        types.push((line.clone(), positions));
    }
    types.sort_by_key(|(line, _)| std::cmp::Reverse(line.prefix.len()));
    let head = csv::read_head(file, &decoding)?;
    let head = as_text(&head, 1, &decoding)?;
    let start = match options.header {
        Header::Line(line) => csv::start_of_line(head, line + 1)?,
        Header::Detect | Header::None => marked::after_lead(head, options)?,
    };
    let found = head[start..].bytes().find(|byte| b",;\t|".contains(byte));
    let named = options.csv.delimiter.filter(char::is_ascii).map(|delimiter| delimiter as u8);
    let lines = Lines {
        is_grouped: types.iter().any(|(line, _)| line.occurs == Occurs::First),
        types,
        unit,
        delimiter: named.or(found).filter(|_| unit == Unit::Fields).unwrap_or(b','),
        width: names.len(),
        nulls: request.nulls.to_vec(),
    };
    let preamble = head[..start].to_owned();
    Ok(Layout { decoding, preamble, natives, ..Layout::new(Syntax::Fixed(lines), names) })
}

impl Lines {
    pub(in crate::format) fn may_have_decimal_commas(&self) -> bool {
        self.unit != Unit::Fields || self.delimiter != b','
    }

    fn type_of(&self, line: &[u8]) -> Option<usize> {
        self.types.iter().position(|(kind, _)| {
            line.strip_prefix(kind.prefix.as_bytes()).is_some_and(|rest| {
                let is_whole_field =
                    rest.first().is_none_or(|next| [self.delimiter, b'\r', b'\n'].contains(next));
                self.unit != Unit::Fields || kind.prefix.is_empty() || is_whole_field
            })
        })
    }

    fn opens(&self, line: &[u8]) -> bool {
        !line.first().is_none_or(|first| b"\r\n".contains(first))
            && self.type_of(line).is_some_and(|at| self.types[at].0.occurs == Occurs::First)
    }

    pub(in crate::format) fn whole_records(&self, bytes: &[u8]) -> usize {
        let whole = whole_lines(bytes);
        if !self.is_grouped {
            return whole;
        }
        let mut starts =
            memchr::memchr2_iter(b'\n', b'\r', &bytes[..whole]).rev().map(|end| end + 1);
        starts.find(|start| self.opens(&bytes[*start..whole])).unwrap_or(0)
    }

    pub(in crate::format) fn split(&self, text: &str, tokens: &mut Tokens) -> Split {
        let mut split = first_line(text);
        if is_blank(&text[..split.length]) {
            return Split { shape: Shape::Blank, ..split };
        }
        while self.is_grouped
            && split.next < text.len()
            && !self.opens(&text.as_bytes()[split.next..])
        {
            let line = first_line(&text[split.next..]);
            if line.length > 0 {
                split.length = split.next + line.length;
            }
            (split.next, split.lines) = (split.next + line.next, split.lines + line.lines);
        }
        if let Err(mismatch) = self.place(&text[..split.length], tokens) {
            split.shape = Shape::Malformed(mismatch.cause);
        }
        split
    }

    /// The lengths or the field for which a record is malformed.
    pub(in crate::format) fn mismatch_in(&self, record: &str) -> Option<String> {
        self.place(record, &mut Tokens::default()).err()?.detail
    }

    #[inline]
    fn place(&self, record: &str, tokens: &mut Tokens) -> Result<(), Mismatch> {
        tokens.reset(self.width);
        if self.is_grouped {
            return self.place_group(record, tokens);
        }
        let (kind, positions) = &self.types[self.type_of(record.as_bytes()).ok_or(UNKNOWN)?];
        self.each_field(record, kind, |at, text| match text {
            Cow::Borrowed(text) => {
                let start = text.as_ptr().addr() - record.as_ptr().addr();
                tokens.set(positions[at], TokenKind::Bare, start..start + text.len());
            }
            Cow::Owned(text) => tokens.set_text(positions[at], &text),
        })
    }

    fn place_group(&self, record: &str, tokens: &mut Tokens) -> Result<(), Mismatch> {
        if !self.opens(record.as_bytes()) {
            return Err("it does not start with the line that starts a record".into());
        }
        let mut seen = vec![Vec::new(); self.types.len()];
        let (mut is_closed, mut clashes) = (false, false);
        for line in record.split(['\r', '\n']).filter(|line| !is_blank(line)) {
            let at = self.type_of(line.as_bytes()).ok_or(UNKNOWN)?;
            let (kind, positions) = &self.types[at];
            if is_closed || (kind.occurs != Occurs::Many && !seen[at].is_empty()) {
                return Err("it has a line twice, or one after its last".into());
            }
            is_closed = kind.occurs == Occurs::Last;
            let mut object = serde_json::Map::new();
            self.each_field(line, kind, |field, text| {
                if kind.occurs == Occurs::Many {
                    object.insert(kind.spans[field].name.clone(), text.into());
                } else {
                    clashes |=
                        tokens.get(record, positions[field]).is_some_and(|other| other != text);
                    tokens.set_text(positions[field], &text);
                }
            })?;
            seen[at].push(object);
        }
        for ((kind, positions), lines) in self.types.iter().zip(seen) {
            match kind.occurs {
                Occurs::Many => {
                    tokens.set_text(positions[0], &serde_json::Value::from(lines).to_string())
                }
                Occurs::Last if !is_closed => {
                    return Err("it lacks the line that ends a record".into());
                }
                _ => {}
            }
        }
        if clashes { Err(CLASH.into()) } else { Ok(()) }
    }

    /// Hands on each field that is not blank, by the index of its span.
    #[inline]
    fn each_field<'a>(
        &self,
        line: &'a str,
        kind: &LineType,
        mut field: impl FnMut(usize, Cow<'a, str>),
    ) -> Result<(), Mismatch> {
        let mut cells = Tokens::default();
        let offsets: Vec<_> = match self.unit {
            Unit::Characters if !line.is_ascii() => {
                line.char_indices().map(|(at, _)| at).chain([line.len()]).collect()
            }
            _ => Vec::new(),
        };
        let length = offsets.len().checked_sub(1).unwrap_or(line.len());
        if self.unit == Unit::Fields {
            let shape = Dialect::of(self.delimiter).split(line, &mut cells).shape;
            if let Some(problem) = shape.problem() {
                return Err(problem.into());
            }
            if cells.texts(line).skip(kind.width.unwrap_or_default()).any(|text| !text.is_empty()) {
                return Err("a line has more fields than its layout".into());
            }
        } else {
            let last_start = || kind.spans.iter().map(|span| span.start).max().unwrap_or(0);
            let wanted = kind.width.unwrap_or_else(last_start);
            let is_too_long = kind.width.is_some_and(|width| {
                length > width && (!line.is_ascii() || line.trim_end_matches(' ').len() > width)
            });
            if length < wanted || is_too_long {
                return Err(Mismatch::of_length(self.unit, length, wanted));
            }
        }
        for (at, span) in kind.spans.iter().enumerate() {
            let text: Cow<'a, str> = if self.unit == Unit::Fields {
                cells.get(line, span.start).unwrap_or_default().trim_matches(' ').to_owned().into()
            } else {
                let start = span.start;
                let end = span.length.map_or(length, |width| length.min(start + width));
                let bytes =
                    if offsets.is_empty() { start..end } else { offsets[start]..offsets[end] };
                let text = line.get(bytes).ok_or_else(|| Mismatch {
                    cause: "a field ends inside a character",
                    detail: Some(span.name.clone()),
                });
                text?.trim_matches(' ').into()
            };
            match span.decimals {
                _ if text.is_empty() => {}
                Some(_) if self.nulls.iter().any(|null| *null == text) => {}
                Some(decimals) => {
                    let number = with_point(&text, decimals).ok_or_else(|| Mismatch {
                        cause: NO_NUMBER,
                        detail: Some(format!("{} is {}", span.name, quoted(&text))),
                    });
                    field(at, number?.into());
                }
                None => field(at, text),
            }
        }
        Ok(())
    }
}

const UNKNOWN: &str = "a line starts with none of the layout's prefixes";
const CLASH: &str = "two of its lines give one column different values";
const NO_NUMBER: &str = "a field with implied decimals holds more than digits and a sign";

#[inline]
fn is_blank(line: &str) -> bool {
    line.trim_matches([' ', '\x1a']).is_empty()
}

/// `0012345-` with two decimals is `-123.45`.
fn with_point(text: &str, decimals: usize) -> Option<String> {
    let unsigned = text.strip_prefix(['-', '+']).or(text.strip_suffix(['-', '+']));
    let digits = unsigned.unwrap_or(text).trim_start();
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(())?;
    let digits = digits.trim_start_matches('0');
    let sign = if text.contains('-') && !digits.is_empty() { "-" } else { "" };
    let mut number = format!("{sign}{digits:0>width$}", width = decimals + 1);
    if decimals > 0 {
        number.insert(number.len() - decimals, '.');
    }
    Some(number)
}
