//! The description of a pinned input.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{ExecutionContext, InstanceId, ManifestId, VisitId, schema::Field};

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
    /// The lines that are neither a header nor a record. Version 0.1 did not store them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
    /// What only its source understands, such as the digests of blocks.
    pub detail: ExecutionContext,
}

impl Manifest {
    /// How its `source` starts if its records are the rejects of a step.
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
    /// Where it was.
    pub path: String,
    /// Its size and time.
    pub version: String,
    /// What `sha256sum` prints for it.
    pub sha256: String,
    /// The digest of what is read of it, if that is packed or is only a part of the file. It is
    /// computed only for records that are appended without a key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_sha256: Option<String>,
    /// Where it was moved once its instance completed.
    pub archived: Option<String>,
}

impl Part {
    /// The digest by which its content is recognised when it comes again.
    pub fn content_digest(&self) -> &str {
        self.content_sha256.as_deref().unwrap_or(&self.sha256)
    }
}

/// Lines of a file that follow one another, and are neither its header nor records. Their text is
/// not kept here, so that the list can outlive a purge.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    /// The file's position in [`Manifest::parts`].
    pub part: usize,
    /// The first of the lines, from 1. It is not known for a footer or trailer that version 0.1 pinned.
    pub first_line: Option<u64>,
    /// How many lines they are.
    pub lines: u64,
    /// Why they were left out.
    pub reason: LeftOutAs,
}

/// What a line that was left out is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LeftOutAs {
    /// A line above the header.
    Title,
    /// A line above the header that starts with `#` or `//`.
    Comment,
    /// A first line such as `sep=;`.
    Delimiter,
    /// Dashes below the header.
    Underline,
    /// One of the last lines, as many as the options say.
    Footer,
    /// The lead record.
    Lead,
    /// The trailer record.
    Trailer,
}

impl std::fmt::Display for LeftOutAs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Title => "title",
            Self::Comment => "comment",
            Self::Delimiter => "names the delimiter",
            Self::Underline => "underlines the header",
            Self::Footer => "footer",
            Self::Lead => "lead record",
            Self::Trailer => "trailer record",
        })
    }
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
