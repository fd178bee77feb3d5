//! The header, as the options give it or as it is guessed, and the messages for a guess in doubt.

use batch_core::{Error, Result, Setting};

use super::{
    FormatOptions, Header, ReadRequest,
    guess::{self, Doubt, Grounds, Proposal, SampleRow},
};
use crate::{schema::names::are_alike, value::quoted};

/// The header among a file's first rows, unless it has none.
pub(super) fn locate(rows: &[SampleRow], request: ReadRequest<'_>) -> Option<Proposal> {
    let options = request.options;
    let first = |grounds| Proposal { row: 0, grounds, doubt: None };
    let repeats_fields = |row: &SampleRow| are_alike(&row.cells[..row.extent()], &options.fields);
    match options.header {
        Header::Detect if options.fields.is_empty() => {
            let columns: Vec<_> = request.columns().cloned().collect();
            Some(guess::propose(rows, &request.requirements.key, &columns))
        }
        Header::Detect => rows.first().is_some_and(repeats_fields).then(|| first(Grounds::Names)),
        Header::Line(_) => Some(first(Grounds::Position)),
        Header::None => None,
    }
}

/// The fields' names, given the header or else the first record.
pub(super) fn names(
    row: Option<&SampleRow>,
    is_header: bool,
    request: ReadRequest<'_>,
) -> Result<Vec<String>> {
    let given = &request.options.fields;
    match row {
        Some(row) if is_header && given.is_empty() => {
            Ok(row.cells.iter().map(|cell| cell.trim().to_owned()).collect())
        }
        Some(row) if is_header && row.extent() > given.len() => {
            let (named, found) = (given.len(), row.extent());
            Err(Error::invalid(format!("{named} fields are named, but the header has {found}")))
        }
        _ if !given.is_empty() => Ok(given.clone()),
        Some(row) if row.cells.len() != request.columns().count() => {
            Ok((1..=row.cells.len()).map(|number| format!("column_{number}")).collect())
        }
        _ => Ok(request.columns().cloned().collect()),
    }
}

/// Refuses a header that is in doubt, and gives a note on one that is not the first row.
pub(super) fn judge(
    found: Option<Proposal>,
    rows: &[SampleRow],
    options: &FormatOptions,
) -> Result<Option<String>> {
    let at = found.map_or(0, |found| found.row);
    let Some(row) = rows.get(at) else { return Ok(None) };
    let (line, no_header) = (row.line, Setting::NoHeader);
    let either = |first: &SampleRow, second: u64| {
        let (text, line) = (shown(first), first.line);
        let message = format!(
            "line {line} could be the header, a record or a title above a header on line {second}: {text}"
        );
        let [here, below] = [line, second].map(|line| Setting::HeaderLine.to(line));
        Error::failed(message).with_hint(format!(
            "give {here} if it is the header, or {no_header} if it is a record; \
             {below} leaves out all lines above line {second}"
        ))
    };
    if found.is_none() && options.header == Header::Detect && !row.has_values() {
        let message =
            format!("the fields are named, but line {line} could be a header or a record");
        let hint =
            format!("add {no_header}, or {} to replace its names", Setting::HeaderLine.to(line));
        return Err(Error::invalid(message).with_hint(hint));
    }
    match found.and_then(|found| found.doubt) {
        Some(Doubt::Record) => {
            let error = may_be_a_record(line);
            let elsewhere = if at == 0 { "" } else { ", or the header's own line" };
            let hint = format!("{}{elsewhere}", error.hint().unwrap_or_default());
            Err(Error::failed(format!("{error}: {}", shown(row))).with_hint(hint))
        }
        Some(Doubt::Above(above)) => Err(either(&rows[above], line)),
        Some(Doubt::Title) => Err(either(row, rows[at + 1].line)),
        None => Ok((at > 0)
            .then(|| format!("the header is on line {line}; the lines above it are not records"))),
    }
}

pub(super) fn may_be_a_record(line: u64) -> Error {
    Error::failed(format!("line {line} looks like a record, not a header")).with_hint(format!(
        "give {}, and perhaps names with {}; or {} if it is the header",
        Setting::NoHeader,
        Setting::Fields,
        Setting::HeaderLine.to(line)
    ))
}

/// A row's cells, for a message.
pub(super) fn shown(row: &SampleRow) -> String {
    quoted(&row.cells[..row.extent()].join(","))
}
