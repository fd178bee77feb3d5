//! Who is answered, and what nobody is shown.

use std::os::unix::fs::PermissionsExt;

use super::{PAGES, SCRIPT, Server, fail_an_import};
use crate::support::{assert_has, on_postgres, on_sqlite};

#[test]
fn without_the_token_nothing_is_served() {
    on_sqlite(|desk| {
        fail_an_import(desk);
        let server = Server::start(desk, "import.toml");
        assert!(server.origin.starts_with("http://127.0.0.1:"));
        let (token, port) = (&server.token, server.origin.rsplit(':').next().unwrap());
        let others = ["/console.css", "/api/instances", "/instances/1/rejects.xlsx", "/none"];
        let wrong = [
            ("accept", "*/*".to_owned()),
            ("authorization", "Bearer ".to_owned()),
            ("authorization", format!("Bearer {}", &token[1..])),
            ("cookie", format!("batchctl-{port}={token}")),
            ("cookie", format!("batchctl={token}")),
        ];
        let refusal = server.send("/?token=", &[], None).text(401);
        for (name, value) in &wrong {
            for path in PAGES.iter().chain(&others) {
                assert_eq!(server.send(path, &[(name, value)], None).text(401), refusal);
            }
            server.send("/instances/1/abandon", &[(name, value)], Some("reason=r")).text(401);
        }

        let first = server.send(&format!("/instances?token={token}"), &[], None);
        assert_has(
            first.headers["content-security-policy"].to_str().unwrap(),
            &["default-src 'none'"],
        );
        assert!(!first.text(200).contains(token));
        assert_eq!(desk.json(0, "show 1")["status"], "FAILED");
    });
}

/// The prefix and the cookie that a browser gets with the printed address.
fn session(server: &Server) -> (String, String) {
    let answer = server.send(&format!("/?token={}", server.token), &[], None);
    let set = answer.headers["set-cookie"].to_str().unwrap();
    let (cookie, rest) = set.split_once("; Path=").unwrap();
    (rest.strip_suffix("/; HttpOnly; SameSite=Strict").unwrap().to_owned(), cookie.to_owned())
}

#[test]
fn neither_the_cookie_nor_a_pages_address_grants_access_alone() {
    on_sqlite(|desk| {
        fail_an_import(desk);
        let server = Server::start(desk, "import.toml");
        let (prefix, cookie) = session(&server);
        let value = cookie.split_once('=').unwrap().1;
        for path in PAGES {
            let (own, cookies) = (format!("{prefix}{path}"), format!("a=b; {cookie}"));
            server.send(path, &[("cookie", &cookie)], None).text(401);
            server.send(path, &[("authorization", &format!("Bearer {value}"))], None).text(401);
            server.send(&format!("/{value}{path}"), &[("cookie", &cookie)], None).text(401);
            server.send(&own, &[], None).text(401);
            let page = server.send(&own, &[("cookie", &cookies)], None).text(200);
            assert!(!page.contains(&server.token) && !page.contains(value));
            let addresses = page.matches("=\"/").count();
            assert_eq!(page.matches(&format!("=\"{prefix}/")).count(), addresses, "{path}");
        }
    });
}

#[test]
fn another_site_can_neither_read_nor_act() {
    on_sqlite(|desk| {
        fail_an_import(desk);
        let server = Server::start(desk, "");
        let (prefix, cookie) = session(&server);
        let send = |header, form| {
            server
                .send(
                    &format!("{prefix}/{}", if form { "instances/1/abandon" } else { "" }),
                    &[("cookie", &cookie), header],
                    form.then_some("reason=r"),
                )
                .status
        };
        for host in ["other.test", "localhost.other.test:80", "127.0.0.1:80@other.test"] {
            assert_eq!(send(("host", host), false), 403);
        }
        assert_eq!(send(("host", "localhost:9000"), false), 200, "as through a tunnel");
        for origin in ["http://other.test", "http://127.0.0.1:1", "null"] {
            assert_eq!(send(("origin", origin), true), 403);
        }
        assert_eq!(send(("accept", "*/*"), true), 403);
        assert_eq!(server.get("/instances/1/abandon?reason=r").status, 405);
        assert_eq!(desk.json(0, "show 1")["status"], "FAILED");
        assert_eq!(send(("origin", &server.origin), true), 303);
    });
}

