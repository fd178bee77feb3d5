//! Deciding what a launch does. The rules are those of [`batch_core::restart`], and this module gives
//! them the facts that only the job's sources and targets know.

use std::sync::Arc;

use batch_core::{
    BatchStatus, Error, InstanceId, JobInstance, Link, LinkKind, Refusal, Remedy, Result, Setting,
    ledger::Destination,
    restart::{self, Admission, InputState, InstanceHistory, Request, VisitAction, flatten},
    store::Undone,
};

use crate::{
    OnChanged,
    commit::overall,
    execute::check_start_limit,
    input, redact,
    scope::{Allowances, ExecutionScope, FinishedSteps, LaunchScope, PlannedVisit, StepScope},
};

/// Decides which execution to claim, given the latest instance, which no process owns.
///
/// `raced` says whether another launch has worked on that instance since this one began. `catch_up`
/// brings the history of an unfinished instance up to date before it is judged.
pub(super) fn decide<'a>(
    launch: &'a LaunchScope<'a>,
    latest: Option<&JobInstance>,
    raced: bool,
    catch_up: impl FnOnce(&LaunchScope<'_>, &mut Arc<InstanceHistory>) -> Result<Option<Error>>,
) -> Result<ExecutionScope<'a>> {
    check_meant_instance(launch, latest)?;
    let Some(instance) = latest else { return first_revision(launch) };
    let mut history = launch.store.history_of(instance)?;
    let unfenced = if instance.is_unfinished() || instance.status.is_open() {
        catch_up(launch, &mut history)?
    } else {
        None
    };
    let mut execution = ExecutionScope::of_instance(launch, &history)?;
    let reason = launch.options.correct.as_deref().map(|reason| launch.parameters.redact(reason));
    let undone = launch.store.call(|history| Undone::of(history, instance.id))?;
    let mut request = request(launch, instance, reason.as_deref(), raced);
    // What was undone is as good as never run, and an undo that was given up has changed nothing.
    let is_void = undone.covers(&history.visits)
        || (launch.options.undoes.is_some() && instance.status == BatchStatus::Abandoned);
    request.again |= is_void && !raced && launch.options.restarts.is_none();
    let admission = restart::admit(instance, &request, || match instance.status {
        BatchStatus::Completed => compare_complete(&execution, &history),
        _ => {
            execution.route = plan_route(&execution, &history)?;
            compare_unfinished(&execution, &history, &request)
        }
    });
    match (admission?, unfenced) {
        (Admission::Revision(_), Some(error)) => Err(error),
        (Admission::Revision(link), None) => next_revision(launch, history, link),
        (Admission::Restart, unfenced) => {
            check_restartable(&execution, &history)?;
            let revised = execution
                .link
                .as_ref()
                .filter(|link| !matches!(link.kind, LinkKind::Replays | LinkKind::Undoes));
            let previous = revised.map_or(Ok(None), |link| launch.store.instance(link.to))?;
            execution.previous =
                previous.map(|previous| launch.store.history_of(&previous)).transpose()?;
            execution.allowances = Allowances::of_restart(&execution, &history)?;
            execution.is_caught_up = unfenced.is_none();
            Ok(execution)
        }
    }
}

/// Combines what the launch asks for with the job's own rules.
fn request<'r>(
    LaunchScope { job, options, .. }: &LaunchScope<'_>,
    instance: &JobInstance,
    correct: Option<&'r str>,
    raced: bool,
) -> Request<'r> {
    let is_complete = instance.status == BatchStatus::Completed;
    // A launch that is meant for one instance does not follow it with a revision unasked.
    let must_ask = is_complete && options.restarts.is_some();
    let again = options.again || (is_complete && !must_ask && job.head.repeatable);
    let rule_of_job = if must_ask { OnChanged::Refuse } else { job.head.on_changed };
    Request {
        correct,
        // Launches that come together run the job once between them.
        again: again && !raced && !options.join,
        on_changed: options.on_changed.unwrap_or(rule_of_job),
    }
}

fn first_revision<'a>(launch: &'a LaunchScope<'a>) -> Result<ExecutionScope<'a>> {
    if launch.options.correct.is_some() {
        let (job, parameters) = (launch.job.name(), launch.parameters.identifying());
        let message = format!("{job} {parameters} has never run");
        let hint =
            format!("there is nothing to correct, so launch it without {}", Setting::Correct);
        return Err(Error::refused(Refusal::WrongState, message).with_hint(hint));
    }
    new_instance(launch, 1, amendment(launch))
}

fn next_revision<'a>(
    launch: &'a LaunchScope<'a>,
    previous: Arc<InstanceHistory>,
    link: Link,
) -> Result<ExecutionScope<'a>> {
    // Each replay or undo links to the instance that it amends, not to the revision before it.
    let link = amendment(launch).filter(|_| link.kind != LinkKind::Corrects).unwrap_or(link);
    let allowances = Allowances::of_revision(launch.options, &previous)?;
    let execution = new_instance(launch, previous.instance.revision + 1, Some(link))?;
    Ok(ExecutionScope { allowances, previous: Some(previous), ..execution })
}

fn new_instance<'a>(
    launch: &'a LaunchScope<'a>,
    revision: u32,
    link: Option<Link>,
) -> Result<ExecutionScope<'a>> {
    if launch.options.from.is_some() {
        let message = "there is no unfinished instance to restart at a step";
        return Err(Error::refused(Refusal::WrongState, message));
    }
    ExecutionScope::new(launch, revision, link)
}

