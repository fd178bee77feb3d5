//! How large chunks are.
//!
//! Small ones keep little in memory and lose little in a crash. But a distant database, a slow disk
//! or an index that each commit rewrites can make the commits take most of the time. A chunk that needs
//! too much memory for what it reads back or computes makes the next ones smaller.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use batch_core::connector::ChunkSize;

use crate::lock;

/// A commit is costly if it takes this long, and a fifth of its chunk's time.
const COSTLY: Duration = Duration::from_millis(20);
/// So many costly or cheap commits in a row change the size.
const STREAK_TO_SWITCH: usize = 3;
const GROWTH: usize = 2;
/// Fewer records are not worth a lane, which takes a connection.
const LEAST_PER_LANE: usize = 4_000;

pub(crate) struct Pace {
    /// The most records, if the job has said so.
    chosen: Option<usize>,
    timing: Mutex<Timing>,
    ceiling: Mutex<Ceiling>,
}

/// The most records that are believed to fit in memory.
struct Ceiling {
    records: usize,
    /// After this many commits it doubles, since later records may be narrower. The wait doubles with
    /// each chunk that was too large, so that few chunks are read twice.
    wait: usize,
    commits: usize,
}

struct Timing {
    last_landed: Instant,
    has_grown: bool,
    /// How many commits in a row have called for the other size.
    streak: usize,
}

impl Pace {
    pub(super) fn new(chosen: Option<usize>) -> Self {
        let timing = Timing { last_landed: Instant::now(), has_grown: false, streak: 0 };
        let ceiling = Ceiling { records: usize::MAX, wait: 8, commits: 0 };
        Self { chosen, timing: Mutex::new(timing), ceiling: Mutex::new(ceiling) }
    }

    /// Whether chunks have grown. They shrink again when commits get cheap.
    pub(super) fn has_grown(&self) -> bool {
        self.chosen.is_none() && lock(&self.timing).has_grown
    }

    /// `share` is how many records there are for each lane. A small input keeps them all busy too.
    pub(super) fn size(&self, share: u64) -> ChunkSize {
        let ChunkSize { records, bytes } = ChunkSize::default();
        let factor = if self.has_grown() { GROWTH } else { 1 };
        let share = usize::try_from(share).unwrap_or(usize::MAX).max(LEAST_PER_LANE);
        let records = self.chosen.unwrap_or(share.min(records * factor));
        ChunkSize { records: records.min(lock(&self.ceiling).records), bytes: bytes * factor }
    }

    /// Notes that a chunk was too large, and that about `fitting` of its records would have fitted.
    pub(super) fn shrink(&self, fitting: usize) {
        let mut ceiling = lock(&self.ceiling);
        let records = (fitting.min(ceiling.records).saturating_mul(3) / 4).max(1);
        *ceiling = Ceiling { records, wait: ceiling.wait.saturating_mul(2), commits: 0 };
    }

    /// Notes that a chunk has landed at `now`, `commit` after it was sealed.
    pub(super) fn landed(&self, now: Instant, commit: Duration) {
        let mut ceiling = lock(&self.ceiling);
        ceiling.commits += 1;
        if ceiling.commits == ceiling.wait {
            (ceiling.records, ceiling.commits) = (ceiling.records.saturating_mul(2), 0);
        }
        let mut timing = lock(&self.timing);
        let whole = now.saturating_duration_since(std::mem::replace(&mut timing.last_landed, now));
        // The commit's share of the time is judged as if the chunk were a small one.
        let factor = if timing.has_grown { GROWTH as u32 } else { 1 };
        let is_costly = commit >= COSTLY && commit * 5 * factor >= whole;
        timing.streak = if is_costly == timing.has_grown { 0 } else { timing.streak + 1 };
        if timing.streak == STREAK_TO_SWITCH {
            (timing.has_grown, timing.streak) = (is_costly, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The records of a chunk after these, each as its own milliseconds and those of its commit.
    fn after(chosen: Option<usize>, chunks: &[(u64, u64)]) -> usize {
        let (pace, mut now) = (Pace::new(chosen), Instant::now());
        for (whole, commit) in chunks {
            now += Duration::from_millis(*whole);
            pace.landed(now, Duration::from_millis(*commit));
        }
        pace.size(u64::MAX).records
    }

    #[test]
    fn a_small_input_is_shared_among_the_lanes_unless_it_is_tiny() {
        let size = |chosen, share| Pace::new(chosen).size(share).records;
        assert_eq!(
            [size(None, 5_000), size(None, 10), size(Some(9_000), 5_000)],
            [5_000, 4_000, 9_000]
        );
    }

    #[test]
    fn chunks_shrink_to_what_fits_and_try_more_ever_less_often() {
        let pace = Pace::new(None);
        let after = |commits| {
            (0..commits).for_each(|_| pace.landed(Instant::now(), Duration::ZERO));
            pace.size(u64::MAX).records
        };
        pace.shrink(800);
        assert_eq!([after(15), after(1)], [600, 1_200]);
        pace.shrink(800);
        assert_eq!([after(31), after(1), after(320)], [600, 1_200, 50_000]);
        pace.shrink(0);
        assert_eq!(after(0), 1);
    }

    #[test]
    fn chunks_grow_only_while_commits_are_what_takes_the_time() {
        let (cheap, costly, after_slow_work) = ((30, 2), (50, 40), (900, 40));
        assert_eq!(after(None, &[cheap; 9]), 50_000);
        assert_eq!(after(None, &[after_slow_work; 9]), 50_000);
        assert_eq!(after(None, &[costly, costly, cheap, costly, costly]), 50_000);
        assert_eq!(after(None, &[cheap, costly, costly, costly, cheap]), 100_000);
        assert_eq!(after(None, &[costly, costly, costly, cheap, cheap, cheap]), 50_000);
        assert_eq!(
            after(None, &[costly, costly, costly, (300, 40), (300, 40), (300, 40)]),
            100_000
        );
        assert_eq!(after(Some(100), &[costly; 9]), 100);
    }
}
