//! The description of a pinned input.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::{ExecutionContext, InstanceId, ManifestId, VisitId, schema::Field};

/// Options by name, as the user gave them. A restart with different ones is refused.
pub type Options = BTreeMap<String, String>;

/// What one pass over an input found. Everything that a step commits comes from this input.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The path, table or query.
    pub source: String,
    /// The input's size and time, or a snapshot's name. It is recorded, and never compared.
    pub version: String,
    /// The number of records in the input.
    pub records: u64,
    /// The input's digest, in hex. For one file it is what `sha256sum` prints, and for several
    /// files it is the digest of their digests.
    pub sha256: String,
    /// The input's files.
    pub parts: Vec<Part>,
    /// The fields of the input's records.
    pub fields: Vec<Field>,
    /// The fields that make up the key.
    pub key: Vec<String>,
    /// Names the encoding of keys in the key blocks. Equal forms encode a key as equal bytes.
    #[serde(default)]
    pub key_form: String,
    /// The options of source, processor and target that decide what is stored.
    pub options: Options,
    /// The table or file that the records go to.
    pub destination: Option<Destination>,
    /// What the pin detected or decided, for people to read.
    pub notes: Vec<String>,
    /// The lines that are neither a header nor a record. Version 0.1 did not store them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
    /// Entries that only the source or the target understands, such as the digests of blocks.
    pub detail: ExecutionContext,
}

impl Manifest {
    /// The prefix of `source` in a manifest whose records are the rejects of a step.
    pub const REJECTS_OF: &str = "the rejects of ";

    /// Whether the launcher has set `flag` on this manifest.
    pub fn has(&self, flag: ManifestFlag) -> bool {
        self.detail.iter().any(|(name, _)| name == flag.stored_as())
    }

    /// Sets `flag`, which is stored in the manifest's `detail`.
    pub fn set(&mut self, flag: ManifestFlag) {
        self.detail.put(flag.stored_as(), true).expect("a boolean is JSON");
    }
}

/// A fact that the launcher notes on a manifest when it pins the input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ManifestFlag {
    /// The records go to a table without a key. [`Manifest::key`] does not tell, since a source may
    /// have a key that its target lacks, or the other way round.
    Keyless,
    /// The files are archived once the instance has completed. Version 0.1 did not set this flag.
    ToArchive,
}

impl ManifestFlag {
    fn stored_as(self) -> &'static str {
        match self {
            Self::Keyless => "target.keyless",
            Self::ToArchive => "source.to_archive",
        }
    }
}

/// One file of an input.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// The file's path when it was pinned.
    pub path: String,
    /// The file's size and modification time.
    pub version: String,
    /// The file's digest, as `sha256sum` prints it.
    pub sha256: String,
    /// The digest of the bytes that are read, if they are compressed or are only a part of the
    /// file. It is computed only for records that are appended without a key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_sha256: Option<String>,
    /// The path to which the file was moved after its instance completed.
    pub archived: Option<String>,
}

impl Part {
    /// The digest by which the same content is recognised in a later load.
    pub fn content_digest(&self) -> &str {
        self.content_sha256.as_deref().unwrap_or(&self.sha256)
    }
}

/// Consecutive lines of a file that are neither its header nor records. Their text is not stored
/// here, so that the list can outlive a purge.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    /// The file's position in [`Manifest::parts`].
    pub part: usize,
    /// The first line's number, from 1. It is unknown for a footer or trailer that version 0.1
    /// pinned.
    pub first_line: Option<u64>,
    /// The number of lines.
    pub lines: u64,
    /// Why the lines were left out.
    pub reason: LeftOutAs,
}

/// The reason why a line of a file was left out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LeftOutAs {
    /// A line above the header.
    #[display("title")]
    Title,
    /// A line above the header that starts with `#` or `//`.
    #[display("comment")]
    Comment,
    /// A first line such as `sep=;`.
    #[display("names the delimiter")]
    Delimiter,
    /// Dashes below the header.
    #[display("underlines the header")]
    Underline,
    /// A footer line. The options say how many there are.
    #[display("footer")]
    Footer,
    /// The lead record.
    #[display("lead record")]
    Lead,
    /// The trailer record.
    #[display("trailer record")]
    Trailer,
}

/// Where a step's records go.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    /// A table.
    Table {
        /// The table's database, without a password, or `None` for the repository's database.
        database: Option<String>,
        /// The table's name.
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
    /// The manifest's id.
    pub id: ManifestId,
    /// The manifest that this one replaces, in this revision or the one before.
    pub supersedes: Option<ManifestId>,
    /// The instance that pinned the input.
    pub instance: InstanceId,
    /// The visit that pinned the input.
    pub visit: VisitId,
    /// The name of the step that pinned the input.
    pub step: String,
    /// When the manifest was stored.
    pub pinned_at: DateTime<Utc>,
    /// The description of the input.
    pub manifest: Manifest,
}
