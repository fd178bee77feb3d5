//! Asking work to end.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use crate::{Error, Result};

/// A request to stop, shared between threads and signal handlers.
#[derive(Debug, Clone, Default)]
pub struct StopFlag {
    raised: Arc<AtomicBool>,
    deadline: Option<Instant>,
    parent: Option<Arc<Self>>,
}

impl StopFlag {
    /// Makes a flag for a part of the work. Raising this flag raises the child, but not the
    /// reverse.
    #[must_use]
    pub fn child(&self) -> Self {
        Self { parent: Some(Arc::new(self.clone())), ..Self::default() }
    }

    /// Makes a [child](Self::child) flag that raises itself after `time`.
    #[must_use]
    pub fn within(&self, time: Duration) -> Self {
        Self { deadline: Instant::now().checked_add(time), ..self.child() }
    }

    /// When the flag will raise itself. This is for work that cannot poll the flag.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline.into_iter().chain(self.parent.as_deref().and_then(Self::deadline)).min()
    }

    /// Asks for a stop.
    pub fn raise(&self) {
        self.raised.store(true, Ordering::Relaxed);
    }

    /// Whether a stop was asked for.
    pub fn is_raised(&self) -> bool {
        self.raised.load(Ordering::Relaxed)
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
            || self.parent.as_deref().is_some_and(Self::is_raised)
    }

    /// Fails with [`Error::Stopped`] once a stop was asked for.
    pub fn check(&self) -> Result<()> {
        if self.is_raised() { Err(Error::Stopped) } else { Ok(()) }
    }
}

impl From<Arc<AtomicBool>> for StopFlag {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self { raised: flag, ..Self::default() }
    }
}
