//! Finding a server as the distribution's psql does.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use crate::support::{Cluster, Desk, Ran, SOCKET_FOLDER, assert_has, on_sqlite};

fn list(desk: &Desk<'_>, url: &str, environment: &[(&str, &str)]) -> Ran {
    let mut command = desk.command(&format!("list --db {url}"));
    for name in ["PGHOST", "PGSERVICE", "PGPASSWORD", "SSL_CERT_FILE", "SSL_CERT_DIR"] {
        command.env_remove(name);
    }
    Ran::of(command.envs(environment.iter().copied()))
}

#[test]
fn a_url_without_a_host_reaches_the_distributions_socket_unless_the_user_names_a_host() {
    let Some(mut server) = Cluster::create() else { return };
    if !server.may_use_socket_folder() {
        return eprintln!("SKIPPED: the test's server cannot write to {SOCKET_FOLDER}");
    }
    server.write("pg_hba.conf", "local all all scram-sha-256\nhost all all 127.0.0.1/32 trust\n");
    server.start(&[&format!("--unix_socket_directories={SOCKET_FOLDER}")]);
    server.sql("ALTER ROLE postgres PASSWORD 'a&b %41'");
    let port = server.port;
    on_sqlite(|desk| {
        desk.write("home/.pgpass", format!("localhost:{port}:*:postgres:a&b %41\n"));
        fs::set_permissions(desk.path("home/.pgpass"), PermissionsExt::from_mode(0o600)).unwrap();
        let empty = desk.path("home").display().to_string();
        desk.write(
            "etc/pg_service.conf",
            format!("[here]\nport={port}\n[elsewhere]\nport={port}\nhost={empty}\n"),
        );
        let services = desk.path("etc").display().to_string();
        let services = [("PGSYSCONFDIR", services.as_str())];

        let url = format!("postgres:///postgres?user=postgres&port={port}");
        list(desk, &url, &[]).exits(0);
        list(desk, "postgres:///postgres?user=postgres&service=here", &services).exits(0);
        for elsewhere in [
            list(desk, &url, &[("PGHOST", &empty)]),
            list(desk, &format!("{url}&host={empty}"), &[]),
            list(desk, &format!("{url}&service=elsewhere"), &services),
        ] {
            assert_has(&elsewhere.exits(75).stderr, &[&format!("{empty}/.s.PGSQL.{port}")]);
        }

        server.stop();
        server.start(&["--unix_socket_directories=/tmp"]);
        list(desk, &url, &[]).exits(0);
    });
}

#[test]
fn the_systems_certificates_are_checked_in_full_unless_the_user_names_others() {
    let Some(mut server) = Cluster::create() else { return };
    on_sqlite(|desk| {
        let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key -out crt";
        let mut openssl = Command::new("openssl");
        let Ok(made) = openssl.args(request.split(' ')).current_dir(desk.path("")).output() else {
            return eprintln!("SKIPPED: openssl is not installed");
        };
        Ran::from(made).exits(0);
        server.write("server.key", &desk.read("key"));
        server.write("server.crt", &desk.read("crt"));
        server.start(&["--ssl=on"]);

        let url = format!("{}?sslrootcert=system", server.url());
        assert_has(&list(desk, &url, &[]).exits(1).stderr, &["certificate verify failed"]);
        assert_has(&list(desk, &format!("{url}&sslmode=require"), &[]).exits(1).stderr, &["weak"]);
        list(desk, &url, &[("SSL_CERT_FILE", "crt")]).exits(0);
    });
}
