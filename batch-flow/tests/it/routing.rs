//! Which steps run, in a first attempt and in a restart.

use std::sync::{Arc, Barrier, Mutex};

use batch_flow::{
    BatchStatus, Exit, Flow, Job, Launch, Launcher, Step, Verified,
    testing::{List, Trial, crash_everywhere},
};
use batch_repository::TestDatabase;

use crate::support::{Script, go, job, memory, named, on_every_repository, story, visits};

#[test]
fn read_write_failed_then_report_then_clean_with_and_without_recovers() {
    for recovers in [false, true] {
        let (script, table, launcher) = (Script::default(), List::default(), memory());
        let failed = named().start(script.copy("read-write", &table)).on(Exit::FAILED);
        let job = (if recovers { failed.recovers() } else { failed })
            .to(script.task("report"))
            .next(script.task("clean"))
            .from("read-write")
            .next("clean")
            .build()
            .unwrap();
        script.set("read-write", &["fail"]);
        let both = [go(&launcher, &job), go(&launcher, &job)];
        if recovers {
            assert_eq!(both, ["read-write report clean: COMPLETED", "AlreadyComplete"]);
            assert_eq!(table.items(), [1, 2]);
        } else {
            assert_eq!(both, ["read-write report clean: FAILED", "read-write clean: COMPLETED"]);
            assert_eq!(table.items(), [1, 2, 3, 4]);
        }
    }
}

#[test]
fn the_catch_all_never_takes_a_failure_in_either_order() {
    let script = Script::default();
    for routes in [[("*", "publish"), ("FAILED", "alert")], [("FAILED", "alert"), ("*", "publish")]]
    {
        let job = routes.iter().fold(named().start(script.task("load")), |job, (on, to)| {
            job.from("load").on(on).to(script.task(to))
        });
        let (job, launcher) = (job.build().unwrap(), memory());
        script.set("load", &["fail"]);
        assert_eq!(go(&launcher, &job), "load alert: FAILED");
        assert_eq!(visits(&launcher)[0].status, BatchStatus::Failed);
        assert_eq!(go(&memory(), &job), "load publish: COMPLETED");
    }
}

#[test]
fn a_decision_does_not_flip_on_restart() {
    on_every_repository(|launcher| {
        let (script, table) = (Script::default(), List::default());
        let rows = table.clone();
        let empty = Step::decider("empty", [true, false], move |_, _| Ok(rows.items().is_empty()));
        let job = (named().start(empty).on(true).to(script.copy("first_fill", &table)))
            .next(script.task("index"))
            .from("empty")
            .on(false)
            .to(script.task("top_up"))
            .build()
            .unwrap();
        script.set("index", &["fail"]);
        assert_eq!(go(launcher, &job), "empty first_fill index: FAILED");
        assert_eq!(go(launcher, &job), "index: COMPLETED");
    });
}

#[test]
fn a_rerun_step_cannot_strand_a_half_done_one() {
    let (script, table, launcher) = (Script::default(), List::default(), memory());
    let job = (named().start(script.task("fetch").codes(["NONE"]).rerun()).on("NONE").end())
        .next(script.copy("load", &table))
        .build()
        .unwrap();
    script.set("load", &["fail"]);
    script.set("fetch", &["COMPLETED", "NONE", "fail", "crash"]);
    assert_eq!(go(&launcher, &job), "fetch load: FAILED");
    let stranding = launcher.launch(&job, &Launch::default()).unwrap_err().to_string();
    assert!(stranding.contains("would leave behind what step load has committed"), "{stranding}");
    for expected in ["fetch: FAILED", "fetch: FAILED as LOST", "fetch load: COMPLETED"] {
        assert_eq!(go(&launcher, &job), expected);
    }
    assert_eq!(table.items(), [1, 2, 3, 4]);
}

#[test]
fn a_checkpoint_survives_the_failure_of_an_earlier_flow_that_is_run_again() {
    let (script, table, launcher) = (Script::default(), List::default(), memory());
    let prepare = Flow::of(script.task("once")).next(script.task("fetch").rerun());
    let job = named().start(Step::flow("prepare", prepare)).next(script.copy("load", &table));
    let job = job.build().unwrap();
    script.set("load", &["fail"]);
    script.set("fetch", &["COMPLETED", "fail"]);
    assert_eq!(go(&launcher, &job), "prepare once fetch load: FAILED");
    assert_eq!(go(&launcher, &job), "prepare fetch: FAILED");
    assert_eq!(go(&launcher, &job), "prepare fetch load: COMPLETED");
    assert_eq!(table.items(), [1, 2, 3, 4]);
}

