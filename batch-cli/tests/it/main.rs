//! The real binary, on real files and both databases.
#![allow(clippy::unwrap_used)]

mod accounts;
mod atomic;
mod connections;
#[cfg(feature = "console")]
mod console;
mod corrections;
mod deliveries;
mod documents;
mod examples;
mod exports;
mod format_rules;
mod formats;
mod frozen;
mod interruptions;
mod job_files;
mod launches;
mod ledger;
mod left_out;
mod manual;
mod one_pass;
mod output_files;
mod partitions;
mod profile;
mod public_data;
mod purging;
mod replays;
mod reports;
mod restarts;
mod round_trips;
mod scale;
mod shell;
mod streams;
mod support;
mod undo;
mod values;
