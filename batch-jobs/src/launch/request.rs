//! One instance to launch: a new one, or one from the history.

use std::path::Path;

use batch_core::{Error, JobInstance, Result, store::History};
use batch_flow::{Job, Launch};
use batch_repository::Database;

use crate::{
    app::App,
    paths::absolute,
    spec::{JobSpec, stored},
};

/// A job, and the options with which to launch one instance of it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Request {
    /// The job.
    pub spec: JobSpec,
    /// The parameters and options of the launch.
    pub launch: Launch,
}

impl Request {
    /// A launch of `spec`. Its paths are made absolute, so that it restarts from any folder.
    pub fn new(mut spec: JobSpec, launch: Launch) -> Result<Self> {
        spec.make_paths_absolute()?;
        Ok(Self { spec, launch })
    }

    /// A restart of `instance` with the spec, parameters and settings of its last attempt. Secrets
    /// are not stored; [`Self::with_secrets`] adds them. Refuses a spec that a newer version stored.
    pub fn restart(history: &dyn History, instance: &JobInstance) -> Result<Self> {
        let mut launch = Launch::restart(history, instance.id)?;
        // A program that calls the launcher itself stores no spec.
        let spec = stored::take(&mut launch)?;
        Ok(Self { spec: spec.unwrap_or_else(|| JobSpec::Registered(instance.job.clone())), launch })
    }

    /// Adds or replaces `parameters`, and puts back the password of the spec's other `database`.
    pub fn with_secrets(
        mut self,
        parameters: Vec<(String, String)>,
        mut database: Option<Database>,
    ) -> Result<Self> {
        let is_given = |stored: &String| parameters.iter().any(|(name, _)| name == stored);
        self.launch.parameters.retain(|(stored, _)| !is_given(stored));
        for (name, value) in parameters {
            // A built-in job's parameter of this name is stored, so it must not get the password.
            if self.spec.is_built_in() && ["target", "source"].contains(&name.as_str()) {
                database = Some(Database::new(&value)?);
            } else {
                self.launch.parameters.push((name, value.into()));
            }
        }
        database.map_or(Ok(()), |database| self.spec.reconnect(database))?;
        Ok(self)
    }

    /// Turns the restart of an instance into a replay of its rejects, or of a `mended` file of them.
    /// `step` is needed if several steps read records.
    pub fn into_replay(self, step: Option<String>, mended: Option<&Path>) -> Result<Self> {
        let Launch { restarts, work_dir, mut parameters, .. } = self.launch;
        let of = restarts.ok_or_else(|| Error::invalid("a replay needs an earlier instance"))?;
        // The replay declares its own identity. A built-in job has no other parameters.
        parameters.retain(|(name, _)| !self.spec.is_built_in() && !name.starts_with("replay."));
        Ok(Self {
            spec: self.spec.into_replay(of, step, mended.map(absolute).transpose()?)?,
            // Under the earlier reject limit, records that are still bad would pass unnoticed.
            launch: Launch { replays: Some(of), work_dir, parameters, ..Launch::default() },
        })
    }

    /// Builds the job, and stores the spec in the launch for a later restart. This is for callers
    /// that have a launcher of their own; a [`Runner`](crate::Runner) does it itself.
    pub fn prepare(&mut self, app: &App) -> Result<Job> {
        if let JobSpec::Undo(undo) = &self.spec {
            self.launch.undoes = Some((undo.of, undo.reason.clone()));
        }
        stored::put(&self.spec, &mut self.launch)?;
        self.spec.job(app, &self.launch)
    }
}
