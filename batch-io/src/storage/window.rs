//! Reads a part of a temporary file.

use std::{
    fs::File,
    io::{self, Read},
    ops::Range,
    os::unix::fs::FileExt,
    sync::Arc,
};

/// Reads a range of a file that others may be reading too.
pub(crate) struct Window {
    pub(crate) file: Arc<File>,
    pub(crate) rest: Range<u64>,
}

impl Read for Window {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let most = self.rest.end.saturating_sub(self.rest.start).min(out.len() as u64) as usize;
        let read = self.file.read_at(&mut out[..most], self.rest.start)?;
        self.rest.start += read as u64;
        Ok(read)
    }
}
