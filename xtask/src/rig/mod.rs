//! What the benchmark and the crash harness share: the binary, databases as a user reaches them,
//! and a proxy.

mod database;
mod proxy;

use std::{
    env,
    path::{self, Path, PathBuf},
    process::{Command, Stdio},
};

pub(crate) use database::{Database, Engine};
pub(crate) use proxy::Proxy;

use crate::{
    Result,
    command::{cargo, root, run},
};

/// Where cargo builds.
pub(crate) fn target_folder() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// The binary that `BATCHCTL` names, or else a fresh release build.
pub(crate) fn batchctl() -> Result<PathBuf> {
    if let Some(ready) = env::var_os("BATCHCTL") {
        return Ok(path::absolute(ready)?);
    }
    run(&mut cargo("build --release --package batch-cli --bin batchctl"))?;
    Ok(target_folder().join("release/batchctl"))
}

/// A call of `batchctl`, or of a team's own binary, that keeps its files in `folder`.
pub(crate) fn operate(binary: &Path, folder: &Path, repository: &Database) -> Command {
    let mut command = Command::new(binary);
    command.current_dir(folder).env("XDG_STATE_HOME", folder.join("state")).stdin(Stdio::null());
    command.args(["--db", &repository.location()]);
    command
}

/// A program on `PATH`, or where Debian puts those of servers.
pub(crate) fn find_program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/sbin".into()]);
    folders.map(|folder| folder.join(name)).find(|program| program.is_file())
}

/// The end of what a program said, which is where its error is.
pub(crate) fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}
