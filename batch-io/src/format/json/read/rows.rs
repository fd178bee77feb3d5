//! Records that are arrays. The first may be a header, as in delimited text.

use batch_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{
    scan::{self, Kind, Value},
    set_token,
};
use crate::format::{
    Header, Layout, MAX_FIELDS, Native, ReadRequest, Shape, Syntax, Tokens, guess::SampleRow,
    header,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rows {
    /// For each field, whether it is kept as JSON.
    documents: Vec<bool>,
}

impl Rows {
    pub(in crate::format) fn split(&self, record: &str, tokens: &mut Tokens) -> Shape {
        tokens.reset(self.documents.len());
        let mut at = 0;
        let items = scan::each_item(record, |value| {
            let is_document = self.documents.get(at).ok_or("it has more values than fields")?;
            at += 1;
            set_token(tokens, at - 1, record, value, *is_document)
        });
        match items {
            Err(problem) => Shape::Malformed(problem),
            Ok(()) if at < self.documents.len() => {
                Shape::Malformed("it has fewer values than fields")
            }
            Ok(()) => Shape::Record,
        }
    }
}

/// The fields' names, and what all records hold in them.
pub(super) struct RowDiscovery {
    names: Vec<String>,
    natives: Vec<Native>,
    /// The first array, if it is no record.
    pub(super) header: Option<String>,
    first_line: u64,
}

impl RowDiscovery {
    pub(super) fn new(request: ReadRequest<'_>, first: &str, line: u64) -> Result<Self> {
        let (mut cells, mut is_all_text) = (Vec::new(), true);
        let scanned = scan::each_item(first, |value| {
            let is_text = value.kind.native().text;
            is_all_text &= is_text || value.kind == Kind::Null;
            cells.push(match value.kind {
                _ if is_text => value.text(first)?.trim().to_owned(),
                Kind::Null => String::new(),
                _ => first[value.span].to_owned(),
            });
            if cells.len() > MAX_FIELDS { Err("it has too many values") } else { Ok(()) }
        });
        let scanned = scanned.and(if cells.is_empty() { Err("it is empty") } else { Ok(()) });
        scanned.map_err(|problem| {
            Error::failed(format!("line {line}: the first array cannot be read: {problem}"))
        })?;
        let rows = [SampleRow { line, cells }];
        let found = header::locate(&rows, request);
        header::judge(found, &rows, request.options)?;
        if is_header_guessed(request) && !is_all_text {
            return Err(header::may_be_a_record(line));
        }
        let names = header::names(Some(&rows[0]), found.is_some(), request)?;
        let natives = vec![Native::default(); names.len()];
        Ok(Self { names, natives, header: found.map(|_| first.to_owned()), first_line: line })
    }

    pub(super) fn observe(&mut self, record: &str) {
        let mut found = Vec::with_capacity(self.natives.len());
        let scanned = scan::each_item(record, |Value { kind, .. }| {
            found.push(kind);
            Ok(())
        });
        if scanned.is_ok() && found.len() == self.natives.len() {
            self.natives.iter_mut().zip(found).for_each(|(all, kind)| all.absorb(kind.native()));
        }
    }

    /// With `has_names_apart`, the document has a member that may be the header.
    pub(super) fn layout(self, request: ReadRequest<'_>, has_names_apart: bool) -> Result<Layout> {
        if is_header_guessed(request) && has_names_apart {
            return Err(header::may_be_a_record(self.first_line));
        }
        let as_json = request.wants_json(&self.names).into_iter();
        let documents =
            as_json.zip(&self.natives).map(|(is, native)| is.unwrap_or(native.documents));
        let syntax = Syntax::JsonRows(Rows { documents: documents.collect() });
        let header = self.header.filter(|_| request.options.header == Header::Detect);
        let notes = header.iter().map(|_| "the first array is the header".to_owned()).collect();
        Ok(Layout { natives: self.natives, header, notes, ..Layout::new(syntax, self.names) })
    }
}

fn is_header_guessed(request: ReadRequest<'_>) -> bool {
    request.options.header == Header::Detect && request.options.fields.is_empty()
}
