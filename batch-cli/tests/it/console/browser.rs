//! Headless Chromium, driven through WebDriver.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Process, agent, find_program};
use crate::support::wait_until;

/// The browser is to talk to our server and to nothing else.
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --disable-dev-shm-usage \
    --no-proxy-server --window-size=1280,900";

pub(super) struct Browser {
    session: String,
    _driver: Process,
    _profile: TempDir,
}

fn post(url: &str, body: &Value) -> Value {
    let mut response = agent().post(url).send(body.to_string()).unwrap();
    serde_json::from_str::<Value>(&response.body_mut().read_to_string().unwrap()).unwrap()["value"]
        .take()
}

impl Browser {
    /// Nothing, if it is not installed.
    pub(super) fn start() -> Option<Self> {
        let browser = find_program(&["chromium", "chromium-browser", "google-chrome"])?;
        let (mut driver, profile) =
            (Command::new(find_program(&["chromedriver"])?), TempDir::new().unwrap());
        let mut driver = Process(
            driver.arg("--port=0").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap(),
        );
        let mut said = BufReader::new(driver.0.stdout.as_mut().unwrap()).lines();
        let port = said.find_map(|line| {
            Some(line.ok()?.split_once("successfully on port ")?.1.replace('.', ""))
        });

        let mut flags: Vec<_> = FLAGS.split_whitespace().map(String::from).collect();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        flags.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".into());
        // It refuses to start as root with its sandbox.
        flags.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".into()));
        let options = json!({ "goog:chromeOptions": { "binary": browser, "args": flags } });
        let sessions = format!("http://127.0.0.1:{}/session", port.unwrap());
        let started = post(&sessions, &json!({ "capabilities": { "alwaysMatch": options } }));
        let id = started["sessionId"].as_str().unwrap_or_else(|| panic!("no browser: {started}"));
        Some(Self { session: format!("{sessions}/{id}"), _driver: driver, _profile: profile })
    }

    #[track_caller]
    fn call(&self, command: &str, body: &Value) -> Value {
        let value = post(&format!("{}/{command}", self.session), body);
        assert!(value["error"].is_null(), "{command} {body}: {}", value["message"]);
        value
    }

    pub(super) fn open(&self, url: &str) {
        self.call("url", &json!({ "url": url }));
    }

    #[track_caller]
    pub(super) fn evaluate(&self, expression: &str) -> Value {
        self.call("execute/sync", &json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// What each of these elements shows.
    pub(super) fn texts(&self, selector: &str) -> Vec<String> {
        let texts = format!(
            "[...document.querySelectorAll({selector:?})].map(it => (it.innerText ?? it.textContent).trim())"
        );
        serde_json::from_value(self.evaluate(&texts)).unwrap()
    }

    #[track_caller]
    pub(super) fn wait_for(&self, selector: &str, text: &str) {
        wait_until(|| self.texts(selector).iter().any(|shown| shown.contains(text)));
    }

    #[track_caller]
    fn on(&self, selector: &str, command: &str, body: &Value) {
        self.wait_for(selector, "");
        let found = self.call("element", &json!({ "using": "css selector", "value": selector }));
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call(&format!("element/{id}/{command}"), body);
    }

    #[track_caller]
    pub(super) fn click(&self, selector: &str) {
        self.on(selector, "click", &json!({}));
    }

    #[track_caller]
    pub(super) fn type_in(&self, selector: &str, text: &str) {
        self.on(selector, "value", &json!({ "text": text }));
    }
}

/// Ends the browser, which killing its driver would not.
impl Drop for Browser {
    fn drop(&mut self) {
        let _ = agent().delete(&self.session).call();
    }
}
