//! The values that a transaction overwrote or deleted.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The size of a block. It is small so that finding one record's changes reads little.
const BLOCK_BYTES: usize = 128 << 10;

/// A stored value that was overwritten, deleted or restored.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// The ordinal of the record that made the change, or `None` for a deletion or a restoration.
    pub ordinal: Option<u64>,
    /// The row's key.
    pub key: Vec<String>,
    /// The column's name.
    pub column: String,
    /// The value before.
    pub old: Option<String>,
    /// The value after.
    pub new: Option<String>,
    /// The type of the value before, where its column does not tell. Version 0.1 did not store it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_type: Option<OldType>,
    /// Set if the change undid an earlier instance's change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored: Option<Restored>,
}

/// The type of an old value. A SQLite column can hold 7, '7' and 7.0 side by side.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OldType {
    /// A whole number.
    Integer,
    /// A binary float.
    Real,
    /// Text.
    Text,
    /// Bytes.
    Blob,
    /// A secret was taken out of the text, so the value cannot be restored.
    Redacted,
}

/// What a restoring change brought back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Restored {
    /// A value of a row that was in the table.
    Value,
    /// A deleted row. Each of its columns has a change, without an old value.
    Row,
}

/// The part of a [`Change`] that concerns one column.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ColumnChange<'c> {
    /// The column's name.
    pub column: &'c str,
    /// The value before.
    pub old: Option<String>,
    /// The value after.
    pub new: Option<String>,
    /// The type of the old value. See [`Change::old_type`].
    pub old_type: Option<OldType>,
    /// What the change restored, if anything. See [`Change::restored`].
    pub restored: Option<Restored>,
}

/// A list of [`Change`]s, held as the JSON text that is stored. A reload can change millions of
/// values, and a struct and a row for each would cost more than the update itself.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Changes(Vec<ChangeBlock>);

/// A block of changes. Either all of them have an ordinal, or none has.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeBlock {
    /// The range of the block's ordinals, or `None` if it holds deletions or restored values.
    pub ordinals: Option<RangeInclusive<u64>>,
    /// A JSON array, with an array `[ordinal, key, column, old, new]` for each change. The old
    /// value's type, and then what was restored, follow where a change has them.
    ///
    /// Deleted rows are an object that names each column once: `{"columns": [[name, type]], "rows":
    /// [[key, values]]}`. A value that is not of its column's old type is `[value, type]`.
    pub json: String,
}

