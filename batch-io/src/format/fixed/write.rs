//! Writes lines of fixed width.

use std::collections::BTreeMap;

use batch_core::{
    Error, Result,
    schema::{ColumnType, Field},
};

use super::{Unit, missing_layout};
use crate::{
    Cell, RecordLayout, fit,
    format::{
        Encoder, WriteRequest, Writer,
        encoder::{Objection, Slot, ValueWriter},
    },
    schema::names,
};

struct FixedWriter(RecordLayout);

pub(super) fn writer(request: &WriteRequest<'_>) -> Result<Box<dyn Writer>> {
    match &request.options.fixed.layout {
        Some(layout) if layout.lines.len() == 1 && layout.unit != Unit::Fields => {
            Ok(Box::new(FixedWriter(layout.clone())))
        }
        _ => Err(missing_layout(
            "fixed width is written by a layout with lengths and one type of line",
        )),
    }
}

/// The place of one value in a line.
pub(in crate::format) struct Place {
    length: Option<usize>,
    decimals: Option<usize>,
    counts_bytes: bool,
    /// Whether text must read back as it is. A user's own type may pad its text on purpose.
    is_exact: bool,
}

impl Writer for FixedWriter {
    fn name(&self) -> String {
        format!("fixed, layout {}", self.0.digest)
    }

    /// Each column must have a place.
    fn encoder(&self, columns: &[String], fields: &[Field]) -> Result<Encoder> {
        let (layout, is_exact) = (&self.0, !fields.is_empty());
        let line = &layout.lines[0];
        let mut spans: Vec<_> = line.spans.iter().collect();
        spans.sort_by_key(|span| span.start);
        let placed: Vec<_> = spans.iter().map(|span| span.name.as_str()).collect();
        let pairs: Option<Vec<_>> = names::pair(&placed, columns)?.into_iter().collect();
        let pairs = pairs.filter(|pairs| pairs.len() == columns.len()).ok_or_else(|| {
            let (placed, given) = (names::listed(&placed), names::listed(columns));
            Error::invalid(format!("the layout places {placed}, but the records have {given}"))
        })?;
        let filler = |from, to| -> String {
            (from..to).map(|at| line.prefix.chars().nth(at).unwrap_or(' ')).collect()
        };
        let (mut slots, mut end) = (BTreeMap::new(), 0);
        for (span, column) in spans.into_iter().zip(&pairs) {
            if span.start < end {
                let name = &span.name;
                return Err(Error::invalid(format!("{name:?} overlaps the field before it")));
            }
            let counts_bytes = layout.unit == Unit::Bytes;
            let place =
                Place { length: span.length, decimals: span.decimals, counts_bytes, is_exact };
            let (lead, null) =
                (filler(end, span.start).into(), vec![b' '; span.length.unwrap_or(0)]);
            slots.insert(*column, Slot { lead, null, value: ValueWriter::Fixed(place) });
            end = span.length.map_or(usize::MAX, |length| span.start + length);
        }
        let ending = filler(end, line.width.unwrap_or(0)) + "\n";
        let encoder = Encoder::new("", slots.into_values(), &ending);
        Ok(Encoder { order: pairs, rejects_blank: true, ..encoder })
    }
}

impl Place {
    /// Numbers stand at the right, and with implied decimals are filled up with zeros.
    pub(in crate::format) fn write(
        &self,
        cell: &Cell<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), Objection> {
        let text = match self.decimals {
            Some(decimals) => self.without_point(cell, decimals)?,
            None => cell.to_string(),
        };
        if text.contains(['\r', '\n']) {
            return Err("has a line end, which fixed width cannot hold");
        }
        let length = if self.counts_bytes { text.len() } else { text.chars().count() };
        let spare =
            self.length.unwrap_or(length).checked_sub(length).ok_or("is too long for its place")?;
        // Text that fills its place may have been padded already, as a `char(n)` value is.
        let fills_place = spare == 0 && self.length.is_some();
        if self.is_exact && self.decimals.is_none() && !fills_place {
            if text.is_empty() {
                return Err("is empty text, which fixed width cannot tell from NULL");
            }
            if text.starts_with(' ') || text.ends_with(' ') {
                return Err(
                    "starts or ends with a space, which fixed width cannot tell from padding",
                );
            }
        }
        let (before, after) = if cell.is_number() { (spare, 0) } else { (0, spare) };
        out.resize(out.len() + before, b' ');
        out.extend_from_slice(text.as_bytes());
        out.resize(out.len() + after, b' ');
        Ok(())
    }

    fn without_point(&self, cell: &Cell<'_>, decimals: usize) -> Result<String, Objection> {
        let number = fit(ColumnType::DECIMAL, cell.borrowed()).ok();
        let number = number.filter(Cell::is_finite).ok_or("is not a number")?;
        let Some(text) = number.to_text() else { return Ok(String::new()) };
        let (sign, unsigned) = text.split_at(usize::from(text.starts_with('-')));
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let fraction = fraction.trim_end_matches('0');
        if fraction.len() > decimals {
            return Err("would be rounded to fit its place");
        }
        let digits = format!("{whole}{fraction:0<decimals$}");
        let zeros = self.length.unwrap_or(0).saturating_sub(sign.len());
        let digits = digits.trim_start_matches('0');
        Ok(format!("{sign}{}{digits}", "0".repeat(zeros.max(1).saturating_sub(digits.len()))))
    }
}
