//! What one cell could be.

use batch_core::schema::ColumnType;

use super::spelling::{DecimalMark, Spelling};
use crate::{
    Cell, Decimal,
    value::{DateOrder, DateTimeParts, Digits, Plain, parse_number},
};

/// All that inference needs to know of a cell. A column has few distinct ones, so they are counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    Text,
    Number(Number),
    DateTime {
        /// The orders of day and month under which it can be read.
        orders: Orders,
        precision: Precision,
    },
    /// `true` or `false`.
    Truth,
    /// One of a pair of [`ANSWERS`], which is a boolean only beside the other: NO may be Norway.
    Answer {
        pair: usize,
        is_yes: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Number {
    /// The number's magnitude if the decimal mark is a point, and if it is a comma.
    pub(crate) with_point: Option<Magnitude>,
    pub(crate) with_comma: Option<Magnitude>,
    /// Whether the number has no grouped digits, decimal comma or unusual sign.
    pub(crate) is_plain: bool,
    /// Whether it is written like a code, as `007`, `+4917` and 20 digits are.
    pub(crate) is_code: bool,
    /// Whether it is written like `(1)`, `1-` or `+1.5`, which only its column tells from a code.
    pub(crate) has_odd_sign: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Magnitude {
    Whole,
    Fraction,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Orders {
    /// The spelling has only one meaning, as `2026-03-04` has.
    Fixed,
    /// The same day under both, as in `03/03/2026`.
    Same,
    Only(DateOrder),
    /// A different day under each order, as in `03/04/2026`.
    Either,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Precision {
    Day,
    Local,
    Zoned,
    /// Finer than a microsecond, which no database here keeps.
    TooFine,
}

const ANSWERS: [[&str; 2]; 3] = [["no", "yes"], ["n", "y"], ["f", "t"]];

pub(crate) const FAMILIES: usize = 9;

/// Plain cells of one family have the same class and need the same digits, so only the first is classified.
#[inline(always)]
pub(crate) fn family(plain: Plain) -> Option<usize> {
    Some(match plain {
        Plain::Integer(_) => 0,
        Plain::Date(_) => 1,
        Plain::Timestamp(_) => 2,
        // It could be a whole number with a point between its thousands.
        Plain::Decimal(Decimal { units, scale: 3 })
            if (1_000..1_000_000).contains(&units.abs()) =>
        {
            3
        }
        Plain::Decimal(Decimal { units, .. }) if units.abs() < 10_i64.pow(15) => 4,
        Plain::Decimal(decimal) => {
            5 + (decimal.shortest().digits() as usize).checked_sub(16).filter(|extra| *extra < 4)?
        }
    })
}

/// Whether a cell is a number or a date, in any spelling.
pub(crate) fn looks_typed(text: &str) -> bool {
    let class = classify(text, &Spelling::default(), &mut 0);
    matches!(class, Class::Number(_) | Class::DateTime { .. })
}

/// Whether a cell is one of the usual ways to say that there is no value.
pub(crate) fn means_no_value(text: &str) -> bool {
    ["na", "nan", "null", "none", "unknown"].contains(&&*crate::schema::names::alphanumeric(text))
        || text == "\\N"
        || (!text.is_empty() && text.chars().all(|letter| "-–—.?*".contains(letter)))
}

/// Whether a cell reads as a number, but would have kept a new column from getting the type `kind`.
pub(crate) fn is_code_in(kind: ColumnType, text: &str, spelling: &Spelling) -> bool {
    let Class::Number(number) = classify(text, spelling, &mut 0) else { return false };
    number.is_code || (number.has_odd_sign && matches!(kind, ColumnType::Integer { .. }))
}

/// Whether a number is spelt as programs write floats, and is one that a decimal column holds.
pub(crate) fn is_float_spelling(text: &str) -> bool {
    let is_held = |float: f64| (1e-299..1e299).contains(&float.abs());
    text == "-0" || (text.contains(['e', 'E']) && text.parse().is_ok_and(is_held))
}

/// The approximate value of a cell if its decimal mark is a point, and if it is a comma.
pub(crate) fn under_each_mark(text: &str) -> [Option<f64>; 2] {
    [DecimalMark::Point, DecimalMark::Comma].map(|mark| mark.respell(text, None)?.parse().ok())
}

/// Whether a cell is blank or a 64-bit integer, but for zeros after a decimal mark.
#[inline(never)]
pub(crate) fn is_whole(text: &str) -> bool {
    let text = text.trim_ascii();
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    text.is_empty() || (whole.parse::<i64>().is_ok() && fraction.bytes().all(|digit| digit == b'0'))
}

/// The number or moment that a cell plainly spells, as inference sees it; or else its text.
#[cfg(feature = "expr")]
pub(crate) fn plain_value(text: &str) -> Cell<'_> {
    let kind = match classify(text.trim_ascii(), &Spelling::default(), &mut 0) {
        Class::Number(Number { is_plain: true, is_code: false, has_odd_sign: false, .. }) => {
            ColumnType::DECIMAL
        }
        Class::DateTime { precision: Precision::Zoned, .. } => ColumnType::INSTANT,
        Class::DateTime { .. } => ColumnType::TIMESTAMP,
        _ => ColumnType::TEXT,
    };
    crate::fit(kind, Cell::text(text)).unwrap_or(Cell::text(text))
}

/// Classifies a cell that is trimmed, and raises `digits` to the significant digits of a number.
pub(crate) fn classify(text: &str, declared: &Spelling, digits: &mut u16) -> Class {
    if declared.format.is_some()
        && let Some(moment) = declared.moment(text)
        && (!is_whole(text) || is_likely_moment(text, moment))
    {
        return moment_class(moment, Orders::Fixed);
    }
    if let Some(cell) = parse_number(text) {
        return plain_number(text, &cell, declared, digits);
    }
    if let Some(moment) = DateTimeParts::parse(text, None) {
        return moment_class(moment, Orders::Fixed);
    }
    match text.as_bytes().first() {
        _ if declared.marks.is_none() && is_ip_address(text) => Class::Text,
        Some(b'0'..=b'9' | b'-' | b'+' | b',' | b'(' | 0xe2) => {
            marked_number(text, declared, digits)
                .or_else(|| ordered_moment(text, declared))
                .unwrap_or(Class::Text)
        }
        _ => word(text),
    }
}

/// Whether a whole number that a date format reads, as `%s` reads any, may be meant that way.
fn is_likely_moment(digits: &str, moment: DateTimeParts) -> bool {
    /// The years 1900 to 2099.
    const DAYS: std::ops::Range<i32> = -25_567..47_482;
    let least_digits = if moment.time.is_some() { 10 } else { 6 };
    digits.len() >= least_digits && DAYS.contains(&moment.days)
}

fn plain_number(text: &str, cell: &Cell<'_>, declared: &Spelling, digits: &mut u16) -> Class {
    let (with_point, is_code) = measure(text, cell, digits);
    let with_comma = match cell {
        Cell::Integer(_) if !text.contains('.') => Some(with_point),
        Cell::Decimal(decimal) if decimal.scale != 3 && !text.bytes().any(|byte| byte > b'9') => {
            None
        }
        _ => DecimalMark::Comma.respell(text, declared.grouping).map(|plain| magnitude_of(&plain)),
    };
    let (with_point, has_odd_sign) = (Some(with_point), text.starts_with('+') && !has_cents(text));
    Class::Number(Number { with_point, with_comma, is_plain: true, is_code, has_odd_sign })
}

fn is_ip_address(text: &str) -> bool {
    let is_byte = |group: &str| group.parse::<u8>().is_ok();
    text.len() <= 15 && text.split('.').all(is_byte) && text.split('.').count() == 4
}

fn marked_number(text: &str, declared: &Spelling, digits: &mut u16) -> Option<Class> {
    let (mut is_code, mut has_odd_sign) = (false, false);
    let mut under = |mark: DecimalMark| {
        let plain = mark.respell(text, declared.grouping)?;
        let (magnitude, code) = measure(&plain, &parse_number(&plain)?, digits);
        is_code |= code;
        has_odd_sign |= (text.starts_with('+') || text.ends_with([')', '-'])) && !has_cents(&plain);
        Some(magnitude)
    };
    let (with_point, with_comma) = (under(DecimalMark::Point), under(DecimalMark::Comma));
    with_point.or(with_comma).map(|_| {
        Class::Number(Number { with_point, with_comma, is_plain: false, is_code, has_odd_sign })
    })
}

/// With two decimals, `+` and `(` are an accountant's signs. Otherwise they may mark codes.
fn has_cents(plain: &str) -> bool {
    matches!(plain.as_bytes(), [.., b'.', b'0'..=b'9', b'0'..=b'9'])
}

fn magnitude_of(plain: &str) -> Magnitude {
    if plain.contains(['.', 'e', 'E']) { Magnitude::Fraction } else { Magnitude::Whole }
}

/// The magnitude of a plain number, and whether it is written like a code.
fn measure(plain: &str, cell: &Cell<'_>, digits: &mut u16) -> (Magnitude, bool) {
    let is_padded = matches!(
        plain.strip_prefix('+').filter(|rest| rest.contains('.')).unwrap_or(plain).as_bytes(),
        [b'+', ..] | [b'0', b'0'..=b'9', ..] | [b'-', b'0', b'0'..=b'9', ..] | b"-0" | [.., b'.']
    );
    let is_digits = plain.bytes().all(|byte| byte <= b'9' && byte != b'.');
    // `1E5` is more often a part number than a hundred thousand.
    let is_lettered =
        !is_digits && !plain[1..].contains(['.', '-', '+']) && !plain.starts_with('.');
    // No decimal column is sure to hold what a float cannot.
    if matches!(cell, Cell::LongDecimal(_))
        && Digits::of(cell).is_none_or(|number| number.magnitude().abs() > 300)
    {
        return (Magnitude::Fraction, true);
    }
    // Every database keeps a 64-bit integer whole.
    if plain.len() > usize::from(*digits) && !matches!(cell, Cell::Integer(_)) {
        let needed = Digits::of(cell).map_or(0, |number| number.digits.len());
        // Anything up to 15 digits is as good as 15, which spares most cells this count.
        *digits = (*digits).max(u16::try_from(needed).unwrap_or(u16::MAX)).max(15);
    }
    match cell {
        Cell::Integer(_) if is_digits => (Magnitude::Whole, is_padded),
        _ => (Magnitude::Fraction, is_padded || is_digits || is_lettered),
    }
}

fn moment_class(moment: DateTimeParts, orders: Orders) -> Class {
    let precision = match (moment.time, moment.offset) {
        (None, _) => Precision::Day,
        (Some(nanos), _) if nanos % 1000 != 0 => Precision::TooFine,
        (Some(_), None) => Precision::Local,
        (Some(_), Some(_)) => Precision::Zoned,
    };
    Class::DateTime { orders, precision }
}

fn ordered_moment(text: &str, declared: &Spelling) -> Option<Class> {
    // With a declared format, no other order is on offer.
    declared.format.is_none().then_some(())?;
    let under = |order| DateTimeParts::parse(text, Some(order));
    Some(match (under(DateOrder::DayFirst), under(DateOrder::MonthFirst)) {
        (Some(one), Some(other)) => {
            moment_class(one, if one == other { Orders::Same } else { Orders::Either })
        }
        (Some(one), None) => moment_class(one, Orders::Only(DateOrder::DayFirst)),
        (None, Some(other)) => moment_class(other, Orders::Only(DateOrder::MonthFirst)),
        (None, None) => return None,
    })
}

fn word(text: &str) -> Class {
    let find = |pair: &[&str; 2]| pair.iter().position(|word| text.eq_ignore_ascii_case(word));
    let answer = |(pair, words)| Some(Class::Answer { pair, is_yes: find(words)? == 1 });
    let truth = find(&["false", "true"]).map(|_| Class::Truth);
    truth.or_else(|| ANSWERS.iter().enumerate().find_map(answer)).unwrap_or(Class::Text)
}
