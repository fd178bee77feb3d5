//! Compares the table and the ledger's answers with the model.

use fastrand::Rng;
use serde_json::Value;

use super::{
    delivery::{KEYS, Key},
    model::{Change, Instance, Outcome::*, Status, Table},
    site::Site,
};
use crate::Result;

/// Fails unless both sides have the same lines, in any order.
pub(super) fn same(what: &str, mut found: Vec<String>, mut expected: Vec<String>) -> Result<()> {
    found.retain(|line| {
        let twin = expected.iter().position(|other| other == line);
        twin.map(|at| expected.remove(at)).is_none()
    });
    if found.is_empty() && expected.is_empty() {
        return Ok(());
    }
    Err(format!("{what} differs\n  only batchctl has {found:?}\n  only the model has {expected:?}")
        .into())
}

pub(super) fn rows(table: &Table, site: &mut Site<'_>) -> Result<()> {
    let found = site.query(&format!("SELECT * FROM {}", table.name))?;
    let expected = table.rows.values().map(|row| table.print(row)).collect();
    same(&format!("table {}", table.name), found, expected)
}

pub(super) fn totals(instance: &Instance, json: &Value) -> Result<()> {
    let outcomes = [Inserted, Updated, Unchanged, Kept, Filtered, Rejected, Deleted];
    let mut expected = outcomes.map(|it| (it.name(), instance.count(it))).to_vec();
    expected.push(("read", instance.read()));
    counts("the summary", json, &expected)
}

/// Asks the ledger one question, most often about the last instance.
pub(super) fn one_answer(table: &Table, site: &mut Site<'_>, rng: &mut Rng) -> Result<()> {
    let last = table.instances.len() - 1;
    let instance = &table.instances[if rng.bool() { last } else { rng.usize(..=last) }];
    match rng.u8(..6) {
        0 => reconcile(instance, site),
        1 => rejects(table, instance, site),
        2 | 3 if table.is_keyed => trace(table, rng.u32(1..=KEYS), site),
        _ => changes(instance, site),
    }
}

/// Asks each kind of question, about every instance for which it has something to say.
pub(super) fn all_answers(table: &Table, site: &mut Site<'_>, rng: &mut Rng) -> Result<()> {
    rows(table, site)?;
    for instance in table.instances.iter().filter(|it| !it.is_purged) {
        if instance.events.iter().any(|event| !event.changes.is_empty()) {
            changes(instance, site)?;
        }
        if instance.count(Rejected) > 0 {
            rejects(table, instance, site)?;
        }
        if instance.count(Rejected) > 0 || instance.read() < instance.delivery.records.len() {
            reconcile(instance, site)?;
        }
    }
    let keys = rng.choose_multiple(1..=KEYS, if table.is_keyed { 3 } else { 0 });
    keys.into_iter().try_for_each(|key| trace(table, key, site))
}

pub(super) fn reconcile(instance: &Instance, site: &mut Site<'_>) -> Result<()> {
    if instance.is_ahead_of_history {
        let json = site.expect(&format!("reconcile {}", instance.id), &[0])?;
        return same("may_lag", vec![json["may_lag"].to_string()], vec!["true".into()]);
    }
    if !has_settled_ledger(instance) {
        return Ok(());
    }
    let json = site.expect(&format!("reconcile {}", instance.id), &[0])?;
    let (records, read) = (instance.delivery.records.len(), instance.read());
    let (filtered, rejected) = (instance.count(Filtered), instance.count(Rejected));
    let expected = [
        ("records", records),
        ("accepted", read - filtered - rejected),
        ("filtered", filtered),
        ("rejected", rejected),
        ("unprocessed", records - read),
    ];
    counts("reconcile", &json, &expected)
}

fn changes(instance: &Instance, site: &mut Site<'_>) -> Result<()> {
    let Some(json) = ask("changes", instance, site)? else { return Ok(()) };
    let expected = instance.events.iter().flat_map(|event| {
        event.changes.iter().map(|change| format!("{} {}", event.key, print_change(change)))
    });
    same("changes", found_changes(&json).collect(), expected.collect())
}

