//! `/metrics`, in Prometheus's text format.

use std::fmt::Display;

use axum::{http::header::CONTENT_TYPE, response::IntoResponse};
use batch_core::{
    BatchStatus, Result,
    report::Reports,
    report::{InstanceSummary, JobSummary},
    store::InstanceFilter,
};
use chrono::{DateTime, Utc};

use crate::{query::Query, reply::Reply, state::ConsoleState};

const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A job, and its newest instance.
struct JobState {
    summary: JobSummary,
    last: InstanceSummary,
}

struct Exposition<'a> {
    jobs: &'a [JobState],
    text: String,
}

impl Exposition<'_> {
    /// A gauge with at most one sample for each job.
    fn gauge<V: Display>(
        &mut self,
        name: &str,
        help: &str,
        value: impl Fn(&JobState) -> Option<V>,
    ) {
        self.gauges(name, help, |job| {
            Vec::from_iter(value(job).map(|value| (String::new(), value)))
        });
    }

    /// A gauge whose samples have further labels, each after a comma.
    fn gauges<V: Display>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl Fn(&JobState) -> Vec<(String, V)>,
    ) {
        self.text += &format!("# HELP batchctl_{name} {help}\n# TYPE batchctl_{name} gauge\n");
        for state in self.jobs {
            // Not `job`, which Prometheus keeps for the scraped target.
            let job =
                state.summary.name.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            for (labels, value) in samples(state) {
                self.text += &format!("batchctl_{name}{{job_name=\"{job}\"{labels}}} {value}\n");
            }
        }
    }
}

fn seconds(at: DateTime<Utc>) -> f64 {
    at.timestamp_millis() as f64 / 1000.0
}

fn job_states(history: &dyn Reports) -> Result<Vec<JobState>> {
    let mut job_states = Vec::new();
    for job in history.jobs()? {
        let newest =
            InstanceFilter { job: Some(job.name.clone()), limit: Some(1), ..Default::default() };
        job_states
            .extend(history.summaries(&newest)?.pop().map(|last| JobState { summary: job, last }));
    }
    Ok(job_states)
}

pub(crate) fn metrics(console: &ConsoleState, _: &Query) -> Reply {
    let jobs = console.app.repository()?.map_or(Ok(Vec::new()), |history| job_states(&history))?;
    let mut all = Exposition { jobs: &jobs, text: String::new() };
    all.gauge(
        "last_success_timestamp_seconds",
        "When an instance last completed, or 0 if none has.",
        |state| Some(state.summary.last_success.map_or(0.0, seconds)),
    );
    all.gauge(
        "last_run_start_timestamp_seconds",
        "When the newest instance's last attempt began.",
        |state| Some(seconds(state.last.started_at)),
    );
    all.gauge(
        "last_run_duration_seconds",
        "How long that attempt took, or has taken so far.",
        |JobState { last, .. }| {
            let end =
                last.ended_at.or((last.instance.status != BatchStatus::Unknown).then(Utc::now))?;
            Some((end - last.started_at).num_milliseconds().max(0) as f64 / 1000.0)
        },
    );
    all.gauges(
        "last_run_status",
        "1 for the status of the newest instance, and 0 for the others.",
        |state| {
            let sample = |status| {
                (format!(",status=\"{status}\""), u8::from(state.last.instance.status == status))
            };
            BatchStatus::ALL.map(sample).into()
        },
    );
    all.gauges(
        "last_run_records",
        "What the newest instance has committed, by outcome.",
        |state| {
            state
                .last
                .totals
                .named()
                .map(|(outcome, count)| (format!(",outcome=\"{outcome}\""), count))
                .into()
        },
    );
    all.gauge("running_runs", "Instances that are at work.", |state| Some(state.summary.running));
    all.gauge("failed_runs", "Instances that have failed, and wait for a restart.", |state| {
        Some(state.summary.failed)
    });
    all.gauge("stopped_runs", "Instances that were stopped, and wait for a restart.", |state| {
        Some(state.summary.stopped)
    });
    all.gauge("lost_runs", "Instances whose process is gone.", |state| Some(state.summary.lost));
    Ok(([(CONTENT_TYPE, TEXT_FORMAT)], all.text).into_response())
}
