//! Tomorrow's file is read like today's.

use crate::support::{Desk, assert_has, on_both, on_postgres, on_sqlite, texts};

/// Loads `text` into the table `t` from a new file, and gives all that the command printed.
#[track_caller]
fn load(desk: &Desk<'_>, text: &str, flags: &str, code: i32) -> String {
    let name = (1..).map(|day| format!("{day}.csv")).find(|it| !desk.path(it).exists()).unwrap();
    desk.write(&name, text);
    let ran = desk.run(&format!("load {name} --table t {flags}")).exits(code);
    ran.stdout + &ran.stderr
}

fn table(desk: &Desk<'_>) -> Vec<String> {
    let mut rows = desk.rows("SELECT * FROM t");
    rows.sort();
    rows
}

#[test]
fn an_inferred_number_column_rejects_what_inference_keeps_as_text() {
    on_both(|desk| {
        load(desk, "sku,n\n7,1\n", "--key sku", 0);
        load(desk, "sku,n\n8,2\n", "", 0);
        for code in ["007", "+49", "1E5", "(7)", "$7"] {
            assert_has(&load(desk, &format!("sku,n\n{code},9\n"), "", 1), &[code, "--widen"]);
        }
        desk.write("day.jsonl", "{\"sku\":\"007\",\"n\":9}\n");
        desk.error(1, "load day.jsonl --table t");
        assert_eq!(table(desk), ["7|1", "8|2"]);

        load(desk, "sku,n\n007,9\n", "--types sku=integer", 0);
        assert_eq!(table(desk), ["7|9", "8|2"]);
        load(desk, "sku,n\n007,5\n", "", 1);
    });
}

#[test]
fn the_type_of_a_users_column_rules() {
    on_both(|desk| {
        desk.db.execute("CREATE TABLE t (sku bigint PRIMARY KEY, n integer)");
        load(desk, "sku,n\n7,1\n", "", 0);
        load(desk, "sku,n,more\n007,2,5\n", "--add-columns", 0);
        assert_eq!(table(desk), ["7|2|5"]);
        load(desk, "sku,n,more\n7,2,05\n", "", 1);

        let said = load(desk, "sku,n,more\n7,2.5,5\n", "--widen", 1);
        assert_has(&said, &["ALTER TABLE"]);
        if desk.is_postgres() {
            desk.db.execute(said.split("run ").nth(1).unwrap().lines().next().unwrap());
            load(desk, "sku,n,more\n7,2.5,5\n", "", 0);
            assert_eq!(table(desk), ["7|2.5|5"]);
        }
    });
}

#[test]
fn a_column_that_the_user_has_retyped_is_the_users() {
    on_postgres(|desk| {
        load(desk, "sku,n\n7,1\n", "--key sku", 0);
        desk.db.execute("ALTER TABLE t ALTER n TYPE integer");
        load(desk, "sku,n\n7,02\n", "", 0);
        assert_eq!(table(desk), ["7|2"]);
    });
}

#[test]
fn the_profile_outlasts_a_failed_first_commit_and_a_purge() {
    on_both(|desk| {
        desk.trip_commit(1);
        load(desk, "sku,sold\n7,13/01/2027\n", "--key sku", 1);
        desk.untrip();
        desk.run("restart 1").exits(0);
        desk.run("purge --older-than 0s").exits(0);
        load(desk, "sku,sold\n007,14/01/2027\n", "", 1);
        assert_has(&load(desk, "sku,sold\n7,01/14/2027\n", "", 1), &["--date-format"]);
        assert_eq!(table(desk), ["7|2027-01-13"]);
    });
}

#[test]
fn a_dropped_table_has_no_profile() {
    on_both(|desk| {
        load(desk, "id,sold\n1,13/01/2027\n", "--key id", 0);
        desk.db.execute("DROP TABLE t");
        load(desk, "id,sold\n1,01/14/2027\n", "--key id", 0);
        load(desk, "id,sold\n2,13/01/2027\n", "", 1);
    });
}

