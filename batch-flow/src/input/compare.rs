//! Comparing inputs, options and tables with what an instance has pinned.

use std::collections::BTreeSet;

use batch_core::{
    BatchStatus, Error, Refusal, Remedy, Result, Setting, Visit,
    connector::{Comparison, Input, Requirements, TargetState},
    ledger::{Destination, Manifest, StoredManifest},
    restart::{InputState, InstanceHistory, flatten, input_changed},
    store::DroppedTable,
};

use super::pin::{pinned_options, requirements};
use crate::scope::{ExecutionScope, FinishedSteps, PlannedVisit, StepScope};

/// Compares the inputs that a restart reads first. Those that follow other work are [verified](verify)
/// when their step starts.
pub(crate) fn compare_upcoming(execution: &ExecutionScope<'_>) -> Result<InputState> {
    let mut finished = FinishedSteps::new(&execution.launch.parameters);
    for planned in flatten(&execution.route) {
        if planned.runs() && !planned.follows_other_work {
            let scope = StepScope::new(execution, &planned.node.step, &finished);
            match scope.retrying(|| compare_planned(&scope, planned))? {
                InputState::Same => {}
                state => return Ok(state),
            }
        }
        finished.push((&planned.visit).into());
    }
    Ok(InputState::Same)
}

/// Fails if the input of a planned visit must be the same as before, and is not.
pub(crate) fn verify(scope: &StepScope<'_>, planned: &PlannedVisit<'_>) -> Result<()> {
    match scope.retrying(|| compare_planned(scope, planned))? {
        InputState::Changed(how) | InputState::Gone(how) => Err(input_changed(&how)),
        InputState::Same
        | InputState::Arrived
        | InputState::TablesDropped
        | InputState::TablesEmptied => Ok(()),
    }
}

/// Compares the inputs and tables of an instance's completed steps.
pub(crate) fn compare_consumed(
    execution: &ExecutionScope<'_>,
    history: &InstanceHistory,
) -> Result<InputState> {
    let (mut arrived, mut tables) = (false, Vec::new());
    for (scope, input, stored) in consumed(execution, history) {
        let Some(stored @ StoredManifest { manifest, .. }) = stored else {
            arrived |= scope.retrying(|| input.is_present(&scope.cx))?;
            continue;
        };
        match scope.retrying(|| compare_finished(&scope, input, manifest))? {
            InputState::Same => {}
            state => return Ok(state),
        }
        if let (Some(pipeline), Some(Destination::Table { .. })) =
            (scope.step.pipeline(), &manifest.destination)
        {
            // Another job may drop and create its table in every run.
            tables.push(scope.retrying(|| match scope.launch.job.head.each_file_once {
                true => state_of_table(&scope, stored),
                false => pipeline.state(&scope.cx),
            })?);
        }
    }
    // One table of several may be a scratch table that the job itself drops.
    let are_all = |state| !tables.is_empty() && tables.iter().all(|table| *table == state);
    Ok(if arrived {
        InputState::Arrived
    } else if are_all(TargetState::Missing) {
        InputState::TablesDropped
    } else if are_all(TargetState::Empty) {
        InputState::TablesEmptied
    } else {
        InputState::Same
    })
}

/// Each step that has an input and has completed, with the manifest of its last completed visit. A visit
/// that ended on `NO INPUT` has no manifest.
pub(super) fn consumed<'a>(
    execution: &'a ExecutionScope<'a>,
    history: &'a InstanceHistory,
) -> impl Iterator<Item = (StepScope<'a>, &'a dyn Input, Option<&'a StoredManifest>)> {
    let finished = FinishedSteps::of(&execution.launch.parameters, history.route());
    execution.launch.job.steps().into_iter().filter_map(move |step| {
        let input = step.pinned_input()?;
        let completed = |visit: &&Visit| visit.status == BatchStatus::Completed;
        let visit = history.route().filter(completed).rfind(|visit| visit.name == step.name)?;
        let manifest = visit.manifest_in(&history.manifests).filter(|_| visit.has_commits());
        Some((StepScope::new(execution, step, &finished), input, manifest))
    })
}

/// Says how this process's input and options differ from those that another process has pinned.
pub(crate) fn difference(scope: &StepScope<'_>, pinned: &Manifest) -> Result<Option<String>> {
    let input = scope.pipeline().input();
    let settings = compare_options_and_columns(scope, input, pinned)?;
    Ok(match (settings, input.compare(&scope.cx, pinned)?) {
        (InputState::Changed(how), _) | (_, Comparison::Changed(how)) => Some(how),
        (_, Comparison::Gone) => Some(format!("{} is not there", pinned.source)),
        (_, Comparison::Same) => None,
    })
}

/// Whether two pins found the same, apart from the sizes and times of their files.
pub(crate) fn is_same_pin(first: &Manifest, second: &Manifest) -> bool {
    let without_versions = |manifest: &Manifest| {
        let mut manifest = Manifest { version: String::new(), ..manifest.clone() };
        manifest.parts.iter_mut().for_each(|part| part.version.clear());
        manifest
    };
    without_versions(first) == without_versions(second)
}

