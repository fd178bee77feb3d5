//! The columns that a step has told its source to convert values for.
//!
//! A pin can take long, and each partition opens the table anew. A chunk checks its columns only
//! against the table as it was opened, so what was altered before that is found here.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use batch_core::{Column, Context, Error, Result, Typing};

use super::{Table, TableName};

#[derive(Debug, Clone, Default)]
pub(super) struct Announced(Arc<Mutex<Announcement>>);

#[derive(Debug, Default)]
struct Announcement {
    columns: Vec<Column>,
    /// One job may run several instances at once, and each has its own work folder.
    by: (PathBuf, String),
}

impl Announced {
    pub(super) fn remember(&self, cx: &Context, columns: &[Column]) {
        // The step itself changes the columns that it widens.
        let fixed = columns.iter().filter(|column| column.profile.typing != Typing::Widening);
        let (columns, by) = (fixed.cloned().collect(), (cx.work_dir.clone(), cx.step.clone()));
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Announcement { columns, by };
    }

    /// Fails if a column has changed since in more than its width.
    pub(super) fn check(&self, cx: &Context, table: &Table) -> Result<()> {
        let Announcement { columns, by } = &*self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_ours = by.0 == cx.work_dir && by.1 == cx.step;
        let is_altered =
            |was: &&Column| table.column(&was.name).is_some_and(|now| !now.kind.covers(was.kind));
        match columns.iter().filter(|_| is_ours).find(is_altered) {
            Some(column) => Err(altered(&column.name, &table.name)),
            None => Ok(()),
        }
    }
}

/// The failure of a step whose table has been altered under it.
pub(super) fn altered(column: &str, table: &TableName) -> Error {
    Error::failed(format!(
        "column {column} of {table} was altered while the step was writing to it"
    ))
}
