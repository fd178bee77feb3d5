//! The type that holds a column's cells.

use batch_core::{Setting, connector::Use, schema::ColumnType};

use super::ColumnStats;
use crate::{
    schema::{
        class::{Class, Magnitude, Number, Orders, Precision},
        spelling::{DecimalMark, Marks, Spelling},
    },
    value::is_date_time,
};

impl ColumnStats {
    /// The type for a field that an expression uses: of those that suit, the one that fits most cells.
    pub(crate) fn best_for(&self, used: Use, spelling: &Spelling) -> ColumnType {
        let held = |kind| self.count(|class| holds(kind, class, spelling));
        let fractions = self.numbers(|n| magnitude(n, spelling.marks) != Some(Magnitude::Whole));
        let numbers = self.numbers(|_| true);
        let date_times = self.count(|class| matches!(class, Class::DateTime { .. }));
        let number =
            if numbers > 0 && fractions == 0 { ColumnType::INTEGER } else { ColumnType::DECIMAL };
        let moments = [ColumnType::INSTANT, ColumnType::TIMESTAMP, ColumnType::Date];
        let moment = moments.into_iter().max_by_key(|kind| held(*kind)).unwrap_or(ColumnType::Date);
        let is_plainly_whole =
            spelling.marks.is_none() && self.infer(spelling).0 == ColumnType::INTEGER;
        match used {
            Use::Spelling if is_plainly_whole => ColumnType::INTEGER,
            Use::Text | Use::Spelling => ColumnType::TEXT,
            Use::Boolean => ColumnType::Boolean,
            Use::NumberOrDateTime if date_times > numbers => moment,
            Use::Number | Use::NumberOrDateTime => number,
            Use::DateTime => moment,
        }
    }

    /// The narrowest type that loses nothing, and a note if it is text because of a few cells.
    pub(crate) fn infer(&self, spelling: &Spelling) -> (ColumnType, Option<String>) {
        let all = self.count(|_| true);
        let holds = |kind, class| match class {
            Class::Answer { pair, is_yes } => {
                let opposite = Class::Answer { pair, is_yes: !is_yes };
                holds(kind, class, spelling) && self.count(|other| other == opposite) > 0
            }
            Class::Number(Number { has_odd_sign: true, .. }) => {
                let is_amount = |n: Number| {
                    !n.has_odd_sign && magnitude(n, spelling.marks) == Some(Magnitude::Fraction)
                };
                holds(kind, class, spelling) && self.numbers(is_amount) > 0
            }
            _ => holds(kind, class, spelling),
        };
        let kinds = [
            ColumnType::INTEGER,
            ColumnType::DECIMAL,
            ColumnType::Boolean,
            ColumnType::Date,
            spelling.local_type(),
            ColumnType::INSTANT,
        ];
        let misses = kinds.map(|kind| (self.count(|class| !holds(kind, class)), kind));
        let (odd, kind) =
            misses.into_iter().min_by_key(|(odd, _)| *odd).unwrap_or((all, ColumnType::TEXT));
        if let Some(example) =
            self.grouped_code().filter(|_| odd == 0 && kind == ColumnType::INTEGER)
        {
            let note = format!(
                "its values are all as long as {example}, like codes; {} can make it an integer",
                Setting::Types
            );
            return (ColumnType::TEXT, Some(note));
        }
        let Some(first) = self.tallies.iter().find(|tally| !holds(kind, tally.class)) else {
            return (if all > 0 { kind } else { ColumnType::TEXT }, None);
        };
        let cell = format!("{} on line {}", first.example, first.line);
        let needs_order =
            |class| matches!(class, Class::DateTime { orders, .. } if orders != Orders::Fixed);
        let note = if self.numbers(|n| !n.is_code && !n.has_odd_sign) == all {
            let (decimal, thousands) = (Setting::DecimalMark, Setting::ThousandsMark);
            Some(format!("{cell} is ambiguous without {decimal} or {thousands}"))
        } else if self.count(needs_order) == all {
            Some(format!("{cell} is ambiguous without {}", Setting::DateFormat))
        } else {
            (odd * 4 <= all + 1)
                .then(|| format!("{odd} of {all} values would not fit {kind}, such as {cell}"))
        };
        (ColumnType::TEXT, note)
    }

    /// Whether `kind` holds every cell, leaving aside those that only an option can settle.
    pub(crate) fn is_held_by(&self, kind: ColumnType, spelling: &Spelling) -> bool {
        let needs_option = |class| match class {
            Class::Number(number) if matches!(kind, ColumnType::Boolean) => !number.is_code,
            Class::Number(number) => !number.is_code && magnitude(number, spelling.marks).is_none(),
            Class::DateTime { orders, precision } if is_date_time(kind) => {
                (orders != Orders::Fixed && spelling.order.is_none())
                    || (precision == Precision::Zoned) != matches!(kind, ColumnType::Instant { .. })
            }
            _ => false,
        };
        self.count(|class| !holds(kind, class, spelling) && !needs_option(class)) == 0
    }

    /// The first cell, if all cells look like the phone number `612 345 678`.
    pub(crate) fn grouped_code(&self) -> Option<&str> {
        let (shortest, longest) = self.lengths?;
        let example = &self.tallies.first()?.example;
        let is_code = shortest == longest
            && self.numbers(|number| number.is_plain) == 0
            && !example.contains([',', '-', '\\'])
            && example.bytes().filter(u8::is_ascii_digit).count() >= 9;
        is_code.then_some(example)
    }
}

