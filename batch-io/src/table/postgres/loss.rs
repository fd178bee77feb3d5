//! What the server would drop from a value that it reads, without saying so.

use batch_core::ColumnType;

use super::{types::Type, wire::Wire};
use crate::{Cell, Misfit, fit};

const TIME: u32 = 1083;
const INTERVAL: u32 = 1186;
const TIMETZ: u32 = 1266;
/// The ids of a range and of its multirange.
const TIMESTAMP_RANGES: [u32; 2] = [3908, 4533];
const TIMESTAMPTZ_RANGES: [u32; 2] = [3910, 4534];
const DATE_RANGES: [u32; 2] = [3912, 4535];
/// The digits of a second's fraction that the server keeps.
const MICROSECOND_DIGITS: usize = 6;

#[derive(Clone, Copy)]
pub(super) enum Loss {
    Digits,
    Zone,
    AllButTime,
}

impl Loss {
    /// It follows the value in a sentence.
    pub(super) fn cause(self, declared: &str) -> String {
        match self {
            Self::Digits => format!("would be rounded or cut to fit {declared}"),
            Self::Zone => format!("has a time zone, which {declared} would drop"),
            Self::AllButTime => {
                format!("is not just a time of day, which is all that {declared} keeps")
            }
        }
    }
}

/// What cannot be read at all is left for the server to refuse.
pub(super) fn in_value(of: &Type, text: &str) -> Option<Loss> {
    match of.element {
        Some(element) if can_lose(element.oid) => {
            let after_bounds = text.find('{').map_or(text, |start| &text[start..]);
            in_items(element.oid, after_bounds, "{},")
        }
        Some(_) => None,
        None => in_item(of.oid, text),
    }
}

fn can_lose(oid: u32) -> bool {
    matches!(oid, TIME | TIMETZ | INTERVAL) || bound_of(oid).is_some() || lossy_kind(oid).is_some()
}

fn in_item(oid: u32, spaced: &str) -> Option<Loss> {
    let text = spaced.trim_ascii();
    match (oid, bound_of(oid)) {
        (TIME, _) if !is_bare_time(text) => Some(Loss::AllButTime),
        (TIMETZ, _) if starts_with_date(text) => Some(Loss::AllButTime),
        (TIME | TIMETZ | INTERVAL, _) => has_finer_fraction(text).then_some(Loss::Digits),
        (_, Some(bound)) => in_items(bound as u32, text, "{}[](),"),
        (_, None) => match fit(lossy_kind(oid)?, Cell::text(text)) {
            Err(Misfit::Rounded) => Some(Loss::Digits),
            Err(Misfit::HasZone) => Some(Loss::Zone),
            _ => None,
        },
    }
}

/// Looks at what stands between the `marks` of an array's or a range's literal.
fn in_items(oid: u32, literal: &str, marks: &str) -> Option<Loss> {
    let mut is_quoted = false;
    let items = literal.split(|letter| {
        is_quoted ^= letter == '"';
        !is_quoted && marks.contains(letter)
    });
    let items = items.map(|item| item.trim_ascii().replace(['"', '\\'], ""));
    let mut values = items.filter(|item| !item.is_empty() && !item.eq_ignore_ascii_case("null"));
    values.find_map(|item| in_item(oid, &item))
}

fn bound_of(range: u32) -> Option<Wire> {
    let ranges = [
        (TIMESTAMP_RANGES, Wire::Timestamp),
        (TIMESTAMPTZ_RANGES, Wire::Timestamptz),
        (DATE_RANGES, Wire::Date),
    ];
    ranges.into_iter().find_map(|(ids, bound)| ids.contains(&range).then_some(bound))
}

/// The kind of a type that we can read too, and that the server rounds or cuts a value for.
fn lossy_kind(oid: u32) -> Option<ColumnType> {
    match Wire::of(oid)? {
        Wire::Float4 => Some(ColumnType::Float { bits: 32 }),
        Wire::Float8 => Some(ColumnType::FLOAT),
        Wire::Date => Some(ColumnType::Date),
        Wire::Timestamp => Some(ColumnType::TIMESTAMP),
        Wire::Timestamptz => Some(ColumnType::INSTANT),
        _ => None,
    }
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
        let rest = after_point.trim_start_matches(|letter: char| letter.is_ascii_digit());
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
