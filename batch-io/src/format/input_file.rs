//! One file of an input: its name, its bytes, and any text that was rendered from them.

use std::{
    fs::File,
    io::{self, BufWriter, Read, Write},
    ops::Range,
    path::PathBuf,
    sync::Arc,
};

use batch_core::{Context, Error, Result};

use super::Layout;
use crate::storage::{self, FileDigest, Hashing, Storage, Window};

/// The bytes of a file that is being read.
pub(crate) type FileBytes = Box<dyn Read + Send>;

#[derive(Clone)]
pub(crate) struct InputFile {
    /// The file's path, or what people call the stream, table or query.
    pub(crate) path: String,
    pub(crate) version: String,
    pub(crate) content: Content,
    /// The layout, if it is known because this crate wrote the text.
    pub(crate) layout: Option<Layout>,
}

#[derive(Clone)]
pub(crate) enum Content {
    /// At its path in this storage, where it had this length.
    InPlace(Arc<dyn Storage>, u64),
    /// In a copy of our own.
    Held(Arc<File>, Range<u64>),
    Rendered(Arc<Rendered>),
}

/// A file's bytes, and the text that was made of those with this digest.
pub(crate) struct Rendered {
    pub(crate) original: Content,
    pub(crate) digest: FileDigest,
    pub(crate) text: Content,
}

impl Content {
    fn length(&self) -> u64 {
        match self {
            Self::InPlace(_, length) => *length,
            Self::Held(_, range) => range.end - range.start,
            Self::Rendered(rendered) => rendered.text.length(),
        }
    }

    fn open(&self, path: &str, offset: u64) -> Result<FileBytes> {
        match self {
            Self::InPlace(storage, _) => storage.open(path, offset),
            Self::Held(file, range) => {
                let rest = range.start.saturating_add(offset)..range.end;
                Ok(Box::new(Window { file: Arc::clone(file), rest }))
            }
            Self::Rendered(rendered) => rendered.original.open(path, offset),
        }
    }
}

impl InputFile {
    /// The length of the bytes that hold the file's text.
    pub(crate) fn length(&self) -> u64 {
        self.content.length()
    }

    /// The file's own bytes.
    pub(crate) fn open(&self) -> Result<FileBytes> {
        self.open_at(0)
    }

    /// The file's own bytes, from `offset` on.
    pub(crate) fn open_at(&self, offset: u64) -> Result<FileBytes> {
        self.content.open(&self.path, offset)
    }

    /// The bytes that hold the file's text, from `offset` on.
    pub(crate) fn open_text(&self, offset: u64) -> Result<FileBytes> {
        self.rendered().map_or(&self.content, |rendered| &rendered.text).open(&self.path, offset)
    }

    /// Reads the bytes that hold the file's text, and then gives the digest of the original bytes.
    pub(crate) fn open_to_digest(&self) -> Result<Hashing<FileBytes>> {
        let known = self.rendered().map(|rendered| rendered.digest.clone());
        Ok(Hashing::unless_known(self.open_text(0)?, known))
    }

    pub(crate) fn rendered(&self) -> Option<&Rendered> {
        if let Content::Rendered(rendered) = &self.content { Some(rendered) } else { None }
    }

    /// The file, with the text that was rendered from its bytes. Those have this digest.
    pub(super) fn with_text(&self, text: Content, digest: FileDigest, layout: Layout) -> Self {
        let rendered = Arc::new(Rendered { original: self.content.clone(), digest, text });
        Self { content: Content::Rendered(rendered), layout: Some(layout), ..self.clone() }
    }

    /// The file as it was before it was rendered.
    pub(crate) fn original(&self) -> Self {
        let content = self.rendered().map_or(&self.content, |rendered| &rendered.original);
        Self { content: content.clone(), ..self.clone() }
    }

    pub(crate) fn digest(&self) -> Result<FileDigest> {
        FileDigest::of(self.open()?).map_err(self.cannot_read())
    }

    pub(crate) fn cannot_read(&self) -> impl FnOnce(io::Error) -> Error {
        storage::cannot("read", self.path.as_ref())
    }
}

/// A temporary file to which the text of an input is written.
pub(super) struct TextFile {
    file: BufWriter<File>,
    folder: PathBuf,
    pub(super) length: u64,
    /// The most that the file which is being rendered may unpack to.
    pub(super) most: u64,
}

impl TextFile {
    pub(super) fn new(cx: &Context) -> Result<Self> {
        let file = BufWriter::with_capacity(256 << 10, storage::nameless(&cx.work_dir)?);
        Ok(Self {
            file,
            folder: storage::parent(&cx.work_dir).to_owned(),
            length: 0,
            most: u64::MAX,
        })
    }

    #[inline]
    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.length += bytes.len() as u64;
        if self.length > self.most {
            return Err(Error::failed(super::packing::too_large()));
        }
        let written = self.file.write_all(bytes);
        written.map_err(storage::cannot("write a temporary file in", &self.folder))
    }

    pub(super) fn finish(self) -> Result<Content> {
        let failed = storage::cannot("write a temporary file in", &self.folder);
        let file = self.file.into_inner().map_err(|error| failed(error.into()))?;
        Ok(Content::Held(Arc::new(file), 0..self.length))
    }
}
