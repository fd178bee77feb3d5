//! Tables and queries into files.

use crate::support::{Desk, FIVE, Ran, assert_has, on_both, receipts};

fn fill(desk: &Desk<'_>, records: &str) {
    desk.write("in.csv", records);
    desk.json(0, "load in.csv --table receipts --key receipt_id");
}

#[test]
fn a_changed_table_is_refused_if_verified_and_does_not_matter_to_a_snapshot() {
    on_both(|desk| {
        fill(desk, FIVE);
        let export =
            |pin| format!("export --table receipts --to out/{pin}.csv --pin {pin} --chunk-size 2");
        desk.trip_commit(2);
        desk.error(1, &export("verify"));
        desk.error(1, &export("snapshot"));
        desk.untrip();
        desk.db.execute("UPDATE receipts SET units = 82 WHERE receipt_id = 4");

        assert_has(&desk.error(6, &export("verify")), &["record 4"]);
        assert_eq!(desk.attempts(2), ["FAILED"]);
        assert!(!desk.path("out/verify.csv").exists());
        assert_eq!(desk.json(0, &export("snapshot"))["attempt"], 2);
        assert_eq!(desk.read("out/snapshot.csv"), FIVE);

        assert_eq!(desk.json(0, &export("snapshot"))["revision"], 2);
        assert_eq!(desk.read("out/snapshot.csv"), FIVE.replace("44", "82"));
    });
}

#[test]
fn a_change_made_while_the_step_runs_never_reaches_the_file() {
    for pin in ["verify", "snapshot"] {
        on_both(|desk| {
            fill(desk, &receipts(1000));
            let held = desk
                .hold(&format!("export --table receipts --to out.csv --pin {pin} --chunk-size 10"));
            desk.db.execute(
                "UPDATE receipts SET units = 0; DELETE FROM receipts WHERE receipt_id = 1",
            );
            held.finish().exits(0);
            assert_eq!(desk.read("out.csv"), receipts(1000));
        });
    }
}

#[test]
fn an_export_killed_many_times_is_never_seen_in_part_and_equals_an_undisturbed_one() {
    for format in ["csv", "jsonl"] {
        on_both(|desk| {
            let words = ["crème", "東京", "größe", "plain", "żółw"].iter().cycle().zip(1..=2000);
            fill(
                desk,
                &words.fold("receipt_id,word\n".into(), |text: String, (word, id)| {
                    text + &format!("{id},{word}\n")
                }),
            );
            // The order leaves rows tied, which is where paging by it would lose some.
            let export = |to| {
                format!("export --query 'SELECT * FROM receipts ORDER BY word' --to {to}.{format}")
            };
            desk.json(0, &export("calm"));
            for _ in 0..3 {
                let held = desk.hold(&format!("{} --chunk-size 5", export("out")));
                held.kill();
                assert!(!desk.path(&format!("out.{format}")).exists());
            }
            assert_eq!(desk.json(0, &export("out"))["attempt"], 4);
            let out = desk.read(&format!("out.{format}"));
            assert_eq!(out, desk.read(&format!("calm.{format}")));
            let lines: std::collections::HashSet<_> = out.lines().collect();
            assert_eq!(lines.len(), 2000 + usize::from(format == "csv"));
            let names = std::fs::read_dir(desk.path("")).unwrap().map(|it| it.unwrap().file_name());
            assert_eq!(names.filter(|name| name.to_string_lossy().contains("out")).count(), 1);
        });
    }
}

#[test]
fn what_is_exported_loads_back_with_the_same_values() {
    on_both(|desk| {
        let (bytes, some, none) = if desk.is_postgres() {
            ("bytea", r"'\x00ff0a'", "''")
        } else {
            ("blob", "x'00ff0a'", "x''")
        };
        let columns = format!(
            "(id integer PRIMARY KEY, note text, amount numeric(15, 4), at timestamptz, raw {bytes})"
        );
        desk.db.execute(&format!(
            "CREATE TABLE before {columns}; CREATE TABLE after {columns};
             INSERT INTO before VALUES (1, NULL, NULL, NULL, NULL),
                 (2, '', 0.1, '2031-03-29 21:00:00.000001+00:00', {none}),
                 (3, ' \"a\", b\nNULL ', -12345678901.2345, '2031-03-29 21:00:00+00:00', {some})"
        ));
        desk.json(0, "export --table before --to out.csv");
        desk.json(0, "load out.csv --table after");
        assert_eq!(desk.count("after"), 3);
        assert_eq!(desk.rows("SELECT * FROM before EXCEPT SELECT * FROM after"), [""; 0]);
    });
}

#[test]
fn the_file_is_laid_out_as_asked() {
    on_both(|desk| {
        fill(desk, "receipt_id,units\n1,\n");
        desk.json(0, "export --table receipts --to a.txt --delimiter tab --null NA");
        assert_eq!(desk.read("a.txt"), "receipt_id\tunits\n1\tNA\n");
        desk.json(0, "export --table receipts --to b.txt --format jsonl");
        assert_eq!(desk.read("b.txt"), "{\"receipt_id\":1,\"units\":null}\n");
    });
}

#[test]
fn a_file_size_limit_is_an_ordinary_failure() {
    on_both(|desk| {
        let wide = (1..=800).map(|id| format!("{id},{}\n", "x".repeat(10_000)));
        let records = format!("receipt_id,memo\n{}", wide.collect::<String>());
        fill(desk, &records);
        let export =
            format!("export --db h.db --source '{}' --table receipts --to out.csv", desk.db.url());
        let limited = Ran::of(&mut desk.script(&format!("ulimit -f 6000; exec $0 {export}")));
        assert_has(&limited.exits(1).stderr, &["File too large"]);
        assert!(!desk.path("out.csv").exists());
        desk.json(0, &export);
        assert!(desk.read("out.csv") == records);
    });
}
