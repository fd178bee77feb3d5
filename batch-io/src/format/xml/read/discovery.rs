//! The fields of all of a document's records.

use std::collections::{BTreeMap, HashMap, HashSet};

use batch_core::Result;

use super::{
    Elements, Part, STEP, Slot, name_of, resolve_prefixes,
    tree::{Mixture, Tree},
    walk,
};
use crate::{
    format::{Layout, MAX_FIELDS, Native, ReadRequest, Syntax, too_many_fields},
    schema::names::loose,
    value::quoted,
};

#[derive(Default)]
pub(super) struct FieldDiscovery<'a> {
    paths: HashMap<String, Seen>,
    /// The names that may be paths, and whether any record has something there.
    asked: Vec<(&'a String, bool)>,
    records: u64,
    record_name: String,
    /// While these are as many as the paths, no prefix can matter.
    unprefixed: HashSet<String>,
    /// Names such as `media:title`, which only their prefix tells from a sibling's.
    ambiguous: HashSet<String>,
    /// The line of the first record with punctuation between its elements.
    first_stray: Option<u64>,
}

/// One field, which elements may give under several prefixes.
struct Found<'a> {
    name: String,
    paths: Vec<&'a String>,
    is_list: bool,
}

#[derive(Default, Clone, Copy)]
struct Seen {
    order: usize,
    /// The element that it was last seen in.
    parent: (u64, usize),
    is_repeated: bool,
    has_text: bool,
    has_parts: bool,
}

impl<'a> FieldDiscovery<'a> {
    pub(super) fn new(request: ReadRequest<'a>) -> Self {
        let paths = request.named_fields().filter(|name| name.contains('['));
        let mut asked = Vec::new();
        for name in request.options.fields.iter().chain(paths) {
            asked.extend((!asked.contains(&(name, false))).then_some((name, false)));
        }
        Self { asked, ..Self::default() }
    }

    pub(super) fn observe(&mut self, record: &str, line: u64) -> Result<()> {
        let Ok(mut tree) = Tree::parse(record) else { return Ok(()) };
        self.records += 1;
        match tree.mixture {
            Mixture::Nothing => {}
            Mixture::Stray => _ = self.first_stray.get_or_insert(line),
            // Markup in prose makes no new fields.
            Mixture::Prose => tree.drop_children(),
        }
        let root = tree.root();
        // Each element's number, by its depth, for the elements that lead to the one at hand.
        let (mut numbers, mut count) = (Vec::new(), 0);
        walk(root, &mut String::new(), &mut |path, part| {
            if self.paths.len() > MAX_FIELDS {
                return false;
            }
            let order = self.paths.len();
            let seen = match self.paths.get_mut(path) {
                Some(seen) => seen,
                None => {
                    self.unprefixed.insert(resolve_prefixes(path, |_| false));
                    self.paths.entry(path.to_owned()).or_insert(Seen { order, ..Seen::default() })
                }
            };
            let Part::Element(element) = part else { return true };
            numbers.truncate(path.bytes().filter(|byte| STEP.as_bytes() == [*byte]).count());
            let parent = (self.records, numbers.last().copied().unwrap_or_default());
            seen.is_repeated |= std::mem::replace(&mut seen.parent, parent) == parent;
            seen.has_text |= element.has_text();
            seen.has_parts |= element.has_parts();
            count += 1;
            numbers.push(count);
            true
        });
        if self.paths.len() > MAX_FIELDS {
            return Err(too_many_fields(line));
        }
        if self.unprefixed.len() < self.paths.len() {
            root.find_ambiguous(&mut self.ambiguous);
        }
        for (path, is_found) in self.asked.iter_mut().filter(|(_, is_found)| !is_found) {
            *is_found = root.at(path).is_some();
        }
        (*root.name().1).clone_into(&mut self.record_name);
        Ok(())
    }

    /// An element that the one and only record repeats.
    pub(super) fn repeated_in_sole_record(&self) -> Option<String> {
        let repeated = self.paths.iter().filter(|(_, seen)| seen.is_repeated && seen.has_parts);
        let (path, _) =
            repeated.min_by_key(|(_, seen)| seen.order).filter(|_| self.records == 1)?;
        Some(format!("{}/{}", self.record_name, name_of(&resolve_prefixes(path, |_| false))))
    }

