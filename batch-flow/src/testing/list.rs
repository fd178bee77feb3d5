//! Records in memory, as a source and as a target.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use batch_core::{
    BoxError, Context, Error, RepositoryId, Result, Target, Term,
    connector::{Chunk, Opening, Parallelism, Sink, Staged},
    ledger::Manifest,
    schema::Field,
    store::{Commit, Landed, Lease, PartitionTerm, Slot, Turn},
};
use serde::Serialize;

use crate::{Items, Sequence, lock};

/// A list that its clones share. It is a [`Sequence`], and a [`Target`] that takes each record
/// exactly once, as a table in another database does.
pub struct List<T>(Arc<Mutex<Stored<T>>>);

struct Stored<T> {
    items: Vec<T>,
    parallelism: Parallelism,
    marks: HashMap<(RepositoryId, Slot), Mark>,
}

/// The only term and partition term that may write for a slot, and its last commit.
type Mark = ((Term, PartitionTerm), Option<Commit>);

impl<T> List<T> {
    /// A list of these items.
    pub fn of(items: impl IntoIterator<Item = T>) -> Self {
        let items = items.into_iter().collect();
        let parallelism = Parallelism::InOrder("its list keeps the order of its records".into());
        Self(Arc::new(Mutex::new(Stored { items, parallelism, marks: HashMap::new() })))
    }

    /// An empty list that takes partitions side by side.
    pub fn in_any_order() -> Self {
        let list = Self::default();
        lock(&list.0).parallelism = Parallelism::Processes;
        list
    }

    /// The items that the list holds now.
    pub fn items(&self) -> Vec<T>
    where
        T: Clone,
    {
        lock(&self.0).items.clone()
    }

    /// Changes the list's items.
    pub fn edit(&self, edit: impl FnOnce(&mut Vec<T>)) {
        edit(&mut lock(&self.0).items);
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self::of([])
    }
}

impl<T> Clone for List<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: Clone + Serialize + Send> Sequence for List<T> {
    type Item = T;

    fn name(&self, _: &Context) -> Result<String, BoxError> {
        Ok("the list".to_owned())
    }

    fn open(&self, _: &Context, skip: usize) -> Result<Items<'_, T>, BoxError> {
        Ok(Box::new((skip..).map_while(|at| lock(&self.0).items.get(at).cloned().map(Ok))))
    }
}

impl<T: Clone + Send> Target<T> for List<T> {
    fn parallelism(&self, _: &Context, _: &Manifest) -> Result<Parallelism> {
        Ok(lock(&self.0).parallelism.clone())
    }

    fn fence(&self, _: &Context, lease: &Lease, slot: Slot, _: u64) -> Result<Option<Commit>> {
        let mut stored = lock(&self.0);
        let (rank, last) =
            stored.marks.entry((lease.repository, slot)).or_insert((lease.rank(), None));
        *rank = lease.rank().max(*rank);
        Ok(last.clone())
    }

    fn open<'a>(
        &'a self,
        _: &Context,
        _: &Lease,
        _: &Opening<'a>,
        _: &[Field],
    ) -> Result<Box<dyn Sink<T> + 'a>> {
        Ok(Box::new(Appender(self)))
    }
}

struct Appender<'a, T>(&'a List<T>);

impl<T: Clone + Send> Sink<T> for Appender<'_, T> {
    fn stage<'s>(&'s self, chunk: Chunk<T>) -> Result<Box<dyn Staged + 's>>
    where
        T: 's,
    {
        Ok(Box::new(Addition(self.0, chunk)))
    }
}

struct Addition<'a, T>(&'a List<T>, Chunk<T>);

impl<T: Clone + Send> Staged for Addition<'_, T> {
    fn write(&mut self, turn: &mut dyn Turn) -> Result<Landed> {
        let Self(List(stored), chunk) = self;
        let commit = turn.seal(chunk.outcome.clone())?;
        let mut stored = lock(stored);
        let (repository, slot) = (commit.lease.repository, commit.progress.slot);
        let of_visit = stored
            .marks
            .iter()
            .filter(|((of, marked), _)| (*of, marked.visit) == (repository, slot.visit));
        let lasts = of_visit.filter_map(|(_, (_, last))| last.as_ref());
        let rejected = lasts.map(|last| last.progress.counts.rejected).sum();
        let mark = stored.marks.get_mut(&(repository, slot));
        let (_, last) =
            mark.filter(|(rank, _)| *rank == commit.lease.rank()).ok_or(Error::Fenced)?;
        commit.check_limit(rejected)?;
        *last = Some(commit.clone());
        stored.items.extend(chunk.items.iter().map(|(_, item)| item.clone()));
        Ok(Landed::Elsewhere(Box::new(commit)))
    }
}
