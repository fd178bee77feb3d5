//! The commands, each with its arguments.

mod export;
mod init;
mod job_files;
mod ledger;
mod list;
mod load;
mod operate;
mod reconcile;
mod restart;
mod run;
#[cfg(feature = "console")]
mod serve;
mod show;
mod trace;
mod undo;
mod upkeep;

use batch_core::{InstanceId, Result};
use batch_jobs::App;

use crate::{logging::LogFormat, output::Output};

/// Runs batch jobs exactly once, and accounts for every record.
#[derive(clap::Parser)]
#[command(name = "batchctl", version, max_term_width = 100)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// The history, and the default target: a SQLite file or a postgres:// URL [default: batch.db]
    #[arg(long, global = true, env = "BATCH_DB", hide_env_values = true, value_name = "PATH|URL")]
    #[arg(help_heading = "Everywhere", display_order = 900)]
    pub(crate) db: Option<String>,
    /// Print one JSON document on standard output
    #[arg(long, global = true, help_heading = "Everywhere", display_order = 901)]
    pub(crate) json: bool,
    /// Log each step and commit on standard error
    #[arg(long, short, global = true, help_heading = "Everywhere", display_order = 902)]
    pub(crate) verbose: bool,
    /// How to write standard error; json adds a line for each job and step that ends
    #[arg(long, global = true, value_enum, default_value = "text", value_name = "FORMAT")]
    #[arg(help_heading = "Everywhere", display_order = 903)]
    pub(crate) log_format: LogFormat,
}

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Load files into a table
    Load(Box<load::Arguments>),
    /// Write a table or a query to a file
    Export(Box<export::Arguments>),
    /// Run a job
    Run(run::Arguments),
    /// Launch an unfinished instance again, as it was last launched
    Restart(restart::Restart),
    /// Load an instance's rejects, or a mended file of them
    Replay(restart::Replay),
    /// Take back what an instance wrote to its tables
    Undo(undo::Arguments),
    /// Look at a file, and print a job file that loads it
    Init(Box<init::Arguments>),
    /// Find every fault of a job file
    Check(job_files::Check),
    /// Draw a job's flow, as text or Mermaid
    Graph(job_files::Graph),
    /// Print the JSON Schema of job files, for editors
    Schema,
    /// List instances, newest first
    List(list::Arguments),
    /// Tell what an instance did, why it stopped and what to do next
    Show(Picked),
    /// Show an instance's pinned inputs
    Manifest(PickedStep),
    /// Account for every record of an instance's input
    Reconcile(reconcile::Arguments),
    /// List an instance's bad records, or write them to a file
    Rejects(ledger::Rejects),
    /// List the values that an instance overwrote or deleted
    Changes(PickedStep),
    /// Tell what every run did with a key
    Trace(trace::Arguments),
    /// Ask a running instance to stop at its next chunk
    Stop(operate::Stop),
    /// Give up an unfinished instance for good
    Abandon(operate::Abandon),
    /// Close the executions of processes that are gone, without restarting them
    Recover(operate::Recover),
    /// Drop the keys, rejects and changes of old, finished instances
    Purge(upkeep::Purge),
    /// Serve the web console and the metrics, on this machine only
    #[cfg(feature = "console")]
    Serve(serve::Arguments),
    /// Create the history's tables, or bring them up to date
    Migrate,
    /// Print a script that completes commands in a shell
    Completions(upkeep::Completions),
}

#[derive(clap::Args)]
pub(crate) struct Picked {
    /// The instance's number
    #[arg(value_parser = instance_id)]
    id: InstanceId,
}

#[derive(clap::Args)]
pub(crate) struct PickedStep {
    #[command(flatten)]
    instance: Picked,
    /// The step, if several read records
    #[arg(long, value_name = "NAME")]
    step: Option<String>,
}

fn instance_id(text: &str) -> Result<InstanceId, &'static str> {
    text.parse().map(InstanceId).map_err(|_| "it must be an instance's number")
}

impl Command {
    pub(crate) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        match self {
            Self::Load(arguments) => arguments.run(app, out),
            Self::Export(arguments) => arguments.run(app, out),
            Self::Run(arguments) => arguments.run(app, out),
            Self::Restart(arguments) => arguments.run(app, out),
            Self::Replay(arguments) => arguments.run(app, out),
            Self::Undo(arguments) => arguments.run(app, out),
            Self::Init(arguments) => arguments.run(app, out),
            Self::Check(arguments) => arguments.run(app, out),
            Self::Graph(arguments) => arguments.run(app, out),
            Self::Schema => job_files::schema(out),
            Self::List(arguments) => arguments.run(app, out),
            Self::Show(picked) => show::run(app, out, picked.id),
            Self::Manifest(picked) => ledger::manifest(app, out, &picked),
            Self::Reconcile(arguments) => arguments.run(app, out),
            Self::Rejects(arguments) => arguments.run(app, out),
            Self::Changes(picked) => ledger::changes(app, out, &picked),
            Self::Trace(arguments) => arguments.run(app, out),
            Self::Stop(arguments) => arguments.run(app, out),
            Self::Abandon(arguments) => arguments.run(app, out),
            Self::Recover(arguments) => arguments.run(app, out),
            Self::Purge(arguments) => arguments.run(app, out),
            #[cfg(feature = "console")]
            Self::Serve(arguments) => arguments.run(app, out),
            Self::Migrate => upkeep::migrate(app, out),
            Self::Completions(arguments) => arguments.run(out),
        }
    }
}
