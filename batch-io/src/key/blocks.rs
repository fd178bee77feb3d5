//! The keys and lines of a whole input, packed for the history.
//!
//! In a block, each record is: how many bytes its key shares with the one before, how many more it
//! has, those bytes, and the difference from the line before. zstd does the rest. Where the records
//! of several files were sorted, the high bits of a line say which file it is in.

use batch_core::{Error, Result, ledger::KeyBlock, store::Stream};
#[cfg(feature = "zstd")]
use zstd::decode_all;

#[cfg(not(feature = "zstd"))]
use super::raw_frame::{Compressor, decode_all};
use crate::spill::varint;

#[cfg(feature = "zstd")]
type Compressor = zstd::bulk::Compressor<'static>;

/// Small enough that finding one key unpacks little, and large enough to be few rows.
const BLOCK_BYTES: usize = 128 << 10;

/// The bits of a line's number. Those above are zero, or the number of its file, from 1.
const LINE_BITS: u32 = 40;

/// What to add to a line to say that it is in the file at this position among an input's parts.
pub(crate) fn in_part(part: usize) -> u64 {
    (part as u64 + 1) << LINE_BITS
}

/// Packs keys into blocks.
#[derive(Default)]
pub(crate) struct BlockWriter {
    first: u64,
    records: u32,
    plain: Vec<u8>,
    key: Vec<u8>,
    line: u64,
    /// The least and greatest key, leaving out a rising run that ends in `key`.
    low: Vec<u8>,
    high: Vec<u8>,
    /// Kept, since making one takes longer than packing a small file's keys.
    compressor: Option<Compressor>,
}

impl BlockWriter {
    /// Adds the next record, and says whether the block is now full.
    #[inline]
    pub(crate) fn push(&mut self, key: &[u8], line: u64) -> bool {
        let shared = key.iter().zip(&self.key).take_while(|(a, b)| a == b).count();
        if self.records == 0 {
            self.low = key.to_vec();
        } else if key.get(shared) < self.key.get(shared) {
            self.note_peak();
            if key < &self.low[..] {
                self.low = key.to_vec();
            }
        }
        varint::push(&mut self.plain, shared as u64);
        varint::push_bytes(&mut self.plain, &key[shared..]);
        let step = line.wrapping_sub(self.line) as i64;
        varint::push(&mut self.plain, ((step << 1) ^ (step >> 63)) as u64);
        self.key.truncate(shared);
        self.key.extend_from_slice(&key[shared..]);
        self.line = line;
        self.records += 1;
        self.plain.len() >= BLOCK_BYTES
    }

    /// Drops the unfinished block, and counts ordinals from 0 again.
    pub(crate) fn restart(&mut self) {
        *self = Self { compressor: self.compressor.take(), ..Self::default() };
    }

    fn note_peak(&mut self) {
        if self.key > self.high {
            self.high.clone_from(&self.key);
        }
    }

    /// The block so far, unless it is empty.
    pub(crate) fn take(&mut self) -> Result<Option<KeyBlock>> {
        if self.records == 0 {
            return Ok(None);
        }
        self.note_peak();
        let failed = |error| Error::failed(format!("cannot compress keys: {error}"));
        let mut compressor =
            self.compressor.take().map_or_else(|| Compressor::new(1), Ok).map_err(failed)?;
        let packed = compressor.compress(&self.plain).map_err(failed)?;
        let (first, compressor) = (self.first + u64::from(self.records), Some(compressor));
        let Self { first, records, low, high, .. } =
            std::mem::replace(self, Self { first, compressor, ..Self::default() });
        Ok(Some(KeyBlock { first, records, low, high, packed }))
    }
}

/// Reads keys back from blocks.
pub(crate) struct KeyReader<'a> {
    blocks: Stream<'a, KeyBlock>,
    plain: Vec<u8>,
    at: usize,
    next_ordinal: u64,
    key: Vec<u8>,
    line: u64,
}

/// One record in a key block.
pub(crate) struct KeyEntry<'a> {
    pub(crate) ordinal: u64,
    /// Empty if the input has no key.
    pub(crate) key: &'a [u8],
    pub(crate) line: u64,
    /// The position of its file among the input's parts, if the block says.
    pub(crate) part: Option<usize>,
}

impl<'a> KeyReader<'a> {
    pub(crate) fn new(blocks: Stream<'a, KeyBlock>) -> Self {
        Self { blocks, plain: Vec::new(), at: 0, next_ordinal: 0, key: Vec::new(), line: 0 }
    }

    pub(crate) fn next(&mut self) -> Result<Option<KeyEntry<'_>>> {
        let damaged = || Error::failed("the history holds a block of keys that cannot be read");
        while self.at == self.plain.len() {
            let Some(block) = self.blocks.next().transpose()? else { return Ok(None) };
            self.plain = decode_all(&block.packed[..])
                .map_err(|cause| Error::failed(format!("{}: {cause}", damaged())))?;
            (self.at, self.next_ordinal, self.line) = (0, block.first, 0);
        }
        let mut rest = &self.plain[self.at..];
        self.key.truncate(varint::take(&mut rest).ok_or_else(damaged)? as usize);
        self.key.extend_from_slice(varint::take_bytes(&mut rest).ok_or_else(damaged)?);
        let step = varint::take(&mut rest).ok_or_else(damaged)?;
        self.line = self.line.wrapping_add((step >> 1) ^ (step & 1).wrapping_neg());
        self.at = self.plain.len() - rest.len();
        self.next_ordinal += 1;
        Ok(Some(KeyEntry {
            ordinal: self.next_ordinal - 1,
            key: &self.key,
            line: self.line & ((1 << LINE_BITS) - 1),
            part: ((self.line >> LINE_BITS) as usize).checked_sub(1),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_lines_and_range_survive() {
        let records: [(&[u8], u64); 5] =
            [(b"bb", 9), (b"bz", 2), (b"b", 3), (b"a", 700), (b"ba", 1)];
        let mut writer = BlockWriter::default();
        records.iter().for_each(|(key, line)| assert!(!writer.push(key, *line)));
        let block = writer.take().unwrap().unwrap();
        assert_eq!((&block.low[..], &block.high[..]), (&b"a"[..], &b"bz"[..]));
        let mut reader = KeyReader::new(Box::new([Ok(block)].into_iter()));
        for (ordinal, record) in (0..).zip(records) {
            let entry = reader.next().unwrap().unwrap();
            assert_eq!((entry.ordinal, (entry.key, entry.line)), (ordinal, record));
        }
        assert!(reader.next().unwrap().is_none());
    }
}
