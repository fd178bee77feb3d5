//! A job: a name, parameters and a flow.

use std::{collections::BTreeSet, fmt, sync::Arc};

use batch_core::{JobParameters, Result, Role, Value, ValueType, nearest};
use sha2::{Digest, Sha256};

use super::{
    BuildError, BuildFault, BuildFaultKind, Declared, Flow, Graph, ParameterType, Step, parameter,
};
use crate::{Event, OnChanged, event::Listener};

/// A job whose definition has been checked.
#[derive(Clone)]
pub struct Job {
    pub(crate) head: JobHead,
    pub(crate) graph: Graph,
}

/// A job as it is being declared.
pub type JobBuilder = Flow<JobHead>;

/// The name, parameters and options of a job: all of it except its flow.
#[derive(Clone, Default)]
pub struct JobHead {
    name: String,
    declared: Vec<Declared>,
    definition: Option<String>,
    pub(crate) incrementer: Option<String>,
    pub(crate) single_attempt: bool,
    pub(crate) repeatable: bool,
    pub(crate) full_refresh: bool,
    pub(crate) exclusive: bool,
    pub(crate) each_file_once: bool,
    pub(crate) on_changed: OnChanged,
    pub(crate) listeners: Vec<Listener>,
}

impl Job {
    /// Begins a job. Its name is part of every instance's identity.
    pub fn builder(name: impl Into<String>) -> JobBuilder {
        let mut job = JobBuilder::default();
        job.head.name = name.into();
        job
    }

    /// The job's name.
    pub fn name(&self) -> &str {
        &self.head.name
    }

    /// The parameters that the job takes.
    pub fn declared(&self) -> &[Declared] {
        &self.head.declared
    }

    /// The job's steps, those within others included, in order of declaration.
    pub fn steps(&self) -> Vec<&Step> {
        self.graph.steps()
    }

    /// Checks and types the given parameters, and adds the defaults.
    pub fn parameters(&self, given: &[(String, Value)]) -> Result<JobParameters> {
        parameter::resolve(self.declared(), given)
    }

    /// The digest of the job's definition, which each execution records.
    pub fn definition(&self) -> String {
        let text = self.head.definition.clone().unwrap_or_else(|| self.to_text());
        hex::encode(Sha256::digest(text))
    }

    /// The job's flow as indented text.
    pub fn to_text(&self) -> String {
        self.graph.text().join("\n") + "\n"
    }

    /// The job's flow as a Mermaid flowchart.
    pub fn to_mermaid(&self) -> String {
        format!("flowchart TD\n  {}\n", self.graph.mermaid("n").join("\n  "))
    }

    pub(crate) fn step(&self, name: &str) -> Option<&Step> {
        self.steps().into_iter().find(|step| step.name == name)
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("name", &self.name()).finish_non_exhaustive()
    }
}

impl JobBuilder {
    /// Declares a required, identifying parameter.
    pub fn parameter<T: ParameterType>(self, name: impl Into<String>) -> Self {
        self.declare(Declared::new(name, T::TYPE))
    }

    /// Declares any parameter.
    pub fn declare(mut self, parameter: Declared) -> Self {
        self.head.declared.push(parameter);
        self
    }

    /// Names the parameter that [`Launch::next`](crate::Launch::next) counts up: an integer by one,
    /// from 1, or a date by a day.
    pub fn incrementer(mut self, parameter: impl Into<String>) -> Self {
        self.head.incrementer = Some(parameter.into());
        self
    }

    /// Allows each instance one attempt only.
    pub fn not_restartable(mut self) -> Self {
        self.head.single_attempt = true;
        self
    }

    /// Makes a launch after a complete instance a new revision, whatever the input, as suits an export.
    pub fn repeatable(mut self) -> Self {
        self.head.repeatable = true;
        self
    }

    /// Makes the incremental reads of every launch start from the first row, as
    /// [`Launch::full_refresh`](crate::Launch::full_refresh) does for one.
    pub fn full_refresh(mut self) -> Self {
        self.head.full_refresh = true;
        self
    }

    /// Lets the job have one unfinished instance at a time, as suits steps that share a staging table.
    /// A launch of another instance is refused until that one is complete or abandoned.
    pub fn exclusive(mut self) -> Self {
        self.head.exclusive = true;
        self
    }

    /// Compares the files of the first step with those that other instances have loaded into its table.
    ///
    /// A launch is refused while an unfinished instance has one of its files, and it archives the
    /// files that a complete one has left. Without a key, content that was appended before is refused
    /// as complete, unless [`Launch::again`](crate::Launch::again) is set. New content at a path that
    /// was appended and not archived needs [`Launch::on_changed`](crate::Launch::on_changed).
    pub fn each_file_once(mut self) -> Self {
        self.head.each_file_once = true;
        self
    }

    /// Sets what a launch does when the input has changed, unless the launch has its own rule.
    pub fn on_changed(mut self, rule: OnChanged) -> Self {
        self.head.on_changed = rule;
        self
    }

    /// The text that defines the job, such as its file. Its digest is recorded in place of the flow's.
    pub fn definition(mut self, text: impl Into<String>) -> Self {
        self.head.definition = Some(text.into());
        self
    }

    /// Adds a [listener](crate::Launcher::listener) to every run of the job.
    pub fn listener(mut self, listener: impl Fn(&Event<'_>) + Send + Sync + 'static) -> Self {
        self.head.listeners.push(Arc::new(listener));
        self
    }

    /// Checks the job, and reports every fault at once.
    pub fn build(self) -> Result<Job, BuildError> {
        let (head, graph, mut faults) = self.wire();
        let mut names = BTreeSet::new();
        for step in graph.steps().into_iter().filter(|step| !names.insert(&step.name)) {
            faults.push(BuildFault::of_node(&step.name, "another step has the same name"));
        }
        for step in graph.steps() {
            if step.is_atomic() && step.partitioner.is_some() {
                let cause = "it is atomic, and its partitions cannot share one transaction";
                faults.push(
                    BuildFault::of_node(&step.name, cause).suggesting("leave the partitions out"),
                );
            }
            for error in step.pipeline().iter().flat_map(|pipeline| pipeline.check()) {
                let fault = BuildFault::of_node(&step.name, error.to_string());
                faults.push(BuildFault { suggestion: error.hint().map(str::to_owned), ..fault });
            }
        }
        faults.extend(parameter::faults(&head.declared));
        faults.extend(head.incrementer_fault());
        if faults.is_empty() { Ok(Job { head, graph }) } else { Err(BuildError { faults }) }
    }
}

impl JobHead {
    fn incrementer_fault(&self) -> Option<BuildFault> {
        let name = self.incrementer.as_deref()?;
        let counts = |declared: &&Declared| {
            declared.role == Role::Identifying
                && matches!(declared.kind, ValueType::Integer | ValueType::Date)
        };
        let candidates = self.declared.iter().filter(counts).map(|declared| declared.name.as_str());
        candidates.clone().all(|candidate| candidate != name).then(|| {
            let message = format!("the incrementer {name:?} is no identifying integer or date");
            let fault = BuildFault::of_job(message).about(BuildFaultKind::Incrementer);
            fault.did_you_mean(nearest(name, candidates))
        })
    }
}
