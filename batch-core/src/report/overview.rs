//! What a history tells of many instances at once.

use chrono::{DateTime, NaiveDate, Utc};

use crate::{BatchStatus, Counts, ErrorReport, InstanceId, JobInstance};

/// How a job stands. Instances that have a later revision do not count as unfinished.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct JobSummary {
    /// Its name.
    pub name: String,
    /// When one of its instances last completed.
    pub last_success: Option<DateTime<Utc>>,
    /// Its earliest and its latest [business date](crate::JobParameters::business_date).
    pub dates: Option<(NaiveDate, NaiveDate)>,
    /// How many of its instances are at work.
    pub running: u64,
    /// How many have failed, and wait for a restart.
    pub failed: u64,
    /// How many were stopped, and wait for a restart.
    pub stopped: u64,
    /// How many have an owner that is gone.
    pub lost: u64,
}

impl JobSummary {
    /// Counts so many instances of this status.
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
    /// What it has committed, in all of its attempts.
    pub totals: Counts,
    /// The attempt's exit code.
    pub exit_code: String,
    /// Why the attempt did not complete.
    pub error: Option<ErrorReport>,
    /// When the attempt began.
    pub started_at: DateTime<Utc>,
    /// When the attempt ended.
    pub ended_at: Option<DateTime<Utc>>,
}

/// A job's instances of one business date and status, each in its latest revision.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Day {
    /// Their date.
    pub date: NaiveDate,
    /// Their status.
    pub status: BatchStatus,
    /// How many they are.
    pub instances: u64,
    /// The newest of them.
    pub newest: InstanceId,
}

impl Day {
    /// Joins those of one date and status, and puts them in order of date and newest instance.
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
