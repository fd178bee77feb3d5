//! Fields such as `../name`, which a record of a document takes from what is around it.
//!
//! Their values are written into each record's text as it is rendered. So a record still stands
//! alone when it is sorted, stored as a reject or replayed.

use std::collections::{BTreeMap, BTreeSet};

use batch_core::{Error, Wants};

use super::fields::named_fields;
use crate::{
    ReadOptions,
    names::{UP, listed, loose, without_column},
    value::quoted,
};

/// The most names that are kept of one ancestor, and the most ancestors of a level that are asked.
pub(super) const SAMPLE: usize = 16;

/// The names of such fields that a load asks for.
pub(super) fn inherited_names(options: &ReadOptions, wants: &Wants) -> Vec<String> {
    let used = wants.uses.iter().map(|(name, _)| name);
    let names = options.fields.iter().chain(named_fields(options, wants)).chain(used);
    let names: BTreeSet<_> = names.filter(|name| name.starts_with(UP)).collect();
    names.into_iter().cloned().collect()
}

/// One such field.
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

    pub(super) fn comes_late(&self, line: u64) -> Error {
        let name = quoted(self.name);
        Error::failed(format!("line {line}: {name} comes after records that would need it"))
            .with_hint("only what comes before them can be read; or make their parents the records")
    }
}

/// What the ancestors of each level have to give, by a sample of them.
#[derive(Default)]
pub(super) struct Offers(BTreeMap<usize, Offer>);

#[derive(Default)]
struct Offer {
    ancestors: usize,
    names: Vec<String>,
}

impl Offers {
    /// Counts an ancestor of records, which has values at these paths.
    pub(super) fn add(&mut self, level: usize, paths: impl FnOnce() -> Vec<String>) {
        let Offer { ancestors, names } = self.0.entry(level).or_default();
        *ancestors += 1;
        if *ancestors <= SAMPLE {
            for name in paths().iter().take(SAMPLE).map(|path| UP.repeat(level) + path) {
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
            let mut matches = offered.clone().filter(|name| loose(name) == loose(part));
            matches.next().filter(|_| matches.next().is_none()).cloned()
        };
        names.iter().filter_map(sole_match).collect()
    }

    /// Names what is left out, if it may tell records apart or fill a column that none of `fields` does.
    pub(super) fn note(
        &self,
        asked: &[String],
        fields: &[String],
        wants: &Wants,
    ) -> Option<String> {
        let columns: Vec<_> = wants.columns.iter().map(|column| column.name.clone()).collect();
        let for_columns = self.like(&without_column(&columns, fields).unwrap_or_default());
        let names = self.0.values().flat_map(|offer| {
            offer.names.iter().filter(|name| offer.ancestors > 1 || for_columns.contains(name))
        });
        let left: Vec<_> = names.filter(|name| !asked.contains(name)).map(String::as_str).collect();
        (!left.is_empty()).then(|| {
            format!(
                "the records' parents have values that are read only if --key, --fields or \
                 --types names them: {}",
                listed(&left)
            )
        })
    }
}
