//! Keys, conflicts and new tables.

use batch_io::OnConflict;

use super::*;

const STOCK: &str = "CREATE TABLE t (id bigint PRIMARY KEY, name text, units integer)";

#[test]
fn only_what_differs_is_written_and_recorded() {
    on_both(|b| {
        let target = || b.t().key(["id"]).create();
        let csv = "id,name,price\n2,pear,0.50\n1,fig,1.25\n3,,7\n";
        assert_eq!(b.load(target(), csv), "3 inserted");
        assert_eq!(b.load(target(), csv), "3 unchanged");
        let csv = "id,name,price\n1,fig,1.250\n2,,0.75\n3,yam,7\n9,nut,2.5\n";
        assert_eq!(b.load(target(), csv), "1 inserted, 2 updated, 1 unchanged");
        let old_price = b.either("2 price 0.5>0.75", "2 price 0.50>0.75");
        assert_eq!(b.changes(), ["2 name pear>~", old_price, "3 name ~>yam"]);
        assert_eq!(
            b.rows("SELECT * FROM t ORDER BY id"),
            ["1|fig|1.25", "2|~|0.75", "3|yam|7", "9|nut|2.5"]
        );
    });
}

#[test]
fn many_chunks_load_under_any_kind_of_key() {
    on_both(|b| {
        type Parts = fn(i64) -> String;
        let keys: [(&[&str], Parts); 3] = [
            (&["a"], |n| format!("{n},x")),
            (&["a"], |n| format!("{},x", n * 1_000_003)),
            (&["b", "a"], |n| format!("2026-01-{:02},k{}", n % 20 + 1, n / 20)),
        ];
        for (key, parts) in keys {
            let load = |count, changed: i64| {
                b.deliver(&lines("a,b,v", 0..count, |n| {
                    format!("{},{}", parts(n), i64::from(n % 10 < changed))
                }));
                totals(
                    b.run(b.step(b.t().key(key.to_vec()).create()).chunk_size(150), &b.options()),
                )
            };
            assert_eq!(load(700, 0), "700 inserted");
            assert_eq!(load(1000, 1), "300 inserted, 70 updated, 630 unchanged");
            assert_eq!(b.rows("SELECT count(*), sum(v) FROM t"), ["1000|100"]);
            b.execute("DROP TABLE t");
        }
    });
}

#[test]
fn a_conflict_follows_its_rule() {
    on_both(|b| {
        b.execute(&format!("{STOCK}; INSERT INTO t VALUES (1, 'fig', 4), (2, 'yam', 5)"));
        let csv = "id,units\n1,4\n2,6\n";
        assert_eq!(b.load(b.t().on_conflict(OnConflict::Keep), csv), "1 unchanged, 1 kept");
        assert_eq!(b.load(b.t().on_conflict(OnConflict::Reject), csv), "1 unchanged, 1 rejected");
        b.has_rejects(&[(3, "column units: \"6\" differs from the stored \"5\"")]);
        b.refuses(b.t().on_conflict(OnConflict::Fail), csv, "line 3: t has the key (2) already");
        assert_eq!(b.rows("SELECT units FROM t ORDER BY id"), ["4", "5"]);
        assert_eq!(b.load(b.t(), csv), "1 updated, 1 unchanged");
        assert_eq!(b.rows("SELECT * FROM t ORDER BY id"), ["1|fig|4", "2|yam|6"]);
    });
}

#[test]
fn an_older_record_is_kept_out() {
    on_both(|b| {
        let target = || b.t().key(["id"]).create().newer("at");
        b.load(target(), &lines("id,at,v", 1..=4, |n| format!("{n},2026-01-02 10:00:00,old")));
        let csv = "id,at,v\n1,2026-01-02 09:59:59.5,new\n2,2026-01-02 10:00:00,new\n3,2026-01-03 00:00:00,new\n4,,new\n";
        assert_eq!(b.load(target(), csv), "2 updated, 2 kept");
        assert_eq!(b.rows("SELECT v FROM t ORDER BY id"), ["old", "new", "new", "old"]);
    });
}

