//! `PROGRAM URL FILE` inserts receipts with spring-batch-rs, which has no upsert and no restart.

use serde::{Deserialize, Serialize};
use spring_batch_rs::{
    core::{
        job::{Job, JobBuilder},
        step::StepBuilder,
    },
    item::{csv::csv_reader::CsvItemReaderBuilder, rdbc::RdbcItemWriterBuilder},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// As many rows as one statement has parameters for.
const CHUNK: u16 = 8_000;

/// The crate binds neither decimals nor times, so the server converts a float and a text.
#[derive(Clone, Deserialize, Serialize)]
struct Receipt {
    receipt_id: i64,
    account: String,
    units: i32,
    amount: f64,
    currency: String,
    booked_at: String,
    status: String,
    memo: Option<String>,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, url, path] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give a URL and a file".into());
    };
    let pool = sqlx::PgPool::connect(url).await?;
    let reader = CsvItemReaderBuilder::<Receipt>::new().has_headers(true).from_path(path);
    let writer = RdbcItemWriterBuilder::<Receipt>::new()
        .postgres(&pool)
        .table("t")
        .column("receipt_id", |it| it.receipt_id.into())
        .column("account", |it| it.account.clone().into())
        .column("units", |it| it.units.into())
        .column("amount", |it| it.amount.into())
        .column("currency", |it| it.currency.clone().into())
        .column("booked_at", |it| it.booked_at.clone().into())
        .column("status", |it| it.status.clone().into())
        .column("memo", |it| it.memo.clone().into())
        .build_postgres();
    let step = StepBuilder::new("load")
        .chunk::<Receipt, Receipt>(CHUNK)
        .reader(&reader)
        .writer(&writer)
        .build();
    JobBuilder::new().start(&step).build().run()?;
    Ok(())
}
