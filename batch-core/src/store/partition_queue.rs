//! Handing out partitions to the threads of an execution's owner, and to the processes that help it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{
    ErrorReport, ExecutionContext, ExecutionId, HelperId, JobExecution, Limit, ManifestId, Owner,
    Result, StepExecutionId, VisitId,
    store::{Claimed, Lease, Progress, Slot},
};

/// The part of a [`JobRepository`](crate::store::JobRepository) that shares a step's work, under the same rules.
///
/// A partition is held by one thread at a time, and each taking is a new [`PartitionTerm`](crate::store::PartitionTerm).
/// Only that tenure can commit, and only while the offer stands.
pub trait PartitionQueue {
    /// Gives a visit that has committed nothing one partition for each range, in place of those that
    /// it has. With no ranges, it has one partition again, of no fixed length.
    fn split(&self, lease: &Lease, visit: VisitId, ranges: &[Range<u64>]) -> Result<()>;

    /// Puts the unfinished partitions of a step execution's visit on offer.
    fn offer(&self, lease: &Lease, step: StepExecutionId, brief: &PartitionSpec) -> Result<()>;

    /// Ends an offer and all its tenures, as the end of its step or execution also does. The step
    /// execution is credited with what they committed.
    fn withdraw(&self, lease: &Lease, step: StepExecutionId) -> Result<()>;

    /// The offers that stand, oldest first.
    fn offers(&self, execution: ExecutionId) -> Result<Vec<Offer>>;

    /// Adds a process to those that help an execution, unless that has been closed. Its lease is as
    /// long as the owner's. `token` is drawn at random, so that a repeated call is known.
    fn enlist(&self, execution: &JobExecution, by: &Owner, token: u64) -> Result<Option<Claimed>>;

    /// Begins a tenure of the first partition that is free, if there is one. `token` is drawn at
    /// random for each partition. A helper that has been dismissed is fenced.
    fn take(&self, lease: &Lease, visit: VisitId, token: u64) -> Result<Option<Progress>>;

    /// Tells the owner that the partition which `lease` holds has failed.
    fn fail(&self, lease: &Lease, slot: Slot, error: &ErrorReport) -> Result<()>;

    /// The helpers that are provably dead, or whose lease has run out.
    fn lost_helpers(&self, execution: ExecutionId) -> Result<Vec<HelperId>>;

    /// Ends a helper's tenures and transactions, and frees its unfinished partitions, unless they
    /// have failed. Gives those, each in a tenure that nobody holds, with which to fence their target.
    fn dismiss(&self, lease: &Lease, helper: HelperId) -> Result<Vec<Progress>>;
}

/// What all who work on a step's partitions must agree on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PartitionSpec {
    /// The step's name.
    pub step: String,
    /// Its input.
    pub manifest: ManifestId,
    /// What earlier steps have published.
    pub values: ExecutionContext,
    /// The reject limit of the whole step.
    pub max_rejects: Limit,
    /// Whether other processes may take part.
    pub for_helpers: bool,
}

/// A step whose partitions are on offer.
#[derive(Debug, Clone, PartialEq)]
pub struct Offer {
    /// The step execution.
    pub step: StepExecutionId,
    /// Its visit.
    pub visit: VisitId,
    /// What the owner says of it.
    pub brief: PartitionSpec,
    /// How many partitions have records left.
    pub unfinished: u32,
    /// How many of those nobody holds.
    pub free: u32,
    /// The error of the first partition that has failed.
    pub failure: Option<ErrorReport>,
}
