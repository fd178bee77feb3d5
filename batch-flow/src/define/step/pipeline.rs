//! A chunk step's source, processors and target, with the type of its records out of sight.

use std::sync::Arc;

use batch_core::{
    Context, Result, Target,
    connector::{
        Chunk, ChunkSize, Input, Opening, Outcome, Parallelism, Pinned, Replay, Requirements, Sink,
        Staged, TargetState,
    },
    ledger::{Destination, Manifest},
    schema::Field,
    store::{Commit, Landed, Lease, Progress, Slot, Turn},
};

use super::Policy;

/// A chunk that has been read. Calling it does the work that turns the chunk into a `T`.
pub(crate) type Pending<'a, T> = Box<dyn FnOnce() -> Result<T> + Send + 'a>;

/// An open source. Each call reads one chunk, and leaves the rest of the work to another thread.
pub(crate) type Feed<'a, T> =
    Box<dyn FnMut(ChunkSize) -> Result<Option<Pending<'a, T>>> + Send + 'a>;

/// Adds `work` to what is done with each chunk of a feed.
pub(super) fn then<'a, I: 'a, O: 'a>(
    mut feed: Feed<'a, I>,
    work: impl Fn(I) -> Result<O> + Send + Sync + 'a,
) -> Feed<'a, O> {
    let work = Arc::new(work);
    Box::new(move |size| {
        let work = Arc::clone(&work);
        Ok(feed(size)?.map(|pending| Box::new(move || work(pending()?)) as _))
    })
}

/// A source, and the processors that follow it.
pub(super) trait Upstream<T>: Send + Sync {
    fn input_mut(&mut self) -> &mut dyn Input;
    fn input(&self) -> &dyn Input;
    fn has_processors(&self) -> bool {
        true
    }
    fn requirements(&self, cx: &Context, after: Requirements) -> Result<Requirements>;
    fn fields(&self, cx: &Context, pinned: &[Field]) -> Result<Vec<Field>>;
    fn feed<'a>(
        &'a self,
        cx: &'a Context,
        opening: &Opening<'a>,
        policy: &'a Policy,
    ) -> Result<Feed<'a, Chunk<T>>>;
}

/// What the engine asks of a chunk step. Most methods are those of its [`Target`].
pub(crate) trait Pipeline: Send + Sync {
    fn input(&self) -> &dyn Input;
    fn check(&self) -> Vec<batch_core::Error>;
    fn appends(&self) -> bool;
    fn is_atomic(&self) -> bool;
    /// What it asks of its source, and whether it would add rows to a table without a key.
    fn requirements(&self, cx: &Context) -> Result<(Requirements, bool)>;
    /// Pins the source and writes the target's draft in one pass, if both can do that.
    fn pin_into_draft(&self, cx: &Context) -> Result<Option<Pinned>>;
    fn state(&self, cx: &Context) -> Result<TargetState>;
    fn row_count(&self, cx: &Context) -> Result<Option<u64>>;
    fn can_resume(&self, cx: &Context, progress: &Progress) -> Result<bool>;
    fn review(&self, cx: &Context, pinned: &Pinned) -> Result<()>;
    fn parallelism(&self, cx: &Context, manifest: &Manifest) -> Result<Parallelism>;
    fn fence(&self, cx: &Context, lease: &Lease, slot: Slot, seq: u64) -> Result<Option<Commit>>;
    fn replay(&mut self, replay: Replay) -> Result<()>;
    /// Opens the target. Without a lease, it is opened for a dry run.
    fn open<'a>(
        &'a self,
        cx: &Context,
        lease: Option<&Lease>,
        opening: &Opening<'a>,
    ) -> Result<Box<dyn OpenPipeline + 'a>>;
}

/// A pipeline whose target is open.
pub(crate) trait OpenPipeline: Sync {
    fn lanes(&self) -> usize;
    fn is_ready(&self) -> bool;
    fn get_ready(&self, progress: &Progress, turn: &mut dyn Turn) -> Result<Landed>;
    /// Opens the source. Its chunks come out processed, and staged for the target.
    fn read<'s>(
        &'s self,
        cx: &'s Context,
        opening: &Opening<'s>,
        policy: &'s Policy,
    ) -> Result<Feed<'s, Box<dyn Staged + 's>>>;
    fn finish(&self, progress: &Progress, turn: &mut dyn Turn) -> Result<Landed>;
}

