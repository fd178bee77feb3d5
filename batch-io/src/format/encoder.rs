//! Writes records as the lines or elements of a file.

use std::ops::Range;

use batch_core::{Error, Result};

use super::{ValueCheck, csv, fixed, json, spooled, xml};
use crate::{Cell, Encode, value::quoted};

/// Why a format cannot hold a value; it follows the value in a sentence.
pub(super) type Objection = &'static str;

/// Writes records one after another. A record may give its values in any order.
#[derive(Default)]
pub(crate) struct Encoder {
    pub(super) slots: Vec<Slot>,
    /// The columns' positions in the order in which they are written.
    pub(super) order: Vec<usize>,
    pub(super) opening: Vec<u8>,
    pub(super) ending: Vec<u8>,
    /// What is written for a row of NULLs, which would otherwise be read as an empty row.
    pub(super) row_of_nulls: Option<Vec<u8>>,
    /// Whether a serde type writes its own JSON members.
    pub(super) is_json: bool,
    /// Whether a record is rejected if its line would be blank.
    pub(super) rejects_blank: bool,
    /// The values of the current record in the order in which they came, each with its lead.
    pub(super) written: Vec<(usize, Range<usize>)>,
}

/// How one column is written.
pub(super) struct Slot {
    /// What comes before the column's value.
    pub(super) lead: Vec<u8>,
    /// What stands for NULL.
    pub(super) null: Vec<u8>,
    pub(super) value: ValueWriter,
}

/// How a value is written. It is an enum because a dynamic call for each value would be slower.
pub(super) enum ValueWriter {
    Csv { delimiter: u8, null: String },
    Fixed(fixed::Place),
    Json { is_document: bool },
    Xml { tag: String },
    Spooled(Option<ValueCheck>),
}

impl Encoder {
    /// An encoder that writes the columns in their own order, between `opening` and `ending`.
    pub(super) fn new(opening: &str, slots: impl Iterator<Item = Slot>, ending: &str) -> Self {
        let slots: Vec<_> = slots.collect();
        let order = (0..slots.len()).collect();
        Self { slots, order, opening: opening.into(), ending: ending.into(), ..Self::default() }
    }

    /// A value that the format cannot hold makes a bad record, of which nothing is written.
    pub(crate) fn write(
        &mut self,
        record: &impl Encode,
        columns: &[String],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let Self { slots, written, .. } = self;
        let (before, mut refusal) = (out.len(), None);
        written.clear();
        push_few(&self.opening, out);
        if self.is_json
            && let Some(members) = record.write_json_members(out)
        {
            push_few(&self.ending, out);
            return members.inspect_err(|_| out.truncate(before));
        }
        let first = out.len();
        let encoded = record.encode(
            columns,
            #[inline(always)]
            |at, cell| {
                let (start, slot) = (out.len(), &slots[at]);
                push_few(&slot.lead, out);
                if cell.is_null() {
                    push_few(&slot.null, out);
                } else if let Err(objection) = slot.value.write(&cell, out) {
                    let value = quoted(&cell.to_string());
                    refusal = Some(format!("column {}: {value} {objection}", columns[at]));
                }
                written.push((at, start - first..out.len() - first));
            },
        );
        if let Some(error) = encoded.err().or(refusal.map(Error::bad_record)) {
            out.truncate(before);
            return Err(error);
        }
        if !self.written.iter().map(|(at, _)| at).eq(&self.order) {
            let values = out.split_off(first);
            self.arrange(&values, out);
        }
        if out.len() - first < self.slots.len()
            && let Some(row) = &self.row_of_nulls
        {
            out.splice(first.., row.iter().copied());
        }
        if self.rejects_blank
            && out[first..].iter().chain(&self.ending).all(|byte| b" \x1a\n".contains(byte))
        {
            out.truncate(before);
            return Err(Error::bad_record("its line would be blank, which a load passes over"));
        }
        push_few(&self.ending, out);
        Ok(())
    }

    /// Writes the values again in the columns' order, with NULL for those that did not come.
    fn arrange(&self, values: &[u8], out: &mut Vec<u8>) {
        let mut spans = vec![None; self.slots.len()];
        self.written.iter().for_each(|(at, span)| spans[*at] = Some(span.clone()));
        for &at in &self.order {
            match spans[at].take() {
                Some(span) => out.extend_from_slice(&values[span]),
                None => out.extend(self.slots[at].lead.iter().chain(&self.slots[at].null)),
            }
        }
    }
}

/// Most separators are a byte or none, which a call to copy memory would take longer over.
#[inline(always)]
fn push_few(bytes: &[u8], out: &mut Vec<u8>) {
    match bytes {
        [] => {}
        [byte] => out.push(*byte),
        _ => out.extend_from_slice(bytes),
    }
}

impl ValueWriter {
    #[inline(always)]
    fn write(&self, cell: &Cell<'_>, out: &mut Vec<u8>) -> Result<(), Objection> {
        match self {
            Self::Csv { delimiter, null } => csv::write_cell(cell, *delimiter, null, out),
            Self::Fixed(place) => place.write(cell, out)?,
            Self::Json { is_document } => json::write_member(cell, *is_document, out),
            Self::Xml { tag } => xml::write_element(cell, tag, out)?,
            Self::Spooled(check) => {
                check.map_or(Ok(()), |check| check(cell))?;
                spooled::push_cell(cell, out);
            }
        }
        Ok(())
    }
}

/// The text of a value, with a `T` between the day and the time.
pub(super) fn iso(cell: &Cell<'_>) -> String {
    cell.to_string().replacen(' ', "T", 1)
}
