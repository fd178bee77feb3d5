//! The bytes of one file of an input, wherever they are, and their digest.

use std::{
    fs::File,
    io::{self, Read},
    ops::Range,
    os::unix::fs::FileExt,
    sync::Arc,
};

use batch_core::{
    Error, Result,
    ledger::{Manifest, Part},
};
use sha2::{Digest, Sha256};

use crate::{files, format::Layout};

#[derive(Clone)]
pub(crate) struct Piece {
    /// The file's path, or what people call the stream, table or query.
    pub(crate) path: String,
    pub(crate) version: String,
    pub(crate) content: Content,
    /// Set if we wrote the bytes ourselves.
    pub(crate) layout: Option<Layout>,
}

#[derive(Clone)]
pub(crate) enum Content {
    /// At its path, where it had this length.
    InPlace(u64),
    /// In a copy of our own.
    Held(Arc<File>, Range<u64>),
    Rendered(Arc<Rendered>),
}

/// A file's bytes, and the text that was made of those with this digest.
pub(crate) struct Rendered {
    pub(crate) original: Content,
    pub(crate) digest: Digested,
    pub(crate) text: Content,
}

impl Content {
    fn length(&self) -> u64 {
        match self {
            Self::InPlace(length) => *length,
            Self::Held(_, range) => range.end - range.start,
            Self::Rendered(rendered) => rendered.text.length(),
        }
    }

    fn open(&self, path: &str) -> Result<Window> {
        Ok(match self {
            Self::InPlace(_) => {
                let file = File::open(path).map_err(files::cannot("open", path.as_ref()))?;
                Window { file: Arc::new(file), rest: 0..u64::MAX }
            }
            Self::Held(file, range) => Window { file: Arc::clone(file), rest: range.clone() },
            Self::Rendered(rendered) => rendered.original.open(path)?,
        })
    }
}

impl Piece {
    /// That of the bytes that hold its text.
    pub(crate) fn length(&self) -> u64 {
        self.content.length()
    }

    /// The file's own bytes.
    pub(crate) fn open(&self) -> Result<Window> {
        self.content.open(&self.path)
    }

    /// The bytes that hold its text.
    pub(crate) fn open_text(&self) -> Result<Window> {
        self.rendered().map_or(&self.content, |rendered| &rendered.text).open(&self.path)
    }

    /// The bytes that hold its text, for a pass that ends with the digest of the file's own.
    pub(crate) fn open_to_digest(&self) -> Result<Hashing<Window>> {
        let known = self.rendered().map(|rendered| rendered.digest.clone());
        Ok(Hashing { known, ..Hashing::new(self.open_text()?) })
    }

    pub(crate) fn rendered(&self) -> Option<&Rendered> {
        if let Content::Rendered(rendered) = &self.content { Some(rendered) } else { None }
    }

    /// The file as it was before it was rendered.
    pub(crate) fn original(&self) -> Self {
        let content = self.rendered().map_or(&self.content, |rendered| &rendered.original);
        Self { content: content.clone(), ..self.clone() }
    }

    pub(crate) fn digest(&self) -> Result<Digested> {
        Digested::of(self.open()?).map_err(files::cannot("read", self.path.as_ref()))
    }
}

/// Reads a range of a file that others may be reading too.
#[derive(Clone)]
pub(crate) struct Window {
    file: Arc<File>,
    rest: Range<u64>,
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

/// Hashes what is read through it.
pub(crate) struct Hashing<R> {
    inner: R,
    sha256: Sha256,
    /// The digest, if it need not be computed.
    known: Option<Digested>,
    bytes: u64,
}

#[derive(Clone)]
pub(crate) struct Digested {
    pub(crate) sha256: String,
    pub(crate) bytes: u64,
}

impl Digested {
    pub(crate) fn of(bytes: impl Read) -> io::Result<Self> {
        let mut reader = io::BufReader::with_capacity(128 << 10, Hashing::new(bytes));
        io::copy(&mut reader, &mut io::sink())?;
        Ok(reader.into_inner().finish())
    }
}

impl<R> Hashing<R> {
    pub(crate) fn new(inner: R) -> Self {
        Self { inner, sha256: Sha256::new(), known: None, bytes: 0 }
    }

    pub(crate) fn finish(self) -> Digested {
        let sha256 = hex::encode(self.sha256.finalize());
        self.known.unwrap_or(Digested { sha256, bytes: self.bytes })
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

/// The part of a manifest that says which bytes were pinned.
pub(crate) fn describe(pieces: &[Piece], digests: &[Digested]) -> Manifest {
    let part = |(piece, digest): (&Piece, &Digested)| Part {
        path: piece.path.clone(),
        version: piece.version.clone(),
        sha256: digest.sha256.clone(),
        ..Part::default()
    };
    let parts: Vec<_> = pieces.iter().zip(digests).map(part).collect();
    let (source, version, sha256) = match &parts[..] {
        [only] => (only.path.clone(), only.version.clone(), only.sha256.clone()),
        _ => (
            format!(
                "{} and {} more",
                parts.first().map_or("", |part| &part.path),
                parts.len().saturating_sub(1)
            ),
            format!(
                "{} files, {} bytes",
                parts.len(),
                digests.iter().map(|digest| digest.bytes).sum::<u64>()
            ),
            hex::encode(Sha256::digest(
                parts.iter().map(|part| format!("{}\n", part.sha256)).collect::<String>(),
            )),
        ),
    };
    Manifest { source, version, sha256, parts, ..Manifest::default() }
}

pub(crate) fn changed_while_read(path: &str, line: u64) -> Error {
    Error::failed(format!("{path} changed while it was being read, at line {line} or after; none of the new content was written"))
        .with_hint("put the pinned file back and launch again, or launch with --correct REASON to load the new one")
}
