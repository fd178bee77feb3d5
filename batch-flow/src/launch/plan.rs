//! What a restart does with each visit of the recorded route.

use std::collections::HashMap;

use batch_core::{
    BatchStatus, Error, NodeKind, Refusal, Result, Visit, VisitId, ledger::StoredManifest, nearest,
};

use super::{Past, is_keyless};
use crate::{
    Next, Step,
    flow::{Graph, Node},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    /// It stands as it is.
    Keep,
    /// It goes on from its checkpoint.
    Resume,
    /// A new visit takes its place.
    Anew,
}

/// A visit that stays on the route, for as long as those before it lead to it.
pub(crate) struct Planned<'a> {
    pub(crate) node: &'a Node,
    pub(crate) visit: Visit,
    pub(crate) action: Action,
    /// The last that its step pinned, in this visit or in the one that it replaced.
    pub(crate) manifest: Option<StoredManifest>,
    /// Whether other work runs first, which may remake its input.
    pub(crate) behind: bool,
    /// Whether committed work depends on its input staying the same.
    pub(crate) bound: bool,
    /// Whether the job has stopped after it, as its transition asked.
    pub(crate) stop_taken: bool,
    /// The routes of the flows within it.
    pub(crate) branches: Vec<Vec<Planned<'a>>>,
}

impl Planned<'_> {
    pub(crate) fn step(&self) -> &Step {
        &self.node.step
    }

    pub(crate) fn has_commits(&self) -> bool {
        self.visit.partitions.iter().any(|progress| progress.seq > 0)
    }

    pub(crate) fn is_midway(&self) -> bool {
        self.has_commits() && !self.visit.has_completion()
    }

    /// Whether it would be left half done, or be done twice, if it left the route.
    pub(crate) fn must_stay(&self) -> bool {
        let keyless = self.step().appends()
            || self.manifest.as_ref().is_some_and(|stored| is_keyless(&stored.manifest));
        (self.is_midway() && !self.visit.settled) || (keyless && self.visit.totals().accepted() > 0)
    }

    pub(crate) fn recorded_next(&self) -> Option<&Next> {
        let failed = self.visit.status != BatchStatus::Completed;
        self.node.route(&self.visit.exit.code, failed).map(|transition| &transition.next)
    }
}

/// The visits of a route and of the flows within it, in the order in which they end.
pub(crate) fn flatten<'p, 'a>(route: &'p [Planned<'a>]) -> Vec<&'p Planned<'a>> {
    let with_inner = |planned: &'p Planned<'a>| {
        planned.branches.iter().flat_map(|branch| flatten(branch)).chain([planned])
    };
    route.iter().flat_map(with_inner).collect()
}

/// Names the branch that `flow` is within one visit of its step.
pub(crate) fn branch_name(visit: VisitId, flow: &Graph) -> batch_core::Branch {
    batch_core::Branch::within(visit, flow.start().name())
}

/// Plans the restart of an instance, at the step `from` if one is named.
pub(super) fn restart<'a>(
    graph: &'a Graph,
    past: &Past,
    from: Option<&str>,
) -> Result<Vec<Planned<'a>>> {
    let steps = past.executions.iter().flat_map(|execution| &execution.steps);
    let last_run = steps.enumerate().map(|(order, step)| (step.slot.visit, order)).collect();
    let mut planner =
        Planner { past, branches: HashMap::new(), last_run, last_pass: HashMap::new(), from: None };
    for visit in past.route() {
        planner.branches.entry(visit.place.branch.as_str()).or_default().push(visit);
    }
    planner.branches.values_mut().for_each(|visits| visits.sort_by_key(|v| v.place.position));
    // A plan without reruns tells which visits stay on the route, in nested flows too.
    let staying = planner.route(graph, "", Within::default())?;
    planner.last_pass =
        flatten(&staying).iter().map(|own| (own.visit.name.clone(), own.visit.id)).collect();
    let route = planner.route(graph, "", Within::default())?;
    let Some(from) = from else { return Ok(route) };

    planner.from = planner.last_pass.get(from).copied();
    if planner.from.is_some() {
        return planner.route(graph, "", Within::default());
    }
    if upcoming(graph, &route).is_some_and(|step| step.name == from) {
        return Ok(route);
    }
    let names = || graph.steps().into_iter().map(Step::name);
    if names().all(|name| name != from) {
        let hint = match nearest(from, names()) {
            Some(near) => format!("did you mean {near}?"),
            None => format!("its steps are {}", names().collect::<Vec<_>>().join(", ")),
        };
        return Err(Error::invalid(format!("the job has no step {from}")).with_hint(hint));
    }
    let message = format!("instance {} has not got as far as step {from}", past.instance.id);
    Err(Error::refused(Refusal::WrongState, message)
        .with_hint("a restart can go back to a step on its route, but cannot leave one out"))
}

/// The step that an attempt with this plan runs first.
pub(super) fn upcoming<'p>(graph: &'p Graph, route: &'p [Planned<'_>]) -> Option<&'p Step> {
    if let Some(first) = flatten(route).into_iter().find(|planned| planned.action != Action::Keep) {
        return Some(first.step());
    }
    let Some(last) = route.last() else { return Some(&graph.start().step) };
    let next = last.recorded_next().filter(|next| last.stop_taken || matches!(next, Next::To(_)));
    graph.node(next?.node()?).map(|node| &node.step)
}

