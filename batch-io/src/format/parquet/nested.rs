//! Lists, maps and structs as JSON.

use arrow_array::{Array, builder::StringViewBuilder, cast::AsArray};
use arrow_schema::DataType;

use super::{column::Column, meaning::Meaning};
use crate::{Cell, format::json::write_json};

/// Appends the JSON of the value at an index. It gives nothing for a value that is not of its type.
type Writer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> Option<()> + 'a>;

/// The JSON of each value of a nested array, whose leaves have these meanings.
pub(super) fn documents(array: &dyn Array, leaves: &[Meaning]) -> Option<Column> {
    let write = writer(array, &mut leaves.iter())?;
    let (mut documents, mut json) = (StringViewBuilder::with_capacity(array.len()), Vec::new());
    for row in 0..array.len() {
        json.clear();
        write(row, &mut json)?;
        let json = simdutf8::basic::from_utf8(&json).ok()?;
        documents.append_option(Some(json).filter(|json| *json != "null"));
    }
    Column::new(&documents.finish(), Meaning::Json)
}

fn writer<'a>(array: &'a dyn Array, leaves: &mut std::slice::Iter<Meaning>) -> Option<Writer<'a>> {
    let write: Writer<'a> = match array.data_type() {
        DataType::Struct(fields) => {
            let members = array.as_struct().columns().iter().map(|member| writer(member, leaves));
            let members = members.collect::<Option<Vec<_>>>()?;
            Box::new(move |at, out| {
                write_each(0..members.len(), *b"{}", out, |member, out| {
                    write_json(&Cell::text(fields[member].name()), false, out);
                    out.push(b':');
                    members[member](at, out)
                })
            })
        }
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            let item = writer(list.values(), leaves)?;
            Box::new(move |at, out| write_each(items(list.offsets(), at), *b"[]", out, &item))
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let (key, value) = (writer(map.keys(), leaves)?, writer(map.values(), leaves)?);
            Box::new(move |at, out| {
                write_each(items(map.offsets(), at), *b"{}", out, |entry, out| {
                    let start = out.len();
                    key(entry, out)?;
                    // JSON needs a key to be a string.
                    if out.get(start) != Some(&b'"') {
                        let key = String::from_utf8(out.split_off(start)).ok()?;
                        write_json(&Cell::text(&key), false, out);
                    }
                    out.push(b':');
                    value(entry, out)
                })
            })
        }
        _ => {
            let meaning = *leaves.next()?;
            let (column, is_json) = (Column::new(array, meaning)?, meaning == Meaning::Json);
            return Some(Box::new(move |at, out| {
                column.cell(at).map(|cell| write_json(&cell, is_json, out))
            }));
        }
    };
    Some(Box::new(move |at, out| {
        if array.is_valid(at) {
            return write(at, out);
        }
        out.extend_from_slice(b"null");
        Some(())
    }))
}

fn items(offsets: &[i32], at: usize) -> std::ops::Range<usize> {
    offsets[at] as usize..offsets[at + 1] as usize
}

/// Writes the parts of an object or array, with commas between them and brackets around them.
fn write_each(
    parts: std::ops::Range<usize>,
    [open, close]: [u8; 2],
    out: &mut Vec<u8>,
    write: impl Fn(usize, &mut Vec<u8>) -> Option<()>,
) -> Option<()> {
    out.push(open);
    for part in parts.clone() {
        out.extend((part > parts.start).then_some(b','));
        write(part, out)?;
    }
    out.push(close);
    Some(())
}
