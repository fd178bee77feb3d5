//! Finding the records of an XML document without holding it.

use std::io::{BufReader, Read};

use batch_core::{Error, Result, Setting};
use quick_xml::{
    Reader,
    errors::IllFormedError,
    events::{BytesStart, Event},
};

use super::{MAX_DEPTH, ancestors::Ancestors, discovery::FieldDiscovery, dtd::AttributeDefaults};
use crate::format::{
    Format, Layout, MAX_RECORD_BYTES, count_lines,
    relay::{Observer, relay_records},
    render::{END, RenderTask, RenderedRecords, Rendering, Version},
    too_long,
    xml::name as xml_name,
};

/// An element that has not ended yet.
struct Open {
    name: String,
    /// The element's start and end tags, if it may be around the first record.
    tags: [String; 2],
    last_child: String,
    /// Whether the records should be directly in it.
    is_holder: bool,
}

struct Walker<'a> {
    /// The names that a record's path ends in. With none, the records are the root's children.
    path: Vec<&'a str>,
    open: Vec<Open>,
    /// The depth of the record at hand.
    record: Option<usize>,
    /// All of that record so far, or else the last piece of the document.
    raw: String,
    /// The line on which `raw` starts.
    raw_line: u64,
    records: u64,
    /// The elements around the first record, or else the deepest that could be.
    envelope: [String; 2],
    has_root: bool,
    root_has_content: bool,
    /// Whether the elements that should hold the records have anything else, if there are any.
    holders_have_content: Option<bool>,
    ancestors: Ancestors<'a>,
    /// The DTD's default attributes, unless the manifest's version ignores them.
    defaults: Option<AttributeDefaults>,
    /// The fields that the document lists, if we wrote it.
    listed_fields: Vec<String>,
    has_unlike_children: bool,
    /// The shallowest element that follows one of its own name.
    repeated: Option<Vec<String>>,
}

pub(in crate::format) fn render(task: &RenderTask<'_>, text: &mut dyn Read) -> Result<Rendering> {
    let steps = task.request.options.record_path.as_deref().unwrap_or_default().split('/');
    let mut walker = Walker {
        path: steps
            .filter_map(|step| step.rsplit(':').next())
            .filter(|it| !it.is_empty())
            .collect(),
        open: Vec::new(),
        record: None,
        raw: String::new(),
        raw_line: 1,
        records: 0,
        envelope: Default::default(),
        has_root: false,
        root_has_content: false,
        holders_have_content: None,
        ancestors: Ancestors::new(task)?,
        defaults: (task.version > Version::First).then(AttributeDefaults::default),
        listed_fields: Vec::new(),
        has_unlike_children: false,
        repeated: None,
    };
    let (mut extract, mut discovery) =
        (RenderedRecords::new(task.cx)?, FieldDiscovery::new(task.request));
    relay_records(
        |observe| find_records(task, text, &mut walker, &mut extract, observe),
        |record, line| discovery.observe(record, line),
    )?;
    walker.check(&discovery)?;
    let [opening, closing] = walker.envelope;
    let opening = format!("{}{opening}\n", task.decoding.mark_for_utf8());
    let envelope = [opening, "\n".to_owned(), format!("\n{closing}\n")];
    let (origin, preamble) = (Some(task.origin(Format::Xml, envelope)), extract.preamble());
    let layout = discovery.layout(task.request, &walker.listed_fields).map(|layout| Layout {
        origin,
        preamble,
        ..layout
    });
    let (parent_names, late) = (walker.ancestors.parent_names, walker.ancestors.late.finish()?);
    Ok(Rendering { text: extract.text.finish()?, layout, parent_names, late })
}

