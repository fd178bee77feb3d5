//! The job that `replay` runs.

use std::path::PathBuf;

use batch_core::{Error, InstanceId, Refusal, Result};
use batch_flow::{Job, Launch, OnChanged};
use batch_io::Ledger;
use serde::{Deserialize, Serialize};

use super::{Load, Recipe, built};
use crate::{
    job_file::{JobFile, Replayed},
    options::Reading,
    site::Site,
};

/// An instance's rejects, through the options of its load.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Replay {
    of: InstanceId,
    mended: Option<PathBuf>,
    pub(super) load: Load,
}

/// The rejects of a job file's step, through that step as the file now has it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StepReplay {
    of: InstanceId,
    step: Option<String>,
    mended: Option<PathBuf>,
    file: PathBuf,
}

impl StepReplay {
    pub(super) fn job(&self, site: &Site, launch: &Launch) -> Result<Job> {
        let (repository, _) = site.instance(self.of)?;
        let ledger = Ledger::open(&repository, self.of, self.step.as_deref())?;
        let manifest = ledger.manifest().map(|stored| &stored.manifest);
        let replayed = Replayed {
            of: self.of,
            step: ledger.visit().name.clone(),
            records: ledger.replay(self.mended.as_deref(), &launch.work_root()?)?,
            format: ledger.format_of_rejects(self.mended.as_deref()),
            is_keyless: manifest.is_some_and(|manifest| manifest.key.is_empty()),
        };
        JobFile::read(&self.file)?.replay(site, launch, replayed)
    }
}

impl Recipe {
    /// Given the recipe of instance `of`, that of its replay.
    pub(crate) fn replayed(
        self,
        of: InstanceId,
        step: Option<String>,
        mended: Option<PathBuf>,
    ) -> Result<Self> {
        let mut load = match self {
            Self::Load(load, _) => *load,
            Self::Replay(replay) => replay.load,
            Self::File(file) | Self::StepReplay(StepReplay { file, .. }) => {
                return Ok(Self::StepReplay(StepReplay { of, step, mended, file }));
            }
            Self::Export(_) | Self::Registered(_) => {
                let message = format!("instance {of} is no load, so it cannot be replayed");
                return Err(Error::refused(Refusal::WrongState, message).with_hint(format!(
                    "`batchctl rejects {of} --to FILE` writes its rejects, to mend and give to the job"
                )));
            }
        };
        // These were about the whole delivery.
        load.reading = Reading {
            expect_sha256: None,
            min_age: None,
            archive: None,
            pin: None,
            member: None,
            ..load.reading
        };
        (load.writing.delete_missing, load.writing.max_deletes) = (false, None);
        load.writing.scope = None;
        Ok(Self::Replay(Box::new(Replay { of, mended, load })))
    }
}

impl Replay {
    pub(super) fn job(&self, site: &Site, launch: &Launch) -> Result<Job> {
        let (repository, _) = site.instance(self.of)?;
        let ledger = Ledger::open(&repository, self.of, None)?;
        let records = ledger.replay(self.mended.as_deref(), &launch.work_root()?)?;
        let manifest = ledger.manifest().map(|stored| &stored.manifest);
        let is_keyless = manifest.is_some_and(|manifest| manifest.key.is_empty());

        let mut load = self.load.clone();
        load.reading.format = ledger.format_of_rejects(self.mended.as_deref());
        load.writing.append |= is_keyless;
        // A second file may hold records that the first has appended.
        let on_changed = if is_keyless { OnChanged::Refuse } else { OnChanged::New };
        let job = load.builder(site, "replay", ("of", self.of.to_string()), records)?;
        built(job.on_changed(on_changed))
    }
}
