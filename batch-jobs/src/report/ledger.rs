//! A step's rejects and changed values.

use batch_core::{
    InstanceId, Remedy, Result,
    ledger::{Change, StoredReject},
};
use batch_io::Ledger;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::Wording;

/// A bad record, in a list of rejects.
#[derive(Debug)]
pub struct RejectEntry(pub StoredReject);

/// A value that was overwritten, deleted or restored, in a list of changes.
#[derive(Debug)]
pub struct ChangeEntry(pub Change);

/// A step's rejects, with their reasons in the caller's words.
pub fn rejects<'a>(
    ledger: &Ledger<'a>,
    wording: &'a Wording,
) -> Result<impl Iterator<Item = Result<RejectEntry>> + use<'a>> {
    Ok(ledger.rejects()?.map(|stored| {
        let mut stored = stored?;
        wording.texts([&mut stored.reject.reason]);
        Ok(RejectEntry(stored))
    }))
}

/// The values that a step overwrote, deleted or restored.
pub fn changes<'a>(
    ledger: &Ledger<'a>,
) -> Result<impl Iterator<Item = Result<ChangeEntry>> + use<'a>> {
    Ok(ledger.changes()?.map(|change| change.map(ChangeEntry)))
}

/// The warning for an instance whose table [may be ahead of its ledger](Ledger::may_lag).
pub fn lag_warning(id: InstanceId, wording: &Wording) -> String {
    wording.text(&format!(
        "instance {id} was killed while it wrote to another database, so one more chunk may be in \
         the table than is shown here, or one for each partition; {} catches up, and changes \
         nothing if that has been done",
        Remedy::Recover(id)
    ))
}

impl Serialize for RejectEntry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut document = json!(self.0.reject);
        document["blocking"] = self.0.blocking.into();
        document.serialize(serializer)
    }
}

impl Serialize for ChangeEntry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Change { key, column, old, new, restored, .. } = &self.0;
        let mut document = json!({ "key": key, "column": column, "old": old, "new": new });
        restored.iter().for_each(|what| document["restored"] = json!(what));
        document.serialize(serializer)
    }
}
