//! One idempotency key never stands for two records, and a record keeps its key in every attempt.

use std::collections::BTreeMap;

use batch_flow::{Error, Job, Launch, Launcher, Step, Verified, Writer, testing::List};
use batch_repository::{Database, TestDatabase};

use crate::support::{Script, go, job, memory, named, on_every_repository, story, visits};

/// A service that is sent letters, each under a key.
#[derive(Clone, Default)]
struct Receiver {
    input: List<char>,
    calls: List<(String, char)>,
    script: Script,
}

impl Receiver {
    fn deliver(&self, letters: &str) {
        self.input.edit(|input| *input = letters.chars().collect());
    }

    /// Sends the input. A `?` is a reject, and a `!` fails the step before its chunk is sent.
    fn send(&self) -> Step {
        let own = self.clone();
        let writer = Writer::new(move |&letter: &char, delivery| {
            own.calls.edit(|calls| calls.push((delivery.idempotency_key(), letter)));
            own.script.act("send").map(drop)
        });
        let step = Step::chunk("send").read(Verified(self.input.clone()));
        let step = step.process(|letter| match letter {
            '?' => Err(Error::bad_record("it is no letter").into()),
            '!' => Err("it cannot be processed".into()),
            _ => Ok(Some(letter)),
        });
        step.write(writer.in_any_order())
    }

    /// A task that sends the first letter of its pinned input.
    fn send_first(&self) -> Step {
        let own = self.clone();
        let task = Step::run("send", move |task| {
            let call = (task.idempotency_key().to_owned(), own.input.items()[0]);
            own.calls.edit(|calls| calls.push(call));
            own.script.act("send").map(drop)
        });
        task.input(Verified(self.input.clone()))
    }

    /// The letters that are left once repeated keys are dropped, sorted.
    #[track_caller]
    fn received(&self) -> String {
        let mut by_key = BTreeMap::new();
        for (key, letter) in self.calls.items() {
            assert_eq!(*by_key.entry(key.clone()).or_insert(letter), letter, "under key {key}");
        }
        let mut letters: Vec<_> = by_key.into_values().collect();
        letters.sort_unstable();
        letters.into_iter().collect()
    }
}

#[test]
fn a_changed_input_is_refused_once_a_record_has_been_sent() {
    for partitions in [1, 2] {
        on_every_repository(|launcher| {
            let receiver = Receiver::default();
            let job = job(receiver.send().partitions(partitions).threads(1));
            receiver.deliver("A?CD");
            let error = launcher.launch(&job, &Launch::default()).unwrap_err();
            let hint = error.report().unwrap().error.clone().unwrap().hint.unwrap();
            assert!(hint.contains("option `correct = REASON`"), "{hint}");
            let sent = receiver.received();
            assert_eq!(sent, if partitions == 1 { "ACD" } else { "A" });

            receiver.deliver("AXYCD");
            assert_eq!(go(launcher, &job), "InputChanged");
            let correction = Launch { correct: Some("two records".into()), ..Launch::default() };
            assert_eq!(story(&launcher.launch(&job, &correction)), "send: COMPLETED");
            assert_eq!(receiver.received().len(), sent.len() + 5);
        });
    }
}

#[test]
fn an_input_may_change_while_nothing_has_been_sent() {
    let (receiver, launcher) = (Receiver::default(), memory());
    let job = job(receiver.send());
    receiver.deliver("A!C");
    assert_eq!(go(&launcher, &job), "send: FAILED");
    receiver.deliver("ABC");
    assert_eq!(go(&launcher, &job), "send: COMPLETED");
    assert_eq!(receiver.received(), "ABC");
}

#[test]
fn a_record_keeps_its_key_through_failures_and_crashes() {
    for partitions in [1, 2] {
        on_every_repository(|launcher| {
            let receiver = Receiver::default();
            let job = job(receiver.send().partitions(partitions).threads(1));
            receiver.deliver("ABCD");
            receiver.script.set("send", &["crash", "", "fail", "", "", "crash"]);
            let launch = |size| Launch { chunk_size: Some(size), ..Launch::default() };
            let completed = [4, 3, 2, 1].map(|size| launcher.launch(&job, &launch(size)).is_ok());
            assert_eq!(completed, [false, false, false, true]);
            assert_eq!(receiver.received(), "ABCD");
        });
    }
}

