//! The examples, run as programs.

use std::path::Path;

use batch_repository::TestDatabase;
use serde_json::{Value, json};

use crate::support::{Desk, Held, Ran, assert_has, public_data, texts};

fn on_both(example: &str, test: impl Fn(&Desk<'_>)) {
    TestDatabase::each(|db| test(&Desk::on(db).with_example(example)));
}

fn steps(report: &Value) -> Vec<String> {
    texts(&report["steps"], "name")
}

fn deliver(desk: &Desk<'_>, date: &str, products: &str) {
    desk.write("inbox/products.csv", format!("sku,name,price_cents\n{products}"));
    Ran::of(&mut desk.script(&format!("cd inbox && tar -czf products-{date}.tar.gz products.csv")))
        .exits(0);
}

#[test]
fn the_product_import_reports_only_skips_and_ends_early_without_input() {
    on_both("product-import", |desk| {
        let run = "run import-products date=2031-01-01";
        let early = desk.json(0, run);
        assert_eq!(
            (steps(&early), &early["exit_code"]),
            (vec!["decompress".into()], &json!("NO INPUT"))
        );
        deliver(desk, "2031-01-01", "A1,Kettle,1999\n");
        assert_eq!(steps(&desk.json(0, run)), ["decompress", "read-write", "clean"]);
        assert!(!desk.path("reports").exists());
        desk.error(4, run);
        deliver(desk, "2031-01-01", "A1,Kettle,999\n");
        desk.error(6, run);

        deliver(desk, "2031-01-02", "A1,Kettle,-1\nB2,Teapot,2500\nC3,Mug,free\n");
        let skipping = desk.json(0, "run import-products date=2031-01-02");
        assert_eq!(steps(&skipping), ["decompress", "read-write", "report", "clean"]);
        assert_eq!(
            desk.read("reports/skipped-2031-01-02.csv"),
            "sku,name,price_cents\nA1,Kettle,-1\nC3,Mug,free\n"
        );
        assert_eq!(
            desk.rows("SELECT * FROM products ORDER BY sku"),
            ["A1|Kettle|1999", "B2|Teapot|2500"]
        );
        let route = "decompress [COMPLETED] -> read-write [COMPLETED WITH SKIPS] -> report";
        assert_has(&desk.run("show 3").stdout, &[route, "`product-import rejects 3`"]);
    });
}

#[test]
fn a_job_in_rust_restarts_at_the_step_that_failed_or_an_earlier_one() {
    on_both("product-import", |desk| {
        deliver(desk, "2031-01-01", "A1,Kettle,-1\nB2,Teapot,2500\n");
        desk.write("reports", "a file, where a folder belongs");
        desk.error(1, "run import-products date=2031-01-01");
        assert_eq!(steps(&desk.json(1, "restart 1")), ["decompress", "report"]);
        std::fs::remove_file(desk.path("reports")).unwrap();
        desk.error(2, "restart 1 date=2031-01-02");
        std::fs::rename(desk.path("inbox"), desk.path("moved")).unwrap();
        let report = desk.json(0, "restart 1 --from read-write inbox=moved");
        assert_eq!(steps(&report), ["decompress", "read-write", "report", "clean"]);

        assert_has(&desk.error(2, "run import-product"), &["did you mean import-products?"]);
        assert_has(&desk.error(2, "run import-products dat=2031-01-01"), &["did you mean date?"]);
        desk.error(2, "run import-products 2031-01-01");
        desk.error(2, "run import-products date=2031-01-01 inbox=a --each inbox");
    });
}

#[test]
fn settlement_is_backfilled_by_date_and_goes_on_with_the_next() {
    on_both("settlement", |desk| {
        let trade = |day: u32| {
            let trades =
                format!("trade_id,account,cents\n{day}1,ann,100\n{day}2,bo,-{day}\n{day}3,ann,5\n");
            desk.write(&format!("trades/2031-01-0{day}.csv"), trades);
        };
        [1, 3].into_iter().for_each(trade);
        let backfill = "run settle date=2031-01-01..2031-01-03 --each date";
        let statuses = texts(&desk.json(1, &format!("{backfill} --keep-going")), "status");
        assert_eq!(statuses, ["COMPLETED", "FAILED", "COMPLETED"]);

        [2, 4].into_iter().for_each(trade);
        assert_eq!(desk.json(0, "run settle --next")["instance"], 2);
        assert_eq!(desk.json(0, "run settle --next")["instance"], 4);
        assert_eq!(texts(&desk.json(0, backfill), "passed_over"), ["already complete"; 3]);
        assert_eq!(desk.rows("SELECT * FROM balances ORDER BY account"), ["ann|420", "bo|-10"]);
        assert_eq!(
            desk.read("statements/2031-01-04.csv"),
            "account,trades,cents\nann,2,105\nbo,1,-4\n"
        );
        assert_eq!(desk.json(0, "reconcile 4 --step settle")["accepted"], 3);
    });
}

#[test]
fn rows_that_the_writer_marks_as_done_are_each_handled_once_through_a_kill() {
    on_both("settlement", |desk| {
        let trades: String = (1..=1000).map(|id| format!("{id},ann,1\n")).collect();
        desk.write("trades/2031-01-01.csv", format!("trade_id,account,cents\n{trades}"));
        let run = "run settle date=2031-01-01";
        // A first attempt gets the file in, so that the next one's chunks are all of the second step.
        desk.db.execute("CREATE TABLE balances (account text PRIMARY KEY, cents bigint NOT NULL)");
        desk.trip("INSERT", "balances", "TRUE");
        desk.error(1, run);
        desk.untrip();

        Held::start(desk.command(&format!("{run} --chunk-size 10 --verbose")))
            .past(30, desk)
            .kill();
        assert_eq!(steps(&desk.json(0, run)), ["settle", "statement"]);
        assert_eq!(desk.rows("SELECT * FROM balances"), ["ann|1000"]);
        assert_eq!(desk.count("trades WHERE settled"), 1000);
    });
}

fn play(desk: &Desk<'_>, folder: &Path, [players, games]: [&str; 2]) -> [u64; 3] {
    let folder = folder.display();
    desk.json(0, &format!("run football 'players={folder}/{players}' 'games={folder}/{games}'"));
    ["players", "games", "player_summary"].map(|table| desk.count(table))
}

#[test]
fn football_sums_up_each_season() {
    on_both("football", |desk| {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/football");
        assert_eq!(play(desk, &folder, ["players.csv", "games.csv"]), [4, 18, 6]);
        let sums =
            |table| desk.rows(&format!("SELECT sum(rush_yards), sum(receptions) FROM {table}"));
        assert_eq!(sums("player_summary"), sums("games"));
    });
}

#[test]
fn football_runs_on_spring_batchs_own_files() {
    let Some(data) = public_data() else { return };
    let folder = data.join("spring-batch/football");
    on_both("football", |desk| {
        assert_eq!(play(desk, &folder, ["player.csv", "games.csv"]), [4320, 56_377, 5931]);
    });
    on_both("football", |desk| {
        assert_eq!(play(desk, &folder, ["player-small1.csv", "games-small.csv"]), [20, 5, 1]);
        let season =
            desk.rows("SELECT rushes, rush_yards, reception_yards, total_td FROM player_summary");
        assert_eq!(season, ["99|329|34|4"]);
    });
}

#[test]
fn each_takes_the_files_that_a_glob_matches() {
    on_both("football", |desk| {
        desk.write("players.csv", "a,Aster,Al,qb,1990,2012\n");
        desk.write("weeks/1.csv", "a,2015,nor,1,sou,1,1,1,1,1,1,1,1,1,1\n");
        desk.write("weeks/2.csv", "a,2015,nor,2,sou,1,1,1,1,1,1,1,1,1,1\n");
        let run = |glob| {
            format!("run football players=players.csv 'games={glob}' --each games --dry-run")
        };
        let expected =
            ["1", "2"].map(|week| format!("games={}/{week}.csv", desk.path("weeks").display()));
        assert_eq!(texts(&desk.json(0, &run("weeks/*.csv")), "each"), expected);
        assert_eq!(desk.json(0, &run("weeks/*.txt")), json!([]));
    });
}
