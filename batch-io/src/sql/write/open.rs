//! A table that a step is writing to.

use std::sync::{Arc, Mutex, Once, OnceLock, PoisonError};

use batch_core::{
    Context, Error, InstanceId, Result, Setting, Term,
    connector::{Notice, Opening},
    schema::Field,
    store::Lease,
};

use super::{bisect::Committer, yielding::LastRead};
use crate::{
    Encode, FieldType, Row,
    record::NewColumns,
    schema::names,
    sql::{
        catalog::Table,
        dialect::{Plan, Store},
        later::{has_table_key, instance_place},
        prepare::{SchemaChange, TargetTable},
    },
};

/// A table that a step has opened, with the state that its chunks share.
pub(crate) struct OpenTable<'a> {
    pub(crate) committer: Committer,
    pub(crate) target: TargetTable,
    pub(crate) opening: Opening<'a>,
    /// The fields of the source's records, after processors that say what they make.
    fields: Vec<Field>,
    /// The types that the user has declared for the fields of a Rust type.
    column_types: &'a [(String, FieldType)],
    /// Whether each record must have the key that the pin saw, so that none repeats.
    pub(super) is_key_pinned: bool,
    /// Whether the table is one of several, and not the first.
    pub(super) is_secondary: bool,
    /// The instance's place, if it is a restart, correction or replay, and the table has a key.
    pub(super) place: Option<InstanceId>,
    pub(super) last_read: Arc<LastRead>,
    pub(super) yielding_note: Once,
    atomic_note: Once,
    /// Whether the step writes to no other table.
    is_only: bool,
    /// The plan. For a user's type it is made with the first record, which tells its fields.
    plan: OnceLock<Plan>,
    planning: Mutex<()>,
}

/// Whether the table was empty when this process first saw it. Rows that other partitions have
/// added since have other keys.
struct WasEmpty(bool);

/// A partition in this process has checked the table's stored keys.
struct KeysChecked;

