//! A team's own binary whose job is all processor, which `cargo xtask bench --scaling` times.
//!
//! `busy run stir file=numbers.csv rounds=20000` stirs each number so often, and discards it.
//! `BUSY_PARTITIONS` says into how many partitions the input is split.

use std::{hint::black_box, process::ExitCode};

use batch_flow::{BoxError, Job, Split, Step, Writer};
use batch_io::Csv;
use batch_repository::Database;
use serde::Deserialize;

#[derive(Deserialize)]
struct Number {
    id: u64,
}

fn stir(_: &Database) -> Result<Job, BoxError> {
    let split: Split = std::env::var("BUSY_PARTITIONS").as_deref().unwrap_or("8").parse()?;
    let step = Step::chunk("stir")
        .read(Csv::<Number>::from_path("${file}"))
        .process_with(|cx, Number { id }| {
            let rounds: u32 = cx.text_of("rounds")?.parse()?;
            Ok(Some(
                (0..rounds).fold(id, |n, _| black_box(n.rotate_left(5) ^ 0x9e37).wrapping_mul(33)),
            ))
        })
        .write(Writer::new(|_: &u64, _| Ok(())).in_any_order())
        .partitions(split);
    Ok(Job::builder("stir")
        .parameter::<String>("file")
        .parameter::<i64>("rounds")
        .start(step)
        .build()?)
}

fn main() -> ExitCode {
    batch_cli::Cli::new().job(stir).main()
}
