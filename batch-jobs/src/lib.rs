//! Job files, built-in loads and exports, restarts and reports, without a command line.

mod app;
pub mod report;

pub use app::{App, JobFactory};
