//! The columns that a step has told its source to convert values for.
//!
//! A pin can take long, and each partition opens the table anew. A chunk checks its columns only
//! against the table as it was opened, so what was altered before that is found here.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use batch_core::{
    Context, Error, Result,
    connector::OpenCache,
    schema::{Column, Typing},
};

use crate::sql::catalog::{Table, TableName};

/// One job may run several instances at once, so there is an announcement for each launch and step.
#[derive(Debug, Clone, Default)]
pub(crate) struct Announced(Arc<Mutex<Vec<Announcement>>>);

#[derive(Debug)]
struct Announcement {
    columns: Vec<Column>,
    /// Identifies the launch, and is dropped when that ends.
    launch: Weak<OpenCache>,
    step: String,
}

impl Announcement {
    fn is_by(&self, cx: &Context) -> bool {
        self.launch.as_ptr() == Arc::as_ptr(&cx.kept) && self.step == cx.step
    }
}

impl Announced {
    pub(crate) fn remember(&self, cx: &Context, columns: &[Column]) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|own| own.launch.strong_count() > 0 && !own.is_by(cx));
        let (launch, step) = (Arc::downgrade(&cx.kept), cx.step.clone());
        all.push(Announcement { columns: columns.to_vec(), launch, step });
    }

    /// Fails if a column has changed since in more than its width.
    pub(crate) fn check(&self, cx: &Context, table: &Table) -> Result<()> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_altered = |was: &&Column| {
            // Another partition of the step may have widened the column already.
            let may_widen = was.profile.typing == Typing::Widening;
            table.column(&was.name).is_some_and(|now| {
                !(now.kind.covers(was.kind) || (may_widen && was.kind.widens_to(now.kind)))
            })
        };
        match all.iter().filter(|own| own.is_by(cx)).flat_map(|own| &own.columns).find(is_altered) {
            Some(column) => Err(altered(&column.name, &table.name)),
            None => Ok(()),
        }
    }
}

/// The failure of a step whose table has been altered under it.
pub(crate) fn altered(column: &str, table: &TableName) -> Error {
    Error::failed(format!(
        "column {column} of {table} was altered while the step was writing to it"
    ))
}
