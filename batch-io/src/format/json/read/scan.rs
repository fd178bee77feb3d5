//! The members of a JSON object, as spans of its text, so that numbers keep every digit.

use std::{borrow::Cow, ops::Range};

use serde::de::IgnoredAny;

use crate::format::{Native, bytes_below, bytes_equal};

/// Why a text is no object.
pub(in crate::format) type SyntaxError = &'static str;

const INVALID: SyntaxError = "it is not valid JSON";
const NOT_FINITE: SyntaxError = "it is not valid JSON, which has no NaN or Infinity; write null";
const CUT_OFF: SyntaxError = "it is not valid JSON: it ends before its object does";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::format) enum Kind {
    Null,
    /// A number, true or false.
    Plain,
    Text,
    EscapedText,
    /// An object or an array.
    Nested,
}

impl Kind {
    #[inline(always)]
    pub(super) fn native(self) -> Native {
        Native {
            text: matches!(self, Self::Text | Self::EscapedText),
            values: self == Self::Plain,
            documents: self == Self::Nested,
        }
    }
}

#[derive(Debug, Clone)]
pub(in crate::format) struct Value {
    pub(in crate::format) kind: Kind,
    /// All of it, with its quotes.
    pub(in crate::format) span: Range<usize>,
}

impl Value {
    /// What a string says.
    #[inline(always)]
    pub(in crate::format) fn text<'a>(&self, record: &'a str) -> Result<Cow<'a, str>, SyntaxError> {
        if self.kind == Kind::Text {
            return Ok(record[self.span.start + 1..self.span.end - 1].into());
        }
        let text = serde_json::from_str::<String>(&record[self.span.clone()]);
        text.map(Cow::Owned).map_err(|_| "it is not valid JSON: a string has a bad escape")
    }
}

/// Hands on each member of the object that is all of `record`.
#[inline(always)]
pub(super) fn each_member(
    record: &str,
    mut member: impl FnMut(&str, Value) -> Result<(), SyntaxError>,
) -> Result<(), SyntaxError> {
    let bytes = record.as_bytes();
    let start = skip_spaces(bytes, 0);
    let expect = |at: usize, mark: u8| match bytes.get(at) {
        Some(byte) if *byte == mark => Ok(()),
        Some(_) => Err(INVALID),
        None => Err(CUT_OFF),
    };
    let end = |close: usize| {
        let is_all = skip_spaces(bytes, close + 1) == bytes.len();
        if is_all { Ok(()) } else { Err("it is not valid JSON: text follows its object") }
    };
    expect(start, b'{').map_err(|_| "it is not a JSON object")?;
    let mut at = skip_spaces(bytes, start + 1);
    if bytes.get(at) == Some(&b'}') {
        return end(at);
    }
    loop {
        expect(at, b'"').map_err(|problem| match bytes.get(at) {
            Some(b'}') => "it is not valid JSON: a comma follows its last member",
            Some(_) => "it is not valid JSON: a name is not in double quotes",
            None => problem,
        })?;
        let name = string(bytes, at)?;
        at = skip_spaces(bytes, name.span.end);
        expect(at, b':')?;
        let value = value(record, skip_spaces(bytes, at + 1))?;
        at = skip_spaces(bytes, value.span.end);
        member(&name.text(record)?, value)?;
        if bytes.get(at) == Some(&b'}') {
            return end(at);
        }
        expect(at, b',')?;
        at = skip_spaces(bytes, at + 1);
    }
}

/// Hands on each item of the array that is all of `record`.
pub(super) fn each_item(
    record: &str,
    mut item: impl FnMut(Value) -> Result<(), SyntaxError>,
) -> Result<(), SyntaxError> {
    let bytes = record.as_bytes();
    if bytes.first() != Some(&b'[') {
        return Err("it is not an array, as the first record is");
    }
    let mut at = skip_spaces(bytes, 1);
    while bytes[at..] != *b"]" {
        let value = value(record, at)?;
        at = skip_spaces(bytes, value.span.end);
        item(value)?;
        if bytes[at..] != *b"]" {
            let next = bytes[at..].starts_with(b",").then(|| skip_spaces(bytes, at + 1));
            at = next.filter(|next| bytes.get(*next) != Some(&b']')).ok_or(INVALID)?;
        }
    }
    Ok(())
}

