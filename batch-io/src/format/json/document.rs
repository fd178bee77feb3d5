//! Finding the records of a JSON document without holding it.

use std::io::{BufRead, BufReader, Read};

use batch_core::{Error, Result};

use super::{census::Census, rows::RowCensus, scan};
use crate::format::{
    Format, Layout, MAX_RECORD_BYTES, Origin, Syntax, as_text, json_envelope, json_steps,
    relay::{Observer, relay_records},
    render::{END, Extract, Rendering, Task, unreadable},
    too_long,
};
use crate::source::Content;

/// Members in which documents keep the names for records that are arrays.
const NAME_HOLDERS: [&str; 6] = ["columns", "fields", "header", "headers", "column_names", "meta"];

struct Walker<'a> {
    task: &'a Task<'a>,
    text: BufReader<&'a mut dyn Read>,
    place: Place,
    /// The value that was last taken.
    value: Vec<u8>,
    extract: Extract<'a>,
    census: Observer<'a>,
    /// In place of `census`, if the first record is an array.
    rows: Option<RowCensus>,
    records: u64,
    is_path_found: bool,
    /// The first few members that the path passed by.
    passed: Vec<String>,
}

struct Place {
    line: u64,
    last: u8,
}

impl Place {
    #[inline(always)]
    fn pass(&mut self, byte: u8) {
        self.line += u64::from(byte == b'\r' || (byte == b'\n' && self.last != b'\r'));
        self.last = byte;
    }
}

/// What a whole document has given.
struct Walked {
    text: Content,
    preamble: String,
    envelope: [String; 3],
    rows: Option<RowCensus>,
}

pub(in crate::format) fn render(task: &Task<'_>, text: &mut dyn Read) -> Result<Rendering> {
    let mut census = Census::new(task.options, task.wants);
    let Walked { text, preamble, envelope, rows } = relay_records(
        |observe| walk(task, text, observe),
        |record, line| census.observe(record, line),
    )?;
    let origin = Some(Origin { format: Format::Json, envelope });
    let layout = match rows {
        Some(rows) => Ok(rows.layout(task)),
        None => census.layout(Syntax::Json),
    };
    Ok(Rendering { text, layout: layout.map(|layout| Layout { origin, preamble, ..layout }) })
}

fn walk(task: &Task<'_>, text: &mut dyn Read, census: Observer<'_>) -> Result<Walked> {
    let named = task.options.record_path.as_deref();
    let path: Vec<_> = json_steps(named.unwrap_or_default()).collect();
    let mut walker = Walker {
        task,
        text: BufReader::with_capacity(128 << 10, text),
        place: Place { line: 1, last: 0 },
        value: Vec::new(),
        extract: Extract::new(task.cx)?,
        census,
        rows: None,
        records: 0,
        is_path_found: false,
        passed: Vec::new(),
    };
    let first = walker.peek()?.ok_or_else(|| Error::failed("it is empty"))?;
    while let Some(next) = walker.peek()? {
        if !matches!(next, b'[' | b'{') {
            return Err(walker.expected("an array or an object"));
        }
        walker.descend(&path)?;
    }
    if !walker.is_path_found && !walker.passed.is_empty() {
        let passed: Vec<_> = walker.passed.iter().map(String::as_str).collect();
        return Err(Error::invalid(format!("there is nothing at {}", path.join("."))).with_hint(
            format!("--record-path could go on with {}", crate::names::listed(&passed)),
        ));
    }
    if let (None, b'{', 1) = (named, first, walker.records)
        && let Some(path) = array_of_records(&String::from_utf8_lossy(&walker.value), 4)
    {
        return Err(Error::invalid("it is one object, with an array that may hold the records")
            .with_hint(format!(
                "give --record-path {path}, or --record-path . to load the object"
            )));
    }
    let mut envelope = json_envelope(&path);
    envelope[0].insert_str(0, task.decoding.mark_for_utf8());
    if let Some(header) = walker.rows.as_ref().and_then(|rows| rows.header.as_ref()) {
        envelope[0] += &format!("{header}{}", envelope[1]);
    }
    let preamble = walker.extract.preamble();
    Ok(Walked { text: walker.extract.finish()?, preamble, envelope, rows: walker.rows })
}

fn array_of_records(object: &str, depth: u8) -> Option<String> {
    let mut found: Option<(usize, String)> = None;
    let _ = scan::each_member(object, |name, value| {
        let inner = &object[value.span];
        let path = match inner.strip_prefix('[') {
            Some(items) => items.trim_start().starts_with(['{', '[']).then(|| name.to_owned()),
            None if depth > 0 => {
                array_of_records(inner, depth - 1).map(|rest| format!("{name}.{rest}"))
            }
            None => None,
        };
        found = found.take().max(path.map(|path| (inner.len(), path)));
        Ok(())
    });
    found.map(|(_, path)| path)
}

