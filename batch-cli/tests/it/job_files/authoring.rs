//! `check`, `graph`, `init` and `schema`.

use std::path::Path;

use crate::{
    reports::Transcript,
    support::{FIVE, assert_has, on_both, on_sqlite, public_data, texts},
};

const FAULTY: &str = r#"name = "faulty"
on_changed = "corect"

[parameters]
date = { type = "date" }
limit = { type = "integer", default = "many" }

[[step]]
name = "first"
command = ["touch", "ran", "${dat}"]
max_rejects = 3

[[step]]
name = "load"
read = { file = "in.csv", delimter = ";", types = { code = "text" } }
write = { table = "t", key = "id" }
create = true
filter = "upper(status) > :date"
require = { positive = "units >" }
on = { "COMPLETED WITH SKIP" = "size", FAILED = "reprot" }

[step.columns]
a = "uper(currency)"
b = ":dte"
c = "code * 2"

[[step]]
name = "size"
decide = [
    { when = "load.insertd > 10", code = "LARGE" },
    { code = "SMALL" },
]
on = { LARG = "report", SMALL = { end = "DONE", recover = true } }

[[step]]
name = "report"
sql = "DELETE FROM t WHERE day = '${date}' OR n > :limt; COMMIT"
next = "clean"

[[step]]
name = "empty"
"#;

#[test]
fn every_fault_is_found_in_one_pass_and_nothing_runs() {
    on_sqlite(|desk| {
        desk.write("faulty.toml", FAULTY);
        desk.write("broken.toml", "name = import\n\n[[step]]\nname = \"a\"\nname = \"b\"\n");
        desk.write("empty.toml", "");
        let mut session = Transcript::at(desk);
        for command in
            ["check faulty.toml", "check broken.toml", "check empty.toml", "check missing.toml"]
        {
            session.run(command);
        }
        session.assert("job_file_faults");
        let checked = desk.json(2, "check faulty.toml");
        assert!(texts(&checked["faults"], "suggestion").iter().all(|it| !it.is_empty()));
        assert_eq!(desk.json(2, "run faulty.toml date=2031-01-01")["error"], checked["error"]);
        assert!(!desk.path("ran").exists() && !desk.db.database().exists());
    });
}

#[test]
fn a_job_is_written_checked_drawn_and_tried() {
    on_sqlite(|desk| {
        desk.write("import.toml", include_str!("../../../../examples/jobs/import-receipts.toml"));
        desk.write(
            "receipts-2031-01.csv",
            "Nr;Day;Unit Price\n1;31.01.2031;1,5\n2;30.01.2031;20\n",
        );
        let job = desk.run("init receipts-2031-01.csv").exits(0).stdout;
        desk.write(
            "job.toml",
            job.replace(
                "# columns = { total = \"units * price\" }",
                "columns = { twice = \"unit_price * 2\" }",
            ),
        );
        let mut session = Transcript::at(desk);
        for command in [
            "check import.toml",
            "graph import.toml",
            "graph import.toml --mermaid",
            "init receipts-2031-01.csv",
        ] {
            session.run(command);
        }
        ["run job.toml --dry-run", "run job.toml", "show 1"]
            .into_iter()
            .for_each(|command| session.run(command));
        session.assert("job_file_authoring");
    });
}

#[test]
fn what_init_prints_runs_as_it_is() {
    on_both(|desk| {
        desk.db.execute(
            "CREATE TABLE narrow (receipt_id integer PRIMARY KEY); \
             CREATE TABLE keyless (receipt_id integer, units integer); INSERT INTO keyless VALUES (0, 0)",
        );
        desk.write("five.csv", FIVE);
        desk.write("it's ${odd} [1].csv", "a \"b\",,é\\\n1,x,\n1,007,\n2,too,many,cells\n");
        for (arguments, inserted) in [
            ("five.csv", 5),
            ("five.csv --table narrow", 5),
            ("five.csv --table keyless", 5),
            ("five.csv --table 'a \"${b}' --key units --null 11", 4),
            ("\"it's \\${odd} [1].csv\"", 2),
        ] {
            desk.write(
                "elsewhere/job.toml",
                desk.run(&format!("init {arguments}")).exits(0).stdout,
            );
            assert_eq!(
                desk.json(0, "run elsewhere/job.toml")["totals"]["inserted"],
                inserted,
                "{arguments}"
            );
        }
    });
}

#[test]
fn init_copes_with_public_files() {
    let Some(data) = public_data() else { return };
    on_sqlite(|desk| {
        let players = data.join("spring-batch/football/player.csv");
        desk.write(
            "job.toml",
            desk.run(&format!("init {} --no-header", players.display())).exits(0).stdout,
        );
        assert_eq!(desk.json(0, "run job.toml")["totals"]["inserted"], 4320);
    });
}

#[test]
fn the_examples_have_no_faults_and_the_manual_names_every_key() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    on_sqlite(|desk| {
        for job in ["backfill", "bank", "drop-folder", "import-receipts", "incremental", "snapshot"]
        {
            desk.run(&format!("check '{}/examples/jobs/{job}.toml'", root.display())).exits(0);
        }
        let readme = std::fs::read_to_string(root.join("README.md")).unwrap();
        desk.write(
            "readme.toml",
            readme.split("```toml").nth(1).unwrap().split("```").next().unwrap(),
        );
        desk.run("check readme.toml").exits(0);

        let schema = desk.run("schema").exits(0).json();
        let step = &schema["properties"]["step"]["items"];
        assert_eq!(step["additionalProperties"], false);
        assert_eq!(step["properties"]["read"]["properties"]["pin"]["enum"][1], "snapshot");
        let keys =
            [&schema, step].into_iter().flat_map(|it| it["properties"].as_object().unwrap().keys());
        let manual = std::fs::read_to_string(root.join("docs/job-files.md")).unwrap();
        assert_has(&manual, &keys.map(String::as_str).collect::<Vec<_>>());
    });
}
