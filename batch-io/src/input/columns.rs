//! The columns that a pin converts its values for, which a restart must find again.

use std::collections::BTreeMap;

use batch_core::{
    Result,
    connector::Requirements,
    ledger::Manifest,
    schema::{Column, ColumnType, Field, Typing},
};

use super::ReadPlan;
use crate::{
    key,
    schema::{Reading, names},
};

/// In a manifest's detail: by field, the type of each column that the pin saw.
const SEEN: &str = "columns";

pub(super) fn note(requirements: &Requirements, manifest: &mut Manifest) -> Result<()> {
    let seen: BTreeMap<_, _> = paired(manifest, requirements)?
        .map(|(at, column)| {
            let Field { name, kind } = manifest.fields[at].clone();
            (name, if column.profile.typing == Typing::Widening { kind } else { column.kind })
        })
        .collect();
    if seen.is_empty() { Ok(()) } else { manifest.detail.put(SEEN, seen) }
}

/// By field, the type of each column that a manifest's pin converts values for.
pub(crate) fn seen(manifest: &Manifest) -> Result<BTreeMap<String, ColumnType>> {
    Ok(manifest.detail.get(SEEN)?.unwrap_or_default())
}

/// Describes each column that would now get values which were converted for another.
/// Records with types of their own give those to the columns that they create.
pub(super) fn altered(
    manifest: &Manifest,
    requirements: &Requirements,
    has_own_types: bool,
) -> Result<Vec<String>> {
    let schema = ReadPlan::of(manifest)?.schema;
    let seen = seen(manifest)?;
    let is_key_own = key::is_sources_own(manifest);
    let alteration = |(at, column): (usize, &Column)| {
        let Reading { name: field, fold, .. } = &schema.readings[at];
        let is_key = schema.key.contains(&at);
        let passes_code = has_own_types || requirements.may_compute_key;
        let (name, now) = (&column.name, column.kind);
        let (was, still_fits) = match (seen.get(field), manifest.fields[at].kind) {
            (Some(was), _) => (*was, now.covers(*was)),
            // The step has made the column, but not from this reading.
            (None, _) if passes_code && (is_key_own || !is_key) => return None,
            (None, was) => (was, could_be_made_for(now, was)),
        };
        if !still_fits {
            return Some(format!("column {name} was {}, and is now {}", spelt(was), spelt(now)));
        }
        (is_key && *fold != column.fold)
            .then(|| format!("key column {name} now takes other values for equal"))
    };
    Ok(paired(manifest, requirements)?.filter_map(alteration).collect())
}

/// The position of each field that has a column, with that column.
fn paired<'w>(
    manifest: &Manifest,
    requirements: &'w Requirements,
) -> Result<impl Iterator<Item = (usize, &'w Column)> + use<'w>> {
    let pairs = names::pair(&manifest.fields, &requirements.columns)?.into_iter().enumerate();
    Ok(pairs.filter_map(|(at, column)| Some((at, &requirements.columns[column?]))))
}

fn could_be_made_for(column: ColumnType, field: ColumnType) -> bool {
    // SQLite has no types for these.
    let travels_as_text = matches!(field, ColumnType::Uuid | ColumnType::Json | ColumnType::Any);
    column.covers(field) || (travels_as_text && column == ColumnType::TEXT)
}

/// With all that can tell two types apart.
fn spelt(kind: ColumnType) -> String {
    match kind {
        ColumnType::Timestamp { precision: digits @ ..6 }
        | ColumnType::Instant { precision: digits @ ..6 } => {
            format!("{kind} to {digits} digits of a second")
        }
        ColumnType::Decimal { bounds: None, significant: Some(digits) } => {
            format!("{kind} of {digits} digits")
        }
        ColumnType::Any => "of a type that only the database reads".to_owned(),
        _ => kind.to_string(),
    }
}
