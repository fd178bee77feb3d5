//! Adding up what some visits did to each row of a table, to find the state that it had before.

use batch_core::{
    Context, Error, Result,
    ledger::{Change, Fate, OldType, Restored},
    store::ChangeFilter,
};
use serde::{Deserialize, Serialize};

use super::{
    delete_set::{push_stored, subtract},
    old_rows::{NewValues, OldRow, OldState, OldValues, damaged},
};
use crate::{
    record::Grid,
    spill::{Sorted, Sorter},
    sql::{
        dialect::Plan,
        later::{TableVisit, UnknownKeys},
        write::OldValue,
    },
};

/// A [`Change`] of a row whose key is known.
#[derive(Serialize, Deserialize)]
struct ValueChange(Kind, String, Option<String>, Option<OldType>, Option<String>);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Kind {
    Overwritten,
    Deleted,
    /// A correction or an undo gave the value back.
    Restored,
    /// A correction or an undo brought the value's row back.
    Reinserted,
}

/// Hands over each row that the `visits` changed and whose key `spared` lacks, with the state that it had
/// before them and the values that they left. Its key also comes in its comparable form.
///
/// `unknown` makes the error for a visit whose keys are not known.
pub(crate) fn each_old_state(
    cx: &Context,
    (plan, visits): (&Plan, &[TableVisit]),
    spared: &Sorted,
    unknown: impl Fn(&TableVisit, UnknownKeys) -> Error,
    mut each: impl FnMut(&[u8], OldRow) -> Result<()>,
) -> Result<()> {
    let mut stored = Grid::new(plan.key, 1);
    let mut hand_over = |key: &[u8], row: NetChange| {
        let Some((state, left)) = row.old_state().filter(|_| plan.push_key(&mut stored, key))
        else {
            return Ok(());
        };
        let mut as_stored = Vec::new();
        push_stored(&mut as_stored, plan, &stored, 0);
        stored.clear();
        each(key, OldRow { key: as_stored, state, left: Some(left) })
    };
    let (mut last, mut row) = (Vec::new(), NetChange::default());
    subtract(&events(cx, plan, visits, unknown)?, spared, |key, value| {
        if key != last {
            hand_over(&last, std::mem::take(&mut row))?;
            key.clone_into(&mut last);
        }
        match &value[size_of::<u64>()..] {
            [] => row.insert(),
            json => serde_json::from_slice::<Vec<_>>(json)
                .map_err(damaged)?
                .into_iter()
                .for_each(|it| row.add(it)),
        }
        Ok(())
    })?;
    hand_over(&last, row)
}

/// All events by key, and for one key in their order. An event is an insert, which is empty, or a list of
/// changed values.
fn events(
    cx: &Context,
    plan: &Plan,
    visits: &[TableVisit],
    unknown: impl Fn(&TableVisit, UnknownKeys) -> Error,
) -> Result<Sorted> {
    let (mut events, mut count) = (Sorter::new(&cx.work_dir), 0_u64);
    let mut push = |key: &[u8], changes: &[ValueChange]| {
        count += 1;
        let json = if changes.is_empty() {
            Vec::new()
        } else {
            serde_json::to_vec(changes).map_err(damaged)?
        };
        events.push(key, &[&count.to_be_bytes(), &json])
    };
    for written in visits {
        let form = written.key_form(plan).map_err(|why| unknown(written, why))?;
        let inserted =
            |key: &[u8], fate| if fate == Fate::Inserted { push(key, &[]) } else { Ok(()) };
        if !written.each_record(cx, &form, inserted)? {
            return Err(unknown(written, UnknownKeys::NotRecorded));
        }
        let (mut row, mut changes) = (Vec::new(), Vec::new());
        written.each_change(cx, &form, ChangeFilter::All, |key, change| {
            if key != row && !changes.is_empty() {
                push(&row, &std::mem::take(&mut changes))?;
            }
            key.clone_into(&mut row);
            let Change { ordinal, column, old, new, old_type, restored, .. } = change;
            let kind = match (restored, ordinal) {
                (Some(Restored::Row), _) => Kind::Reinserted,
                (Some(Restored::Value), _) => Kind::Restored,
                (None, Some(_)) => Kind::Overwritten,
                (None, None) => Kind::Deleted,
            };
            changes.push(ValueChange(kind, column, old, old_type, new));
            Ok(())
        })?;
        if !changes.is_empty() {
            push(&row, &changes)?;
        }
    }
    events.finish()
}

/// What the events of one row add up to.
#[derive(Default)]
struct NetChange {
    /// Whether the row was there before the first event. None while nothing is to be taken back.
    existed: Option<bool>,
    /// Whether it was there after the last one.
    exists: bool,
    /// The first old value of each column that has not got it back.
    values: OldValues,
    /// The last value that was written over another, in each column.
    left: NewValues,
}

impl NetChange {
    fn insert(&mut self) {
        (self.existed, self.exists) = (self.existed.or(Some(false)), true);
    }

    fn add(&mut self, ValueChange(kind, column, text, old_type, new): ValueChange) {
        let is_given_back = matches!(kind, Kind::Restored | Kind::Reinserted)
            && self.values.get(&column).is_some_and(|old| old.text == new);
        self.existed = self.existed.or(Some(kind != Kind::Reinserted));
        self.exists = kind != Kind::Deleted;
        if is_given_back {
            self.values.remove(&column);
        } else if kind != Kind::Reinserted {
            self.values.entry(column.clone()).or_insert(OldValue { text, old_type });
        }
        match kind {
            Kind::Deleted => self.left.remove(&column),
            Kind::Overwritten | Kind::Restored | Kind::Reinserted => self.left.insert(column, new),
        };
    }

    fn old_state(self) -> Option<(OldState, NewValues)> {
        let state = match (self.existed?, self.exists) {
            (false, false) => return None,
            (false, true) => OldState::Absent,
            (true, false) => OldState::Deleted(self.values),
            (true, true) if self.values.is_empty() => return None,
            (true, true) => OldState::Overwritten(self.values),
        };
        Some((state, self.left))
    }
}
