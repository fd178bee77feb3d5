//! What goes on beside the work: renewing a lease, and looking at the repository now and then.

use std::{thread, time::Duration};

use batch_core::{
    Error,
    store::{Heartbeat, HeartbeatReply},
};
use crossbeam_channel::{RecvTimeoutError, bounded};

use crate::launch::Session;

const LONGEST_BEAT: Duration = Duration::from_secs(1);

/// Does `work` while another thread calls `tick` three times in each `lease`, and at least once a second.
pub(crate) fn meanwhile<T>(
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

/// Does `work` while another thread renews the lease.
pub(crate) fn beating<T>(
    session: &Session<'_>,
    lease: Duration,
    heartbeat: &mut dyn Heartbeat,
    work: impl FnOnce() -> T,
) -> T {
    let beat = || match heartbeat.beat() {
        Ok(HeartbeatReply::Continue) => {}
        // A fence ends any command. The step then learns why, since it can record nothing.
        Ok(HeartbeatReply::Stop) | Err(Error::Fenced) => session.stop.raise(),
        Err(error) => tracing::warn!("the lease was not renewed: {error}"),
    };
    meanwhile(lease, beat, work)
}

/// Pauses between looks, which grow while nothing happens, so that idle processes cost little.
#[derive(Default)]
pub(crate) struct Pauses(Duration);

impl Pauses {
    const SHORTEST: Duration = Duration::from_millis(5);
    const LONGEST: Duration = Duration::from_millis(400);

    pub(crate) fn pause(&mut self) {
        self.0 = self.0.mul_f64(1.3).clamp(Self::SHORTEST, Self::LONGEST);
        thread::sleep(self.0);
    }
}
