//! A table that a step is writing to.

use std::sync::{Mutex, OnceLock, PoisonError};

use batch_core::{
    Context, Error, Result,
    connector::{Notice, Opening},
    schema::Field,
    store::Lease,
};

use super::{bisect::Committer, later_tracker::LaterWatch};
use crate::{
    Encode, FieldType, Row,
    record::NewColumns,
    schema::names,
    sql::{catalog::Table, dialect::Plan, later::has_table_key, prepare::Survey},
};

pub(crate) struct OpenTable<'a> {
    pub(crate) committer: Committer,
    pub(crate) survey: Survey,
    pub(crate) opening: Opening<'a>,
    /// The fields of the source's records, after processors that say what they make.
    fields: Vec<Field>,
    /// The types that the user has declared for the fields of a Rust type.
    column_types: &'a [(String, FieldType)],
    /// Whether each record must have the key that the pin saw, so that none repeats.
    pub(crate) is_key_pinned: bool,
    /// Whether it is one of several, and not the first.
    pub(crate) is_secondary: bool,
    pub(crate) watch: LaterWatch,
    /// A user's type tells its fields only with its first record.
    plan: OnceLock<Plan>,
    planning: Mutex<()>,
}

/// The table as this process first saw it. What other partitions have added since has other keys.
struct WasEmpty(bool);

/// A partition in this process has checked the table's stored keys.
struct KeysChecked;

/// Whether records of this type have just the fields that the source and processors say.
pub(crate) fn is_dynamic<T>() -> bool {
    typeid::of::<T>() == typeid::of::<Row>()
}

impl<'a> OpenTable<'a> {
    /// Without a lease, the table only rehearses.
    pub(crate) fn new(
        survey: Survey,
        column_types: &'a [(String, FieldType)],
        cx: &Context,
        lease: Option<&Lease>,
        opening: &Opening<'a>,
        fields: &[Field],
    ) -> Result<Self> {
        survey.check_table()?;
        match opening.progress.range {
            // The review of a pin that this process has made has checked them.
            _ if opening.findings.is_some() => {}
            Some(_) => {
                drop(opening.kept.or_make(|| survey.check_stored_keys().map(|()| KeysChecked))?)
            }
            None => survey.check_stored_keys()?,
        }
        survey.check_unaltered()?;
        Ok(Self {
            committer: Committer::new(&survey.database, cx, lease),
            watch: LaterWatch::new(opening)?,
            survey,
            opening: *opening,
            fields: fields.to_vec(),
            column_types,
            is_key_pinned: has_table_key(opening.manifest),
            is_secondary: false,
            plan: OnceLock::new(),
            planning: Mutex::default(),
        })
    }

    pub(crate) fn secondary(self) -> Self {
        Self { is_secondary: true, is_key_pinned: false, watch: LaterWatch::default(), ..self }
    }

    /// Gets ready for records of type `T`, as far as that can be done without one.
    pub(crate) fn prepare<T>(self) -> Result<Self> {
        if is_dynamic::<T>() && !self.column_types.is_empty() {
            return Err(Error::invalid(
                "column_type() is for the fields of a Rust type, not of a Row",
            )
            .with_hint("declare the types in the source's `types` option"));
        }
        if is_dynamic::<T>() && !self.fields.is_empty() {
            self.plan(|| Ok(self.fields.clone()))?;
        }
        Ok(self)
    }

    /// How many transactions can write to the table at once.
    pub(crate) fn lanes(&self) -> usize {
        let Survey { table, key, .. } = &self.survey;
        let is_orderless = table.as_ref().is_none_or(|table| table.is_orderless(key));
        let is_real =
            self.survey.dialect().capabilities().is_server && self.committer.lease.is_some();
        if is_real && self.is_key_pinned && !key.is_empty() && is_orderless { 3 } else { 1 }
    }

    /// The table as it would be, if this is a dry run that would widen it.
    pub(crate) fn planned_widening(&self) -> Option<Table> {
        self.plan.get().map(|plan| &plan.table).filter(|table| !table.widenings.is_empty()).cloned()
    }

    /// A column's name among a step's changes.
    pub(crate) fn in_ledger(&self, column: &str) -> String {
        if self.is_secondary { format!("{}.{column}", self.survey.name) } else { column.to_owned() }
    }

    /// The step's plan. The first call creates or alters the table, for the fields that `fields` returns.
    pub(crate) fn plan(&self, fields: impl FnOnce() -> Result<Vec<Field>>) -> Result<&Plan> {
        let _alone = self.planning.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plan) = self.plan.get() {
            return Ok(plan);
        }
        let fields = fields()?;
        let design = self.survey.design(&fields)?;
        let mut plan = self.survey.plan(design.table.clone(), &fields)?;
        match &self.committer.lease {
            Some(_) if !design.has_changes() => {}
            Some(lease) => plan = self.alter(lease, &fields)?,
            None => {
                design.intentions().for_each(|note| self.committer.cx.notify(Notice::Note(&note)))
            }
        }
        let first_look = || {
            let notes = self.survey.dialect().notes(&plan);
            notes.iter().for_each(|note| self.committer.cx.notify(Notice::Note(note)));
            Ok(WasEmpty(!self.survey.has_rows))
        };
        let is_empty = match self.opening.progress.range {
            Some(_) => self.opening.kept.or_make(first_look)?.0,
            None => first_look()?.0,
        };
        plan.untouched.set(is_empty && self.is_key_pinned && !plan.table.traits.triggers);
        plan.screening.set(self.committer.lease.is_none());
        Ok(self.plan.get_or_init(|| plan))
    }

    /// Another job may have got there first, so the table is looked at again under the lock.
    fn alter(&self, lease: &Lease, fields: &[Field]) -> Result<Plan> {
        let (survey, notes) = self.committer.database.alter(Some(lease), |connection| {
            let design = self.survey.again(connection)?.design(fields)?;
            let done = design.carry_out(connection).map_err(|error| match error {
                Error::BadRecord(problem) => Error::Failed(problem),
                other => other,
            });
            done.map_err(|error| error.at(format_args!("cannot set up {}", self.survey.name)))?;
            Ok((self.survey.again(connection)?, design.notes))
        })?;
        notes.iter().for_each(|note| self.committer.cx.notify(Notice::Note(note)));
        survey.check_table()?;
        self.survey.plan(survey.design(fields)?.table, fields)
    }

    /// A typed record's fields. Their kinds matter only for columns that are to be created.
    pub(crate) fn fields_of(&self, record: &impl Encode) -> Result<Vec<Field>> {
        let Some(own) = record.names()? else { return Ok(self.fields.clone()) };
        let pinned_key = if self.is_key_pinned { &self.opening.manifest.key[..] } else { &[] };
        let columns = NewColumns { declared: self.column_types, source: &self.fields, pinned_key };
        columns.fields(record, own, |fields| {
            let Some(table) = &self.survey.table else { return Ok(vec![true; fields.len()]) };
            let stored = table.column_names();
            let pairs = names::pair(fields, &stored)?.into_iter();
            Ok(pairs.map(|column| column.is_none() && self.survey.options.add_columns).collect())
        })
    }
}
