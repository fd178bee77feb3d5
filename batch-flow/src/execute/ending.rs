//! How a step, a flow or a whole execution ends.

use batch_core::{BatchStatus, Error, ErrorReport, Exit, ExitStatus, store::ExecutionEnd};

use crate::Finished;

#[derive(Clone)]
pub(super) enum Ending {
    Completed(ExitStatus),
    Failed(ExitStatus, ErrorReport),
    Stopped(Stop),
}

/// What has stopped the work.
#[derive(Clone)]
pub(super) enum Stop {
    /// A stop flag was raised: on request, by a fence, or by a step's timeout.
    Flag,
    /// The flow took a `stop_and_restart` transition, which the text describes.
    Transition(String),
}

impl Ending {
    /// The ending of a flow that has completed with these visits, and with its own `code` if it has one.
    pub(super) fn completed(code: Option<&str>, visits: &[Finished]) -> Self {
        let has_skips = visits.iter().any(|visit| visit.totals.rejected > 0);
        let code = code.unwrap_or(if has_skips { Exit::WITH_SKIPS } else { Exit::COMPLETED });
        Self::Completed(ExitStatus::new(code))
    }

    pub(super) fn failed(code: Option<&str>, error: ErrorReport) -> Self {
        Self::Failed(ExitStatus::new(code.unwrap_or(Exit::FAILED)), error)
    }
}

impl From<Ending> for ExecutionEnd {
    fn from(ending: Ending) -> Self {
        let (status, exit, error) = match ending {
            Ending::Completed(exit) => (BatchStatus::Completed, exit, None),
            Ending::Failed(exit, error) => (BatchStatus::Failed, exit, Some(error)),
            Ending::Stopped(stop) => {
                let mut error = Error::Stopped.report();
                if let Stop::Transition(message) = stop {
                    error.message = message;
                }
                (BatchStatus::Stopped, ExitStatus::new(Exit::STOPPED), Some(error))
            }
        };
        Self { status, exit, error }
    }
}
