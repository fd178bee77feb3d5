//! A service of its own, with the console mounted under `/batch`.
//!
//! ```sh
//! cargo run -p batch-console --example mounted -- batch.db import.toml
//! ```

use std::{env, path::PathBuf};

use axum::{Router, routing::get};
use batch_console::{Console, Options, Token};
use batch_core::BoxError;
use batch_jobs::App;
use batch_repository::Database;

/// The service's own routes need no token. The console guards everything under its path.
pub(crate) fn service(console: &Console, token: &Token) -> Router {
    Router::new()
        .route("/", get(|| async { "the shop is open\n" }))
        .nest_service("/batch", console.router(token))
}

fn main() -> Result<(), BoxError> {
    let mut arguments = env::args().skip(1);
    let database = Database::new(&arguments.next().unwrap_or("batch.db".into()))?;
    let options =
        Options { job_files: arguments.map(PathBuf::from).collect(), ..Options::default() };
    let (console, token) = (Console::new(App::new(database), options)?, Token::random()?);

    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        println!("http://{}/batch/?token={}", listener.local_addr()?, token.as_str());
        axum::serve(listener, service(&console, &token)).await
    })?;
    console.shut_down();
    Ok(())
}
