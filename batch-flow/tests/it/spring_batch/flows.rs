//! Flows, and what Spring Batch does on each launch of one instance.
//!
//! A model derived these results by reading the source and tests of Spring Batch v6.0.4. They were
//! not run on an installation of it. As a partial check, that version's launcher, job, step and flow
//! classes gave the same result for every launch, compiled with stand-ins for the database and the
//! Spring Framework.

use super::case::{Case, decider, end, fail, step, stop, to};

#[rustfmt::skip]
pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::new("single-step", [step("a")])
            .launch(&[], "a: COMPLETED")
            .launch(&[], "AlreadyComplete"),
        Case::new("single-step-restart", [step("a")])
            .launch(&[("a", "fail")], "a: FAILED")
            .launch(&[("a", "fail")], "a: FAILED")
            .launch(&[], "a: COMPLETED")
            .launch(&[], "AlreadyComplete"),
        Case::new("line-completes", [step("a"), step("b"), step("c")])
            .on("a", "COMPLETED", to("b"))
            .on("b", "COMPLETED", to("c"))
            .launch(&[], "a b c: COMPLETED"),
        Case::new("line-middle-fails", [step("a"), step("b"), step("c")])
            .on("a", "COMPLETED", to("b"))
            .on("b", "COMPLETED", to("c"))
            .launch(&[("b", "fail")], "a b: FAILED")
            .launch(&[("a", "fail")], "b c: COMPLETED"),
        Case::new("line-fails-everywhere", [step("a"), step("b"), step("c")])
            .on("a", "COMPLETED", to("b"))
            .on("b", "COMPLETED", to("c"))
            .launch(&[("a", "fail")], "a: FAILED")
            .launch(&[("b", "fail")], "a b: FAILED")
            .launch(&[("c", "fail")], "b c: FAILED")
            .launch(&[], "c: COMPLETED")
            .launch(&[], "AlreadyComplete"),
        Case::new("not-restartable-failed", [step("a"), step("b")])
            .not_restartable()
            .on("a", "COMPLETED", to("b"))
            .launch(&[("b", "fail")], "a b: FAILED")
            .launch(&[], "NotRestartable"),
        Case::new("not-restartable-complete", [step("a"), step("b")])
            .not_restartable()
            .on("a", "COMPLETED", to("b"))
            .launch(&[], "a b: COMPLETED")
            .launch(&[], "AlreadyComplete"),
        Case::new("not-restartable-stopped", [step("a"), step("b")])
            .not_restartable()
            .on("a", "COMPLETED", stop("b"))
            .launch(&[], "a: STOPPED")
            .launch(&[], "NotRestartable"),
        Case::new("allow-start", [step("a").rerun(), step("b"), step("c")])
            .on("a", "COMPLETED", to("b"))
            .on("b", "COMPLETED", to("c"))
            .launch(&[("c", "fail")], "a b c: FAILED")
            .launch(&[], "a c: COMPLETED")
            .launch(&[], "AlreadyComplete"),
        Case::new("allow-start-fails-later", [step("a"), step("b").rerun(), step("c")])
            .on("a", "COMPLETED", to("b"))
            .on("b", "COMPLETED", to("c"))
            .launch(&[("c", "fail")], "a b c: FAILED")
            .launch(&[("b", "fail")], "b: FAILED")
            .launch(&[], "b c: COMPLETED"),
        Case::new("allow-start-new-branch", [step("a").rerun(), step("b"), step("c")])
            .on("a", "FULL", to("b"))
            .on("a", "DELTA", to("c"))
            .on("a", "*", fail())
            .launch(&[("a", "complete:FULL"), ("b", "fail")], "a b: FAILED")
            .launch(&[("a", "complete:DELTA")], "a c: COMPLETED"),
        Case::new("start-limit-reached", [step("a"), step("b").start_limit(2)])
            .on("a", "COMPLETED", to("b"))
            .launch(&[("b", "fail")], "a b: FAILED")
            .launch(&[("b", "fail")], "b: FAILED")
            .launch(&[], ": FAILED")
            .launch(&[], ": FAILED"),
        Case::new("start-limit-last-try", [step("a").start_limit(3), step("b")])
            .on("a", "COMPLETED", to("b"))
            .launch(&[("a", "fail")], "a: FAILED")
            .launch(&[("a", "fail")], "a: FAILED")
            .launch(&[], "a b: COMPLETED"),
        Case::new("start-limit-skipped-step", [step("a").start_limit(1), step("b")])
            .on("a", "COMPLETED", to("b"))
            .launch(&[("b", "fail")], "a b: FAILED")
            .launch(&[], "b: COMPLETED"),
        Case::new("start-limit-allow-start", [step("a").rerun().start_limit(2), step("b")])
            .on("a", "COMPLETED", to("b"))
            .launch(&[("b", "fail")], "a b: FAILED")
            .launch(&[("b", "fail")], "a b: FAILED")
            .launch(&[], ": FAILED"),
        Case::new("start-limit-not-routed", [step("a").rerun().start_limit(1), step("b"), step("r")])
            .on("a", "COMPLETED", to("b"))
            .on("a", "FAILED", to("r"))
            .launch(&[("b", "fail")], "a b: FAILED")
            .launch(&[], ": FAILED"),
        Case::new("branch-on-code", [step("a"), step("b"), step("c")])
            .on("a", "COMPLETED", to("b"))
            .on("a", "EMPTY", to("c"))
            .on("a", "*", fail())
            .launch(&[("a", "complete:EMPTY")], "a c: COMPLETED"),
        Case::new("branch-replayed", [step("a"), step("b"), step("c")])
            .on("a", "COMPLETED", to("b"))
            .on("a", "COMPLETED WITH SKIPS", to("c"))
            .on("a", "*", fail())
            .launch(&[("a", "complete:COMPLETED WITH SKIPS"), ("c", "fail")], "a c: FAILED")
            .launch(&[], "c: COMPLETED"),
        Case::new("branch-rejoins", [step("a"), step("b"), step("c"), step("d")])
            .on("a", "LEFT", to("b"))
            .on("a", "RIGHT", to("c"))
            .on("a", "*", fail())
            .on("b", "COMPLETED", to("d"))
            .on("c", "COMPLETED", to("d"))
            .launch(&[("a", "complete:RIGHT"), ("d", "fail")], "a c d: FAILED")
            .launch(&[("a", "complete:LEFT")], "d: COMPLETED"),
        Case::new("literal-before-star", [step("a"), step("b"), step("c")])
            .on("a", "*", to("b"))
            .on("a", "FAILED", to("c"))
            .launch(&[("a", "fail")], "a c: COMPLETED")
            .launch(&[], "AlreadyComplete"),
        Case::new("question-before-star", [step("a"), step("b"), step("c")])
            .on("a", "E*", to("b"))
            .on("a", "E??", to("c"))
            .on("a", "*", fail())
            .launch(&[("a", "complete:E42")], "a c: COMPLETED"),
        Case::new("longer-prefix-first", [step("a"), step("b"), step("c")])
            .on("a", "COMP*", to("b"))
            .on("a", "COMPLETED W*", to("c"))
            .on("a", "*", fail())
            .launch(&[("a", "complete:COMPLETED WITH SKIPS")], "a c: COMPLETED"),
        Case::new("unmatched-code", [step("a"), step("b"), step("c")])
            .on("a", "COMPLETED", to("b"))
            .on("a", "FAILED", to("c"))
            .launch(&[("a", "complete:ODD")], "a: FAILED"),
        Case::new("failure-handled", [step("a"), step("b"), step("r")])
            .on("a", "COMPLETED", to("b"))
            .on("a", "FAILED", to("r"))
            .launch(&[("a", "fail")], "a r: COMPLETED")
            .launch(&[], "AlreadyComplete"),
        Case::new("end-early", [step("a"), step("b")])
            .on("a", "EMPTY", end("COMPLETED"))
            .on("a", "COMPLETED", to("b"))
            .on("a", "*", fail())
            .launch(&[("a", "complete:EMPTY")], "a: COMPLETED")
            .launch(&[], "AlreadyComplete"),
        Case::new("end-with-code", [step("a"), step("b")])
            .on("a", "EMPTY", end("NO DATA"))
            .on("a", "COMPLETED", to("b"))
            .on("a", "*", fail())
            .launch(&[("a", "fail")], "a: FAILED")
            .launch(&[("a", "complete:EMPTY")], "a: COMPLETED as NO DATA"),
        Case::new("end-on-failure", [step("a"), step("b"), step("c")])
            .on("a", "COMPLETED", to("b"))
            .on("b", "FAILED", end("COMPLETED"))
            .on("b", "COMPLETED", to("c"))
            .launch(&[("b", "fail")], "a b: COMPLETED")
            .launch(&[], "AlreadyComplete"),
        Case::new("fail-transition", [step("a"), step("b"), step("c")])
            .on("a", "COMPLETED", to("b"))
            .on("b", "FAILED", fail())
            .on("b", "*", to("c"))
            .launch(&[("b", "fail")], "a b: FAILED")
            .launch(&[], "b c: COMPLETED"),
        Case::new("fail-on-code-allow-start", [step("a").rerun(), step("b")])
            .on("a", "INVALID", fail())
            .on("a", "COMPLETED", to("b"))
            .launch(&[("a", "complete:INVALID")], "a: FAILED")
            .launch(&[], "a b: COMPLETED"),
        Case::new("stop-and-restart", [step("a"), step("b")])
            .on("a", "COMPLETED", stop("b"))
            .launch(&[], "a: STOPPED")
            .launch(&[], "b: COMPLETED")
            .launch(&[], "AlreadyComplete"),
        Case::new("stop-twice", [step("a"), step("b"), step("c")])
            .on("a", "COMPLETED", stop("b"))
            .on("b", "COMPLETED", stop("c"))
            .launch(&[], "a: STOPPED")
            .launch(&[], "b: STOPPED")
            .launch(&[], "c: COMPLETED"),
        Case::new("stop-then-failure", [step("a"), step("b"), step("c")])
            .on("a", "COMPLETED", stop("b"))
            .on("b", "COMPLETED", to("c"))
            .launch(&[], "a: STOPPED")
            .launch(&[("c", "fail")], "b c: FAILED")
            .launch(&[], "c: COMPLETED"),
        Case::new("stop-on-failure", [step("a"), step("b"), step("r")])
            .on("a", "FAILED", stop("r"))
            .on("a", "COMPLETED", to("b"))
            .on("r", "COMPLETED", to("b"))
            .launch(&[("a", "fail")], "a: STOPPED")
            .launch(&[], "r b: COMPLETED"),
        Case::new("decider-branch", [step("a"), decider("d"), step("b"), step("c")])
            .on("a", "COMPLETED", to("d"))
            .on("d", "ODD", to("b"))
            .on("d", "EVEN", to("c"))
            .launch(&[("d", "answer:EVEN")], "a d c: COMPLETED"),
        Case::new("decider-first", [decider("d"), step("a"), step("b")])
            .on("d", "FULL", to("a"))
            .on("d", "DELTA", to("b"))
            .launch(&[("d", "answer:FULL"), ("a", "fail")], "d a: FAILED")
            .launch(&[("d", "answer:FULL")], "d a: COMPLETED"),
        Case::new("decider-chain", [step("a"), decider("d"), decider("e"), step("b")])
            .on("a", "COMPLETED", to("d"))
            .on("d", "YES", to("e"))
            .on("d", "NO", end("COMPLETED"))
            .on("e", "BIG", to("b"))
            .on("e", "SMALL", end("SMALL"))
            .launch(&[("d", "answer:YES"), ("e", "answer:SMALL")], "a d e: COMPLETED as SMALL"),
        Case::new("decider-fails", [step("a"), decider("d"), step("b"), step("c")])
            .on("a", "COMPLETED", to("d"))
            .on("d", "GO", to("b"))
            .on("d", "FAILED", to("c"))
            .launch(&[("d", "fail")], "a d: FAILED")
            .launch(&[("d", "answer:GO")], "d b: COMPLETED"),
        Case::new("decider-unmatched", [step("a"), decider("d"), step("b")])
            .on("a", "COMPLETED", to("d"))
            .on("d", "GO", to("b"))
            .on("d", "SKIP", end("COMPLETED"))
            .launch(&[("d", "answer:MAYBE")], "a d: FAILED"),
        Case::new("loop", [step("a"), decider("d"), step("b")])
            .on("a", "COMPLETED", to("d"))
            .on("d", "AGAIN", to("a"))
            .on("d", "DONE", to("b"))
            .launch(&[("d", "answer:AGAIN, answer:AGAIN, answer:DONE")], "a d a d a d b: COMPLETED"),
        Case::new("cleanup-then-fail", [step("a"), step("b"), step("cleanup")])
            .without_recovery()
            .on("a", "COMPLETED", to("b"))
            .on("a", "FAILED", to("cleanup"))
            .on("cleanup", "*", fail())
            .launch(&[("a", "fail")], "a cleanup: FAILED")
            .launch(&[], ": FAILED")
            .launch(&[], ": FAILED"),
        Case::new("handler-fails", [step("a"), step("b"), step("r")])
            .without_recovery()
            .on("a", "COMPLETED", to("b"))
            .on("a", "FAILED", to("r"))
            .launch(&[("a", "fail"), ("r", "fail")], "a r: FAILED")
            .launch(&[], "r: COMPLETED"),
        Case::new("star-swallows-failure", [step("a"), step("b")])
            .on("a", "*", to("b"))
            .launch(&[("a", "fail")], "a b: COMPLETED")
            .launch(&[], "AlreadyComplete"),
        Case::new("fail-replayed", [step("a"), step("b")])
            .on("a", "INVALID", fail())
            .on("a", "COMPLETED", to("b"))
            .launch(&[("a", "complete:INVALID")], "a: FAILED")
            .launch(&[], ": FAILED")
            .launch(&[], ": FAILED"),
        Case::new("decider-changes-answer", [step("a"), decider("d"), step("b"), step("c")])
            .on("a", "COMPLETED", to("d"))
            .on("d", "ODD", to("b"))
            .on("d", "EVEN", to("c"))
            .launch(&[("d", "answer:ODD"), ("b", "fail")], "a d b: FAILED")
            .launch(&[("d", "answer:EVEN")], "d c: COMPLETED"),
        Case::new("stop-forever", [step("a").rerun(), step("b")])
            .on("a", "COMPLETED", stop("b"))
            .launch(&[], "a: STOPPED")
            .launch(&[], "a: STOPPED")
            .launch(&[], "a: STOPPED"),
        Case::new("stop-ignored", [decider("d"), step("a"), step("b")])
            .on("d", "WAIT", stop("a"))
            .on("d", "GO", to("b"))
            .launch(&[("d", "answer:WAIT")], "d a: COMPLETED"),
        Case::new("stop-code-leaks", [step("a").rerun(), step("b"), step("c")])
            .on("a", "COMPLETED", to("b"))
            .on("b", "COMPLETED", stop("c"))
            .launch(&[], "a b: STOPPED")
            .launch(&[], "a c: COMPLETED as STOPPED"),
        Case::new("loop-restart", [step("a"), step("b"), decider("d")])
            .on("a", "COMPLETED", to("b"))
            .on("b", "COMPLETED", to("d"))
            .on("d", "AGAIN", to("a"))
            .on("d", "DONE", end("COMPLETED"))
            .launch(&[("b", "complete, fail"), ("d", "answer:AGAIN")], "a b d a b: FAILED")
            .launch(&[("d", "answer:AGAIN, answer:DONE")], "b d b d: COMPLETED"),
        Case::new("loop-start-limit", [step("a").start_limit(2), decider("d")])
            .on("a", "COMPLETED", to("d"))
            .on("d", "AGAIN", to("a"))
            .on("d", "DONE", end("COMPLETED"))
            .launch(&[("d", "answer:AGAIN")], "a d a d: FAILED"),
        Case::new("last-step-custom-code", [step("a"), step("b")])
            .on("a", "COMPLETED", to("b"))
            .launch(&[("b", "complete:COMPLETED WITH SKIPS")], "a b: FAILED"),
        Case::new("implied-end", [step("a"), step("b"), step("r")])
            .on("a", "COMPLETED", to("b"))
            .on("b", "FAILED", to("r"))
            .launch(&[("b", "complete:CORRUPT")], "a b: COMPLETED"),
        Case::new("more-stars-win", [step("a"), step("b"), step("c")])
            .on("a", "COMPLETED WITH*", to("b"))
            .on("a", "*E*", to("c"))
            .launch(&[("a", "complete:COMPLETED WITH SKIPS")], "a c: COMPLETED"),
        Case::new("duplicate-pattern", [step("a"), step("b"), step("c")])
            .on("a", "COMPLETED", to("b"))
            .on("a", "COMPLETED", to("c"))
            .launch(&[], "a b: COMPLETED"),
        Case::new("custom-code-hides-failure", [step("a"), step("b"), step("r")])
            .on("a", "FAILED", to("r"))
            .on("a", "AUDITED", to("b"))
            .launch(&[("a", "fail:AUDITED")], "a b: COMPLETED"),
        Case::new("completed-with-code-failed", [step("a"), step("b")])
            .on("a", "FAILED", end("FAILED"))
            .on("a", "COMPLETED", to("b"))
            .launch(&[("a", "fail")], "a: COMPLETED as FAILED")
            .launch(&[], "AlreadyComplete"),
        Case::new("noop-exit", [step("a"), decider("d"), step("b")])
            .on("a", "COMPLETED", to("d"))
            .on("d", "GO", to("b"))
            .on("d", "SKIP", end("COMPLETED"))
            .launch(&[("d", "fail")], "a d: FAILED")
            .launch(&[("d", "answer:SKIP")], "d: COMPLETED as NOOP"),
    ]
}
