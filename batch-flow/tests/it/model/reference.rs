//! The rules of flows and restarts, for nodes that are numbered from 0.

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Task,
    /// Copies four records, two at a time.
    Chunk,
    Decider,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Way {
    To(usize),
    Stop(usize),
    End,
    Fail,
}

/// With none of its own ways to take, a node that completes goes on to the next one.
#[derive(Debug, Clone)]
pub(super) struct Node {
    pub(super) kind: Kind,
    pub(super) rerun: bool,
    /// Whether it goes on by `*` rather than by `next`, which must make no difference.
    pub(super) star: bool,
    pub(super) odd: Option<Way>,
    pub(super) starts_with_o: Option<Way>,
    /// With whether it recovers.
    pub(super) failed: Option<(Way, bool)>,
}

/// What a node does. Trouble comes at the given record, or at once where there are none.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Act {
    Complete,
    Odd,
    Fail(u64),
    Stop(u64),
    Crash(u64),
}

#[derive(Clone, Copy, Default)]
struct Visit {
    node: usize,
    /// Where it leads, once it has completed or its failure is settled.
    done: Option<Way>,
    read: u64,
    edited: bool,
    stopped_after: bool,
}

pub(super) struct Model<'a> {
    nodes: &'a [Node],
    route: Vec<Visit>,
    /// Where the visits begin that followed a failure.
    doomed: Option<usize>,
    refusal: Option<&'static str>,
    pub(super) edited: bool,
    pub(super) written: Vec<(u64, bool)>,
}

impl<'a> Model<'a> {
    pub(super) fn new(nodes: &'a [Node]) -> Self {
        Self { nodes, route: vec![], doomed: None, refusal: None, edited: false, written: vec![] }
    }

    pub(super) fn abandon(&mut self) -> bool {
        let may = self.refusal.is_none();
        self.refusal.get_or_insert("Abandoned");
        may
    }

    pub(super) fn launch(&mut self, acts: Vec<Act>) -> String {
        if let Some(refusal) = self.refusal {
            return refusal.into();
        }
        let route = &self.route[..self.doomed.unwrap_or(self.route.len())];
        let runs = |(at, visit): (usize, &Visit)| {
            let is_last_pass = route[at + 1..].iter().all(|later| later.node != visit.node);
            visit.done.is_none_or(|way| way == Way::Fail && at + 1 == route.len())
                || (self.nodes[visit.node].rerun && is_last_pass)
        };
        let again: Vec<_> = route.iter().enumerate().map(runs).collect();
        if again.iter().position(|runs| *runs).is_some_and(|at| self.has_changed(&route[at])) {
            return "InputChanged".into();
        }
        self.route.truncate(again.len());
        self.doomed = None;
        let mut ran = Vec::new();
        let status = self.walk(again, acts, &mut ran);
        match status {
            "COMPLETED" => self.refusal = Some("AlreadyComplete"),
            "STOPPED" => self.route.iter_mut().for_each(|own| own.stopped_after = true),
            _ => {}
        }
        format!("{}: {status}", ran.join(" "))
    }

    fn has_changed(&self, visit: &Visit) -> bool {
        visit.read == 2 && visit.edited != self.edited
    }

    fn walk(&mut self, again: Vec<bool>, acts: Vec<Act>, ran: &mut Vec<String>) -> &'static str {
        let (mut acts, mut node, mut recorded) = (acts.into_iter(), 0, again.len());
        for at in 0.. {
            if at >= recorded {
                self.route.push(Visit { node, ..Visit::default() });
            }
            let before = self.route[at];
            let mut way = before.done.unwrap_or(Way::Fail);
            if at >= recorded || again.get(at) == Some(&true) {
                ran.push(before.node.to_string());
                match self.run(at, acts.next().unwrap_or(Act::Complete)) {
                    Ok(onward) => way = onward,
                    Err(status) => return status,
                }
            }
            let has_failed = self.route[at].done.is_none() || self.doomed.is_some();
            let target = if let Way::To(to) | Way::Stop(to) = way { Some(to) } else { None };
            if way == Way::Fail || (has_failed && target.is_none()) {
                return "FAILED";
            }
            let ahead = &self.route[at + 1..];
            let follows = !has_failed && ahead.first().is_some_and(|own| Some(own.node) == target);
            if !follows {
                if ahead.iter().any(|own| own.read == 2 && own.done.is_none()) {
                    return "FAILED";
                }
                self.route.truncate(at + 1);
                recorded = recorded.min(at + 1);
            }
            if has_failed {
                self.doomed.get_or_insert(at + 1);
            }
            let has_stopped = follows || (before.stopped_after && before.done == Some(way));
            match way {
                Way::Stop(_) if has_failed => return "FAILED",
                Way::Stop(_) if !has_stopped => return "STOPPED",
                Way::To(next) | Way::Stop(next) => node = next,
                Way::End | Way::Fail => break,
            }
        }
        "COMPLETED"
    }

    /// Where the visit leads, or the status with which it ends the attempt.
    fn run(&mut self, at: usize, act: Act) -> Result<Way, &'static str> {
        let mut visit = Visit { done: None, stopped_after: false, ..self.route[at] };
        let node = &self.nodes[visit.node];
        let mut act = if self.has_changed(&visit) { Act::Fail(0) } else { act };
        if node.kind == Kind::Chunk {
            let until = if let Act::Fail(n) | Act::Stop(n) | Act::Crash(n) = act { n } else { 4 };
            if visit.read == 4 && until < 4 {
                act = Act::Complete;
            }
            while visit.read < until {
                self.written.push((visit.read, self.edited));
                (visit.read, visit.edited) = (visit.read + 1, self.edited);
            }
        }
        let onward =
            if visit.node + 1 < self.nodes.len() { Way::To(visit.node + 1) } else { Way::End };
        let (way, done) = match act {
            Act::Complete => (Ok(onward), true),
            Act::Odd => (Ok(node.odd.or(node.starts_with_o).unwrap_or(onward)), true),
            Act::Fail(_) => {
                node.failed.map_or((Ok(Way::Fail), false), |(way, recovers)| (Ok(way), recovers))
            }
            Act::Stop(_) => (Err(if self.doomed.is_some() { "FAILED" } else { "STOPPED" }), false),
            Act::Crash(_) => (Err("FAILED as LOST"), false),
        };
        self.route[at] = Visit { done: way.ok().filter(|_| done), ..visit };
        way
    }
}
