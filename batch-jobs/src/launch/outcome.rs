//! What became of one launch.

use std::path::PathBuf;

use batch_core::{ErrorReport, InstanceId};
use batch_flow::{DryRun, Report};

/// What became of one launch. [`Outcome::error`] tells whether it went wrong.
#[derive(Debug)]
pub enum Outcome {
    /// An attempt ran. It may have completed, failed or stopped.
    Ran(Report),
    /// The launch was only tried out.
    DryRun(DryRun),
    /// The instance was complete before, and the caller accepts that. This has its last attempt, and
    /// the message of the refusal, which says so if its table is empty.
    AlreadyComplete(Report, String),
    /// The input is not one to load now.
    Skipped(Skip),
    /// No execution was created. The instance is the one that stood in the way, if any did.
    NotStarted(Option<InstanceId>, ErrorReport),
}

/// Why a load passes over a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Skip {
    /// This file is younger than the load's `min_age`, so it may still be growing.
    TooYoung(PathBuf),
    /// The file was there when the backfill began, and has been archived since.
    MovedAway,
}

impl Outcome {
    /// Why the launch was refused, or its attempt did not complete.
    pub fn error(&self) -> Option<&ErrorReport> {
        match self {
            Self::Ran(Report { error, .. }) | Self::DryRun(DryRun { error, .. }) => error.as_ref(),
            Self::NotStarted(_, error) => Some(error),
            Self::AlreadyComplete(..) | Self::Skipped(_) => None,
        }
    }
}
