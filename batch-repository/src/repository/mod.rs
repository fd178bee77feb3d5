//! [`Repository`], and its implementations of the store's traits.

mod claim;
mod close;
mod heartbeat;
mod manifest;
mod partitions;
mod purge;
mod read;
mod step;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use batch_core::{
    Action, ErrorReport, InstanceId, JobExecution, JobInstance, ManifestId, Owner, RepositoryId,
    Result, StepExecutionId, VisitId,
    ledger::{KeyBlock, Manifest, Part, Reject},
    store::{
        Claim, Claimed, Commit, ExecutionEnd, JobRepository, Lease, Liveness, Progress, Purge,
        Slot, StepEnd, StepStart, Stream,
    },
};
use chrono::{DateTime, Utc};
use diesel::prelude::*;

use crate::{
    Connection, Database, Migrated, Subject,
    columns::{escape, from_json, now, owner, to_json, to_word},
    commit::{guard, ledger},
    database::on_backend,
    error::{DbResult, never_bad_record},
    history, migration,
    schema::{batch_action, batch_manifest, batch_refusal, batch_visit},
    settings::limit_idling,
};

/// A launch is often refused because a runner holds the database, so recording that waits briefly.
const REFUSAL_WAIT: Duration = Duration::from_secs(2);

/// The history of jobs in a [`Database`], in tables named `batch_*`.
#[derive(Debug, Clone)]
pub struct Repository {
    database: Database,
    /// Set once the tables are known to be up to date.
    id: Arc<OnceLock<RepositoryId>>,
}

impl Database {
    /// The repository in this database. Its first use creates or migrates its tables.
    pub fn repository(&self) -> Repository {
        Repository { database: self.clone(), id: Arc::default() }
    }
}

impl Repository {
    /// The repository in `database`, if there is one. Creates nothing, not even a SQLite file.
    ///
    /// Fails if a newer version of this crate has written the repository.
    pub fn open(database: &Database) -> Result<Option<Self>> {
        let stored = database.remembered(Subject::Rows, (), || migration::inspect(database))?;
        Ok(stored.map(|stored| {
            let id = if stored.is_current() { stored.id.into() } else { OnceLock::new() };
            Self { database: database.clone(), id: Arc::new(id) }
        }))
    }

    /// Creates the tables, or brings them up to date. Any number of processes may do so at once.
    ///
    /// Refuses, and changes nothing, if a newer version has written them.
    pub fn migrate(&self) -> Result<Migrated> {
        let (id, migrated) = migration::migrate(&self.database)?;
        self.id.get_or_init(|| id);
        Ok(migrated)
    }

    /// The database that holds the repository.
    pub fn database(&self) -> &Database {
        &self.database
    }

    /// Whether the repository's tables have been created.
    fn exists(&self) -> Result<bool> {
        Ok(self.id.get().is_some() || migration::inspect(&self.database)?.is_some())
    }

    fn ready(&self) -> Result<RepositoryId> {
        if let Some(id) = self.id.get() {
            return Ok(*id);
        }
        let (id, _) = migration::migrate(&self.database)?;
        Ok(*self.id.get_or_init(|| id))
    }

    fn lease_of(&self, execution: &JobExecution) -> Result<Lease> {
        Ok(Lease::of_owner(self.ready()?, execution.instance, execution.id, execution.term))
    }

    fn with_database(&self, database: Database) -> Self {
        Self { database, id: Arc::clone(&self.id) }
    }

    fn read<T>(&self, work: impl FnOnce(&mut Connection) -> DbResult<T>) -> Result<T> {
        self.ready()?;
        self.database.read(|connection| Ok(work(connection)?)).map_err(never_bad_record)
    }

    fn write<T>(
        &self,
        lease: Option<&Lease>,
        work: impl FnOnce(&mut Connection) -> DbResult<T>,
    ) -> Result<T> {
        self.ready()?;
        let written = self.database.write(lease, |connection| {
            if lease.is_none() {
                limit_idling(connection)?;
            }
            Ok(work(connection)?)
        });
        written.map_err(never_bad_record)
    }

    /// A write that only the current term may make.
    fn guarded<T>(
        &self,
        lease: &Lease,
        work: impl FnOnce(&mut Connection) -> DbResult<T>,
    ) -> Result<T> {
        self.write(Some(lease), |connection| {
            guard::hold(connection, lease)?;
            work(connection)
        })
    }
}

/// Hands a stream to `store` in batches of at most `size`.
fn in_batches<T>(
    mut items: Stream<'_, T>,
    size: usize,
    mut store: impl FnMut(Vec<T>) -> DbResult<()>,
) -> DbResult<()> {
    loop {
        let batch = items.by_ref().take(size).collect::<Result<Vec<_>>>()?;
        let last = batch.len() < size;
        store(batch)?;
        if last {
            return Ok(());
        }
    }
}

