//! `Database::commit` and `Database::fence`, wherever repository and target are.

use batch_core::{
    BatchStatus, Context, Error, Result,
    connector::Outcome,
    contract::{Run, Work, change, outcome, reject},
    store::{Commit, JobRepository, Landed, Lease, Turn},
};
use batch_repository::{Database, Repository, TestDatabase};

use crate::support::{RECEIPTS, context, insert, receipts, run};

struct Pairing<'a> {
    home: &'a TestDatabase,
    repository: Repository,
    cx: Context,
    db: &'a TestDatabase,
    target: Database,
}

impl<'a> Pairing<'a> {
    fn new(home: &'a TestDatabase, db: &'a TestDatabase) -> Self {
        db.execute(RECEIPTS);
        let repository = home.database().repository();
        Self { home, cx: context(&repository), repository, db, target: db.database() }
    }

    fn fence(&self, work: &Work) -> Result<Option<Commit>> {
        self.target.fence(&self.cx, &work.lease, work.progress.slot, work.progress.seq)
    }

    fn start(&self) -> (Run<'_>, Work) {
        let mut run = Run::of_day(&self.repository, 1);
        let work = run.visit(0);
        assert_eq!(self.fence(&work).unwrap(), None);
        (run, work)
    }

    fn take_over(&self, lost: &Run<'_>, work: &Work) -> (Run<'_>, Work) {
        self.repository.close_lost(&lost.execution()).unwrap();
        let mut run = Run::of_day(&self.repository, 1);
        let work = run.resume(work);
        (run, work)
    }

    fn insert(&self, work: &Work, id: i32) -> Result<Landed> {
        insert(&self.target, &self.cx, work, id)
    }

    /// Commits a receipt, and does what a runner does next.
    fn land(&self, work: &mut Work, id: i32) {
        if let Landed::Elsewhere(commit) = self.insert(work, id).unwrap() {
            self.repository.record(&commit).unwrap();
        }
        work.progress = self.repository.confirm_progress(&work.lease, work.progress.slot).unwrap();
    }
}

