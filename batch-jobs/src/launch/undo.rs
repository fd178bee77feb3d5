//! Launching an undo, which may first have to abandon its instance.

use batch_core::{ErrorKind, Remedy, Result};
use batch_flow::{Launch, Launcher};

use super::{outcome::Outcome, request::Request, runner::Runner};
use crate::spec::{JobSpec, UndoSpec};

impl Runner {
    /// Takes an instance back. If it is unfinished, it is abandoned once nothing refuses the undo.
    ///
    /// The parameters of `launch` are the secrets of the instance's job, which are needed only to
    /// fence a lost run out of its targets.
    pub fn undo(&mut self, mut undo: UndoSpec, mut launch: Launch) -> Result<Outcome> {
        let (history, instance) = self.app.instance(undo.of)?;
        let mut earlier = Request::restart(&history, &instance)?;
        if !matches!(earlier.spec, JobSpec::Export(_))
            && let Some(stored) = earlier.spec.other_database()
        {
            *stored = undo.target.get_or_insert_with(|| stored.clone()).clone();
        }
        earlier.launch.parameters.append(&mut launch.parameters);
        launch.work_dir = launch.work_dir.or(earlier.launch.work_dir.clone());
        let reason = undo.reason.clone();
        let request = Request::new(JobSpec::Undo(undo), launch)?;
        if !instance.is_final() && !self.dry_run {
            // The undo finds a chunk that the history lacks even if the job no longer builds.
            let job = earlier.spec.job(&self.app, &earlier.launch).ok();
            let launcher = Launcher::new(history);
            launcher.recover(instance.id, job.as_ref(), &earlier.launch)?;
            match Self::new(&self.app).dry_run(true).launch(request.clone())?.error() {
                Some(error) if error.kind != ErrorKind::AlreadyComplete => {
                    return Ok(Outcome::NotStarted(None, error.clone()));
                }
                _ => launcher.abandon(instance.id, &reason, job.as_ref(), &earlier.launch)?,
            }
        }
        Ok(match self.launch(request)? {
            Outcome::NotStarted(Some(by), mut error)
                if error.kind == ErrorKind::AlreadyComplete =>
            {
                error.message =
                    format!("instance {by} has undone instance {} already", instance.id);
                error.hint = Some(format!(
                    "to undo keys that it left alone, take it back with {}, and then try again",
                    Remedy::Undo(by)
                ));
                Outcome::NotStarted(Some(by), error)
            }
            other => other,
        })
    }
}
