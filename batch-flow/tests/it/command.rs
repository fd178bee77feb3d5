//! Programs as steps.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    path::Path,
    process,
    time::Duration,
};

use batch_core::{Role, StopFlag, ValueType};
use batch_flow::{Command, Declared, Launch, Step, testing::run_step};
use tempfile::TempDir;

use crate::support::{Launched, job, memory, named, report, story};

fn shell(script: &str) -> Command {
    Command::new(["sh", "-c", script])
}

fn in_folder(folder: &Path) -> Launch {
    Launch { work_dir: Some(folder.into()), ..Launch::default() }
}

fn run(command: Command) -> Launched {
    run_step(Step::command("run", command), &in_folder(TempDir::new().unwrap().path()))
}

#[test]
fn arguments_stay_text_and_output_is_kept_and_published() {
    let text = "a b; $(touch x) '\" ${work} *";
    let job = (named().parameter::<String>("text"))
        .declare(Declared::new("token", ValueType::Text).role(Role::Secret))
        .start(Step::command("say", Command::new(["printf", "%s\n", "${text}"]).publish("said")))
        .next(Step::command(
            "echo",
            shell("echo $T >&2; echo \"$S\"").env("S", "${say.said}").env("T", "${token}"),
        ));
    let folder = TempDir::new().unwrap();
    let launch = Launch {
        work_dir: Some(folder.path().into()),
        ..Launch::with([("text", text), ("token", "hush")])
    };
    let done = memory().launch(&job.build().unwrap(), &launch).unwrap();
    assert_eq!(done.steps[1].description, format!("{text}\n***"));
}

#[test]
fn a_status_fails_the_step_unless_it_has_a_code() {
    let failed = run(shell("seq 20; exit 3"));
    let step = &report(&failed).steps[0];
    assert!(step.error.as_ref().unwrap().message.starts_with("sh ended with status 3:\n  11\n"));
    assert_eq!(step.description.lines().count(), 20);
    assert_eq!(run(shell("exit 3").exit_code(3, "PARTIAL")).unwrap().steps[0].exit_code, "PARTIAL");
    assert!(
        run(Command::new(["./no-such"]))
            .unwrap_err()
            .to_string()
            .starts_with("cannot run ./no-such")
    );
}

#[test]
fn long_output_keeps_its_end_and_is_not_published_in_part() {
    let kept = run(shell("seq 100000")).unwrap().steps.remove(0).description;
    assert!(kept.len() < 66_000 && kept.starts_with("[…]\n") && kept.ends_with("\n100000"));
    assert!(run(shell("seq 100000").publish("all")).unwrap_err().to_string().contains("64 KiB"));
}

#[test]
fn a_restart_has_the_same_idempotency_key_in_the_same_folder() {
    let (folder, launcher) = (TempDir::new().unwrap(), memory());
    let log = shell(
        "echo $BATCH_IDEMPOTENCY_KEY >> keys; test -d \"$BATCH_WORK\" && test $(wc -l < keys) -gt 1",
    );
    let job = job(Step::command("log", log.current_dir(folder.path())));
    launcher.launch(&job, &in_folder(folder.path())).unwrap_err();
    launcher.launch(&job, &in_folder(folder.path())).unwrap();
    launcher.launch(&job, &Launch { again: true, ..in_folder(folder.path()) }).unwrap();
    let keys = fs::read_to_string(folder.path().join("keys")).unwrap();
    let keys: Vec<_> = keys.lines().collect();
    assert!(keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");
}

/// A command whose grandchild holds a pipe in `folder` open for as long as it lives.
fn sleeper(folder: &Path) -> Step {
    let sleeper = shell("trap 'exit 0' TERM; (echo up; sleep 600; true) > pipe & wait");
    Step::command("sleep", sleeper.current_dir(folder))
}

/// Once the sleeper is up, calls `end`, and returns when all of its processes are gone.
fn outlive_sleeper<T>(start: impl FnOnce(&Path) -> T, end: impl FnOnce(T)) {
    let folder = TempDir::new().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let started = start(folder.path());
    let mut lines = BufReader::new(File::open(pipe).unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "up");
    end(started);
    assert!(lines.next().is_none());
}

#[test]
fn a_timeout_fails_the_step() {
    let slow = Command::new(["sleep", "600"]).timeout(Duration::from_millis(10));
    assert_eq!(run(slow).unwrap_err().to_string(), "sleep did not end within 10ms");
}

#[test]
fn a_stop_ends_the_program_and_is_no_success_whatever_its_status() {
    let stop = StopFlag::default();
    let start = |folder: &Path| {
        let (step, launch) =
            (sleeper(folder), Launch { stop: Some(stop.clone()), ..in_folder(folder) });
        std::thread::spawn(move || story(&run_step(step, &launch)))
    };
    outlive_sleeper(start, |run| {
        stop.raise();
        assert_eq!(run.join().unwrap(), "sleep: STOPPED");
    });
}

#[test]
fn what_a_program_started_dies_when_its_runner_is_killed() {
    const FOLDER: &str = "BATCH_TEST_SLEEPER_FOLDER";
    if let Some(folder) = std::env::var_os(FOLDER) {
        // This is the runner, which the test below kills.
        run_step(sleeper(folder.as_ref()), &in_folder(folder.as_ref())).unwrap();
        return;
    }
    let start = |folder: &Path| {
        process::Command::new(std::env::current_exe().unwrap())
            .arg("what_a_program_started_dies_when_its_runner_is_killed")
            .env(FOLDER, folder)
            .stdout(process::Stdio::null())
            .spawn()
            .unwrap()
    };
    outlive_sleeper(start, |mut runner| {
        runner.kill().unwrap();
        assert!(!runner.wait().unwrap().success());
    });
}
