//! The paths.

use std::sync::Arc;

use axum::{
    Form, Router,
    extract::{DefaultBodyLimit, Path, Query, RawQuery, State},
    http::header::CONTENT_TYPE,
    middleware,
    response::{IntoResponse, Redirect, Response},
    routing::{MethodRouter, get, post},
};
use batch_core::{ActionKind, Error, InstanceId};
use serde_json::json;

use super::{
    Console, api,
    guard::{self, Guard},
    metrics,
    pages::{self, Asked, link},
    reply::{self, Audience, Fault, Reply},
};
use crate::render;

type Shared = State<Arc<Console>>;
type Fields = Vec<(String, String)>;
type Route = MethodRouter<Arc<Console>>;

pub(super) fn router(console: Arc<Console>, guard: Guard) -> Router {
    let mut router = Router::new()
        .route("/", of_all(pages::overview))
        .route("/instances", of_all(pages::instances))
        .route("/trace", of_all(pages::trace))
        .route("/instances/{id}", of_one(pages::instance))
        .route("/instances/{id}/rejects", of_one(pages::rejects))
        .route("/instances/{id}/rejects.xlsx", of_one(pages::workbook))
        .route("/instances/{id}/changes", of_one(pages::changes))
        .route("/instances/{id}/key", of_one(pages::key))
        .route("/metrics", get(metrics))
        .route("/api/instances", get(|console, query| call(console, "list".into(), None, query)))
        .route("/api/trace", get(|console, query| call(console, "trace".into(), None, query)))
        .route(
            "/api/instances/{id}",
            get(|console, Path(id), query| call(console, "show".into(), Some(id), query)),
        )
        .route(
            "/api/instances/{id}/{command}",
            get(|console, Path((id, name)), query| call(console, name, Some(id), query)),
        )
        .route("/console.css", asset("text/css", include_str!("assets/console.css")))
        .route("/console.js", asset("text/javascript", include_str!("assets/console.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")));
    for kind in [ActionKind::Stop, ActionKind::Abandon, ActionKind::Restart] {
        let path = format!("/instances/{{id}}/{}", render::variant(kind));
        router = router.route(&path, action(kind)).route(&format!("/api{path}"), api_action(kind));
    }
    let router = router
        .fallback(|State(console): Shared| {
            console.answer(Audience::Person(None), |_| {
                Err(Fault::not_found(&Error::invalid("there is no such page")))
            })
        })
        .layer(DefaultBodyLimit::max(64 << 10))
        .with_state(console);
    // The guard takes a session's prefix off the path, so it must run before a route is chosen.
    let guard = middleware::from_fn_with_state(Arc::new(guard), guard::check);
    Router::new().fallback_service(router).layer(guard)
}

fn asset(content_type: &'static str, text: &'static str) -> Route {
    get(move || async move { ([(CONTENT_TYPE, format!("{content_type}; charset=utf-8"))], text) })
}

fn of_all(page: fn(&Console, &Asked) -> Reply) -> Route {
    get(move |State(console): Shared, RawQuery(query)| {
        console.answer(Audience::Person(None), move |console| page(console, &Asked::read(query)?))
    })
}

fn of_one(page: fn(&Console, InstanceId, &Asked) -> Reply) -> Route {
    get(move |State(console): Shared, Path(id), RawQuery(query)| {
        console.answer(Audience::Person(Some(id)), move |console| {
            page(console, id, &Asked::read(query)?)
        })
    })
}

fn action(kind: ActionKind) -> Route {
    post(move |State(console): Shared, Path(id), Form(fields): Form<Fields>| {
        console.answer(Audience::Person(Some(id)), move |console| {
            console.act(id, kind, fields).map(|_| Redirect::to(&link::instance(id)).into_response())
        })
    })
}

fn api_action(kind: ActionKind) -> Route {
    post(move |State(console): Shared, Path(id), Form(fields): Form<Fields>| {
        console.answer(Audience::Program, move |console| {
            Ok(reply::json(&json!({ "instance": id, "status": console.act(id, kind, fields)? })))
        })
    })
}

async fn call(
    State(console): Shared,
    name: String,
    id: Option<InstanceId>,
    Query(query): Query<Fields>,
) -> Response {
    console.answer(Audience::Program, move |console| api::read(console, &name, id, query)).await
}

async fn metrics(State(console): Shared) -> Response {
    let work = |console: &Arc<Console>| {
        Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::text(&console.app)?).into_response())
    };
    console.answer(Audience::Program, work).await
}
