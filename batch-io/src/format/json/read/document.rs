//! Finding the records of a JSON document without holding it.

use std::io::{BufRead, BufReader, Read};

use batch_core::{Error, Result, Setting};
use serde::de::IgnoredAny;

use super::{
    ancestors::Ancestors,
    discovery::FieldDiscovery,
    lone::{self, NAME_HOLDERS},
    rows::RowDiscovery,
};
use crate::{
    format::{
        MAX_RECORD_BYTES, Syntax,
        ancestry::MOST_NAMES,
        applicability::check_json_objects,
        as_text,
        json::path,
        relay::{Observer, relay_records},
        render::{END, RenderTask, RenderedRecords, Rendering, unreadable},
        too_long,
    },
    schema::names::listed,
};

struct Walker<'a> {
    task: &'a RenderTask<'a>,
    text: BufReader<&'a mut dyn Read>,
    lines: LineCounter,
    /// The value that was last taken.
    value: Vec<u8>,
    extract: RenderedRecords<'a>,
    /// Finds the fields in place of the observer, if the first record is an array.
    rows: Option<RowDiscovery>,
    records: u64,
    is_path_found: bool,
    /// The first few members that the path passed by.
    passed: Vec<String>,
    /// Whether the path passed by a member such as `columns`, which may name the values of arrays.
    has_names_apart: bool,
    ancestors: Ancestors<'a>,
    /// Why the first record is not to be loaded, should it be the only one.
    if_alone: Option<Error>,
}

struct LineCounter {
    line: u64,
    last: u8,
}

impl LineCounter {
    #[inline(always)]
    fn pass(&mut self, byte: u8) {
        self.line += u64::from(byte == b'\r' || (byte == b'\n' && self.last != b'\r'));
        self.last = byte;
    }
}

pub(in crate::format) fn render(task: &RenderTask<'_>, text: &mut dyn Read) -> Result<Rendering> {
    let request = task.request;
    let named = request.options.record_path.as_deref();
    let path: Vec<_> = path::record_steps(named.unwrap_or_default()).collect();
    let mut walker = Walker {
        task,
        text: BufReader::with_capacity(128 << 10, text),
        lines: LineCounter { line: 1, last: 0 },
        value: Vec::new(),
        extract: RenderedRecords::new(task)?,
        rows: None,
        records: 0,
        is_path_found: false,
        passed: Vec::new(),
        has_names_apart: false,
        ancestors: Ancestors::new(task)?,
        if_alone: None,
    };
    let mut discovery = FieldDiscovery::new(request);
    relay_records(
        |observe| walker.find_records(&path, observe),
        |record, line| discovery.observe(record, line),
    )?;
    let (mut envelope, mut parent_names) = (path::envelope(&path), walker.ancestors.parent_names);
    let layout = match walker.rows {
        Some(rows) => {
            if let Some(header) = &rows.header {
                envelope[0] += &format!("{header}{}", envelope[1]);
            }
            // An array has no place for what it would inherit.
            parent_names = Default::default();
            rows.layout(request, walker.has_names_apart)
        }
        None if walker.records == 0 => discovery.layout(request, Syntax::Json),
        None => check_json_objects(request.options).and(discovery.layout(request, Syntax::Json)),
    };
    let late = walker.ancestors.late.finish()?;
    Ok(Rendering { parent_names, late, ..walker.extract.finish(envelope, layout)? })
}