pub(super) struct TypedPipeline<T> {
    pub(super) upstream: Box<dyn Upstream<T>>,
    pub(super) target: Box<dyn Target<T>>,
}

impl<T> Pipeline for TypedPipeline<T> {
    fn input(&self) -> &dyn Input {
        self.upstream.input()
    }

    fn check(&self) -> Vec<batch_core::Error> {
        self.target.check()
    }

    fn appends(&self) -> bool {
        self.target.appends()
    }

    fn is_atomic(&self) -> bool {
        self.target.is_atomic()
    }

    fn requirements(&self, cx: &Context) -> Result<(Requirements, bool)> {
        let requirements = self.target.requirements(cx)?;
        let to_table = matches!(requirements.destination, Some(Destination::Table { .. }));
        let keyless = to_table && requirements.key.is_empty() && !requirements.replaces;
        Ok((self.upstream.requirements(cx, requirements)?, keyless))
    }

    fn pin_into_draft(&self, cx: &Context) -> Result<Option<Pinned>> {
        if self.upstream.has_processors() {
            return Ok(None);
        }
        self.target.draft_writer(cx)?.map_or(Ok(None), |it| self.input().pin_into(cx, &*it))
    }

    fn state(&self, cx: &Context) -> Result<TargetState> {
        self.target.state(cx)
    }

    fn row_count(&self, cx: &Context) -> Result<Option<u64>> {
        self.target.row_count(cx)
    }

    fn can_resume(&self, cx: &Context, progress: &Progress) -> Result<bool> {
        self.target.can_resume(cx, progress)
    }

    fn review(&self, cx: &Context, pinned: &Pinned) -> Result<()> {
        self.target.review(cx, pinned, &self.upstream.fields(cx, &pinned.manifest.fields)?)
    }

    fn parallelism(&self, cx: &Context, manifest: &Manifest) -> Result<Parallelism> {
        self.target.parallelism(cx, manifest)
    }

    fn fence(&self, cx: &Context, lease: &Lease, slot: Slot, seq: u64) -> Result<Option<Commit>> {
        self.target.fence(cx, lease, slot, seq)
    }

    fn replay(&mut self, replay: Replay) -> Result<()> {
        self.target.replay(&replay)?;
        self.upstream.input_mut().replay(replay)
    }

    fn open<'a>(
        &'a self,
        cx: &Context,
        lease: Option<&Lease>,
        opening: &Opening<'a>,
    ) -> Result<Box<dyn OpenPipeline + 'a>> {
        let fields = self.upstream.fields(cx, &opening.manifest.fields)?;
        let sink = match lease {
            Some(lease) => self.target.open(cx, lease, opening, &fields)?,
            None => self.target.rehearse(cx, opening, &fields)?.unwrap_or(Box::new(Nowhere)),
        };
        Ok(Box::new(Opened { upstream: &*self.upstream, sink }))
    }
}

struct Opened<'a, T> {
    upstream: &'a dyn Upstream<T>,
    sink: Box<dyn Sink<T> + 'a>,
}

impl<T> OpenPipeline for Opened<'_, T> {
    fn lanes(&self) -> usize {
        self.sink.lanes()
    }

    fn is_ready(&self) -> bool {
        self.sink.is_ready()
    }

    fn get_ready(&self, progress: &Progress, turn: &mut dyn Turn) -> Result<Landed> {
        self.sink.get_ready(progress, turn)
    }

    fn read<'s>(
        &'s self,
        cx: &'s Context,
        opening: &Opening<'s>,
        policy: &'s Policy,
    ) -> Result<Feed<'s, Box<dyn Staged + 's>>> {
        Ok(then(self.upstream.feed(cx, opening, policy)?, |chunk| self.sink.stage(chunk)))
    }

    fn finish(&self, progress: &Progress, turn: &mut dyn Turn) -> Result<Landed> {
        self.sink.finish(progress, turn)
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
