//! Responses, and the errors that take their place.

use std::{
    io::{self, BufWriter, Write},
    panic::{AssertUnwindSafe, catch_unwind},
    thread,
};

use axum::{
    body::Body,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use batch_core::{Error, ErrorKind, ErrorReport};
use batch_jobs::report::text::safe_json;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use tokio::sync::mpsc;

pub(crate) const JSON: &str = "application/json";
const BLOCK_BYTES: usize = 256 << 10;

pub(crate) type Reply = Result<Response, HttpError>;

/// Why a request failed.
pub(crate) struct HttpError {
    pub(crate) status: StatusCode,
    pub(crate) error: ErrorReport,
}

impl HttpError {
    pub(crate) fn not_found(error: &Error) -> Self {
        Self { status: StatusCode::NOT_FOUND, error: error.report() }
    }

    pub(crate) fn panicked() -> Self {
        Error::failed("the server has a fault; see its log").into()
    }
}

impl From<ErrorReport> for HttpError {
    fn from(error: ErrorReport) -> Self {
        let status = match error.kind {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            ErrorKind::Failed => StatusCode::INTERNAL_SERVER_ERROR,
            ErrorKind::Stopped
            | ErrorKind::AlreadyComplete
            | ErrorKind::AlreadyRunning
            | ErrorKind::InputChanged
            | ErrorKind::Refused => StatusCode::CONFLICT,
        };
        Self { status, error }
    }
}

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        error.report().into()
    }
}

impl From<io::Error> for HttpError {
    fn from(error: io::Error) -> Self {
        Error::failed(format!("cannot write the response: {error}")).into()
    }
}

/// One line of JSON, escaped as the command line escapes it.
pub(crate) fn json_text(value: &impl Serialize) -> io::Result<String> {
    Ok(safe_json(&serde_json::to_string(value)?))
}

pub(crate) fn json(document: &impl Serialize) -> Reply {
    Ok(([(CONTENT_TYPE, JSON)], json_text(document)? + "\n").into_response())
}

/// A response that is sent while `write` produces it, with only a few blocks in memory.
///
/// An error within the first block becomes the reply. A later one breaks the connection, so that the
/// client cannot take a part for the whole. `write` has a thread of its own, because a slow client
/// would otherwise hold up one of the console's few workers.
pub(crate) fn streamed(
    content_type: &'static str,
    write: impl FnOnce(&mut dyn Write) -> Result<(), HttpError> + Send + 'static,
) -> Reply {
    let (sender, mut blocks) = mpsc::channel(1);
    thread::Builder::new().spawn(move || {
        let mut body = BufWriter::with_capacity(BLOCK_BYTES, BlockSender(sender));
        let written = catch_unwind(AssertUnwindSafe(|| write(&mut body)));
        let written = written.unwrap_or_else(|_| Err(HttpError::panicked()));
        let (BlockSender(sender), last) = body.into_parts();
        let _ = sender.blocking_send(written.map(|()| last.unwrap_or_default()));
    })?;
    let first = blocks.blocking_recv().transpose()?;
    let rest = stream::poll_fn(move |context| blocks.poll_recv(context));
    let rest = rest.map(|block| block.map_err(|failure| io::Error::other(failure.error.message)));
    let body = Body::from_stream(stream::iter(first.map(Ok)).chain(rest));
    Ok(([(CONTENT_TYPE, content_type)], body).into_response())
}

struct BlockSender(mpsc::Sender<Result<Vec<u8>, HttpError>>);

impl Write for BlockSender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(bytes.to_vec())).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;

    fn failing_after(bytes: usize) -> Reply {
        streamed(JSON, move |body| {
            body.write_all(&vec![b' '; bytes])?;
            Err(Error::transient("the database is gone").into())
        })
    }

    #[test]
    fn an_early_error_is_the_reply_and_a_late_one_breaks_the_body() {
        assert_eq!(failing_after(10).err().unwrap().status, StatusCode::SERVICE_UNAVAILABLE);
        let body = failing_after(2 * BLOCK_BYTES).ok().unwrap().into_body();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        assert!(runtime.block_on(axum::body::to_bytes(body, usize::MAX)).is_err());
    }

    #[test]
    fn an_endless_body_waits_for_its_client_and_ends_with_it() {
        let (sender, blocks_written) = channel();
        let response = streamed(JSON, move |body| {
            loop {
                body.write_all(&vec![b' '; BLOCK_BYTES])?;
                sender.send(()).unwrap();
            }
        });
        drop(response);
        assert!(blocks_written.iter().count() <= 2);
    }
}
