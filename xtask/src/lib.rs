//! The project's chores, and what they share.

pub mod alone;
pub mod bench;
pub mod cluster;
pub mod command;
pub mod crash;
pub mod freeze;
pub mod layers;
pub mod lint;
pub mod month;
pub mod postgres;
mod rig;
pub mod test;

/// The result of a chore. Its error is only ever shown.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
