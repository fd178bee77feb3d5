//! The pin: one pass that hashes an input, infers and checks its values, and finds its keys.
//!
//! The pass guesses fields, types and spellings from the first block, and that keys ascend. It is made again
//! only if the whole input proves a guess wrong.

#[cfg(feature = "database")]
mod all_keys;
mod examine;
mod framer;
mod key_spool;
mod plan;
mod rank;
mod read_plan;
mod record;
mod rejects;
mod repeats;
mod scan;
mod workers;

use std::{any::Any, sync::Arc};

#[cfg(feature = "database")]
pub(crate) use all_keys::{
    INCREMENT, SourceKeys, SourceKeysWriter, all_keys, is_increment, needs_all_keys,
};
use batch_core::{
    Context, Result,
    connector::{Findings, Newer, Pinned, Requirements},
    ledger::{KeyBlock, LeftOutAs, Manifest, Reject},
    store::Stream,
};
use examine::Brief;
pub(crate) use plan::FieldProfile;
use plan::Plan;
use rank::Ranking;
pub(crate) use read_plan::{Block, Position, ReadPlan, Sequence, block_digest, record_digest};
pub(crate) use record::Record;
use rejects::Rejects;
pub(crate) use rejects::Spot;
pub(crate) use repeats::{ByKey, Repeat};
use scan::Scan;

use super::{changed_while_read, describe};
use crate::{
    OnDuplicate, Order, ReadOptions,
    format::{InputFile, Layout, Look, UnknownField},
    key::{self, BlockWriter},
    schema::{ColumnStats, Schema, Spelling, names},
    spill::{Sorted, Sorter, Spool},
};

/// What a pin leaves for the runner and the reader.
pub(crate) struct Found {
    pub(crate) pieces: Vec<InputFile>,
    /// Every record by key if the records are sorted, and else the repeats by position.
    pub(crate) ordering: Sorted,
    /// The keys of the whole source, if the input is an increment and they are needed.
    #[cfg(feature = "database")]
    pub(crate) source_keys: Option<SourceKeys>,
    paths: Vec<String>,
    blocks: Vec<Block>,
    keys: Arc<Spool>,
    rejects: Sorted,
    rejected: u64,
    is_sorted: bool,
}

impl Found {
    /// The findings, if this module made them.
    pub(crate) fn of(findings: &dyn Findings) -> Option<&Self> {
        (findings as &dyn Any).downcast_ref()
    }
}

impl Findings for Found {
    fn key_blocks(&self) -> Stream<'_, KeyBlock> {
        key_spool::blocks(&self.keys)
    }

    fn file_starts(&self) -> Vec<u64> {
        let files = self.blocks.chunk_by(|a, b| a.part == b.part).filter(|_| !self.is_sorted);
        let starts = files.scan(0, |next, blocks| {
            let records: u64 = blocks.iter().map(|block| u64::from(block.records)).sum();
            Some(std::mem::replace(next, *next + records))
        });
        starts.collect()
    }

    fn empty_files(&self) -> Vec<usize> {
        let filled = self.blocks.iter().filter(|block| block.records > 0);
        let filled: std::collections::HashSet<_> = filled.map(|block| block.part).collect();
        (0..self.paths.len()).filter(|part| !filled.contains(part)).collect()
    }

    fn rejected(&self) -> u64 {
        self.rejected
    }

    fn rejects(&self) -> Stream<'_, Reject> {
        rejects::stream(&self.rejects, &self.paths, &self.blocks)
    }
}

/// Pins `pieces` as one input. Spellings that they leave open are taken from `precedent`.
pub(crate) fn pin(
    cx: &Context,
    pieces: Vec<InputFile>,
    options: &ReadOptions,
    requirements: &Requirements,
    precedent: Option<&Schema>,
) -> Result<Pinned> {
    let attempt = |look| {
        let plan = Plan::new(&pieces, options, requirements, precedent, look)?;
        pin_by(cx, pieces.clone(), &plan, options, requirements)
    };
    let is_guessed = |piece| Layout::is_guessed(piece, &options.file);
    match attempt(Look::Glance) {
        Err(error) if UnknownField::caused(&error) && pieces.iter().any(is_guessed) => {
            attempt(Look::Whole)
        }
        pinned => pinned,
    }
}

