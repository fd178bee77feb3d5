//! One field, and the type that it gets.

use batch_core::{Column, ColumnType, Error, Result, Use};

use crate::{
    format::Native,
    pin::{
        spelling::{DecimalMark, Spelling, is_moment},
        survey::Survey,
    },
};

pub(super) struct PlannedField {
    pub(super) name: String,
    /// Its name in the file, which may be empty or another field's too.
    pub(super) header: String,
    pub(super) given: Option<ColumnType>,
    pub(super) column: Option<Column>,
    pub(super) native: Native,
    pub(super) used: Option<Use>,
    /// How an earlier pin found it spelt.
    pub(super) precedent: Option<Spelling>,
}

impl PlannedField {
    /// Tokens do not tell the number 1.250 from that text, which a decimal comma would make 1250.
    pub(super) fn check_marks(&self, declared: &Spelling) -> Result<()> {
        let has_commas = declared.marks.is_some_and(|marks| marks.decimal == DecimalMark::Comma);
        if has_commas
            && self.native.values
            && self.native.text
            && self.known_kind().is_some_and(has_spellings)
        {
            let message =
                format!("{} has both numbers and text, so a decimal comma cannot apply", self.name);
            return Err(
                Error::invalid(message).with_hint("make its values all numbers, or all text")
            );
        }
        Ok(())
    }

    pub(super) fn known_kind(&self) -> Option<ColumnType> {
        self.given.or(self.column.as_ref().map(|column| column.kind))
    }

    pub(super) fn kind(
        &self,
        survey: &Survey,
        spelling: &Spelling,
        is_key: bool,
        notes: &mut Vec<String>,
    ) -> ColumnType {
        let for_use = || self.used.map(|used| survey.best_for(used, spelling));
        let kind = self.known_kind().or_else(for_use).unwrap_or_else(|| {
            let (inferred, doubt) = survey.infer(spelling);
            let is_mixed = self.native.text && self.native.values && !self.native.documents;
            let doubt = doubt.or_else(|| {
                is_mixed.then(|| "the file holds some of its values as text".to_owned())
            });
            let inferred = self.native.kind().unwrap_or(inferred);
            notes.extend(doubt.map(|doubt| format!("{} stays text: {doubt}", self.name)));
            if spelling.format.is_some() && is_moment(inferred) && survey.is_whole() {
                notes.push(format!("the numbers in {} are read by --date-format", self.name));
            }
            // Sections 1.1 and 1.10 are two keys.
            if is_key && inferred == ColumnType::DECIMAL && survey.is_whole() {
                ColumnType::INTEGER
            } else if is_key && inferred == ColumnType::DECIMAL {
                notes.push(format!("{} stays text: it is a key with decimals", self.name));
                ColumnType::TEXT
            } else if inferred == ColumnType::DECIMAL && spelling.is_binary && survey.digits() > 15
            {
                ColumnType::FLOAT
            } else {
                inferred
            }
        });
        match kind {
            ColumnType::Decimal { bounds, significant: None } if self.column.is_none() => {
                ColumnType::Decimal { bounds, significant: Some(survey.digits().max(15)) }
            }
            _ => kind,
        }
    }
}

pub(super) fn has_spellings(kind: ColumnType) -> bool {
    use ColumnType::{Decimal, Float, Integer};
    matches!(kind, Integer { .. } | Decimal { .. } | Float { .. }) || is_moment(kind)
}