#[test]
fn a_restart_can_go_back_to_a_step_but_not_past_one() {
    let (script, table, launcher) = (Script::default(), List::default(), memory());
    let job = (named().start(script.task("a")).next(script.copy("b", &table)))
        .next(script.task("c"))
        .next(script.task("d"))
        .next(script.task("e"));
    let job = job.build().unwrap();
    let from = |step: &str| {
        story(&launcher.launch(&job, &Launch { from: Some(step.into()), ..Launch::default() }))
    };
    assert_eq!(from("a"), "WrongState");
    script.set("d", &["fail"]);
    assert_eq!(go(&launcher, &job), "a b c d: FAILED");
    assert_eq!([from("e"), from("x")], ["WrongState", "Invalid"]);
    assert_eq!(from("b"), "b c d e: COMPLETED");
    assert_eq!(table.items(), [1, 2, 3, 4]);
}

#[test]
fn a_restart_is_refused_when_a_step_of_its_route_is_gone() {
    let (script, launcher) = (Script::default(), memory());
    script.set("old", &["fail"]);
    assert_eq!(go(&launcher, &job(script.task("old"))), "old: FAILED");
    assert_eq!(go(&launcher, &job(script.task("new"))), "WrongState");
}

#[test]
fn a_hook_changes_the_code_but_never_the_status() {
    let script = Script::default();
    let hooked =
        |code: &'static str| job(script.task("a").after(["ODD"], move |_, _| Ok(Some(code))));
    let outcome = |code| {
        let launcher = memory();
        go(&launcher, &hooked(code));
        let visit = visits(&launcher).remove(0);
        format!("{} {}", visit.status, visit.exit.code)
    };
    assert_eq!(outcome("ODD"), "COMPLETED ODD");
    assert_eq!(outcome("UNDECLARED"), "FAILED FAILED");
    script.set("a", &["fail", "fail"]);
    assert_eq!([outcome("ODD"), outcome("COMPLETED")], ["FAILED ODD", "FAILED FAILED"]);
}

#[test]
fn published_values_and_totals_reach_later_steps_after_a_restart() {
    on_every_repository(|launcher| {
        let (script, seen) = (Script::default(), Arc::new(Mutex::new(String::new())));
        let text = Arc::clone(&seen);
        let last = Step::run("last", move |task| {
            let rate: Vec<u8> = task.values.require("first.rate")?;
            *text.lock().unwrap() =
                format!("{rate:?} {}", task.render(&"${load.inserted}".into())?);
            Ok(())
        });
        let job = (named().start(Step::run("first", |task| Ok(task.publish("rate", [1, 2])?))))
            .next(script.copy("load", &List::default()))
            .next(last);
        let job = job.build().unwrap();
        script.set("load", &["crash"]);
        assert_eq!(go(launcher, &job), "first load: FAILED as LOST");
        assert_eq!(go(launcher, &job), "load last: COMPLETED");
        assert_eq!(*seen.lock().unwrap(), "[1, 2] 4");
    });
}

#[test]
fn a_task_goes_on_from_its_own_checkpoint_under_the_same_key() {
    let (script, calls, launcher) = (Script::default(), List::default(), memory());
    script.set("pages", &["", "fail"]);
    let log = calls.clone();
    let job = job(Step::run("pages", move |task| {
        let page = task.checkpoint.get("page")?.unwrap_or(1);
        log.edit(|log| log.push((page, task.idempotency_key().to_owned())));
        script.act("pages")?;
        task.checkpoint.put("page", page + 1)?;
        if page < 3 {
            task.repeat();
        }
        Ok(())
    }));
    assert_eq!([go(&launcher, &job), go(&launcher, &job)], ["pages: FAILED", "pages: COMPLETED"]);
    let (pages, keys): (Vec<u8>, Vec<_>) = calls.items().into_iter().unzip();
    assert_eq!(pages, [1, 2, 2, 3]);
    assert!(keys[0] != keys[1] && keys[1] == keys[2] && keys[2] != keys[3]);
}

#[test]
fn branches_run_side_by_side_and_only_the_failed_one_runs_again() {
    on_every_repository(|launcher| {
        let (script, barrier) = (Script::default(), Arc::new(Barrier::new(2)));
        let meet = |name: &str| {
            let barrier = Arc::clone(&barrier);
            Flow::of(Step::run(name, move |task| {
                Ok(task.publish("met", barrier.wait().is_leader())?)
            }))
        };
        let both = Step::parallel("both", [meet("a").next(script.task("b")), meet("c")]);
        let joined = Step::decider("joined", ["YES"], |cx, route| {
            assert_ne!(cx.values.require::<bool>("a.met")?, cx.values.require::<bool>("c.met")?);
            assert_eq!(route.len(), 4);
            Ok("YES")
        });
        let job = named().start(both).next(joined).on("YES").end().build().unwrap();
        script.set("b", &["fail"]);
        let failure = launcher.launch(&job, &Launch::default()).unwrap_err();
        assert_eq!(failure.to_string(), "step b: as scripted");
        assert_eq!(go(launcher, &job), "both b joined: COMPLETED");
    });
}

