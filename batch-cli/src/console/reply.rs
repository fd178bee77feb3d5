//! From the work of a request to its response.

use std::{fs::File, io::Seek, sync::Arc};

use axum::{
    body::Body,
    http::{StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use batch_core::{Error, ErrorKind, ErrorReport, InstanceId, JobInstance};
use batch_repository::Repository;
use maud::Markup;
use tokio_util::io::ReaderStream;

use super::{Console, pages};
use batch_jobs::report::error_document;

pub(super) const JSON: &str = "application/json";

/// A request that cannot be met.
pub(super) struct Fault {
    status: StatusCode,
    error: ErrorReport,
}

pub(super) type Reply = Result<Response, Fault>;

/// How a fault is told.
#[derive(Clone, Copy)]
pub(super) enum Audience {
    /// With a way back to this instance, or else to the overview.
    Person(Option<InstanceId>),
    Program,
}

pub(super) fn status_of(kind: ErrorKind) -> StatusCode {
    match kind {
        ErrorKind::Invalid => StatusCode::BAD_REQUEST,
        ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        ErrorKind::Failed => StatusCode::INTERNAL_SERVER_ERROR,
        ErrorKind::Stopped
        | ErrorKind::AlreadyComplete
        | ErrorKind::AlreadyRunning
        | ErrorKind::InputChanged
        | ErrorKind::Refused => StatusCode::CONFLICT,
    }
}

impl Fault {
    pub(super) fn not_found(error: &Error) -> Self {
        Self { status: StatusCode::NOT_FOUND, error: error.report() }
    }
}

impl From<ErrorReport> for Fault {
    fn from(error: ErrorReport) -> Self {
        Self { status: status_of(error.kind), error }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        error.report().into()
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Error::failed(format!("cannot use a temporary file: {error}")).into()
    }
}

impl Console {
    pub(super) fn instance(&self, id: InstanceId) -> Result<(Repository, JobInstance), Fault> {
        self.app.instance(id).map_err(|error| match error {
            Error::Invalid(_) => Fault::not_found(&error),
            other => other.into(),
        })
    }

    /// Does a request's work where it may block.
    pub(super) async fn answer(
        self: Arc<Self>,
        audience: Audience,
        work: impl FnOnce(&Arc<Self>) -> Reply + Send + 'static,
    ) -> Response {
        let console = Arc::clone(&self);
        let worked = tokio::task::spawn_blocking(move || work(&console)).await;
        let reply = worked
            .unwrap_or_else(|_| Err(Error::failed("the server has a fault; see its log").into()));
        reply.unwrap_or_else(|Fault { status, mut error }| {
            self.wording.error(&mut error);
            match audience {
                Audience::Program => (status, json(&error_document(&error))).into_response(),
                Audience::Person(instance) => {
                    let back = instance.filter(|_| status != StatusCode::NOT_FOUND);
                    (status, page(pages::fault(&self, status, &error, back))).into_response()
                }
            }
        })
    }
}

pub(super) fn page(markup: Markup) -> Response {
    Html(markup.into_string()).into_response()
}

pub(super) fn json(document: &serde_json::Value) -> Response {
    ([(header::CONTENT_TYPE, JSON)], format!("{document}\n")).into_response()
}

/// A body that may be too large for memory.
pub(super) fn file(mut file: File, content_type: &str) -> Reply {
    let length = file.metadata()?.len().to_string();
    file.rewind()?;
    let body =
        Body::from_stream(ReaderStream::with_capacity(tokio::fs::File::from_std(file), 256 << 10));
    Ok(([(header::CONTENT_TYPE, content_type), (header::CONTENT_LENGTH, &length)], body)
        .into_response())
}
