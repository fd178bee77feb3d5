//! The SHA-256 of a file, computed while it is read.

use std::io::{self, Read, Write};

use sha2::{Digest, Sha256};

/// Hashes what is read through it.
pub(crate) struct Hashing<R> {
    inner: R,
    sha256: Sha256,
    /// The digest, if it need not be computed.
    known: Option<FileDigest>,
    bytes: u64,
}

#[derive(Clone)]
pub(crate) struct FileDigest {
    pub(crate) sha256: String,
    pub(crate) bytes: u64,
}

impl FileDigest {
    pub(crate) fn of(bytes: impl Read) -> io::Result<Self> {
        Self::of_copy(bytes, io::sink())
    }

    /// The digest of `bytes`, which are written to `copy` as they are read.
    pub(crate) fn of_copy(bytes: impl Read, mut copy: impl Write) -> io::Result<Self> {
        let mut reader = io::BufReader::with_capacity(128 << 10, Hashing::new(bytes));
        io::copy(&mut reader, &mut copy)?;
        Ok(reader.into_inner().finish())
    }
}

impl<R> Hashing<R> {
    pub(crate) fn new(inner: R) -> Self {
        Self { inner, sha256: Sha256::new(), known: None, bytes: 0 }
    }

    /// Reads without hashing if the digest is `known`.
    pub(crate) fn unless_known(inner: R, known: Option<FileDigest>) -> Self {
        Self { known, ..Self::new(inner) }
    }

    pub(crate) fn finish(self) -> FileDigest {
        let sha256 = hex::encode(self.sha256.finalize());
        self.known.unwrap_or(FileDigest { sha256, bytes: self.bytes })
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(out)?;
        if self.known.is_none() {
            self.sha256.update(&out[..read]);
        }
        self.bytes += read as u64;
        Ok(read)
    }
}
