//! Instances, their parameters, and who gets to run them.

use std::{
    sync::{Arc, Barrier},
    thread,
    time::Duration,
};

use batch_core::{ErrorKind, Role, Value, ValueType, store::InstanceFilter};
use batch_flow::{
    BatchStatus, Declared, Error, Event, Job, Launch, Launcher, MemoryRepository, Report, Step,
    Verified, Writer,
    testing::{List, launch_and_crash},
};
use chrono::{NaiveDate, NaiveDateTime};
use serde_json::json;

use crate::support::{
    FIRST, Script, go, job, memory, named, on_every_repository, quickly, report, story, visits,
};

fn at_once(launch: impl Fn(u32) -> String + Sync) -> Vec<String> {
    let (barrier, launch) = (&Barrier::new(8), &launch);
    thread::scope(|scope| {
        let one = |number| {
            scope.spawn(move || {
                barrier.wait();
                launch(number)
            })
        };
        let all: Vec<_> = (1..=8).map(one).collect();
        all.into_iter().map(|launch| launch.join().unwrap()).collect()
    })
}

#[test]
fn of_eight_launches_of_a_new_failed_or_killed_instance_one_runs() {
    on_every_repository(|launcher| {
        for before in ["new", "fail", "crash"] {
            let (script, table) = (Script::default(), List::default());
            let job = Job::builder(before).start(script.copy("load", &table)).build().unwrap();
            if before != "new" {
                script.set("load", &[before]);
                go(launcher, &job);
            }
            let mut stories = at_once(|_| go(launcher, &job));
            stories.retain(|story| story != "AlreadyRunning" && story != "AlreadyComplete");
            assert_eq!(stories, ["load: COMPLETED"]);
            assert_eq!(table.items(), [1, 2, 3, 4]);
        }
    });
}

#[test]
fn eight_different_instances_launched_at_once_all_complete() {
    on_every_repository(|launcher| {
        let table = List::default();
        let job =
            named().parameter::<NaiveDate>("day").start(Script::default().copy("load", &table));
        let job = job.build().unwrap();
        let stories =
            at_once(|day| story(&launcher.run(&job, [("day", format!("2031-01-0{day}"))])));
        assert_eq!(stories, ["load: COMPLETED"; 8]);
        assert_eq!(table.items().len(), 32);
    });
}

#[test]
fn no_parameter_is_inherited_from_an_earlier_run() {
    on_every_repository(|launcher| {
        let seen = List::default();
        let log = seen.clone();
        let job = (named().parameter::<NaiveDate>("day"))
            .declare(Declared::new("region", ValueType::Text).optional())
            .start(Step::run("a", move |task| {
                log.edit(|log| log.push(task.parameters.to_string()));
                Ok(())
            }));
        let job = job.build().unwrap();
        launcher.run(&job, [("day", "2031-01-01"), ("region", "north")]).unwrap();
        launcher.run(&job, [("day", "2031-01-02")]).unwrap();
        assert_eq!(seen.items(), ["day=2031-01-01 region=north", "day=2031-01-02"]);
    });
}

#[test]
fn a_restart_lands_in_the_same_instance_however_it_is_spelt() {
    on_every_repository(|launcher| {
        let script = Script::default();
        script.set("a", &["fail"; 4]);
        let job = named().parameter::<NaiveDateTime>("cutoff").parameter::<i64>("shop");
        let job = job.start(script.task("a")).build().unwrap();
        let lands = |launch: Launch| {
            let launched = launcher.launch(&job, &launch);
            (report(&launched).instance == FIRST, report(&launched).attempt)
        };
        let given = |cutoff| Launch::with([("cutoff", cutoff), ("shop", "7")]);
        assert_eq!(lands(given("2031-01-01T10:00:00.123")), (true, 1));
        let stored = launcher.repository().executions(FIRST).unwrap().remove(0).parameters;
        assert_eq!(
            lands(Launch::with(stored.iter().map(|own| (&own.name, own.value.clone())))),
            (true, 2)
        );
        assert_eq!(
            lands(Launch::with([("shop", "07"), ("cutoff", "2031-01-01 10:00:00.1230")])),
            (true, 3)
        );
        assert_eq!(lands(given("2031-01-01T10:00:00.124")), (false, 1));
    });
}

#[test]
fn bad_parameters_create_nothing() {
    let job = named().parameter::<i64>("shop").start(Script::default().task("a")).build().unwrap();
    let launcher = memory();
    let refusal = |given: &[(&str, &str)]| {
        let error = launcher.run(&job, given.iter().copied()).unwrap_err().error().clone();
        assert_eq!(error.kind, ErrorKind::Invalid);
        format!("{}; {}", error.message, error.hint.unwrap_or_default())
    };
    assert_eq!(refusal(&[("shpo", "1")]), "the job has no parameter shpo; did you mean shop?");
    assert_eq!(refusal(&[]), "parameter shop has no value; give it as shop=VALUE");
    assert_eq!(refusal(&[("shop", "x")]), "parameter shop: \"x\" is not an integer; ");
    assert_eq!(refusal(&[("shop", "1"), ("shop", "2")]), "parameter shop is given twice; ");
    assert_eq!(launcher.repository().instances(&InstanceFilter::default()).unwrap(), []);
}

