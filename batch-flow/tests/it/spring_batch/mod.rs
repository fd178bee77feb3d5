//! Cases that record what Spring Batch does. We do the same, or differ in a way that has a name.

mod case;
mod flows;
mod patterns;

use std::path::Path;

use batch_flow::Pattern;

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

#[test]
fn patterns_match_the_same_codes() {
    for &(pattern, code, matches) in patterns::MATCHES {
        assert_eq!(Pattern::new(pattern).matches(code), matches, "{pattern:?} on {code:?}");
    }
}

#[test]
fn the_same_pattern_wins_or_the_difference_is_named() {
    for &(rivals, code, spring) in patterns::WINNERS {
        let mut patterns: Vec<_> = rivals.iter().copied().map(Pattern::new).collect();
        patterns.retain(|pattern| pattern.matches(code));
        let best = patterns.iter().map(Pattern::specificity).max();
        patterns.retain(|pattern| Some(pattern.specificity()) == best);
        let winner = if let [only] = &patterns[..] { only.as_str() } else { "a tie" };
        let other = OTHER_WINNERS.iter().find(|(theirs, ..)| *theirs == spring);
        assert_eq!(winner, other.map_or(spring, |(.., ours)| ours), "{rivals:?} on {code:?}");
    }
}

#[test]
fn flows_run_the_same_or_the_difference_is_named() {
    let mut differing = 0;
    for case in flows::cases() {
        let (id, spring, ours) = (case.id, case.in_spring_batch(), case.run());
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
