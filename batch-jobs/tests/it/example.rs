//! A job file runs from a program that does not depend on clap.

use std::{env, process::Command};

use crate::support::on_both;

#[test]
fn the_example_runs_a_job_file_once() {
    let tests = env::current_exe().unwrap();
    let program = tests.ancestors().nth(2).unwrap().join("examples/run_job_file");
    assert!(program.exists(), "build the examples first: cargo build -p batch-jobs --examples");
    on_both(|fixture| {
        let step =
            "name = 'load'\nread.file = '${day}.csv'\nwrite = { table = 'stock', create = true }";
        let job = format!("name = 'stock'\nparameters.day = {{}}\n[[step]]\n{step}");
        let job = fixture.write("job.toml", &job);
        let run = || {
            let mut command = Command::new(&program);
            command.arg(fixture.db.url()).arg(&job).arg("day=monday");
            let output = command.env("XDG_STATE_HOME", fixture.path("state")).output().unwrap();
            (
                output.status.success(),
                String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
            )
        };
        fixture.write("monday.csv", "sku,units\nmug,4\ntray\n");
        let (succeeded, said) = run();
        assert!(!succeeded && said.contains("1 record is bad"), "{said}");

        fixture.write("monday.csv", "sku,units\nmug,4\ntray,7\n");
        assert_eq!(run(), (true, "instance 1 inserted 2\n".into()));
        assert_eq!(run(), (true, "nothing to do\n".into()));
        assert_eq!(fixture.column("SELECT units FROM stock ORDER BY 1"), "4 7");
    });
}

#[test]
fn nothing_for_terminals_or_http_is_among_the_dependencies() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args("tree --offline --package batch-jobs --edges normal,dev --prefix none".split(' '));
    let output = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    let crates: Vec<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(crates.contains(&"batch-flow"), "{tree}");
    for unwanted in ["clap", "clap_builder", "indicatif", "signal-hook", "axum"] {
        assert!(!crates.contains(&unwanted), "batch-jobs depends on {unwanted}");
    }
}
