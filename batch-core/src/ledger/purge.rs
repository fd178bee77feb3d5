//! What a purge erases besides the ledger: all stored text that may quote a record.

use serde_json::{Value, json};

use crate::{
    ErrorReport, ExecutionContext, Result,
    ledger::{Manifest, Part},
};

/// The entry in a manifest's detail that says that it has been purged.
const PURGED: &str = "purged";

impl ErrorReport {
    /// What a purge leaves in place of an error's message.
    pub const PURGED_MESSAGE: &str = "the message was purged, since it may have quoted a record";
}

impl Manifest {
    /// Whether a purge has erased the manifest's notes, and the lines that it quoted.
    pub fn is_purged(&self) -> bool {
        self.detail.iter().any(|(name, _)| name == PURGED)
    }

    /// Erases the notes, the lines quoted from the input, and the digests of single records.
    ///
    /// Fields, options, spellings and the bound of the next incremental read stay. A purged
    /// manifest can still be compared with the input, but can no longer be used to read it.
    pub fn purge(&mut self) -> Result<()> {
        self.notes.clear();
        // A purge has no job at hand, so it goes by the stored form of the built-in sources' detail.
        if let Some(mut records) = self.detail.get::<Value>("records")? {
            erase_lines(&mut records);
            self.detail.put("records", records)?;
        }
        if let Some(mut inputs) = self.detail.get::<Vec<Self>>("inputs").ok().flatten() {
            inputs.iter_mut().try_for_each(Self::purge)?;
            self.detail.put("inputs", inputs)?;
        }
        self.detail.put(PURGED, true)
    }
}

fn erase_lines(records: &mut Value) {
    replace(records, "/blocks", json!([]));
    for part in records.get_mut("parts").and_then(Value::as_array_mut).into_iter().flatten() {
        replace(part, "/layout/preamble", json!(""));
        replace(part, "/layout/header", Value::Null);
        replace(part, "/layout/asides", Value::Null);
        replace(part, "/layout/set_aside", json!({}));
        replace(part, "/layout/origin/envelope", json!(["", "", ""]));
    }
}

fn replace(document: &mut Value, pointer: &str, empty: Value) {
    if let Some(value) = document.pointer_mut(pointer) {
        *value = empty;
    }
}

impl ExecutionContext {
    /// What a purge keeps of the values that a step has published, given its instance's input files.
    ///
    /// A value stays only if it is part of such a file's path. The path stays in the history anyway,
    /// and a later launch needs the value to find the file and see whether it has changed.
    pub fn kept_by_purge(&self, files: &[Part]) -> Result<Self> {
        let mut kept = Self::default();
        for (name, value) in self.iter() {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            if files.iter().any(|file| file.path.contains(&text)) {
                kept.put(name, value)?;
            }
        }
        Ok(kept)
    }
}
