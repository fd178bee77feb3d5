//! How long a step may take.

use std::time::Duration;

use batch_core::{Error, StopFlag};

use crate::Step;

impl Step {
    /// Fails the step once an attempt has spent this long on it. The step ends as for a stop: at the next
    /// chunk, or when its closure next looks at `stop`. A command is ended, and SQL is interrupted.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// The stop flag for work on the step that begins now. The step's timeout raises it too.
    pub(crate) fn stop_within(&self, wider: &StopFlag) -> StopFlag {
        self.timeout.map_or_else(|| wider.clone(), |timeout| wider.within(timeout))
    }

    /// The step's failure, if nothing but its own timeout has raised `flag`.
    pub(crate) fn timeout_error(&self, flag: &StopFlag, wider: &StopFlag) -> Option<Error> {
        let timeout = self.timeout.filter(|_| flag.is_raised() && !wider.is_raised())?;
        Some(Error::failed(format!("it did not end within {timeout:?}")))
    }
}
