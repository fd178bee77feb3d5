use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use batch_core::{
    Context, Result,
    contract::{Work, outcome},
    store::Landed,
};
use batch_repository::{Connection, Database, Repository, TestDatabase, database_error};
use diesel::connection::SimpleConnection;

/// For a lock that the test knows will not be granted.
pub(crate) const BRIEFLY: Duration = Duration::from_millis(100);

pub(crate) const RECEIPTS: &str = "CREATE TABLE receipts (id integer PRIMARY KEY)";

pub(crate) fn run(connection: &mut Connection, sql: &str) -> Result<()> {
    connection.batch_execute(sql).map_err(database_error)
}

pub(crate) fn value(db: &TestDatabase, sql: &str) -> String {
    db.rows(sql)[0][0].clone().unwrap()
}

pub(crate) fn receipts(db: &TestDatabase) -> Vec<i32> {
    let rows = db.rows("SELECT id FROM receipts ORDER BY id");
    rows.into_iter().flatten().map(|id| id.unwrap().parse().unwrap()).collect()
}

pub(crate) fn context(repository: &Repository) -> Context {
    Context {
        job: "import".into(),
        step: "load".into(),
        history: Arc::new(repository.clone()),
        ..Context::detached("")
    }
}

/// Commits one receipt as `work`'s next chunk, and does not move `work` on.
pub(crate) fn insert(target: &Database, cx: &Context, work: &Work, id: i32) -> Result<Landed> {
    target.commit(cx, &work.lease, &mut work.clone(), |connection| {
        run(connection, &format!("INSERT INTO receipts VALUES ({id})")).map(|()| outcome("i1"))
    })
}

#[track_caller]
pub(crate) fn wait_until(mut reached: impl FnMut() -> bool) {
    let started = Instant::now();
    while !reached() {
        assert!(started.elapsed() < Duration::from_secs(60), "waited in vain");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Waits for a backend of this database that meets a condition on `pg_stat_activity`.
#[track_caller]
pub(crate) fn wait_for_backend(db: &TestDatabase, condition: &str) {
    let backends = format!(
        "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND {condition}"
    );
    wait_until(|| !db.rows(&backends).is_empty());
}
