//! The signs of life of an owner or a helper, in the in-memory repository.

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use batch_core::{
    Result,
    store::{Claimed, Heartbeat, HeartbeatReply, Lease},
};

use super::MemoryRepository;

pub(super) struct Life {
    /// Alive for as long as the process holds its heartbeat.
    holder: Weak<()>,
    pub(super) renewed: Instant,
}

impl Life {
    pub(super) fn new() -> Self {
        Self { holder: Weak::new(), renewed: Instant::now() }
    }

    pub(super) fn is_lost(&self, lease: Duration) -> bool {
        self.holder.strong_count() == 0 || self.renewed.elapsed() > lease
    }

    /// Hands out `lease`, with a heartbeat that keeps this life going.
    pub(super) fn grant(&mut self, repository: &MemoryRepository, lease: Lease) -> Claimed {
        let _holder = self.holder.upgrade().unwrap_or_default();
        self.holder = Arc::downgrade(&_holder);
        let heartbeat = Box::new(Renewer { repository: repository.clone(), lease, _holder });
        Claimed { lease, heartbeat }
    }
}

struct Renewer {
    repository: MemoryRepository,
    lease: Lease,
    _holder: Arc<()>,
}

impl Heartbeat for Renewer {
    fn beat(&mut self) -> Result<HeartbeatReply> {
        let mut state = self.repository.connect_under(&self.lease)?;
        state.renew_helper(&self.lease)?;
        let owned = state.owned(self.lease.execution)?;
        if self.lease.helper.is_none() {
            owned.life.renewed = Instant::now();
        }
        Ok(if owned.stop { HeartbeatReply::Stop } else { HeartbeatReply::Continue })
    }
}
