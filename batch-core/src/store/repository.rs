//! Writing a repository.

use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::{
    Action, BatchStatus, ErrorReport, ExecutionContext, ExitStatus, InstanceId, InstanceKey,
    JobExecution, JobInstance, JobParameters, Link, ManifestId, NodeKind, Owner, Place, Result,
    StepExecutionId, VisitId,
    ledger::{KeyBlock, Manifest, Part, Reject},
    store::{Commit, History, Lease, PartitionQueue, Progress, Slot, Stream},
};

/// Stores instances, and lets one process at a time work on each.
///
/// The launcher decides what may run; a repository only stores and guards. Each method is atomic. A
/// method that takes a [`Lease`] fails with [`Error::Fenced`](crate::Error::Fenced), and changes
/// nothing, unless the lease has the instance's current term. Closing an execution in any way
/// raises the term, and a claim takes the term as it finds it.
///
/// After a transient error a call may be made again with the same arguments: if the first one took
/// effect, the second gives the same answer and changes nothing. Times are kept to the microsecond.
pub trait JobRepository: History + PartitionQueue {
    /// Adds an execution, and its instance if that is new. Returns `None` if another process was
    /// first: the revision exists, the instance has changed since it was seen, or a later revision
    /// has been created.
    fn claim(&self, claim: &Claim<'_>) -> Result<Option<Claimed>>;

    /// Watches an open execution until its lease is renewed, runs out, or is given up, or its owner
    /// is provably dead.
    fn watch(&self, execution: &JobExecution) -> Result<Liveness>;

    /// Raises the term and closes the execution and its open steps as `FAILED` (`LOST`), unless it is
    /// closed already. On return, nothing of the old term can still commit to this database.
    ///
    /// Fails with [`Refusal::AlreadyRunning`](crate::Refusal::AlreadyRunning) if a paused owner
    /// holds a lock that cannot be taken from it.
    fn close_lost(&self, execution: &JobExecution) -> Result<()>;

    /// Closes the lease's execution, and any step of it that is still open.
    fn end_execution(&self, lease: &Lease, end: &ExecutionEnd, at: DateTime<Utc>) -> Result<()>;

    /// Adds a step execution to partition 0 of a visit, and drops that visit's blocking rejects.
    fn start_step(&self, lease: &Lease, start: &StepStart) -> Result<(StepExecutionId, Progress)>;

    /// Closes a step execution, and gives its visit the same status and exit status.
    fn end_step(&self, lease: &Lease, step: StepExecutionId, end: &StepEnd) -> Result<()>;

    /// Takes visits off the route, because a restart has gone back to an earlier step.
    fn leave_route(&self, lease: &Lease, visits: &[VisitId]) -> Result<()>;

    /// Stores a manifest with its keys, and makes it the visit's current one.
    fn save_manifest(
        &self,
        lease: &Lease,
        visit: VisitId,
        supersedes: Option<ManifestId>,
        manifest: &Manifest,
        keys: Stream<'_, KeyBlock>,
    ) -> Result<ManifestId>;

    /// Notes where a manifest's files have been moved.
    fn save_parts(&self, manifest: ManifestId, parts: &[Part]) -> Result<()>;

    /// Stores the rejects that took a step over its limit, in place of any earlier ones.
    fn save_blocking(
        &self,
        lease: &Lease,
        step: StepExecutionId,
        rejects: Stream<'_, Reject>,
    ) -> Result<()>;

    /// Records a commit whose data is elsewhere, and renews the lease. A commit that is already
    /// recorded is ignored. Its step execution may have ended, unless its partition was taken from
    /// the queue.
    fn record(&self, commit: &Commit) -> Result<()>;

    /// Waits until any commit in flight has succeeded or failed, and returns the slot's progress. A
    /// plain read could miss such a commit.
    fn confirm_progress(&self, lease: &Lease, slot: Slot) -> Result<Progress>;

    /// Records that a launch was refused.
    fn record_refusal(&self, instance: InstanceId, by: &Owner, error: &ErrorReport) -> Result<()>;

    /// Records what an operator has done.
    fn record_action(&self, instance: InstanceId, action: &Action) -> Result<()>;

    /// Asks the owner of an open execution to stop.
    fn request_stop(&self, execution: &JobExecution) -> Result<()>;

    /// Closes an instance for good. Returns false if it has changed since `seen`, or is running.
    fn abandon(&self, seen: &JobInstance, reason: &str) -> Result<bool>;

    /// Drops the keys, fates, rejects and changes of instances that are complete, abandoned or
    /// replaced by a later revision, and returns the number of instances. Also erases their
    /// messages, checkpoints, published values and [what their manifests quote](Manifest::purge).
    /// Identity and totals stay.
    fn purge(&self, purge: &Purge) -> Result<u64>;
}

/// A request to run an instance.
#[derive(Debug, Clone)]
pub struct Claim<'a> {
    /// The instance to create or restart.
    pub instance: Claimant<'a>,
    /// If this is set, a new instance is created only if the job has none with a greater id. Such
    /// claims of one job run one at a time.
    pub newest_of_job: Option<InstanceId>,
    /// A random number for each launch, which identifies a repeated claim.
    pub token: u64,
    /// All parameters. Secrets are not stored.
    pub parameters: &'a JobParameters,
    /// The digest of the job's definition.
    pub definition: &'a str,
    /// What the launcher needs to make the same launch again.
    pub invocation: &'a ExecutionContext,
    /// The process that will run the execution.
    pub owner: &'a Owner,
    /// How long the owner may go without a heartbeat before it counts as lost.
    pub lease: Duration,
    /// When the execution begins.
    pub at: DateTime<Utc>,
}

