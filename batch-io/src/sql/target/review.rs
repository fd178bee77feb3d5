//! Checking a pinned input against its table, before anything is written.

use batch_core::{
    Context, Error, Refusal, Remedy, Result, Setting,
    connector::{Notice, Orphans, Pinned},
    nearest,
    schema::{ColumnType, Field},
};

use crate::{
    input::pin,
    schema::names,
    sql::{
        catalog::Conversion,
        delete::{Referrers, each_whole_key, first_inserter, review_orphans},
        later::{DeleteScope, has_table_key, wait_for_writers},
        options::KEY,
        prepare::{SchemaChange, TargetTable},
    },
};

/// Fails if the input cannot be written to the table. `fields` are the records' fields, if they are
/// known before the first record.
pub(super) fn review(
    target: &TargetTable,
    cx: &Context,
    pinned: &Pinned,
    fields: Option<&[Field]>,
) -> Result<()> {
    target.check_table()?;
    target.check_stored_keys()?;
    if let Some(fields) = fields.filter(|fields| !fields.is_empty()) {
        let drift = Drift::of(target, fields)?;
        let planned =
            SchemaChange::new(target, fields).and_then(|change| target.plan(change.table, fields));
        let plan = planned.map_err(|error| drift.explain(error))?;
        if target.options.replace {
            DeleteScope::bind(target.options.scope.as_ref(), cx, &plan.table)?
                .positions_in(&plan)?;
        }
        drift.warning().iter().for_each(|warning| cx.notify(Notice::Note(warning)));
    }
    if target.key.is_empty() && target.options.replace {
        return review_keyless_replace(target, pinned);
    }
    if target.key.is_empty() {
        return review_keyless(target, target, cx);
    }
    if cx.correction.is_some() {
        wait_for_writers(cx, &target.destination())?;
    }
    let decision = cx.correction.map(|correction| correction.orphans);
    if target.options.delete_missing {
        if decision == Some(Some(Orphans::Keep)) {
            return Err(Error::invalid("orphans cannot be kept while missing rows are deleted"));
        }
        if let Some(table) = &target.table {
            DeleteScope::bind(target.options.scope.as_ref(), cx, table).map(drop)?;
        }
        review_deletes(target, pinned)?;
        if decision != Some(Some(Orphans::Delete)) {
            return Ok(());
        }
    }
    review_orphans(target, cx, pinned)
}

/// Fails if appending to a table without a key could add rows twice. `recorded` is the table that
/// the history has as the step's destination.
pub(super) fn review_keyless(
    target: &TargetTable,
    recorded: &TargetTable,
    cx: &Context,
) -> Result<()> {
    if !target.has_rows {
        return Ok(());
    }
    let name = &target.name;
    if let Some(earlier) = first_inserter(recorded, cx)? {
        let (id, is_unfinished) = (earlier.id, earlier.is_unfinished());
        let message = format!(
            "instance {id} has added rows to {name}, and without a key a correction would add them twice"
        );
        let give_up =
            if is_unfinished { format!(", run {},", Remedy::Abandon(id)) } else { String::new() };
        let (again, append) = (Setting::Again, Setting::Append);
        return Err(Error::refused(Refusal::Target, message).with_hint(format!(
            "empty the table first, or delete those rows{give_up} and launch with {again} {append}"
        )));
    }
    // An instance that has passed this check once passes it again at a restart.
    let manifests = cx.instance.map(|id| cx.history.manifests(id)).transpose()?.unwrap_or_default();
    let destination = Some(recorded.destination());
    let is_admitted = manifests.iter().map(|stored| &stored.manifest).any(|manifest| {
        manifest.destination == destination
            && manifest.options.contains_key(KEY) != recorded.key.is_empty()
    });
    if target.options.append || is_admitted {
        return Ok(());
    }
    let message = format!("{name} has rows already, and without a key a record may be among them");
    let (key, append) = (Setting::Key, Setting::Append);
    Err(Error::refused(Refusal::Target, message).with_hint(format!(
        "name a key with {key}, or give {append} to add the records all the same"
    )))
}

