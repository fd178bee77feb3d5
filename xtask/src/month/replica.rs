//! A table that an incremental job copies from a source whose writers go on working.
//!
//! Its model is short: after a run, the copy has every row of the source as it is now, once.

use std::{
    collections::BTreeMap,
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use serde_json::Value;

use super::{check, shell::Shell, site::Site};
use crate::{Result, rig::Engine};

const ROWS: &str = "SELECT id, units FROM replica";

/// The column that the job reads by.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cursor {
    /// The primary key of a source that only gains rows. The copy has no key.
    Id,
    /// A number that several changes can share, also across runs.
    Version,
    /// The time of the change. Some rows are dated far ahead.
    Time,
}

pub(super) struct Replica {
    cursor: Cursor,
    deletes: bool,
    /// The units of each row. Every write takes a new number, so each state of a row is distinct.
    source: BTreeMap<u32, u32>,
    copy: BTreeMap<u32, u32>,
    writes: u32,
    /// The parameter of the last instance, and how long the last plain run took.
    runs: u32,
    duration: Duration,
    /// Whether the ledger of the last instance was purged.
    pub(super) is_purged: bool,
}

impl Replica {
    pub(super) fn begin(site: &mut Site<'_>, rng: &mut Rng) -> Result<Self> {
        let (cursor, column, stamp_type) = [
            (Cursor::Id, "id", "integer"),
            (Cursor::Version, "stamp", "integer"),
            (Cursor::Time, "stamp", "timestamptz"),
        ][rng.usize(..3)];
        let deletes = cursor != Cursor::Id && rng.bool();
        site.execute(&format!(
            "CREATE TABLE orders (id integer PRIMARY KEY, units integer, stamp {stamp_type})"
        ))?;
        let db = format!("db = \"{}\"", site.data.location());
        let options = match (cursor, deletes) {
            (Cursor::Id, _) => "append = true",
            (_, false) => "key = [\"id\"]",
            (_, true) => "key = [\"id\"], delete_missing = true, max_deletes = 1000",
        };
        let job = format!(
            "name = \"copy\"\nincrementer = \"n\"\nparameters.n = {{ type = \"integer\" }}\n\
             [[step]]\nname = \"copy\"\n\
             read = {{ {db}, table = \"orders\", incremental = {{ column = \"{column}\" }} }}\n\
             write = {{ {db}, table = \"replica\", create = true, {options} }}\n"
        );
        site.write("copy.toml", &job)?;
        let (source, copy, duration) = (BTreeMap::new(), BTreeMap::new(), Duration::ZERO);
        let mut replica =
            Self { cursor, deletes, source, copy, writes: 0, runs: 0, duration, is_purged: false };
        replica.write_source(site, rng)?;
        replica.run("", site)?;
        Ok(replica)
    }

    pub(super) fn play_day(&mut self, site: &mut Site<'_>, rng: &mut Rng) -> Result<()> {
        let (roll, is_keyed) = (rng.u8(..10), self.cursor != Cursor::Id);
        if roll == 0 && is_keyed {
            site.count("increment: correction");
            // The source is as the last run read it, so the same range changes nothing.
            let command = format!("run copy.toml n={} --orphans delete", self.runs);
            // Without its ledger, the orphans of an instance are known only to a snapshot.
            let codes: &[_] = if self.is_purged && !self.deletes { &[0, 7] } else { &[0] };
            site.expect(&format!("{command} --correct fix{}", rng.u32(..)), codes)?;
            return self.compare(site);
        }
        self.write_source(site, rng)?;
        match roll {
            1 if is_keyed => {
                site.count("increment: full refresh");
                return self.run("--full-refresh", site);
            }
            2 if is_keyed => {
                site.count("increment: emptied copy");
                site.execute("DELETE FROM replica")?;
                self.copy.clear();
            }
            3 | 4 => self.kill_and_restart(site, rng)?,
            5.. if site.data.engine() == Engine::Postgres => self.run_beside_writers(site)?,
            _ => {}
        }
        self.run("", site)
    }

    /// Runs the next instance, after which the copy must be up to date.
    fn run(&mut self, flags: &str, site: &mut Site<'_>) -> Result<()> {
        site.count("increment");
        let before = if self.runs == 0 { Vec::new() } else { site.query(ROWS)? };
        let (command, started) = (self.next_command(), Instant::now());
        let json = site.expect(&format!("{command} {flags}"), &[0])?;
        self.duration = started.elapsed();
        if self.deletes {
            self.copy.clear();
        }
        self.copy.extend(&self.source);
        self.compare(site)?;
        self.compare_ledger(&before, &json, site)
    }

