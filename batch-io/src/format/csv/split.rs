//! Finding the records and fields of delimited text.

use std::sync::LazyLock;

use batch_core::Setting;
use serde::{Deserialize, Serialize};

use super::ends::FieldEnds;
use crate::format::{Quotes, Shape, Split, TokenKind, Tokens, count_lines, text::record_until};

static STRAY: LazyLock<String> = LazyLock::new(|| {
    let advice = format!("say what quotes mean with {}", Setting::Quotes);
    format!("text follows a closing quote; write \"\" for a quote inside quotes, or {advice}")
});
static STRAY_BELOW: LazyLock<String> =
    LazyLock::new(|| or_text("a quote opens here, and is not closed at the end of a field"));
static UNCLOSED: LazyLock<String> =
    LazyLock::new(|| or_text("a quote opens here and is never closed"));
pub(in crate::format) static SWALLOWS: LazyLock<String> = LazyLock::new(|| {
    let [none, doubled] = ["none", "doubled"].map(|quotes| Setting::Quotes.to(quotes));
    format!(
        "a quote opens here and encloses lines that look like records; \
         give {none} if they are, or {doubled} if they are one value"
    )
});

fn or_text(cause: &str) -> String {
    let none = Setting::Quotes.to("none");
    format!("{cause}; if quotes are ordinary text in this file, give {none}")
}

/// Fields are quoted with `"`, and records end in LF, CRLF or CR.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Dialect {
    pub(crate) delimiter: u8,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) padding: Option<Padding>,
    /// What the options say of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) quotes: Option<Quotes>,
}

/// Which spaces around a field without quotes are no part of its value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Padding {
    /// One space after the delimiter.
    Leading,
    /// All of them, as in columns that are lined up.
    Around,
}

/// What follows a quote at the start of a field.
enum Quote {
    /// The closing quote is at `close`, and the field ends at `end`.
    Closed {
        close: usize,
        end: usize,
        has_escapes: bool,
    },
    /// The closing quote is at `close`, but text follows it.
    Stray {
        close: usize,
    },
    Unclosed,
    /// The field is ordinary text: it has no opening quote, all quotes are text, or spaces come before
    /// the quote and what follows is no quoted field.
    Literal,
}

impl Dialect {
    pub(crate) const fn of(delimiter: u8) -> Self {
        Self { delimiter, padding: None, quotes: None }
    }

    /// Whether most lines of a record could each be one of `width` fields. Files with tabs or bars often
    /// have no quoting, so that two stray quotes would make one value of the records between them.
    pub(in crate::format) fn may_be_records(self, record: &str, width: usize) -> bool {
        let is_whole = |line: &str| line.split(char::from(self.delimiter)).count() == width;
        let is_in_doubt = self.quotes.is_none() && width > 1 && !b",;".contains(&self.delimiter);
        let lines = record.split(['\r', '\n']).filter(|line| !line.is_empty());
        is_in_doubt && lines.clone().filter(|line| is_whole(line)).count() * 2 > lines.count()
    }

    pub(in crate::format) fn whole_records(self, bytes: &[u8]) -> usize {
        // A CR at the very end may be half of a CRLF.
        let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        let (mut whole, mut at) = (0, 0);
        loop {
            let quote = memchr::memchr(b'"', &bytes[at..]).map_or(bytes.len(), |found| at + found);
            if let Some(end) = memchr::memrchr2(b'\n', b'\r', &bytes[at..quote]) {
                whole = at + end + 1;
            }
            if quote == bytes.len() {
                return whole;
            }
            let start = bytes[..quote]
                .iter()
                .rposition(|byte| !self.is_padding(*byte))
                .map_or(0, |at| at + 1);
            let starts_field = start == 0 || self.ends_field(bytes[start - 1]);
            at = match starts_field.then(|| self.quote(bytes, start, quote)) {
                Some(Quote::Closed { close, .. } | Quote::Stray { close }) => close + 1,
                Some(Quote::Unclosed) => return whole,
                Some(Quote::Literal) | None => quote + 1,
            };
        }
    }

