//! The lines at either end of a file that the options set apart: a lead and a trailer record, known
//! by how they start, and the footer that `footer_lines` counts.

use batch_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{FormatOptions, first_line};
use crate::value::quoted;

/// A lead or trailer record, which describes its file and is not loaded.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marked {
    /// The text that the record starts with.
    pub prefix: String,
    /// The names by which controls read the record's fields. In JSON Lines, these name its members.
    pub fields: Vec<String>,
    /// How many characters each field has, unless they are delimited.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub widths: Vec<usize>,
}

impl Marked {
    fn starts(&self, record: &str) -> bool {
        record.starts_with(&self.prefix) || record.trim_start_matches('"').starts_with(&self.prefix)
    }

    /// Fails unless `record`, which is the file's `what`, is such a record.
    pub(super) fn check(&self, what: &str, record: &str, line: u64) -> Result<()> {
        if !record.is_empty() && self.starts(record) {
            return Ok(());
        }
        let (prefix, found) = (quoted(&self.prefix), quoted(record.trim_end()));
        let message = format!(
            "the {what} is missing: line {line} is {found}, which does not start with {prefix}"
        );
        Err(Error::failed(message).with_hint("the file is not whole, so nothing of it was written"))
    }

    /// The text of each of its fields, given a text whose first line it is.
    #[cfg(feature = "expr")]
    pub(crate) fn split(
        &self,
        what: &str,
        text: &str,
        layout: &super::Layout,
    ) -> Result<Vec<Option<String>>> {
        use super::{Format, Shape, Tokens};
        let (record, wanted) = (&text[..first_line(text).length], self.fields.len());
        let texts = match layout.format() {
            _ if wanted == 0 => Some(Vec::new()),
            _ if !self.widths.is_empty() => {
                let mut letters = record.chars();
                let field = |width: &usize| {
                    Some(letters.by_ref().take(*width).collect::<String>().trim().to_owned())
                };
                Some(self.widths.iter().map(field).collect())
            }
            Format::Jsonl => self.members(record),
            Format::Csv => {
                let mut tokens = Tokens::default();
                let is_whole = layout.split(record, &mut tokens).shape == Shape::Record
                    && tokens.texts(record).skip(wanted).all(|text| text.trim().is_empty());
                let texts = (0..tokens.len().min(wanted))
                    .map(|at| tokens.get(record, at).map(str::to_owned));
                is_whole.then(|| texts.collect())
            }
            _ => {
                let message = format!("nothing says where the fields of the {what} end");
                return Err(Error::invalid(message).with_hint("give it widths, one for each field"));
            }
        };
        let unfit = || {
            Error::failed(format!("the {what} {} does not have {wanted} fields", quoted(record)))
        };
        texts.filter(|texts| texts.len() == wanted).ok_or_else(unfit)
    }

    #[cfg(feature = "expr")]
    fn members(&self, record: &str) -> Option<Vec<Option<String>>> {
        use serde_json::{from_str, value::RawValue};
        let members: std::collections::HashMap<String, &RawValue> = from_str(record).ok()?;
        // A number keeps its digits.
        let text =
            |raw: &&RawValue| from_str(raw.get()).unwrap_or_else(|_| Some(raw.get().to_owned()));
        Some(self.fields.iter().map(|name| members.get(name).and_then(text)).collect())
    }
}

/// Where the last line that is not blank starts.
pub(super) fn last_line(text: &str) -> usize {
    text.trim_ascii_end().rfind(['\r', '\n']).map_or(0, |end| end + 1)
}

/// Where the lead ends in the start of a file.
pub(super) fn after_lead(text: &str, options: &FormatOptions) -> Result<usize> {
    let (Some(lead), line) = (&options.lead, first_line(text)) else { return Ok(0) };
    lead.check("lead record", &text[..line.length], 1).map(|()| line.next)
}

/// The end of a file without its trailer or footer, which would mislead detection.
pub(super) fn before_trailer<'a>(text: &'a str, options: &FormatOptions) -> &'a str {
    let (records, last) = text.split_at(last_line(text));
    if options.trailer.as_ref().is_some_and(|trailer| trailer.starts(last)) {
        records
    } else {
        &text[..footer_start(text.as_bytes(), options.footer_lines)]
    }
}

/// How much text stays in the last block, so that the last line can be compared with the rows above.
pub(super) const CONTEXT_BYTES: usize = 32 << 10;

/// Where the last `lines` lines start, not counting empty rows.
pub(super) fn footer_start(text: &[u8], lines: Option<u16>) -> usize {
    (0..lines.unwrap_or(0)).fold(text.len(), |end, _| {
        let last = text[..end].iter().rposition(is_content).unwrap_or(0);
        memchr::memrchr2(b'\n', b'\r', &text[..last]).map_or(0, |end| end + 1)
    })
}

/// Whether a byte makes its line more than an empty row.
pub(super) fn is_content(byte: &u8) -> bool {
    !byte.is_ascii_whitespace() && !b",;|".contains(byte)
}
