//! One worker's own PostgreSQL, so that crashing it disturbs no other schedule.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use rustix::process::geteuid;
use tempfile::TempDir;

use crate::{
    Result,
    postgres::{Installation, NOBODY, Server},
    rig::{Database, find_program},
};

/// A crash of the server spares the system's cache, so `fsync` would only cost time. It does lose
/// asynchronous commits, which a runner must therefore turn off by itself.
const SETTINGS: [(&str, &str); 4] = [
    ("fsync", "off"),
    ("full_page_writes", "off"),
    ("synchronous_commit", "off"),
    ("max_wal_size", "64MB"),
];

pub(super) const DATABASES: [&str; 2] = ["history", "data"];

pub(super) struct Site {
    installation: Installation,
    pooler: Option<Pooler>,
    pub(super) server: Server,
}

impl Site {
    pub(super) fn open() -> Result<Self> {
        let installation = Installation::find().ok_or("PostgreSQL's server is not installed")?;
        let server = Server::start(&installation, &SETTINGS)?;
        for name in DATABASES {
            server.sql("postgres", &format!("CREATE DATABASE {name}"))?;
        }
        Ok(Self { installation, pooler: None, server })
    }

    pub(super) fn behind_pgbouncer(self) -> Result<Self> {
        Ok(Self { pooler: Some(Pooler::start(self.server.port())?), ..self })
    }

    /// Where runners connect.
    pub(super) fn port(&self) -> u16 {
        self.pooler.as_ref().map_or(self.server.port(), |pooler| pooler.port)
    }

    pub(super) fn emptied(&self, name: &str) -> Result<Database> {
        let database = Database::postgres(&self.installation, self.server.port(), name);
        database
            .sql("SET lock_timeout = '30s'; DROP SCHEMA public CASCADE; CREATE SCHEMA public")?;
        Ok(database)
    }
}

/// PgBouncer in transaction mode.
struct Pooler {
    process: Child,
    port: u16,
    _folder: TempDir,
}

impl Pooler {
    fn start(server_port: u16) -> Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let readable = fs::Permissions::from_mode(0o755);
        let folder = tempfile::Builder::new().permissions(readable).tempdir()?;
        // Taking the server connections in turn shows up any state that is left on one.
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={server_port} user=postgres\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n\
             server_login_retry = 0.2\nquery_wait_timeout = 10\n"
        );
        fs::write(folder.path().join("pgbouncer.ini"), settings)?;
        let mut command =
            Command::new(find_program("pgbouncer").ok_or("PgBouncer is not installed")?);
        command.arg("pgbouncer.ini").current_dir(&folder).stderr(Stdio::null());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        let mut pooler = Self { process: command.spawn()?, port, _folder: folder };
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            if let Some(status) = pooler.process.try_wait()? {
                return Err(format!("PgBouncer did not start ({status})").into());
            }
            thread::sleep(Duration::from_millis(10));
        }
        Ok(pooler)
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}
