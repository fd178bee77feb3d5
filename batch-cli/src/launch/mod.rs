//! Launching one instance or several, and telling what became of them.

mod advice;
mod progress;
mod summary;

use std::sync::Arc;

use batch_core::Result;
use batch_flow::Launch;
use batch_jobs::{App, Backfill, Outcome, Request, Runner, UndoSpec};
use progress::Progress;
pub(crate) use summary::step_lines;

use crate::{
    flags::{KeepGoing, LaunchFlags},
    output::Output,
    signals,
};

pub(crate) fn one(
    app: &App,
    out: &mut Output,
    flags: &LaunchFlags,
    mut request: Request,
) -> Result<()> {
    let (mut runner, progress) = prepare(app, flags, &mut request.launch)?;
    let destination = summary::destination(&request.spec);
    let outcome = runner.launch(request);
    progress.clear();
    conclude(app, out, outcome?, destination.as_deref())
}

pub(crate) fn undo(
    app: &App,
    out: &mut Output,
    runner: Runner,
    undo: UndoSpec,
    mut launch: Launch,
) -> Result<()> {
    let (mut runner, progress) = watched(runner, &mut launch)?;
    let outcome = runner.undo(undo, launch);
    progress.clear();
    conclude(app, out, outcome?, None)
}

/// Prints the outcome of a command's only launch.
pub(crate) fn conclude(
    app: &App,
    out: &mut Output,
    mut outcome: Outcome,
    destination: Option<&str>,
) -> Result<()> {
    advice::add(&mut outcome, out);
    out.document(&summary::document(&outcome));
    summary::print(app, out, &outcome, destination);
    outcome.error().into_iter().for_each(|error| out.fail(error));
    Ok(())
}

/// Prints a line for each instance of a backfill. The exit code is the first failure's.
pub(crate) fn several(
    app: &App,
    out: &mut Output,
    flags: &LaunchFlags,
    KeepGoing { keep_going }: KeepGoing,
    mut backfill: Backfill,
) -> Result<()> {
    backfill.keep_going = keep_going;
    let (runner, progress) = prepare(app, flags, &mut backfill.launch)?;
    let (total, mut documents) = (backfill.labels().len(), Vec::new());
    for (label, mut outcome) in runner.backfill(&backfill) {
        progress.clear();
        advice::add(&mut outcome, out);
        summary::print_line(out, label, &outcome);
        let mut document = summary::document(&outcome);
        document["each"] = label.into();
        documents.push(document);
        if let Some(error) = outcome.error() {
            out.fail(error);
            if total > 1 && matches!(outcome, Outcome::NotStarted(Some(_), _)) {
                out.remark(format_args!(
                    "follow the hint for {label} alone, since a flag counts for all {total} instances"
                ));
            }
        }
        out.flush();
    }
    out.document(&documents);
    out.line(format_args!("database: {}", app.database));
    match total - documents.len() {
        _ if total == 0 => out.remark("there is nothing to launch"),
        0 => {}
        left => out.remark(format_args!("{left} of {total} were not launched")),
    }
    Ok(())
}

/// Applies the flags to `launch`, and makes a [watched] runner.
fn prepare(app: &App, flags: &LaunchFlags, launch: &mut Launch) -> Result<(Runner, Arc<Progress>)> {
    *launch = flags.apply(std::mem::take(launch));
    watched(Runner::new(app).dry_run(flags.dry_run).ok_if_complete(flags.ok_if_complete), launch)
}

/// Lets signals stop the launch, and has the runner show its progress.
fn watched(runner: Runner, launch: &mut Launch) -> Result<(Runner, Arc<Progress>)> {
    launch.stop = Some(signals::stop_flag()?);
    let progress = Arc::new(Progress::new());
    let shown = Arc::clone(&progress);
    Ok((runner.listener(move |event| shown.show(event)), progress))
}
