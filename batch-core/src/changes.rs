//! The values that a transaction overwrote or deleted.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Small enough that finding one record's changes reads little.
const BLOCK_BYTES: usize = 128 << 10;

/// A stored value that was overwritten or deleted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// The ordinal of the record that overwrote it; none if its row was deleted.
    pub ordinal: Option<u64>,
    /// The row's key.
    pub key: Vec<String>,
    /// The column.
    pub column: String,
    /// The value before.
    pub old: Option<String>,
    /// The value after.
    pub new: Option<String>,
}

/// Many [`Change`]s. They are kept as the text that is stored, because a reload can change millions
/// of values, and a struct and a row for each would cost more than the update itself.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Changes(Vec<ChangeBlock>);

/// Some changes, either all by records or all by deletion.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeBlock {
    /// The least and greatest ordinal in it; none if it holds deletions.
    pub ordinals: Option<RangeInclusive<u64>>,
    /// A JSON array, with an array `[ordinal, key, column, old, new]` for each change.
    pub json: String,
}

impl Changes {
    /// Adds the changed values of one row, as column, old value and new value.
    pub fn push_row<'c>(
        &mut self,
        ordinal: Option<u64>,
        key: &[String],
        values: impl IntoIterator<Item = (&'c str, Option<String>, Option<String>)>,
    ) {
        let mut text = Vec::with_capacity(256);
        for (column, old, new) in values {
            text.push(b',');
            serde_json::to_writer(&mut text, &(ordinal, key, column, old, new))
                .expect("texts and numbers are JSON");
        }
        let Some(text) = str::from_utf8(&text).expect("JSON is UTF-8").get(1..) else { return };
        let has_room = |block: &&mut ChangeBlock| {
            block.json.len() < BLOCK_BYTES && block.ordinals.is_some() == ordinal.is_some()
        };
        let Some(block) = self.0.last_mut().filter(has_room) else {
            return self.0.push(ChangeBlock {
                ordinals: ordinal.map(|at| at..=at),
                json: format!("[{text}]"),
            });
        };
        block.json.pop();
        block.json.extend([",", text, "]"]);
        if let Some((ordinals, at)) = block.ordinals.as_mut().zip(ordinal) {
            *ordinals = at.min(*ordinals.start())..=at.max(*ordinals.end());
        }
    }

    /// The blocks, in order.
    pub fn blocks(&self) -> &[ChangeBlock] {
        &self.0
    }

    /// The same changes, with each handed to `edit`.
    pub fn edited(&self, edit: impl Fn(&mut Change)) -> Result<Self> {
        let mut all = self.to_vec()?;
        all.iter_mut().for_each(edit);
        Ok(all.into())
    }

    /// The changes, in order.
    pub fn to_vec(&self) -> Result<Vec<Change>> {
        let blocks = self.0.iter().map(|block| ChangeBlock::parse(&block.json));
        Ok(blocks.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

impl From<Vec<Change>> for Changes {
    fn from(each: Vec<Change>) -> Self {
        let mut changes = Self::default();
        for Change { ordinal, key, column, old, new } in each {
            changes.push_row(ordinal, &key, [(column.as_str(), old, new)]);
        }
        changes
    }
}

impl ChangeBlock {
    /// The changes in a block's text.
    pub fn parse(json: &str) -> Result<Vec<Change>> {
        Self::each(json).collect()
    }

    /// The same one by one, so that the first few cost little.
    pub fn each(json: &str) -> impl Iterator<Item = Result<Change>> {
        let unreadable =
            |error| Error::failed(format!("the ledger holds changes that cannot be read: {error}"));
        let mut rest = Some(json).filter(|json| *json != "[]");
        std::iter::from_fn(move || {
            // After the array's bracket, or a comma.
            let text = rest.take()?.get(1..).unwrap_or_default();
            let mut values = serde_json::Deserializer::from_str(text).into_iter();
            let change = values.next().unwrap_or_else(|| serde_json::from_str(text));
            rest = text.get(values.byte_offset()..).filter(|rest| change.is_ok() && *rest != "]");
            Some(change.map_err(unreadable))
        })
    }
}
