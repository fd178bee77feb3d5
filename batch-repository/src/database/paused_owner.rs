//! Detecting a paused process that holds SQLite's write lock, which nobody can take from it.

use std::{fs, time::Duration};

use batch_core::{Context, Error, Interruption, Owner, Refusal, Result, store::Lease};

use crate::Database;

/// How long to wait for the lock when its holder is known to be paused.
pub(crate) const PAUSED_WAIT: Duration = Duration::from_secs(3);

impl Database {
    pub(crate) fn locked_by(&self, Owner { host, process, .. }: &Owner) -> Error {
        let message = format!("process {process} on {host} stands still, and {self} is locked");
        Error::refused(Refusal::AlreadyRunning, message).with_hint(format!(
            "resume it (kill -CONT {process}), or end it (kill -KILL {process}) and launch again"
        ))
    }

    /// Runs a write to a target whose lock may still be held by the process of a lost attempt.
    pub(crate) fn write_after_takeover<T>(
        &self,
        cx: &Context,
        lease: &Lease,
        write: impl Fn(&Self) -> Result<T>,
    ) -> Result<T> {
        if self.file().is_none() {
            return write(self);
        }
        match write(&self.waiting_at_most(PAUSED_WAIT)) {
            Err(Error::Transient(_)) => {}
            written => return written,
        }
        let mut lost = cx.history.executions(lease.instance)?;
        lost.retain(|execution| {
            execution.interruption() == Some(Interruption::Lost)
                && execution.owner.process != std::process::id()
        });
        if let Some(paused) =
            lost.iter().rfind(|execution| self.is_open_in(execution.owner.process))
        {
            return Err(self.locked_by(&paused.owner));
        }
        write(self).map_err(|error| match (&error, lost.last().map(|execution| &execution.owner)) {
            (Error::Transient(_), Some(Owner { host, process, .. })) => error.with_hint(format!(
                "if process {process} on {host} is still there, resume or end it, and launch again"
            )),
            _ => error,
        })
    }

    /// Whether a process has this file open. Its id alone proves nothing, since ids are reused.
    /// Only Linux tells what a process has open, and only to the same user.
    fn is_open_in(&self, process: u32) -> bool {
        let open = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
        open.filter_map(|entry| fs::read_link(entry.path()).ok())
            .any(|path| Some(&*path) == self.file())
    }
}
