//! Splitting a pinned input into ranges of ordinals that can be worked on side by side.

use std::{fmt, ops::Range, str::FromStr};

use derive_more::{Display, From};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    Error, Result,
    connector::{Context, Pinned},
    limit::count_or_text,
};

/// The maximum number of partitions in a step.
pub const MAX_PARTITIONS: usize = 10_000;

/// Decides where a pinned input is cut into partitions. It is asked only once, and restarts keep
/// the recorded split.
pub trait Partitioner: Send + Sync {
    /// The ordinals at which a new partition begins, in any order.
    fn cuts(&self, cx: &Context, pinned: &Pinned) -> Result<Vec<u64>>;

    /// Whether records must be numbered in the order of the source instead of by key.
    fn needs_source_order(&self) -> bool {
        false
    }
}

/// Divides `records` records at `cuts`, into ranges of ordinals. No range is empty.
pub fn ranges_between(mut cuts: Vec<u64>, records: u64) -> Result<Vec<Range<u64>>> {
    if let Some(cut) = cuts.iter().find(|cut| **cut > records) {
        return Err(Error::failed(format!("{records} records cannot be cut at record {cut}")));
    }
    cuts.extend([0, records]);
    cuts.sort_unstable();
    cuts.dedup();
    match cuts.len() - 1 {
        count if count > MAX_PARTITIONS => Err(too_many(count)),
        _ => Ok(cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()),
    }
}

fn too_many(count: impl fmt::Display) -> Error {
    Error::invalid(format!("a step has from 1 to {MAX_PARTITIONS} partitions, not {count}"))
}

/// The built-in ways to split an input. Written `8` or `files`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, From)]
pub enum Split {
    /// This number of partitions, of equal size. If records have a key, each is a range of keys.
    #[from]
    Into(u32),
    /// One partition for each file.
    #[display("files")]
    ByFile,
}

impl Split {
    /// Returns the split, or fails if its count is 0 or above [`MAX_PARTITIONS`].
    pub fn checked(self) -> Result<Self> {
        match self {
            Self::Into(count) if count == 0 || count as usize > MAX_PARTITIONS => {
                Err(too_many(count))
            }
            Self::Into(_) | Self::ByFile => Ok(self),
        }
    }
}

impl Partitioner for Split {
    fn cuts(&self, _: &Context, pinned: &Pinned) -> Result<Vec<u64>> {
        let records = u128::from(pinned.manifest.records);
        Ok(match self.checked()? {
            Self::Into(count) => {
                let cut = |number| (records * u128::from(number) / u128::from(count)) as u64;
                (1..count).map(cut).collect()
            }
            Self::ByFile => pinned.findings.file_starts(),
        })
    }

    fn needs_source_order(&self) -> bool {
        *self == Self::ByFile
    }
}

impl FromStr for Split {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse() {
            Ok(count) => Self::Into(count).checked(),
            Err(_) if text == "files" => Ok(Self::ByFile),
            Err(_) => Err(Error::invalid(format!("{text:?} is neither a count nor \"files\""))),
        }
    }
}

impl Serialize for Split {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Split {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        count_or_text(deserializer)
    }
}

/// How a target can write partitions side by side and still get the result of a single writer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Parallelism {
    /// Partitions must be written in order. The text says why, as in "its target is a file".
    InOrder(String),
    /// Partitions can be written by the threads of one process.
    Threads,
    /// Partitions can be written by any process that joins the launch.
    Processes,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_in_any_order_give_ranges_that_cover_the_input() {
        assert_eq!(ranges_between(vec![7, 0, 3, 7, 9], 9).unwrap(), [0..3, 3..7, 7..9]);
        assert!(ranges_between(vec![0], 0).unwrap().is_empty());
        assert!(ranges_between(vec![10], 9).is_err());
        assert!(ranges_between((0..20_000).collect(), 20_000).is_err());
    }

    #[test]
    fn a_split_is_a_count_within_bounds_or_files() {
        let read = |json| serde_json::from_str::<Split>(json).ok();
        assert_eq!([read("8"), read("\"files\"")], [Some(Split::Into(8)), Some(Split::ByFile)]);
        assert_eq!([read("0"), read("10001"), read("\"keys\""), read("-1")], [None; 4]);
    }
}
