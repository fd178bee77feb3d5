//! Pinning an input for the step that reads it.

use batch_core::{
    Result,
    connector::{Input, Pinned, Requirements, TargetState},
    ledger::{ManifestFlag, Options},
    store::DroppedTable,
};

use crate::scope::StepScope;

/// Pins an input, and lets the target review it. Returns nothing if it is optional and missing.
pub(crate) fn pin(scope: &StepScope<'_>, input: &dyn Input) -> Result<Option<Pinned>> {
    pin_checked(scope, input, |_| Ok(()))
}

/// Like [`pin`], with a `check` that comes before the target's review.
pub(super) fn pin_checked(
    scope: &StepScope<'_>,
    input: &dyn Input,
    check: impl FnOnce(&Pinned) -> Result<()>,
) -> Result<Option<Pinned>> {
    let StepScope { step, cx, .. } = scope;
    let (requirements, is_keyless) = requirements(scope)?;
    let options = pinned_options(scope, input, &requirements)?;
    let dropped = dropped_table(scope, &requirements)?;
    let pinned = match pin_into_draft(scope)? {
        None => input.pin(cx, &requirements)?,
        written => written,
    };
    let Some(mut pinned) = pinned else { return Ok(None) };
    let manifest = &mut pinned.manifest;
    manifest.options = options;
    manifest.destination = requirements.destination;
    manifest.detail.merge(requirements.detail);
    dropped.map_or(Ok(()), |dropped| dropped.store(&mut manifest.detail))?;
    if is_keyless {
        manifest.set(ManifestFlag::Keyless);
    }
    if input.may_need_release() && !manifest.parts.is_empty() {
        manifest.set(ManifestFlag::ToArchive);
    }
    check(&pinned)?;
    step.pipeline().map_or(Ok(()), |pipeline| pipeline.review(cx, &pinned))?;
    Ok(Some(pinned))
}

/// Writes the step's output while its input is pinned, if nothing asks for it to be written in chunks.
fn pin_into_draft(StepScope { launch, step, cx, .. }: &StepScope<'_>) -> Result<Option<Pinned>> {
    let has_chunks =
        launch.options.chunk_size.or(step.chunk_size).is_some() || step.partitioner.is_some();
    let pipeline = step.pipeline().filter(|_| !has_chunks && !launch.is_dry_run);
    pipeline.map_or(Ok(None), |pipeline| pipeline.pin_into_draft(cx))
}

/// What the step needs from its input, and whether it would add rows to a table without a key.
pub(super) fn requirements(scope: &StepScope<'_>) -> Result<(Requirements, bool)> {
    let StepScope { step, cx, .. } = scope;
    let of_pipeline = step.pipeline().map(|pipeline| pipeline.requirements(cx)).transpose()?;
    let (mut requirements, is_keyless) = of_pipeline.unwrap_or_default();
    requirements.source_order |= step.partitioner.iter().any(|split| split.needs_source_order());
    Ok((requirements, is_keyless))
}

/// The options of source, processors and target that a manifest records.
pub(super) fn pinned_options(
    scope: &StepScope<'_>,
    input: &dyn Input,
    requirements: &Requirements,
) -> Result<Options> {
    let mut options = input.options(&scope.cx)?;
    options.extend(requirements.options.clone());
    options.values_mut().for_each(|value| *value = scope.cx.parameters.redact(value));
    Ok(options)
}

fn dropped_table(
    StepScope { step, cx, .. }: &StepScope<'_>,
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
    // Another load may have created the table and committed to it since the target was asked.
    match pipeline.state(cx)? {
        TargetState::Missing => Ok(dropped),
        state => DroppedTable::find(&*cx.history, destination, state),
    }
}
