//! What became of one launch.

use batch_core::{Error, ErrorKind, ErrorReport, InstanceId};
use batch_flow::{DryRun, Report};
use batch_io::StandardOutput;
use serde_json::{Value, json};

use crate::output::Output;

pub(super) enum Ending {
    Ran(Report),
    Rehearsed(DryRun),
    /// It was complete before, and that is no error here.
    Complete(Report),
    Waiting(String),
    /// No execution was created.
    Refused(Option<InstanceId>, ErrorReport),
}

impl Ending {
    pub(super) fn unlaunched(error: &Error) -> Self {
        Self::Refused(None, error.report())
    }

    pub(super) fn error(&self) -> Option<&ErrorReport> {
        match self {
            Self::Ran(Report { error, .. }) | Self::Rehearsed(DryRun { error, .. }) => {
                error.as_ref()
            }
            Self::Refused(_, error) => Some(error),
            Self::Complete(_) | Self::Waiting(_) => None,
        }
    }

    /// Words the remedies in its notes, reasons and errors.
    fn reword(&mut self) {
        let mut texts = Vec::new();
        let error = match self {
            Self::Ran(report) => {
                texts.extend(&mut report.notes);
                for step in &mut report.steps {
                    texts.push(&mut step.description);
                    if let Some(error) = &mut step.error {
                        texts.extend([&mut error.message].into_iter().chain(&mut error.hint));
                    }
                }
                report.error.as_mut()
            }
            Self::Rehearsed(dry_run) => {
                texts.extend(&mut dry_run.notes);
                for step in &mut dry_run.steps {
                    texts.extend(&mut step.skipped);
                    texts.extend(step.rejects.iter_mut().map(|reject| &mut reject.reason));
                }
                dry_run.error.as_mut()
            }
            Self::Refused(_, error) => Some(error),
            Self::Complete(_) | Self::Waiting(_) => None,
        };
        texts.extend(error.map(|error| &mut error.message));
        texts.into_iter().for_each(|text| *text = crate::wording::reword(text));
    }

    /// Sees to it that its error says what to type next.
    pub(super) fn advise(&mut self, out: &Output) {
        self.reword();
        let (error, attempted) = match self {
            Self::Ran(Report { error: Some(error), instance, .. }) => (error, Some(*instance)),
            Self::Rehearsed(DryRun { error: Some(error), .. }) | Self::Refused(_, error) => {
                (error, None)
            }
            _ => return,
        };
        if error.kind == ErrorKind::Stopped && StandardOutput::is_reserved() {
            error.hint = Some(StandardOutput::INCOMPLETE.to_owned());
        }
        let fallback = match (error.kind, attempted) {
            (ErrorKind::Unavailable, _) => {
                Some("launch again once the database can be reached".into())
            }
            (ErrorKind::Stopped, Some(id)) => {
                Some(format!("`batchctl restart {id}` goes on from there"))
            }
            (_, Some(id)) => {
                Some(format!("once the cause is gone, `batchctl restart {id}` goes on from there"))
            }
            (_, None) => None,
        };
        error.hint = error.hint.take().or(fallback).map(|hint| out.advice(&hint));
    }

    pub(super) fn to_json(&self) -> Value {
        let with = |mut document: Value, name: &str, value: Value| {
            document[name] = value;
            document
        };
        match self {
            Self::Ran(report) => json!(report),
            Self::Rehearsed(dry_run) => with(json!(dry_run), "dry_run", true.into()),
            Self::Complete(report) => with(json!(report), "passed_over", "already complete".into()),
            Self::Waiting(reason) => json!({ "instance": null, "passed_over": reason }),
            Self::Refused(instance, error) => json!({ "instance": instance, "error": error }),
        }
    }
}
