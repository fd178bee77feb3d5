//! The pin: one pass that hashes an input, infers and checks its values, and finds its keys.
//!
//! The pass guesses fields, types and spellings from the first block, and that keys ascend. It is made again
//! only if the whole input proves a guess wrong.

#[cfg(feature = "database")]
mod all_keys;
mod examine;
mod framer;
mod plan;
mod rank;
mod read_plan;
mod record;
mod repeats;
mod scan;
mod spooled;
mod workers;

use std::{any::Any, sync::Arc};

#[cfg(feature = "database")]
pub(crate) use all_keys::{
    INCREMENT, SourceKeys, SourceKeysWriter, all_keys, is_increment, needs_all_keys,
};
use batch_core::{
    Context, Result,
    connector::{Findings, Newer, Requirements},
    ledger::{KeyBlock, LeftOutAs, Manifest, Reject},
    store::Stream,
};
use examine::ScanSpec;
use plan::FieldPlanner;
pub(crate) use plan::FieldProfile;
use rank::Ranking;
pub(crate) use read_plan::{Block, Position, ReadPlan, Sequence, block_digest, record_digest};
pub(crate) use record::Record;
pub(crate) use repeats::{ByKey, Repeat};
use scan::Scan;
use spooled::push_reject;

use super::{changed_while_read, describe};
use crate::{
    OnDuplicate, Order, ReadOptions,
    format::{DiscoveryDepth, InputFile, Layout, UnknownField},
    key::{self, BlockWriter},
    schema::{ColumnStats, Schema, Spelling, names},
    spill::{Sorted, Sorter, Spool},
};

/// What a pin leaves for the runner and the reader.
pub(crate) struct PinFindings {
    pub(crate) files: Vec<InputFile>,
    /// Every record by key if the records are sorted, and else the repeats by position.
    pub(crate) ordering: Sorted,
    /// The keys of the whole source, if the input is an increment and they are needed.
    #[cfg(feature = "database")]
    pub(crate) source_keys: Option<SourceKeys>,
    blocks: Vec<Block>,
    keys: Arc<Spool>,
    rejects: Sorted,
    is_sorted: bool,
}

impl PinFindings {
    /// The findings, if this module made them.
    pub(crate) fn of(findings: &dyn Findings) -> Option<&Self> {
        (findings as &dyn Any).downcast_ref()
    }
}

impl Findings for PinFindings {
    fn key_blocks(&self) -> Stream<'_, KeyBlock> {
        key::spool::blocks(&self.keys)
    }

    fn file_starts(&self) -> Vec<u64> {
        let by_file = self.blocks.chunk_by(|a, b| a.part == b.part).filter(|_| !self.is_sorted);
        let starts = by_file.scan(0, |next, blocks| {
            let records: u64 = blocks.iter().map(|block| u64::from(block.records)).sum();
            Some(std::mem::replace(next, *next + records))
        });
        starts.collect()
    }

    fn empty_files(&self) -> Vec<usize> {
        let filled = self.blocks.iter().filter(|block| block.records > 0);
        let filled: std::collections::HashSet<_> = filled.map(|block| block.part).collect();
        (0..self.files.len()).filter(|part| !filled.contains(part)).collect()
    }

    fn rejected(&self) -> u64 {
        self.rejects.entries
    }

    fn rejects(&self) -> Stream<'_, Reject> {
        spooled::rejects(&self.rejects, &self.files, &self.blocks)
    }
}

/// Pins `files` as one input. Spellings that they leave open are taken from `precedent`.
pub(crate) fn pin(
    cx: &Context,
    files: Vec<InputFile>,
    options: &ReadOptions,
    requirements: &Requirements,
    precedent: Option<&Schema>,
) -> Result<(Manifest, PinFindings)> {
    let attempt = |depth| {
        let planner = FieldPlanner::new(&files, options, requirements, precedent, depth)?;
        pin_by(cx, files.clone(), &planner, options, requirements)
    };
    let is_guessed = |file| Layout::is_guessed(file, &options.file);
    match attempt(DiscoveryDepth::Start) {
        Err(error) if UnknownField::caused(&error) && files.iter().any(is_guessed) => {
            attempt(DiscoveryDepth::Whole)
        }
        pinned => pinned,
    }
}

