//! What the pages name is there, and what is there is named.

use std::{collections::BTreeSet, fs};

use super::{blocks, root};
use crate::support::{on_sqlite, texts};

fn pages() -> Vec<String> {
    let names = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let manual =
        names.map(|name| format!("docs/{}", name.display())).filter(|it| it.ends_with(".md"));
    manual.chain(["README.md", "ARCHITECTURE.md"].map(String::from)).collect()
}

fn text(page: &str) -> String {
    fs::read_to_string(root().join(page)).unwrap()
}

#[test]
fn each_link_leads_somewhere() {
    let anchor = |heading: &str| {
        let kept = heading.chars().filter(|it| it.is_alphanumeric() || " -".contains(*it));
        kept.collect::<String>().trim().to_lowercase().replace(' ', "-")
    };
    for page in pages() {
        let own = text(&page);
        let links = own.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let page = root().join(&page);
            let path =
                if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            let has_section = || {
                let there = fs::read_to_string(&path).unwrap();
                there.lines().any(|line| line.starts_with('#') && anchor(line) == section)
            };
            assert!(path.exists() && (section.is_empty() || has_section()), "{page:?}: {link}");
        }
    }
    let readme = text("README.md");
    assert!(
        pages().iter().all(|page| page == "README.md" || readme.contains(&format!("({page})")))
    );
}

#[test]
fn each_block_of_rust_is_compiled() {
    // rustfmt breaks lines, and adds commas, by where the code stands.
    let bare =
        |code: &str| code.replace(|letter: char| letter.is_whitespace() || letter == ',', "");
    let compiled = bare(include_str!("rust.rs"));
    for page in pages() {
        for block in blocks(&page, "rust") {
            assert!(compiled.contains(&bare(&block)), "{page} has, and rust.rs lacks:\n{block}");
        }
    }
}

#[test]
fn each_command_and_flag_is_in_the_manual() {
    let flags = |text: &str| -> BTreeSet<String> {
        let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
        words
            .filter(|word| word.starts_with("--") && !word.ends_with('-'))
            .map(Into::into)
            .collect()
    };
    on_sqlite(|desk| {
        let help = desk.run("--help").stdout;
        let listed = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
        let commands = listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let (manual, mut known) = (text("docs/commands.md"), BTreeSet::new());
        for command in commands.filter(|name| !["", "help"].contains(name)) {
            let is_named = |before: &str| manual.contains(&format!("{before}{command}"));
            assert!(is_named("`") || is_named("batchctl "), "{command}");
            known.extend(flags(&desk.run(&format!("{command} --help")).exits(0).stdout));
        }
        let named = flags(&pages().iter().map(|page| text(page)).collect::<String>());
        assert_eq!(known.difference(&named).collect::<Vec<_>>(), [""; 0], "not in the manual");
        assert_eq!(flags(&manual).difference(&known).collect::<Vec<_>>(), [""; 0], "no such flag");
    });
}

#[test]
fn the_pieces_of_job_files_lack_only_the_steps_that_they_refer_to() {
    on_sqlite(|desk| {
        for piece in blocks("docs/job-files.md", "toml") {
            let step = "[[step]]\nname = 's'\nread.file = 'f'\nwrite.table = 't'\n";
            let step = if piece.starts_with("[[step]]") { "" } else { step };
            desk.write(
                "job.toml",
                format!("name = 'j'\nparameters.date.type = 'date'\n{step}{piece}"),
            );
            let faults = texts(&desk.run("check job.toml --json").json()["faults"], "message");
            let is_elsewhere = |it: &String| it.contains("no step") || it.contains("no branches");
            assert!(faults.iter().all(is_elsewhere), "{piece}\n{faults:?}");
        }
    });
}
