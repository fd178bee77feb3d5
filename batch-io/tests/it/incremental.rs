//! Reading only what is new.

use std::{
    fs,
    sync::{
        atomic::{AtomicBool, AtomicU64, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use batch_core::{Error, ErrorKind, InstanceId, connector::Orphans};
use batch_flow::{Job, Launch, LaunchError, Report, Retry, Step};
use batch_io::{Cell, Incremental, Pin, Records, Row, Sources, TableTarget, Tables};
use batch_repository::{Backend, Database, database_error};
use diesel::connection::SimpleConnection;

use crate::workshop::{Workshop, said};

/// A job that copies the new rows of `s` to `t`, a row to a transaction.
#[derive(Clone)]
struct Replica<'a> {
    shop: &'a Workshop,
    source: Database,
    query: Option<&'a str>,
    rule: Incremental,
    target: TableTarget,
    pin: Pin,
    /// The job fails at the row with this id.
    bad: i64,
    launch: Launch,
}

impl<'a> Replica<'a> {
    fn by(shop: &'a Workshop, column: &str) -> Self {
        Self {
            shop,
            source: shop.db.database(),
            query: None,
            rule: Incremental { column: column.into(), overlap: Duration::ZERO },
            target: shop.table(),
            pin: Pin::Verify,
            bad: 0,
            launch: Launch { next: true, chunk_size: Some(1), ..shop.launch.clone() },
        }
    }

    fn keyless(self) -> Self {
        Self { target: self.shop.db.database().upsert("t").create().append(), ..self }
    }

    fn deleting(self) -> Self {
        Self { target: self.shop.table().delete_missing().max_deletes(3), ..self }
    }

    fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }

    /// The launch of one run by its number, in place of the next.
    fn of_run(&self, run: i64) -> Self {
        self.with(|it| {
            (it.launch.next, it.launch.parameters) = (false, vec![("run".into(), run.into())])
        })
    }

    fn launch(&self) -> Result<Report, LaunchError> {
        let rows: Records<Row> =
            self.query.map_or_else(|| self.source.table("s"), |sql| self.source.query(sql));
        let rows = rows.configure(|options| options.incremental = Some(self.rule.clone()));
        let (step, bad) = (Step::chunk("copy").read(rows.pinned_by(self.pin)), self.bad);
        let step = if bad == 0 {
            step.write(self.target.clone())
        } else {
            let check = move |row: Row| {
                if row.cell(0) == Cell::Integer(bad) {
                    Err(Error::failed("bad").into())
                } else {
                    Ok(Some(row))
                }
            };
            step.process(check).write(self.target.clone())
        };
        let job = Job::builder("job").parameter::<i64>("run").incrementer("run");
        self.shop.launcher().launch(&job.start(step).build().unwrap(), &self.launch)
    }

    /// Runs it, and gives how many rows were read.
    #[track_caller]
    fn run(&self) -> u64 {
        self.launch().map_err(said).unwrap().totals.read
    }

    #[track_caller]
    fn fails(&self, with: &str) -> ErrorKind {
        let error = self.launch().unwrap_err();
        let (kind, message) = (error.error().kind, said(error));
        assert!(message.contains(with), "{message}");
        kind
    }

    #[track_caller]
    fn fail_at(&self, bad: i64) {
        self.with(|it| it.bad = bad).fails("bad");
    }
}

fn add(shop: &Workshop, id: i64, time: &str) {
    add_at(shop, id, &format!("2020-01-01T{time}:00"));
}

fn add_at(shop: &Workshop, id: i64, at: &str) {
    shop.db.execute(&format!("INSERT INTO s VALUES ({id}, '{at}', 0)"));
}

fn each(test: impl Fn(&Workshop)) {
    Workshop::each(|shop| {
        shop.db.execute("CREATE TABLE s (id integer PRIMARY KEY, at timestamp, v integer)");
        test(&shop);
    });
}

fn on_postgres(test: impl Fn(&Workshop)) {
    each(|shop| {
        if shop.db.database().backend() == Backend::Postgres {
            test(shop);
        }
    });
}

#[track_caller]
fn assert_copied(shop: &Workshop) {
    let rows = |table| shop.rows(&format!("SELECT id, v FROM {table} ORDER BY id"));
    assert_eq!(rows("t"), rows("s"));
}

fn abandon(shop: &Workshop, instance: i64) {
    shop.launcher().abandon(InstanceId(instance), "given up", None, &shop.launch).unwrap();
}

#[test]
fn bounds_are_fixed_at_the_pin_and_advance_on_completion() {
    each(|shop| {
        let copy = Replica::by(shop, "id");
        assert_eq!(copy.run(), 0);
        (8..=10).for_each(|id| add(shop, id, "10:00"));
        copy.fail_at(10);
        add(shop, 11, "10:00");
        assert_eq!([copy.run(), copy.run(), copy.run()], [3, 1, 0]);
        shop.db.execute("DROP TABLE t");
        assert_eq!(copy.run(), 4);
    });
}

#[test]
fn rows_at_the_bound_and_within_the_overlap_are_not_missed() {
    each(|shop| {
        let copy = Replica::by(shop, "at");
        add(shop, 1, "09:00");
        add(shop, 2, "10:00");
        assert_eq!(copy.run(), 2);
        add(shop, 3, "10:00");
        assert_eq!(copy.run(), 2);
        add(shop, 4, "09:51");
        shop.db.execute("INSERT INTO s VALUES (5, NULL, 0)");
        assert_eq!(copy.with(|it| it.rule.overlap = Duration::from_secs(600)).run(), 4);
        assert_copied(shop);
    });
}

#[test]
fn a_row_in_the_future_is_copied_and_hides_no_other() {
    for is_keyless in [false, true] {
        each(|shop| {
            shop.db.execute("CREATE UNIQUE INDEX s_at ON s (at)");
            let copy = Replica::by(shop, "at");
            let copy = if is_keyless { copy.keyless() } else { copy };
            add(shop, 1, "09:00");
            add_at(shop, 2, "2972-01-01T00:00:00");
            assert_eq!(copy.run(), 2);
            add_at(shop, 3, "infinity");
            add(shop, 4, "10:00");
            add(shop, 5, "11:00");
            // The restart reads the source again, and must leave out the row that came since.
            copy.fail_at(5);
            add(shop, 6, "12:00");
            assert_eq!(copy.with(|it| it.bad = -1).run(), if is_keyless { 3 } else { 5 });
            assert_eq!(copy.run(), if is_keyless { 1 } else { 4 });
            assert_copied(shop);
        });
    }
}

/// Makes the stored bounds what version 0.1 stored, with `to` as the greatest value that it saw.
fn store_as_first_version(shop: &Workshop, to: &str) {
    let table = "batch_manifest";
    shop.db.execute(&match shop.db.database().backend() {
        Backend::Sqlite => format!(
            "UPDATE {table} SET document = \
             json_set(json_remove(document, '$.detail.increment.extent'), '$.detail.increment.to', '{to}')"
        ),
        Backend::Postgres => format!(
            "UPDATE {table} SET document = \
             jsonb_set(document::jsonb #- '{{detail,increment,extent}}', '{{detail,increment,to}}', '\"{to}\"')"
        ),
    });
}

#[test]
fn a_bound_of_the_first_version_is_used_unless_it_was_in_the_future() {
    each(|shop| {
        let copy = Replica::by(shop, "at");
        (1..=3).for_each(|id| add(shop, id, &format!("0{id}:00")));
        copy.run();
        store_as_first_version(shop, "2020-01-01 03:00:00");
        assert_eq!(copy.run(), 1);
        for (id, poisoned) in [(4, "2972-01-01 00:00:00"), (5, "infinity")] {
            store_as_first_version(shop, poisoned);
            add(shop, id, &format!("0{id}:00"));
            assert_eq!([copy.run(), copy.run()], [id as u64, 1]);
            assert_copied(shop);
        }
    });
}

#[test]
fn a_target_without_a_key_needs_a_column_without_ties() {
    each(|shop| {
        add(shop, 1, "09:00");
        let kind = Replica::by(shop, "at").keyless().fails("at has no unique index");
        assert_eq!(kind, ErrorKind::Invalid);
        let by_query = |column| {
            Replica::by(shop, column).keyless().with(|it| it.query = Some("SELECT * FROM s"))
        };
        by_query("at").fails("at is not known to be unique");
        assert_eq!([by_query("v").run(), by_query("v").run()], [1, 0]);
        add(shop, 2, "10:00");
        by_query("v").fails("v is 0 in several rows");
        assert_eq!(shop.rows("SELECT id FROM t"), ["1"]);
    });
}

#[test]
fn rows_without_a_key_are_never_appended_twice() {
    each(|shop| {
        // With a processor, the target asks for none of its columns.
        let copy = Replica::by(shop, "id").keyless().with(|it| it.bad = -1);
        (1..=2).for_each(|id| add(shop, id, "09:00"));
        assert_eq!([copy.run(), copy.run()], [2, 0]);
        let refresh = copy.with(|it| it.launch.full_refresh = true);
        refresh.fails("they would be added twice");
        copy.with(|it| it.query = Some("SELECT * FROM s"))
            .fails("instance 1 read with another query");
        (3..=4).for_each(|id| add(shop, id, "09:00"));
        copy.fail_at(4);
        abandon(shop, 3);
        copy.of_run(4).fails("instance 3 has added only some of its rows");
        shop.db.execute("DELETE FROM t");
        assert_eq!(refresh.of_run(4).run(), 4);
        assert_copied(shop);
        // A staging table that is emptied between runs gets only the new rows.
        shop.db.execute("DELETE FROM t");
        add(shop, 5, "09:00");
        assert_eq!(copy.run(), 1);
    });
}

#[test]
fn an_emptied_target_with_a_key_is_filled_again() {
    each(|shop| {
        let copy = Replica::by(shop, "id");
        (1..=3).for_each(|id| add(shop, id, "09:00"));
        copy.run();
        shop.db.execute("DELETE FROM t");
        copy.fail_at(2);
        abandon(shop, 2);
        assert_eq!([copy.of_run(3).run(), copy.run()], [3, 0]);
        assert_copied(shop);
    });
}

#[test]
fn a_full_refresh_starts_from_the_first_row_once() {
    each(|shop| {
        let copy = Replica::by(shop, "id");
        (1..=3).for_each(|id| add(shop, id, "09:00"));
        copy.run();
        shop.db.execute("UPDATE s SET v = 7 WHERE id = 2");
        // It fails before its first commit, so its restart pins anew, and is not told again.
        copy.with(|it| it.launch.full_refresh = true).fail_at(1);
        assert_eq!([copy.run(), copy.run()], [3, 0]);
        assert_copied(shop);
    });
}

#[test]
fn a_correction_reads_the_corrected_range_and_leaves_the_bound_alone() {
    each(|shop| {
        let copy = Replica::by(shop, "at");
        for ids in [1..=2, 3..=5, 6..=7] {
            ids.for_each(|id| add(shop, id, &format!("0{id}:00")));
            copy.run();
        }
        // Row 3 was wrong, row 4 should not be there, and row 5 has moved out of the range.
        shop.db.execute(
            "UPDATE s SET v = 1 WHERE id = 3; DELETE FROM s WHERE id = 4; \
             UPDATE s SET at = '2020-01-01T08:00:00' WHERE id = 5",
        );
        let correction = copy.of_run(2).with(|it| {
            (it.launch.correct, it.launch.orphans) = (Some("wrong".into()), Some(Orphans::Delete));
        });
        assert_eq!(correction.run(), 2);
        assert_copied(shop);
        assert_eq!(copy.of_run(4).run(), 2);
    });
}

#[test]
fn delete_missing_compares_all_keys_of_the_source() {
    each(|shop| {
        let copy = Replica::by(shop, "id").deleting();
        (1..=6).for_each(|id| add(shop, id, "09:00"));
        copy.run();
        shop.db.execute("DELETE FROM s WHERE id IN (2, 6)");
        assert_eq!(copy.run(), 0);
        assert_copied(shop);
        shop.db.execute("DELETE FROM s");
        copy.fails("option `max_deletes = 4`");
    });
}

#[test]
fn a_restart_deletes_by_the_keys_of_its_pin_or_else_by_later_ones() {
    for (loses_work_folder, left) in [(false, "2 3 4 5"), (true, "3 4 5")] {
        each(|shop| {
            let copy = Replica::by(shop, "id").deleting().with(|it| it.pin = Pin::Snapshot);
            (1..=3).for_each(|id| add(shop, id, "09:00"));
            copy.run();
            (4..=5).for_each(|id| add(shop, id, "09:00"));
            shop.db.execute("DELETE FROM s WHERE id = 1");
            // A processor may compute the key, which `delete_missing` refuses, so the target fails.
            shop.db
                .execute("CREATE UNIQUE INDEX blocks ON t ((id / 4 * 4 + id % 4 * (1 - id / 4)))");
            copy.launch().unwrap_err();
            assert_eq!(shop.rows("SELECT max(id) FROM t"), ["4"]);
            shop.db.execute("DROP INDEX blocks; DELETE FROM s WHERE id = 2");
            if loses_work_folder {
                fs::remove_dir_all(shop.path("work")).unwrap();
            }
            copy.run();
            assert_eq!(shop.rows("SELECT id FROM t ORDER BY id").join(" "), left);
        });
    }
}

#[test]
fn instances_that_share_a_bound_are_exclusive() {
    each(|shop| {
        let copy = Replica::by(shop, "id");
        (1..=2).for_each(|id| add(shop, id, "09:00"));
        copy.fail_at(2);
        assert_eq!(copy.of_run(2).fails("instance 1"), ErrorKind::Refused);
        assert_eq!([copy.of_run(1).run(), copy.of_run(2).run()], [2, 0]);
    });
}

/// Runs `during` while another transaction is open. That runs `before`, and then `after` once the
/// sender that `during` is given has been dropped.
fn while_open(
    shop: &Workshop,
    (before, after): (&str, &str),
    during: impl FnOnce(mpsc::Sender<()>),
) {
    let ((has_begun, begun), (end, may_end)) = (mpsc::channel(), mpsc::channel());
    let database = shop.db.database();
    thread::scope(|scope| {
        scope.spawn(move || {
            let written = database.write(None, |connection| {
                connection.batch_execute(before).map_err(database_error)?;
                has_begun.send(()).unwrap();
                may_end.recv().ok();
                connection.batch_execute(after).map_err(database_error)
            });
            written.unwrap();
        });
        begun.recv().unwrap();
        during(end);
    });
}

/// The database as a role that may only read `s`.
fn as_plain_role(shop: &Workshop) -> Database {
    shop.db.execute(
        "DO $$ BEGIN CREATE ROLE increment_reader; \
         EXCEPTION WHEN duplicate_object OR unique_violation THEN NULL; END $$; \
         GRANT SELECT ON s TO increment_reader",
    );
    let url = shop.db.url();
    let separator = if url.contains('?') { '&' } else { '?' };
    Database::new(&format!("{url}{separator}options=-crole%3Dincrement_reader")).unwrap()
}

#[test]
fn a_read_waits_for_a_transaction_that_has_not_written_yet() {
    on_postgres(|shop| {
        let copy = Replica::by(shop, "at").with(|it| it.source = as_plain_role(shop));
        let late_row = "INSERT INTO s VALUES (1, now(), 0)";
        while_open(shop, ("SELECT 1", late_row), |end| {
            shop.db.execute("INSERT INTO s VALUES (2, now(), 0)");
            thread::spawn(move || {
                thread::sleep(Duration::from_millis(700));
                drop(end);
            });
            copy.run();
        });
        copy.run();
        assert_copied(shop);
    });
}

#[test]
fn a_transaction_that_outlasts_the_wait_holds_the_bound_back() {
    for is_keyless in [false, true] {
        on_postgres(|shop| {
            let copy = Replica::by(shop, "id").with(|it| it.source = as_plain_role(shop));
            let copy = if is_keyless { copy.keyless() } else { copy };
            let hasty = copy.with(|it| it.launch.retry = Retry::within(Duration::from_millis(50)));
            add(shop, 1, "09:00");
            copy.run();
            while_open(shop, ("INSERT INTO s VALUES (2, NULL, 0)", "SELECT 1"), |_end| {
                add(shop, 3, "09:00");
                if is_keyless {
                    assert_eq!(hasty.fails("keeps a transaction open"), ErrorKind::Unavailable);
                } else {
                    assert_eq!(hasty.run(), 1);
                }
            });
            assert_eq!([copy.run(), copy.run()], [2, 0]);
            assert_copied(shop);
        });
    }
}

#[test]
fn four_concurrent_writers_lose_no_row() {
    for (column, is_keyless) in [("id", true), ("at", false)] {
        Workshop::each(|shop| {
            let database = shop.db.database();
            shop.db.execute(match database.backend() {
                Backend::Sqlite => {
                    "CREATE TABLE s (id integer PRIMARY KEY, at timestamp DEFAULT CURRENT_TIMESTAMP, v integer)"
                }
                Backend::Postgres => {
                    "CREATE TABLE s (id serial PRIMARY KEY, at timestamptz DEFAULT now(), v integer)"
                }
            });
            let copy = Replica::by(&shop, column).with(|it| {
                (it.pin, it.launch.chunk_size) = (Pin::Snapshot, None);
            });
            let copy = if is_keyless { copy.keyless() } else { copy };
            let (is_over, written) = (&AtomicBool::new(false), &AtomicU64::new(0));
            let write = |writer: u64| {
                // Each writer's transactions have another length, so they commit out of order.
                let time = Duration::from_millis(1 + writer * writer * 3);
                while !is_over.load(Ordering::Relaxed) {
                    let insert = format!("INSERT INTO s (v) VALUES ({writer})");
                    let done = database.write(None, |connection| {
                        connection.batch_execute(&insert).map_err(database_error)?;
                        thread::sleep(time);
                        Ok(())
                    });
                    written.fetch_add(u64::from(done.is_ok()), Ordering::Relaxed);
                    // SQLite's one lock must be free at times.
                    let is_serial = database.backend() == Backend::Sqlite;
                    thread::sleep(Duration::from_millis(if is_serial { 100 } else { 1 }));
                }
            };
            thread::scope(|scope| {
                for writer in 0..4 {
                    scope.spawn(move || write(writer));
                }
                let runs: Vec<_> = (0..8).map(|_| copy.launch().map_err(said)).collect();
                is_over.store(true, Ordering::Relaxed);
                runs.into_iter().for_each(|run| drop(run.unwrap()));
            });
            copy.run();
            assert!(written.load(Ordering::Relaxed) >= 4);
            assert_copied(&shop);
        });
    }
}