/// Compares what a visit is going to read with what it read before, if that must be the same.
fn compare_planned(scope: &StepScope<'_>, planned: &PlannedVisit<'_>) -> Result<InputState> {
    let stored = planned.manifest.as_ref().filter(|_| planned.input_must_match);
    let (Some(input), Some(stored)) = (scope.step.pinned_input(), stored) else {
        return Ok(InputState::Same);
    };
    let old = &stored.manifest;
    if planned.resumes_from_checkpoint() && !planned.is_half_done() {
        return compare_finished(scope, input, old);
    }
    match input.compare(&scope.cx, old)? {
        Comparison::Gone => Ok(InputState::Gone(format!("{} is gone", old.source))),
        Comparison::Changed(how) => Ok(InputState::Changed(how)),
        Comparison::Same if planned.resumes_from_checkpoint() => {
            check_rows_are_there(scope, &planned.visit, stored)?;
            compare_options_and_columns(scope, input, old)
        }
        Comparison::Same => compare_options(scope, input, old),
    }
}

/// Compares the input of a visit that has finished with it, as far as that input is meant to last.
fn compare_finished(
    scope: &StepScope<'_>,
    input: &dyn Input,
    old: &Manifest,
) -> Result<InputState> {
    if input.outlives_instance(&scope.cx)? {
        match input.compare(&scope.cx, old)? {
            Comparison::Same => {}
            Comparison::Gone => return Ok(InputState::Same),
            Comparison::Changed(how) => return Ok(InputState::Changed(how)),
        }
    }
    match compare_options(scope, input, old) {
        // Nothing is going to be written, so it does not matter if the target is no longer fit.
        Err(Error::Invalid(_)) => Ok(InputState::Same),
        state => state,
    }
}

/// Refuses to resume a visit whose table has lost the rows that it committed.
fn check_rows_are_there(scope: &StepScope<'_>, visit: &Visit, load: &StoredManifest) -> Result<()> {
    let rows = visit.totals().accepted();
    if rows == 0 || scope.step.pipeline().is_none() {
        return Ok(());
    }
    let state = match state_of_table(scope, load)? {
        TargetState::Intact => return Ok(()),
        TargetState::Empty => "empty",
        TargetState::Missing => "gone",
    };
    let message =
        format!("step {} committed {rows} rows to a table that is now {state}", visit.name);
    let (abandon, again) = (Remedy::Abandon(visit.instance), Setting::Again);
    let hint = format!("restore the table, or run {abandon} and launch with {again}");
    Err(Error::refused(Refusal::Target, message).with_hint(hint))
}

/// The state of the table that a load wrote to. It is missing even if another has taken its name.
fn state_of_table(scope: &StepScope<'_>, load: &StoredManifest) -> Result<TargetState> {
    let state = scope.pipeline().state(&scope.cx)?;
    let dropped = match &load.manifest.destination {
        Some(table @ Destination::Table { .. }) if state != TargetState::Missing => {
            DroppedTable::find(&*scope.cx.history, table, state)?
        }
        _ => None,
    };
    Ok(if dropped.is_some_and(|table| table.had(load.id)) { TargetState::Missing } else { state })
}

fn compare_options(scope: &StepScope<'_>, input: &dyn Input, old: &Manifest) -> Result<InputState> {
    changed_options(scope, input, &requirements(scope)?.0, old).map(state_of)
}

/// For a manifest that is going to be read, and so converts values for the columns that it saw.
fn compare_options_and_columns(
    scope: &StepScope<'_>,
    input: &dyn Input,
    old: &Manifest,
) -> Result<InputState> {
    let (requirements, _) = requirements(scope)?;
    let options = changed_options(scope, input, &requirements, old)?;
    Ok(state_of([options, input.altered_columns(old, &requirements)?].concat()))
}

fn state_of(changes: Vec<String>) -> InputState {
    if changes.is_empty() { InputState::Same } else { InputState::Changed(changes.join("; ")) }
}

fn changed_options(
    scope: &StepScope<'_>,
    input: &dyn Input,
    requirements: &Requirements,
    old: &Manifest,
) -> Result<Vec<String>> {
    let now = pinned_options(scope, input, requirements)?;
    let shown = |value: Option<&String>| value.map_or("not set".into(), |text| format!("{text:?}"));
    let names: BTreeSet<_> = now.keys().chain(old.options.keys()).collect();
    let mut changes: Vec<_> = (names.into_iter())
        .map(|name| (name, shown(old.options.get(name)), shown(now.get(name))))
        .filter(|(_, was, is)| was != is)
        .map(|(name, was, is)| format!("the option {name} was {was}, and is now {is}"))
        .collect();
    if let (Some(was @ Destination::Table { name, .. }), Some(is)) =
        (&old.destination, &requirements.destination)
        && was != is
    {
        changes.push(format!("its records went to table {name}, and would now go elsewhere"));
    }
    Ok(changes)
}
