//! The rules of flows, restarts and corrections in docs/flows.md, kept as a tree of visits in memory.

use std::collections::VecDeque;

#[derive(Debug, Clone)]
pub(super) enum Kind {
    Task,
    /// Copies four records, two at a time.
    Chunk,
    Decider,
    /// One nested flow, or two that run side by side.
    Flows(Vec<Vec<Node>>),
}

/// A transition. A number is a node's position in its own flow.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Way {
    To(usize),
    Stop(usize),
    End,
    Fail,
}

impl Way {
    fn target(self) -> Option<usize> {
        if let Self::To(node) | Self::Stop(node) = self { Some(node) } else { None }
    }
}

/// With none of its own ways to take, a node that completes goes on to the next one.
#[derive(Debug, Clone)]
pub(super) struct Node {
    /// Unique in the job.
    pub(super) name: usize,
    /// Nodes that can run at the same time are on different threads.
    pub(super) thread: usize,
    pub(super) kind: Kind,
    pub(super) rerun: bool,
    /// Whether it goes on by `*` rather than by `next`, which must make no difference.
    pub(super) star: bool,
    pub(super) odd: Option<Way>,
    pub(super) starts_with_o: Option<Way>,
    /// With whether it recovers.
    pub(super) failed: Option<(Way, bool)>,
}

impl Node {
    pub(super) fn flows(&self) -> &[Vec<Node>] {
        if let Kind::Flows(flows) = &self.kind { flows } else { &[] }
    }
}

/// What a node does. Trouble comes at the given record, or at once where there are none.
/// A node that holds flows has only the trouble of the nodes in them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Act {
    Complete,
    Odd,
    Fail(u64),
    Stop(u64),
    Crash(u64),
}

#[derive(Debug, Clone)]
pub(super) struct Request {
    /// For each thread, what the nodes do in the order in which they start. After the last, all complete.
    pub(super) acts: Vec<VecDeque<Act>>,
    /// The reason for a correction.
    pub(super) correct: Option<char>,
    /// The name of the node to restart at.
    pub(super) from: Option<usize>,
}

/// A record that was written: by which thread and node, its number, and whether it was the edited one.
pub(super) type Written = (usize, usize, u64, bool);

/// In order of precedence among parallel flows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    Completed,
    Stopped,
    Failed,
    Crashed,
}

#[derive(Clone, Default)]
struct Visit {
    /// Its node's position in the flow, and that node's name.
    node: usize,
    name: usize,
    /// Where it leads, once it has completed or its failure is settled.
    done: Option<Way>,
    read: u64,
    edited: bool,
    /// Whether the job has stopped since it last ran.
    stopped_after: bool,
    /// Whether the next visit has run since it last did.
    followed: bool,
    branches: Vec<Vec<Visit>>,
    /// Whether a later pass of a loop has visited the same node.
    has_later_pass: bool,
    /// What the attempt in hand does with it.
    plan: Plan,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Plan {
    Keep,
    Resume,
    #[default]
    Anew,
}

impl Visit {
    fn is_half_done(&self) -> bool {
        self.read == 2 && self.done.is_none()
    }
}

/// Calls `each` for the visits of a route and those within them, the last first.
fn backwards(route: &mut [Visit], each: &mut impl FnMut(&mut Visit)) {
    for visit in route.iter_mut().rev() {
        each(visit);
        visit.branches.iter_mut().for_each(|branch| backwards(branch, each));
    }
}

fn any(route: &[Visit], test: &impl Fn(&Visit) -> bool) -> bool {
    route.iter().any(|visit| test(visit) || visit.branches.iter().any(|own| any(own, test)))
}

/// Decides what a restart does with each visit.
#[derive(Clone, Copy, Default)]
struct Restart {
    reruns: bool,
    from: Option<usize>,
    /// The flow is within a visit that is done, so its failures are not tried again.
    is_past: bool,
    /// The restart has gone back to before this point.
    again: bool,
}

impl Restart {
    fn plan(mut self, nodes: &[Node], route: &mut Vec<Visit>) {
        let handled = route.iter().position(|visit| visit.done.is_none() && visit.followed);
        if let Some(failure) = handled.filter(|_| !self.is_past || self.again) {
            route.truncate(failure + 1);
        }
        for at in 0..route.len() {
            let way = route[at].done;
            let is_dead_end = match route.get(at + 1) {
                Some(next) => !route[at].followed && way.and_then(Way::target) != Some(next.node),
                None => way == Some(Way::Fail),
            };
            let visit = &mut route[at];
            let node = &nodes[visit.node];
            let is_named = |visit: &Visit| self.from == Some(visit.name) && !visit.has_later_pass;
            let retried = is_named(visit) || (is_dead_end && !self.is_past);
            let anew = self.again || (self.reruns && node.rerun && !visit.has_later_pass);
            let unfinished = way.is_none() && (!self.is_past || self.again || retried);

            let again = anew || (retried && !unfinished);
            for (flow, branch) in node.flows().iter().zip(&mut visit.branches) {
                Self { is_past: !unfinished, again, ..self }.plan(flow, branch);
            }
            let within = visit.branches.iter().any(|own| any(own, &|v| v.plan != Plan::Keep));
            visit.plan = if unfinished || within || visit.is_half_done() && again {
                Plan::Resume
            } else if !again {
                Plan::Keep
            } else if anew && node.flows().is_empty() {
                Plan::Anew
            } else {
                Plan::Resume
            };
            let goes_back = any(std::slice::from_ref(visit), &is_named);
            self.again |= goes_back;
        }
    }
}

/// The latest revision of the job.
#[derive(Default)]
struct Instance {
    route: Vec<Visit>,
    corrects: Option<char>,
    /// Why it cannot be restarted.
    closed: Option<&'static str>,
}

pub(super) struct Model<'a> {
    nodes: &'a [Node],
    instance: Option<Instance>,
    acts: Vec<VecDeque<Act>>,
    /// The thread and name of each node that the last launch ran.
    ran: Vec<(usize, usize)>,
    pub(super) revision: u32,
    pub(super) edited: bool,
    pub(super) written: Vec<Written>,
}

