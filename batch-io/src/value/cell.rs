//! One value of one record.

use std::{borrow::Cow, fmt};

use super::{Decimal, Digits, MICROS_PER_DAY, date_time};

/// A value, borrowed where it can be. It displays in a spelling that [`fit`](super::fit) reads back.
#[derive(Debug, Clone, PartialEq)]
pub enum Cell<'a> {
    /// No value.
    Null,
    /// True or false.
    Boolean(bool),
    /// A whole number.
    Integer(i64),
    /// An exact decimal of up to 18 digits.
    Decimal(Decimal),
    /// A decimal of more digits: an optional minus sign, digits, and an optional point and fraction.
    LongDecimal(Cow<'a, str>),
    /// A binary float.
    Float(f64),
    /// Text, which is also how UUIDs and JSON travel.
    Text(Cow<'a, str>),
    /// A byte string.
    Bytes(Cow<'a, [u8]>),
    /// Days since 1970-01-01.
    Date(i32),
    /// Microseconds since 1970-01-01 00:00, in no time zone.
    Timestamp(i64),
    /// Microseconds since 1970-01-01 00:00 UTC.
    Instant(i64),
}

impl<'a> Cell<'a> {
    /// A cell that borrows this text.
    #[inline]
    pub fn text(text: &'a str) -> Self {
        Self::Text(Cow::Borrowed(text))
    }

    /// A 32-bit float, as the 64-bit one that is spelt the same: 0.1 stays 0.1.
    pub fn from_f32(float: f32) -> Self {
        Self::Float(float.to_string().parse().unwrap_or(f64::from(float)))
    }

    /// Whether the cell is NULL.
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// A copy of the cell that borrows its text or bytes.
    #[inline]
    pub fn borrowed(&self) -> Cell<'_> {
        self.with_contents(Cow::Borrowed, Cow::Borrowed)
    }

    /// A copy of the cell that owns its text or bytes.
    pub fn to_owned(&self) -> Cell<'static> {
        self.with_contents(|text| text.to_owned().into(), |bytes| bytes.to_vec().into())
    }

    #[inline]
    fn with_contents<'s, 'b>(
        &'s self,
        text: impl Fn(&'s str) -> Cow<'b, str>,
        bytes: impl Fn(&'s [u8]) -> Cow<'b, [u8]>,
    ) -> Cell<'b> {
        match self {
            Self::Null => Cell::Null,
            Self::Boolean(truth) => Cell::Boolean(*truth),
            Self::Integer(number) => Cell::Integer(*number),
            Self::Decimal(decimal) => Cell::Decimal(*decimal),
            Self::LongDecimal(digits) => Cell::LongDecimal(text(digits)),
            Self::Float(float) => Cell::Float(*float),
            Self::Text(contents) => Cell::Text(text(contents)),
            Self::Bytes(contents) => Cell::Bytes(bytes(contents)),
            Self::Date(days) => Cell::Date(*days),
            Self::Timestamp(micros) => Cell::Timestamp(*micros),
            Self::Instant(micros) => Cell::Instant(*micros),
        }
    }

    /// Whether two cells have the same value: 1.50 is 1.5, NULL is NULL and NaN is NaN.
    #[inline]
    pub fn is_same(&self, other: &Cell<'_>) -> bool {
        match (self, other) {
            (Self::Integer(a), Cell::Integer(b)) => a == b,
            (Self::Float(a), Cell::Float(b)) => a == b || (a.is_nan() && b.is_nan()),
            (Self::Decimal(a), Cell::Decimal(b)) => a == b || a.shortest() == b.shortest(),
            (Self::Decimal(a), Cell::Integer(b)) => a.shortest() == Decimal::new(*b, 0),
            (Self::Integer(a), Cell::Decimal(b)) => b.shortest() == Decimal::new(*a, 0),
            _ if self.is_number() && other.is_number() => {
                Digits::of(self).is_some_and(|digits| Some(digits) == Digits::of(other))
            }
            _ => self == other,
        }
    }

    #[inline]
    pub(crate) fn is_number(&self) -> bool {
        matches!(self, Self::Integer(_) | Self::Decimal(_) | Self::LongDecimal(_) | Self::Float(_))
    }

    /// An `Integer` or a `Decimal`, as the latter.
    #[inline(always)]
    pub(crate) fn short_decimal(&self) -> Option<Decimal> {
        match *self {
            Self::Integer(units) => Some(Decimal::new(units, 0)),
            Self::Decimal(decimal) => Some(decimal),
            _ => None,
        }
    }

    /// The microseconds from 1970 to a date or timestamp.
    #[inline]
    pub(crate) fn micros(&self) -> Option<i64> {
        match *self {
            Self::Date(days) => Some(i64::from(days).saturating_mul(MICROS_PER_DAY)),
            Self::Timestamp(micros) | Self::Instant(micros) => Some(micros),
            _ => None,
        }
    }

    /// False for NaN, and for a number, date or timestamp that is infinite.
    #[inline]
    pub(crate) fn is_finite(&self) -> bool {
        match self {
            Self::Float(float) => float.is_finite(),
            Self::Date(days) => !matches!(*days, i32::MIN | i32::MAX),
            Self::Timestamp(micros) | Self::Instant(micros) => {
                !matches!(*micros, i64::MIN | i64::MAX)
            }
            _ => true,
        }
    }

    /// The cell as text, or `None` if it is NULL.
    pub fn to_text(&self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Text(text) => Some(text.to_string()),
            other => {
                let mut text = Vec::with_capacity(32);
                other.write_text(&mut text);
                String::from_utf8(text).ok()
            }
        }
    }

    /// Appends the cell as UTF-8 text. NULL appends nothing.
    #[inline]
    pub fn write_text(&self, out: &mut Vec<u8>) {
        match self {
            Self::Null => {}
            Self::Boolean(truth) => out.extend_from_slice(if *truth { b"true" } else { b"false" }),
            Self::Integer(number) => {
                out.extend_from_slice(itoa::Buffer::new().format(*number).as_bytes())
            }
            Self::Decimal(decimal) => decimal.write_text(out),
            Self::LongDecimal(text) | Self::Text(text) => out.extend_from_slice(text.as_bytes()),
            Self::Float(float) => out.extend_from_slice(float_text(*float).as_bytes()),
            Self::Bytes(bytes) => {
                out.extend_from_slice(b"\\x");
                out.extend_from_slice(hex::encode(bytes).as_bytes());
            }
            Self::Date(days) => date_time::write_date(*days, out),
            Self::Timestamp(micros) => date_time::write_timestamp(*micros, out),
            Self::Instant(micros) => {
                date_time::write_timestamp(*micros, out);
                if self.is_finite() {
                    out.extend_from_slice(b"+00:00");
                }
            }
        }
    }
}

fn float_text(float: f64) -> String {
    if float.is_infinite() {
        if float > 0.0 { "Infinity" } else { "-Infinity" }.to_owned()
    } else if float == 0.0 || float.is_nan() || (1e-7..1e21).contains(&float.abs()) {
        float.to_string()
    } else {
        format!("{float:e}")
    }
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            other => f.write_str(&other.to_text().unwrap_or_default()),
        }
    }
}
