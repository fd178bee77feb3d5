//! The built-in job that runs an instance's rejects through their step again.
//!
//! Each kind of job only finds its step. [`Ledger::replay`] decides whether the rejects may be
//! replayed, and [`Step::replaying`] has the step's source and target adapt themselves.

use std::path::PathBuf;

use batch_core::{Error, InstanceId, Refusal, Remedy, Result, Setting};
use batch_flow::{Job, JobBuilder, Launch, OnChanged, Step};
use batch_io::{Ledger, Records};
use serde::{Deserialize, Serialize};

use super::{JobSpec, LoadSpec, identified};
use crate::{app::App, job_file::JobFile};

/// The name of every replay's job.
const JOB: &str = "replay";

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
    Registered(String),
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
            Self::Registered(name) => Origin::Registered(name),
            Self::Export(_) | Self::Undo(_) => {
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
        let (history, _) = app.instance(self.of)?;
        let ledger = Ledger::open(&history, self.of, self.step.as_deref())?;
        let replay = ledger.replay(self.mended.as_deref(), &launch.work_root()?)?;
        // Without a key, a second file may hold records that the first has appended.
        let on_changed = if replay.is_keyless { OnChanged::Refuse } else { OnChanged::New };
        let (of, name) = (self.of.to_string(), ledger.visit().name.as_str());
        let identity = [("replay.of", Some(of.clone())), ("replay.step", Some(name.to_owned()))];
        let (job, step) = match &self.origin {
            Origin::Load(load) => {
                let options = load.reading.options(&load.writing)?;
                let step = load.step(app, Records::from_spent_stream().with_options(options))?;
                (load.builder(app, JOB, ("of", of))?, step.replaying(replay)?)
            }
            Origin::File(path) => {
                let file = JobFile::read(path)?;
                let (job, step) = file.replaying(app, launch, (JOB, name), replay)?;
                (identified(job, identity), step)
            }
            Origin::Registered(job) => {
                let (job, step) = take_step(app.registered(job)?, name)?;
                (identified(job, identity), step.replaying(replay)?)
            }
        };
        Ok(job.on_changed(on_changed).start(step).build()?)
    }
}

/// An empty replay job with the parameters of `job`, and the step of `job` that is called `name`.
fn take_step(job: Job, name: &str) -> Result<(JobBuilder, Step)> {
    let step = job.steps().into_iter().find(|step| step.name() == name).ok_or_else(|| {
        Error::invalid(format!("job {} no longer has a step {name:?}", job.name()))
            .with_hint("put it back to replay its rejects")
    })?;
    Ok((job.declared().iter().cloned().fold(Job::builder(JOB), JobBuilder::declare), step.clone()))
}
