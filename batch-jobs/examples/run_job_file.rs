//! Runs a job file from a program that has no command-line parser.
//!
//! `run_job_file shop.db job.toml date=2031-01-31` starts that instance, or restarts it if it is
//! unfinished. `shop.db` holds the history, and is the job's default database.

use batch_flow::{BoxError, Launch};
use batch_jobs::{App, JobSpec, Outcome, Request, Runner};
use batch_repository::Database;

const USAGE: &str = "usage: run_job_file DATABASE JOB.toml [NAME=VALUE]...";

fn main() -> Result<(), BoxError> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [database, job_file, parameters @ ..] = &arguments[..] else { return Err(USAGE.into()) };
    let parameters: Option<Vec<_>> = parameters.iter().map(|text| text.split_once('=')).collect();

    let app = App::new(Database::new(database)?);
    let launch = Launch::with(parameters.ok_or(USAGE)?);
    let request = Request::new(JobSpec::File(job_file.into()), launch)?;
    let outcome = Runner::new(&app).ok_if_complete(true).launch(request)?;

    if let Some(error) = outcome.error() {
        error.hint.iter().for_each(|hint| eprintln!("hint: {hint}"));
        return Err(error.message.as_str().into());
    }
    match outcome {
        Outcome::Ran(report) => {
            println!("instance {} inserted {}", report.instance, report.totals.inserted);
        }
        _ => println!("nothing to do"),
    }
    Ok(())
}
