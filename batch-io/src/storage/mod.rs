//! Where files are kept: the [`Storage`] trait, and the local file system behind it.

mod access;
mod archive;
mod digest;
mod local;
mod new_file;
mod output_path;
mod standard_output;

use std::{fmt::Debug, fs::File, io::Read, time::SystemTime};

pub(crate) use access::{Access, ORDINARY, PRIVATE};
use batch_core::{Error, Result, ledger::Part};
pub(crate) use digest::{FileDigest, Hashing};
pub use local::LocalStorage;
pub(crate) use local::{name, parent, sync_parent};
#[cfg(feature = "database")]
pub(crate) use new_file::nameless_beside;
pub(crate) use new_file::{NewFile, draft_mode};
pub(crate) use output_path::{OutputPath, check_replaceable, is_own_input, replace};
pub use standard_output::StandardOutput;

pub(crate) use crate::spill::{Window, cannot, create_private_folder, nameless, nameless_in};

/// A place that holds files, such as a bucket or a server.
///
/// [`Files::in_storage`](crate::Files::in_storage) reads from one, and
/// [`FileTarget::in_storage`](crate::FileTarget::in_storage) writes to one. A storage need not notice
/// that a file has changed, because the pin hashes what it reads and each later read is verified.
/// Paths are stored and shown, so they must not hold secrets.
pub trait Storage: Debug + Send + Sync {
    /// Describes the file at `path`, if there is one.
    fn find(&self, path: &str) -> Result<Option<FileInfo>>;

    /// Describes the files whose paths match the pattern, in any order.
    fn list(&self, pattern: &PathPattern) -> Result<Vec<FileInfo>>;

    /// Reads the file at `path`, from the byte at `offset` to its end.
    ///
    /// A load opens a file several times. With [`Pin::Snapshot`](crate::Pin::Snapshot) it reads the
    /// whole file only once.
    fn open(&self, path: &str, offset: u64) -> Result<Box<dyn Read + Send>>;

    /// Makes `content` the file at `path`, in place of any earlier one. Nobody may see only a part of
    /// it there. After a crash, the same content may be published again.
    fn publish(&self, path: &str, content: &mut File) -> Result<()>;

    /// Moves pinned files into `folder`, and returns their parts with `archived` set. It may be called
    /// again after a crash. A file that no longer has its part's digest must stay where it is.
    fn archive(&self, _parts: &[Part], folder: &str) -> Result<Vec<Part>> {
        Err(Error::invalid(format!("this storage cannot archive files in {folder}")))
    }
}

/// A file in a [`Storage`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileInfo {
    /// The path by which the storage opens the file.
    pub path: String,
    /// The file's length in bytes.
    pub length: u64,
    /// What tells people this content from another at the same path, such as an ETag.
    pub version: String,
    /// When the file was last written to, if that is known. Only [`Files::min_age`](crate::Files::min_age) needs it.
    pub modified: Option<SystemTime>,
}

/// A glob over the paths of a [`Storage`], such as `inbox/*.csv`.
#[derive(Debug, Clone)]
pub struct PathPattern(glob::Pattern);

impl PathPattern {
    /// Files that start with a point are usually still being uploaded, so no wildcard matches that point.
    const OPTIONS: glob::MatchOptions = glob::MatchOptions {
        case_sensitive: true,
        require_literal_separator: true,
        require_literal_leading_dot: true,
    };

    /// Parses a glob.
    pub fn new(pattern: &str) -> Result<Self> {
        glob::Pattern::new(pattern).map(Self).map_err(|error| Self::invalid(pattern, &error))
    }

    /// Whether the pattern matches `path`. Only `**` matches a slash.
    pub fn matches(&self, path: &str) -> bool {
        self.0.matches_with(path, Self::OPTIONS)
    }

    /// The glob's text.
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    fn invalid(pattern: &str, error: &glob::PatternError) -> Error {
        Error::invalid(format!("{pattern} is not a valid pattern: {}", error.msg))
    }
}
