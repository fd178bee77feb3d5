//! The console inside another service, under a path of that service's choice.
#![allow(clippy::unwrap_used)]

#[expect(dead_code, reason = "only the example's router is used, and not its `main`")]
#[path = "../examples/mounted.rs"]
mod example;

use std::{fmt::Write, fs, net::TcpListener, thread};

use axum::Router;
use batch_console::{Console, Options, Token};
use batch_flow::{Job, Launch, Launcher, Step};
use batch_io::{Csv, Row, Tables};
use batch_jobs::App;
use batch_repository::Database;
use serde_json::Value;
use ureq::{
    Agent,
    http::{Request, Response},
};

const REJECTS: usize = 5000;

/// A running service whose history has one instance, which failed on its rejects.
struct Service {
    origin: String,
    token: Token,
    _folder: tempfile::TempDir,
}

impl Service {
    fn start(mount: fn(&Console, &Token) -> Router) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let input = folder.path().join("in.csv");
        let mut rows = "id,units\n0,1\n".to_owned();
        (1..=REJECTS).for_each(|id| writeln!(rows, "{id},1,surplus").unwrap());
        fs::write(&input, rows).unwrap();
        let database = Database::new(folder.path().join("h.db").to_str().unwrap()).unwrap();
        let import = move |database: &Database| {
            let read = Csv::<Row>::from_path(input.to_str().unwrap());
            let load = Step::chunk("load")
                .read(read)
                .write(database.upsert("receipts").key(["id"]).create());
            Job::builder("import").start(load).build()
        };
        let launch = Launch { work_dir: Some(folder.path().join("work")), ..Launch::default() };
        let job = import(&database).unwrap();
        Launcher::new(database.repository()).launch(&job, &launch).unwrap_err();
        let console = Console::new(App::new(database).job(import), Options::default()).unwrap();
        let token = Token::random().unwrap();
        let (router, listener) =
            (mount(&console, &token), TcpListener::bind("127.0.0.1:0").unwrap());
        let origin = format!("http://{}", listener.local_addr().unwrap());
        listener.set_nonblocking(true).unwrap();
        thread::spawn(move || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await
            })
        });
        Self { origin, token, _folder: folder }
    }

    /// Sends a POST if there is a form, and else a GET.
    fn send(&self, path: &str, headers: &[(&str, &str)], form: Option<&str>) -> Response<String> {
        let config =
            Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
        let mut request = Request::builder().uri(format!("{}{path}", self.origin));
        request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let agent = Agent::from(config.build());
        let response = match form {
            Some(form) => agent.run(
                request
                    .method("POST")
                    .header("content-type", "application/x-www-form-urlencoded")
                    .body(form)
                    .unwrap(),
            ),
            None => agent.run(request.body(()).unwrap()),
        };
        response
            .unwrap()
            .map(|mut body| String::from_utf8_lossy(&body.read_to_vec().unwrap()).into_owned())
    }

    fn with_token(&self, path: &str, form: Option<&str>) -> Response<String> {
        self.send(path, &[("authorization", &format!("Bearer {}", self.token.as_str()))], form)
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_str(self.with_token(path, None).body()).unwrap()
    }
}

/// The values of a page's `href`, `src` and `action` attributes.
fn addresses(page: &str) -> Vec<String> {
    let starts =
        [" href=\"", " src=\"", " action=\""].into_iter().flat_map(|name| page.split(name).skip(1));
    starts.map(|rest| rest.split('"').next().unwrap().replace("&amp;", "&")).collect()
}

#[test]
fn the_guards_cover_the_console_and_nothing_else() {
    let service = Service::start(example::service);
    assert_eq!(service.send("/", &[], None).body(), "the shop is open\n");
    assert_eq!(service.with_token("/instances/1", None).status(), 404);
    for path in ["/batch", "/batch/", "/batch/console.css", "/batch/api/instances", "/batch/none"] {
        assert_eq!(service.send(path, &[], None).status(), 401, "{path}");
    }
    let path = format!("/batch/?token={}", service.token.as_str());
    assert_eq!(service.send(&path, &[("host", "other.test")], None).status(), 403);
}

#[test]
fn the_api_and_the_metrics_answer_under_the_path() {
    let service = Service::start(example::service);
    assert_eq!(service.json("/batch/api/instances")[0]["status"], "FAILED");
    let next = &service.json("/batch/api/instances/1")["next"];
    assert!(next.as_str().unwrap().ends_with("command `restart 1` goes on from the last commit"));
    let metrics = service.with_token("/batch/metrics", None);
    assert!(metrics.body().contains("batchctl_failed_runs{job_name=\"import\"} 1"));

    let restarted =
        service.with_token("/batch/instances/1/restart", Some("reason=r&max_rejects=100%25"));
    assert_eq!(restarted.headers()["location"], "/batch/instances/1");
    for _ in 0..600 {
        if service.json("/batch/api/instances/1")["status"] == "COMPLETED" {
            break;
        }
        thread::sleep(std::time::Duration::from_millis(100));
    }
    // This answer takes several blocks.
    assert_eq!(service.json("/batch/api/instances/1/rejects").as_array().unwrap().len(), REJECTS);
}

#[test]
fn every_address_in_a_page_stays_under_the_path() {
    let twice_nested = |console: &Console, token: &Token| {
        Router::new().nest("/ops", example::service(console, token))
    };
    for (mount, service) in
        [("/batch", Service::start(example::service)), ("/ops/batch", Service::start(twice_nested))]
    {
        let first = service.send(&format!("{mount}/?token={}", service.token.as_str()), &[], None);
        let (cookie, rest) =
            first.headers()["set-cookie"].to_str().unwrap().split_once("; Path=").unwrap();
        let session = rest.split_once(';').unwrap().0;
        assert!(session.starts_with(&format!("{mount}/")));

        let bearer = format!("Bearer {}", service.token.as_str());
        for (base, proof) in
            [(&*format!("{mount}/"), ("authorization", &*bearer)), (session, ("cookie", cookie))]
        {
            for page in ["", "instances/1"] {
                let addresses =
                    addresses(service.send(&format!("{base}{page}"), &[proof], None).body());
                assert!(addresses.contains(&format!("{base}console.js")));
                for address in addresses {
                    // A form's address takes only a POST, and that of the search needs a key.
                    let status = service.send(&address, &[proof], None).status().as_u16();
                    assert!(
                        address.starts_with(base) && [200, 400, 405].contains(&status),
                        "{address}: {status}"
                    );
                }
            }
        }
        let headers = [("cookie", cookie), ("origin", &service.origin)];
        let abandoned =
            service.send(&format!("{session}instances/1/abandon"), &headers, Some("reason=r"));
        assert_eq!(abandoned.headers()["location"], format!("{session}instances/1"));
    }
}
