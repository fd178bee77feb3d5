//! Servers that take no writes for a while.

use super::LOAD;
use crate::support::{Cluster, FIVE, assert_has, on_sqlite, receipts};

#[test]
fn a_load_is_unavailable_while_only_a_standby_answers_and_goes_on_after_its_promotion() {
    let Some(mut primary) = Cluster::create() else { return };
    primary.start(&[]);
    let standby = primary.standby();
    let both = format!(
        "postgres://postgres@127.0.0.1:{},127.0.0.1:{}/postgres",
        primary.port, standby.port
    );
    on_sqlite(|desk| {
        desk.write("in.csv", receipts(1000));
        let load = format!("{LOAD} --key receipt_id --target {both}");
        let held = desk.hold(&format!("{load} --retry-for 60"));
        primary.stop();

        desk.write("five.csv", FIVE);
        let other = "load five.csv --table five --key receipt_id --retry-for 0.2";
        for (query, words) in [
            ("", "read-only transaction"),
            ("?target_session_attrs=read-write", "session is read-only"),
            ("?target_session_attrs=primary", "hot standby"),
        ] {
            for flag in ["--db", "--db other.db --target"] {
                let said = desk.error(75, &format!("{other} {flag} {}{query}", standby.url()));
                assert_has(&said, &[words]);
            }
        }
        let export = format!("export --db other.db --source {} --to out.csv", standby.url());
        desk.json(0, &format!("{export} --table receipts"));

        standby.sql("SELECT pg_promote()");
        assert_eq!(held.finish().exits(0).json()["totals"]["inserted"], 1000);
        assert_eq!(standby.sql("SELECT count(*), sum(units) FROM receipts"), "1000|500500");
    });
}

#[test]
fn a_server_that_turns_read_only_under_a_load_is_unavailable() {
    let Some(mut server) = Cluster::create() else { return };
    server.start(&[]);
    let set_read_only = |value: &str| {
        server.sql(&format!("ALTER SYSTEM SET default_transaction_read_only = {value}"));
        server.sql("SELECT pg_reload_conf()");
        crate::support::wait_until(|| server.sql("SHOW transaction_read_only") == value);
    };
    on_sqlite(|desk| {
        desk.write("in.csv", receipts(1000));
        let flags = format!("--target {} --retry-for 0.2", server.url());
        let load = format!("{LOAD} --key receipt_id {flags}");
        let held = desk.hold(&load);
        set_read_only("on");
        assert_eq!(held.finish().exits(75).json()["error"]["kind"], "unavailable");
        set_read_only("off");
        assert_eq!(desk.json(0, &load)["totals"]["inserted"], 1000);

        let db = format!("--db {} --retry-for 0.2", server.url());
        server.sql("CREATE SEQUENCE s");
        let export = format!("export --query \"SELECT nextval('s')\" --to out.csv {db}");
        assert_has(&desk.error(1, &export), &["read-only transaction"]);
        desk.write(
            "job.toml",
            "name = 'j'\n[[step]]\nname = 's'\nsql = 'SET TRANSACTION READ ONLY; DELETE FROM receipts'",
        );
        assert_has(&desk.error(1, &format!("run job.toml {db}")), &["read-only transaction"]);
    });
}
