//! Taking back what an instance wrote to its tables.
//!
//! [`Undo`] finds those tables in the history, and gives a step for each. Before the first begins, a
//! `reversal` works out from the ledger what each row is to become, and which rows are in conflict. The
//! `step` then restores the rows in one transaction, where it checks them again.

mod refusals;
mod reversal;
mod step;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use batch_core::{
    Context, Error, InstanceId, JobInstance, NodeKind, Refusal, Result, Setting, Template,
    ledger::{Destination, Manifest, ManifestFlag},
    store::{History, TableIdentity},
};
use batch_repository::Database;

use self::reversal::Reversal;
pub use self::{
    reversal::{Conflict, UndoPreview},
    step::UndoStep,
};
use crate::{
    key::TableKey,
    sql::{
        TableTarget, Tables, dialect,
        options::{KEY, SECOND_TABLE},
    },
};

/// What an undo does if some keys are in conflict.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OnChangedRows {
    /// It changes nothing.
    #[default]
    Refuse,
    /// It leaves those keys alone, and undoes the rest.
    Skip,
}

/// The undo of an instance, or of one of its steps.
#[derive(Clone)]
pub struct Undo {
    instance: JobInstance,
    on_changed: OnChangedRows,
    /// The tables in the order in which they are restored, which is the one written last first.
    tables: Arc<[WrittenTable]>,
    /// The reversals that were checked together, until their steps take them.
    checked: Arc<Mutex<HashMap<usize, Reversal>>>,
}

/// A table that the instance wrote to.
struct WrittenTable {
    target: TableTarget,
    destination: Destination,
    /// The steps whose writes are taken back.
    steps: Vec<String>,
}

impl Undo {
    /// Finds the tables that an instance, or its `step`, wrote to. `database` gives the database of a
    /// table from the address that the history has for it, which is none for the history's own.
    ///
    /// Refuses if the instance also did something that the ledger cannot take back.
    pub fn new(
        history: &dyn History,
        instance: &JobInstance,
        step: Option<&str>,
        database: impl Fn(Option<&str>) -> Result<Database>,
    ) -> Result<Self> {
        let (id, mut visits) = (instance.id, history.visits(instance.id)?);
        if let Some(step) = step {
            visits.retain(|visit| visit.name == step);
            if visits.is_empty() {
                return Err(Error::invalid(format!("instance {id} has run no step {step:?}")));
            }
        }
        let manifests = history.manifests(id)?;
        let (mut tables, mut obstacles) = (Vec::<WrittenTable>::new(), Vec::new());
        for visit in
            visits.iter().rev().filter(|it| matches!(it.kind, NodeKind::Chunk | NodeKind::Task))
        {
            let manifest = visit.manifest_in(&manifests).map(|stored| &stored.manifest);
            let name = &visit.name;
            // A command may have had effects without completing.
            let obstacle = match manifest.filter(|_| visit.kind == NodeKind::Chunk) {
                None if visit.kind == NodeKind::Task => Some("ran SQL, a command or a task"),
                None => continue,
                Some(manifest) => obstacle(manifest),
            };
            match (obstacle, manifest) {
                (Some(_), _) if visit.kind == NodeKind::Chunk && !visit.has_commits() => {}
                (Some(what), _) => obstacles.push(format!("step {name} {what}")),
                (None, None) => {}
                (None, Some(manifest)) => {
                    match tables
                        .iter_mut()
                        .find(|it| Some(&it.destination) == manifest.destination.as_ref())
                    {
                        Some(table) => table.steps.push(name.clone()),
                        None => tables.extend(WrittenTable::of(name, manifest, &database)?),
                    }
                }
            }
        }
        obstacles.sort();
        obstacles.dedup();
        if !obstacles.is_empty() {
            let error = cannot_undo(
                id,
                format!("{}, which the ledger cannot take back", obstacles.join(", and ")),
            );
            let one_step = |table: &WrittenTable| Setting::Step.to(&table.steps[0]).to_string();
            let steps: Vec<_> = tables.iter().map(one_step).collect();
            return Err(match &steps[..] {
                [] => error,
                steps => {
                    error.with_hint(format!("to undo one step alone, give {}", steps.join(" or ")))
                }
            });
        }
        if tables.is_empty() {
            return Err(cannot_undo(id, "it has written to no table"));
        }
        let (instance, on_changed) = (instance.clone(), OnChangedRows::default());
        Ok(Self { instance, on_changed, tables: tables.into(), checked: Arc::default() })
    }

