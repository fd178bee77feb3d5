//! Pinning inputs, and comparing them with what an instance pinned before.

use std::collections::BTreeSet;

use batch_core::{
    BatchStatus, Context, Error, Refusal, Result, Visit,
    connector::{Comparison, Input, Pinned, Requirements, TargetState},
    ledger::{Destination, Manifest, Options, StoredManifest},
    store::DroppedTable,
};

use super::{
    Action, Past, Planned, Scope, Session,
    admission::{Found, changed},
    flatten,
};
use crate::{Step, chunk::Pipeline, run::Trail};

/// Marks a manifest whose records go to a table without a key. The manifest's own key does not tell,
/// since a source may have one that its target lacks, or the other way round.
const KEYLESS: &str = "target.keyless";

pub(crate) fn is_keyless(manifest: &Manifest) -> bool {
    manifest.detail.iter().any(|(name, _)| name == KEYLESS)
}

/// Marks a manifest whose files are archived once its instance has completed.
const TO_ARCHIVE: &str = "source.to_archive";

pub(super) fn is_to_be_archived(manifest: &Manifest) -> bool {
    manifest.detail.iter().any(|(name, _)| name == TO_ARCHIVE)
}

/// What a step asks of its input.
struct Asked {
    requirements: Requirements,
    /// All that are pinned.
    options: Options,
    keyless: bool,
}

fn asked(step: &Step, input: &dyn Input, cx: &Context) -> Result<Asked> {
    let wanted = step.pipeline().map(|pipeline| pipeline.requirements(cx)).transpose()?;
    let (mut requirements, keyless) = wanted.unwrap_or_default();
    requirements.source_order |=
        step.partitioner.as_ref().is_some_and(|own| own.wants_source_order());
    let mut options = input.options(cx)?;
    options.extend(requirements.options.clone());
    options.values_mut().for_each(|value| *value = cx.parameters.redact(value));
    Ok(Asked { requirements, options, keyless })
}

/// Pins an input, and lets the target judge it. Gives nothing if it is optional and missing.
pub(crate) fn pin(step: &Step, input: &dyn Input, cx: &Context) -> Result<Option<Pinned>> {
    pin_checked(step, input, cx, |_| Ok(()))
}

/// Like [`pin`], with a `check` that comes before the target's.
pub(super) fn pin_checked(
    step: &Step,
    input: &dyn Input,
    cx: &Context,
    check: impl FnOnce(&Pinned) -> Result<()>,
) -> Result<Option<Pinned>> {
    let Asked { requirements, options, keyless } = asked(step, input, cx)?;
    let dropped = dropped_table(step, cx, &requirements)?;
    let Some(mut pinned) = input.pin(cx, &requirements)? else { return Ok(None) };
    pinned.manifest.options = options;
    pinned.manifest.destination = requirements.destination;
    pinned.manifest.detail.merge(requirements.detail);
    dropped.map_or(Ok(()), |dropped| dropped.store(&mut pinned.manifest.detail))?;
    if keyless {
        pinned.manifest.detail.put(KEYLESS, true)?;
    }
    if input.may_need_release() && !pinned.manifest.parts.is_empty() {
        pinned.manifest.detail.put(TO_ARCHIVE, true)?;
    }
    check(&pinned)?;
    step.pipeline().map_or(Ok(()), |pipeline| pipeline.review(cx, &pinned))?;
    Ok(Some(pinned))
}

fn dropped_table(
    step: &Step,
    cx: &Context,
    requirements: &Requirements,
) -> Result<Option<DroppedTable>> {
    let (Some(pipeline), Some(destination), Some(state)) =
        (step.pipeline(), &requirements.destination, requirements.table_state)
    else {
        return Ok(None);
    };
    let dropped = DroppedTable::find(&*cx.history, destination, state)?;
    if dropped.is_none() || state != TargetState::Missing {
        return Ok(dropped);
    }
    // Another load may have created the table and committed to it since `requirements` was asked.
    match pipeline.state(cx)? {
        TargetState::Missing => Ok(dropped),
        state => DroppedTable::find(&*cx.history, destination, state),
    }
}

