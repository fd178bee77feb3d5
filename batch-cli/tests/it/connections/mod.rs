//! The database at the far end of a connection, and its password.

mod distribution;
mod failover;
mod settings;
mod sqlite_files;

use std::{
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
};

use crate::support::{
    Desk, FIVE, Proxy, RECEIPTS, Ran, assert_has, on_postgres, on_sqlite, receipts,
    refusing_server, wait_until,
};

const LOAD: &str = "load in.csv --table receipts --chunk-size 10";
const PASSWORD: &str = "pw-Zq81-test";

#[test]
fn a_run_that_loses_its_database_says_so_and_the_next_takes_over() {
    on_postgres(|desk| {
        desk.write("in.csv", receipts(1000));
        let proxy = Proxy::to(desk.db.url());
        let load = format!("{LOAD} --db {} --retry-for 0.3", proxy.url);
        let held = desk.hold(&load);
        proxy.cut();
        let report = held.finish().exits(75).json();
        assert_eq!(report["error"]["kind"], "unavailable");
        assert_has(report["error"]["message"].as_str().unwrap(), &["connection"]);
        desk.error(75, &load);

        proxy.mend();
        let totals = &desk.json(0, &load)["totals"];
        assert_eq!(
            (totals["inserted"].as_u64(), totals["rejected"].as_u64()),
            (Some(1000), Some(0))
        );
        assert_eq!(desk.count("receipts"), 1000);
    });
}

struct Pooler(Child);

impl Pooler {
    /// PgBouncer in transaction mode, and its URL for the desk's database.
    fn start(desk: &Desk<'_>, pool_size: u32) -> Option<(Self, String)> {
        let (login, place) = desk.db.url().split_once("://")?.1.split_once('@')?;
        let (address, name) = place.split('?').next()?.split_once('/')?;
        let (host, port) = address.split_once(':').unwrap_or((address, "5432"));
        let login = format!("user={}", login.replacen(':', " password=", 1));
        let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let file = tempfile::Builder::new()
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))
            .tempfile()
            .unwrap();
        let settings = format!(
            "[databases]\n{name} = host={host} port={port} {login}\n[pgbouncer]\npool_mode = transaction\n\
             default_pool_size = {pool_size}\nquery_wait_timeout = 10\n\
             server_tls_sslmode = prefer\nauth_type = any\nlisten_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\n",
            free.port()
        );
        std::fs::write(&file, settings).unwrap();
        let as_other = rustix::process::geteuid().is_root().then_some("--user=nobody");
        let start = |program| {
            Command::new(program).args(as_other).arg(file.path()).stderr(Stdio::null()).spawn()
        };
        let pooler = Self(start("pgbouncer").or_else(|_| start("/usr/sbin/pgbouncer")).ok()?);
        wait_until(|| TcpStream::connect(free).is_ok());
        Some((pooler, format!("postgres://anyone@{free}/{name}")))
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn a_connection_pooler_makes_no_difference() {
    on_postgres(|desk| {
        let Some((_pooler, url)) = Pooler::start(desk, 20) else {
            return eprintln!("SKIPPED: PgBouncer is not installed");
        };
        desk.write("in.csv", receipts(1000));
        let load = format!("{LOAD} --db {url}");
        let held = desk.hold(&load);
        desk.error(5, &load);
        held.finish().exits(0);
        desk.error(4, &load);
        assert_eq!(desk.count("receipts"), 1000);
        let here = "database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        assert_eq!(desk.count(&format!("pg_locks WHERE locktype = 'advisory' AND {here}")), 0);
    });
}

#[test]
fn a_resumed_chunk_that_updates_takes_no_second_connection() {
    on_postgres(|desk| {
        let Some((_pooler, url)) = Pooler::start(desk, 1) else {
            return eprintln!("SKIPPED: PgBouncer is not installed");
        };
        desk.db.execute(&format!("{RECEIPTS}; INSERT INTO receipts VALUES (5, 0)"));
        desk.write("in.csv", FIVE);
        let load = format!("load in.csv --table receipts --chunk-size 3 --db {url} --retry-for 0");
        desk.trip("UPDATE", "receipts", "true");
        desk.error(1, &load);
        desk.untrip();
        let report = desk.json(0, &load);
        assert_eq!([&report["attempt"], &report["totals"]["updated"]], [2, 1]);
        assert_eq!(desk.receipts().last().unwrap(), "5|55");
    });
}

