//! Lists of instances.

use batch_core::{
    JobInstance, Result,
    store::{History, InstanceFilter},
};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::text;
use crate::app::App;

const FETCHED_AT_ONCE: usize = 2000;

/// An instance in a list.
#[derive(Debug)]
pub struct InstanceEntry(pub JobInstance);

/// The instances that match, newest first and fetched a page at a time. Without a history there are
/// none.
pub fn instances(
    app: &App,
    mut filter: InstanceFilter,
) -> Result<impl Iterator<Item = Result<InstanceEntry>> + use<>> {
    let (history, mut left) = (app.repository()?, filter.limit.unwrap_or(usize::MAX));
    let pages = std::iter::from_fn(move || {
        let size = Some(left.min(FETCHED_AT_ONCE)).filter(|size| *size > 0)?;
        filter.limit = Some(size);
        let page = history.as_ref()?.instances(&filter);
        let last_of_full = page.as_ref().ok().and_then(|page| page.get(size - 1));
        (filter.before, left) = last_of_full.map_or((None, 0), |last| (Some(last.id), left - size));
        Some(page.map_or_else(|error| vec![Err(error)], |page| page.into_iter().map(Ok).collect()))
    });
    Ok(pages.flatten().map(|instance| instance.map(InstanceEntry)))
}

impl Serialize for InstanceEntry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        instance_json(&self.0).serialize(serializer)
    }
}

pub(super) fn instance_json(instance: &JobInstance) -> Value {
    json!({
        "instance": instance.id,
        "job": instance.job,
        "parameters": text::parameters(&instance.parameters),
        "revision": instance.revision,
        "status": instance.status,
        "attempts": instance.attempts,
        "created_at": instance.created_at,
    })
}
