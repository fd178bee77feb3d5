//! The `tracing` spans of a run: a job holds its steps, and a step its chunks.

use batch_core::{BatchStatus, Counts, InstanceId};
use tracing::{Span, debug_span, field::Empty, info_span};

pub(crate) fn job(job: &str, instance: InstanceId, attempt: u32) -> Span {
    let instance = instance.0;
    info_span!(
        "job",
        job,
        instance,
        attempt,
        status = Empty,
        exit_code = Empty,
        read = Empty,
        rejected = Empty
    )
}

pub(crate) fn step(step: &str) -> Span {
    info_span!("step", step, status = Empty, exit_code = Empty, read = Empty, rejected = Empty)
}

/// One transaction, with its retries.
pub(crate) fn chunk() -> Span {
    debug_span!("chunk", partition = Empty, seq = Empty, read = Empty, rejected = Empty)
}

pub(crate) fn count(span: &Span, counts: &Counts) {
    span.record("read", counts.read).record("rejected", counts.rejected);
}

pub(crate) fn end(span: &Span, status: BatchStatus, exit_code: &str, counts: &Counts) {
    count(span.record("status", status.as_str()).record("exit_code", exit_code), counts);
}
