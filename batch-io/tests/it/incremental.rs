//! Reading only what is new.

use std::time::Duration;

use batch_core::Error;
use batch_flow::{Job, Launch, Step};
use batch_io::{Incremental, Pin, Row, Sources};

use crate::workshop::Workshop;

/// Copies `s` to `t`, and gives how many rows were read. It fails at the row whose id is `bad`.
fn copy(shop: &Workshop, column: &str, minutes: u64, bad: i64) -> Option<u64> {
    let rule = Incremental { column: column.into(), overlap: Duration::from_secs(minutes * 60) };
    let rows =
        shop.db.database().table::<Row>("s").configure(|options| options.incremental = Some(rule));
    let step = Step::chunk("copy").read(rows.pinned_by(Pin::Verify)).process(move |row: Row| {
        if row.cell(0) == batch_io::Cell::Integer(bad) {
            Err(Error::failed("bad").into())
        } else {
            Ok(Some(row))
        }
    });
    let job = Job::builder("job").parameter::<i64>("run").incrementer("run");
    let job = job.start(step.write(shop.table()).chunk_size(1)).build().unwrap();
    let report = shop.launcher().launch(&job, &Launch { next: true, ..shop.launch.clone() });
    report.ok().map(|report| report.totals.read)
}

fn add(shop: &Workshop, id: i64, time: &str) {
    shop.db.execute(&format!("INSERT INTO s VALUES ({id}, '2031-01-01T{time}:00')"));
}

fn each(test: impl Fn(Workshop)) {
    Workshop::each(|shop| {
        shop.db.execute("CREATE TABLE s (id integer PRIMARY KEY, at timestamp)");
        test(shop);
    });
}

#[test]
fn bounds_are_fixed_at_the_pin_and_advance_on_completion() {
    each(|shop| {
        assert_eq!(copy(&shop, "id", 0, 0), Some(0));
        (8..=10).for_each(|id| add(&shop, id, "10:00"));
        assert_eq!(copy(&shop, "id", 0, 10), None);
        add(&shop, 11, "10:00");
        assert_eq!(copy(&shop, "id", 0, 0), Some(3));
        assert_eq!([copy(&shop, "id", 0, 0), copy(&shop, "id", 0, 0)], [Some(1), Some(0)]);
        shop.db.execute("DROP TABLE t");
        assert_eq!(copy(&shop, "id", 0, 0), Some(4));
    });
}

#[test]
fn rows_at_the_bound_and_within_the_overlap_are_not_missed() {
    each(|shop| {
        add(&shop, 1, "09:00");
        add(&shop, 2, "10:00");
        assert_eq!(copy(&shop, "at", 0, 0), Some(2));
        add(&shop, 3, "10:00");
        assert_eq!(copy(&shop, "at", 0, 0), Some(2));
        add(&shop, 4, "09:51");
        shop.db.execute("INSERT INTO s VALUES (5, NULL)");
        assert_eq!(copy(&shop, "at", 10, 0), Some(4));
        assert_eq!(shop.rows("SELECT count(*) FROM t"), ["5"]);
    });
}
