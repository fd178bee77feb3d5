//! What a job is made from. Each execution stores its recipe, so that it can be launched again.

mod export;
mod load;
mod replay;

use std::path::PathBuf;

use batch_core::{Error, JobInstance, Result, store::History};
use batch_flow::{Declared, Job, JobBuilder, Launch};
use batch_jobs::App;
use batch_repository::Database;
pub(crate) use export::Export;
pub(crate) use load::{Load, LoadInput};
pub(crate) use replay::{Replay, Replayed, StepReplay};
use serde::{Deserialize, Serialize};

use crate::{
    job_file::{JobFile, Purpose},
    options::{Address, Settings},
};

const RECIPE: &str = "batchctl.recipe";
const SETTINGS: &str = "batchctl.settings";

/// Its paths are absolute, and it is stored without passwords.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Recipe {
    Load(Box<Load>, LoadInput),
    Export(Box<Export>),
    Replay(Box<Replay>),
    /// A job file, which is read anew by each launch.
    File(PathBuf),
    StepReplay(StepReplay),
    /// A job that `main` has registered, by name.
    Registered(String),
}

impl Recipe {
    /// What `run` means by its first argument.
    pub(crate) fn named(name: &str) -> Result<Self> {
        if JobFile::is_meant_by(name) {
            return crate::options::absolute(name.as_ref()).map(Self::File);
        }
        Ok(Self::Registered(name.to_owned()))
    }

    /// Every command that needs a job gets it here.
    pub(crate) fn job(&self, app: &App, launch: &Launch) -> Result<Job> {
        match self {
            Self::Load(load, input) => load.job(app, input),
            Self::Export(export) => export.job(app),
            Self::Replay(replay) => replay.job(app, launch),
            Self::File(path) => JobFile::read(path)?.job(app, Purpose::Run(launch)),
            Self::StepReplay(replay) => replay.job(app, launch),
            Self::Registered(name) => app.registered(name),
        }
    }

    /// Whether its job is made of our own parts, so that trying it out has no effects.
    pub(crate) fn is_built_in(&self) -> bool {
        matches!(self, Self::Load(..) | Self::Export(_) | Self::Replay(_))
    }

    /// Where a built-in job's records go, for the summary.
    pub(crate) fn destination(&self) -> Option<String> {
        let load = match self {
            Self::Load(load, _) => load,
            Self::Replay(replay) => &replay.load,
            Self::Export(export) => return Some(export.to.display().to_string()),
            Self::File(_) | Self::StepReplay(_) | Self::Registered(_) => return None,
        };
        let place = load.target.as_ref().map(|Address(database)| format!(" in {database}"));
        Some(format!("table {}{}", load.table, place.unwrap_or_default()))
    }

    /// Notes in `launch` what [`Self::recall`] needs.
    pub(crate) fn record(&self, launch: &mut Launch) -> Result<()> {
        let settings = Settings::of(launch)?;
        launch.invocation.put(SETTINGS, settings)?;
        launch.invocation.put(RECIPE, self)
    }

    /// The recipe of an instance's last attempt, and a launch that restarts it in the same way.
    pub(crate) fn recall(history: &dyn History, instance: &JobInstance) -> Result<(Self, Launch)> {
        let mut launch = Launch::restart(history, instance.id)?;
        let stored = std::mem::take(&mut launch.invocation);
        let mut settings: Settings = stored.get(SETTINGS)?.unwrap_or_default();
        launch.earlier_max_rejects = settings.max_rejects.take();
        // A program that calls the launcher itself stores no recipe.
        let mut recipe =
            stored.get(RECIPE)?.unwrap_or_else(|| Self::Registered(instance.job.clone()));
        if let Self::Load(load, _) = &mut recipe {
            load.reading.are_stored = true;
        }
        Ok((recipe, settings.apply(launch)))
    }

    /// The database that it names besides the repository's.
    pub(crate) fn other_database(&mut self) -> Option<&mut Address> {
        match self {
            Self::Load(load, _) => load.target.as_mut(),
            Self::Replay(replay) => replay.load.target.as_mut(),
            Self::Export(export) => export.source.as_mut(),
            Self::File(_) | Self::StepReplay(_) | Self::Registered(_) => None,
        }
    }

    /// Puts back the password of that database.
    pub(crate) fn reconnect(&mut self, given: Database) -> Result<()> {
        match self.other_database() {
            Some(Address(stored)) if stored.location() == given.location() => {
                *stored = given;
                Ok(())
            }
            Some(Address(stored)) => {
                Err(Error::invalid(format!("the instance works on {stored}, not on {given}")))
            }
            None => Err(Error::invalid("the instance names no database but that of --db")),
        }
    }
}

/// Begins a built-in job, whose identity is those of `names` that have a value.
fn identified<const N: usize>(job: &str, names: [(&str, Option<String>); N]) -> JobBuilder {
    let given = names.into_iter().filter_map(|(name, value)| Some((name, value?)));
    given.fold(Job::builder(job), |job, (name, value)| {
        job.declare(Declared::new(name, batch_core::ValueType::Text).default(value))
    })
}
