//! What an operator can do to an instance besides launching it.

use batch_core::{
    BatchStatus, Error, InstanceId, Result,
    store::{History, InstanceFilter},
};
use batch_flow::{Job, Launcher};
use serde::Serialize;

use crate::{app::App, launch::Request};

/// The result of an operator's action.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct StatusChange {
    /// The instance that was acted on.
    pub instance: InstanceId,
    /// The status that the instance has now, or is about to have.
    pub status: BatchStatus,
}

/// Asks a running instance to stop at its next chunk, and returns at once. The history keeps `reason`.
pub fn stop(app: &App, instance: InstanceId, reason: Option<&str>) -> Result<StatusChange> {
    let launcher = Launcher::new(app.instance(instance)?.0);
    match reason {
        Some(reason) => launcher.stop_because(instance, reason)?,
        None => launcher.stop(instance)?,
    }
    Ok(StatusChange { instance, status: BatchStatus::Stopping })
}

/// Gives up the unfinished instance of a [`Request::restart`] for good. What it has committed stays.
///
/// The request's job is needed to fence a lost run out of targets in other databases. If that job
/// can no longer be built, `warn` is called, and the instance is abandoned all the same.
pub fn abandon(
    app: &App,
    restart: &Request,
    reason: &str,
    warn: impl FnOnce(String),
) -> Result<StatusChange> {
    let (launcher, instance, job) = prepare(app, restart, warn)?;
    launcher.abandon(instance, reason, job.as_ref(), &restart.launch)?;
    Ok(StatusChange { instance, status: BatchStatus::Abandoned })
}

/// Closes the last execution of the instance of a [`Request::restart`] if its process is gone, and
/// returns whether it was. `warn` is called as in [`abandon`].
pub fn recover(app: &App, restart: &Request, warn: impl FnOnce(String)) -> Result<bool> {
    let (launcher, instance, job) = prepare(app, restart, warn)?;
    launcher.recover(instance, job.as_ref(), &restart.launch)
}

/// The instances whose process is gone, oldest first.
pub fn lost_instances(app: &App) -> Result<Vec<InstanceId>> {
    let lost = InstanceFilter { status: Some(BatchStatus::Unknown), ..Default::default() };
    let instances = app.repository()?.map_or(Ok(Vec::new()), |history| history.instances(&lost))?;
    Ok(instances.iter().rev().map(|instance| instance.id).collect())
}

fn prepare(
    app: &App,
    restart: &Request,
    warn: impl FnOnce(String),
) -> Result<(Launcher, InstanceId, Option<Job>)> {
    let id =
        restart.launch.restarts.ok_or_else(|| Error::invalid("the request names no instance"))?;
    let unfenced = |error| warn(format!("instance {id} is not fenced in other databases: {error}"));
    let job = restart.spec.job(app, &restart.launch).map_err(unfenced).ok();
    Ok((Launcher::new(app.database.repository()), id, job))
}
