//! Sorting more keys than fit in memory.

use std::{cmp::Ordering, ops::Range, path::Path, sync::Arc};

use batch_core::Result;

use super::{Entries, Spool, varint};

/// The bytes that one sorter holds before it writes them out as a sorted run.
const RUN_BYTES: usize = 8 << 20;

/// An external sort of keys with a value each. Equal keys come out in the order of their values.
#[derive(Default)]
pub(crate) struct Sorter {
    run_bytes: usize,
    entries: Vec<u8>,
    index: Vec<Indexed>,
    spool: Spool,
    runs: Vec<Range<u64>>,
    written: u64,
}

/// Where an entry is, and its key's first bytes, which settle most comparisons.
#[derive(Clone, Copy)]
struct Indexed {
    prefix: [u64; 2],
    start: u32,
    end: u32,
}

#[inline]
fn prefix(key: &[u8]) -> [u64; 2] {
    let mut bytes = [0; 16];
    let length = key.len().min(16);
    bytes[..length].copy_from_slice(&key[..length]);
    let whole = u128::from_be_bytes(bytes);
    [(whole >> 64) as u64, whole as u64]
}

#[inline]
fn split(mut entry: &[u8]) -> (&[u8], &[u8]) {
    (varint::take_bytes(&mut entry).unwrap_or_default(), entry)
}

impl Sorter {
    /// A sorter that overflows into the work folder `folder`.
    pub(crate) fn new(folder: &Path) -> Self {
        Self { run_bytes: RUN_BYTES, spool: Spool::new(folder), ..Self::default() }
    }

    /// Adds a key, with a value made of several pieces.
    #[inline]
    pub(crate) fn push(&mut self, key: &[u8], value: &[&[u8]]) -> Result<()> {
        let start = self.entries.len() as u32;
        varint::push_bytes(&mut self.entries, key);
        value.iter().for_each(|piece| self.entries.extend_from_slice(piece));
        self.index.push(Indexed { prefix: prefix(key), start, end: self.entries.len() as u32 });
        let held = self.entries.len() + self.index.len() * size_of::<Indexed>();
        if held >= self.run_bytes { self.write_run() } else { Ok(()) }
    }

    fn write_run(&mut self) -> Result<()> {
        let entry = |at: &Indexed| &self.entries[at.start as usize..at.end as usize];
        self.index.sort_unstable_by(|a, b| {
            a.prefix.cmp(&b.prefix).then_with(|| split(entry(a)).cmp(&split(entry(b))))
        });
        let start = self.spool.position();
        self.index.iter().try_for_each(|at| self.spool.push(entry(at)))?;
        self.runs.push(start..self.spool.position());
        self.written += self.index.len() as u64;
        self.entries.clear();
        self.index.clear();
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Sorted> {
        self.write_run()?;
        let spool = Arc::new(self.spool);
        let runs = self.runs.into_iter().map(|run| (Arc::clone(&spool), run)).collect();
        Ok(Sorted { runs, entries: self.written })
    }
}

/// Sorted runs, which can be merged any number of times.
#[derive(Clone, Default)]
pub(crate) struct Sorted {
    runs: Vec<(Arc<Spool>, Range<u64>)>,
    pub(crate) entries: u64,
}

impl Sorted {
    /// Takes in another sorter's runs.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.runs.extend(other.runs);
        self.entries += other.entries;
    }

    pub(crate) fn merge(&self) -> Result<Merge> {
        let mut merge = Merge::default();
        for (spool, range) in &self.runs {
            let mut run = spool.between(range.start, range.end);
            if run.advance()? {
                merge.heap.push((prefix(split(run.entry()).0), merge.runs.len()));
                merge.runs.push(run);
            }
        }
        (0..merge.heap.len()).rev().for_each(|at| merge.sink(at));
        Ok(merge)
    }
}

/// A cursor on all entries, in order.
#[derive(Default)]
pub(crate) struct Merge {
    runs: Vec<Entries>,
    /// The runs that have entries left, least first. `BinaryHeap` cannot compare through `runs`.
    heap: Vec<([u64; 2], usize)>,
    started: bool,
}

impl Merge {
    /// The next key and its value.
    #[inline]
    pub(crate) fn next(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        if std::mem::replace(&mut self.started, true)
            && let Some(&(_, least)) = self.heap.first()
        {
            if self.runs[least].advance()? {
                self.heap[0].0 = prefix(split(self.runs[least].entry()).0);
            } else {
                self.heap.swap_remove(0);
            }
            self.sink(0);
        }
        Ok(self.heap.first().map(|(_, least)| split(self.runs[*least].entry())))
    }

    #[inline]
    fn is_before(&self, a: usize, b: usize) -> bool {
        let entry = |at: usize| split(self.runs[self.heap[at].1].entry());
        self.heap[a].0.cmp(&self.heap[b].0).then_with(|| entry(a).cmp(&entry(b))) == Ordering::Less
    }

    #[inline]
    fn sink(&mut self, mut at: usize) {
        loop {
            let left = 2 * at + 1;
            if left >= self.heap.len() {
                return;
            }
            let child =
                left + usize::from(left + 1 < self.heap.len() && self.is_before(left + 1, left));
            if !self.is_before(child, at) {
                return;
            }
            self.heap.swap(at, child);
            at = child;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_on_disk_merge_into_one_order() {
        let folder = tempfile::tempdir().unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let (mut sorted, mut expected) = (Sorted::default(), Vec::new());
        for _ in 0..2 {
            let mut sorter =
                Sorter { run_bytes: 90_000, ..Sorter::new(&folder.path().join("work")) };
            for _ in 0..4_000 {
                let key: Vec<u8> =
                    (0..random.usize(..20)).map(|at| random.u8(..=at as u8 / 14)).collect();
                let value =
                    vec![random.u8(..); if random.u16(..2_000) == 0 { 200_000 } else { 70 }];
                sorter.push(&key, &[&value]).unwrap();
                expected.push((key, value));
            }
            sorted.absorb(sorter.finish().unwrap());
        }
        expected.sort();
        let mut merge = sorted.merge().unwrap();
        for (key, value) in expected {
            assert!(merge.next().unwrap() == Some((&key[..], &value[..])));
        }
        assert_eq!(merge.next().unwrap(), None);
    }
}
