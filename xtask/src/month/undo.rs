//! Undoing one instance, and a whole month.

use fastrand::Rng;

use super::{
    check,
    model::{Kind, Status, Table},
    site::Site,
};
use crate::Result;

const REFUSED: i32 = 7;

/// The instances whose undo the model can predict: loads without corrections or replays, and undos.
pub(super) fn candidates(table: &Table) -> Vec<usize> {
    let has_ledgers = table.is_keyed
        && table
            .instances
            .iter()
            .all(|it| !it.is_purged && (it.status == Status::Complete || !it.may_have_completed));
    table.find(|at, it| {
        let is_alone = table.find(|_, other| other.place == it.place) == [at];
        let has_committed = it.read() > 0 || matches!(it.kind, Kind::Undo(_));
        has_ledgers && is_alone && has_committed && it.repeated_deletes == 0 && !table.is_undone(at)
    })
}

/// Undoes an instance. If keys are in conflict, it is refused, and may then go on without them.
pub(super) fn one(table: &mut Table, of: usize, site: &mut Site<'_>, rng: &mut Rng) -> Result<()> {
    let mut undone = table.clone();
    let conflicts = undone.undo(of);
    let mut command = format!("undo {} --reason wrong", table.instances[of].id);
    if !conflicts.is_empty() {
        site.count("undo that is refused");
        let refusal = site.expect(&command, &[REFUSED])?;
        let lines = refusal["error"]["message"].as_str().unwrap_or_default().lines();
        let listed =
            lines.filter_map(|line| Some(line.strip_prefix("  (")?.split_once(')')?.0.to_owned()));
        check::same(
            "the keys in conflict",
            listed.collect(),
            conflicts.iter().map(u32::to_string).collect(),
        )?;
        table.instances[of].is_ahead_of_history = false;
        check::rows(table, site)?;
        if rng.bool() {
            return Ok(());
        }
        command += " --skip-changed";
    }
    site.count(if table.instances[of].kind == Kind::Load { "undo" } else { "undo of an undo" });
    if rng.u8(..4) == 0 {
        site.count("kill of an undo");
        site.kill_after(&command, rng.f32() * 3.0)?;
        check::rows(table, site).or_else(|_| check::rows(&undone, site))?;
    }
    let summary = site.expect(&format!("{command} --ok-if-complete"), &[0])?;
    *table = undone;
    table.instances[of].is_ahead_of_history = false;
    let undo = table.instances.last_mut().expect("the undo was added");
    undo.id = summary["instance"].as_u64().ok_or("the undo has no instance")?;
    check::totals(undo, &summary["totals"])?;
    check::rows(table, site)
}

/// Undoes every instance, newest first. Each undo must give back the table that its instance found.
pub(super) fn all(table: &Table, site: &mut Site<'_>) -> Result<()> {
    site.count("undo of a whole month");
    let mut earlier = table.clone();
    for instance in table.instances.iter().rev() {
        let allowed: &[i32] = if instance.events.is_empty() { &[0, REFUSED] } else { &[0] };
        site.expect(&format!("undo {} --reason rewind", instance.id), allowed)?;
        earlier.rows.clone_from(&instance.rows_before);
        check::rows(&earlier, site)?;
    }
    Ok(())
}
