//! A table's profile: for each column, the field that fed it, how that field was spelt, and whether a
//! load chose the column's type.
//!
//! Each manifest keeps the profile as its pin found it. The profile of today is that of the newest
//! manifest, with what the loads since then have added.

use std::collections::BTreeSet;

use batch_core::{
    ExecutionContext, ManifestId, Result,
    ledger::{Destination, Manifest, Options},
    schema::{ColumnProfile, ColumnType, Convention, Field, Typing},
    store::{History, PinnedLoad},
};
use serde::{Deserialize, Serialize};

use crate::{
    input::{columns_seen, pin::FieldProfile},
    schema::names,
    sql::{
        catalog::{Table, TableColumn},
        dialect::Dialect,
        options::IGNORE_EXTRA,
    },
};

/// The name under which a manifest's detail keeps the profile.
const STORED_AS: &str = "profile";
/// How many manifests are fetched at once. The newest nearly always leads back to the one before it.
const PAGE_SIZES: [usize; 2] = [2, 50];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Profile {
    /// The newest load with commits that the profile includes. If None, it includes all earlier
    /// manifests.
    through: Option<ManifestId>,
    columns: Vec<Entry>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Entry {
    /// The column's name, or that of the field from which it is going to be made.
    name: String,
    /// The field that last fed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    /// The last field of another name that fed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    renamed_field: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    was_in_last_load: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    conventions: BTreeSet<Convention>,
    /// The types that loads have chosen for it. If it has none of them, the user has set its type.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    inferred: Vec<ColumnType>,
}

impl Profile {
    /// The profile of a table as it is now, with one entry for each of its columns.
    pub(crate) fn read(
        history: &dyn History,
        destination: &Destination,
        table: &Table,
        dialect: &dyn Dialect,
    ) -> Result<Self> {
        let (mut profile, loads) = newest_with_later_loads(history, destination)?;
        loads.iter().rev().try_for_each(|load| profile.add(load))?;
        let blank = |column: &TableColumn| Entry { name: column.name.clone(), ..Entry::default() };
        let mut columns: Vec<_> = table.columns.iter().map(blank).collect();
        let entry_names: Vec<_> = profile.columns.iter().map(|entry| entry.name.as_str()).collect();
        for (entry, at) in profile.columns.iter().zip(pair_as_released(&entry_names, table)) {
            let Some(at) = at else { continue };
            let column = &table.columns[at];
            let is_current = |kind: &&ColumnType| {
                let field = Field { name: column.name.clone(), kind: **kind };
                let made = dialect.new_column(&field, table.primary_key.contains(&column.name));
                // SQLite has many names for one type of number, and a load uses only one of them.
                let is_number =
                    matches!(made.kind, ColumnType::Integer { .. } | ColumnType::Decimal { .. });
                made.kind == column.kind && (!is_number || made.declared == column.declared)
            };
            let inferred = entry.inferred.iter().find(is_current).into_iter().copied().collect();
            columns[at] = Entry { name: column.name.clone(), inferred, ..entry.clone() };
        }
        Ok(Self { columns, ..profile })
    }

    /// The profile that a manifest's pin found. One of history format 1 has none.
    fn pinned_with(manifest: &Manifest) -> Result<Option<Self>> {
        manifest.detail.get(STORED_AS)
    }

    /// The profile that a manifest's step goes by. It widens only the columns that fields reach as
    /// they are, since an expression's type says nothing of its values.
    pub(super) fn for_step(manifest: &Manifest) -> Result<Option<Self>> {
        let mut profile = Self::pinned_with(manifest)?;
        for entry in profile.iter_mut().flat_map(|profile| &mut profile.columns) {
            if is_computed(&manifest.options, &entry.name, &manifest.fields) {
                entry.inferred.clear();
            }
        }
        Ok(profile)
    }

    pub(crate) fn stored(&self) -> Result<ExecutionContext> {
        let mut detail = ExecutionContext::default();
        detail.put(STORED_AS, self).map(|()| detail)
    }

    fn entry(&self, column: &str) -> Option<&Entry> {
        self.columns.iter().find(|entry| entry.name == column)
    }

    /// Whether a load chose the type that this column has.
    pub(super) fn is_inferred(&self, column: &str) -> bool {
        self.entry(column).is_some_and(|entry| !entry.inferred.is_empty())
    }

    /// The columns that the last load fed, each with its field.
    pub(crate) fn last_load(&self) -> impl Iterator<Item = (&str, &str)> {
        let fed = self.columns.iter().filter(|entry| entry.was_in_last_load);
        fed.filter_map(|entry| Some((entry.name.as_str(), entry.field.as_deref()?)))
    }

    /// What a source should know of a column.
    pub(crate) fn of(&self, column: &TableColumn, typing: Typing) -> ColumnProfile {
        let entry = self.entry(&column.name).cloned().unwrap_or_default();
        // A renamed field still finds its column after a load that had the column's own name.
        let is_column =
            |field: &str| self.columns.iter().any(|entry| names::same(&entry.name, field));
        let field = entry.renamed_field.filter(|field| !is_column(field)).or(entry.field);
        ColumnProfile { field, conventions: entry.conventions, typing }
    }

    /// Adds a load. A table is created and widened before the first commit, so a load's types count
    /// even if it has no commit.
    fn add(&mut self, PinnedLoad { stored, has_commits }: &PinnedLoad) -> Result<()> {
        let (manifest, seen) = (&stored.manifest, columns_seen(&stored.manifest)?);
        // If the load found no table, the earlier profile no longer applies.
        let before = Self::pinned_with(manifest)?;
        let starts_anew = before.map_or(seen.is_empty(), |profile| profile.columns.is_empty());
        if starts_anew {
            self.columns.clear();
        }
        if *has_commits {
            self.through = Some(stored.id);
            self.columns.iter_mut().for_each(|entry| entry.was_in_last_load = false);
        }
        let mut fields = Vec::new();
        for field in FieldProfile::of(manifest, |name| seen.contains_key(name))? {
            let names = names_after(&manifest.options, &field.name);
            fields.extend(names.into_iter().map(|name| (name, field.clone())));
        }
        let may_create = starts_anew || !manifest.options.contains_key(IGNORE_EXTRA);
        let known: Vec<_> = self.columns.iter().map(|entry| entry.name.as_str()).collect();
        let pairs = names::pair(&fields, &known).unwrap_or(vec![None; fields.len()]);
        for ((name, field), at) in fields.into_iter().zip(pairs) {
            let is_ours = at.map_or(may_create, |at| !self.columns[at].inferred.is_empty());
            let at = at.unwrap_or_else(|| {
                self.columns.push(Entry { name, ..Entry::default() });
                self.columns.len() - 1
            });
            let entry = &mut self.columns[at];
            entry.inferred.extend(field.inferred.filter(|_| is_ours));
            if *has_commits {
                entry.conventions.extend(field.convention);
                let field = field.own_name.unwrap_or(field.name);
                if !names::same(&field, &entry.name) {
                    entry.renamed_field = Some(field.clone());
                }
                entry.field = Some(field);
                entry.was_in_last_load = true;
            }
        }
        Ok(())
    }
}

/// The newest profile that a manifest keeps, and the loads that it lacks, newest first.
fn newest_with_later_loads(
    history: &dyn History,
    destination: &Destination,
) -> Result<(Profile, Vec<PinnedLoad>)> {
    let (mut newest, mut loads) = (None::<Profile>, Vec::<PinnedLoad>::new());
    loop {
        let size = PAGE_SIZES[usize::from(!loads.is_empty())];
        let page =
            history.loads_into(destination, loads.last().map(|load| load.stored.id), size)?;
        let is_last_page = page.len() < size;
        for pinned in page {
            let includes = |of: &Profile| of.through.is_none_or(|last| pinned.stored.id <= last);
            if newest.as_ref().is_some_and(includes) {
                return Ok((newest.unwrap_or_default(), loads));
            }
            if newest.is_none() {
                newest = Profile::pinned_with(&pinned.stored.manifest)?;
            }
            loads.push(pinned);
        }
        if is_last_page {
            return Ok((newest.unwrap_or_default(), loads));
        }
    }
}

/// The position of each field's column. Loads of history format 1 did not count the signs in a name,
/// so a field such as `Price ($)` that has no column today went to `price`.
pub(super) fn pair_as_released(fields: &[&str], table: &Table) -> Vec<Option<usize>> {
    let columns = table.column_names();
    let mut pairs = names::pair(fields, &columns).unwrap_or_else(|_| vec![None; fields.len()]);
    for (at, field) in fields.iter().enumerate() {
        if pairs[at].is_none() {
            let letters = names::alphanumeric(field);
            let is_match = |index: &usize| {
                !pairs.contains(&Some(*index)) && names::alphanumeric(columns[*index]) == letters
            };
            pairs[at] = (0..columns.len()).find(is_match);
        }
    }
    pairs
}

/// The names under which a field reaches the target as it is, by the options that a step has pinned.
fn names_after(options: &Options, field: &str) -> Vec<String> {
    let of = |kind: &'static str| {
        options
            .iter()
            .filter_map(move |(name, value)| Some((name.strip_prefix(kind)?, value.as_str())))
    };
    let renamed =
        of("rename ").find(|(old, _)| names::same(old, field)).map_or(field, |(_, new)| new);
    let is_replaced = of("column ").any(|(name, _)| names::same(name, renamed));
    let is_copy = |value: &str| {
        [field, renamed].iter().any(|name| name.eq_ignore_ascii_case(value.trim_matches('"')))
    };
    let copies = of("column ").filter(|(_, value)| is_copy(value)).map(|(name, _)| name);
    let names = (!is_replaced).then_some(renamed).into_iter().chain(copies);
    let is_dropped = |name: &str| of("drop ").any(|(dropped, _)| names::same(dropped, name));
    names.filter(|name| !is_dropped(name)).map(str::to_owned).collect()
}

/// Whether a step's pinned options give a column an expression that is more than one of these fields.
fn is_computed(options: &Options, column: &str, fields: &[Field]) -> bool {
    let mut expressions = options.keys().filter_map(|name| name.strip_prefix("column "));
    let mut as_they_are = fields.iter().flat_map(|field| names_after(options, &field.name));
    expressions.any(|name| names::same(name, column))
        && !as_they_are.any(|name| names::same(&name, column))
}