    #[inline]
    pub(in crate::format) fn split(self, text: &str, tokens: &mut Tokens) -> Split {
        let bytes = text.as_bytes();
        let mut split = Split { length: 0, next: 0, lines: 0, shape: Shape::Record };
        let (mut start, mut ends) = (0, FieldEnds::new(bytes, 0, self.delimiter));
        tokens.clear();
        let end = loop {
            let end = match bytes.get(start) {
                Some(b'"' | b' ') => {
                    let end = self.quoted_field(text, start, tokens, &mut split);
                    ends = FieldEnds::new(bytes, end + 1, self.delimiter);
                    end
                }
                _ => {
                    let end = ends.next_end();
                    tokens.push(TokenKind::Bare, start..end);
                    end
                }
            };
            if bytes.get(end) != Some(&self.delimiter) {
                break end;
            }
            start = end + 1;
        };
        if self.padding == Some(Padding::Around) {
            tokens.trim(text);
        }
        if split.shape == Shape::Record && tokens.are_blank(text) {
            split.shape = Shape::Blank;
        }
        let record = record_until(bytes, end);
        Split { lines: split.lines + record.lines, shape: split.shape, ..record }
    }

    fn quoted_field(
        self,
        text: &str,
        start: usize,
        tokens: &mut Tokens,
        split: &mut Split,
    ) -> usize {
        let bytes = text.as_bytes();
        let open = self.skip_padding(bytes, start);
        match self.quote(bytes, start, open) {
            Quote::Literal => {
                let start =
                    start + usize::from(self.padding.is_some() && start > 0 && open > start);
                let end = self.end_of_field(bytes, start);
                tokens.push(TokenKind::Bare, start..end);
                end
            }
            Quote::Closed { close, end, has_escapes } => {
                let inner = &text[open + 1..close];
                if has_escapes {
                    tokens.push_unescaped(|out| self.unescape(inner, out));
                } else {
                    tokens.push(TokenKind::Quoted, open + 1..close);
                }
                if memchr::memchr2(b'\n', b'\r', inner.as_bytes()).is_some() {
                    split.lines += count_lines(inner.as_bytes());
                }
                end
            }
            Quote::Stray { close } => {
                // Across lines, this is how a missing quote looks once it meets the next quoted field.
                if count_lines(&bytes[open..close]) > 0 {
                    split.shape = Shape::Broken(&STRAY_BELOW);
                } else if split.shape == Shape::Record {
                    split.shape = Shape::Malformed(&STRAY);
                }
                let end = self.end_of_field(bytes, close);
                tokens.push(TokenKind::Bare, start..end);
                end
            }
            Quote::Unclosed => {
                split.shape = Shape::Broken(&UNCLOSED);
                bytes.len()
            }
        }
    }

    fn quote(self, bytes: &[u8], start: usize, open: usize) -> Quote {
        if self.quotes == Some(Quotes::None) || bytes.get(open) != Some(&b'"') {
            return Quote::Literal;
        }
        let (is_padded, has_backslashes) = (open > start, self.quotes == Some(Quotes::Backslash));
        let (mut at, mut has_escapes) = (open + 1, false);
        loop {
            let rest = &bytes[at..];
            let found = if is_padded {
                memchr::memchr3(b'"', b'\n', b'\r', rest)
            } else {
                memchr::memchr(b'"', rest)
            };
            let Some(close) = found.map(|found| at + found).filter(|close| bytes[*close] == b'"')
            else {
                return if is_padded { Quote::Literal } else { Quote::Unclosed };
            };
            if has_backslashes {
                let before = &bytes[at..close];
                has_escapes |= before.contains(&b'\\');
                if before.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1 {
                    at = close + 1;
                    continue;
                }
            }
            if bytes.get(close + 1) == Some(&b'"') {
                (at, has_escapes) = (close + 2, true);
                continue;
            }
            let end = self.skip_padding(bytes, close + 1);
            return match bytes.get(end) {
                Some(byte) if !self.ends_field(*byte) && is_padded => Quote::Literal,
                Some(byte) if !self.ends_field(*byte) => Quote::Stray { close },
                _ => Quote::Closed { close, end, has_escapes },
            };
        }
    }

