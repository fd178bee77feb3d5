//! One record as rows of several tables, all of them written or none.

use batch_core::{
    Context, Error, Result, Setting, Target,
    connector::{Chunk, Opening, Orphans, Pinned, Replay, Requirements, Sink, Staged, TargetState},
    schema::Field,
    store::{Commit, Landed, Lease, Progress, Slot, Turn},
};

use super::{
    TableTarget,
    review::{review, review_keyless},
};
use crate::{
    Encode, Row,
    sql::{
        delete,
        prepare::Freshness,
        write::{ChunkOutcome, OpenTable, StagedRows, Stager},
    },
};

/// Stages a chunk's rows for one table.
type Split<T> = dyn Fn(&mut Stager<'_, '_>, &[(u32, T)]) -> Result<()> + Send + Sync;

/// A target that writes each record to several tables of one database, in one transaction.
///
/// Made by [`TableTarget::fed_with`]. If any row of a record is refused, the record is a reject and
/// none of its rows is written. Tables are written in the order in which they were given.
#[must_use]
pub struct SeveralTables<T> {
    tables: Vec<(TableTarget, Box<Split<T>>)>,
}

impl TableTarget {
    /// Makes this the first of several tables. `row` makes its row from each record, and its key is
    /// the step's key.
    pub fn fed_with<T, R: Encode>(
        self,
        row: impl Fn(&T) -> R + Send + Sync + 'static,
    ) -> SeveralTables<T> {
        SeveralTables { tables: Vec::new() }.and(self, move |record| [row(record)])
    }
}

impl<T> SeveralTables<T> {
    /// Adds a table. `rows` makes its rows from each record. Rows that a record no longer has are
    /// not deleted.
    pub fn and<I>(
        mut self,
        table: TableTarget,
        rows: impl Fn(&T) -> I + Send + Sync + 'static,
    ) -> Self
    where
        I: IntoIterator<Item: Encode>,
    {
        let split: Box<Split<T>> = Box::new(move |stager, items| {
            items.iter().try_for_each(|(index, record)| {
                rows(record).into_iter().try_for_each(|row| stager.push(*index, &row))
            })
        });
        self.tables.push((table, split));
        self
    }

    fn first(&self) -> &TableTarget {
        &self.tables[0].0
    }

    fn sink<'a>(
        &'a self,
        cx: &Context,
        lease: Option<&Lease>,
        opening: &Opening<'a>,
        fields: &[Field],
    ) -> Result<Box<dyn Sink<T> + 'a>> {
        let database = &self.first().database_for(self.is_atomic(), lease);
        let open = |(at, (table, split)): (usize, &'a (TableTarget, Box<Split<T>>))| {
            let open = table.open_table((cx, database), lease, opening, fields)?;
            Ok((if at == 0 { open } else { open.secondary() }, &**split))
        };
        Ok(Box::new(OpenTables(self.tables.iter().enumerate().map(open).collect::<Result<_>>()?)))
    }
}

impl<T> Target<T> for SeveralTables<T> {
    fn replay(&mut self, replay: &Replay) -> Result<()> {
        let mut tables = self.tables.iter_mut();
        tables.try_for_each(|(table, _)| Target::<Row>::replay(table, replay))
    }

    fn check(&self) -> Vec<Error> {
        let tables = || self.tables.iter().map(|(table, _)| table);
        let mut errors: Vec<_> = tables().flat_map(Target::<Row>::check).collect();
        if tables().any(|table| table.database.location() != self.first().database.location()) {
            errors.push(Error::invalid("tables that are written together must be in one database"));
        }
        if tables().any(|table| table.options.delete_missing) {
            errors
                .push(Error::invalid("delete_missing is not for tables that are written together"));
        }
        if tables().any(|table| table.options.replace) {
            errors.push(Error::invalid("replace is not for tables that are written together"));
        }
        errors
    }

    fn is_atomic(&self) -> bool {
        self.tables.iter().any(|(table, _)| table.options.is_atomic())
    }

    fn requirements(&self, cx: &Context) -> Result<Requirements> {
        let mut requirements =
            self.first().prepare(cx, Freshness::Current)?.requirements(cx)?.key_only();
        for (number, (table, _)) in (2..).zip(&self.tables[1..]) {
            let target = table.prepare(cx, Freshness::Current)?;
            let (other, name) = (target.requirements(cx)?, target.name.recorded());
            requirements.source_order |= other.source_order;
            requirements.options.insert(format!("table {number}"), name.clone());
            let named = |(option, value)| (format!("{option} of {name}"), value);
            requirements.options.extend(other.options.into_iter().map(named));
        }
        Ok(requirements)
    }

    fn appends(&self) -> bool {
        self.tables.iter().any(|(table, _)| Target::<Row>::appends(table))
    }

    fn state(&self, cx: &Context) -> Result<TargetState> {
        Ok(self.first().prepare(cx, Freshness::Current)?.state())
    }

    fn review(&self, cx: &Context, pinned: &Pinned, _fields: &[Field]) -> Result<()> {
        if cx.correction.is_some_and(|correction| correction.orphans == Some(Orphans::Delete)) {
            return Err(Error::invalid(
                "orphans cannot be deleted from tables that are written together",
            )
            .with_hint(format!("give {}", Setting::Orphans.to("keep"))));
        }
        let first = self.first().prepare(cx, Freshness::Current)?;
        review(&first, cx, pinned, None)?;
        self.tables[1..].iter().try_for_each(|(table, _)| {
            let target = table.prepare(cx, Freshness::Current)?;
            target.check_table()?;
            target.check_stored_keys()?;
            if target.key.is_empty() { review_keyless(&target, &first, cx) } else { Ok(()) }
        })
    }

    fn fence(&self, cx: &Context, lease: &Lease, slot: Slot, seq: u64) -> Result<Option<Commit>> {
        self.first().database.fence(cx, lease, slot, seq)
    }

    fn open<'a>(
        &'a self,
        cx: &Context,
        lease: &Lease,
        opening: &Opening<'a>,
        fields: &[Field],
    ) -> Result<Box<dyn Sink<T> + 'a>> {
        self.sink(cx, Some(lease), opening, fields)
    }

    fn rehearse<'a>(
        &'a self,
        cx: &Context,
        opening: &Opening<'a>,
        fields: &[Field],
    ) -> Result<Option<Box<dyn Sink<T> + 'a>>> {
        self.sink(cx, None, opening, fields).map(Some)
    }
}

struct OpenTables<'a, T>(Vec<(OpenTable<'a>, &'a Split<T>)>);

impl<T> Sink<T> for OpenTables<'_, T> {
    fn stage<'s>(&'s self, chunk: Chunk<T>) -> Result<Box<dyn Staged + 's>>
    where
        T: 's,
    {
        let Chunk { items, origin, outcome } = chunk;
        let (mut chunk, mut batches) = (ChunkOutcome { origin, outcome }, Vec::new());
        for (open, split) in &self.0 {
            let mut stager = Stager::new(open, items.len(), &mut chunk);
            split(&mut stager, &items)?;
            batches.extend(stager.finish()?);
        }
        Ok(Box::new(StagedRows { first: &self.0[0].0, batches, chunk }))
    }

    fn finish(&self, _progress: &Progress, turn: &mut dyn Turn) -> Result<Landed> {
        delete::complete(&self.0[0].0, 0, turn)
    }
}