struct Planner<'p> {
    past: &'p Past,
    branches: HashMap<&'p str, Vec<&'p Visit>>,
    /// When each visit last ran, among all the step executions of the instance.
    last_run: HashMap<VisitId, usize>,
    /// Each step's last visit on the route.
    last_pass: HashMap<String, VisitId>,
    from: Option<VisitId>,
}

/// What a flow inherits from the visit that it is within.
#[derive(Clone, Copy, Default)]
struct Within {
    /// Its visit has completed or been settled, so that failures in it are of the past.
    closed: bool,
    /// All of it is to run again.
    again: bool,
    behind: bool,
    commits_follow: bool,
}

impl Planner<'_> {
    fn route<'a>(
        &self,
        graph: &'a Graph,
        branch: &str,
        mut within: Within,
    ) -> Result<Vec<Planned<'a>>> {
        let recorded = self.branches.get(branch).map_or(&[][..], Vec::as_slice);
        let is_open = |visit: &Visit| visit.status != BatchStatus::Completed && !visit.settled;
        let ran = |visit: &Visit| self.last_run.get(&visit.id);
        // What followed a failure runs anew. Visits that last ran before it did not follow it: they
        // are waiting for a step that was run again.
        let followed = |pair: &[&Visit]| is_open(pair[0]) && ran(pair[1]) > ran(pair[0]);
        let cut = recorded.windows(2).position(followed).filter(|_| !within.closed || within.again);
        let visits = &recorded[..cut.map_or(recorded.len(), |failed| failed + 1)];
        let last_commit = visits.iter().rposition(|visit| self.has_records(visit));

        let mut route = Vec::new();
        for (index, &visit) in visits.iter().enumerate() {
            let node = self.node(graph, visit)?;
            let mut planned = Planned {
                node,
                visit: visit.clone(),
                action: Action::Keep,
                manifest: (visit.manifest_in(&self.past.manifests))
                    .or_else(|| self.past.last_manifest(&visit.name))
                    .cloned(),
                behind: within.behind,
                bound: false,
                stop_taken: false,
                branches: Vec::new(),
            };
            let next = planned.recorded_next();
            let dead_end = match visits.get(index + 1) {
                Some(older) if ran(older) < ran(visit) => {
                    next.and_then(Next::node) != Some(&older.name)
                }
                Some(_) => false,
                None => matches!(next, None | Some(Next::Fail(_))),
            };
            let stops = matches!(next, Some(Next::StopAndRestart(_)));
            let retried = self.from == Some(visit.id) || (dead_end && !within.closed);
            let is_last_pass = self.last_pass.get(&visit.name) == Some(&visit.id);
            let anew = within.again || (node.step.rerun && is_last_pass);
            let open = is_open(visit) && (!within.closed || within.again || retried);
            let commits_follow = within.commits_follow || last_commit >= Some(index);

            let inner = Within {
                closed: !open,
                again: anew || (retried && !open),
                behind: within.behind,
                commits_follow,
            };
            for flow in node.step.branches() {
                planned.branches.push(self.route(
                    flow,
                    branch_name(visit.id, flow).as_str(),
                    inner,
                )?);
            }
            let inside: Vec<_> = planned.branches.iter().flat_map(|own| flatten(own)).collect();
            let goes_back = self.from == Some(visit.id)
                || inside.iter().any(|own| self.from == Some(own.visit.id));
            let work_inside = inside.iter().any(|own| own.action != Action::Keep);

            planned.action = match visit.kind {
                _ if open => Action::Resume,
                _ if !(anew || retried || work_inside) => Action::Keep,
                NodeKind::Parallel => Action::Resume,
                NodeKind::Chunk if planned.must_stay() => Action::Resume,
                NodeKind::Chunk if !anew && visit.totals().read > 0 => Action::Resume,
                NodeKind::Chunk | NodeKind::Task | NodeKind::Decider => Action::Anew,
            };
            planned.bound = (planned.action == Action::Resume && planned.has_commits())
                || (node.step.rerun && commits_follow);
            planned.stop_taken = stops && !open && self.past.stopped_since(visit.id);
            within.behind |= planned.action != Action::Keep;
            within.again |= goes_back;
            route.push(planned);
        }
        Ok(route)
    }

    fn has_records(&self, visit: &Visit) -> bool {
        if visit.kind != NodeKind::Parallel {
            return visit.totals().read > 0;
        }
        let prefix = format!("{}/", visit.id);
        let inside = self.branches.iter().filter(|(name, _)| name.starts_with(&prefix));
        inside.flat_map(|(_, visits)| visits).any(|inner| self.has_records(inner))
    }

    fn node<'a>(&self, graph: &'a Graph, visit: &Visit) -> Result<&'a Node> {
        let node = graph.node(&visit.name).filter(|node| node.step.kind() == visit.kind);
        node.ok_or_else(|| redefined(self.past, visit))
    }
}

fn redefined(past: &Past, visit: &Visit) -> Error {
    let (id, step) = (past.instance.id, &visit.name);
    let message = format!("instance {id} has run step {step}, which the job no longer has there");
    Error::refused(Refusal::WrongState, message).with_hint(format!(
        "put the step back, or run `batchctl abandon {id} --reason WHY` and launch with --again"
    ))
}
