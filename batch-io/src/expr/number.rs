//! Exact arithmetic. Each operation is tried in 128 bits, and done again in any length if that overflows.

use std::{cmp::Ordering, fmt::Display};

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{CheckedAdd, CheckedMul, CheckedSub, Signed, ToPrimitive};

use super::{EvalError, function::Apply, node::Evaluated};
use crate::{
    Cell, Decimal,
    value::{Digits, decimal_of, quoted},
};

/// The most digits in an operand, so that no record takes long.
const MAX_DIGITS: usize = 100_000;
/// The significant digits of a quotient that never ends: as many as any numeric column keeps.
const QUOTIENT_DIGITS: i64 = 15;

trait Whole:
    Integer + Signed + Clone + CheckedAdd + CheckedSub + CheckedMul + ToPrimitive + Display + From<i64>
{
    fn ten_to(power: u32) -> Option<Self>;

    fn digits(&self) -> i64;
}

impl Whole for i128 {
    #[inline]
    fn ten_to(power: u32) -> Option<Self> {
        const POWERS: [i128; 38] = {
            let (mut powers, mut at) = ([1; 38], 1);
            while at < powers.len() {
                powers[at] = powers[at - 1] * 10;
                at += 1;
            }
            powers
        };
        POWERS.get(power as usize).copied()
    }

    fn digits(&self) -> i64 {
        self.unsigned_abs().checked_ilog10().map_or(0, |log| i64::from(log) + 1)
    }
}

impl Whole for BigInt {
    fn ten_to(power: u32) -> Option<Self> {
        (power as usize <= 4 * MAX_DIGITS).then(|| Self::from(10).pow(power))
    }

    fn digits(&self) -> i64 {
        self.magnitude().to_string().trim_start_matches('0').len() as i64
    }
}

/// `units` × 10<sup>-`scale`</sup>.
#[derive(Clone)]
struct Scaled<N> {
    units: N,
    scale: u32,
}

#[inline(always)]
fn short(cell: &Cell<'_>) -> Option<Scaled<i128>> {
    cell.short_decimal()
        .map(|short| Scaled { units: short.units.into(), scale: short.scale.into() })
}

fn long(cell: &Cell<'_>) -> Result<Scaled<BigInt>, EvalError> {
    let text = cell.to_string();
    if text.len() > MAX_DIGITS {
        return Err(too_long());
    }
    let parsed = Digits::parse(&text).filter(|_| cell.is_number());
    let plain = parsed.map(|(digits, scale)| digits.to_cell(scale).to_string()).unwrap_or_default();
    let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
    let units = [whole, fraction].concat().parse();
    let units = units.map_err(|_| format!("{} is not a number", quoted(&text)))?;
    Ok(Scaled { units, scale: fraction.len() as u32 })
}

fn too_long() -> EvalError {
    format!("a number has more than {MAX_DIGITS} digits")
}

/// Applies a generic function of two [`Scaled`] to two cells.
macro_rules! exactly {
    ($left:expr, $right:expr, |$a:ident, $b:ident| $body:expr) => {
        match short($left).zip(short($right)).and_then(|($a, $b)| $body) {
            Some(result) => Ok(result),
            None => {
                long($left).and_then(|$a| long($right).and_then(|$b| $body.ok_or_else(too_long)))
            }
        }
    };
}

impl<N: Whole> Scaled<N> {
    #[inline(always)]
    fn units_at(&self, scale: u32) -> Option<N> {
        if scale == self.scale {
            Some(self.units.clone())
        } else {
            self.units.checked_mul(&N::ten_to(scale - self.scale)?)
        }
    }

