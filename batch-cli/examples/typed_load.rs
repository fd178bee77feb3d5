//! A team's own binary with one typed job, which the benchmark times beside `batchctl load`.
//!
//! `typed_load run import file=receipts.csv` upserts receipts into the table `t`.

use std::process::ExitCode;

use batch_flow::{BuildError, Job, Step};
use batch_io::{Csv, Tables};
use batch_repository::Database;
use chrono::NaiveDateTime;
use serde::{Deserialize, Serialize};

// Records cross threads by the million, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Deserialize, Serialize)]
struct Receipt {
    receipt_id: i64,
    account: String,
    units: i32,
    /// As text, a decimal loses nothing.
    amount: String,
    currency: String,
    booked_at: NaiveDateTime,
    status: String,
    memo: Option<String>,
}

fn import(db: &Database) -> Result<Job, BuildError> {
    let load = Step::chunk("load")
        .read(Csv::<Receipt>::from_path("${file}"))
        .process(|receipt: Receipt| Ok((receipt.units > 0).then_some(receipt)))
        .write(db.upsert("t").key(["receipt_id"]));
    Job::builder("import").parameter::<String>("file").start(load).build()
}

fn main() -> ExitCode {
    // SAFETY: no other thread has started, and each connection is used by one thread at a time.
    #[allow(unsafe_code)]
    unsafe {
        batch_repository::tune_sqlite();
    }
    batch_cli::Cli::new().job(import).main()
}
