//! Namespace prefixes, which a field's name has only where it needs them.

use std::collections::{HashMap, HashSet};

use super::{STEP, tree::Element};

/// Follows the prefix in a step of a path.
pub(super) const MARK: &str = "\u{2}";

/// The path without prefixes, but for the steps such as `media:title` that `keeps` theirs.
pub(super) fn resolved(path: &str, keeps: impl Fn(&str) -> bool) -> String {
    let resolve = |step: &str| match step.split_once(MARK) {
        Some((prefix, name)) if keeps(&[prefix, name].concat()) => [prefix, name].concat(),
        Some((_, name)) => name.to_owned(),
        None => step.to_owned(),
    };
    path.split(STEP).map(resolve).collect::<Vec<_>>().join(STEP)
}

/// Adds the full names, anywhere in an element, that only a prefix tells from a sibling's.
pub(super) fn find_ambiguous(element: &Element<'_>, found: &mut HashSet<String>) {
    let shared = shared_names(&element.children).unwrap_or_default();
    for child in &element.children {
        found.extend(shared.contains(&*child.name).then(|| child.full_name()));
        find_ambiguous(child, found);
    }
}

/// The names that these siblings have with more than one prefix, if there are any.
pub(super) fn shared_names<'a>(siblings: &'a [Element<'_>]) -> Option<HashSet<&'a str>> {
    let first = siblings.first()?.prefix;
    let is_alike = |it: &Element<'_>| {
        it.prefix.len() == first.len() && (first.is_empty() || it.prefix == first)
    };
    if siblings.iter().all(is_alike) {
        return None;
    }
    let mut prefixes = HashMap::new();
    let shared =
        siblings.iter().filter(|it| *prefixes.entry(&*it.name).or_insert(it.prefix) != it.prefix);
    Some(shared.map(|it| &*it.name).collect())
}
