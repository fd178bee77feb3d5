//! Records in order of key, and what becomes of those that share one.

use batch_core::Result;

use super::{
    rank::Ranking,
    read_plan::{Block, Position, ReadPlan},
    spooled::damaged,
};
use crate::{
    OnDuplicate,
    format::InputFile,
    spill::{Merge, Sorted, Sorter},
};

const NOT_COMPARABLE: &str = "repeated key: which of its records is newer cannot be told";

/// Adds a record to a sort. Those with equal keys are ordered by `rank`, which may be empty, and
/// then by position.
#[inline]
pub(super) fn push(
    sorter: &mut Sorter,
    key: &[u8],
    rank: &[u8],
    position: Position,
    line: u64,
    is_good: bool,
    raw: &str,
) -> Result<()> {
    let line = (line << 1 | u64::from(is_good)).to_le_bytes();
    sorter.push(key, &[rank, &position.to_bytes(), &line[..6], raw.as_bytes()])
}

/// What becomes of a good record because another has its key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Repeat {
    Filtered,
    Rejected(String),
}

impl Repeat {
    pub(super) fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Filtered => &[],
            Self::Rejected(reason) => reason.as_bytes(),
        }
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        if bytes.is_empty() {
            Self::Filtered
        } else {
            Self::Rejected(String::from_utf8_lossy(bytes).into_owned())
        }
    }
}

pub(crate) struct SortedRecord<'a> {
    pub(crate) key: &'a [u8],
    pub(crate) position: Position,
    pub(crate) line: u64,
    raw: &'a [u8],
    pub(crate) repeat: Option<Repeat>,
}

impl<'a> SortedRecord<'a> {
    #[inline]
    pub(crate) fn raw(&self) -> Result<&'a str> {
        simdutf8::basic::from_utf8(self.raw).map_err(|_| damaged())
    }
}

#[derive(Default)]
struct Entry {
    key: Vec<u8>,
    value: Vec<u8>,
}

/// A cursor on sorted records that looks one ahead.
#[derive(Default)]
pub(crate) struct ByKey {
    merge: Merge,
    policy: OnDuplicate,
    ranking: Option<Ranking>,
    /// The rank of the record before the current one.
    last_rank: Vec<u8>,
    /// For each block, how a message names its file.
    files: Vec<String>,
    current: Entry,
    ahead: Entry,
    has_ahead: bool,
    /// Where the first record with the key that comes next is, if that has been passed.
    first: Option<(u32, u64)>,
}

impl ByKey {
    pub(crate) fn new(sorted: &Sorted, files: &[InputFile], plan: &ReadPlan) -> Result<Self> {
        let file = |block: &Block| {
            if files.len() > 1 { format!(" of {}", files[block.part].path) } else { String::new() }
        };
        let files = plan.blocks.iter().map(file).collect();
        let (merge, policy, ranking) = (sorted.merge()?, plan.on_duplicate, plan.ranking());
        let mut cursor = Self { merge, policy, ranking, files, ..Self::default() };
        cursor.look_ahead()?;
        Ok(cursor)
    }

    #[inline]
    fn look_ahead(&mut self) -> Result<()> {
        std::mem::swap(&mut self.current, &mut self.ahead);
        let next = self.merge.next()?;
        self.has_ahead = next.is_some();
        if let Some((key, value)) = next {
            key.clone_into(&mut self.ahead.key);
            value.clone_into(&mut self.ahead.value);
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn next(&mut self) -> Result<Option<SortedRecord<'_>>> {
        if !self.has_ahead {
            return Ok(None);
        }
        self.look_ahead()?;
        let comes_again = self.has_ahead && self.ahead.key == self.current.key;
        let (mut value, mut is_older) = (&self.current.value[..], true);
        if let Some(ranking) = self.ranking {
            let rank;
            (rank, value) = ranking.split(value);
            // The record next to this one, on the side where the newest is.
            let rival = match self.policy {
                OnDuplicate::Last => ranking.split(&self.ahead.value).0,
                OnDuplicate::First | OnDuplicate::Reject => &self.last_rank,
            };
            is_older = ranking.can_compare(rank, rival);
            rank.clone_into(&mut self.last_rank);
        }
        let position = Position::take(&mut value).ok_or_else(damaged)?;
        let (&[a, b, c, d, e, f], raw) = value.split_first_chunk().ok_or_else(damaged)?;
        let (line, is_good) = (u64::from_le_bytes([a, b, c, d, e, f, 0, 0]) >> 1, a & 1 == 1);
        let outdone = || {
            if is_older { Repeat::Filtered } else { Repeat::Rejected(NOT_COMPARABLE.to_owned()) }
        };
        let repeat = match (self.policy, self.first) {
            _ if !is_good => None,
            (OnDuplicate::Reject, Some((block, line))) => Some(Repeat::Rejected(format!(
                "repeated key: line {line}{} has it too",
                self.files[block as usize]
            ))),
            (OnDuplicate::First, Some(_)) => Some(outdone()),
            (OnDuplicate::Last, _) if comes_again => Some(outdone()),
            _ => None,
        };
        self.first = comes_again.then(|| self.first.unwrap_or((position.block, line)));
        Ok(Some(SortedRecord { key: &self.current.key, position, line, raw, repeat }))
    }
}
