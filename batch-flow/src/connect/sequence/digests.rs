//! What is remembered of a sequence, to tell whether and where it has changed.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Entry;

/// A block is held in memory until it is checked.
const BLOCK_RECORDS: u64 = 10_000;
const BLOCK_BYTES: usize = 1 << 20;

/// Up to so many records, a change is traced to the record.
const TRACED_RECORDS: usize = 10_000;
const MARK_BYTES: usize = 4;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Digests {
    pub(super) sha256: String,
    pub(super) blocks: Vec<Block>,
    /// A short digest of each of the first records, in hex.
    marks: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Block {
    pub(super) records: u64,
    sha256: String,
}

impl Digests {
    /// Where `now` first differs.
    pub(super) fn difference(&self, now: &Self) -> Option<String> {
        if self.sha256 == now.sha256 {
            return None;
        }
        if self.marks != now.marks {
            let same = self.marks.bytes().zip(now.marks.bytes()).take_while(|(a, b)| a == b);
            return Some(format!("at record {}", same.count() / (2 * MARK_BYTES) + 1));
        }
        let same = self.blocks.iter().zip(&now.blocks).take_while(|(was, is)| was == is);
        let before: u64 = same.map(|(block, _)| block.records).sum();
        Some(format!("in records {} to {}", before + 1, before + BLOCK_RECORDS))
    }
}

fn add_to<T>(digest: &mut Sha256, entry: &Entry<T>) {
    // No JSON starts with `!` or holds a line break, so entries cannot run together.
    match &entry.item {
        Ok(_) => digest.update(&entry.raw),
        Err(why) => digest.update(format!("!{why:?}")),
    }
    digest.update("\n");
}

/// The block that these entries make.
pub(super) fn block_of<T>(entries: &[Entry<T>]) -> Block {
    let mut digest = Sha256::new();
    entries.iter().for_each(|entry| add_to(&mut digest, entry));
    Block { records: entries.len() as u64, sha256: hex::encode(digest.finalize()) }
}

#[derive(Default)]
pub(super) struct Digester {
    digests: Digests,
    whole: Sha256,
    block: Sha256,
    records: u64,
    bytes: usize,
}

impl Digester {
    pub(super) fn add<T>(&mut self, entry: &Entry<T>) {
        add_to(&mut self.whole, entry);
        add_to(&mut self.block, entry);
        if self.digests.marks.len() < TRACED_RECORDS * 2 * MARK_BYTES {
            self.digests.marks += &block_of(std::slice::from_ref(entry)).sha256[..2 * MARK_BYTES];
        }
        self.records += 1;
        self.bytes += entry.raw.len();
        if self.records == BLOCK_RECORDS || self.bytes >= BLOCK_BYTES {
            self.close_block();
        }
    }

    pub(super) fn finish(mut self) -> Digests {
        if self.records > 0 {
            self.close_block();
        }
        Digests { sha256: hex::encode(self.whole.finalize()), ..self.digests }
    }

    fn close_block(&mut self) {
        let sha256 = hex::encode(std::mem::take(&mut self.block).finalize());
        self.digests.blocks.push(Block { records: self.records, sha256 });
        (self.records, self.bytes) = (0, 0);
    }
}
