//! Reading a value as another type. Nothing is rounded or cut on the way.

use batch_core::schema::ColumnType;

use super::{Type, node::Evaluated};
use crate::{
    Cell, Misfit, fit,
    value::{MICROS_PER_DAY, quoted},
};

/// The value as a member of a family of types.
pub(super) fn convert(cell: Cell<'_>, family: Type) -> Evaluated<'_> {
    let kinds: &[ColumnType] = match (family, &cell) {
        (Type::DateTime, Cell::Date(_) | Cell::Timestamp(_) | Cell::Instant(_)) => return Ok(cell),
        (Type::DateTime, Cell::Text(text)) if text.contains(':') => {
            &[ColumnType::TIMESTAMP, ColumnType::INSTANT]
        }
        (Type::DateTime, _) => &[ColumnType::Date],
        (Type::Number, _) => &[ColumnType::DECIMAL],
        (Type::Boolean, _) => &[ColumnType::Boolean],
        _ => return Ok(fit(ColumnType::TEXT, cell).unwrap_or(Cell::Null)),
    };
    let fitted =
        kinds.iter().find_map(|kind| fit(*kind, cell.clone()).ok().filter(Cell::is_finite));
    fitted.ok_or_else(|| format!("{} is not {family}", quoted(&cell.to_string())))
}

/// CAST. Only a timestamp that is cast to a date loses anything: its time of day.
pub(super) fn cast(cell: Cell<'_>, kind: ColumnType) -> Evaluated<'_> {
    let is_moment = Type::of_column(kind).family() == Type::DateTime;
    let cell = match cell {
        // A date such as 20260131, in a column of integers.
        number if is_moment && number.is_number() => {
            convert(Cell::Text(number.to_string().into()), Type::DateTime)?
        }
        other if is_moment && !other.is_null() => convert(other, Type::DateTime)?,
        other => other,
    };
    match (kind, &cell) {
        (ColumnType::Date, Cell::Timestamp(micros) | Cell::Instant(micros)) if cell.is_finite() => {
            Ok(Cell::Date(micros.div_euclid(MICROS_PER_DAY) as i32))
        }
        (ColumnType::Timestamp { .. }, Cell::Instant(micros)) => Ok(Cell::Timestamp(*micros)),
        _ => fit(kind, cell.clone()).map_err(|misfit| match misfit {
            Misfit::NoZone => format!("{cell} has no time zone; name one with AT TIME ZONE"),
            Misfit::Rounded => {
                format!("{cell} would be rounded to fit {kind}; say how with round()")
            }
            _ => misfit.cause(&cell.to_string(), kind),
        }),
    }
}
