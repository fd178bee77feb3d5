//! `serve`: the history in a browser, as JSON and as metrics.
//!
//! It renders what the commands read, and acts as they do. Only this module is asynchronous: each
//! request's work runs on a blocking thread.

mod actions;
mod api;
mod draw;
mod guard;
mod metrics;
mod pages;
mod reply;
mod routes;
mod served;
mod session;

use std::{
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use batch_core::{Error, StopFlag};
use batch_jobs::App;
use serde_json::json;

use self::{actions::Restarts, guard::Guard, served::Served};
use crate::{
    failure::Verdict,
    output::{Adviser, Output},
    signals,
};

/// So many requests are at work at once, each with a connection to the database.
const WORKERS: usize = 8;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Arguments {
    /// The job files whose instances it may restart, besides this program's own jobs
    #[arg(value_name = "JOB.toml")]
    jobs: Vec<PathBuf>,
    /// The port on 127.0.0.1; 0 takes any that is free
    #[arg(long, default_value_t = 7420)]
    port: u16,
    /// Keep the token in this file, which is created if it is missing [default: a new token each time]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

/// What all requests share.
struct Console {
    app: App,
    adviser: Adviser,
    wording: batch_jobs::report::Wording,
    served: Served,
    restarts: Restarts,
    /// Raised when the process is to end.
    closing: StopFlag,
}

impl Arguments {
    pub(crate) fn run(self, app: &App, out: &mut Output) -> Verdict {
        let served = Served::check(app, &self.jobs)?;
        // A wrong password or a newer repository is better told here than on every page.
        app.repository()?;
        let unable = |error: std::io::Error| {
            Error::failed(format!("cannot listen on port {}: {error}", self.port))
                .with_hint("choose another with --port, or any with --port 0")
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).map_err(unable)?;
        let address = listener.local_addr().map_err(unable)?;
        let guard = Guard::new(self.token_file.as_deref())?;
        let console = Arc::new(Console {
            app: app.clone(),
            adviser: out.adviser.clone(),
            wording: out.wording(),
            served,
            restarts: Restarts::default(),
            closing: signals::stop_flag()?,
        });

        let url = format!("http://{address}/?token={}", guard.token());
        out.document(&json!({ "url": url, "port": address.port(), "token": guard.token() }));
        out.line(&url);
        out.remark(format_args!("serving {} until this process is interrupted", app.database));
        serve(listener, routes::router(Arc::clone(&console), guard), &console.closing)
            .map_err(unable)?;
        console.restarts.wait(out);
        Ok(())
    }
}

fn serve(listener: TcpListener, router: axum::Router, closing: &StopFlag) -> std::io::Result<()> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().max_blocking_threads(WORKERS).build()?;
    listener.set_nonblocking(true)?;
    let served = runtime.block_on(async {
        let listener = axum::serve::ListenerExt::tap_io(
            tokio::net::TcpListener::from_std(listener)?,
            |stream| {
                // Or a body that follows its headers would wait for their acknowledgement.
                let _ = stream.set_nodelay(true);
            },
        );
        tokio::spawn(axum::serve(listener, router).into_future());
        while !closing.is_raised() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    });
    runtime.shutdown_timeout(Duration::from_secs(2));
    served
}
