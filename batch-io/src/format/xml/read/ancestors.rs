//! The values that records take from the elements around them.

use batch_core::{Error, Result};
use quick_xml::{escape::escape, events::Event};

use super::{
    Part, name_of, resolve_prefixes,
    tree::{Element, Tree},
    walk,
};
use crate::format::{
    CHANGED,
    ancestry::{Inherited, LateValue, LateValues, MOST_NAMES, ParentFieldNames},
    render::RenderTask,
    xml::name as xml_name,
};

/// The most that is kept of an element's text apart from its records.
const MAX_CONTENT_BYTES: usize = 1 << 20;
/// Up to this size, the children after an element's first record are kept though no field needs them, so
/// that their names can be offered.
const SAMPLE_BYTES: usize = 64 << 10;

pub(super) struct Ancestors<'a> {
    asked: Vec<Inherited<'a>>,
    /// The open elements that are no part of a record.
    open: Vec<Ancestor>,
    pub(super) late: LateValues,
    pub(super) parent_names: ParentFieldNames,
}

#[derive(Default)]
struct Ancestor {
    /// With its prefix.
    name: String,
    /// The element's start tag, and those of its children that hold no record.
    content: String,
    is_cut: bool,
    first_record: Option<FirstRecord>,
    /// Once it has a record, what it has at the path of each field that is asked.
    values: Vec<Option<String>>,
    /// The fields whose paths lead into a child behind its first record.
    late_fields: Vec<usize>,
    /// What the records directly in it inherit.
    attributes: Option<String>,
}

#[derive(Clone, Copy)]
struct FirstRecord {
    number: u64,
    /// How far above that record the ancestor is.
    level: usize,
}

impl Ancestor {
    fn add(&mut self, text: &str) {
        self.is_cut |= self.content.len() + text.len() > MAX_CONTENT_BYTES;
        self.content.push_str(if self.is_cut { "" } else { text });
    }

    /// Adds a whole child that holds no record.
    fn add_child(&mut self, child: &Self, asked: &[Inherited<'_>]) {
        let is_late = self.first_record.is_some();
        let names = [Some(&*child.name), child.name.rsplit(':').next()];
        let mut is_needed = !is_late;
        for (at, field) in asked.iter().enumerate().filter(|_| is_late) {
            if self.values[at].is_none() && names.contains(&field.path.split(['/', '[']).next()) {
                is_needed = true;
                self.late_fields.extend((!self.late_fields.contains(&at)).then_some(at));
            }
        }
        if is_needed || (!child.is_cut && self.content.len() + child.content.len() < SAMPLE_BYTES) {
            self.is_cut |= child.is_cut;
            self.add(&child.content);
        }
    }

    /// What has been kept of it, as a whole element.
    fn xml(&self) -> String {
        format!("{}</{}>", self.content, self.name)
    }

    /// The value of `field` in `element`, which is what has been kept of it. Fails if there is none,
    /// but the part that could not be kept or read may have one.
    fn value(
        &self,
        element: &Result<Tree<'_>, &'static str>,
        field: &Inherited<'_>,
        line: u64,
    ) -> Result<Option<String>> {
        let problem = match element.as_ref().map(|tree| tree.root().at(field.path)) {
            Ok(Some(value)) => return Ok(Some(value.into())),
            _ if self.is_cut => "it has more than 1 MB besides its records",
            Ok(None) => return Ok(None),
            Err(problem) => problem,
        };
        let (name, ancestor) = (field.name, &self.name);
        Err(Error::failed(format!("line {line}: {name} cannot be read from {ancestor}: {problem}")))
    }
}

impl<'a> Ancestors<'a> {
    pub(super) fn new(task: &RenderTask<'a>) -> Result<Self> {
        Ok(Self {
            asked: Inherited::all(&task.origin.inherited),
            open: Vec::new(),
            late: LateValues::new(task.cx, task.late)?,
            parent_names: ParentFieldNames::default(),
        })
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
        if let Some(ancestor @ Ancestor { first_record: None, .. }) = self.open.last_mut() {
            ancestor.add(text);
        }
        if matches!(event, Event::End(_) | Event::Empty(_))
            && let Some(ended) = self.open.pop()
        {
            match (ended.first_record, self.open.last_mut()) {
                (Some(first), _) => self.leave(&ended, first, line)?,
                (None, Some(parent)) => parent.add_child(&ended, &self.asked),
                (None, None) => {}
            }
        }
        Ok(())
    }

    /// Keeps the late values of an ancestor of records that has ended.
    fn leave(&mut self, ended: &Ancestor, first: FirstRecord, line: u64) -> Result<()> {
        self.parent_names.add(first.level, || {
            Tree::parse(&ended.xml()).map_or(Vec::new(), |tree| paths_of(tree.root()))
        });
        if ended.late_fields.is_empty() {
            return Ok(());
        }
        let xml = ended.xml();
        let (element, depth) = (Tree::parse(&xml), self.open.len());
        for &field in &ended.late_fields {
            if let Some(text) = ended.value(&element, &self.asked[field], line)? {
                self.late.push(first.number, &LateValue { depth, field, text })?;
            }
        }
        Ok(())
    }

    /// The attributes to give the record that starts here, and has this number.
    pub(super) fn parent_fields(&mut self, record: u64, line: u64) -> Result<&str> {
        if self.open.last().is_some_and(|parent| parent.attributes.is_none()) {
            self.reach(record, line)?;
            let attribute = |(at, field): (usize, &Inherited<'_>)| {
                let value = self.open.iter().rev().nth(field.level - 1)?.values[at].as_deref()?;
                Some(format!(" {}=\"{}\"", xml_name::encode(field.name), as_attribute(value)))
            };
            let attributes = self.asked.iter().enumerate().filter_map(attribute).collect();
            let parent = self.open.len() - 1;
            self.open[parent].attributes = Some(attributes);
        }
        Ok(self.open.last().and_then(|parent| parent.attributes.as_deref()).unwrap_or_default())
    }

    /// Finds the values of the ancestors whose first record has this number.
    fn reach(&mut self, number: u64, line: u64) -> Result<()> {
        let unreached = self.open.iter_mut().rev().take_while(|it| it.first_record.is_none());
        for (ancestor, level) in unreached.zip(1..) {
            ancestor.first_record = Some(FirstRecord { number, level });
            if self.asked.is_empty() {
                continue;
            }
            let xml = ancestor.xml();
            let element = Tree::parse(&xml);
            for field in &self.asked {
                // A field of another level is needed only if records lie at several depths.
                let value = ancestor.value(&element, field, line);
                let value = if field.level == level { value? } else { value.ok().flatten() };
                ancestor.values.push(value);
            }
        }
        while let Some(LateValue { depth, field, text }) = self.late.take(number)? {
            let ancestor = self.open.get_mut(depth).ok_or_else(|| Error::failed(CHANGED))?;
            ancestor.values[field] = Some(text);
        }
        Ok(())
    }
}

/// The first paths at which an element has values.
fn paths_of(element: Element<'_>) -> Vec<String> {
    let mut paths = Vec::new();
    walk(element, &mut String::new(), &mut |path, part| {
        if !matches!(part, Part::Element(it) if path.is_empty() || !it.has_text()) {
            let name = name_of(&resolve_prefixes(path, |_| false));
            paths.extend((!paths.contains(&name)).then_some(name));
        }
        paths.len() < MOST_NAMES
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
