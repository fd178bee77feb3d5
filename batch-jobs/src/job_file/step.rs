//! What steps of all kinds can say, and deciders.

use batch_core::{BatchStatus, Context, Exit, Result};
use batch_flow::{Retry, Step};
use batch_io::Expression;

use super::{Assembler, chunk::OF_MAPPINGS, diagnostics::Place, flow::Placed, model};

const COMMON: [&str; 6] = ["name", "on", "next", "rerun", "timeout", "start_limit"];
const WORKING: [&str; 2] = ["retry", "exit"];
const CHUNK: [&str; 7] =
    ["read", "write", "control", "max_rejects", "chunk_size", "partitions", "optional"];
const SQL: [&str; 5] = ["sql", "db", "publish", "inputs", "optional"];
const COMMAND: [&str; 6] = ["command", "env", "exit_codes", "publish", "inputs", "optional"];

/// Conditions, each with the code that it gives.
struct Rules(Vec<(Option<Expression>, String)>);

impl Rules {
    fn codes(&self) -> Vec<String> {
        self.0.iter().map(|(_, code)| code.clone()).collect()
    }

    /// The code of the first rule that holds, among the rules whose code `applies` accepts.
    fn code(&self, cx: &Context, applies: impl Fn(&str) -> bool) -> Result<Option<String>> {
        for (condition, code) in self.0.iter().filter(|(_, code)| applies(code)) {
            if condition.as_ref().map_or(Ok(true), |condition| condition.holds(cx))? {
                return Ok(Some(code.clone()));
            }
        }
        Ok(None)
    }
}

impl Assembler<'_> {
    pub(super) fn step(&self, index: usize, placed: &mut Placed) -> Step {
        let (place, model, name) =
            (&self.step_place(index), &self.model.step[index], self.name(index));
        match model.name.as_deref() {
            None => place.at("name").missing("a step has no name", "add name = \"…\""),
            Some("" | "end" | "fail" | "env") => {
                let message = format!("a step cannot be called {name:?}");
                place.at("name").fault(message, "choose another name");
            }
            Some(_) => {}
        }
        let first = if model.read.is_none() && model.write.is_some() { "write" } else { "read" };
        let kinds = [first, "sql", "command", "decide", "parallel"];
        let kind = place.one_of(&format!("step {name:?}"), &kinds);
        let (step, keys): (_, &[&[&str]]) = match kind {
            Some("sql") => (self.sql(place, name.clone(), model), &[&SQL, &WORKING]),
            Some("command") => (self.command(place, name.clone(), model), &[&COMMAND, &WORKING]),
            Some("decide") => (self.decider(place, name.clone(), model), &[&["decide"]]),
            Some("parallel") => {
                (self.parallel(place, name.clone(), model, placed), &[&["parallel", "exit"]])
            }
            Some(_) => (self.chunk(place, model), &[&CHUNK, &OF_MAPPINGS, &WORKING]),
            None => (None, &[]),
        };
        if let Some(kind) = kind {
            let is_kind =
                |key: &str| ["read", "sql", "command", "decide", "parallel"].contains(&key);
            let belongs =
                |key: &str| is_kind(key) || COMMON.contains(&key) || keys.concat().contains(&key);
            place.refuse_keys(&format!("a {kind} step"), |key| !belongs(key));
        }
        // A faulty step is replaced by one with every code that it may have, so that the flow is still checked.
        let stand_in = Step::run(name, |_| Ok(())).codes([Exit::WITH_SKIPS, Exit::NO_INPUT]);
        let step = step.unwrap_or_else(|| stand_in.codes(model.exit_codes.values()));
        self.with_common_keys(place, model, step)
    }

    fn with_common_keys(&self, place: &Place<'_>, model: &model::Step, mut step: Step) -> Step {
        if model.rerun {
            step = step.rerun();
        }
        step = model.start_limit.map(u32::from).into_iter().fold(step, Step::start_limit);
        step = model.retry.iter().map(model::Retry::rule).fold(step, Step::retry);
        // A command has this long for each of its tries.
        let timeout = model.timeout.filter(|_| model.command.is_none());
        step = timeout.iter().fold(step, |step, time| step.timeout(time.0));
        if model.exit.is_empty() {
            return step;
        }
        let rules = self.rules(&place.at("exit"), &model.exit);
        step.after(rules.codes(), move |cx, step| {
            // A failed step only takes a code that starts with FAILED, so that it is routed as a failure.
            let has_failed = step.status == BatchStatus::Failed;
            Ok(rules.code(cx, |code| !has_failed || code.starts_with(Exit::FAILED))?)
        })
    }

    fn decider(&self, place: &Place<'_>, name: String, model: &model::Step) -> Option<Step> {
        let (place, rules) = (place.at("decide"), model.decide.as_ref()?);
        if rules.last().is_none_or(|last| last.when.is_some()) {
            let advice = "end the list with { code = \"…\" }, which has no when";
            place.missing("it may be that no rule holds", advice);
        }
        let rules = self.rules(&place, rules);
        Some(Step::decider(name, rules.codes(), move |cx, _| {
            Ok(rules.code(cx, |_| true)?.unwrap_or_default())
        }))
    }

    fn rules(&self, list: &Place<'_>, rules: &[model::Rule]) -> Rules {
        let rule = |(at, rule): (usize, &model::Rule)| {
            let place = list.at(at);
            let condition = rule.when.as_ref().and_then(|text| place.at("when").expression(text));
            if let Some(condition) = &condition {
                place.at("when").ok(condition.check_condition(&self.values));
            }
            if rule.when.is_none() && at + 1 < rules.len() {
                let message = "this rule always holds, so those after it never do";
                place.missing(message, "give it a when, or put it last");
            }
            if rule.code.is_none() {
                place.missing("a rule has no code", "add code = \"…\"");
            }
            Some((condition, rule.code.clone()?))
        };
        Rules(rules.iter().enumerate().filter_map(rule).collect())
    }
}

impl model::Retry {
    pub(super) fn rule(&self) -> Retry {
        let given = match self {
            Self::Attempts(attempts) => return Retry::attempts(attempts.get()),
            Self::Detailed(given) => given,
        };
        let rule = match (given.attempts, given.within) {
            (Some(attempts), None) => Retry::attempts(attempts.get()),
            (attempts, Some(time)) => {
                Retry::within(time.0).at_most(attempts.map_or(u32::MAX, u32::from))
            }
            (None, None) => Retry::default(),
        };
        given.delay.iter().fold(rule, |rule, delay| rule.delay(delay.0))
    }
}
