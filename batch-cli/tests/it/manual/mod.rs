//! The commands that the manual shows give the output that it shows.

mod pages;
mod rust;

use std::{fs, path::Path, process::Command};

use batch_repository::TestDatabase;

use crate::support::{Ran, on_sqlite};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The text of a page's code blocks in one language.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(root().join(page)).unwrap();
    let opening = format!("```{language}\n");
    text.split(&opening).skip(1).map(|rest| rest.split("\n```").next().unwrap().into()).collect()
}

/// Whether `actual` is `shown`, in which `…` stands for any text.
fn fits(shown: &str, actual: &str) -> bool {
    let Some((start, rest)) = shown.split_once('…') else { return shown == actual };
    let Some(tail) = actual.strip_prefix(start) else { return false };
    (0..=tail.len()).any(|at| tail.get(at..).is_some_and(|tail| fits(rest, tail)))
}

/// Runs a page's `console` blocks in one folder, which has the examples. Says how many commands ran.
fn follow(page: &str, database: Option<&str>) -> usize {
    let folder = tempfile::tempdir().unwrap();
    assert!(
        Command::new("cp")
            .arg("-R")
            .arg(root().join("examples"))
            .arg(folder.path())
            .status()
            .unwrap()
            .success()
    );
    let programs = Path::new(env!("CARGO_BIN_EXE_batchctl")).parent().unwrap();
    let session = format!("\n{}", blocks(page, "console").join("\n"));
    let commands = session.split("\n$ ").skip(1).map(|entry| {
        let (command, shown) = entry.split_once('\n').unwrap_or((entry, ""));
        let output = Command::new("bash")
            .args(["-c", &format!("exec 2>&1; {command}")])
            .current_dir(&folder)
            .env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()))
            .env("XDG_STATE_HOME", folder.path())
            .env_remove("BATCH_DB")
            .envs(database.map(|url| ("BATCH_DB", url)))
            .output()
            .unwrap();
        let actual = String::from_utf8(output.stdout).unwrap();
        assert!(fits(shown, actual.trim_end()), "{page}: `{command}` printed\n{actual}");
    });
    commands.count()
}

#[test]
fn the_tutorial_and_the_readme_do_what_they_say() {
    assert!(follow("docs/tutorial.md", None) > 10);
    assert!(follow("README.md", None) > 0);
}

#[test]
fn the_reference_pages_do_what_they_say() {
    for page in ["atomic-and-undo", "commands", "job-files", "partitions", "operations"] {
        assert!(follow(&format!("docs/{page}.md"), None) > 0);
    }
}

/// What a scheduler's own words around it mean is not tested.
#[test]
fn the_schedulers_commands_launch_their_jobs() {
    let snippets = ["text", "ini", "python"].map(|it| blocks("docs/recipes.md", it).concat());
    for snippet in snippets {
        on_sqlite(|desk| {
            let command = snippet.split("/usr/local/bin/batchctl").nth(1).unwrap();
            let command = command.split(['\n', '"']).next().unwrap();
            let jobs = root().join("examples/jobs");
            let command = (command.replace("/srv/jobs", &jobs.to_string_lossy()))
                .replace("\\%", "%")
                .replace("{{ ds }}", "2031-01-31");
            desk.write("in.csv", "id,name,updated_at\n1,Aster,2031-01-01 08:00\n");
            desk.json(0, "load in.csv --table customers --key id --db shop.db");
            for _ in 0..2 {
                let mut script = desk.script(&format!("\"$0\"{command}"));
                Ran::of(script.env("SHOP_DB", desk.path("shop.db"))).exits(0);
            }
            assert_eq!(desk.attempts(1), ["COMPLETED"]);
        });
    }
}

#[test]
fn the_recipes_do_what_they_say() {
    TestDatabase::each(|db| {
        assert!(follow("docs/recipes.md", Some(db.url())) > 30);
        for (query, expected) in [
            ("SELECT payment_id || account FROM payments", "P-100100417 P-100300417"),
            ("SELECT sku || units FROM stock", "KETTLE3 MUG31 TEAPOT6 TRAY12"),
            ("SELECT count(*) FROM daily_use WHERE kwh = 3.5", "90"),
            ("SELECT order_id FROM orders", "1 2 3"),
            ("SELECT name FROM customers", "Aster Beech Cedar"),
        ] {
            let rows = db.rows(&format!("{query} ORDER BY 1")).into_iter().flatten().flatten();
            assert_eq!(rows.collect::<Vec<_>>().join(" "), expected);
        }
    });
}
