//! The project's chores, as `cargo xtask …`.

use std::process::ExitCode;

use clap::Parser;

/// The project's chores
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Run all tests, on a throwaway PostgreSQL or the one in BATCH_TEST_POSTGRES
    Test {
        /// Passed on to `cargo test`, such as part of a test's name
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Check layers, formatting, licences, clippy, the API docs, and that each library and feature builds alone
    Lint,
    /// Run, revert and redo the migrations on both databases, and check schema.rs against them
    Migrate,
    /// Write the history that later versions must be able to resume
    Freeze,
    /// Time batchctl beside its peers, and check that they all leave the same rows
    Bench(xtask::bench::Options),
    /// Strike running jobs with seeded faults, launch them again, and check every promise
    Crash(xtask::crash::Options),
    /// Play seeded months of loads, corrections and increments, and compare them with a model
    Month(xtask::month::Options),
    /// Run the Slurm example on a one-node Slurm of its own, and cancel one task
    Slurm,
    /// Have a kube-apiserver of its own validate the Kubernetes examples
    Kubernetes,
}

fn main() -> ExitCode {
    let done = match Chore::parse() {
        Chore::Test { arguments } => xtask::test::workspace(&arguments),
        Chore::Lint => xtask::lint::all(),
        Chore::Migrate => xtask::test::migrations(),
        Chore::Freeze => xtask::freeze::run(),
        Chore::Bench(options) => xtask::bench::run(&options),
        Chore::Crash(options) => xtask::crash::run(&options),
        Chore::Month(options) => xtask::month::run(&options),
        Chore::Slurm => xtask::cluster::slurm::run(),
        Chore::Kubernetes => xtask::cluster::kubernetes::run(),
    };
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
