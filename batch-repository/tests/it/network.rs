//! PostgreSQL behind something else: a link that breaks, or PgBouncer.

use std::{
    io,
    net::{Shutdown, TcpListener, TcpStream},
    os::unix::fs::PermissionsExt,
    process::{Child, Command, Stdio},
    sync::mpsc,
    thread,
};

use batch_core::{
    Error,
    contract::{self, Run, outcome},
    store::JobRepository,
};
use batch_repository::{Database, TestDatabase};

use crate::support::{RECEIPTS, context, insert, receipts, run, value, wait_until};

/// A test database that is reached over TCP, with its `host:port`.
fn over_tcp() -> Option<(TestDatabase, String)> {
    let db = TestDatabase::postgres()?;
    let address = db.url().split('/').nth(2)?.rsplit('@').next()?.to_owned();
    if !address.contains(':') {
        eprintln!("SKIPPED: BATCH_TEST_POSTGRES names no host and port");
        return None;
    }
    Some((db, address))
}

/// Forwards to `server`, and hands out the client's end of each link. The server is never told when
/// a client goes, as if a cable had been pulled.
fn forward(server: String) -> (String, mpsc::Receiver<[TcpStream; 2]>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (opened, links)) = (listener.local_addr().unwrap().to_string(), mpsc::channel());
    thread::spawn(move || {
        for client in listener.incoming() {
            let link = [client.unwrap(), TcpStream::connect(&server).unwrap()];
            for (from, to) in [(0, 1), (1, 0)] {
                let (mut from, mut to) =
                    (link[from].try_clone().unwrap(), link[to].try_clone().unwrap());
                to.set_nodelay(true).unwrap();
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
            opened.send(link).unwrap();
        }
    });
    (address, links)
}

#[test]
fn a_retry_does_not_wait_for_the_backend_that_it_was_cut_off_from() {
    let Some((db, server)) = over_tcp() else { return };
    db.execute(RECEIPTS);
    let (address, links) = forward(server.clone());
    let database = Database::new(&db.url().replace(&server, &address)).unwrap();
    let repository = database.repository();
    let mut started = Run::of_day(&repository, 1);
    let (work, cx) = (started.visit(0), context(&repository));

    let [client, _server_end_stays_open] = links.recv().unwrap();
    let cut = database.commit(&cx, &work.lease, &mut work.clone(), |connection| {
        run(connection, "INSERT INTO receipts VALUES (1)")?;
        client.shutdown(Shutdown::Both).unwrap();
        Ok(outcome("i1"))
    });
    assert!(matches!(cut, Err(Error::Transient(_))), "{cut:?}");
    assert_eq!(repository.confirm_progress(&work.lease, work.progress.slot).unwrap().seq, 0);
    insert(&database, &cx, &work, 1).unwrap();
    assert_eq!(receipts(&db), [1]);
}

/// PgBouncer in transaction mode, on a socket in a folder of its own. It hands out its connections in
/// turn and wipes each after every transaction, so nothing that a session kept could be relied on.
struct Bouncer {
    process: Child,
    folder: tempfile::TempDir,
}

impl Bouncer {
    /// Nothing if it is not installed.
    fn start(db: &TestDatabase, server: &str) -> Option<Self> {
        let skip = |error: &io::Error| {
            assert!(std::env::var_os("CI").is_none(), "CI needs pgbouncer: {error}");
            let note = format!("SKIPPED: a test behind PgBouncer: {error}\n");
            io::Write::write_all(&mut io::stderr(), note.as_bytes()).unwrap();
        };
        Self::spawn(db, server).inspect_err(skip).ok()
    }

    fn spawn(db: &TestDatabase, server: &str) -> io::Result<Self> {
        let folder = tempfile::tempdir()?;
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777))?;
        let (host, port) = server.rsplit_once(':').unwrap();
        let login =
            value(db, "SELECT format('dbname=%s user=%s', current_database(), current_user)");
        let password = db.url().rsplit_once('@').and_then(|(login, _)| login.splitn(3, ':').nth(2));
        let password = password.map(|it| format!("password={it}")).unwrap_or_default();
        let settings = format!(
            "[databases]\npooled = host={host} port={port} {login} {password}\n\
             [pgbouncer]\nunix_socket_dir = {0}\nlisten_port = 6432\n\
             auth_type = plain\nauth_file = {0}/users\n\
             pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n\
             server_reset_query_always = 1\nserver_tls_sslmode = prefer\n",
            folder.path().display()
        );
        let file = folder.path().join("pgbouncer.ini");
        std::fs::write(&file, settings)?;
        std::fs::write(folder.path().join("users"), "\"ann\" \"right\"\n")?;
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap_or_default());
        let mut command = Command::new("pgbouncer");
        if rustix::process::geteuid().is_root() {
            command.args(["--user", "nobody"]);
        }
        let process = command.env("PATH", path).arg(file).stderr(Stdio::null()).spawn()?;
        Ok(Self { process, folder })
    }

    fn as_user(&self, login: &str) -> Database {
        let folder = self.folder.path().display();
        Database::new(&format!("postgres://{login}@/pooled?port=6432&host={folder}")).unwrap()
    }

    /// Waits until it answers.
    fn database(&self) -> Database {
        let database = self.as_user("ann:right");
        wait_until(|| database.read(|_| Ok(())).is_ok());
        database
    }
}

impl Drop for Bouncer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn the_repository_works_behind_pgbouncer_in_transaction_mode() {
    let cases: [contract::Case; 4] = [
        contract::claims::one_of_many_simultaneous_claims_wins,
        contract::leases::an_old_term_can_change_nothing,
        contract::leases::an_owner_that_beats_is_alive,
        contract::ledger::a_purge_drops_only_the_detail_of_finished_instances,
    ];
    for case in cases {
        let Some((db, server)) = over_tcp() else { return };
        let Some(bouncer) = Bouncer::start(&db, &server) else { return };
        case(&bouncer.database().repository());
    }
}

#[test]
fn a_wrong_password_is_not_worth_a_retry() {
    let Some((db, server)) = over_tcp() else { return };
    let Some(bouncer) = Bouncer::start(&db, &server) else { return };
    bouncer.database();
    let error = bouncer.as_user("ann:hush").read(|_| Ok(())).unwrap_err();
    assert!(matches!(error, Error::Failed(_)), "{error:?}");
    assert!(
        error.to_string().contains("authentication failed")
            && !format!("{error:?}").contains("hush")
    );
}
