//! Opening, migrating and purging.

use batch_core::{
    BatchStatus, Error, Link, LinkKind, Refusal,
    connector::Outcome,
    contract::{Launch, Run, all, outcome, reject},
    store::{History, InstanceFilter, JobRepository, Purge},
};
use batch_repository::{Backend, Migrated, Repository, TestDatabase};
use chrono::{TimeDelta, Utc};

use crate::support::value;

fn older_than(days: i64) -> Purge {
    Purge { ended_before: Utc::now() - TimeDelta::days(days), job: None }
}

fn with_a_reject(repository: &Repository, day: i64) -> Run<'_> {
    let mut run = Run::of_day(repository, day);
    let mut work = run.visit(0);
    run.record(&mut work, Outcome { rejects: vec![reject(1)], ..outcome("r1") });
    run
}

#[test]
fn opening_creates_nothing() {
    TestDatabase::each(|db| {
        let database = db.database();
        let repository = database.repository();
        for _and_again in 0..2 {
            assert!(Repository::open(&database).unwrap().is_none());
        }
        assert_eq!(database.exists(), database.backend() == Backend::Postgres);
        assert_eq!(repository.migrate().unwrap(), Migrated { from: 0, to: 2 });
        let opened = Repository::open(&database).unwrap().unwrap();
        assert_eq!(opened.id().unwrap(), repository.id().unwrap());
    });
}

#[test]
fn a_newer_repository_is_refused_untouched() {
    TestDatabase::each(|db| {
        db.database().repository().migrate().unwrap();
        db.execute("UPDATE batch_repository SET version = 99");
        let repository = db.database().repository();
        for result in [
            Repository::open(&db.database()).map(drop),
            repository.migrate().map(drop),
            repository.instances(&InstanceFilter::default()).map(drop),
            repository.claim(&Launch::of("import", 1).revision(None, None)).map(drop),
        ] {
            assert!(
                matches!(result, Err(Error::Refused(Refusal::NewerRepository, _))),
                "{result:?}"
            );
        }
        let state = "SELECT version + (SELECT count(*) FROM batch_instance) FROM batch_repository";
        assert_eq!(value(db, state), "99");
    });
}

#[test]
fn diesels_and_spring_batchs_tables_are_left_alone() {
    TestDatabase::each(|db| {
        let theirs = [
            "__diesel_schema_migrations",
            "batch_job_instance",
            "batch_job_execution",
            "batch_step_execution",
        ];
        for table in theirs {
            db.execute(&format!("CREATE TABLE {table} AS SELECT '0001' AS version"));
        }
        with_a_reject(&db.database().repository(), 1).end(BatchStatus::Completed);
        for table in theirs {
            assert_eq!(db.rows(&format!("SELECT * FROM {table}")), [[Some("0001".to_owned())]]);
        }
    });
}

#[test]
fn a_purge_of_ten_thousand_instances_spares_the_failed_and_the_live() {
    TestDatabase::each(|db| {
        let repository = db.database().repository();
        let complete = with_a_reject(&repository, 1).end(BatchStatus::Completed);
        with_a_reject(&repository, 2).end(BatchStatus::Failed);
        // Copies of the complete one, and for one of them more rejects than a transaction deletes.
        db.execute(
            "CREATE TABLE n AS WITH RECURSIVE n (n) AS
                 (SELECT 1 UNION ALL SELECT n + 1 FROM n WHERE n < 9999) SELECT n FROM n;
             INSERT INTO batch_instance (job, instance_key, revision, parameters, status, attempts, term, created_at)
                 SELECT 'import', 'copy ' || n, 1, '[]', 'COMPLETED', 1, 2, current_timestamp FROM n;
             INSERT INTO batch_visit (instance_id, name, kind, branch, route_position, status, exit_code, exit_description)
                 SELECT id, 'load', 'chunk', '', 0, status, status, '' FROM batch_instance WHERE id > 2;
             INSERT INTO batch_reject (visit_id, step_id, blocking, file, line, record_key, reason, raw)
                 SELECT id, 1, false, '', 1, '[]', '', '' FROM batch_visit WHERE id > 2
                 UNION ALL SELECT 1, 1, false, '', n, '[]', '', '' FROM n;
             UPDATE batch_instance SET ended_at = '2001-01-01 00:00:00'",
        );
        let mut live = with_a_reject(&repository, 3);

        assert_eq!(repository.purge(&older_than(30)).unwrap(), 10_000);
        assert_eq!(value(db, "SELECT count(*) FROM batch_reject"), "2");
        assert_eq!(repository.purge(&older_than(30)).unwrap(), 0);
        let kept = repository.latest(&complete.key).unwrap().unwrap();
        assert_eq!((kept.status, kept.purged_at.is_some()), (BatchStatus::Completed, true));
        assert_eq!(repository.visits(kept.id).unwrap()[0].totals().rejected, 1);
        assert_eq!(Run::of_day(&repository, 2).instance().attempts, 2);
        live.visit(1);
    });
}

#[test]
fn a_purge_that_was_cut_short_is_finished_by_the_next() {
    TestDatabase::each(|db| {
        let repository = db.database().repository();
        with_a_reject(&repository, 1).end(BatchStatus::Completed);
        db.execute("ALTER TABLE batch_reject RENAME TO away");
        assert!(repository.purge(&older_than(-1)).is_err());
        db.execute("ALTER TABLE away RENAME TO batch_reject");
        assert_eq!(repository.purge(&older_than(-1)).unwrap(), 1);
        assert_eq!(value(db, "SELECT count(*) FROM batch_reject"), "0");
    });
}

#[test]
fn a_purge_spares_the_whole_chain_of_an_unfinished_correction_and_its_replays() {
    TestDatabase::each(|db| {
        let repository = db.database().repository();
        let link = |kind, to| Some(Link { kind, to, reason: "wrong".into() });
        let run = |claim, status| Run::claim(&repository, &claim).unwrap().end(status);
        let (launch, replay) = (Launch::of("import", 1), Launch::of("replay", 1));
        let first = with_a_reject(&repository, 1).end(BatchStatus::Completed);
        run(replay.revision(None, link(LinkKind::Replays, first.id)), BatchStatus::Completed);
        let claim = launch.revision(Some(&first), link(LinkKind::Corrects, first.id));
        let second = run(claim, BatchStatus::Completed);
        let claim = launch.revision(Some(&second), link(LinkKind::Corrects, second.id));
        run(claim, BatchStatus::Failed);

        assert_eq!(repository.purge(&older_than(-1)).unwrap(), 0);
        launch.run(&repository).end(BatchStatus::Completed);
        assert_eq!(repository.purge(&older_than(-1)).unwrap(), 4);
    });
}

#[test]
fn a_purge_spares_what_an_unfinished_correction_needs() {
    TestDatabase::each(|db| {
        let repository = db.database().repository();
        let first = with_a_reject(&repository, 1);
        let corrected = first.end(BatchStatus::Completed);
        let link = Link { kind: LinkKind::Corrects, to: corrected.id, reason: "wrong".into() };
        let launch = Launch::of("import", 1);
        Run::claim(&repository, &launch.revision(Some(&corrected), Some(link)))
            .unwrap()
            .end(BatchStatus::Failed);

        assert_eq!(repository.purge(&older_than(-1)).unwrap(), 0);
        assert_eq!(all(repository.rejects(first.visits()[0].id)).len(), 1);
        launch.run(&repository).end(BatchStatus::Completed);
        assert_eq!(repository.purge(&older_than(-1)).unwrap(), 2);
    });
}
