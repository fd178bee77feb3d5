//! What listeners are told.

use std::{sync::Arc, time::Duration};

use batch_core::{Counts, InstanceId, NodeKind, ledger::Reject};

use crate::{Report, StepReport};

pub(crate) type Listener = Arc<dyn Fn(&Event<'_>) + Send + Sync>;

/// Something that has happened in a launch. No event holds a secret.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A step is pinning its input. The first step does that before the job starts.
    Pinning {
        /// The step's name.
        step: &'a str,
        /// Bytes read.
        done: u64,
        /// Bytes in all, if that is known.
        total: Option<u64>,
    },
    /// An execution was created.
    JobStarted {
        /// The job's name.
        job: &'a str,
        /// The execution's instance.
        instance: InstanceId,
        /// The execution's number in the instance, from 1.
        attempt: u32,
    },
    /// A step or decider begins.
    StepStarted {
        /// The step's name.
        step: &'a str,
        /// The kind of step.
        kind: NodeKind,
    },
    /// A chunk step has its input pinned, and begins to read.
    Reading {
        /// The step's name.
        step: &'a str,
        /// The records that earlier attempts committed.
        done: u64,
        /// The records in all.
        total: u64,
    },
    /// A transaction has committed, or the owner has seen what other processes have committed.
    Chunk {
        /// The step's name.
        step: &'a str,
        /// This transaction's counts.
        counts: Counts,
        /// The step's counts, in all attempts. `read` is how many records are done.
        totals: Counts,
    },
    /// An atomic step has written a chunk, which may yet be rolled back.
    Pending {
        /// The step's name.
        step: &'a str,
        /// All that its transaction holds so far.
        totals: Counts,
    },
    /// A reject has committed. An atomic step tells only of its first 10,000 and those of its last chunk.
    Reject {
        /// The step's name.
        step: &'a str,
        /// The rejected record.
        reject: &'a Reject,
    },
    /// Work that met a transient error is going to be retried.
    Retry {
        /// The step; none if it was the repository that failed.
        step: Option<&'a str>,
        /// What went wrong.
        message: &'a str,
        /// How many tries have failed.
        failures: u32,
        /// The wait before the next try.
        delay: Duration,
    },
    /// A line that will also be in the report's notes.
    Note {
        /// The step's name.
        step: &'a str,
        /// The note's text.
        text: &'a str,
    },
    /// A step or decider has ended.
    StepEnded(&'a StepReport),
    /// The execution has ended.
    JobEnded(&'a Report),
}
