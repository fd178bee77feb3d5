//! What a launch prints, as text and as JSON.

use batch_core::{Counts, NodeKind, Remedy};
use batch_flow::{DryRun, Rehearsal, Report, StepReport};
use batch_jobs::{App, JobSpec, Outcome, Skip};
use serde_json::{Value, json};

use crate::{
    output::Output,
    render::{self, Table},
};

const REJECTS_SHOWN: usize = 20;

pub(super) fn print(app: &App, out: &mut Output, outcome: &Outcome, destination: Option<&str>) {
    headline(outcome).into_iter().for_each(|headline| out.line(headline));
    match outcome {
        Outcome::Ran(report) => {
            let mut facts = Table::default();
            if report.steps.len() > 1 {
                step_lines(&report.steps).iter().for_each(|step| facts.row(["step", step]));
            }
            let this_attempt: Counts = report.steps.iter().map(|step| step.counts).sum();
            if report.steps.len() == 1 && this_attempt != report.totals {
                facts.row(["this attempt", &render::counts(&this_attempt)]);
            }
            facts.row(["committed", &render::counts(&report.totals)]);
            destination.iter().for_each(|destination| facts.row(["into", destination]));
            facts.row(["database", &app.database.location()]);
            report.notes.iter().for_each(|note| facts.row(["note", note]));
            if report.error.is_none() && report.totals.rejected > 0 {
                let advice = format!("{} lists the rejects", Remedy::ListRejects(report.instance));
                facts.row(["next", &out.adviser.advice(&advice)]);
            }
            out.table("  ", &facts);
        }
        Outcome::DryRun(dry_run) => {
            out.line(format_args!("  database: {}", app.database));
            dry_run.notes.iter().for_each(|note| out.line(format_args!("  note: {note}")));
            dry_run.steps.iter().for_each(|step| print_dry_run_step(out, dry_run, step));
        }
        Outcome::AlreadyComplete(..) | Outcome::Skipped(_) | Outcome::NotStarted(..) => {}
    }
}

/// A line for one of several launches, and its notes.
pub(super) fn print_line(out: &mut Output, label: &str, outcome: &Outcome) {
    let (counts, notes) = match outcome {
        Outcome::Ran(Report { totals, notes, .. })
        | Outcome::DryRun(DryRun { totals, notes, .. }) => {
            (format!("; {}", render::counts(totals)), &notes[..])
        }
        Outcome::AlreadyComplete(..) | Outcome::Skipped(_) | Outcome::NotStarted(..) => {
            (String::new(), &[][..])
        }
    };
    let headline = headline(outcome).unwrap_or("not started".into());
    out.line(format_args!("{label}: {headline}{counts}"));
    notes.iter().for_each(|note| out.line(format_args!("  note: {note}")));
}

/// The first line of a launch's summary, or `None` if nothing was started.
fn headline(outcome: &Outcome) -> Option<String> {
    Some(match outcome {
        Outcome::Ran(report @ Report { instance, job, .. }) => {
            let counted = [("revision", report.revision), ("attempt", report.attempt)];
            let later = counted.iter().filter(|(_, number)| *number > 1);
            let later: String = later.map(|(what, number)| format!(", {what} {number}")).collect();
            let took = render::took(report.started_at, report.ended_at);
            let took = took.map(|took| format!(" in {took}")).unwrap_or_default();
            let ended = render::ending(report.status, &report.exit_code);
            format!("instance {instance} ({job}{later}) {ended}{took}")
        }
        Outcome::DryRun(DryRun { instance, revision, .. }) => {
            let would = match (instance, revision) {
                (Some(id), _) => format!("restart instance {id}"),
                (None, 1) => "start a new instance".into(),
                (None, revision) => format!("start revision {revision}"),
            };
            format!("dry run, nothing written: a launch would {would}")
        }
        Outcome::AlreadyComplete(_, message) => message.clone(),
        Outcome::Skipped(skip) => format!("passed over: {}", reason(skip)),
        Outcome::NotStarted(..) => return None,
    })
}

/// A line for each step, in columns.
pub(crate) fn step_lines(steps: &[StepReport]) -> Vec<String> {
    let mut table = Table::default();
    for step in steps {
        let counts = (step.kind == NodeKind::Chunk).then(|| render::counts(&step.counts));
        let took = render::took(step.started_at, step.ended_at);
        let ended = render::ending(step.status, &step.exit_code);
        table.row([step.name.clone(), ended, took.unwrap_or_default(), counts.unwrap_or_default()]);
    }
    table.lines()
}

fn print_dry_run_step(out: &mut Output, dry_run: &DryRun, step: &Rehearsal) {
    out.line("");
    if let Some(reason) = &step.skipped {
        return out.line(format_args!("step {} was not tried: {reason}", step.name));
    }
    out.line(format_args!("step {} would commit {}", step.name, render::counts(&step.counts)));
    if !step.preview.rows.is_empty() {
        let mut table = Table::default();
        table.row(&step.preview.columns);
        for row in &step.preview.rows {
            table.row(row.iter().map(|cell| cell.as_deref().unwrap_or("NULL")));
        }
        out.table("  ", &table);
    }
    // A dry run's error lists the rejects itself.
    for reject in step.rejects.iter().take(REJECTS_SHOWN).filter(|_| dry_run.error.is_none()) {
        out.line(format_args!("  reject: {reject}"));
    }
}

pub(super) fn document(outcome: &Outcome) -> Value {
    let with = |mut document: Value, name: &str, value: Value| {
        document[name] = value;
        document
    };
    match outcome {
        Outcome::Ran(report) => json!(report),
        Outcome::DryRun(dry_run) => with(json!(dry_run), "dry_run", true.into()),
        Outcome::AlreadyComplete(report, _) => {
            with(json!(report), "passed_over", "already complete".into())
        }
        Outcome::Skipped(skip) => json!({ "instance": null, "passed_over": reason(skip) }),
        Outcome::NotStarted(instance, error) => json!({ "instance": instance, "error": error }),
    }
}

fn reason(skip: &Skip) -> String {
    match skip {
        Skip::TooYoung(file) => format!("{} is younger than --min-age", file.display()),
        Skip::MovedAway => "it has been moved away meanwhile".to_owned(),
    }
}

/// Where a built-in job's records go.
pub(super) fn destination(spec: &JobSpec) -> Option<String> {
    if let JobSpec::Export(export) = spec {
        return Some(export.to.display().to_string());
    }
    let load = spec.load()?;
    let place = load.target.as_ref().map(|target| format!(" in {}", target.0));
    Some(format!("table {}{}", load.table, place.unwrap_or_default()))
}
