//! A load in partitions ends as one without them does.

use batch_core::{BoxError, Error, InstanceId, Split};
use batch_io::{Files, Ledger, Order, RecordState, Records, TableLedger, TraceOutcome};

use super::*;

const TABLE: &str =
    "DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, v text CHECK (v <> 'bad'))";

fn ranges(bench: &Bench<'_>) -> Vec<std::ops::Range<u64>> {
    let history = bench.db.repository();
    let instance = history.instances(&InstanceFilter::default()).unwrap()[0].id;
    history
        .visits(instance)
        .unwrap()
        .remove(0)
        .partitions
        .into_iter()
        .flat_map(|it| it.range)
        .collect()
}

#[test]
fn any_order_and_encoding_is_cut_without_losing_a_record() {
    on_sqlite(|bench| {
        // Wide enough for several blocks, with keys that repeat across partitions.
        let line = |id: fn(i64) -> i64| move |n| format!("{},{n:0>900}", id(n));
        let ascending = lines("id,v", 0..4000, line(|n| n));
        let shuffled = lines("id,v", 0..4000, line(|n| n * 7919 % 3900));
        for (csv, order, encoding) in [
            (&ascending, Order::Key, None),
            (&ascending, Order::Key, Some("windows-1252")),
            (&shuffled, Order::Key, None),
            (&shuffled, Order::Source, None),
        ] {
            let [one, few, many] = [1, 2, 23].map(|partitions| {
                bench.execute(TABLE);
                bench.deliver(csv);
                let records = Csv::<Row>::from_path(bench.path()).configure(|it| {
                    (it.order, it.file.encoding) = (order, encoding.map(String::from))
                });
                let step = Step::chunk("load").read(records).write(bench.t()).threads(3);
                let totals = totals(bench.run(step.partitions(partitions), &bench.options()));
                (
                    totals,
                    bench.rejects(),
                    bench.rows("SELECT id, substr(v, 890) FROM t ORDER BY id"),
                )
            });
            assert!(one == few && one == many);
            assert_eq!(ranges(bench).len(), 23);
        }
    });
}

#[test]
fn by_file_each_file_is_a_partition_and_keys_are_settled_across_them() {
    on_both(|bench| {
        bench.execute(TABLE);
        let paths = ["id,v\n5,a\n1,a\n", "id,v\n", "id,v\n2,b\n5,b\n3,b\n"].map(|csv| {
            bench.deliver(csv);
            bench.path()
        });
        let step = Step::chunk("load").read(Records::<Row>::from_files(Files::all(&paths)));
        let launched = bench.run(step.write(bench.t()).partitions(Split::ByFile), &bench.options());
        assert_eq!(
            (totals(launched).as_str(), ranges(bench)),
            ("4 inserted, 1 rejected", vec![0..2, 2..5])
        );
        assert_eq!(bench.rows("SELECT v FROM t WHERE id = 5"), ["a"]);
    });
}

#[test]
fn a_table_in_which_order_matters_gets_one_partition() {
    on_both(|bench| {
        for (columns, why) in [
            ("id int, v int", "has no key"),
            ("id int PRIMARY KEY, v int UNIQUE", "has a second unique index"),
            ("id int PRIMARY KEY, v int REFERENCES t", "refers to itself"),
        ] {
            bench.execute(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t ({columns})"));
            bench.deliver("id,v\n1,\n2,1\n3,2\n");
            let report = bench.run(bench.step(bench.t()).partitions(3), &bench.options()).unwrap();
            assert!(report.notes.concat().contains(why), "{:?}", report.notes);
            assert_eq!((report.totals.inserted, ranges(bench)), (3, vec![]));
        }
    });
}

#[test]
fn the_reject_limit_holds_in_the_target_of_another_database() {
    on_both(|data| {
        let history = TestDatabase::sqlite();
        let history = Bench::new(&history);
        data.execute(TABLE);
        history
            .deliver(&lines("id,v", 0..16, |n| format!("{n},{}", ["bad", "good"][n as usize % 2])));
        let step = || history.step(data.t()).partitions(8).threads(8);
        let limited = Launch { max_rejects: Some(5.into()), ..history.options() };
        fails(history.run(step(), &limited), "6 records are bad, and the limit is 5");
        assert_eq!(data.rows("SELECT count(*) FROM t"), ["5"]);
        assert_eq!(totals(history.run(step(), &history.options())), "8 inserted, 8 rejected");
    });
}

#[test]
fn the_ledger_knows_which_records_of_unfinished_partitions_are_in() {
    on_both(|bench| {
        bench.execute(TABLE);
        bench
            .deliver(&lines("id,v", 0..8, |n| format!("{n},{}", if n == 5 { "bad" } else { "v" })));
        let (history, id) = (bench.db.repository(), InstanceId(1));
        let seen = history.clone();
        // The first partition fails at its third record, once the second is in.
        let hold = move |Entry { id, v }| -> Result<_, BoxError> {
            while id == 2 && seen.visits(InstanceId(1))?[0].totals().read < 6 {
                std::thread::yield_now();
            }
            if id == 2 { Err(Error::failed("down").into()) } else { Ok(Some(Entry { id, v })) }
        };
        let step = Step::chunk("load").read(Csv::<Entry>::from_path(bench.path()));
        let step = step.process(hold).write(bench.t());
        fails(bench.run(step.partitions(2).threads(2).chunk_size(2), &bench.options()), "down");

        let ledger = Ledger::open(&history, id, None).unwrap();
        let keys = |state| ledger.keys(state).unwrap().flatten().flatten().collect::<String>();
        let all =
            [RecordState::Accepted, RecordState::Rejected, RecordState::Unprocessed].map(keys);
        assert_eq!(
            (all, ledger.balance().unprocessed),
            (["01467", "5", "23"].map(String::from), 2)
        );
        let table = TableLedger::open(&history, "t").unwrap();
        let outcome = |key: &str| table.trace(&[key.into()]).unwrap()[0].outcome;
        assert_eq!(outcome("3"), TraceOutcome::Unprocessed);
        assert_eq!(outcome("6").to_string(), "inserted");
    });
}

#[derive(serde::Deserialize, serde::Serialize)]
struct Entry {
    id: i64,
    v: String,
}
