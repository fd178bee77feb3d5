//! Real processes: each test starts itself again, and that copy plays the runner.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    time::Duration,
};

use batch_core::{
    BatchStatus, Error, JobExecution, Refusal,
    contract::{Launch, Run, outcome},
    store::{History, InstanceFilter, JobRepository, Liveness, VisitChoice},
};
use batch_repository::{Connection, Database, Repository, TestDatabase, database_error};
use diesel::prelude::*;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, waitpid};

use crate::support::{BRIEFLY, RECEIPTS, context, insert, receipts, run, wait_for_backend};

const RUNNER_OF: &str = "BATCH_TEST_RUNNER_OF";

diesel::table! {
    #[sql_name = "receipts"]
    receipt_rows {
        id -> Integer,
    }
}

/// A copy of the current test. It is killed when this is dropped.
struct Runner(Child);

impl Runner {
    fn start(db: &TestDatabase) -> Self {
        let child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap()])
            .env(RUNNER_OF, db.url())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        Self(child.unwrap())
    }

    /// Starts one, and waits until it has paused itself.
    fn paused(db: &TestDatabase) -> Self {
        let runner = Self::start(db);
        let (_, status) = waitpid(Some(runner.pid()), WaitOptions::UNTRACED).unwrap().unwrap();
        assert!(status.stopped(), "{status:?}");
        runner
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.0)
    }

    fn succeeds(mut self) {
        kill_process(self.pid(), Signal::CONT).unwrap();
        let output: Vec<_> =
            BufReader::new(self.0.stdout.take().unwrap()).lines().map(Result::unwrap).collect();
        assert!(self.0.wait().unwrap().success(), "{}", output.join("\n"));
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The database to work on, if this process is a runner.
fn as_runner() -> Option<Database> {
    std::env::var(RUNNER_OF).ok().map(|url| Database::new(&url).unwrap())
}

fn pause() {
    kill_process(getpid(), Signal::STOP).unwrap();
    // The signal may go to another thread, and reach this one a moment later.
    std::thread::sleep(Duration::from_millis(200));
}

fn short_lease() -> Launch {
    Launch { lease: BRIEFLY, ..Launch::of("import", 1) }
}

fn lost_execution(repository: &Repository) -> JobExecution {
    let instance = repository.latest(&short_lease().key).unwrap().unwrap();
    let execution = repository.executions(instance.id).unwrap().remove(0);
    assert_eq!(repository.watch(&execution).unwrap(), Liveness::Lost);
    execution
}

/// Takes the lost execution's visit over, and commits receipt 1.
fn take_over(repository: &Repository, lost: &JobExecution) {
    repository.close_lost(lost).unwrap();
    let mut run = Run::of_day(repository, 1);
    let work = run.start(VisitChoice::Resume(lost.steps[0].slot.visit));
    insert(repository.database(), &context(repository), &work, 1).unwrap();
    run.end(BatchStatus::Completed);
}

#[test]
fn eight_processes_start_on_a_new_database_at_once() {
    if let Some(database) = as_runner() {
        std::io::stdin().read_line(&mut String::new()).unwrap();
        let repository = database.repository();
        let mut run = Run::of_day(&repository, std::process::id().into());
        let mut work = run.visit(0);
        run.record(&mut work, outcome("i10"));
        run.end(BatchStatus::Completed);
        return;
    }
    TestDatabase::each(|db| {
        let mut runners = [(); 8].map(|()| Runner::start(db));
        runners.iter_mut().for_each(|runner| drop(runner.0.stdin.take()));
        runners.into_iter().for_each(Runner::succeeds);
        let completed =
            InstanceFilter { status: Some(BatchStatus::Completed), ..Default::default() };
        assert_eq!(db.database().repository().instances(&completed).unwrap().len(), 8);
    });
}

#[test]
fn a_killed_runner_is_taken_over_without_waiting_out_its_lease() {
    if let Some(database) = as_runner() {
        let repository = database.repository();
        let mut run =
            Launch { lease: Duration::from_secs(86_400), ..short_lease() }.run(&repository);
        run.visit(0);
        return pause();
    }
    TestDatabase::each(|db| {
        db.execute(RECEIPTS);
        let (runner, repository) = (Runner::paused(db), db.database().repository());
        let status = || repository.latest(&short_lease().key).unwrap().unwrap().status;
        assert_eq!(status(), BatchStatus::Started);
        drop(runner);
        assert_eq!(status(), BatchStatus::Unknown);
        take_over(&repository, &lost_execution(&repository));
        assert_eq!(receipts(db), [1]);
    });
}

#[test]
fn a_runner_paused_between_chunks_commits_nothing_when_it_wakes() {
    if let Some(database) = as_runner() {
        let repository = database.repository();
        let mut run = short_lease().run(&repository);
        let work = run.visit(0);
        pause();
        return assert!(matches!(
            insert(&database, &context(&repository), &work, 9),
            Err(Error::Fenced)
        ));
    }
    TestDatabase::each(|db| {
        db.execute(RECEIPTS);
        let (runner, repository) = (Runner::paused(db), db.database().repository());
        take_over(&repository, &lost_execution(&repository));
        runner.succeeds();
        assert_eq!(receipts(db), [1]);
    });
}

#[test]
fn a_runner_paused_in_the_middle_of_a_copy_loses_its_locks() {
    if let Some(database) = as_runner() {
        let repository = database.repository();
        let mut started = short_lease().run(&repository);
        let mut work = started.visit(0);
        let woken =
            database.commit(&context(&repository), &started.lease, &mut work, |connection| {
                run(connection, "INSERT INTO receipts VALUES (1)")?;
                let Connection::Postgres(connection) = connection else { unreachable!() };
                let copy = diesel::copy_from(receipt_rows::table).from_raw_data(
                    receipt_rows::table,
                    |out| {
                        out.write_all(b"2\n").unwrap();
                        pause();
                        QueryResult::Ok(())
                    },
                );
                copy.execute(connection).map(|_| outcome("i2")).map_err(database_error)
            });
        return assert!(matches!(woken, Err(Error::Transient(_))), "{woken:?}");
    }
    let Some(db) = TestDatabase::postgres() else { return };
    db.execute(RECEIPTS);
    let (runner, repository) = (Runner::paused(&db), db.database().repository());
    wait_for_backend(&db, "state = 'active' AND query LIKE 'COPY%'");
    take_over(&repository, &lost_execution(&repository));
    runner.succeeds();
    assert_eq!(receipts(&db), [1]);
}

#[test]
fn a_runner_paused_with_sqlites_write_lock_is_named_and_may_go_on() {
    if let Some(database) = as_runner() {
        let repository = database.repository();
        let mut started = short_lease().run(&repository);
        let mut work = started.visit(0);
        let woken =
            database.commit(&context(&repository), &started.lease, &mut work, |connection| {
                run(connection, "INSERT INTO receipts VALUES (1)")?;
                pause();
                Ok(outcome("i1"))
            });
        woken.unwrap();
        return;
    }
    let db = TestDatabase::sqlite();
    db.execute(RECEIPTS);
    let (runner, repository) =
        (Runner::paused(&db), db.database().with_lock_timeout(BRIEFLY).repository());
    let refusal = repository.close_lost(&lost_execution(&repository)).unwrap_err();
    assert!(matches!(refusal, Error::Refused(Refusal::AlreadyRunning, _)), "{refusal:?}");
    assert!(refusal.to_string().contains(&format!("process {} ", runner.0.id())), "{refusal}");
    runner.succeeds();
    assert_eq!(receipts(&db), [1]);
}
