//! The spelling that a column's cells prove.

use super::Survey;
use crate::{
    pin::{
        class::{Class, Number, Orders},
        spelling::{DecimalMark, Marks, Spelling},
    },
    value::DateOrder,
};

/// What the file as a whole says about decimal marks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::pin) enum Locale {
    /// Its format has decimal points, as a comma-separated file does.
    Points,
    /// As that, but some of its amounts prove commas and none proves points.
    DoubtedPoints,
    /// It could have either, but some of its columns prove points and none proves commas.
    ProbablyPoints,
    Unknown,
}

impl Survey {
    /// The decimal mark that a column of nothing but numbers proves.
    pub(in crate::pin) fn proven_mark(&self) -> Option<DecimalMark> {
        let all = self.count(|_| true);
        match (
            self.numbers(|n| n.with_point.is_some()) == all,
            self.numbers(|n| n.with_comma.is_some()) == all,
        ) {
            (true, false) => Some(DecimalMark::Point),
            (false, true) => Some(DecimalMark::Comma),
            _ => None,
        }
    }

    /// Whether it proves a decimal comma by amounts, and not by lists like `1,2` or codes of one length.
    pub(in crate::pin) fn has_comma_amounts(&self) -> bool {
        let fractions = || self.tallies.iter().filter_map(|it| it.example.rsplit_once(','));
        let has_cents = fractions().any(|(_, digits)| digits.trim_end_matches('"').len() == 2);
        let varies = self.lengths.is_some_and(|(shortest, longest)| shortest < longest);
        self.proven_mark() == Some(DecimalMark::Comma)
            && (has_cents || (varies && fractions().next().is_none()))
    }

    /// Fills in what the options leave open, as far as the cells settle it.
    pub(in crate::pin) fn spelling(&self, declared: &Spelling, locale: Locale) -> Spelling {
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
        let is_doubted =
            locale == Locale::DoubtedPoints || (locale == Locale::Points && commas > 0);
        if is_doubted && sure_points == 0 && open_points > 0 {
            return Some(Marks { decimal: DecimalMark::Point, is_certain: false });
        }
        let locale = if is_doubted { Locale::Points } else { locale };
        let points = sure_points
            + if locale == Locale::Points || (locale == Locale::ProbablyPoints && commas == 0) {
                open_points
            } else {
                0
            };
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

    fn order(&self) -> Option<DateOrder> {
        let with = |wanted| {
            self.count(|class| matches!(class, Class::Moment { orders, .. } if orders == wanted))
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
