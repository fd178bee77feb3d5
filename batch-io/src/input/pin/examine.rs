//! What the pin does with one block. Several threads do it at once.

use std::path::Path;

use batch_core::{Error, Result, ledger::KeyBlock};

use super::{
    Record,
    framer::Frame,
    rank::Ranking,
    read_plan::{Block, PartPlan, Position, Sequence, block_digest, record_digest},
    repeats,
    spooled::push_reject,
};
use crate::{
    format::{CHANGED, Footer, RejectedRows, Shape, Tokens, UnknownField, as_text},
    key::BlockWriter,
    schema::{ColumnStats, Expected, Schema, Spelling},
    spill::Sorter,
};

/// What a pass is to look for.
pub(super) struct ScanSpec<'a> {
    pub(super) schema: &'a Schema,
    pub(super) parts: &'a [PartPlan],
    /// For each field, what is expected of its values, if statistics of them are gathered.
    pub(super) observed: &'a [Option<Expected>],
    pub(super) declared: &'a Spelling,
    pub(super) sequence: Sequence,
    /// Whether streaming depends on keys that ascend, since nothing else shows that none repeats.
    pub(super) must_ascend: bool,
    pub(super) ranking: Option<Ranking>,
}

/// What one block holds.
#[derive(Default)]
pub(super) struct Examined {
    pub(super) block: Block,
    pub(super) field_stats: Vec<ColumnStats>,
    /// The block's keys, unless the records are sorted. Their ordinals count from the start of the block.
    pub(super) keys: Vec<KeyBlock>,
    /// Whether each key is greater than the one before.
    pub(super) ascends: bool,
    pub(super) blank_rows: u64,
    pub(super) set_aside: RejectedRows,
    /// Whether the block's last row is empty.
    pub(super) ends_in_blank: bool,
    /// The error to report if the block before this one ends in an empty row.
    pub(super) second_table: Option<Error>,
}

/// Examines blocks on one thread, and gathers their records and rejects.
pub(super) struct Examiner<'a> {
    spec: &'a ScanSpec<'a>,
    /// Each field that needs work, whether to gather its statistics, and whether to check its values.
    work: Vec<(usize, bool, bool)>,
    tokens: Tokens,
    keys: BlockWriter,
    pub(super) records: Sorter,
    pub(super) rejects: Sorter,
}

impl<'a> Examiner<'a> {
    pub(super) fn new(spec: &'a ScanSpec<'a>, folder: &Path) -> Self {
        let is_checked =
            |at: usize| spec.schema.readings[at].can_fail() && !spec.schema.key.contains(&at);
        let work = spec.observed.iter().zip(0..).map(|(it, at)| (at, it.is_some(), is_checked(at)));
        Self {
            spec,
            work: work.filter(|(_, needs_stats, is_checked)| *needs_stats || *is_checked).collect(),
            tokens: Tokens::default(),
            keys: BlockWriter::default(),
            records: Sorter::new(folder),
            rejects: Sorter::new(folder),
        }
    }

