//! The description of a pinned input.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{ExecutionContext, Field, InstanceId, ManifestId, VisitId};

/// Options by name, as the user gave them. A restart with different ones is refused.
pub type Options = BTreeMap<String, String>;

/// What one pass over an input found. Everything that a step commits comes from this input.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The path, table or query.
    pub source: String,
    /// Size and time, or a snapshot's name. Recorded, never compared.
    pub version: String,
    /// How many records it holds.
    pub records: u64,
    /// In hex. For one file it is what `sha256sum` prints; for several, the digest of theirs.
    pub sha256: String,
    /// The files that it consists of.
    pub parts: Vec<Part>,
    /// The fields of its records.
    pub fields: Vec<Field>,
    /// The fields that make up the key.
    pub key: Vec<String>,
    /// Names the way in which its key blocks spell keys. Where it is equal, so are a key's bytes.
    #[serde(default)]
    pub key_form: String,
    /// The options of source, processor and target that decide what is stored.
    pub options: Options,
    /// Where its records go.
    pub destination: Option<Destination>,
    /// What the pin detected or decided, for people to read.
    pub notes: Vec<String>,
    /// What only its source understands, such as the digests of blocks.
    pub detail: ExecutionContext,
}

/// One file of an input.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// Where it was.
    pub path: String,
    /// Its size and time.
    pub version: String,
    /// What `sha256sum` prints for it.
    pub sha256: String,
    /// Where it was moved once its instance completed.
    pub archived: Option<String>,
}

/// Where a step's records go.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    /// A table.
    Table {
        /// Its database, without a password; none if that is the repository's own.
        database: Option<String>,
        /// Its name.
        name: String,
    },
    /// A file, by path, or [standard output](Self::STANDARD_OUTPUT).
    File(String),
}

impl Destination {
    /// The path that stands for standard output.
    pub const STANDARD_OUTPUT: &str = "-";

    /// Whether the records are streamed to standard output.
    pub fn is_standard_output(&self) -> bool {
        matches!(self, Self::File(path) if path == Self::STANDARD_OUTPUT)
    }
}

/// A manifest in the history.
#[derive(Debug, Clone, PartialEq)]
pub struct StoredManifest {
    /// Its number.
    pub id: ManifestId,
    /// The manifest that it replaces, in this revision or the one before.
    pub supersedes: Option<ManifestId>,
    /// Its instance.
    pub instance: InstanceId,
    /// The visit that pinned it.
    pub visit: VisitId,
    /// That visit's step.
    pub step: String,
    /// When it was stored.
    pub pinned_at: DateTime<Utc>,
    /// What it says.
    pub manifest: Manifest,
}
