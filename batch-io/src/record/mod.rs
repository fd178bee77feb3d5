//! Records as sources make them and targets take them: dynamic rows, or a user's serde types.

mod grid;
mod row;
mod serialize;

use batch_core::Result;
pub(crate) use grid::Grid;
pub use row::Row;

use crate::Cell;

/// A record that a target can take: a [`Row`], or any struct or map that implements `Serialize`.
pub trait Encode: Send {
    /// The names of its fields, or nothing if they are those that the target was opened with.
    fn names(&self) -> Result<Option<Vec<String>>>;

    /// Hands each value to `out` with its position in `names`. A field that it leaves out is NULL.
    fn encode(&self, names: &[String], out: &mut impl FnMut(usize, Cell<'_>)) -> Result<()>;
}