fn find_records(
    task: &RenderTask<'_>,
    text: &mut dyn Read,
    walker: &mut Walker<'_>,
    extract: &mut RenderedRecords<'_>,
    observe: Observer<'_>,
) -> Result<()> {
    let mut reader = Reader::from_reader(BufReader::with_capacity(128 << 10, text).take(0));
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        reader.get_mut().set_limit(MAX_RECORD_BYTES as u64);
        let event = reader.read_event_into(&mut buffer);
        if reader.get_ref().limit() == 0 || walker.raw.len() > MAX_RECORD_BYTES {
            return Err(too_long(walker.raw_line)
                .with_hint(format!("say where the records are with {}", Setting::RecordPath)));
        }
        let ended = match event {
            Ok(Event::Eof) if walker.open.is_empty() && walker.has_root => return Ok(()),
            Ok(Event::Eof) => return Err(walker.cut_off()),
            Ok(event) => walker.take(&event)?,
            Err(quick_xml::Error::Encoding(_)) => {
                let valid = buffer.utf8_chunks().next().map_or("", |chunk| chunk.valid());
                return Err(task
                    .decoding
                    .is_not_valid(walker.line() + count_lines(valid.as_bytes())));
            }
            Err(quick_xml::Error::Io(error)) => {
                return Err(Error::failed(format!(
                    "cannot read it past line {}: {error}",
                    walker.line()
                )));
            }
            Err(
                quick_xml::Error::Syntax(_)
                | quick_xml::Error::IllFormed(IllFormedError::UnclosedReference),
            ) if matches!(reader.get_mut().read(&mut [0]), Ok(0)) => {
                return Err(walker.cut_off());
            }
            Err(error) => return Err(walker.ill_formed(error)),
        };
        if ended {
            if walker.raw.contains(char::from(END)) {
                return Err(walker.ill_formed("it has a control character"));
            }
            observe(&walker.raw, walker.raw_line)?;
            extract.push(&walker.raw, walker.raw_line)?;
        }
    }
}

