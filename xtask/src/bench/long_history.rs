//! A history of any length. batchctl runs its first instance, its last two, and nothing in between:
//! those are copies of the first, since a hundred thousand launches would take an hour.

use std::{
    fmt::Write,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    Result,
    command::output,
    rig::{Database, Engine, operate},
};

const JOBS: u64 = 3;
/// One instance in so many has failed, and nobody has seen to it.
const FAILED_EVERY: u64 = 50;
/// The key of every copy. Those of the large instance lie below it, but for its last.
pub(super) const COPIED_KEY: u64 = 1_000_000_000;
pub(super) const HIGHEST_KEY: u64 = 2 * COPIED_KEY;

const JOB: &str = r#"name = "job-0"
[parameters]
date = { type = "date" }
[[step]]
name = "load"
read = { file = "${date}.csv" }
write = { table = "stock" }
require = { "units must not be negative" = "units >= 0" }
"#;

/// The tables that the first instance has rows in, each with the columns that number things.
const COPIED: [(&str, &[&str]); 8] = [
    ("batch_instance", &["id"]),
    ("batch_execution", &["id", "instance_id"]),
    ("batch_visit", &["id", "instance_id", "manifest_id"]),
    ("batch_progress", &["visit_id"]),
    ("batch_step", &["id", "execution_id", "visit_id"]),
    ("batch_manifest", &["id", "instance_id", "visit_id"]),
    ("batch_key_block", &["manifest_id"]),
    ("batch_chunk", &["visit_id", "step_id"]),
];

pub(super) struct History<'a> {
    pub(super) binary: &'a Path,
    pub(super) database: Database,
    pub(super) folder: PathBuf,
    /// The last has failed, and the one before it has the rejects.
    pub(super) instances: u64,
    pub(super) rejects: u64,
}

impl History<'_> {
    /// `words` is split at spaces.
    pub(super) fn command(&self, words: &str) -> Command {
        let mut command = operate(self.binary, &self.folder, &self.database);
        command.args(words.split(' '));
        command
    }

    /// How many values the large instance has overwritten.
    pub(super) fn changes(&self) -> u64 {
        (self.rejects / 10).max(100)
    }

    pub(super) fn make(&self) -> Result<()> {
        fs::create_dir(&self.folder)?;
        fs::write(self.folder.join("job.toml"), JOB)?;
        let run = |date: &str, rows: &str, flags: &str| -> Result<Command> {
            fs::write(self.folder.join(format!("{date}.csv")), format!("id,units\n{rows}"))?;
            Ok(self.command(&format!("run job.toml date={date}{flags}")))
        };
        self.database.sql(&format!(
            "CREATE TABLE stock (id bigint PRIMARY KEY, units integer);
             {} INSERT INTO stock SELECT n, 0 FROM numbers;",
            numbers(1, self.changes())
        ))?;
        output(&mut run("1900-01-01", &format!("{COPIED_KEY},1\n"), "")?)?;
        COPIED.iter().try_for_each(|(table, numbered)| self.copy(table, numbered))?;

        let mut rows = String::new();
        for id in 1..=self.changes() + self.rejects {
            match id % 3 {
                _ if id <= self.changes() => writeln!(rows, "{id},1"),
                0 => writeln!(rows, "{id},-{id}"),
                _ => writeln!(rows, "{id},about {id}"),
            }?;
        }
        writeln!(rows, "{HIGHEST_KEY},1")?;
        output(&mut run("2026-01-01", &rows, " --max-rejects 100%")?)?;
        if run("2026-01-02", "1,none\n", "")?.output()?.status.code() != Some(1) {
            return Err("the last instance was to fail".into());
        }
        let counts = "SELECT count(*), (SELECT count(*) FROM batch_reject WHERE NOT blocking) FROM batch_instance;";
        match self.database.sql(counts)? {
            counts if counts == format!("{}|{}", self.instances, self.rejects) => Ok(()),
            counts => Err(format!("the history has {counts} instances and rejects").into()),
        }
    }

    /// Copies the rows of instance 1, whose numbers are all 1. Each job gets a date for each day.
    fn copy(&self, table: &str, numbered: &[&str]) -> Result<()> {
        let (last, is_sqlite) = (self.instances - 2, self.database.engine() == Engine::Sqlite);
        let back = format!("({last} - n) / {JOBS}");
        let (columns, date) = match is_sqlite {
            true => (
                format!("SELECT name FROM pragma_table_info('{table}');"),
                format!("date('2025-12-31', (-({back})) || ' days')"),
            ),
            false => (
                format!(
                    "SELECT column_name FROM information_schema.columns WHERE table_name = '{table}';"
                ),
                format!("(date '2025-12-31' - {back})"),
            ),
        };
        let columns = self.database.sql(&columns)?;
        let value = |column: &str| match column {
            _ if numbered.contains(&column) => "n".to_owned(),
            "job" => format!("'job-' || (n % {JOBS})"),
            "instance_key" => "n || substr(instance_key, 8)".to_owned(),
            "business_date" => date.clone(),
            "parameters" => format!("replace(parameters, '1900-01-01', CAST({date} AS text))"),
            "status" | "exit_code" => {
                format!("CASE WHEN n % {FAILED_EVERY} = 0 THEN 'FAILED' ELSE {column} END")
            }
            _ => column.to_owned(),
        };
        let values = Vec::from_iter(columns.lines().map(value)).join(", ");
        let own_ids = if is_sqlite { "" } else { "OVERRIDING SYSTEM VALUE" };
        let mut script = format!(
            "{} INSERT INTO {table} ({}) {own_ids} SELECT {values} FROM numbers, {table};",
            numbers(2, last),
            columns.replace('\n', ", ")
        );
        if !is_sqlite && numbered.contains(&"id") {
            write!(script, "SELECT setval(pg_get_serial_sequence('{table}', 'id'), {last});")?;
        }
        self.database.sql(&script).map(drop)
    }
}

fn numbers(first: u64, last: u64) -> String {
    format!(
        "WITH RECURSIVE numbers (n) AS (SELECT {first} UNION ALL SELECT n + 1 FROM numbers WHERE n < {last})"
    )
}
