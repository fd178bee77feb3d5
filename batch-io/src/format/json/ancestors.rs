//! The members that records take from the objects around them.

use super::scan::{self, Kind, Value};
use crate::format::ancestry::{Inherited, Offers};

pub(super) struct Ancestors<'a> {
    asked: Vec<Inherited<'a>>,
    /// For each that is asked and that the open objects have, a member to put into records.
    members: Vec<Option<String>>,
    pub(super) offers: Offers,
}

impl<'a> Ancestors<'a> {
    pub(super) fn new(names: &'a [String]) -> Self {
        let members = vec![None; names.len()];
        Self { asked: Inherited::all(names), members, offers: Offers::default() }
    }

    /// A field that needs this member of the object at this level.
    pub(super) fn needing(&self, level: usize, member: &str) -> Option<&Inherited<'a>> {
        self.asked.iter().find(|field| steps_within(field, level, member).is_some())
    }

    /// Keeps what is needed of a member, whose value is valid JSON.
    pub(super) fn keep(&mut self, level: usize, member: &str, json: &str) {
        for (field, kept) in self.asked.iter().zip(&mut self.members) {
            let Some(steps) = steps_within(field, level, member) else { continue };
            let whole = Value { kind: Kind::Nested, span: 0..json.len() };
            let value =
                steps.iter().try_fold(whole, |outer, step| scan::inside(json, &outer, step));
            // Line ends would move the lines of later records.
            *kept = value.map(|value| {
                let value = json[value.span].replace(['\r', '\n'], " ");
                format!("{}:{value}", serde_json::json!(field.name))
            });
        }
    }

    /// Forgets the object at this level, which has ended.
    pub(super) fn leave(&mut self, level: usize) {
        let fields = self.asked.iter().zip(&mut self.members);
        fields.filter(|(field, _)| field.level == level).for_each(|(_, kept)| *kept = None);
    }

    /// The record with what it inherits, if that is anything.
    #[inline]
    pub(super) fn endow(&self, record: &str) -> Option<String> {
        let mut members = self.members.iter().flatten();
        let (first, own) = (members.next()?, record.strip_prefix('{')?);
        let mut endowed = format!("{{{first}");
        members.for_each(|member| endowed.extend([",", member]));
        endowed.extend([if own.trim_ascii_start() == "}" { "" } else { "," }, own]);
        Some(endowed)
    }
}

/// The way from a member's value to the field's, if the field is in it.
fn steps_within<'a>(field: &Inherited<'a>, level: usize, member: &str) -> Option<Vec<&'a str>> {
    let rest = field.path.strip_prefix(member).filter(|_| field.level == level)?;
    (rest.is_empty() || rest.starts_with(['.', '['])).then(|| scan::steps(rest).collect())
}