#[test]
fn a_token_file_keeps_the_token_from_one_start_to_the_next() {
    on_sqlite(|desk| {
        let tokens = ["--token-file t", "--token-file t", ""]
            .map(|flags| Server::start(desk, flags).token.clone());
        assert_eq!([&tokens[0], &tokens[1]], [desk.read("t").trim(); 2]);
        assert_ne!(tokens[0], tokens[2]);
        assert_eq!(desk.path("t").metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let sessions = [(); 2].map(|()| session(&Server::start(desk, "--token-file t")));
        assert_eq!(sessions[0], sessions[1], "an open page goes on working");
        desk.write("t", "short");
        assert_has(&desk.error(2, "serve --port 0 --token-file t"), &["at least 32"]);
        assert_has(&desk.error(2, "serve --port 0 none.toml"), &["cannot read the job file"]);
    });
}

#[test]
fn text_from_anywhere_stays_text() {
    on_sqlite(|desk| {
        let evil = "\"'><img src=x>";
        let job = format!(
            "name = {evil:?}\n[parameters]\nwho = {{}}\n[[step]]\nname = {evil:?}\nread = {{ file = 'in.csv' }}\n\
             write = {{ table = 'receipts', key = ['id'], create = true }}\nmax_rejects = 9\n\
             require = {{ {evil:?} = \"id <> '2'\" }}\n"
        );
        desk.write("job.toml", job);
        for (value, flags) in [("a", ""), (SCRIPT, "--correct '<img src=x>'")] {
            desk.write(
                "in.csv",
                format!("id,<img src=x>\n<img src=y>,{value}\n2,{SCRIPT}\u{202e}\n"),
            );
            desk.json(0, &format!("run job.toml 'who=<img src=x>' {flags}"));
        }
        let server = Server::start(desk, "job.toml");
        let asked = [
            "/?job=%3Cimg+src%3Dx%3E",
            "/trace?table=%22%3E%3Cimg+src%3Dx%3E&key=2",
            "/instances/2/changes",
            "/instances/2",
        ];
        for path in PAGES.iter().chain(&asked).filter(|path| **path != "/metrics") {
            let page = server.page(path);
            assert!(
                !["<img src=x", "<script>", "\u{202e}"].iter().any(|it| page.contains(it)),
                "{path}: {page}"
            );
        }
        assert_has(&server.page("/instances/2/changes"), &["&lt;script&gt;"]);
        assert_has(&server.page("/metrics"), &[r#"{job_name="\"'><img src=x>"}"#]);
    });
}

#[test]
fn no_secret_and_no_password_is_shown() {
    on_postgres(|desk| {
        let url = desk.db.url();
        let url = format!("{url}{}sslpassword=hush-url", if url.contains('?') { '&' } else { '?' });
        desk.write(
            "job.toml",
            "name = 'upload'\n[parameters]\nkey = { secret = true }\nfeed = {}\n\
             [[step]]\nname = 'load'\nread = { file = 'in.csv' }\nwrite = { table = 'receipts', key = ['id'], create = true }\n\
             [[step]]\nname = 'send'\ncommand = ['sh', '-c', 'echo $0; test $0 = hush-right', '${key}']\n",
        );
        desk.write("in.csv", "id\n2\n");
        desk.json(
            1,
            &format!(
                "run job.toml key=hush-wrong feed=ftp://me:hush-feed@feeds.test/a --db '{url}'"
            ),
        );
        let server = Server::start(desk, &format!("job.toml --db '{url}'"));
        let check = || {
            for path in PAGES.iter().chain(&[
                "/api/instances",
                "/api/instances/1",
                "/api/instances/1/manifest",
            ]) {
                assert!(!server.page(path).contains("hush"), "{path}: {}", server.page(path));
            }
            assert!(!server.get("/instances/9").text(404).contains("hush"));
        };
        check();
        assert_has(&server.page("/instances/1"), &[r#"type="password" name="secret.key""#]);
        server.post("/instances/1/restart", "reason=r&secret.feed=other").text(400);
        server
            .post("/instances/1/restart", "reason=it+is+hush-right&secret.key=hush-right")
            .text(303);
        server.wait_for(1, "COMPLETED");
        check();
    });
}