fn in_two_databases(test: impl Fn(&Pairing<'_>)) {
    let kinds: [fn() -> _; 2] = [|| Some(TestDatabase::sqlite()), TestDatabase::postgres];
    for (home, db) in kinds.iter().flat_map(|home| kinds.map(|db| (home(), db()))) {
        if let (Some(home), Some(db)) = (home, db) {
            test(&Pairing::new(&home, &db));
        }
    }
}

fn everywhere(test: impl Fn(&Pairing<'_>)) {
    TestDatabase::each(|db| test(&Pairing::new(db, db)));
    in_two_databases(test);
}

#[test]
fn a_commit_lands_with_its_data_and_only_once() {
    everywhere(|it| {
        let (run, mut work) = it.start();
        let stale = work.clone();
        it.land(&mut work, 1);
        assert!(matches!(it.insert(&stale, 9), Err(Error::RolledBack)));
        let own = it.home.url() == it.db.url();
        assert_eq!(matches!(it.insert(&work, 2).unwrap(), Landed::InRepository), own);
        assert_eq!(receipts(it.db), [1, 2]);
        assert_eq!(run.visits()[0].totals().inserted, if own { 2 } else { 1 });
    });
}

#[test]
fn a_refused_seal_rolls_the_data_back() {
    struct OverTheLimit;
    impl Turn for OverTheLimit {
        fn seal(&mut self, _: Outcome) -> Result<Commit> {
            Err(Error::Stopped)
        }
    }
    everywhere(|it| {
        let (_run, work) = it.start();
        let result = it.target.commit(&it.cx, &work.lease, &mut OverTheLimit, |connection| {
            run(connection, "INSERT INTO receipts VALUES (1)").map(|()| outcome("i1"))
        });
        assert!(matches!(result, Err(Error::Stopped)));
        assert_eq!((receipts(it.db), it.fence(&work).unwrap()), (vec![], None));
    });
}

#[test]
fn no_checkpoint_lands_for_data_that_was_rolled_back() {
    everywhere(|it| {
        let (started, work) = it.start();
        let result = it.target.commit(&it.cx, &work.lease, &mut work.clone(), |connection| {
            run(connection, "INSERT INTO receipts VALUES (1); ROLLBACK").map(|()| outcome("i1"))
        });
        assert!(matches!(result, Err(Error::Failed(_))), "{result:?}");
        assert_eq!((started.visits()[0].totals().read, it.fence(&work).unwrap()), (0, None));
    });
}

#[test]
fn what_our_own_tables_refuse_is_no_bad_record() {
    TestDatabase::each(|db| {
        let it = Pairing::new(db, db);
        let (_run, mut work) = it.start();
        it.land(&mut work, 1);
        db.execute("CREATE UNIQUE INDEX one_chunk ON batch_chunk (visit_id)");
        assert!(matches!(it.insert(&work, 1), Err(Error::BadRecord(_))));
        assert!(matches!(it.insert(&work, 2), Err(Error::Failed(_))));
        assert_eq!(receipts(db), [1]);
    });
}

#[test]
fn an_old_term_commits_nothing_and_cannot_lower_the_term() {
    everywhere(|it| {
        let (lost, mut old) = it.start();
        it.land(&mut old, 1);
        let (_run, mut new) = it.take_over(&lost, &old);
        it.fence(&new).unwrap();
        assert!(matches!(it.fence(&old), Ok(None) | Err(Error::Fenced)));
        assert!(matches!(it.insert(&old, 9), Err(Error::Fenced)));
        it.land(&mut new, 2);
        assert_eq!(receipts(it.db), [1, 2]);
    });
}

#[test]
fn a_commit_that_was_never_recorded_is_caught_up_on() {
    in_two_databases(|it| {
        let (lost, mut old) = it.start();
        it.land(&mut old, 1);
        let (rejects, changes) = (vec![reject(3)], vec![change(Some(1), "4\u{0}4")].into());
        let chunk = Outcome { rejects, changes, ..outcome("u1r1") };
        let unrecorded = old.next(chunk.clone());
        it.target.commit(&it.cx, &old.lease, &mut old.clone(), |_| Ok(chunk)).unwrap();

        let (run, new) = it.take_over(&lost, &old);
        let last = it.fence(&new).unwrap().unwrap();
        assert_eq!(last, Commit { lease: new.lease, ..unrecorded });
        it.repository.record(&last).unwrap();
        assert_eq!((run.visits()[0].totals().read, lost.execution().steps[0].counts.read), (3, 3));
    });
}

#[test]
fn a_target_that_is_behind_or_was_never_fenced_fails() {
    in_two_databases(|it| {
        let (_run, mut work) = it.start();
        it.land(&mut work, 1);
        it.db.execute("DELETE FROM batch_commit");
        assert!(matches!(it.insert(&work, 2), Err(Error::Failed(_))));
        assert!(it.fence(&work).unwrap_err().to_string().contains("0 of the 1 commits"));
        assert!(matches!(it.insert(&work, 2), Err(Error::Failed(_))));
        assert_eq!(receipts(it.db), [1]);
    });
}

#[test]
fn no_repository_takes_the_commits_of_another_or_of_its_copy() {
    TestDatabase::each(|db| {
        let homes = [(); 3].map(|()| TestDatabase::sqlite());
        db.execute(RECEIPTS);
        let mut leases = Vec::<Lease>::new();
        for (home, id) in homes.iter().zip(1..) {
            if id == 3 {
                home.database().repository().migrate().unwrap();
                home.execute(&format!(
                    "UPDATE batch_repository SET id = '{}'",
                    leases[0].repository
                ));
            }
            let repository = home.database().repository();
            let it =
                Pairing { home, cx: context(&repository), repository, db, target: db.database() };
            let (run, mut work) = it.start();
            it.land(&mut work, id);
            run.end(BatchStatus::Completed);
            leases.push(run.lease);
        }
        assert_eq!(leases[0], leases[2]);
        assert_eq!(receipts(db), [1, 2, 3]);
    });
}
