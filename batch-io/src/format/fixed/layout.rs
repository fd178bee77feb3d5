//! A layout file: a CSV table with a row for each field.

use std::{path::Path, str::FromStr};

use batch_core::{Error, Result};
use serde::{Deserialize, Serialize, Serializer};
use sha2::{Digest, Sha256};

use crate::{
    format::{MAX_RECORD_BYTES, Shape, Tokens, csv::Dialect},
    schema::names,
    storage,
};

const HEADINGS: [&str; 9] =
    ["column", "start", "length", "bytes", "end", "decimals", "record", "occurs", "position"];
const NO_UNIT: &str = "a layout needs one of length, end, bytes and position";

/// Where the fields of a line are, for each type of line. It is parsed from a CSV table with the
/// headings `column`, `start` and `length`, and others as `docs/formats.md` describes.
#[derive(Debug, Clone, PartialEq)]
pub struct RecordLayout {
    pub(crate) lines: Vec<LineType>,
    pub(crate) unit: Unit,
    pub(super) digest: String,
}

/// What a span counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unit {
    Characters,
    Bytes,
    /// The fields of a delimited line.
    Fields,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct LineType {
    pub(crate) prefix: String,
    pub(crate) occurs: Occurs,
    pub(crate) spans: Vec<Span>,
    /// How long such a line is, unless its last field takes whatever is left.
    pub(crate) width: Option<usize>,
}

/// A line's place in a record of several.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Occurs {
    First,
    #[default]
    Once,
    Many,
    Last,
}

crate::value::from_serde_names!(Occurs);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) name: String,
    /// From 0.
    pub(crate) start: usize,
    pub(crate) length: Option<usize>,
    /// How many of its digits come after a decimal point that is not written.
    pub(crate) decimals: Option<usize>,
}

impl RecordLayout {
    /// Reads a layout file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = std::fs::read_to_string(path).map_err(storage::cannot("read the layout", path));
        let text = text.map_err(|error| Error::invalid(error.to_string()))?;
        text.parse().map_err(|error: Error| error.at(path.display()))
    }

    fn add(&mut self, row: &Row<'_>, base: usize) -> Result<()> {
        let prefix = row.text("record");
        let at = self.lines.iter().position(|line| line.prefix == prefix).unwrap_or_else(|| {
            let (prefix, occurs) = (prefix.to_owned(), Occurs::default());
            self.lines.push(LineType { prefix, occurs, spans: Vec::new(), width: Some(0) });
            self.lines.len() - 1
        });
        let line = &mut self.lines[at];
        if !row.text("occurs").is_empty() {
            line.occurs = row.text("occurs").parse()?;
        }
        let name = row.text("column");
        let start = row.number("start")?.or(row.number("position")?);
        let start = start.map(|start| start.saturating_sub(base)).or(line.width);
        let start = start.ok_or_else(|| Error::invalid("the field before has no length"))?;
        let to_end = row.number("end")?.map(|end| (end + 1).saturating_sub(start + 1));
        let length = row.number("length")?.or(row.number("bytes")?).or(to_end);
        let length = if self.unit == Unit::Fields { Some(1) } else { length };
        if length == Some(0) || start > MAX_RECORD_BYTES {
            return Err(Error::invalid("the field is empty, or too far along its line"));
        }
        line.width = line.width.zip(length).map(|(width, length)| width.max(start + length));
        if line.spans.iter().any(|span| span.name == name) {
            return Err(Error::invalid(format!("{name:?} is placed twice")));
        }
        let decimals = row.number("decimals")?;
        if decimals.is_some_and(|decimals| decimals > 100) {
            return Err(Error::invalid("a field has at most 100 decimals"));
        }
        if !name.is_empty() {
            line.spans.push(Span { name: name.to_owned(), start, length, decimals });
        }
        Ok(())
    }
}

struct Row<'a> {
    headings: &'a [String],
    cells: &'a [String],
}

impl Row<'_> {
    fn text(&self, heading: &str) -> &str {
        let at = self.headings.iter().position(|known| known == heading);
        at.and_then(|at| self.cells.get(at)).map_or("", String::as_str)
    }

    fn number(&self, heading: &str) -> Result<Option<usize>> {
        let text = self.text(heading);
        let number = text.parse().ok().filter(|number| *number <= MAX_RECORD_BYTES);
        if number.is_none() && !text.is_empty() {
            return Err(Error::invalid(format!("{text:?} cannot be a field's {heading}")));
        }
        Ok(number)
    }
}

impl FromStr for RecordLayout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let table = table(text.trim_start_matches('\u{feff}'))?;
        let ((_, headings), rows) =
            table.split_first().ok_or_else(|| Error::invalid("the layout is empty"))?;
        let heading = |text: &String| match names::loose(text).as_str() {
            "name" | "field" => Ok("column".to_owned()),
            "width" => Ok("length".to_owned()),
            known if HEADINGS.contains(&known) || ["", "note"].contains(&known) => {
                Ok(known.to_owned())
            }
            _ => Err(Error::invalid(format!("a layout has no heading {text:?}")).with_hint(
                format!("its headings may be {} and \"note\"", names::listed(&HEADINGS)),
            )),
        };
        let headings = &headings.iter().map(heading).collect::<Result<Vec<_>>>()?;
        let has = |heading: &str| headings.iter().any(|known| known == heading);
        let unit = match (has("position"), has("bytes"), has("length") || has("end")) {
            (true, false, false) => Unit::Fields,
            (false, true, _) => Unit::Bytes,
            (false, false, true) => Unit::Characters,
            _ => return Err(Error::invalid(NO_UNIT)),
        };
        let is_from_zero =
            rows.iter().any(|(_, cells)| Row { headings, cells }.text("start") == "0");
        let digest = hex::encode(&Sha256::digest(text)[..8]);
        let mut layout = Self { lines: Vec::new(), unit, digest };
        for (line, cells) in rows {
            let added = layout.add(&Row { headings, cells }, usize::from(!is_from_zero));
            added.map_err(|error| error.at(format!("line {line}")))?;
        }
        let count = |occurs| layout.lines.iter().filter(|line| line.occurs == occurs).count();
        if layout.lines.iter().all(|line| line.spans.is_empty()) {
            return Err(Error::invalid("the layout names no column"));
        }
        if count(Occurs::First) == 0 && count(Occurs::Once) < layout.lines.len() {
            return Err(Error::invalid("a record of several lines needs one that occurs first"));
        }
        Ok(layout)
    }
}

/// Each row that is not blank, with its line.
fn table(mut text: &str) -> Result<Vec<(u64, Vec<String>)>> {
    let delimiter = text.bytes().find(|byte| b",;\t|".contains(byte)).unwrap_or(b',');
    let (mut rows, mut tokens, mut line) = (Vec::new(), Tokens::default(), 1);
    while !text.is_empty() {
        let split = Dialect::of(delimiter).split(text, &mut tokens);
        if let Some(cause) = split.shape.problem() {
            return Err(Error::invalid(format!("line {line}: {cause}")));
        }
        if split.shape == Shape::Record {
            rows.push((line, tokens.texts(text).map(|cell| cell.trim().to_owned()).collect()));
        }
        (text, line) = (&text[split.next..], line + split.lines);
    }
    Ok(rows)
}

/// Among a manifest's options a layout is its digest.
impl Serialize for RecordLayout {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&self.digest)
    }
}
