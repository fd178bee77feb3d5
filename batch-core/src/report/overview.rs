//! Summaries of many instances at once.

use chrono::{DateTime, NaiveDate, Utc};

use crate::{BatchStatus, Counts, ErrorReport, InstanceId, JobInstance};

/// The state of a job. An instance that has a later revision does not count as unfinished.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct JobSummary {
    /// The job's name.
    pub name: String,
    /// When an instance of the job last completed.
    pub last_success: Option<DateTime<Utc>>,
    /// The job's earliest and latest [business date](crate::JobParameters::business_date).
    pub dates: Option<(NaiveDate, NaiveDate)>,
    /// The number of running instances.
    pub running: u64,
    /// The number of failed instances that wait for a restart.
    pub failed: u64,
    /// The number of stopped instances that wait for a restart.
    pub stopped: u64,
    /// The number of open instances whose owner is gone.
    pub lost: u64,
}

impl JobSummary {
    /// Adds `instances` to the count for `status`.
    pub fn count(&mut self, status: BatchStatus, instances: u64) {
        *match status {
            BatchStatus::Starting | BatchStatus::Started | BatchStatus::Stopping => {
                &mut self.running
            }
            BatchStatus::Failed => &mut self.failed,
            BatchStatus::Stopped => &mut self.stopped,
            BatchStatus::Unknown => &mut self.lost,
            BatchStatus::Completed | BatchStatus::Abandoned => return,
        } += instances;
    }
}

/// An instance, with its totals and how its last attempt went.
#[derive(Debug, Clone, PartialEq)]
pub struct InstanceSummary {
    /// The instance.
    pub instance: JobInstance,
    /// The counts that the instance has committed, in all attempts.
    pub totals: Counts,
    /// The last attempt's exit code.
    pub exit_code: String,
    /// The error, if the last attempt did not complete.
    pub error: Option<ErrorReport>,
    /// When the last attempt began.
    pub started_at: DateTime<Utc>,
    /// When the last attempt ended, if it has.
    pub ended_at: Option<DateTime<Utc>>,
}

/// A job's instances of one business date and status, each in its latest revision.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Day {
    /// The business date.
    pub date: NaiveDate,
    /// The status that the instances share.
    pub status: BatchStatus,
    /// The number of instances.
    pub instances: u64,
    /// The newest of the instances.
    pub newest: InstanceId,
}

impl Day {
    /// Merges entries with the same date and status, and sorts by date and newest instance.
    pub fn merge(mut parts: Vec<Self>) -> Vec<Self> {
        parts.sort_by_key(|day| (day.date, day.status.as_str()));
        parts.dedup_by(|next, kept| {
            let is_same = (next.date, next.status) == (kept.date, kept.status);
            if is_same {
                kept.instances += next.instances;
                kept.newest = kept.newest.max(next.newest);
            }
            is_same
        });
        parts.sort_by_key(|day| (day.date, day.newest));
        parts
    }
}
