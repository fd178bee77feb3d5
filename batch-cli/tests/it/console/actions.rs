//! Stop, abandon, restart and undo.

use rustix::process::{Pid, Signal, kill_process};

use super::{JOB, Server, fail_an_import};
use crate::support::{Desk, assert_has, on_both, on_sqlite, receipts, texts, wait_until};

const RESTART: &str = "/api/instances/1/restart";

#[test]
fn only_a_job_that_the_server_was_started_with_is_restarted() {
    on_sqlite(|desk| {
        fail_an_import(desk);
        desk.write("same-name.toml", JOB);
        desk.json(1, "load in.csv --table receipts");
        let server = Server::start(desk, "same-name.toml");
        for id in [1, 2] {
            let refusal = server
                .post(&format!("/api/instances/{id}/restart"), "reason=r&max_rejects=9")
                .json(409);
            assert_eq!(refusal["error"]["hint"], format!("`batchctl restart {id}` restarts it"));
            let page = server.page(&format!("/instances/{id}"));
            assert!(page.contains(&format!("batchctl restart {id}")) && !page.contains("/restart"));
            assert_eq!(desk.attempts(id), ["FAILED"]);
        }
    });
}

#[test]
fn a_programs_own_job_is_restarted() {
    on_sqlite(|desk| {
        let desk = &Desk::on(desk.db).with_example("busy");
        desk.write("n.csv", "id\n1\nx\n");
        desk.json(1, "run stir file=n.csv rounds=1");
        let server = Server::start(desk, "");
        server.post(RESTART, "reason=r&max_rejects=1").json(200);
        server.wait_for(1, "COMPLETED");
    });
}

#[test]
fn an_action_that_is_refused_says_why_and_is_not_recorded_as_done() {
    on_both(|desk| {
        fail_an_import(desk);
        let server = Server::start(desk, "import.toml");
        for form in ["", "reason=+", "reason=r&max_rejects=many", "reason=r&date=2031-01-01"] {
            server.post(RESTART, form).json(400);
        }
        server.post("/instances/1/stop", "reason=r").text(409);
        server.post("/instances/2/stop", "reason=r").text(404);
        assert_eq!(desk.json(0, "show 1")["actions"], serde_json::json!([]));

        desk.json(1, "restart 1 --reason first");
        desk.json(0, "abandon 1 --reason second");
        server.post(RESTART, "reason=third");
        wait_until(|| !desk.json(0, "show 1")["refusals"][0].is_null());
        assert_eq!(texts(&desk.json(0, "show 1")["actions"], "reason"), ["first", "second"]);
        assert_has(
            &desk.run("show 1").exits(0).stdout,
            &["restart asked for", "by operator", "  second"],
        );
    });
}

#[test]
fn stopping_one_restart_leaves_the_server_able_to_make_the_next_and_a_signal_stops_both() {
    on_both(|desk| {
        fail_an_import(desk);
        let mut server = Server::start(desk, "import.toml");
        let restart = |attempt: usize| {
            server.post(RESTART, "reason=go&max_rejects=3").json(200);
            wait_until(|| desk.attempts(1).get(attempt - 1).is_some_and(|it| it == "STARTED"));
        };
        restart(2);
        assert_has(&server.page("/metrics"), &["batchctl_running_runs{job_name=\"import\"} 1\n"]);
        assert_eq!(
            server.post("/api/instances/1/stop", "reason=wait").json(200)["status"],
            "STOPPING"
        );
        server.wait_for(1, "STOPPED");
        restart(3);

        kill_process(Pid::from_child(&server.process.0), Signal::TERM).unwrap();
        assert!(server.process.0.wait().unwrap().success());
        assert_eq!(desk.attempts(1), ["FAILED", "STOPPED", "STOPPED"]);
        assert_eq!(
            texts(&desk.json(0, "show 1")["actions"], "action"),
            ["restart", "stop", "restart"]
        );
    });
}

#[test]
fn a_lost_run_comes_first_and_is_taken_over_unless_its_input_has_changed() {
    on_both(|desk| {
        desk.db.execute(crate::support::RECEIPTS);
        desk.write("import.toml", JOB);
        desk.write("in.csv", receipts(300));
        desk.hold("run import.toml date=2031-01-30 --chunk-size 1").kill();
        desk.write("in.csv", "receipt_id,units\n1,x\n");
        desk.json(1, "run import.toml date=2031-01-31");
        let server = Server::start(desk, "import.toml");
        let overview = server.page("/");
        assert!(
            overview.find("UNKNOWN (LOST)</span>").unwrap()
                < overview.find("FAILED</span>").unwrap()
        );
        assert_has(&server.page("/metrics"), &["batchctl_lost_runs{job_name=\"import\"} 1\n"]);
        assert_has(&server.page("/instances/1"), &["It was lost", "/instances/1/restart"]);

        server.post(RESTART, "reason=r");
        wait_until(|| {
            server.page("/instances/1").contains("The last restart from here was refused")
        });
        desk.write("in.csv", receipts(300));
        server.post(RESTART, "reason=r").json(200);
        server.wait_for(1, "COMPLETED");
        assert_eq!(desk.count("receipts"), 300);
    });
}

#[test]
fn an_undo_is_previewed_needs_a_reason_and_links_the_two_instances() {
    on_both(|desk| {
        desk.write("a.csv", "id,units\n<b>,1\nc,2\n");
        desk.write("b.csv", "id,units\n<b>,5\n");
        desk.json(0, "load a.csv --table t --key id");
        desk.json(0, "load b.csv --table t");
        let server = Server::start(desk, "");
        assert_has(&server.page("/instances/1"), &["href=\"/instances/1/undo\""]);
        let preview = server.page("/instances/1/undo");
        assert_has(
            &preview,
            &["delete 1 row", "&lt;b&gt;", "instance 2 has delivered it", "skip_changed"],
        );
        server.post("/instances/1/undo", "skip_changed=true").text(400);
        server.post("/instances/1/undo", "reason=r").text(409);
        assert_eq!(desk.count("t"), 2);

        let started =
            server.post("/api/instances/1/undo", "reason=wrong+file&skip_changed=true").json(200);
        assert_eq!(started["instance"], 3);
        server.wait_for(3, "COMPLETED");
        assert_eq!(desk.rows("SELECT * FROM t"), ["<b>|5"]);
        assert_has(
            &server.page("/instances/1"),
            &["Undone by", "href=\"/instances/3\"", "wrong file"],
        );
        assert_has(&server.page("/instances/3"), &["This undoes", "href=\"/instances/1\""]);
        assert_has(&server.page("/instances/1/undo"), &["has undone it already"]);
        assert_has(&server.page("/trace?table=t&key=c"), &["deleted"]);
    });
}
