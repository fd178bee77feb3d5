//! batch-jobs as a program without a command line uses it.

#![allow(clippy::unwrap_used)]

mod example;
mod launches;
mod replays;
mod stored;
mod support;
