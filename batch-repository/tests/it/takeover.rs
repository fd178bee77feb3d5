//! Leases and locks, among threads of one process.

use std::{sync::mpsc, thread, time::Duration};

use batch_core::{
    BatchStatus, Error, Result,
    contract::{Launch, Run, Work, outcome},
    store::{HeartbeatReply, JobRepository, Lease, Liveness, PartitionTerm, Progress},
};
use batch_repository::{Backend, Database, TestDatabase};

use crate::support::{BRIEFLY, RECEIPTS, context, insert, receipts, run, value, wait_for_backend};

/// Runs `sql` in a transaction that stands still during `meanwhile`, and gives how its commit went.
fn stalled(target: &Database, lease: &Lease, sql: &str, meanwhile: impl FnOnce()) -> Result<()> {
    thread::scope(|scope| {
        let ((ready, is_ready), (wake, woken)) = (mpsc::channel(), mpsc::channel::<()>());
        let sleeper = scope.spawn(move || {
            target.write(Some(lease), |connection| {
                run(connection, sql)?;
                ready.send(()).unwrap();
                let _ = woken.recv();
                Ok(())
            })
        });
        is_ready.recv().unwrap();
        meanwhile();
        drop(wake);
        sleeper.join().unwrap()
    })
}

/// Makes each commit dawdle once it has passed its guard.
fn dawdle(db: &TestDatabase, table: &str) {
    db.execute(&format!(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_sleep(1); RETURN new; END';
         CREATE TRIGGER dawdle AFTER UPDATE OF seq ON {table} EXECUTE FUNCTION dawdle()"
    ));
}

#[test]
fn heartbeat_and_stop_get_past_a_transaction_in_progress() {
    TestDatabase::each(|db| {
        let repository = db.database().with_lock_timeout(BRIEFLY).repository();
        let mut run = Run::of_day(&repository, 1);
        let lease = run.lease;
        let held = stalled(&db.database(), &lease, "UPDATE batch_instance SET term = term", || {
            assert_eq!(run.heartbeat.beat().unwrap(), HeartbeatReply::Continue);
            repository.request_stop(&run.execution()).unwrap();
            assert_eq!(run.heartbeat.beat().unwrap(), HeartbeatReply::Stop);
        });
        held.unwrap();
    });
}

#[test]
fn a_commit_renews_the_lease() {
    TestDatabase::each(|db| {
        let repository = db.database().repository();
        let mut run = Run::of_day(&repository, 1);
        let mut work = run.visit(0);
        db.execute("UPDATE batch_execution SET heartbeat_at = '2001-01-01 00:00:00'");
        assert_eq!(run.instance().status, BatchStatus::Unknown);
        run.record(&mut work, outcome("i1"));
        assert_eq!(run.instance().status, BatchStatus::Started);
    });
}

#[test]
fn a_lock_that_cannot_be_seen_from_here_proves_nothing() {
    TestDatabase::each(|db| {
        let repository = db.database().repository();
        // This very host name and process id, and a free lock, but of another kernel or folder.
        let dead = Run::of_day(&repository, 1).execution();
        let (stored, elsewhere) =
            (value(db, "SELECT lock_file FROM batch_execution"), tempfile::tempdir().unwrap());
        let foreign = elsewhere.path().join("batchctl-lease-another-boot-00ff");
        std::fs::write(&foreign, "").unwrap();
        let status_with = |lock_file: &str| {
            db.execute(&format!("UPDATE batch_execution SET lock_file = '{lock_file}'"));
            batch_core::store::History::instance(&repository, dead.instance)
                .unwrap()
                .unwrap()
                .status
        };
        assert_eq!(status_with(foreign.to_str().unwrap()), BatchStatus::Starting);
        assert_eq!(status_with(&format!("{stored}0")), BatchStatus::Starting);
        assert_eq!(status_with(&stored), BatchStatus::Unknown);
        repository.close_lost(&dead).unwrap();
    });
}

#[test]
fn a_lease_runs_out_even_if_the_clock_was_set_back() {
    TestDatabase::each(|db| {
        let repository = db.database().repository();
        let run =
            Launch { lease: Duration::from_millis(50), ..Launch::of("import", 1) }.run(&repository);
        db.execute("UPDATE batch_execution SET heartbeat_at = '2999-01-01 00:00:00'");
        assert_eq!(repository.watch(&run.execution()).unwrap(), Liveness::Lost);
    });
}

