//! The traits by which another crate adds a format.

use std::fs::File;

use batch_core::{Context, Result};

use super::{RecordBuffer, SpooledRecords};
use crate::Cell;

/// A format that [`Records::in_format`](crate::Records::in_format) can read.
///
/// The format only turns bytes into records. Pinning, rejects and restarts work as for any other.
pub trait ReadFormat: Send + Sync {
    /// The format's name, with each setting that affects the records. A restart refuses another name.
    fn name(&self) -> String;

    /// Reads all records of `file`, which is a private copy with any gzip, zstd or zip layer removed.
    ///
    /// A restart calls it again, and the same bytes must give the same records. An error fails the
    /// step before it writes.
    fn read(&self, cx: &Context, file: File) -> Result<RecordBuffer>;
}

/// A format that [`FileTarget::in_format`](crate::FileTarget::in_format) can write.
///
/// The target spools the records as they commit, and has the format write the file once it has all.
pub trait WriteFormat: Send + Sync {
    /// The format's name, with each setting that affects the file. A restart refuses another name.
    fn name(&self) -> String;

    /// Writes a whole file to `out`. It is called again if the process dies before the file is published.
    fn write(&self, records: &SpooledRecords<'_>, out: &File) -> Result<()>;

    /// The test of each value that is not NULL, if there are values that the format cannot hold.
    fn value_check(&self) -> Option<ValueCheck> {
        None
    }
}

/// Makes a reject of a record with a value that a format cannot hold. The error follows the value in
/// a sentence, as `"is too long"` does.
pub type ValueCheck = fn(&Cell<'_>) -> Result<(), &'static str>;
