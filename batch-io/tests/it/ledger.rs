//! Accounting for every record.

use batch_flow::{Job, Step, testing::launch_and_crash};
use batch_io::{Csv, OnDuplicate, Order, RecordState, Records, Row, TableLedger};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::workshop::Workshop;

const STATES: [RecordState; 4] =
    [RecordState::Accepted, RecordState::Filtered, RecordState::Rejected, RecordState::Unprocessed];

/// Where each record ends up: units of -1 are unreadable, and the processor filters out 0.
fn states(records: &[(u8, i8)], policy: OnDuplicate) -> Vec<RecordState> {
    let state = |(at, (id, units)): (usize, &(u8, i8))| {
        let has_key = |others: &[(u8, i8)]| others.iter().any(|(other, _)| other == id);
        match (policy, has_key(&records[..at]), has_key(&records[at + 1..]), units) {
            (.., -1) | (OnDuplicate::Reject, true, ..) => RecordState::Rejected,
            (OnDuplicate::First, true, ..) | (OnDuplicate::Last, _, true, _) | (.., 0) => {
                RecordState::Filtered
            }
            _ => RecordState::Accepted,
        }
    };
    records.iter().enumerate().map(state).collect()
}

fn sorted(mut keys: Vec<String>) -> Vec<String> {
    keys.sort();
    keys
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_keys_partition_the_input_after_any_crash_without_the_file(
        records in prop::collection::vec((0..14_u8, -1..4_i8), 0..16),
        chunk in 1..7_usize,
        point in 0..30_u64,
        policy in prop::sample::select(vec![OnDuplicate::Reject, OnDuplicate::First, OnDuplicate::Last]),
        order in prop::sample::select(vec![Order::Key, Order::Source]),
        on_postgres in prop::bool::weighted(0.2),
    ) {
        let workshop = Workshop::either(on_postgres).chunks_of(chunk).tolerant();
        let lines = records.iter().map(|(id, units)| format!("{id},{}\n", units.to_string().replace("-1", "lots")));
        let text = format!("id,units\n{}", lines.collect::<String>());
        let job = || {
            let source = workshop.csv(&text).configure(|options| {
                (options.on_duplicate, options.order) = (policy, order);
                options.types.insert("units".into(), batch_io::FieldType::Integer);
            });
            let positive = |row: Row| Ok((row.cell(1) != batch_io::Cell::Integer(0)).then_some(row));
            Job::builder("job").start(Step::chunk("step").read(source).process(positive).write(workshop.table())).build().unwrap()
        };
        let finished = launch_and_crash(&workshop.launcher(), &job(), &workshop.launch, point).is_some();
        std::fs::remove_file(workshop.path("in.csv")).unwrap();
        if !workshop.rows("SELECT 1 FROM batch_manifest").is_empty() {
            let keys = STATES.map(|state| workshop.keys(state));
            let balance = workshop.ledger(1, |ledger| ledger.balance());
            let counts = [balance.accepted, balance.filtered, balance.rejected, balance.unprocessed];
            prop_assert_eq!(keys.each_ref().map(|keys| keys.len() as u64), counts);
            prop_assert_eq!(sorted(keys.concat()), sorted(records.iter().map(|(id, _)| id.to_string()).collect()));
            if balance.accepted > 0 {
                prop_assert_eq!(sorted(keys[0].clone()), sorted(workshop.rows("SELECT id FROM t")));
            }
        }
        if !finished {
            let _ = workshop.launcher().launch(&job(), &workshop.launch);
        }
        let expected = states(&records, policy);
        for state in STATES {
            let keys = records.iter().zip(&expected).filter(|(_, own)| **own == state).map(|((id, _), _)| id.to_string());
            prop_assert_eq!(sorted(workshop.keys(state)), sorted(keys.collect()), "{}", state);
        }
    }
}

#[test]
fn a_trace_tells_what_each_run_did_with_a_key() {
    Workshop::each(|mut workshop| {
        workshop.launch.on_changed = Some(batch_flow::OnChanged::New);
        for text in ["id,n\n1,5\n2,6\n", "id,n\n2,7\n1,5\n", "id,n\n1,5\n"] {
            workshop
                .run(workshop.csv(text), workshop.table().delete_missing().max_deletes(1))
                .unwrap();
        }
        let history = workshop.db.database().repository();
        let traced = TableLedger::open(&history, "t").unwrap().trace(&["02".into()]).unwrap();
        let told = traced.iter().map(|entry| {
            let change = entry
                .changes
                .iter()
                .find(|change| change.column == "n")
                .map(|change| (&change.old, &change.new));
            format!("{} {} {:?} {change:?}", entry.instance, entry.outcome, entry.line)
        });
        assert_eq!(
            told.collect::<Vec<_>>(),
            [
                "1 inserted Some(3) None",
                r#"2 updated Some(2) Some((Some("6"), Some("7")))"#,
                r#"3 deleted None Some((Some("7"), None))"#
            ]
        );
    });
}

#[test]
fn verification_finds_accepted_keys_that_are_gone() {
    Workshop::each(|workshop| {
        workshop.run(workshop.csv("id\na\nb\nc\n"), workshop.table()).unwrap();
        workshop.db.execute("DELETE FROM t WHERE id = 'b'");
        let found = workshop.ledger(1, |ledger| ledger.verify(&workshop.db.database()).unwrap());
        assert_eq!(
            (found.checked, found.missing, found.examples),
            (3, 1, vec![vec!["b".to_owned()]])
        );
    });
}

#[test]
fn mended_rejects_are_read_as_their_source_was() {
    let mut workshop = Workshop::sqlite().tolerant();
    workshop.db.execute("CREATE TABLE t (id integer PRIMARY KEY, word text, n integer, day date)");
    let read = |records: Records| {
        records.configure(|options| options.file.encoding = Some("windows-1252".into()))
    };
    let text = b"Report\r\nid;word;n;day\r\n1;a;1;14/01/2031\r\n2;caf\xe9;lots;03/04/2031\r\n";
    workshop.run(read(workshop.csv(text)), workshop.table()).unwrap();
    let path = workshop.path("out/rejects.csv");
    let manifest = workshop.ledger(1, |ledger| {
        assert!(
            ledger.write_rejects(&workshop.path("in.csv")).is_err(),
            "the source is not replaced"
        );
        assert_eq!(ledger.write_rejects(&path).unwrap(), 1);
        ledger.manifest().unwrap().manifest.clone()
    });
    assert_eq!(
        std::fs::read(&path).unwrap(),
        b"Report\r\nid;word;n;day\r\n2;caf\xe9;lots;03/04/2031\r\n"
    );
    workshop.write("out/rejects.csv", b"Report\r\nid;word;n;day\r\n2;caf\xe9;9;03/04/2031\r\n");
    workshop.launch.again = true;
    workshop
        .run(read(Csv::from_path(path)).spelt_like(&manifest).unwrap(), workshop.table())
        .unwrap();
    assert_eq!(workshop.rows("SELECT * FROM t WHERE id = 2"), ["2|café|9|2031-04-03"]);
}
