//! A schedule's records, and what one undisturbed run makes of them. None of the product's code
//! has a part in this.

use std::collections::{BTreeMap, HashSet};

use fastrand::Rng;
use serde::Deserialize;

use super::schedule::{Policy, Schedule, Source, Target};

pub(super) const HEADER: &str = "id,units,memo\n";

/// What sets a rival's units, or those of a rewritten input, apart from all others.
pub(super) const FOREIGN: i64 = 1_000_000;

const MEMOS: [&str; 6] = ["", "rent", "café", "nuts, bolts", "two\nlines", "a \"word\""];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Record {
    pub(super) id: u64,
    /// None is a word, which no integer column takes. The table's CHECK refuses negative ones.
    pub(super) units: Option<i64>,
    pub(super) memo: Option<String>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
pub(super) struct Totals {
    pub(super) read: usize,
    inserted: usize,
    updated: usize,
    unchanged: usize,
    kept: usize,
    deleted: usize,
    filtered: usize,
    rejected: usize,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub(super) struct Change {
    key: [String; 1],
    column: String,
    old: Option<String>,
    new: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Accepted,
    Filtered,
    Rejected,
}

#[derive(Default)]
pub(super) struct Expected {
    pub(super) rows: Vec<Record>,
    pub(super) totals: Totals,
    pub(super) changes: Vec<Change>,
    /// For each record of the input.
    pub(super) fates: Vec<Fate>,
}

impl Record {
    fn draw(id: u64, padding: usize, rng: &mut Rng) -> Self {
        let memo = MEMOS[rng.usize(..MEMOS.len())].to_owned() + &"x".repeat(padding);
        Self { id, units: Some(rng.i64(1..1000)), memo: Some(memo).filter(|it| !it.is_empty()) }
    }

    pub(super) fn is_good(&self) -> bool {
        self.units.is_some_and(|units| units >= 0)
    }

    pub(super) fn is_foreign(&self) -> bool {
        self.units >= Some(FOREIGN)
    }

    /// The same record with other units, unless it is a bad one.
    pub(super) fn foreign(&self) -> Self {
        let units = self.units.map(|units| if units < 0 { units } else { units + FOREIGN });
        Self { units, ..self.clone() }
    }

    pub(super) fn csv(&self) -> String {
        let units = self.units.map_or("many".into(), |units| units.to_string());
        match self.memo.as_deref().unwrap_or_default() {
            memo if memo.contains([',', '"', '\n']) => {
                format!("{},{units},\"{}\"\n", self.id, memo.replace('"', "\"\""))
            }
            memo => format!("{},{units},{memo}\n", self.id),
        }
    }

    pub(super) fn json_line(&self) -> String {
        let [units, memo] = [serde_json::json!(self.units), serde_json::json!(self.memo)];
        format!("{{\"id\":{},\"units\":{units},\"memo\":{memo}}}\n", self.id)
    }

    pub(super) fn sql(&self) -> String {
        let memo = self.memo.as_ref().map_or("NULL".into(), |memo| format!("'{memo}'"));
        format!("({}, {}, {memo})", self.id, self.units.unwrap_or_default())
    }

    fn values(&self) -> [(&'static str, Option<String>); 3] {
        let units = self.units.map(|units| units.to_string());
        [("id", Some(self.id.to_string())), ("units", units), ("memo", self.memo.clone())]
    }

    fn changes_to(&self, new: Option<&Self>) -> impl Iterator<Item = Change> {
        let (id, is_deleted) = (self.id, new.is_none());
        let new = new.map_or([const { None }; 3], |new| new.values().map(|(_, value)| value));
        let change = move |((column, old), new): ((&str, _), _)| {
            (is_deleted || old != new).then(|| Change {
                key: [id.to_string()],
                column: column.into(),
                old,
                new,
            })
        };
        self.values().into_iter().zip(new).filter_map(change)
    }
}

/// The input's records in their order, and the rows that the target has before.
pub(super) fn records(schedule: &Schedule) -> (Vec<Record>, Vec<Record>) {
    let rng = &mut Rng::with_seed(!schedule.seed).fork();
    let Schedule { source, target, rows, padding, .. } = *schedule;
    let has_check = matches!(target, Target::EmptyTable | Target::FilledTable(_));
    let may_repeat = matches!(source, Source::ShuffledFile | Source::SeveralFiles);
    let odds = (rows / 100).max(20);
    let (mut input, mut before) = (Vec::new(), Vec::new());
    for id in (1..).map(|n| n * 2) {
        if input.len() >= rows {
            break;
        }
        let mut record = Record::draw(id, padding, rng);
        match rng.u8(..10) {
            0 => before.push(Record::draw(id - 1, 0, rng)),
            1 | 2 => before.push(Record::draw(id, 0, rng)),
            3 | 4 => before.push(record.clone()),
            _ => {}
        }
        match rng.usize(..odds) {
            0 if has_check && !source.is_database() => record.units = None,
            1 if has_check => record.units = Some(-1),
            2 if may_repeat && !target.is_file() => input.push(Record::draw(id, padding, rng)),
            _ => {}
        }
        input.push(record);
    }
    if may_repeat || (source == Source::StandardInput && rng.bool()) {
        rng.shuffle(&mut input);
    }
    (input, if matches!(target, Target::FilledTable(_)) { before } else { Vec::new() })
}

pub(super) fn expect(schedule: &Schedule, input: &[Record], before: &[Record]) -> Expected {
    let policy =
        if let Target::FilledTable(policy) = schedule.target { policy } else { Policy::Update };
    let Expected { mut totals, mut changes, mut fates, .. } = Expected::default();
    let mut table: BTreeMap<u64, &Record> = before.iter().map(|row| (row.id, row)).collect();
    let (mut seen, mut appended) = (HashSet::new(), Vec::new());
    for record in input {
        let is_repeat = !seen.insert(record.id);
        let stored = table.get(&record.id).copied().filter(|_| schedule.is_keyed());
        // The database cannot refuse a record that is never sent to it.
        let is_kept_out = stored.is_some() && policy == Policy::KeepFirst && record.units.is_some();
        let (fate, count) = match stored {
            _ if is_repeat && policy == Policy::KeepFirst => (Fate::Filtered, &mut totals.filtered),
            _ if is_repeat || !(record.is_good() || is_kept_out) => {
                (Fate::Rejected, &mut totals.rejected)
            }
            Some(stored) if stored == record => (Fate::Accepted, &mut totals.unchanged),
            Some(_) if is_kept_out => (Fate::Accepted, &mut totals.kept),
            Some(stored) => {
                changes.extend(stored.changes_to(Some(record)));
                table.insert(record.id, record);
                (Fate::Accepted, &mut totals.updated)
            }
            None => {
                appended.push(record);
                (Fate::Accepted, &mut totals.inserted)
            }
        };
        *count += 1;
        fates.push(fate);
    }
    if policy == Policy::DeleteMissing {
        for row in before.iter().filter(|row| !seen.contains(&row.id)) {
            changes.extend(row.changes_to(None));
            table.remove(&row.id);
            totals.deleted += 1;
        }
    }
    let rows = table.into_values().chain(appended).cloned().collect();
    Expected { rows, totals: Totals { read: input.len(), ..totals }, changes, fates }
}
