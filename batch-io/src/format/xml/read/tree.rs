//! One record's elements.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap, HashSet},
    ops::Range,
};

use quick_xml::{
    Reader, XmlVersion,
    escape::resolve_xml_entity,
    events::{BytesStart, Event},
};
use serde::{Serialize, Serializer};

use super::MAX_DEPTH;
use crate::format::xml::name as xml_name;

/// How `../` is spelt in the name of an attribute that a record has inherited.
const INHERITED: &str = "_x002E_._x002F_";
const INVALID: &str = "it is not well-formed XML";
const ENTITY: &str = "it has an entity that XML itself does not define, and no other is expanded";

/// A parsed record. It may have millions of elements, so each takes only a few bytes.
pub(super) struct Tree<'a> {
    record: &'a str,
    /// The texts that the record does not spell as they are.
    decoded: String,
    /// The elements in the order of their start tags.
    nodes: Vec<Node>,
    /// Names and values. Each name starts with `@`, or with `../` if it is inherited.
    attributes: Vec<[Span; 2]>,
    pub(super) mixture: Mixture,
}

/// A place in the record, or past its end in the decoded texts.
#[derive(Clone, Copy, Default)]
struct Span(u32, u32);

impl Span {
    fn of(range: Range<usize>) -> Self {
        Self(range.start as u32, range.end as u32)
    }

    fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }
}

#[derive(Default)]
struct Node {
    /// The name as the tag has it, with its prefix.
    name: Span,
    /// The element's text. If that is mixed with elements, all of its content as XML.
    text: Span,
    /// The positions of its attributes.
    attributes: Span,
    /// The position after its last descendant.
    end: u32,
    is_nil: bool,
}

/// An element whose end tag has not come yet.
struct Open<'a> {
    position: usize,
    content_start: usize,
    text: Cow<'a, str>,
}

/// An element of a [`Tree`].
#[derive(Clone, Copy)]
pub(super) struct Element<'t> {
    tree: &'t Tree<'t>,
    position: usize,
}

/// What a record has between its elements. It keeps them in any case, since they may be its fields.
#[derive(Default, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mixture {
    #[default]
    Nothing,
    /// Nothing but punctuation, which is no value.
    Stray,
    Prose,
}

impl<'a> Tree<'a> {
    pub(super) fn parse(record: &'a str) -> Result<Self, &'static str> {
        let mut reader = Reader::from_str(record);
        reader.config_mut().expand_empty_elements = true;
        let nodes = Vec::with_capacity(memchr::memchr_iter(b'<', record.as_bytes()).count());
        let (decoded, attributes, mixture) = Default::default();
        let mut tree = Self { record, decoded, nodes, attributes, mixture };
        let mut open: Vec<Open<'_>> = Vec::new();
        loop {
            let before = reader.buffer_position() as usize;
            let text = match reader.read_event().map_err(|_| INVALID)? {
                Event::Start(tag) if open.len() < MAX_DEPTH => {
                    let (position, content_start) =
                        (tree.nodes.len(), reader.buffer_position() as usize);
                    open.push(Open { position, content_start, text: Cow::default() });
                    tree.start(&tag, before + 1)?;
                    continue;
                }
                Event::End(_) => {
                    tree.end(&open.pop().ok_or(INVALID)?, before)?;
                    if open.is_empty() {
                        return Ok(tree);
                    }
                    continue;
                }
                Event::Text(text) => text.xml10_content(),
                Event::CData(text) => text.xml10_content(),
                Event::GeneralRef(entity) => {
                    match entity.resolve_char_ref().map_err(|_| INVALID)? {
                        Some(letter) => letter.to_string().into(),
                        None => resolve_xml_entity(&entity).ok_or(ENTITY)?.into(),
                    }
                }
                Event::Comment(_) | Event::PI(_) => continue,
                _ => return Err(INVALID),
            };
            match &mut open.last_mut().ok_or(INVALID)?.text {
                own if own.is_empty() => *own = text,
                own => own.to_mut().push_str(&text),
            }
        }
    }

    /// Adds the element of this tag, whose name is at `name_start` in the record.
    fn start(&mut self, tag: &BytesStart<'_>, name_start: usize) -> Result<(), &'static str> {
        let name = self.record.get(name_start..name_start + tag.name().as_ref().len());
        let mut node = Node { name: self.keep(name.ok_or(INVALID)?), ..Node::default() };
        let first_attribute = self.attributes.len();
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|_| INVALID)?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(|_| ENTITY)?;
            let name = match attribute.key.as_ref() {
                _ if attribute.key.as_namespace_binding().is_some() => continue,
                name if name.ends_with(":nil") => {
                    node.is_nil = matches!(&*value, "true" | "1");
                    continue;
                }
                name if name.starts_with(INHERITED) => xml_name::decode(name),
                name => format!("@{name}").into(),
            };
            let attribute = [self.keep(&name), self.keep(&value)];
            self.attributes.push(attribute);
        }
        node.attributes = Span::of(first_attribute..self.attributes.len());
        self.nodes.push(node);
        Ok(())
    }

