//! The model of a table's profile: which flags a file needs, given the loads before it.

use std::collections::BTreeSet;

use super::{
    choices::Choice::*,
    delivery::{Column, Delivery},
};

#[derive(Debug, Clone, Default)]
pub(super) struct Profile {
    decimal_marks: BTreeSet<&'static str>,
    date_formats: BTreeSet<&'static str>,
    /// The decimal marks of the column `units`, which has one only in files with fractions.
    marks_of_units: BTreeSet<&'static str>,
    /// Whether a load has had the field `qty` for the column `units`.
    has_seen_rename: bool,
    pub(super) is_widened: bool,
}

/// A flag for a load.
pub(super) struct Flag {
    pub(super) words: String,
    /// Whether the load must be refused without it.
    pub(super) is_required: bool,
}

impl Profile {
    pub(super) fn flags(&self, delivery: &Delivery, columns: &[Column]) -> Vec<Flag> {
        let (choices, mut flags) = (&delivery.choices, Vec::new());
        let mut add = |words: String, is_required| flags.push(Flag { words, is_required });
        let is_new_to_units = !self.marks_of_units.contains(decimal_mark(delivery));
        let marks =
            match choices.has(Fractions) && is_new_to_units && !self.marks_of_units.is_empty() {
                true => &self.marks_of_units,
                false => &self.decimal_marks,
            };
        for (flag, known, spelling) in [
            ("--decimal-mark", marks, Some(decimal_mark(delivery))),
            ("--date-format", &self.date_formats, date_format(delivery)),
        ] {
            // Until a killed load is restarted, other loads may give the column its first spelling.
            if let Some(spelling) = spelling.filter(|it| !known.contains(it))
                && (!known.is_empty() || choices.has_any(&[Killed, Atomic, Replace]))
            {
                add(format!("{flag} {spelling}"), !known.is_empty());
            }
        }
        if choices.has(RenamedField)
            && (!self.has_seen_rename || choices.has_any(&[Killed, Atomic, Replace]))
        {
            add("--rename qty=units".into(), !self.has_seen_rename);
        }
        if choices.has(NewField) && !columns.contains(&"note") {
            add("--add-columns".into(), true);
        }
        if choices.has(Fractions) && !self.is_widened {
            add("--widen".into(), true);
        }
        flags
    }

    /// Notes a load's first commit.
    pub(super) fn learn(&mut self, delivery: &Delivery) {
        self.decimal_marks.insert(decimal_mark(delivery));
        self.date_formats.extend(date_format(delivery));
        self.marks_of_units.extend(delivery.choices.has(Fractions).then(|| decimal_mark(delivery)));
        self.has_seen_rename |= delivery.choices.has(RenamedField);
        self.is_widened |= delivery.choices.has(Fractions);
    }
}

fn decimal_mark(delivery: &Delivery) -> &'static str {
    if delivery.choices.has(DayFirst) { "," } else { "." }
}

/// ISO dates have no order of day and month to contradict.
fn date_format(delivery: &Delivery) -> Option<&'static str> {
    let day_first = delivery.choices.has(DayFirst).then_some("%d/%m/%Y");
    day_first.or(delivery.choices.has(MonthFirst).then_some("%m/%d/%Y"))
}
