//! Random flows and random trouble, on the real launcher and on a model that shares no code with it.

mod reference;

use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
};

use batch_core::{
    BatchStatus, Execution, Instance, InstanceKey, Parameters, StoredManifest, Visit,
};
use batch_flow::{
    BoxError, Error, Event, Job, Launch, Launcher, Next, Report, Step, Verified, testing::List,
};
use batch_repository::TestDatabase;
use proptest::{
    collection::vec,
    option,
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
use reference::{Act, Kind, Model, Node, Way};

use crate::support::{memory, story};

#[derive(Debug, Clone)]
enum Operation {
    /// Each node that starts takes the next act. After the last, all complete.
    Launch(Vec<Act>),
    Abandon,
    /// Changes the input of all chunk steps, or changes it back.
    Edit,
}

fn flows() -> impl Strategy<Value = Vec<Node>> {
    (1..=5usize).prop_flat_map(|size| {
        let way = move || {
            prop_oneof![
                4 => (0..size).prop_map(Way::To),
                1 => (0..size).prop_map(Way::Stop),
                1 => Just(Way::End),
                1 => Just(Way::Fail),
            ]
        };
        let kind =
            prop_oneof![2 => Just(Kind::Task), 2 => Just(Kind::Chunk), 1 => Just(Kind::Decider)];
        let ways = (option::of(way()), option::of(way()), option::of((way(), any::<bool>())));
        let node = (kind, prop::bool::weighted(0.4), any::<bool>(), ways);
        let node = node.prop_map(|(kind, rerun, star, (odd, starts_with_o, failed))| Node {
            kind,
            rerun: rerun && kind != Kind::Chunk,
            star,
            odd,
            starts_with_o,
            failed: (failed.filter(|_| kind != Kind::Decider))
                .map(|(way, recovers)| (way, recovers && way != Way::Fail)),
        });
        vec(node, size)
    })
}

fn operations() -> impl Strategy<Value = Vec<Operation>> {
    let from = || prop_oneof![Just(0), Just(2)];
    let act = prop_oneof![
        4 => Just(Act::Complete),
        2 => Just(Act::Odd),
        3 => from().prop_map(Act::Fail),
        1 => from().prop_map(Act::Stop),
        2 => from().prop_map(Act::Crash),
    ];
    let operation = prop_oneof![
        16 => vec(act, 1..8).prop_map(Operation::Launch),
        3 => Just(Operation::Edit),
        1 => Just(Operation::Abandon),
    ];
    vec(operation, 1..10)
}

/// What the real job's steps read, write and are told.
#[derive(Clone, Default)]
struct World {
    acts: Arc<Mutex<VecDeque<Act>>>,
    current: Arc<Mutex<Option<Act>>>,
    input: List<(u64, bool)>,
    output: List<(u64, bool)>,
}

impl World {
    fn trouble(&self, record: u64) -> Result<(), BoxError> {
        match *self.current.lock().unwrap() {
            Some(Act::Fail(from)) if record >= from => Err("as scripted".into()),
            Some(Act::Stop(from)) if record >= from => Err(Error::Stopped.into()),
            // A run that is fenced records nothing more, just like one that has died.
            Some(Act::Crash(from)) if record >= from => Err(Error::Fenced.into()),
            _ => Ok(()),
        }
    }

    fn step(&self, name: String, node: &Node) -> Step {
        let (world, hook) = (self.clone(), self.clone());
        let step = match node.kind {
            Kind::Task => Step::run(name, move |_| world.trouble(u64::MAX)),
            Kind::Decider => {
                Step::decider(name, ["EVEN"], move |_, _| world.trouble(u64::MAX).map(|()| "EVEN"))
            }
            Kind::Chunk => (Step::chunk(name).read(Verified(self.input.clone())))
                .process(move |record| world.trouble(record.0).map(|()| Some(record)))
                .write(self.output.clone())
                .chunk_size(2),
        };
        let step = step.after(["ODD"], move |_, step| {
            let odd = *hook.current.lock().unwrap() == Some(Act::Odd);
            Ok((odd && step.status == BatchStatus::Completed).then_some("ODD"))
        });
        if node.rerun { step.rerun() } else { step }
    }

    /// The job, with its steps and transitions declared in an order drawn from `seed`.
    fn job(&self, name: &str, nodes: &[Node], seed: u64) -> Job {
        let next = |way| match way {
            Way::To(node) => Next::To(format!("{node}")),
            Way::Stop(node) => Next::StopAndRestart(format!("{node}")),
            Way::End => Next::End(None),
            Way::Fail => Next::Fail(None),
        };
        let mut transitions = Vec::new();
        for (at, node) in nodes.iter().enumerate() {
            let onward = if at + 1 < nodes.len() { Way::To(at + 1) } else { Way::End };
            transitions.push((at, node.star.then_some("*"), onward, false));
            transitions.extend(node.odd.map(|way| (at, Some("ODD"), way, false)));
            transitions.extend(node.starts_with_o.map(|way| (at, Some("O*"), way, false)));
            transitions
                .extend(node.failed.map(|(way, recovers)| (at, Some("FAILED"), way, recovers)));
        }
        let mut steps: Vec<_> = nodes.iter().enumerate().collect();
        let mut random = fastrand::Rng::with_seed(seed);
        random.shuffle(&mut steps);
        random.shuffle(&mut transitions);

        let world = self.clone();
        let mut job = Job::builder(name).listener(move |event: &Event<'_>| {
            if let Event::StepStarted { .. } = event {
                *world.current.lock().unwrap() = world.acts.lock().unwrap().pop_front();
            }
        });
        for (at, node) in steps {
            let step = self.step(format!("{at}"), node);
            job = if at == 0 { job.start(step) } else { job.step(step) };
        }
        for (at, pattern, way, recovers) in transitions {
            let from = job.from(format!("{at}"));
            let on = if let Some(pattern) = pattern { from.on(pattern) } else { from.otherwise() };
            job = if recovers { on.recovers() } else { on }.then(next(way));
        }
        job.build().unwrap()
    }
}

