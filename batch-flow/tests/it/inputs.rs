//! What a launch does when an input, an option or a table is not as it was.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard},
};

use batch_core::{
    InstanceId, LinkKind, Refusal, Source, Target,
    connector::{
        Comparison, Input, Opening, Orphans, Pinned, Reader, Requirements, Sink, TargetState,
    },
    ledger::{Destination, Manifest, Options, Part},
    schema::Field,
    store::{InstanceFilter, Lease, Slot},
};
use batch_flow::{
    Context, Error, Exit, Job, JobBuilder, Launch, Launcher, OnChanged, Step, Verified,
    testing::List,
};

use crate::support::{
    FIRST, Script, go, memory, named, on_every_repository, report, story, visits,
};

/// An optional file of four numbers, and the table that it is loaded into.
#[derive(Clone)]
struct Delivery {
    file: List<u32>,
    table: List<u32>,
    script: Script,
    facts: Arc<Mutex<Facts>>,
}

#[derive(Default)]
struct Facts {
    missing: bool,
    dropped: bool,
    keyless: bool,
    invalid: bool,
    delimiter: char,
    pins: u32,
    releases: u32,
    work_dir: PathBuf,
}

impl Delivery {
    fn new() -> Self {
        let (table, script, facts) = Default::default();
        Self { file: List::of(1..=4), table, script, facts }
    }

    fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock().unwrap()
    }

    /// Fails at the first or the third record, if the script says so for `early` or `load`.
    fn step(&self) -> Step {
        let script = self.script.clone();
        let step = Step::chunk("load").read(self.clone()).process(move |n| {
            script.act(["", "early", "", "load"].get(n as usize).unwrap_or(&""))?;
            Ok(Some(n))
        });
        step.write(self.clone()).chunk_size(2)
    }

    fn job(&self, options: impl FnOnce(JobBuilder) -> JobBuilder) -> Job {
        options(named())
            .start(self.step())
            .on(Exit::NO_INPUT)
            .end_with(Exit::NO_INPUT)
            .otherwise()
            .end()
            .build()
            .unwrap()
    }

    fn failed_at(launcher: &Launcher, place: &str) -> (Self, Job) {
        let delivery = Self::new();
        let job = delivery.job(|job| job);
        delivery.script.set(place, &["fail"]);
        assert_eq!(go(launcher, &job), "load: FAILED");
        (delivery, job)
    }

    fn set_last(&self, value: u32) {
        self.file.edit(|file| file[3] = value);
    }
}

impl Input for Delivery {
    fn options(&self, _: &Context) -> Result<Options, Error> {
        Ok([("delimiter".to_owned(), self.facts().delimiter.to_string())].into())
    }

    fn pin(&self, cx: &Context, requirements: &Requirements) -> Result<Option<Pinned>, Error> {
        let mut facts = self.facts();
        (facts.pins, facts.work_dir) = (facts.pins + 1, cx.work_dir.clone());
        let mut pinned = Verified(self.file.clone()).pin(cx, requirements)?.unwrap();
        pinned.manifest.version = format!("pin {}", facts.pins);
        Ok((!facts.missing).then_some(pinned))
    }

    fn compare(&self, cx: &Context, manifest: &Manifest) -> Result<Comparison, Error> {
        if self.facts().missing {
            Ok(Comparison::Gone)
        } else {
            Verified(self.file.clone()).compare(cx, manifest)
        }
    }

    fn is_optional(&self) -> bool {
        true
    }

    fn is_present(&self, _: &Context) -> Result<bool, Error> {
        Ok(!self.facts().missing)
    }

    fn outlives_instance(&self, _: &Context) -> Result<bool, Error> {
        Ok(true)
    }

    fn release(&self, _: &Context, _: &Manifest) -> Result<Option<Vec<Part>>, Error> {
        self.facts().releases += 1;
        self.script.act("archive").map_err(|error| Error::failed(error.to_string()))?;
        let (path, version, sha256) = Default::default();
        Ok(Some(vec![Part {
            path,
            version,
            sha256,
            archived: Some("done".into()),
            ..Part::default()
        }]))
    }
}