#[test]
fn a_spelling_that_contradicts_the_profile_needs_an_option_once() {
    on_both(|desk| {
        load(desk, "id;sold;amount\n1;13/01/2027;12,5\n", "--key id", 0);
        load(desk, "id;sold;amount\n2;2027-01-02;3\n", "", 0);
        let said = load(desk, "id;sold;amount\n3;06/20/2027;4\n", "", 1);
        assert_has(
            &said,
            &["month before the day", "day before the month", "--date-format %m/%d/%Y"],
        );
        assert_has(&load(desk, "id,sold,amount\n3,,1.250\n", "", 1), &["--decimal-mark ."]);
        assert_eq!(desk.count("t"), 2);

        load(
            desk,
            "id;sold;amount\n3;06/20/2027;2.5\n",
            "--date-format %m/%d/%Y --decimal-mark .",
            0,
        );
        load(desk, "id;sold;amount\n4;07/20/2027;3.5\n", "", 0);
        load(desk, "id;sold;amount\n5;20/08/2027;4,5\n", "", 0);
        assert_eq!(table(desk)[2..], ["3|2027-06-20|2.5", "4|2027-07-20|3.5", "5|2027-08-20|4.5"]);
    });
}

#[test]
fn a_load_without_commits_adds_no_spelling() {
    on_both(|desk| {
        desk.db.execute("CREATE TABLE t (id integer PRIMARY KEY, sold date)");
        load(desk, "id,sold\n1,13/01/2027\nbad,\n", "", 1);
        load(desk, "id,sold\n1,01/13/2027\n", "", 0);
    });
}

#[test]
fn the_profile_only_suggests_how_to_read_an_ambiguous_value() {
    on_both(|desk| {
        load(desk, "id;sold;amount\n1;13/01/2027;12,5\n", "--key id", 0);
        let said = load(desk, "id;sold;amount\n2;04/02/2027;1.250\n", "--widen", 1);
        assert_has(
            &said,
            &["has too, give --date-format %d/%m/%Y", "has too, give --decimal-mark ,"],
        );
        assert_eq!(table(desk), ["1|2027-01-13|12.5"]);
    });
}

#[test]
fn widening_keeps_old_values_and_the_key() {
    on_both(|desk| {
        load(
            desk,
            "sku,price,sold,ok,rate\n7,5,2027-01-02,true,0.1\n8,6,2027-01-03,false,1.5\n",
            "--key sku",
            0,
        );
        let tuesday = "sku,price,sold,ok,rate\n007,3.7,2027-01-04 10:30:00,maybe,low\n\
                       8,6,2027-01-03,false,1.5\n";
        let rehearsed =
            load(desk, tuesday, "--widen --dry-run --delete-missing --max-deletes 1", 0);
        assert_has(
            &rehearsed,
            &["would widen column sku", "1 inserted", "1 unchanged", "1 deleted"],
        );
        assert_has(
            &load(desk, tuesday, "--widen", 0),
            &["widened column price", "1 inserted", "1 unchanged"],
        );
        let rows = [
            "007|3.7|2027-01-04 10:30:00|maybe|low",
            "7|5|2027-01-02 00:00:00|true|0.1",
            "8|6|2027-01-03 00:00:00|false|1.5",
        ];
        assert_eq!(table(desk), rows);

        // The wider type is still an inferred one.
        assert_has(&load(desk, "sku,price\n7,01.5\n", "", 1), &["--widen"]);
        assert_has(&load(desk, "sku,price\n7,7.25\n", "", 0), &["1 updated"]);
    });
}

#[test]
fn widening_takes_the_declared_type_unless_that_rounds() {
    on_both(|desk| {
        load(desk, "id,a,b\n1,5,9007199254740993\n", "--key id", 0);
        assert_has(
            &load(desk, "id,a,b\n2,6,0.5\n", "--widen --types b=float", 1),
            &["might round"],
        );
        load(desk, "id,a,b\n2,06,0.5\n", "--widen --types a=text,b=decimal", 0);
        assert_eq!(table(desk), ["1|5|9007199254740993", "2|06|0.5"]);
    });
}

#[test]
fn a_widening_load_restarts_and_runs_in_partitions() {
    on_both(|desk| {
        load(desk, "id,price\n0,5\n", "--key id", 0);
        let rows: String = (1..=40).map(|id| format!("{id},{id}.5\n")).collect();
        desk.trip_commit(2);
        load(desk, &format!("id,price\n{rows}"), "--widen --chunk-size 5 --partitions 2", 1);
        desk.untrip();
        desk.run("restart 2").exits(0);
        assert_eq!(desk.rows("SELECT count(*), CAST(sum(price) AS integer) FROM t"), ["41|845"]);
    });
}

