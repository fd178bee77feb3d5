//! What a step knows of the run that it is part of.

use std::{path::PathBuf, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    Error, ExecutionContext, InstanceId, JobParameters, Result, StopFlag, Template,
    connector::OpenCache, nearest, store::History,
};

/// What sources, targets, processors and tasks know of the run that they are part of.
#[derive(Clone)]
pub struct Context {
    /// The job's name.
    pub job: String,
    /// The step's name.
    pub step: String,
    /// The running instance. It is `None` while a launch is still deciding whether to create one.
    pub instance: Option<InstanceId>,
    /// The launch's parameters, secrets included.
    pub parameters: JobParameters,
    /// What earlier steps on the route have published, as `step.name`.
    pub values: ExecutionContext,
    /// The instance's work folder. Its first user creates it, and completion removes it.
    pub work_dir: PathBuf,
    /// Set if the instance corrects an earlier one.
    pub correction: Option<Correction>,
    /// Whether incremental reads start from the first row.
    pub full_refresh: bool,
    /// How long the step retries after a transient error. This also limits waits for other jobs.
    pub retry_for: Duration,
    /// Read access to the repository.
    pub history: Arc<dyn History>,
    /// Raised on a request to stop, or when the step times out. Long work should check it.
    pub stop: StopFlag,
    /// The start of each [idempotency key](Self::idempotency_key_of). It is empty before the pin.
    pub idempotency_prefix: String,
    /// A cache for sources and targets, which all steps of one launch share.
    pub cache: Arc<OpenCache>,
    /// Receives the notices that are given to [`Self::notify`].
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
            cache: Arc::default(),
            observer: Arc::new(|_| ()),
        }
    }

    /// The idempotency key for one piece of work: a record's ordinal, or the number of a task's
    /// call. It is the same in every attempt, and no other piece in any history has it.
    pub fn idempotency_key_of(&self, piece: u64) -> String {
        format!("{}-{piece}", self.idempotency_prefix)
    }

    /// Fills a template from parameters, published values, `${work}` and `${env.NAME}`.
    pub fn render(&self, template: &Template) -> Result<String> {
        template.render(|name| self.text_of(name))
    }

    /// The text that `${name}` stands for in a template. Fails if the name has no value.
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

    /// Shows a notice to the operator.
    pub fn notify(&self, notice: Notice<'_>) {
        (self.observer)(notice);
    }
}

/// A message for the operator, from a source or target that is at work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice<'a> {
    /// The progress of a pin.
    Pinning {
        /// The number of bytes read so far.
        done: u64,
        /// The size of the input in bytes, if that is known.
        total: Option<u64>,
    },
    /// A line for the summary, such as that a table was created.
    Note(&'a str),
}

/// What a correcting instance must know of the instance that it corrects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Correction {
    /// The corrected instance.
    pub of: InstanceId,
    /// What to do with rows that only the old input had, if the operator has chosen.
    pub orphans: Option<Orphans>,
}

/// What a correction does with the rows that the old input had and the new input lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Orphans {
    /// Delete the rows, and record their values.
    Delete,
    /// Leave the rows in the table.
    Keep,
}
