//! The order of values, for expressions and for tables alike.

use std::cmp::Ordering;

use batch_core::schema::ColumnType;

use super::{Cell, Decimal, Digits, fit};

/// The types that text is read as before it is ordered. The first that fits decides.
pub(crate) const ORDERED_TYPES: [ColumnType; 3] =
    [ColumnType::DECIMAL, ColumnType::TIMESTAMP, ColumnType::INSTANT];

/// The order of two numbers, two dates or timestamps, or two other values of one type. Text is in
/// the order of its code points. Any other pair has no order, and neither has NULL or NaN.
#[inline]
pub(crate) fn order(left: &Cell<'_>, right: &Cell<'_>) -> Option<Ordering> {
    match (left, right) {
        (Cell::Integer(left), Cell::Integer(right)) => Some(left.cmp(right)),
        (Cell::Text(left), Cell::Text(right)) => Some(left.cmp(right)),
        (Cell::Boolean(left), Cell::Boolean(right)) => Some(left.cmp(right)),
        (Cell::Bytes(left), Cell::Bytes(right)) => Some(left.cmp(right)),
        _ if left.is_number() && right.is_number() => order_short_numbers(left, right)
            .or_else(|| Some(Digits::of(left)?.cmp(&Digits::of(right)?))),
        _ => Some(left.micros()?.cmp(&right.micros()?)),
    }
}

#[inline]
fn order_short_numbers(left: &Cell<'_>, right: &Cell<'_>) -> Option<Ordering> {
    let (left, right) = (left.short_decimal()?, right.short_decimal()?);
    let units = |of: Decimal, other: Decimal| {
        let factor = 10_i64.checked_pow(other.scale.saturating_sub(of.scale).into())?;
        Some(i128::from(of.units) * i128::from(factor))
    };
    Some(units(left, right)?.cmp(&units(right, left)?))
}

/// Like [`order`], but text counts as the number or time that it spells, so `9` comes before `10`.
/// Other text has no order. NULL comes first.
pub(crate) fn order_by_meaning(left: &Cell<'_>, right: &Cell<'_>) -> Option<Ordering> {
    let as_type =
        |kind| Some((fit(kind, left.borrowed()).ok()?, fit(kind, right.borrowed()).ok()?));
    match (left, right) {
        (Cell::Null, _) | (_, Cell::Null) => Some(right.is_null().cmp(&left.is_null())),
        (Cell::Date(left), Cell::Date(right)) => Some(left.cmp(right)),
        _ => ORDERED_TYPES.into_iter().find_map(as_type).and_then(|(a, b)| order(&a, &b)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_ordered_by_what_it_says() {
        let rising: [&[&str]; 3] = [
            &["-1e30", "-10", "-9.5", "0", "1e-30", "0.05", "9", "10", "1e30"],
            &["2026-01-02", "2026-01-02T09:00", "2026-01-02 10:00:00"],
            &["2026-01-02T12:00+05:00", "2026-01-02T08:00Z"],
        ];
        for pair in rising.iter().flat_map(|texts| texts.windows(2)) {
            let (earlier, later) = (Cell::text(pair[0]), Cell::text(pair[1]));
            assert_eq!(order_by_meaning(&later, &earlier), Some(Ordering::Greater), "{pair:?}");
            assert_eq!(order_by_meaning(&earlier, &later), Some(Ordering::Less), "{pair:?}");
        }
        assert_eq!(order_by_meaning(&Cell::Integer(1), &Cell::Null), Some(Ordering::Greater));
        assert_eq!(order_by_meaning(&Cell::Null, &Cell::Integer(1)), Some(Ordering::Less));
        assert_eq!(order_by_meaning(&Cell::text("v10"), &Cell::text("v9")), None);
    }
}
