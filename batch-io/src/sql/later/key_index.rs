//! Looking up keys among more than fit in memory.

use std::{path::Path, sync::Arc};

use batch_core::Result;

use crate::spill::{Entries, Sorted, Spool, varint};

/// A lookup reads one block. Memory holds one key for each block.
const BLOCK_BYTES: usize = 4 << 10;

/// Keys in order, each with its values joined together.
pub(crate) struct KeyIndex {
    blocks: Arc<Spool>,
    /// The first key of each block, and where the block starts.
    starts: Vec<(Vec<u8>, u64)>,
}

impl KeyIndex {
    pub(crate) fn new(folder: &Path, sorted: &Sorted) -> Result<Self> {
        let (mut blocks, mut starts) = (Spool::new(folder), Vec::new());
        let (mut block, mut key, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let mut merge = sorted.merge()?;
        loop {
            let next = merge.next()?;
            if !values.is_empty() && next.is_none_or(|(next, _)| next != key) {
                if block.is_empty() {
                    starts.push((key.clone(), blocks.position()));
                }
                varint::push_bytes(&mut block, &key);
                varint::push_bytes(&mut block, &values);
                values.clear();
                if block.len() >= BLOCK_BYTES || next.is_none() {
                    blocks.push(&block)?;
                    block.clear();
                }
            }
            let Some((next, value)) = next else { break };
            next.clone_into(&mut key);
            values.extend_from_slice(value);
        }
        Ok(Self { blocks: Arc::new(blocks), starts })
    }

    pub(crate) fn cursor(&self) -> KeyCursor<'_> {
        KeyCursor { index: self, block: None }
    }
}

/// Keeps the block that it read last, so that keys in order read each block once.
pub(crate) struct KeyCursor<'i> {
    index: &'i KeyIndex,
    block: Option<(usize, Entries)>,
}

impl KeyCursor<'_> {
    /// The values of a key. They are empty if the index lacks it.
    pub(crate) fn get(&mut self, key: &[u8]) -> Result<&[u8]> {
        let KeyIndex { blocks, starts } = self.index;
        let after = starts.partition_point(|(first, _)| first.as_slice() <= key);
        let Some(number) = after.checked_sub(1) else { return Ok(&[]) };
        if self.block.as_ref().is_none_or(|(held, _)| *held != number) {
            let end = starts.get(after).map_or(blocks.position(), |(_, start)| *start);
            let mut entries = blocks.between(starts[number].1, end);
            entries.advance()?;
            self.block = Some((number, entries));
        }
        let mut rest = self.block.as_ref().map_or(&[][..], |(_, entries)| entries.entry());
        while let Some(stored) = varint::take_bytes(&mut rest) {
            let values = varint::take_bytes(&mut rest).unwrap_or_default();
            if stored == key {
                return Ok(values);
            }
        }
        Ok(&[])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spill::Sorter;

    #[test]
    fn keys_are_found_in_any_order_with_all_their_values() {
        let folder = tempfile::tempdir().unwrap();
        let mut sorter = Sorter::new(folder.path());
        for number in 1..60_000_u32 {
            for divisor in [2, 3].into_iter().filter(|divisor| number % divisor == 0) {
                sorter.push(&number.to_be_bytes(), &[&[divisor as u8]]).unwrap();
            }
        }
        let index = KeyIndex::new(folder.path(), &sorter.finish().unwrap()).unwrap();
        let (mut cursor, mut random) = (index.cursor(), fastrand::Rng::with_seed(1));
        for number in (0..2_000).map(|_| random.u32(1..60_000)).chain([1, 2, 59_998, 59_999]) {
            let divisors: Vec<_> =
                [2, 3].into_iter().filter(|divisor| number % u32::from(*divisor) == 0).collect();
            assert_eq!(cursor.get(&number.to_be_bytes()).unwrap(), divisors);
        }
    }
}
