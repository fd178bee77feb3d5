//! The launcher, the flow and the chunk runner, as their users meet them.
#![allow(clippy::unwrap_used, reason = "these are tests")]

mod building;
mod command;
mod idempotency;
mod inputs;
mod launching;
mod model;
mod partitions;
mod routing;
mod runner;
mod spring_batch;
mod stop_flag;
mod support;
mod work_folder;

mod memory_repository {
    batch_core::repository_contract!(|case| case(&batch_flow::MemoryRepository::new()));
}
