//! A record that has been split into tokens.

use super::read_plan::PartPlan;
use crate::{
    format::{MAX_FIELDS, Shape, TokenKind, Tokens},
    schema::FieldTexts,
    value::encoded::Encoded,
};

/// A record that has been split.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub(crate) raw: &'a str,
    pub(crate) tokens: &'a Tokens,
    pub(crate) shape: Shape,
    pub(crate) part: &'a PartPlan,
}

impl Record<'_> {
    /// Why its tokens cannot be told to belong to the fields, if so.
    #[inline]
    pub(crate) fn flaw(&self) -> Option<String> {
        let (found, names) = (self.tokens.len(), &self.part.layout.names);
        match self.shape.problem() {
            Some(cause) => Some(self.part.layout.syntax.explain(cause, self.raw)),
            _ if found == names.len() => None,
            _ if found > MAX_FIELDS => Some(format!("it has more than {MAX_FIELDS} fields")),
            _ => {
                // A separator at the end of a line, or of the header alone, makes no field.
                let lacks_only_nameless = names.iter().skip(found).all(String::is_empty);
                let mut added = self.tokens.texts(self.raw).skip(names.len());
                let adds_only_blanks = added.all(|text| text.trim().is_empty());
                let plural = if found == 1 { "" } else { "s" };
                (!lacks_only_nameless || !adds_only_blanks)
                    .then(|| format!("it has {found} field{plural}, not {}", names.len()))
            }
        }
    }
}

impl<'a> FieldTexts<'a> for Record<'a> {
    #[inline(always)]
    fn text(&self, field: usize) -> Option<&'a str> {
        self.tokens.get(self.raw, self.part.positions[field])
    }

    #[inline(always)]
    fn value(&self, field: usize) -> Option<Encoded<'a>> {
        self.tokens.value(self.raw, self.part.positions[field])
    }

    #[inline(always)]
    fn is_unquoted(&self, field: usize) -> bool {
        self.tokens.kind(self.part.positions[field]) == Some(TokenKind::Bare)
    }
}