    /// What was seen at each path once prefixes are resolved, in order, and the paths that it was.
    fn resolved(&self, request: ReadRequest<'_>) -> Vec<(String, Seen, Vec<&String>)> {
        let named = request.options.fields.iter().chain(request.named_fields());
        // A file that lacks the sibling still gives the column that others gave.
        let asked: HashSet<_> = named.flat_map(|name| name.split('/')).map(loose).collect();
        let keeps = |name: &str| self.ambiguous.contains(name) || asked.contains(&loose(name));
        let mut resolved = HashMap::<_, (Seen, Vec<_>)>::new();
        for (path, seen) in &self.paths {
            let (all, paths) =
                resolved.entry(resolve_prefixes(path, keeps)).or_insert((*seen, Vec::new()));
            all.order = all.order.min(seen.order);
            all.is_repeated |= seen.is_repeated;
            all.has_text |= seen.has_text;
            all.has_parts |= seen.has_parts;
            paths.push(path);
        }
        let mut resolved: Vec<_> =
            resolved.into_iter().map(|(path, (seen, paths))| (path, seen, paths)).collect();
        resolved.sort_by_key(|(_, seen, _)| seen.order);
        resolved
    }

    /// Each field that the records have.
    fn found(&self, request: ReadRequest<'_>) -> Vec<Found<'_>> {
        let resolved = self.resolved(request);
        let name =
            |path: &str| if path.is_empty() { self.record_name.clone() } else { name_of(path) };
        let names: Vec<_> = resolved.iter().map(|(path, ..)| name(path)).collect();
        let as_json = request.wants_json(&names);
        let (mut found, mut lists) = (Vec::new(), Vec::<String>::new());
        for (((path, seen, paths), name), as_json) in resolved.into_iter().zip(names).zip(as_json) {
            // A file that repeats nothing still gives the array that its column had from others.
            let is_list =
                seen.is_repeated || (as_json == Some(true) && seen.has_parts && !path.is_empty());
            let is_field = is_list || seen.has_text || !(seen.has_parts || path.is_empty());
            if is_field && !lists.iter().any(|list| path.starts_with(list)) {
                lists.extend(is_list.then(|| format!("{path}{STEP}")));
                found.push(Found { name, paths, is_list });
            }
        }
        found
    }

    /// `listed` has the fields that the document says it has, even if no record has a value in one.
    pub(super) fn layout(self, request: ReadRequest<'_>, listed: &[String]) -> Result<Layout> {
        let (found, mut notes) = (self.found(request), Vec::new());
        notes.extend(self.first_stray.map(|line| {
            format!("punctuation between a record's elements is passed over, first on line {line}")
        }));
        let mut names: Vec<_> = request.options.fields.clone();
        let is_chosen = !names.is_empty();
        if !is_chosen {
            let unlisted = found.iter().map(|field| &field.name).filter(|it| !listed.contains(it));
            names.extend(listed.iter().chain(unlisted).cloned());
        }
        let (mut fields, mut picks) = (BTreeMap::new(), Vec::new());
        let mut natives = vec![Native::default(); names.len()];
        for (at, Found { name, paths, is_list }) in found.iter().enumerate() {
            let is_by_name = is_chosen || !listed.is_empty();
            let position =
                if is_by_name { names.iter().position(|known| known == name) } else { Some(at) };
            if let Some(position) = position {
                let slot = Slot { position, is_list: *is_list };
                fields.extend(paths.iter().map(|path| ((*path).clone(), slot)));
                natives[position].documents = *is_list;
            }
        }
        for (path, is_found) in &self.asked {
            if found.iter().any(|field| field.name == **path) {
                continue;
            }
            names.extend((*is_found && !is_chosen).then(|| (*path).clone()));
            let position = names.iter().position(|known| known == *path);
            picks.extend(position.map(|position| ((*path).clone(), position)));
            if is_chosen && !is_found {
                notes.push(format!("no record has {}", quoted(path)));
            }
        }
        if names.is_empty() {
            names = request.names_without_records()?;
        }
        let elements = Elements { fields, picks, width: names.len() };
        Ok(Layout { natives, notes, ..Layout::new(Syntax::Xml(elements), names) })
    }
}
