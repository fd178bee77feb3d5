//! The real binary, on real files and both databases.
#![allow(clippy::unwrap_used)]

mod accounts;
mod connections;
#[cfg(feature = "console")]
mod console;
mod deliveries;
mod documents;
mod examples;
mod exports;
mod format_rules;
mod formats;
mod frozen;
mod interruptions;
mod job_files;
mod manual;
mod partitions;
mod public_data;
mod replays;
mod reports;
mod restarts;
mod shell;
mod support;
mod values;
