//! Trying again after a transient error.

use std::{
    thread,
    time::{Duration, Instant},
};

use batch_core::{Error, Result, StopFlag};

const LONGEST_DELAY: Duration = Duration::from_secs(4);
const STOP_POLL: Duration = Duration::from_millis(20);

/// How long to keep trying after a transient error. The default is for 30 seconds.
///
/// Delays double from one try to the next, and each commit starts the count afresh.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Retry {
    attempts: u32,
    within: Duration,
    first_delay: Duration,
}

impl Retry {
    /// Allows at most so many tries, the first included.
    pub const fn attempts(attempts: u32) -> Self {
        Self { attempts, ..Self::within(Duration::MAX) }
    }

    /// Makes no new try once this much time has passed since the first error.
    pub const fn within(time: Duration) -> Self {
        Self { attempts: u32::MAX, within: time, first_delay: Duration::from_millis(50) }
    }

    /// Also limits the number of tries.
    #[must_use]
    pub const fn at_most(self, attempts: u32) -> Self {
        Self { attempts, ..self }
    }

    /// Sets the wait before the second try.
    #[must_use]
    pub const fn delay(self, first_delay: Duration) -> Self {
        Self { first_delay, ..self }
    }

    /// How long it keeps trying. A rule that only counts tries gives the default time.
    pub(crate) fn time(self) -> Duration {
        if self.within == Duration::MAX { Self::default().within } else { self.within }
    }

    /// The wait after `failures` failed tries, of which the first was `elapsed` ago.
    fn delay_after(self, failures: u32, elapsed: Duration) -> Option<Duration> {
        let left = self.within.checked_sub(elapsed).filter(|left| !left.is_zero())?;
        let doubled = self.first_delay.saturating_mul(2u32.saturating_pow(failures - 1));
        (failures < self.attempts)
            .then(|| doubled.min(LONGEST_DELAY.max(self.first_delay)).min(left))
    }
}

impl Default for Retry {
    fn default() -> Self {
        Self::within(Duration::from_secs(30))
    }
}

/// Takes an error, how many tries have failed, and the wait before the next.
pub(crate) type OnRetry<'a> = Box<dyn Fn(&Error, u32, Duration) + 'a>;

/// The tries at one piece of work.
pub(crate) struct Backoff<'a> {
    retry: Retry,
    stop: Option<&'a StopFlag>,
    on_retry: OnRetry<'a>,
    failures: u32,
    since: Option<Instant>,
}

impl<'a> Backoff<'a> {
    pub(crate) fn new(retry: Retry, stop: Option<&'a StopFlag>, on_retry: OnRetry<'a>) -> Self {
        Self { retry, stop, on_retry, failures: 0, since: None }
    }

    /// Waits for the next try, or gives the error back if there is to be none.
    pub(crate) fn pause(&mut self, error: Error) -> Result<()> {
        if !matches!(error, Error::Transient(_)) {
            return Err(error);
        }
        self.failures += 1;
        let elapsed = self.since.get_or_insert_with(Instant::now).elapsed();
        let Some(delay) = self.retry.delay_after(self.failures, elapsed) else { return Err(error) };
        // Jitter, so that two runs that got in each other's way do not do so again.
        let delay = delay.mul_f64(0.75 + fastrand::f64() / 4.0);
        (self.on_retry)(&error, self.failures, delay);
        let began = Instant::now();
        while let Some(left) = delay.checked_sub(began.elapsed()) {
            self.stop.map_or(Ok(()), StopFlag::check)?;
            thread::sleep(left.min(STOP_POLL));
        }
        Ok(())
    }

    pub(crate) fn run<T>(mut self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            match work() {
                Ok(done) => return Ok(done),
                Err(error) => self.pause(error)?,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_a_ceiling_and_end_with_the_time() {
        let delay = |failures, elapsed| {
            let delay = Retry::default().delay_after(failures, Duration::from_secs(elapsed));
            delay.map(|delay| delay.as_millis())
        };
        assert_eq!([delay(1, 0), delay(2, 0), delay(90, 0)], [Some(50), Some(100), Some(4000)]);
        assert_eq!([delay(12, 29), delay(13, 30)], [Some(1000), None]);
    }
}
