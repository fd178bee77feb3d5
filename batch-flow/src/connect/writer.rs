//! A closure as a target.

use std::ops::Deref;

use batch_core::{
    BoxError, Context, Error, Result, Target,
    connector::{Chunk, Opening, Parallelism, Sink, Staged},
    ledger::Manifest,
    schema::Field,
    store::{Landed, Lease, Turn},
};

use crate::define::from_user;

type Write<T> = dyn Fn(&T, &Delivery<'_>) -> Result<(), BoxError> + Send + Sync;

/// Hands each record to a closure, in order and at least once: for effects that no transaction
/// covers, such as a call to a service.
///
/// A restart repeats the records of the chunk that did not commit, so keep chunks small if that is
/// costly. An [`Error::BadRecord`] rejects the record, and an [`Error::Transient`] tries it again.
/// Once the closure has been called, a restart refuses a changed input.
///
/// ```
/// # use batch_flow::Writer;
/// let mailer = Writer::new(|address: &String, delivery| {
///     println!("to {address}, unless {} was sent before", delivery.idempotency_key());
///     Ok(())
/// });
/// ```
pub struct Writer<T> {
    write: Box<Write<T>>,
    parallelism: Parallelism,
}

impl<T> Writer<T> {
    /// A target that calls `write`.
    pub fn new(
        write: impl Fn(&T, &Delivery<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        let parallelism = Parallelism::InOrder("its writer is not marked in_any_order".into());
        Self { write: Box::new(write), parallelism }
    }

    /// Lets partitions call the closure side by side, in this process and in any that joins.
    #[must_use]
    pub fn in_any_order(self) -> Self {
        Self { parallelism: Parallelism::Processes, ..self }
    }
}

/// What a [`Writer`] knows of the record in hand. It is also the step's [`Context`].
pub struct Delivery<'a> {
    context: &'a Context,
    ordinal: u64,
}

impl Delivery<'_> {
    /// A key that is the same whenever this record is written again, whatever the chunk size, and
    /// different for any other record.
    pub fn idempotency_key(&self) -> String {
        self.context.idempotency_key_of(self.ordinal)
    }
}

impl Deref for Delivery<'_> {
    type Target = Context;

    fn deref(&self) -> &Context {
        self.context
    }
}

impl<T: Send> Target<T> for Writer<T> {
    fn parallelism(&self, _: &Context, _: &Manifest) -> Result<Parallelism> {
        Ok(self.parallelism.clone())
    }

    fn open<'a>(
        &'a self,
        cx: &Context,
        _: &Lease,
        _: &Opening<'a>,
        _: &[Field],
    ) -> Result<Box<dyn Sink<T> + 'a>> {
        Ok(Box::new(OpenWriter { write: &*self.write, context: cx.clone() }))
    }
}

struct OpenWriter<'a, T> {
    write: &'a Write<T>,
    context: Context,
}

impl<T: Send> Sink<T> for OpenWriter<'_, T> {
    fn stage<'s>(&'s self, chunk: Chunk<T>) -> Result<Box<dyn Staged + 's>>
    where
        T: 's,
    {
        Ok(Box::new(StagedCalls { open: self, chunk, done: 0 }))
    }
}

struct StagedCalls<'a, T> {
    open: &'a OpenWriter<'a, T>,
    chunk: Chunk<T>,
    /// How many items are dealt with, so that another try does not repeat them.
    done: usize,
}

impl<T: Send> Staged for StagedCalls<'_, T> {
    fn write(&mut self, turn: &mut dyn Turn) -> Result<Landed> {
        let (OpenWriter { write, context }, Chunk { items, origin, outcome }) =
            (self.open, &mut self.chunk);
        if !items.is_empty() {
            turn.bind_input()?;
        }
        for (index, record) in &items[self.done..] {
            let ordinal = outcome.first + u64::from(*index);
            match write(record, &Delivery { context, ordinal }).map_err(from_user) {
                Ok(()) => {}
                Err(Error::BadRecord(why)) => outcome.reject(&**origin, *index, why.to_string()),
                Err(error) => return Err(crate::define::at_record(error, &**origin, *index)),
            }
            self.done += 1;
        }
        turn.record(outcome.clone())
    }
}
