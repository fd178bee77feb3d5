//! The fields of one record, as text that has not been converted yet.

use std::ops::Range;

use super::MAX_FIELDS;
use crate::value::encoded::Encoded;

/// Whether a token was quoted, which tells NULL from empty text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TokenKind {
    /// Text of any type. If it is empty, it is NULL.
    Bare,
    /// Text of any type. If it is empty, it is empty text.
    Quoted,
    /// No text, but a value of a typed record.
    Encoded,
}

/// Reused from record to record. Most tokens are only a span of the record's own text.
#[derive(Default)]
pub(crate) struct Tokens {
    tokens: Vec<Token>,
    unescaped: String,
}

#[derive(Clone, Copy)]
struct Token {
    start: u32,
    end: u32,
    kind: TokenKind,
    is_unescaped: bool,
}

impl Tokens {
    #[inline]
    pub(crate) fn clear(&mut self) {
        self.tokens.clear();
        self.unescaped.clear();
    }

    /// Starts a record of `count` NULLs, for a format whose fields come in any order.
    #[inline]
    pub(super) fn reset(&mut self, count: usize) {
        self.clear();
        self.tokens
            .resize(count, Token { start: 0, end: 0, kind: TokenKind::Bare, is_unescaped: false });
    }

    /// Sets a token to a span of the record.
    #[inline(always)]
    pub(super) fn set(&mut self, position: usize, kind: TokenKind, span: Range<usize>) {
        let (start, end) = (span.start as u32, span.end as u32);
        self.tokens[position] = Token { start, end, kind, is_unescaped: false };
    }

    /// Sets a token to this text.
    pub(super) fn set_text(&mut self, position: usize, text: &str) {
        let start = self.unescaped.len() as u32;
        self.unescaped.push_str(text);
        let end = self.unescaped.len() as u32;
        self.tokens[position] = Token { start, end, kind: TokenKind::Quoted, is_unescaped: true };
    }

    /// Whether a token has been set, to anything but the empty span at the record's start.
    #[inline(always)]
    pub(super) fn is_set(&self, position: usize) -> bool {
        self.tokens[position].end > 0 || self.tokens[position].is_unescaped
    }

    /// The kind of the token at `position`, unless the record lacks it.
    #[inline]
    pub(crate) fn kind(&self, position: usize) -> Option<TokenKind> {
        let token = self.tokens.get(position)?;
        self.is_set(position).then_some(token.kind)
    }

    /// The number of tokens, up to one past the limit.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.tokens.len()
    }

    /// Adds a span of the record.
    #[inline(always)]
    pub(crate) fn push(&mut self, kind: TokenKind, span: Range<usize>) {
        self.add(kind, span, false);
    }

    /// Adds the quoted text that `write` appends.
    pub(crate) fn push_unescaped(&mut self, write: impl FnOnce(&mut String)) {
        let start = self.unescaped.len();
        write(&mut self.unescaped);
        self.add(TokenKind::Quoted, start..self.unescaped.len(), true);
    }

    #[inline(always)]
    fn add(&mut self, kind: TokenKind, span: Range<usize>, is_unescaped: bool) {
        if self.tokens.len() <= MAX_FIELDS {
            let (start, end) = (span.start as u32, span.end as u32);
            self.tokens.push(Token { start, end, kind, is_unescaped });
        }
    }

    /// Drops the spaces around those that are unquoted spans of `record`.
    #[cold]
    pub(super) fn trim(&mut self, record: &str) {
        for token in self.tokens.iter_mut().filter(|token| token.kind == TokenKind::Bare) {
            let text = record[token.start as usize..token.end as usize].trim_end_matches(' ');
            token.end = token.start + text.len() as u32;
            token.start = token.end - text.trim_start_matches(' ').len() as u32;
        }
    }

    /// The token at `position` of `record`, unless it is NULL or the record has too few.
    #[inline(always)]
    pub(crate) fn get<'a>(&'a self, record: &'a str, position: usize) -> Option<&'a str> {
        let token = self.tokens.get(position)?;
        if token.start == token.end && token.kind == TokenKind::Bare {
            return None;
        }
        let text = if token.is_unescaped { &self.unescaped } else { record };
        Some(&text[token.start as usize..token.end as usize])
    }

    /// The token at `position` of `record`, if it has kept its type.
    #[inline(always)]
    pub(crate) fn value<'a>(&self, record: &'a str, position: usize) -> Option<Encoded<'a>> {
        let token = self.tokens.get(position).filter(|token| token.kind == TokenKind::Encoded)?;
        record.as_bytes().get(token.start as usize..token.end as usize).map(Encoded)
    }

    /// The token at `position` as bytes, which is cheaper than as text. NULL is empty.
    #[inline(always)]
    pub(crate) fn bytes<'a>(&'a self, record: &'a str, position: usize) -> &'a [u8] {
        let Some(token) = self.tokens.get(position) else { return &[] };
        let text = if token.is_unescaped { &self.unescaped } else { record };
        text.as_bytes().get(token.start as usize..token.end as usize).unwrap_or_default()
    }

    /// Each token, with NULL as empty text.
    pub(crate) fn texts<'a>(&'a self, record: &'a str) -> impl Iterator<Item = &'a str> {
        (0..self.len()).map(move |position| self.get(record, position).unwrap_or_default())
    }

    /// Whether all are unquoted and hold nothing but spaces, or the mark that ends a DOS file.
    #[inline]
    pub(crate) fn are_blank(&self, record: &str) -> bool {
        self.tokens.iter().all(|token| {
            let text = || &record.as_bytes()[token.start as usize..token.end as usize];
            token.kind == TokenKind::Bare && matches!(text().trim_ascii(), [] | [0x1a])
        })
    }
}
