//! Each library's front-page example, run as a project of its own outside the workspace.

use std::fs;

use crate::{
    Result,
    command::{cargo, output, root, run},
};

/// A library, the one feature that its example needs, and what must not be built for it.
const LIBRARIES: [(&str, Option<&str>, &[&str]); 4] = [
    ("batch-core", None, &["diesel", "batch-flow"]),
    ("batch-repository", Some("sqlite"), &["pq-sys", "batch-flow", "batch-io"]),
    ("batch-flow", None, &["diesel", "batch-io"]),
    ("batch-io", Some("csv"), &["diesel", "batch-flow", "parquet", "zstd"]),
];

/// Fails unless each example builds and runs with no other of our crates than batch-core.
pub fn examples() -> Result<()> {
    for (library, feature, unwanted) in LIBRARIES {
        let project = tempfile::tempdir()?;
        let dependency = |name: &str, feature: Option<&str>| {
            let (path, features) = (root().join(name), Vec::from_iter(feature));
            format!(
                "{name} = {{ path = {path:?}, default-features = false, features = {features:?} }}\n"
            )
        };
        let core =
            if library == "batch-core" { String::new() } else { dependency("batch-core", None) };
        let manifest = format!(
            "[package]\nname = \"alone\"\nedition = \"2024\"\n[profile.dev]\ndebug = false\n[dependencies]\n\
             serde = {{ version = \"1\", features = [\"derive\"] }}\n{core}{}",
            dependency(library, feature)
        );
        fs::write(project.path().join("Cargo.toml"), manifest)?;
        fs::copy(root().join("Cargo.lock"), project.path().join("Cargo.lock"))?;
        fs::create_dir(project.path().join("src"))?;
        let front_page = fs::read_to_string(root().join(library).join("src/lib.rs"))?;
        fs::write(project.path().join("src/main.rs"), program(&front_page))?;

        let in_project = |words: &str| {
            let mut command = cargo(words);
            command
                .current_dir(project.path())
                .env("CARGO_TARGET_DIR", root().join("target/alone"));
            command
        };
        run(&mut in_project("run --quiet"))?;
        let tree = output(&mut in_project("tree --prefix none"))?;
        if let Some(name) = tree
            .lines()
            .filter_map(|line| line.split(' ').next())
            .find(|name| unwanted.contains(name))
        {
            return Err(format!("{library} alone builds {name}").into());
        }
    }
    Ok(())
}

/// The first example in a crate's doc comment, which ends in a `Result`, as a program.
fn program(front_page: &str) -> String {
    let lines = front_page.lines().map_while(|line| line.strip_prefix("//!")).map(str::trim_start);
    let example =
        lines.skip_while(|line| !line.starts_with("```")).skip(1).take_while(|line| *line != "```");
    let code: Vec<_> = example.map(|line| line.strip_prefix("# ").unwrap_or(line)).collect();
    format!("fn main() {{ (|| {{\n{}\n}})().unwrap() }}\n", code.join("\n"))
}
