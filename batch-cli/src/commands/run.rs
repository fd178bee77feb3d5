//! `run`.

use batch_core::Result;
use batch_flow::Launch;
use batch_jobs::{App, Backfill, JobSpec, Request};

use crate::{
    flags::{KeepGoing, LaunchFlags, assignments},
    launch,
    output::Output,
};

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Arguments {
    /// A job file, or the name of one of this program's jobs
    #[arg(value_name = "JOB.toml")]
    job: String,
    /// Values for its parameters
    #[arg(value_name = "NAME=VALUE")]
    parameters: Vec<String>,
    /// Let the job's incrementer choose the instance
    #[arg(long, conflicts_with = "each")]
    next: bool,
    /// Launch an instance for each value of this parameter, given as FIRST..LAST or as a glob
    #[arg(long, value_name = "NAME")]
    each: Option<String>,
    /// Start incremental reads from the first row
    #[arg(long)]
    full_refresh: bool,
    #[command(flatten)]
    keep_going: KeepGoing,
    #[command(flatten)]
    launching: LaunchFlags,
}

impl Arguments {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        let launch = Launch::with(assignments(&self.parameters)?);
        let launch = Launch { next: self.next, full_refresh: self.full_refresh, ..launch };
        let request = Request::new(JobSpec::named(&self.job), launch)?;
        let Some(name) = &self.each else { return launch::one(app, out, &self.launching, request) };
        let backfill = Backfill::each_value(app, request, name)?;
        launch::several(app, out, &self.launching, self.keep_going, backfill)
    }
}