    fn end(&mut self, open: &Open<'_>, content_end: usize) -> Result<(), &'static str> {
        let text = if self.nodes.len() == open.position + 1 {
            &*open.text
        } else if open.text.trim_ascii().is_empty() {
            ""
        } else {
            match open.position {
                0 if open.text.contains(char::is_alphanumeric) => self.mixture = Mixture::Prose,
                0 => self.mixture = Mixture::Stray,
                inner => self.nodes.truncate(inner + 1),
            }
            self.record.get(open.content_start..content_end).ok_or(INVALID)?
        };
        self.nodes[open.position].text = self.keep(text);
        self.nodes[open.position].end = self.nodes.len() as u32;
        Ok(())
    }

    /// The place of a text, which is copied unless it is a part of the record.
    fn keep(&mut self, text: &str) -> Span {
        let mut start = text.as_ptr().addr().wrapping_sub(self.record.as_ptr().addr());
        if start >= self.record.len() {
            start = self.record.len() + self.decoded.len();
            self.decoded.push_str(text);
        }
        Span::of(start..start + text.len())
    }

    fn text(&self, span: Span) -> &str {
        let Range { start, end } = span.range();
        match start.checked_sub(self.record.len()) {
            Some(start) => &self.decoded[start..end - self.record.len()],
            None => &self.record[start..end],
        }
    }

    pub(super) fn root(&self) -> Element<'_> {
        Element { tree: self, position: 0 }
    }

    pub(super) fn drop_children(&mut self) {
        self.nodes[0].end = 1;
    }
}