impl Source for Delivery {
    type Item = u32;

    fn open<'a>(
        &'a self,
        cx: &Context,
        opening: &Opening<'a>,
    ) -> Result<Box<dyn Reader<u32> + 'a>, Error> {
        Box::leak(Box::new(Verified(self.file.clone()))).open(cx, opening)
    }
}

impl Target<u32> for Delivery {
    fn requirements(&self, _: &Context) -> Result<Requirements, Error> {
        let key = if self.facts().keyless { vec![] } else { vec!["n".into()] };
        let destination = Some(Destination::Table { database: None, name: "numbers".into() });
        Ok(Requirements { key, destination, ..Requirements::default() })
    }

    fn state(&self, _: &Context) -> Result<TargetState, Error> {
        Ok(if self.facts().dropped { TargetState::Missing } else { TargetState::Intact })
    }

    fn review(&self, cx: &Context, pinned: &Pinned, _: &[Field]) -> Result<(), Error> {
        if self.facts().invalid {
            return Err(Error::invalid("a field has no column"));
        }
        if pinned.manifest.records < 4 && cx.correction.is_some_and(|own| own.orphans.is_none()) {
            return Err(Error::refused(Refusal::Orphans, "a row would be left behind"));
        }
        Ok(())
    }

    fn fence(
        &self,
        cx: &Context,
        lease: &Lease,
        slot: Slot,
        seq: u64,
    ) -> Result<Option<batch_core::store::Commit>, Error> {
        self.table.fence(cx, lease, slot, seq)
    }

    fn open<'a>(
        &'a self,
        cx: &Context,
        lease: &Lease,
        opening: &Opening<'a>,
        fields: &[Field],
    ) -> Result<Box<dyn Sink<u32> + 'a>, Error> {
        Target::open(&self.table, cx, lease, opening, fields)
    }
}

fn correcting() -> Launch {
    Launch { correct: Some("resent".into()), ..Launch::default() }
}

/// How each revision after the first stems from the one before.
fn links(launcher: &Launcher) -> Vec<LinkKind> {
    let instances = launcher.repository().instances(&InstanceFilter::default()).unwrap();
    instances.into_iter().rev().filter_map(|instance| Some(instance.link?.kind)).collect()
}

