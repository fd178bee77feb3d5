//! Sharing the pin's work among threads.

use std::{num::NonZero, panic::resume_unwind, thread};

use crate::format::InputFile;

/// Reading and hashing take one thread's time in four, so more would only wait, and hold memory.
const MOST: usize = 4;
/// A thread is worth starting for so many bytes, or for so many files.
const BYTES_EACH: u64 = 1 << 20;
const FILES_EACH: usize = 16;

/// How many threads pin these files: at most one more than the cores, since one always waits to read.
pub(super) fn count(files: &[InputFile]) -> usize {
    let bytes = files.iter().map(InputFile::length).sum::<u64>();
    let more = ((bytes / BYTES_EACH) as usize + files.len() / FILES_EACH).min(MOST - 1);
    let cores = || thread::available_parallelism().map_or(1, NonZero::get);
    1 + if more > 1 { more.min(cores()) } else { more }
}

/// Does the first of the tasks on this thread, and each other on one of its own.
pub(super) fn side_by_side<T: Send>(
    mut tasks: impl Iterator<Item = impl FnOnce() -> T + Send>,
) -> Vec<T> {
    thread::scope(|scope| {
        let first = tasks.next();
        let others: Vec<_> = tasks.map(|task| scope.spawn(task)).collect();
        let joined =
            others.into_iter().map(|it| it.join().unwrap_or_else(|panic| resume_unwind(panic)));
        first.map(|task| task()).into_iter().chain(joined).collect()
    })
}