/// The link of a replay or an undo.
fn amendment(LaunchScope { options, .. }: &LaunchScope<'_>) -> Option<Link> {
    let replay = options.replays.map(|to| Link {
        kind: LinkKind::Replays,
        to,
        reason: "its rejects".into(),
    });
    replay.or(options.undoes.clone().map(|(to, reason)| Link {
        kind: LinkKind::Undoes,
        to,
        reason,
    }))
}

fn compare_complete(
    execution: &ExecutionScope<'_>,
    history: &InstanceHistory,
) -> Result<InputState> {
    match input::compare_consumed(execution, history) {
        // The purge has erased a published value that a step needs to find its input.
        Err(Error::Invalid(_)) if history.instance.purged_at.is_some() => Ok(InputState::Same),
        state => state,
    }
}

/// A restart depends only on the inputs that it reads. A correction is due if any input has changed.
fn compare_unfinished(
    execution: &ExecutionScope<'_>,
    history: &InstanceHistory,
    request: &Request<'_>,
) -> Result<InputState> {
    let may_correct = request.on_changed == OnChanged::Correct || request.correct.is_some();
    match input::compare_upcoming(execution)? {
        InputState::Same if may_correct => match input::compare_consumed(execution, history)? {
            changed @ InputState::Changed(_) => Ok(changed),
            _ => Ok(InputState::Same),
        },
        state => Ok(state),
    }
}

fn plan_route<'a>(
    execution: &ExecutionScope<'a>,
    history: &InstanceHistory,
) -> Result<Vec<PlannedVisit<'a>>> {
    let LaunchScope { job, options, .. } = execution.launch;
    let mut route = restart::plan(&job.graph.nodes, history, options.from.as_deref())?;
    start_over_where_needed(
        execution,
        &mut route,
        &mut FinishedSteps::new(&execution.launch.parameters),
    )?;
    // A run that was killed just after its stream ended has failed for whoever read it.
    if let Some(last) = route.last_mut().filter(|last| has_streamed(last) && !last.stop_taken)
        && options.restarts.is_none()
    {
        last.start_over();
    }
    Ok(route)
}

/// Plans a new visit in place of each unfinished one whose target cannot go on from its checkpoint.
fn start_over_where_needed(
    execution: &ExecutionScope<'_>,
    route: &mut [PlannedVisit<'_>],
    finished: &mut FinishedSteps,
) -> Result<()> {
    for planned in route {
        for branch in &mut planned.branches {
            start_over_where_needed(execution, branch, finished)?;
        }
        if planned.action == VisitAction::Resume && planned.is_half_done() {
            let scope = StepScope::new(execution, &planned.node.step, finished);
            let progress =
                redact::revealed(&scope.cx.parameters, &overall(&planned.visit.partitions));
            match scope.retrying(|| scope.step.can_resume(&scope.cx, &progress)) {
                Ok(false) => planned.start_over(),
                // A step that is invalid fails when its turn comes.
                Ok(true) | Err(Error::Invalid(_)) => {}
                Err(error) => return Err(error),
            }
        }
        finished.push((&planned.visit).into());
    }
    Ok(())
}

/// Refuses a launch that is meant for one instance, and has come upon another.
fn check_meant_instance(launch: &LaunchScope<'_>, latest: Option<&JobInstance>) -> Result<()> {
    let is_other = |id: &InstanceId| latest.is_none_or(|latest| latest.id != *id);
    let Some(id) = launch.options.restarts.filter(is_other) else { return Ok(()) };
    let has_same_key = launch.store.instance(id)?.is_some_and(|meant| meant.key == launch.key);
    Err(match latest.filter(|_| has_same_key) {
        Some(JobInstance { id: later, .. }) => {
            let message = format!("instance {id} has a later revision, instance {later}");
            Error::refused(Refusal::WrongState, message)
                .with_hint(format!("run {}", Remedy::Show(*later)))
        }
        None => {
            let (job, parameters) = (launch.job.name(), launch.parameters.identifying());
            Error::invalid(format!("instance {id} is not {job} {parameters}"))
                .with_hint("a restart keeps its job and its identifying parameters")
        }
    })
}

fn check_restartable(execution: &ExecutionScope<'_>, history: &InstanceHistory) -> Result<()> {
    let (LaunchScope { job, options, .. }, id) = (execution.launch, history.instance.id);
    let give_up = format!("run {}, and launch with {}", Remedy::Abandon(id), Setting::Again);
    if job.head.single_attempt {
        let message = format!("instance {id} did not complete, and its job is not restartable");
        return Err(Error::refused(Refusal::NotRestartable, message).with_hint(give_up));
    }
    for planned in flatten(&execution.route).into_iter().filter(|planned| planned.runs()) {
        let writes = planned.action == VisitAction::RunAnew || !planned.visit.has_completion();
        if options.restarts.is_some() && writes && has_streamed(planned) {
            let message =
                format!("instance {id} wrote to standard output, which cannot be restarted");
            return Err(Error::refused(Refusal::NotRestartable, message).with_hint(
                "run the original command again, which sends the whole output from its start",
            ));
        }
        check_start_limit(&planned.node.step, history, &planned.visit.place)
            .map_err(|error| error.with_hint(&give_up))?;
    }
    Ok(())
}

/// Whether the visit has begun to write to standard output.
fn has_streamed(planned: &PlannedVisit<'_>) -> bool {
    let mut destination = planned.manifest.iter().flat_map(|stored| &stored.manifest.destination);
    destination.any(Destination::is_standard_output)
}
