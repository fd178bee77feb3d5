//! `show`: an instance as an incident report.

use batch_core::{Action, InstanceId, JobInstance, RecordedRefusal, Result, Visit};
use batch_flow::Report;
use batch_jobs::{App, report::InstanceReport};

use crate::{
    launch::step_lines,
    output::{Output, Style},
    render::{self, Table},
};

pub(super) fn run(app: &App, out: &mut Output, id: InstanceId) -> Result<()> {
    let (history, instance) = app.instance(id)?;
    let refusals = match out.style {
        Style::Json => usize::MAX,
        Style::Text => InstanceReport::REFUSALS_SHOWN + 1,
    };
    let report = InstanceReport::read(&history, instance, refusals, &out.wording())?;
    out.document(&report);
    print_identity(out, &report);
    report.attempts.iter().for_each(|attempt| print_attempt(out, attempt));
    report.actions.iter().for_each(|action| print_action(out, action));
    print_refusals(out, &report.refusals);
    print_committed(out, &report);
    if let Some(next) = &report.next {
        out.lines(&format!("\nnext\n{}", render::indent("  ", &next.text)));
    }
    Ok(())
}

fn print_identity(out: &mut Output, report: &InstanceReport) {
    let InstanceReport { instance, later, route, .. } = report;
    let JobInstance { id, job, revision, status, parameters, .. } = instance;
    out.line(format_args!("instance {id} ({job}, revision {revision}) is {status}"));
    let mut facts = Table::default();
    for parameter in parameters.iter() {
        facts.row([&parameter.name, &parameter.value.to_string()]);
    }
    if let Some(link) = &instance.link {
        facts.row([render::variant(link.kind), format!("instance {}: {}", link.to, link.reason)]);
    }
    for (id, link) in later.iter().filter_map(|later| Some((later.id, later.link.as_ref()?))) {
        let verb = render::variant(link.kind);
        facts.row(["later", &format!("instance {id} {verb} it: {}", link.reason)]);
    }
    report.undone_steps.iter().for_each(|step| facts.row(["undone", &format!("step {step}")]));
    instance.abandoned_because.iter().for_each(|reason| facts.row(["abandoned", reason]));
    instance.purged_at.iter().for_each(|at| facts.row(["purged", &render::time(*at)]));
    if route.len() > 1 {
        let visit = |visit: &Visit| format!("{} [{}]", visit.name, visit.exit.code);
        facts.row(["route", &route.iter().map(visit).collect::<Vec<_>>().join(" -> ")]);
    }
    out.table("  ", &facts);
}

fn print_attempt(out: &mut Output, attempt: &Report) {
    let ended = render::ending(attempt.status, &attempt.exit_code);
    let took = render::took(attempt.started_at, attempt.ended_at);
    let took = took.map(|took| format!(" after {took}")).unwrap_or_default();
    let (began, by) = (render::time(attempt.started_at), render::owner(&attempt.owner));
    out.line("");
    out.line(format_args!("attempt {}: {ended}{took}; began {began}, {by}", attempt.attempt));
    for (step, line) in attempt.steps.iter().zip(step_lines(&attempt.steps)) {
        out.line(format_args!("  {line}"));
        for text in InstanceReport::step_messages(attempt, step) {
            out.lines(&render::indent("    | ", text));
        }
    }
    if attempt.pending > 0 {
        let records = render::plural(attempt.pending, "record");
        out.line(format_args!("  {records} written so far, to be committed together"));
    }
    attempt.notes.iter().for_each(|note| out.line(format_args!("  note: {note}")));
    if let Some(error) = &attempt.error {
        out.lines(&render::indent("  ", &format!("error: {}", error.message)));
    }
}

fn print_action(out: &mut Output, Action { kind, reason, at, owner }: &Action) {
    let (action, at, by) = (render::variant(kind), render::time(*at), render::owner(owner));
    out.line("");
    out.line(format_args!("{action} asked for {at}, {by}"));
    out.lines(&render::indent("  ", reason));
}

fn print_refusals(out: &mut Output, refusals: &[RecordedRefusal]) {
    let omitted = refusals.len().saturating_sub(InstanceReport::REFUSALS_SHOWN);
    for RecordedRefusal { at, owner, error } in &refusals[omitted..] {
        let (at, by) = (render::time(*at), render::owner(owner));
        out.line("");
        out.line(format_args!("a launch was refused {at}, {by}"));
        out.lines(&render::indent("  ", &error.message));
    }
    if omitted > 0 {
        out.line("  and more before these, which --json lists");
    }
}

fn print_committed(out: &mut Output, report: &InstanceReport) {
    let mut table = Table::default();
    for visit in report.chunk_visits() {
        let Some(stored) = visit.manifest_in(&report.manifests) else { continue };
        let (totals, input) = (visit.totals(), &stored.manifest);
        let left = render::number(input.records.saturating_sub(totals.read));
        let (counts, records) = (render::counts(&totals), render::plural(input.records, "record"));
        table.row([&visit.name, &format!("{counts}; {left} of {records} left")]);
        let to = input.destination.as_ref().map(|to| format!(" to {}", render::destination(to)));
        table.row(["", &format!("from {}{}", input.source, to.unwrap_or_default())]);
    }
    if !table.lines().is_empty() {
        out.lines("\ncommitted");
        out.table("  ", &table);
    }
}
