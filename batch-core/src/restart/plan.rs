//! What a restart does with each visit of the recorded route.
//!
//! 1. Earlier steps that are marked `rerun` run again first; in a loop, only their last pass.
//! 2. The restart resumes at the earliest failure that is not settled. With none, it retries the
//!    step that led to `fail`. A launch may also name a step to go back to.
//! 3. What followed runs anew. A chunk step that is resumed goes on from its checkpoint.

use std::collections::HashMap;

use super::{InstanceHistory, Next, Node};
use crate::{
    BatchStatus, Branch, Error, NodeKind, Refusal, Remedy, Result, Setting, Visit, VisitId,
    ledger::{ManifestFlag, StoredManifest},
    nearest,
};

/// What a restart does with a visit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VisitAction {
    /// The visit stands as it is.
    Keep,
    /// The visit goes on from its checkpoint.
    Resume,
    /// A new visit takes its place.
    RunAnew,
}

/// A recorded visit that stays on the route, for as long as the visits before it lead to it.
pub struct PlannedVisit<'a, N> {
    /// The node that was visited.
    pub node: &'a N,
    /// The visit as it is recorded.
    pub visit: Visit,
    /// What the restart does with the visit.
    pub action: VisitAction,
    /// The last manifest that the step pinned, in this visit or in the one that it replaced.
    pub manifest: Option<StoredManifest>,
    /// Whether other steps run first. They may remake the input, so it cannot be compared yet.
    pub follows_other_work: bool,
    /// Whether committed work depends on the input staying the same.
    pub input_must_match: bool,
    /// Whether the job has already stopped after the visit, as its transition asked.
    pub stop_taken: bool,
    /// The planned routes of the flows within the visit.
    pub branches: Vec<Vec<Self>>,
}

impl<'a, N: Node> PlannedVisit<'a, N> {
    /// Whether the restart runs the visit, or a new one in its place.
    pub fn runs(&self) -> bool {
        self.action != VisitAction::Keep
    }

    /// Whether any partition of the visit has committed.
    pub fn has_commits(&self) -> bool {
        self.visit.partitions.iter().any(|progress| progress.seq > 0)
    }

    /// Whether the restart goes on from a checkpoint of the visit.
    pub fn resumes_from_checkpoint(&self) -> bool {
        self.action == VisitAction::Resume && self.has_commits()
    }

    /// Whether the visit has committed some of its work, but not all.
    pub fn is_half_done(&self) -> bool {
        self.has_commits() && !self.visit.has_completion()
    }

    /// Whether work would be left half done, or rows be appended twice, if the visit left the route.
    pub fn must_stay(&self) -> bool {
        let is_keyless = |stored: &StoredManifest| stored.manifest.has(ManifestFlag::Keyless);
        let appends = self.node.appends() || self.manifest.as_ref().is_some_and(is_keyless);
        (self.is_half_done() && !self.visit.failure_handled)
            || (appends && self.visit.totals().accepted() > 0)
    }

    /// Where the visit's recorded exit code leads in the flow as it is now.
    pub fn recorded_next(&self) -> Option<&'a Next> {
        self.node.next(&self.visit.exit.code, self.visit.status != BatchStatus::Completed)
    }

    /// Plans a new visit in place of this one, which is free to pin another input.
    pub fn start_over(&mut self) {
        (self.action, self.input_must_match) = (VisitAction::RunAnew, false);
    }
}

