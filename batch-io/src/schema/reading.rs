//! How the texts of a record become its values and its key. The pin and the reader both go through
//! here, so they agree on which records are bad.
//!
//! A value that has kept its source's type means what its text would. It is spelt out only where
//! that text might be read as something else.

use batch_core::{
    Setting,
    schema::{ColumnType, Field, Fold},
};
use serde::{Deserialize, Serialize};

use super::{class::means_no_value, spelling::Spelling};
use crate::{
    Cell, Misfit, fit, key,
    value::{Plain, encoded::Encoded, holds},
};

/// The fields of an input, as its manifest stores them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Schema {
    pub(crate) readings: Vec<Reading>,
    /// The positions of the key's fields.
    pub(crate) key: Vec<usize>,
    /// Texts that stand for NULL.
    pub(crate) nulls: Vec<String>,
}

/// How one field is read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reading {
    pub(crate) name: String,
    pub(crate) kind: ColumnType,
    pub(crate) spelling: Spelling,
    /// The type of its column, if that is known and is not `kind`.
    pub(crate) column: Option<ColumnType>,
    pub(crate) need: Need,
    pub(crate) fold: Fold,
    /// Whether values need a check. Those of a type that was inferred from them all do not.
    pub(crate) is_checked: bool,
    /// How the format's own numbers and times are read, in a field that also has text. The text
    /// `1.250` may mean 1250, but the number cannot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) of_values: Option<Box<Reading>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Need {
    Nothing,
    Value,
    /// The field is part of the key, so it needs a value that is not blank.
    Key,
}

/// The text of each field of one record, by the field's position in the [`Schema`].
pub(crate) trait FieldTexts<'a> {
    /// The field's value, if it has kept its source's type.
    fn value(&self, field: usize) -> Option<Encoded<'a>>;

    /// The text of any other field, unless the format says that it is NULL.
    fn text(&self, field: usize) -> Option<&'a str>;

    /// Whether the record has the field without quotes, as JSON has its numbers.
    fn is_unquoted(&self, field: usize) -> bool;
}