    fn unescape(self, mut inner: &str, out: &mut String) {
        let mark = if self.quotes == Some(Quotes::Backslash) { b'\\' } else { b'"' };
        while let Some(at) = memchr::memchr2(b'"', mark, inner.as_bytes()) {
            let is_escape =
                inner.as_bytes().get(at + 1).is_some_and(|it| [b'"', mark].contains(it));
            let kept = at + usize::from(is_escape);
            out.extend([&inner[..at], &inner[kept..=kept]]);
            inner = &inner[kept + 1..];
        }
        out.push_str(inner);
    }

    fn end_of_field(self, bytes: &[u8], from: usize) -> usize {
        FieldEnds::new(bytes, from, self.delimiter).next_end()
    }

    #[inline(always)]
    fn ends_field(self, byte: u8) -> bool {
        byte == self.delimiter || byte == b'\n' || byte == b'\r'
    }

    fn is_padding(self, byte: u8) -> bool {
        byte == b' ' && self.delimiter != b' '
    }

    fn skip_padding(self, bytes: &[u8], at: usize) -> usize {
        at + bytes[at..].iter().take_while(|byte| self.is_padding(**byte)).count()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const COMMAS: Dialect = Dialect::of(b',');

    fn first(text: &str) -> (Vec<Option<String>>, Split) {
        first_by(COMMAS, text)
    }

    fn first_by(dialect: Dialect, text: &str) -> (Vec<Option<String>>, Split) {
        let mut tokens = Tokens::default();
        let split = dialect.split(text, &mut tokens);
        ((0..tokens.len()).map(|at| tokens.get(text, at).map(str::to_owned)).collect(), split)
    }

    fn check(text: &str, expected: &[Option<&str>]) {
        let (fields, split) = first(text);
        assert_eq!(fields.iter().map(Option::as_deref).collect::<Vec<_>>(), expected, "{text:?}");
        assert_eq!(split.shape, Shape::Record);
    }

    #[test]
    fn fields_keep_what_they_hold() {
        check("a,,\"\", b \r\nnext", &[Some("a"), None, Some(""), Some(" b ")]);
        check("\"x \"\"y\"\",\r\nz\",5'3\"", &[Some("x \"y\",\r\nz"), Some("5'3\"")]);
        check("1, \"a, b\" , \"big\" box\r2", &[Some("1"), Some("a, b"), Some(" \"big\" box")]);
        check("a long field\twith a tab,", &[Some("a long field\twith a tab"), None]);
    }

    #[test]
    fn bad_quotes_are_never_passed_over() {
        assert!(matches!(first("2,\"open\n3,fine\n").1.shape, Shape::Broken(_)));
        assert!(matches!(first("2,\"open\n3,\"fine\"\n").1.shape, Shape::Broken(_)));
        assert!(matches!(first("2,\"a \"b\" c\"\n").1.shape, Shape::Malformed(_)));
        assert_eq!(first(" ,,\n").1.shape, Shape::Blank);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn blocks_end_where_records_do(
            text in "[a,,\"\" \n\ré\\\\]{0,40}",
            cut in 0..40_usize,
            quotes in prop::sample::select(&[None, Some(Quotes::Backslash), Some(Quotes::None)]),
        ) {
            let dialect = Dialect { quotes, ..COMMAS };
            let first = |text| first_by(dialect, text);
            let (mut at, mut lines, mut starts) = (0, 0, vec![0]);
            while at < text.len() {
                let (fields, split) = first(&text[at..]);
                if matches!(split.shape, Shape::Broken(_)) {
                    return Ok(());
                }
                prop_assert_eq!(first(&text[at..at + split.length]).0, fields);
                (at, lines) = (at + split.next, lines + split.lines);
                starts.push(at);
            }
            prop_assert_eq!(lines, count_lines(text.as_bytes()));
            let whole = dialect.whole_records(&text.as_bytes()[..cut.min(text.len())]);
            prop_assert!(starts.contains(&whole));
        }
    }
}
