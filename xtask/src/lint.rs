//! `cargo xtask lint`.

use serde_json::Value;

use crate::{
    Result,
    command::{cargo, output, run},
};

/// Features that only group others, or only serve others.
const NOT_ALONE: [&str; 2] = ["default", "database"];

/// Runs every check, and stops at the first that fails.
pub fn all() -> Result<()> {
    crate::layers::check()?;
    run(&mut cargo("fmt --all --check"))?;
    if output(&mut cargo("deny --version")).is_ok() {
        run(&mut cargo("deny --locked check licenses sources"))?;
    } else {
        eprintln!("SKIPPED: the licences of dependencies, since cargo-deny is not installed");
    }
    run(&mut cargo("clippy --workspace --all-targets -- -D warnings"))?;
    run(cargo("doc --workspace --no-deps --lib").env("RUSTDOCFLAGS", "-D warnings"))?;
    for (library, features) in libraries()? {
        let bare = format!("clippy --quiet --package {library} --lib --no-default-features");
        run(&mut cargo(&format!("{bare} -- -D warnings")))?;
        for feature in features {
            run(&mut cargo(&format!("{bare} --features {feature} -- -D warnings")))?;
        }
    }
    crate::alone::examples()
}

/// The packages that are published, each with its features.
fn libraries() -> Result<Vec<(String, Vec<String>)>> {
    let metadata: Value =
        serde_json::from_str(&output(&mut cargo("metadata --no-deps --format-version 1"))?)?;
    let library = |package: &Value| {
        let features = package["features"].as_object()?.keys();
        let features = features.filter(|feature| !NOT_ALONE.contains(&feature.as_str()));
        Some((package["name"].as_str()?.to_owned(), features.cloned().collect()))
    };
    let libraries = metadata["packages"].as_array().and_then(|packages| {
        packages.iter().filter(|package| package["publish"].is_null()).map(library).collect()
    });
    libraries.ok_or_else(|| "cargo metadata lists no packages with features".into())
}