impl Reading {
    /// How this record's cell of the field is read. `field` is this reading's position in its schema.
    #[inline(always)]
    pub(crate) fn of_cell<'a>(&self, record: &impl FieldTexts<'a>, field: usize) -> &Self {
        match &self.of_values {
            Some(reading) if record.is_unquoted(field) => reading,
            _ => self,
        }
    }

    /// The type that its values have once they are fitted to their column.
    fn fitted_kind(&self) -> ColumnType {
        self.column.unwrap_or(self.kind)
    }

    /// Leaves the text as it stands, for a Rust type that decides what it is.
    pub(crate) fn leave_as_text(&mut self) {
        self.kind = ColumnType::TEXT;
        // The type cannot tell a number cell from a text cell, so no mark is certain.
        if self.of_values.take().is_some() {
            self.spelling.doubt_marks();
        }
    }

    /// Whether any value of this field can make its record a reject.
    pub(crate) fn can_fail(&self) -> bool {
        let takes_all =
            [ColumnType::TEXT, ColumnType::Any].contains(&self.kind) && self.column.is_none();
        self.is_checked && !(takes_all && self.need == Need::Nothing)
    }

    /// The value that a cell of this field plainly is, if the field has a type with a spelling.
    #[inline(always)]
    pub(crate) fn plain(&self, text: Option<&str>) -> Option<Plain> {
        if matches!(self.kind, ColumnType::Text { .. } | ColumnType::Any) {
            None
        } else {
            Plain::parse(text?)
        }
    }

    /// Hands the value to `then` and returns true, if it is good. `plain` is [`Self::plain`] of `text`.
    #[inline(always)]
    pub(crate) fn read_with(
        &self,
        text: Option<&str>,
        plain: Option<Plain>,
        then: impl FnOnce(&Cell<'_>),
    ) -> bool {
        let cell = match (text, plain) {
            (_, Some(plain)) if self.spelling.agrees_with(plain) => plain.cell(),
            (Some(text), None)
                if self.need != Need::Key || text.as_bytes().first() > Some(&b' ') =>
            {
                Cell::text(text)
            }
            _ => Cell::Null,
        };
        let is_as_it_stands = if cell.is_null() {
            text.is_none() && self.need == Need::Nothing
        } else {
            holds(self.kind, &cell)
        };
        if is_as_it_stands && self.column.is_none_or(|column| holds(column, &cell)) {
            then(&cell);
            return true;
        }
        self.read(text).map(|cell| then(&cell)).is_ok()
    }

    /// Whether the text of `value` would be read as that value, before it is fitted to its column.
    #[inline(always)]
    fn gives_back(&self, value: &Cell<'_>) -> bool {
        !matches!(self.kind, ColumnType::Any)
            && holds(self.kind, value)
            && self.spelling.gives_back(value)
    }

    #[inline(never)]
    fn read<'a>(&self, text: Option<&'a str>) -> Result<Cell<'a>, Misfit> {
        let cell = match text {
            Some(text) if self.need != Need::Key || !text.trim_ascii().is_empty() => {
                self.spelling.read(self.kind, text)?
            }
            _ => Cell::Null,
        };
        match (self.need, self.column) {
            (Need::Value, _) if cell.is_null() => Err(Misfit::Missing),
            (Need::Key, _) if cell.is_null() => Err(Misfit::MissingKey),
            (_, Some(column)) => fit(column, cell),
            (_, None) => Ok(cell),
        }
    }

    fn is_outgrown_by(&self, text: Option<&str>) -> bool {
        match self.read(text) {
            Err(Misfit::TooLarge | Misfit::Rounded | Misfit::TooLong | Misfit::Code) => true,
            // Only a guessed type can have been a wrong guess.
            Err(Misfit::Unreadable) => {
                self.spelling.refuses_codes && !means_no_value(text.unwrap_or_default().trim())
            }
            _ => false,
        }
    }

    fn reason(&self, text: Option<&str>) -> Option<String> {
        let misfit = self.read(text).err()?;
        let text = text.unwrap_or_default();
        let blamed = self.column.filter(|_| self.spelling.read(self.kind, text).is_ok());
        let mut reason = misfit.reason(&self.name, text, blamed.unwrap_or(self.kind));
        if misfit == Misfit::Unreadable && self.need == Need::Nothing && means_no_value(text.trim())
        {
            reason += &format!("; {} can make it NULL", Setting::Null);
        }
        Some(reason)
    }
}

impl Schema {
    pub(crate) fn fields(&self) -> Vec<Field> {
        let field = |it: &Reading| Field { name: it.name.clone(), kind: it.fitted_kind() };
        self.readings.iter().map(field).collect()
    }

