//! Comparing a record's values with stored ones, which in SQLite may be of any type or spelling.

use batch_core::schema::{ColumnType, Fold};

use super::TableColumn;
use crate::{Cell, Decimal, fit};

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
    is_plainly_same || is_same_converted(column, stored, new)
}

fn is_same_converted(column: &TableColumn, stored: &Cell<'_>, new: &Cell<'_>) -> bool {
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