impl JobRepository for Repository {
    fn claim(&self, claim: &Claim<'_>) -> Result<Option<Claimed>> {
        claim::claim(self, claim)
    }

    fn watch(&self, execution: &JobExecution) -> Result<Liveness> {
        self.watch_lease(execution)
    }

    fn close_lost(&self, execution: &JobExecution) -> Result<()> {
        close::close_lost(self, execution)
    }

    fn end_execution(&self, lease: &Lease, end: &ExecutionEnd, at: DateTime<Utc>) -> Result<()> {
        close::end_execution(self, lease, end, at.naive_utc())
    }

    fn start_step(&self, lease: &Lease, start: &StepStart) -> Result<(StepExecutionId, Progress)> {
        self.guarded(lease, |connection| step::start(connection, lease, start))
    }

    fn end_step(&self, lease: &Lease, step: StepExecutionId, end: &StepEnd) -> Result<()> {
        self.guarded(lease, |connection| step::end(connection, step, end))
    }

    fn leave_route(&self, lease: &Lease, visits: &[VisitId]) -> Result<()> {
        use batch_visit::{instance_id, on_route, table};
        self.guarded(lease, |connection| {
            for visit in visits {
                let ours = table.find(visit.0).filter(instance_id.eq(lease.instance.0));
                diesel::update(ours).set(on_route.eq(false)).execute(connection)?;
            }
            Ok(())
        })
    }

    fn save_manifest(
        &self,
        lease: &Lease,
        visit: VisitId,
        supersedes: Option<ManifestId>,
        manifest: &Manifest,
        keys: Stream<'_, KeyBlock>,
    ) -> Result<ManifestId> {
        self.guarded(lease, |c| manifest::save(c, lease, visit, supersedes, manifest, keys))
    }

    fn save_parts(&self, manifest: ManifestId, parts: &[Part]) -> Result<()> {
        use batch_manifest::{document, table};
        self.write(None, |connection| {
            let row = table.find(manifest.0);
            let stored: String = row.select(document).get_result(connection)?;
            let moved = Manifest { parts: parts.to_vec(), ..from_json(&stored)? };
            diesel::update(row).set(document.eq(to_json(&moved)?)).execute(connection)?;
            Ok(())
        })
    }

    fn save_blocking(
        &self,
        lease: &Lease,
        step: StepExecutionId,
        rejects: Stream<'_, Reject>,
    ) -> Result<()> {
        self.guarded(lease, |connection| step::save_blocking(connection, step, rejects))
    }

    fn record(&self, commit: &Commit) -> Result<()> {
        self.write(Some(&commit.lease), |connection| ledger::land(connection, commit).map(drop))
    }

    fn confirm_progress(&self, lease: &Lease, slot: Slot) -> Result<Progress> {
        self.database.evict_before(lease, slot)?;
        let behind_the_guard = || {
            self.write(Some(lease), |connection| {
                guard::hold_slot(connection, lease, slot)?;
                history::visit::progress(connection, slot)
            })
        };
        self.database.evict_if_blocked(lease, behind_the_guard)
    }

    fn record_refusal(&self, instance: InstanceId, by: &Owner, error: &ErrorReport) -> Result<()> {
        let short_wait = self.with_database(self.database.waiting_at_most(REFUSAL_WAIT));
        short_wait.write(None, |connection| {
            let row = (
                batch_refusal::instance_id.eq(instance.0),
                batch_refusal::refused_at.eq(now()),
                owner!(batch_refusal = by),
                batch_refusal::error_kind.eq(to_word(&error.kind)?),
                batch_refusal::error_message.eq(escape(&error.message)),
                batch_refusal::error_hint.eq(error.hint.as_deref().map(escape)),
            );
            diesel::insert_into(batch_refusal::table).values(row).execute(connection)?;
            Ok(())
        })
    }

    fn record_action(&self, instance: InstanceId, action: &Action) -> Result<()> {
        let row = (
            batch_action::instance_id.eq(instance.0),
            batch_action::acted_at.eq(action.at.naive_utc()),
            batch_action::kind.eq(to_word(&action.kind)?),
            batch_action::reason.eq(escape(&action.reason)),
            owner!(batch_action = action.owner),
        );
        let insert = diesel::insert_into(batch_action::table).values(row).on_conflict_do_nothing();
        self.write(None, |connection| Ok(on_backend!(connection, |c| insert.execute(c))?))?;
        Ok(())
    }

    fn request_stop(&self, execution: &JobExecution) -> Result<()> {
        self.ask_to_stop(execution.id)
    }

    fn abandon(&self, seen: &JobInstance, reason: &str) -> Result<bool> {
        self.write(None, |connection| close::abandon(connection, seen, reason))
    }

    fn purge(&self, purge: &Purge) -> Result<u64> {
        purge::purge(self, purge)
    }
}