/// The instance that a claim is for.
#[derive(Debug, Clone)]
pub enum Claimant<'a> {
    /// An instance that does not exist yet.
    New {
        /// The job's name.
        job: &'a str,
        /// The new instance's key.
        key: &'a InstanceKey,
        /// The previous revision as the launcher saw it, with no open execution.
        after: Option<&'a JobInstance>,
        /// The new instance's relation to an earlier one.
        link: Option<Link>,
    },
    /// An unfinished instance as the launcher saw it, with no open execution.
    Restart(&'a JobInstance),
}

/// A successful claim.
pub struct Claimed {
    /// The right to write.
    pub lease: Lease,
    /// Renews the lease. Once this is dropped, the owner counts as dead.
    pub heartbeat: Box<dyn Heartbeat>,
}

/// Renews a lease, to show that its holder is alive.
pub trait Heartbeat: Send {
    /// Renews the lease, and says what the owner is to do.
    fn beat(&mut self) -> Result<HeartbeatReply>;

    /// Sets what the next beats report as [`JobExecution::pending`].
    fn set_pending(&mut self, _records: u64) {}
}

/// The answer to a heartbeat.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HeartbeatReply {
    /// Keep running.
    Continue,
    /// Stop at the next chunk boundary.
    Stop,
}

/// What watching an execution showed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Liveness {
    /// The owner renewed its lease.
    Alive,
    /// The owner is dead, or its lease ran out.
    Lost,
    /// The execution was closed in the meantime.
    Ended,
}

/// How an execution ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ExecutionEnd {
    /// The final status: `Completed`, `Failed` or `Stopped`.
    pub status: BatchStatus,
    /// The execution's exit code and description.
    pub exit: ExitStatus,
    /// The error, if the execution did not complete.
    pub error: Option<ErrorReport>,
}

/// The beginning of a step execution.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StepStart {
    /// The visit to begin or resume.
    pub visit: VisitChoice,
    /// The number of step executions that this execution has begun so far.
    pub number: u32,
    /// When the step execution begins.
    pub at: DateTime<Utc>,
}

/// The visit that a step execution works on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum VisitChoice {
    /// A new visit. Any earlier visit at the same place leaves the route.
    New {
        /// The node's name.
        name: String,
        /// The kind of node.
        kind: NodeKind,
        /// The visit's position on the route.
        place: Place,
    },
    /// A visit that an earlier attempt began.
    Resume(VisitId),
}

/// How a step execution ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StepEnd {
    /// The step's final status: `Completed`, `Failed` or `Stopped`.
    pub status: BatchStatus,
    /// The step's exit status, after any hook has changed it.
    pub exit: ExitStatus,
    /// The error, if the step did not complete.
    pub error: Option<ErrorReport>,
    /// Whether the step failed, and a recovering transition handles that failure.
    pub failure_handled: bool,
    /// Values for later steps.
    pub published: ExecutionContext,
    /// When the step execution ended.
    pub at: DateTime<Utc>,
}

/// Selects the instances to purge.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Purge {
    /// Only instances whose last execution ended before this time.
    pub ended_before: DateTime<Utc>,
    /// Only instances of this job.
    pub job: Option<String>,
}
