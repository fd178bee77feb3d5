//! From the process's arguments to its exit code.

use std::{ffi::OsString, path::Path, process::ExitCode, sync::Arc};

use batch_core::{BoxError, Error, Result};
use batch_flow::Job;
use batch_jobs::{App, JobFactory};
use batch_repository::Database;
use clap::{CommandFactory, FromArgMatches, parser::ValueSource};

use crate::{
    commands::Arguments,
    logging,
    output::{Output, Style},
    signals,
};

/// The command line of `batchctl`, with any jobs that are written in Rust.
#[derive(Default)]
#[must_use]
pub struct Cli {
    jobs: Vec<JobFactory>,
}

impl Cli {
    /// Every command, and no jobs of its own.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets `run NAME` and `restart` launch the job that `build` makes from the database that `--db`
    /// names. It is called whenever a job is looked up, so it should only describe the job.
    pub fn job<E: Into<BoxError>>(
        mut self,
        build: impl Fn(&Database) -> Result<Job, E> + Send + Sync + 'static,
    ) -> Self {
        self.jobs.push(Arc::new(move |database| build(database).map_err(Into::into)));
        self
    }

    /// Does what the process's arguments say. A launch takes over SIGINT and SIGTERM.
    pub fn main(self) -> ExitCode {
        batch_repository::use_system_services();
        let words: Vec<OsString> = std::env::args_os().collect();
        let program = words.first().and_then(|path| Path::new(path).file_name());
        let program = program.map_or("batchctl".into(), |name| name.to_string_lossy());
        // Known before parsing, so that bad usage is answered in JSON too.
        let is_json = words.iter().take_while(|word| *word != "--").any(|word| word == "--json");
        let mut out = Output::new(if is_json { Style::Json } else { Style::Text }, &program);
        let result = self.run(&words, &mut out);
        out.finish(result)
    }

    fn run(self, words: &[OsString], out: &mut Output) -> Result<()> {
        let parsed = Arguments::command().try_get_matches_from(words).and_then(|matches| {
            Ok((Arguments::from_arg_matches(&matches)?, matches.value_source("db")))
        });
        let (arguments, db_source) = match parsed {
            Ok(parsed) => parsed,
            Err(error) => return explain_usage(&error, words, out),
        };
        logging::start(arguments.log_format, arguments.verbose);
        signals::survive_file_size_limit()?;
        let app = match &arguments.db {
            Some(location) => App::new(Database::new(location)?),
            None => App::with_default_database()?,
        };
        let app = self.jobs.into_iter().fold(app, |app, build| app.job(move |db| build(db)));
        if db_source == Some(ValueSource::CommandLine) {
            out.repeat_in_commands("--db", &app.database.storable());
        }
        arguments.command.run(&app, out)
    }
}

fn explain_usage(error: &clap::Error, words: &[OsString], out: &mut Output) -> Result<()> {
    let mut text = error.render().to_string();
    if !error.use_stderr() {
        out.document(&serde_json::json!({ "help": text }));
        out.lines(text.trim_end());
        return Ok(());
    }
    // The parser quotes what it cannot place, and that may be a URL with its password.
    for word in words.iter().map(|word| word.to_string_lossy()) {
        let value = word.strip_prefix("--").and_then(|flag| Some(flag.split_once('=')?.1));
        let value = value.unwrap_or(&word);
        if value.contains("://") || value.contains("password=") {
            text = text.replace(value, "***");
        }
    }
    let text = text.trim_end();
    let (message, advice) = match text.strip_prefix("error: ") {
        Some(text) => text.split_once("\n\n").unwrap_or((text, "")),
        None => ("no command was given", text),
    };
    let advice = advice.trim().trim_start_matches("tip: ").replace("\n\n", "\n");
    Err(Error::invalid(message).with_hint(advice))
}
