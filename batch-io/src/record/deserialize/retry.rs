//! Reads a record again, with other forms of the cells that the user's type refused.
//!
//! Some types do not say what they want. A type that parses a string may or may not know the
//! file's spelling, and `flatten` and tagged enums store each value before they know its field.
//! Every record starts from the usual forms, so its result does not depend on its chunk.
//!
//! For example, `zip: String` behind `flatten` is first given `12345` as a number, and that choice is
//! noted. serde refuses the number without naming a field. The search blames the columns that hold
//! that number, gives one of them as text, and goes on in the same way from the next error.

use serde::de::DeserializeOwned;

use super::{DecodeError, Decoded, Fields, Record, Refused};
use crate::{Cell, record::Notation};

/// Bounds the time that is spent on a record that no forms can fix.
const ATTEMPTS_PER_COLUMN: usize = 16;

/// How a cell is to be given to the user's type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// In the form that most likely suits what the type asks for.
    Usual,
    /// As the text that the input has.
    Text,
    /// As the number, time, boolean or document that the text stands for.
    Settled,
    /// As `None`.
    Null,
    /// Left out, so that `#[serde(default)]` applies.
    Absent,
}

/// What [`Form::Usual`] gave, where there was a choice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Given {
    Text,
    Settled,
    /// `Some` of a blank text.
    Blank,
    /// `2.500,0` in place of `2.500`, in a column where a point may group thousands. A type that
    /// takes this keeps text or reads the local spelling, so it can be trusted with `2.500`.
    Trial,
}

/// Cells that take another form together.
type Change = Vec<(usize, Form)>;

/// Reads the record in these forms, to learn whether the type takes them.
type Attempt<'a> = &'a dyn Fn(&[Form]) -> Decoded<()>;

#[cold]
#[inline(never)]
pub(super) fn read_again<T: DeserializeOwned>(record: &Record<'_>, usual: &[Form]) -> Decoded<T> {
    let read = |forms: &[Form]| T::deserialize(Fields::new(record, forms));
    read(&record.find_forms(usual.to_vec(), &|forms| read(forms).map(drop))?)
}

impl Record<'_> {
    /// Finds forms with which `attempt` succeeds, as few as possible of which differ from `usual`.
    fn find_forms(&self, mut usual: Vec<Form>, attempt: Attempt<'_>) -> Decoded<Vec<Form>> {
        usual.resize(self.names.len(), Form::Usual);
        let mut attempts_left = usual.len() * ATTEMPTS_PER_COLUMN;
        let mut forms = self.search(usual, attempt, &mut attempts_left)?;
        // A change that was not needed may do harm: as text, `2.500` would be 2.5 to a `Decimal`.
        let is_changed = |column: &usize| matches!(forms[*column], Form::Text | Form::Settled);
        let changed: Vec<_> = (0..forms.len()).filter(is_changed).collect();
        if changed.len() > 1 {
            for column in changed {
                let form = std::mem::replace(&mut forms[column], Form::Usual);
                if attempt(&forms).is_err() {
                    forms[column] = form;
                }
            }
            attempt(&forms)?;
        }
        for (column, _) in self.choices.borrow().iter().filter(|(_, given)| *given == Given::Trial)
        {
            forms[*column] = Form::Text;
        }
        Ok(forms)
    }

    /// Tries `forms`, and then each change that its error suggests, depth first.
    fn search(
        &self,
        forms: Vec<Form>,
        attempt: Attempt<'_>,
        left: &mut usize,
    ) -> Decoded<Vec<Form>> {
        *left = left.saturating_sub(1);
        let Err(mut error) = attempt(&forms) else { return Ok(forms) };
        for change in self.changes(&error, &forms) {
            if *left == 0 {
                break;
            }
            let mut changed = forms.clone();
            change.iter().for_each(|(column, form)| changed[*column] = *form);
            match self.search(changed, attempt, left) {
                Ok(forms) => return Ok(forms),
                Err(later) if change.iter().any(|(column, _)| self.blames(&later, *column)) => {}
                // The change helped, and the record has another error.
                Err(later) => error = later,
            }
        }
        Err(error)
    }

    /// The changes that may fix the error of the latest attempt, the likeliest first.
    fn changes(&self, error: &DecodeError, forms: &[Form]) -> Vec<Change> {
        let is_blamed = |column: usize| forms[column] == Form::Usual && self.blames(error, column);
        // JSON tells null from a missing member. In other formats NULL stands for both.
        let is_null =
            |column| self.cell(column).is_null() && self.notation(column) != Notation::Json;
        let nulls = (0..forms.len()).filter(|column| is_blamed(*column) && is_null(*column));
        let nulls: Change = nulls.map(|column| (column, Form::Absent)).collect();
        let choices = self.choices.borrow();
        let others = choices.iter().filter(|(column, _)| is_blamed(*column));
        let others = others.filter_map(|&(column, given)| match given {
            Given::Settled => Some((column, Form::Text)),
            Given::Blank => Some((column, Form::Null)),
            Given::Trial => Some((column, Form::Settled)),
            Given::Text => self.has_settled_form(column).then_some((column, Form::Settled)),
        });
        let others: Change = others.collect();
        // chrono's errors do not show the value, so all times are changed at once.
        let is_time = |column| matches!(self.settle(column), Ok(Some(at)) if at.micros().is_some());
        let times = others.iter().copied().filter(|(column, _)| is_time(*column));
        let times: Change = if others.len() > 1 { times.collect() } else { Vec::new() };
        let together = [times, nulls].into_iter().filter(|change| !change.is_empty());
        together.chain(others.iter().map(|one| vec![*one])).collect()
    }

    /// Whether the error may be about this column.
    fn blames(&self, error: &DecodeError, column: usize) -> bool {
        match error {
            DecodeError::Value { column: blamed, .. } => *blamed == column,
            DecodeError::Lacks(field) => *field == self.names[column],
            DecodeError::Surplus(field) => field == self.names[column],
            DecodeError::Ambiguous(_) => false,
            DecodeError::Other(_) => true,
            DecodeError::Refused { value, .. } => self.may_have_given(column, value),
        }
    }

    fn may_have_given(&self, column: usize, value: &Refused) -> bool {
        let (cell, settled) = (self.cell(column), || self.settle(column).ok().flatten());
        match value {
            Refused::Null => cell.is_null(),
            Refused::Boolean(truth) => settled() == Some(Cell::Boolean(*truth)),
            Refused::Number(number) => {
                settled().is_some_and(|value| value.to_string().parse() == Ok(*number))
            }
            Refused::Text(text) => {
                cell.to_text().is_some_and(|own| *text == own || *text == own + ",0")
            }
            Refused::Nested => self.is_nested(column),
        }
    }

    fn has_settled_form(&self, column: usize) -> bool {
        !matches!(self.settle(column), Ok(None)) || self.is_nested(column)
    }
}