/// The state of the table that a load wrote to. It is missing even if another has taken its name.
fn state_of_table(
    pipeline: &dyn Pipeline,
    cx: &Context,
    load: &StoredManifest,
) -> Result<TargetState> {
    let state = pipeline.state(cx)?;
    let dropped = match &load.manifest.destination {
        Some(table @ Destination::Table { .. }) if state != TargetState::Missing => {
            DroppedTable::find(&*cx.history, table, state)?
        }
        _ => None,
    };
    Ok(if dropped.is_some_and(|it| it.had(load.id)) { TargetState::Missing } else { state })
}

fn compare_options(step: &Step, input: &dyn Input, cx: &Context, old: &Manifest) -> Result<Found> {
    Ok(found(changed_options(&asked(step, input, cx)?, old)))
}

/// For a manifest that is going to be read, and so converts values for the columns that it saw.
fn compare_reading(step: &Step, input: &dyn Input, cx: &Context, old: &Manifest) -> Result<Found> {
    let asked = asked(step, input, cx)?;
    Ok(found(
        [changed_options(&asked, old), input.altered_columns(old, &asked.requirements)?].concat(),
    ))
}

fn found(differences: Vec<String>) -> Found {
    if differences.is_empty() { Found::Same } else { Found::Changed(differences.join("; ")) }
}

fn changed_options(
    Asked { requirements, options: now, .. }: &Asked,
    old: &Manifest,
) -> Vec<String> {
    let shown = |value: Option<&String>| value.map_or("not set".into(), |text| format!("{text:?}"));
    let names: BTreeSet<_> = now.keys().chain(old.options.keys()).collect();
    let mut differences: Vec<_> = (names.into_iter())
        .map(|name| (name, shown(old.options.get(name)), shown(now.get(name))))
        .filter(|(_, was, is)| was != is)
        .map(|(name, was, is)| format!("the option {name} was {was}, and is now {is}"))
        .collect();
    if let (Some(was @ Destination::Table { name, .. }), Some(is)) =
        (&old.destination, &requirements.destination)
        && was != is
    {
        differences.push(format!("its records went to table {name}, and would now go elsewhere"));
    }
    differences
}

/// Says how this process's input and options differ from those that another has pinned.
pub(super) fn difference(
    step: &Step,
    input: &dyn Input,
    cx: &Context,
    pinned: &Manifest,
) -> Result<Option<String>> {
    Ok(match (compare_reading(step, input, cx, pinned)?, input.compare(cx, pinned)?) {
        (Found::Changed(how), _) | (_, Comparison::Changed(how)) => Some(how),
        (_, Comparison::Gone) => Some(format!("{} is not there", pinned.source)),
        (_, Comparison::Same) => None,
    })
}

/// Compares the input of a visit that has finished with it, as far as that is meant to last.
fn compare_finished(step: &Step, input: &dyn Input, cx: &Context, old: &Manifest) -> Result<Found> {
    if input.outlives_instance(cx)? {
        match input.compare(cx, old)? {
            Comparison::Same => {}
            Comparison::Gone => return Ok(Found::Same),
            Comparison::Changed(how) => return Ok(Found::Changed(how)),
        }
    }
    match compare_options(step, input, cx, old) {
        // Nothing is going to be written, so it does not matter if the target is no longer fit.
        Err(Error::Invalid(_)) => Ok(Found::Same),
        found => found,
    }
}

/// Compares what a visit is going to read with what it read before, if that must be the same.
fn compare_planned(planned: &Planned<'_>, cx: &Context) -> Result<Found> {
    let step = planned.step();
    let (Some(input), Some(stored), true) = (step.pinned_input(), &planned.manifest, planned.bound)
    else {
        return Ok(Found::Same);
    };
    let old = &stored.manifest;
    let resumed = planned.action == Action::Resume && planned.has_commits();
    if resumed && !planned.is_midway() {
        return compare_finished(step, input, cx, old);
    }
    match input.compare(cx, old)? {
        Comparison::Same => {}
        Comparison::Gone => return Ok(Found::Gone(format!("{} is gone", old.source))),
        Comparison::Changed(how) => return Ok(Found::Changed(how)),
    }
    let rows = planned.visit.totals().accepted();
    if let Some(pipeline) = step.pipeline().filter(|_| resumed && rows > 0) {
        let state = match state_of_table(pipeline, cx, stored)? {
            TargetState::Intact => None,
            TargetState::Empty => Some("empty"),
            TargetState::Missing => Some("gone"),
        };
        if let Some(state) = state {
            let (name, id) = (step.name(), planned.visit.instance);
            let message =
                format!("step {name} committed {rows} rows to a table that is now {state}");
            return Err(Error::refused(Refusal::Target, message).with_hint(format!(
                "restore the table, or run `batchctl abandon {id} --reason WHY` and launch with --again"
            )));
        }
    }
    if resumed {
        compare_reading(step, input, cx, old)
    } else {
        compare_options(step, input, cx, old)
    }
}

