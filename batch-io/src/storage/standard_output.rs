//! Standard output as the place to which records are written.

use std::{
    fs::File,
    io,
    os::fd::AsFd,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

use batch_core::{Error, Result};

use super::OutputPath;

static IS_RESERVED: AtomicBool = AtomicBool::new(false);

/// The process's standard output. Once it is reserved for records, a program must print everything
/// else to standard error.
#[derive(Debug, Clone, Copy)]
pub struct StandardOutput;

impl StandardOutput {
    /// The hint for a run that has ended before all records were sent.
    pub const INCOMPLETE: &str =
        "the output is incomplete, so discard it; the same command sends all of it again";

    /// Reserves standard output if `path` is `-`, `/dev/stdout` or another link to it, and returns
    /// whether the path is one of those.
    ///
    /// A [`FileTarget`](crate::FileTarget) does this itself, as soon as it knows its path.
    pub fn reserve_for(path: &Path) -> bool {
        matches!(OutputPath::resolve(path), Ok(OutputPath::StandardOutput))
    }

    /// Whether records have been directed to standard output.
    pub fn is_reserved() -> bool {
        IS_RESERVED.load(Ordering::Relaxed)
    }

    pub(super) fn reserve() {
        IS_RESERVED.store(true, Ordering::Relaxed);
    }

    /// A copy of the descriptor. Unlike [`io::Stdout`], the copy has no buffer and reports every error.
    pub(crate) fn open() -> Result<File> {
        io::stdout().as_fd().try_clone_to_owned().map(File::from).map_err(Self::failure)
    }

    pub(crate) fn failure(error: io::Error) -> Error {
        Error::failed(format!("cannot write to standard output: {error}"))
            .with_hint(Self::INCOMPLETE)
    }
}
