//! Answers of a database that are kept, so that the launches of a backfill need not each ask again.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    fmt::Debug,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use batch_core::Result;

use super::{Database, lock};

/// How long launches that write go by a table's description. Each chunk checks its columns again.
const CATALOG_LIFETIME: Duration = Duration::from_millis(100);

/// What a question is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// The names and definitions of tables.
    Catalog,
    /// What tables hold, those of the history too.
    Rows,
}

/// Keeps the answers that databases have given. Clones share them.
#[derive(Clone)]
pub struct Memo {
    keeps_everything: bool,
    answers: Arc<Mutex<HashMap<Question, Answer>>>,
}

/// The type of the answer, and the database's location with the question's arguments.
type Question = (TypeId, String);
type Answer = (Instant, Box<dyn Any + Send>);

impl Memo {
    /// Keeps what the catalogue says for a moment, or until a table is [altered](Database::alter).
    pub fn of_catalog() -> Self {
        Self { keeps_everything: false, answers: Arc::default() }
    }

    /// Keeps all answers. Nothing that writes may go by them, since they grow stale.
    pub fn of_everything() -> Self {
        Self { keeps_everything: true, answers: Arc::default() }
    }

    pub(super) fn clear(&self) {
        lock(&self.answers).clear();
    }
}

impl Database {
    /// A handle to the same database that keeps answers in `memo`.
    #[must_use]
    pub fn with_memo(&self, memo: &Memo) -> Self {
        Self { memo: Some(memo.clone()), ..self.clone() }
    }

    /// Calls `ask`, unless the handle's [`Memo`] has an answer of this type to the same `question`.
    pub fn remembered<T: Any + Clone + Send>(
        &self,
        subject: Subject,
        question: impl Debug,
        ask: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let keeps = |memo: &&Memo| memo.keeps_everything || subject == Subject::Catalog;
        let Some(memo) = self.memo.as_ref().filter(keeps) else { return ask() };
        let question = (TypeId::of::<T>(), format!("{self} {question:?}"));
        if let Some((asked_at, answer)) = lock(&memo.answers).get(&question)
            && (memo.keeps_everything || asked_at.elapsed() < CATALOG_LIFETIME)
            && let Some(answer) = answer.downcast_ref::<T>()
        {
            return Ok(answer.clone());
        }
        let (asked_at, answer) = (Instant::now(), ask()?);
        lock(&memo.answers).insert(question, (asked_at, Box::new(answer.clone())));
        Ok(answer)
    }
}
