//! What an instance does with each record, and with the rows that its input lacks.

use std::collections::BTreeSet;

use super::{Change, Event, Instance, Kind, Outcome, Status, Table, value};
use crate::month::{
    choices::{Choice::*, SNAPSHOTS},
    delivery::{Column, Delivery, KEYS, Key, Row, shop_of},
};

/// The step must fail instead of going on, for this reason.
type Step<T> = Result<T, &'static str>;

/// What later instances have delivered for one key.
#[derive(Default)]
struct Later {
    columns: BTreeSet<Column>,
    absence: bool,
}

impl Table {
    /// Runs an instance to its end.
    pub(in crate::month) fn complete(&mut self, at: usize) -> Step<()> {
        self.write_records(at, self.instances[at].delivery.records.len())?;
        (1..=KEYS).try_for_each(|key| self.reverse_orphan(at, key))?;
        (1..=KEYS).try_for_each(|key| self.delete_missing(at, key))?;
        self.instances[at].status = Status::Complete;
        Ok(())
    }

    /// Goes on until so many of the instance's records are committed.
    pub(in crate::month) fn write_records(&mut self, at: usize, count: usize) -> Step<()> {
        let (delivery, read) = (self.instances[at].delivery.clone(), self.instances[at].read());
        if read == 0 && count > 0 {
            self.profile.learn(&delivery);
        }
        let mut order: Vec<_> = (0..delivery.records.len()).collect();
        if self.is_keyed && !delivery.choices.has(SourceOrder) {
            order.sort_by_key(|record| delivery.records[*record].key);
        }
        for record in order.into_iter().take(count).skip(read) {
            let (key, values) = (delivery.records[record].key, &delivery.records[record].values);
            let (outcome, changes) = if delivery.records[record].is_bad() {
                (Outcome::Rejected, Vec::new())
            } else if !self.is_keyed {
                let number = self.rows.keys().last().map_or(0, |last| last + 1);
                self.rows.insert(number, values.clone());
                (Outcome::Inserted, Vec::new())
            } else if let Some(outcome) = as_duplicate(&delivery, record) {
                (outcome, Vec::new())
            } else {
                self.upsert(at, key, values)?
            };
            self.instances[at].events.push(Event { key, record: Some(record), outcome, changes });
        }
        Ok(())
    }

    fn upsert(&mut self, at: usize, key: Key, values: &Row) -> Step<(Outcome, Vec<Change>)> {
        let (place, later) = (self.instances[at].place, self.later(at, key));
        let choices = &self.instances[at].delivery.choices;
        let untouched = |outcome| Ok((outcome, Vec::new()));
        let Some(row) = self.rows.get(&key) else {
            if later.absence || !later.columns.is_empty() {
                return untouched(Outcome::Kept);
            }
            self.rows.insert(key, values.clone());
            self.before.entry((place, key)).or_insert(None);
            return untouched(Outcome::Inserted);
        };
        let mut changes = differences(row, values);
        if changes.is_empty() {
            return untouched(Outcome::Unchanged);
        }
        let (stored_day, day) = (value(row, "day"), value(values, "day"));
        if choices.has(ConflictKept) || (choices.has(Newer) && stored_day > day) {
            return untouched(Outcome::Kept);
        }
        if choices.has(ConflictRejected) {
            return untouched(Outcome::Rejected);
        }
        if !choices.has(Newer) || stored_day == day {
            changes.retain(|(column, ..)| !later.columns.contains(column));
            if changes.is_empty() {
                return untouched(Outcome::Kept);
            }
            self.check_later_ledgers(at)?;
        }
        self.remember(place, key, &changes);
        self.apply(key, &changes);
        Ok((Outcome::Updated, changes))
    }

    /// Reverses what the corrected instances did to a row, if the correction's input lacks its key.
    pub(in crate::month) fn reverse_orphan(&mut self, at: usize, key: Key) -> Step<()> {
        let Instance { place, kind, ref delivery, ref events, .. } = self.instances[at];
        let later = self.later(at, key);
        // Deleting wins. But a scope is judged by the row's values, so they are restored first.
        let is_certain = later.columns.is_empty() && !delivery.choices.has(SnapshotOfOneShop);
        let is_deleted_anyway =
            lacks(delivery, key) && (is_certain || !self.rows.contains_key(&key));
        let is_settled = events.iter().any(|event| event.key == key);
        if kind != (Kind::Correction { reverses: true }) || is_settled || is_deleted_anyway {
            return Ok(());
        }
        let Some((outcome, changes)) = self.reverse(place, key, &later) else { return Ok(()) };
        if self.instances.iter().any(|it| it.place == place && it.is_purged) {
            return Err("the ledger of what it must reverse was purged");
        }
        self.instances[at].events.push(Event { key, record: None, outcome, changes });
        self.check_later_ledgers(at)
    }

    /// Deletes a row if the instance is a snapshot that lacks its key.
    pub(in crate::month) fn delete_missing(&mut self, at: usize, key: Key) -> Step<()> {
        let Instance { place, ref delivery, .. } = self.instances[at];
        let is_missing = lacks(delivery, key) && self.rows.contains_key(&key);
        if !is_missing || !self.later(at, key).columns.is_empty() {
            return Ok(());
        }
        if delivery.choices.has(SnapshotOverLimit) {
            return Err("it would delete more rows than its limit allows");
        }
        let mut changes = self.delete(key);
        self.remember(place, key, &changes);
        // The ledger tells a restore and the delete that follows it as one event.
        let Instance { events, repeated_deletes, .. } = &mut self.instances[at];
        let is_repeated = events.iter().any(|it| it.key == key && it.outcome == Outcome::Deleted);
        *repeated_deletes += usize::from(is_repeated);
        changes.extend(events.extract_if(.., |event| event.key == key).flat_map(|it| it.changes));
        events.push(Event { key, record: None, outcome: Outcome::Deleted, changes });
        self.check_later_ledgers(at)
    }

