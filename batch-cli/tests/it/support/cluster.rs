//! PostgreSQL servers of a test's own, for what the shared server cannot show.

use std::{
    env, fs,
    net::TcpListener,
    os::unix::{
        fs::{MetadataExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU16, Ordering},
};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use super::{Ran, wait_until};

/// Where Debian and Red Hat keep PostgreSQL's sockets.
pub(crate) const SOCKET_FOLDER: &str = "/var/run/postgresql";
const NOBODY: u32 = 65534;

/// Dropping it stops the server and removes its files.
pub(crate) struct Cluster {
    pub(crate) port: u16,
    programs: PathBuf,
    process: Option<Child>,
    folder: TempDir,
}

impl Cluster {
    /// A new cluster that has not been started. Nothing, if the test has to be skipped.
    pub(crate) fn create() -> Option<Self> {
        let cluster = Self::empty()?;
        let options = "--username=postgres --auth=trust --encoding=UTF8 --locale=C --no-sync";
        Ran::of(cluster.program("initdb").args(options.split(' '))).exits(0);
        Some(cluster)
    }

    /// A running standby of this server.
    pub(crate) fn standby(&self) -> Self {
        let mut standby = Self::empty().unwrap();
        let options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--dbname"];
        Ran::of(standby.program("pg_basebackup").args(options).arg(self.url())).exits(0);
        standby.start(&[]);
        standby
    }

    fn empty() -> Option<Self> {
        let versions = (13..40).rev().flat_map(|version| {
            [format!("/usr/lib/postgresql/{version}/bin"), format!("/usr/pgsql-{version}/bin")]
        });
        let path = env::var_os("PATH").unwrap_or_default();
        let mut folders = env::split_paths(&path).chain(versions.map(PathBuf::from));
        let needed = ["initdb", "postgres", "pg_basebackup", "pg_isready", "psql"];
        let programs = folders.find(|folder| needed.iter().all(|it| folder.join(it).is_file()));
        let Some((programs, port)) = programs.zip(free_port()) else {
            eprintln!("SKIPPED: it needs PostgreSQL's programs, and a port in BATCH_TEST_POSTGRES");
            return None;
        };
        let folder = TempDir::new().unwrap();
        let (user, group) = account().unzip();
        chown(&folder, user, group).unwrap();
        Some(Self { port, programs, process: None, folder })
    }

    pub(crate) fn start(&mut self, settings: &[&str]) {
        let mut postgres = self.program("postgres");
        postgres.args([
            "--listen_addresses=127.0.0.1",
            "--unix_socket_directories=",
            "--fsync=off",
        ]);
        postgres.arg(format!("--port={}", self.port)).args(settings).stderr(Stdio::null());
        let mut is_ready = Command::new(self.programs.join("pg_isready"));
        is_ready.args(["--quiet", "--dbname", &self.url()]);
        let process = self.process.insert(postgres.spawn().unwrap());
        wait_until(|| {
            assert!(process.try_wait().unwrap().is_none(), "PostgreSQL did not start");
            is_ready.status().unwrap().success()
        });
    }

    /// Ends all sessions, and sends what has been committed to any standby.
    pub(crate) fn stop(&mut self) {
        if let Some(mut process) = self.process.take()
            && process.try_wait().unwrap().is_none()
        {
            kill_process(Pid::from_child(&process), Signal::INT).unwrap();
            process.wait().unwrap();
        }
    }

    pub(crate) fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    #[track_caller]
    pub(crate) fn sql(&self, sql: &str) -> String {
        let mut psql = Command::new(self.programs.join("psql"));
        Ran::of(psql.args(["-XqAt", "--command", sql, &self.url()])).exits(0).stdout.trim().into()
    }

    /// Writes a file of the data folder, for the server alone to read.
    pub(crate) fn write(&self, name: &str, content: &str) {
        let (path, (user, group)) = (self.folder.path().join("data").join(name), account().unzip());
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
        chown(&path, user, group).unwrap();
    }

    /// Whether the server may put its socket in the distribution's folder.
    pub(crate) fn may_use_socket_folder(&self) -> bool {
        let mut test = self.command(Path::new("test"));
        test.args(["-w", SOCKET_FOLDER]).status().unwrap().success()
    }

    fn program(&self, name: &str) -> Command {
        let mut command = self.command(&self.programs.join(name));
        command.arg("-D").arg(self.folder.path().join("data"));
        command
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).stdin(Stdio::null());
        if let Some((user, group)) = account() {
            command.uid(user).gid(group);
        }
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.stop();
    }
}

/// PostgreSQL does not run as root. Root runs it as the owner of the socket folder, or as nobody.
fn account() -> Option<(u32, u32)> {
    let owner = fs::metadata(SOCKET_FOLDER).ok().map(|folder| (folder.uid(), folder.gid()));
    geteuid().is_root().then(|| owner.filter(|(user, _)| *user != 0).unwrap_or((NOBODY, NOBODY)))
}

/// One of the ports that follow the shared server's, and a different one for each call.
fn free_port() -> Option<u16> {
    static NEXT: AtomicU16 = AtomicU16::new(10);
    let url = env::var("BATCH_TEST_POSTGRES").ok()?;
    let shared: u16 = url.split('/').nth(2)?.rsplit(':').next()?.parse().ok()?;
    std::iter::from_fn(|| shared.checked_add(NEXT.fetch_add(1, Ordering::Relaxed)))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
}
