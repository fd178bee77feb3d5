//! The programs that are measured: where each is, and how to get it.

use std::{env, path::PathBuf, process::Command};

use clap::ValueEnum;

use crate::{
    Result,
    command::{cargo, root, run},
    postgres::Installation,
    rig::{find_program, target_folder},
};

/// As in `xtask/peers/duckdb/requirements.txt`.
pub(super) const DUCKDB_VERSION: &str = "v1.5.5";

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Tool {
    Batchctl,
    Psql,
    Sqlite3,
    Pgloader,
    Duckdb,
    Dlt,
    SpringBatchRs,
    SpringBatch,
}

impl Tool {
    pub(super) fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    /// Our program for it, under `xtask/peers`.
    pub(super) fn source(self) -> PathBuf {
        root().join("xtask/peers").join(self.name())
    }

    /// Where `--install` puts it.
    pub(super) fn home(self) -> PathBuf {
        let peers = env::var_os("BATCH_PEERS").map_or(target_folder().join("peers"), PathBuf::from);
        root().join(peers).join(self.name())
    }

    /// The program that starts a peer, if the peer is installed.
    pub(super) fn program(self) -> Option<PathBuf> {
        let built = |file| Some(self.home().join(file)).filter(|path| path.exists());
        match self {
            Self::Batchctl => None,
            Self::Psql => Some(Installation::find()?.program("psql")),
            Self::Sqlite3 | Self::Pgloader => find_program(&self.name()),
            Self::Duckdb => built("duckdb_cli/duckdb"),
            Self::Dlt => built("bin/dlt").and(built("bin/python")),
            Self::SpringBatchRs => built("release/spring-batch-rs-peer"),
            Self::SpringBatch => built("dependency").and(find_program("java")),
        }
    }

    pub(super) fn is_missing(self) -> bool {
        self != Self::Batchctl && self.program().is_none()
    }

    pub(super) fn how_to_get(self) -> &'static str {
        match self {
            Self::Duckdb | Self::Dlt | Self::SpringBatchRs | Self::SpringBatch => {
                "--install builds it"
            }
            Self::Batchctl | Self::Psql | Self::Sqlite3 | Self::Pgloader => "Debian has a package",
        }
    }

    /// Builds it, or brings it up to date. The system's packages are left to the user.
    pub(super) fn install(self) -> Result<()> {
        let (source, home) = (self.source(), self.home());
        match self {
            Self::Batchctl | Self::Psql | Self::Sqlite3 | Self::Pgloader => Ok(()),
            Self::Duckdb => run(Command::new("python3")
                .args(["-m", "pip", "install", "--quiet", "--no-deps", "--upgrade", "--target"])
                .arg(home)
                .arg("-r")
                .arg(source.join("requirements.txt"))),
            Self::Dlt => {
                run(Command::new("python3").args(["-m", "venv"]).arg(&home))?;
                let mut pip = Command::new(home.join("bin/pip"));
                run(pip.args(["install", "--quiet", "-r"]).arg(source.join("requirements.txt")))
            }
            Self::SpringBatchRs => {
                run(cargo("build --release --target-dir").arg(home).current_dir(source))
            }
            Self::SpringBatch => run(Command::new("mvn")
                .args(["--batch-mode", "--quiet", "compile", "dependency:copy-dependencies"])
                .arg(format!("-Doutput={}", home.display()))
                .current_dir(source)),
        }
    }
}
