//! How many records met each fate.

use derive_more::{Add, AddAssign, Sub, Sum};
use serde::{Deserialize, Serialize};

use crate::ledger::{Destination, Manifest};

/// The numbers of committed records, by fate. `read` is the sum of all others but `deleted`.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, Add, AddAssign, Sub, Sum,
)]
pub struct Counts {
    /// Records whose fate is committed.
    pub read: u64,
    /// Records written as new rows.
    pub inserted: u64,
    /// Records that overwrote different values.
    pub updated: u64,
    /// Records whose row already had equal values.
    pub unchanged: u64,
    /// Records whose row had different values, which were not overwritten.
    pub kept: u64,
    /// Rows removed from the target because the input lacks them.
    pub deleted: u64,
    /// Records left out on purpose.
    pub filtered: u64,
    /// Records rejected as bad.
    pub rejected: u64,
}

impl Counts {
    /// Records that the target took or already had.
    pub fn accepted(&self) -> u64 {
        self.inserted + self.updated + self.unchanged + self.kept
    }

    /// The totals of a job whose steps, in order, committed these counts from these
    /// [sources](Manifest::source) to these destinations.
    ///
    /// Report steps are left out, since their records are not the job's input. A step is a report if
    /// it reads the rejects of an earlier step, or writes a file after a step that loads a table.
    pub fn of_job<'a>(
        steps: impl IntoIterator<Item = (Self, &'a str, Option<&'a Destination>)>,
    ) -> Self {
        let (mut totals, mut has_loaded) = (Self::default(), false);
        for (counts, source, destination) in steps {
            // A replay reads rejects too, but as its first step.
            let reads_rejects = totals.read > 0 && source.starts_with(Manifest::REJECTS_OF);
            let exports = has_loaded && matches!(destination, Some(Destination::File(_)));
            if !reads_rejects && !exports {
                totals += counts;
            }
            has_loaded |= matches!(destination, Some(Destination::Table { .. }));
        }
        totals
    }

    /// Each count with its name.
    pub fn named(&self) -> [(&'static str, u64); 8] {
        [
            ("read", self.read),
            ("inserted", self.inserted),
            ("updated", self.updated),
            ("unchanged", self.unchanged),
            ("kept", self.kept),
            ("filtered", self.filtered),
            ("rejected", self.rejected),
            ("deleted", self.deleted),
        ]
    }
}
