//! Lead and trailer records: the first and the last of a file, known by how they start.

use batch_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{Layout, Tokens};
use crate::{ReadOptions, value::quoted};

/// A record that describes its file, and is not loaded.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marked {
    /// What it starts with.
    pub prefix: String,
    /// Names for its fields, by which controls read them.
    pub fields: Vec<String>,
}

impl Marked {
    fn starts(&self, record: &str) -> bool {
        record.starts_with(&self.prefix) || record.trim_start_matches('"').starts_with(&self.prefix)
    }

    /// Fails unless `record`, which is the file's `what`, is such a record.
    pub(crate) fn check(&self, what: &str, record: &str, line: u64) -> Result<()> {
        if !record.is_empty() && self.starts(record) {
            return Ok(());
        }
        let (prefix, found) = (quoted(&self.prefix), quoted(record.trim_end()));
        Err(Error::failed(format!(
            "the {what} is missing: line {line} is {found}, which does not start with {prefix}"
        ))
        .with_hint("the file may have been cut short; nothing of it was written"))
    }

    /// The text of each of its fields.
    #[cfg(feature = "expr")]
    pub(crate) fn split(
        &self,
        what: &str,
        record: &str,
        layout: &Layout,
    ) -> Result<Vec<Option<String>>> {
        let (mut tokens, wanted) = (Tokens::default(), self.fields.len());
        let shape = layout.split(record, &mut tokens).shape;
        let has_more = tokens.texts(record).skip(wanted).any(|text| !text.trim().is_empty());
        if wanted > 0 && (shape != super::Shape::Record || tokens.len() < wanted || has_more) {
            let found = quoted(record.trim_end());
            return Err(Error::failed(format!("the {what} {found} does not have {wanted} fields")));
        }
        Ok((0..wanted).map(|at| tokens.get(record, at).map(str::to_owned)).collect())
    }
}

/// The start of a file without its trailer, and where its lead ends: all that detection may look at.
pub(super) fn between<'a>(text: &'a str, options: &ReadOptions) -> Result<(&'a str, usize)> {
    let lead_end = match &options.lead {
        Some(lead) => {
            let first = text.find(['\r', '\n']).unwrap_or(text.len());
            lead.check("lead record", &text[..first], 1)?;
            text.len().min(first + if text[first..].starts_with("\r\n") { 2 } else { 1 })
        }
        None => 0,
    };
    let last = text.trim_ascii_end().rfind(['\r', '\n']).map_or(0, |end| end + 1);
    let is_trailer =
        last >= lead_end && options.trailer.as_ref().is_some_and(|it| it.starts(&text[last..]));
    Ok((if is_trailer { &text[..last] } else { text }, lead_end))
}
