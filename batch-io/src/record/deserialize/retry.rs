//! Reads a record again, with other forms of the cells that the user's type refused.
//!
//! Some types do not say what they want. A type that parses a string may or may not know the
//! file's spelling, and `flatten` and tagged enums store each value before they know its field.
//! Every record starts from the usual forms, so its result does not depend on its chunk.

use super::{
    DecodeError,
    error::Refused,
    fields::{Form, Given, Record},
    value::settle,
};
use crate::{Cell, record::Notation};

/// Bounds the time that is spent on a record that no forms can fix.
const ATTEMPTS_PER_COLUMN: usize = 16;

/// Cells that take another form together.
type Change = Vec<(usize, Form)>;

/// Finds forms with which `attempt` succeeds, as few as possible of which differ from `usual`.
pub(super) fn find_forms(
    record: &Record<'_>,
    usual: &[Form],
    attempt: &dyn Fn(&[Form]) -> Result<(), DecodeError>,
) -> Result<Vec<Form>, DecodeError> {
    let mut usual = usual.to_vec();
    usual.resize(record.names.len(), Form::Usual);
    let mut search = Search { record, attempt, attempts_left: usual.len() * ATTEMPTS_PER_COLUMN };
    let mut forms = search.starting_at(usual)?;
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
    for (column, _) in record.choices.borrow().iter().filter(|(_, given)| *given == Given::Trial) {
        forms[*column] = Form::Text;
    }
    Ok(forms)
}

struct Search<'a> {
    record: &'a Record<'a>,
    attempt: &'a dyn Fn(&[Form]) -> Result<(), DecodeError>,
    attempts_left: usize,
}

impl Search<'_> {
    fn starting_at(&mut self, forms: Vec<Form>) -> Result<Vec<Form>, DecodeError> {
        self.attempts_left = self.attempts_left.saturating_sub(1);
        let Err(mut error) = (self.attempt)(&forms) else { return Ok(forms) };
        for change in self.changes(&error, &forms) {
            if self.attempts_left == 0 {
                break;
            }
            let mut changed = forms.clone();
            change.iter().for_each(|(column, form)| changed[*column] = *form);
            match self.starting_at(changed) {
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
        let record = self.record;
        let is_blamed = |column: usize| forms[column] == Form::Usual && self.blames(error, column);
        // JSON tells null from a missing member. In other formats NULL stands for both.
        let is_null = |column: usize| {
            record.cell(column).is_null() && record.notation(column) != Notation::Json
        };
        let nulls = (0..forms.len()).filter(|column| is_blamed(*column) && is_null(*column));
        let nulls: Change = nulls.map(|column| (column, Form::Absent)).collect();
        let choices = record.choices.borrow();
        let others = choices.iter().filter(|(column, _)| is_blamed(*column));
        let others = others.filter_map(|&(column, given)| match given {
            Given::Settled => Some((column, Form::Text)),
            Given::Blank => Some((column, Form::Null)),
            Given::Trial => Some((column, Form::Settled)),
            Given::Text => self.has_settled_form(column).then_some((column, Form::Settled)),
        });
        let others: Change = others.collect();
        // chrono's errors do not show the value, so all times are changed at once.
        let times = others.iter().copied().filter(|(column, _)| self.is_time(*column));
        let times: Change = if others.len() > 1 { times.collect() } else { Vec::new() };
        let together = [times, nulls].into_iter().filter(|change| !change.is_empty());
        together.chain(others.iter().map(|one| vec![*one])).collect()
    }

    /// Whether the error may be about this column.
    fn blames(&self, error: &DecodeError, column: usize) -> bool {
        let record = self.record;
        let (name, cell) = (record.names[column], record.cell(column));
        let settled = || settle(record, column).ok().flatten();
        match error {
            DecodeError::Value { column: blamed, .. } => *blamed == column,
            DecodeError::Lacks(field) => *field == name,
            DecodeError::Surplus(field) => field == name,
            DecodeError::Ambiguous(_) => false,
            DecodeError::Other(_) => true,
            DecodeError::Refused { value, .. } => match &**value {
                Refused::Null => cell.is_null(),
                Refused::Boolean(truth) => settled() == Some(Cell::Boolean(*truth)),
                Refused::Number(number) => {
                    settled().is_some_and(|value| value.to_string().parse() == Ok(*number))
                }
                Refused::Text(text) => {
                    let written = cell.to_string();
                    !cell.is_null()
                        && (*text == written || text.strip_suffix(",0") == Some(&written))
                }
                Refused::Nested => self.record.is_nested(column),
            },
        }
    }

    fn has_settled_form(&self, column: usize) -> bool {
        !matches!(settle(self.record, column), Ok(None)) || self.record.is_nested(column)
    }

    fn is_time(&self, column: usize) -> bool {
        let settled = settle(self.record, column);
        matches!(settled, Ok(Some(Cell::Date(_) | Cell::Timestamp(_) | Cell::Instant(_))))
    }
}
