//! The target that writes records to a table.

mod review;
mod several;
mod writer;

use std::sync::{Mutex, MutexGuard, PoisonError};

use batch_core::{
    Context, Error, Limit, Result, Target, Template,
    connector::{
        Chunk, Opening, Parallelism, Pinned, Replay, Requirements, Sink, Staged, TargetState,
    },
    ledger::Manifest,
    schema::Field,
    store::{Commit, Landed, Lease, Progress, Slot, Turn},
};
use batch_repository::Database;

use self::review::review;
pub use self::{several::SeveralTables, writer::SqlWriter};
use crate::{
    Encode,
    sql::{
        catalog::TableName,
        delete::Deletion,
        dialect::{self, count_rows},
        options::{OnConflict, TableOptions},
        prepare::{Freshness, TargetTable},
        write::{ChunkOutcome, OpenTable, StagedRows, Stager, is_dynamic},
    },
};

/// A target that inserts records whose keys are new, and updates rows whose values differ. Without
/// a key, it appends.
///
/// Made by [`Tables::upsert`](crate::Tables::upsert).
#[derive(Debug, Clone)]
#[must_use]
pub struct TableTarget {
    pub(crate) database: Database,
    pub(crate) name: Template,
    pub(crate) options: TableOptions,
    pub(crate) column_types: Vec<(String, crate::FieldType)>,
    pub(crate) schema: Option<String>,
}

impl TableTarget {
    /// Sets all options at once.
    pub fn options(self, options: TableOptions) -> Self {
        Self { options, ..self }
    }

    /// Looks for a name without a schema in this PostgreSQL schema, instead of on the search path.
    pub fn in_schema(self, schema: impl Into<String>) -> Self {
        Self { schema: Some(schema.into()), ..self }
    }

    /// Names the key's columns, which need a unique index. The default is the primary key. With an
    /// empty list, or no primary key, rows are appended.
    pub fn key(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.key = Some(columns.into_iter().map(Into::into).collect());
        self
    }

    /// Creates the table if it is missing, with a column for each field and the key as primary key.
    pub fn create(mut self) -> Self {
        self.options.create = true;
        self
    }

    /// Declares the type of the new column for a field of a Rust type, for `create` and `add_columns`.
    /// It may also name a field that only some records have. A `Row` has the types of its source.
    pub fn column_type(mut self, field: impl Into<String>, kind: crate::FieldType) -> Self {
        self.column_types.push((field.into(), kind));
        self
    }

    /// Allows keyless rows into a table that has rows. A primary key that fills itself, such as a
    /// serial number, is then not taken for the key.
    pub fn append(mut self) -> Self {
        self.options.append = true;
        self
    }

    /// Sets what a record does to a stored row that has the same key and different values.
    pub fn on_conflict(mut self, on_conflict: OnConflict) -> Self {
        self.options.on_conflict = on_conflict;
        self
    }

    /// Skips a record if the stored row has a later time or a greater number in this column.
    pub fn newer(mut self, column: impl Into<String>) -> Self {
        self.options.newer = Some(column.into());
        self
    }

    /// After the whole input is written, deletes the rows whose keys the input lacks.
    pub fn delete_missing(mut self) -> Self {
        self.options.delete_missing = true;
        self
    }

    /// Writes all records in one transaction, so that readers see all of them or none, and a failure
    /// leaves the rows as they were.
    pub fn atomic(mut self) -> Self {
        self.options.atomic = true;
        self
    }

    /// Makes the table, or its [scope](Self::scope), equal to the input, in one transaction. With a key,
    /// the rows that stay are updated in place.
    pub fn replace(mut self) -> Self {
        self.options.replace = true;
        self
    }

    /// Lets `delete_missing` or `replace` delete only the rows of which this condition is true. For a
    /// replace, a record of which it is not true is a reject.
    pub fn scope(mut self, condition: crate::Expression) -> Self {
        self.options.scope = Some(condition);
        self
    }

    /// Sets the most rows that `delete_missing` may delete, or by which `replace` may shrink the table.
    /// The default is 10 % of those that were there.
    pub fn max_deletes(mut self, limit: impl Into<Limit>) -> Self {
        self.options.max_deletes = Some(limit.into());
        self
    }

    /// Ignores the fields that have no column, instead of refusing the input.
    pub fn ignore_extra(mut self) -> Self {
        self.options.ignore_extra = true;
        self
    }

    /// Adds a column for each field that has none, instead of refusing the input.
    pub fn add_columns(mut self) -> Self {
        self.options.add_columns = true;
        self
    }

    /// Widens each column whose type a load inferred, if the input no longer fits it. The column
    /// gets the type that the source declares, or else the narrowest one that holds the old and the
    /// new values.
    pub fn widen(mut self) -> Self {
        self.options.widen = true;
        self
    }

    /// Accepts an unlogged table. A crash of the server empties it, and the history does not learn
    /// of that.
    pub fn allow_unlogged(mut self) -> Self {
        self.options.allow_unlogged = true;
        self
    }

    pub(super) fn prepare(&self, cx: &Context, freshness: Freshness) -> Result<TargetTable> {
        let mut name = TableName::parse(&cx.render(&self.name)?, self.database.backend())?;
        if let (Some(schema), None) = (&self.schema, &name.schema) {
            name = name.found_in(schema.clone());
        }
        TargetTable::prepare(cx, &self.database, &name, &self.options, freshness)
    }

