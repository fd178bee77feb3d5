//! `serve`.

use std::{
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
};

use batch_console::{Console, Options, Token};
use batch_core::{Error, Result};
use batch_jobs::App;
use serde_json::json;

use crate::{output::Output, signals};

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

impl Arguments {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        let options =
            Options { job_files: self.jobs, wording: out.wording(), stop: signals::stop_flag()? };
        let console = Console::new(app.clone(), options)?;
        let cannot_listen = |error: std::io::Error| {
            Error::failed(format!("cannot listen on port {}: {error}", self.port))
                .with_hint("choose another with --port, or any with --port 0")
        };
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let token = self.token_file.as_deref().map_or_else(Token::random, Token::from_file)?;

        let url = format!("http://{address}/?token={}", token.as_str());
        out.document(&json!({ "url": url, "port": address.port(), "token": token.as_str() }));
        out.line(&url);
        out.remark(format_args!("serving {} until this process is interrupted", app.database));
        console.serve(listener, &token).map_err(cannot_listen)?;
        if console.has_running_jobs() {
            out.remark("waiting for the restarted jobs to stop at their next chunk");
        }
        console.shut_down();
        Ok(())
    }
}
