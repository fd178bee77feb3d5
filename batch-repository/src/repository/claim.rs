//! Claiming an instance.

use batch_core::{
    BatchStatus, Error, ExecutionId, InstanceId, InstanceKey, JobInstance, Link, Result, Term,
    store::{Claim, Claimant, Claimed, Lease},
};
use diesel::prelude::*;

use crate::{
    Backend, Connection, Repository,
    columns::{Ending, day, ending, escape, owner, to_json, to_word},
    database::on_backend,
    error::DbResult,
    lease::clock,
    lock_file::LockFile,
    schema::{batch_execution, batch_instance},
};

/// The attempt that a claim has won.
struct NextAttempt {
    instance: InstanceId,
    attempt: u32,
    term: Term,
}

pub(super) fn claim(repository: &Repository, claim: &Claim<'_>) -> Result<Option<Claimed>> {
    repository.write(None, |connection| {
        let (key, next) = match &claim.instance {
            Claimant::New { job, key, after, link } => {
                (*key, create(connection, claim, job, key, *after, link.as_ref())?)
            }
            Claimant::Restart(seen) => (&seen.key, restart(connection, seen)?),
        };
        match next {
            Some(next) => add_execution(connection, repository, claim, &next).map(Some),
            None => made_before(connection, repository, key, claim.token),
        }
    })
}

/// Locks an instance, if it has no open execution and nothing has happened to it since it was seen.
pub(super) fn hold_as_seen(connection: &mut Connection, seen: &JobInstance) -> DbResult<bool> {
    use batch_instance::{attempts, status, table, term};
    let unchanged = table
        .find(seen.id.0)
        .filter(term.eq(seen.term.0))
        .filter(attempts.eq(seen.attempts as i32))
        .filter(status.eq(seen.status.as_str()));
    Ok(!seen.status.is_open()
        && diesel::update(unchanged).set(term.eq(term)).execute(connection)? == 1)
}

fn create(
    connection: &mut Connection,
    claim: &Claim<'_>,
    job: &str,
    key: &InstanceKey,
    after: Option<&JobInstance>,
    link: Option<&Link>,
) -> DbResult<Option<NextAttempt>> {
    if let Some(newest) = claim.newest_of_job
        && has_instance_after(connection, job, newest)?
    {
        return Ok(None);
    }
    if let Some(after) = after
        && !hold_as_seen(connection, after)?
    {
        return Ok(None);
    }
    let row = (
        batch_instance::job.eq(escape(job)),
        batch_instance::instance_key.eq(&key.0),
        batch_instance::revision.eq(after.map_or(1, |after| after.revision as i32 + 1)),
        batch_instance::parameters.eq(to_json(&claim.parameters.identifying())?),
        batch_instance::link_kind.eq(link.map(|link| to_word(&link.kind)).transpose()?),
        batch_instance::link_to.eq(link.map(|link| link.to.0)),
        batch_instance::link_reason.eq(link.map(|link| escape(&link.reason))),
        batch_instance::status.eq(BatchStatus::Starting.as_str()),
        batch_instance::attempts.eq(1),
        batch_instance::term.eq(Term::FIRST.0),
        batch_instance::created_at.eq(claim.at.naive_utc()),
        batch_instance::business_date.eq(claim.parameters.business_date().and_then(day)),
    );
    let insert = diesel::insert_into(batch_instance::table)
        .values(row)
        .on_conflict((batch_instance::instance_key, batch_instance::revision))
        .do_nothing()
        .returning(batch_instance::id);
    let id =
        on_backend!(&mut *connection, |connection| insert.get_result(connection)).optional()?;
    if let Some(after) = after {
        let earlier = batch_instance::table.find(after.id.0);
        diesel::update(earlier).set(batch_instance::is_latest.eq(false)).execute(connection)?;
    }
    Ok(id.map(|id| NextAttempt { instance: InstanceId(id), attempt: 1, term: Term::FIRST }))
}

