//! Runs one attempt at an instance, in the product and in the model, and compares the two.

use serde_json::Value;

use super::{
    check,
    choices::Choice::*,
    delivery::KEYS,
    model::{Status, Table},
    site::Site,
};
use crate::Result;

/// Runs a command that begins or restarts the instance `at`.
pub(super) fn run(table: &mut Table, at: usize, command: &str, site: &mut Site<'_>) -> Result<()> {
    let answer = site.run(command)?;
    table.instances[at].is_ahead_of_history = false;
    let mut completed = table.clone();
    let did_nothing = answer.code == 0
        && table.instances[at].may_have_completed
        && check::rows(table, site).is_ok();
    let prediction = if did_nothing {
        completed.instances[at].status = Status::Complete;
        Ok(())
    } else {
        add_columns(&mut completed, at).complete(at)
    };
    if prediction.is_ok() && (answer.code == 0 || !table.lacks_a_ledger(at)) {
        let json = answer.expect(&[0])?;
        *table = completed;
        identify(table, at, number(&json["instance"])?)?;
        check::rows(table, site)?;
        return check::totals(&table.instances[at], &json["totals"]);
    }

    site.count("launch that fails midway or is refused");
    let reason = prediction.err().unwrap_or("a ledger was purged");
    let json = answer.expect(&[1, 7]).map_err(|error| format!("{error}\nbecause {reason}"))?;
    if json["attempt"].is_null() && table.instances[at].id == 0 {
        table.instances.pop();
        return check::rows(table, site);
    }
    if !json["attempt"].is_null() {
        identify(table, at, number(&json["instance"])?)?;
    }
    follow(table, at, site)?;
    if table.lacks_a_ledger(at) {
        abandon(table, at, site)?;
    }
    Ok(())
}

/// Like [`run`], but kills the process after about so many commits.
pub(super) fn kill(
    table: &mut Table,
    at: usize,
    command: &str,
    commits: f32,
    site: &mut Site<'_>,
) -> Result<()> {
    let id = site.kill_after(command, commits)?;
    identify(table, at, id)?;
    if site.is_history_apart() {
        if follow_by_table(table, at, site)? {
            site.count("kill that left an unfinished instance");
            return Ok(());
        }
        site.expect("recover", &[0])?;
    }
    if site.expect(&format!("show {id}"), &[0])?["status"] != "COMPLETED" {
        site.count("kill that left an unfinished instance");
        return follow(table, at, site);
    }
    site.count("kill that came too late");
    add_columns(table, at).complete(at).map_err(|reason| format!("it completed, but {reason}"))?;
    let instance = &table.instances[at];
    let is_waiting = instance.delivery.files().keys().any(|file| site.has_file(file));
    if instance.delivery.choices.has(Archive) && is_waiting {
        site.expect(&instance.command, &[0, 4])?;
    }
    check::rows(table, site)
}

pub(super) fn abandon(table: &mut Table, at: usize, site: &mut Site<'_>) -> Result<()> {
    site.count("abandon");
    site.expect(&format!("abandon {} --reason unwanted", table.instances[at].id), &[0])?;
    table.instances[at].status = Status::Abandoned;
    table.instances[at].is_ahead_of_history = false;
    check::rows(table, site)
}

/// Takes the model as far as an interrupted attempt has got. Only the number of its records is taken
/// from the history, and the table must then hold exactly what those records lead to.
fn follow(table: &mut Table, at: usize, site: &mut Site<'_>) -> Result<()> {
    let (id, records) = (table.instances[at].id, table.instances[at].delivery.records.len());
    let read = committed(id, site)?;
    site.log.push(format!("# instance {id} has committed {read} of {records} records"));
    if table.instances[at].delivery.choices.has_any(&[Atomic, Replace])
        && ![0, records].contains(&read)
    {
        return Err(
            format!("instance {id} is atomic, and has committed a part of its records").into()
        );
    }
    let went_on = |reason| format!("instance {id} went on, but {reason}");
    // New columns are added before the first chunk, so they may be there without it.
    if read > 0 || site.has_column(table.name, "note")? {
        add_columns(table, at);
    }
    table.write_records(at, read).map_err(went_on)?;
    if read == records && table.is_keyed {
        // Deletes and restores follow the records, and any of them may have committed.
        let stored = site.query(&format!("SELECT * FROM {}", table.name))?;
        for key in 1..=KEYS {
            let row = stored.iter().find(|row| row.starts_with(&format!("{key}|")));
            for step in [Table::reverse_orphan, Table::delete_missing] {
                if row != table.rows.get(&key).map(|row| table.print(row)).as_ref() {
                    step(table, at, key).map_err(went_on)?;
                }
            }
        }
        let mut completed = table.clone();
        table.instances[at].may_have_completed =
            completed.complete(at).is_ok() && completed.rows == table.rows;
    }
    check::rows(table, site)
}

/// A target that is apart from the history may be one chunk ahead of it after a kill. If the table
/// shows whether it is, this takes the model there and returns true. The history is left behind, so
/// that later operations meet it in that state.
fn follow_by_table(table: &mut Table, at: usize, site: &mut Site<'_>) -> Result<bool> {
    let (id, delivery) = (table.instances[at].id, &table.instances[at].delivery);
    let read = committed(id, site)?;
    let ahead = read + delivery.chunk_size();
    if read == 0 || ahead >= delivery.records.len() {
        return Ok(false);
    }
    let mut fitting = Vec::new();
    for count in [read, ahead] {
        let mut candidate = table.clone();
        let went_on = add_columns(&mut candidate, at).write_records(at, count);
        if went_on.is_ok() && check::rows(&candidate, site).is_ok() {
            candidate.instances[at].is_ahead_of_history = count == ahead;
            fitting.push(candidate);
        }
    }
    let Ok([only]) = <[Table; 1]>::try_from(fitting) else { return Ok(false) };
    *table = only;
    let count = table.instances[at].read();
    site.log.push(format!("# instance {id} has committed {count} records; the history has {read}"));
    if count == ahead {
        site.count("kill that left the history behind its target");
        check::reconcile(&table.instances[at], site)?;
    }
    Ok(true)
}

/// How many of an instance's records the history knows to be committed.
fn committed(id: u64, site: &mut Site<'_>) -> Result<usize> {
    Ok(number(&site.expect(&format!("show {id}"), &[0])?["totals"]["read"])? as usize)
}

fn add_columns(table: &mut Table, at: usize) -> &mut Table {
    if table.instances[at].delivery.choices.has(NewField) && !table.columns.contains(&"note") {
        table.columns.push("note");
    }
    table
}

/// Notes the instance's number. A restart keeps it, and a new instance has the highest so far.
fn identify(table: &mut Table, at: usize, id: u64) -> Result<()> {
    let known = table.instances[at].id;
    if id != known && (known != 0 || table.instances.iter().any(|other| other.id >= id)) {
        return Err(format!("the launch ran instance {id}, which is another one").into());
    }
    table.instances[at].id = id;
    Ok(())
}

fn number(json: &Value) -> Result<u64> {
    Ok(json.as_u64().ok_or(format!("{json} is not a number"))?)
}
