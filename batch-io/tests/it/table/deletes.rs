//! Missing rows, and the orphans of a correction.

use batch_core::connector::Orphans;

use super::*;

fn ids(numbers: impl IntoIterator<Item = i64>) -> String {
    lines("id,v", numbers, |n| format!("{n},{}", n * 10))
}

#[test]
fn missing_rows_go_with_a_record_and_rejected_keys_stay() {
    on_both(|b| {
        b.load(b.t().key(["id"]).create(), &ids(1..=20));
        b.deliver(&(ids(4..=21) + "2,lots\n"));
        let read = Step::chunk("load").read(Csv::<Row>::from_path(b.path()));
        let step = read.process(|row: Row| Ok((row.cell(0).to_string() != "4").then_some(row)));
        let counts = totals(b.run(step.write(b.t().delete_missing()), &b.options()));
        assert_eq!(counts, "1 inserted, 16 unchanged, 2 deleted, 1 filtered, 1 rejected");
        assert_eq!(b.changes(), ["1 id 1>~", "1 v 10>~", "3 id 3>~", "3 v 30>~"]);
        assert_eq!(b.rows("SELECT id FROM t WHERE id < 5 ORDER BY id"), ["2", "4"]);
    });
}

#[test]
fn a_short_or_unreadable_input_deletes_nothing() {
    on_both(|b| {
        b.load(b.t().key(["id"]).create(), &ids(1..=20));
        b.refuses(
            b.t().delete_missing(),
            &(ids(2..=20) + "one,10\n"),
            "line 21 has no readable key",
        );
        // New rows do not make the share of the old ones smaller.
        b.refuses(b.t().delete_missing(), &ids(4..=99), "option `max_deletes = 3`");
        assert_eq!(b.rows("SELECT count(*) FROM t"), ["99"]);
        let again = b.run(b.step(b.t().delete_missing().max_deletes(3)), &b.options());
        assert_eq!(totals(again), "79 inserted, 17 unchanged, 3 deleted");
    });
}

#[test]
fn deleting_goes_on_after_a_failure() {
    on_both(|b| {
        b.load(b.t().key(["id"]).create(), &ids(0..4500));
        b.execute("CREATE TABLE child (id bigint REFERENCES t); INSERT INTO child VALUES (3000)");
        let mirror = || b.t().delete_missing().max_deletes(4400);
        b.refuses(mirror(), &ids(0..100), "cannot delete the row (3000)");
        assert_eq!(b.rows("SELECT count(*) FROM t"), ["2500"]);
        b.execute("DELETE FROM child");
        assert_eq!(totals(b.run(b.step(mirror()), &b.options())), "100 unchanged, 4400 deleted");
        assert_eq!(b.changes().len(), 2 * 4400);
    });
}

#[test]
fn rows_that_refer_to_each_other_go_together_or_are_named() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t)");
        let mirror = || b.t().delete_missing().max_deletes(9);
        b.load(mirror(), "id,boss\n1,\n2,1\n3,2\n4,\n5,4\n");
        assert_eq!(b.load(mirror(), "id,boss\n4,\n5,4\n"), "2 unchanged, 3 deleted");
        b.refuses(mirror(), "id,boss\n5,4\n", "cannot be deleted, 1 in all, with the keys (4)");
    });
}

#[test]
fn a_correction_waits_to_be_told_about_its_orphans() {
    on_both(|b| {
        let target = || b.t().key(["id"]).create();
        let correct = |csv: String, orphans| {
            b.replace(&csv);
            b.run(
                b.step(target()).chunk_size(2),
                &Launch { correct: Some("wrong".into()), orphans, ..b.options() },
            )
        };
        b.load(target(), &ids([1]));
        b.load(target(), &ids([5, 4, 3, 2, 1]));
        // Row 1 was there before, and so is no orphan.
        fails(correct(ids([4, 5, 6]), None), "2 in all, with the keys (2), (3)");
        assert_eq!(totals(correct(ids([4, 5, 6]), Some(Orphans::Keep))), "1 inserted, 2 unchanged");
        b.execute("DELETE FROM t WHERE id = 2");
        fails(correct(ids([5]), None), "3 in all, with the keys (3), (4), (6)");
        assert_eq!(totals(correct(ids([5]), Some(Orphans::Delete))), "1 unchanged, 3 deleted");
        assert_eq!(b.rows("SELECT id FROM t ORDER BY id"), ["1", "5"]);
        assert_eq!(totals(correct(ids([5, 7]), None)), "1 inserted, 1 unchanged");
    });
}
