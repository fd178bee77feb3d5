//! Table targets, from a CSV file through the launcher to both databases.
#![allow(clippy::unwrap_used)]

mod closures;
mod corrections;
mod crashes;
mod deletes;
mod nested;
mod partitions;
mod refusals;
mod schemas;
mod sequences;
mod triggers;
mod types;
mod upsert;

use std::{cell::Cell, path::PathBuf};

use batch_core::{
    Counts, Limit, VisitId,
    store::{ChangeFilter, History, InstanceFilter},
};
use batch_flow::{Job, Launch, LaunchError, Launcher, Report, Step};
use batch_io::{Csv, Row, TableTarget, Tables};
use batch_repository::{Backend, Database, TestDatabase};

type Launched = Result<Report, LaunchError>;

/// A database, an input file, and a job `load` whose instances are numbered by `n`.
struct Bench<'a> {
    test: &'a TestDatabase,
    db: Database,
    folder: tempfile::TempDir,
    n: Cell<i64>,
}

fn on_both(test: impl Fn(&Bench<'_>)) {
    TestDatabase::each(|database| test(&Bench::new(database)));
}

fn on_sqlite(test: impl Fn(&Bench<'_>)) {
    test(&Bench::new(&TestDatabase::sqlite()));
}

fn on_postgres(test: impl Fn(&Bench<'_>)) {
    TestDatabase::postgres().inspect(|database| test(&Bench::new(database)));
}

impl<'a> Bench<'a> {
    fn new(test: &'a TestDatabase) -> Self {
        Self { test, db: test.database(), folder: tempfile::tempdir().unwrap(), n: Cell::new(0) }
    }

    /// The same PostgreSQL database, reached as a role that every server has and that owns nothing.
    fn unprivileged(&self) -> Self {
        self.execute("GRANT ALL ON SCHEMA public TO pg_monitor");
        let joint = if self.test.url().contains('?') { '&' } else { '?' };
        let url = format!("{}{joint}options=-crole%3Dpg_monitor", self.test.url());
        Self { db: Database::new(&url).unwrap(), ..Self::new(self.test) }
    }

    /// The first on SQLite, the second on PostgreSQL.
    fn either<T>(&self, sqlite: T, postgres: T) -> T {
        if self.db.backend() == Backend::Sqlite { sqlite } else { postgres }
    }

    #[track_caller]
    fn execute(&self, sql: &str) {
        self.test.execute(sql);
    }

    /// Each row as its values with `|` between them, and `~` for NULL.
    #[track_caller]
    fn rows(&self, sql: &str) -> Vec<String> {
        let spelt = |row: Vec<Option<String>>| {
            row.into_iter().map(|it| it.unwrap_or("~".into())).collect::<Vec<_>>()
        };
        self.test.rows(sql).into_iter().map(|row| spelt(row).join("|")).collect()
    }

    /// The target `t`.
    fn t(&self) -> TableTarget {
        self.db.upsert("t")
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join(format!("{}.csv", self.n.get()))
    }

    /// Turns to a new instance, with this input.
    fn deliver(&self, csv: &str) {
        self.n.set(self.n.get() + 1);
        self.replace(csv);
    }

    fn replace(&self, csv: &str) {
        std::fs::write(self.path(), csv).unwrap();
    }

    /// For the current instance, with any number of rejects.
    fn options(&self) -> Launch {
        Launch {
            max_rejects: Some(Limit::Percent(100.0)),
            work_dir: Some(self.folder.path().join("work")),
            ..Launch::with([("n", self.n.get())])
        }
    }

    fn step(&self, target: TableTarget) -> Step {
        Step::chunk("load").read(Csv::<Row>::from_path(self.path())).write(target)
    }

    fn job(&self, step: Step) -> Job {
        Job::builder("load").parameter::<i64>("n").start(step).build().unwrap()
    }

    fn launcher(&self) -> Launcher {
        Launcher::new(self.db.repository())
    }

    fn run(&self, step: Step, launch: &Launch) -> Launched {
        self.launcher().launch(&self.job(step), launch)
    }

    fn try_load(&self, target: TableTarget, csv: &str) -> Launched {
        self.deliver(csv);
        self.run(self.step(target), &self.options())
    }

    /// The totals of a new instance, as `tally` spells them.
    #[track_caller]
    fn load(&self, target: TableTarget, csv: &str) -> String {
        totals(self.try_load(target, csv))
    }

    /// Asserts that a new instance does not complete, for a reason with these words.
    #[track_caller]
    fn refuses(&self, target: TableTarget, csv: &str, words: &str) {
        fails(self.try_load(target, csv), words);
    }

    fn last_visit(&self) -> VisitId {
        let history = self.db.repository();
        let instance = history.instances(&InstanceFilter::default()).unwrap()[0].id;
        history.visits(instance).unwrap()[0].id
    }

    /// Those of the newest instance.
    fn rejects(&self) -> Vec<String> {
        let history = self.db.repository();
        history
            .rejects(self.last_visit())
            .map(|stored| stored.unwrap().reject.to_string())
            .collect()
    }

    /// Asserts that the newest instance has one reject for each line, with these words.
    #[track_caller]
    fn has_rejects(&self, expected: &[(u64, &str)]) {
        let rejects = self.rejects();
        assert_eq!(rejects.len(), expected.len(), "{rejects:#?}");
        for (reject, (line, words)) in rejects.iter().zip(expected) {
            assert!(
                reject.starts_with(&format!("line {line}:")) && reject.contains(words),
                "{rejects:#?}"
            );
        }
    }

    /// Those of the newest instance, as `key column old>new`.
    fn changes(&self) -> Vec<String> {
        let history = self.db.repository();
        let spelt = |value: Option<String>| value.unwrap_or("~".into());
        let changes = history.changes(self.last_visit(), ChangeFilter::All).map(Result::unwrap);
        changes
            .map(|it| {
                format!("{} {} {}>{}", it.key.join(","), it.column, spelt(it.old), spelt(it.new))
            })
            .collect()
    }
}

/// Counts that are not zero: `2 inserted, 1 rejected`.
fn tally(counts: Counts) -> String {
    let Counts { inserted, updated, unchanged, kept, deleted, filtered, rejected, .. } = counts;
    let all = [inserted, updated, unchanged, kept, deleted, filtered, rejected].into_iter();
    let named = all.zip("inserted updated unchanged kept deleted filtered rejected".split(' '));
    let parts: Vec<_> = named
        .filter(|(count, _)| *count > 0)
        .map(|(count, name)| format!("{count} {name}"))
        .collect();
    parts.join(", ")
}

#[track_caller]
fn totals(launched: Launched) -> String {
    match launched {
        Ok(report) => tally(report.totals),
        Err(error) => panic!("{error}"),
    }
}

#[track_caller]
fn fails(launched: Launched, words: &str) {
    let error = format!("{:?}", launched.expect_err("it should not complete"));
    assert!(error.replace("\\\"", "\"").contains(words), "{error}");
}

/// A header, and a line for each number.
fn lines(
    header: &str,
    numbers: impl IntoIterator<Item = i64>,
    line: impl Fn(i64) -> String,
) -> String {
    numbers.into_iter().fold(format!("{header}\n"), |csv, number| csv + &line(number) + "\n")
}