#[test]
fn a_wrong_password_fails_at_once_and_is_not_shown() {
    on_sqlite(|desk| {
        desk.write("in.csv", FIVE);
        let server = refusing_server("FATAL", "28P01", "password authentication failed");
        let ran = desk.run(&format!("{LOAD} -v --db postgres://ann:{PASSWORD}@{server}/shop"));
        assert_has(&ran.stderr, &["password authentication failed"]);
        assert!(!ran.stderr.contains(PASSWORD) && !ran.stderr.contains("trying again"), "{ran:?}");
        ran.exits(1);
    });
}

#[test]
fn a_servers_refusal_is_sorted_in_any_language() {
    on_sqlite(|desk| {
        for (exit, severity, sqlstate, message) in [
            (75, "FATAL", "57P03", "das Datenbanksystem startet"),
            (75, "ВАЖНО", "53300", "извините, уже слишком много клиентов"),
            (75, "ERROR", "08P01", "no more connections allowed (max_client_conn)"),
            (1, "FATAL", "28P01", "Passwort-Authentifizierung für Benutzer »ann« fehlgeschlagen"),
            (1, "FATAL", "3D000", "Datenbank »timeout« existiert nicht"),
            (1, "FATAL", "08P01", "password authentication failed"),
        ] {
            let server = refusing_server(severity, sqlstate, message);
            let said = desk.error(exit, &format!("list --db postgres://ann@{server}/timeout"));
            assert_has(&said, &[message]);
        }
    });
}

#[test]
fn a_password_is_in_no_output_and_not_in_the_history() {
    on_postgres(|desk| {
        let (login, place) = desk.db.url().split_once('@').unwrap();
        // A server that trusts its clients takes any password.
        let (user, password) = login["postgres://".len()..]
            .split_once(':')
            .unwrap_or((&login["postgres://".len()..], PASSWORD));
        let good = format!("postgres://{user}:{password}@{place}");
        let malformed = good.replace(place, &format!("@{place}"));
        let missing = good.replace("/batch_test_", "/no_such_");
        desk.write("in.csv", FIVE);
        let mut commands = vec![(2, format!("load {good} --table t")), (2, format!("list {good}"))];
        for (code, url) in [(0, &good), (1, &missing), (2, &malformed)] {
            commands.push((code, format!("{LOAD} --db {url} --ok-if-complete")));
            commands
                .push((code, format!("{LOAD} --db h.db --target={url} --append --ok-if-complete")));
            commands.push((
                code,
                format!("export --db h.db --source {url} --table receipts --to out.csv"),
            ));
        }
        for look in ["list", "show 1", "manifest 1", "--help"] {
            commands.extend([good.as_str(), "h.db"].map(|db| (0, format!("{look} --db {db}"))));
        }
        commands.push((4, format!("restart 1 --db h.db target={good}")));
        for (code, command) in commands {
            for style in ["--verbose", "--json"] {
                let ran =
                    Ran::of(desk.command(&format!("{command} {style}")).env("BATCH_DB", &good));
                assert!(!format!("{ran:?}").contains(password), "{command}: {ran:?}");
                assert_eq!(ran.code, Some(code), "{command}: {ran:?}");
            }
        }
        let stored = ["instance", "execution", "refusal", "manifest"]
            .map(|it| desk.rows(&format!("SELECT * FROM batch_{it}")));
        assert!(!format!("{stored:?}").contains(password));
        for file in
            ["h.db", "h.db-wal"].map(|name| std::fs::read(desk.path(name)).unwrap_or_default())
        {
            assert!(!String::from_utf8_lossy(&file).contains(password));
        }
    });
}

#[test]
fn a_restart_connects_as_strictly_as_the_launch_did() {
    on_postgres(|target| {
        on_sqlite(|desk| {
            desk.write("in.csv", FIVE);
            let url = target.db.url();
            let mark = if url.contains('?') { '&' } else { '?' };
            desk.json(0, &format!("{LOAD} --target {url}{mark}target_session_attrs=read-write"));
            assert_has(
                &desk.rows("SELECT invocation FROM batch_execution")[0],
                &["target_session_attrs=read-write"],
            );
        });
    });
}
