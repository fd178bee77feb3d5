//! The values that records take from the elements around them.

use std::collections::BTreeSet;

use batch_core::{Error, Result};
use quick_xml::{escape::escape, events::Event};

use super::{Part, name_of, tree::Element, walk};
use crate::format::{
    ancestry::{Inherited, Offers, SAMPLE},
    xml_name,
};

/// The most that is kept of an element's text before its first record.
const MAX_HEAD_BYTES: usize = 1 << 20;

pub(super) struct Ancestors<'a> {
    asked: Vec<Inherited<'a>>,
    /// The open elements that are no part of a record.
    open: Vec<Ancestor>,
    pub(super) offers: Offers,
}

#[derive(Default)]
struct Ancestor {
    /// With its prefix.
    name: String,
    /// Its start tag, and its whole children before the one that leads to a record.
    head: String,
    is_cut: bool,
    /// How far above its first record it is, once it has one.
    level: Option<usize>,
    /// From then on, what it has at the path of each field that is asked.
    values: Vec<Option<String>>,
    /// The fields whose values came after that record, which lay at another depth than theirs.
    missed: BTreeSet<usize>,
    /// What the records directly in it inherit.
    attributes: Option<String>,
}

impl Ancestor {
    fn add(&mut self, text: &str) {
        if self.level.is_none() {
            self.is_cut |= self.head.len() + text.len() > MAX_HEAD_BYTES;
            self.head.push_str(if self.is_cut { "" } else { text });
        }
    }
}

impl<'a> Ancestors<'a> {
    pub(super) fn new(names: &'a [String]) -> Self {
        Self { asked: Inherited::all(names), open: Vec::new(), offers: Offers::default() }
    }

    pub(super) fn are_asked(&self) -> bool {
        !self.asked.is_empty()
    }

    /// Takes in an event outside the records, which is spelt `text`.
    pub(super) fn pass(&mut self, event: &Event<'_>, text: &str, line: u64) -> Result<()> {
        if let Event::Start(tag) | Event::Empty(tag) = event {
            let name: &str = tag.name().into_inner();
            self.open.push(Ancestor { name: name.to_owned(), ..Ancestor::default() });
        }
        self.open.last_mut().into_iter().for_each(|own| own.add(text));
        if matches!(event, Event::End(_) | Event::Empty(_))
            && let Some(child) = self.open.pop().filter(|child| child.level.is_none())
            && let Some(parent) = self.open.last_mut()
        {
            parent.is_cut |= child.is_cut;
            parent.add(&child.head);
            for (at, field) in self.asked.iter().enumerate().filter(|_| parent.level.is_some()) {
                let step = field.path.split(['/', '[']).next();
                if [Some(&*child.name), child.name.rsplit(':').next()].contains(&step) {
                    if parent.level == Some(field.level) {
                        return Err(field.comes_late(line));
                    }
                    parent.missed.insert(at);
                }
            }
        }
        Ok(())
    }

    /// The attributes to give a record that starts here.
    pub(super) fn bequest(&mut self, line: u64) -> Result<&str> {
        if self.open.last().is_some_and(|parent| parent.attributes.is_none()) {
            self.read_heads(line)?;
            let holder = |field: &Inherited<'_>| self.open.iter().rev().nth(field.level - 1);
            for (at, field) in self.asked.iter().enumerate() {
                if holder(field).is_some_and(|own| own.missed.contains(&at)) {
                    return Err(field.comes_late(line));
                }
            }
            let attribute = |(at, field): (usize, &Inherited<'_>)| {
                let value = holder(field)?.values[at].as_deref()?;
                Some(format!(" {}=\"{}\"", xml_name::encode(field.name), as_attribute(value)))
            };
            let attributes = self.asked.iter().enumerate().filter_map(attribute).collect();
            let parent = self.open.len() - 1;
            self.open[parent].attributes = Some(attributes);
        }
        Ok(self.open.last().and_then(|parent| parent.attributes.as_deref()).unwrap_or_default())
    }

    /// Of the ancestors whose first record this is.
    fn read_heads(&mut self, line: u64) -> Result<()> {
        let ancestors = self.open.iter_mut().rev().zip(1..);
        for (own, level) in ancestors.take_while(|(own, _)| own.level.is_none()) {
            own.level = Some(level);
            let mut head = std::mem::take(&mut own.head);
            head.extend(["</", &own.name, ">"]);
            self.offers.add(level, || Element::parse(&head).map_or(Vec::new(), |it| paths_of(&it)));
            if self.asked.is_empty() {
                continue;
            }
            let element = Element::parse(&head);
            for field in &self.asked {
                let value = element.as_ref().ok().and_then(|element| element.at(field.path));
                let fault = match &element {
                    _ if value.is_some() || field.level != level => None,
                    _ if own.is_cut => Some("it has more than 1 MB before its first record"),
                    element => element.as_ref().err().copied(),
                };
                if let Some(fault) = fault {
                    let (name, ancestor) = (field.name, &own.name);
                    return Err(Error::failed(format!(
                        "line {line}: {name} cannot be read from {ancestor}: {fault}"
                    )));
                }
                own.values.push(value.map(String::from));
            }
        }
        Ok(())
    }
}

/// The first paths at which an element has values.
fn paths_of(element: &Element<'_>) -> Vec<String> {
    let mut paths = Vec::new();
    walk(element, &mut String::new(), &mut |path, part| {
        if !matches!(part, Part::Element(it) if path.is_empty() || !it.has_text()) {
            let name = name_of(&super::prefix::resolved(path, |_| false));
            paths.extend((!paths.contains(&name)).then_some(name));
        }
        paths.len() < SAMPLE
    });
    paths
}

/// A line end or a tab would be read back as a space.
fn as_attribute(value: &str) -> String {
    let mut text = String::new();
    for letter in escape(value).chars() {
        match letter {
            ..' ' => text += &format!("&#{};", u32::from(letter)),
            _ => text.push(letter),
        }
    }
    text
}
