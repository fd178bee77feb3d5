//! Blocks of keys on disk, until the repository stores them.

use std::{iter, sync::Arc};

use batch_core::{Error, Result, ledger::KeyBlock, store::Stream};

use crate::spill::{Spool, varint};

pub(crate) fn push_block(spool: &mut Spool, block: &KeyBlock) -> Result<()> {
    let mut entry = Vec::new();
    varint::push(&mut entry, block.first);
    varint::push(&mut entry, block.records.into());
    for bytes in [&block.low, &block.high, &block.packed] {
        varint::push_bytes(&mut entry, bytes);
    }
    spool.push(&entry)
}

pub(crate) fn blocks(spool: &Arc<Spool>) -> Stream<'static, KeyBlock> {
    let decode = |mut entry: &[u8]| {
        let (first, records) = (varint::take(&mut entry)?, varint::take(&mut entry)? as u32);
        let mut bytes = || varint::take_bytes(&mut entry).map(<[u8]>::to_vec);
        Some(KeyBlock { first, records, low: bytes()?, high: bytes()?, packed: bytes()? })
    };
    let damaged = || Error::failed("a temporary file of keys is damaged");
    let mut entries = spool.entries();
    let mut next =
        move || entries.advance()?.then(|| decode(entries.entry()).ok_or_else(damaged)).transpose();
    Box::new(iter::from_fn(move || next().transpose()))
}
