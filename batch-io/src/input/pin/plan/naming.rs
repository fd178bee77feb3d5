//! From headers to the names of fields.

use std::collections::{HashMap, HashSet};

use batch_core::{Error, Result, connector::Requirements, schema::Column};

use crate::{
    format::{Layout, UnknownField},
    schema::names,
};

/// Gives empty and repeated headers names of their own, the same each time. Names that differ only
/// in case count as repeated, as they do in SQLite, unless the target has both.
pub(super) fn distinct_names(headers: &[String], requirements: &Requirements) -> Vec<String> {
    let columns: HashSet<_> =
        requirements.columns.iter().map(|column| column.name.as_str()).collect();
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

/// The names of the fields, in which one that last went to a column of another name has that name.
///
/// Fails if such a field also has a column of its own name, which it has not fed.
pub(super) fn as_last_time(fields: &[String], columns: &[Column]) -> Result<Vec<String>> {
    let mut renamed = fields.to_vec();
    let last_field = |column: &Column| column.profile.field.as_deref().map(names::loose);
    let kept_name = |column: &Column| column.profile.field.iter().all(|it| *it == column.name);
    if columns.iter().all(kept_name) {
        return Ok(renamed);
    }
    let pairs = names::pair(fields, columns)?;
    let taken: HashSet<_> = pairs.iter().flatten().collect();
    let by_last_field = columns.iter().enumerate();
    let mut by_last_field: HashMap<_, _> =
        by_last_field.filter_map(|(at, column)| Some((last_field(column)?, at))).collect();
    for (at, field) in fields.iter().enumerate() {
        let Some(position) = by_last_field.remove(&names::loose(field)) else { continue };
        let earlier = &columns[position].name;
        match pairs[at].map(|column| &columns[column]) {
            None if taken.contains(&position) => {}
            None => renamed[at].clone_from(earlier),
            Some(present) if last_field(present) == Some(names::loose(field)) => {}
            Some(present) => {
                let present = &present.name;
                let message = format!(
                    "field {field:?} last went to column {earlier:?}, but there is also a column {present:?}"
                );
                let [old, new] =
                    [earlier, present].map(|column| names::rename_option(field, column));
                return Err(Error::invalid(message).with_hint(format!("give {old} or {new}")));
            }
        }
    }
    Ok(renamed)
}

/// Where a file has each of the first file's fields. It must have the same ones, in any order.
pub(super) fn positions(
    wanted: &[String],
    layout: &Layout,
    requirements: &Requirements,
) -> Result<Vec<usize>> {
    let present = distinct_names(&layout.names, requirements);
    let positions: Option<Vec<_>> = names::pair(wanted, &present)?.into_iter().collect();
    positions.filter(|_| present.len() == wanted.len()).ok_or_else(|| {
        let (present, wanted) = (names::listed(&present), names::listed(wanted));
        Error::failed(format!("its fields are {present}, but the first file's are {wanted}"))
            .with_source(UnknownField)
    })
}
