//! Finding in the history where an incremental read starts.

use std::collections::BTreeSet;

use batch_core::{
    BatchStatus, Context, Error, InstanceId, Refusal, Result, Setting, Visit,
    connector::TargetState,
    store::{InstanceFilter, Undone},
};
use chrono::{DateTime, TimeDelta, Utc};

use super::{
    TargetInfo,
    bounds::{Bounds, Route},
    level::{Clock, Level},
};
use crate::sql::later::corrected_instances;

const PAGE: usize = 20;

/// What the target has been given so far. The default is nothing.
#[derive(Default)]
pub(super) struct Start {
    pub(super) bound: Option<Level>,
    /// The values beyond the bound that a target without a key has too.
    pub(super) copied: BTreeSet<String>,
    /// Why an earlier bound is not used, if the operator should know.
    pub(super) note: Option<String>,
}

/// An earlier read by the same step.
pub(super) struct EarlierRead {
    pub(super) bounds: Bounds,
    pinned_at: DateTime<Utc>,
    visit: Visit,
}

impl Start {
    /// Where the next read of `series` starts.
    pub(super) fn find(
        cx: &Context,
        series: &str,
        route: &Route,
        target: TargetInfo,
    ) -> Result<Self> {
        let keeps_appended = target.keeps_appended_rows();
        if cx.full_refresh && keeps_appended {
            let message = "a full refresh reads every row, and the target has rows but no key, so \
                           they would be added twice";
            return Err(keyless_refusal(message, ""));
        }
        // A table without a key may be a staging table, which the job itself empties.
        let is_refilled = target.table == Some(TargetState::Missing)
            || (target.table == Some(TargetState::Empty) && target.takes_repeats);
        if cx.full_refresh || is_refilled {
            return Ok(Self::default());
        }
        let job = Some(cx.job.clone());
        let mut filter = InstanceFilter { job, limit: Some(PAGE), ..InstanceFilter::default() };
        let mut overlapping = None;
        loop {
            let instances = cx.history.instances(&filter)?;
            for instance in &instances {
                for read in EarlierRead::all_of(cx, instance.id)? {
                    if read.bounds.series != series {
                        if keeps_appended && read.may_have_copied(route) {
                            overlapping = overlapping.or(Some(instance.id));
                        }
                        continue;
                    }
                    let is_complete = instance.status == BatchStatus::Completed
                        && read.visit.status == BatchStatus::Completed;
                    // Appended rows stay in their table, whatever became of their instance.
                    if is_complete || (keeps_appended && read.visit.has_completion()) {
                        return read.next_start(target);
                    }
                    if keeps_appended && read.visit.totals().accepted() > 0 {
                        return Err(partly_appended(instance.id));
                    }
                    // A read from the first row that was cut short must be repeated.
                    let is_own = cx.instance == Some(instance.id);
                    let may_repeat = is_own || (target.takes_repeats && target.table.is_some());
                    if may_repeat && read.bounds.from.is_none() && !read.visit.has_completion() {
                        return Ok(Self::default());
                    }
                }
            }
            let Some(oldest) = instances.get(PAGE - 1) else {
                return overlapping.map_or(Ok(Self::default()), |id| Err(read_otherwise(id)));
            };
            filter.before = Some(oldest.id);
        }
    }
}

/// Refuses a read for a target without a key. Its hint starts with `first_way`.
fn keyless_refusal(message: impl Into<String>, first_way: &str) -> Error {
    let refresh = Setting::FullRefresh;
    Error::refused(Refusal::Target, message).with_hint(format!(
        "{first_way}give the target a key, or empty it and launch with {refresh}"
    ))
}

fn partly_appended(instance: InstanceId) -> Error {
    let message = format!(
        "instance {instance} has added only some of its rows to the target, and without a key they \
         would be added twice"
    );
    keyless_refusal(message, "")
}

fn read_otherwise(instance: InstanceId) -> Error {
    let message = format!(
        "instance {instance} read with another query or column, so this run starts from the first \
         row, and without a key rows would be added twice"
    );
    keyless_refusal(message, "undo that edit, or ")
}

impl EarlierRead {
    /// The read of the instance that is being corrected, or of the one which that corrects.
    pub(super) fn corrected(cx: &Context, series: &str) -> Result<Option<Self>> {
        for instance in corrected_instances(cx)? {
            let mut reads = Self::all_of(cx, instance.id)?.into_iter();
            if let Some(read) = reads.find(|read| read.bounds.series == series) {
                return Ok(Some(read));
            }
        }
        Ok(None)
    }

    /// An instance's reads that have not been undone, newest first.
    fn all_of(cx: &Context, instance: InstanceId) -> Result<Vec<Self>> {
        let (manifests, mut reads) = (cx.history.manifests(instance)?, Vec::new());
        let undone = Undone::of(&*cx.history, instance)?;
        let stands = |visit: &Visit| visit.name == cx.step && undone.by(visit.id).is_none();
        for visit in cx.history.visits(instance)?.into_iter().rev().filter(stands) {
            let Some(stored) = visit.manifest_in(&manifests) else { continue };
            if let Some(bounds) = Bounds::of(&stored.manifest)? {
                reads.push(Self { bounds, pinned_at: stored.pinned_at, visit });
            }
        }
        Ok(reads)
    }

    /// Whether this read gave the target rows that a read on `route` may find too.
    fn may_have_copied(&self, route: &Route) -> bool {
        self.visit.totals().accepted() > 0
            && self.bounds.route.as_ref().is_some_and(|earlier| earlier.may_overlap(route))
    }

    /// Where the read after this one starts.
    pub(super) fn next_start(&self, target: TargetInfo) -> Result<Start> {
        let Bounds { to, copied, extent, .. } = self.bounds.clone();
        // Version 0.1 let a date in the future become the bound, and then missed the rows before it.
        // Less than a day may be a time zone, which is no reason to refuse a job.
        let margin = TimeDelta::days(i64::from(!target.takes_repeats));
        let clock = Clock::new((self.pinned_at + margin).timestamp_micros(), 0);
        let Some(ahead) = to.as_ref().filter(|to| extent.is_none() && to.is_ahead_of(clock)) else {
            return Ok(Start { bound: to, copied, note: None });
        };
        let problem =
            format!("the bound of instance {}, {ahead}, was in the future", self.visit.instance);
        if target.keeps_appended_rows() {
            let message =
                format!("{problem}, and without a key the rows that it hid cannot be told");
            return Err(keyless_refusal(message, ""));
        }
        Ok(Start { note: Some(format!("{problem}, so all rows are read")), ..Start::default() })
    }
}