#[test]
fn widening_in_sqlite_keeps_indexes_triggers_views_and_children() {
    on_sqlite(|desk| {
        load(desk, "id,price\n1,5\n", "--key id", 0);
        desk.db.execute(
            "CREATE INDEX by_price ON t (price);
             CREATE TABLE log (id);
             CREATE TRIGGER logged AFTER INSERT ON t BEGIN INSERT INTO log VALUES (new.id); END;
             CREATE VIEW prices AS SELECT price FROM t;
             CREATE TABLE child (id integer REFERENCES t);
             INSERT INTO child VALUES (1)",
        );
        load(desk, "id,price\n2,3.7\n", "--widen", 0);
        assert_eq!(desk.rows("SELECT * FROM prices ORDER BY 1"), ["3.7", "5"]);
        assert_eq!(desk.rows("SELECT * FROM log, child"), ["2|1"]);
        assert_eq!(desk.rows("SELECT name FROM pragma_index_list('t')"), ["by_price"]);

        desk.db.execute(
            "CREATE TABLE bound (id REFERENCES t ON DELETE CASCADE); INSERT INTO bound VALUES (1)",
        );
        assert_has(&load(desk, "id,price\n3,free\n", "--widen", 1), &["rows of bound"]);
        assert_eq!((desk.count("bound"), desk.count("t")), (1, 2));
    });
}

#[test]
fn a_missing_field_is_named_and_a_renamed_one_is_remembered() {
    on_both(|desk| {
        load(desk, "sku,qty,price\n1,5,9.5\n", "--key sku", 0);
        assert_has(&load(desk, "sku,qty\n1,6\n", "", 0), &["warning", "\"price\""]);
        assert_has(&load(desk, "sku,Units Sold\n1,7\n", "", 2), &["--rename='Units Sold=qty'"]);
        assert!(
            !load(desk, "sku,Units Sold\n1,7\n", "--rename='Units Sold=qty'", 0)
                .contains("warning")
        );
        assert_has(&load(desk, "Units Sold,sku\n8,1\n", "", 0), &["goes to column qty"]);
        load(desk, "sku,Units Sold\n1,08\n", "", 1);
        assert_eq!(table(desk), ["1|8|9.5"]);
        load(desk, "sku,qty\n1,2\n", "", 0);
        assert_has(&load(desk, "sku,Units Sold\n1,8\n", "", 0), &["goes to column qty"]);

        desk.db.execute("ALTER TABLE t ADD COLUMN units_sold integer");
        assert_has(&load(desk, "sku,Units Sold\n1,9\n", "", 2), &["last went to column \"qty\""]);
        load(desk, "sku,Units Sold\n1,9\n", "--rename 'Units Sold=units_sold'", 0);
        load(desk, "sku,Units Sold\n1,10\n", "", 0);
        assert_eq!(table(desk), ["1|8|9.5|10"]);
    });
}

#[test]
fn a_job_file_follows_the_profile_through_renames_and_copies() {
    on_both(|desk| {
        desk.write(
            "job.toml",
            r#"name = "stock"
               [parameters]
               file = {}
               [[step]]
               name = "load"
               read = { file = "${file}" }
               rename = { Article = "sku" }
               columns = { zip = "postcode" }
               drop = ["postcode"]
               write = { table = "t", key = ["sku"], create = true }"#,
        );
        for (day, record, code) in [(1, "7,90210", 0), (2, "007,90210", 1), (3, "7,02134", 1)] {
            desk.write(&format!("{day}.csv"), format!("Article,postcode\n{record}\n"));
            desk.run(&format!("run job.toml file={day}.csv")).exits(code);
        }
        desk.write("job.toml", desk.read("job.toml").replace("create = true", "widen = true"));
        desk.run("run job.toml file=3.csv").exits(0);
        assert_eq!(table(desk), ["7|02134"]);
    });
}

#[test]
fn init_writes_the_spellings_that_it_found_and_keeps_codes_out() {
    on_both(|desk| {
        desk.write("1.csv", "sku;sold;amount\n7;13/01/2027 10:00;12,5\n");
        desk.write("job.toml", desk.run("init 1.csv --table t --key sku").exits(0).stdout);
        desk.run("run job.toml").exits(0);
        desk.write("2.csv", "sku;sold;amount\n8;04/02/2027;1.250\n");
        desk.run("run job.toml file=2.csv").exits(0);
        desk.write("3.csv", "sku;sold;amount\n007;04/02/2027;1\n");
        desk.run("run job.toml file=3.csv").exits(1);
        assert_eq!(table(desk), ["7|2027-01-13 10:00:00|12.5", "8|2027-02-04 00:00:00|1250"]);
    });
}

