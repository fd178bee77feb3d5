//! Values as a pin stores them when their source has types. Snapshots keep these bytes, so the tags
//! are fixed.
//!
//! A value is a tag and a fixed number of digits to the base 64, or a length and text. Tags and digits
//! are ASCII, and never NUL or a line end. So a block of values is checked as UTF-8 at once, its lines
//! are those of its texts, and its texts can be used where they lie.

use super::{Cell, DAYS, Decimal, MICROS_PER_DAY};

const NULL: u8 = b'!';
const FALSE: u8 = b'0';
const TRUE: u8 = b'1';
const SHORT_INTEGER: u8 = b'#';
const INTEGER: u8 = b'$';
const DECIMAL: u8 = b'.';
const FLOAT: u8 = b'%';
const DATE: u8 = b'-';
const TIMESTAMP: u8 = b':';
const INSTANT: u8 = b'+';
const LONG_TEXT: u8 = b'"';
/// The digit for 0. In the place of a tag, a digit is the length of a short text.
const ZERO: u8 = 0x40;

/// How many digits a length or a short integer has.
pub(crate) const SHORT: usize = 5;
/// The digits of a time or a decimal.
const LONG: usize = 10;
/// The digits of any 64 bits.
const FULL: usize = 11;

/// The lowest `6 * N` bits of a number.
#[inline(always)]
pub(crate) fn to_digits<const N: usize>(number: i64) -> [u8; N] {
    std::array::from_fn(|at| ZERO | (number >> (6 * at)) as u8 & 0x3f)
}

/// The number in the first `N` bytes, whose highest bit is its sign.
#[inline(always)]
pub(crate) fn from_digits<const N: usize>(bytes: &[u8]) -> Option<i64> {
    let digits = bytes.first_chunk::<N>()?.iter().enumerate();
    let bits = digits.fold(0, |bits, (at, digit)| bits | i64::from(digit & 0x3f) << (6 * at));
    let spare = 64_usize.saturating_sub(6 * N);
    Some(bits << spare >> spare)
}

/// Appends a value. Only those keep their type whose spelling would be read back as the same cell.
/// The others, such as NaN or a year of five digits, are stored as that spelling.
#[inline(always)]
pub(crate) fn push(cell: &Cell<'_>, out: &mut Vec<u8>) {
    let is_in_range = |micros: i64| DAYS.contains(&micros.div_euclid(MICROS_PER_DAY));
    match *cell {
        Cell::Null => out.push(NULL),
        Cell::Text(ref text) => push_text(text, out),
        Cell::Boolean(truth) => out.push(if truth { TRUE } else { FALSE }),
        Cell::Integer(units) | Cell::Decimal(Decimal { units, scale: 0 }) if units != i64::MIN => {
            if units.unsigned_abs() < 1 << (6 * SHORT - 1) {
                push_number::<SHORT>(SHORT_INTEGER, units, out);
            } else {
                push_number::<FULL>(INTEGER, units, out);
            }
        }
        Cell::Decimal(Decimal { units, scale: scale @ ..=17 })
            if units.unsigned_abs() < 10_u64.pow(17) =>
        {
            push_number::<LONG>(DECIMAL, units, out);
            out.push(ZERO | scale);
        }
        Cell::Float(float) if float.is_finite() => {
            push_number::<FULL>(FLOAT, float.to_bits() as i64, out);
        }
        Cell::Date(days) if DAYS.contains(&days.into()) => {
            push_number::<SHORT>(DATE, days.into(), out);
        }
        Cell::Timestamp(at) if is_in_range(at) => push_number::<LONG>(TIMESTAMP, at, out),
        Cell::Instant(at) if is_in_range(at) => push_number::<LONG>(INSTANT, at, out),
        _ => push_text(&cell.to_text().unwrap_or_default(), out),
    }
}

#[inline(always)]
fn push_number<const N: usize>(tag: u8, number: i64, out: &mut Vec<u8>) {
    out.push(tag);
    out.extend_from_slice(&to_digits::<N>(number));
}

#[inline(always)]
fn push_text(text: &str, out: &mut Vec<u8>) {
    match text.len() {
        length @ ..64 => out.push(ZERO | length as u8),
        length => push_number::<SHORT>(LONG_TEXT, length as i64, out),
    }
    out.extend_from_slice(text.as_bytes());
}

/// What some bytes start with.
pub(crate) enum Extent {
    /// NULL, which is one byte.
    Null,
    /// Text, at these offsets.
    Text(usize, usize),
    /// An [`Encoded`] of this length.
    Value(usize),
}

impl Extent {
    /// Gives nothing if the bytes start with no tag.
    #[inline(always)]
    pub(crate) fn of(bytes: &[u8]) -> Option<Self> {
        Some(match *bytes.first()? {
            length @ ZERO..0x80 => Self::Text(1, 1 + usize::from(length - ZERO)),
            NULL => Self::Null,
            FALSE | TRUE => Self::Value(1),
            SHORT_INTEGER | DATE => Self::Value(1 + SHORT),
            TIMESTAMP | INSTANT => Self::Value(1 + LONG),
            INTEGER | FLOAT | DECIMAL => Self::Value(1 + FULL),
            LONG_TEXT => {
                let digits = bytes.get(1..=SHORT).filter(|digits| digits.is_ascii())?;
                let length = usize::try_from(from_digits::<SHORT>(digits)?).ok()?;
                Self::Text(1 + SHORT, 1 + SHORT + length)
            }
            _ => return None,
        })
    }
}

/// The bytes of a value that is neither NULL nor text.
#[derive(Clone, Copy)]
pub(crate) struct Encoded<'a>(pub(crate) &'a [u8]);

impl Encoded<'_> {
    /// Each arm hands its own cell on, so that none is moved through memory.
    #[inline(always)]
    pub(crate) fn decode<T>(self, then: impl FnOnce(&Cell<'static>) -> T) -> Option<T> {
        let (tag, digits) = self.0.split_first()?;
        Some(match *tag {
            SHORT_INTEGER => then(&Cell::Integer(from_digits::<SHORT>(digits)?)),
            INTEGER => then(&Cell::Integer(from_digits::<FULL>(digits)?)),
            DECIMAL => {
                let (units, scale) = (from_digits::<LONG>(digits)?, digits.get(LONG)? & 0x3f);
                then(&Cell::Decimal(Decimal::new(units, scale)))
            }
            FLOAT => then(&Cell::Float(f64::from_bits(from_digits::<FULL>(digits)? as u64))),
            DATE => then(&Cell::Date(from_digits::<SHORT>(digits)? as i32)),
            TIMESTAMP => then(&Cell::Timestamp(from_digits::<LONG>(digits)?)),
            INSTANT => then(&Cell::Instant(from_digits::<LONG>(digits)?)),
            other => then(&Cell::Boolean(other == TRUE)),
        })
    }

    /// The value, for code that is not in a hurry.
    #[inline(never)]
    pub(crate) fn cell(self) -> Cell<'static> {
        self.decode(Cell::clone).unwrap_or(Cell::Null)
    }

    /// Whether any such value may be spelt like this.
    #[inline]
    pub(crate) fn may_be_spelt(text: &str) -> bool {
        text.ends_with(|last: char| last.is_ascii_digit()) || matches!(text, "true" | "false")
    }
}