#[test]
fn an_incrementer_finishes_the_unfinished_instance_before_it_counts_on() {
    let cases = [
        (ValueType::Integer, None, ["1", "1", "2"]),
        (ValueType::Date, Some("2031-01-31"), ["2031-01-31", "2031-01-31", "2031-02-01"]),
    ];
    for (kind, first, expected) in cases {
        let (script, launcher) = (Script::default(), memory());
        let job =
            named().declare(Declared::new("n", kind)).parameter::<i64>("shop").incrementer("n");
        let job = job.start(script.task("a")).build().unwrap();
        let next = |shop: &str| {
            let given = first.map(|first| ("n", first)).into_iter().chain([("shop", shop)]);
            let launched = launcher.launch(&job, &Launch { next: true, ..Launch::with(given) });
            let instance = launcher.repository().instance(report(&launched).instance).unwrap();
            instance.unwrap().parameters.get("n").map(Value::to_string).unwrap()
        };
        script.set("a", &["fail"]);
        assert_eq!([next("1"), next("1"), next("1")], expected);
        assert_eq!(next("2"), expected[0], "each shop has a count of its own");
    }
}

#[test]
fn a_running_instance_refuses_others_and_stops_on_request() {
    on_every_repository(|launcher| {
        let started = Arc::new(Barrier::new(2));
        let signal = Arc::clone(&started);
        let job = job(Step::run("wait", move |task| {
            signal.wait();
            loop {
                task.stop.check()?;
                thread::sleep(Duration::from_millis(2));
            }
        }));
        thread::scope(|scope| {
            let running = scope.spawn(|| go(launcher, &job));
            started.wait();
            let refused = launcher.launch(&job, &Launch::default()).unwrap_err();
            let abandoned = launcher.abandon(FIRST, "no", Some(&job), &Launch::default());
            launcher.stop(FIRST).unwrap();
            assert_eq!(running.join().unwrap(), "wait: STOPPED");
            assert_eq!(
                (refused.kind(), refused.instance()),
                (ErrorKind::AlreadyRunning, Some(FIRST))
            );
            assert!(refused.to_string().contains(&format!("process {}", std::process::id())));
            assert_eq!(abandoned.unwrap_err().kind(), ErrorKind::AlreadyRunning);
        });
        assert_eq!(launcher.repository().last_refusals(FIRST, usize::MAX).unwrap().len(), 1);
        assert_eq!(launcher.stop(FIRST).unwrap_err().kind(), ErrorKind::Refused);
    });
}

#[test]
fn a_run_that_is_taken_over_commits_nothing_more() {
    on_every_repository(|launcher| {
        let table = List::default();
        let job = job(Script::default().copy("load", &table));
        let (other, same) = (launcher.clone(), job.clone());
        let paused = launcher.clone().listener(move |event: &Event<'_>| {
            if let Event::Chunk { .. } = event {
                let open = other.repository().executions(FIRST).unwrap().remove(0);
                other.repository().close_lost(&open).unwrap();
                go(&other, &same);
            }
        });
        assert_eq!(go(&paused, &job), "load: FAILED as LOST");
        assert_eq!(table.items(), [1, 2, 3, 4]);
        let attempts = Report::attempts(&**launcher.repository(), FIRST).unwrap();
        let each: Vec<_> =
            attempts.iter().map(|own| (own.status, own.steps[0].counts.read)).collect();
        assert_eq!(each, [(BatchStatus::Failed, 2), (BatchStatus::Completed, 2)]);
    });
}

#[test]
fn recover_and_abandon_first_record_what_the_target_committed() {
    let mut was_ahead = false;
    for point in 0..12 {
        for abandons in [false, true] {
            let (table, launcher, launch) = (List::default(), memory(), Launch::default());
            let job = job(Script::default().copy("load", &table));
            assert!(launch_and_crash(&launcher, &job, &launch, point).is_none());
            let recorded = || visits(&launcher).first().map_or(0, |own| own.totals().read as usize);
            was_ahead |= recorded() < table.items().len();
            if abandons {
                launcher.abandon(FIRST, "too late", Some(&job), &launch).unwrap();
                assert_eq!(go(&launcher, &job), "Abandoned");
            } else {
                assert!(launcher.recover(FIRST, Some(&job), &launch).unwrap());
                assert!(!launcher.recover(FIRST, Some(&job), &launch).unwrap());
            }
            assert_eq!(recorded(), table.items().len());
        }
    }
    assert!(was_ahead);
}

