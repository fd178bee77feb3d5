//! Writes XML, with an element for each record and for each value that is not NULL.

use batch_core::{Result, schema::Field};

use super::name;
use crate::{
    Cell,
    format::{
        Encoder, WriteRequest, Writer,
        encoder::{Objection, Slot, ValueWriter, iso},
    },
};

struct XmlWriter {
    /// The elements around the records.
    around: Vec<String>,
    /// A record's own element.
    record: String,
}

pub(super) fn writer(request: &WriteRequest<'_>) -> Result<Box<dyn Writer>> {
    let steps = request.options.record_path.as_deref().unwrap_or_default().split('/');
    let mut around: Vec<_> = steps.filter(|step| !step.is_empty()).map(name::encode).collect();
    let record = around.pop().unwrap_or_else(|| "record".to_owned());
    around.extend(around.is_empty().then(|| "records".to_owned()));
    Ok(Box::new(XmlWriter { around, record }))
}

impl Writer for XmlWriter {
    fn name(&self) -> String {
        format!("xml, record path {}/{}", self.around.join("/"), self.record)
    }

    fn encoder(&self, columns: &[String], _fields: &[Field]) -> Result<Encoder> {
        let slots = columns.iter().map(|column| Slot {
            lead: Vec::new(),
            null: Vec::new(),
            value: ValueWriter::Xml { tag: name::encode(column) },
        });
        Ok(Encoder::new(&format!("<{}>", self.record), slots, &format!("</{}>\n", self.record)))
    }

    fn header(&self, columns: &[String]) -> Vec<u8> {
        let tags: String = self.around.iter().map(|name| format!("<{name}>\n")).collect();
        let fields = name::field_list(columns);
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{fields}\n{tags}").into()
    }

    fn footer(&self) -> String {
        self.around.iter().rev().map(|name| format!("</{name}>\n")).collect()
    }
}

pub(in crate::format) fn write_element(
    cell: &Cell<'_>,
    tag: &str,
    out: &mut Vec<u8>,
) -> Result<(), Objection> {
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