fn rejects(table: &Table, instance: &Instance, site: &mut Site<'_>) -> Result<()> {
    let Some(json) = ask("rejects", instance, site)? else { return Ok(()) };
    let found = list(&json).map(|it| {
        format!("line {}, key {}: {}", it["line"], text(&it["key"][0]), text(&it["raw"]))
    });
    let delivery = &instance.delivery;
    let expected = instance.rejects().into_iter().map(|record| {
        // A record without a key is known by its number.
        let key = if table.is_keyed { delivery.records[record].key as usize } else { record + 1 };
        let (line, raw) = (delivery.place_of(record).1, delivery.line(record));
        format!("line {line}, key {key}: {raw}")
    });
    same("rejects", found.collect(), expected.collect())
}

/// A kill may have come before the manifest was stored, or before the history had the last chunk.
fn has_settled_ledger(instance: &Instance) -> bool {
    let has_manifest = instance.read() > 0 || instance.status == Status::Complete;
    has_manifest && !instance.is_ahead_of_history
}

/// Asks about an instance. If it was purged, the question must be refused.
fn ask(command: &str, instance: &Instance, site: &mut Site<'_>) -> Result<Option<Value>> {
    if !has_settled_ledger(instance) {
        return Ok(None);
    }
    let code = if instance.is_purged { 7 } else { 0 };
    let json = site.expect(&format!("{command} {}", instance.id), &[code])?;
    Ok((!instance.is_purged).then_some(json))
}

fn trace(table: &Table, key: Key, site: &mut Site<'_>) -> Result<()> {
    let json = site.expect(&format!("trace {key} --table {}", table.name), &[0])?;
    let entry = |id: u64, outcome: &str, file: &str, mut changes: Vec<String>| {
        changes.sort();
        let file = file.rsplit('/').next().unwrap_or_default();
        format!("instance {id} {outcome} {file} [{}]", changes.join(", "))
    };
    let is_settled =
        |id: &Value| !table.instances.iter().any(|it| *id == it.id && it.is_ahead_of_history);
    let found = list(&json)
        .filter(|it| it["outcome"] != "unprocessed" && is_settled(&it["instance"]))
        .map(|it| {
            let source = it["file"].as_str().unwrap_or(text(&it["source"]));
            let file = if it["line"].is_null() { "" } else { source };
            let changes = list(&it["changes"]).map(found_change).collect();
            entry(it["instance"].as_u64().unwrap_or(0), text(&it["outcome"]), file, changes)
        });
    let mut expected = Vec::new();
    for instance in table.instances.iter().filter(|it| !it.is_purged && !it.is_ahead_of_history) {
        for event in instance.events.iter().filter(|event| event.key == key) {
            let file = event.record.map(|record| instance.delivery.place_of(record).0);
            let changes = event.changes.iter().map(print_change).collect();
            let outcome = event.outcome.name();
            expected.push(entry(instance.id, outcome, &file.unwrap_or_default(), changes));
        }
    }
    same("trace", found.collect(), expected)
}

pub(super) fn counts(what: &str, json: &Value, expected: &[(&str, usize)]) -> Result<()> {
    let found = expected.iter().map(|(name, _)| format!("{} {name}", json[*name]));
    let expected = expected.iter().map(|(name, count)| format!("{count} {name}"));
    same(what, found.collect(), expected.collect())
}

/// The lines of an answer to `changes`.
pub(super) fn found_changes(json: &Value) -> impl Iterator<Item = String> {
    list(json).map(|it| format!("{} {}", text(&it["key"][0]), found_change(it)))
}

fn print_change((column, old, new): &Change) -> String {
    format!("{column}: {old} -> {new}")
}

fn found_change(json: &Value) -> String {
    format!("{}: {} -> {}", text(&json["column"]), text(&json["old"]), text(&json["new"]))
}

fn list(json: &Value) -> impl Iterator<Item = &Value> {
    json.as_array().into_iter().flatten()
}

fn text(json: &Value) -> &str {
    json.as_str().unwrap_or_default()
}
