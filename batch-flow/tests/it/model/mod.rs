//! Random flows and random trouble, on the real launcher and on a model that shares no code with it.

mod cases;
mod reference;

use std::{
    collections::{HashMap, VecDeque},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
};

use batch_core::{
    BatchStatus, InstanceKey, JobExecution, JobInstance, JobParameters, Visit,
    ledger::StoredManifest,
};
use batch_flow::{
    BoxError, Context, Error, Event, Flow, Job, Launch, LaunchError, Launcher, Next, Report, Step,
    Verified, testing::List,
};
use batch_repository::TestDatabase;
use cases::{Operation, jobs, operations};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
use reference::{Act, Kind, Model, Node, Way, Written};

use crate::support::{Launched, memory, story};

/// The nodes of a flow and of those within it, in order of name.
fn all(nodes: &[Node]) -> Vec<&Node> {
    let with_inner =
        |node| [node].into_iter().chain(Node::flows(node).iter().flat_map(|own| all(own)));
    nodes.iter().flat_map(with_inner).collect()
}

/// What the real job's steps read, write and are told.
#[derive(Clone, Default)]
struct World {
    /// What is left to do on each thread.
    acts: Arc<Mutex<Vec<VecDeque<Act>>>>,
    /// The act that each step took when it last started.
    current: Arc<Mutex<HashMap<String, Option<Act>>>>,
    input: List<(u64, bool)>,
    output: List<Written>,
}

impl World {
    fn act(&self, cx: &Context) -> Option<Act> {
        self.current.lock().unwrap()[&cx.step]
    }

    fn trouble(&self, cx: &Context, record: u64) -> Result<(), BoxError> {
        match self.act(cx) {
            Some(Act::Fail(from)) if record >= from => Err("as scripted".into()),
            Some(Act::Stop(from)) if record >= from => Err(Error::Stopped.into()),
            // A run that is fenced records nothing more, just like one that has died.
            Some(Act::Crash(from)) if record >= from => Err(Error::Fenced.into()),
            _ => Ok(()),
        }
    }

    fn step(&self, node: &Node, random: &mut fastrand::Rng) -> Step {
        let (world, hook) = (self.clone(), self.clone());
        let (thread, number, name) = (node.thread, node.name, node.name.to_string());
        let step = match &node.kind {
            Kind::Task => Step::run(name, move |task| world.trouble(task, u64::MAX)),
            Kind::Decider => Step::decider(name, ["EVEN"], move |cx, _| {
                world.trouble(cx, u64::MAX).map(|()| "EVEN")
            }),
            Kind::Chunk => (Step::chunk(name).read(Verified(self.input.clone())))
                .process_with(move |cx, (record, edited)| {
                    world.trouble(cx, record).map(|()| Some((thread, number, record, edited)))
                })
                .write(self.output.clone())
                .chunk_size(2),
            Kind::Flows(flows) => {
                Step::parallel(name, flows.iter().map(|own| self.declare(Flow::new(), own, random)))
            }
        };
        let step = step.after(["ODD"], move |cx, step| {
            let odd = hook.act(cx) == Some(Act::Odd);
            Ok((odd && step.status == BatchStatus::Completed).then_some("ODD"))
        });
        if node.rerun { step.rerun() } else { step }
    }

    /// Adds steps and transitions to a flow, in a random order.
    fn declare<H>(&self, mut flow: Flow<H>, nodes: &[Node], random: &mut fastrand::Rng) -> Flow<H> {
        let name = |at: usize| nodes[at].name.to_string();
        let next = |way| match way {
            Way::To(node) => Next::To(name(node)),
            Way::Stop(node) => Next::StopAndRestart(name(node)),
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
        random.shuffle(&mut steps);
        random.shuffle(&mut transitions);
        for (at, node) in steps {
            let step = self.step(node, random);
            flow = if at == 0 { flow.start(step) } else { flow.step(step) };
        }
        for (at, pattern, way, recovers) in transitions {
            let from = flow.from(name(at));
            let on = if let Some(pattern) = pattern { from.on(pattern) } else { from.otherwise() };
            flow = if recovers { on.recovers() } else { on }.then(next(way));
        }
        flow
    }

    fn job(&self, name: &str, nodes: &[Node], seed: u64) -> Job {
        let threads: Vec<_> = all(nodes).iter().map(|node| node.thread).collect();
        let world = self.clone();
        let job = Job::builder(name).listener(move |event: &Event<'_>| {
            if let Event::StepStarted { step, .. } = event {
                let thread = threads[step.parse::<usize>().unwrap()];
                let act = world.acts.lock().unwrap()[thread].pop_front();
                world.current.lock().unwrap().insert(step.to_string(), act);
            }
        });
        self.declare(job, nodes, &mut fastrand::Rng::with_seed(seed)).build().unwrap()
    }

