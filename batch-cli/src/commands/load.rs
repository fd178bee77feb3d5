//! `load`.

use std::path::PathBuf;

use batch_core::{Error, Result, Split};
use batch_flow::Launch;
use batch_jobs::{Address, App, LoadPlan, LoadSpec, Outcome};

use crate::{
    flags::{KeepGoing, LaunchFlags, ReadFlags, TableFlags},
    launch,
    output::Output,
};

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Arguments {
    /// Files or globs; - is standard input. Each file is an instance of its own
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    keep_going: KeepGoing,
    /// The table, which is created if it is missing
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    table: String,
    /// The table's database, if it is not that of --db
    #[arg(long, value_name = "PATH|URL")]
    target: Option<Address>,
    /// Take all the files as one input
    #[arg(long, conflicts_with = "keep_going")]
    together: bool,
    /// Split the input into so many partitions, or one for each file, and load them side by side
    #[arg(long, value_name = "N|files")]
    partitions: Option<Split>,
    /// Send a field to a column of another name; may be repeated
    #[arg(long, value_name = "FIELD=COLUMN", value_parser = renamed_field)]
    rename: Vec<(String, String)>,
    #[command(flatten)]
    reading: ReadFlags,
    #[command(flatten)]
    writing: TableFlags,
    #[command(flatten)]
    launching: LaunchFlags,
}

impl Arguments {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        let Self { table, target, together, partitions, rename, launching, .. } = self;
        let (reading, writing, identity) = (self.reading.into(), self.writing.into(), None);
        let load =
            LoadSpec { table, target, together, partitions, rename, reading, writing, identity };
        match LoadPlan::new(app, load, &self.files, launching.apply(Launch::default()))? {
            LoadPlan::One(request) => launch::one(app, out, &launching, *request),
            LoadPlan::Skipped(skip) => launch::conclude(app, out, Outcome::Skipped(skip), None),
            LoadPlan::Several(backfill) => {
                launch::several(app, out, &launching, self.keep_going, *backfill)
            }
        }
    }
}

fn renamed_field(text: &str) -> Result<(String, String)> {
    let names =
        text.rsplit_once('=').filter(|(field, column)| !field.is_empty() && !column.is_empty());
    let (field, column) = names.ok_or_else(|| Error::invalid("write FIELD=COLUMN"))?;
    Ok((field.to_owned(), column.to_owned()))
}
