//! Finds the type that holds all values of a column. In SQLite they need not have the declared type.

use batch_core::schema::ColumnType;

use crate::{
    Cell, fit,
    value::{DAYS, Digits, MICROS_PER_DAY, holds},
};

/// A float holds every whole number up to this exactly.
const FLOAT_HOLDS: u64 = 1 << 53;
/// A float holds every decimal of this many digits.
const FLOAT_DIGITS: usize = 15;

/// What the values of one column have been so far.
#[derive(Clone)]
pub(crate) struct Survey {
    declared: ColumnType,
    kind: Option<ColumnType>,
    largest_integer: u64,
    /// The most significant digits of a decimal.
    significant: usize,
    /// The most digits before the point of a decimal.
    whole: i64,
    /// The most digits after the point.
    scale: i64,
}

impl Survey {
    pub(crate) fn new(declared: ColumnType) -> Self {
        let significant = FLOAT_DIGITS;
        Self { declared, kind: None, largest_integer: 0, significant, whole: 0, scale: 0 }
    }

    #[inline(always)]
    pub(crate) fn observe(&mut self, cell: &Cell<'_>) {
        let in_range = |days, kind| if DAYS.contains(&days) { kind } else { ColumnType::TEXT };
        let kind = match cell {
            Cell::Null => return,
            Cell::Boolean(_) => ColumnType::Boolean,
            Cell::Integer(number) => {
                self.largest_integer = self.largest_integer.max(number.unsigned_abs());
                ColumnType::INTEGER
            }
            Cell::Decimal(decimal) if decimal.digits() as usize <= FLOAT_DIGITS => {
                let scale = i64::from(decimal.scale);
                self.observe_digits(i64::from(decimal.digits()) - scale, scale);
                ColumnType::DECIMAL
            }
            Cell::Decimal(_) | Cell::LongDecimal(_) => self.observe_long(cell),
            Cell::Float(_) => ColumnType::FLOAT,
            Cell::Text(_) if matches!(self.declared, ColumnType::Uuid | ColumnType::Json) => {
                let is_as_declared = holds(self.declared, cell)
                    || fit(self.declared, cell.borrowed()).as_ref() == Ok(cell);
                if is_as_declared { self.declared } else { ColumnType::TEXT }
            }
            Cell::Text(_) => ColumnType::TEXT,
            Cell::Bytes(_) => ColumnType::Bytes,
            Cell::Date(days) => in_range(i64::from(*days), ColumnType::Date),
            Cell::Timestamp(micros) => {
                in_range(micros.div_euclid(MICROS_PER_DAY), ColumnType::TIMESTAMP)
            }
            Cell::Instant(micros) => {
                in_range(micros.div_euclid(MICROS_PER_DAY), ColumnType::INSTANT)
            }
        };
        if self.kind != Some(kind) {
            self.widen(kind);
        }
    }

    #[inline(always)]
    fn observe_digits(&mut self, whole: i64, scale: i64) {
        (self.whole, self.scale) = (self.whole.max(whole), self.scale.max(scale));
    }

    fn observe_long(&mut self, decimal: &Cell<'_>) -> ColumnType {
        match Digits::parse(&decimal.to_string()) {
            Some((digits, scale))
                if digits.magnitude().abs() < 300 && digits.digits.len() <= u16::MAX.into() =>
            {
                self.significant = self.significant.max(digits.digits.len());
                self.observe_digits(digits.magnitude(), scale as i64);
                ColumnType::DECIMAL
            }
            _ => ColumnType::TEXT,
        }
    }

    fn widen(&mut self, kind: ColumnType) {
        self.kind = Some(match (self.kind.unwrap_or(kind), kind) {
            (before, now) if before == now => now,
            (ColumnType::INTEGER, wider @ (ColumnType::DECIMAL | ColumnType::FLOAT))
            | (wider @ (ColumnType::DECIMAL | ColumnType::FLOAT), ColumnType::INTEGER) => wider,
            _ => ColumnType::TEXT,
        });
    }

    /// Whether the column is text, whatever other values it has.
    #[cfg(feature = "database")]
    pub(crate) fn is_text(&self) -> bool {
        self.kind == Some(ColumnType::TEXT)
    }

    /// Adds what another survey of the same column has seen.
    #[cfg(feature = "database")]
    pub(crate) fn absorb(&mut self, other: &Self) {
        other.kind.into_iter().for_each(|kind| self.widen(kind));
        self.largest_integer = self.largest_integer.max(other.largest_integer);
        self.significant = self.significant.max(other.significant);
        self.observe_digits(other.whole, other.scale);
    }

    /// The type that holds all values. It is the declared one if they were all NULL.
    pub(crate) fn settled(&self) -> ColumnType {
        match (self.kind, self.declared) {
            (Some(ColumnType::DECIMAL), _)
            | (None | Some(ColumnType::INTEGER), ColumnType::Decimal { .. }) => {
                ColumnType::Decimal { bounds: None, significant: Some(self.significant as u16) }
            }
            (Some(ColumnType::FLOAT), _) if self.largest_integer > FLOAT_HOLDS => ColumnType::TEXT,
            (Some(kind), _) => kind,
            (None, ColumnType::Any) => ColumnType::TEXT,
            (None, declared) => declared,
        }
    }

    /// The settled type, without limits on its size or precision.
    pub(crate) fn family(&self) -> ColumnType {
        match self.settled() {
            ColumnType::Integer { .. } => ColumnType::INTEGER,
            ColumnType::Decimal { .. } => ColumnType::DECIMAL,
            ColumnType::Float { .. } => ColumnType::FLOAT,
            ColumnType::Text { .. } => ColumnType::TEXT,
            ColumnType::Timestamp { .. } => ColumnType::TIMESTAMP,
            ColumnType::Instant { .. } => ColumnType::INSTANT,
            other => other,
        }
    }

    /// The most digits that an exact number has had before its point, and after it.
    pub(crate) fn digits(&self) -> (i64, i64) {
        let of_integers = self.largest_integer.checked_ilog10().map_or(0, |log| log + 1);
        (self.whole.max(of_integers.into()), self.scale)
    }
}
