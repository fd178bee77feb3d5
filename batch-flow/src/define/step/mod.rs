//! Steps, and what each kind does.

mod chunk;
mod closure;
mod codes;
mod inputs;
mod pipeline;
mod policy;
mod timeout;
mod work_folder;

use std::{sync::Arc, time::Duration};

use batch_core::{
    BatchStatus, BoxError, Context, Counts, Error, ExecutionContext, ExitStatus, Limit, NodeKind,
    Partitioner, Result, Split, Task,
    connector::{Input, Replay},
    store::Progress,
};
pub use chunk::{Reading, Records};
pub use closure::TaskContext;
pub(crate) use pipeline::{Feed, OpenPipeline, Pending, Pipeline};
pub(crate) use policy::{Policy, at_record, from_user};
pub(crate) use work_folder::{create_work_folder, remove_marker};

use super::{BuildFault, Flow, Graph};
use crate::Retry;

/// A node of a flow: a chunk step, a task, a decider, or flows within the flow.
#[derive(Clone)]
#[must_use]
pub struct Step {
    pub(crate) name: String,
    pub(crate) work: Work,
    pub(crate) rerun: bool,
    pub(crate) start_limit: Option<u32>,
    pub(crate) max_rejects: Limit,
    pub(crate) chunk_size: Option<usize>,
    pub(crate) threads: Option<usize>,
    pub(crate) partitioner: Option<Arc<dyn Partitioner>>,
    pub(crate) retry: Option<Retry>,
    timeout: Option<Duration>,
    pub(crate) policy: Policy,
    pub(crate) after: Option<Arc<Hook>>,
    pub(crate) faults: Vec<BuildFault>,
    declared: Vec<String>,
    inputs: inputs::Inputs,
}

#[derive(Clone)]
pub(crate) enum Work {
    Chunk(Arc<dyn Pipeline>),
    Task(Arc<dyn Task>),
    Decider(Arc<Decider>),
    Branches(Vec<Graph>),
}

type Decider = dyn Fn(&Context, &[Finished]) -> Result<String> + Send + Sync;
type Hook = dyn Fn(&Context, &Finished) -> Result<Option<String>> + Send + Sync;

/// A visit that has ended, as hooks and deciders see it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finished {
    /// The step's name.
    pub name: String,
    /// The kind of step.
    pub kind: NodeKind,
    /// Whether the step completed, failed or was stopped.
    pub status: BatchStatus,
    /// The step's exit code and description.
    pub exit: ExitStatus,
    /// What the step committed, in all attempts.
    pub totals: Counts,
    /// The values that the step gave to later steps.
    pub published: ExecutionContext,
}

impl Step {
    pub(crate) fn new(name: String, work: Work) -> Self {
        Self {
            name,
            work,
            rerun: false,
            start_limit: None,
            max_rejects: Limit::default(),
            chunk_size: None,
            threads: None,
            partitioner: None,
            retry: None,
            timeout: None,
            policy: Policy::default(),
            after: None,
            faults: Vec::new(),
            declared: Vec::new(),
            inputs: inputs::Inputs::default(),
        }
    }

    /// Begins a step that reads, processes and writes records, a chunk to a transaction.
    pub fn chunk(name: impl Into<String>) -> Reading {
        Reading { name: name.into() }
    }

    /// A step that does a [`Task`].
    pub fn task(name: impl Into<String>, task: impl Task + 'static) -> Self {
        Self::new(name.into(), Work::Task(Arc::new(task)))
    }