fn pin_by(
    cx: &Context,
    files: Vec<InputFile>,
    planner: &FieldPlanner,
    options: &ReadOptions,
    requirements: &Requirements,
) -> Result<(Manifest, PinFindings)> {
    let observed = planner.observed();
    let may_sort =
        options.order == Order::Key && !requirements.source_order && !requirements.key.is_empty();
    let unordered = if may_sort { Sequence::Sorted } else { Sequence::StreamedWithRepeats };
    let blind = planner.settle(&vec![ColumnStats::default(); observed.len()]).0;
    let (on_duplicate, newer) = duplicate_policy(&blind, options, requirements);
    let ranking = newer.as_ref().and_then(|field| Ranking::new(&blind, field, on_duplicate));
    let base = ScanSpec {
        schema: &blind,
        parts: &planner.parts,
        observed: &observed,
        declared: &planner.declared,
        sequence: Sequence::Streamed,
        must_ascend: !planner.is_key_implied,
        ranking,
    };
    let (mut schema, mut sequence) =
        (planner.settle(&scan::trial(cx, &files, &base)?).0, Sequence::Streamed);
    let (mut scan, mut notes) = loop {
        let Some(scan) = scan::scan(cx, &files, &ScanSpec { schema: &schema, sequence, ..base })?
        else {
            sequence = unordered;
            continue;
        };
        let (settled, notes) = planner.settle(&scan.field_stats);
        let guessed = std::mem::replace(&mut schema, settled);
        let ranked = ranking.filter(|_| sequence != Sequence::Streamed).map(|it| it.field);
        let mut readings = guessed.readings.iter().zip(&schema.readings).enumerate();
        if readings.all(|(field, (guess, truth))| {
            guess == truth || !(truth.can_fail() || ranked == Some(field))
        }) {
            break (scan, notes);
        }
    };
    if on_duplicate != options.on_duplicate && sequence != Sequence::Streamed {
        notes.push("a repeated key is a reject, since the value for newer is computed".to_owned());
    }
    if scan.blank_rows > 0 {
        notes.push(format!("empty rows passed over: {}", scan.blank_rows));
    }
    if scan.records > read_plan::FEW_RECORDS {
        scan.blocks.iter_mut().for_each(|block| block.each.clear());
    }
    let profiles = planner.profile(&schema, &scan.field_stats, &mut notes);
    let profiles = profiles.map_err(|error| error.at(&files[0].path))?;
    let mut parts = planner.parts.clone();
    parts.iter_mut().zip(&scan.digests).for_each(|(part, digest)| part.bytes = digest.bytes);
    for (part, rows) in parts.iter_mut().zip(std::mem::take(&mut scan.set_aside)) {
        if !rows.is_empty() {
            Arc::make_mut(&mut part.layout).set_aside = rows;
        }
    }
    planner.drop_void(&scan.field_stats, &mut schema, &mut parts);
    let blocks = std::mem::take(&mut scan.blocks);
    let plan = ReadPlan { schema, parts, blocks, sequence, on_duplicate, newer };
    let left_out = plan.left_out(options.file.lead.is_some());
    let footers = left_out.iter().filter(|run| run.reason == LeftOutAs::Footer);
    if let lines @ 1.. = footers.map(|run| run.lines).sum::<u64>() {
        notes.push(format!("footer lines left out: {lines}"));
    }
    let schema = &plan.schema;
    let mut manifest = Manifest {
        left_out,
        records: scan.records,
        fields: schema.fields(),
        key: schema.key.iter().map(|field| schema.readings[*field].name.clone()).collect(),
        notes,
        key_form: schema.key_form(),
        ..describe(&files, &scan.digests)
    };
    manifest.detail.put(ReadPlan::STORED_AS, &plan)?;
    manifest.detail.put(FieldProfile::STORED_AS, profiles)?;
    if requirements.key.is_empty() && requirements.table_state.is_some() {
        for (part, file) in manifest.parts.iter_mut().zip(&files) {
            part.content_sha256 = crate::format::content_digest(&file.original(), &options.file)?;
        }
    }
    let findings = PinFindings {
        ordering: settle_repeats(cx, &files, &plan, &mut scan)?,
        files,
        #[cfg(feature = "database")]
        source_keys: None,
        blocks: plan.blocks,
        keys: Arc::new(scan.keys),
        rejects: scan.rejects,
        is_sorted: sequence == Sequence::Sorted,
    };
    Ok((manifest, findings))
}

