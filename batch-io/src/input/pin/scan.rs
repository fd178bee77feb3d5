//! One pass over a whole input, on every core.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use batch_core::{Context, Error, Result, connector::Notice};

use super::{
    examine::{Examined, Examiner, ScanSpec},
    framer::Framer,
    read_plan::{Block, FEW_RECORDS, Sequence},
    workers,
};
use crate::{
    format::{InputFile, RejectedRows},
    key,
    schema::ColumnStats,
    spill::{Sorted, Spool},
    storage::FileDigest,
};

/// What a pass found.
#[derive(Default)]
pub(super) struct Scan {
    pub(super) blocks: Vec<Block>,
    pub(super) digests: Vec<FileDigest>,
    pub(super) field_stats: Vec<ColumnStats>,
    pub(super) records: u64,
    pub(super) blank_rows: u64,
    /// For each part, the rows that were rejected as no records.
    pub(super) set_aside: Vec<RejectedRows>,
    pub(super) keys: Spool,
    /// Every record by key, unless they are streamed.
    pub(super) sorted: Sorted,
    pub(super) rejects: Sorted,
}

/// Why a pass ended early.
enum Halt {
    Failed(Error),
    Unordered,
}

/// Takes the blocks' results in order, whatever order they come in.
#[derive(Default)]
struct Collector {
    scan: Scan,
    waiting: BTreeMap<u32, Result<Examined>>,
    must_ascend: bool,
    last_key: Vec<u8>,
    /// Whether the last block ended in an empty row.
    is_after_blank: bool,
    bytes: u64,
    halt: Option<Halt>,
}

/// The statistics of the first block, from which to guess the schema.
pub(super) fn trial(
    cx: &Context,
    files: &[InputFile],
    spec: &ScanSpec<'_>,
) -> Result<Vec<ColumnStats>> {
    let mut bytes = Vec::new();
    let frame = Framer::new(files, spec.parts).next(&mut bytes)?.expect("every part has a block");
    let examined = Examiner::new(spec, &cx.work_dir).examine(frame, &bytes, false);
    Ok(examined.map_err(|error| error.at(&files[0].path))?.field_stats)
}

/// Examines every block. Returns `None` if the records were to be streamed, but their keys do not ascend.
pub(super) fn scan(cx: &Context, files: &[InputFile], spec: &ScanSpec<'_>) -> Result<Option<Scan>> {
    let total = files.iter().map(InputFile::length).sum::<u64>();
    let framer = Mutex::new(Framer::new(files, spec.parts));
    let collector = Mutex::new(Collector::new(cx, spec));
    let work = || -> Result<()> {
        let (mut examiner, mut bytes) = (Examiner::new(spec, &cx.work_dir), Vec::new());
        let mut digest_each = true;
        loop {
            cx.stop.check()?;
            let (index, frame) = {
                let mut framer = lock(&framer);
                (framer.next_index, framer.next(&mut bytes))
            };
            let Some(frame) = frame.transpose() else { break };
            let examined = frame.and_then(|frame| {
                let place = |error: Error| error.at(&files[frame.part].path);
                let examined = examiner.examine(frame, &bytes, digest_each).map_err(place)?;
                Ok(Examined { second_table: examined.second_table.map(place), ..examined })
            });
            let has_failed = examined.is_err();
            let mut collector = lock(&collector);
            collector.add(index, examined);
            if has_failed || collector.halt.is_some() {
                return Ok(());
            }
            digest_each = collector.scan.records <= FEW_RECORDS;
            cx.notify(Notice::Pinning { done: collector.bytes.min(total), total: Some(total) });
        }
        let (sorted, rejects) = (examiner.records.finish()?, examiner.rejects.finish()?);
        let scan = &mut lock(&collector).scan;
        scan.sorted.absorb(sorted);
        scan.rejects.absorb(rejects);
        Ok(())
    };
    let ends = workers::side_by_side(std::iter::repeat_n(work, workers::count(files)));
    ends.into_iter().collect::<Result<()>>()?;
    let Collector { scan, halt, .. } =
        collector.into_inner().unwrap_or_else(PoisonError::into_inner);
    match halt {
        Some(Halt::Failed(error)) => Err(error),
        Some(Halt::Unordered) => Ok(None),
        None => Ok(Some(Scan { digests: std::mem::take(&mut lock(&framer).digests), ..scan })),
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Collector {
    fn new(cx: &Context, spec: &ScanSpec<'_>) -> Self {
        let scan = Scan {
            field_stats: vec![ColumnStats::default(); spec.observed.len()],
            set_aside: vec![RejectedRows::default(); spec.parts.len()],
            keys: Spool::new(&cx.work_dir),
            ..Scan::default()
        };
        let must_ascend = spec.sequence == Sequence::Streamed && spec.must_ascend;
        Self { scan, must_ascend, ..Self::default() }
    }

    fn add(&mut self, index: u32, examined: Result<Examined>) {
        self.waiting.insert(index, examined);
        while self.halt.is_none()
            && let Some(next) = self.waiting.remove(&(self.scan.blocks.len() as u32))
        {
            self.halt = next.map_err(Halt::Failed).and_then(|next| self.append(next)).err();
        }
    }

    fn append(&mut self, examined: Examined) -> Result<(), Halt> {
        if let Some(error) = examined.second_table.filter(|_| self.is_after_blank) {
            return Err(Halt::Failed(error));
        }
        self.is_after_blank = examined.ends_in_blank;
        let follows = examined.keys.first().is_none_or(|keys| keys.low > self.last_key);
        if self.must_ascend && !(examined.ascends && follows) {
            return Err(Halt::Unordered);
        }
        for mut keys in examined.keys {
            keys.first += self.scan.records;
            key::spool::push_block(&mut self.scan.keys, &keys).map_err(Halt::Failed)?;
            self.last_key = keys.high;
        }
        for (all, more) in self.scan.field_stats.iter_mut().zip(examined.field_stats) {
            all.absorb(more);
        }
        self.scan.records += u64::from(examined.block.records);
        self.scan.set_aside[examined.block.part].absorb(examined.set_aside);
        self.scan.blank_rows += examined.blank_rows;
        self.bytes += examined.block.length as u64;
        self.scan.blocks.push(examined.block);
        Ok(())
    }
}
