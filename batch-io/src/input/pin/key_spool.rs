//! Key blocks between the pin and the repository.

use std::sync::Arc;

use batch_core::{Error, Result, ledger::KeyBlock, store::Stream};

use crate::spill::{Spool, varint};

pub(super) fn push(spool: &mut Spool, block: &KeyBlock) -> Result<()> {
    let mut entry = Vec::new();
    varint::push(&mut entry, block.first);
    varint::push(&mut entry, block.records.into());
    for bytes in [&block.low, &block.high, &block.packed] {
        varint::push_bytes(&mut entry, bytes);
    }
    spool.push(&entry)
}

pub(super) fn blocks(spool: &Arc<Spool>) -> Stream<'static, KeyBlock> {
    let mut entries = spool.entries();
    let mut next = move || {
        let damaged = || Error::failed("a temporary file is damaged");
        entries.advance()?.then(|| decode(entries.entry()).ok_or_else(damaged)).transpose()
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

fn decode(mut entry: &[u8]) -> Option<KeyBlock> {
    let (first, records) = (varint::take(&mut entry)?, varint::take(&mut entry)? as u32);
    let mut bytes = || varint::take_bytes(&mut entry).map(<[u8]>::to_vec);
    Some(KeyBlock { first, records, low: bytes()?, high: bytes()?, packed: bytes()? })
}
