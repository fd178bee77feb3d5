//! What a joined process remembers from one execution to the next.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use batch_core::{
    ManifestId,
    connector::{OpenCache, Pinned},
};

use super::EarlyPin;
use crate::{Step, lock};

/// Lets a joined process hash and sort each input only once.
#[derive(Default)]
pub(crate) struct JoinCache {
    /// For each step, the manifest that its input is known to match.
    inputs: Mutex<HashMap<String, (ManifestId, Arc<OpenCache>)>>,
    /// The step and pin of a claim that another process won.
    unused_pin: Mutex<Option<(String, Arc<Pinned>)>>,
}

impl JoinCache {
    pub(super) fn of_input(&self, step: &Step, manifest: ManifestId) -> Arc<OpenCache> {
        let mut inputs = lock(&self.inputs);
        inputs.retain(|name, (known, _)| *name != step.name || *known == manifest);
        Arc::clone(&inputs.entry(step.name.clone()).or_insert((manifest, Arc::default())).1)
    }

    /// Whether this process has read any input.
    pub(crate) fn has_input(&self) -> bool {
        !lock(&self.inputs).is_empty()
    }

    /// Whether this process has found its input to match `manifest`.
    pub(crate) fn knows(&self, manifest: ManifestId) -> bool {
        lock(&self.inputs).values().any(|(known, _)| *known == manifest)
    }

    pub(crate) fn keep_unused(&self, EarlyPin { step, result }: EarlyPin) {
        *lock(&self.unused_pin) = result.ok().flatten().map(|pinned| (step, Arc::new(pinned)));
    }

    pub(crate) fn unused_pin(&self, step: &Step) -> Option<Arc<Pinned>> {
        let (name, pinned) = lock(&self.unused_pin).clone()?;
        (name == step.name).then_some(pinned)
    }
}
