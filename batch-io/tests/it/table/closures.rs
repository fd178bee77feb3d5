//! Typed records, several tables, and a user's own SQL.

use batch_core::BoxError;
use batch_flow::Records;
use batch_repository::Connection;
use chrono::NaiveDate;
use diesel::{RunQueryDsl, connection::SimpleConnection};
use serde::{Deserialize, Serialize};

use super::*;

#[derive(Serialize, Deserialize)]
struct Order {
    id: i64,
    day: NaiveDate,
    items: String,
}

#[derive(Serialize)]
struct Line {
    id: i64,
    item: String,
    share: f64,
}

const ORDERS: &str = "id,day,items\n1,2031-01-01,fig yam\n2,2031-01-02,nut bad\n3,2031-01-02,fig\n";

impl Bench<'_> {
    fn orders(&self, csv: &str) -> Records<Order> {
        self.deliver(csv);
        Step::chunk("load").read(Csv::<Order>::from_path(self.path()))
    }
}

fn lines_of(order: &Order) -> Vec<Line> {
    order
        .items
        .split(' ')
        .map(|item| Line { id: order.id, item: item.into(), share: 0.5 })
        .collect()
}

#[test]
fn a_typed_record_makes_a_table_of_its_own_fields() {
    on_both(|b| {
        let first_line = |order: Order| Ok(lines_of(&order).into_iter().next());
        let step = b.orders(ORDERS).process(first_line).write(b.t().key(["id"]).create());
        assert_eq!(totals(b.run(step, &b.options())), "3 inserted");
        assert_eq!(b.rows("SELECT id, item, share + 0.25 FROM t WHERE id = 2"), ["2|nut|0.75"]);
        let step = b.orders(ORDERS).write(b.t());
        fails(b.run(step, &b.options()), "no column to write \"day\", \"items\"");
    });
}

#[test]
fn a_key_may_change_only_if_the_source_has_its_own() {
    on_both(|b| {
        let target = || b.t().key(["id"]).create();
        let halve = |order: Order| Ok(Some(Order { id: order.id / 2, ..order }));
        fails(
            b.run(b.orders(ORDERS).process(halve).write(target()), &b.options()),
            "line 2: the key was pinned as (1)",
        );
        for size in [1, 2, 9] {
            b.execute("DROP TABLE IF EXISTS t");
            b.deliver(ORDERS);
            let read = Step::chunk("load").read(Csv::<Order>::from_path(b.path()).key(["id"]));
            let counts =
                totals(b.run(read.process(halve).write(target()).chunk_size(size), &b.options()));
            assert_eq!(counts, "2 inserted, 1 updated");
            assert_eq!(b.changes(), ["1 items nut bad>fig"]);
        }
    });
}

#[test]
fn a_record_reaches_all_of_its_tables_or_none() {
    on_both(|b| {
        #[derive(Serialize)]
        struct Head {
            id: i64,
            day: NaiveDate,
        }
        b.execute(
            "CREATE TABLE t (id bigint PRIMARY KEY, day date); \
             CREATE TABLE line (id bigint REFERENCES t, item text CHECK (item <> 'bad'), share real, PRIMARY KEY (id, item))",
        );
        let load = |csv: &str| {
            let heads = b.t().fed_with(|order: &Order| Head { id: order.id, day: order.day });
            totals(
                b.run(b.orders(csv).write(heads.and(b.db.upsert("line"), lines_of)), &b.options()),
            )
        };
        assert_eq!(load(&format!("{ORDERS}4,2031-01-02,fig fig\n")), "2 inserted, 2 rejected");
        b.has_rejects(&[(3, "item"), (5, "two rows for line")]);
        assert_eq!(
            b.rows("SELECT id, item FROM t LEFT JOIN line USING (id) ORDER BY 1, 2"),
            ["1|fig", "1|yam", "3|fig"]
        );
        b.execute("UPDATE line SET share = 1 WHERE id = 3");
        assert_eq!(load(ORDERS), "1 updated, 1 unchanged, 1 rejected");
        assert_eq!(b.changes(), ["3,fig line.share 1>0.5"]);
    });
}

#[test]
fn a_closure_writes_each_record_once_and_its_refusals_are_found() {
    on_both(|b| {
        b.execute("CREATE TABLE t (total bigint CHECK (total < 20)); INSERT INTO t VALUES (0)");
        let add = |connection: &mut Connection, orders: &[Order]| -> Result<(), BoxError> {
            for order in orders {
                diesel::sql_query(format!("UPDATE t SET total = total + {}", order.id))
                    .execute(connection)?;
                if order.items.contains("bad") {
                    return Err(batch_core::Error::bad_record("a bad item").into());
                }
            }
            Ok(())
        };
        let csv = format!("{ORDERS}50,2031-01-01,fig\n5,2031-01-01,fig\n");
        assert_eq!(
            totals(b.run(b.orders(&csv).write(b.db.writer(add)), &b.options())),
            "3 inserted, 2 rejected"
        );
        b.has_rejects(&[(3, "a bad item"), (5, "total")]);
        assert_eq!(b.rows("SELECT total FROM t"), ["9"]);
        let broken = b
            .db
            .writer(|connection, _: &[Order]| Ok(connection.batch_execute("DELETE FROM nowhere")?));
        fails(b.run(b.orders(ORDERS).write(broken), &b.options()), "nowhere");
        b.has_rejects(&[]);
    });
}

#[test]
fn a_task_takes_effect_with_its_commit() {
    on_both(|b| {
        b.execute("CREATE TABLE t (n int)");
        let job = |fail: bool| {
            let task = b.db.task(move |connection, cx| {
                let added =
                    diesel::sql_query("INSERT INTO t VALUES (1), (2)").execute(connection)?;
                cx.publish("added", added)?;
                if fail { Err("not now".into()) } else { Ok(()) }
            });
            let check = Step::run("check", |task| {
                assert_eq!(task.values.require::<u64>("add.added")?, 2);
                Ok(())
            });
            Job::builder("task")
                .parameter::<i64>("n")
                .start(Step::task("add", task))
                .next(check)
                .build()
                .unwrap()
        };
        fails(b.launcher().launch(&job(true), &b.options()), "not now");
        b.launcher().launch(&job(false), &b.options()).unwrap();
        assert_eq!(b.rows("SELECT count(*) FROM t"), ["2"]);
    });
}
