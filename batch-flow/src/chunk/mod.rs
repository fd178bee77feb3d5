//! Chunk steps: how they are put together, and the threads that run them.

mod builder;
mod pace;
mod pipeline;
mod runner;

pub use builder::{Reading, Records};
pub(crate) use pipeline::{Pipeline, Portion, Run};
