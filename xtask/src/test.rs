//! `cargo xtask test` and `cargo xtask migrate`.

use std::{env, process::Command};

use crate::{
    Result,
    command::{cargo, run},
    postgres::{Installation, Server},
};

const SERVER_URL: &str = "BATCH_TEST_POSTGRES";

/// No test cuts the machine's power, and many create a database each.
const SETTINGS: [(&str, &str); 3] =
    [("fsync", "off"), ("full_page_writes", "off"), ("max_connections", "300")];

const LEFT_OUT: &str = "
########################################################################
#  POSTGRESQL WAS LEFT OUT. Its tests did nothing, and count as passed.
#  Install its server programs, or set BATCH_TEST_POSTGRES to the URL
#  of a server on which the tests may create databases.
########################################################################";

/// Runs the workspace's tests.
pub fn workspace(arguments: &[String]) -> Result<()> {
    with_postgres(cargo("test --workspace --no-fail-fast").args(arguments))
}

/// Runs, reverts and redoes the migrations, and compares the tables with `schema.rs`.
pub fn migrations() -> Result<()> {
    with_postgres(&mut cargo("test --package batch-repository --lib migration::"))
}

fn with_postgres(tests: &mut Command) -> Result<()> {
    if env::var_os(SERVER_URL).is_some_and(|url| !url.is_empty()) {
        return run(tests);
    }
    match Installation::find() {
        Some(installation) => {
            let server = Server::start(&installation, &SETTINGS)?;
            run(tests.env(SERVER_URL, server.url()))
        }
        None if env::var("CI").is_ok_and(|ci| ci == "true") => {
            Err(format!("CI needs PostgreSQL: install its server, or set {SERVER_URL}").into())
        }
        None => {
            let result = run(tests);
            eprintln!("{LEFT_OUT}");
            result
        }
    }
}
