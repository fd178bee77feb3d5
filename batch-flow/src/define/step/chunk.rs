//! Putting a chunk step together.

use std::sync::Arc;

use batch_core::{
    BoxError, Context, Error, Processor, Result, Source, Target,
    connector::{Chunk, ChunkSize, Input, Opening, Requirements},
    ledger::Fate,
    schema::Field,
    store::MemoryLimit,
};

use super::{
    Policy, Step, Work, at_record, from_user,
    pipeline::{Feed, TypedPipeline, Upstream, then},
};

/// A chunk step that has no source yet.
#[must_use]
pub struct Reading {
    pub(super) name: String,
}

impl Reading {
    /// Takes its records from a source.
    pub fn read<S: Source + 'static>(self, source: S) -> Records<S::Item> {
        let source: Box<dyn Source<Item = S::Item>> = Box::new(source);
        Records { name: self.name, upstream: Box::new(source) }
    }
}

/// A chunk step that has records of type `T`, and no target yet.
#[must_use]
pub struct Records<T> {
    name: String,
    upstream: Box<dyn Upstream<T>>,
}

impl<T: Send + 'static> Records<T> {
    /// Changes each record, or filters it out by giving `None`. Chunks are processed on several
    /// threads, and the records of a chunk that did not commit are processed again.
    ///
    /// An [`Error::BadRecord`], or an error that
    /// [`Step::reject_on`] names, rejects the record. Any other fails the step.
    pub fn process<O: Send + 'static>(
        self,
        process: impl Fn(T) -> Result<Option<O>, BoxError> + Send + Sync + 'static,
    ) -> Records<O> {
        self.process_with(move |_, record| process(record))
    }

    /// Like `process`, for a closure that needs parameters or the values of earlier steps.
    pub fn process_with<O: Send + 'static>(
        self,
        process: impl Fn(&Context, T) -> Result<Option<O>, BoxError> + Send + Sync + 'static,
    ) -> Records<O> {
        Records { name: self.name, upstream: Box::new(Mapped { before: self.upstream, process }) }
    }

    /// Passes whole chunks through a [`Processor`].
    pub fn transform<P: Processor<T> + 'static>(self, processor: P) -> Records<P::Output> {
        let upstream = Transformed { before: self.upstream, processor: Box::new(processor) };
        Records { name: self.name, upstream: Box::new(upstream) }
    }

    /// Writes the records to a target.
    pub fn write(self, target: impl Target<T> + 'static) -> Step {
        self.write_boxed(Box::new(target))
    }

    /// Like `write`, for a target that is chosen at run time.
    pub fn write_boxed(self, target: Box<dyn Target<T>>) -> Step {
        let pipeline = TypedPipeline { upstream: self.upstream, target };
        Step::new(self.name, Work::Chunk(Arc::new(pipeline)))
    }
}

impl<T: Send + 'static> Upstream<T> for Box<dyn Source<Item = T>> {
    fn input(&self) -> &dyn Input {
        &**self
    }

    fn input_mut(&mut self) -> &mut dyn Input {
        &mut **self
    }

    fn has_processors(&self) -> bool {
        false
    }

    fn requirements(&self, _: &Context, after: Requirements) -> Result<Requirements> {
        Ok(after)
    }

    fn fields(&self, _: &Context, pinned: &[Field]) -> Result<Vec<Field>> {
        Ok(pinned.to_vec())
    }

    fn feed<'a>(
        &'a self,
        cx: &'a Context,
        opening: &Opening<'a>,
        _: &'a Policy,
    ) -> Result<Feed<'a, Chunk<T>>> {
        let mut reader = self.open(cx, opening)?;
        let mut left = opening.progress.left().unwrap_or(u64::MAX);
        Ok(Box::new(move |size| {
            let records = size.records.min(usize::try_from(left).unwrap_or(usize::MAX));
            let chunk = if left > 0 { reader.read(ChunkSize { records, ..size })? } else { None };
            let Some(mut chunk) = chunk else { return Ok(None) };
            // A source that gives more than it was asked for would not give a smaller chunk either.
            if chunk.outcome.fates.len() <= records {
                chunk.outcome.memory_limit = MemoryLimit::for_records(chunk.outcome.fates.len());
            }
            left = (left.checked_sub(chunk.outcome.fates.len() as u64)).ok_or_else(|| {
                Error::failed("the source gave more records than it was asked for")
            })?;
            Ok(Some(Box::new(|| Ok(chunk)) as _))
        }))
    }
}

struct Transformed<I, O> {
    before: Box<dyn Upstream<I>>,
    processor: Box<dyn Processor<I, Output = O>>,
}

impl<I: 'static, O: Send + 'static> Upstream<O> for Transformed<I, O> {
    fn input(&self) -> &dyn Input {
        self.before.input()
    }

    fn input_mut(&mut self) -> &mut dyn Input {
        self.before.input_mut()
    }

    fn requirements(&self, cx: &Context, after: Requirements) -> Result<Requirements> {
        self.before.requirements(cx, self.processor.requirements(cx, after)?)
    }

    fn fields(&self, cx: &Context, pinned: &[Field]) -> Result<Vec<Field>> {
        self.processor.fields(cx, self.before.fields(cx, pinned)?)
    }

    fn feed<'a>(
        &'a self,
        cx: &'a Context,
        opening: &Opening<'a>,
        policy: &'a Policy,
    ) -> Result<Feed<'a, Chunk<O>>> {
        let fields = self.before.fields(cx, &opening.manifest.fields)?;
        Ok(then(self.before.feed(cx, opening, policy)?, self.processor.open(cx, &fields)?))
    }
}

struct Mapped<I, F> {
    before: Box<dyn Upstream<I>>,
    process: F,
}

impl<I: 'static, O: 'static, F> Upstream<O> for Mapped<I, F>
where
    F: Fn(&Context, I) -> Result<Option<O>, BoxError> + Send + Sync,
{
    fn input(&self) -> &dyn Input {
        self.before.input()
    }

    fn input_mut(&mut self) -> &mut dyn Input {
        self.before.input_mut()
    }

    fn requirements(&self, cx: &Context, after: Requirements) -> Result<Requirements> {
        self.before.requirements(cx, after.key_only())
    }

    fn fields(&self, cx: &Context, pinned: &[Field]) -> Result<Vec<Field>> {
        self.before.fields(cx, pinned)
    }

    fn feed<'a>(
        &'a self,
        cx: &'a Context,
        opening: &Opening<'a>,
        policy: &'a Policy,
    ) -> Result<Feed<'a, Chunk<O>>> {
        let each = move |Chunk { items, origin, mut outcome }: Chunk<I>| {
            let mut kept = Vec::with_capacity(items.len());
            for (index, record) in items {
                match (self.process)(cx, record).map_err(from_user) {
                    Ok(Some(record)) => kept.push((index, record)),
                    Ok(None) => outcome.mark(index, Fate::Filtered),
                    Err(error) if policy.rejects(&error) => {
                        outcome.reject(&*origin, index, error.to_string());
                    }
                    Err(error) => return Err(at_record(error, &*origin, index)),
                }
            }
            Ok(Chunk { items: kept, origin, outcome })
        };
        Ok(then(self.before.feed(cx, opening, policy)?, each))
    }
}
