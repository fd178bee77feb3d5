//! Checks that each crate's modules keep to the layers that ARCHITECTURE.md lists.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::{Result, command::root};

/// Fails if a module is not listed, or uses one that is listed before it.
pub fn check() -> Result<()> {
    let mut faults = BTreeSet::new();
    for (name, order) in listed(&fs::read_to_string(root().join("ARCHITECTURE.md"))?)? {
        faults.extend(faults_of(&root().join(name).join("src"), &order)?);
    }
    match Vec::from_iter(faults).join("\n") {
        faults if faults.is_empty() => Ok(()),
        faults => Err(format!("modules break the layers in ARCHITECTURE.md:\n{faults}").into()),
    }
}

/// Each crate in the `layers` block, with its modules from the top down.
fn listed(page: &str) -> Result<Vec<(&str, Vec<&str>)>> {
    let block = page.split("```layers").nth(1).and_then(|rest| rest.split("```").next());
    let mut crates: Vec<(_, Vec<_>)> = Vec::new();
    for word in block.ok_or("ARCHITECTURE.md has no layers")?.split([' ', '\n', ',', '►']) {
        match crates.last_mut() {
            _ if word.starts_with("batch-") => crates.push((word, Vec::new())),
            Some((_, modules)) if !word.is_empty() => modules.push(word),
            _ => {}
        }
    }
    Ok(crates)
}

fn faults_of(source: &Path, order: &[&str]) -> Result<Vec<String>> {
    // A name that the crate's root exports stands for the module that it comes from.
    let mut modules: BTreeMap<_, _> = order.iter().map(|it| (it.to_string(), *it)).collect();
    for statement in tokens_of(&source.join("lib.rs"))?.split(|token| is_punct(token, ';')) {
        let path = statement.iter().skip_while(|token| !is_word(token, "use")).skip(1);
        let words = words(path.cloned());
        if let Some(module) = order.iter().find(|it| words.first().is_some_and(|word| word == *it))
        {
            for word in words {
                modules.entry(word).or_insert(module);
            }
        }
    }
    let mut faults = Vec::new();
    for file in files_in(source)? {
        let path = file.strip_prefix(source)?.with_extension("");
        let mut steps: Vec<_> = path.iter().filter_map(|step| step.to_str()).collect();
        steps.pop_if(|last| *last == "mod");
        if matches!(steps[..], ["lib" | "main"]) || steps.contains(&"tests") {
            continue;
        }
        let Some(layer) = order.iter().position(|module| *module == steps[0]) else {
            faults.push(format!("{} is not listed", source.join(steps[0]).display()));
            continue;
        };
        let used = used_at_root(&tokens_of(&file)?, steps.len());
        let used = used.iter().filter_map(|name| modules.get(name));
        let above = used.filter(|module| order[..layer].contains(module));
        faults.extend(above.map(|module| format!("{} uses {module}", file.display())));
    }
    Ok(faults)
}

/// The names that code takes from the crate's root, if it is `depth` modules below that.
fn used_at_root(tokens: &[TokenTree], depth: usize) -> Vec<String> {
    let (mut names, mut supers) = (Vec::new(), 0);
    for (at, token) in tokens.iter().enumerate() {
        supers = match token {
            _ if is_word(token, "super") => supers + 1,
            _ if is_punct(token, ':') => supers,
            _ => 0,
        };
        let is_root = is_word(token, "crate") || (is_word(token, "super") && supers == depth);
        match &tokens[at..] {
            [_, colon, _, TokenTree::Group(list), ..] if is_root && is_punct(colon, ':') => {
                let list = Vec::from_iter(list.stream());
                let items = list.split(|token| is_punct(token, ','));
                names.extend(items.filter_map(|item| Some(item.first()?.to_string())));
            }
            [_, colon, _, name, ..] if is_root && is_punct(colon, ':') => {
                names.push(name.to_string());
            }
            [TokenTree::Group(group), ..] => {
                let before = |back| at.checked_sub(back).map(|at| &tokens[at]);
                let is_module = group.delimiter() == Delimiter::Brace
                    && before(2).is_some_and(|token| is_word(token, "mod"));
                if !(is_module && before(1).is_some_and(|token| is_word(token, "tests"))) {
                    let inside = Vec::from_iter(group.stream());
                    names.extend(used_at_root(&inside, depth + usize::from(is_module)));
                }
            }
            _ => {}
        }
    }
    names
}

fn words(tokens: impl IntoIterator<Item = TokenTree>) -> Vec<String> {
    let words_of = |token| match token {
        TokenTree::Ident(word) => vec![word.to_string()],
        TokenTree::Group(group) => words(group.stream()),
        TokenTree::Punct(_) | TokenTree::Literal(_) => Vec::new(),
    };
    tokens.into_iter().flat_map(words_of).collect()
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

fn is_punct(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

fn tokens_of(file: &Path) -> Result<Vec<TokenTree>> {
    let tokens = fs::read_to_string(file)?.parse::<TokenStream>();
    Ok(Vec::from_iter(tokens.map_err(|error| format!("{}: {error}", file.display()))?))
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let pattern = format!("{}/**/*.rs", glob::Pattern::escape(&folder.to_string_lossy()));
    Ok(glob::glob(&pattern)?.collect::<std::result::Result<_, _>>()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_reach_a_higher_module_is_found() {
        let faults = |low: &str| {
            let source = tempfile::tempdir().unwrap();
            fs::write(source.path().join("lib.rs"), "mod high; mod low; pub use high::{A, B};")
                .unwrap();
            fs::write(source.path().join("high.rs"), "use crate::low::C;").unwrap();
            fs::write(source.path().join("low.rs"), low).unwrap();
            faults_of(source.path(), &["high", "low"]).unwrap().len()
        };
        assert_eq!(faults("/// [`crate::A`]\npub(crate) fn f() {} mod tests { use crate::A; }"), 0);
        for low in [
            "use crate::high::A;",
            "use crate::{low::C, B};",
            "fn f() { crate::A::new(); }",
            "use super::A;",
            "mod inner { use super::super::high; }",
        ] {
            assert_eq!(faults(low), 1, "{low}");
        }
    }
}
