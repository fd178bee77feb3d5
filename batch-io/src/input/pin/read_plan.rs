//! What a manifest keeps so that its input can be read again, verified and in the same order.

use std::sync::Arc;

use batch_core::{
    Error, Result,
    ledger::{LeftOut, Manifest},
};
use serde::{Deserialize, Serialize};

use super::rank::Ranking;
use crate::{OnDuplicate, format::Layout, schema::Schema};

/// In an input of up to this many records, each has a digest, so a refusal can name the changed one.
pub(crate) const FEW_RECORDS: u64 = 10_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ReadPlan {
    pub(crate) schema: Schema,
    #[serde(with = "runs")]
    pub(crate) parts: Vec<PartPlan>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) sequence: Sequence,
    pub(crate) on_duplicate: OnDuplicate,
    /// The field by which the newest record of a repeated key is chosen. Without it, position decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) newer: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct PartPlan {
    pub(crate) layout: Arc<Layout>,
    /// For each field, the position of its token.
    pub(crate) positions: Vec<usize>,
    /// The file's length.
    pub(crate) bytes: u64,
}

/// Files that follow one another are mostly laid out alike, which is then stored once.
mod runs {
    use serde::{Deserializer, Serializer};

    use super::{Arc, Deserialize, Layout, PartPlan, Serialize};

    #[derive(Serialize, Deserialize)]
    struct Run {
        layout: Layout,
        positions: Vec<usize>,
        bytes: Vec<u64>,
    }

    pub(super) fn serialize<S: Serializer>(parts: &[PartPlan], to: S) -> Result<S::Ok, S::Error> {
        let runs = parts.chunk_by(|a, b| (&a.layout, &a.positions) == (&b.layout, &b.positions));
        to.collect_seq(runs.map(|run| Run {
            layout: Layout::clone(&run[0].layout),
            positions: run[0].positions.clone(),
            bytes: run.iter().map(|part| part.bytes).collect(),
        }))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Vec<PartPlan>, D::Error> {
        let mut parts = Vec::new();
        for Run { layout, positions, bytes } in Vec::deserialize(from)? {
            let first = PartPlan { layout: Arc::new(layout), positions, bytes: 0 };
            parts.extend(bytes.into_iter().map(|bytes| PartPlan { bytes, ..first.clone() }));
        }
        Ok(parts)
    }
}

/// Whole records that follow one another in a part's text.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Block {
    pub(crate) part: usize,
    pub(crate) length: usize,
    pub(crate) first_line: u64,
    pub(crate) records: u32,
    pub(crate) digest: String,
    /// Eight hex digits for each record, in an input of few records.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) each: String,
    /// The end of its text that is the part's trailer or footer.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) trailer: String,
    /// The line on which that starts. Only the pin knows it.
    #[serde(skip)]
    pub(crate) trailer_line: Option<u64>,
}

/// The order in which records are handed out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Sequence {
    /// In the source's order. No key comes twice.
    Streamed,
    /// Sorted by key.
    Sorted,
    /// In the source's order. A sort on the side finds the keys that come twice.
    StreamedWithRepeats,
}

/// Where a record is in its input. The bytes sort as the positions do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub(crate) block: u32,
    pub(crate) index: u32,
}

impl Position {
    #[inline]
    pub(crate) fn to_bytes(self) -> [u8; 8] {
        (u64::from(self.block) << 32 | u64::from(self.index)).to_be_bytes()
    }

    #[inline]
    pub(crate) fn take(bytes: &mut &[u8]) -> Option<Self> {
        let both = u64::from_be_bytes(bytes.split_off(..8)?.try_into().ok()?);
        Some(Self { block: (both >> 32) as u32, index: both as u32 })
    }
}

/// XXH3 guards against a file that is rewritten, not against an adversary, and costs next to nothing.
pub(crate) fn block_digest(bytes: &[u8]) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(bytes))
}

pub(crate) fn record_digest(raw: &str) -> String {
    format!("{:08x}", xxhash_rust::xxh3::xxh3_64(raw.as_bytes()) as u32)
}

impl ReadPlan {
    /// The name under which a manifest's detail keeps it.
    pub(super) const STORED_AS: &str = "records";

    pub(crate) fn of(manifest: &Manifest) -> Result<Self> {
        manifest.detail.get(Self::STORED_AS)?.ok_or_else(|| {
            Error::invalid(format!("{} was pinned by another kind of source", manifest.source))
        })
    }

    pub(super) fn ranking(&self) -> Option<Ranking> {
        Ranking::new(&self.schema, self.newer.as_ref()?, self.on_duplicate)
    }

    /// The lines of all parts that are neither a header nor a record.
    pub(crate) fn left_out(&self, has_lead: bool) -> Vec<LeftOut> {
        let last_blocks = self.blocks.chunk_by(|a, b| a.part == b.part).filter_map(<[_]>::last);
        let of_part = |block: &Block| {
            let ending = (block.trailer.as_str(), block.trailer_line);
            self.parts[block.part].layout.left_out(block.part, has_lead, ending)
        };
        last_blocks.flat_map(of_part).collect()
    }
}
