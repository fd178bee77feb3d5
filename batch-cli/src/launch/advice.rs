//! Telling the operator what to type after a launch.

use batch_core::{ErrorKind, ErrorReport, InstanceId, Remedy};
use batch_io::StandardOutput;
use batch_jobs::Outcome;

use crate::output::Output;

/// Gives the outcome's error a hint if it has none, and words all remedies as flags and commands.
pub(super) fn add(outcome: &mut Outcome, out: &Output) {
    let wording = out.wording();
    let error = match outcome {
        Outcome::Ran(report) => {
            report.error.iter_mut().for_each(|error| add_hint(error, Some(report.instance)));
            return wording.attempt(report);
        }
        Outcome::DryRun(dry_run) => {
            wording.texts(&mut dry_run.notes);
            for step in &mut dry_run.steps {
                let reasons = step.rejects.iter_mut().map(|reject| &mut reject.reason);
                wording.texts(reasons.chain(&mut step.skipped));
            }
            dry_run.error.as_mut()
        }
        Outcome::NotStarted(_, error) => Some(error),
        Outcome::AlreadyComplete(..) | Outcome::Skipped(_) => None,
    };
    if let Some(error) = error {
        add_hint(error, None);
        wording.error(error);
    }
}

fn add_hint(error: &mut ErrorReport, attempted: Option<InstanceId>) {
    if error.kind == ErrorKind::Stopped && StandardOutput::is_reserved() {
        error.hint = Some(StandardOutput::INCOMPLETE.to_owned());
    }
    let fallback = match (error.kind, attempted.map(Remedy::Restart)) {
        (ErrorKind::Unavailable, _) => Some("launch again once the database can be reached".into()),
        (ErrorKind::Stopped, Some(restart)) => Some(format!("{restart} goes on from there")),
        (_, Some(restart)) => Some(format!("once the cause is gone, {restart} goes on from there")),
        (_, None) => None,
    };
    error.hint = error.hint.take().or(fallback);
}
