//! What a mapping asks of its source.

use batch_core::{
    Context, Result,
    connector::{Newer, Requirements, Use},
    ledger::Options,
    schema::{Column, ColumnProfile, Typing},
};

use super::{Mapping, program::Program};
use crate::{
    Values,
    expr::{Fields, Node, Scope, Type},
    key::SOURCE_KEY,
    schema::names::{self, same},
};

/// Given what the target needs of the mapped records, returns what the mapping needs of the source.
pub(super) fn before(mapping: &Mapping, cx: &Context, after: Requirements) -> Result<Requirements> {
    let values = Values::so_far(cx);
    let mut scope = Scope::new(&values, Fields::Some(&[]));
    let program =
        Program::bind(mapping, &mut scope, mapping.describe_tables(cx, false)?).or_first_error()?;
    let computed = |name: &str| program.columns.iter().rfind(|column| same(&column.name, name));
    // The source's name for what reaches a column as it is.
    let field_of = |name: &str| {
        let is_name = |other: &String| same(other, name);
        if computed(name).is_some() || mapping.dropped.iter().any(is_name) {
            return None;
        }
        match mapping.renames.iter().find(|(_, new)| is_name(new)) {
            Some((old, _)) => Some(old.clone()),
            None => (!mapping.renames.iter().any(|(old, _)| is_name(old))).then(|| name.to_owned()),
        }
    };
    let columns = after.columns.iter().filter_map(|target| {
        let mut column = Column { name: field_of(&target.name)?, ..target.clone() };
        column.profile.field.take_if(|_| column.name != target.name);
        Some(column)
    });
    let mut columns: Vec<_> = columns.collect();
    // A field that expressions can read, or that is renamed here, keeps the name that it has.
    let is_renamed = |field: &String| mapping.renames.iter().any(|(old, _)| same(old, field));
    for profile in columns.iter_mut().map(|column| &mut column.profile) {
        profile.field.take_if(|field| !mapping.only_renames() || is_renamed(field));
    }

    for column in &program.columns {
        let target = after.columns.iter().find(|target| same(&target.name, &column.name));
        let used = target.and_then(|target| Type::of_column(target.kind).as_use());
        let is_copy = matches!(column.value.node, Node::Unknown);
        let inferred =
            target.filter(|target| !matches!(target.profile.typing, Typing::Declared { .. }));
        if let (Some(target), Some(field)) = (inferred, column.reads.first().filter(|_| is_copy))
            && columns.iter().all(|column| !same(&column.name, field))
        {
            // The field reaches that column as it is, so the column's profile holds for it.
            let profile = ColumnProfile { field: None, ..target.profile.clone() };
            columns.push(Column { name: field.clone(), nullable: true, profile, ..target.clone() });
        }
        let is_used = |field: &String| scope.uses.iter().any(|(old, _)| old == field);
        match used {
            Some(used) if used != Use::Text => scope.note_use(&column.value, used),
            None if is_copy || column.reads.iter().all(is_used) => {}
            _ => scope.note_use(&column.value, Use::Spelling),
        }
    }

    let (mut key, mut options) = (Vec::new(), after.options);
    for part in &after.key {
        key.extend(computed(part).map_or_else(
            || vec![field_of(part).unwrap_or_else(|| part.clone())],
            |column| column.reads.iter().cloned().collect(),
        ));
    }
    if after.key.iter().any(|part| computed(part).is_some()) {
        // Records that agree in all that a key is computed from have the same key.
        let mut seen = std::collections::HashSet::new();
        key.retain(|field| seen.insert(names::loose(field)));
        options.insert(SOURCE_KEY.to_owned(), key.join(","));
    }
    options.extend(pinned(mapping, cx)?.into_iter().chain(values.pinned(&scope.bound)));
    let newer = after.newer.as_ref().map(|newer| match newer {
        Newer::Field(name) => field_of(name).map_or(Newer::Computed, Newer::Field),
        Newer::Computed => Newer::Computed,
    });
    Ok(Requirements { key, columns, newer, options, uses: scope.uses, ..after })
}

/// The mapping as pinned options, so that a restart with another mapping is refused.
fn pinned(mapping: &Mapping, cx: &Context) -> Result<Options> {
    let mut options = Options::new();
    let mut add = |name: String, value: String| {
        options.entry(name).and_modify(|before| *before += &format!("; {value}")).or_insert(value);
    };
    mapping.renames.iter().for_each(|(old, new)| add(format!("rename {old}"), new.clone()));
    mapping.dropped.iter().for_each(|name| add(format!("drop {name}"), "true".to_owned()));
    for (name, value) in &mapping.columns {
        add(format!("column {name}"), value.to_string());
    }
    mapping.filters.iter().for_each(|condition| add("filter".to_owned(), condition.to_string()));
    mapping.requirements.iter().for_each(|(_, test)| add("require".to_owned(), test.to_string()));
    for (name, lookup) in &mapping.lookups {
        add(format!("lookup {name}"), lookup.described(cx)?);
    }
    Ok(options)
}
