//! Key blocks between the pin and the repository.

use std::{path::Path, sync::Arc};

use batch_core::{Error, Result, ledger::KeyBlock, store::Stream};

use crate::spill::{Spool, varint};

pub(super) struct KeySpool(Spool);

impl KeySpool {
    pub(super) fn new(folder: &Path) -> Self {
        Self(Spool::new(folder))
    }

    pub(super) fn push(&mut self, block: &KeyBlock) -> Result<()> {
        let mut entry = Vec::new();
        varint::push(&mut entry, block.first);
        varint::push(&mut entry, block.records.into());
        [&block.low, &block.high, &block.packed]
            .iter()
            .for_each(|bytes| varint::push_bytes(&mut entry, bytes));
        self.0.push(&entry)
    }

    pub(super) fn finish(self) -> SpooledKeys {
        SpooledKeys(Arc::new(self.0))
    }
}

pub(super) struct SpooledKeys(Arc<Spool>);

impl SpooledKeys {
    pub(super) fn blocks(&self) -> Stream<'static, KeyBlock> {
        let mut entries = self.0.entries();
        Box::new(std::iter::from_fn(move || match entries.advance() {
            Ok(true) => Some(
                decode(entries.entry()).ok_or_else(|| Error::failed("a temporary file is damaged")),
            ),
            Ok(false) => None,
            Err(error) => Some(Err(error)),
        }))
    }
}

fn decode(mut entry: &[u8]) -> Option<KeyBlock> {
    let (first, records) = (varint::take(&mut entry)?, varint::take(&mut entry)? as u32);
    let mut bytes = || varint::take_bytes(&mut entry).map(<[u8]>::to_vec);
    Some(KeyBlock { first, records, low: bytes()?, high: bytes()?, packed: bytes()? })
}