fn holds(kind: ColumnType, class: Class, spelling: &Spelling) -> bool {
    match class {
        Class::Text => false,
        Class::Truth | Class::Answer { .. } => kind == ColumnType::Boolean,
        Class::Number(Number { is_code: true, .. }) => false,
        Class::Number(number) => match magnitude(number, spelling.marks) {
            Some(Magnitude::Whole) => kind == ColumnType::INTEGER || kind == ColumnType::DECIMAL,
            Some(Magnitude::Fraction) => kind == ColumnType::DECIMAL,
            None => false,
        },
        Class::DateTime { orders, precision } => {
            let is_read = match orders {
                Orders::Fixed => true,
                Orders::Same | Orders::Either => spelling.order.is_some(),
                Orders::Only(order) => spelling.order == Some(order),
            };
            is_read
                && match precision {
                    Precision::Day => kind == ColumnType::Date || kind == spelling.local_type(),
                    Precision::Local => kind == spelling.local_type(),
                    Precision::Zoned => kind == ColumnType::INSTANT,
                    Precision::TooFine => false,
                }
        }
    }
}

/// What a number is under these marks, if they read it.
pub(crate) fn magnitude(number: Number, marks: Option<Marks>) -> Option<Magnitude> {
    let Some(Marks { decimal, is_certain }) = marks else {
        return number.with_point.filter(|_| number.is_plain);
    };
    let (chosen, other) = match decimal {
        DecimalMark::Point => (number.with_point, number.with_comma),
        DecimalMark::Comma => (number.with_comma, number.with_point),
    };
    chosen.filter(|_| is_certain || other.is_none() || other == chosen)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{schema::Locale, value::Plain};

    /// The inferred type, and each cell as it is then read.
    fn infer(locale: Locale, cells: &[&str]) -> String {
        let mut survey = ColumnStats::default();
        cells
            .iter()
            .for_each(|cell| survey.observe(cell, Plain::parse(cell), 2, &Spelling::default()));
        let spelling = survey.spelling(&Spelling::default(), locale);
        let (kind, _) = survey.infer(&spelling);
        let values: Vec<_> =
            cells.iter().map(|cell| spelling.read(kind, cell).unwrap().to_string()).collect();
        format!("{kind}: {}", values.join(" "))
    }

    #[test]
    fn codes_stay_text() {
        for code in
            ["007", "+4917", "18446744073709551617", "NA", "1E5", "-0", "3.", "1e-320", "1e+400"]
        {
            assert_eq!(infer(Locale::Points, &["7", code]), format!("text: 7 {code}"));
        }
        assert_eq!(infer(Locale::Points, &["NO", "NO"]), "text: NO NO");
        assert_eq!(infer(Locale::Points, &[]), "text: ");
        for codes in [["612 345 678", "699 000 111"], ["192.168.100.200", "10.100.200.250"]] {
            assert_eq!(infer(Locale::Unknown, &codes), format!("text: {}", codes.join(" ")));
        }
        assert_eq!(infer(Locale::Unknown, &["612 345 678", "9 000"]), "integer: 612345678 9000");
    }

    #[test]
    fn the_whole_column_settles_its_marks() {
        assert_eq!(infer(Locale::Points, &["1,250", "3.5"]), "decimal: 1250 3.5");
        assert_eq!(infer(Locale::Points, &["1,250", "1,000,000"]), "integer: 1250 1000000");
        assert_eq!(infer(Locale::Points, &["1.250", "1e-3"]), "decimal: 1.250 0.001");
        assert_eq!(infer(Locale::Unknown, &["1.250", "3,5"]), "decimal: 1250 3.5");
        assert_eq!(infer(Locale::Unknown, &["1 250", "3"]), "integer: 1250 3");
    }

    #[test]
    fn an_ambiguous_column_stays_text() {
        assert_eq!(infer(Locale::Points, &["1,250", "8"]), "text: 1,250 8");
        assert_eq!(infer(Locale::Points, &["2,4", "2"]), "text: 2,4 2");
        assert_eq!(infer(Locale::Unknown, &["1.250", "8"]), "text: 1.250 8");
        assert_eq!(infer(Locale::Points, &["03/04/2026"]), "text: 03/04/2026");
        assert_eq!(
            infer(Locale::Points, &["13/04/2026", "04/13/2026"]),
            "text: 13/04/2026 04/13/2026"
        );
    }

    #[test]
    fn dates_and_booleans_are_recognised() {
        assert_eq!(
            infer(Locale::Points, &["03/04/2026", "3/14/2026"]),
            "date: 2026-03-04 2026-03-14"
        );
        assert_eq!(
            infer(Locale::Points, &["2026-03-04", "2026-03-04T10:00"]),
            "timestamp: 2026-03-04 00:00:00 2026-03-04 10:00:00"
        );
        assert_eq!(
            infer(Locale::Points, &["2026-03-04T10:00Z", "2026-03-04T10:00"]),
            "text: 2026-03-04T10:00Z 2026-03-04T10:00"
        );
        assert_eq!(infer(Locale::Points, &["Yes", "no", "TRUE"]), "boolean: true false true");
        assert_eq!(infer(Locale::Points, &["Y", "n"]), "boolean: true false");
        assert_eq!(infer(Locale::Points, &["t", "f"]), "boolean: true false");
        assert_eq!(infer(Locale::Points, &["T", "N"]), "text: T N");
    }
}
