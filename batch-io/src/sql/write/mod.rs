//! Writing chunks to a table.
//!
//! A chunk is *staged* into a grid of fitted values, away from the writing thread. Its transaction
//! then *classifies* each row against the stored one, *applies* that in a few statements, *bisects*
//! the chunk if the database refuses a row, and records the outcome.

mod apply;
mod bisect;
mod classify;
mod normalize;
mod old_value;
mod open;
mod stage;
mod stored_rows;
mod transaction;
mod yielding;

pub(crate) use self::{
    bisect::{Bisectable, Committer},
    old_value::OldValue,
    open::{OpenTable, is_dynamic},
    stage::{ChunkOutcome, Stager},
    stored_rows::StoredRows,
    transaction::StagedRows,
};
