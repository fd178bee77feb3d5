//! The bytes of one file, wherever they are.

use std::{
    fs::File,
    io::{self, Read},
    ops::Range,
    os::unix::fs::FileExt,
    sync::Arc,
};

/// Reads a range of a file that others may be reading too.
#[derive(Clone)]
pub(crate) struct Window {
    pub(crate) file: Arc<File>,
    pub(crate) rest: Range<u64>,
}

impl Window {
    pub(crate) fn skip(&mut self, bytes: u64) {
        self.rest.start = self.rest.end.min(self.rest.start + bytes);
    }
}

impl Read for Window {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let most = (self.rest.end - self.rest.start).min(out.len() as u64) as usize;
        let read = self.file.read_at(&mut out[..most], self.rest.start)?;
        self.skip(read as u64);
        Ok(read)
    }
}
