//! A folder and a database to launch in.

use std::{fs, path::PathBuf};

use batch_core::{ErrorReport, InstanceId, Result};
use batch_flow::{Launch, Report};
use batch_jobs::{App, JobSpec, Outcome, Request, Runner};
use batch_repository::TestDatabase;
use tempfile::TempDir;

pub(crate) struct Fixture<'a> {
    pub(crate) db: &'a TestDatabase,
    pub(crate) app: App,
    folder: TempDir,
}

/// Runs `test` on a new database of each kind.
pub(crate) fn on_both(mut test: impl FnMut(Fixture<'_>)) {
    TestDatabase::each(|db| {
        test(Fixture { db, app: App::new(db.database()), folder: TempDir::new().unwrap() });
    });
}

impl Fixture<'_> {
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    /// The default launch, with a work folder of its own.
    pub(crate) fn launch(&self) -> Launch {
        Launch { work_dir: Some(self.path("work")), ..Launch::default() }
    }

    /// Launches `spec` with a reject limit.
    pub(crate) fn start(&self, spec: JobSpec, max_rejects: u64) -> Outcome {
        let launch = Launch { max_rejects: Some(max_rejects.into()), ..self.launch() };
        self.run(Request::new(spec, launch).unwrap()).unwrap()
    }

    pub(crate) fn run(&self, request: Request) -> Result<Outcome> {
        Runner::new(&self.app).launch(request)
    }

    pub(crate) fn restart(&self, id: i64) -> Result<Request> {
        let (history, instance) = self.app.instance(InstanceId(id))?;
        Request::restart(&history, &instance)
    }

    /// The first column of a query's rows, with spaces between them.
    pub(crate) fn column(&self, query: &str) -> String {
        let values = self.db.rows(query).into_iter().filter_map(|row| row[0].clone());
        values.collect::<Vec<_>>().join(" ")
    }
}

#[track_caller]
pub(crate) fn completed(outcome: Outcome) -> Report {
    match outcome {
        Outcome::Ran(report) if report.error.is_none() => report,
        other => panic!("it did not complete: {other:?}"),
    }
}

#[track_caller]
pub(crate) fn failed(outcome: Outcome) -> ErrorReport {
    outcome.error().expect("it should have failed").clone()
}
