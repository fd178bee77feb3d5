//! Settles a day's trades: each one moves its account's balance exactly once, through any crash.
//!
//! ```text
//! cargo run -p batch-cli --example settlement -- run settle date=2031-01-31
//! cargo run -p batch-cli --example settlement -- run settle --next
//! cargo run -p batch-cli --example settlement -- run settle date=2031-01-01..2031-01-31 --each date
//! ```
//!
//! It reads `trades/2031-01-31.csv`, with the columns `trade_id`, `account` and `cents`, and writes
//! `statements/2031-01-31.csv`.

use std::process::ExitCode;

use batch_cli::Cli;
use batch_flow::{BoxError, BuildError, Job, Step};
use batch_io::{Csv, FileTarget, OnConflict, Row, Sources, Tables};
use batch_repository::{Connection, Database};
use chrono::NaiveDate;
use diesel::{connection::SimpleConnection, prelude::*};
use schema::{balances, trades};
use serde::{Deserialize, Serialize};

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS balances (account text PRIMARY KEY, cents bigint NOT NULL);
    CREATE TABLE IF NOT EXISTS trades (
        trade_id bigint PRIMARY KEY,
        account  text NOT NULL,
        cents    bigint NOT NULL,
        day      date NOT NULL,
        settled  boolean NOT NULL DEFAULT FALSE
    )";

mod schema {
    diesel::table!(balances (account) { account -> Text, cents -> BigInt });
    diesel::table!(trades (trade_id) { trade_id -> BigInt, settled -> Bool });
}

#[derive(Deserialize)]
struct Trade {
    trade_id: i64,
    account: String,
    cents: i64,
}

#[derive(Serialize)]
struct DatedTrade {
    trade_id: i64,
    account: String,
    cents: i64,
    day: String,
}

/// Adding to a balance cannot be repeated, so it commits together with the step's checkpoint.
fn book(connection: &mut Connection, due: &[Trade]) -> Result<(), BoxError> {
    for Trade { trade_id, account, cents } in due {
        let added = balances::cents.eq(balances::cents + cents);
        if diesel::update(balances::table.find(account)).set(added).execute(connection)? == 0 {
            let opened = (balances::account.eq(account), balances::cents.eq(cents));
            diesel::insert_into(balances::table).values(opened).execute(connection)?;
        }
        let trade = trades::table.find(trade_id);
        diesel::update(trade).set(trades::settled.eq(true)).execute(connection)?;
    }
    Ok(())
}

fn settle(db: &Database) -> Result<Job, BuildError> {
    let prepare = db.task(|connection, _| Ok(connection.batch_execute(SCHEMA)?));

    let load = Step::chunk("load")
        .read(Csv::<Trade>::from_path("trades/${date}.csv"))
        .process_with(|cx, Trade { trade_id, account, cents }| {
            Ok(Some(DatedTrade { trade_id, account, cents, day: cx.text_of("date")? }))
        })
        .write(db.upsert("trades").on_conflict(OnConflict::Fail));

    // The writer takes rows out of this very query, which is safe because the rows are pinned.
    let due = "SELECT trade_id, account, cents FROM trades WHERE day = :date AND NOT settled";
    let settle = Step::chunk("settle").read(db.query(due)).write(db.writer(book).key(["trade_id"]));

    let totals = "SELECT account, count(*) AS trades, sum(cents) AS cents FROM trades
                  WHERE day = :date GROUP BY account ORDER BY account";
    let statement = Step::chunk("statement")
        .read(db.query::<Row>(totals))
        .write(FileTarget::new("statements/${date}.csv"));

    Job::builder("settle")
        .parameter::<NaiveDate>("date")
        .incrementer("date")
        .start(Step::task("prepare", prepare))
        .next(load)
        .next(settle)
        .next(statement)
        .build()
}

fn main() -> ExitCode {
    Cli::new().job(settle).main()
}
