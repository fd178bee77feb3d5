//! Maps each path to its handler, and runs the handler on a blocking thread.

use std::sync::Arc;

use axum::{
    Form, Router,
    extract::{DefaultBodyLimit, Path, RawQuery, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Redirect, Response},
    routing::{MethodRouter, get, post},
};
use batch_core::{ActionKind, Error, InstanceId};
use batch_jobs::{
    operate::StatusChange,
    report::{error_document, text},
};

use crate::{
    access::{self, Token},
    actions::{self, Fields},
    api, link, metrics, pages,
    query::Query,
    reply::{self, HttpError, Reply},
    state::ConsoleState,
};

type Shared = State<Arc<ConsoleState>>;
type Route = MethodRouter<Arc<ConsoleState>>;

/// Who sent a request. A person gets an error as a page, and a program gets it as JSON.
#[derive(Clone, Copy)]
enum Client {
    Person,
    Program,
}

pub(crate) fn router(console: Arc<ConsoleState>, token: &Token) -> Router {
    use Client::{Person, Program};
    let mut router = Router::new()
        .route("/", plain(Person, pages::overview))
        .route("/instances", plain(Person, pages::instances))
        .route("/trace", plain(Person, pages::trace))
        .route("/instances/{id}", of_instance(Person, pages::instance))
        .route("/instances/{id}/rejects", of_instance(Person, pages::rejects))
        .route("/instances/{id}/rejects.xlsx", of_instance(Person, pages::workbook))
        .route("/instances/{id}/changes", of_instance(Person, pages::changes))
        .route("/instances/{id}/key", of_instance(Person, pages::key))
        .route(
            "/instances/{id}/undo",
            of_instance(Person, pages::undo).merge(action(Person, actions::undo)),
        )
        .route("/api/instances/{id}/undo", action(Program, actions::undo))
        .route("/metrics", plain(Program, metrics::metrics))
        .route("/api/instances", plain(Program, api::list))
        .route("/api/trace", plain(Program, api::trace))
        .route("/api/instances/{id}", of_instance(Program, api::show))
        .route("/api/instances/{id}/manifest", of_instance(Program, api::manifest))
        .route("/api/instances/{id}/reconcile", of_instance(Program, api::reconcile))
        .route("/api/instances/{id}/rejects", of_instance(Program, api::rejects))
        .route("/api/instances/{id}/changes", of_instance(Program, api::changes))
        .route(
            "/api/instances/{id}/{other}",
            plain(Program, |_, _| not_found("the API has no such path")),
        )
        .route("/console.css", asset("text/css", include_str!("assets/console.css")))
        .route("/console.js", asset("text/javascript", include_str!("assets/console.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .fallback(|State(console): Shared| {
            respond(console, Person, None, |_| not_found("there is no such page"))
        });
    for kind in [ActionKind::Stop, ActionKind::Abandon, ActionKind::Restart] {
        let path = format!("/instances/{{id}}/{}", text::variant(kind));
        let perform =
            move |console: &ConsoleState, id, fields| actions::perform(console, id, kind, fields);
        router = router
            .route(&path, action(Person, perform))
            .route(&format!("/api{path}"), action(Program, perform));
    }
    access::guarded(router.layer(DefaultBodyLimit::max(64 << 10)).with_state(console), token)
}

fn not_found(message: &str) -> Reply {
    Err(HttpError::not_found(&Error::invalid(message)))
}

fn asset(content_type: &'static str, text: &'static str) -> Route {
    get(move || async move { ([(CONTENT_TYPE, format!("{content_type}; charset=utf-8"))], text) })
}

fn plain(client: Client, handler: fn(&ConsoleState, &Query) -> Reply) -> Route {
    get(move |State(console): Shared, RawQuery(query)| {
        respond(console, client, None, move |console| handler(console, &Query::read(query)?))
    })
}

fn of_instance(client: Client, handler: fn(&ConsoleState, InstanceId, &Query) -> Reply) -> Route {
    get(move |State(console): Shared, Path(id), RawQuery(query)| {
        respond(console, client, Some(id), move |console| {
            handler(console, id, &Query::read(query)?)
        })
    })
}

fn action(
    client: Client,
    perform: impl Fn(&ConsoleState, InstanceId, Fields) -> Result<StatusChange, HttpError>
    + Copy
    + Send
    + Sync
    + 'static,
) -> Route {
    post(move |State(console): Shared, Path(id), Form(fields)| {
        respond(console, client, Some(id), move |console| {
            let change = perform(console, id, fields)?;
            match client {
                Client::Person => {
                    Ok(Redirect::to(&link::instance(change.instance)).into_response())
                }
                Client::Program => reply::json(&change),
            }
        })
    })
}

/// Runs a handler once a worker is free. An error page links back to `instance`.
async fn respond(
    console: Arc<ConsoleState>,
    client: Client,
    instance: Option<InstanceId>,
    handler: impl FnOnce(&ConsoleState) -> Reply + Send + 'static,
) -> Response {
    let (shared, permit) =
        (Arc::clone(&console), Arc::clone(&console.workers).acquire_owned().await);
    let handled = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        handler(&shared)
    });
    let reply = handled.await.unwrap_or_else(|_| Err(HttpError::panicked()));
    reply.unwrap_or_else(|HttpError { status, mut error }| {
        console.wording.error(&mut error);
        let back = instance.filter(|_| status != StatusCode::NOT_FOUND);
        let response = match client {
            Client::Person => pages::error(&console, status, &error, back),
            Client::Program => reply::json(&error_document(&error)).unwrap_or_default(),
        };
        (status, response).into_response()
    })
}
