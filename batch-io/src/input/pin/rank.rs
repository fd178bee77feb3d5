//! The order of records that share a key, when the newest of them is to be stored.
//!
//! A record's *rank* is its `newer` value as bytes that sort as the values do. It goes before the
//! record's position in the sort, so that position only breaks ties.

use super::Record;
use crate::{
    Cell, OnDuplicate, fit,
    schema::Schema,
    value::{Digits, ORDERED_TYPES},
};

/// A rank starts with the kind of its value. Only values of one kind can be compared, except that
/// NULL is older than any.
const NULL: u8 = b'0';
const NUMBER: u8 = b'1';
const TIMESTAMP: u8 = b'2';
const INSTANT: u8 = b'3';
/// Neither a number nor a time. It can only be told to be equal to another.
const UNORDERED: u8 = b'4';
/// Ends a rank. No other byte of a rank is 0 or 255.
const END: u8 = 0;

/// Makes and reads the ranks of one input.
#[derive(Clone, Copy)]
pub(super) struct Ranking {
    /// The position of the field that tells which record is newer.
    pub(super) field: usize,
    /// Each byte is XORed with this, so that the newest record sorts where the policy takes one from.
    flip: u8,
}

impl Ranking {
    pub(super) fn new(schema: &Schema, field: &str, policy: OnDuplicate) -> Option<Self> {
        let field = schema.readings.iter().position(|reading| reading.name == field)?;
        Some(Self { field, flip: if policy == OnDuplicate::First { u8::MAX } else { 0 } })
    }

    /// Replaces `rank` with that of the record. A value that cannot be read counts as NULL.
    pub(super) fn write(self, schema: &Schema, record: &Record<'_>, rank: &mut Vec<u8>) {
        let reading = schema.readings[self.field].of_cell(record, self.field);
        rank.clear();
        let push = |cell: &Cell<'_>| push_value(cell, rank);
        if record.flaw().is_some() || !schema.read_with(reading, record, self.field, push) {
            rank.push(NULL);
        }
        rank.push(END);
        rank.iter_mut().for_each(|byte| *byte ^= self.flip);
    }

    /// The rank at the start of `bytes`, and what follows it.
    pub(super) fn split(self, bytes: &[u8]) -> (&[u8], &[u8]) {
        bytes.split_at(memchr::memchr(END ^ self.flip, bytes).map_or(0, |end| end + 1))
    }

    /// Whether the order of two ranks says which of their records is newer, or that neither is.
    pub(super) fn can_compare(self, one: &[u8], another: &[u8]) -> bool {
        let kinds = [one, another].map(|rank| rank.first().map_or(NULL, |kind| kind ^ self.flip));
        one == another || kinds.contains(&NULL) || (kinds[0] == kinds[1] && kinds[0] != UNORDERED)
    }
}

/// Text is ranked by what it says, as a table's `newer` column is compared.
fn push_value(cell: &Cell<'_>, rank: &mut Vec<u8>) {
    let (kind, number) =
        match ORDERED_TYPES.into_iter().find_map(|kind| fit(kind, cell.borrowed()).ok()) {
            Some(Cell::Null) => return rank.push(NULL),
            Some(Cell::Timestamp(micros)) => (TIMESTAMP, Digits::of(&Cell::Integer(micros))),
            Some(Cell::Instant(micros)) => (INSTANT, Digits::of(&Cell::Integer(micros))),
            other => (NUMBER, other.as_ref().and_then(Digits::of)),
        };
    let Some(number) = number else {
        rank.push(UNORDERED);
        return rank.extend(hex::encode(cell.to_string()).bytes());
    };
    // The magnitude, and then the digits. The space sorts before any further digit.
    let size = format!("{:016x}{} ", number.magnitude() ^ i64::MIN, number.digits);
    match (number.negative, number.digits.is_empty()) {
        (true, _) => rank.extend([kind, b'-'].into_iter().chain(size.bytes().map(|byte| !byte))),
        (false, true) => rank.extend([kind, b'0']),
        (false, false) => rank.extend([kind, b'1'].into_iter().chain(size.bytes())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_sort_as_their_values_do() {
        let rising: [&[&str]; 3] = [
            &["", "-100", "-10.5", "-10", "-0.05", "0", "0.05", "9", "10", "10.5", "1e30"],
            &["", "1969-12-31", "2026-01-02", "2026-01-02T09:00", "2026-01-02 10:00:00"],
            &["2026-01-02T12:00+05:00", "2026-01-02T08:00Z"],
        ];
        let rank = |text| {
            let mut rank = Vec::new();
            push_value(&Cell::text(text), &mut rank);
            rank
        };
        for pair in rising.iter().flat_map(|texts| texts.windows(2)) {
            assert!(rank(pair[0]) < rank(pair[1]), "{pair:?}");
        }
        assert_eq!(rank("1.50"), rank("1.5"));
    }
}