/// Plans the restart of an instance of `flow`, at the step `from` if one is named.
///
/// It is refused if a step of the route has left the flow, or if the route has not reached `from`.
pub fn plan<'a, N: Node>(
    flow: &'a [N],
    history: &InstanceHistory,
    from: Option<&str>,
) -> Result<Vec<PlannedVisit<'a, N>>> {
    let mut planner = Planner::new(history);
    // A first plan, without reruns, tells which visits stay on the route, in nested flows too.
    let staying = planner.plan(flow)?;
    let passes = flatten(&staying).into_iter().map(|planned| &planned.visit);
    planner.last_pass = passes.map(|visit| (visit.name.clone(), visit.id)).collect();
    planner.from = from.and_then(|step| planner.last_pass.get(step).copied());
    let route = planner.plan(flow)?;

    let runs_first = |step| first_to_run(flow, &route).is_some_and(|first| first.name() == step);
    match from {
        Some(step) if planner.from.is_none() && !runs_first(step) => {
            Err(cannot_go_back(flow, history, step))
        }
        Some(_) | None => Ok(route),
    }
}

/// The visits of a route and of the flows within it, in the order in which they end.
pub fn flatten<'p, 'a, N>(route: &'p [PlannedVisit<'a, N>]) -> Vec<&'p PlannedVisit<'a, N>> {
    let with_inner = |planned: &'p PlannedVisit<'a, N>| {
        planned.branches.iter().flat_map(|branch| flatten(branch)).chain([planned])
    };
    route.iter().flat_map(with_inner).collect()
}

/// The step that an execution of `flow` with this planned route runs first.
pub fn first_to_run<'a, N: Node>(flow: &'a [N], route: &[PlannedVisit<'a, N>]) -> Option<&'a N> {
    if let Some(first) = flatten(route).into_iter().find(|planned| planned.runs()) {
        return Some(first.node);
    }
    let Some(last) = route.last() else { return flow.first() };
    let next = last.recorded_next().filter(|next| last.stop_taken || matches!(next, Next::To(_)));
    let name = next?.node()?;
    flow.iter().find(|node| node.name() == name)
}

/// Why a restart runs a visit.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    /// It failed or stopped, and no transition has recovered from that.
    Unfinished,
    /// It is marked `rerun`, or it comes within or after a visit that runs again.
    Repeated,
    /// It ended, but led nowhere, or the launch goes back to it.
    Retried,
    /// Only visits within it run.
    WorkInside,
}

/// What the visits of a flow inherit from those around and before them.
#[derive(Clone, Copy, Default)]
struct Inherited {
    /// The enclosing visit has completed or been settled, so the failures within it are not resumed.
    is_settled: bool,
    /// Every visit from here on runs again.
    repeats: bool,
}

impl Inherited {
    fn resumes_failures(self) -> bool {
        !self.is_settled || self.repeats
    }
}

struct Planner<'h> {
    history: &'h InstanceHistory,
    /// The visits on the route of each flow, in order.
    recorded: HashMap<&'h Branch, Vec<&'h Visit>>,
    /// When each visit last ran, as a position among all step executions of the instance.
    last_run: HashMap<VisitId, usize>,
    /// Each step's last visit that stays on the route.
    last_pass: HashMap<String, VisitId>,
    /// The visit that the launch goes back to.
    from: Option<VisitId>,
}

impl<'h> Planner<'h> {
    fn new(history: &'h InstanceHistory) -> Self {
        let mut recorded: HashMap<_, Vec<_>> = HashMap::new();
        for visit in history.route() {
            recorded.entry(&visit.place.branch).or_default().push(visit);
        }
        recorded.values_mut().for_each(|visits| visits.sort_by_key(|visit| visit.place.position));
        let last_run = history.step_executions().map(|step| step.slot.visit).zip(0..).collect();
        Self { history, recorded, last_run, last_pass: HashMap::new(), from: None }
    }

