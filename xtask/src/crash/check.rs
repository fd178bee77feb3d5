//! The promises, checked against the model.

use std::{collections::HashSet, fmt::Debug, fs};

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    job::Job,
    model::{Change, Expected, Fate, Record, Totals, expect},
    schedule::{Interface, Source},
};
use crate::Result;

#[derive(Deserialize)]
pub(super) struct Instance {
    pub(super) instance: u64,
    pub(super) status: String,
    pub(super) attempts: usize,
}

#[derive(Deserialize)]
struct Attempt {
    status: String,
    totals: Totals,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    counts: Totals,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct Reject {
    line: usize,
    raw: String,
    blocking: bool,
}

pub(super) fn equal<T: PartialEq + Debug>(what: &str, found: T, expected: T) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    let brief = |value: T| format!("{value:?}").chars().take(400).collect::<String>();
    Err(format!("{what}: found {}, expected {}", brief(found), brief(expected)).into())
}

/// The same items, as often, in any order.
fn same<T: Ord + Debug>(what: &str, mut found: Vec<T>, mut expected: Vec<T>) -> Result<()> {
    found.sort();
    expected.sort();
    let agreeing = found.iter().zip(&expected).take_while(|(a, b)| a == b).count();
    let what = format!("{what} ({} for {}), at the first difference", found.len(), expected.len());
    equal(&what, found.get(agreeing), expected.get(agreeing))
}

/// Oldest first.
pub(super) fn instances(job: &Job<'_>) -> Result<Vec<Instance>> {
    Ok(job.json::<Vec<Instance>>("list")?.into_iter().rev().collect())
}

/// The keys of the input, as `reconcile` spells them, each with its record's position.
fn keys(job: &Job<'_>) -> impl Iterator<Item = String> {
    let key = |(record, position): (&Record, u64)| match job.schedule.is_keyed() {
        true => record.id.to_string(),
        false => position.to_string(),
    };
    job.input.iter().zip(1..).map(key)
}

fn listed(job: &Job<'_>, instance: u64, standing: &str) -> Result<Vec<String>> {
    let keys = job.look(&format!("reconcile {instance} --keys {standing}"))?;
    Ok(keys.lines().map(str::to_owned).collect())
}

/// In mid-course too, the four standings share out the input.
pub(super) fn accounted_for(job: &Job<'_>) -> Result<()> {
    // A claim that was rolled back uses up a number.
    let instance = instances(job)?.remove(0).instance;
    let (balance, mut all): (Value, _) = (job.json(&format!("reconcile {instance}"))?, Vec::new());
    for standing in ["accepted", "filtered", "rejected", "unprocessed"] {
        let keys = listed(job, instance, standing)?;
        equal(&format!("the count of {standing} keys"), &balance[standing], &json!(keys.len()))?;
        all.extend(keys);
    }
    same("the keys of an interrupted run", all, keys(job).collect())
}

/// All is as one undisturbed run would have left it. Gives the number of instances.
pub(super) fn outcome(job: &Job<'_>) -> Result<usize> {
    let expected = expect(job.schedule, &job.input, &job.before);
    let instances = instances(job)?;
    let has_second_step = job.schedule.interface == Interface::JobFile;
    equal("the second step has run", job.trace_of_second_step().exists(), has_second_step)?;
    match job.output() {
        // An export that is launched again once it is complete runs as a new revision.
        Some((path, content)) => equal("the output", fs::read_to_string(path)?, content)?,
        None => {
            equal("instances", instances.len(), 1)?;
            same("the table's rows", job.table()?, expected.rows.clone())?;
        }
    }
    for Instance { instance, .. } in &instances {
        ledger(job, *instance, &job.input, &expected)?;
        pinned(job, *instance)?;
    }
    Ok(instances.len())
}

/// The table is as it was before `instance`, and one other instance says that it has undone it.
pub(super) fn undone(job: &Job<'_>, instance: u64) -> Result<()> {
    same("the table's rows after the undo", job.table()?, job.before.clone())?;
    let [_, undo] = &instances(job)?[..] else { return Err("there are not two instances".into()) };
    let [load, shown] =
        [instance, undo.instance].map(|id| job.json::<Value>(&format!("show {id}")));
    let (load, shown) = (load?, shown?);
    equal(
        "the links",
        (&load["undone_by"], &shown["undoes"]),
        (&json!(undo.instance), &json!(instance)),
    )?;
    equal("rows that the undo deleted", &shown["totals"]["deleted"], &load["totals"]["inserted"])?;
    let changes: Vec<Change> = job.json(&format!("changes {}", undo.instance))?;
    let inserted = load["totals"]["inserted"].as_u64().unwrap_or(0) as usize;
    let Expected { changes: made, .. } = expect(job.schedule, &job.input, &job.before);
    equal("values that the undo recorded", changes.len(), made.len() + 3 * inserted)
}

