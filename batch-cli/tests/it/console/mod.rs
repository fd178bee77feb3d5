//! `serve`, through HTTP and through a browser.

mod access;
mod actions;
mod answers;
mod browser;
mod on_call;
mod tracing;

use std::{
    env,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Stdio},
};

use serde_json::Value;
use ureq::{
    Agent,
    http::{HeaderMap, Request},
};

use crate::support::{Desk, RECEIPTS};

const SCRIPT: &str = "<script>document.title='run'</script>";

/// Its last step waits for the file `go`, so that a test decides when it ends.
const JOB: &str = r#"
name = "import"

[parameters]
date = { type = "date" }

[[step]]
name = "load"
read = { file = "in.csv" }
write = { table = "receipts" }
on = { "COMPLETED WITH SKIPS" = "wait", "*" = "end" }

[[step]]
name = "wait"
command = ["sh", "-c", "for n in $(seq 2400); do test -e go && exit; sleep 0.05; done; false"]
"#;

/// Leaves instance 1 failed, with three bad records of two kinds.
fn fail_an_import(desk: &Desk<'_>) {
    desk.db.execute(RECEIPTS);
    desk.write("import.toml", JOB);
    desk.write("in.csv", format!("receipt_id,units\n1,11\n2,{SCRIPT}\n3,33\n4,lots\n,55\n"));
    desk.json(1, "run import.toml date=2031-01-31");
}

/// A program that a test needs. Without it the test is skipped, except in CI.
fn find_program(names: &[&str]) -> Option<PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let mut paths = names.iter().flat_map(|name| folders.iter().map(move |it| it.join(name)));
    let found = paths.find(|path| path.is_file());
    if found.is_none() {
        assert!(!env::var("CI").is_ok_and(|ci| ci == "true"), "CI needs {}", names[0]);
        eprintln!("SKIPPED: {} is not installed", names[0]);
    }
    found
}

/// A client that follows nothing, and takes any status.
fn agent() -> Agent {
    Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None).build().into()
}

/// Dropping it kills the process.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

struct Server {
    process: Process,
    /// As it was printed.
    address: String,
    origin: String,
    token: String,
}

#[derive(Debug)]
struct Answer {
    status: u16,
    headers: HeaderMap,
    bytes: Vec<u8>,
}

impl Answer {
    #[track_caller]
    fn text(self, status: u16) -> String {
        let text = String::from_utf8_lossy(&self.bytes).into_owned();
        assert_eq!(self.status, status, "{text}");
        text
    }

    #[track_caller]
    fn json(self, status: u16) -> Value {
        serde_json::from_str(&self.text(status)).unwrap()
    }
}

impl Server {
    fn start(desk: &Desk<'_>, arguments: &str) -> Self {
        let mut command = desk.command(&format!("serve --port 0 {arguments}"));
        let mut process = Process(command.stderr(Stdio::null()).spawn().unwrap());
        let address =
            BufReader::new(process.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (origin, token) = address.split_once("/?token=").unwrap();
        Self { process, origin: origin.to_owned(), token: token.to_owned(), address }
    }

    /// With only these headers. A request with a form is a POST.
    fn send(&self, path: &str, headers: &[(&str, &str)], form: Option<&str>) -> Answer {
        let request = Request::builder().uri(format!("{}{path}", self.origin));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response = match form {
            Some(form) => agent().run(
                request
                    .method("POST")
                    .header("content-type", "application/x-www-form-urlencoded")
                    .body(form)
                    .unwrap(),
            ),
            None => agent().run(request.body(()).unwrap()),
        };
        let (head, mut body) = response.unwrap().into_parts();
        Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            bytes: body.read_to_vec().unwrap(),
        }
    }

    fn with_token(&self, path: &str, form: Option<&str>) -> Answer {
        self.send(path, &[("authorization", &format!("Bearer {}", self.token))], form)
    }

    fn get(&self, path: &str) -> Answer {
        self.with_token(path, None)
    }

    fn post(&self, path: &str, form: &str) -> Answer {
        self.with_token(path, Some(form))
    }

    #[track_caller]
    fn page(&self, path: &str) -> String {
        self.get(path).text(200)
    }

    fn wait_for(&self, instance: u32, status: &str) {
        crate::support::wait_until(|| {
            self.get(&format!("/api/instances/{instance}")).json(200)["status"] == status
        });
    }
}

/// Every page of instance 1.
const PAGES: [&str; 8] = [
    "/",
    "/instances",
    "/instances/1",
    "/instances/1/rejects",
    "/instances/1/changes",
    "/instances/1/key?key=2",
    "/trace?table=receipts&key=2",
    "/metrics",
];
