//! `/metrics`, in Prometheus's text format.

use axum::{http::header::CONTENT_TYPE, response::IntoResponse};
use batch_core::{
    BatchStatus, Result,
    report::{InstanceSummary, JobSummary, Reports},
    store::InstanceFilter,
};
use chrono::{DateTime, Utc};

use crate::{query::Query, reply::Reply, state::ConsoleState};

const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Gives a gauge's samples for a job and its newest instance. Each sample has its labels besides the
/// job's name, each after a comma, and its value.
type Sampler = fn(&JobSummary, &InstanceSummary) -> Vec<(String, f64)>;

/// Each gauge's name, help text and sampler.
#[rustfmt::skip]
const GAUGES: [(&str, &str, Sampler); 9] = [
    ("last_success_timestamp_seconds", "When an instance last completed, or 0 if none has.",
        |job, _| single(job.last_success.map_or(0.0, seconds))),
    ("last_run_start_timestamp_seconds", "When the newest instance's last attempt began.",
        |_, last| single(seconds(last.started_at))),
    ("last_run_duration_seconds", "How long that attempt took, or has taken so far.", duration),
    ("last_run_status", "1 for the status of the newest instance, and 0 for the others.", statuses),
    ("last_run_records", "What the newest instance has committed, by outcome.", records),
    ("running_runs", "Instances that are at work.", |job, _| single(job.running as f64)),
    ("failed_runs", "Instances that have failed, and wait for a restart.",
        |job, _| single(job.failed as f64)),
    ("stopped_runs", "Instances that were stopped, and wait for a restart.",
        |job, _| single(job.stopped as f64)),
    ("lost_runs", "Instances whose process is gone.", |job, _| single(job.lost as f64)),
];

pub(crate) fn metrics(console: &ConsoleState, _: &Query) -> Reply {
    let jobs = console.app.repository()?.map_or(Ok(Vec::new()), |history| read_jobs(&history))?;
    let mut text = String::new();
    for (name, help, sampler) in GAUGES {
        text += &format!("# HELP batchctl_{name} {help}\n# TYPE batchctl_{name} gauge\n");
        for (job, last) in &jobs {
            let quoted = job.name.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            for (labels, value) in sampler(job, last) {
                // Prometheus keeps the label `job` for the scraped target.
                text += &format!("batchctl_{name}{{job_name=\"{quoted}\"{labels}}} {value}\n");
            }
        }
    }
    Ok(([(CONTENT_TYPE, TEXT_FORMAT)], text).into_response())
}

/// Each job, with its newest instance.
fn read_jobs(history: &dyn Reports) -> Result<Vec<(JobSummary, InstanceSummary)>> {
    let mut jobs = Vec::new();
    for job in history.jobs()? {
        let newest =
            InstanceFilter { job: Some(job.name.clone()), limit: Some(1), ..Default::default() };
        jobs.extend(history.summaries(&newest)?.pop().map(|last| (job, last)));
    }
    Ok(jobs)
}

fn single(value: f64) -> Vec<(String, f64)> {
    vec![(String::new(), value)]
}

fn seconds(at: DateTime<Utc>) -> f64 {
    at.timestamp_millis() as f64 / 1000.0
}

/// A lost run has no sample, since nobody knows when it ended.
fn duration(_: &JobSummary, last: &InstanceSummary) -> Vec<(String, f64)> {
    let end = last.ended_at.or((last.instance.status != BatchStatus::Unknown).then(Utc::now));
    let millis = end.map(|end| (end - last.started_at).num_milliseconds().max(0));
    millis.map_or(Vec::new(), |millis| single(millis as f64 / 1000.0))
}

fn statuses(_: &JobSummary, last: &InstanceSummary) -> Vec<(String, f64)> {
    let sample =
        |status| (format!(",status=\"{status}\""), (last.instance.status == status).into());
    BatchStatus::ALL.map(sample).into()
}

fn records(_: &JobSummary, last: &InstanceSummary) -> Vec<(String, f64)> {
    let sample = |(outcome, count)| (format!(",outcome=\"{outcome}\""), count as f64);
    last.totals.named().map(sample).into()
}
