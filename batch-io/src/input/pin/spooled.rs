//! The bad records that a pin keeps on disk for the repository, of which there may be millions.

use std::iter;

use batch_core::{Error, Result, ledger::Reject, store::Stream};

use super::read_plan::{Block, Position};
use crate::{
    format::InputFile,
    key,
    spill::{Sorted, Sorter, varint},
};

pub(super) fn damaged() -> Error {
    Error::failed("a temporary file is damaged")
}

pub(super) fn push_reject(
    sorter: &mut Sorter,
    position: Position,
    line: u64,
    key: &[u8],
    reason: &str,
    raw: &str,
) -> Result<()> {
    let mut head = Vec::new();
    varint::push(&mut head, line);
    varint::push_bytes(&mut head, key);
    varint::push_bytes(&mut head, reason.as_bytes());
    sorter.push(&position.to_bytes(), &[&head, raw.as_bytes()])
}

/// The rejects in source order.
pub(super) fn rejects<'a>(
    sorted: &Sorted,
    files: &'a [InputFile],
    blocks: &'a [Block],
) -> Stream<'a, Reject> {
    let mut merge = match sorted.merge() {
        Ok(merge) => merge,
        Err(error) => return Box::new(iter::once(Err(error))),
    };
    let records = blocks.iter().map(|block| u64::from(block.records));
    let before: Vec<_> =
        records.scan(0, |sum, records| Some(std::mem::replace(sum, *sum + records))).collect();
    let decode = move |(mut position, mut value): (&[u8], &[u8])| {
        let Position { block, index } = Position::take(&mut position)?;
        let (line, key) = (varint::take(&mut value)?, varint::take_bytes(&mut value)?);
        let reason = str::from_utf8(varint::take_bytes(&mut value)?).ok()?.to_owned();
        let raw = str::from_utf8(value).ok()?.to_owned();
        let file = (files.len() > 1).then(|| files[blocks[block as usize].part].path.clone());
        let key = key::shown(key, before[block as usize] + u64::from(index));
        Some(Reject { file, line, key, reason, raw, redacted: false })
    };
    let mut next = move || merge.next()?.map(|entry| decode(entry).ok_or_else(damaged)).transpose();
    Box::new(iter::from_fn(move || next().transpose()))
}
