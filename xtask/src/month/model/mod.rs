//! What a table and its ledger must hold after a series of loads, by the manual's rules.

mod rules;
mod undo;

use std::collections::BTreeMap;

use super::{
    delivery::{Column, Delivery, Key, Row},
    profile::Profile,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Load,
    Replay,
    /// It reverses what the old input did if it has `--orphans delete`.
    Correction {
        reverses: bool,
    },
    /// It takes back the instance at this index.
    Undo(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Unfinished,
    Complete,
    Abandoned,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Inserted,
    Updated,
    Unchanged,
    Kept,
    Filtered,
    Rejected,
    Deleted,
    Restored,
}

impl Outcome {
    /// Its name in the product's JSON.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Inserted => "inserted",
            Self::Updated => "updated",
            Self::Unchanged => "unchanged",
            Self::Kept => "kept",
            Self::Filtered => "filtered",
            Self::Rejected => "rejected",
            Self::Deleted => "deleted",
            Self::Restored => "restored",
        }
    }
}

/// A column, its old value and its new one.
pub(super) type Change = (Column, String, String);

/// What an instance did with a record, or with a row that its input lacks.
#[derive(Debug, Clone)]
pub(super) struct Event {
    pub(super) key: Key,
    pub(super) record: Option<usize>,
    pub(super) outcome: Outcome,
    pub(super) changes: Vec<Change>,
}

#[derive(Debug, Clone)]
pub(super) struct Instance {
    /// Its number in the history, or 0 until a launch has told it.
    pub(super) id: u64,
    /// Its own index in [`Table::instances`], or that of the load that it corrects or replays.
    pub(super) place: usize,
    pub(super) kind: Kind,
    pub(super) delivery: Delivery,
    /// The command that launches it, without `--again` and the like.
    pub(super) command: String,
    pub(super) status: Status,
    pub(super) is_purged: bool,
    /// Whether a kill has left its last chunk in the target, but not yet in the history.
    pub(super) is_ahead_of_history: bool,
    /// Whether a kill came when nothing was left to write. Its step may then have completed already.
    pub(super) may_have_completed: bool,
    pub(super) events: Vec<Event>,
    /// The table's rows when it was first launched.
    pub(super) rows_before: BTreeMap<Key, Row>,
    /// How many rows it deleted once more, because the application inserted them between two attempts.
    pub(super) repeated_deletes: usize,
}

impl Instance {
    pub(super) fn count(&self, outcome: Outcome) -> usize {
        let repeated = if outcome == Outcome::Deleted { self.repeated_deletes } else { 0 };
        self.events.iter().filter(|event| event.outcome == outcome).count() + repeated
    }

    /// How many of its records are committed.
    pub(super) fn read(&self) -> usize {
        self.events.iter().filter(|event| event.record.is_some()).count()
    }

    /// The indexes of its rejected records, in the order of the input.
    pub(super) fn rejects(&self) -> Vec<usize> {
        let rejected = self.events.iter().filter(|event| event.outcome == Outcome::Rejected);
        let mut records: Vec<_> = rejected.filter_map(|event| event.record).collect();
        records.sort_unstable();
        records
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Table {
    pub(super) name: &'static str,
    pub(super) is_keyed: bool,
    pub(super) columns: Vec<Column>,
    pub(super) profile: Profile,
    /// A table without a key has its rows numbered instead.
    pub(super) rows: BTreeMap<Key, Row>,
    /// In the order of their first launches.
    pub(super) instances: Vec<Instance>,
    /// By place and key, the values from before the instances of that place wrote over them, until a
    /// correction has put them back. `None` stands for a row that they inserted.
    before: BTreeMap<(usize, Key), Option<Row>>,
}

impl Table {
    pub(super) fn new(name: &'static str, is_keyed: bool, columns: Vec<Column>) -> Self {
        Self { name, is_keyed, columns, ..Self::default() }
    }

    /// Adds an instance that has done nothing yet, and returns its index.
    pub(super) fn add(
        &mut self,
        kind: Kind,
        amends: Option<usize>,
        delivery: Delivery,
        command: String,
    ) -> usize {
        let at = self.instances.len();
        let place = amends.map_or(at, |amended| self.instances[amended].place);
        self.instances.push(Instance {
            id: 0,
            place,
            kind,
            delivery,
            command,
            status: Status::Unfinished,
            is_purged: false,
            is_ahead_of_history: false,
            may_have_completed: false,
            events: Vec::new(),
            rows_before: self.rows.clone(),
            repeated_deletes: 0,
        });
        at
    }

    /// The indexes of the instances that pass a test.
    pub(super) fn find(&self, test: impl Fn(usize, &Instance) -> bool) -> Vec<usize> {
        (0..self.instances.len()).filter(|at| test(*at, &self.instances[*at])).collect()
    }

    /// Whether a correction has replaced it, or the instance that it replays.
    pub(super) fn is_corrected(&self, at: usize) -> bool {
        self.instances[at + 1..].iter().any(|next| {
            next.place == self.instances[at].place && matches!(next.kind, Kind::Correction { .. })
        })
    }

    /// Whether it is the last revision at its path.
    pub(super) fn is_latest(&self, at: usize) -> bool {
        let stem = &self.instances[at].delivery.stem;
        self.instances[at + 1..].iter().all(|next| next.delivery.stem != *stem)
    }

    /// The instances that wait for a restart.
    pub(super) fn unfinished(&self) -> Vec<usize> {
        self.find(|at, it| it.status == Status::Unfinished && self.is_latest(at))
    }

    /// A purge spares unfinished instances, those that they amend, and the revision before each.
    pub(super) fn purge(&mut self) {
        let places: Vec<_> = self.unfinished().iter().map(|at| self.instances[*at].place).collect();
        for at in (0..self.instances.len()).rev() {
            let (instance, rest) = self.instances[at..].split_first_mut().expect("it is in range");
            let next = rest.iter().find(|next| next.delivery.stem == instance.delivery.stem);
            let is_needed = next.is_some_and(|it| it.status == Status::Unfinished && !it.is_purged);
            instance.is_purged |= !places.contains(&instance.place) && !is_needed;
        }
    }

    /// A row as the database's shell prints it.
    pub(super) fn print(&self, row: &Row) -> String {
        self.columns.iter().map(|column| value(row, column)).collect::<Vec<_>>().join("|")
    }
}

fn value<'a>(row: &'a Row, column: &str) -> &'a str {
    row.get(column).map_or("", String::as_str)
}
