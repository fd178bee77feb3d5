//! The history of batch jobs as web pages, a JSON API and metrics.
//!
//! A [`Console`] shows the reports of [`batch_jobs`], and lets an operator stop, abandon and restart
//! instances. It serves on a socket of its own, or gives an axum router to another service:
//!
//! ```no_run
//! use batch_console::{Console, Options, Token};
//! use batch_jobs::App;
//! use batch_repository::Database;
//!
//! # fn main() -> batch_core::Result<()> {
//! let console = Console::new(App::new(Database::new("batch.db")?), Options::default())?;
//! let token = Token::from_file("console.token".as_ref())?;
//! let service: axum::Router = axum::Router::new().nest_service("/batch", console.router(&token));
//! # Ok(()) }
//! ```
//!
//! Only the routing is asynchronous. Each request's work runs on a blocking thread.

mod access;
mod actions;
mod api;
mod console;
mod draw;
mod launches;
mod link;
mod metrics;
mod pages;
mod query;
mod reply;
mod routes;
mod state;
mod widgets;

pub use access::Token;
pub use console::{Console, Options};
