//! Comparing a record's values with stored ones, which in SQLite may be of any type or spelling.

use std::cmp::Ordering;

use batch_core::schema::{ColumnType, Fold};

use super::table::TableColumn;
use crate::{Cell, Decimal, fit, value::Digits};

/// The value in the form of its column's kind, or as it is if it has no such form.
#[inline]
pub(crate) fn as_kind<'a>(kind: ColumnType, cell: &'a Cell<'_>) -> Cell<'a> {
    match fit(kind, cell.borrowed()) {
        Ok(fitted) if !fitted.is_null() => fitted,
        _ => cell.borrowed(),
    }
}

/// The float that is nearest to a decimal.
#[inline]
pub(crate) fn nearest_float(decimal: Decimal) -> f64 {
    // Both are exact as floats, so the division rounds once.
    if decimal.units.unsigned_abs() < 1 << 53 && decimal.scale <= 18 {
        return decimal.units as f64 / 10_u64.pow(decimal.scale.into()) as f64;
    }
    Cell::Decimal(decimal).to_string().parse().unwrap_or(f64::NAN)
}

#[inline(always)]
pub(crate) fn is_same(column: &TableColumn, stored: &Cell<'_>, new: &Cell<'_>) -> bool {
    let is_plainly_same = match (stored, new) {
        (Cell::Text(stored), Cell::Text(new)) => stored == new,
        (Cell::Float(stored), Cell::Decimal(new)) => return *stored == nearest_float(*new),
        (Cell::Integer(stored), Cell::Boolean(new)) => return *stored == i64::from(*new),
        _ => stored.is_same(new),
    };
    is_plainly_same || is_same_respelt(column, stored, new)
}

fn is_same_respelt(column: &TableColumn, stored: &Cell<'_>, new: &Cell<'_>) -> bool {
    if stored.is_null() || new.is_null() {
        return false;
    }
    match (column.kind, stored, new) {
        (_, Cell::Text(stored), Cell::Text(new)) if column.fold == Fold::TrailingSpaces => {
            stored.trim_end_matches(' ') == new.trim_end_matches(' ')
        }
        (ColumnType::Any, ..) => stored.to_string() == new.to_string(),
        (kind, ..) => as_kind(kind, stored).is_same(&as_kind(kind, new)),
    }
}

/// How `new` stands to `stored` in time or size; nothing if that cannot be told. NULL comes first.
pub(crate) fn order(stored: &Cell<'_>, new: &Cell<'_>) -> Option<Ordering> {
    if stored.is_null() || new.is_null() {
        return Some(stored.is_null().cmp(&new.is_null()));
    }
    // Text is compared by what it says: by its bytes, 9 would come after 10.
    let kinds = [ColumnType::DECIMAL, ColumnType::TIMESTAMP, ColumnType::INSTANT];
    let fitted = |kind| Some((fit(kind, new.borrowed()).ok()?, fit(kind, stored.borrowed()).ok()?));
    match kinds.into_iter().find_map(fitted).unwrap_or((new.borrowed(), stored.borrowed())) {
        (Cell::Integer(new), Cell::Integer(stored))
        | (Cell::Timestamp(new), Cell::Timestamp(stored))
        | (Cell::Instant(new), Cell::Instant(stored)) => Some(new.cmp(&stored)),
        (Cell::Date(new), Cell::Date(stored)) => Some(new.cmp(&stored)),
        (new, stored) => Some(order_digits(&Digits::of(&new)?, &Digits::of(&stored)?)),
    }
}

fn order_digits(one: &Digits, another: &Digits) -> Ordering {
    let sign = |it: &Digits| if it.negative { -1 } else { i8::from(!it.digits.is_empty()) };
    let by_size = (one.magnitude(), &one.digits).cmp(&(another.magnitude(), &another.digits));
    sign(one).cmp(&sign(another)).then(if one.negative { by_size.reverse() } else { by_size })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_ordered_by_what_it_says() {
        let rising: [&[&str]; 3] = [
            &["-10", "-9.5", "0", "0.05", "9", "10", "1e30"],
            &["2026-01-02", "2026-01-02T09:00", "2026-01-02 10:00:00"],
            &["2026-01-02T12:00+05:00", "2026-01-02T08:00Z"],
        ];
        for pair in rising.iter().flat_map(|texts| texts.windows(2)) {
            let (earlier, later) = (Cell::text(pair[0]), Cell::text(pair[1]));
            assert_eq!(order(&earlier, &later), Some(Ordering::Greater), "{pair:?}");
            assert_eq!(order(&later, &earlier), Some(Ordering::Less), "{pair:?}");
        }
        assert_eq!(order(&Cell::Null, &Cell::Integer(1)), Some(Ordering::Greater));
        assert_eq!(order(&Cell::Integer(1), &Cell::Null), Some(Ordering::Less));
        assert_eq!(order(&Cell::text("v9"), &Cell::text("v10")), None);
    }
}
