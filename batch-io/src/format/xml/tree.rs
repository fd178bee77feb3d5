//! One record's elements.

use std::{borrow::Cow, ops::Range};

use quick_xml::{
    Reader, XmlVersion,
    escape::resolve_xml_entity,
    events::{BytesStart, Event},
};

use super::MAX_DEPTH;

const INVALID: &str = "it is not well-formed XML";
const ENTITY: &str = "it has an entity that XML itself does not define, and no other is expanded";

/// Names are without their namespace's prefix.
#[derive(Default)]
pub(super) struct Element<'a> {
    pub(super) name: Cow<'a, str>,
    /// Each name starts with `@`.
    pub(super) attributes: Vec<(String, String)>,
    pub(super) children: Vec<Self>,
    /// Its text. If that is mixed with elements, all of its content as XML.
    text: Cow<'a, str>,
    is_nil: bool,
    content: Range<usize>,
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
                    let name = &name[name.len() - tag.local_name().as_ref().len()..];
                    open.push(Self::start(&tag, name, reader.buffer_position() as usize)?);
                    continue;
                }
                Event::End(_) => {
                    let mut element = open.pop().ok_or(INVALID)?;
                    element.content.end = before;
                    if !element.children.is_empty() && !element.text.trim_ascii().is_empty() {
                        element.text = record.get(element.content.clone()).ok_or(INVALID)?.into();
                        element.children.clear();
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

    fn start(tag: &BytesStart<'_>, name: &'a str, at: usize) -> Result<Self, &'static str> {
        let name = crate::format::xml_name::decode(name);
        let mut element = Self { name, content: at..at, ..Self::default() };
        if tag.attributes_raw().is_empty() {
            return Ok(element);
        }
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|_| INVALID)?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(|_| ENTITY)?;
            match attribute.key.as_ref() {
                _ if attribute.key.as_namespace_binding().is_some() => {}
                name if name.ends_with(":nil") => element.is_nil = matches!(&*value, "true" | "1"),
                name => element.attributes.push((format!("@{name}"), value.into_owned())),
            }
        }
        Ok(element)
    }

    /// Its text, unless it holds elements or is nil.
    pub(super) fn value(&self) -> Option<&str> {
        (self.children.is_empty() && !(self.is_nil && self.text.is_empty())).then_some(&self.text)
    }

    /// Its text alone, or an object with its attributes, its `#text` and an array for each name of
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
        for child in &self.children {
            let list = object.entry(&*child.name).or_insert_with(|| serde_json::json!([]));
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
            let mut named = element.children.iter().filter(|child| child.name == name);
            element = named.nth(number.parse::<usize>().ok()?.checked_sub(1)?)?;
        }
        if element.children.is_empty() {
            element.value().map(Cow::Borrowed)
        } else {
            Some(element.to_json().to_string().into())
        }
    }
}
