//! The end of what a program prints.

use std::{
    collections::VecDeque,
    io::{self, Read, Write},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use batch_core::{Error, JobParameters, Result};
use crossbeam_channel::{Receiver, bounded};

use crate::lock;

const KEPT_BYTES: usize = 64 << 10;
const LINES_IN_ERROR: usize = 10;

/// A daemon that left the process group may hold the pipe open for ever.
const LAST_OUTPUT: Duration = Duration::from_secs(2);

/// One output, as it is being read.
pub(super) struct Tail {
    kept: Shared,
    ended: Receiver<()>,
}

#[derive(Default)]
pub(super) struct Captured {
    bytes: VecDeque<u8>,
    cut: bool,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Captured>>);

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut kept = lock(&self.0);
        kept.bytes.extend(bytes);
        let excess = kept.bytes.len().saturating_sub(KEPT_BYTES);
        kept.bytes.drain(..excess);
        kept.cut |= excess > 0;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Tail {
    pub(super) fn follow(mut output: impl Read + Send + 'static) -> Self {
        let (kept, (reading, ended)) = (Shared::default(), bounded(0));
        let mut shared = kept.clone();
        thread::spawn(move || {
            let failed = io::copy(&mut output, &mut shared).is_err();
            lock(&shared.0).cut |= failed;
            drop(reading);
        });
        Self { kept, ended }
    }

    pub(super) fn finish(self) -> Captured {
        let _ = self.ended.recv_timeout(LAST_OUTPUT);
        std::mem::take(&mut lock(&self.kept.0))
    }
}

impl Captured {
    /// All of it, as a value.
    pub(super) fn whole(self) -> Result<String> {
        if self.cut {
            return Err(Error::failed("its output is over 64 KiB, too much to publish"));
        }
        let text = String::from_utf8(self.bytes.into());
        let text = text.map_err(|_| Error::failed("its output is not UTF-8 text to publish"))?;
        Ok(text.trim_end_matches(['\r', '\n']).to_owned())
    }

    fn text(&self) -> String {
        let bytes = Vec::from(self.bytes.clone());
        let text = String::from_utf8_lossy(&bytes);
        // A line that was cut could start with the rest of a secret.
        let after_cut = || format!("[…]\n{}", text.split_once('\n').unwrap_or_default().1);
        if self.cut { after_cut() } else { text.into_owned() }
    }
}

/// A program's standard output and then its standard error, without secrets.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Printed(String);

impl Printed {
    pub(super) fn of(out: &Captured, err: &Captured, parameters: &JobParameters) -> Self {
        let texts = [out, err].map(|kept| parameters.censor(&kept.text()));
        let texts = texts.iter().map(|text| text.trim_end()).filter(|text| !text.is_empty());
        Self(texts.collect::<Vec<_>>().join("\n"))
    }

    /// An error that quotes the last lines, and carries them all.
    pub(super) fn failure(&self, what: &str) -> Error {
        let skipped = self.0.lines().count().saturating_sub(LINES_IN_ERROR);
        let last: String = self.0.lines().skip(skipped).flat_map(|line| ["\n  ", line]).collect();
        let colon = if last.is_empty() { "" } else { ":" };
        Error::failed(format!("{what}{colon}{last}")).with_source(self.clone())
    }

    /// What a failed program printed.
    pub(crate) fn of_failure(error: &Error) -> Option<String> {
        std::error::Error::source(error)?.downcast_ref::<Self>().map(Self::to_string)
    }
}