    /// With `digest_each`, every record gets a digest of its own.
    pub(super) fn examine(
        &mut self,
        frame: Frame,
        bytes: &[u8],
        digest_each: bool,
    ) -> Result<Examined> {
        let ScanSpec { schema, sequence, declared, .. } = *self.spec;
        let part = &self.spec.parts[frame.part];
        let mut rest = as_text(bytes, frame.first_line, &part.layout.decoding)?;
        let block = Block {
            part: frame.part,
            length: bytes.len(),
            first_line: frame.first_line,
            digest: block_digest(bytes),
            ..Block::default()
        };
        let expected = self.spec.observed.iter().map(|it| it.unwrap_or_default());
        let field_stats = expected.map(ColumnStats::expecting).collect();
        let mut found = Examined { block, field_stats, ascends: true, ..Examined::default() };
        let (layout, row_checker) = (&*part.layout, part.layout.row_checker.as_ref());
        let mut footer = None;
        if frame.is_last {
            let (records, ending) = part.layout.part_from_ending(rest, frame.first_line)?;
            (rest, found.block.trailer) = (records, ending.to_owned());
            footer = row_checker.and_then(|it| it.footer(layout, rest, frame.first_line));
        }
        let footer_line = footer.as_ref().map_or(u64::MAX, |footer| footer.line);
        let second_table =
            |previous, text, line| row_checker?.second_table(layout, previous, text, line);
        found.second_table = second_table("", rest, frame.first_line);
        let mut previous = "";
        let (mut key, mut previous_key, keys) = (Vec::new(), Vec::new(), &mut self.keys);
        keys.restart();
        let (mut rank, mut spelt) = (Vec::new(), String::new());
        let mut next_line = frame.first_line;
        while !rest.is_empty() {
            let split = part.layout.split_stored(rest, &mut self.tokens);
            let raw = &rest[..split.length];
            let mut record = Record { raw, tokens: &self.tokens, shape: split.shape, part };
            let line = next_line;
            (rest, next_line) = (&rest[split.next..], line + split.lines);
            match split.shape {
                Shape::Broken(cause) => return Err(Error::failed(format!("line {line}: {cause}"))),
                Shape::Unforeseen => {
                    let error = Error::failed(format!("line {line}: {CHANGED}"));
                    return Err(error.with_source(UnknownField));
                }
                Shape::Blank => {
                    (found.blank_rows, found.ends_in_blank) =
                        (found.blank_rows + 1, rest.is_empty() && !frame.is_last);
                    match second_table(previous, rest, next_line) {
                        Some(error) if next_line < footer_line => return Err(error),
                        _ => continue,
                    }
                }
                Shape::Record if line < footer_line => {
                    if let Some(stray) = row_checker.and_then(|it| it.judge(raw, record.tokens)) {
                        stray.check(layout, raw, line)?;
                        found.set_aside.add(stray, raw);
                        record.shape = Shape::Malformed(stray.reason());
                    }
                    previous = raw;
                }
                Shape::Record | Shape::Malformed(_) => {}
            }
            let flaw = record.flaw();
            key.clear();
            let mut is_good = schema.push_key(&record, flaw.is_some(), &mut key);
            let work = if flaw.is_none() { &self.work[..] } else { &[] };
            for &(field, needs_stats, is_checked) in work {
                let of_field = &schema.readings[field];
                let reading = of_field.of_cell(&record, field);
                if !needs_stats {
                    is_good &= schema.read_with(reading, &record, field, |_| ());
                    continue;
                }
                let text = schema.text(&record, field, &mut spelt);
                let (plain, stats) = (reading.plain(text), &mut found.field_stats[field]);
                match text {
                    Some(text) if std::ptr::eq(reading, of_field) => {
                        stats.observe(text, plain, line, declared)
                    }
                    Some(value) => stats.observe_value(value, line),
                    None => {}
                }
                is_good &= !is_checked || reading.read_with(text, plain, |_| ());
            }
            let position = Position { block: frame.index, index: found.block.records };
            found.block.records += 1;
            let footer = footer.as_ref().filter(|_| line >= footer_line);
            if !is_good {
                if flaw.is_none() {
                    for field in schema.outgrown(&record) {
                        found.field_stats[field].has_outgrown = true;
                    }
                }
                let mut reason = flaw.unwrap_or_else(|| schema.reason(&record));
                reason.extend(footer.map(Footer::advice));
                let shown = layout.form.shown(record.raw);
                push_reject(&mut self.rejects, position, line, &key, &reason, &shown)?;
            } else if let Some(footer) = footer {
                return Err(footer.error());
            }
            if digest_each {
                found.block.each += &record_digest(record.raw);
            }
            if sequence != Sequence::Streamed {
                if let Some(ranking) = self.spec.ranking {
                    ranking.write(schema, &record, &mut rank);
                }
                repeats::push(&mut self.records, &key, &rank, position, line, is_good, record.raw)?;
            }
            if sequence != Sequence::Sorted {
                if keys.push(&key, line) {
                    found.keys.extend(keys.take()?);
                }
                found.ascends &= !self.spec.must_ascend || key > previous_key;
                std::mem::swap(&mut key, &mut previous_key);
            }
        }
        found.keys.extend(keys.take()?);
        found.block.trailer_line = Some(next_line);
        Ok(found)
    }
}
