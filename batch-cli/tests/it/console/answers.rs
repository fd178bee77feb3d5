//! What the pages, the API and the metrics say.

use std::{fs::File, process::Command};

use super::{PAGES, SCRIPT, Server, fail_an_import, find_program};
use crate::support::{Ran, assert_has, on_both, on_sqlite, receipts, texts};

/// What stands between `before` and `after`, wherever it does.
fn between(page: &str, before: &str, after: &str) -> Vec<String> {
    page.split(before).skip(1).map(|rest| rest.split(after).next().unwrap().to_owned()).collect()
}

/// The same on this page and on each that follows it, and how many pages there are.
fn across_pages(server: &Server, first: &str, before: &str, after: &str) -> (Vec<String>, usize) {
    let (mut found, mut pages, mut next) = (Vec::new(), 0, Some(first.to_owned()));
    while let Some(path) = next {
        let page = server.page(&path.replace("&amp;", "&"));
        found.extend(between(&page, before, after));
        (pages, next) = (pages + 1, between(&page, r#"rel="next" href=""#, "\"").pop());
    }
    (found, pages)
}

#[test]
fn the_api_gives_what_the_commands_print() {
    on_both(|desk| {
        fail_an_import(desk);
        desk.write("more.csv", "receipt_id,units\n1,12\n-7,1\n");
        desk.db.execute("INSERT INTO receipts VALUES (1, 1)");
        desk.json(0, "load more.csv --table receipts");
        let server = Server::start(desk, "");
        for (path, command) in [
            ("instances", "list"),
            ("instances?status=FAILED&job=import&limit=5&before=9", "list --status FAILED"),
            ("instances/1", "show 1"),
            ("instances/1/manifest", "manifest 1"),
            ("instances/1/reconcile?step=load", "reconcile 1"),
            ("instances/2/reconcile?keys=accepted", "reconcile 2 --keys accepted"),
            ("instances/1/rejects", "rejects 1"),
            ("instances/2/changes", "changes 2"),
            ("trace?table=receipts&key=-7", "trace -7 --table receipts"),
        ] {
            let printed = desk.run(&format!("{command} --json")).exits(0).stdout;
            assert!(printed.len() > 10);
            assert_eq!(server.page(&format!("/api/{path}")), printed);
        }
        assert_eq!(server.get("/api/instances/9").json(404), desk.json(2, "show 9"));
        assert_eq!(
            server.get("/api/instances/1/rejects?step=x").json(400),
            desk.json(2, "rejects 1 --step x")
        );
        assert_eq!(server.get("/api/instances?status=x").json(400)["error"]["kind"], "invalid");
        server.get("/api/instances/1/rejects?to=out.csv").json(400);
        server.get("/api/instances/1/recover").json(404);
    });
}

#[test]
fn a_history_that_is_missing_or_empty_has_pages_and_is_not_created() {
    on_both(|desk| {
        let server = Server::start(desk, "");
        for says in ["There is no history in", "has no such run"] {
            assert_has(&server.page("/"), &["No job has run yet", says]);
            assert_has(&server.page("/instances"), &["No run matches"]);
            assert_has(&server.page("/metrics"), &["# TYPE batchctl_lost_runs gauge"]);
            assert_has(&server.get("/instances/1").text(404), &["there is no instance 1"]);
            server.page("/trace?table=t&key=1");
            assert_eq!(server.page("/api/instances"), "[]\n");
            assert_eq!(
                desk.json(0, "migrate")["from"],
                if says.starts_with("has") { 2 } else { 0 }
            );
        }
    });
}

#[test]
fn a_correction_takes_a_failure_off_the_overview_and_both_link_to_each_other() {
    on_both(|desk| {
        fail_an_import(desk);
        desk.write("go", "");
        desk.write("in.csv", "receipt_id,units\n1,11\n2,x\n");
        desk.json(0, "run import.toml date=2031-01-31 --max-rejects 1 --correct 'sent again'");
        desk.json(0, "run import.toml date=2031-01-29 --max-rejects 1");
        let server = Server::start(desk, "import.toml");
        assert_has(&server.page("/"), &["Nothing needs attention", "1 gap:</strong> 2031-01-30"]);
        let old = server.page("/instances/1");
        assert_has(&old, &[r#"Corrected by <a href="/instances/2">"#, "sent again"]);
        assert!(!old.contains("/restart"));
        assert_has(&server.page("/instances/2"), &[r#"This corrects <a href="/instances/1">"#]);
        assert_eq!(
            between(
                &server.page("/instances?date=2031-01-31"),
                r#"class="name" href="/instances/"#,
                "\""
            ),
            ["2", "1"]
        );

        desk.json(0, "purge --older-than 0s");
        assert_has(&server.page("/instances/2"), &["were purged on"]);
        assert_has(&server.get("/instances/2/rejects").text(409), &["were purged on"]);
    });
}

#[test]
fn long_lists_come_in_pages_that_leave_nothing_out() {
    on_sqlite(|desk| {
        desk.write("in.csv", receipts(450));
        desk.json(0, "load in.csv --table receipts --key receipt_id");
        let row = |id: u32| {
            format!("{id},{}\n", if id.is_multiple_of(2) { format!("x{id}") } else { "0".into() })
        };
        desk.write(
            "in.csv",
            format!("receipt_id,units\n{}", (1..=450).map(row).collect::<String>()),
        );
        desk.json(0, "load in.csv --table receipts --max-rejects 50% --chunk-size 70");
        desk.write("count.toml", "name = 'count'\n[parameters]\nn = { type = 'integer' }\n[[step]]\nname = 's'\nsql = 'SELECT 1'");
        desk.json(0, "run count.toml n=1..101 --each n");
        let server = Server::start(desk, "");
        let numbers =
            |all: &mut dyn Iterator<Item = u32>| all.map(|n| n.to_string()).collect::<Vec<_>>();

        let keys = |path| across_pages(&server, path, "&amp;key=", "\"");
        assert_eq!(keys("/instances/2/rejects?group=1"), (numbers(&mut (2..=450).step_by(2)), 3));
        assert_eq!(keys("/instances/2/changes"), (numbers(&mut (1..=450).step_by(2)), 3));
        let runs = across_pages(
            &server,
            "/instances?job=count",
            r#"class="name" href="/instances/"#,
            "\"",
        );
        assert_eq!(runs, (numbers(&mut (3..=103).rev()), 3));

        let listed = desk.run("list").exits(0);
        assert_eq!(listed.stdout.lines().count(), 101);
        assert_has(&listed.stderr, &["--before 4"]);
        assert_eq!(texts(&desk.json(0, "list --before 4"), "instance"), ["3", "2", "1"]);
        assert_eq!(desk.json(0, "list").as_array().unwrap().len(), 103);
        for path in [
            "/instances?before=x",
            "/instances?date=0",
            "/instances/2/changes?after=x",
            "/instances/2/key",
        ] {
            server.get(path).text(400);
        }
        server.page("/?page=18446744073709551615&until=9999-12-31");
    });
}

#[test]
fn rejects_download_as_a_workbook() {
    on_sqlite(|desk| {
        fail_an_import(desk);
        let server = Server::start(desk, "");
        let rarer =
            format!("?group={}", between(&server.page("/instances/1/rejects"), "group=", "\"")[1]);
        for (query, table, lines) in [("", "whole", &["3", "5", "6"][..]), (&rarer, "part", &["6"])]
        {
            let answer = server.get(&format!("/instances/1/rejects.xlsx{query}"));
            assert_eq!(
                answer.headers["content-disposition"],
                r#"attachment; filename="rejects-1.xlsx""#
            );
            desk.write("rejects.xlsx", answer.bytes);
            desk.json(0, &format!("load rejects.xlsx --table {table}"));
            assert_eq!(desk.rows(&format!("SELECT line FROM {table} ORDER BY 1")), lines);
        }
        assert_eq!(desk.rows("SELECT record FROM whole WHERE line = 3"), [format!("2,{SCRIPT}")]);
    });
}

#[test]
fn metrics_tell_how_each_job_stands_and_pass_promtool() {
    on_both(|desk| {
        fail_an_import(desk);
        desk.write("more.csv", receipts(4));
        let loaded = desk.json(0, "load more.csv --table receipts");
        let server = Server::start(desk, "");
        PAGES.iter().for_each(|path| drop(server.page(path)));
        let metrics = server.page("/metrics");
        let ended: chrono::DateTime<chrono::Utc> =
            serde_json::from_value(loaded["ended_at"].clone()).unwrap();
        assert_has(
            &metrics,
            &[
                &format!(
                    "last_success_timestamp_seconds{{job_name=\"load\"}} {}",
                    ended.timestamp()
                ),
                "last_success_timestamp_seconds{job_name=\"import\"} 0\n",
                "last_run_records{job_name=\"load\",outcome=\"inserted\"} 4\n",
                "last_run_status{job_name=\"import\",status=\"FAILED\"} 1\n",
                "last_run_duration_seconds{job_name=\"load\"} ",
                "failed_runs{job_name=\"import\"} 1\n",
                "failed_runs{job_name=\"load\"} 0\n",
            ],
        );
        let Some(promtool) = find_program(&["promtool"]) else { return };
        desk.write("metrics", metrics);
        let scraped = File::open(desk.path("metrics")).unwrap();
        Ran::of(Command::new(promtool).args(["check", "metrics"]).stdin(scraped)).exits(0);
    });
}