/// The gate for a visit that was behind other work when the launch began.
pub(crate) fn verify(planned: &Planned<'_>, cx: &Context) -> Result<()> {
    match compare_planned(planned, cx)? {
        Found::Changed(how) | Found::Gone(how) => Err(changed(&how)),
        Found::Same | Found::Arrived | Found::Dropped | Found::Emptied => Ok(()),
    }
}

/// The last completed visit of a step that has an input.
pub(super) struct Consumed<'a> {
    pub(super) step: &'a Step,
    pub(super) input: &'a dyn Input,
    pub(super) cx: Context,
    /// None if it ended on `NO INPUT`.
    pub(super) manifest: Option<&'a StoredManifest>,
}

impl Session<'_> {
    /// How the inputs stand that a restart is going to read first.
    pub(super) fn look_ahead(&self, scope: &Scope, route: &[Planned<'_>]) -> Result<Found> {
        let mut trail = Trail::default();
        for planned in flatten(route) {
            if planned.action != Action::Keep && !planned.behind {
                let cx = self.context(scope, planned.step(), &trail);
                match self.attempt(planned.step(), || compare_planned(planned, &cx))? {
                    Found::Same => {}
                    found => return Ok(found),
                }
            }
            trail.push((&planned.visit).into());
        }
        Ok(Found::Same)
    }

    /// How the inputs and tables of the completed steps stand.
    pub(super) fn look_back(&self, scope: &Scope, past: &Past) -> Result<Found> {
        let (mut arrived, mut tables) = (false, Vec::new());
        for Consumed { step, input, cx, manifest } in self.consumed(scope, past) {
            let Some(stored @ StoredManifest { manifest, .. }) = manifest else {
                arrived |= self.attempt(step, || input.is_present(&cx))?;
                continue;
            };
            match self.attempt(step, || compare_finished(step, input, &cx, manifest))? {
                Found::Same => {}
                found => return Ok(found),
            }
            if let (Some(pipeline), Some(Destination::Table { .. })) =
                (step.pipeline(), &manifest.destination)
            {
                // Another job may drop and create its table in every run.
                tables.push(self.attempt(step, || match self.job.head.each_file_once {
                    true => state_of_table(pipeline, &cx, stored),
                    false => pipeline.state(&cx),
                })?);
            }
        }
        // One table of several may be a scratch table that the job itself drops.
        let are_all = |state| !tables.is_empty() && tables.iter().all(|own| *own == state);
        Ok(if arrived {
            Found::Arrived
        } else if are_all(TargetState::Missing) {
            Found::Dropped
        } else if are_all(TargetState::Empty) {
            Found::Emptied
        } else {
            Found::Same
        })
    }

    pub(super) fn consumed<'p>(&'p self, scope: &Scope, past: &'p Past) -> Vec<Consumed<'p>> {
        let trail = Trail::of(past.route());
        let consumed = |step: &'p Step| {
            let input = step.pinned_input()?;
            let completed = |visit: &&Visit| visit.status == BatchStatus::Completed;
            let visit = past.route().filter(completed).rfind(|visit| visit.name == step.name)?;
            let ran = visit.partitions.iter().any(|progress| progress.seq > 0);
            let manifest = visit.manifest_in(&past.manifests).filter(|_| ran);
            Some(Consumed { step, input, cx: self.context(scope, step, &trail), manifest })
        };
        self.job.steps().into_iter().filter_map(consumed).collect()
    }
}