#[test]
fn closing_an_execution_removes_its_lock_file() {
    TestDatabase::each(|db| {
        let repository = db.database().repository();
        let (ended, lost) = (Run::of_day(&repository, 1), Run::of_day(&repository, 2));
        let files = || {
            let stored =
                db.rows("SELECT lock_file FROM batch_execution").into_iter().flatten().flatten();
            let paths = stored.map(|stored| match db.database().backend() {
                Backend::Sqlite => format!("{}-lease-{stored}", db.url()),
                Backend::Postgres => stored,
            });
            paths.filter(|path| std::fs::exists(path).unwrap()).count()
        };
        assert_eq!(files(), 2);
        ended.end(BatchStatus::Completed);
        repository.close_lost(&lost.execution()).unwrap();
        assert_eq!(files(), 0);
    });
}

#[test]
fn a_settle_waits_for_a_commit_in_flight() {
    let Some(db) = TestDatabase::postgres() else { return };
    db.execute(RECEIPTS);
    let repository = db.database().repository();
    let mut run = Run::of_day(&repository, 1);
    let (work, cx) = (run.visit(0), context(&repository));
    dawdle(&db, "batch_progress");
    thread::scope(|scope| {
        scope.spawn(|| insert(&db.database(), &cx, &work, 1).unwrap());
        wait_for_backend(&db, "wait_event = 'PgSleep'");
        assert_eq!(repository.confirm_progress(&work.lease, work.progress.slot).unwrap().seq, 1);
    });
}

#[test]
fn a_fence_waits_for_a_commit_in_flight() {
    let (home, Some(db)) = (TestDatabase::sqlite(), TestDatabase::postgres()) else { return };
    db.execute(RECEIPTS);
    let repository = home.database().repository();
    let mut run = Run::of_day(&repository, 1);
    let (work, cx) = (run.visit(0), context(&repository));
    let fence = || db.database().fence(&cx, &work.lease, work.progress.slot, 0).unwrap();
    assert_eq!(fence(), None);
    dawdle(&db, "batch_commit");
    thread::scope(|scope| {
        scope.spawn(|| insert(&db.database(), &cx, &work, 1).unwrap());
        wait_for_backend(&db, "wait_event = 'PgSleep'");
        assert_eq!(fence().unwrap().progress.seq, 1);
    });
}

#[test]
fn a_settle_ends_its_own_backend_that_never_commits() {
    let Some(db) = TestDatabase::postgres() else { return };
    let repository = db.database().with_lock_timeout(Duration::from_secs(1)).repository();
    let mut run = Run::of_day(&repository, 1);
    let work = run.visit(0);
    let past_the_guard = "UPDATE batch_instance SET term = term; UPDATE batch_progress SET seq = 1";
    let half_dead = stalled(&db.database(), &work.lease, past_the_guard, || {
        assert_eq!(repository.confirm_progress(&work.lease, work.progress.slot).unwrap().seq, 0);
    });
    assert!(matches!(half_dead, Err(Error::Transient(_))), "{half_dead:?}");
}

#[test]
fn a_fence_ends_older_terms_in_the_target_and_spares_other_instances() {
    let (home, Some(db)) = (TestDatabase::sqlite(), TestDatabase::postgres()) else { return };
    db.execute(RECEIPTS);
    let (repository, target) = (home.database().repository(), db.database());
    let (mut lost, other) = (Run::of_day(&repository, 1), Run::of_day(&repository, 2));
    let (old, cx) = (lost.visit(0), context(&repository));
    let spared = stalled(&target, &other.lease, "INSERT INTO receipts VALUES (7)", || {
        let ended = stalled(&target, &old.lease, "INSERT INTO receipts VALUES (1), (2)", || {
            repository.close_lost(&lost.execution()).unwrap();
            let new = Run::of_day(&repository, 1).resume(&old);
            target.fence(&cx, &new.lease, new.progress.slot, 0).unwrap();
            insert(&target, &cx, &new, 1).unwrap();
        });
        assert!(matches!(ended, Err(Error::Transient(_))), "{ended:?}");
    });
    spared.unwrap();
    assert_eq!(receipts(&db), [1, 7]);
}

#[test]
fn taking_a_partition_ends_its_earlier_holder_and_spares_a_parallel_step() {
    let Some(db) = TestDatabase::postgres() else { return };
    let (repository, target) = (db.database().repository(), db.database());
    let mut run = Run::of_day(&repository, 1);
    let (own, sibling) = (run.visit(0), run.visit(1));
    let holding = |work: &Work, partition_term| {
        work.lease.holding(&Progress {
            partition_term: PartitionTerm(partition_term),
            ..work.progress.clone()
        })
    };
    let spared = stalled(&target, &holding(&sibling, 1), "SELECT 1", || {
        let ended = stalled(&target, &holding(&own, 1), "SELECT 1", || {
            // Only the eviction that comes first matters here.
            let _ = repository.confirm_progress(&holding(&own, 2), own.progress.slot);
        });
        assert!(matches!(ended, Err(Error::Transient(_))), "{ended:?}");
    });
    spared.unwrap();
}
