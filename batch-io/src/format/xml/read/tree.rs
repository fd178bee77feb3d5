//! One record's elements.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    ops::Range,
};

use quick_xml::{
    Reader, XmlVersion,
    escape::resolve_xml_entity,
    events::{BytesStart, Event},
};

use super::MAX_DEPTH;
use crate::format::xml::name as xml_name;

/// How `../` is spelt in the name of an attribute that a record has inherited.
const INHERITED: &str = "_x002E_._x002F_";
const INVALID: &str = "it is not well-formed XML";
const ENTITY: &str = "it has an entity that XML itself does not define, and no other is expanded";

#[derive(Default)]
pub(super) struct Element<'a> {
    /// With its colon, or empty.
    pub(super) prefix: &'a str,
    pub(super) name: Cow<'a, str>,
    /// Each name starts with `@`, or with `../` if it is inherited.
    pub(super) attributes: Vec<(String, String)>,
    pub(super) children: Vec<Self>,
    /// The element's text. If that is mixed with elements, all of its content as XML.
    text: Cow<'a, str>,
    pub(super) mixture: Mixture,
    is_nil: bool,
    content: Range<usize>,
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

impl<'a> Element<'a> {
    pub(super) fn parse(record: &'a str) -> Result<Self, &'static str> {
        let mut reader = Reader::from_str(record);
        reader.config_mut().expand_empty_elements = true;
        let mut open: Vec<Self> = Vec::new();
        loop {
            let before = reader.buffer_position() as usize;
            let text = match reader.read_event().map_err(|_| INVALID)? {
                Event::Start(tag) if open.len() < MAX_DEPTH => {
                    let name = record.get(before + 1..before + 1 + tag.name().as_ref().len());
                    let name = name.ok_or(INVALID)?;
                    let name = name.split_at(name.len() - tag.local_name().as_ref().len());
                    open.push(Self::start(&tag, name, reader.buffer_position() as usize)?);
                    continue;
                }
                Event::End(_) => {
                    let mut element = open.pop().ok_or(INVALID)?;
                    element.content.end = before;
                    if !element.children.is_empty() && !element.text.trim_ascii().is_empty() {
                        if !open.is_empty() {
                            element.children.clear();
                        } else if element.text.contains(char::is_alphanumeric) {
                            element.mixture = Mixture::Prose;
                        } else {
                            element.mixture = Mixture::Stray;
                        }
                        element.text = record.get(element.content.clone()).ok_or(INVALID)?.into();
                    }
                    match open.last_mut() {
                        Some(parent) => parent.children.push(element),
                        None => return Ok(element),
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

    fn start(
        tag: &BytesStart<'_>,
        (prefix, name): (&'a str, &'a str),
        at: usize,
    ) -> Result<Self, &'static str> {
        let name = xml_name::decode(name);
        let mut element = Self { prefix, name, content: at..at, ..Self::default() };
        if tag.attributes_raw().is_empty() {
            return Ok(element);
        }
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|_| INVALID)?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(|_| ENTITY)?;
            match attribute.key.as_ref() {
                _ if attribute.key.as_namespace_binding().is_some() => {}
                name if name.ends_with(":nil") => element.is_nil = matches!(&*value, "true" | "1"),
                name if name.starts_with(INHERITED) => {
                    element.attributes.push((xml_name::decode(name).into(), value.into_owned()));
                }
                name => element.attributes.push((format!("@{name}"), value.into_owned())),
            }
        }
        Ok(element)
    }

    /// The element's text, unless it holds elements or is nil.
    pub(super) fn value(&self) -> Option<&str> {
        let is_text = self.children.is_empty() || self.mixture == Mixture::Prose;
        (is_text && !(self.is_nil && self.text.is_empty())).then_some(&self.text)
    }

    pub(super) fn has_text(&self) -> bool {
        self.value().is_some_and(|text| !text.trim_ascii().is_empty())
    }

    /// The element's children with their names. A name keeps its prefix only to differ from a sibling's.
    fn named_children(&self) -> impl Iterator<Item = (Cow<'_, str>, &Self)> {
        let shared = shared_names(&self.children);
        self.children.iter().map(move |child| match &shared {
            Some(shared) if shared.contains(&*child.name) => (child.full_name().into(), child),
            _ => (Cow::Borrowed(&*child.name), child),
        })
    }

    fn full_name(&self) -> String {
        [self.prefix, &self.name].concat()
    }

    /// The element's text, or an object with its attributes, its `#text` and an array for each name of
    /// its children.
    pub(super) fn to_json(&self) -> serde_json::Value {
        if self.attributes.is_empty() && self.children.is_empty() {
            return self.value().into();
        }
        let attributes =
            self.attributes.iter().map(|(name, value)| (name.clone(), value.as_str().into()));
        let mut object: serde_json::Map<_, _> = attributes.collect();
        object.extend(
            self.value().filter(|text| !text.is_empty()).map(|text| ("#text".into(), text.into())),
        );
        for (name, child) in self.named_children() {
            let list = object.entry(name).or_insert_with(|| serde_json::json!([]));
            list.as_array_mut().into_iter().for_each(|list| list.push(child.to_json()));
        }
        object.into()
    }

    /// The value at a path such as `name/narrative[2]/@lang`; JSON if that holds elements.
    pub(super) fn at(&self, path: &str) -> Option<Cow<'_, str>> {
        let mut element = self;
        for step in path.split('/') {
            if step.starts_with('@') {
                let found = element.attributes.iter().find(|(name, _)| name == step);
                return found.map(|(_, value)| value.into());
            }
            let (name, number) =
                step.strip_suffix(']').and_then(|it| it.split_once('[')).unwrap_or((step, "1"));
            let mut named = element.named_children().filter(|(own, child)| {
                own == name || name.strip_prefix(child.prefix) == Some(&child.name)
            });
            element = named.nth(number.parse::<usize>().ok()?.checked_sub(1)?)?.1;
        }
        if element.children.is_empty() {
            element.value().map(Cow::Borrowed)
        } else {
            Some(element.to_json().to_string().into())
        }
    }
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
fn shared_names<'a>(siblings: &'a [Element<'_>]) -> Option<HashSet<&'a str>> {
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
