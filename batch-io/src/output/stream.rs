//! Records on their way to standard output, from which nothing can be taken back.

use std::{
    fs::File,
    io::{self, Seek, Write},
    path::{Path, PathBuf},
};

use batch_core::{Context, Error, Result};

use super::Frame;
use crate::storage::{self, StandardOutput};

pub(super) struct Stream {
    out: File,
    /// Holds the records of a format that is written whole at the end, until then.
    spool: Option<File>,
    work_dir: PathBuf,
    is_empty: bool,
    /// The ordinal of the last write, which is not made again when its commit is retried.
    last: Option<u64>,
    /// Set while a write is under way. After a failed one, nobody knows how much of it was sent.
    is_torn: bool,
}

impl Stream {
    pub(super) fn open(cx: &Context, is_spooled: bool) -> Result<Self> {
        Ok(Self {
            out: StandardOutput::open()?,
            spool: is_spooled.then(|| storage::nameless(&cx.work_dir)).transpose()?,
            work_dir: cx.work_dir.clone(),
            is_empty: true,
            last: None,
            is_torn: false,
        })
    }

    /// Sends the records from ordinal `first` on, unless that has been done.
    pub(super) fn append(&mut self, first: u64, frame: Frame<'_>, records: &[u8]) -> Result<()> {
        if self.is_torn {
            return Err(StandardOutput::failure(io::Error::other("an earlier write failed")));
        }
        if self.last.replace(first) == Some(first) {
            return Ok(());
        }
        self.is_torn = true;
        for bytes in frame.around(records, self.is_empty) {
            match &mut self.spool {
                Some(spool) => spool.write_all(bytes).map_err(Self::spool_failure)?,
                None => self.out.write_all(bytes).map_err(StandardOutput::failure)?,
            }
            self.is_empty &= bytes.is_empty();
        }
        self.is_torn = false;
        Ok(())
    }

    /// Sends the file that `write` makes of the spool. `write` is given a folder for temporary files.
    pub(super) fn convert(
        &mut self,
        write: impl FnOnce(&File, &Path, &File) -> Result<()>,
    ) -> Result<()> {
        let Some(spool) = self.spool.take() else { return Ok(()) };
        self.is_torn = true;
        let mut whole = storage::nameless(&self.work_dir)?;
        write(&spool, storage::parent(&self.work_dir), &whole)?;
        whole.rewind().map_err(Self::spool_failure)?;
        io::copy(&mut whole, &mut self.out).map_err(StandardOutput::failure)?;
        self.is_torn = false;
        Ok(())
    }

    fn spool_failure(error: io::Error) -> Error {
        Error::failed(format!("cannot keep the records in the work folder: {error}"))
    }
}
