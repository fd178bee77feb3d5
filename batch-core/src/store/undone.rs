//! Which of an instance's writes have been taken back.

use std::collections::HashMap;

use crate::{
    ExecutionContext, InstanceId, LinkKind, NodeKind, Result, Visit, VisitId,
    store::{History, InstanceFilter},
};

/// The entry of an undo's manifest that lists the visits which it takes back.
const UNDOES: &str = "undo.visits";

/// The visits of one instance that undos have taken back. An undo that was itself undone does not count.
#[derive(Debug, Clone, Default)]
pub struct Undone(HashMap<VisitId, InstanceId>);

impl Undone {
    /// Finds what has been undone of `instance`.
    pub fn of(history: &dyn History, instance: InstanceId) -> Result<Self> {
        let mut undone = HashMap::new();
        for undo in linked(history, instance, LinkKind::Undoes)? {
            let (redone, manifests) = (Self::of(history, undo)?, history.manifests(undo)?);
            for visit in history.visits(undo)? {
                let stands = visit.has_commits() && redone.by(visit.id).is_none();
                let Some(stored) = visit.manifest_in(&manifests).filter(|_| stands) else {
                    continue;
                };
                let visits: Option<Vec<VisitId>> = stored.manifest.detail.get(UNDOES)?;
                undone.extend(visits.into_iter().flatten().map(|visit| (visit, undo)));
            }
        }
        Ok(Self(undone))
    }

    /// Notes in the `detail` of an undo's manifest that its step takes these visits back.
    pub fn store(visits: &[VisitId], detail: &mut ExecutionContext) -> Result<()> {
        detail.put(UNDOES, visits)
    }

    /// The undo that has taken the visit back, if any has.
    pub fn by(&self, visit: VisitId) -> Option<InstanceId> {
        self.0.get(&visit).copied()
    }

    /// The newest of the undos, if there is any.
    pub fn last(&self) -> Option<InstanceId> {
        self.0.values().max().copied()
    }

    /// Whether nothing is left of an instance with these visits, so that it can run again.
    pub fn covers(&self, visits: &[Visit]) -> bool {
        let has_effect = |visit: &&Visit| {
            matches!(visit.kind, NodeKind::Chunk | NodeKind::Task) && visit.has_commits()
        };
        !self.0.is_empty()
            && visits.iter().filter(has_effect).all(|visit| self.by(visit.id).is_some())
    }
}

/// The correction that has replaced the input of `instance`, and has not been undone. A correction
/// counts from its claim on, even if it has not stored a manifest.
pub fn standing_correction(
    history: &dyn History,
    instance: InstanceId,
) -> Result<Option<InstanceId>> {
    let mut corrected = instance;
    while let Some(correction) = linked(history, corrected, LinkKind::Corrects)?.pop() {
        if Undone::of(history, correction)?.last().is_none() {
            return Ok(Some(correction));
        }
        corrected = correction;
    }
    Ok(None)
}

/// The instances that have a link of this kind to `instance`, oldest first.
fn linked(history: &dyn History, instance: InstanceId, kind: LinkKind) -> Result<Vec<InstanceId>> {
    let all = history.instances(&InstanceFilter::linked_to(instance))?.into_iter().rev();
    Ok(all.filter(|other| other.has_link(kind)).map(|other| other.id).collect())
}