    /// The text of one field, unless it is NULL. A typed value is spelt out in `spelt`.
    #[inline(always)]
    pub(crate) fn text<'a: 's, 's>(
        &self,
        record: &impl FieldTexts<'a>,
        field: usize,
        spelt: &'s mut String,
    ) -> Option<&'s str> {
        let Some(value) = record.value(field) else { return self.unless_null(record.text(field)?) };
        *spelt = value.cell().to_text()?;
        self.unless_null(spelt)
    }

    #[inline(always)]
    pub(crate) fn unless_null<'a>(&self, text: &'a str) -> Option<&'a str> {
        (!self.nulls.iter().any(|null| null == text.trim_ascii())).then_some(text)
    }

    /// Hands the value of one field to `then` and returns true, if `reading` finds it good.
    #[inline(always)]
    pub(crate) fn read_with<'a>(
        &self,
        reading: &Reading,
        record: &impl FieldTexts<'a>,
        field: usize,
        mut then: impl FnMut(&Cell<'_>),
    ) -> bool {
        let Some(value) = record.value(field) else {
            let text = record.text(field).and_then(|text| self.unless_null(text));
            return reading.read_with(text, reading.plain(text), then);
        };
        let is_taken = value.decode(
            #[inline(always)]
            |cell| {
                let fits = self.gives_back(reading, cell)
                    && reading.column.is_none_or(|column| holds(column, cell));
                if fits {
                    then(cell);
                }
                fits
            },
        );
        is_taken == Some(true) || self.convert(reading, value, &mut then)
    }

    #[inline(always)]
    fn gives_back(&self, reading: &Reading, value: &Cell<'_>) -> bool {
        reading.gives_back(value) && !self.nulls.iter().any(|null| Encoded::may_be_spelt(null))
    }

    /// Reads a typed value that does not fit as it is.
    #[inline(never)]
    fn convert(
        &self,
        reading: &Reading,
        value: Encoded<'_>,
        then: &mut dyn FnMut(&Cell<'_>),
    ) -> bool {
        let cell = value.cell();
        if self.gives_back(reading, &cell) {
            return fit(reading.fitted_kind(), cell).map(|cell| then(&cell)).is_ok();
        }
        let spelt = cell.to_text().unwrap_or_default();
        let text = self.unless_null(&spelt);
        reading.read_with(text, reading.plain(text), then)
    }

    /// Appends the record's key, and says whether it is whole.
    #[inline]
    pub(crate) fn push_key<'a>(
        &self,
        record: &impl FieldTexts<'a>,
        is_flawed: bool,
        out: &mut Vec<u8>,
    ) -> bool {
        let mut is_whole = !is_flawed;
        for &field in &self.key {
            let reading = self.readings[field].of_cell(record, field);
            // In a flawed record the fields may have shifted, so no row may be spared by its key.
            if is_flawed
                || !self.read_with(
                    reading,
                    record,
                    field,
                    #[inline(always)]
                    |cell| key::push(out, cell, reading.fold),
                )
            {
                is_whole = false;
                match self.text(record, field, &mut String::new()) {
                    Some(text) => key::push_unreadable(out, text),
                    None => key::push(out, &Cell::Null, reading.fold),
                }
            }
        }
        is_whole
    }

    /// Everything that is wrong with the values of a bad record.
    pub(crate) fn reason<'a>(&self, record: &impl FieldTexts<'a>) -> String {
        let reason = |at: usize| {
            self.readings[at].of_cell(record, at).reason(self.text(record, at, &mut String::new()))
        };
        let reasons = (0..self.readings.len()).filter_map(reason);
        reasons.collect::<Vec<_>>().join("; ")
    }

    /// The fields of a bad record whose values a wider type would hold.
    pub(crate) fn outgrown<'a>(&self, record: &impl FieldTexts<'a>) -> impl Iterator<Item = usize> {
        (0..self.readings.len()).filter(|&at| {
            self.readings[at].of_cell(record, at).is_outgrown_by(self.text(
                record,
                at,
                &mut String::new(),
            ))
        })
    }

    /// The bytes of the key that people spell as `parts`, if it can be one of this input's.
    pub(crate) fn key_of(&self, parts: &[String]) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for (field, text) in self.key.iter().zip(parts) {
            let reading = &self.readings[*field];
            match fit(reading.fitted_kind(), Cell::text(text)) {
                Ok(cell) => key::push(&mut bytes, &cell, reading.fold),
                Err(_) => key::push_unreadable(&mut bytes, text),
            }
        }
        (parts.len() == self.key.len()).then_some(bytes)
    }

    /// A digest of the types and folds by which [`Self::key_of`] makes keys.
    pub(crate) fn key_form(&self) -> String {
        let readings = self.key.iter().map(|field| &self.readings[*field]);
        let form: Vec<_> = readings.map(|part| (part.fitted_kind(), part.fold)).collect();
        key::form_digest(&serde_json::json!(form))
    }
}
