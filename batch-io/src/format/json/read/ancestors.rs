//! The members that records take from the objects around them.

use batch_core::Result;

use super::scan::{self, Kind, Value};
use crate::format::{
    ancestry::{Inherited, LateValue, LateValues, ParentFieldNames},
    json::path,
    render::RenderTask,
};

pub(super) struct Ancestors<'a> {
    asked: Vec<Inherited<'a>>,
    /// For each that is asked and that the open objects have, a member to put into records.
    members: Vec<Option<String>>,
    pub(super) late: LateValues,
    pub(super) parent_names: ParentFieldNames,
}

impl<'a> Ancestors<'a> {
    pub(super) fn new(task: &RenderTask<'a>) -> Result<Self> {
        Ok(Self {
            asked: Inherited::all(&task.origin.inherited),
            members: vec![None; task.origin.inherited.len()],
            late: LateValues::new(task.cx, task.late)?,
            parent_names: ParentFieldNames::default(),
        })
    }

    /// Whether a field needs this member of the object at this level.
    pub(super) fn need(&self, level: usize, member: &str) -> bool {
        self.asked.iter().any(|field| steps_within(field, level, member).is_some())
    }

    /// Keeps what is needed of a member, whose value is valid JSON. `first_record` is the number of
    /// the object's first record, if that has been passed already.
    pub(super) fn keep(
        &mut self,
        level: usize,
        member: &str,
        json: &str,
        first_record: Option<u64>,
    ) -> Result<()> {
        for (at, field) in self.asked.iter().enumerate() {
            let Some(steps) = steps_within(field, level, member) else { continue };
            let whole = Value { kind: Kind::Nested, span: 0..json.len() };
            let value =
                steps.iter().try_fold(whole, |outer, step| scan::inside(json, &outer, step));
            // Line ends would move the lines of later records.
            let text = value.map(|value| {
                let value = json[value.span].replace(['\r', '\n'], " ");
                format!("{}:{value}", serde_json::json!(field.name))
            });
            match (first_record, text) {
                (None, text) => self.members[at] = text,
                (Some(first), Some(text)) => {
                    self.late.push(first, &LateValue { depth: 0, field: at, text })?;
                }
                (Some(_), None) => {}
            }
        }
        Ok(())
    }

    /// Takes in the late values of the objects whose first record has this number.
    #[inline]
    pub(super) fn reach(&mut self, record: u64) -> Result<()> {
        while let Some(LateValue { field, text, .. }) = self.late.take(record)? {
            self.members[field] = Some(text);
        }
        Ok(())
    }

    /// Forgets the object at this level, which has ended.
    pub(super) fn leave(&mut self, level: usize) {
        let fields = self.asked.iter().zip(&mut self.members);
        fields.filter(|(field, _)| field.level == level).for_each(|(_, kept)| *kept = None);
    }

    /// The record with what it inherits, if that is anything.
    #[inline]
    pub(super) fn add_parent_fields(&self, record: &str) -> Option<String> {
        let mut members = self.members.iter().flatten();
        let (first, rest) = (members.next()?, record.strip_prefix('{')?);
        let mut whole = format!("{{{first}");
        members.for_each(|member| whole.extend([",", member]));
        whole.extend([if rest.trim_ascii_start() == "}" { "" } else { "," }, rest]);
        Some(whole)
    }
}

/// The way from a member's value to the field's, if the field is in it.
fn steps_within<'a>(field: &Inherited<'a>, level: usize, member: &str) -> Option<Vec<&'a str>> {
    let rest = field.path.strip_prefix(member).filter(|_| field.level == level)?;
    (rest.is_empty() || rest.starts_with(['.', '['])).then(|| path::field_steps(rest).collect())
}
