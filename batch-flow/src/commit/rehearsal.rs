//! Adding up what a step would commit in a dry run.

use std::sync::Mutex;

use batch_core::{
    Counts,
    connector::{Preview, Staged},
    ledger::Reject,
};
use serde::Serialize;

use crate::{lock, scope::StepScope};

const KEPT_REJECTS: usize = 1000;
const PREVIEW_ROWS: usize = 10;

/// What one chunk step would do.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Rehearsal {
    /// The step's name.
    pub name: String,
    /// What the step would commit, if its reject limit let it.
    pub counts: Counts,
    /// The first thousand of the step's rejects.
    pub rejects: Vec<Reject>,
    /// The step's first rows, as they would be stored.
    pub preview: Preview,
    /// Why the step could not be tried, such as that an earlier step makes its input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
}

/// Takes a dry run's outcomes in place of the repository.
pub(crate) struct Tally<'a> {
    pub(crate) scope: &'a StepScope<'a>,
    /// What earlier executions have committed.
    pub(crate) before: Counts,
    pub(crate) rehearsal: &'a Mutex<Rehearsal>,
}

impl Tally<'_> {
    pub(super) fn add(&self, counts: Counts, rejects: &[Reject]) {
        let mut rehearsal = lock(self.rehearsal);
        rehearsal.counts += counts;
        let room = KEPT_REJECTS - rehearsal.rejects.len();
        rehearsal.rejects.extend(rejects.iter().take(room).cloned());
        let totals = [self.before, rehearsal.counts].into_iter().sum();
        self.scope.notify_chunk(counts, totals);
    }

    pub(super) fn preview(&self, chunk: &dyn Staged) {
        let preview = &mut lock(self.rehearsal).preview;
        let mut more = chunk.preview(PREVIEW_ROWS.saturating_sub(preview.rows.len()));
        let cells = more.rows.iter_mut().flatten().flatten();
        cells.for_each(|cell| *cell = self.scope.launch.parameters.redact(cell));
        preview.rows.extend(more.rows);
        if preview.columns.is_empty() {
            preview.columns = more.columns;
        }
    }
}
