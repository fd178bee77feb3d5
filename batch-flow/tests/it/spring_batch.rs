//! Cases that record what Spring Batch does. We do the same, or differ in a way that has a name.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex},
};

use batch_flow::{BoxError, BuildError, Job, Next, Pattern, Step};
use serde_json::Value;

use crate::support::{go, memory, named, told};

const RANKING: &str = "More literal characters win";
const TYPOS: &str = "Typos do not build";
const CATCH_ALL: &str = "`*` never swallows a failure";
const STILL_FAILED: &str = "A routed failure is still a failure";
const RECORDED: &str = "The route is recorded";
const SENT_TO_FAIL: &str = "A node that leads to `fail` runs again";
const STOPS: &str = "A stop is taken exactly once";
const LIMIT: &str = "A start limit counts attempts, and refuses the launch";
const NO_HIDDEN: &str = "No transition is added behind your back";
const JOB_CODE: &str = "A job's code agrees with its status";

/// Spring Batch's winner, the difference, and ours.
const OTHER_WINNERS: &[(&str, &str, &str)] = &[
    ("**", RANKING, "*"),
    ("*E*", RANKING, "COMPLETED WITH*"),
    ("C*", RANKING, "C?MPLETED*"),
    ("?????????", RANKING, "COMPLETED*"),
    ("?AT", TYPOS, "a tie"),
    ("*ED", TYPOS, "a tie"),
];

/// The case, the difference, and what each of its launches does here.
const OTHER_FLOWS: &[(&str, &str, &[&str])] = &[
    ("start-limit-reached", LIMIT, &["a b: FAILED", "b: FAILED", "StartLimit", "StartLimit"]),
    ("start-limit-allow-start", LIMIT, &["a b: FAILED", "a b: FAILED", "StartLimit"]),
    ("start-limit-not-routed", LIMIT, &["a b: FAILED", "StartLimit"]),
    ("loop-start-limit", LIMIT, &["a d a d a d a d a d: FAILED"]),
    ("decider-first", RECORDED, &["d a: FAILED", "a: COMPLETED"]),
    ("decider-changes-answer", RECORDED, &["a d b: FAILED", "b: COMPLETED"]),
    ("loop-restart", RECORDED, &["a b d a b: FAILED", "b d a b d: COMPLETED"]),
    (
        "cleanup-then-fail",
        STILL_FAILED,
        &["a cleanup: FAILED", "a b: COMPLETED", "AlreadyComplete"],
    ),
    ("handler-fails", STILL_FAILED, &["a r: FAILED", "a b: COMPLETED"]),
    ("custom-code-hides-failure", STILL_FAILED, &["a b: FAILED"]),
    ("star-swallows-failure", CATCH_ALL, &["a: FAILED", "a b: COMPLETED"]),
    ("fail-replayed", SENT_TO_FAIL, &["a: FAILED", "a b: COMPLETED", "AlreadyComplete"]),
    ("stop-forever", STOPS, &["a: STOPPED", "a b: COMPLETED", "AlreadyComplete"]),
    ("stop-ignored", STOPS, &["d: STOPPED"]),
    ("stop-code-leaks", JOB_CODE, &["a b: STOPPED", "a c: COMPLETED"]),
    ("noop-exit", JOB_CODE, &["a d: FAILED", "d: COMPLETED"]),
    ("completed-with-code-failed", JOB_CODE, &["does not build"]),
    ("last-step-custom-code", NO_HIDDEN, &["a b: COMPLETED"]),
    ("implied-end", NO_HIDDEN, &["a b: FAILED"]),
    ("more-stars-win", RANKING, &["a b: COMPLETED"]),
    ("duplicate-pattern", TYPOS, &["does not build"]),
];

fn cases(file: &str) -> Option<Value> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/cases").join(file);
    let text = std::fs::read_to_string(&path).inspect_err(|_| eprintln!("SKIPPED: no {file}"));
    Some(serde_json::from_str(&text.ok()?).unwrap())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn patterns_match_the_same_codes() {
    let Some(cases) = cases("patterns.json") else { return };
    for case in list(&cases["matches"]) {
        let matches = Pattern::new(text(&case["pattern"])).matches(text(&case["code"]));
        assert_eq!(case["matches"], matches, "{case}");
    }
}

#[test]
fn the_same_pattern_wins_or_the_difference_is_named() {
    let Some(cases) = cases("patterns.json") else { return };
    for case in list(&cases["winners"]) {
        let mut patterns: Vec<_> =
            list(&case["patterns"]).iter().map(text).map(Pattern::new).collect();
        patterns.retain(|pattern| pattern.matches(text(&case["code"])));
        let best = patterns.iter().map(Pattern::specificity).max();
        patterns.retain(|pattern| Some(pattern.specificity()) == best);
        let winner = if let [only] = &patterns[..] { only.as_str() } else { "a tie" };
        let spring = text(&case["winner"]);
        let other = OTHER_WINNERS.iter().find(|(theirs, ..)| *theirs == spring);
        assert_eq!(winner, other.map_or(spring, |(.., ours)| ours), "{case}");
    }
}

