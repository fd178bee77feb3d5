//! What all the cells of a column say about its spelling and its type.

use batch_core::{ColumnType, Use};

use super::{
    class::{Class, FAMILIES, Magnitude, Number, Orders, Precision, classify, family, is_whole},
    spelling::{DecimalMark, Marks, Spelling},
};
use crate::value::{DateOrder, Plain, quoted};

/// After so many cells of plain text, a column needs no closer look in this block.
const ENOUGH_TEXT: u64 = 200;

/// The cells of one column, counted by class.
#[derive(Debug, Clone, Default)]
pub(super) struct Survey {
    tallies: Vec<Tally>,
    digits: u16,
    /// Whether any cell is more than digits with a fraction of zeros.
    has_fractions: bool,
    /// For each family of plain cells, its tally.
    families: [Option<u8>; FAMILIES],
}

#[derive(Debug, Clone)]
struct Tally {
    class: Class,
    cells: u64,
    /// The first such cell.
    line: u64,
    example: String,
}

/// What the file as a whole says about decimal marks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Locale {
    /// Its format has decimal points, as a comma-separated file does.
    Points,
    /// It could have either, but some of its columns prove points and none proves commas.
    ProbablyPoints,
    Unknown,
}

impl Survey {
    /// Counts a cell. `plain` is what it plainly is, if that is known already.
    #[inline(always)]
    pub(super) fn observe(
        &mut self,
        text: &str,
        plain: Option<Plain>,
        line: u64,
        declared: &Spelling,
    ) {
        self.has_fractions =
            self.has_fractions || !(matches!(plain, Some(Plain::Integer(_))) || is_whole(text));
        let family = plain.filter(|_| declared.format.is_none()).and_then(family);
        match family.and_then(|family| self.families[family]) {
            Some(tally) => self.tallies[usize::from(tally)].cells += 1,
            None if self.is_text() => self.tallies[0].cells += 1,
            None => {
                let tally = self.look_closely(text.trim_ascii(), line, declared);
                family.inspect(|family| self.families[*family] = tally);
            }
        }
    }

    /// Says which tally the cell went to, unless it is blank.
    fn look_closely(&mut self, text: &str, line: u64, declared: &Spelling) -> Option<u8> {
        let class = (!text.is_empty()).then(|| classify(text, declared, &mut self.digits))?;
        let at = self.tallies.iter().position(|tally| tally.class == class).unwrap_or_else(|| {
            self.tallies.push(Tally { class, cells: 0, line, example: quoted(text) });
            self.tallies.len() - 1
        });
        self.tallies[at].cells += 1;
        u8::try_from(at).ok()
    }

    #[inline(always)]
    fn is_text(&self) -> bool {
        matches!(self.tallies[..], [Tally { class: Class::Text, cells: ENOUGH_TEXT.., .. }])
    }

