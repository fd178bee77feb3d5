//! What a person does in a real browser.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::mpsc,
    thread,
};

use super::{SCRIPT, Server, browser::Browser, fail_an_import};
use crate::support::{assert_has, on_both, on_sqlite, texts};

#[test]
fn a_failed_run_is_followed_to_its_rejects_restarted_and_seen_to_complete() {
    let Some(browser) = Browser::start() else { return };
    on_both(|desk| {
        fail_an_import(desk);
        let server = Server::start(desk, "import.toml");
        browser.open(&format!("{}/instances/1", server.origin));
        assert!(!browser.texts("body")[0].contains("import"), "it is served without the token");

        browser.open(&server.address);
        assert_eq!(browser.evaluate("location.search + document.cookie"), "");
        assert_has(&browser.texts("#urgent li")[0], &["FAILED", "#1 import", "date=2031-01-31"]);
        browser.click("#urgent a.name");
        browser.wait_for("#status", "FAILED");
        assert!(browser.texts("#situation code").contains(&"batchctl restart 1".to_owned()));
        assert_eq!(browser.texts(".groups strong"), ["2", "1"]);

        browser.click(".groups a");
        browser.wait_for("h2", "2 records with this reason");
        assert_eq!(browser.texts("#rejects code"), [format!("2,{SCRIPT}"), "4,lots".into()]);
        assert_eq!(browser.evaluate("document.title"), "Rejects of #1 · batchctl");
        assert_eq!(browser.evaluate("document.querySelectorAll('body script').length"), 0);

        browser.click(".crumbs a:last-child");
        browser.click("#restart summary");
        browser.type_in("#restart [name=reason]", "the till sends words <b>again</b>");
        browser.type_in("#restart [name=max_rejects]", "3");
        browser.click("#restart button");
        browser.wait_for(".flow .running .name", "wait");
        assert_eq!(browser.texts("#status"), ["STARTED"]);
        assert_eq!(browser.texts(".balance strong"), ["2", "0", "3", "0"]);

        // From here on, nothing loads the page again.
        browser.evaluate("window.isTheSamePage = true");
        browser.type_in("#records [name=key]", "4");
        desk.write("go", "");
        browser.wait_for("#status", "COMPLETED WITH SKIPS");
        assert_eq!(browser.evaluate("window.isTheSamePage"), true);
        assert_eq!(browser.texts(".flow .completed .name"), ["load", "wait", "end"]);
        assert_has(&browser.texts("#timeline .deed")[0], &["Restarted", "words <b>again</b>"]);
        assert_eq!(desk.receipts(), ["1|11", "3|33"]);

        browser.click("#records form button");
        browser.wait_for("#traced", r#""lots" is not an integer"#);
        browser.click("a.brand");
        browser.wait_for("#urgent", "Nothing needs attention");
        drop(server);
        browser.wait_for("#stale", "the server does not answer");
    });
}

#[test]
fn another_server_on_this_host_is_sent_no_secret() {
    let Some(browser) = Browser::start() else { return };
    on_sqlite(|desk| {
        let server = Server::start(desk, "");
        browser.open(&server.address);
        let path = browser.evaluate("location.pathname").as_str().unwrap().replace('/', "");
        assert_eq!(path.len(), 32);

        let other = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = other.local_addr().unwrap();
        let (sender, requests) = mpsc::channel();
        thread::spawn(move || {
            for mut client in other.incoming().flatten() {
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head: String = lines.take_while(|line| !line.is_empty()).collect();
                let _ = client.write_all(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n");
                let _ = sender.send(head.to_lowercase());
            }
        });
        browser.evaluate(&format!("location.assign('http://{address}/')"));
        let head = requests.iter().find(|head| head.starts_with("get / ")).unwrap();
        for secret in ["cookie", &path, &server.token] {
            assert!(!head.contains(secret), "{head}");
        }
    });
}

#[test]
fn a_run_is_seen_to_begin_and_is_stopped_and_abandoned() {
    let Some(browser) = Browser::start() else { return };
    on_sqlite(|desk| {
        let server = Server::start(desk, "");
        browser.open(&server.address);
        browser.wait_for("h1", "No job has run yet");
        desk.write("in.csv", crate::support::receipts(50_000));
        let held = desk.hold("load in.csv --table receipts --chunk-size 1 --lease 3");
        browser.wait_for("#running", "of 50,000 records");
        browser.click("#running a.name");
        act(&browser, "stop", "STOPPING");
        held.finish().exits(3);
        browser.wait_for("#status", "STOPPED");
        assert_eq!(browser.texts("#restart"), [""; 0], "the server was not started with this job");
        act(&browser, "abandon", "ABANDONED");
        let actions = &desk.json(0, "show 1")["actions"];
        assert_eq!(texts(actions, "action"), ["stop", "abandon"]);
        assert_eq!(texts(actions, "reason"), ["time to stop", "time to abandon"]);
    });
}

fn act(browser: &Browser, action: &str, status: &str) {
    browser.click(&format!("#{action} summary"));
    browser.type_in(&format!("#{action} [name=reason]"), &format!("time to {action}"));
    browser.click(&format!("#{action} button"));
    browser.wait_for("#status", status);
}
