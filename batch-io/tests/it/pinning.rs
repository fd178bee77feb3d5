//! The gate, block verification, snapshots and archives.

use std::{fs, time::Duration};

use batch_core::{ErrorKind, Source};
use batch_flow::{Event, Job, Step, testing::launch_and_crash};
use batch_io::{Captured, Csv, Files, IfMissing, Pin, Records, Row};

use crate::workshop::{Workshop, job, said};

const FIVE: &str = "id,units\n1,11\n2,22\n3,33\n4,44\n5,55\n";

/// Crashes the load once some of its records, but not all, are committed.
fn half_load<S: Source<Item = Row> + 'static>(workshop: &Workshop, source: impl Fn() -> S) {
    for point in 0.. {
        let crashed = launch_and_crash(
            &workshop.launcher(),
            &job(source(), workshop.table()),
            &workshop.launch,
            point,
        );
        assert!(crashed.is_none(), "the load finished before any crash left rows behind");
        if workshop.rows("SELECT name FROM sqlite_master WHERE name = 't'").len() == 1
            && !workshop.rows("SELECT * FROM t").is_empty()
        {
            return;
        }
    }
}

#[test]
fn the_gate_names_the_record_or_the_range() {
    let workshop = Workshop::sqlite().chunks_of(2);
    half_load(&workshop, || workshop.csv(FIVE));
    let refusal =
        |text: String| said(workshop.run(workshop.csv(text), workshop.table()).unwrap_err());
    assert!(refusal(FIVE.replace("44", "82")).contains("record 4 (line 5, key 4) differs"));
    assert!(refusal(FIVE.replace("5,55\n", "")).contains("it now ends before record 5"));
    assert!(refusal(FIVE.replace("units", "unit")).contains("the header"));
    assert!(refusal(format!("{FIVE}6,66\n")).contains("after its last pinned record"));

    let workshop = Workshop::sqlite().chunks_of(5_000);
    let long: String = (1..=20_000)
        .fold("id,pad\n".into(), |text: String, id| text + &format!("{id},{:80}\n", 'x'));
    half_load(&workshop, || workshop.csv(&long));
    let error = said(
        workshop
            .run(workshop.csv(long.replace("19999,x", "19999,y")), workshop.table())
            .unwrap_err(),
    );
    assert!(
        error.contains("differs between record") && error.contains("and record 20000"),
        "{error}"
    );
}

#[test]
fn a_file_rewritten_mid_run_commits_nothing_foreign() {
    let workshop = Workshop::sqlite().chunks_of(1_000);
    let text = |mark: &str| {
        (1..=30_000)
            .fold("id,mark\n".into(), |text: String, id| text + &format!("{id},{mark:100}\n"))
    };
    let (path, rewritten) = (workshop.path("in.csv"), text("new"));
    let launcher = workshop.launcher().listener(move |event: &Event<'_>| {
        if matches!(event, Event::Chunk { .. })
            && fs::metadata(path.with_extension("done")).is_err()
        {
            fs::write(&path, &rewritten).unwrap();
            fs::write(path.with_extension("done"), "").unwrap();
        }
    });
    let error = said(
        launcher
            .launch(&job(workshop.csv(text("old")), workshop.table()), &workshop.launch)
            .unwrap_err(),
    );
    assert!(error.contains("changed while it was being read"), "{error}");
    assert_eq!(workshop.rows("SELECT DISTINCT trim(mark) FROM t"), ["old"]);
    assert_eq!(
        workshop.run(workshop.csv(text("old")), workshop.table()).unwrap().totals.inserted,
        30_000
    );
}

#[test]
fn a_restart_reads_the_snapshot_and_takes_a_lost_one_again() {
    for is_lost in [false, true] {
        let workshop = Workshop::sqlite().chunks_of(2);
        let source = |text: &str| workshop.csv(text).pinned_by(Pin::Snapshot);
        half_load(&workshop, || source(FIVE));
        let changed = FIVE.replace("44", "82");
        if is_lost {
            fs::remove_dir_all(workshop.path("work")).unwrap();
            assert_eq!(
                workshop.run(source(&changed), workshop.table()).unwrap_err().error().kind,
                ErrorKind::InputChanged
            );
        }
        workshop.run(source(if is_lost { FIVE } else { &changed }), workshop.table()).unwrap();
        assert_eq!(workshop.rows("SELECT units FROM t WHERE id = 4"), ["44"]);
    }
}

