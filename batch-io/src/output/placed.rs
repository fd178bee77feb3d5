//! A value in its place in a line of fixed width.

use batch_core::{Error, Result, schema::ColumnType};

use super::line::Objection;
use crate::{Cell, RecordLayout, fit, format::Unit, schema::names};

#[derive(Default)]
pub(super) struct Placed {
    length: Option<usize>,
    decimals: Option<usize>,
    counts_bytes: bool,
    /// Whether text must read back as it is. A user's own type may pad its text on purpose.
    is_exact: bool,
}

/// A column's position, the text between it and the one before, and its place.
type Place = (usize, String, Placed);

impl Placed {
    /// The columns from left to right, and the text after the last. Each must have a place.
    pub(super) fn all(
        layout: &RecordLayout,
        columns: &[String],
        is_exact: bool,
    ) -> Result<(Vec<Place>, String)> {
        let line = &layout.lines[0];
        let mut spans: Vec<_> = line.spans.iter().collect();
        spans.sort_by_key(|span| span.start);
        let placed: Vec<_> = spans.iter().map(|span| span.name.as_str()).collect();
        let own: Vec<_> = columns.iter().map(String::as_str).collect();
        let pairs: Option<Vec<_>> = names::pair(&placed, &own)?.into_iter().collect();
        let pairs = pairs.filter(|pairs| pairs.len() == own.len()).ok_or_else(|| {
            let (placed, own) = (names::listed(&placed), names::listed(&own));
            Error::invalid(format!("the layout places {placed}, but the records have {own}"))
        })?;
        let filler =
            |from, to| (from..to).map(|at| line.prefix.chars().nth(at).unwrap_or(' ')).collect();
        let (mut places, mut end) = (Vec::new(), 0);
        for (span, column) in spans.into_iter().zip(pairs) {
            if span.start < end {
                return Err(Error::invalid(format!(
                    "{:?} overlaps the field before it",
                    span.name
                )));
            }
            let counts_bytes = layout.unit == Unit::Bytes;
            let placed =
                Self { length: span.length, decimals: span.decimals, counts_bytes, is_exact };
            places.push((column, filler(end, span.start), placed));
            end = span.length.map_or(usize::MAX, |length| span.start + length);
        }
        Ok((places, filler(end, line.width.unwrap_or(0))))
    }

    pub(super) fn blank(&self) -> Vec<u8> {
        vec![b' '; self.length.unwrap_or(0)]
    }

    /// Numbers stand at the right, and with implied decimals are filled up with zeros.
    pub(super) fn write(&self, cell: &Cell<'_>, out: &mut Vec<u8>) -> Result<(), Objection> {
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
        let number = fit(ColumnType::DECIMAL, cell.borrowed())
            .ok()
            .filter(Cell::is_finite)
            .ok_or("is not a number")?;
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
