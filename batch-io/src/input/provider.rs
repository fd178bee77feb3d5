//! Where the bytes of an input come from.

use batch_core::{
    Context, ExecutionContext, Result,
    connector::Requirements,
    ledger::{Manifest, Part},
};

use crate::{Pin, ReadOptions, format::InputFile};

/// What a supply that chooses its records has to add to their pin.
#[derive(Default)]
pub(crate) struct Extras {
    /// Lines for the manifest's notes.
    pub(crate) notes: Vec<String>,
    /// Entries for the manifest's detail.
    pub(crate) detail: ExecutionContext,
    /// The keys of all records, those that were not chosen too.
    #[cfg(feature = "database")]
    pub(crate) source_keys: Option<crate::input::pin::SourceKeys>,
}

/// Files, a stream, or the rows of a table written out as text.
pub(crate) trait Provider: Send + Sync {
    /// The bytes for a fresh pin; nothing if they are optional and missing. A supply that can
    /// choose an order takes that of `key`.
    fn fetch(&self, cx: &Context, key: &[String]) -> Result<Option<Vec<InputFile>>>;

    /// Like `fetch`, for a supply that chooses its records, and notes its choice in `choice`.
    fn choose(
        &self,
        cx: &Context,
        options: &ReadOptions,
        _wants: &Requirements,
        _choice: &mut Extras,
    ) -> Result<Option<Vec<InputFile>>> {
        self.fetch(cx, &options.key)
    }

    /// The bytes as they are now, to compare with `pinned` or to read; empty if they are gone.
    fn fetch_again(
        &self,
        cx: &Context,
        options: &ReadOptions,
        _pinned: &Manifest,
    ) -> Result<Vec<InputFile>> {
        Ok(self.fetch(cx, &options.key)?.unwrap_or_default())
    }

    /// The keys of all records as they are now, for a restart that has lost those of its pin.
    #[cfg(feature = "database")]
    fn fetch_keys(
        &self,
        _cx: &Context,
        _key: &[String],
    ) -> Result<Option<crate::input::pin::SourceKeys>> {
        Ok(None)
    }

    /// Names the bound that its incremental read shares with other instances, if it has one.
    fn shared_bound(&self, _cx: &Context, _options: &ReadOptions) -> Result<Option<String>> {
        Ok(None)
    }

    /// Has the last word on a fresh manifest.
    fn approve(&self, _manifest: &Manifest) -> Result<()> {
        Ok(())
    }

    fn default_pin(&self) -> Pin {
        Pin::Snapshot
    }

    fn is_optional(&self) -> bool {
        false
    }

    fn is_present(&self, _cx: &Context) -> Result<bool> {
        Ok(true)
    }

    fn outlives_instance(&self, _cx: &Context) -> Result<bool> {
        Ok(false)
    }

    fn may_need_release(&self) -> bool {
        false
    }

    fn release(&self, _cx: &Context, _manifest: &Manifest) -> Result<Option<Vec<Part>>> {
        Ok(None)
    }
}

/// The methods of `Input` that only ask the supply, which `$supply` gets from `self`.
macro_rules! ask_provider {
    ($supply:expr) => {
        fn is_optional(&self) -> bool {
            Provider::is_optional($supply(self))
        }

        fn is_present(&self, cx: &Context) -> Result<bool> {
            Provider::is_present($supply(self), cx)
        }

        fn outlives_instance(&self, cx: &Context) -> Result<bool> {
            Provider::outlives_instance($supply(self), cx)
        }

        fn may_need_release(&self) -> bool {
            Provider::may_need_release($supply(self))
        }

        fn release(&self, cx: &Context, manifest: &Manifest) -> Result<Option<Vec<Part>>> {
            Provider::release($supply(self), cx, manifest)
        }
    };
}

pub(super) use ask_provider;
