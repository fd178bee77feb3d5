//! Where the files of an input come from.

use std::any::Any;

use batch_core::{Context, ExecutionContext, Result, connector::Requirements, ledger::Manifest};

#[cfg(feature = "database")]
use super::pin::SourceKeys;
use super::{Files, ReadOptions, Written};
use crate::format::InputFile;

/// The files for a new pin, and what their provider adds to it.
#[derive(Default)]
pub(crate) struct Fetched {
    pub(crate) files: Vec<InputFile>,
    /// Lines for the manifest's notes.
    pub(crate) notes: Vec<String>,
    /// Entries for the manifest's detail.
    pub(crate) detail: ExecutionContext,
    /// The keys of all the source's records, if the files hold only some of them.
    #[cfg(feature = "database")]
    pub(crate) source_keys: Option<SourceKeys>,
}

impl From<Vec<InputFile>> for Fetched {
    fn from(files: Vec<InputFile>) -> Self {
        Self { files, ..Self::default() }
    }
}

/// Provides the files of an input: those of a storage, a stream's copy, or a copy of a table's rows.
pub(crate) trait Provider: Send + Sync {
    /// The files for a new pin, unless they are optional and missing.
    fn fetch(
        &self,
        cx: &Context,
        options: &ReadOptions,
        requirements: &Requirements,
    ) -> Result<Option<Fetched>>;

    /// Writes all records with a target's draft writer, in the order of `key`, if this provider can.
    fn write_draft(
        &self,
        _: &Context,
        _key: &[String],
        _writer: &dyn Any,
    ) -> Result<Option<Written>> {
        Ok(None)
    }

    /// The files as they are now, to compare with `pinned` or to read. There are none if they are gone.
    fn fetch_again(
        &self,
        cx: &Context,
        options: &ReadOptions,
        _pinned: &Manifest,
    ) -> Result<Vec<InputFile>> {
        Ok(self.fetch(cx, options, &Requirements::default())?.unwrap_or_default().files)
    }

    /// The keys of all records as they are now, for a restart that has lost those of its pin.
    #[cfg(feature = "database")]
    fn fetch_keys(&self, _cx: &Context, _key: &[String]) -> Result<Option<SourceKeys>> {
        Ok(None)
    }

    /// Names the bound that an incremental read shares with other instances, if there is one.
    fn shared_bound(&self, _cx: &Context, _options: &ReadOptions) -> Result<Option<String>> {
        Ok(None)
    }

    /// Fails if a new manifest is not the expected one.
    fn approve(&self, _manifest: &Manifest) -> Result<()> {
        Ok(())
    }

    fn is_present(&self, _cx: &Context) -> Result<bool> {
        Ok(true)
    }

    /// The provider as files in a storage. Only those can be optional, be archived, or do without a snapshot.
    fn as_files(&self) -> Option<&Files> {
        None
    }
}