#[test]
fn a_stream_restarts_from_its_snapshot() {
    let workshop = Workshop::sqlite().chunks_of(2);
    half_load(&workshop, || {
        Records::from_stream(
            Captured::read("a pipe", FIVE.as_bytes(), &workshop.path("work")).unwrap(),
        )
    });
    assert_eq!(
        workshop
            .run(Records::<Row>::from_spent_stream(), workshop.table())
            .unwrap()
            .totals
            .inserted,
        5
    );
}

#[test]
fn several_files_are_one_input_whatever_their_order_of_columns() {
    let workshop = Workshop::sqlite().tolerant();
    workshop.write("a.csv", "id,word\n2,two\n1,one\n");
    workshop.write("b.csv", "Word;id\nthree;3\nuno;1\n");
    let files = Files::matching(["*.csv"]).relative_to(workshop.path(""));
    workshop.run(Records::<Row>::from_files(files), workshop.table()).unwrap();
    assert_eq!(workshop.rows("SELECT * FROM t"), ["1|one", "2|two", "3|three"]);
    let (a, b) = (workshop.path("a.csv"), workshop.path("b.csv"));
    assert_eq!(
        workshop.rejects(),
        [format!("{}, line 3: repeated key: line 3 of {} has it too", b.display(), a.display())]
    );
}

#[test]
fn an_archive_never_overwrites_and_spares_a_newer_delivery() {
    let workshop = Workshop::sqlite();
    fs::create_dir(workshop.path("done")).unwrap();
    workshop.write("done/in.csv", "older");
    let run = |text| {
        let files = Files::at(workshop.write("in.csv", text)).archive(workshop.path("done"));
        workshop.run(Records::<Row>::from_files(files), workshop.table())
    };
    run(FIVE).unwrap();
    let archived = workshop
        .ledger(1, |ledger| ledger.manifest().unwrap().manifest.parts[0].archived.clone().unwrap());
    assert_eq!(
        (workshop.read(&archived), workshop.read("done/in.csv")),
        (FIVE.to_owned(), "older".to_owned())
    );
    assert!(!workshop.path("in.csv").exists());
    assert_eq!(run("id,units\n9,9\n").unwrap_err().error().kind, ErrorKind::InputChanged);
    assert!(workshop.path("in.csv").exists());
}

#[test]
fn a_young_file_is_not_there_yet_and_a_wrong_digest_is_refused() {
    let workshop = Workshop::sqlite();
    let files = Files::at(workshop.write("in.csv", FIVE));
    let error = workshop
        .run(Records::<Row>::from_files(files.clone().expect_sha256("00")), workshop.table())
        .unwrap_err();
    assert_eq!(error.error().kind, ErrorKind::InputChanged);
    let young = Records::<Row>::from_files(
        files.min_age(Duration::from_secs(600)).if_missing(IfMissing::NoInput),
    );
    let step = Step::chunk("step").read(young).write(workshop.table());
    let job = Job::builder("job")
        .start(step)
        .on("NO INPUT")
        .end_with("NO INPUT")
        .from("step")
        .on("*")
        .end()
        .build()
        .unwrap();
    assert_eq!(workshop.launcher().launch(&job, &workshop.launch).unwrap().exit_code, "NO INPUT");
}

#[test]
fn a_manifests_digest_is_that_of_the_files_bytes() {
    let workshop = Workshop::sqlite();
    workshop
        .run(Csv::<Row>::from_path(workshop.write("in.csv", "\u{feff}id\n1\n")), workshop.table())
        .unwrap();
    let printed = std::process::Command::new("sha256sum")
        .arg(workshop.path("in.csv"))
        .output()
        .unwrap()
        .stdout;
    assert_eq!(
        workshop.ledger(1, |ledger| ledger.manifest().unwrap().manifest.sha256.clone()).as_bytes(),
        &printed[..64]
    );
}