impl<'a> Model<'a> {
    pub(super) fn new(nodes: &'a [Node]) -> Self {
        let (acts, ran, written) = Default::default();
        Self { nodes, instance: None, acts, ran, revision: 0, edited: false, written }
    }

    pub(super) fn abandon(&mut self) -> bool {
        let open = self.instance.as_mut().filter(|own| own.closed.is_none());
        open.map(|own| own.closed = Some("Abandoned")).is_some()
    }

    /// The nodes that run, thread by thread, and how the job ends. Or else why it is refused.
    pub(super) fn launch(&mut self, request: Request) -> String {
        let mut instance = match self.admit(&request) {
            Ok(instance) => instance,
            Err(refusal) => return refusal.into(),
        };
        (self.acts, self.ran) = (request.acts, Vec::new());
        let status = match self.walk(self.nodes, &mut instance.route) {
            Ending::Completed => {
                instance.closed = Some("AlreadyComplete");
                "COMPLETED"
            }
            Ending::Stopped => {
                backwards(&mut instance.route, &mut |visit| visit.stopped_after = true);
                "STOPPED"
            }
            Ending::Failed => "FAILED",
            Ending::Crashed => "FAILED as LOST",
        };
        self.instance = Some(instance);
        self.ran.sort_by_key(|(thread, _)| *thread);
        self.written.sort_by_key(|(thread, ..)| *thread);
        let ran: Vec<_> = self.ran.iter().map(|(_, name)| name.to_string()).collect();
        format!("{}: {status}", ran.join(" "))
    }

