//! Jobs that are written in TOML.

mod authoring;
mod hostile;
mod increments;
mod receipts;
mod steps;

use serde_json::Value;

use crate::support::texts;

/// The steps that a launch ran, with a space between them.
#[track_caller]
fn route(report: &Value) -> String {
    texts(&report["steps"], "name").join(" ")
}
