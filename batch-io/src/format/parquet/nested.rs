//! Lists, maps and structs as JSON.
//!
//! They are put together from their leaves here, since the library's rows drop a timestamp's zone
//! and some of its digits.

use std::ops::Range;

use parquet::{
    basic::{ConvertedType, Repetition},
    column::reader::ColumnReader,
    errors::ParquetError,
    schema::types::Type,
};

use super::{column::Column, meaning::Meaning};
use crate::{Cell, format::json::write_json};

/// A field, or a part of one.
pub(super) struct Node {
    /// Its leaves, counted from the field's first.
    leaves: Range<usize>,
    /// Below this definition level it is NULL.
    defined: i16,
    content: Content,
}

enum Content {
    Value,
    Members(Vec<(String, Node)>),
    /// Each item but the first has the repetition level `repeated`. Those of a map have two members.
    Items {
        item: Box<Node>,
        repeated: i16,
        is_map: bool,
    },
}

/// The definition and repetition levels of a place in the schema.
#[derive(Clone, Copy, Default)]
struct Levels {
    defined: i16,
    repeated: i16,
}

impl Levels {
    fn of_items(self) -> Self {
        Self { defined: self.defined + 1, repeated: self.repeated + 1 }
    }
}

fn is_repeated(field: &Type) -> bool {
    field.get_basic_info().repetition() == Repetition::REPEATED
}

impl Node {
    pub(super) fn of(field: &Type) -> Self {
        Self::field(field, Levels::default(), 0)
    }

    fn field(field: &Type, outer: Levels, first: usize) -> Self {
        match field.get_basic_info().repetition() {
            Repetition::REQUIRED => Self::content(field, outer, first),
            Repetition::OPTIONAL => {
                Self::content(field, Levels { defined: outer.defined + 1, ..outer }, first)
            }
            Repetition::REPEATED => {
                Self::items(Self::content(field, outer.of_items(), first), outer, false)
            }
        }
    }

    fn items(item: Self, own: Levels, is_map: bool) -> Self {
        let (leaves, repeated) = (item.leaves.clone(), own.of_items().repeated);
        let content = Content::Items { item: Box::new(item), repeated, is_map };
        Self { leaves, defined: own.defined, content }
    }

    /// What a field is where it is present.
    fn content(field: &Type, own: Levels, first: usize) -> Self {
        use ConvertedType::{LIST, MAP, MAP_KEY_VALUE};
        let defined = own.defined;
        if field.is_primitive() {
            return Self { leaves: first..first + 1, defined, content: Content::Value };
        }
        match (field.get_basic_info().converted_type(), field.get_fields()) {
            (kind @ (LIST | MAP | MAP_KEY_VALUE), [entry]) if is_repeated(entry) => {
                // Old writers left out the level between a list and its items.
                let is_item = entry.name() == "array" || entry.name().ends_with("_tuple");
                let parts = if entry.is_group() { entry.get_fields() } else { &[] };
                let item = match parts {
                    [only] if !is_item && !is_repeated(only) => {
                        Self::field(only, own.of_items(), first)
                    }
                    _ => Self::content(entry, own.of_items(), first),
                };
                Self::items(item, own, kind != LIST && parts.len() == 2)
            }
            (_, fields) => {
                let mut next = first;
                let members = fields.iter().map(|field| {
                    let member = Self::field(field, own, next);
                    next = member.leaves.end;
                    (field.name().to_owned(), member)
                });
                let content = Content::Members(members.collect());
                Self { leaves: first..next, defined, content }
            }
        }
    }

    /// The field's values in the next rows.
    pub(super) fn documents(
        &self,
        readers: &mut [(ColumnReader, Meaning)],
        rows: usize,
    ) -> Result<Vec<Cell<'static>>, ParquetError> {
        let leaf = |(reader, meaning): &mut (ColumnReader, Meaning)| {
            let mut repetitions = Vec::new();
            let column = Column::read(reader, *meaning, rows, Some(&mut repetitions))?;
            Ok(Leaf { column, repetitions, at: 0, is_document: *meaning == Meaning::Json })
        };
        let mut leaves = readers.iter_mut().map(leaf).collect::<Result<Vec<_>, ParquetError>>()?;
        let document = |_| {
            let mut json = Vec::new();
            self.write(&mut leaves, &mut json)?;
            let json = String::from_utf8(json).ok()?;
            Some(if json == "null" { Cell::Null } else { Cell::Text(json.into()) })
        };
        let documents: Option<_> = (0..rows).map(document).collect();
        documents.ok_or_else(|| ParquetError::General("a nested value is not of its type".into()))
    }

    fn write(&self, leaves: &mut [Leaf], out: &mut Vec<u8>) -> Option<()> {
        let first = self.leaves.start;
        let level = leaves[self.leaves.clone()].first().map_or(-1, |it| it.column.level(it.at));
        let mut write_without_values = |json: &[u8]| {
            leaves[self.leaves.clone()].iter_mut().for_each(|leaf| leaf.at += 1);
            out.extend_from_slice(json);
        };
        match &self.content {
            _ if level < self.defined => write_without_values(b"null"),
            Content::Items { is_map, .. } if level == self.defined => {
                write_without_values(if *is_map { b"{}" } else { b"[]" });
            }
            Content::Value => {
                let Leaf { column, at, is_document, .. } = &mut leaves[first];
                *at += 1;
                column.take_value(false, |cell| write_json(cell, *is_document, out))?;
            }
            Content::Members(members) => {
                for (at, (name, member)) in members.iter().enumerate() {
                    out.push(if at == 0 { b'{' } else { b',' });
                    write_json(&Cell::text(name), false, out);
                    out.push(b':');
                    member.write(leaves, out)?;
                }
                out.push(b'}');
            }
            Content::Items { item, repeated, is_map } => {
                out.push(if *is_map { b'{' } else { b'[' });
                loop {
                    match &item.content {
                        Content::Members(entry) if *is_map => {
                            entry[0].1.write_as_name(leaves, out)?;
                            entry[1].1.write(leaves, out)?;
                        }
                        _ => item.write(leaves, out)?,
                    }
                    if leaves[first].repetitions.get(leaves[first].at) != Some(repeated) {
                        break;
                    }
                    out.push(b',');
                }
                out.push(if *is_map { b'}' } else { b']' });
            }
        }
        Some(())
    }

    /// A map's key, which JSON needs to be a string.
    fn write_as_name(&self, leaves: &mut [Leaf], out: &mut Vec<u8>) -> Option<()> {
        let start = out.len();
        self.write(leaves, out)?;
        if out.get(start) != Some(&b'"') {
            let key = String::from_utf8(out.split_off(start)).ok()?;
            write_json(&Cell::text(&key), false, out);
        }
        out.push(b':');
        Some(())
    }
}

/// One leaf's part of a batch of rows.
struct Leaf {
    column: Column,
    repetitions: Vec<i16>,
    /// The next of its levels.
    at: usize,
    is_document: bool,
}