    fn plan<'a, N: Node>(&self, flow: &'a [N]) -> Result<Vec<PlannedVisit<'a, N>>> {
        let mut route = self.plan_branch(flow, &Branch::default(), Inherited::default())?;
        mark_followers(&mut route, false);
        self.mark_inputs_that_must_match(&mut route, false);
        Ok(route)
    }

    fn plan_branch<'a, N: Node>(
        &self,
        flow: &'a [N],
        branch: &Branch,
        mut inherited: Inherited,
    ) -> Result<Vec<PlannedVisit<'a, N>>> {
        let mut visits = self.recorded.get(branch).map_or(&[][..], Vec::as_slice);
        if inherited.resumes_failures() {
            visits = self.without_what_followed_a_failure(visits);
        }
        let mut route = Vec::new();
        for (index, visit) in visits.iter().enumerate() {
            let planned =
                self.plan_visit(flow, visit, visits.get(index + 1).copied(), inherited)?;
            let with_inner = flatten(std::slice::from_ref(&planned));
            inherited.repeats |= with_inner.iter().any(|inner| self.goes_back_to(&inner.visit));
            route.push(planned);
        }
        Ok(route)
    }

    fn plan_visit<'a, N: Node>(
        &self,
        flow: &'a [N],
        visit: &Visit,
        following: Option<&Visit>,
        inherited: Inherited,
    ) -> Result<PlannedVisit<'a, N>> {
        let node = flow.iter().find(|node| node.name() == visit.name && node.kind() == visit.kind);
        let node = node.ok_or_else(|| step_has_left_the_job(visit))?;
        let manifest = visit.manifest_in(&self.history.manifests);
        let mut planned = PlannedVisit {
            node,
            visit: visit.clone(),
            action: VisitAction::Keep,
            manifest: manifest.or_else(|| self.history.last_manifest(&visit.name)).cloned(),
            follows_other_work: false,
            input_must_match: false,
            stop_taken: false,
            branches: Vec::new(),
        };
        let next = planned.recorded_next();
        let is_repeated = inherited.repeats || (node.is_rerun() && self.is_last_pass(visit));
        let goes_back = self.goes_back_to(visit);
        let cause = if is_unsettled(visit) && (inherited.resumes_failures() || goes_back) {
            Some(Cause::Unfinished)
        } else if is_repeated {
            Some(Cause::Repeated)
        } else if goes_back || (!inherited.is_settled && self.is_dead_end(visit, next, following)) {
            Some(Cause::Retried)
        } else {
            None
        };

        let is_settled = cause != Some(Cause::Unfinished);
        let inner = Inherited { is_settled, repeats: is_repeated || cause == Some(Cause::Retried) };
        for flow in node.branches() {
            let branch = Branch::within(visit.id, flow.first().map_or("", N::name));
            planned.branches.push(self.plan_branch(flow, &branch, inner)?);
        }
        let has_work_inside = planned.branches.iter().flatten().any(PlannedVisit::runs);
        planned.action = action(&planned, cause.or(has_work_inside.then_some(Cause::WorkInside)));
        planned.stop_taken = is_settled
            && matches!(next, Some(Next::StopAndRestart(_)))
            && self.history.has_stopped_since(visit.id);
        Ok(planned)
    }

    /// Cuts the visits off after the earliest unsettled failure that the flow went on from. Visits that
    /// last ran before the failure did not follow it: they are waiting for a step that was run again.
    fn without_what_followed_a_failure<'v>(&self, visits: &'v [&'h Visit]) -> &'v [&'h Visit] {
        let went_on = |pair: &[&Visit]| is_unsettled(pair[0]) && self.ran_after(pair[1], pair[0]);
        visits.windows(2).position(went_on).map_or(visits, |failed| &visits[..=failed])
    }

    /// Whether the visit made its flow fail: it led to `fail` or to no transition, or it was run again
    /// and no longer leads to the visit that is `following` it.
    fn is_dead_end(&self, visit: &Visit, next: Option<&Next>, following: Option<&Visit>) -> bool {
        match following {
            Some(following) => {
                self.ran_after(visit, following)
                    && next.and_then(Next::node) != Some(&following.name)
            }
            None => matches!(next, None | Some(Next::Fail(_))),
        }
    }

    fn ran_after(&self, later: &Visit, earlier: &Visit) -> bool {
        self.last_run.get(&later.id) > self.last_run.get(&earlier.id)
    }

    fn is_last_pass(&self, visit: &Visit) -> bool {
        self.last_pass.get(&visit.name) == Some(&visit.id)
    }

    fn goes_back_to(&self, visit: &Visit) -> bool {
        self.from == Some(visit.id)
    }

    /// An input must stay the same if its visit resumes from a checkpoint, or if its step is marked
    /// `rerun` and records have been committed by it or after it.
    fn mark_inputs_that_must_match<N: Node>(
        &self,
        route: &mut [PlannedVisit<'_, N>],
        mut records_follow: bool,
    ) {
        for planned in route.iter_mut().rev() {
            records_follow |= self.has_records(&planned.visit);
            planned.input_must_match =
                planned.resumes_from_checkpoint() || (planned.node.is_rerun() && records_follow);
            for branch in &mut planned.branches {
                self.mark_inputs_that_must_match(branch, records_follow);
            }
        }
    }

    fn has_records(&self, visit: &Visit) -> bool {
        if visit.kind != NodeKind::Parallel {
            return visit.totals().read > 0;
        }
        let inside = self.recorded.iter().filter(|(branch, _)| branch.parent() == Some(visit.id));
        inside.flat_map(|(_, visits)| visits).any(|inner| self.has_records(inner))
    }
}

/// Whether the visit failed or stopped, and no transition has recovered from that.
fn is_unsettled(visit: &Visit) -> bool {
    visit.status != BatchStatus::Completed && !visit.failure_handled
}

fn action<N: Node>(planned: &PlannedVisit<'_, N>, cause: Option<Cause>) -> VisitAction {
    let has_read = planned.visit.totals().read > 0;
    match (cause, planned.visit.kind) {
        (None, _) => VisitAction::Keep,
        // A step of flows is always resumed, because its branches are named after its visit.
        (Some(Cause::Unfinished), _) | (Some(_), NodeKind::Parallel) => VisitAction::Resume,
        // Records that have committed are not written again, unless the step is meant to repeat them.
        (Some(Cause::Retried), NodeKind::Chunk) if has_read => VisitAction::Resume,
        (Some(_), NodeKind::Chunk) if planned.must_stay() => VisitAction::Resume,
        (Some(_), NodeKind::Chunk | NodeKind::Task | NodeKind::Decider) => VisitAction::RunAnew,
    }
}

/// Marks the visits that come after one that runs.
fn mark_followers<N: Node>(route: &mut [PlannedVisit<'_, N>], mut work_came_first: bool) {
    for planned in route {
        planned.follows_other_work = work_came_first;
        planned.branches.iter_mut().for_each(|branch| mark_followers(branch, work_came_first));
        work_came_first |= planned.runs();
    }
}

fn step_names<N: Node>(flow: &[N]) -> Vec<&str> {
    let with_inner =
        |node| [N::name(node)].into_iter().chain(N::branches(node).flat_map(step_names));
    flow.iter().flat_map(with_inner).collect()
}

fn cannot_go_back<N: Node>(flow: &[N], history: &InstanceHistory, step: &str) -> Error {
    let names = step_names(flow);
    if names.contains(&step) {
        let message = format!("instance {} has not got as far as step {step}", history.instance.id);
        return Error::refused(Refusal::WrongState, message)
            .with_hint("a restart can go back to a step on its route, but cannot leave one out");
    }
    let hint = match nearest(step, names.iter().copied()) {
        Some(near) => format!("did you mean {near}?"),
        None => format!("its steps are {}", names.join(", ")),
    };
    Error::invalid(format!("the job has no step {step}")).with_hint(hint)
}

fn step_has_left_the_job(visit: &Visit) -> Error {
    let (id, step) = (visit.instance, &visit.name);
    let message = format!("instance {id} has run step {step}, which the job no longer has there");
    Error::refused(Refusal::WrongState, message).with_hint(format!(
        "put the step back, or run {} and launch with {}",
        Remedy::Abandon(id),
        Setting::Again,
    ))
}
