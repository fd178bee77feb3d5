//! How a command ends.

use batch_core::{Error, ErrorKind};

pub(crate) type CommandResult = Result<(), Failure>;

pub(crate) enum Failure {
    /// An error that is still to be shown.
    Error(Error),
    /// An error that the command has shown in its own way.
    Shown(ErrorKind),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub(crate) fn exit_code(kind: ErrorKind) -> u8 {
    match kind {
        ErrorKind::Failed => 1,
        ErrorKind::Invalid => 2,
        ErrorKind::Stopped => 3,
        ErrorKind::AlreadyComplete => 4,
        ErrorKind::AlreadyRunning => 5,
        ErrorKind::InputChanged => 6,
        ErrorKind::Refused => 7,
        // EX_TEMPFAIL
        ErrorKind::Unavailable => 75,
    }
}