    /// A step that calls a closure, at least once: a crash may come before its end is recorded.
    pub fn run(
        name: impl Into<String>,
        work: impl Fn(&mut TaskContext<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self::task(name, closure::Closure(work))
    }

    /// A node that answers with one of `codes`, given the visits on the route so far.
    /// Its answer is recorded, and a restart does not ask again.
    pub fn decider<C: ToString>(
        name: impl Into<String>,
        codes: impl IntoIterator<Item = C>,
        decide: impl Fn(&Context, &[Finished]) -> Result<C, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let decide = move |cx: &Context, route: &[Finished]| {
            decide(cx, route).map(|code| code.to_string()).map_err(from_user)
        };
        Self::new(name.into(), Work::Decider(Arc::new(decide))).codes(codes)
    }

    /// A flow as one step, whose code is that of the ending it reaches.
    pub fn flow(name: impl Into<String>, flow: Flow) -> Self {
        Self::parallel(name, [flow])
    }

    /// Runs flows side by side, and waits for all. It fails if one of them does, and a restart goes
    /// on with those that did not complete.
    pub fn parallel<F: Into<Flow>>(
        name: impl Into<String>,
        branches: impl IntoIterator<Item = F>,
    ) -> Self {
        let name = name.into();
        let wired = branches.into_iter().map(|branch| branch.into().wire());
        let (graphs, faults): (Vec<_>, Vec<_>) = wired.map(|(_, g, faults)| (g, faults)).unzip();
        let mut faults = faults.concat();
        if graphs.is_empty() {
            faults.push(BuildFault::of_node(&name, "it has no branches"));
        }
        Self { faults, ..Self::new(name, Work::Branches(graphs)) }
    }

    /// The step's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The kind of step.
    pub fn kind(&self) -> NodeKind {
        match self.work {
            Work::Chunk(_) => NodeKind::Chunk,
            Work::Task(_) => NodeKind::Task,
            Work::Decider(_) => NodeKind::Decider,
            Work::Branches(_) => NodeKind::Parallel,
        }
    }

    /// Runs the step again when the instance restarts at a later step. A step that fills
    /// `${work}` needs this.
    pub fn rerun(self) -> Self {
        Self { rerun: true, ..self }
    }

    /// Limits how many attempts may start the step. The passes of a loop each have the limit
    /// to themselves.
    pub fn start_limit(self, starts: u32) -> Self {
        Self { start_limit: Some(starts), ..self }.require(starts > 0, "its start limit is 0")
    }

    /// Limits how many rejects the step may commit, in all attempts. The default is none.
    pub fn max_rejects(self, limit: impl Into<Limit>) -> Self {
        Self { max_rejects: limit.into(), ..self }.only_for(NodeKind::Chunk, "a reject limit")
    }

    /// Sets the most records in one transaction.
    pub fn chunk_size(self, records: usize) -> Self {
        let step = Self { chunk_size: Some(records), ..self };
        step.only_for(NodeKind::Chunk, "a chunk size").require(records > 0, "its chunk size is 0")
    }

    /// Sets how many threads run the step's processors, each on a chunk of its own. Chunks commit
    /// in order. With partitions, it is how many of those each process works on at a time.
    pub fn threads(self, threads: usize) -> Self {
        let step = Self { threads: Some(threads), ..self };
        step.only_for(NodeKind::Chunk, "threads").require(threads > 0, "it has 0 threads")
    }

    /// Splits the step's input into so many partitions, or by file, which run side by side if its target
    /// allows. A restart keeps the split, and runs only the partitions that are unfinished.
    pub fn partitions(self, split: impl Into<Split>) -> Self {
        match split.into().checked() {
            Ok(split) => self.partition_by(split),
            Err(error) => self.require(false, &error.to_string()),
        }
    }

    /// Like [`Step::partitions`], with the cuts that `partitioner` gives.
    pub fn partition_by(self, partitioner: impl Partitioner + 'static) -> Self {
        let step = Self { partitioner: Some(Arc::new(partitioner)), ..self };
        step.only_for(NodeKind::Chunk, "partitions")
    }

    /// Sets how the step's work is retried after a transient error, in place of the launch's rule.
    pub fn retry(self, retry: Retry) -> Self {
        Self { retry: Some(retry), ..self }
    }

    /// Retries the step's work after an error of type `E` for which `when` is true.
    pub fn retry_on<E: std::error::Error + 'static>(
        mut self,
        when: impl Fn(&E) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.policy.retry.push(policy::test(when));
        self
    }

