//! One record in a file's notation.

use std::ops::Range;

use batch_core::{
    Error, Result,
    schema::{ColumnType, Field},
};

use super::{Notation, placed::Placed, spool};
use crate::{
    Cell, Encode,
    format::{DOCUMENT_NULL, csv::write_cell, xml::name as xml_name},
    value::quoted,
};

/// Why a format cannot hold a value; it follows the value in a sentence.
pub(super) type Objection = &'static str;

/// Writes records one after another. A record may give its values in any order.
pub(super) struct Line<'a> {
    notation: &'a Notation,
    columns: &'a [String],
    slots: Vec<Slot>,
    /// The columns' positions in the order in which they are written.
    order: Vec<usize>,
    opening: Vec<u8>,
    ending: Vec<u8>,
    /// What stands for a delimited row of NULLs, which would otherwise be taken for an empty row.
    row_of_nulls: Option<Vec<u8>>,
    /// The values of the current record as they came, each with its lead.
    written: Vec<(usize, Range<usize>)>,
}

#[derive(Default)]
struct Slot {
    /// What comes before its value, and what stands for NULL.
    lead: Vec<u8>,
    null: Vec<u8>,
    /// Its element, in XML.
    tag: String,
    /// Its place, in fixed width.
    placed: Placed,
    is_document: bool,
}

impl<'a> Line<'a> {
    /// `fields` has the columns' types, if those are known.
    pub(super) fn new(
        notation: &'a Notation,
        columns: &'a [String],
        fields: &[Field],
    ) -> Result<Self> {
        let slot = |(at, column): (usize, &String)| {
            let is_document = fields.get(at).is_some_and(|field| field.kind == ColumnType::Json);
            let mut slot = Slot { is_document, ..Slot::default() };
            match notation {
                Notation::Delimited { delimiter, null } => {
                    (slot.lead, slot.null) =
                        (vec![*delimiter; usize::from(at > 0)], null.as_bytes().into());
                }
                Notation::JsonLines | Notation::Json(_) => {
                    let lead =
                        format!("{}{}:", if at == 0 { "" } else { "," }, serde_json::json!(column));
                    (slot.lead, slot.null) = (lead.into(), b"null".into());
                }
                Notation::Xml { .. } => {
                    slot.tag = xml_name::encode(column);
                }
                Notation::Xlsx { .. } | Notation::Parquet => slot.null = spool::NULL.into(),
                Notation::Fixed(_) => {}
            }
            slot
        };
        let mut slots: Vec<_> = columns.iter().enumerate().map(slot).collect();
        let mut order: Vec<_> = (0..columns.len()).collect();
        let (opening, ending) = match notation {
            Notation::Delimited { .. } => (Vec::new(), b"\n".into()),
            Notation::JsonLines => (b"{".into(), b"}\n".into()),
            Notation::Json(_) => ([notation.separator(), b"\n{"].concat(), b"}".into()),
            Notation::Xml { record, .. } => {
                (format!("<{record}>").into(), format!("</{record}>\n").into())
            }
            Notation::Xlsx { .. } | Notation::Parquet => (Vec::new(), spool::END_OF_ROW.into()),
            Notation::Fixed(layout) => {
                let (places, rest) = Placed::all(layout, columns, !fields.is_empty())?;
                order = places.iter().map(|(column, ..)| *column).collect();
                for (column, lead, placed) in places {
                    slots[column] =
                        Slot { lead: lead.into(), null: placed.blank(), placed, ..Slot::default() };
                }
                (Vec::new(), format!("{rest}\n").into())
            }
        };
        let row_of_nulls = row_of_nulls(notation, fields, columns.len());
        Ok(Self {
            notation,
            columns,
            slots,
            order,
            opening,
            ending,
            row_of_nulls,
            written: Vec::new(),
        })
    }

    /// A value that the format cannot hold makes it a bad record, of which nothing is written.
    pub(super) fn write(&mut self, record: &impl Encode, out: &mut Vec<u8>) -> Result<()> {
        let Self { notation, columns, slots, written, .. } = self;
        let (before, mut refusal) = (out.len(), None);
        written.clear();
        push_few(&self.opening, out);
        if matches!(notation, Notation::JsonLines | Notation::Json(_))
            && let Some(members) = record.write_json_members(out)
        {
            push_few(&self.ending, out);
            return members.inspect_err(|_| out.truncate(before));
        }
        let first = out.len();
        let encoded = record.encode(
            columns,
            #[inline(always)]
            |at, cell| {
                let (start, slot) = (out.len(), &slots[at]);
                push_few(&slot.lead, out);
                if cell.is_null() {
                    push_few(&slot.null, out);
                } else if let Err(objection) = slot.write(notation, &cell, out) {
                    let value = quoted(&cell.to_string());
                    refusal = Some(format!("column {}: {value} {objection}", columns[at]));
                }
                written.push((at, start - first..out.len() - first));
            },
        );
        if let Some(error) = encoded.err().or(refusal.map(Error::bad_record)) {
            out.truncate(before);
            return Err(error);
        }
        if !self.written.iter().map(|(at, _)| at).eq(&self.order) {
            let values = out.split_off(first);
            self.arrange(&values, out);
        }
        if out.len() - first < self.slots.len()
            && let Some(row) = &self.row_of_nulls
        {
            out.splice(first.., row.iter().copied());
        }
        if matches!(self.notation, Notation::Fixed(_))
            && out[first..].iter().chain(&self.ending).all(|byte| b" \x1a\n".contains(byte))
        {
            out.truncate(before);
            return Err(Error::bad_record("its line would be blank, which a load passes over"));
        }
        push_few(&self.ending, out);
        Ok(())
    }