/// The value that `step`, a member's name or an index from 0, leads to inside `outer`.
pub(super) fn inside(text: &str, outer: &Value, step: &str) -> Option<Value> {
    let (bytes, start) = (text.as_bytes(), outer.span.start);
    if bytes[start] == b'[' {
        let first = value(text, skip_spaces(bytes, start + 1)).ok();
        let next = |before: &Value| {
            let comma =
                Some(skip_spaces(bytes, before.span.end)).filter(|at| bytes[*at] == b',')?;
            value(text, skip_spaces(bytes, comma + 1)).ok()
        };
        return std::iter::successors(first, next).nth(step.parse().ok()?);
    }
    let mut found = None;
    let look = |name: &str, Value { kind, span }| {
        if name == step {
            found = Some(Value { kind, span: start + span.start..start + span.end });
        }
        Ok(())
    };
    each_member(&text[outer.span.clone()], look).ok().and(found)
}

#[inline(always)]
fn value(text: &str, at: usize) -> Result<Value, SyntaxError> {
    let rest = &text.as_bytes()[at..];
    let (kind, length) = match rest {
        [b'"', ..] => return string(text.as_bytes(), at),
        [b'0'..=b'9' | b'-', ..] => (Kind::Plain, number(rest).ok_or_else(|| no_value(rest))?),
        [b'n', b'u', b'l', b'l', ..] => (Kind::Null, 4),
        [b't', b'r', b'u', b'e', ..] => (Kind::Plain, 4),
        [b'f', b'a', b'l', b's', b'e', ..] => (Kind::Plain, 5),
        [b'{' | b'[', ..] => (Kind::Nested, nested(&text[at..])?),
        [] => return Err(CUT_OFF),
        _ => return Err(no_value(rest)),
    };
    Ok(Value { kind, span: at..at + length })
}

#[cold]
fn no_value(text: &[u8]) -> SyntaxError {
    let words: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];
    if words.iter().any(|word| text.starts_with(word)) { NOT_FINITE } else { INVALID }
}

fn nested(text: &str) -> Result<usize, SyntaxError> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    match values.next() {
        Some(Ok(_)) => Ok(values.byte_offset()),
        Some(Err(error)) if !error.is_eof() => Err(INVALID),
        _ => Err(CUT_OFF),
    }
}

#[inline(always)]
fn number(bytes: &[u8]) -> Option<usize> {
    #[inline(always)]
    fn digits(bytes: &[u8], from: usize) -> Option<usize> {
        let count = bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(from + count)
    }
    let start = usize::from(bytes[0] == b'-');
    let mut at = digits(bytes, start).filter(|end| bytes[start] != b'0' || *end == start + 1)?;
    if bytes.get(at) == Some(&b'.') {
        at = digits(bytes, at + 1)?;
    }
    if matches!(bytes.get(at), Some(b'e' | b'E')) {
        at = digits(bytes, at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Some(at)
}

/// The string whose opening quote is at `start`. Looks at eight bytes at a time.
#[inline(always)]
pub(in crate::format) fn string(bytes: &[u8], start: usize) -> Result<Value, SyntaxError> {
    let (mut at, mut kind) = (start + 1, Kind::Text);
    loop {
        while let Some(word) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
            let word = u64::from_le_bytes(*word);
            let found =
                bytes_equal(word, b'"') | bytes_equal(word, b'\\') | bytes_below(word, b' ');
            at += found.trailing_zeros() as usize / 8;
            if found != 0 {
                break;
            }
        }
        match bytes.get(at) {
            Some(b'"') => return Ok(Value { kind, span: start..at + 1 }),
            Some(b'\\') => (at, kind) = (at + 2, Kind::EscapedText),
            Some(..b' ') => return Err("it is not valid JSON: a string has a control character"),
            Some(_) => at += 1,
            None => return Err(CUT_OFF),
        }
    }
}

#[inline(always)]
fn skip_spaces(bytes: &[u8], mut at: usize) -> usize {
    while matches!(bytes.get(at), Some(b' ' | b'\t' | b'\n' | b'\r')) {
        at += 1;
    }
    at
}