impl<'t> Element<'t> {
    fn node(self) -> &'t Node {
        &self.tree.nodes[self.position]
    }

    /// The prefix with its colon, which may be empty, and the rest of the name.
    pub(super) fn name(self) -> (&'t str, Cow<'t, str>) {
        let name = self.tree.text(self.node().name);
        let colon = name.bytes().position(|byte| byte == b':');
        let (prefix, name) = name.split_at(colon.map_or(0, |colon| colon + 1));
        (prefix, xml_name::decode(name))
    }

    fn full_name(self) -> String {
        let (prefix, name) = self.name();
        [prefix, &name].concat()
    }

    pub(super) fn attributes(self) -> impl Iterator<Item = (&'t str, &'t str)> {
        let all = self.tree.attributes[self.node().attributes.range()].iter();
        all.map(move |[name, value]| (self.tree.text(*name), self.tree.text(*value)))
    }

    pub(super) fn children(self) -> impl Iterator<Item = Self> {
        let child = move |position| {
            (position < self.node().end as usize).then_some(Self { position, ..self })
        };
        std::iter::successors(child(self.position + 1), move |last| child(last.node().end as usize))
    }

    fn has_children(self) -> bool {
        self.node().end as usize > self.position + 1
    }

    /// Whether the element has attributes or children.
    pub(super) fn has_parts(self) -> bool {
        self.has_children() || !self.node().attributes.range().is_empty()
    }

    /// The element's text, unless it holds elements or is nil.
    pub(super) fn value(self) -> Option<&'t str> {
        let is_prose = self.position == 0 && self.tree.mixture == Mixture::Prose;
        let text = self.tree.text(self.node().text);
        ((is_prose || !self.has_children()) && !(self.node().is_nil && text.is_empty()))
            .then_some(text)
    }

    pub(super) fn has_text(self) -> bool {
        self.value().is_some_and(|text| !text.trim_ascii().is_empty())
    }

    /// The element's children with their names. A name keeps its prefix only to differ from a sibling's.
    fn named_children(self) -> impl Iterator<Item = (Cow<'t, str>, Self)> {
        let shared = self.shared_names();
        self.children().map(move |child| match child.name() {
            (_, name) if shared.contains(&name) => (child.full_name().into(), child),
            (_, name) => (name, child),
        })
    }

    /// The names that the element's children have with more than one prefix.
    fn shared_names(self) -> HashSet<Cow<'t, str>> {
        let mut prefixes = self.children().map(|child| child.name().0);
        if prefixes.next().is_none_or(|first| prefixes.all(|prefix| prefix == first)) {
            return HashSet::new();
        }
        let (mut prefixes, names) = (HashMap::new(), self.children().map(Self::name));
        let shared = names
            .filter(|(prefix, name)| prefixes.entry(name.clone()).or_insert(*prefix) != prefix);
        shared.map(|(_, name)| name).collect()
    }

    /// Adds the full names, anywhere in the element, that only a prefix tells from a sibling's.
    pub(super) fn find_ambiguous(self, found: &mut HashSet<String>) {
        let shared = self.shared_names();
        for child in self.children() {
            found.extend(shared.contains(&child.name().1).then(|| child.full_name()));
            child.find_ambiguous(found);
        }
    }

    /// The value at a path such as `name/narrative[2]/@lang`; JSON if that holds elements.
    pub(super) fn at(self, path: &str) -> Option<Cow<'t, str>> {
        let mut element = self;
        for step in path.split('/') {
            if step.starts_with('@') {
                return element
                    .attributes()
                    .find(|(name, _)| *name == step)
                    .map(|(_, value)| value.into());
            }
            let (name, number) =
                step.strip_suffix(']').and_then(|it| it.split_once('[')).unwrap_or((step, "1"));
            let mut named = element.named_children().filter(|(own, child)| {
                let (prefix, local) = child.name();
                own == name || name.strip_prefix(prefix) == Some(&local)
            });
            element = named.nth(number.parse::<usize>().ok()?.checked_sub(1)?)?.1;
        }
        if !element.has_children() {
            return element.value().map(Cow::Borrowed);
        }
        let mut json = Vec::new();
        element.write_json(&mut json);
        String::from_utf8(json).ok().map(Cow::Owned)
    }

    /// Writes the element's text, or an object with its attributes, its `#text` and an array for each
    /// name of its children.
    pub(super) fn write_json(self, out: &mut Vec<u8>) {
        serde_json::to_writer(out, &self).expect("texts are JSON");
    }
}

/// A member of an element's JSON object.
#[derive(Serialize)]
#[serde(untagged)]
enum Member<'t> {
    Text(&'t str),
    Children(Vec<Element<'t>>),
}

impl Serialize for Element<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !self.has_parts() {
            return self.value().serialize(serializer);
        }
        let text = self.value().filter(|text| !text.is_empty()).map(|text| ("#text", text));
        let texts =
            self.attributes().chain(text).map(|(name, text)| (name.into(), Member::Text(text)));
        let mut object: BTreeMap<Cow<'_, str>, _> = texts.collect();
        for (name, child) in self.named_children() {
            if let Member::Children(list) =
                object.entry(name).or_insert(Member::Children(Vec::new()))
            {
                list.push(child);
            }
        }
        object.serialize(serializer)
    }
}