impl Walker<'_> {
    /// An array on the way is entered, so that the path is followed in each of its objects.
    fn descend(&mut self, path: &[&str]) -> Result<()> {
        self.is_path_found |= path.is_empty();
        match self.peek()? {
            Some(b'[') => self.each(b']', |walker| walker.enter(path)),
            Some(b'n') => self.take(false),
            _ => self.enter(path),
        }
    }

    fn enter(&mut self, path: &[&str]) -> Result<()> {
        let Some((step, rest)) = path.split_first() else { return self.record() };
        if self.peek()? != Some(b'{') {
            return self.take(false);
        }
        self.each(b'}', |walker| {
            walker.take(true)?;
            let name: String =
                serde_json::from_slice(&walker.value).map_err(|_| walker.expected("a name"))?;
            if !walker.passes(b':')? {
                return Err(walker.expected("a colon"));
            }
            if name == *step {
                return walker.descend(rest);
            }
            if walker.passed.len() < 20 && !walker.passed.contains(&name) {
                walker.passed.push(name);
            }
            walker.take(false)
        })
    }

    fn record(&mut self) -> Result<()> {
        self.peek()?;
        let line = self.place.line;
        self.take(true)?;
        let record = as_text(&self.value, line, self.task.decoding)?;
        self.records += 1;
        if self.records == 1 && record.starts_with('[') {
            let has_names_apart = self.passed.iter().any(|name| NAME_HOLDERS.contains(&&**name));
            let rows = RowCensus::new(self.task, record, line, has_names_apart)?;
            if self.rows.insert(rows).header.is_some() {
                return Ok(());
            }
        }
        match &mut self.rows {
            Some(rows) => rows.observe(record),
            None => (self.census)(record, line)?,
        }
        self.extract.push(record, line)
    }

    /// Goes through the array or object that starts here.
    fn each(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.text.consume(1);
        self.place.pass(b'[');
        while !self.passes(close)? {
            item(self)?;
            if self.peek()? != Some(close) && !self.passes(b',')? {
                return Err(self.expected("a comma or a closing bracket"));
            }
        }
        Ok(())
    }

    fn passes(&mut self, mark: u8) -> Result<bool> {
        let is_next = self.peek()?.ok_or_else(|| self.cut_off())? == mark;
        if is_next {
            self.text.consume(1);
            self.place.pass(mark);
        }
        Ok(is_next)
    }

    /// The next byte that is no space.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            match self.text.fill_buf().map_err(unreadable)?.first().copied() {
                Some(space @ (b' ' | b'\t' | b'\n' | b'\r')) => self.place.pass(space),
                other => return Ok(other),
            }
            self.text.consume(1);
        }
    }

    /// Passes one value by its brackets and quotes alone, and keeps its text if `keep`.
    fn take(&mut self, keep: bool) -> Result<()> {
        if matches!(self.peek()?, Some(b',' | b':' | b']' | b'}')) {
            return Err(self.expected("a value"));
        }
        let (start, mut depth, mut in_string, mut is_escaped) =
            (self.place.line, 0_u64, false, false);
        self.value.clear();
        loop {
            let bytes = self.text.fill_buf().map_err(unreadable)?;
            if bytes.is_empty() {
                return Err(self.cut_off());
            }
            let mut end = None;
            for (at, &byte) in bytes.iter().enumerate() {
                match byte {
                    END | b'\n' | b'\r' if in_string || byte == END => {
                        return Err(self.expected("a closing quote, or an escape"));
                    }
                    _ if is_escaped => is_escaped = false,
                    b'\\' => is_escaped = in_string,
                    b'"' => in_string = !in_string,
                    _ if in_string => continue,
                    b'[' | b'{' => depth += 1,
                    b']' | b'}' | b',' | b' ' | b'\t' | b'\n' | b'\r' if depth == 0 => {
                        end = Some(at);
                        break;
                    }
                    b']' | b'}' => depth -= 1,
                    _ => {}
                }
                self.place.pass(byte);
                if depth == 0 && !in_string && matches!(byte, b'"' | b']' | b'}') {
                    end = Some(at + 1);
                    break;
                }
            }
            let length = end.unwrap_or(bytes.len());
            self.value.extend_from_slice(if keep { &bytes[..length] } else { &[] });
            self.text.consume(length);
            if self.value.len() > MAX_RECORD_BYTES {
                return Err(
                    too_long(start).with_hint("say where the records are with --record-path")
                );
            }
            if end.is_some() {
                return Ok(());
            }
        }
    }

    fn cut_off(&self) -> Error {
        crate::format::cut_off(self.place.line, self.records, "JSON")
    }

    fn expected(&self, what: &str) -> Error {
        Error::failed(format!(
            "line {} is not valid JSON: {what} should come next",
            self.place.line
        ))
    }
}
