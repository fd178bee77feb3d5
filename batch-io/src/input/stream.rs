//! Standard input, or anything else that can be read only once.

use std::{io::Read, path::Path, sync::Arc};

use batch_core::{Context, Error, Result, connector::Requirements, ledger::Manifest};

use super::{Fetched, Provider, ReadOptions, files::expect_sha256};
use crate::{
    format::{Content, InputFile},
    storage::{self, FileDigest},
};

/// A copy of a stream, taken before the launch so that its digest can name the instance.
#[derive(Clone)]
pub struct Captured {
    file: InputFile,
    sha256: String,
    expected: Option<String>,
}

impl Captured {
    /// Reads `stream` to its end into a file with no name in `folder`. Messages call it `name`.
    pub fn read(name: impl Into<String>, stream: impl Read, folder: &Path) -> Result<Self> {
        let path = name.into();
        let file = storage::nameless_in(folder)?;
        let FileDigest { sha256, bytes } = FileDigest::of_copy(stream, &file)
            .map_err(storage::cannot("keep a copy of", path.as_ref()))?;
        let content = Content::Held(Arc::new(file), 0..bytes);
        let file = InputFile { path, version: format!("{bytes} bytes"), content, layout: None };
        Ok(Self { file, sha256, expected: None })
    }

    /// The SHA-256 of the stream, in hex.
    pub fn sha256(&self) -> &str {
        &self.sha256
    }

    /// Refuses a stream with any other SHA-256.
    #[must_use]
    pub fn expect_sha256(self, hex: impl Into<String>) -> Self {
        Self { expected: Some(hex.into()), ..self }
    }
}

impl Provider for Captured {
    fn fetch(&self, _cx: &Context, _: &ReadOptions, _: &Requirements) -> Result<Option<Fetched>> {
        Ok(Some(vec![self.file.clone()].into()))
    }

    fn approve(&self, manifest: &Manifest) -> Result<()> {
        expect_sha256(self.expected.as_deref(), manifest)
    }
}

/// A stream that an earlier launch read, and that only its snapshot can give again.
pub(super) struct Spent;

impl Provider for Spent {
    fn fetch(&self, _cx: &Context, _: &ReadOptions, _: &Requirements) -> Result<Option<Fetched>> {
        let message = "no snapshot of the stream is kept, since nothing of it was committed";
        Err(Error::invalid(message).with_hint("pipe it into the same command again"))
    }

    fn fetch_again(&self, _: &Context, _: &ReadOptions, _: &Manifest) -> Result<Vec<InputFile>> {
        Ok(Vec::new())
    }
}
