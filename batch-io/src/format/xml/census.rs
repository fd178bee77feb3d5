//! The fields of all of a document's records.

use std::collections::{BTreeMap, HashMap};

use batch_core::{Error, Result, Wants};

use super::{Elements, Part, STEP, Slot, tree::Element, walk};
use crate::{
    ReadOptions,
    format::{Layout, MAX_FIELDS, Native, Syntax, is_wanted_as_json, names_without_records},
    value::quoted,
};

pub(super) struct Census<'a> {
    options: &'a ReadOptions,
    wants: &'a Wants,
    paths: HashMap<String, Seen>,
    /// The names that may be paths, and whether any record has something there.
    asked: Vec<(&'a String, bool)>,
    records: u64,
    record_name: String,
}

#[derive(Default)]
struct Seen {
    order: usize,
    /// The element that it was last seen in.
    parent: (u64, usize),
    is_repeated: bool,
    has_text: bool,
    has_parts: bool,
}

impl<'a> Census<'a> {
    pub(super) fn new(options: &'a ReadOptions, wants: &'a Wants) -> Self {
        let columns = wants.columns.iter().map(|column| &column.name);
        let named = wants.key.iter().chain(&options.key).chain(options.types.keys()).chain(columns);
        let mut asked = Vec::new();
        for name in options.fields.iter().chain(named.filter(|name| name.contains('['))) {
            asked.extend((!asked.contains(&(name, false))).then_some((name, false)));
        }
        Self {
            options,
            wants,
            paths: HashMap::new(),
            asked,
            records: 0,
            record_name: String::new(),
        }
    }

    pub(super) fn observe(&mut self, record: &str, line: u64) -> Result<()> {
        let Ok(root) = Element::parse(record) else { return Ok(()) };
        self.records += 1;
        // Each element's number, by its depth, for the elements that lead to the one at hand.
        let (mut numbers, mut count) = (Vec::new(), 0);
        walk(&root, &mut String::new(), &mut |path, part| {
            let order = self.paths.len();
            let seen = match self.paths.get_mut(path) {
                Some(seen) => seen,
                None => {
                    self.paths.entry(path.to_owned()).or_insert(Seen { order, ..Seen::default() })
                }
            };
            let Part::Element(element) = part else { return true };
            numbers.truncate(path.bytes().filter(|byte| STEP.as_bytes() == [*byte]).count());
            let parent = (self.records, numbers.last().copied().unwrap_or_default());
            seen.is_repeated |= std::mem::replace(&mut seen.parent, parent) == parent;
            seen.has_text |= element.value().is_some_and(|text| !text.trim_ascii().is_empty());
            seen.has_parts |= !element.children.is_empty() || !element.attributes.is_empty();
            count += 1;
            numbers.push(count);
            self.paths.len() <= MAX_FIELDS
        });
        for (path, is_found) in self.asked.iter_mut().filter(|(_, is_found)| !is_found) {
            *is_found = root.at(path).is_some();
        }
        (*root.name).clone_into(&mut self.record_name);
        if self.paths.len() > MAX_FIELDS {
            return Err(Error::failed(format!(
                "line {line}: there are more than {MAX_FIELDS} fields"
            )));
        }
        Ok(())
    }

    /// An element that the one and only record repeats.
    pub(super) fn repeated_in_sole_record(&self) -> Option<String> {
        let repeated = self.paths.iter().filter(|(_, seen)| seen.is_repeated && seen.has_parts);
        let (path, _) =
            repeated.min_by_key(|(_, seen)| seen.order).filter(|_| self.records == 1)?;
        Some(format!("{}/{}", self.record_name, self.name_of(path)))
    }

    fn name_of(&self, path: &str) -> String {
        let steps: Vec<_> = path.split(STEP).filter(|step| !step.is_empty()).collect();
        if steps.is_empty() { self.record_name.clone() } else { steps.join("/") }
    }

    /// Each field that the records have: its name, its path and whether it is a list.
    fn found(&self) -> Vec<(String, &String, bool)> {
        let mut paths: Vec<_> = self.paths.iter().collect();
        paths.sort_by_key(|(_, seen)| seen.order);
        let names: Vec<_> = paths.iter().map(|(path, _)| self.name_of(path)).collect();
        let as_json = is_wanted_as_json(&names, self.options, self.wants);
        let (mut found, mut lists) = (Vec::new(), Vec::<String>::new());
        for (((path, seen), name), as_json) in paths.into_iter().zip(names).zip(as_json) {
            // A file that repeats nothing still gives the array that its column had from others.
            let is_list =
                seen.is_repeated || (as_json == Some(true) && seen.has_parts && !path.is_empty());
            let is_field = is_list || seen.has_text || !(seen.has_parts || path.is_empty());
            if is_field && !lists.iter().any(|list| path.starts_with(list)) {
                lists.extend(is_list.then(|| format!("{path}{STEP}")));
                found.push((name, path, is_list));
            }
        }
        found
    }

    pub(super) fn layout(self) -> Result<Layout> {
        let (found, mut notes) = (self.found(), Vec::new());
        let mut names: Vec<_> = self.options.fields.clone();
        let is_chosen = !names.is_empty();
        if !is_chosen {
            names.extend(found.iter().map(|(name, ..)| name.clone()));
        }
        let (mut fields, mut picks) = (BTreeMap::new(), Vec::new());
        let mut natives = vec![Native::default(); names.len()];
        for (at, (name, path, is_list)) in found.iter().enumerate() {
            let position =
                if is_chosen { names.iter().position(|own| own == name) } else { Some(at) };
            if let Some(position) = position {
                fields.insert((*path).clone(), Slot { position, is_list: *is_list });
                natives[position].documents = *is_list;
            }
        }
        for (path, is_found) in &self.asked {
            if found.iter().any(|(name, ..)| name == *path) {
                continue;
            }
            names.extend((*is_found && !is_chosen).then(|| (*path).clone()));
            let position = names.iter().position(|own| own == *path);
            picks.extend(position.map(|position| ((*path).clone(), position)));
            notes.extend(
                (is_chosen && !is_found).then(|| format!("no record has {}", quoted(path))),
            );
        }
        if names.is_empty() {
            names = names_without_records(self.options, self.wants)?;
        }
        let elements = Elements { fields, picks, width: names.len() };
        Ok(Layout { natives, notes, ..Layout::new(Syntax::Xml(elements), names) })
    }
}
