//! Random flows, and random things to do with them.

use proptest::{collection::vec, option, prelude::*};

use super::reference::{Act, Kind, Node, Request, Way};

/// How deep flows lie within flows.
const DEPTH: u32 = 2;
/// The job's own, and two more for each thread that holds parallel flows.
pub(super) const THREADS: usize = 2usize.pow(DEPTH + 1) - 1;

#[derive(Debug, Clone)]
pub(super) enum Operation {
    /// Its `from` is taken modulo the number of nodes.
    Launch(Request),
    Abandon,
    /// Changes the input of all chunk steps, or changes it back.
    Edit,
}

/// The nodes of a job, with names from 0.
pub(super) fn jobs() -> impl Strategy<Value = Vec<Node>> {
    prop_oneof![flows(5, 0), flows(4, 1), flows(3, DEPTH)].prop_map(|mut nodes| {
        number(&mut nodes, 0, &mut 0);
        nodes
    })
}

fn number(nodes: &mut [Node], thread: usize, names: &mut usize) {
    for node in nodes {
        (node.name, node.thread) = (*names, thread);
        *names += 1;
        let Kind::Flows(flows) = &mut node.kind else { continue };
        let first = if flows.len() == 1 { thread } else { 2 * thread + 1 };
        (first..).zip(flows).for_each(|(thread, flow)| number(flow, thread, names));
    }
}

fn flows(longest: usize, depth: u32) -> BoxedStrategy<Vec<Node>> {
    let simple =
        prop_oneof![2 => Just(Kind::Task), 2 => Just(Kind::Chunk), 1 => Just(Kind::Decider)];
    let kind = match depth.checked_sub(1) {
        Some(depth) => {
            prop_oneof![3 => simple, 2 => vec(flows(3, depth), 1..=2).prop_map(Kind::Flows)].boxed()
        }
        None => simple.boxed(),
    };
    let flow = (1..=longest).prop_flat_map(move |size| {
        let way = move || {
            prop_oneof![
                4 => (0..size).prop_map(Way::To),
                1 => (0..size).prop_map(Way::Stop),
                1 => Just(Way::End),
                1 => Just(Way::Fail),
            ]
        };
        let ways = (option::of(way()), option::of(way()), option::of((way(), any::<bool>())));
        let node = (kind.clone(), prop::bool::weighted(0.3), any::<bool>(), ways);
        let node = node.prop_map(|(kind, rerun, star, (odd, starts_with_o, failed))| Node {
            name: 0,
            thread: 0,
            rerun: rerun && !matches!(kind, Kind::Chunk),
            star,
            odd,
            starts_with_o,
            failed: (failed.filter(|_| !matches!(kind, Kind::Decider)))
                .map(|(way, recovers)| (way, recovers && way != Way::Fail)),
            kind,
        });
        vec(node, size)
    });
    flow.boxed()
}

pub(super) fn operations() -> impl Strategy<Value = Vec<Operation>> {
    let record = || prop_oneof![Just(0), Just(2)];
    let act = prop_oneof![
        5 => Just(Act::Complete),
        2 => Just(Act::Odd),
        3 => record().prop_map(Act::Fail),
        1 => record().prop_map(Act::Stop),
        1 => record().prop_map(Act::Crash),
    ];
    let acts = (vec(act.clone(), 1..12), vec(vec(act, 0..3), THREADS - 1));
    let correct = option::weighted(0.15, prop_oneof![3 => Just('a'), 1 => Just('b')]);
    let from = option::weighted(0.3, 0..30usize);
    let launch = (acts, correct, from).prop_map(|((main, others), correct, from)| {
        let acts = [main].into_iter().chain(others).map(Into::into).collect();
        Operation::Launch(Request { acts, correct, from })
    });
    let operation =
        prop_oneof![24 => launch, 4 => Just(Operation::Edit), 1 => Just(Operation::Abandon)];
    vec(operation, 1..14)
}
