//! A user's SQL, or a closure, as a task.

mod closure;
mod refusals;
mod script;

pub(crate) use self::closure::user_error;

pub use self::{
    closure::{SqlContext, SqlTask},
    script::Script,
};