#[test]
fn an_outage_is_waited_out_or_ends_the_run_as_unavailable() {
    for (outage, expected) in [(2, "load after: COMPLETED"), (u64::MAX, "load: FAILED")] {
        let (repository, script, table) =
            (MemoryRepository::new(), Script::default(), List::default());
        let job =
            named().start(script.copy("load", &table)).next(script.task("after")).build().unwrap();
        let (launcher, failing) = (Launcher::new(repository.clone()), repository.clone());
        let troubled = launcher.clone().listener(move |event: &Event<'_>| {
            if let Event::Chunk { .. } = event {
                failing.fail_next(outage);
            }
        });
        let launched = troubled.launch(&job, &Launch { retry: quickly(3), ..Launch::default() });
        assert_eq!(story(&launched), expected);
        if let Err(error) = &launched {
            assert_eq!((error.kind(), report(&launched).totals.read), (ErrorKind::Unavailable, 2));
            repository.fail_next(0);
            assert_eq!(go(&launcher, &job), "load after: COMPLETED");
        }
        assert_eq!(table.items(), [1, 2, 3, 4]);
    }
}

#[test]
fn a_report_is_the_same_from_the_history_and_has_the_fields_that_scripts_read() {
    on_every_repository(|launcher| {
        let script = Script::default();
        let job = job(script.copy("load", &List::default()));
        script.set("load", &["fail"]);
        let failed = json!(launcher.launch(&job, &Launch::default()).unwrap_err());
        assert_eq!(failed["error"]["kind"], "failed");
        assert_eq!(failed["error"]["message"], "line 3: as scripted");
        let done = launcher.launch(&job, &Launch::default()).unwrap();
        assert_eq!(Report::attempts(&**launcher.repository(), FIRST).unwrap()[1], done);
        let done = json!(done);
        let fields = [
            "/instance",
            "/attempt",
            "/status",
            "/exit_code",
            "/steps/0/counts/read",
            "/totals/read",
        ];
        assert_eq!(
            json!(fields.map(|own| done.pointer(own))),
            json!([1, 2, "COMPLETED", "COMPLETED", 2, 4])
        );
        assert!(done.get("error").is_none());
        let refused = json!(launcher.launch(&job, &Launch::default()).unwrap_err());
        assert_eq!(refused.as_object().unwrap().len(), 2);
        assert_eq!(
            (&refused["instance"], &refused["error"]["kind"]),
            (&json!(1), &json!("already_complete"))
        );
    });
}

#[test]
fn a_secret_reaches_neither_history_nor_listeners() {
    let leak = Step::run("leak", |task| {
        let token = task.text_of("token")?;
        task.notify(batch_core::connector::Notice::Note(&token));
        Ok(task.publish("token", [token])?)
    });
    let send = Writer::new(|n: &u8, to| {
        let text = format!("token {}", to.text_of("token")?);
        Err(if *n == 1 { Error::bad_record(text) } else { Error::transient(&text).with_hint(text) }
            .into())
    });
    let load = Step::chunk("load").read(Verified(List::of([1, 2]))).write(send);
    let job = (named().declare(Declared::new("token", ValueType::Text).role(Role::Secret)))
        .start(leak)
        .next(load.chunk_size(1).max_rejects(1).retry(quickly(2)));
    let events = List::default();
    let log = events.clone();
    let launcher =
        memory().listener(move |own: &Event<'_>| log.edit(|log| log.push(format!("{own:?}"))));
    let mut launch = Launch::with([("token", "hush-hush")]);
    launch.invocation.put("arguments", ["token=hush-hush"]).unwrap();
    let launched = launcher.launch(&job.build().unwrap(), &launch);

    let (history, visits) = (launcher.repository(), visits(&launcher));
    let rejects: Vec<_> = history.rejects(visits[1].id).collect();
    let all = format!(
        "{launched:?} {:?} {visits:?} {rejects:?} {:?}",
        events.items(),
        history.executions(FIRST)
    );
    assert!(all.contains("token ***") && rejects.len() == 1 && !all.contains("hush"), "{all}");
}

#[test]
fn a_secret_in_a_checkpoint_is_not_stored_and_comes_back() {
    let pages = Step::run("pages", |task| {
        let cursor = format!("page 2 for {}", task.text_of("token")?);
        match task.checkpoint.get::<String>("cursor")? {
            None => task.repeat(),
            Some(stored) if stored == cursor && task.text_of("go")? == "on" => {}
            Some(_) => return Err("not yet".into()),
        }
        Ok(task.checkpoint.put("cursor", cursor)?)
    });
    let job = (named().declare(Declared::new("token", ValueType::Text).role(Role::Secret)))
        .declare(Declared::new("go", ValueType::Text).role(Role::Setting));
    let (job, launcher) = (job.start(pages).build().unwrap(), memory());
    launcher.run(&job, [("token", "hush"), ("go", "no")]).unwrap_err();
    launcher.run(&job, [("token", "hush"), ("go", "on")]).unwrap();
    let stored = format!("{:?}", visits(&launcher));
    assert!(stored.contains("page 2") && !stored.contains("hush"), "{stored}");
}
