//! A load, a job file and a job in Rust are replayed by the same rules.

use std::path::{Path, PathBuf};

use batch_core::{ErrorKind, Result, Template};
use batch_flow::{Job, Step, Verified, testing::List};
use batch_io::{Csv, FileTarget, Row, Tables};
use batch_jobs::{JobSpec, LoadInput, LoadSpec, Outcome, TableSpec};
use batch_repository::Database;
use serde::{Deserialize, Serialize};

use crate::support::{Fixture, completed, failed, on_both};

const INPUT: &str = "id,units\n1,11\n2,lots\n3,33\n";

/// Makes the spec of a job that loads a file.
type MakeSpec<'a> = dyn Fn(&mut Fixture<'_>, PathBuf) -> JobSpec + 'a;

#[derive(Deserialize, Serialize)]
struct Stock {
    id: i64,
    units: i64,
}

fn register(
    fixture: &mut Fixture<'_>,
    step: impl Fn(&Database) -> Step + Send + Sync + 'static,
) -> JobSpec {
    let job = move |db: &Database| Job::builder("j").start(step(db).max_rejects(9)).build();
    fixture.app = fixture.app.clone().job(job);
    JobSpec::Registered("j".into())
}

fn literal(path: &Path) -> Template {
    Template::literal(path.to_str().unwrap())
}

/// Loads [`INPUT`] as each kind of job, and runs `test` on each. With a key, the input is the whole set.
fn after_each_kind(is_keyed: bool, test: impl Fn(&Fixture<'_>)) {
    let load = |_: &mut Fixture<'_>, file: PathBuf| {
        let writing = TableSpec { delete_missing: is_keyed, ..TableSpec::default() };
        let load = LoadSpec { table: "t".into(), writing, ..LoadSpec::default() };
        JobSpec::Load(load.into(), LoadInput::Files(vec![file]))
    };
    let job_file = |fixture: &mut Fixture<'_>, _| {
        let write = format!("write = {{ table = 't', delete_missing = {is_keyed} }}");
        let step = format!("name = 'load'\nread.file = 'in.csv'\nmax_rejects = 9\n{write}");
        JobSpec::File(fixture.write("job.toml", &format!("name = 'j'\n[[step]]\n{step}")))
    };
    let in_rust = |fixture: &mut Fixture<'_>, file: PathBuf| {
        register(fixture, move |db| {
            let table = if is_keyed { db.upsert("t").delete_missing() } else { db.upsert("t") };
            Step::chunk("load").read(Csv::<Stock>::from_path(literal(&file))).write(table)
        })
    };
    let kinds: [&MakeSpec<'_>; 3] = [&load, &job_file, &in_rust];
    for kind in kinds {
        on_both(|mut fixture| {
            let key = if is_keyed { "PRIMARY KEY" } else { "" };
            fixture.db.execute(&format!("CREATE TABLE t (id bigint {key}, units bigint)"));
            let file = fixture.write("in.csv", INPUT);
            let spec = kind(&mut fixture, file);
            assert_eq!(completed(fixture.start(spec, 9)).totals.rejected, 1);
            test(&fixture);
        });
    }
}

fn replay(fixture: &Fixture<'_>, mended: Option<&str>) -> Result<Outcome> {
    let mended = mended.map(|text| fixture.write("mended.csv", text));
    fixture.run(fixture.restart(1)?.into_replay(None, mended.as_deref())?)
}

fn units(fixture: &Fixture<'_>) -> String {
    fixture.column("SELECT units FROM t ORDER BY 1")
}

#[test]
fn a_replay_deletes_nothing() {
    after_each_kind(true, |fixture| {
        let report = completed(replay(fixture, Some("id,units\n2,22\n")).unwrap());
        assert_eq!((report.job.as_str(), units(fixture).as_str()), ("replay", "11 22 33"));
    });
}

#[test]
fn a_record_that_is_still_bad_fails_the_replay_which_can_be_restarted() {
    after_each_kind(true, |fixture| {
        assert_eq!(failed(replay(fixture, None).unwrap()).kind, ErrorKind::Failed);
        let mut request = fixture.restart(2).unwrap();
        request.launch.max_rejects = Some(1.into());
        assert_eq!(completed(fixture.run(request).unwrap()).totals.rejected, 1);
        assert_eq!(units(fixture), "11 33");
    });
}

#[test]
fn keyless_rejects_are_appended_once() {
    after_each_kind(false, |fixture| {
        failed(replay(fixture, Some(&INPUT.replace("lots", "22"))).unwrap());
        assert_eq!(units(fixture), "11 33");
        completed(replay(fixture, Some("id,units\n2,22\n")).unwrap());
        let again = failed(replay(fixture, Some("id,units\n2,23\n")).unwrap());
        assert_eq!((again.kind, units(fixture).as_str()), (ErrorKind::InputChanged, "11 22 33"));
    });
}

#[test]
fn the_rejects_of_a_job_in_rust_pass_its_processors() {
    on_both(|mut fixture| {
        let file = fixture.write("in.csv", INPUT);
        let spec = register(&mut fixture, move |db| {
            Step::chunk("load")
                .read(Csv::<Stock>::from_path(literal(&file)))
                .process(|stock: Stock| Ok(Some(Stock { units: -stock.units, ..stock })))
                .write(db.upsert("t").key(["id"]).create())
        });
        completed(fixture.start(spec, 9));
        completed(replay(&fixture, Some("id,units\n2,22\n")).unwrap());
        assert_eq!(units(&fixture), "-33 -22 -11");
    });
}

#[test]
fn a_replay_never_replaces_a_file() {
    on_both(|mut fixture| {
        let (input, output) =
            (fixture.write("in.csv", "id,units\n1,11\n2\n"), fixture.path("out.csv"));
        let spec = register(&mut fixture, move |_| {
            Step::chunk("copy")
                .read(Csv::<Row>::from_path(literal(&input)))
                .write(FileTarget::new(&output))
        });
        completed(fixture.start(spec, 9));
        let error = replay(&fixture, Some("id,units\n2,22\n")).unwrap_err();
        assert!(error.to_string().contains("would replace the file"), "{error}");
        assert_eq!(std::fs::read_to_string(fixture.path("out.csv")).unwrap(), "id,units\n1,11\n");
    });
}

#[test]
fn a_source_that_cannot_read_its_rejects_is_refused() {
    on_both(|mut fixture| {
        let spec = register(&mut fixture, |_| {
            Step::chunk("count")
                .read(Verified(List::of([1, 2])))
                .process(|_: i64| Err::<Option<i64>, _>(batch_core::Error::bad_record("no").into()))
                .write(List::default())
        });
        completed(fixture.start(spec, 9));
        assert!(replay(&fixture, None).is_err() && replay(&fixture, Some("1\n")).is_err());
        assert_eq!(fixture.column("SELECT count(*) FROM batch_instance"), "1");
    });
}
