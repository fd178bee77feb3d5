//! `--partitions` and `--join`.

use std::thread;

use crate::support::{Ran, assert_has, on_both, on_postgres, receipts};

const LOAD: &str = "load in.csv --table receipts --key receipt_id --partitions 6 --chunk-size 40";

#[test]
fn a_load_is_split_evenly() {
    on_both(|desk| {
        desk.write("in.csv", receipts(600));
        desk.json(0, LOAD);
        assert_eq!(desk.rows("SELECT DISTINCT records FROM batch_progress"), ["100"]);
        assert_eq!((desk.count("receipts"), desk.count("batch_chunk")), (600, 18));
        assert_has(&desk.error(2, "load in.csv --table t --partitions 0"), &["from 1 to 10000"]);
    });
}

#[test]
fn all_that_join_exit_with_the_jobs_result() {
    on_postgres(|desk| {
        desk.write("in.csv", receipts(3000));
        let join = format!("{LOAD} --join --threads 1");
        let commands = [(); 3].map(|()| desk.command(&join));
        thread::scope(|scope| {
            for mut command in commands {
                scope.spawn(move || {
                    Ran::of(&mut command).exits(0);
                });
            }
        });
        assert_eq!((desk.count("receipts"), desk.count("batch_execution")), (3000, 1));
        assert_eq!(desk.json(0, &join)["totals"]["inserted"], 3000);
        assert_has(&desk.error(2, &format!("{join} --again")), &["--join does not go with"]);
    });
}

#[test]
fn a_job_file_splits_a_step() {
    on_both(|desk| {
        desk.write("in.csv", receipts(90));
        let job = |partitions: &str| {
            let step = "name = 'load'\nread = { file = 'in.csv' }\nfilter = 'receipt_id > 10'\n\
                write = { table = 'receipts', key = ['receipt_id'], create = true }";
            desk.write(
                "job.toml",
                format!("name = 'j'\n[[step]]\n{step}\npartitions = {partitions}\n"),
            );
        };
        job("0");
        assert_has(&desk.error(2, "run job.toml"), &["from 1 to 10000"]);
        job("3");
        assert_eq!(desk.json(0, "run job.toml --join")["totals"]["filtered"], 10);
        assert_eq!((desk.count("receipts"), desk.count("batch_progress")), (80, 3));
    });
}
