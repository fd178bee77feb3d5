//! A chunk step's source, processors and target, with the type of its records out of sight.

use std::sync::Mutex;

use batch_core::{
    Context, Result, Target,
    connector::{
        Chunk, ChunkSize, Input, Opening, Outcome, Parallelism, Pinned, Preview, Requirements,
        Sink, Staged, TargetState,
    },
    ledger::{Destination, Manifest},
    schema::Field,
    store::{Commit, Landed, Lease, Progress, Slot, Turn},
};

use super::{pace::Pace, runner};
use crate::{Step, launch::Session, run::Turns, step::Policy};

/// More would only keep more chunks in memory, unless processors are slow.
const DEFAULT_THREADS: usize = 2;

/// A chunk that has been read, and is processed when this is called.
pub(super) type Pending<'a, T> = Box<dyn FnOnce() -> Result<Chunk<T>> + Send + 'a>;

/// An open source with its processors.
pub(super) type Feed<'a, T> =
    Box<dyn FnMut(ChunkSize) -> Result<Option<Pending<'a, T>>> + Send + 'a>;

/// A source, and the processors that follow it.
pub(super) trait Supply<T>: Send + Sync {
    fn input(&self) -> &dyn Input;
    fn requirements(&self, cx: &Context, after: Requirements) -> Result<Requirements>;
    fn fields(&self, cx: &Context, pinned: &[Field]) -> Result<Vec<Field>>;
    fn feed<'a>(
        &'a self,
        cx: &'a Context,
        opening: &Opening<'a>,
        policy: &'a Policy,
    ) -> Result<Feed<'a, T>>;
}

pub(crate) trait Pipeline: Send + Sync {
    fn input(&self) -> &dyn Input;
    fn check(&self) -> Vec<batch_core::Error>;
    fn appends(&self) -> bool;
    /// What it asks of its source, and whether it would add rows to a table without a key.
    fn requirements(&self, cx: &Context) -> Result<(Requirements, bool)>;
    fn state(&self, cx: &Context) -> Result<TargetState>;
    fn can_resume(&self, cx: &Context, progress: &Progress) -> Result<bool>;
    fn review(&self, cx: &Context, pinned: &Pinned) -> Result<()>;
    fn spread(&self, cx: &Context, manifest: &Manifest) -> Result<Parallelism>;
    fn fence(&self, cx: &Context, lease: &Lease, slot: Slot, seq: u64) -> Result<Option<Commit>>;
    fn run(&self, run: &Run<'_>) -> Result<()>;
}

/// How much of a chunk step a run does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Portion {
    /// The rest of the input, and then the step's completion.
    Whole,
    /// Only what opening does, such as keeping a snapshot and creating a table.
    Opening,
    /// The rest of one partition.
    Records,
    /// What follows the last record.
    Finish,
}

/// One attempt at a chunk step, or at a portion of it.
pub(crate) struct Run<'a> {
    pub(crate) cx: &'a Context,
    pub(crate) opening: Opening<'a>,
    pub(crate) turns: &'a Turns<'a>,
    pub(crate) portion: Portion,
    pub(crate) pace: Pace,
    pub(crate) threads: usize,
    /// Set in a dry run, which leaves its first rows here.
    pub(crate) preview: Option<&'a Mutex<Preview>>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(
        session: &Session<'_>,
        step: &Step,
        cx: &'a Context,
        portion: Portion,
        opening: Opening<'a>,
        turns: &'a Turns<'a>,
    ) -> Self {
        let pace = Pace::new(session.launch.chunk_size.or(step.chunk_size));
        let is_partition = portion == Portion::Records;
        let threads = if is_partition { 1 } else { session.threads(step, DEFAULT_THREADS) };
        Self { cx, opening, turns, portion, pace, threads, preview: None }
    }
}

pub(super) struct Piped<T> {
    pub(super) supply: Box<dyn Supply<T>>,
    pub(super) target: Box<dyn Target<T>>,
}

impl<T> Pipeline for Piped<T> {
    fn input(&self) -> &dyn Input {
        self.supply.input()
    }

    fn check(&self) -> Vec<batch_core::Error> {
        self.target.check()
    }

    fn appends(&self) -> bool {
        self.target.appends()
    }

    fn requirements(&self, cx: &Context) -> Result<(Requirements, bool)> {
        let requirements = self.target.requirements(cx)?;
        let to_table = matches!(requirements.destination, Some(Destination::Table { .. }));
        let keyless = to_table && requirements.key.is_empty();
        Ok((self.supply.requirements(cx, requirements)?, keyless))
    }

    fn state(&self, cx: &Context) -> Result<TargetState> {
        self.target.state(cx)
    }

    fn can_resume(&self, cx: &Context, progress: &Progress) -> Result<bool> {
        self.target.can_resume(cx, progress)
    }

    fn review(&self, cx: &Context, pinned: &Pinned) -> Result<()> {
        self.target.review(cx, pinned, &self.supply.fields(cx, &pinned.manifest.fields)?)
    }

    fn spread(&self, cx: &Context, manifest: &Manifest) -> Result<Parallelism> {
        self.target.spread(cx, manifest)
    }

    fn fence(&self, cx: &Context, lease: &Lease, slot: Slot, seq: u64) -> Result<Option<Commit>> {
        self.target.fence(cx, lease, slot, seq)
    }

    fn run(&self, run: &Run<'_>) -> Result<()> {
        let Run { cx, opening, turns, .. } = run;
        let sink = turns.retrying(|| {
            let fields = self.supply.fields(cx, &opening.manifest.fields)?;
            if run.preview.is_none() {
                return self.target.open(cx, turns.lease(), opening, &fields);
            }
            Ok(self.target.rehearse(cx, opening, &fields)?.unwrap_or(Box::new(Nowhere)))
        })?;
        let copy = || runner::copy(run, &*self.supply, &*sink);
        let finish = || turns.until_complete(|progress, turn| sink.finish(progress, turn));
        match run.portion {
            Portion::Whole => copy().and_then(|()| finish()),
            Portion::Opening => {
                turns.retrying(|| self.supply.feed(cx, opening, turns.policy()).map(drop))
            }
            Portion::Records => copy(),
            Portion::Finish => finish(),
        }
    }
}

/// Stands in for a target that cannot rehearse.
struct Nowhere;

impl<T> Sink<T> for Nowhere {
    fn stage<'s>(&'s self, chunk: Chunk<T>) -> Result<Box<dyn Staged + 's>>
    where
        T: 's,
    {
        Ok(Box::new(Unwritten(chunk.outcome)))
    }
}

struct Unwritten(Outcome);

impl Staged for Unwritten {
    fn write(&mut self, turn: &mut dyn Turn) -> Result<Landed> {
        turn.record(self.0.clone())
    }
}
