//! What a job is made from. Each execution stores its spec, so that it can be launched again.

mod export;
mod load;
mod replay;
pub(crate) mod stored;
mod undo;

use std::path::PathBuf;

use batch_core::{Error, Result, ValueType};
use batch_flow::{Declared, Job, JobBuilder, Launch};
use batch_repository::Database;
pub use export::ExportSpec;
pub use load::{LoadIdentity, LoadInput, LoadSpec};
use replay::Origin;
pub use replay::ReplaySpec;
use serde::{Deserialize, Serialize};
pub use undo::UndoSpec;

use crate::{
    app::App,
    job_file::JobFile,
    options::Address,
    paths::{make_absolute, output_path},
};

/// Which job to run, in a form that can be stored. It is stored without passwords.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobSpec {
    /// Loads files or a stream into a table.
    Load(Box<LoadSpec>, LoadInput),
    /// Writes a table or a query to a file.
    Export(Box<ExportSpec>),
    /// Runs the rejects of an earlier instance through their step again.
    #[serde(alias = "step_replay")]
    Replay(ReplaySpec),
    /// Takes back what an earlier instance wrote to its tables.
    Undo(UndoSpec),
    /// A job file, which each launch reads anew.
    File(PathBuf),
    /// A job that the [`App`] has registered, by name.
    Registered(String),
}

impl JobSpec {
    /// Finds the names under which the history knows a load. A restart keeps those that it has.
    pub(crate) fn identify(&mut self, app: &App, launch: &Launch) -> Result<()> {
        match self {
            Self::Load(load, input) if launch.restarts.is_none() => {
                load.identify(app, input, launch)
            }
            _ => Ok(()),
        }
    }

    /// A job file if `name` looks like the path of one, and otherwise a registered job.
    pub fn named(name: &str) -> Self {
        match name.to_lowercase().ends_with(".toml") || name.contains('/') {
            true => Self::File(name.into()),
            false => Self::Registered(name.to_owned()),
        }
    }

    /// Builds the job for `launch`, whose parameters may name a job file's databases.
    pub fn job(&self, app: &App, launch: &Launch) -> Result<Job> {
        match self {
            Self::Load(load, input) => load.job(app, input, launch),
            Self::Export(export) => export.job(app),
            Self::Replay(replay) => replay.job(app, launch),
            Self::Undo(undo) => undo.job(app),
            Self::File(path) => JobFile::read(path)?.job(app, launch),
            Self::Registered(name) => app.registered(name),
        }
    }

    /// The options of a load, or of the load whose rejects are replayed.
    pub fn load(&self) -> Option<&LoadSpec> {
        match self {
            Self::Load(load, _) | Self::Replay(ReplaySpec { origin: Origin::Load(load), .. }) => {
                Some(load)
            }
            Self::Export(_)
            | Self::Replay(_)
            | Self::Undo(_)
            | Self::File(_)
            | Self::Registered(_) => None,
        }
    }

    /// Whether the job runs none of a user's code, SQL or commands, so that a dry run has no effects.
    pub(crate) fn is_built_in(&self) -> bool {
        self.load().is_some() || matches!(self, Self::Export(_) | Self::Undo(_))
    }

    /// The database that a built-in job names besides the history's.
    pub fn other_database(&mut self) -> Option<&mut Address> {
        match self {
            Self::Load(load, _) | Self::Replay(ReplaySpec { origin: Origin::Load(load), .. }) => {
                load.target.as_mut()
            }
            Self::Export(export) => export.source.as_mut(),
            Self::Undo(undo) => undo.target.as_mut(),
            Self::Replay(_) | Self::File(_) | Self::Registered(_) => None,
        }
    }

    /// Puts back the password of the other database.
    pub(crate) fn reconnect(&mut self, given: Database) -> Result<()> {
        if let Self::Undo(undo) = self {
            undo.target = Some(Address(given));
            return Ok(());
        }
        match self.other_database() {
            Some(Address(stored)) if stored.location() == given.location() => {
                *stored = given;
                Ok(())
            }
            Some(Address(stored)) => {
                Err(Error::invalid(format!("the instance works on {stored}, not on {given}")))
            }
            None => Err(Error::invalid(format!(
                "the instance names no database but that of {}",
                batch_core::Setting::Db
            ))),
        }
    }

    pub(crate) fn make_paths_absolute(&mut self) -> Result<()> {
        match self {
            Self::Load(load, input) => {
                if let LoadInput::Files(paths) = input {
                    make_absolute(paths)?;
                }
                load.make_paths_absolute()
            }
            Self::Export(export) => {
                export.to = output_path(&export.to)?;
                make_absolute(&mut export.file.layout)
            }
            Self::File(path) => make_absolute([path]),
            Self::Replay(_) | Self::Undo(_) | Self::Registered(_) => Ok(()),
        }
    }
}

/// Adds to a job's identity those of `names` that have a value.
fn identified<const N: usize>(job: JobBuilder, names: [(&str, Option<String>); N]) -> JobBuilder {
    let given = names.into_iter().filter_map(|(name, value)| Some((name, value?)));
    given.fold(job, |job, (name, value)| {
        job.declare(Declared::new(name, ValueType::Text).default(value))
    })
}
