//! The job that `replay` runs.

use std::path::{Path, PathBuf};

use batch_core::{Error, InstanceId, Refusal, Result};
use batch_flow::{Job, Launch, OnChanged};
use batch_io::{Format, Ledger, Records};
use batch_jobs::App;
use serde::{Deserialize, Serialize};

use super::{Load, Recipe};
use crate::{job_file::JobFile, options::Reading};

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

/// Rejects that are to go through a step again.
pub(crate) struct Replayed {
    pub(crate) of: InstanceId,
    pub(crate) step: String,
    pub(crate) records: Records,
    pub(crate) format: Option<Format>,
    pub(crate) is_keyless: bool,
}

impl Replayed {
    fn gather(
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

impl StepReplay {
    pub(super) fn job(&self, app: &App, launch: &Launch) -> Result<Job> {
        let step = (self.of, self.step.as_deref());
        let replayed = Replayed::gather(app, launch, step, self.mended.as_deref())?;
        JobFile::read(&self.file)?.replay(app, launch, replayed)
    }
}

impl Recipe {
    /// The same replay, with `--widen`.
    pub(crate) fn widening(self) -> Result<Self> {
        let Self::Replay(mut replay) = self else {
            return Err(Error::invalid("--widen is for the rejects of `load`")
                .with_hint("in a job file, add widen = true to the step's write"));
        };
        replay.load.writing.widen = true;
        Ok(Self::Replay(replay))
    }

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
    pub(super) fn job(&self, app: &App, launch: &Launch) -> Result<Job> {
        let replayed = Replayed::gather(app, launch, (self.of, None), self.mended.as_deref())?;
        let (mut load, on_changed) = (self.load.clone(), replayed.on_changed());
        load.reading.format = replayed.format;
        load.writing.append |= replayed.is_keyless;
        let job = load.builder(app, "replay", ("of", self.of.to_string()), replayed.records)?;
        Ok(job.on_changed(on_changed).build()?)
    }
}