fn review_keyless_replace(target: &TargetTable, pinned: &Pinned) -> Result<()> {
    if let Some(table) = target.table.as_ref().filter(|_| target.has_rows) {
        let referrers = target.database.read(|connection| Referrers::of(connection, table))?;
        if let Some(other) = referrers.cascading().first_table() {
            let message = format!(
                "without a key, replace deletes even the rows of {} that stay, and that would delete or change the rows of {other} that refer to them",
                target.name
            );
            return Err(Error::refused(Refusal::Target, message)
                .with_hint(format!("name a key with {}", Setting::Key)));
        }
    }
    if pin::is_increment(&pinned.manifest) {
        let message = "without a key, replace would leave only the new rows of an incremental read";
        return Err(
            Error::invalid(message).with_hint("give the table a key, or read the whole source")
        );
    }
    Ok(())
}

fn review_deletes(target: &TargetTable, pinned: &Pinned) -> Result<()> {
    if !has_table_key(&pinned.manifest) {
        return Err(Error::invalid(
            "delete_missing and replace need a key that the input has, not a computed one",
        )
        .with_hint(
            "compute the key in an earlier step, which writes a file or a table for this one",
        ));
    }
    let columns = target.table.iter().flat_map(|table| &table.columns);
    let mut key_columns = columns.filter(|column| target.key.contains(&column.name));
    if let Some(column) = key_columns.find(|column| {
        column.conversion == Conversion::ServerParsed && column.kind != ColumnType::TEXT
    }) {
        let (name, declared) = (&column.name, &column.declared);
        let message = format!("delete_missing cannot compare key column {name} of type {declared}");
        return Err(Error::invalid(message));
    }
    if target.has_rows && pinned.findings.rejected() > 0 {
        each_whole_key(pinned.findings.key_blocks(), |_| Ok(()))?;
    }
    Ok(())
}

/// The fields that an input has lost and gained since the last load.
#[derive(Default)]
struct Drift<'a> {
    /// The columns that the last load fed and this one does not, each with the field that it had.
    missing: Vec<(&'a str, &'a str)>,
    /// The fields that have no column.
    new: Vec<&'a str>,
}

impl<'a> Drift<'a> {
    fn of(target: &'a TargetTable, fields: &'a [Field]) -> Result<Self> {
        let (Some(table), Some(profile)) = (&target.table, &target.profile) else {
            return Ok(Self::default());
        };
        let columns = table.writable_names();
        let pairs = names::pair(fields, &columns)?;
        let fed: Vec<_> = pairs.iter().flatten().map(|at| columns[*at]).collect();
        let new = fields.iter().zip(&pairs).filter(|(_, column)| column.is_none());
        Ok(Self {
            missing: profile.last_load().filter(|(column, _)| !fed.contains(column)).collect(),
            new: new.map(|(field, _)| field.name.as_str()).collect(),
        })
    }

    /// The summary's warning, if fields are missing.
    fn warning(&self) -> Option<String> {
        let fields: Vec<_> = self.missing.iter().map(|(_, field)| *field).collect();
        let rename = self.suggestion().map(|advice| format!("; {advice}")).unwrap_or_default();
        (!fields.is_empty()).then(|| {
            format!(
                "warning: this input lacks {}, which the last load had, so stored rows keep their \
                 old values there and new rows get none{rename}",
                names::listed(&fields)
            )
        })
    }

    /// If a field may have been renamed, puts that advice first in the hint of a refusal.
    fn explain(&self, error: Error) -> Error {
        let Some(suggestion) = self.suggestion() else { return error };
        let other = error.hint().map(|hint| format!("; if not, {hint}")).unwrap_or_default();
        error.with_hint(format!("{suggestion}{other}"))
    }

    fn suggestion(&self) -> Option<String> {
        let new = *self.new.first()?;
        let near = nearest(new, self.missing.iter().map(|(_, field)| *field));
        let likeliest = self.missing.iter().find(|(_, field)| Some(*field) == near);
        let (column, old) = likeliest.or(self.missing.first())?;
        let rename = names::rename_option(new, column);
        Some(format!("if {new:?} is the field that was called {old:?}, give {rename}"))
    }
}