    /// Adds the survey of a later block.
    pub(super) fn absorb(&mut self, later: Self) {
        self.digits = self.digits.max(later.digits);
        self.has_fractions |= later.has_fractions;
        for tally in later.tallies {
            match self.tallies.iter_mut().find(|own| own.class == tally.class) {
                Some(own) => own.cells += tally.cells,
                None => self.tallies.push(tally),
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tallies.is_empty()
    }

    /// Whether its cells are all like `7` or `7.0`.
    pub(super) fn is_whole(&self) -> bool {
        !self.has_fractions
    }

    /// An upper bound on the significant digits of its numbers.
    pub(super) fn digits(&self) -> u16 {
        self.digits
    }

    fn count(&self, matches: impl Fn(Class) -> bool) -> u64 {
        self.tallies.iter().filter(|tally| matches(tally.class)).map(|tally| tally.cells).sum()
    }

    fn numbers(&self, matches: impl Fn(Number) -> bool) -> u64 {
        self.count(|class| matches!(class, Class::Number(number) if matches(number)))
    }

    /// The decimal mark that a column of nothing but numbers proves.
    pub(super) fn proven_mark(&self) -> Option<DecimalMark> {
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

    /// Fills in what the options leave open, as far as the cells settle it.
    pub(super) fn spelling(&self, declared: &Spelling, locale: Locale) -> Spelling {
        Spelling {
            marks: declared.marks.or_else(|| self.marks(locale)),
            order: declared.order.or_else(|| self.order()),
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
        let points = self.numbers(|n| n.with_comma.is_none())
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

    /// The type for a field that is put to some use: the one of its family that holds most cells.
    pub(super) fn best_for(&self, used: Use, spelling: &Spelling) -> ColumnType {
        let held = |kind| self.count(|class| holds(kind, class, spelling));
        let fractions = self.numbers(|n| magnitude(n, spelling.marks) != Some(Magnitude::Whole));
        let numbers = self.numbers(|_| true);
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
            Use::NumberOrMoment
                if self.count(|it| matches!(it, Class::Moment { .. })) > numbers =>
            {
                moment
            }
            Use::Number | Use::NumberOrMoment => number,
            Use::Moment => moment,
        }
    }

    /// The narrowest type that loses nothing, and a note if it is text because of a few cells.
    pub(super) fn infer(&self, spelling: &Spelling) -> (ColumnType, Option<String>) {
        let all = self.count(|_| true);
        let holds = |kind, class| match class {
            Class::Answer { pair, is_yes } => {
                let opposite = Class::Answer { pair, is_yes: !is_yes };
                holds(kind, class, spelling) && self.count(|other| other == opposite) > 0
            }
            _ => holds(kind, class, spelling),
        };
        let local =
            if spelling.zone.is_some() { ColumnType::INSTANT } else { ColumnType::TIMESTAMP };
        let kinds = [
            ColumnType::INTEGER,
            ColumnType::DECIMAL,
            ColumnType::Boolean,
            ColumnType::Date,
            local,
            ColumnType::INSTANT,
        ];
        let misses = kinds.map(|kind| (self.count(|class| !holds(kind, class)), kind));
        let (odd, kind) =
            misses.into_iter().min_by_key(|(odd, _)| *odd).unwrap_or((all, ColumnType::TEXT));
        let Some(first) = self.tallies.iter().find(|tally| !holds(kind, tally.class)) else {
            return (if all > 0 { kind } else { ColumnType::TEXT }, None);
        };
        let (example, line) = (&first.example, first.line);
        let note = if self.numbers(|n| !n.is_code) == all {
            Some(format!(
                "{example} on line {line} is ambiguous without --decimal-mark or --thousands-mark"
            ))
        } else if self
            .count(|class| matches!(class, Class::Moment { orders, .. } if orders != Orders::Fixed))
            == all
        {
            Some(format!("{example} on line {line} is ambiguous without --date-format"))
        } else {
            (odd * 4 <= all + 1).then(|| {
                format!(
                    "{odd} of {all} values would not fit {kind}, such as {example} on line {line}"
                )
            })
        };
        (ColumnType::TEXT, note)
    }
}

fn holds(kind: ColumnType, class: Class, spelling: &Spelling) -> bool {
    match class {
        Class::Text => false,
        Class::Truth | Class::Answer { .. } => kind == ColumnType::Boolean,
        Class::Number(number) => {
            match magnitude(number, spelling.marks).filter(|_| !number.is_code) {
                Some(Magnitude::Whole) => {
                    kind == ColumnType::INTEGER || kind == ColumnType::DECIMAL
                }
                Some(Magnitude::Fraction) => kind == ColumnType::DECIMAL,
                None => false,
            }
        }
        Class::Moment { orders, precision } => {
            let is_read = match orders {
                Orders::Fixed => true,
                Orders::Same | Orders::Either => spelling.order.is_some(),
                Orders::Only(order) => spelling.order == Some(order),
            };
            let local =
                if spelling.zone.is_some() { ColumnType::INSTANT } else { ColumnType::TIMESTAMP };
            is_read
                && match precision {
                    Precision::Day => kind == ColumnType::Date || kind == local,
                    Precision::Local => kind == local,
                    Precision::Zoned => kind == ColumnType::INSTANT,
                    Precision::TooFine => false,
                }
        }
    }
}

/// What a number is under these marks, if they read it.
fn magnitude(number: Number, marks: Option<Marks>) -> Option<Magnitude> {
    let Some(Marks { decimal, is_certain }) = marks else {
        return number.with_point.filter(|_| number.is_plain);
    };
    let (own, other) = match decimal {
        DecimalMark::Point => (number.with_point, number.with_comma),
        DecimalMark::Comma => (number.with_comma, number.with_point),
    };
    own.filter(|_| is_certain || other.is_none() || other == own)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The inferred type, and each cell as it is then read.
    fn infer(locale: Locale, cells: &[&str]) -> String {
        let mut survey = Survey::default();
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
    }

    #[test]
    fn the_whole_column_settles_its_marks() {
        assert_eq!(infer(Locale::Points, &["1,250", "3.5"]), "decimal: 1250 3.5");
        assert_eq!(infer(Locale::Points, &["1,250", "1,000,000"]), "integer: 1250 1000000");
        assert_eq!(infer(Locale::Points, &["1.250", "1e-3"]), "decimal: 1.250 0.001");
        assert_eq!(infer(Locale::Unknown, &["1.250", "3,5"]), "decimal: 1250 3.5");
        assert_eq!(infer(Locale::Unknown, &["1 250", "3"]), "integer: 1250 3");
        assert_eq!(infer(Locale::ProbablyPoints, &["1.250"]), "decimal: 1.250");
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