    fn next_command(&mut self) -> String {
        (self.runs, self.is_purged) = (self.runs + 1, false);
        format!("run copy.toml n={}", self.runs)
    }

    fn compare(&self, site: &mut Site<'_>) -> Result<()> {
        let expected = self.copy.iter().map(|(id, units)| format!("{id}|{units}")).collect();
        check::same("table replica", site.query(ROWS)?, expected)
    }

    /// The run's counts and changes must be the difference between the rows before it and now.
    fn compare_ledger(&self, before: &[String], run: &Value, site: &mut Site<'_>) -> Result<()> {
        let (mut changes, mut deleted) = (Vec::new(), 0);
        for (id, old) in before.iter().filter_map(|row| row.split_once('|')) {
            let new = self.copy.get(&id.parse()?).map(u32::to_string).unwrap_or_default();
            deleted += usize::from(new.is_empty());
            changes.extend((old != new).then(|| format!("{id} units: {old} -> {new}")));
        }
        let (inserted, updated) =
            (self.copy.len() + deleted - before.len(), changes.len() - deleted);
        let counts = [("inserted", inserted), ("updated", updated), ("deleted", deleted)];
        check::counts("the summary", &run["totals"], &counts)?;
        let answer = site.expect(&format!("changes {}", run["instance"]), &[0])?;
        let found = check::found_changes(&answer).filter(|change| change.contains(" units: "));
        check::same("changes", found.collect(), changes)
    }

    /// The source changes between the kill and the restart. It only gains rows, because a copy
    /// without `delete_missing` could otherwise rightly have or lack a row that was deleted.
    fn kill_and_restart(&mut self, site: &mut Site<'_>, rng: &mut Rng) -> Result<()> {
        site.count("increment: kill");
        let command = self.next_command() + " --chunk-size 1";
        site.kill_after(&command, rng.f32() * 3.0)?;
        let insert = self.insert(site.data.engine());
        site.execute(&insert)?;
        site.expect(&command, &[0, 4]).map(drop)
    }

    /// One writer takes a value and keeps its transaction open during a run, while another commits a
    /// higher value. The run may wait for the first writer, which commits when it has had time to end.
    fn run_beside_writers(&mut self, site: &mut Site<'_>) -> Result<()> {
        site.count("increment: transaction open during the read");
        let mut slow_writer = Shell::open(&site.data)?;
        let (slow, fast) = (self.insert(Engine::Postgres), self.insert(Engine::Postgres));
        site.log.push(format!("# open during the next run: {slow}"));
        slow_writer.sql(&format!("BEGIN; {slow}"))?;
        site.execute(&fast)?;
        let command = self.next_command();
        let (mut process, started) = (site.start(&command)?, Instant::now());
        while process.try_wait()?.is_none() && started.elapsed() < self.duration * 2 {
            thread::sleep(Duration::from_millis(2));
        }
        slow_writer.sql("COMMIT")?;
        site.wait(process)?.expect(&[0]).map(drop)
    }

    fn write_source(&mut self, site: &mut Site<'_>, rng: &mut Rng) -> Result<()> {
        let engine = site.data.engine();
        let mut statements = vec![self.insert(engine)];
        for _ in 0..rng.u8(1..6) {
            let ids: Vec<_> = self.source.keys().copied().collect();
            let id = ids[rng.usize(..ids.len())];
            statements.push(match (rng.u8(..8), self.cursor) {
                (0..3, _) | (_, Cursor::Id) => self.insert(engine),
                (3, _) if ids.len() > 2 => {
                    self.source.remove(&id);
                    format!("DELETE FROM orders WHERE id = {id}")
                }
                (roll, _) => {
                    self.writes += 1;
                    self.source.insert(id, self.writes);
                    let stamp = match (roll, self.cursor) {
                        (4, Cursor::Time) => "'2072-01-01 00:00:00+00:00'".into(),
                        _ => self.stamp(engine),
                    };
                    let units = self.writes;
                    format!("UPDATE orders SET units = {units}, stamp = {stamp} WHERE id = {id}")
                }
            });
        }
        site.execute(&statements.join("; "))
    }

    fn insert(&mut self, engine: Engine) -> String {
        self.writes += 1;
        self.source.insert(self.writes, self.writes);
        format!("INSERT INTO orders VALUES ({0}, {0}, {1})", self.writes, self.stamp(engine))
    }

    fn stamp(&self, engine: Engine) -> String {
        match (self.cursor, engine) {
            (Cursor::Time, Engine::Postgres) => "now()".into(),
            (Cursor::Time, Engine::Sqlite) => "strftime('%Y-%m-%d %H:%M:%f+00:00', 'now')".into(),
            _ => (self.writes / 2).to_string(),
        }
    }
}