#[test]
fn no_field_is_dropped_and_no_column_left_wanting() {
    on_both(|b| {
        b.refuses(b.t(), "id\n1\n", "has no table t");
        let wide: String = (0..2000).map(|at| format!(",c{at}")).collect();
        b.refuses(b.t().create(), &format!("id{wide}\n"), "columns that its database allows");
        b.execute("CREATE TABLE t (id bigint PRIMARY KEY, unit_count int NOT NULL, note text NOT NULL DEFAULT 'x')");
        b.refuses(b.t(), "id\n1\n", "needs a value for \"unit_count\"");
        b.refuses(b.t().key(["unit_count"]), "id,unit_count\n1,2\n", "CREATE UNIQUE INDEX");
        b.refuses(b.db.upsert("batch_reject"), "id\n1\n", "history's own");
        let csv = "ID,Unit Count,colour\n1,2,teal\n";
        b.refuses(b.t(), csv, "no column to write \"colour\" to");
        assert_eq!(b.load(b.t().ignore_extra(), csv), "1 inserted");
        let report = b.try_load(b.t().add_columns(), csv).unwrap();
        assert!(
            report.notes.contains(&"added column colour to t".to_owned()),
            "{:?}",
            report.notes
        );
        assert_eq!(b.rows("SELECT * FROM t"), ["1|2|x|teal"]);
    });
}

#[test]
fn any_name_is_a_name() {
    on_both(|b| {
        let long = "long ".repeat(14);
        let csv = format!("select,\"a\"\"; --\",{long}1,{long}2,v,tag\n1,2,3,4,5,6\n");
        let target = || b.db.upsert("my ${n}\"; table").key(["select"]).create();
        assert_eq!(b.load(target(), &csv), "1 inserted");
        assert_eq!(b.rows("SELECT * FROM \"my 1\"\"; table\""), ["1|2|3|4|5|6"]);
        let target = || b.t().key([format!("{long}2")]).create();
        assert_eq!(b.load(target(), &csv), "1 inserted");
        assert_eq!(b.load(target(), &csv.replace(",3,", ",7,")), "1 updated");
    });
    on_sqlite(|b| assert_eq!(b.load(b.t().create(), "id,Total,total\n1,2,3\n"), "1 inserted"));
}

#[test]
fn keyless_rows_are_appended_only_on_request() {
    on_both(|b| {
        b.execute(&format!(
            "CREATE TABLE t (n {} PRIMARY KEY, word text)",
            b.either("integer", "serial")
        ));
        let keyless = || b.t().key(Vec::<String>::new());
        assert_eq!(b.load(keyless(), "word\nb\na\nb\n"), "3 inserted");
        b.refuses(keyless(), "word\nc\n", "has rows already");
        assert_eq!(b.load(b.t().append(), "word\nc\n"), "1 inserted");
        assert_eq!(b.rows("SELECT word FROM t ORDER BY n"), ["b", "a", "b", "c"]);
        b.replace("word\nd\n");
        let correction = Launch { correct: Some("typo".into()), ..b.options() };
        fails(b.run(b.step(b.t().append()), &correction), "would add them twice");
    });
}

#[test]
fn jobs_that_create_and_fill_one_table_at_once_all_complete() {
    on_both(|b| {
        let launches = (0..4).map(|job| {
            b.deliver(&lines("id,v", 0..300, |n| format!("{n},{job}")));
            (b.launcher(), b.job(b.step(b.t().key(["id"]).create()).chunk_size(40)), b.options())
        });
        let launches: Vec<_> = launches.collect();
        let counts: Counts = std::thread::scope(|scope| {
            let runs = launches
                .iter()
                .map(|(launcher, job, launch)| scope.spawn(|| launcher.launch(job, launch)));
            runs.collect::<Vec<_>>()
                .into_iter()
                .map(|run| run.join().unwrap().unwrap().totals)
                .sum()
        });
        assert_eq!(tally(counts), "300 inserted, 900 updated");
        // Each overwritten value is the one that was there: only a row's last is never an old one.
        let values =
            "SELECT count(*) FROM (SELECT DISTINCT record_key, old_value FROM batch_change) c";
        assert_eq!(b.rows(values), ["900"]);
    });
}