/// What becomes of a repeated key, and the field by which its newest record is chosen, if any.
fn duplicate_policy(
    schema: &Schema,
    options: &ReadOptions,
    requirements: &Requirements,
) -> (OnDuplicate, Option<String>) {
    let fields: Vec<_> = schema.readings.iter().map(|reading| reading.name.as_str()).collect();
    match (options.on_duplicate, &requirements.newer) {
        (policy @ OnDuplicate::Reject, _) | (policy, None) => (policy, None),
        // Choosing by position might drop the newest record.
        (_, Some(Newer::Computed)) => (OnDuplicate::Reject, None),
        (policy, Some(Newer::Field(name))) => names::find("newer", name, &fields)
            .map_or((OnDuplicate::Reject, None), |at| (policy, Some(fields[at].to_owned()))),
    }
}

/// Sorts a pinned input again, for a restart. Gives what [`PinFindings::ordering`] held.
pub(crate) fn sort_again(cx: &Context, files: &[InputFile], plan: &ReadPlan) -> Result<Sorted> {
    if plan.sequence == Sequence::Streamed {
        return Ok(Sorted::default());
    }
    let spec = ScanSpec {
        schema: &plan.schema,
        parts: &plan.parts,
        observed: &vec![None; plan.schema.readings.len()],
        declared: &Spelling::default(),
        sequence: plan.sequence,
        must_ascend: false,
        ranking: plan.ranking(),
    };
    let mut scan = scan::scan(cx, files, &spec)?.expect("only a streamed pass gives up");
    let differs = |at: &usize| {
        scan.blocks.get(*at).map(|block| &block.digest)
            != plan.blocks.get(*at).map(|block| &block.digest)
    };
    if let Some(at) = (0..=plan.blocks.len()).find(differs) {
        let block = &plan.blocks[at.min(plan.blocks.len() - 1)];
        return Err(changed_while_read(&files[block.part].path, block.first_line));
    }
    if plan.sequence == Sequence::Sorted {
        Ok(scan.sorted)
    } else {
        settle_repeats(cx, files, plan, &mut scan)
    }
}

/// Goes through the sorted records once, for the repeated keys and the keys in their final order.
/// Adds those to `scan`, and gives [`PinFindings::ordering`].
fn settle_repeats(
    cx: &Context,
    files: &[InputFile],
    plan: &ReadPlan,
    scan: &mut Scan,
) -> Result<Sorted> {
    let is_sorted = plan.sequence == Sequence::Sorted;
    let mut records = ByKey::new(&scan.sorted, files, plan)?;
    let (mut rejects, mut repeats) = (Sorter::new(&cx.work_dir), Sorter::new(&cx.work_dir));
    let mut keys = BlockWriter::default();
    let file_of = |block: &Block| if files.len() > 1 { key::in_part(block.part) } else { 0 };
    let file_bits: Vec<_> = plan.blocks.iter().map(file_of).collect();
    while let Some(record) = records.next()? {
        let (key, position, line) = (record.key, record.position, record.line);
        if is_sorted && keys.push(key, line + file_bits[position.block as usize]) {
            cx.stop.check()?;
            keys.take()?
                .iter()
                .try_for_each(|block| key::spool::push_block(&mut scan.keys, block))?;
        }
        if let Some(repeat) = record.repeat.as_ref().filter(|_| !is_sorted) {
            repeats.push(&position.to_bytes(), &[repeat.as_bytes()])?;
        }
        if let Some(Repeat::Rejected(reason)) = &record.repeat {
            let form = plan.parts[plan.blocks[position.block as usize].part].layout.form;
            push_reject(&mut rejects, position, line, key, reason, &form.shown(record.raw()?))?;
        }
    }
    keys.take()?.iter().try_for_each(|block| key::spool::push_block(&mut scan.keys, block))?;
    scan.rejects.absorb(rejects.finish()?);
    if is_sorted { Ok(scan.sorted.clone()) } else { repeats.finish() }
}
