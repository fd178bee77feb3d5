//! The order of a job file's steps, and the transitions between them.

use std::collections::BTreeSet;

use batch_flow::{Flow, JobBuilder, Next, On, Step};

use super::{
    Assembler,
    diagnostics::{Place, suggest},
    model::{self, Scalar, Transition, TransitionTable},
};

/// How deep parallel steps may nest.
const MAX_DEPTH: usize = 16;

/// The steps that have been put into a flow, by position.
pub(super) struct Placed {
    steps: BTreeSet<usize>,
    depth: usize,
}

impl Assembler<'_> {
    /// Adds all steps: those that no `parallel` names make up the job's own flow.
    pub(super) fn wire(&self, job: JobBuilder) -> JobBuilder {
        let steps = &self.model.step;
        let branches = steps.iter().flat_map(|step| step.parallel.iter().flatten());
        let branched: BTreeSet<_> = branches.flat_map(|branch| branch.all()).collect();
        let is_top_level =
            |index: &usize| steps[*index].name.as_ref().is_none_or(|name| !branched.contains(name));
        let top_level: Vec<_> = (0..steps.len()).filter(is_top_level).collect();
        let mut placed = Placed { steps: top_level.iter().copied().collect(), depth: 0 };
        let job = self.sequence(job, &top_level, &mut placed);
        for index in (0..steps.len()).filter(|index| !placed.steps.contains(index)) {
            let advice =
                "give each step its own name, and keep a parallel step out of its own branches";
            self.step_place(index).at("name").fault("no flow holds this step", advice);
        }
        job
    }

    fn sequence<Head>(
        &self,
        mut flow: Flow<Head>,
        indexes: &[usize],
        placed: &mut Placed,
    ) -> Flow<Head> {
        for (at, &index) in indexes.iter().enumerate() {
            let (place, step) = (self.step_place(index), &self.model.step[index]);
            flow = flow.step(self.step(index, placed));
            for (pattern, transition) in &step.on {
                flow = self.route(&place.at("on").at(pattern), flow.on(pattern), transition);
            }
            let following = indexes.get(at + 1).map(|next| self.name(*next));
            flow = match &step.next {
                Some(next) => self.route(&place.at("next"), flow.otherwise(), next),
                None if step.routes_every_code() => flow,
                None => flow.otherwise().then(following.map_or(Next::End(None), Next::To)),
            };
        }
        flow
    }

    /// A step without a name has been reported, and is called by its number.
    pub(super) fn name(&self, index: usize) -> String {
        self.model.step[index].name.clone().unwrap_or_else(|| format!("#{}", index + 1))
    }

    fn route<Head>(&self, place: &Place<'_>, on: On<Head>, transition: &Transition) -> Flow<Head> {
        let table = match transition {
            Transition::Named(name) if name == "end" => return on.end(),
            Transition::Named(name) if name == "fail" => return on.fail(),
            Transition::Named(name) => return on.then(Next::To(name.clone())),
            Transition::Detailed(table) => table,
        };
        place.one_of("a transition", &["to", "end", "fail", "stop_and_restart"]);
        let code = |code: &Scalar| match code {
            Scalar::Truth(true) => None,
            Scalar::Truth(false) => {
                place.fault("false is no exit code", "write the code, or true for none");
                None
            }
            code => Some(code.to_string()),
        };
        let next = match table {
            TransitionTable { to: Some(name), .. } => Next::To(name.clone()),
            TransitionTable { stop_and_restart: Some(name), .. } => {
                Next::StopAndRestart(name.clone())
            }
            TransitionTable { fail: Some(given), .. } => Next::Fail(code(given)),
            TransitionTable { end, .. } => Next::End(end.as_ref().and_then(code)),
        };
        if table.recovers { on.recovers() } else { on }.then(next)
    }

    pub(super) fn parallel(
        &self,
        place: &Place<'_>,
        name: String,
        step: &model::Step,
        placed: &mut Placed,
    ) -> Option<Step> {
        if placed.depth == MAX_DEPTH {
            let message = format!("parallel steps nest more than {MAX_DEPTH} deep");
            place.fault(message, "name more branches in one of them");
            return None;
        }
        let names: Vec<_> =
            self.model.step.iter().map(|step| step.name.as_deref().unwrap_or_default()).collect();
        let mut branches = Vec::new();
        for (number, branch) in step.parallel.iter().flatten().enumerate() {
            let place = place.at("parallel").at(number);
            let mut indexes = Vec::new();
            for name in branch.all() {
                match names.iter().position(|step| step == name) {
                    None => {
                        place.fault(format!("there is no step {name:?}"), suggest(name, &names))
                    }
                    Some(index) if placed.steps.insert(index) => indexes.push(index),
                    Some(_) => place
                        .fault(format!("step {name:?} is in another branch too"), "name it once"),
                }
            }
            if branch.all().is_empty() {
                place.missing("a branch has no steps", "name at least one");
            }
            if !indexes.is_empty() {
                placed.depth += 1;
                branches.push(self.sequence(Flow::new(), &indexes, placed));
                placed.depth -= 1;
            }
        }
        Some(Step::parallel(name, branches))
    }
}

impl model::Step {
    /// Whether `on` routes every exit code, so that the step needs no default transition.
    fn routes_every_code(&self) -> bool {
        let is_routed =
            |rule: &model::Rule| rule.code.as_ref().is_some_and(|code| self.on.contains_key(code));
        let rules = self.decide.as_deref().unwrap_or_default();
        self.on.contains_key("*") || (!rules.is_empty() && rules.iter().all(is_routed))
    }
}
