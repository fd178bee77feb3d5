//! Records written to standard output.

use std::fs;

use serde_json::Value;

use crate::support::{Desk, FIVE, Ran, assert_has, on_both, on_sqlite, receipts};

fn fill(desk: &Desk<'_>, records: &str) {
    desk.write("in.csv", records);
    desk.json(0, "load in.csv --table receipts --key receipt_id");
}

#[test]
fn a_stream_has_the_bytes_of_the_file_in_every_format_and_the_summary_goes_to_standard_error() {
    on_sqlite(|desk| {
        fill(desk, FIVE);
        desk.write("layout.csv", "column,start,length\nreceipt_id,1,4\nunits,5,4\n");
        for format in
            ["csv", "jsonl", "json", "xml", "xlsx", "parquet", "fixed --layout layout.csv"]
        {
            let export = format!("export --table receipts --chunk-size 2 --format {format}");
            desk.json(0, &format!("{export} --to file"));
            let streamed = desk.command(&format!("{export} --to - --json")).output().unwrap();
            assert!(streamed.status.success(), "{streamed:?}");
            assert!(streamed.stdout == fs::read(desk.path("file")).unwrap(), "{format}");
            let summary: Value = serde_json::from_slice(&streamed.stderr).unwrap();
            assert_eq!(summary["totals"]["read"], 5);
        }
        let failed = desk.run("export --table missing --to - --json");
        assert!(failed.code != Some(0) && failed.stdout.is_empty(), "{failed:?}");
        assert!(!desk.path("-").exists());
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_link_to_standard_output_appends_to_a_log_and_one_to_another_descriptor_is_refused() {
    on_sqlite(|desk| {
        fill(desk, FIVE);
        for (link, descriptor) in [("out", 1), ("other", 3)] {
            std::os::unix::fs::symlink(format!("/proc/self/fd/{descriptor}"), desk.path(link))
                .unwrap();
        }
        desk.write("log", "earlier\n");
        Ran::of(&mut desk.script("$0 export --table receipts --to out >> log")).exits(0);
        Ran::of(&mut desk.script("$0 export --table receipts --to other 3>> log")).exits(2);
        assert_eq!(desk.read("log"), format!("earlier\n{FIVE}"));
        assert!(desk.path("out").is_symlink());
    });
}

#[test]
fn a_broken_stream_fails_and_is_never_resumed() {
    on_both(|desk| {
        // More than a pipe holds.
        let records = receipts(20_000);
        fill(desk, &records);
        let export = "export --table receipts --to - --chunk-size 1000";
        let script = format!("($0 {export} --format jsonl; echo $? > code) | head -n 1500");
        assert_has(&Ran::of(&mut desk.script(&script)).stderr, &["incomplete"]);
        assert_eq!(desk.read("code"), "1\n");

        let refused = desk.run("restart 2").exits(7);
        assert_eq!(refused.stdout, "");
        assert_has(&refused.stderr, &["cannot be restarted"]);

        assert!(desk.run(export).exits(0).stdout == records);
        assert_eq!(desk.json(0, "show 2")["totals"]["read"], 20_000);
        assert!(desk.run(export).exits(0).stdout == records);
    });
}

#[test]
fn a_job_file_and_rejects_can_stream_too() {
    on_sqlite(|desk| {
        desk.write("in.csv", format!("{FIVE}5,56\n"));
        desk.json(0, "load in.csv --table receipts --key receipt_id --max-rejects 2");
        desk.json(0, "rejects 1 --to bad.csv");
        assert_eq!(desk.run("rejects 1 --to -").exits(0).stdout, desk.read("bad.csv"));

        desk.write("five.csv", FIVE);
        let step = "name = 'write'\nread = { file = 'five.csv' }\nwrite = { file = '-' }";
        desk.write("job.toml", format!("name = 'report'\n[[step]]\n{step}\n"));
        let ran = desk.run("run job.toml").exits(0);
        assert_eq!(ran.stdout, FIVE);
        assert_has(&ran.stderr, &["COMPLETED"]);
    });
}

#[test]
fn a_run_that_failed_after_its_last_record_is_followed_by_a_whole_stream() {
    on_sqlite(|desk| {
        fill(desk, FIVE);
        for table in ["batch_step", "batch_execution"] {
            desk.trip("UPDATE", table, "NEW.status = 'COMPLETED'");
            assert_eq!(desk.run("export --table receipts --to -").exits(1).stdout, FIVE);
            desk.untrip();
            assert_eq!(desk.run("export --table receipts --to -").exits(0).stdout, FIVE);
        }
    });
}
