//! The commands that the manual shows give the output that it shows.

use std::{fs, path::Path, process::Command};

use batch_repository::TestDatabase;

/// Whether `actual` is `shown`, in which `…` stands for any text.
fn fits(shown: &str, actual: &str) -> bool {
    let Some((start, rest)) = shown.split_once('…') else { return shown == actual };
    let Some(tail) = actual.strip_prefix(start) else { return false };
    (0..=tail.len()).any(|at| tail.get(at..).is_some_and(|tail| fits(rest, tail)))
}

/// Runs a page's `console` blocks in one folder, which has the examples. Says how many commands ran.
fn follow(page: &str, database: Option<&str>) -> usize {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let folder = tempfile::tempdir().unwrap();
    assert!(
        Command::new("cp")
            .arg("-R")
            .arg(root.join("examples"))
            .arg(folder.path())
            .status()
            .unwrap()
            .success()
    );
    let programs = Path::new(env!("CARGO_BIN_EXE_batchctl")).parent().unwrap();
    let text = fs::read_to_string(root.join(page)).unwrap();
    let blocks = text.split("```console").skip(1).map(|rest| rest.split("\n```").next().unwrap());
    let commands = blocks.flat_map(|block| block.split("\n$ ").skip(1)).map(|entry| {
        let (command, shown) = entry.split_once('\n').unwrap_or((entry, ""));
        let output = Command::new("bash")
            .args(["-c", &format!("{command} 2>&1")])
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
