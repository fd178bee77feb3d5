//! What became of each record: its fate, its key and, if it was rejected, the reason.
//!
//! A record's *ordinal* counts from 0 in the order in which a step takes the records: by key, or as
//! in the source. Key blocks and fates are both in that order, so together they give each key's fate.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, StepExecutionId};

/// What became of a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    /// Written as a new row.
    Inserted,
    /// Written over different values.
    Updated,
    /// Already there, with equal values.
    Unchanged,
    /// Already there with different values, which were left as they are.
    Kept,
    /// Left out on purpose.
    Filtered,
    /// Rejected as bad.
    Rejected,
}

impl Fate {
    const ALL: [Self; 6] = [
        Self::Inserted,
        Self::Updated,
        Self::Unchanged,
        Self::Kept,
        Self::Filtered,
        Self::Rejected,
    ];

    fn letter(self) -> char {
        match self {
            Self::Inserted => 'i',
            Self::Updated => 'u',
            Self::Unchanged => 's',
            Self::Kept => 'k',
            Self::Filtered => 'f',
            Self::Rejected => 'r',
        }
    }
}

/// The fates of consecutive records, run-length encoded. The text `i500u1s20` means 500 inserted, 1
/// updated and 20 unchanged.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Fates(Vec<(Fate, u32)>);

impl Fates {
    /// One fate for each record.
    pub fn into_each(self) -> impl Iterator<Item = Fate> {
        self.0.into_iter().flat_map(|(fate, count)| std::iter::repeat_n(fate, count as usize))
    }
}

impl From<&[Fate]> for Fates {
    fn from(fates: &[Fate]) -> Self {
        Self(fates.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as u32)).collect())
    }
}

impl fmt::Display for Fates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(fate, count)| write!(f, "{}{count}", fate.letter()))
    }
}

impl TryFrom<String> for Fates {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        let letters = text.matches(char::is_alphabetic);
        let counts = text.split(char::is_alphabetic).skip(1);
        let runs = letters.zip(counts).map(|(letter, count)| {
            let fate = Fate::ALL.into_iter().find(|fate| letter.starts_with(fate.letter()));
            fate.zip(count.parse().ok())
        });
        let runs = runs.collect::<Option<_>>();
        runs.map(Self).ok_or_else(|| Error::failed("the ledger holds fates that cannot be read"))
    }
}

impl From<Fates> for String {
    fn from(fates: Fates) -> Self {
        fates.to_string()
    }
}

/// The fates that one commit recorded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChunkFates {
    /// The ordinal of the commit's first record.
    pub first: u64,
    /// The step execution that made the commit.
    pub step: StepExecutionId,
    /// The fates of the commit's records, in order.
    pub fates: Fates,
}

/// A bad record, with the reason why it was not written.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reject {
    /// The file that holds the record, if the input has several.
    pub file: Option<String>,
    /// The line on which the record starts, or its number in a source without lines. From 1.
    pub line: u64,
    /// As much of the record's key as could be read. It may be empty.
    pub key: Vec<String>,
    /// What is wrong, with the column and value where they are known.
    pub reason: String,
    /// The record as the source has it.
    pub raw: String,
    /// Whether a secret was hidden in `raw`, which then differs from the original record.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
}

impl fmt::Display for Reject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{file}, ")?;
        }
        write!(f, "line {}: {}", self.line, self.reason)
    }
}

/// A reject in the history.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredReject {
    /// The rejected record.
    pub reject: Reject,
    /// Whether the record took its step over the reject limit, and so was not committed.
    pub blocking: bool,
}

/// The keys and line numbers of consecutive records. Only the source that made a block can read it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyBlock {
    /// The ordinal of the block's first record.
    pub first: u64,
    /// The number of records in the block.
    pub records: u32,
    /// A lower bound of the block's keys.
    pub low: Vec<u8>,
    /// An upper bound of the block's keys.
    pub high: Vec<u8>,
    /// The keys, compressed.
    pub packed: Vec<u8>,
}

impl KeyBlock {
    /// Whether `key` lies between the block's bounds.
    pub fn may_hold(&self, key: &[u8]) -> bool {
        *self.low <= *key && *key <= *self.high
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fates_survive_their_text_form() {
        let mut each = vec![Fate::Unchanged; 12];
        each.extend(Fate::ALL);
        let text = Fates::from(each.as_slice()).to_string();
        assert_eq!(text, "s12i1u1s1k1f1r1");
        assert_eq!(Fates::try_from(text).unwrap().into_each().collect::<Vec<_>>(), each);
        assert!(Fates::try_from("x1".to_owned()).is_err());
    }
}