#[test]
fn only_its_own_values_or_an_option_settle_a_columns_spelling() {
    on_both(|desk| {
        desk.db.execute("CREATE TABLE t (id integer PRIMARY KEY, amount numeric, version numeric)");
        assert_has(&load(desk, "id;amount;version\n1;1.250;2.1\n", "", 1), &["--decimal-mark"]);
        load(desk, "id;amount\n1;1,250\n2;3.5\n", "--thousands-mark \"'\"", 1);
        load(desk, "id;amount\n1;10.100.200.250\n", "", 1);
        assert_eq!(desk.count("t"), 0);
        assert_eq!(texts(&desk.json(0, "rejects 3"), "line"), ["2"]);
    });
}

#[test]
fn names_that_differ_by_a_sign_are_two_columns() {
    on_both(|desk| {
        load(desk, "id,age <18,Growth %\n1,50,3\n", "--key id", 0);
        load(desk, "id,age >18,Growth\n1,6,4\n", "--add-columns", 0);
        assert_eq!(table(desk), ["1|50|3|6|4"]);
    });
}

#[test]
fn swapped_or_mistyped_renames_are_not_passed_over() {
    on_both(|desk| {
        load(desk, "id,a,b\n1,10,20\n", "--key id --rename a=b --rename b=a", 0);
        assert_has(&load(desk, "id,a,b\n2,30,40\n", "", 2), &["--rename a=b or --rename a=a"]);
        load(desk, "id,a,b\n2,30,40\n", "--rename a=a --rename b=b", 0);
        assert_has(&load(desk, "id,a,b\n3,50,60\n", "--rename zz=a", 2), &["zz"]);
        assert_eq!(desk.rows("SELECT id, a, b FROM t ORDER BY id"), ["1|20|10", "2|30|40"]);
    });
}

#[test]
fn a_key_is_not_widened_if_records_would_miss_their_rows() {
    on_both(|desk| {
        load(desk, "id,day\n1,2027-02-13\n", "--key id,day", 0);
        for records in ["1.0,2027-02-13\n2.5,2027-02-13", "1,13/02/2027\n1,soon"] {
            assert_has(&load(desk, &format!("id,day\n{records}\n"), "--widen", 1), &["second row"]);
        }
        assert_eq!(table(desk), ["1|2027-02-13"]);
    });
    on_both(|desk| {
        load(desk, "id,n\n1,1\n", "--key id", 0);
        desk.db
            .execute("CREATE TABLE child (id bigint REFERENCES t); INSERT INTO child VALUES (1)");
        load(desk, "id,n\n01,2\n", "--widen", 1);
        assert_eq!(table(desk), ["1|1"]);
    });
}

#[test]
fn rejects_are_replayed_into_a_widened_column() {
    on_both(|desk| {
        load(desk, "id,n\n1,1\n", "--key id", 0);
        load(desk, "id,n\n2,2\n3,3.5\n", "--max-rejects 1", 0);
        desk.run("replay 2 --widen").exits(0);
        assert_eq!(table(desk), ["1|1", "2|2", "3|3.5"]);
    });
}

#[test]
fn short_records_above_a_header_are_no_titles() {
    on_sqlite(|desk| {
        load(desk, "sku,name,qty,price\nA1,a,1,1\nA3,c,3,3\n", "--key sku", 0);
        for above in ["Article,Label\nA1,a\nA2,b\n\n", "A1,a\n"] {
            let text = format!("{above}sku,name,qty,price\nA3,c,3,3\n");
            load(desk, &text, "--delete-missing --max-deletes 100%", 1);
        }
        assert_eq!(desk.count("t"), 2);
        desk.write("sizes.csv", "store,1,2,3\nA,1,2,3\nB,3,4,5\n");
        desk.run("load sizes.csv --table sizes --key store").exits(0);
        assert_eq!(desk.count("sizes"), 2);
    });
}

#[test]
fn each_partition_accepts_the_column_that_the_first_has_widened() {
    on_both(|desk| {
        load(desk, "id,qty\n1,5\n", "--key id", 0);
        load(desk, "id,qty\n2,2.5\n3,3\n4,4\n5,5\n", "--widen --partitions 4 --threads 1", 0);
        assert_eq!(desk.count("t"), 5);
    });
}