#[test]
fn a_task_gets_a_new_key_only_with_a_new_input() {
    let (receiver, launcher) = (Receiver::default(), memory());
    let job = job(receiver.send_first());
    receiver.script.set("send", &["fail", "fail"]);
    for (input, ending) in [("A", "send: FAILED"), ("A", "send: FAILED"), ("B", "send: COMPLETED")]
    {
        receiver.deliver(input);
        assert_eq!(go(&launcher, &job), ending);
    }
    assert_eq!(receiver.received(), "AB");
}

/// Backs the history up after `before`. Then sends one input from the history, and another from its backup.
fn restored(receiver: &Receiver, job: &Job, before: impl FnOnce(&Launcher)) -> String {
    let (history, folder) = (TestDatabase::sqlite(), tempfile::tempdir().unwrap());
    let launcher = Launcher::new(history.database().repository());
    assert_eq!(
        go(&launcher, &Job::builder("other").start(Script::default().task("a")).build().unwrap()),
        "a: COMPLETED"
    );
    before(&launcher);
    let backup = folder.path().join("backup.db").to_str().unwrap().to_owned();
    for suffix in ["", "-wal"] {
        std::fs::copy(format!("{}{suffix}", history.url()), format!("{backup}{suffix}")).unwrap();
    }
    receiver.deliver("AB");
    launcher.launch(job, &Launch::default()).unwrap();
    receiver.deliver("CD");
    let launcher = Launcher::new(Database::new(&backup).unwrap().repository());
    launcher.launch(job, &Launch::default()).unwrap();
    receiver.received()
}

#[test]
fn keys_do_not_repeat_after_the_history_is_restored() {
    // The backup is from before the instance, before the visit, and before the first record.
    for failing in [None, Some("first"), Some("send")] {
        let receiver = Receiver::default();
        let job = named().start(receiver.script.task("first")).next(receiver.send());
        let job = job.build().unwrap();
        let received = restored(&receiver, &job, |launcher| {
            let Some(step) = failing else { return };
            receiver.deliver("!");
            receiver.script.set("first", if step == "first" { &["fail"] } else { &[] });
            assert!(go(launcher, &job).ends_with(&format!("{step}: FAILED")));
        });
        assert_eq!(received, "ABCD", "{failing:?}");
    }
}

#[test]
fn keys_of_a_task_without_input_do_not_repeat_after_the_history_is_restored() {
    let receiver = Receiver::default();
    let own = receiver.clone();
    let job = job(Step::run("send", move |task| {
        own.calls.edit(|calls| calls.push((task.idempotency_key().into(), own.input.items()[0])));
        Ok(())
    }));
    assert_eq!(restored(&receiver, &job, |_| {}), "AC");
}

#[test]
fn a_visit_that_version_0_1_began_keeps_its_keys_while_its_input_is_the_same() {
    for (input, keeps) in [("AB", true), ("CD", false)] {
        TestDatabase::each(|history| {
            let receiver = Receiver::default();
            let launcher = Launcher::new(history.database().repository());
            let job = job(receiver.send());
            receiver.deliver("AB");
            receiver.script.set("send", &["fail"]);
            assert_eq!(go(&launcher, &job), "send: FAILED");
            // Version 0.1 stored no format of keys, and made no commit before the first record.
            history.execute("UPDATE batch_execution SET invocation = '{}'");
            history.execute("UPDATE batch_progress SET seq = 0");
            receiver.calls.edit(Vec::clear);

            receiver.deliver(input);
            receiver.script.set("send", &["", "fail"]);
            assert_eq!(
                [go(&launcher, &job), go(&launcher, &job)],
                ["send: FAILED", "send: COMPLETED"]
            );
            assert_eq!(receiver.received(), input);
            let (repository, visit) =
                (launcher.repository().id().unwrap(), visits(&launcher)[0].id);
            assert_eq!(receiver.calls.items()[0].0 == format!("{repository}-{visit}-0"), keeps);
        });
    }
}
