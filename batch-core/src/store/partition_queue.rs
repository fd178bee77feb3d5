//! Handing out partitions to the threads of an execution's owner, and to the processes that help it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{
    ErrorReport, ExecutionContext, ExecutionId, HelperId, JobExecution, Limit, ManifestId, Owner,
    Result, StepExecutionId, VisitId,
    store::{Claimed, Lease, Progress, Slot},
};

/// The part of a [`JobRepository`](crate::store::JobRepository) that shares out a step's
/// partitions. The same rules on leases and repeated calls apply.
///
/// One thread at a time holds a partition. Taking it starts a new
/// [`PartitionTerm`](crate::store::PartitionTerm). Only that term can commit, and only until the
/// offer is withdrawn.
pub trait PartitionQueue {
    /// Replaces the partitions of a visit that has committed nothing, with one for each range. With
    /// no ranges, the visit gets a single partition of no fixed length.
    fn split(&self, lease: &Lease, visit: VisitId, ranges: &[Range<u64>]) -> Result<()>;

    /// Puts the unfinished partitions of a step execution's visit on offer.
    fn offer(&self, lease: &Lease, step: StepExecutionId, spec: &PartitionSpec) -> Result<()>;

    /// Ends an offer and its partitions' terms, and adds their counts to the step execution. Ending
    /// the step or the execution does this too.
    fn withdraw(&self, lease: &Lease, step: StepExecutionId) -> Result<()>;

    /// An execution's open offers, oldest first.
    fn offers(&self, execution: ExecutionId) -> Result<Vec<Offer>>;

    /// Adds a process as a helper of an execution, with a lease as long as the owner's. Returns
    /// `None` if the execution is closed. `token` is random, and identifies a repeated call.
    fn add_helper(
        &self,
        execution: &JobExecution,
        by: &Owner,
        token: u64,
    ) -> Result<Option<Claimed>>;

    /// Takes the first free partition, if there is one. `token` is random for each partition, and
    /// identifies a repeated call. A helper that has been removed is fenced.
    fn take(&self, lease: &Lease, visit: VisitId, token: u64) -> Result<Option<Progress>>;

    /// Tells the owner that the partition which `lease` holds has failed.
    fn fail(&self, lease: &Lease, slot: Slot, error: &ErrorReport) -> Result<()>;

    /// The helpers that are provably dead, or whose lease has run out.
    fn lost_helpers(&self, execution: ExecutionId) -> Result<Vec<HelperId>>;

    /// Removes a helper: ends its transactions, and frees its unfinished partitions that have not
    /// failed. Returns those partitions, each in a new term with which to fence the target.
    fn remove_helper(&self, lease: &Lease, helper: HelperId) -> Result<Vec<Progress>>;
}

/// What every thread and process that works on a step's partitions must agree on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PartitionSpec {
    /// The step's name.
    pub step: String,
    /// The manifest of the step's input.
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
    /// The step execution that made the offer.
    pub step: StepExecutionId,
    /// The visit that the partitions belong to.
    pub visit: VisitId,
    /// What a worker needs to know to run a partition.
    pub spec: PartitionSpec,
    /// The number of partitions that have records left.
    pub unfinished: u32,
    /// The number of unfinished partitions that nobody holds.
    pub free: u32,
    /// The error of the first partition that has failed.
    pub failure: Option<ErrorReport>,
}