    /// Combines the units of both at the greater scale.
    #[inline(always)]
    fn aligned(
        &self,
        other: &Self,
        combine: impl Fn(&N, &N) -> Option<N>,
    ) -> Option<Cell<'static>> {
        let scale = self.scale.max(other.scale);
        let units = combine(&self.units_at(scale)?, &other.units_at(scale)?)?;
        Some(Self { units, scale }.cell())
    }

    #[inline(always)]
    fn cell(self) -> Cell<'static> {
        match (self.units.to_i64(), self.scale) {
            (Some(units), 0) => Cell::Integer(units),
            (Some(units), scale @ ..=18) if units.unsigned_abs() < 10_u64.pow(18) => {
                Cell::Decimal(Decimal::new(units, scale as u8))
            }
            _ => self.long_cell(),
        }
    }

    #[cold]
    fn long_cell(self) -> Cell<'static> {
        let digits = self.units.to_string();
        decimal_of(self.units.is_negative(), digits.trim_start_matches('-'), self.scale as usize)
    }

    /// The exact quotient, rounded to so many places.
    #[inline]
    fn over(&self, divisor: &Self, places: i64, rounding: Rounding) -> Option<Self> {
        let shift = places + i64::from(divisor.scale) - i64::from(self.scale);
        let power = N::ten_to(u32::try_from(shift.abs()).ok()?)?;
        let (above, below) = match shift {
            0.. => (self.units.checked_mul(&power)?, divisor.units.clone()),
            _ => (self.units.clone(), divisor.units.checked_mul(&power)?),
        };
        let (quotient, rest) = above.div_rem(&below);
        let away = above.signum() * below.signum();
        let goes_away = !rest.is_zero()
            && match rounding {
                Rounding::Nearest => rest.abs() >= below.abs() - rest.abs(),
                Rounding::TowardsZero => false,
                Rounding::Down => away.is_negative(),
                Rounding::Up => away.is_positive(),
            };
        let units = if goes_away { quotient + away } else { quotient };
        Some(match u32::try_from(places) {
            Ok(scale) => Self { units, scale },
            Err(_) => Self {
                units: units.checked_mul(&N::ten_to(u32::try_from(-places).ok()?)?)?,
                scale: 0,
            },
        })
    }

    fn divided_by(&self, divisor: &Self) -> Option<Self> {
        // A quotient ends if all that is not a two or a five in its divisor goes into the dividend.
        let (mut rest, mut most) = (divisor.units.clone(), 0);
        for factor in [2, 5].map(N::from) {
            let mut count = 0;
            while let (less, left) = rest.div_rem(&factor)
                && left.is_zero()
            {
                (rest, count) = (less, count + 1);
            }
            most = most.max(count);
        }
        let (least, shift) =
            (i64::from(self.scale), i64::from(self.scale) - i64::from(divisor.scale));
        if self.units.is_multiple_of(&rest) {
            let mut exact = self.over(divisor, least.max(shift + most), Rounding::Nearest)?;
            while exact.scale > self.scale && exact.units.is_multiple_of(&N::from(10)) {
                exact = Self { units: exact.units / N::from(10), scale: exact.scale - 1 };
            }
            return Some(exact);
        }
        let places = QUOTIENT_DIGITS + shift + divisor.units.digits() - self.units.digits();
        let is_over =
            self.over(divisor, places, Rounding::TowardsZero)?.units.digits() > QUOTIENT_DIGITS;
        self.over(divisor, least.max(places - i64::from(is_over)), Rounding::Nearest)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Rounding {
    /// Halves go away from zero.
    Nearest,
    TowardsZero,
    Down,
    Up,
}

impl Rounding {
    /// If `function` rounds, the function of dividend, divisor and places that rounds a quotient so.
    pub(super) fn of_quotient(function: &str) -> Option<Apply> {
        Some(match function {
            "round" => |[a, b, places]| Self::Nearest.divide(&a, &b, &places),
            "trunc" => |[a, b, places]| Self::TowardsZero.divide(&a, &b, &places),
            "floor" => |[a, b, places]| Self::Down.divide(&a, &b, &places),
            "ceil" | "ceiling" => |[a, b, places]| Self::Up.divide(&a, &b, &places),
            _ => return None,
        })
    }

    pub(super) fn round(self, number: &Cell<'_>, places: &Cell<'_>) -> Evaluated<'static> {
        self.divide(number, &Cell::Integer(1), places)
    }

    pub(super) fn divide(
        self,
        left: &Cell<'_>,
        right: &Cell<'_>,
        places: &Cell<'_>,
    ) -> Evaluated<'static> {
        let places = if places.is_null() { 0 } else { whole(places)? };
        if places.unsigned_abs() > MAX_DIGITS as u64 {
            return Err(too_long());
        }
        check_divisor(right)?;
        exactly!(left, right, |a, b| a.over(&b, places, self).map(Scaled::cell))
    }
}

fn check_divisor(divisor: &Cell<'_>) -> Result<(), EvalError> {
    if sign(divisor)?.is_eq() { Err("division by zero".to_owned()) } else { Ok(()) }
}

pub(super) fn sign(number: &Cell<'_>) -> Result<Ordering, EvalError> {
    short(number)
        .map(|short| Ok(short.units.cmp(&0)))
        .unwrap_or_else(|| Ok(long(number)?.units.cmp(&BigInt::ZERO)))
}

/// Reads a number that must be an integer, such as a count or a position.
#[inline]
pub(super) fn whole(number: &Cell<'_>) -> Result<i64, EvalError> {
    match crate::fit(batch_core::schema::ColumnType::INTEGER, number.borrowed()) {
        Ok(Cell::Integer(whole)) => Ok(whole),
        _ => Err(format!("{} is not an integer", quoted(&number.to_string()))),
    }
}

pub(crate) fn add(left: &Cell<'_>, right: &Cell<'_>) -> Evaluated<'static> {
    exactly!(left, right, |a, b| a.aligned(&b, CheckedAdd::checked_add))
}

pub(super) fn subtract(left: &Cell<'_>, right: &Cell<'_>) -> Evaluated<'static> {
    exactly!(left, right, |a, b| a.aligned(&b, CheckedSub::checked_sub))
}

pub(super) fn multiply(left: &Cell<'_>, right: &Cell<'_>) -> Evaluated<'static> {
    exactly!(left, right, |a, b| {
        CheckedMul::checked_mul(&a.units, &b.units)
            .map(|units| Scaled { units, scale: a.scale + b.scale }.cell())
    })
}

pub(super) fn divide(left: &Cell<'_>, right: &Cell<'_>) -> Evaluated<'static> {
    check_divisor(right)?;
    exactly!(left, right, |a, b| a.divided_by(&b).map(Scaled::cell))
}

/// The remainder, which has the sign of the dividend.
pub(super) fn remainder(left: &Cell<'_>, right: &Cell<'_>) -> Evaluated<'static> {
    check_divisor(right)?;
    exactly!(left, right, |a, b| a.aligned(&b, |a, b| Some(a % b)))
}