#[derive(Debug, Default, PartialEq)]
struct Stored {
    instance: Option<Instance>,
    executions: Vec<Execution>,
    visits: Vec<Visit>,
    manifests: Vec<StoredManifest>,
}

fn stored(launcher: &Launcher, job: &Job) -> Stored {
    let history = launcher.repository();
    let key = InstanceKey::of(job.name(), &Parameters::default());
    let Some(instance) = history.latest(&key).unwrap() else { return Stored::default() };
    Stored {
        executions: history.executions(instance.id).unwrap(),
        visits: history.visits(instance.id).unwrap(),
        manifests: history.manifests(instance.id).unwrap(),
        instance: Some(instance),
    }
}

/// The rules that can be read off the history, without the model.
fn check_rules(nodes: &[Node], before: &Stored, after: &Stored, refused: bool) {
    let completed = after.executions.iter().filter(|own| own.status == BatchStatus::Completed);
    assert!(completed.count() <= 1, "an instance completes at most once");
    assert!(
        after.instance.iter().all(|own| own.revision == 1),
        "an instance completes at most once"
    );
    if refused {
        // All that a refused launch may do is to close a lost execution.
        let was_lost = before.instance.as_ref().is_some_and(|own| own.status.is_open());
        let work = |stored: &Stored| {
            let visits = stored.visits.iter().map(|own| (own.on_route, own.partitions.clone()));
            (stored.executions.len(), visits.collect::<Vec<_>>(), stored.manifests.clone())
        };
        assert_eq!(work(before), work(after), "a refusal changes no state");
        assert!(was_lost || before == after, "a refusal changes no state");
    }
    if after.instance.as_ref().is_some_and(|own| own.status == BatchStatus::Completed) {
        for visit in after.visits.iter().filter(|own| own.on_route) {
            let recovers =
                nodes[visit.name.parse::<usize>().unwrap()].failed.is_some_and(|own| own.1);
            let fine = visit.status == BatchStatus::Completed || recovers;
            assert!(fine, "a failure never ends COMPLETED without `recovers`");
        }
    }
}

fn agrees_with_the_model(launcher: impl Fn() -> Launcher, cases: u32) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Config::default()
    };
    let number = AtomicU32::new(0);
    let inputs = (flows(), operations(), any::<u32>());
    let result = TestRunner::new(config).run(&inputs, |(nodes, operations, seed)| {
        let launcher = &launcher();
        let (world, mut model) = (World::default(), Model::new(&nodes));
        world.input.edit(|input| input.extend((0..4).map(|record| (record, false))));
        let name = format!("job-{}", number.fetch_add(1, Ordering::Relaxed));
        for (operation, seed) in operations.into_iter().zip(u64::from(seed)..) {
            let job = world.job(&name, &nodes, seed);
            let before = stored(launcher, &job);
            match operation {
                Operation::Launch(acts) => {
                    *world.acts.lock().unwrap() = acts.clone().into();
                    let launched = launcher.launch(&job, &Launch::default());
                    let refused = launched.as_ref().is_err_and(|error| error.report().is_none());
                    check_rules(&nodes, &before, &stored(launcher, &job), refused);
                    if let Ok(report) = &launched {
                        let stored = Report::attempts(&**launcher.repository(), report.instance);
                        assert_eq!(stored.unwrap().last(), Some(report), "what the history says");
                    }
                    assert_eq!(story(&launched), model.launch(acts), "the steps that run");
                    assert_eq!(world.output.items(), model.written, "the records that are written");
                }
                Operation::Abandon => {
                    let Some(Instance { id, .. }) = before.instance else { continue };
                    let abandoned = launcher.abandon(id, "why not", Some(&job), &Launch::default());
                    assert_eq!(abandoned.is_ok(), model.abandon());
                }
                Operation::Edit => {
                    world.input.edit(|input| input.iter_mut().for_each(|own| own.1 = !own.1));
                    model.edited = !model.edited;
                }
            }
        }
        Ok(())
    });
    result.unwrap_or_else(|error| panic!("{error}"));
}

#[test]
fn the_launcher_agrees_with_the_model_in_memory() {
    agrees_with_the_model(memory, 2000);
}

#[test]
fn the_launcher_agrees_with_the_model_on_databases() {
    TestDatabase::each(|own| {
        let launcher = Launcher::new(own.database().repository());
        agrees_with_the_model(|| launcher.clone(), 30);
    });
}
