//! Behaving well in a script and on a terminal.

use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::support::{FIVE, Ran, assert_has, on_both, on_sqlite, receipts};

#[test]
fn a_failure_has_its_exit_code_a_reason_and_one_json_document() {
    on_both(|desk| {
        desk.write("in.csv", "id,qty\n1,4\n2,lots");
        for (code, kind, command, reason) in [
            (1, "failed", "load in.csv --table t --types qty=integer", &["line 3", "qty"][..]),
            (2, "invalid", "load no.csv --table t", &["no.csv", "does not exist"]),
            (2, "invalid", "load in.csv --table t --colour", &["--colour"]),
            (2, "invalid", "load in.csv --table t --chunk-size 0", &["--chunk-size"]),
            (2, "invalid", "load in.csv --table t --no-header --header-line 2", &["header"]),
            (2, "invalid", "export --to out.csv", &["--table", "--query"]),
            (2, "invalid", "export --table nothing --to out.csv", &["nothing"]),
            (2, "invalid", "run nightly", &["nightly"]),
            (2, "invalid", "show 9", &["no instance 9"]),
            (2, "invalid", "", &["command"]),
        ] {
            assert_has(&desk.error(code, command), reason);
            let ran = desk.run(&format!("{command} --json")).exits(code);
            assert_eq!(ran.json()["error"]["kind"], kind, "{command}");
            assert_has(&ran.stderr, reason);
        }
    });
}

#[test]
fn only_a_sound_launch_or_migrate_creates_the_database() {
    on_sqlite(|desk| {
        desk.write("in.csv", FIVE);
        let run = |command: &str| Ran::of(desk.command(command).env_remove("BATCH_DB"));
        for (code, command) in [
            (0, "load in.csv --table t --dry-run"),
            (2, "load no.csv --table t"),
            (2, "load in.csv --table t --key nothing"),
            (2, "load in.csv --table t --encoding nothing"),
            (2, "load in.csv --table t --lease 0"),
            (7, "load in.csv --table t --correct why"),
            (2, "export --table t --to out.csv"),
            (2, "run nightly"),
            (2, "show 1"),
            (2, "rejects 1"),
            (2, "restart 1"),
            (2, "stop 1"),
            (0, "list"),
            (0, "trace 1 --table t"),
            (0, "recover"),
            (0, "purge --older-than 1d"),
        ] {
            run(command).exits(code);
            assert!(!desk.path("batch.db").exists(), "{command}");
        }
        assert_eq!(run("list --json").json(), json!([]));
        assert_eq!(run("migrate --json").json()["from"], 0);
        assert!(desk.path("batch.db").exists());
    });
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is() {
    on_sqlite(|desk| {
        desk.write("in.csv", receipts(30_000));
        let mut load = desk.command("load in.csv --table t --key receipt_id");
        let (_, nobody_reads) = std::io::pipe().unwrap();
        assert_eq!(Ran::of(load.stdout(nobody_reads)).exits(0).stderr, "");

        let mut keys = desk.command("reconcile 1 --keys accepted").spawn().unwrap();
        assert_eq!(
            BufReader::new(keys.stdout.take().unwrap()).lines().next().unwrap().unwrap(),
            "1"
        );
        assert_eq!(Ran::from(keys.wait_with_output().unwrap()).exits(0).stderr, "");

        let cut =
            Ran::of(&mut desk.script("ulimit -f 128; exec $0 reconcile 1 --keys accepted > keys"));
        assert_has(&cut.exits(1).stderr, &["standard output"]);
    });
}

#[test]
fn control_characters_never_reach_the_terminal() {
    on_sqlite(|desk| {
        let nasty = "\u{1b}[2J\u{9b}\u{7}\u{202e}\u{7f}";
        let file = format!("in{nasty}.csv");
        let load = format!("load '{file}' --table 't{nasty}' --key id --types n=integer -v");
        let looks = [
            "list",
            "show 1",
            "manifest 1",
            "rejects 1",
            "changes 2",
            "reconcile 1 --keys accepted",
        ];
        let mut commands =
            vec![format!("{load} --dry-run"), load.clone(), format!("{load} --max-rejects 1")];
        commands.extend(looks.map(String::from));
        commands.extend([format!("trace 'a{nasty}' --table 't{nasty}'"), format!("'{nasty}'")]);
        for version in 1..=2 {
            desk.write(
                &file,
                format!("id,n,note{nasty}\na{nasty},1,{version}{nasty}\nb,x{nasty},\n"),
            );
            for command in commands.iter().flat_map(|it| [it.clone(), format!("{it} --json")]) {
                let ran = desk.run(&command);
                let raw = |letter| nasty.replace("[2J", "").contains(letter);
                assert!(!(ran.stdout + &ran.stderr).contains(raw), "{command:?}");
            }
        }
        assert_eq!(desk.json(0, "rejects 1")[0]["raw"], format!("b,x{nasty},"));
        assert_has(&desk.run("changes 2").stdout, &[r"\u{1b}[2J"]);
    });
}

#[test]
fn advice_is_a_command_that_works_as_it_stands() {
    on_sqlite(|desk| {
        desk.write("in.csv", "id\n1\n1\n");
        let error = desk.error(1, "load in.csv --table t --key id --db 'my shop.db'");
        let advice = error.split('`').nth(1).unwrap().strip_prefix("batchctl ").unwrap();
        assert_has(&desk.run(advice).exits(0).stdout, &["line 3"]);
    });
}

#[test]
fn completions_know_the_commands_and_flags() {
    on_sqlite(|desk| {
        for shell in ["", "bash", "zsh", "fish"] {
            let script = desk.run(&format!("completions {shell}")).exits(0).stdout;
            assert_has(&script, &["batchctl", "reconcile", "max-rejects"]);
        }
    });
}

#[test]
fn only_a_verbose_launch_logs_each_commit() {
    on_sqlite(|desk| {
        desk.write("in.csv", "id\n1\n2\n3\n");
        let log =
            |words: &str| desk.run(&format!("load in.csv --chunk-size 2 {words}")).exits(0).stderr;
        assert_eq!(log("--table quiet"), "");
        assert_has(&log("--table told --verbose"), &["committed 2 read", "committed 3 read"]);
    });
}
