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

/// Keeps instances, and lets one process at a time work on each.
///
/// It stores and guards; what may run is for the launcher to decide. Each method is atomic. One that
/// takes a [`Lease`] fails with [`Error::Fenced`](crate::Error::Fenced), and changes nothing, unless
/// that lease's term is the instance's current one. Closing an execution, in whatever way, raises the
/// term; a claim takes the term as it finds it.
///
/// After a transient error a call may be made again with the same arguments: if the first one took
/// effect, the second gives the same answer and changes nothing. Times are kept to the microsecond.
pub trait JobRepository: History + PartitionQueue {
    /// Adds an execution, and its instance if that is new. Gives nothing if another process has
    /// moved first: the revision exists, or the instance is not as the claim saw it, or a later
    /// revision has been created.
    fn claim(&self, claim: &Claim<'_>) -> Result<Option<Claimed>>;

    /// Watches an open execution until its lease is renewed, runs out, or is given up, or its owner
    /// is provably dead.
    fn watch(&self, execution: &JobExecution) -> Result<Liveness>;

    /// Raises the term and closes the execution and its open steps as `FAILED` (`LOST`), unless it is
    /// closed already. On return, nothing of the old term can still commit to this database.
    ///
    /// Refuses as running if a paused owner holds a lock that cannot be taken from it.
    fn close_lost(&self, execution: &JobExecution) -> Result<()>;

    /// Closes the lease's execution, and any step of it that is still open.
    fn end_execution(&self, lease: &Lease, end: &ExecutionEnd, at: DateTime<Utc>) -> Result<()>;

    /// Adds a step execution to partition 0 of a visit, and drops that visit's blocking rejects.
    fn start_step(&self, lease: &Lease, start: &StepStart) -> Result<(StepExecutionId, Progress)>;

    /// Closes a step execution, and gives its visit the same ending.
    fn end_step(&self, lease: &Lease, step: StepExecutionId, end: &StepEnd) -> Result<()>;

    /// Takes visits off the route, because a restart has gone back to before them.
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

    /// Records a commit whose data is elsewhere, and renews the lease. One that is already recorded
    /// is passed over. The commit's step execution may have ended, unless its tenure was taken.
    fn record(&self, commit: &Commit) -> Result<()>;

    /// A slot's progress once any commit in flight has landed or failed, which a plain read cannot tell.
    fn settle(&self, lease: &Lease, slot: Slot) -> Result<Progress>;

    /// Remembers that a launch was turned away.
    fn record_refusal(&self, instance: InstanceId, by: &Owner, error: &ErrorReport) -> Result<()>;

    /// Remembers what an operator has done.
    fn record_action(&self, instance: InstanceId, action: &Action) -> Result<()>;

    /// Asks the owner of an open execution to stop.
    fn request_stop(&self, execution: &JobExecution) -> Result<()>;

    /// Closes an instance for good. False if it is no longer as `seen`, or has an open execution.
    fn abandon(&self, seen: &JobInstance, reason: &str) -> Result<bool>;

    /// Drops the keys, fates, rejects and changes of instances that are complete, abandoned or
    /// replaced by a later revision, and says of how many. Also erases their messages, checkpoints
    /// and published values, and [what their manifests quote](Manifest::purge). Identity and totals stay.
    fn purge(&self, purge: &Purge) -> Result<u64>;
}

/// A request to run an instance.
#[derive(Debug, Clone)]
pub struct Claim<'a> {
    /// The instance.
    pub instance: Claimant<'a>,
    /// If it is set, a new instance is created only if its job has none with a greater number. Such
    /// claims of one job are made one at a time.
    pub newest_of_job: Option<InstanceId>,
    /// Drawn at random for each launch, so that a claim that is made again is known as the same.
    pub token: u64,
    /// All parameters. Secrets are not stored.
    pub parameters: &'a JobParameters,
    /// The digest of the job's definition.
    pub definition: &'a str,
    /// What the launcher needs to make the same launch again.
    pub invocation: &'a ExecutionContext,
    /// The process.
    pub owner: &'a Owner,
    /// How long it may go without a sign of life.
    pub lease: Duration,
    /// When the execution begins.
    pub at: DateTime<Utc>,
}

/// The instance that a claim is for.
#[derive(Debug, Clone)]
pub enum Claimant<'a> {
    /// One that does not exist yet.
    New {
        /// The job's name.
        job: &'a str,
        /// Its key.
        key: &'a InstanceKey,
        /// The revision before it as it was seen, with no open execution.
        after: Option<&'a JobInstance>,
        /// What it stems from.
        link: Option<Link>,
    },
    /// One that was seen like this, unfinished and with no open execution.
    Restart(&'a JobInstance),
}

/// A successful claim.
pub struct Claimed {
    /// The right to write.
    pub lease: Lease,
    /// Keeps that right. Once it is dropped, the owner counts as dead.
    pub heartbeat: Box<dyn Heartbeat>,
}

/// An owner's sign of life.
pub trait Heartbeat: Send {
    /// Renews the lease, and says what the owner is to do.
    fn beat(&mut self) -> Result<HeartbeatReply>;
}

/// The answer to a heartbeat.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HeartbeatReply {
    /// Go on.
    Continue,
    /// Stop at the next chunk boundary.
    Stop,
}

/// What watching an execution showed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Liveness {
    /// Its lease was renewed.
    Alive,
    /// Its owner is dead, or its lease ran out.
    Lost,
    /// It has been closed meanwhile.
    Ended,
}

/// How an execution ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ExecutionEnd {
    /// `Completed`, `Failed` or `Stopped`.
    pub status: BatchStatus,
    /// Its exit status.
    pub exit: ExitStatus,
    /// Why it did not complete.
    pub error: Option<ErrorReport>,
}

/// The beginning of a step execution.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StepStart {
    /// Its visit.
    pub visit: VisitChoice,
    /// How many step executions this execution has begun before it.
    pub number: u32,
    /// When it begins.
    pub at: DateTime<Utc>,
}

/// The visit that a step execution works on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum VisitChoice {
    /// A new one. A visit that is on the route at the same place leaves it.
    New {
        /// The node's name.
        name: String,
        /// What the node is.
        kind: NodeKind,
        /// Where it stands.
        place: Place,
    },
    /// One that an earlier attempt began.
    Resume(VisitId),
}

/// How a step execution ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StepEnd {
    /// `Completed`, `Failed` or `Stopped`.
    pub status: BatchStatus,
    /// Its exit status, after any hook.
    pub exit: ExitStatus,
    /// Why it did not complete.
    pub error: Option<ErrorReport>,
    /// Whether it failed, and the transition out of it recovers.
    pub settled: bool,
    /// Values for later steps.
    pub published: ExecutionContext,
    /// When it ended.
    pub at: DateTime<Utc>,
}

/// Which instances lose their detail.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Purge {
    /// Those whose last execution ended before this.
    pub ended_before: DateTime<Utc>,
    /// Only this job's.
    pub job: Option<String>,
}
