//! Byte strings that are written once and read in order, in memory while they are few.

use std::{
    fs::File,
    io::Write,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use batch_core::{Error, Result};

use super::{cannot, nameless, varint};

/// The bytes that a reader fetches at a time. A spool buffers eight times as many.
const BUFFER: usize = 32 << 10;

/// A list of byte strings that overflows into a nameless temporary file.
#[derive(Default)]
pub(crate) struct Spool {
    folder: PathBuf,
    file: Option<File>,
    written: u64,
    tail: Vec<u8>,
}

impl Spool {
    /// A spool that overflows into `folder`.
    pub(crate) fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), ..Self::default() }
    }

    /// Reads a file of `length` bytes whose entries were written with [`varint::push_bytes`].
    #[cfg(feature = "database")]
    pub(crate) fn of_file(folder: &Path, file: File, length: u64) -> Self {
        Self { file: Some(file), written: length, ..Self::new(folder) }
    }

    /// Where the next entry will start.
    pub(crate) fn position(&self) -> u64 {
        self.written + self.tail.len() as u64
    }

    #[inline]
    pub(crate) fn push(&mut self, entry: &[u8]) -> Result<()> {
        varint::push_bytes(&mut self.tail, entry);
        if self.tail.len() >= BUFFER * 8 { self.overflow() } else { Ok(()) }
    }

    fn overflow(&mut self) -> Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            empty => empty.insert(nameless(&self.folder)?),
        };
        file.write_all(&self.tail).map_err(cannot("write a temporary file in", &self.folder))?;
        self.written += self.tail.len() as u64;
        self.tail.clear();
        Ok(())
    }

    /// Reads all entries.
    pub(crate) fn entries(self: &Arc<Self>) -> Entries {
        self.between(0, self.position())
    }

    /// Reads the entries between two positions.
    pub(crate) fn between(self: &Arc<Self>, start: u64, end: u64) -> Entries {
        Entries { spool: Arc::clone(self), next: start, end, buffer: Vec::new(), entry: 0..0 }
    }

    fn read_at(&self, position: u64, out: &mut [u8]) -> Result<()> {
        let in_file = self.written.saturating_sub(position).min(out.len() as u64) as usize;
        let (from_file, from_tail) = out.split_at_mut(in_file);
        if let Some(file) = &self.file {
            file.read_exact_at(from_file, position)
                .map_err(cannot("read a temporary file in", &self.folder))?;
        }
        let start = position.saturating_sub(self.written) as usize;
        from_tail.copy_from_slice(&self.tail[start..start + from_tail.len()]);
        Ok(())
    }
}

/// A cursor on a spool.
pub(crate) struct Entries {
    spool: Arc<Spool>,
    next: u64,
    end: u64,
    buffer: Vec<u8>,
    entry: std::ops::Range<usize>,
}

impl Entries {
    /// Moves to the next entry, if there is one.
    #[inline]
    pub(crate) fn advance(&mut self) -> Result<bool> {
        loop {
            let mut rest = &self.buffer[self.entry.end..];
            if let Some(entry) = varint::take_bytes(&mut rest) {
                let end = self.buffer.len() - rest.len();
                self.entry = end - entry.len()..end;
                return Ok(true);
            }
            if !self.refill()? {
                return Ok(false);
            }
        }
    }

    /// The current entry.
    #[inline]
    pub(crate) fn entry(&self) -> &[u8] {
        &self.buffer[self.entry.clone()]
    }

    /// The position after the current entry.
    #[cfg(feature = "database")]
    pub(crate) fn position(&self) -> u64 {
        self.next - (self.buffer.len() - self.entry.end) as u64
    }

    fn refill(&mut self) -> Result<bool> {
        self.buffer.drain(..self.entry.end);
        self.entry = 0..0;
        let kept = self.buffer.len();
        let more = (self.end - self.next).min(BUFFER.max(kept) as u64) as usize;
        if more == 0 && kept > 0 {
            return Err(Error::failed("a temporary file ends in the middle of an entry"));
        }
        self.buffer.resize(kept + more, 0);
        self.spool.read_at(self.next, &mut self.buffer[kept..])?;
        self.next += more as u64;
        Ok(more > 0)
    }
}