#[test]
fn a_flow_within_a_flow_is_routed_on_its_ending() {
    let script = Script::default();
    let check = Flow::of(script.task("look").codes(["NONE"])).on("NONE").end_with("EMPTY");
    let job = (named().start(Step::flow("check", check.next(script.task("count")))))
        .on("EMPTY")
        .end_with("NOTHING")
        .on(Exit::FAILED)
        .recovers()
        .to(script.task("mend"))
        .from("check")
        .next(script.task("load"));
    let (job, launcher) = (job.build().unwrap(), memory());
    assert_eq!(go(&memory(), &job), "check look count load: COMPLETED");
    script.set("look", &["NONE", "fail"]);
    assert_eq!(go(&memory(), &job), "check look: COMPLETED as NOTHING");
    script.set("mend", &["fail"]);
    assert_eq!(go(&launcher, &job), "check look mend: FAILED");
    assert_eq!(go(&launcher, &job), "mend: COMPLETED");
}

fn job_of_everything(tables: &[List<u32>; 3]) -> Job {
    let script = Script::default();
    let both = Step::parallel("both", [script.copy("x", &tables[0]), script.copy("y", &tables[1])]);
    let passes = Step::decider("passes", ["MORE", "DONE"], |_, route| {
        Ok(if route.iter().filter(|own| own.name == "z").count() < 2 { "MORE" } else { "DONE" })
    });
    let job = (named().start(script.task("fetch").rerun()).next(both))
        .next(script.copy("z", &tables[2]))
        .next(passes)
        .on("DONE")
        .stop_and_restart(script.task("never"))
        .from("passes")
        .on("MORE")
        .to("z");
    job.build().unwrap()
}

fn trial_of_everything() -> Trial<Vec<Vec<u32>>> {
    let tables = [(); 3].map(|()| List::default());
    let targets = tables.clone();
    Trial::new(
        move || job_of_everything(&targets),
        move || tables.iter().map(List::items).collect(),
    )
}

#[test]
fn branches_loops_reruns_and_stops_survive_a_crash_at_any_point() {
    assert!(crash_everywhere(trial_of_everything) > 70);
}

#[test]
fn a_target_elsewhere_survives_a_crash_at_any_point_on_databases() {
    TestDatabase::each(|database| {
        let (launcher, mut trials) = (Launcher::new(database.database().repository()), 0);
        let points = crash_everywhere(|| {
            trials += 1;
            let table = List::default();
            let target = table.clone();
            let build = move || {
                let load = Script::default().copy("load", &target);
                named().parameter::<i64>("trial").start(load).build().unwrap()
            };
            Trial::new(build, move || table.items())
                .launcher(launcher.clone())
                .launch(Launch::with([("trial", trials)]))
        });
        assert!(points > 12);
    });
}

#[test]
#[should_panic(expected = "changed the result")]
fn the_crash_kit_notices_work_that_is_repeated() {
    crash_everywhere(|| {
        let sent = List::default();
        let outbox = sent.clone();
        let send = Step::run("send", move |_| {
            outbox.edit(|mails| mails.push("hello"));
            Ok(())
        });
        Trial::new(move || job(send.clone()), move || sent.items())
    });
}

#[test]
#[should_panic(expected = "changed the result")]
fn the_crash_kit_notices_state_that_a_crash_would_lose() {
    crash_everywhere(|| {
        let table = List::default();
        let target = table.clone();
        let build = move || {
            // Drops repeated values, but remembers them only in this process.
            let first_seen = Mutex::new(std::collections::HashMap::new());
            let step = Step::chunk("load").read(Verified(List::of([(1, 'a'), (2, 'a')])));
            let step = step.process(move |(id, value): (u32, char)| {
                let first = *first_seen.lock().unwrap().entry(value).or_insert(id);
                Ok((first == id).then_some(id))
            });
            job(step.write(target.clone()).chunk_size(1).threads(1))
        };
        Trial::new(build, move || table.items())
    });
}

#[test]
fn a_step_of_a_nested_flow_reruns_only_in_its_last_pass() {
    let (script, launcher) = (Script::default(), memory());
    let pass = Step::flow("pass", Flow::of(script.task("fetch").rerun()));
    let job = named().start(pass).next(script.task("check").codes(["MORE"]));
    let job = job.on("MORE").to("pass").from("check").next(script.task("last")).build().unwrap();
    script.set("check", &["MORE"]);
    script.set("last", &["fail"]);
    assert_eq!(go(&launcher, &job), "pass fetch check pass fetch check last: FAILED");
    assert_eq!(go(&launcher, &job), "pass fetch last: COMPLETED");
}

#[test]
fn a_rerun_does_not_turn_a_flow_that_failed_into_one_that_completed() {
    let (script, launcher) = (Script::default(), memory());
    let inner = Flow::of(script.task("fetch").rerun()).next(script.task("load"));
    let inner = inner.otherwise().end().on(Exit::FAILED).to(script.task("tidy"));
    let job = named().start(Step::flow("import", inner)).next(script.task("publish"));
    let job = job.from("import").on(Exit::FAILED).recovers().to(script.task("warn"));
    let job = job.build().unwrap();
    script.set("load", &["fail"]);
    script.set("warn", &["fail"]);
    assert_eq!(go(&launcher, &job), "import fetch load tidy warn: FAILED");
    assert_eq!(go(&launcher, &job), "import fetch warn: COMPLETED");
}
