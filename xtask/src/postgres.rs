//! A throwaway PostgreSQL server, from the programs that are installed.

use std::{
    env, fs,
    net::TcpListener,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::{Result, command::output};

/// PostgreSQL refuses to run as root, which therefore runs it as `nobody`.
pub(crate) const NOBODY: u32 = 65534;

/// Enough for the recovery that follows a crash.
const STARTUP: Duration = Duration::from_secs(120);

/// The folder that holds PostgreSQL's server programs.
#[derive(Debug, Clone)]
pub struct Installation(PathBuf);

impl Installation {
    /// Looks on `PATH`, then where Debian and Red Hat put each version, newest first.
    pub fn find() -> Option<Self> {
        let versions = (13..40).rev().flat_map(|version| {
            [format!("/usr/lib/postgresql/{version}/bin"), format!("/usr/pgsql-{version}/bin")]
        });
        let path = env::var_os("PATH").unwrap_or_default();
        let mut folders = env::split_paths(&path).chain(versions.map(PathBuf::from));
        let programs = ["initdb", "postgres", "pg_isready", "psql"];
        folders.find(|folder| programs.iter().all(|it| folder.join(it).is_file())).map(Self)
    }

    /// The path of one of its programs, such as `psql`.
    pub fn program(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }
}

/// A new cluster on a free port of the loopback. Dropping it stops it and removes its files.
pub struct Server {
    installation: Installation,
    settings: Vec<String>,
    port: u16,
    /// Our child, in our process group, so that Ctrl-C stops it too.
    process: Option<Child>,
    folder: TempDir,
}

impl Server {
    /// Creates a cluster, and starts it with these settings beside PostgreSQL's defaults.
    pub fn start(installation: &Installation, settings: &[(&str, &str)]) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("batchctl-postgres-").tempdir()?;
        if geteuid().is_root() {
            chown(&folder, Some(NOBODY), Some(NOBODY))?;
        }
        let mut server = Self {
            installation: installation.clone(),
            settings: settings.iter().map(|(name, value)| format!("--{name}={value}")).collect(),
            port: TcpListener::bind("127.0.0.1:0")?.local_addr()?.port(),
            process: None,
            folder,
        };
        let options = "--username=postgres --auth=trust --encoding=UTF8 --locale=C.UTF-8 --no-sync";
        output(server.on_cluster("initdb").args(options.split(' ')))?;
        server.restart()?;
        Ok(server)
    }

    /// The URL of its database `postgres`, as the superuser.
    pub fn url(&self) -> String {
        self.url_of("postgres")
    }

    /// The URL of one of its databases, as the superuser.
    pub fn url_of(&self, database: &str) -> String {
        format!("postgres://postgres@127.0.0.1:{}/{database}", self.port)
    }

    /// Its port on 127.0.0.1, which a restart keeps.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Runs SQL in a database with `psql`, and gives the rows, with `|` between values.
    pub fn sql(&self, database: &str, sql: &str) -> Result<String> {
        let mut psql = Command::new(self.installation.program("psql"));
        psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--command", sql]);
        output(psql.arg(self.url_of(database)))
    }

    /// Stops it hard: every process quits at once, with no checkpoint, and the next start recovers.
    pub fn crash(&mut self) -> Result<()> {
        if let Some(mut process) = self.process.take()
            && process.try_wait()?.is_none()
        {
            kill_process(Pid::from_child(&process), Signal::QUIT)?;
            process.wait()?;
        }
        Ok(())
    }

    /// Starts it again, after a crash if it is still running, and waits until it takes connections.
    pub fn restart(&mut self) -> Result<()> {
        self.crash()?;
        let log = self.folder.path().join("log");
        let mut postgres = self.on_cluster("postgres");
        postgres.args(["--listen_addresses=127.0.0.1", "--unix_socket_directories="]);
        postgres.arg(format!("--port={}", self.port)).args(&self.settings);
        postgres.stdout(Stdio::null()).stderr(fs::File::create(&log)?);
        let mut is_ready = Command::new(self.installation.program("pg_isready"));
        is_ready.args(["--quiet", "--dbname", &self.url()]);

        let (process, started) = (self.process.insert(postgres.spawn()?), Instant::now());
        while process.try_wait()?.is_none() && started.elapsed() < STARTUP {
            thread::sleep(Duration::from_millis(30));
            if is_ready.status()?.success() {
                return Ok(());
            }
        }
        Err(format!("PostgreSQL did not start:\n{}", fs::read_to_string(log)?).into())
    }

    fn on_cluster(&self, program: &str) -> Command {
        let folder: &Path = self.folder.path();
        let mut command = Command::new(self.installation.program(program));
        command.current_dir(folder).stdin(Stdio::null()).arg("-D").arg(folder.join("data"));
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.crash();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_keeps_its_settings_and_commits_through_a_crash() {
        let Some(installation) = Installation::find() else {
            return eprintln!("SKIPPED: PostgreSQL's server programs are not installed");
        };
        let mut server = Server::start(&installation, &[("work_mem", "7MB")]).unwrap();
        let tables = "CREATE TABLE kept AS SELECT 1; CREATE UNLOGGED TABLE lost AS SELECT 1";
        server.sql("postgres", tables).unwrap();
        server.crash().unwrap();
        assert!(server.sql("postgres", "SELECT 1").is_err());
        server.restart().unwrap();
        // Only a crash empties an unlogged table.
        let state = "SELECT current_setting('work_mem'), (TABLE kept), (SELECT count(*) FROM lost)";
        assert_eq!(server.sql("postgres", state).unwrap(), "7MB|1|0");
    }
}
