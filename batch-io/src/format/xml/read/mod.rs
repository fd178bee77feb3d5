//! XML. Each element and attribute inside a record is a field that is named by its path, and an
//! element that any record repeats is one field with a JSON array.

mod ancestors;
mod discovery;
mod document;
mod dtd;
mod tree;

use std::collections::BTreeMap;

pub(in crate::format) use document::render;
use serde::{Deserialize, Serialize};
use tree::{Element, Tree};

use crate::format::{Shape, Tokens};

/// The most elements inside one another.
const MAX_DEPTH: usize = 100;

/// Joins the steps of a path. No name has it, while one may have a slash.
const STEP: &str = "\u{1}";
/// Follows the prefix in a step of a path.
const PREFIX_END: &str = "\u{2}";

/// Which element gives which token.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Elements {
    /// The fields by their paths. The empty path is the record's own text.
    fields: BTreeMap<String, Slot>,
    /// The fields that were asked for by a path that counts, or leads to an element of elements.
    picks: Vec<(String, usize)>,
    width: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Slot {
    position: usize,
    is_list: bool,
}

impl Elements {
    pub(in crate::format) fn split(&self, record: &str, tokens: &mut Tokens) -> Shape {
        tokens.reset(self.width);
        let tree = match Tree::parse(record) {
            Ok(tree) => tree,
            Err(problem) => return Shape::Malformed(problem),
        };
        let (root, mut lists) = (tree.root(), BTreeMap::<_, Vec<u8>>::new());
        walk(root, &mut String::new(), &mut |path, part| {
            match (self.fields.get(path), part) {
                (Some(&Slot { position, is_list: true }), Part::Element(element)) => {
                    let list = lists.entry(position).or_default();
                    list.push(if list.is_empty() { b'[' } else { b',' });
                    element.write_json(list);
                    return false;
                }
                (Some(slot), Part::Element(element)) => {
                    element.value().inspect(|text| tokens.set_text(slot.position, text));
                }
                (Some(slot), Part::Attribute(text)) => tokens.set_text(slot.position, text),
                (None, _) => {}
            }
            true
        });
        for (position, mut list) in lists {
            list.push(b']');
            tokens.set_text(position, &String::from_utf8_lossy(&list));
        }
        for (path, position) in &self.picks {
            root.at(path).inspect(|text| tokens.set_text(*position, text));
        }
        Shape::Record
    }
}

/// The path without prefixes, but for the steps such as `media:title` that `keeps` theirs. A
/// field's name has a namespace prefix only where it needs one.
fn resolve_prefixes(path: &str, keeps: impl Fn(&str) -> bool) -> String {
    let resolve = |step: &str| match step.split_once(PREFIX_END) {
        Some((prefix, name)) if keeps(&[prefix, name].concat()) => [prefix, name].concat(),
        Some((_, name)) => name.to_owned(),
        None => step.to_owned(),
    };
    path.split(STEP).map(resolve).collect::<Vec<_>>().join(STEP)
}

/// The name of the field at a path whose prefixes are resolved.
fn name_of(path: &str) -> String {
    path.split(STEP).filter(|step| !step.is_empty()).collect::<Vec<_>>().join("/")
}

#[derive(Clone, Copy)]
enum Part<'a> {
    Element(Element<'a>),
    Attribute(&'a str),
}

/// Visits an element and, unless `visit` says no, all that is in it. The steps of a path are joined
/// by [`STEP`], and an attribute has two before it.
fn walk<'a>(
    element: Element<'a>,
    path: &mut String,
    visit: &mut impl FnMut(&str, Part<'a>) -> bool,
) {
    if !visit(path, Part::Element(element)) {
        return;
    }
    let length = path.len();
    for (name, value) in element.attributes() {
        path.extend([STEP, STEP, name]);
        visit(path, Part::Attribute(value));
        path.truncate(length);
    }
    for child in element.children() {
        let (prefix, name) = child.name();
        path.push_str(STEP);
        if !prefix.is_empty() {
            path.extend([prefix, PREFIX_END]);
        }
        path.push_str(&name);
        walk(child, path, visit);
        path.truncate(length);
    }
}