    /// What has been written, thread by thread.
    fn written(&self) -> Vec<Written> {
        let mut written = self.output.items();
        written.sort_by_key(|(thread, ..)| *thread);
        written
    }
}

/// The story of a launch with its steps thread by thread, since threads run in any order.
fn story_by_thread(nodes: &[&Node], mut launched: Launched) -> String {
    let report = match &mut launched {
        Ok(report) => Some(report),
        Err(LaunchError::Ended(report)) => Some(&mut **report),
        Err(_) => None,
    };
    if let Some(Report { steps, .. }) = report {
        steps.sort_by_key(|step| nodes[step.name.parse::<usize>().unwrap()].thread);
    }
    story(&launched)
}

#[derive(Debug, Default, PartialEq)]
struct Stored {
    instance: Option<JobInstance>,
    executions: Vec<JobExecution>,
    visits: Vec<Visit>,
    manifests: Vec<StoredManifest>,
}

fn stored(launcher: &Launcher, job: &Job) -> Stored {
    let history = launcher.repository();
    let key = InstanceKey::of(job.name(), &JobParameters::default());
    let Some(instance) = history.latest(&key).unwrap() else { return Stored::default() };
    Stored {
        executions: history.executions(instance.id).unwrap(),
        visits: history.visits(instance.id).unwrap(),
        manifests: history.manifests(instance.id).unwrap(),
        instance: Some(instance),
    }
}

/// The rules that can be read off the history, without the model.
fn check_rules(nodes: &[&Node], before: &Stored, after: &Stored, refused: bool) {
    let completed = after.executions.iter().filter(|own| own.status == BatchStatus::Completed);
    assert!(completed.count() <= 1, "an instance completes at most once");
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
            // A failure within a flow may also be settled by the step that holds the flow.
            let holder = |visit: &&Visit| {
                after.visits.iter().find(|own| visit.place.branch.parent() == Some(own.id))
            };
            if std::iter::successors(holder(&visit), holder)
                .any(|own| own.status != BatchStatus::Completed)
            {
                continue;
            }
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
        max_shrink_time: 10_000,
        ..Config::default()
    };
    let number = AtomicU32::new(0);
    let inputs = (jobs(), operations(), any::<u32>());
    let result = TestRunner::new(config).run(&inputs, |(nodes, operations, seed)| {
        let (launcher, by_name) = (&launcher(), all(&nodes));
        let (world, mut model) = (World::default(), Model::new(&nodes));
        world.input.edit(|input| input.extend((0..4).map(|record| (record, false))));
        let name = format!("job-{}", number.fetch_add(1, Ordering::Relaxed));
        for (operation, seed) in operations.into_iter().zip(u64::from(seed)..) {
            let job = world.job(&name, &nodes, seed);
            let before = stored(launcher, &job);
            match operation {
                Operation::Launch(mut request) => {
                    request.from = request.from.map(|name| name % by_name.len());
                    world.acts.lock().unwrap().clone_from(&request.acts);
                    let correct = request.correct.map(String::from);
                    let from = request.from.map(|name| name.to_string());
                    let launched =
                        launcher.launch(&job, &Launch { correct, from, ..Launch::default() });
                    let after = stored(launcher, &job);
                    let refused = launched.as_ref().is_err_and(|error| error.report().is_none());
                    check_rules(&by_name, &before, &after, refused);
                    if let Ok(report) = &launched {
                        let stored = Report::attempts(&**launcher.repository(), report.instance);
                        assert_eq!(stored.unwrap().last(), Some(report), "what the history says");
                    }
                    assert_eq!(
                        story_by_thread(&by_name, launched),
                        model.launch(request),
                        "the steps that run"
                    );
                    assert_eq!(world.written(), model.written, "the records that are written");
                    assert_eq!(after.instance.map_or(0, |own| own.revision), model.revision);
                }
                Operation::Abandon => {
                    let Some(JobInstance { id, .. }) = before.instance else { continue };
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
    agrees_with_the_model(memory, 600);
}

#[test]
fn the_launcher_agrees_with_the_model_on_databases() {
    TestDatabase::each(|own| {
        let launcher = Launcher::new(own.database().repository());
        agrees_with_the_model(|| launcher.clone(), 15);
    });
}
