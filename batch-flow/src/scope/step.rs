//! What the work on one step is done with.

use std::{
    sync::{Arc, LazyLock},
    thread,
};

use batch_core::{
    Context, Counts, ManifestId, Result, StopFlag,
    connector::{Notice, OpenCache},
    ledger::Manifest,
    store::History,
};

use super::{ExecutionScope, FinishedSteps, LaunchScope, RejectLimit};
use crate::{Event, Step, catch_panic, define::Pipeline, retry::Backoff};

/// One step within an execution, with the [`Context`] that its source, target or task gets.
#[derive(Clone)]
pub(crate) struct StepScope<'a> {
    pub(crate) launch: &'a LaunchScope<'a>,
    pub(crate) execution: &'a ExecutionScope<'a>,
    pub(crate) step: &'a Step,
    pub(crate) cx: Context,
    /// The limit that commits are held to. There is none until the input is pinned.
    pub(crate) reject_limit: RejectLimit,
}

impl<'a> StepScope<'a> {
    /// The scope of a step that comes after the `finished` ones.
    pub(crate) fn new(
        execution: &'a ExecutionScope<'a>,
        step: &'a Step,
        finished: &FinishedSteps,
    ) -> Self {
        let launch = execution.launch;
        let (listeners, name) = (Arc::clone(&launch.listeners), step.name.clone());
        let cx = Context {
            job: launch.job.name().to_owned(),
            step: step.name.clone(),
            instance: execution.instance,
            parameters: launch.parameters.clone(),
            values: finished.values.clone(),
            work_dir: execution.work_dir.clone(),
            correction: execution.correction(),
            full_refresh: launch.options.full_refresh || launch.job.head.full_refresh,
            retry_for: step.retry.unwrap_or(launch.options.retry).time(),
            history: launch.store.repository() as Arc<dyn History>,
            stop: launch.stop.clone(),
            idempotency_prefix: String::new(),
            cache: Arc::clone(&launch.cache),
            observer: Arc::new(move |notice| match notice {
                Notice::Pinning { done, total } => {
                    listeners.notify(&Event::Pinning { step: &name, done, total });
                }
                Notice::Note(text) => listeners.note(&name, text),
                _ => {}
            }),
        };
        Self { launch, execution, step, cx, reject_limit: RejectLimit::NONE }
    }

    pub(crate) fn pipeline(&self) -> &'a dyn Pipeline {
        self.step.pipeline().expect("only a chunk step has records to move")
    }

    /// The reject limit that the step has in this execution, on this input.
    pub(crate) fn reject_limit_on(&self, manifest: &Manifest) -> RejectLimit {
        let limit = self.execution.allowances.max_rejects(self.step);
        RejectLimit { limit, records: manifest.records }
    }

    /// Where the step's source and target keep what they have made of this input.
    pub(crate) fn open_cache(&self, manifest: ManifestId) -> Arc<OpenCache> {
        self.launch.join_cache.map(|cache| cache.of_input(self.step, manifest)).unwrap_or_default()
    }

    /// As many threads as were asked for, or else one for each core, up to `most`.
    pub(crate) fn threads(&self, most: usize) -> usize {
        // Counting the cores reads several files.
        static CORES: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
        self.launch.options.threads.or(self.step.threads).unwrap_or_else(|| most.min(*CORES))
    }

    /// Tells listeners that the step begins to read, after the `done` records of earlier executions.
    pub(crate) fn notify_reading(&self, done: u64, manifest: &Manifest) {
        let (step, total) = (self.step.name(), manifest.records);
        self.launch.listeners.notify(&Event::Reading { step, done, total });
    }

    pub(crate) fn notify_pending(&self, totals: Counts) {
        self.launch.listeners.notify(&Event::Pending { step: self.step.name(), totals });
    }

    pub(crate) fn notify_chunk(&self, counts: Counts, totals: Counts) {
        self.launch.listeners.notify(&Event::Chunk { step: self.step.name(), counts, totals });
    }

    /// A fresh count of tries under the step's rule. The step's stop flag ends its waits.
    pub(crate) fn backoff(&self) -> Backoff<'_> {
        self.backoff_until(&self.cx.stop)
    }

    /// Calls the step's own code outside a transaction, and again after a transient error.
    pub(crate) fn retrying<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        self.backoff_until(&self.launch.stop)
            .run(|| catch_panic(&mut work).map_err(|error| self.step.policy.classify(error)))
    }

    fn backoff_until<'s>(&'s self, stop: &'s StopFlag) -> Backoff<'s> {
        let retry = self.step.retry.unwrap_or(self.launch.options.retry);
        Backoff::new(retry, Some(stop), self.launch.listeners.on_retry(Some(&self.step.name)))
    }
}
