//! The spelling that a column's cells prove.

use super::{ColumnStats, Tally, infer::magnitude};
use crate::{
    schema::{
        class::{Class, Number, Orders},
        spelling::{DecimalMark, Marks, Spelling},
    },
    value::DateOrder,
};

/// What a file's format says about decimal marks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Locale {
    /// A point is the decimal mark unless the column contradicts it, as in a comma-separated file.
    Points,
    /// Only the column's values can tell.
    Unknown,
}

impl ColumnStats {
    /// Fills in what the options leave open, as far as the cells settle it.
    pub(crate) fn spelling(&self, declared: &Spelling, locale: Locale) -> Spelling {
        Spelling {
            marks: declared.marks.or_else(|| self.marks(locale)),
            order: declared.order.or_else(|| self.order()),
            currency: declared.currency.or(self.currency),
            ..declared.clone()
        }
    }

    fn marks(&self, locale: Locale) -> Option<Marks> {
        let is_open = |n: Number| {
            n.with_point.is_some() && n.with_comma.is_some() && n.with_point != n.with_comma
        };
        let open_points = self.numbers(|n| is_open(n) && n.is_plain);
        let open_commas = self.numbers(|n| is_open(n) && !n.is_plain);
        let commas = self.numbers(|n| n.with_point.is_none());
        let sure_points = self.numbers(|n| n.with_comma.is_none());
        if locale == Locale::Points && commas > 0 && sure_points == 0 && open_points > 0 {
            return Some(Marks { decimal: DecimalMark::Point, is_certain: false });
        }
        let points = sure_points + if locale == Locale::Points { open_points } else { 0 };
        let is_certain = (points == 0) != (commas == 0) || open_points + open_commas == 0;
        let is_plain = self.numbers(|n| !n.is_plain && n.with_point.is_some()) == 0;
        if locale != Locale::Points && commas > points {
            Some(Marks { decimal: DecimalMark::Comma, is_certain })
        } else if (is_plain && is_certain)
            || (locale == Locale::Points && (points == 0 || commas > 0) && open_commas + commas > 0)
        {
            None
        } else {
            Some(Marks { decimal: DecimalMark::Point, is_certain })
        }
    }

    /// The decimal mark that gives some of its cells their value under this spelling, with such a cell.
    pub(crate) fn decimal_mark_in_use(&self, spelling: &Spelling) -> Option<(DecimalMark, &Tally)> {
        let depends_on_mark = |tally: &&Tally| match tally.class {
            Class::Number(number) => {
                number.with_point != number.with_comma
                    && !number.is_code
                    && magnitude(number, spelling.marks).is_some()
            }
            _ => false,
        };
        let mark = spelling.marks.map_or(DecimalMark::Point, |marks| marks.decimal);
        Some((mark, self.tallies.iter().find(depends_on_mark)?))
    }

    /// The order of day and month that its cells prove, with a cell that does.
    pub(crate) fn proven_order(&self) -> Option<(DateOrder, &Tally)> {
        let order = self.order()?;
        let proves = |tally: &&Tally| matches!(tally.class, Class::DateTime { orders, .. } if orders == Orders::Only(order));
        Some((order, self.tallies.iter().find(proves)?))
    }

    /// A cell that this spelling cannot read, because it has two meanings.
    pub(crate) fn ambiguous_cell(&self, spelling: &Spelling) -> Option<&Tally> {
        self.tallies.iter().find(|tally| match tally.class {
            Class::Number(number) => magnitude(number, spelling.marks).is_none(),
            Class::DateTime { orders, .. } => orders != Orders::Fixed && spelling.order.is_none(),
            Class::Text | Class::Truth | Class::Answer { .. } => false,
        })
    }

    fn order(&self) -> Option<DateOrder> {
        let with = |wanted| {
            self.count(|class| matches!(class, Class::DateTime { orders, .. } if orders == wanted))
        };
        let [day_first, month_first] =
            [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| with(Orders::Only(order)));
        match (day_first, month_first) {
            (0, 0) if with(Orders::Either) == 0 && with(Orders::Same) > 0 => {
                Some(DateOrder::DayFirst)
            }
            (1.., 0) => Some(DateOrder::DayFirst),
            (0, 1..) => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }
}
