//! What goes on beside the work: renewing a lease, and looking at the repository now and then.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    thread,
    time::Duration,
};

use batch_core::{
    Error, StopFlag,
    store::{Heartbeat, HeartbeatReply},
};
use crossbeam_channel::{RecvTimeoutError, bounded};

const LONGEST_BEAT: Duration = Duration::from_secs(1);

/// Does `work` while another thread calls `tick` three times in each `lease`, and at least once a second.
pub(crate) fn with_ticker<T>(
    lease: Duration,
    mut tick: impl FnMut() + Send,
    work: impl FnOnce() -> T,
) -> T {
    let interval = (lease / 3).min(LONGEST_BEAT);
    thread::scope(|scope| {
        let (_working, finished) = bounded::<()>(0);
        scope.spawn(move || {
            while finished.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                tick();
            }
        });
        work()
    })
}

/// Does `work` while another thread renews the lease, and raises `stop` when the repository says so.
/// Each beat reports the `pending` records.
pub(crate) fn with_heartbeat<T>(
    heartbeat: &mut dyn Heartbeat,
    lease: Duration,
    stop: &StopFlag,
    pending: &AtomicU64,
    work: impl FnOnce() -> T,
) -> T {
    let beat = || {
        heartbeat.set_pending(pending.load(Ordering::Relaxed));
        match heartbeat.beat() {
            Ok(HeartbeatReply::Continue) => {}
            // A fence ends any command. The step then learns why, since it can record nothing.
            Ok(HeartbeatReply::Stop) | Err(Error::Fenced) => stop.raise(),
            Err(error) => tracing::warn!("the lease was not renewed: {error}"),
        }
    };
    with_ticker(lease, beat, work)
}

/// Pauses between polls. They grow while nothing happens, so that idle processes cost little.
#[derive(Default)]
pub(crate) struct Poller(Duration);

impl Poller {
    const SHORTEST: Duration = Duration::from_millis(5);
    const LONGEST: Duration = Duration::from_millis(400);

    pub(crate) fn pause(&mut self) {
        self.0 = self.0.mul_f64(1.3).clamp(Self::SHORTEST, Self::LONGEST);
        thread::sleep(self.0);
    }
}
