//! What keeps the writes to a table from being undone, whatever its rows hold.

use batch_core::{Context, LinkKind, Remedy, Result, ledger::Destination, store::TableIdentity};

use super::cannot_undo;
use crate::{
    input::pin,
    sql::{
        catalog::Table,
        delete::{CASCADED, Referrers},
        dialect::Plan,
        later::{TableVisit, WRITTEN_COLUMNS},
        prepare::TargetTable,
    },
};

/// Fails if the visits' deletes took along rows that the ledger does not have.
pub(super) fn check_no_cascade(
    target: &TargetTable,
    table: &Table,
    visits: &[TableVisit],
) -> Result<()> {
    for written in visits.iter().filter(|written| written.totals().deleted > 0) {
        let mut cascaded = None::<String>;
        for checkpoint in written.checkpoints() {
            cascaded = cascaded.or(checkpoint.get(CASCADED)?);
        }
        // Version 0.1 did not note whether they did.
        if TableIdentity::of(&written.stored.manifest)?.is_none() {
            cascaded = target
                .database
                .read(|connection| Referrers::of(connection, table))?
                .cascading()
                .first_table();
        }
        if let Some(other) = cascaded {
            let why = format!(
                "its deletes may have deleted or changed rows of {other} too, which the ledger lacks"
            );
            return Err(cannot_undo(written.instance.id, why));
        }
    }
    Ok(())
}

/// Fails if the table has none of the columns that the visits wrote besides its key. It is then another table.
pub(super) fn check_same_table(plan: &Plan, visits: &[TableVisit]) -> Result<()> {
    for written in visits {
        for checkpoint in written.checkpoints() {
            let mut names: Vec<String> = checkpoint.get(WRITTEN_COLUMNS)?.unwrap_or_default();
            names.retain(|name| !plan.key_names().contains(name));
            if !names.is_empty() && names.iter().all(|name| plan.table.column(name).is_none()) {
                let why =
                    format!("{} no longer has any of the columns that it wrote", plan.table.name);
                return Err(cannot_undo(written.instance.id, why));
            }
        }
    }
    Ok(())
}

/// Fails if a later instance that still stands builds on the visits. A replay would leave a part of their
/// input behind, and after a later increment their rows would never be read again.
pub(super) fn check_no_dependent(
    cx: &Context,
    destination: &Destination,
    visits: &[TableVisit],
) -> Result<()> {
    let Some(TableVisit { instance: undone, stored, .. }) = visits.last() else { return Ok(()) };
    for writer in cx.history.writers_after(destination, undone.id)?.iter().rev() {
        let Some(later) = cx.history.instance(writer.instance)? else { continue };
        let is_replay = later
            .link
            .as_ref()
            .is_some_and(|link| (link.kind, link.to) == (LinkKind::Replays, undone.id));
        let what = match is_replay {
            true => "has loaded its rejects",
            false if later.job == undone.job && pin::is_increment(&stored.manifest) => {
                "has read on from where it ended"
            }
            false => continue,
        };
        if TableVisit::standing(cx, &later, destination)?.iter().any(TableVisit::has_commits) {
            let error = cannot_undo(undone.id, format!("instance {} {what}", later.id));
            return Err(error
                .with_hint(format!("take that one back first, with {}", Remedy::Undo(later.id))));
        }
    }
    Ok(())
}
