//! What signals mean to this program.

use std::sync::{Arc, atomic::AtomicBool};

use batch_core::{Error, Result, StopFlag};
use signal_hook::{
    consts::{SIGINT, SIGTERM, SIGXFSZ},
    flag,
};

/// Raised by SIGINT or SIGTERM. A second one ends the process. A command asks for it once.
pub(crate) fn stop_flag() -> Result<StopFlag> {
    let raised = Arc::<AtomicBool>::default();
    for signal in [SIGINT, SIGTERM] {
        // Handlers run in this order, so the first sees only what an earlier signal has raised.
        flag::register_conditional_default(signal, Arc::clone(&raised)).map_err(unhandled)?;
        flag::register(signal, Arc::clone(&raised)).map_err(unhandled)?;
    }
    Ok(raised.into())
}

/// Makes a write past `ulimit -f` an ordinary error. Unlike ignoring the signal, a handler is not
/// handed down to the commands that a job runs.
pub(crate) fn survive_file_size_limit() -> Result<()> {
    flag::register(SIGXFSZ, Arc::default()).map(drop).map_err(unhandled)
}

fn unhandled(error: std::io::Error) -> Error {
    Error::failed(format!("cannot handle signals: {error}"))
}
