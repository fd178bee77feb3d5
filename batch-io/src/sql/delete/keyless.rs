//! Deleting all rows in the scope of a replace that has no key.

use batch_core::{
    Error, Result, Setting, Term,
    schema::Fold,
    store::{Landed, Progress, Turn},
};

use super::{
    for_all_rows,
    old_rows::{BATCH_ROWS, Batches, OldRow, OldRows},
    restore::deleted_values,
};
use crate::{
    Cell, key,
    sql::{
        catalog::Table,
        dialect::{open_store, stream},
        later::{DeleteScope, instance_place, lineage},
        write::OpenTable,
    },
};

/// The rows to delete. Each has its address in the place of a key, which holds while the table is locked.
pub(super) struct Clearing {
    table: Table,
    batches: Batches,
}

impl Clearing {
    pub(super) fn plan(open: &OpenTable<'_>, progress: &Progress) -> Result<Self> {
        let (cx, target, dialect) = (&open.committer.cx, &open.target, open.target.dialect());
        check_newest(open)?;
        let look = || target.database.read(|connection| target.again(connection));
        let table =
            target.database.exists().then(look).transpose()?.and_then(|target| target.table);
        let mut rows = OldRows::new(cx);
        if let Some(table) = &table {
            let scope = DeleteScope::bind(target.options.scope.as_ref(), cx, table)?;
            let read = scope.columns.iter().map(|column| format!(", {}", dialect.readable(column)));
            let sql = format!(
                "SELECT {}{} FROM {} t",
                dialect.row_address(),
                String::from_iter(read),
                dialect.only(table)
            );
            target.database.read(|connection| {
                stream(connection, &sql, |page| {
                    cx.stop.check()?;
                    for row in scope.covered_rows(page.len(), |row, at| page.cell(row, 2 + at))? {
                        let mut address = Vec::new();
                        (0..2).for_each(|at| {
                            key::push(&mut address, &page.cell(row, at), Fold::Exact)
                        });
                        rows.push(&OldRow::absent(address))?;
                    }
                    Ok(())
                })
            })?;
        }
        // A row may refer to one of an earlier batch, which only a single statement could delete with it.
        let is_whole = table.as_ref().is_some_and(|table| !table.references.is_empty());
        let most = if is_whole { usize::MAX } else { BATCH_ROWS };
        Ok(Self { table: table.unwrap_or_default(), batches: Batches::new(rows, most, progress) })
    }

    pub(super) fn rows(&self) -> u64 {
        self.batches.rows.count
    }

    /// Commits the next batch of rows, if there is one.
    pub(super) fn commit_next(
        &mut self,
        open: &OpenTable<'_>,
        progress: &Progress,
        turn: &mut dyn Turn,
    ) -> Result<Option<Landed>> {
        let table = &self.table;
        self.batches.commit_next(progress, |rows, outcome| {
            let addresses: Vec<_> = rows.iter().map(|row| key::cells(&row.key)).collect();
            open.committer.commit(turn, |connection, _| {
                let mut outcome = outcome.clone();
                for alike in addresses.chunk_by(|one, next| one[0] == next[0]) {
                    let number = if let Cell::Integer(number) = alike[0][0] { number } else { 0 };
                    let places: Vec<_> =
                        alike.iter().map(|address| address[1].to_string()).collect();
                    let gone = open_store(connection).delete_at(
                        table,
                        number,
                        &places,
                        outcome.memory_limit,
                    );
                    let gone = gone.map_err(|error| for_all_rows(error, table))?;
                    // Only a cascade within the table can have taken a row away already.
                    if gone.len() < places.len() && table.references.is_empty() {
                        let name = &table.name;
                        return Err(Error::failed(format!(
                            "a trigger, rule or policy keeps rows of {name} from being deleted"
                        )));
                    }
                    let values =
                        (0..gone.len()).map(|row| (Vec::new(), deleted_values(table, &gone, row)));
                    outcome.changes.push_deleted_rows(&Vec::from_iter(values));
                    outcome.deleted += gone.len() as u64;
                }
                Ok(outcome)
            })
        })
    }
}

/// Fails if the step is a restart or a correction, and a later instance has written to the table. Without
/// a key, the rows of that instance cannot be told from the others.
fn check_newest(open: &OpenTable<'_>) -> Result<()> {
    let (cx, name) = (&open.committer.cx, &open.target.name);
    let is_restart = open.committer.lease.is_none_or(|lease| lease.term != Term::FIRST);
    let Some(place) = instance_place(cx, is_restart)? else { return Ok(()) };
    for writer in cx.history.writers_after(&open.target.destination(), place)? {
        if writer.commits > 0
            && lineage(cx, writer.instance)?.last().is_some_and(|first| first.id > place)
        {
            let message = format!(
                "instance {} is later and has written to {name}, and without a key this one would delete its rows too",
                writer.instance
            );
            let hint = format!(
                "if this input is to win over later ones, abandon the instance and launch with {}",
                Setting::Again
            );
            return Err(Error::failed(message).with_hint(hint));
        }
    }
    Ok(())
}
