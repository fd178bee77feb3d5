//! JSON Lines and JSON documents. Each member of a record's object is a field.

mod ancestors;
mod discovery;
mod document;
mod lone;
mod rows;
pub(in crate::format) mod scan;

use std::{collections::BTreeMap, io::Read};

use batch_core::{Error, Result, Setting};
use discovery::FieldDiscovery;
pub(in crate::format) use document::render;
pub(in crate::format) use rows::Rows;
use scan::{Kind, SyntaxError, Value};
use serde::{Deserialize, Serialize};

use crate::format::{
    Decoding, DiscoveryDepth, InputFile, Layout, MAX_RECORD_BYTES, Native, ReadRequest, Shape,
    Split, Syntax, TokenKind, Tokens, as_text, first_line, json::DOCUMENT_NULL, marked,
    render::unreadable, too_long, whole_lines,
};

/// Which member gives which tokens.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Objects {
    members: Vec<Member>,
    by_name: BTreeMap<String, usize>,
    /// Whether the fields were chosen by hand, so that other members may be left out.
    is_chosen: bool,
    width: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Member {
    name: String,
    picks: Vec<Pick>,
}

/// A field: a member's value, or one inside it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Pick {
    position: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    path: Vec<String>,
    native: Native,
    /// Whether the value is kept as JSON, so that a string keeps its quotes.
    is_document: bool,
}

impl Pick {
    #[inline(always)]
    fn value(&self, record: &str, member: &Value) -> Option<Value> {
        self.path.iter().try_fold(member.clone(), |outer, step| scan::inside(record, &outer, step))
    }
}

impl Objects {
    /// Most files have their members in one order, so the one after the last is tried first.
    #[inline(always)]
    fn find(&self, name: &str, expected: usize) -> Option<usize> {
        match self.members.get(expected) {
            Some(member) if is_same(member.name.as_bytes(), name.as_bytes()) => Some(expected),
            _ => self.by_name.get(name).copied(),
        }
    }

    #[inline]
    pub(in crate::format) fn split_line(&self, text: &str, tokens: &mut Tokens) -> Split {
        let split = first_line(text);
        if text[..split.length].trim_ascii_start().is_empty() {
            return Split { shape: Shape::Blank, ..split };
        }
        Split { shape: self.split(&text[..split.length], tokens), ..split }
    }

    #[inline]
    pub(in crate::format) fn split(&self, record: &str, tokens: &mut Tokens) -> Shape {
        tokens.reset(self.width);
        let (mut next, mut has_changed) = (0, false);
        let members = scan::each_member(record, |name, value| {
            let Some(member) = self.find(name, next) else {
                has_changed |= !self.is_chosen;
                return Ok(());
            };
            next = member + 1;
            for pick in &self.members[member].picks {
                let Some(value) = pick.value(record, &value) else { continue };
                if tokens.is_set(pick.position) {
                    return Err("it has two members of one name");
                }
                has_changed |= !pick.native.covers(value.kind.native());
                set_token(tokens, pick.position, record, value, pick.is_document)?;
            }
            Ok(())
        });
        match members {
            Err(problem) => Shape::Malformed(problem),
            Ok(()) if has_changed => Shape::Unforeseen,
            Ok(()) => Shape::Record,
        }
    }
}

/// With `is_document` a string keeps its quotes.
#[inline(always)]
fn set_token(
    tokens: &mut Tokens,
    position: usize,
    record: &str,
    value: Value,
    is_document: bool,
) -> Result<(), SyntaxError> {
    let Value { kind, span } = value.clone();
    match kind {
        Kind::Null if is_document && record[span.start..].starts_with(DOCUMENT_NULL) => {
            tokens.set(position, TokenKind::Bare, span);
        }
        Kind::Null => tokens.set(position, TokenKind::Bare, 1..1),
        Kind::Text if !is_document => {
            tokens.set(position, TokenKind::Quoted, span.start + 1..span.end - 1);
        }
        Kind::EscapedText => {
            // Only reading it shows that its escapes are valid.
            let text = value.text(record)?;
            tokens.set_text(position, if is_document { &record[span] } else { &text });
        }
        _ => tokens.set(position, TokenKind::Bare, span),
    }
    Ok(())
}

/// Finds the fields of a file of JSON Lines, in which any line may have a member that no other has.
pub(in crate::format) fn detect(
    file: &InputFile,
    decoding: Decoding,
    request: ReadRequest<'_>,
    depth: DiscoveryDepth,
) -> Result<Layout> {
    let ReadRequest { options, .. } = request;
    let mut text = decoding.open(file.open()?).map_err(unreadable)?;
    let (mut discovery, mut bytes, mut line) = (FieldDiscovery::new(request), Vec::new(), 1);
    let mut preamble = String::new();
    loop {
        let more = bytes.len().max(256 << 10);
        let is_last =
            text.by_ref().take(more as u64).read_to_end(&mut bytes).map_err(unreadable)? < more;
        let known = bytes[..marked::footer_start(&bytes, options.footer_lines)].trim_ascii_end();
        let whole = if is_last { bytes.len() } else { whole_lines(known) };
        if whole == 0 && bytes.len() >= MAX_RECORD_BYTES {
            return Err(too_long(line));
        }
        let mut rest = as_text(&bytes[..whole], line, &decoding)?;
        if line == 1 && (whole > 0 || is_last) {
            preamble = rest[..marked::after_lead(rest, options)?].to_owned();
            (rest, line) = (&rest[preamble.len()..], line + u64::from(!preamble.is_empty()));
        }
        if is_last {
            rest = marked::before_trailer(rest, options);
        }
        while !rest.is_empty() {
            let split = first_line(rest);
            discovery.observe(&rest[..split.length], line)?;
            (rest, line) = (&rest[split.next..], line + 1);
        }
        if is_last || (depth == DiscoveryDepth::Start && discovery.has_found_all()) {
            let layout = discovery.layout(request, Syntax::JsonLines).map_err(hint_at_documents)?;
            return Ok(Layout { decoding, preamble, ..layout });
        }
        bytes.drain(..whole);
    }
}

/// Names are too short for a call of `memcmp` to pay.
#[inline(always)]
fn is_same(one: &[u8], other: &[u8]) -> bool {
    fn ends<const N: usize>(name: &[u8]) -> (Option<&[u8; N]>, Option<&[u8; N]>) {
        (name.first_chunk(), name.last_chunk())
    }
    match one.len() {
        length if length != other.len() => false,
        4..=8 => ends::<4>(one) == ends::<4>(other),
        9..=16 => ends::<8>(one) == ends::<8>(other),
        _ => one == other,
    }
}

fn hint_at_documents(error: Error) -> Error {
    let hint = format!("if it is one JSON document, give {}", Setting::Format.to("json"));
    if error.hint().is_some() { error } else { error.with_hint(hint) }
}