    /// Writes the values again in the columns' order, with NULL for those that did not come.
    fn arrange(&self, values: &[u8], out: &mut Vec<u8>) {
        let mut spans = vec![None; self.slots.len()];
        self.written.iter().for_each(|(at, span)| spans[*at] = Some(span.clone()));
        for &at in &self.order {
            match spans[at].take() {
                Some(span) => out.extend_from_slice(&values[span]),
                None => out.extend(self.slots[at].lead.iter().chain(&self.slots[at].null)),
            }
        }
    }
}

/// Has `""` in the first column in which that cannot be empty text. If all may hold text, it has
/// `""` after the last column, where a reader takes it for no field.
fn row_of_nulls(notation: &Notation, fields: &[Field], width: usize) -> Option<Vec<u8>> {
    use ColumnType::{Boolean, Date, Decimal, Float, Instant, Integer, Timestamp};
    let Notation::Delimited { delimiter, .. } = notation else { return None };
    let typed = fields.iter().position(|field| {
        matches!(
            field.kind,
            Boolean
                | Integer { .. }
                | Decimal { .. }
                | Float { .. }
                | Date
                | Timestamp { .. }
                | Instant { .. }
        )
    });
    let at = typed.unwrap_or(width);
    let mut row = vec![*delimiter; at.max(width.saturating_sub(1))];
    row.splice(at..at, *b"\"\"");
    Some(row)
}

/// Most separators are a byte or none, which a call to copy memory would take longer over.
#[inline(always)]
fn push_few(bytes: &[u8], out: &mut Vec<u8>) {
    match bytes {
        [] => {}
        [byte] => out.push(*byte),
        _ => out.extend_from_slice(bytes),
    }
}

impl Slot {
    #[inline(always)]
    fn write(
        &self,
        notation: &Notation,
        cell: &Cell<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), Objection> {
        match notation {
            Notation::Delimited { delimiter, null } => write_cell(cell, *delimiter, null, out),
            Notation::JsonLines | Notation::Json(_) => match cell {
                Cell::Text(text) if self.is_document && text.trim_ascii() == "null" => {
                    out.extend_from_slice(DOCUMENT_NULL.as_bytes());
                }
                _ => write_json(cell, self.is_document, out),
            },
            Notation::Xml { .. } => write_xml(cell, &self.tag, out)?,
            Notation::Fixed(_) => self.placed.write(cell, out)?,
            Notation::Xlsx { .. } | Notation::Parquet => {
                #[cfg(feature = "xlsx")]
                if matches!(notation, Notation::Xlsx { .. }) {
                    crate::format::xlsx::check_cell(cell)?;
                }
                spool::push_cell(cell, out);
            }
        }
        Ok(())
    }
}

/// Numbers keep every digit. What JSON has no type for is a string.
pub(crate) fn write_json(cell: &Cell<'_>, is_document: bool, out: &mut Vec<u8>) {
    let mut string =
        |text: &str| serde_json::to_writer(&mut *out, text).expect("writing to memory cannot fail");
    match cell {
        // A line end in a document is never inside a string, so it means no more than a space.
        Cell::Text(text) if is_document => {
            out.extend(text.bytes().map(|byte| if b"\r\n".contains(&byte) { b' ' } else { byte }))
        }
        Cell::Text(text) => string(text),
        Cell::Null => out.extend_from_slice(b"null"),
        Cell::Float(float) if !float.is_finite() => string(&cell.to_string()),
        Cell::Boolean(_)
        | Cell::Integer(_)
        | Cell::Decimal(_)
        | Cell::LongDecimal(_)
        | Cell::Float(_) => cell.write_text(out),
        Cell::Bytes(_) | Cell::Date(_) | Cell::Timestamp(_) | Cell::Instant(_) => {
            string(&iso(cell))
        }
    }
}

fn iso(cell: &Cell<'_>) -> String {
    cell.to_string().replacen(' ', "T", 1)
}

fn write_xml(cell: &Cell<'_>, tag: &str, out: &mut Vec<u8>) -> Result<(), Objection> {
    ["<", tag, ">"].iter().for_each(|piece| out.extend_from_slice(piece.as_bytes()));
    match cell {
        Cell::Text(text) => {
            for letter in text.chars() {
                match letter {
                    '&' => out.extend_from_slice(b"&amp;"),
                    '<' => out.extend_from_slice(b"&lt;"),
                    '>' => out.extend_from_slice(b"&gt;"),
                    '\r' => out.extend_from_slice(b"&#13;"),
                    '\t' | '\n' | ' '..='\x7f' => out.push(letter as u8),
                    ..' ' | '\u{fffe}' | '\u{ffff}' => {
                        return Err("has a character that XML cannot hold");
                    }
                    _ => out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes()),
                }
            }
        }
        Cell::Timestamp(_) | Cell::Instant(_) => out.extend_from_slice(iso(cell).as_bytes()),
        _ => cell.write_text(out),
    }
    ["</", tag, ">"].iter().for_each(|piece| out.extend_from_slice(piece.as_bytes()));
    Ok(())
}
