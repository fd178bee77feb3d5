//! Launching one instance or several, and telling what became of them.

pub(crate) mod each;
mod ending;
mod progress;
mod summary;

use std::sync::Arc;

use batch_core::{ErrorKind, InstanceId, Result, StopFlag};
use batch_flow::{Event, Job, Launch, LaunchError, Launcher, MemoryRepository, Report};
use batch_jobs::App;
use batch_repository::Repository;
use ending::Ending;
use progress::Progress;
pub(crate) use summary::step_lines;

use crate::{
    failure::{Failure, Verdict},
    options::Launching,
    output::Output,
    recipe::Recipe,
    signals,
};

/// One instance to launch.
pub(crate) enum Plan {
    Run(Recipe, Box<Launch>),
    /// Its input is not ready, for this reason.
    Wait(String),
}

impl Plan {
    pub(crate) fn run(recipe: Recipe, launch: Launch) -> Self {
        Self::Run(recipe, Box::new(launch))
    }
}

/// What a call with several instances does after one has failed.
#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Several {
    /// With several instances, go on after one has failed
    #[arg(long)]
    keep_going: bool,
}

pub(crate) fn one(app: &App, out: &mut Output, options: &Launching, plan: Plan) -> Verdict {
    let destination = if let Plan::Run(recipe, _) = &plan { recipe.destination() } else { None };
    let mut ending = attempt(app, &mut None, options, plan, options.ok_if_complete)?;
    ending.advise(out);
    out.document(&ending.to_json());
    summary::tell(app, out, &ending, destination.as_deref());
    ending.error().map_or(Ok(()), |error| {
        out.complain(error);
        Err(Failure::Told(error.kind))
    })
}

/// Launches instances in order, and passes over complete ones. The exit code is the first failure's.
pub(crate) fn several(
    app: &App,
    out: &mut Output,
    (options, Several { keep_going }): (&Launching, Several),
    plans: impl ExactSizeIterator<Item = (String, Result<Plan>)>,
) -> Verdict {
    let (total, mut documents, mut failure) = (plans.len(), Vec::new(), None);
    let mut known = None;
    for (label, plan) in plans {
        let ending = plan.and_then(|plan| attempt(app, &mut known, options, plan, true));
        let mut ending = ending.unwrap_or_else(|error| Ending::unlaunched(&error));
        ending.advise(out);
        summary::tell_briefly(out, &label, &ending);
        let mut document = ending.to_json();
        document["each"] = label.as_str().into();
        documents.push(document);
        if let Some(error) = ending.error() {
            out.complain(error);
            if total > 1 && matches!(ending, Ending::Refused(Some(_), _)) {
                out.remark(format_args!(
                    "follow the hint for {label} alone, since a flag counts for all {total} instances"
                ));
            }
            failure = failure.or(Some(error.kind));
            if !keep_going || signals::stop_flag()?.is_raised() {
                break;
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
    failure.map_or(Ok(()), |kind| Err(Failure::Told(kind)))
}

/// `known` keeps the repository from one instance to the next, once it has been found.
fn attempt(
    app: &App,
    known: &mut Option<Repository>,
    options: &Launching,
    plan: Plan,
    ok_if_complete: bool,
) -> Result<Ending> {
    let (mut recipe, launch) = match plan {
        Plan::Run(recipe, launch) => (recipe, *launch),
        Plan::Wait(reason) => return Ok(Ending::Waiting(reason)),
    };
    let mut launch = options.apply(launch);
    launch.stop = Some(signals::stop_flag()?);

    let progress = Arc::new(Progress::new());
    let watched = |launcher: Launcher| {
        let progress = Arc::clone(&progress);
        launcher.listener(move |event: &Event<'_>| progress.show(event))
    };
    if let (Recipe::Load(load, input), None) = (&mut recipe, launch.restarts) {
        let resolved = watched(in_memory()).retrying(&launch, || load.resolve(app, input, &launch));
        progress.clear();
        if let Err(error) = resolved {
            return Ok(Ending::unlaunched(&error));
        }
    }
    recipe.record(&mut launch)?;
    let job = recipe.job(app, &launch)?;
    let ended = if options.dry_run {
        let launcher = app.repository()?.map_or_else(in_memory, Launcher::new);
        watched(launcher).dry_run(&job, &launch).map(Ending::Rehearsed)
    } else {
        // The launch itself retries a database that cannot be reached, and says so.
        let found = if known.is_some() { Ok(known.take()) } else { app.repository() };
        let is_first = matches!(found, Ok(None)) && recipe.is_built_in();
        *known = found.ok().flatten();
        let repository = known.clone().unwrap_or_else(|| app.database.repository());
        let tried = if is_first { try_out(app, &job, &launch) } else { Ok(()) };
        let launcher = watched(Launcher::new(repository));
        tried.and_then(|()| launcher.launch(&job, &launch)).map(Ending::Ran)
    };
    progress.clear();
    match ended {
        Ok(ending) => Ok(ending),
        Err(LaunchError::Ended(report)) => Ok(Ending::Ran(*report)),
        Err(LaunchError::NotStarted { instance: Some(id), error, .. })
            if ok_if_complete && error.kind == ErrorKind::AlreadyComplete =>
        {
            completed(app, id)
        }
        Err(LaunchError::NotStarted { instance, error, .. }) => {
            // The launch has archived the files that an earlier one left, and the others are new.
            if (instance, error.kind, launch.restarts) == (None, ErrorKind::AlreadyComplete, None)
                && let Recipe::Load(_, input) = &mut recipe
                && input.retain_present()
            {
                return attempt(app, known, options, Plan::run(recipe, launch), ok_if_complete);
            }
            Ok(Ending::Refused(instance, error))
        }
    }
}

fn in_memory() -> Launcher {
    Launcher::new(MemoryRepository::new())
}

/// Keeps a mistyped command from creating a repository, by rehearsing it up to its first record.
fn try_out(app: &App, job: &Job, launch: &Launch) -> Result<(), LaunchError> {
    let stop = StopFlag::default();
    let launch = Launch { stop: Some(stop.clone()), ..launch.clone() };
    let launcher = in_memory().listener(move |_: &Event<'_>| stop.raise());
    let Err(error) = launcher.dry_run(job, &launch) else { return Ok(()) };
    // What it came upon may be the work of a launch that got in first.
    let is_final = matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Refused);
    if is_final && matches!(app.repository(), Ok(None)) { Err(error) } else { Ok(()) }
}

fn completed(app: &App, id: InstanceId) -> Result<Ending> {
    let last = Report::attempts(&app.database.repository(), id)?.pop();
    let mut last = last.expect("a complete instance has an attempt");
    last.steps.clear();
    last.notes.clear();
    Ok(Ending::Complete(last))
}
