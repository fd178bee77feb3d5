//! `export`.

use std::path::PathBuf;

use batch_core::Result;
use batch_flow::Launch;
use batch_io::Pin;
use batch_jobs::{Address, App, ExportSpec, JobSpec, Request};

use crate::{
    flags::{FileFlags, LaunchFlags},
    launch,
    output::Output,
};

#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("rows").required(true))]
pub(crate) struct Arguments {
    /// The table to read
    #[arg(long, group = "rows")]
    table: Option<String>,
    /// The query to read
    #[arg(long, value_name = "SQL", group = "rows")]
    query: Option<String>,
    /// The file, which appears only once it is whole, or - for standard output
    #[arg(long, value_name = "FILE")]
    to: PathBuf,
    /// The database to read, if it is not that of --db
    #[arg(long, value_name = "PATH|URL")]
    source: Option<Address>,
    /// The columns that identify a row, and give the order [default: the table's primary key]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    key: Vec<String>,
    /// Whether a restart checks the rows again or reads a copy [default: snapshot]
    #[arg(long, value_name = "verify|snapshot")]
    pin: Option<Pin>,
    #[command(flatten)]
    file: FileFlags,
    #[command(flatten)]
    launching: LaunchFlags,
}

impl Arguments {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        let Self { table, query, to, source, key, pin, file, launching } = self;
        let export = ExportSpec { table, query, to, source, key, pin, file: file.into() };
        let request = Request::new(JobSpec::Export(export.into()), Launch::default())?;
        launch::one(app, out, &launching, request)
    }
}