/// Whether the job has an instance after `newest`. The answer holds until the transaction ends,
/// since other claims that ask wait for its lock. On SQLite all writers wait anyway.
fn has_instance_after(
    connection: &mut Connection,
    job: &str,
    newest: InstanceId,
) -> DbResult<bool> {
    if connection.backend() == Backend::Postgres {
        diesel::sql_query("SELECT pg_advisory_xact_lock(hashtext('batchctl job'), hashtext($1))")
            .bind::<diesel::sql_types::Text, _>(escape(job))
            .execute(connection)?;
    }
    let later = batch_instance::table
        .filter(batch_instance::job.eq(escape(job)))
        .filter(batch_instance::id.gt(newest.0));
    Ok(later.count().get_result::<i64>(connection)? > 0)
}

fn restart(connection: &mut Connection, seen: &JobInstance) -> DbResult<Option<NextAttempt>> {
    use batch_instance::{attempts, ended_at, instance_key, revision, status, table};
    if !seen.is_unfinished() || !hold_as_seen(connection, seen)? {
        return Ok(None);
    }
    // Whoever adds a revision holds the same lock, so from here on none can appear unseen.
    let later =
        table.filter(instance_key.eq(&seen.key.0)).filter(revision.gt(seen.revision as i32));
    if later.count().get_result::<i64>(connection)? > 0 {
        return Ok(None);
    }
    let attempt = seen.attempts + 1;
    diesel::update(table.find(seen.id.0))
        .set((
            status.eq(BatchStatus::Starting.as_str()),
            attempts.eq(attempt as i32),
            ended_at.eq(None::<chrono::NaiveDateTime>),
        ))
        .execute(connection)?;
    Ok(Some(NextAttempt { instance: seen.id, attempt, term: seen.term }))
}

fn add_execution(
    connection: &mut Connection,
    repository: &Repository,
    claim: &Claim<'_>,
    next: &NextAttempt,
) -> DbResult<Claimed> {
    let database = repository.database();
    // The lock is taken before the execution can be seen, or it would pass for dead.
    let (lock_file, lock) = match (LockFile::create(database), database.backend()) {
        (Err(error), Backend::Sqlite) => {
            let message = format!("cannot create a lease file beside {database}: {error}");
            return Err(Error::failed(message).into());
        }
        // On PostgreSQL the file is optional: it only saves a takeover from waiting for the lease.
        (created, _) => created.ok().unzip(),
    };
    let starting = Ending::open(BatchStatus::Starting)?;
    let row = (
        batch_execution::instance_id.eq(next.instance.0),
        batch_execution::attempt.eq(next.attempt as i32),
        batch_execution::term.eq(next.term.0),
        batch_execution::token.eq(claim.token as i64),
        ending!(batch_execution = starting),
        batch_execution::parameters.eq(to_json(claim.parameters)?),
        batch_execution::definition.eq(escape(claim.definition)),
        batch_execution::invocation.eq(to_json(claim.invocation)?),
        owner!(batch_execution = claim.owner),
        batch_execution::lease_ms.eq(i64::try_from(claim.lease.as_millis()).unwrap_or(i64::MAX)),
        batch_execution::lock_file.eq(lock_file),
        batch_execution::heartbeat_at.eq(clock(database.backend())),
        batch_execution::started_at.eq(claim.at.naive_utc()),
    );
    let insert =
        diesel::insert_into(batch_execution::table).values(row).returning(batch_execution::id);
    let id = on_backend!(connection, |connection| insert.get_result(connection))?;
    let lease = Lease::of_owner(repository.ready()?, next.instance, ExecutionId(id), next.term);
    Ok(repository.claimed(lease, lock))
}

/// Finds an earlier call with the same token, which took effect but whose answer was lost.
fn made_before(
    connection: &mut Connection,
    repository: &Repository,
    key: &InstanceKey,
    token: u64,
) -> DbResult<Option<Claimed>> {
    use batch_execution::{id, instance_id, lock_file, term};
    let made: Option<(i64, i64, i64, Option<String>)> = batch_execution::table
        .inner_join(batch_instance::table)
        .filter(batch_instance::instance_key.eq(&key.0))
        .filter(batch_execution::token.eq(token as i64))
        .select((instance_id, id, term, lock_file))
        .order(id.desc())
        .first(connection)
        .optional()?;
    let Some((instance, execution, held_term, file)) = made else { return Ok(None) };
    let (instance, execution) = (InstanceId(instance), ExecutionId(execution));
    let lease = Lease::of_owner(repository.ready()?, instance, execution, Term(held_term));
    Ok(Some(repository.claimed(lease, LockFile::hold(repository.database(), file.as_deref()))))
}
