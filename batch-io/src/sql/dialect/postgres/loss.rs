//! What the server would drop from a scalar value that it reads, or assume about it, without saying so.

use batch_core::schema::ColumnType;

use super::{
    shape::Scalar,
    types::{CHAR, NAME},
};
use crate::{Cell, Misfit, fit};

const TIME: u32 = 1083;
const INTERVAL: u32 = 1186;
const TIMETZ: u32 = 1266;
/// The digits of a second's fraction that the server keeps.
const MICROSECOND_DIGITS: usize = 6;

#[derive(Clone, Copy)]
pub(super) enum Loss {
    Digits,
    Zone,
    AllButTime,
    /// The server would take the time for UTC.
    ZoneAssumed,
    /// What the server makes of this spelling depends on its settings, or on its clock.
    SpellingAssumed,
}

impl Loss {
    /// The rest of a sentence that starts with the value.
    pub(super) fn cause(self, declared: &str) -> String {
        match self {
            Self::Digits => format!("would be rounded or cut to fit {declared}"),
            Self::Zone => format!("has a time zone, which {declared} would drop"),
            Self::AllButTime => {
                format!("is not just a time of day, which is all that {declared} keeps")
            }
            Self::ZoneAssumed => {
                "has no time zone; in this column the value itself must have one, such as +02:00"
                    .to_owned()
            }
            Self::SpellingAssumed => format!("is not in the standard spelling of {declared}"),
        }
    }
}

/// Whether [`of`] can find anything in a value of this type.
pub(super) fn is_possible(scalar: &Scalar) -> bool {
    match scalar.kind {
        ColumnType::Any => matches!(scalar.oid, TIME | TIMETZ | INTERVAL),
        ColumnType::Decimal { bounds, .. } => bounds.is_some(),
        ColumnType::Text { length } => length.is_some(),
        ColumnType::Float { .. }
        | ColumnType::Date
        | ColumnType::Timestamp { .. }
        | ColumnType::Instant { .. } => true,
        _ => false,
    }
}

/// What the server would change in the value `spaced`. A value that it refuses need not be found here.
pub(super) fn of(scalar: &Scalar, spaced: &str) -> Option<Loss> {
    let text = spaced.trim_ascii();
    match (scalar.oid, scalar.kind, scalar.money_mark) {
        _ if !is_possible(scalar) => None,
        (TIME, ..) if !is_bare_time(text) => Some(Loss::AllButTime),
        (TIMETZ, ..) if starts_with_date(text) => Some(Loss::AllButTime),
        (TIMETZ, ..) if is_bare_time(text) => Some(Loss::ZoneAssumed),
        (TIMETZ, ..) if !text.contains(is_digit) => Some(Loss::SpellingAssumed),
        (TIME | TIMETZ | INTERVAL, ..) => has_finer_fraction(text).then_some(Loss::Digits),
        // These two are cut by bytes.
        (CHAR | NAME, ColumnType::Text { length: Some(most) }, _) => {
            (spaced.len() > most as usize).then_some(Loss::Digits)
        }
        (_, ColumnType::Decimal { bounds: Some((_, scale)), .. }, Some(mark)) => {
            in_money(text, mark, scale)
        }
        (_, ColumnType::Date | ColumnType::Timestamp { .. } | ColumnType::Instant { .. }, _) => {
            in_moment(scalar.kind, text)
        }
        (_, kind, _) => in_column(kind, spaced),
    }
}

/// Judges a value as it would be judged in a column of its own.
fn in_column(kind: ColumnType, text: &str) -> Option<Loss> {
    Some(match fit(kind, Cell::text(text)).err()? {
        Misfit::Rounded | Misfit::TooLong | Misfit::TooLarge => Loss::Digits,
        Misfit::HasZone => Loss::Zone,
        Misfit::NoZone => Loss::ZoneAssumed,
        _ => Loss::SpellingAssumed,
    })
}

fn in_moment(kind: ColumnType, text: &str) -> Option<Loss> {
    let after_number = text.trim_start_matches(is_digit);
    match text.len() - after_number.len() {
        // The server reads `01.02.2031` in the order of its `DateStyle`.
        1 | 2 if after_number.starts_with('.') => Some(Loss::SpellingAssumed),
        // The server has more years than we do. The year does not bear on what is lost.
        4.. if after_number.starts_with('-') => {
            in_column(kind, &format!("2000{}", after_number.trim_end_matches(" BC")))
        }
        _ => in_column(kind, text),
    }
}

/// The server passes over a thousands mark wherever it stands, so it would read `1,25` as 125.
fn in_money(text: &str, mark: char, scale: i16) -> Option<Loss> {
    // The server reads a currency sign alone as zero.
    let Some(start) = text.find(is_digit) else { return Some(Loss::SpellingAssumed) };
    // A mark may come first, as in `.50`. A sign such as `kr.` has a space after its point.
    let start = start - usize::from(text[..start].ends_with(['.', ',']));
    let number = text[start..].trim_end_matches(|letter| !is_digit(letter));
    let (whole, fraction) = number.split_once(mark).unwrap_or((number, ""));
    let mut groups = whole.split(|letter| !is_digit(letter));
    let first = groups.next().unwrap_or_default();
    let can_lead = matches!(first.len(), 1..=3) && !first.starts_with('0');
    if !groups.all(|group| can_lead && group.len() == 3) || !fraction.chars().all(is_digit) {
        return Some(Loss::SpellingAssumed);
    }
    (fraction.trim_end_matches('0').len() > scale.unsigned_abs().into()).then_some(Loss::Digits)
}

fn is_digit(letter: char) -> bool {
    letter.is_ascii_digit()
}

fn is_bare_time(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let clock = text.strip_suffix("am").or_else(|| text.strip_suffix("pm")).unwrap_or(&text);
    let mut clock = clock.trim_start_matches('t').trim_ascii().bytes();
    clock.all(|byte| matches!(byte, b'0'..=b'9' | b':' | b'.'))
}

fn starts_with_date(text: &str) -> bool {
    let before_colon = text.trim_start_matches(['T', 't']).split_once(':');
    before_colon.is_some_and(|(start, _)| start.contains([' ', 'T', 't']))
}

/// Whether any number has a fraction that is no whole number of microseconds, or a year's of months.
fn has_finer_fraction(text: &str) -> bool {
    text.split('.').skip(1).any(|after_point| {
        let rest = after_point.trim_start_matches(is_digit);
        let digits = after_point[..after_point.len() - rest.len()].trim_end_matches('0');
        let unit = rest.trim_ascii_start().to_ascii_lowercase();
        let is_in = |names: &[&str]| names.iter().any(|name| unit.starts_with(name));
        match digits.len() {
            0 => false,
            _ if is_in(&["y"]) => !["25", "5", "75"].contains(&digits),
            _ if is_in(&["us", "micro"]) => true,
            length if is_in(&["ms", "millis"]) => length > MICROSECOND_DIGITS - 3,
            length => length > MICROSECOND_DIGITS,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn money_is_judged_by_the_servers_decimal_mark() {
        for (text, mark) in
            [("($1,234.50)", '.'), (".5", '.'), ("kr. 1.234,50", ','), ("1,250 €", ',')]
        {
            assert!(in_money(text, mark, 2).is_none(), "{text}");
        }
        for (text, mark) in
            [(".125", '.'), ("0,125", '.'), ("1.25", ','), ("1,255", ','), ("$", '.')]
        {
            assert!(in_money(text, mark, 2).is_some(), "{text}");
        }
    }
}
