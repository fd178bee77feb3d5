//! What a step knows of the run that it is part of.

use std::{path::PathBuf, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    Error, ExecutionContext, InstanceId, JobParameters, Result, StopFlag, Template,
    connector::OpenCache, nearest, store::History,
};

/// Handed to sources, targets, processors and tasks.
#[derive(Clone)]
pub struct Context {
    /// The job's name.
    pub job: String,
    /// The step's name.
    pub step: String,
    /// The instance; none while a launch is still deciding whether to create it.
    pub instance: Option<InstanceId>,
    /// The launch's parameters, secrets included.
    pub parameters: JobParameters,
    /// What earlier steps on the route have published, as `step.name`.
    pub values: ExecutionContext,
    /// The instance's own folder, removed when it completes. Whoever first needs it creates it.
    pub work_dir: PathBuf,
    /// Set if the instance corrects an earlier one.
    pub correction: Option<Correction>,
    /// Whether incremental reads start from the first row.
    pub full_refresh: bool,
    /// How long the step keeps trying after a transient error, and so how long it may wait for others.
    pub retry_for: Duration,
    /// The repository, to read from.
    pub history: Arc<dyn History>,
    /// Raised when the run is asked to stop, or the step is out of time. Long work outside a chunk should look at it.
    pub stop: StopFlag,
    /// Starts each [idempotency key](Self::idempotency_key_of). It is empty until the step has pinned its input.
    pub idempotency_prefix: String,
    /// What sources and targets remember for the length of one launch. All its steps share this.
    pub kept: Arc<OpenCache>,
    /// Takes what the operator may want to see.
    pub observer: Arc<dyn Fn(Notice<'_>) + Send + Sync>,
}

impl Context {
    /// A context outside any job, with no parameters and an empty history.
    pub fn detached(work_dir: impl Into<PathBuf>) -> Self {
        Self {
            job: String::new(),
            step: String::new(),
            instance: None,
            parameters: JobParameters::default(),
            values: ExecutionContext::default(),
            work_dir: work_dir.into(),
            correction: None,
            full_refresh: false,
            retry_for: Duration::ZERO,
            history: Arc::new(crate::store::NoHistory),
            stop: StopFlag::default(),
            idempotency_prefix: String::new(),
            kept: Arc::default(),
            observer: Arc::new(|_| ()),
        }
    }

    /// The key for one piece of the step's work: a record's ordinal, or the number of a task's call.
    /// It is the same in every attempt, and no other piece in any history has it.
    pub fn idempotency_key_of(&self, piece: u64) -> String {
        format!("{}-{piece}", self.idempotency_prefix)
    }

    /// Fills a template from parameters, published values, `${work}` and `${env.NAME}`.
    pub fn render(&self, template: &Template) -> Result<String> {
        template.render(|name| self.text_of(name))
    }

    /// What `${name}` stands for.
    pub fn text_of(&self, name: &str) -> Result<String> {
        if let Some(value) = self.parameters.get(name) {
            return Ok(value.to_string());
        }
        if name == "work" {
            return Ok(self.work_dir.to_string_lossy().into_owned());
        }
        if let Some(variable) = name.strip_prefix("env.") {
            return std::env::var(variable)
                .map_err(|_| Error::invalid(format!("${{{name}}}: {variable} is not set")));
        }
        match self.values.get(name)? {
            Some(serde_json::Value::String(text)) => Ok(text),
            Some(value) if !value.is_null() => Ok(value.to_string()),
            _ => {
                let parameters = self.parameters.iter().map(|parameter| parameter.name.as_str());
                let known = parameters.chain(self.values.iter().map(|(name, _)| name));
                let error = Error::invalid(format!("${{{name}}} has no value"));
                Err(match nearest(name, known).filter(|near| *near != name) {
                    Some(near) => error.with_hint(format!("did you mean ${{{near}}}?")),
                    None => error,
                })
            }
        }
    }

    /// Tells the operator something.
    pub fn notify(&self, notice: Notice<'_>) {
        (self.observer)(notice);
    }
}

/// Something that a source or target has to tell while it works.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice<'a> {
    /// The pin has come so far.
    Pinning {
        /// Bytes read.
        done: u64,
        /// Bytes in all, if that is known.
        total: Option<u64>,
    },
    /// A line for the summary, such as that a table was created.
    Note(&'a str),
}

/// What a correcting instance must know of the one that it corrects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Correction {
    /// The instance that it corrects.
    pub of: InstanceId,
    /// What to do with rows that the old input brought and the new one lacks, if that was said.
    pub orphans: Option<Orphans>,
}

/// What to do with the rows that a correction leaves behind.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Orphans {
    /// Delete them, and record their values.
    Delete,
    /// Leave them in the table.
    Keep,
}
