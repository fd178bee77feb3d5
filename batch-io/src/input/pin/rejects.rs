//! The bad records that a pin finds, of which there may be millions.

use std::path::Path;

use batch_core::{Error, Result, ledger::Reject, store::Stream};

use super::read_plan::{Block, Position};
use crate::{
    key,
    spill::{Sorted, Sorter, varint},
};

pub(super) struct Rejects {
    sorter: Sorter,
    count: u64,
}

impl Rejects {
    pub(super) fn new(folder: &Path) -> Self {
        Self { sorter: Sorter::new(folder), count: 0 }
    }

    pub(super) fn push(
        &mut self,
        position: Position,
        line: u64,
        key: &[u8],
        reason: String,
        raw: &str,
    ) -> Result<()> {
        let mut head = Vec::new();
        varint::push(&mut head, line);
        varint::push_bytes(&mut head, key);
        varint::push_bytes(&mut head, reason.as_bytes());
        self.count += 1;
        self.sorter.push(&position.to_bytes(), &[&head, raw.as_bytes()])
    }

    /// The rejects, and how many they are.
    pub(super) fn finish(self) -> Result<(Sorted, u64)> {
        Ok((self.sorter.finish()?, self.count))
    }
}

/// Where a record is, and what it says.
pub(crate) struct RecordLocation<'a> {
    /// The paths of the input's files, and which of them holds it.
    pub(crate) file: (&'a [String], usize),
    pub(crate) line: u64,
    /// How many records come before it, which stands for its key if it has none.
    pub(crate) ordinal: u64,
    pub(crate) key: &'a [u8],
    pub(crate) raw: &'a str,
}

impl RecordLocation<'_> {
    pub(crate) fn reject(&self, reason: String) -> Reject {
        let (paths, part) = self.file;
        Reject {
            file: (paths.len() > 1).then(|| paths[part].clone()),
            line: self.line,
            key: key::shown(self.key, self.ordinal),
            reason,
            raw: self.raw.to_owned(),
            redacted: false,
        }
    }
}

/// The rejects in source order.
pub(super) fn stream<'a>(
    sorted: &Sorted,
    paths: &'a [String],
    blocks: &'a [Block],
) -> Stream<'a, Reject> {
    let mut merge = match sorted.merge() {
        Ok(merge) => merge,
        Err(error) => return Box::new(std::iter::once(Err(error))),
    };
    let before = blocks
        .iter()
        .scan(0, |sum, block| Some(std::mem::replace(sum, *sum + u64::from(block.records))));
    let before: Vec<u64> = before.collect();
    let decode = move |(mut position, mut value): (&[u8], &[u8])| {
        let Position { block, index } = Position::take(&mut position)?;
        let (line, key) = (varint::take(&mut value)?, varint::take_bytes(&mut value)?);
        let reason = str::from_utf8(varint::take_bytes(&mut value)?).ok()?.to_owned();
        let (file, ordinal) =
            ((paths, blocks[block as usize].part), before[block as usize] + u64::from(index));
        Some(
            RecordLocation { file, line, ordinal, key, raw: str::from_utf8(value).ok()? }
                .reject(reason),
        )
    };
    Box::new(std::iter::from_fn(move || {
        let entry = merge.next().transpose()?;
        Some(entry.and_then(|entry| {
            decode(entry).ok_or_else(|| Error::failed("a temporary file is damaged"))
        }))
    }))
}
