//! From headers to the names of fields.

use std::collections::{HashMap, HashSet};

use batch_core::{Error, Result, Wants};

use crate::{
    format::{Layout, UnknownField},
    names,
};

/// Gives empty and repeated headers names of their own, the same each time. Names that differ only
/// in case count as repeated, as they do in SQLite, unless the target has both.
pub(super) fn distinct_names(headers: &[String], wants: &Wants) -> Vec<String> {
    let columns: HashSet<_> = wants.columns.iter().map(|column| column.name.as_str()).collect();
    let reserved: HashSet<_> = headers.iter().map(|header| header.to_ascii_lowercase()).collect();
    let (mut exact, mut folded) = (HashSet::new(), HashSet::new());
    let mut unused_numbers = HashMap::new();
    let name = |(at, header): (usize, &String)| {
        let is_new = folded.insert(header.to_ascii_lowercase());
        let is_a_column = exact.insert(header.clone()) && columns.contains(header.as_str());
        if !header.is_empty() && (is_new || is_a_column) {
            return header.clone();
        }
        let (stem, from) =
            if header.is_empty() { ("column", at + 1) } else { (header.as_str(), 2) };
        let numbers = unused_numbers.entry((stem.to_ascii_lowercase(), from)).or_insert(from..);
        let mut candidates = numbers.map(|number| format!("{stem}_{number}"));
        let is_free = |name: &String| {
            !reserved.contains(&name.to_ascii_lowercase())
                && folded.insert(name.to_ascii_lowercase())
        };
        candidates.find(is_free).unwrap_or_default()
    };
    headers.iter().enumerate().map(name).collect()
}

/// Where a file has each of the first file's fields. It must have the same ones, in any order.
pub(super) fn positions(wanted: &[&str], layout: &Layout, wants: &Wants) -> Result<Vec<usize>> {
    let own = distinct_names(&layout.names, wants);
    let own: Vec<_> = own.iter().map(String::as_str).collect();
    let positions: Option<Vec<_>> = names::pair(wanted, &own)?.into_iter().collect();
    positions.filter(|_| own.len() == wanted.len()).ok_or_else(|| {
        let (own, wanted) = (names::listed(&own), names::listed(wanted));
        Error::failed(format!("its fields are {own}, but the first file's are {wanted}"))
            .with_source(UnknownField)
    })
}
