//! Passing over the complete instances of a backfill, many at a time.

use batch_core::{InstanceKey, Result};
use batch_flow::{Job, Launch, LaunchError, Launcher};
use batch_repository::{Memo, Repository};

use super::{outcome::Outcome, request::Request, runner::last_attempt};
use crate::app::App;

/// Launches that are likely to find their instances complete, with the history read ahead for them all.
///
/// Each is judged by the launcher's own rules, as of the moment when the page was read. So a page must
/// be dropped when anything is launched.
pub(super) struct Page {
    history: Repository,
    launches: std::vec::IntoIter<(Job, Launch)>,
}

impl Page {
    /// The page for these requests. There is none if anything goes wrong, since a launch will say what.
    pub(super) fn read(app: &App, requests: impl Iterator<Item = Request>) -> Option<Self> {
        let app = app.with_memo(Memo::of_everything());
        let prepare = |Request { mut spec, launch }| -> Result<_> {
            spec.identify(&app, &launch)?;
            let job = spec.job(&app, &launch)?;
            Ok((InstanceKey::of(job.name(), &job.parameters(&launch.parameters)?), (job, launch)))
        };
        let history = app.repository().ok()??;
        let (keys, launches): (Vec<_>, Vec<_>) = requests.map_while(|it| prepare(it).ok()).unzip();
        history.read_ahead(&keys).ok()?;
        Some(Self { history, launches: launches.into_iter() })
    }

    pub(super) fn is_used_up(&self) -> bool {
        self.launches.len() == 0
    }

    /// The outcome of the next launch, if its instance is complete and nothing is left to do for it.
    pub(super) fn pass_over(&mut self) -> Option<Outcome> {
        let (job, launch) = self.launches.next()?;
        let refusal = Launcher::new(self.history.clone()).refusal_as_complete(&job, &launch)?;
        let LaunchError::NotStarted { instance, error, .. } = refusal else { return None };
        Some(Outcome::AlreadyComplete(last_attempt(&self.history, instance?).ok()?, error.message))
    }
}
