//! The input of a replay.

use std::path::Path;

use batch_core::{InstanceId, Result};
use batch_flow::{Launch, OnChanged};
use batch_io::{Format, Ledger, Records};

use crate::app::App;

/// Rejects that are to go through a step again.
pub(crate) struct Replayed {
    pub(crate) of: InstanceId,
    pub(crate) step: String,
    pub(crate) records: Records,
    pub(crate) format: Option<Format>,
    pub(crate) is_keyless: bool,
}

impl Replayed {
    pub(crate) fn gather(
        app: &App,
        launch: &Launch,
        (of, step): (InstanceId, Option<&str>),
        mended: Option<&Path>,
    ) -> Result<Self> {
        let (repository, _) = app.instance(of)?;
        let ledger = Ledger::open(&repository, of, step)?;
        Ok(Self {
            of,
            step: ledger.visit().name.clone(),
            records: ledger.replay(mended, &launch.work_root()?)?,
            format: ledger.format_of_rejects(mended),
            is_keyless: ledger.manifest().is_some_and(|stored| stored.manifest.key.is_empty()),
        })
    }

    /// Without a key, a second file may hold records that the first has appended.
    pub(crate) fn on_changed(&self) -> OnChanged {
        if self.is_keyless { OnChanged::Refuse } else { OnChanged::New }
    }
}