#[test]
fn with_something_committed_a_restart_needs_the_same_input_options_and_table() {
    on_every_repository(|launcher| {
        let (delivery, job) = Delivery::failed_at(launcher, "load");
        let refusal = || launcher.launch(&job, &Launch::default()).unwrap_err().to_string();
        delivery.set_last(82);
        assert!(refusal().ends_with("the list differs at record 4"));
        delivery.set_last(4);
        delivery.facts().delimiter = ';';
        assert!(refusal().ends_with(r#"the option delimiter was "\0", and is now ";""#));
        *delivery.facts() = Facts { missing: true, ..Facts::default() };
        assert_eq!(go(launcher, &job), "InputChanged");
        *delivery.facts() = Facts { dropped: true, ..Facts::default() };
        assert_eq!(go(launcher, &job), "Target");
        *delivery.facts() = Facts::default();

        let done = launcher.launch(&job, &Launch::default()).unwrap();
        assert_eq!((done.attempt, done.steps[0].counts.read, delivery.facts().pins), (2, 2, 0));
        assert_eq!(launcher.repository().last_refusals(FIRST, usize::MAX).unwrap().len(), 4);
    });
}

#[test]
fn with_nothing_committed_a_restart_pins_anew_and_keeps_an_equal_manifest() {
    let launcher = memory();
    let (delivery, job) = Delivery::failed_at(&launcher, "early");
    let manifests = || launcher.repository().manifests(FIRST).unwrap();
    delivery.script.set("early", &["fail"]);
    go(&launcher, &job);
    assert_eq!(manifests().len(), 1);
    delivery.set_last(82);
    assert_eq!(go(&launcher, &job), "load: COMPLETED");
    assert_eq!(manifests()[1].supersedes, Some(manifests()[0].id));
    assert_eq!((delivery.facts().pins, delivery.table.items()), (3, vec![1, 2, 3, 82]));
}

#[test]
fn a_complete_instance_is_followed_only_as_its_job_or_launch_says() {
    let (delivery, launcher) = (Delivery::new(), memory());
    let job = delivery.job(|job| job);
    let with = |rule| {
        story(&launcher.launch(&job, &Launch { on_changed: Some(rule), ..Launch::default() }))
    };
    assert_eq!([go(&launcher, &job), with(OnChanged::New)], ["load: COMPLETED", "AlreadyComplete"]);
    delivery.set_last(5);
    assert_eq!([go(&launcher, &job), with(OnChanged::New)], ["InputChanged", "load: COMPLETED"]);
    delivery.set_last(6);
    assert_eq!(with(OnChanged::Correct), "load: COMPLETED");
    delivery.facts().dropped = true;
    assert_eq!([go(&launcher, &job), with(OnChanged::New)], ["AlreadyComplete", "load: COMPLETED"]);
    *delivery.facts() = Facts { missing: true, ..Facts::default() };
    assert_eq!(with(OnChanged::New), "AlreadyComplete");
    *delivery.facts() = Facts::default();
    launcher.launch(&job, &Launch { again: true, ..Launch::default() }).unwrap();
    assert_eq!(go(&launcher, &delivery.job(JobBuilder::repeatable)), "load: COMPLETED");
    use LinkKind::{Corrects, Follows, Repeats};
    assert_eq!(links(&launcher), [Follows, Corrects, Follows, Repeats, Repeats]);
}

#[test]
fn only_the_rule_correct_revises_an_unfinished_instance() {
    let launcher = memory();
    let (delivery, _) = Delivery::failed_at(&launcher, "load");
    delivery.set_last(5);
    let under = |rule| go(&launcher, &delivery.job(|job| job.on_changed(rule)));
    assert_eq!(
        [under(OnChanged::New), under(OnChanged::Correct)],
        ["InputChanged", "load: COMPLETED"]
    );
    assert_eq!(links(&launcher), [LinkKind::Corrects]);
}

#[test]
fn a_late_input_runs_as_a_new_revision() {
    let (delivery, launcher) = (Delivery::new(), memory());
    let job = delivery.job(|job| job);
    delivery.facts().missing = true;
    assert_eq!(
        [go(&launcher, &job), go(&launcher, &job)],
        ["load: COMPLETED as NO INPUT", "AlreadyComplete"]
    );
    delivery.facts().missing = false;
    assert_eq!([go(&launcher, &job), go(&launcher, &job)], ["load: COMPLETED", "AlreadyComplete"]);
    assert_eq!(links(&launcher), [LinkKind::Follows]);
}

#[test]
fn a_correction_waits_for_word_on_its_orphans_and_remembers_it() {
    on_every_repository(|launcher| {
        let delivery = Delivery::new();
        let job =
            named().start(delivery.script.task("first")).next(delivery.step()).build().unwrap();
        assert_eq!(story(&launcher.launch(&job, &correcting())), "WrongState");
        go(launcher, &job);
        delivery.file.edit(|file| file.truncate(3));
        assert_eq!(story(&launcher.launch(&job, &correcting())), "Orphans");
        assert_eq!(links(launcher), []);

        delivery.script.set("first", &["crash"]);
        let keeping = Launch { orphans: Some(Orphans::Keep), ..correcting() };
        assert_eq!(story(&launcher.launch(&job, &keeping)), "first: FAILED as LOST");
        let done = launcher.launch(&job, &correcting()).unwrap();
        assert_eq!((done.revision, done.attempt), (2, 2));
        assert_eq!(story(&launcher.launch(&job, &keeping)), "AlreadyComplete");
        let manifest = |instance| launcher.repository().manifests(instance).unwrap().remove(0);
        assert_eq!(manifest(done.instance).supersedes, Some(manifest(FIRST).id));
    });
}

#[test]
fn an_invalid_first_step_leaves_no_execution_and_a_later_one_fails() {
    let (delivery, launcher) = (Delivery::new(), memory());
    delivery.facts().invalid = true;
    assert_eq!(go(&launcher, &delivery.job(|job| job)), "Invalid");
    assert_eq!(launcher.repository().instance(FIRST).unwrap(), None);
    let job = named().start(delivery.script.task("first")).next(delivery.step()).build().unwrap();
    let failure = launcher.launch(&job, &Launch::default()).unwrap_err();
    assert_eq!(failure.kind(), batch_core::ErrorKind::Failed);
}

#[test]
fn a_rerun_tasks_inputs_are_bound_once_a_later_step_has_committed() {
    let (zip, other, load, launcher) =
        (Delivery::new(), Delivery::new(), Delivery::new(), memory());
    let unzip = load.script.task("unzip").input(other.clone()).input(zip.clone()).rerun();
    let job = named().start(unzip).on(Exit::NO_INPUT).fail().next(load.step()).build().unwrap();
    zip.facts().missing = true;
    load.script.set("unzip", &["fail"]);
    assert_eq!(go(&launcher, &job), "unzip: FAILED");
    assert_eq!(visits(&launcher)[0].exit.code, Exit::NO_INPUT);
    zip.facts().missing = false;
    assert_eq!(go(&launcher, &job), "unzip: FAILED", "it has not run before");

    load.script.set("early", &["fail"]);
    assert_eq!(go(&launcher, &job), "unzip load: FAILED");
    zip.set_last(5);
    load.script.set("load", &["fail"]);
    assert_eq!(go(&launcher, &job), "unzip load: FAILED");
    zip.set_last(6);
    assert_eq!(go(&launcher, &job), "InputChanged");
    zip.set_last(5);
    load.set_last(7);
    assert_eq!(go(&launcher, &job), "unzip load: FAILED", "its input is compared when it starts");
    load.set_last(4);
    assert_eq!(go(&launcher, &job), "unzip load: COMPLETED");
    assert_eq!((load.table.items(), zip.facts().releases), (vec![1, 2, 3, 4], 1));
}

#[test]
fn a_keyless_table_is_not_written_where_a_restart_would_write_it_again() {
    let delivery = Delivery::new();
    delivery.facts().keyless = true;
    let job = named().start(delivery.step().rerun()).build().unwrap();
    assert_eq!(go(&memory(), &job), "load: FAILED");
    assert!(delivery.table.items().is_empty());
    delivery.facts().keyless = false;
    assert_eq!(go(&memory(), &job), "load: COMPLETED");
}

#[test]
fn going_back_runs_a_keyed_load_anew_but_not_a_keyless_one() {
    for (keyless, rows) in [(false, 8), (true, 4)] {
        let (delivery, launcher) = (Delivery::new(), memory());
        let job = named().start(delivery.script.task("first")).next(delivery.step());
        let job = job.next(delivery.script.task("last")).build().unwrap();
        delivery.facts().keyless = keyless;
        delivery.script.set("last", &["fail"]);
        go(&launcher, &job);
        let back = Launch { from: Some("first".into()), ..Launch::default() };
        assert_eq!(story(&launcher.launch(&job, &back)), "first load last: COMPLETED");
        assert_eq!(delivery.table.items().len(), rows);
    }
}

#[test]
fn an_archive_that_fails_is_reported_and_tried_again() {
    let (delivery, launcher) = (Delivery::new(), memory());
    let job = delivery.job(|job| job);
    delivery.script.set("archive", &["fail"]);
    let launched = launcher.launch(&job, &Launch::default());
    assert!(launched.is_err() && story(&launched) == "load: COMPLETED");
    assert_eq!(go(&launcher, &job), "AlreadyComplete");
    let parts = launcher.repository().manifests(FIRST).unwrap().remove(0).manifest.parts;
    assert_eq!(parts[0].archived.as_deref(), Some("done"));
}

#[test]
fn the_work_folder_lasts_until_the_instance_is_complete_or_abandoned() {
    for abandons in [false, true] {
        let (delivery, launcher, root) = (Delivery::new(), memory(), tempfile::tempdir().unwrap());
        let job = delivery.job(|job| job);
        let launch = Launch { work_dir: Some(root.path().into()), ..Launch::default() };
        delivery.script.set("load", &["fail", "fail"]);
        launcher.launch(&job, &launch).unwrap_err();
        let folder = delivery.facts().work_dir.clone();
        std::fs::create_dir_all(&folder).unwrap();
        launcher.launch(&job, &launch).unwrap_err();
        assert!(folder.starts_with(&root) && folder.exists());
        if abandons {
            launcher.abandon(FIRST, "enough", None, &launch).unwrap();
        } else {
            launcher.launch(&job, &launch).unwrap();
        }
        assert!(!folder.exists());
    }
}

#[test]
fn a_replay_is_linked_to_the_instance_whose_rejects_it_runs() {
    let launcher = memory();
    let (delivery, _) = Delivery::failed_at(&launcher, "load");
    let replay = Job::builder("replay").start(delivery.step()).build().unwrap();
    let launched = launcher.launch(&replay, &Launch { replays: Some(FIRST), ..Launch::default() });
    assert_eq!(
        (report(&launched).instance, links(&launcher)),
        (InstanceId(2), vec![LinkKind::Replays])
    );
}

#[test]
fn a_dry_run_passes_the_gate_counts_what_is_left_and_changes_nothing() {
    let launcher = memory();
    let (delivery, job) = Delivery::failed_at(&launcher, "load");
    let before = visits(&launcher);
    let rest = launcher.dry_run(&job, &Launch::default()).unwrap();
    assert_eq!((rest.instance, rest.totals.inserted, rest.error), (Some(FIRST), 2, None));
    delivery.set_last(5);
    let refused = launcher.dry_run(&job, &Launch::default()).unwrap_err();
    assert_eq!(refused.kind(), batch_core::ErrorKind::InputChanged);
    let correction = launcher.dry_run(&job, &correcting()).unwrap();
    assert_eq!((correction.instance, correction.revision, correction.totals.read), (None, 2, 4));
    assert_eq!((visits(&launcher), delivery.table.items()), (before, vec![1, 2]));
    assert_eq!(
        (links(&launcher), launcher.repository().last_refusals(FIRST, usize::MAX).unwrap()),
        (vec![], vec![])
    );
}

#[test]
fn a_dry_run_runs_no_task_and_lists_the_rejects_that_would_fail_a_step() {
    let odd = Step::chunk("odd")
        .read(Verified(List::of(1..=6)))
        .process(|n: u32| {
            if n.is_multiple_of(2) { Ok(Some(n)) } else { Err(Error::bad_record("odd").into()) }
        })
        .write(List::default());
    let late = Delivery::new();
    late.facts().invalid = true;
    let job = named()
        .start(Step::run("task", |_| panic!("it ran")))
        .next(odd.chunk_size(2))
        .next(late.step());
    let run = memory().dry_run(&job.build().unwrap(), &Launch::default()).unwrap();
    let lines: Vec<_> = run.steps[0].rejects.iter().map(|reject| reject.line).collect();
    assert_eq!((lines, run.totals.inserted), (vec![1, 3, 5], 3));
    assert!(
        run.error.unwrap().message.starts_with("step odd: 3 records are bad, and the limit is 0")
    );
    assert_eq!(run.steps[1].skipped.as_deref(), Some("a field has no column"));
}