/// Each key is as if one job had written it and then the other, and both ledgers say so. Gives
/// whether each job was the later at some key.
pub(super) fn outcome_of_rivals(job: &Job<'_>) -> Result<bool> {
    let table = job.table()?;
    let last_by_rival: HashSet<_> =
        table.iter().filter(|it| it.is_foreign()).map(|it| it.id).collect();
    let inputs = [job.input.clone(), job.foreign_input()];
    let alone = inputs.each_ref().map(|input| expect(job.schedule, input, &job.before).rows);
    let is_last = |writer: usize, row: &Record| last_by_rival.contains(&row.id) == (writer == 1);
    let mut rows = Vec::new();
    for (writer, input) in inputs.iter().enumerate() {
        let from_other = alone[1 - writer].iter().filter(|row| is_last(writer, row));
        let original = job.before.iter().filter(|row| !is_last(writer, row));
        let met: Vec<_> = from_other.chain(original).cloned().collect();
        let expected = expect(job.schedule, input, &met);
        ledger(job, writer as u64 + 1, input, &expected)?;
        rows.extend(expected.rows.into_iter().filter(|row| is_last(writer, row)));
    }
    same("the table's rows", table, rows)?;
    let shared = alone[1].iter().filter(|row| row.is_foreign()).count();
    Ok((1..shared).contains(&last_by_rival.len()))
}

fn ledger(job: &Job<'_>, instance: u64, input: &[Record], expected: &Expected) -> Result<()> {
    attempts(job, instance, expected.totals)?;
    let changes: Vec<Change> = job.json(&format!("changes {instance}"))?;
    same("changes", changes.iter().collect(), expected.changes.iter().collect())?;

    let mut balance = json!({ "left_out": 0, "records": input.len(), "unprocessed": 0 });
    let standings =
        [("accepted", Fate::Accepted), ("filtered", Fate::Filtered), ("rejected", Fate::Rejected)];
    for (standing, fate) in standings {
        let keys = keys(job).zip(&expected.fates).filter(|(_, own)| **own == fate);
        let keys: Vec<_> = keys.map(|(key, _)| key).collect();
        balance[standing] = json!(keys.len());
        if !keys.is_empty() {
            same(&format!("{standing} keys"), listed(job, instance, standing)?, keys)?;
        }
    }
    equal("the balance", job.json(&format!("reconcile {instance}"))?, balance)?;

    if job.schedule.source.is_database() {
        let rejects: Vec<Value> = job.json(&format!("rejects {instance}"))?;
        let rejected = expected.fates.iter().filter(|fate| **fate == Fate::Rejected);
        return equal("rejects", rejects.len(), rejected.count());
    }
    let as_rejects = job.parts(input).flat_map(|part| {
        part.iter().scan(2, |next_line, record| {
            let (line, raw) = (*next_line, record.csv().trim_end().to_owned());
            *next_line += raw.lines().count();
            Some(Reject { line, raw, blocking: false })
        })
    });
    let rejects = as_rejects.zip(&expected.fates).filter(|(_, fate)| **fate == Fate::Rejected);
    same("rejects", job.json(&format!("rejects {instance}"))?, rejects.map(|it| it.0).collect())
}

fn attempts(job: &Job<'_>, instance: u64, totals: Totals) -> Result<()> {
    let mut shown: Value = job.json(&format!("show {instance}"))?;
    let attempts: Vec<Attempt> = serde_json::from_value(shown["attempts"].take())?;
    let (last, earlier) = attempts.split_last().ok_or("the instance has no attempt")?;
    equal("the last attempt", last.status.as_str(), "COMPLETED")?;
    let odd =
        earlier.iter().map(|it| it.status.as_str()).find(|it| !["FAILED", "STOPPED"].contains(it));
    equal("an earlier attempt that neither failed nor stopped", odd, None)?;
    equal("totals", last.totals, totals)?;
    let read = attempts.iter().flat_map(|it| &it.steps).map(|step| step.counts.read).sum();
    equal("records read by all attempts", read, totals.read)
}

fn pinned(job: &Job<'_>, instance: u64) -> Result<()> {
    if job.schedule.source.is_database() || job.schedule.source == Source::SeveralFiles {
        return Ok(());
    }
    let digest = hex::encode(Sha256::digest(fs::read(&job.files("input")[0])?));
    let manifests: Vec<Value> = job.json(&format!("manifest {instance}"))?;
    let digests: HashSet<_> = manifests.iter().map(|it| it["sha256"].as_str()).collect();
    equal("the pinned digests", digests, HashSet::from([Some(digest.as_str())]))
}