    /// Takes back what the instances of one place did to a row, as far as later ones allow.
    fn reverse(&mut self, place: usize, key: Key, later: &Later) -> Option<(Outcome, Vec<Change>)> {
        let family = self.instances.iter().filter(|it| it.place == place);
        let events = family.flat_map(|it| &it.events).filter(|event| event.key == key);
        let mut writes =
            events.filter(|it| it.outcome == Outcome::Inserted || !it.changes.is_empty());
        // If they deleted the row and someone else has inserted it again, it is not theirs.
        let has_deleted = writes.next_back()?.outcome == Outcome::Deleted;
        let is_delivered = !later.columns.is_empty();
        let changes = match (self.before.get(&(place, key))?, self.rows.get(&key), has_deleted) {
            (None, Some(_), false) if !is_delivered => {
                return Some((Outcome::Deleted, self.delete(key)));
            }
            (Some(old), Some(row), false) => {
                let mut changes = differences(row, old);
                changes.retain(|(column, ..)| !later.columns.contains(column));
                changes
            }
            (Some(old), None, true) if !later.absence && !is_delivered => {
                old.iter().map(|(column, new)| (*column, String::new(), new.clone())).collect()
            }
            _ => Vec::new(),
        };
        if changes.is_empty() {
            return None;
        }
        self.apply(key, &changes);
        if let Some(Some(old)) = self.before.get_mut(&(place, key)) {
            old.retain(|column, _| changes.iter().all(|change| change.0 != *column));
        }
        Some((Outcome::Restored, changes))
    }

    /// The instances after this one's place that no correction has replaced, and no undo taken back.
    fn later_instances(&self, at: usize) -> impl Iterator<Item = &Instance> {
        let place = self.instances[at].place;
        let later = self.find(|other, it| {
            it.place > place && !self.is_corrected(other) && !self.is_undone(other)
        });
        later.into_iter().map(|other| &self.instances[other])
    }

    fn later(&self, at: usize, key: Key) -> Later {
        let mut later = Later::default();
        for instance in self.later_instances(at).filter(|it| !it.is_purged) {
            if instance.events.iter().any(|event| event.key == key && delivers(event)) {
                later.columns.extend(&instance.delivery.columns);
            }
            let is_done = instance.status == Status::Complete
                || instance.events.iter().any(|event| event.key == key);
            later.absence |= is_done && lacks(&instance.delivery, key);
        }
        later
    }

    fn check_later_ledgers(&self, at: usize) -> Step<()> {
        match self.later_instances(at).any(|it| it.is_purged && it.events.iter().any(delivers)) {
            true => Err("the ledger of a later instance was purged"),
            false => Ok(()),
        }
    }

    /// Whether a purge has erased a ledger that the instance may need. It may then refuse early.
    pub(in crate::month) fn lacks_a_ledger(&self, at: usize) -> bool {
        let Instance { place, kind, .. } = self.instances[at];
        let reverses = kind == Kind::Correction { reverses: true };
        let is_needed = |it: &Instance| it.place > place || (it.place == place && reverses);
        self.is_keyed && self.instances.iter().any(|it| it.is_purged && is_needed(it))
    }

    fn remember(&mut self, place: usize, key: Key, changes: &[Change]) {
        if let Some(before) = self.before.entry((place, key)).or_insert(Some(Row::new())) {
            for (column, old, _) in changes {
                before.entry(column).or_insert_with(|| old.clone());
            }
        }
    }

    pub(super) fn apply(&mut self, key: Key, changes: &[Change]) {
        let values = changes.iter().map(|(column, _, new)| (*column, new.clone()));
        self.rows.entry(key).or_default().extend(values);
    }

    pub(super) fn delete(&mut self, key: Key) -> Vec<Change> {
        let row = self.rows.remove(&key).unwrap_or_default();
        self.columns.iter().map(|it| (*it, value(&row, it).to_owned(), String::new())).collect()
    }
}

pub(super) fn delivers(event: &Event) -> bool {
    matches!(event.outcome, Outcome::Inserted | Outcome::Updated | Outcome::Unchanged)
}

/// Whether the delivery is a snapshot that has the key in its scope, but no record for it.
pub(super) fn lacks(delivery: &Delivery, key: Key) -> bool {
    delivery.choices.has_any(&SNAPSHOTS)
        && (!delivery.choices.has(SnapshotOfOneShop) || shop_of(key) == 1)
        && delivery.records.iter().all(|record| record.key != key)
}

/// The outcome of a record that loses to another one with its key.
fn as_duplicate(delivery: &Delivery, record: usize) -> Option<Outcome> {
    let Delivery { choices, records, .. } = delivery;
    let rivals = (0..records.len()).filter(|other| records[*other].key == records[record].key);
    let age = |other: &usize| choices.has(Newer).then(|| &records[*other].values["day"]);
    // Of equal elements, `max_by_key` returns the last.
    let (winner, outcome) = match (choices.has(DuplicateFirst), choices.has(DuplicateLast)) {
        (true, _) => (rivals.rev().max_by_key(age), Outcome::Filtered),
        (_, true) => (rivals.max_by_key(age), Outcome::Filtered),
        _ => (rivals.min(), Outcome::Rejected),
    };
    (winner != Some(record)).then_some(outcome)
}

fn differences(row: &Row, values: &Row) -> Vec<Change> {
    let changed = values.iter().filter(|(column, new)| value(row, column) != *new);
    changed.map(|(column, new)| (*column, value(row, column).to_owned(), new.clone())).collect()
}