    /// Rejects the record when a `process` closure returns an error of type `E` for which `when` is true.
    pub fn reject_on<E: std::error::Error + 'static>(
        mut self,
        when: impl Fn(&E) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.policy.reject.push(policy::test(when));
        self.only_for(NodeKind::Chunk, "a reject policy")
    }

    /// Declares exit codes that the step's task or hook gives, besides the built-in ones.
    pub fn codes(mut self, codes: impl IntoIterator<Item = impl ToString>) -> Self {
        self.declared.extend(codes.into_iter().map(|code| code.to_string()));
        self
    }

    /// Lets a hook replace the exit code of the completed or failed step with one of `codes`.
    /// It cannot change the status, nor give a failed step a code that starts with `COMPLETED`.
    pub fn after<C: ToString>(
        self,
        codes: impl IntoIterator<Item = C>,
        hook: impl Fn(&Context, &Finished) -> Result<Option<C>, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let hook = move |cx: &Context, step: &Finished| {
            Ok(hook(cx, step).map_err(from_user)?.map(|code| code.to_string()))
        };
        Self { after: Some(Arc::new(hook)), ..self }.codes(codes)
    }

    /// Pins an input of a task. If it is optional and missing, the step ends on `NO INPUT` unrun.
    pub fn input(mut self, input: impl Input + 'static) -> Self {
        self.inputs.0.push(Arc::new(input));
        self.only_for(NodeKind::Task, "separate inputs")
    }

    /// Makes a chunk step read the rejects of an earlier instance in place of its own input. It loses
    /// its hook and declared codes, and also its reject limit, under which records that are still bad
    /// would pass unnoticed.
    ///
    /// Fails if its source or target cannot replay, or if a clone of the step still exists.
    pub fn replaying(mut self, replay: Replay) -> Result<Self> {
        let pipeline = match &mut self.work {
            Work::Chunk(pipeline) => Arc::get_mut(pipeline),
            Work::Task(_) | Work::Decider(_) | Work::Branches(_) => None,
        };
        let message = format!("step {} is no chunk step, or is shared with a clone", self.name);
        pipeline.ok_or_else(|| Error::invalid(message))?.replay(replay)?;
        Ok(Self { max_rejects: Limit::default(), after: None, declared: Vec::new(), ..self })
    }

    fn only_for(self, kind: NodeKind, what: &str) -> Self {
        let fits = self.kind() == kind;
        self.require(fits, &format!("a step of its kind cannot have {what}"))
    }

    pub(crate) fn require(mut self, holds: bool, otherwise: &str) -> Self {
        self.faults.extend((!holds).then(|| BuildFault::of_node(&self.name, otherwise)));
        self
    }

    /// The input that the step pins before it starts.
    pub(crate) fn pinned_input(&self) -> Option<&dyn Input> {
        match &self.work {
            Work::Chunk(pipeline) => Some(pipeline.input()),
            Work::Task(_) => self.inputs.as_one(),
            Work::Decider(_) | Work::Branches(_) => None,
        }
    }

    /// Whether the step's records are all written in one transaction.
    pub(crate) fn is_atomic(&self) -> bool {
        self.pipeline().is_some_and(Pipeline::is_atomic)
    }

    /// Whether a visit that is midway can go on from `progress`, or else has to start over.
    pub(crate) fn can_resume(&self, cx: &Context, progress: &Progress) -> Result<bool> {
        match &self.work {
            Work::Chunk(pipeline) => pipeline.can_resume(cx, progress),
            Work::Task(task) => task.can_resume(cx, progress),
            Work::Decider(_) | Work::Branches(_) => Ok(true),
        }
    }

    pub(crate) fn pipeline(&self) -> Option<&dyn Pipeline> {
        if let Work::Chunk(pipeline) = &self.work { Some(&**pipeline) } else { None }
    }

    pub(crate) fn branches(&self) -> &[Graph] {
        if let Work::Branches(branches) = &self.work { branches } else { &[] }
    }

    /// This step, and every step within it.
    pub(crate) fn with_inner(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.branches().iter().flat_map(Graph::steps)).collect()
    }

    pub(crate) fn appends(&self) -> bool {
        self.pipeline().is_some_and(Pipeline::appends)
    }
}
