//! Fields such as `../name`, which a record of a document takes from what is around it.
//!
//! Their values are written into each record's text as it is rendered. So a record still stands
//! alone when it is sorted, stored as a reject or replayed.

use std::collections::BTreeMap;

use batch_core::{Context, Error, Result, Setting};
use serde::{Deserialize, Serialize};

use super::ReadRequest;
use crate::{
    schema::names::{UP, listed, same, without_column},
    spill::{Merge, Sorted, Sorter},
};

/// The most names that are kept of one ancestor.
pub(super) const MOST_NAMES: usize = 500;
/// How many ancestors of each level are asked for their names.
const SAMPLE: usize = 16;

/// A field that a record takes from an ancestor.
pub(super) struct Inherited<'a> {
    pub(super) name: &'a str,
    /// 1 for the record's parent.
    pub(super) level: usize,
    /// The way from that ancestor to the value.
    pub(super) path: &'a str,
}

impl<'a> Inherited<'a> {
    pub(super) fn all(names: &'a [String]) -> Vec<Self> {
        let of = |name: &'a String| {
            let path = name.trim_start_matches(UP);
            Self { name, level: (name.len() - path.len()) / UP.len(), path }
        };
        names.iter().map(of).collect()
    }
}

/// A value that an ancestor has behind its first record.
#[derive(Serialize, Deserialize)]
pub(super) struct LateValue {
    /// How many elements are around the ancestor, in XML.
    pub(super) depth: usize,
    /// The field's position among those that are asked for.
    pub(super) field: usize,
    pub(super) text: String,
}

/// Carries late values from one pass over a document to the next. They go through temporary files,
/// sorted by the first record that needs them, so memory does not grow with the document.
pub(super) struct LateValues {
    found: Sorter,
    count: u64,
    known: Merge,
    /// The next of the known values, with the number of its first record.
    next: Option<(u64, LateValue)>,
}

impl LateValues {
    /// `known` is what the pass before has found.
    pub(super) fn new(cx: &Context, known: &Sorted) -> Result<Self> {
        let mut values =
            Self { found: Sorter::new(&cx.work_dir), count: 0, known: known.merge()?, next: None };
        values.advance()?;
        Ok(values)
    }

    /// Keeps a value for the next pass. Records are numbered from 0.
    pub(super) fn push(&mut self, first_record: u64, value: &LateValue) -> Result<()> {
        let key = [first_record.to_be_bytes(), self.count.to_be_bytes()];
        self.count += 1;
        let entry = serde_json::to_vec(&(first_record, value)).map_err(damaged)?;
        self.found.push(key.as_flattened(), &[&entry])
    }

    /// The next known value of the ancestors whose first record has this number.
    #[inline]
    pub(super) fn take(&mut self, record: u64) -> Result<Option<LateValue>> {
        let Some((_, value)) = self.next.take_if(|(first, _)| *first == record) else {
            return Ok(None);
        };
        self.advance()?;
        Ok(Some(value))
    }

    fn advance(&mut self) -> Result<()> {
        let next = self.known.next()?.map(|(_, entry)| serde_json::from_slice(entry));
        self.next = next.transpose().map_err(damaged)?;
        Ok(())
    }

    /// The values that this pass has found, if there are any.
    pub(super) fn finish(self) -> Result<Option<Sorted>> {
        (self.count > 0).then(|| self.found.finish()).transpose()
    }
}

fn damaged(error: serde_json::Error) -> Error {
    Error::failed(format!("a temporary file is damaged: {error}"))
}

/// The names of the fields that records could inherit at each level, from a sample of the ancestors.
#[derive(Default)]
pub(super) struct ParentFieldNames(BTreeMap<usize, LevelNames>);

#[derive(Default)]
struct LevelNames {
    ancestors: usize,
    names: Vec<String>,
}

impl ParentFieldNames {
    /// Counts an ancestor of records, which has values at these paths.
    pub(super) fn add(&mut self, level: usize, paths: impl FnOnce() -> Vec<String>) {
        let LevelNames { ancestors, names } = self.0.entry(level).or_default();
        *ancestors += 1;
        if *ancestors <= SAMPLE {
            for name in paths().iter().take(MOST_NAMES).map(|path| UP.repeat(level) + path) {
                names.extend((!names.contains(&name)).then_some(name));
            }
        }
    }

    /// The fields for those parts of the key that records lack, as `../iban` for a column `iban`.
    /// A key that they lack wholly is no parent's: it would be the same for all of its records.
    pub(super) fn for_key(&self, key: &[String], fields: &[String]) -> Vec<String> {
        let lacking = without_column(key, fields).unwrap_or_default();
        if lacking.len() < key.len() { self.like(&lacking) } else { Vec::new() }
    }

    /// For each of these names, the only field that is called like it.
    fn like(&self, names: &[String]) -> Vec<String> {
        let offered = self.0.values().flat_map(|offer| &offer.names);
        let sole_match = |part: &String| {
            let mut matches = offered.clone().filter(|name| same(name, part));
            matches.next().filter(|_| matches.next().is_none()).cloned()
        };
        names.iter().filter_map(sole_match).collect()
    }

    /// Names what is left out, if it may tell records apart or fill a column that none of `fields` does.
    pub(super) fn note(
        &self,
        asked: &[String],
        fields: &[String],
        request: ReadRequest<'_>,
    ) -> Option<String> {
        let columns: Vec<_> = request.columns().cloned().collect();
        let for_columns = self.like(&without_column(&columns, fields).unwrap_or_default());
        let names = self.0.values().flat_map(|offer| {
            offer.names.iter().filter(|name| offer.ancestors > 1 || for_columns.contains(name))
        });
        let left: Vec<_> = names.filter(|name| !asked.contains(name)).map(String::as_str).collect();
        let (key, fields, types) = (Setting::Key, Setting::Fields, Setting::Types);
        (!left.is_empty()).then(|| {
            format!(
                "the records' parents have values that are read only if {key}, {fields} or \
                 {types} names them: {}",
                listed(&left)
            )
        })
    }
}
