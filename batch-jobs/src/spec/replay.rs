//! The built-in job that runs an instance's rejects through their step again.

use std::path::PathBuf;

use batch_core::{Error, InstanceId, Refusal, Remedy, Result, Setting};
use batch_flow::{Job, Launch};
use serde::{Deserialize, Serialize};

use super::{JobSpec, LoadSpec};
use crate::{app::App, job_file::JobFile, replayed::Replayed};

/// A replay of an instance's rejects. [`Request::into_replay`](crate::Request::into_replay) makes one.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReplaySpec {
    of: InstanceId,
    step: Option<String>,
    /// A file to read in place of the stored rejects.
    mended: Option<PathBuf>,
    #[serde(flatten)]
    pub(super) origin: Origin,
}

/// The job that has the step. A job file or a Rust job gives the step as it is now.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Origin {
    Load(Box<LoadSpec>),
    File(PathBuf),
}

impl JobSpec {
    /// Makes the replay of a load first widen the columns that were too narrow for its rejects.
    pub fn widen(&mut self) -> Result<()> {
        let Self::Replay(ReplaySpec { origin: Origin::Load(load), .. }) = self else {
            return Err(Error::invalid(format!("{} is for the rejects of `load`", Setting::Widen))
                .with_hint("in a job file, add widen = true to the step's write"));
        };
        load.writing.widen = true;
        Ok(())
    }

    /// Given the spec of instance `of`, gives the spec of its replay.
    pub(crate) fn into_replay(
        self,
        of: InstanceId,
        step: Option<String>,
        mended: Option<PathBuf>,
    ) -> Result<Self> {
        let origin = match self {
            Self::Load(load, _) => Origin::Load(load),
            Self::File(path) => Origin::File(path),
            Self::Replay(replay) => replay.origin,
            Self::Export(_) | Self::Registered(_) => {
                let message = format!("instance {of} is no load, so it cannot be replayed");
                return Err(Error::refused(Refusal::WrongState, message).with_hint(format!(
                    "{} writes its rejects, to mend and give to the job",
                    Remedy::ExportRejects(of)
                )));
            }
        };
        // A load has only one step.
        let step = step.filter(|_| !matches!(origin, Origin::Load(_)));
        Ok(Self::Replay(ReplaySpec { of, step, mended, origin }))
    }
}

impl ReplaySpec {
    pub(super) fn job(&self, app: &App, launch: &Launch) -> Result<Job> {
        let step = (self.of, self.step.as_deref());
        let replayed = Replayed::gather(app, launch, step, self.mended.as_deref())?;
        let mut load = match &self.origin {
            Origin::Load(load) => load.clone(),
            Origin::File(path) => return JobFile::read(path)?.replay(app, launch, replayed),
        };
        // These were about the whole delivery.
        (load.reading.pin, load.reading.member) = (None, None);
        (load.writing.delete_missing, load.writing.max_deletes) = (false, None);
        load.writing.scope = None;
        load.reading.format = replayed.format;
        load.writing.append |= replayed.is_keyless;
        let job = load.builder(app, "replay", ("of", self.of.to_string()))?;
        let job = job.on_changed(replayed.on_changed());
        let records = replayed.records.with_options(load.reading.options(&load.writing)?);
        Ok(job.start(load.step(app, records)?).build()?)
    }
}
