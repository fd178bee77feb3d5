//! Finding the records of an XML document without holding it.

use std::io::{BufReader, Read};

use batch_core::{Error, Result, Setting};
use quick_xml::{
    Reader,
    errors::IllFormedError::UnclosedReference,
    events::{BytesStart, Event},
};

use super::{MAX_DEPTH, ancestors::Ancestors, discovery::FieldDiscovery, dtd::AttributeDefaults};
use crate::format::{
    MAX_RECORD_BYTES, count_lines,
    relay::{Observer, relay_records},
    render::{END, RenderTask, RenderedRecords, Rendering, Version},
    too_long,
    xml::name as xml_name,
};

/// An element that has not ended yet.
#[derive(Default)]
struct Open {
    name: String,
    /// The element's start and end tags, if it may be around the first record.
    tags: [String; 2],
    last_child: String,
    /// Whether the records should be directly in it.
    is_holder: bool,
}

struct Walker<'a> {
    task: &'a RenderTask<'a>,
    extract: RenderedRecords<'a>,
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
    let names = steps.filter_map(|step| step.rsplit(':').next());
    let mut walker = Walker {
        task,
        extract: RenderedRecords::new(task)?,
        path: names.filter(|name| !name.is_empty()).collect(),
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
        defaults: (task.origin.version > Version::First).then(AttributeDefaults::default),
        listed_fields: Vec::new(),
        has_unlike_children: false,
        repeated: None,
    };
    let mut discovery = FieldDiscovery::new(task.request);
    relay_records(
        |observe| walker.find_records(text, observe),
        |record, line| discovery.observe(record, line),
    )?;
    walker.check(&discovery)?;
    let [opening, closing] = walker.envelope;
    let envelope = [format!("{opening}\n"), "\n".to_owned(), format!("\n{closing}\n")];
    let layout = discovery.layout(task.request, &walker.listed_fields);
    let (parent_names, late) = (walker.ancestors.parent_names, walker.ancestors.late.finish()?);
    Ok(Rendering { parent_names, late, ..walker.extract.finish(envelope, layout)? })
}

impl Walker<'_> {
    fn find_records(&mut self, text: &mut dyn Read, observe: Observer<'_>) -> Result<()> {
        let mut reader = Reader::from_reader(BufReader::with_capacity(128 << 10, text).take(0));
        let mut buffer = Vec::new();
        loop {
            buffer.clear();
            reader.get_mut().set_limit(MAX_RECORD_BYTES as u64);
            let event = reader.read_event_into(&mut buffer);
            if reader.get_ref().limit() == 0 || self.raw.len() > MAX_RECORD_BYTES {
                return Err(too_long(self.raw_line)
                    .with_hint(format!("say where the records are with {}", Setting::RecordPath)));
            }
            let ended = match event {
                Ok(Event::Eof) if self.open.is_empty() && self.has_root => return Ok(()),
                Ok(Event::Eof) => return Err(self.cut_off()),
                Ok(event) => self.take(&event)?,
                Err(error) => return Err(self.explain(error, &buffer, reader.get_mut())),
            };
            if ended {
                if self.raw.contains(char::from(END)) {
                    return Err(self.ill_formed("it has a control character"));
                }
                observe(&self.raw, self.raw_line)?;
                self.extract.push(&self.raw, self.raw_line)?;
            }
        }
    }

    /// Words the parser's error, given the bytes of its last event and those that follow.
    fn explain(&self, error: quick_xml::Error, event: &[u8], rest: &mut impl Read) -> Error {
        use quick_xml::Error::{Encoding, IllFormed, Io, Syntax};
        let line = self.line();
        let mut is_at_end = || matches!(rest.read(&mut [0]), Ok(0));
        match error {
            Encoding(_) => {
                let valid = event.utf8_chunks().next().map_or("", |chunk| chunk.valid());
                self.task.decoding.is_not_valid(line + count_lines(valid.as_bytes()))
            }
            Io(error) => Error::failed(format!("cannot read it past line {line}: {error}")),
            Syntax(_) | IllFormed(UnclosedReference) if is_at_end() => self.cut_off(),
            error => self.ill_formed(error),
        }
    }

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
                let line = self.raw_line;
                let hint = "write the defaults out first, as `xmllint --dtdattr --dropdtd` does";
                *defaults = AttributeDefaults::parse(doctype).map_err(|cause| {
                    let message = format!("line {line}: its DTD cannot be read: {cause}");
                    Error::failed(message).with_hint(hint)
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
            let bindings =
                tag.attributes().flatten().filter(|it| it.key.as_namespace_binding().is_some());
            start.clear_attributes().extend_attributes(bindings);
        }
        [format!("<{}>", &*start), format!("</{}>", tag.name().as_ref())]
    }

    fn start(&mut self, tag: &BytesStart<'_>) -> Result<()> {
        let (name, depth) = (tag.local_name(), self.open.len());
        let name: &str = name.as_ref();
        if depth >= MAX_DEPTH {
            let message = format!("line {}: elements are more than {MAX_DEPTH} deep", self.line());
            return Err(Error::failed(message));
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
        self.open.push(Open { name: name.to_owned(), tags, ..Open::default() });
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
        let option = Setting::RecordPath;
        let example =
            proposal.map_or(String::new(), |path| format!(", such as {}", option.to(path)));
        Err(Error::invalid(cause).with_hint(format!("name the records with {option}{example}")))
    }

    fn cut_off(&self) -> Error {
        crate::format::cut_off(self.line(), self.records, "XML")
    }

    fn ill_formed(&self, cause: impl std::fmt::Display) -> Error {
        Error::failed(format!("line {} is not well-formed XML: {cause}", self.line()))
    }
}