/// Makes a value that the partitions of a step share within this process.
fn shared<T>(opening: &Opening<'_>, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>>
where
    T: Send + Sync + 'static,
{
    match opening.progress.range {
        Some(_) => opening.cache.get_or_make(make),
        None => make().map(Arc::new),
    }
}

/// Whether records of this type have just the fields that the source and processors say.
pub(crate) fn is_dynamic<T>() -> bool {
    typeid::of::<T>() == typeid::of::<Row>()
}

impl<'a> OpenTable<'a> {
    /// Without a lease, the table only rehearses.
    pub(crate) fn new(
        target: TargetTable,
        column_types: &'a [(String, FieldType)],
        cx: &Context,
        lease: Option<&Lease>,
        opening: &Opening<'a>,
        fields: &[Field],
    ) -> Result<Self> {
        target.check_table()?;
        // The review of a pin that this process has made has checked them.
        if opening.findings.is_none() {
            shared(opening, || target.check_stored_keys().map(|()| KeysChecked))?;
        }
        target.check_unaltered()?;
        // A rehearsal has an instance only if it stands for a restart.
        let is_restart = lease.is_none_or(|lease| lease.term != Term::FIRST);
        let place = if target.key.is_empty() { None } else { instance_place(cx, is_restart)? };
        Ok(Self {
            committer: Committer::new(&target.database, cx, lease),
            target,
            opening: *opening,
            fields: fields.to_vec(),
            column_types,
            is_key_pinned: has_table_key(opening.manifest),
            is_secondary: false,
            place,
            last_read: shared(opening, || Ok(LastRead::default()))?,
            yielding_note: Once::new(),
            atomic_note: Once::new(),
            is_only: false,
            plan: OnceLock::new(),
            planning: Mutex::default(),
        })
    }

    pub(crate) fn secondary(self) -> Self {
        Self { is_secondary: true, is_key_pinned: false, last_read: Arc::default(), ..self }
    }

    /// Gets ready to be the step's only table, for records of type `T`, as far as that can be done without one.
    pub(crate) fn prepare<T>(self) -> Result<Self> {
        if is_dynamic::<T>() && !self.column_types.is_empty() {
            return Err(Error::invalid(
                "column_type() is for the fields of a Rust type, not of a Row",
            )
            .with_hint("declare the types in the source's `types` option"));
        }
        let only = Self { is_only: true, ..self };
        if is_dynamic::<T>() && !only.fields.is_empty() {
            only.plan(|| Ok(only.fields.clone()))?;
        }
        Ok(only)
    }

    /// How many transactions can write to the table at once.
    pub(crate) fn lanes(&self) -> usize {
        let TargetTable { table, key, .. } = &self.target;
        let is_orderless = table.as_ref().is_none_or(|table| table.is_orderless(key));
        let is_real =
            self.target.dialect().capabilities().is_server && !self.committer.is_rehearsal();
        let may_share = is_real && !self.committer.database.is_atomic();
        if may_share && self.is_key_pinned && !key.is_empty() && is_orderless { 3 } else { 1 }
    }

    /// The table as it would be, if this is a dry run that would widen it.
    pub(crate) fn planned_widening(&self) -> Option<Table> {
        self.plan.get().map(|plan| &plan.table).filter(|table| !table.widenings.is_empty()).cloned()
    }

    /// A column's name among a step's changes.
    pub(super) fn in_ledger(&self, column: &str) -> String {
        if self.is_secondary { format!("{}.{column}", self.target.name) } else { column.to_owned() }
    }

    /// The step's plan. The first call creates or alters the table, for the fields that `fields` returns.
    pub(crate) fn plan(&self, fields: impl FnOnce() -> Result<Vec<Field>>) -> Result<&Plan> {
        let _alone = self.planning.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plan) = self.plan.get() {
            return Ok(plan);
        }
        let fields = fields()?;
        let change = SchemaChange::new(&self.target, &fields)?;
        let mut plan = self.target.plan(change.table.clone(), &fields)?;
        match &self.committer.lease {
            Some(_) if !change.has_changes() => {}
            Some(lease) => plan = self.alter(lease, &fields)?,
            None => change.dry_run_notes().for_each(|note| self.note(&note)),
        }
        let first_look = || {
            self.target.dialect().notes(&plan).iter().for_each(|note| self.note(note));
            Ok(WasEmpty(!self.target.has_rows))
        };
        let is_empty = shared(&self.opening, first_look)?.0;
        plan.skips_lookup.set(is_empty && self.is_key_pinned && !plan.table.flags.triggers);
        if self.may_postpone(&plan.table) {
            plan.postpones = true;
            (plan.order.references, plan.order.has_hidden_references) = (Vec::new(), false);
        }
        // The database does not see a postponed row until it is too late to reject it.
        plan.prechecks.set(self.committer.is_rehearsal() || plan.postpones);
        Ok(self.plan.get_or_init(|| plan))
    }

    /// Whether rows that refer to each other have to wait for the step's end, and can. A trigger, or a
    /// later record with the same key, must find the rows before it in the table.
    fn may_postpone(&self, table: &Table) -> bool {
        self.committer.database.is_atomic()
            && self.is_only
            && self.target.dialect().capabilities().is_server
            && !table.references.is_empty()
            && !(table.flags.triggers || table.flags.rewritten)
            && (self.is_key_pinned || self.target.key.is_empty())
    }

    /// The step's plan, if it has been made.
    pub(crate) fn made_plan(&self) -> Option<&Plan> {
        self.plan.get()
    }

    /// Creates or alters the table. Another job may have done so first, so the table is described
    /// again under the lock.
    fn alter(&self, lease: &Lease, fields: &[Field]) -> Result<Plan> {
        let (target, notes) = self.committer.database.alter(Some(lease), |connection| {
            let change = SchemaChange::new(&self.target.again(connection)?, fields)?;
            let done = change.apply(connection).map_err(|error| match error {
                Error::BadRecord(problem) => Error::Failed(problem),
                other => other,
            });
            done.map_err(|error| error.at(format_args!("cannot set up {}", self.target.name)))?;
            Ok((self.target.again(connection)?, change.notes))
        })?;
        notes.iter().for_each(|note| self.note(note));
        target.check_table()?;
        self.target.plan(SchemaChange::new(&target, fields)?.table, fields)
    }

    /// A typed record's fields. Their kinds matter only for columns that are to be created.
    pub(crate) fn fields_of(&self, record: &impl Encode) -> Result<Vec<Field>> {
        let Some(names) = record.names()? else { return Ok(self.fields.clone()) };
        let pinned_key = if self.is_key_pinned { &self.opening.manifest.key[..] } else { &[] };
        let columns = NewColumns { declared: self.column_types, source: &self.fields, pinned_key };
        columns.fields(record, names, |fields| {
            let Some(table) = &self.target.table else { return Ok(vec![true; fields.len()]) };
            let stored = table.column_names();
            let pairs = names::pair(fields, &stored)?.into_iter();
            Ok(pairs.map(|column| column.is_none() && self.target.options.add_columns).collect())
        })
    }

    /// Says in the summary, once, if the database may have refused a record only because of its place
    /// in the order of writing.
    pub(super) fn suggest_atomic(&self, plan: &Plan, store: &dyn Store, error: &Error) {
        let (table, options) = (&plan.table, &self.target.options);
        let (is_reference, is_unique) =
            (store.is_reference_violation(error), store.is_unique_violation(error));
        let why = match () {
            () if options.is_atomic() => return,
            () if is_reference && !table.references.is_empty() => {
                "a row may come before the one that it refers to"
            }
            () if is_unique && options.delete_missing => {
                "the missing rows are deleted first, which frees their unique values"
            }
            () if is_unique && table.flags.deferrable => {
                "deferrable constraints are checked only at the end"
            }
            () => return,
        };
        let note = format!("{} may load the refused records, since {why}", Setting::Atomic);
        self.atomic_note.call_once(|| self.note(&note));
    }

    pub(crate) fn note(&self, note: &str) {
        self.committer.cx.notify(Notice::Note(note));
    }
}
