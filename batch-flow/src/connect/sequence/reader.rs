//! Reading a sequence a checked block at a time.

use std::{collections::VecDeque, sync::Arc};

use batch_core::{
    Error, Result,
    connector::{Chunk, ChunkSize, Origin, Outcome, Reader},
    ledger::Reject,
    store::Stream,
};

use super::{
    Entry,
    digests::{Block, block_of},
};

pub(super) struct Checked<'a, T> {
    source: &'a str,
    entries: Stream<'a, Entry<T>>,
    blocks: VecDeque<Block>,
    /// The ordinal at which the next block starts.
    unchecked: u64,
    checked: VecDeque<Entry<T>>,
    /// The ordinal of the next record to hand out.
    next: u64,
}

impl<'a, T> Checked<'a, T> {
    /// Opens the sequence at the start of the block that holds ordinal `next`.
    pub(super) fn open(
        source: &'a str,
        blocks: Vec<Block>,
        next: u64,
        open: impl FnOnce(usize) -> Result<Stream<'a, Entry<T>>>,
    ) -> Result<Self> {
        let (mut blocks, mut unchecked) = (VecDeque::from(blocks), 0);
        while let Some(block) = blocks.front().filter(|block| unchecked + block.records <= next) {
            unchecked += block.records;
            blocks.pop_front();
        }
        let entries = open(unchecked as usize).map_err(|error| error.at(source))?;
        Ok(Self { source, entries, blocks, unchecked, checked: VecDeque::new(), next })
    }

    fn take(&mut self) -> Result<Option<Entry<T>>> {
        if self.checked.is_empty()
            && let Some(pinned) = self.blocks.pop_front()
        {
            let entries = self.entries.by_ref().take(pinned.records as usize);
            let entries: Vec<_> = entries.collect::<Result<_>>().map_err(|e| e.at(self.source))?;
            let (first, end) = (self.unchecked, self.unchecked + pinned.records);
            if block_of(&entries) != pinned {
                let (source, first) = (self.source, first + 1);
                let message =
                    format!("{source} changed while it was read, in records {first} to {end}");
                return Err(Error::failed(message));
            }
            self.checked = entries.into_iter().skip((self.next - first) as usize).collect();
            self.unchecked = end;
        }
        Ok(self.checked.pop_front().inspect(|_| self.next += 1))
    }
}

impl<T: Send> Reader<T> for Checked<'_, T> {
    fn read(&mut self, size: ChunkSize) -> Result<Option<Chunk<T>>> {
        let mut origin = Texts { first: self.next, raw: Vec::new() };
        let (mut items, mut bad, mut bytes) = (Vec::new(), Vec::new(), 0);
        while origin.raw.len() < size.records && bytes < size.bytes {
            let Some(Entry { item, raw }) = self.take()? else { break };
            let index = origin.raw.len() as u32;
            match item {
                Ok(item) => items.push((index, item)),
                Err(why) => bad.push((index, why)),
            }
            // Each record counts for something, however short its text.
            bytes += raw.len() + size_of::<Entry<T>>();
            origin.raw.push(raw);
        }
        let mut outcome = Outcome::new(origin.first, origin.raw.len());
        bad.into_iter().for_each(|(index, why)| outcome.reject(&origin, index, why));
        Ok((!origin.raw.is_empty()).then(|| Chunk { items, origin: Arc::new(origin), outcome }))
    }
}

struct Texts {
    first: u64,
    raw: Vec<String>,
}

impl Origin for Texts {
    fn key(&self, _: u32) -> &[u8] {
        &[]
    }

    fn reject(&self, index: u32, reason: String) -> Reject {
        let (line, raw) = (self.first + u64::from(index) + 1, self.raw[index as usize].clone());
        Reject { line, reason, raw, ..Reject::default() }
    }
}
