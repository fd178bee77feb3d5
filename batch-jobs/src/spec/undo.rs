//! The built-in job that takes back what an instance wrote to its tables.

use std::collections::HashSet;

use batch_core::{Context, Error, InstanceId, Result, ledger::Destination, store::History};
use batch_flow::{Job, Launch, Step};
use batch_io::{OnChangedRows, Undo, UndoPreview};
use batch_repository::Database;
use serde::{Deserialize, Serialize};

use super::identified;
use crate::{app::App, options::Address};

/// The undo of an instance. [`Runner::undo`](crate::Runner::undo) launches it.
#[derive(Clone, Serialize, Deserialize)]
pub struct UndoSpec {
    /// The instance that is taken back.
    pub of: InstanceId,
    /// Why, for the history.
    pub reason: String,
    /// The only step to take back.
    pub step: Option<String>,
    /// Whether to leave the keys that are in conflict alone, and undo the rest.
    pub skip_changed: bool,
    /// The tables' database, if the history's address for it is not enough to connect.
    pub target: Option<Address>,
}

impl UndoSpec {
    /// The undo of all steps of an instance, which is refused if any key is in conflict.
    pub fn new(of: InstanceId, reason: impl Into<String>) -> Self {
        Self { of, reason: reason.into(), step: None, skip_changed: false, target: None }
    }

    /// What the undo would do to each table. This changes nothing, and conflicts are no error.
    pub fn preview(&self, app: &App, launch: &Launch) -> Result<Vec<UndoPreview>> {
        let (undo, root) = (self.undo(app)?, launch.work_root()?);
        let scratch = std::fs::create_dir_all(&root).and_then(|()| tempfile::tempdir_in(&root));
        let scratch = scratch.map_err(|error| {
            Error::failed(format!("cannot write to {}: {error}", root.display()))
        })?;
        let history = std::sync::Arc::new(app.database.repository());
        let stop = launch.stop.clone().unwrap_or_default();
        undo.preview(&Context { history, stop, ..Context::detached(scratch.path()) })
    }

    pub(super) fn job(&self, app: &App) -> Result<Job> {
        let mut names = HashSet::new();
        let steps = self
            .undo(app)?
            .steps()
            .enumerate()
            .map(|(number, table)| {
                // A step in a loop may have written to a table of another name in each pass.
                let is_first = names.insert(table.name().to_owned());
                let name = if is_first {
                    table.name().to_owned()
                } else {
                    format!("{}-{number}", table.name())
                };
                Step::chunk(name).read(table.clone()).write(table)
            })
            .collect::<Vec<_>>();
        let identity = [("instance", Some(self.of.to_string())), ("step", self.step.clone())];
        let mut steps = steps.into_iter();
        let first = steps.next().expect("an undo has a table");
        let job = identified(Job::builder("undo"), identity).start(first);
        Ok(steps.fold(job, |job, step| job.next(step)).build()?)
    }

    fn undo(&self, app: &App) -> Result<Undo> {
        let (history, instance) = app.instance(self.of)?;
        let manifests = history.manifests(self.of)?;
        let others: HashSet<_> = manifests
            .iter()
            .filter_map(|stored| match &stored.manifest.destination {
                Some(Destination::Table { database, .. }) => database.as_ref(),
                _ => None,
            })
            .collect();
        // The history has one spelling of an address, and the undo checks that the database is that one.
        let database = |address: Option<&str>| match (address, &self.target) {
            (None, _) => Ok(app.database.clone()),
            (Some(address), Some(Address(given)))
                if others.len() == 1 || given.location() == address =>
            {
                Ok(given.clone())
            }
            (Some(address), _) => Database::new(address),
        };
        let on_changed =
            if self.skip_changed { OnChangedRows::Skip } else { OnChangedRows::Refuse };
        Ok(Undo::new(&history, &instance, self.step.as_deref(), database)?.on_changed(on_changed))
    }
}
