//! Where records go.
//!
//! A chunk step calls its target in this order: `requirements`, then the source's pin, `review`,
//! `fence` and `open`, then the sink's `stage` for each chunk, and `finish`.

use std::{
    any::Any,
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use crate::{
    Result,
    connector::{
        Chunk, Context, Opening, Outcome, Parallelism, Pinned, Replay, Requirements, TargetState,
    },
    ledger::Manifest,
    schema::Field,
    store::{Commit, Landed, Lease, Progress, Slot, Turn},
};

/// A destination for records, which writes each chunk together with its commit.
pub trait Target<T>: Send + Sync {
    /// The errors in the target's options, whatever its input and database. A job with any does not
    /// build.
    fn check(&self) -> Vec<crate::Error> {
        Vec::new()
    }

    /// What the target asks of the records. This must change nothing. The target can pass what it
    /// has looked up to its later methods with [`Context::set_prepared`].
    fn requirements(&self, _cx: &Context) -> Result<Requirements> {
        Ok(Requirements::default())
    }

    /// What a source can use to write this target's whole output during its pin, if the output stays
    /// unseen until it is published. Only a source that knows the value's type can use it, and
    /// [`Self::open`] finds the output among that source's findings.
    fn draft_writer(&self, _cx: &Context) -> Result<Option<Box<dyn Any>>> {
        Ok(None)
    }

    /// Whether the target is known, without asking its database, to add rows without a key. Writing
    /// an input twice would double them, so a job in which a restart could do that does not build.
    fn appends(&self) -> bool {
        false
    }

    /// Whether the whole step is one transaction. The sink then has one lane, and returns
    /// [`Landed::Pending`] for each write but the one that completes the step. It rolls back when it is
    /// dropped, and after a transient error the runner opens it again and starts over.
    fn is_atomic(&self) -> bool {
        false
    }

    /// Adapts this target to a replay, whose records are only a few of the input's. A target that
    /// takes its input for the whole set must stop doing so, or refuse.
    fn replay(&mut self, _replay: &Replay) -> Result<()> {
        Ok(())
    }

    /// Whether the rows that were committed to the target can still be there.
    fn state(&self, _cx: &Context) -> Result<TargetState> {
        Ok(TargetState::Intact)
    }

    /// How many rows the target's table has, if the target is a table. Counting may read them all.
    fn row_count(&self, _cx: &Context) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Whether a restart can go on from `progress`. A target that has lost its unpublished output
    /// says no. The step then starts over in a new visit, with a new pin, counts and rejects.
    fn can_resume(&self, _cx: &Context, _progress: &Progress) -> Result<bool> {
        Ok(true)
    }

    /// Checks a fresh pin, whose records will arrive with `fields`, before anything is stored. This
    /// must change nothing. It is where a field with no column, or a correction's orphans, are
    /// refused.
    fn review(&self, _cx: &Context, _pinned: &Pinned, _fields: &[Field]) -> Result<()> {
        Ok(())
    }

    /// Whether the target can take partitions of this input side by side. If it can, and keeps
    /// commits of its own, it must fence by [`Lease::rank`] and keep the count for
    /// [`Commit::max_rejects`].
    fn parallelism(&self, _cx: &Context, _manifest: &Manifest) -> Result<Parallelism> {
        Ok(Parallelism::InOrder("its target takes records only in order".into()))
    }

    /// Shuts out all terms before `lease`'s, waits for any commit in flight, and returns the slot's
    /// commit after `seq`, if there is one. Only a target that keeps commits of its own needs this. It must fail if the
    /// target has fewer commits than `seq`, which is the repository's count.
    ///
    /// It is called once more when the step has completed. The repository has the commits up to
    /// `seq`, so the target should erase its copies of them, which may hold values of records.
    fn fence(
        &self,
        _cx: &Context,
        _lease: &Lease,
        _slot: Slot,
        _seq: u64,
    ) -> Result<Option<Commit>> {
        Ok(None)
    }

    /// Opens the target for records with `fields`, and creates its table or file if it must.
    fn open<'a>(
        &'a self,
        cx: &Context,
        lease: &Lease,
        opening: &Opening<'a>,
        fields: &[Field],
    ) -> Result<Box<dyn Sink<T> + 'a>>;

    /// Like `open`, for a dry run: the sink gives [`Turn::record`] the outcomes that a real one
    /// would seal, and changes nothing. Without one, every record counts as inserted.
    fn rehearse<'a>(
        &'a self,
        _cx: &Context,
        _opening: &Opening<'a>,
        _fields: &[Field],
    ) -> Result<Option<Box<dyn Sink<T> + 'a>>> {
        Ok(None)
    }
}

/// What the targets of one launch have prepared, by step and by the target's own id.
#[derive(Default)]
struct Prepared(Mutex<HashMap<(String, String), Box<dyn Any + Send>>>);

impl Context {
    /// Keeps what a target has prepared for the rest of this step, in this launch and process. The
    /// `id` tells the targets of one step apart.
    pub fn set_prepared(&self, id: &str, value: impl Any + Send) -> Result<()> {
        let all = self.cache.get_or_make(|| Ok(Prepared::default()))?;
        let mut all = all.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.insert((self.step.clone(), id.to_owned()), Box::new(value));
        Ok(())
    }

    /// What this step last gave to [`Self::set_prepared`] with `id`. A process that only helps with
    /// partitions may open a target that it has not prepared.
    pub fn prepared<T: Any + Clone>(&self, id: &str) -> Option<T> {
        let all = self.cache.get_or_make(|| Ok(Prepared::default())).ok()?;
        let all = all.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.get(&(self.step.clone(), id.to_owned()))?.downcast_ref().cloned()
    }
}

/// An open target.
pub trait Sink<T>: Send + Sync {
    /// How many transactions the sink can have open at once. Of three or more, one is always left
    /// to chunks that have been written and are committing.
    fn lanes(&self) -> usize {
        1
    }

    /// Whether the sink can take chunks. Until it can, the runner calls [`Self::get_ready`].
    fn is_ready(&self) -> bool {
        true
    }

    /// Runs one transaction of the work that comes before the first chunk, such as making room.
    fn get_ready(&self, _progress: &Progress, turn: &mut dyn Turn) -> Result<Landed> {
        turn.record(Outcome::default())
    }

    /// Converts a chunk, ahead of its write and on another thread. Writes nothing.
    fn stage<'s>(&'s self, chunk: Chunk<T>) -> Result<Box<dyn Staged + 's>>
    where
        T: 's;

    /// Runs one transaction of the work that follows the last chunk, such as deleting or
    /// publishing. The owner calls this once all partitions are done, until an outcome has a
    /// completion. `progress` is that of the last partition, with the counts of all partitions.
    fn finish(&self, _progress: &Progress, turn: &mut dyn Turn) -> Result<Landed> {
        turn.record(Outcome::finished())
    }
}

/// A chunk that is ready to write.
pub trait Staged: Send {
    /// Writes the data, seals the outcome and commits both, or else nothing.
    ///
    /// After a transient error or [`Error::RolledBack`](crate::Error::RolledBack), the runner finds
    /// out whether the commit was stored. If it was not, the runner calls this again.
    fn write(&mut self, turn: &mut dyn Turn) -> Result<Landed>;

    /// The chunk's first records, as they would be stored.
    fn preview(&self, _records: usize) -> Preview {
        Preview::default()
    }
}

/// The first few records of a dry run, as they would be stored.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
pub struct Preview {
    /// The columns' names.
    pub columns: Vec<String>,
    /// The values, as text.
    pub rows: Vec<Vec<Option<String>>>,
}
