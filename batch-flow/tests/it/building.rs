//! What does not build, and how what does is drawn.

use batch_core::{
    Context, Target, ValueType,
    connector::{Opening, Sink},
    schema::Field,
    store::Lease,
};
use batch_flow::{Declared, Error, Exit, Flow, JobBuilder, Step, Verified, testing::List};

use crate::support::{Script, named};

fn task(name: &str) -> Step {
    Script::default().task(name)
}

fn faults(job: JobBuilder) -> Vec<String> {
    job.build().unwrap_err().faults.iter().map(ToString::to_string).collect()
}

#[test]
fn every_fault_is_reported_at_once_with_the_nearest_name() {
    let load = Script::default().copy("load", &List::default());
    let job = (named().start(load).on("COMPLETED WITH SKIP").to("report"))
        .from("load")
        .on("COMPLETED")
        .to("claen")
        .from("laod")
        .next("clean")
        .step(task("report"))
        .step(task("clean").max_rejects(1))
        .step(task("orphan"))
        .declare(Declared::new("day", ValueType::Date).default("soon"))
        .incrementer("run");
    assert_eq!(
        faults(job),
        [
            r#"a transition leads out of "laod", which is no step (did you mean "load"?)"#,
            r#"step "load": there is no step "claen" in this flow (did you mean "clean"?)"#,
            r#"step "load": "COMPLETED WITH SKIP" matches no code that it can be routed on (did you mean "COMPLETED WITH SKIPS"?)"#,
            r#"step "clean": a step of its kind cannot have a reject limit"#,
            r#"step "orphan": no transition leads to it"#,
            r#"the default of parameter day: "soon" is not a date like 2031-01-31"#,
            r#"the incrementer "run" is no identifying integer or date"#,
        ]
    );
}

#[test]
fn routes_that_are_missing_tied_or_contradictory_do_not_build() {
    let only = |job, part: &str| {
        let faults = faults(job);
        assert!(faults.len() == 1 && faults[0].contains(part), "{faults:?}");
    };
    let cat = || named().start(task("a").codes(["CAT"]));
    only(cat().on("CAT").end(), r#""COMPLETED" has nowhere to go"#);
    only(cat().on("CA?").end().on("?AT").fail().on("*").end(), r#"match "CAT" equally well"#);
    only(cat().on("*").end().on("*").fail(), "given twice");
    only(cat().on("*").recovers().end(), "cannot recover");
    only(cat().on("*").end().on(Exit::STOPPED).end(), "matches no code");
    only(cat().on("*").end().on("*AILED").end(), "matches no code");
    only(cat().on("*").fail_with(Exit::COMPLETED), "cannot have the code");
    only(cat().next(Step::flow("b", task("a").into())), "the same name");
    only(named().start(Step::decider("d", ["X"], |_, _| Ok("X"))), "nowhere to go");
    only(named().start(Step::flow("empty", Flow::new())), "no steps");
    // An exact pattern settles the tie.
    cat().on("CA?").end().on("?AT").fail().on("CAT").end().on("*").end().build().unwrap();
}

#[test]
fn an_append_that_a_restart_could_repeat_does_not_build() {
    struct Log;
    impl Target<u32> for Log {
        fn appends(&self) -> bool {
            true
        }

        fn open<'a>(
            &'a self,
            _: &Context,
            _: &Lease,
            _: &Opening<'a>,
            _: &[Field],
        ) -> Result<Box<dyn Sink<u32> + 'a>, Error> {
            unreachable!("the job is only built")
        }
    }
    let log = || Step::chunk("log").read(Verified(List::of([1]))).write(Log);
    let failing = || named().start(task("a")).on("*").end().on(Exit::FAILED);
    for job in [named().start(log().rerun()), failing().to(task("b")).next(log())] {
        assert!(faults(job)[0].starts_with(r#"step "log": it appends rows without a key"#));
    }
    failing().recovers().to(log()).build().unwrap();
}

#[test]
fn a_flow_draws_itself() {
    let size = Step::decider("size", ["BIG", "SMALL"], |_, _| Ok("BIG"));
    let both = Step::parallel("both", [Flow::of(task("x")).next(task("y")), task("z").into()]);
    let job = (named().start(task("say \"hi\"").rerun()).on("FAILED").recovers().end_with("QUIET"))
        .next(size)
        .on("SMALL")
        .fail()
        .on("BIG")
        .stop_and_restart(both)
        .build()
        .unwrap();
    let text = r#"say "hi" (task, rerun)
  FAILED (recovers) -> end as QUIET
  -> size
size (decider)
  SMALL -> fail
  BIG -> stop, and restart at both
both (parallel)
  + x (task)
  |   -> y
  | y (task)
  |   -> end
  + z (task)
  |   -> end
  -> end
"#;
    assert_eq!(job.to_text(), text);
    let mermaid = r#"flowchart TD
  n0["say #34;hi#34;"]
  n1{"size"}
  subgraph n2 ["both"]
    n2_0_0["x"]
    n2_0_1["y"]
    n2_0_0 --> n2_0_1
    n2_0_1 --> n2_0_1e0(["end"])
    n2_1_0["z"]
    n2_1_0 --> n2_1_0e0(["end"])
  end
  n0 -->|"FAILED (recovers)"| n0e0(["end as QUIET"])
  n0 --> n1
  n1 -->|"SMALL"| n1e0(["fail"])
  n1 -->|"BIG"| n1e1(["stop"]) -.-> n2
  n2 --> n2e0(["end"])
"#;
    assert_eq!(job.to_mermaid(), mermaid);
}