    /// Sets what the undo does if some keys are in conflict.
    #[must_use]
    pub fn on_changed(self, on_changed: OnChangedRows) -> Self {
        Self { on_changed, ..self }
    }

    /// The undo's steps, in the order in which they must run.
    pub fn steps(&self) -> impl Iterator<Item = UndoStep> {
        (0..self.tables.len()).map(|table| UndoStep { undo: self.clone(), table })
    }

    /// What the undo would do to each table. This changes nothing, and conflicts are no error.
    pub fn preview(&self, cx: &Context) -> Result<Vec<UndoPreview>> {
        let reversals = Reversal::of_tables(self, cx, 0)?;
        reversals.iter().map(Reversal::preview).collect()
    }

    /// The reversals of the tables from `first` on. Fails if one has conflicts that are not to be skipped.
    fn checked_reversals(&self, cx: &Context, first: usize) -> Result<Vec<Reversal>> {
        let reversals = Reversal::of_tables(self, cx, first)?;
        if self.on_changed == OnChangedRows::Refuse
            && let Some(reversal) = reversals.iter().find(|it| it.conflicts.count > 0)
        {
            return Err(reversal.conflicts.refusal(self.instance.id, &reversal.preview()?));
        }
        Ok(reversals)
    }

    fn checked(&self) -> MutexGuard<'_, HashMap<usize, Reversal>> {
        self.checked.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What a chunk step with this input did that the ledger cannot take back, if anything.
fn obstacle(manifest: &Manifest) -> Option<&'static str> {
    match &manifest.destination {
        None => Some("gave its records to a writer"),
        Some(Destination::File(_)) => Some("wrote a file"),
        Some(_) if manifest.options.contains_key(SECOND_TABLE) => {
            Some("wrote to several tables together")
        }
        Some(_) if manifest.has(ManifestFlag::Keyless) || !manifest.options.contains_key(KEY) => {
            Some("wrote rows without a key")
        }
        Some(Destination::Table { .. }) => None,
    }
}

impl WrittenTable {
    fn of(
        step: &str,
        manifest: &Manifest,
        database: impl Fn(Option<&str>) -> Result<Database>,
    ) -> Result<Option<Self>> {
        let Some(destination @ Destination::Table { database: address, name }) =
            &manifest.destination
        else {
            return Ok(None);
        };
        let database = database(address.as_deref())?;
        // An identity leaves the schema out only if that is the default one, whatever the search path is.
        let target = match TableIdentity::of(manifest)? {
            Some(identity) if dialect::capabilities(&database).has_schemas => {
                database.upsert(Template::literal(&identity.name)).in_schema("public")
            }
            _ => database.upsert(Template::literal(name)),
        };
        let key = match TableKey::of(&manifest.detail)? {
            Some(key) => {
                key.in_step_order(&Vec::from_iter(key.0.iter().map(|column| column.name.clone())))
            }
            None => manifest.options[KEY].split(", ").map(str::to_owned).collect(),
        };
        let (destination, steps) = (destination.clone(), vec![step.to_owned()]);
        Ok(Some(Self { target: target.key(key).atomic().allow_unlogged(), destination, steps }))
    }
}

fn cannot_undo(instance: InstanceId, why: impl std::fmt::Display) -> Error {
    Error::refused(Refusal::WrongState, format!("instance {instance} cannot be undone: {why}"))
}