    /// The handle through which a step writes.
    fn database_for(&self, is_atomic: bool, lease: Option<&Lease>) -> Database {
        if is_atomic && lease.is_some() { self.database.atomic() } else { self.database.clone() }
    }

    /// Without a lease, the table only rehearses.
    fn open_table<'a>(
        &'a self,
        (cx, database): (&Context, &Database),
        lease: Option<&Lease>,
        opening: &Opening<'a>,
        fields: &[Field],
    ) -> Result<OpenTable<'a>> {
        // Saving a round trip is safe on a server, where each chunk checks its columns' types too.
        // A partition always looks, since another may have created the table.
        let may_reuse = dialect::capabilities(&self.database).is_server
            && opening.findings.is_some()
            && opening.progress.range.is_none();
        let freshness = if may_reuse { Freshness::Recent } else { Freshness::Current };
        let mut target = self.prepare(cx, freshness)?.pinned_by(opening.manifest)?;
        target.database = database.clone();
        OpenTable::new(target, &self.column_types, cx, lease, opening, fields)
    }
}

impl<T: Encode> Target<T> for TableTarget {
    fn replay(&mut self, replay: &Replay) -> Result<()> {
        let options = &mut self.options;
        (options.delete_missing, options.scope, options.max_deletes) = (false, None, None);
        options.atomic |= std::mem::take(&mut options.replace);
        options.append |= replay.is_keyless;
        Ok(())
    }

    fn check(&self) -> Vec<Error> {
        self.options.conflicts().into_iter().map(|(_, error)| error).collect()
    }

    fn requirements(&self, cx: &Context) -> Result<Requirements> {
        let target = self.prepare(cx, Freshness::Current)?;
        let requirements = target.requirements(cx)?;
        target.require_columns(cx, &requirements.columns).map(|()| requirements)
    }

    fn appends(&self) -> bool {
        !self.options.replace
            && self.options.key.as_ref().map_or(self.options.append, Vec::is_empty)
    }

    fn is_atomic(&self) -> bool {
        self.options.is_atomic()
    }

    fn state(&self, cx: &Context) -> Result<TargetState> {
        Ok(self.prepare(cx, Freshness::Current)?.state())
    }

    fn row_count(&self, cx: &Context) -> Result<Option<u64>> {
        let target = self.prepare(cx, Freshness::Current)?;
        let count = |table| target.database.read(|connection| count_rows(connection, table));
        target.table.as_ref().map(count).transpose()
    }

    fn review(&self, cx: &Context, pinned: &Pinned, fields: &[Field]) -> Result<()> {
        let target = self.prepare(cx, Freshness::Recent)?.pinned_by(&pinned.manifest)?;
        review(&target, cx, pinned, is_dynamic::<T>().then_some(fields))
    }

    fn parallelism(&self, cx: &Context, manifest: &Manifest) -> Result<Parallelism> {
        Ok(self.prepare(cx, Freshness::Recent)?.parallelism(manifest))
    }

    fn fence(&self, cx: &Context, lease: &Lease, slot: Slot, seq: u64) -> Result<Option<Commit>> {
        self.database.fence(cx, lease, slot, seq)
    }

    fn open<'a>(
        &'a self,
        cx: &Context,
        lease: &Lease,
        opening: &Opening<'a>,
        fields: &[Field],
    ) -> Result<Box<dyn Sink<T> + 'a>> {
        let database = &self.database_for(self.options.is_atomic(), Some(lease));
        open_sink(self.open_table((cx, database), Some(lease), opening, fields)?)
    }

    fn rehearse<'a>(
        &'a self,
        cx: &Context,
        opening: &Opening<'a>,
        fields: &[Field],
    ) -> Result<Option<Box<dyn Sink<T> + 'a>>> {
        open_sink(self.open_table((cx, &self.database), None, opening, fields)?).map(Some)
    }
}

/// One table as a step's sink.
struct TableSink<'a> {
    table: OpenTable<'a>,
    deletion: Mutex<Deletion>,
}

impl TableSink<'_> {
    fn deletion(&self) -> MutexGuard<'_, Deletion> {
        self.deletion.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn open_sink<'a, T: Encode>(table: OpenTable<'a>) -> Result<Box<dyn Sink<T> + 'a>> {
    let deletion = Mutex::new(Deletion::new(&table));
    Ok(Box::new(TableSink { table: table.prepare::<T>()?, deletion }))
}

impl<T: Encode> Sink<T> for TableSink<'_> {
    fn lanes(&self) -> usize {
        self.table.lanes()
    }

    fn stage<'s>(&'s self, chunk: Chunk<T>) -> Result<Box<dyn Staged + 's>>
    where
        T: 's,
    {
        let Chunk { items, origin, outcome } = chunk;
        let mut chunk = ChunkOutcome { origin, outcome };
        let mut stager = Stager::new(&self.table, items.len(), &mut chunk);
        items.iter().try_for_each(|(index, record)| stager.push(*index, record))?;
        let batches = Vec::from_iter(stager.finish()?);
        Ok(Box::new(StagedRows { first: &self.table, batches, chunk }))
    }

    fn finish(&self, progress: &Progress, turn: &mut dyn Turn) -> Result<Landed> {
        self.deletion().finish(&self.table, progress, turn)
    }

    fn is_ready(&self) -> bool {
        self.deletion().has_made_room()
    }

    fn get_ready(&self, progress: &Progress, turn: &mut dyn Turn) -> Result<Landed> {
        self.deletion().make_room(&self.table, progress, turn)
    }
}