impl Walker<'_> {
    fn line(&self) -> u64 {
        self.raw_line + count_lines(self.raw.as_bytes())
    }

    /// Says whether this event ends a record.
    fn take(&mut self, event: &Event<'_>) -> Result<bool> {
        if self.record.is_none() {
            self.raw_line = self.line();
            self.raw.clear();
        }
        let (before, after) = match event {
            Event::Start(_) => ("<", ">"),
            Event::End(_) => ("</", ">"),
            Event::Empty(_) => ("<", "/>"),
            Event::CData(_) => ("<![CDATA[", "]]>"),
            Event::Comment(_) => ("<!--", "-->"),
            Event::Decl(_) | Event::PI(_) => ("<?", "?>"),
            Event::DocType(_) => ("<!DOCTYPE ", ">"),
            Event::GeneralRef(_) => ("&", ";"),
            Event::Text(_) | Event::Eof => ("", ""),
        };
        let is_stray = matches!(event, Event::Text(_)) && self.open.is_empty();
        if is_stray && !event.trim_ascii().is_empty() {
            return Err(self.ill_formed("it has text outside its root"));
        }
        self.raw.extend([before, event]);
        match (event, &mut self.defaults) {
            (Event::Start(tag) | Event::Empty(tag), Some(defaults)) => {
                defaults.append_missing(tag, &mut self.raw);
            }
            (Event::DocType(doctype), Some(defaults)) => {
                *defaults = AttributeDefaults::parse(doctype).map_err(|cause| {
                    Error::failed(format!(
                        "line {}: its DTD cannot be read: {cause}",
                        self.raw_line
                    ))
                    .with_hint(
                        "write the defaults out first, as `xmllint --dtdattr --dropdtd` does",
                    )
                })?;
            }
            (Event::PI(instruction), _) if !self.has_root => {
                self.listed_fields.extend(xml_name::listed_fields(instruction));
            }
            _ => {}
        }
        self.raw.push_str(after);
        if self.records == 0 {
            self.notice_content(event);
        }
        if let Event::Start(tag) | Event::Empty(tag) = event {
            self.start(tag)?;
        }
        if self.record.is_none() {
            self.ancestors.pass(event, &self.raw, self.raw_line)?;
        }
        if !matches!(event, Event::End(_) | Event::Empty(_)) {
            return Ok(false);
        }
        self.open.pop();
        let ended = self.record.take_if(|depth| *depth == self.open.len()).is_some();
        self.records += u64::from(ended);
        Ok(ended)
    }

    fn notice_content(&mut self, event: &Event<'_>) {
        let is_content = match event {
            Event::Start(_) | Event::Empty(_) | Event::GeneralRef(_) => true,
            Event::Text(_) | Event::CData(_) => !event.trim_ascii().is_empty(),
            _ => false,
        };
        if let Some(parent) = self.open.last().filter(|_| is_content) {
            self.root_has_content = true;
            if parent.is_holder {
                self.holders_have_content = Some(true);
            }
        }
    }

    /// The tags that go around rejects. Those bring what they inherit, so the tags must not.
    fn envelope_tags(&self, tag: &BytesStart<'_>) -> [String; 2] {
        let mut start = tag.borrow();
        if self.ancestors.are_asked() {
            let attributes = tag.attributes().flatten();
            start.clear_attributes();
            start
                .extend_attributes(attributes.filter(|it| it.key.as_namespace_binding().is_some()));
        }
        [format!("<{}>", &*start), format!("</{}>", tag.name().as_ref())]
    }

    fn start(&mut self, tag: &BytesStart<'_>) -> Result<()> {
        let (name, depth) = (tag.local_name(), self.open.len());
        let name: &str = name.as_ref();
        if depth >= MAX_DEPTH {
            return Err(Error::failed(format!(
                "line {}: elements are more than {MAX_DEPTH} deep",
                self.line()
            )));
        }
        self.has_root = true;
        let is_repeat = self.open.last_mut().and_then(|parent| {
            let is_repeat = (!parent.last_child.is_empty()).then(|| parent.last_child == name);
            name.clone_into(&mut parent.last_child);
            is_repeat
        });
        let tags = match (self.records, self.record) {
            (0, None) => self.envelope_tags(tag),
            _ => Default::default(),
        };
        self.open.push(Open {
            name: name.to_owned(),
            tags,
            last_child: String::new(),
            is_holder: false,
        });
        let names = || self.open.iter().map(|open| open.name.as_str());
        match is_repeat {
            Some(false) => self.has_unlike_children |= depth == 1,
            Some(true) if self.repeated.as_ref().is_none_or(|known| known.len() > depth + 1) => {
                self.repeated = Some(names().map(str::to_owned).collect());
            }
            _ => {}
        }
        let ends_in = |path: &[&str]| {
            path.len() <= depth + 1
                && names().rev().zip(path.iter().rev()).all(|(name, step)| name == *step)
        };
        let is_record = if self.path.is_empty() { depth == 1 } else { ends_in(&self.path) };
        let is_holder = self.path.len() > 1 && ends_in(&self.path[..self.path.len() - 1]);
        if self.record.is_none() && is_record {
            if self.records == 0 {
                let around = self.open[..depth].iter();
                self.envelope = [
                    around.clone().map(|open| open.tags[0].as_str()).collect(),
                    around.rev().map(|open| open.tags[1].as_str()).collect(),
                ];
            }
            self.record = Some(depth);
            let inherited = self.ancestors.parent_fields(self.records, self.raw_line)?;
            if !inherited.is_empty() {
                self.raw.insert_str("<".len() + tag.name().as_ref().len(), inherited);
            }
        } else if is_holder {
            self.open[depth].is_holder = true;
            self.holders_have_content.get_or_insert(false);
        }
        Ok(())
    }

    fn check(&self, discovery: &FieldDiscovery<'_>) -> Result<()> {
        let repeated = self.repeated.as_ref().map(|names| names.join("/"));
        let lacks_records =
            self.records == 0 && self.holders_have_content.unwrap_or(self.root_has_content);
        let (cause, proposal) = match discovery.repeated_in_sole_record() {
            _ if lacks_records && self.path.is_empty() => {
                return Err(Error::invalid("its root has only text, and no records")
                    .with_hint("it may be an error page; fetch the file again"));
            }
            _ if lacks_records => {
                (format!("there is no element at {}", self.path.join("/")), repeated)
            }
            _ if !self.path.is_empty() => return Ok(()),
            inner if inner.is_some() || self.has_unlike_children => {
                ("it is not clear which elements are the records".to_owned(), inner.or(repeated))
            }
            _ => return Ok(()),
        };
        let example = proposal
            .map(|path| format!(", such as {}", Setting::RecordPath.to(path)))
            .unwrap_or_default();
        Err(Error::invalid(cause)
            .with_hint(format!("name the records with {}{example}", Setting::RecordPath)))
    }

    fn cut_off(&self) -> Error {
        crate::format::cut_off(self.line(), self.records, "XML")
    }

    fn ill_formed(&self, cause: impl std::fmt::Display) -> Error {
        Error::failed(format!("line {} is not well-formed XML: {cause}", self.line()))
    }
}
