//! A user's SQL, or a closure, as a task.

mod closure;
mod refusals;
mod script;

pub use self::{
    closure::{SqlContext, SqlTask, SqlWriter},
    script::Script,
};