impl Walker<'_> {
    fn find_records(&mut self, path: &[&str], observe: Observer<'_>) -> Result<()> {
        self.peek()?.ok_or_else(|| Error::failed("it is empty"))?;
        while let Some(next) = self.peek()? {
            if !matches!(next, b'[' | b'{') {
                return Err(self.expected("an array or an object"));
            }
            self.descend(path, observe)?;
        }
        if !self.is_path_found && !self.passed.is_empty() {
            let hint = format!("{} could go on with {}", Setting::RecordPath, listed(&self.passed));
            let path = path.join(".");
            return Err(Error::invalid(format!("there is nothing at {path}")).with_hint(hint));
        }
        self.if_alone.take().filter(|_| self.records == 1).map_or(Ok(()), Err)
    }

    /// An array on the way is entered, so that the path is followed in each of its objects, unless
    /// the path names one of its items.
    fn descend(&mut self, path: &[&str], observe: Observer<'_>) -> Result<()> {
        self.is_path_found |= path.is_empty();
        match (self.peek()?, path.first().and_then(|step| path::index(step))) {
            (Some(b'['), Some(index)) => self.enter_item(index.into(), &path[1..], observe),
            (Some(b'['), None) => self.each(b']', |walker| walker.enter(path, observe)),
            (Some(b'n'), _) => self.take(false),
            _ if path.is_empty() && self.records == 0 => {
                self.record(observe)?;
                let object = String::from_utf8_lossy(&self.value);
                self.if_alone = lone::refusal(self.task.request, &object);
                Ok(())
            }
            _ => self.enter(path, observe),
        }
    }

    fn enter_item(&mut self, index: u64, rest: &[&str], observe: Observer<'_>) -> Result<()> {
        let mut count = 0;
        self.each(b']', |walker| {
            count += 1;
            if count == index + 1 {
                return walker.descend(rest, observe);
            }
            walker.pass_by(&format!("[{}]", count - 1));
            walker.take(false)
        })
    }

    fn enter(&mut self, path: &[&str], observe: Observer<'_>) -> Result<()> {
        let Some((step, rest)) = path.split_first() else { return self.record(observe) };
        if self.peek()? != Some(b'{') {
            return self.take(false);
        }
        let level = 1 + rest.iter().filter(|step| path::index(step).is_none()).count();
        let (records_before, mut offered) = (self.records, Vec::new());
        self.each(b'}', |walker| {
            walker.take(true)?;
            let name: String =
                serde_json::from_slice(&walker.value).map_err(|_| walker.expected("a name"))?;
            if !walker.passes(b':')? {
                return Err(walker.expected("a colon"));
            }
            if name == *step {
                return walker.descend(rest, observe);
            }
            walker.pass_by(&name);
            if walker.ancestors.need(level, &name) {
                let first_record = (walker.records > records_before).then_some(records_before);
                return walker.keep(level, &name, first_record);
            }
            if offered.len() < MOST_NAMES && !matches!(walker.peek()?, Some(b'[' | b'{')) {
                offered.push(name);
            }
            walker.take(false)
        })?;
        self.ancestors.leave(level);
        if self.records > records_before {
            self.ancestors.parent_names.add(level, || offered);
        }
        Ok(())
    }

    fn pass_by(&mut self, step: &str) {
        self.has_names_apart |= NAME_HOLDERS.contains(&step);
        if self.passed.len() < 20 && !self.passed.iter().any(|known| known == step) {
            self.passed.push(step.to_owned());
        }
    }

    /// Takes the value of a member that the records of its object need.
    fn keep(&mut self, level: usize, member: &str, first_record: Option<u64>) -> Result<()> {
        let line = self.lines.line;
        self.take(true)?;
        let json = as_text(&self.value, line, self.task.decoding)?;
        serde_json::from_str::<IgnoredAny>(json).map_err(|_| self.expected("a valid value"))?;
        self.ancestors.keep(level, member, json, first_record)
    }

    fn record(&mut self, observe: Observer<'_>) -> Result<()> {
        self.peek()?;
        let line = self.lines.line;
        self.take(true)?;
        let record = as_text(&self.value, line, self.task.decoding)?;
        self.ancestors.reach(self.records)?;
        self.records += 1;
        if self.records == 1 && record.starts_with('[') {
            let rows = RowDiscovery::new(self.task.request, record, line)?;
            if self.rows.insert(rows).header.is_some() {
                return Ok(());
            }
        }
        if self.records == 2
            && self.rows.is_none()
            && self.task.request.options.record_path.is_none()
            && record.strip_prefix('[').is_some_and(|items| items.trim_start().starts_with('{'))
        {
            let [inner, each] = ["[1]", "."].map(|path| Setting::RecordPath.to(path));
            return Err(Error::invalid("its second item is an array that may hold the records")
                .with_hint(format!("give {inner}, or {each} to take each item for one")));
        }
        let whole = self.ancestors.add_parent_fields(record);
        let record = whole.as_deref().unwrap_or(record);
        match &mut self.rows {
            Some(rows) => rows.observe(record),
            None => observe(record, line)?,
        }
        self.extract.push(record, line)
    }

    /// Goes through the array or object that starts here.
    fn each(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.text.consume(1);
        self.lines.pass(b'[');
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
            self.lines.pass(mark);
        }
        Ok(is_next)
    }

    /// The next byte that is no space.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            match self.text.fill_buf().map_err(unreadable)?.first().copied() {
                Some(space @ (b' ' | b'\t' | b'\n' | b'\r')) => self.lines.pass(space),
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
            (self.lines.line, 0_u64, false, false);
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
                self.lines.pass(byte);
                if depth == 0 && !in_string && matches!(byte, b'"' | b']' | b'}') {
                    end = Some(at + 1);
                    break;
                }
            }
            let length = end.unwrap_or(bytes.len());
            self.value.extend_from_slice(if keep { &bytes[..length] } else { &[] });
            self.text.consume(length);
            if self.value.len() > MAX_RECORD_BYTES {
                return Err(too_long(start)
                    .with_hint(format!("say where the records are with {}", Setting::RecordPath)));
            }
            if end.is_some() {
                return Ok(());
            }
        }
    }

    fn cut_off(&self) -> Error {
        crate::format::cut_off(self.lines.line, self.records, "JSON")
    }

    fn expected(&self, what: &str) -> Error {
        let line = self.lines.line;
        Error::failed(format!("line {line} is not valid JSON: {what} should come next"))
    }
}