fn pin_by(
    cx: &Context,
    pieces: Vec<InputFile>,
    plan: &Plan,
    options: &ReadOptions,
    requirements: &Requirements,
) -> Result<Pinned> {
    let (surveyed, blank_surveys) = (plan.surveyed(), plan.blank_surveys());
    let unordered = match options.order {
        Order::Key if !requirements.source_order && !requirements.key.is_empty() => {
            Sequence::Sorted
        }
        Order::Key | Order::Source => Sequence::StreamedWithRepeats,
    };
    let blind = plan.settle(&blank_surveys).0;
    let (on_duplicate, newer) = duplicate_policy(&blind, options, requirements);
    let ranking = newer.as_ref().and_then(|field| Ranking::new(&blind, field, on_duplicate));
    let base = Brief {
        schema: &blind,
        parts: &plan.parts,
        surveyed: &surveyed,
        blank_surveys: &blank_surveys,
        declared: &plan.declared,
        sequence: Sequence::Streamed,
        must_ascend: plan.may_repeat_keys(),
        ranking,
    };
    let (mut schema, mut sequence) =
        (plan.settle(&scan::trial(cx, &pieces, &base)?).0, Sequence::Streamed);
    let (mut scan, mut notes) = loop {
        let Some(scan) = scan::scan(cx, &pieces, &Brief { schema: &schema, sequence, ..base })?
        else {
            sequence = unordered;
            continue;
        };
        let (settled, notes) = plan.settle(&scan.surveys);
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
    let profiles =
        plan.profile(&schema, &scan.surveys, &mut notes).map_err(|it| it.at(&pieces[0].path))?;
    let mut parts = plan.parts.clone();
    parts.iter_mut().zip(&scan.digests).for_each(|(part, digest)| part.bytes = digest.bytes);
    for (part, rows) in parts.iter_mut().zip(std::mem::take(&mut scan.set_aside)) {
        if !rows.is_empty() {
            Arc::make_mut(&mut part.layout).set_aside = rows;
        }
    }
    plan.drop_void(&scan.surveys, &mut schema, &mut parts);
    let detail =
        ReadPlan { schema, parts, blocks: scan.blocks.clone(), sequence, on_duplicate, newer };
    let left_out = detail.left_out(options.file.lead.is_some());
    let footers = left_out.iter().filter(|run| run.reason == LeftOutAs::Footer);
    if let lines @ 1.. = footers.map(|run| run.lines).sum::<u64>() {
        notes.push(format!("footer lines left out: {lines}"));
    }
    let schema = &detail.schema;
    let mut manifest = Manifest {
        left_out,
        records: scan.records,
        fields: schema.fields(),
        key: schema.key.iter().map(|field| schema.readings[*field].name.clone()).collect(),
        notes,
        key_form: schema.key_form(),
        detail: detail.stored()?,
        ..describe(&pieces, &scan.digests)
    };
    manifest.detail.put(FieldProfile::STORED_AS, profiles)?;
    if requirements.key.is_empty() && requirements.table_state.is_some() {
        for (part, piece) in manifest.parts.iter_mut().zip(&pieces) {
            part.content_sha256 = crate::format::content_digest(&piece.original(), &options.file)?;
        }
    }
    Ok(Pinned { manifest, findings: Box::new(settle_repeats(cx, pieces, &detail, scan)?) })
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

/// Sorts a pinned input again, for a restart. Gives what [`Found::ordering`] held.
pub(crate) fn sort_again(
    cx: &Context,
    pieces: Vec<InputFile>,
    detail: &ReadPlan,
) -> Result<Sorted> {
    let ReadPlan { schema, parts, sequence, .. } = detail;
    let (surveyed, declared) = (vec![false; schema.readings.len()], Spelling::default());
    let brief = Brief {
        schema,
        parts,
        surveyed: &surveyed,
        blank_surveys: &vec![ColumnStats::default(); surveyed.len()],
        declared: &declared,
        sequence: *sequence,
        must_ascend: false,
        ranking: detail.ranking(),
    };
    let scan = scan::scan(cx, &pieces, &brief)?.expect("only a streamed pass gives up");
    let differs = |at: &usize| {
        scan.blocks.get(*at).map(|block| &block.digest)
            != detail.blocks.get(*at).map(|block| &block.digest)
    };
    if let Some(at) = (0..=detail.blocks.len()).find(differs) {
        let block = &detail.blocks[at.min(detail.blocks.len() - 1)];
        return Err(changed_while_read(&pieces[block.part].path, block.first_line));
    }
    match sequence {
        Sequence::Sorted => Ok(scan.sorted),
        Sequence::Streamed | Sequence::StreamedWithRepeats => {
            Ok(settle_repeats(cx, pieces, detail, scan)?.ordering)
        }
    }
}

/// Goes through the sorted records once, for the repeated keys and the keys in their final order.
fn settle_repeats(
    cx: &Context,
    pieces: Vec<InputFile>,
    detail: &ReadPlan,
    mut scan: Scan,
) -> Result<Found> {
    let paths: Vec<_> = pieces.iter().map(|piece| piece.path.clone()).collect();
    let is_sorted = detail.sequence == Sequence::Sorted;
    let mut records = ByKey::new(&scan.sorted, &paths, detail)?;
    let (mut rejects, mut repeats) = (Rejects::new(&cx.work_dir), Sorter::new(&cx.work_dir));
    let mut keys = BlockWriter::default();
    let file_of = |block: &Block| if paths.len() > 1 { key::in_part(block.part) } else { 0 };
    let files: Vec<_> = detail.blocks.iter().map(file_of).collect();
    while let Some(record) = records.next()? {
        if is_sorted && keys.push(record.key, record.line + files[record.position.block as usize]) {
            cx.stop.check()?;
            keys.take()?.iter().try_for_each(|block| key_spool::push(&mut scan.keys, block))?;
        }
        if let Some(repeat) = record.repeat.as_ref().filter(|_| !is_sorted) {
            repeats.push(&record.position.to_bytes(), &[repeat.as_bytes()])?;
        }
        if let Some(Repeat::Rejected(reason)) = &record.repeat {
            rejects.push(
                record.position,
                record.line,
                record.key,
                reason.clone(),
                record.raw()?,
            )?;
        }
    }
    keys.take()?.iter().try_for_each(|block| key_spool::push(&mut scan.keys, block))?;
    let (repeated, count) = rejects.finish()?;
    scan.rejects.absorb(repeated);
    Ok(Found {
        pieces,
        ordering: if is_sorted { scan.sorted } else { repeats.finish()? },
        #[cfg(feature = "database")]
        source_keys: None,
        paths,
        blocks: scan.blocks,
        keys: Arc::new(scan.keys),
        rejects: scan.rejects,
        rejected: scan.rejected + count,
        is_sorted,
    })
}
