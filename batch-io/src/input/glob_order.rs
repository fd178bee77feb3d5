//! The order of the files that a glob matches.

use std::{
    collections::HashMap,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use batch_core::{ExecutionContext, Result, ledger::Manifest};

use crate::format::InputFile;

/// Marks the manifests of several files that were pinned since numbers in names sort as numbers.
const NUMERIC_ORDER: &str = "files.numeric_order";

/// Sorts by name, with each run of digits taken as a number: `part2` comes before `part10`.
pub(super) fn sort_key(path: &Path) -> (Vec<u8>, PathBuf) {
    let mut key = Vec::new();
    for run in path.as_os_str().as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit())
    {
        match run {
            [b'0'..=b'9', ..] => {
                let digits = &run[run.iter().take_while(|digit| **digit == b'0').count()..];
                key.push(b'0');
                key.extend((digits.len() as u32).to_be_bytes().iter().chain(digits));
            }
            // A folder's files come before any folder with a longer name.
            b"/" => key.push(0),
            other => key.extend(other),
        }
    }
    (key, path.to_owned())
}

/// Notes in a new manifest that [`restore`] does not apply to it.
pub(super) fn note(files: &[InputFile], detail: &mut ExecutionContext) -> Result<()> {
    if files.len() > 1 { detail.put(NUMERIC_ORDER, true) } else { Ok(()) }
}

/// Version 0.1 sorted a glob's files letter by letter. Gives `files` the order of a manifest that it
/// pinned, if that is the only reason why their order differs.
pub(super) fn restore(files: &mut [InputFile], pinned: &Manifest) {
    if pinned.detail.iter().any(|(name, _)| name == NUMERIC_ORDER) {
        return;
    }
    let positions: HashMap<_, _> = pinned.parts.iter().map(|part| &part.path).zip(0..).collect();
    let position = |file: &InputFile| positions.get(&file.path).copied().unwrap_or(usize::MAX);
    let is_explained = |pair: &[InputFile]| {
        let (one, next) = (Path::new(&pair[0].path), Path::new(&pair[1].path));
        position(&pair[0]) <= position(&pair[1]) || (one > next && sort_key(one) < sort_key(next))
    };
    if files.windows(2).all(is_explained) {
        files.sort_by_key(position);
    }
}

#[cfg(test)]
mod tests {
    use batch_core::ledger::Part;

    use super::*;
    use crate::format::Content;

    #[test]
    fn numbers_in_names_sort_as_numbers() {
        let sorted =
            ["2/z", "2-a/a", "10/a", "a.csv", "a01", "a1", "a1.2", "a1.10", "a2", "a10", "b"];
        let mut paths: Vec<_> = sorted.iter().rev().map(PathBuf::from).collect();
        paths.sort_by_key(|path| sort_key(path));
        assert_eq!(paths, sorted.map(PathBuf::from));
    }

    #[test]
    fn only_an_order_that_an_older_glob_gave_is_restored() {
        let file = |path: &&str| InputFile {
            path: (*path).to_owned(),
            version: String::new(),
            content: Content::InPlace(std::sync::Arc::new(crate::LocalStorage), 0),
            layout: None,
        };
        let restored = |now: &[&str], pinned: &[&str], is_new: bool| {
            let part = |path: &&str| Part { path: (*path).to_owned(), ..Part::default() };
            let mut manifest =
                Manifest { parts: pinned.iter().map(part).collect(), ..Manifest::default() };
            let mut files: Vec<_> = now.iter().map(file).collect();
            if is_new {
                note(&files, &mut manifest.detail).unwrap();
            }
            restore(&mut files, &manifest);
            files.into_iter().map(|file| file.path).collect::<Vec<_>>()
        };
        let (by_number, by_letter) = (["z", "d1", "d2", "d10"], ["z", "d1", "d10", "d2"]);
        assert_eq!(restored(&by_number, &by_letter, false), by_letter);
        assert_eq!(restored(&by_number, &by_letter, true), by_number);
        assert_eq!(restored(&["a", "b"], &["b", "a"], false), ["a", "b"]);
    }
}