#[test]
fn a_resumed_instance_does_not_overwrite_a_later_one() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id bigint PRIMARY KEY, v int CHECK (v > 0))");
        b.deliver("id,v\n1,1\n2,0\n3,1\n");
        let (first, options) = (b.job(b.step(b.t()).chunk_size(1)), b.options());
        fails(b.launcher().launch(&first, &Launch { max_rejects: None, ..b.options() }), "line 3");
        b.load(b.t(), "id,v\n3,2\n");
        assert_eq!(totals(b.launcher().launch(&first, &options)), "1 inserted, 1 kept, 1 rejected");
        assert_eq!(b.rows("SELECT * FROM t ORDER BY id"), ["1|1", "3|2"]);
    });
}

#[test]
fn a_dry_run_counts_and_changes_nothing() {
    on_both(|b| {
        let rehearse = |target, csv| {
            b.deliver(csv);
            b.launcher().dry_run(&b.job(b.step(target)), &b.options()).unwrap()
        };
        let run = rehearse(b.t().key(["id"]).create(), "name,id\nfig,1\n,2\n");
        assert_eq!(tally(run.totals), "2 inserted");
        assert_eq!(run.steps[0].preview.columns, ["name", "id"]);
        assert_eq!(run.steps[0].preview.rows[1], [None, Some("2".into())]);
        b.refuses(b.t(), "id\n1\n", "has no table t");
        let elsewhere = TestDatabase::sqlite();
        let run = rehearse(elsewhere.database().upsert("t").create(), "id\n1\n");
        assert_eq!(
            (tally(run.totals), elsewhere.database().exists()),
            ("1 inserted".into(), false)
        );
        b.execute(&format!(
            "{STOCK}; INSERT INTO t VALUES (1, 'fig', 4), (2, 'yam', 5), (3, 'nut', 6)"
        ));
        let target = b.t().add_columns().delete_missing().max_deletes(1);
        let run = rehearse(target, "id,units,more\n1,4,\n2,5,x\n4,1,\n5,lots,\n");
        assert_eq!(tally(run.totals), "1 inserted, 1 updated, 1 unchanged, 1 deleted, 1 rejected");
        assert_eq!(b.rows("SELECT * FROM t ORDER BY id"), ["1|fig|4", "2|yam|5", "3|nut|6"]);
    });
}

#[test]
fn lanes_that_wait_on_each_other_through_another_job_soon_give_way() {
    on_postgres(|b| {
        b.execute(
            "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0), (2, 0)",
        );
        b.deliver("id,v\n1,1\n2,2\n");
        let (holding, held) = std::sync::mpsc::channel();
        let (db, patience) = (b.db.clone(), std::time::Duration::from_secs(60));
        // It holds the first chunk's row, and wants that of the second once a lane has written it.
        let other_job = move |connection: &mut batch_repository::Connection| {
            let mut run = |sql: &str| {
                diesel::RunQueryDsl::execute(diesel::sql_query(sql), connection)
                    .map_err(batch_repository::database_error)
            };
            run("UPDATE t SET v = 7 WHERE id = 1")?;
            holding.send(()).unwrap();
            while run("SELECT FROM t WHERE id = 2 AND xmax = '0'")? > 0 {
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
            run("UPDATE t SET v = 7 WHERE id = 2")?;
            // Longer than a lane in company waits, so the one that is left must wait in full.
            run("SELECT pg_sleep(1.5)")
        };
        let other = std::thread::spawn(move || db.write(None, other_job));
        held.recv().unwrap();
        let target = b.db.clone().with_lock_timeout(patience).upsert("t");
        let retry = batch_flow::Retry::attempts(1);
        let launch = Launch { chunk_size: Some(1), retry, ..b.options() };
        assert_eq!(totals(b.run(b.step(target), &launch)), "2 updated");
        // It would have given up after 10 seconds.
        other.join().unwrap().unwrap();
        assert_eq!(b.changes(), ["1 v 7>1", "2 v 7>2"]);
    });
}
