//! How a command ends.

use batch_core::ErrorKind;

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
