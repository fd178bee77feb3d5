//! Imports a supplier's daily catalogue: unpack it, load it, report what was skipped, and clean up.
//!
//! ```text
//! cargo run -p batch-cli --example product-import -- run import-products date=2031-01-31
//! ```
//!
//! It looks for `inbox/products-2031-01-31.tar.gz`, holding a `products.csv` with the columns `sku`,
//! `name` and `price_cents`. On a day without one the job ends on NO INPUT, and a late one still runs.

use std::{fs, process::ExitCode};

use batch_cli::Cli;
use batch_core::{Role, ValueType};
use batch_flow::{BuildError, Command, Declared, Error, Exit, Job, Step};
use batch_io::{Csv, Files, IfMissing, Ledger, Tables};
use batch_repository::Database;
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

const DELIVERY: &str = "${inbox}/products-${date}.tar.gz";

#[derive(Serialize, Deserialize)]
struct Product {
    sku: String,
    name: String,
    price_cents: i64,
}

fn import_products(db: &Database) -> Result<Job, BuildError> {
    let unpack = Command::new(["tar", "-xzf", DELIVERY, "-C", "${work}", "products.csv"]);
    let decompress = Step::command("decompress", unpack)
        .input(Files::at(DELIVERY).if_missing(IfMissing::NoInput))
        .rerun();

    let read_write = Step::chunk("read-write")
        .read(Csv::<Product>::from_path("${work}/products.csv"))
        .process(|product: Product| match product.price_cents {
            ..0 => Err(Error::bad_record("the price is negative").into()),
            _ => Ok(Some(product)),
        })
        .write(db.upsert("products").key(["sku"]).create())
        .max_rejects(100);

    let report = Step::run("report", |task| {
        let instance = task.instance.ok_or("a running step has an instance")?;
        let path = task.render(&"reports/skipped-${date}.csv".into())?;
        Ledger::open(&*task.history, instance, Some("read-write"))?.write_rejects(path.as_ref())?;
        Ok(())
    });

    let clean = Step::run("clean", |task| {
        // After a crash it may be called a second time.
        let unpacked = task.work_dir.join("products.csv");
        Ok(if unpacked.exists() { fs::remove_file(unpacked) } else { Ok(()) }?)
    });

    #[rustfmt::skip]
    let job = Job::builder("import-products")
        .parameter::<NaiveDate>("date")
        .declare(Declared::new("inbox", ValueType::Text).role(Role::Setting).default("inbox"))
        .start(decompress)
        .on(Exit::NO_INPUT).end_with(Exit::NO_INPUT)
        .from("decompress").next(read_write)
        .on(Exit::WITH_SKIPS).to(report).next(clean)
        .from("read-write").next("clean");
    job.build()
}

fn main() -> ExitCode {
    Cli::new().job(import_products).main()
}
