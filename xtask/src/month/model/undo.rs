//! What an undo does with each row that its instance wrote.

use super::{
    Event, Kind, Outcome, Status, Table,
    rules::{delivers, lacks},
    value,
};
use crate::month::delivery::{Delivery, Key};

impl Table {
    /// Whether an undo has taken the instance back, and has not been undone itself.
    pub(in crate::month) fn is_undone(&self, at: usize) -> bool {
        let undos = self.find(|_, it| it.kind == Kind::Undo(at));
        undos.into_iter().any(|undo| !self.is_undone(undo))
    }

    /// Adds a complete undo of an instance, which leaves the keys in conflict alone. Returns those keys.
    pub(in crate::month) fn undo(&mut self, of: usize) -> Vec<Key> {
        let writes = self.instances[of]
            .events
            .iter()
            .filter(|it| it.outcome == Outcome::Inserted || !it.changes.is_empty());
        let (conflicts, free): (Vec<_>, Vec<_>) =
            writes.cloned().partition(|write| self.is_in_conflict(of, write));
        let stem = format!("undo{}", self.instances.len());
        let delivery = Delivery {
            stem,
            choices: Default::default(),
            columns: Vec::new(),
            records: Vec::new(),
        };
        let at = self.add(Kind::Undo(of), None, delivery, String::new());
        for write in free {
            let (key, mut outcome) = (write.key, Outcome::Restored);
            let mut changes: Vec<_> = write
                .changes
                .iter()
                .map(|(column, old, new)| (*column, new.clone(), old.clone()))
                .collect();
            if is_insert(&write) {
                if !self.rows.contains_key(&key) {
                    continue;
                }
                (outcome, changes) = (Outcome::Deleted, self.delete(key));
            } else {
                self.apply(key, &changes);
            }
            self.instances[at].events.push(Event { key, record: None, outcome, changes });
        }
        if self.instances[of].status == Status::Unfinished {
            self.instances[of].status = Status::Abandoned;
        }
        self.instances[at].status = Status::Complete;
        conflicts.iter().map(|write| write.key).collect()
    }

    fn is_in_conflict(&self, of: usize, write: &Event) -> bool {
        let (key, is_delete) = (write.key, write.outcome == Outcome::Deleted);
        let later = self.find(|at, it| {
            let stands = !self.is_corrected(at) && !self.is_undone(at);
            at > of && stands && !matches!(it.kind, Kind::Undo(_))
        });
        let is_delivered = later.into_iter().map(|at| &self.instances[at]).any(|it| {
            let mut events = it.events.iter().filter(|event| event.key == key);
            events.any(|event| {
                delivers(event)
                    || event.outcome == Outcome::Kept
                    || (event.outcome == Outcome::Deleted && lacks(&it.delivery, key))
            }) || (is_delete && it.status == Status::Complete && lacks(&it.delivery, key))
        });
        let has_changed = match self.rows.get(&key) {
            _ if is_insert(write) => false,
            None => !is_delete,
            Some(row) => {
                is_delete || write.changes.iter().any(|(column, _, new)| value(row, column) != new)
            }
        };
        is_delivered || has_changed
    }
}

/// A restore that gives a row its key has inserted that row.
fn is_insert(write: &Event) -> bool {
    write.outcome == Outcome::Inserted
        || (write.outcome == Outcome::Restored
            && write.changes.iter().any(|change| change.0 == "id"))
}