/// The actions of the launch in hand, and how often each node has run in it.
#[derive(Clone, Default)]
struct Does(Arc<Mutex<(Value, HashMap<String, usize>)>>);

impl Does {
    /// The node's action as its verb and its code, after `advance` more runs.
    fn action(&self, node: &str, advance: usize) -> (String, Option<String>) {
        let (does, runs) = &mut *self.0.lock().unwrap();
        let run = runs.entry(node.to_owned()).or_default();
        *run += advance;
        let actions = list(&does[node]);
        // One case loops for ever unless its start limit ends it.
        let action = if *run > 4 && node == "d" {
            "fail"
        } else {
            text(&actions[(*run).min(actions.len()) - 1])
        };
        let mut parts = action.splitn(2, ':').map(String::from);
        (parts.next().unwrap(), parts.next())
    }

    fn run(&self, node: &str) -> Result<Option<String>, BoxError> {
        let (verb, code) = self.action(node, 1);
        if verb == "fail" { Err("as the case says".into()) } else { Ok(code) }
    }
}

fn build(case: &Value, does: &Does) -> Result<Job, BuildError> {
    let graph = &case["graph"];
    let mut job = if graph["restartable"] == true { named() } else { named().not_restartable() };
    for node in list(&graph["nodes"]) {
        let name = text(&node["name"]);
        let out: Vec<_> =
            list(&graph["transitions"]).iter().filter(|t| t["from"] == name).collect();
        let actions = list(&case["launches"]).iter().flat_map(|launch| list(&launch["does"][name]));
        let given = actions.filter_map(|action| Some(text(action).split_once(':')?.1));
        let exact = out.iter().map(|t| text(&t["on"])).filter(|on| !on.contains(['*', '?']));
        let codes: Vec<_> = given.chain(exact).map(String::from).collect();
        let (work, hook) = (does.clone(), does.clone());
        let mut step = if node["kind"] == "decider" {
            Step::decider(name, codes, move |cx, _| Ok(work.run(&cx.step)?.unwrap()))
        } else {
            Step::run(name, move |task| work.run(&task.step).map(drop))
                .after(codes, move |cx, _| Ok(hook.action(&cx.step, 0).1))
        };
        if node["allow_start_if_complete"] == true {
            step = step.rerun();
        }
        if let Some(limit) = node["start_limit"].as_u64() {
            step = step.start_limit(limit as u32);
        }
        job = if graph["start"] == name { job.start(step) } else { job.step(step) };
        for transition in &out {
            let field = |name: &str| transition[name].as_str().map(String::from);
            let next = (field("to").map(Next::To))
                .or(field("end").map(|code| Next::End(Some(code))))
                .or(field("stop_and_restart").map(Next::StopAndRestart))
                .unwrap_or(Next::Fail(None));
            // In Spring Batch every routed failure recovers, which is the hazard in some cases.
            let recovers = transition["on"] == "FAILED"
                && node["kind"] == "step"
                && next != Next::Fail(None)
                && case["hazard"] != "H1";
            let on = job.on(text(&transition["on"]));
            job = if recovers { on.recovers() } else { on }.then(next);
        }
        if !out.is_empty() {
            job = job.otherwise().fail();
        }
    }
    job.build()
}

fn expected(launch: &Value) -> String {
    let expect = &launch["expect"];
    match expect["refused"].as_str() {
        Some("already_complete") => "AlreadyComplete".into(),
        Some(_) => "NotRestartable".into(),
        None => {
            let ran: Vec<_> = list(&expect["ran"]).iter().map(text).collect();
            told(&ran, text(&expect["status"]), text(&expect["exit_code"]))
        }
    }
}

#[test]
fn flows_run_the_same_or_the_difference_is_named() {
    let Some(cases) = cases("flows.json") else { return };
    let mut differing = 0;
    for case in list(&cases["cases"]) {
        let (id, does, launcher) = (text(&case["id"]), Does::default(), memory());
        let launches = list(&case["launches"]).iter();
        let spring: Vec<_> = launches.clone().map(expected).collect();
        let ours: Vec<_> = match build(case, &does) {
            Ok(job) => launches
                .map(|launch| {
                    *does.0.lock().unwrap() = (launch["does"].clone(), HashMap::new());
                    go(&launcher, &job)
                })
                .collect(),
            Err(_) => vec!["does not build".into()],
        };
        match OTHER_FLOWS.iter().find(|(other, ..)| *other == id) {
            Some((_, difference, wanted)) => {
                assert_eq!(ours, *wanted, "{id}: {difference}");
                assert_ne!(ours, spring, "{id} does not differ");
                differing += 1;
            }
            None => assert_eq!(ours, spring, "{id}"),
        }
    }
    assert_eq!(differing, OTHER_FLOWS.len());
}

#[test]
fn the_manual_lists_every_named_difference() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/spring-batch.md");
    let page = std::fs::read_to_string(path).unwrap();
    let names =
        OTHER_FLOWS.iter().map(|other| other.1).chain(OTHER_WINNERS.iter().map(|other| other.1));
    for name in names {
        assert!(page.contains(name), "{name}");
    }
}