/// A block of deleted rows.
#[derive(Deserialize)]
struct DeletedRows {
    columns: Vec<(String, Option<OldType>)>,
    rows: Vec<(Vec<String>, Vec<DeletedValue<String>>)>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum DeletedValue<T> {
    Usual(Option<T>),
    Typed(T, Option<OldType>),
}

impl DeletedRows {
    fn changes(self) -> impl Iterator<Item = Change> {
        self.rows.into_iter().flat_map(move |(key, values)| {
            let change = |(value, (column, usual)): (_, &(String, Option<OldType>))| {
                let (old_type, old) = match value {
                    DeletedValue::Usual(old) => (usual.filter(|_| old.is_some()), old),
                    DeletedValue::Typed(old, old_type) => (old_type, Some(old)),
                };
                Change {
                    key: key.clone(),
                    column: column.clone(),
                    old,
                    old_type,
                    ..Change::default()
                }
            };
            values.into_iter().zip(&self.columns).map(change).collect::<Vec<_>>()
        })
    }
}

impl Changes {
    /// Adds deleted rows, each as its key and its values. All must have the same columns.
    pub fn push_deleted_rows(&mut self, rows: &[(Vec<String>, Vec<ColumnChange<'_>>)]) {
        let mut rows = rows.iter().peekable();
        while let Some((_, first)) = rows.peek().copied() {
            let columns: Vec<_> =
                first.iter().map(|value| (value.column, value.old_type)).collect();
            let mut json = format!(r#"{{"columns":{},"rows":["#, to_json(&columns));
            let most = json.len() + BLOCK_BYTES;
            while let Some((key, values)) = rows.next_if(|_| json.len() < most) {
                let values = values.iter().zip(first).map(|(value, usual)| match &value.old {
                    Some(old) if value.old_type != usual.old_type => {
                        DeletedValue::Typed(old, value.old_type)
                    }
                    old => DeletedValue::Usual(old.as_ref()),
                });
                json.extend([&to_json(&(key, Vec::from_iter(values))), ","]);
            }
            json.pop();
            self.0.push(ChangeBlock { ordinals: None, json: json + "]}" });
        }
    }

    /// Adds the changed values of one row.
    pub fn push_row<'c>(
        &mut self,
        ordinal: Option<u64>,
        key: &[String],
        values: impl IntoIterator<Item = ColumnChange<'c>>,
    ) {
        let mut text = Vec::with_capacity(256);
        for ColumnChange { column, old, new, old_type, restored } in values {
            text.push(b',');
            let written = if old_type.is_none() && restored.is_none() {
                serde_json::to_writer(&mut text, &(ordinal, key, column, old, new))
            } else {
                let all = (ordinal, key, column, old, new, old_type, restored);
                serde_json::to_writer(&mut text, &all)
            };
            written.expect("texts and numbers are JSON");
        }
        let Some(text) = str::from_utf8(&text).expect("JSON is UTF-8").get(1..) else { return };
        let has_room = |block: &&mut ChangeBlock| {
            block.json.len() < BLOCK_BYTES
                && block.json.starts_with('[')
                && block.ordinals.is_some() == ordinal.is_some()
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

    /// Returns a copy in which `edit` has been applied to each change.
    pub fn edited(&self, edit: impl Fn(&mut Change)) -> Result<Self> {
        let mut all = self.to_vec()?;
        all.iter_mut().for_each(edit);
        Ok(all.into())
    }

    /// The changes, in order.
    pub fn to_vec(&self) -> Result<Vec<Change>> {
        self.0.iter().flat_map(|block| ChangeBlock::each(&block.json)).collect()
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("texts and numbers are JSON")
}

impl From<Vec<Change>> for Changes {
    fn from(each: Vec<Change>) -> Self {
        let mut changes = Self::default();
        for Change { ordinal, key, column, old, new, old_type, restored } in each {
            let value = ColumnChange { column: &column, old, new, old_type, restored };
            changes.push_row(ordinal, &key, [value]);
        }
        changes
    }
}

impl ChangeBlock {
    /// Parses the changes in a block's JSON text lazily, so that the first few cost little.
    pub fn each(json: &str) -> impl Iterator<Item = Result<Change>> {
        let unreadable =
            |error| Error::failed(format!("the ledger holds changes that cannot be read: {error}"));
        let deleted = json.starts_with('{').then(|| serde_json::from_str::<DeletedRows>(json));
        let mut rest = Some(json).filter(|json| deleted.is_none() && *json != "[]");
        let (deleted, error) = match deleted.transpose() {
            Ok(rows) => (rows, None),
            Err(error) => (None, Some(Err(unreadable(error)))),
        };
        let listed = std::iter::from_fn(move || {
            // After the array's bracket, or a comma.
            let text = rest.take()?.get(1..).unwrap_or_default();
            let mut values = serde_json::Deserializer::from_str(text).into_iter();
            let change = values.next().unwrap_or_else(|| serde_json::from_str(text));
            rest = text.get(values.byte_offset()..).filter(|rest| change.is_ok() && *rest != "]");
            Some(change.map_err(unreadable))
        });
        deleted.into_iter().flat_map(DeletedRows::changes).map(Ok).chain(error).chain(listed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deleted_rows_give_back_each_value_with_its_type() {
        let values = [
            (Some("7"), Some(OldType::Real)),
            (None, None),
            (Some("7"), None),
            (Some("x"), Some(OldType::Text)),
        ];
        let (mut rows, mut expected) = (Vec::new(), Vec::new());
        for (number, (old, old_type)) in values.into_iter().cycle().take(20_001).enumerate() {
            let (key, old) = (vec![number.to_string()], old.map(String::from));
            let value =
                ColumnChange { column: "v", old: old.clone(), old_type, ..Default::default() };
            rows.push((key.clone(), vec![value]));
            expected.push(Change { key, column: "v".into(), old, old_type, ..Change::default() });
        }
        let mut changes = Changes::default();
        changes.push_deleted_rows(&rows);
        assert!(changes.blocks().len() > 1);
        changes.push_row(None, &rows[0].0, rows[0].1.clone());
        expected.push(expected[0].clone());
        assert_eq!(changes.to_vec().unwrap(), expected);
    }

    #[test]
    fn changes_with_and_without_types_share_a_block() {
        let plain = ChangeBlock::each(r#"[[null,["4"],"v","7",null]]"#).next().unwrap().unwrap();
        assert_eq!((plain.old_type, plain.restored), (None, None));
        let typed = Change { old_type: Some(OldType::Real), ..plain.clone() };
        let restored = Change { restored: Some(Restored::Value), ..plain.clone() };
        let all = vec![plain, typed, restored];
        assert_eq!(Changes::from(all.clone()).to_vec().unwrap(), all);
    }
}