    /// The instance that the launch works on, with a plan for each of its visits.
    fn admit(&mut self, request: &Request) -> Result<Instance, &'static str> {
        let Request { correct, from, .. } = *request;
        match &self.instance {
            None if correct.is_some() => return Err("WrongState"),
            None => {}
            Some(last) if correct.is_some() && last.corrects != correct => {}
            Some(last) if correct.is_some() && last.closed == Some("Abandoned") => {}
            Some(Instance { closed: Some(refusal), .. }) => return Err(refusal),
            Some(Instance { route, corrects, .. }) => {
                let route = self.plan(route.clone(), from).ok_or("WrongState")?;
                if !self.begins_with_changed_input(&route) {
                    return Ok(Instance { route, corrects: *corrects, closed: None });
                }
                correct.ok_or("InputChanged")?;
            }
        }
        if from.is_some() {
            return Err("WrongState");
        }
        self.revision += 1;
        Ok(Instance { corrects: correct, ..Instance::default() })
    }

    /// Gives nothing if the route has not got as far as `from`.
    fn plan(&self, mut route: Vec<Visit>, from: Option<usize>) -> Option<Vec<Visit>> {
        // What handled a failure leaves the route first, so it does not count as a later pass.
        Restart::default().plan(self.nodes, &mut route);
        let mut seen = std::collections::HashSet::new();
        backwards(&mut route, &mut |visit| visit.has_later_pass = !seen.insert(visit.name));
        let reached = from.filter(|from| seen.contains(from));
        Restart { reruns: true, from: reached, ..Restart::default() }.plan(self.nodes, &mut route);

        let last = route.last().filter(|_| !any(&route, &|visit| visit.plan != Plan::Keep));
        let comes_next = last.and_then(|last| last.done?.target().filter(|_| last.stopped_after));
        (from == reached || from == comes_next.map(|node| self.nodes[node].name)).then_some(route)
    }

    /// A changed input is refused if no other work comes before it, and otherwise fails its step.
    fn begins_with_changed_input(&self, route: &[Visit]) -> bool {
        route.iter().find(|visit| visit.plan != Plan::Keep).is_some_and(|first| {
            self.has_changed(first)
                || first.branches.iter().any(|branch| self.begins_with_changed_input(branch))
        })
    }

    fn has_changed(&self, visit: &Visit) -> bool {
        visit.plan == Plan::Resume && visit.read == 2 && visit.edited != self.edited
    }

    fn walk(&mut self, nodes: &[Node], route: &mut Vec<Visit>) -> Ending {
        // Whether the flow has a failure that is not settled: of this attempt, or of an earlier one.
        let (mut has_failed, mut had_failed) = (false, false);
        let (mut at, mut node) = (0, 0);
        loop {
            if at == route.len() {
                route.push(Visit { node, name: nodes[node].name, ..Visit::default() });
            }
            let before = route[at].clone();
            let way = if before.plan == Plan::Keep {
                had_failed |= before.done.is_none();
                if at + 1 < route.len() {
                    at += 1;
                    continue;
                }
                let Some(way) = before.done.filter(|_| !had_failed) else { return Ending::Failed };
                way
            } else {
                route[..at].last_mut().into_iter().for_each(|previous| previous.followed = true);
                match self.run(nodes, &mut route[at]) {
                    Ok(way) => {
                        has_failed |= route[at].done.is_none();
                        way
                    }
                    Err(Ending::Stopped) if has_failed => return Ending::Failed,
                    Err(ending) => return ending,
                }
            };
            if way == Way::Fail || (has_failed && way == Way::End) {
                return Ending::Failed;
            }
            at += 1;
            let follows =
                !has_failed && route.get(at).is_some_and(|next| Some(next.node) == way.target());
            if !follows {
                if any(&route[at..], &Visit::is_half_done) {
                    return Ending::Failed;
                }
                route.truncate(at);
            }
            let has_stopped = follows || (before.stopped_after && before.done == Some(way));
            node = match way {
                Way::To(next) => next,
                _ if has_failed || had_failed => return Ending::Failed,
                Way::Stop(next) if has_stopped => next,
                Way::Stop(_) => return Ending::Stopped,
                Way::End | Way::Fail => return Ending::Completed,
            };
        }
    }

    /// Where the visit leads, or else how it ends its flow.
    fn run(&mut self, nodes: &[Node], visit: &mut Visit) -> Result<Way, Ending> {
        let node = &nodes[visit.node];
        self.ran.push((node.thread, node.name));
        let act = self.acts[node.thread].pop_front().unwrap_or(Act::Complete);
        (visit.done, visit.stopped_after, visit.followed) = (None, false, false);
        if visit.plan == Plan::Anew {
            visit.read = 0;
        }
        let (trouble, until) = match act {
            Act::Complete | Act::Odd => (Ending::Completed, 4),
            Act::Fail(record) => (Ending::Failed, record),
            Act::Stop(record) => (Ending::Stopped, record),
            Act::Crash(record) => (Ending::Crashed, record),
        };
        let ending = match &node.kind {
            Kind::Task | Kind::Decider => trouble,
            Kind::Chunk if visit.read == 4 => Ending::Completed,
            Kind::Chunk if self.has_changed(visit) => Ending::Failed,
            Kind::Chunk => {
                while visit.read < until {
                    self.written.push((node.thread, node.name, visit.read, self.edited));
                    (visit.read, visit.edited) = (visit.read + 1, self.edited);
                }
                trouble
            }
            Kind::Flows(flows) => {
                visit.branches.resize(flows.len(), Vec::new());
                let branches = flows.iter().zip(&mut visit.branches);
                branches.map(|(flow, route)| self.walk(flow, route)).max().unwrap()
            }
        };
        let onward = if visit.node + 1 < nodes.len() { Way::To(visit.node + 1) } else { Way::End };
        let (way, is_done) = match ending {
            Ending::Completed if act == Act::Odd => {
                (node.odd.or(node.starts_with_o).unwrap_or(onward), true)
            }
            Ending::Completed => (onward, true),
            Ending::Failed => node.failed.unwrap_or((Way::Fail, false)),
            Ending::Stopped | Ending::Crashed => return Err(ending),
        };
        visit.done = is_done.then_some(way);
        Ok(way)
    }
}
