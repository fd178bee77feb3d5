//! Records as sources make them and targets take them: dynamic rows, or a user's serde types.

#[cfg(feature = "database")]
mod derived;
mod deserialize;
mod grid;
mod row;
mod serialize;
mod times;

use std::sync::Arc;

use batch_core::{Field, Result};
#[cfg(feature = "database")]
pub(crate) use derived::{Derived, Placement};
pub(crate) use grid::Grid;
pub use row::Row;

use crate::{Cell, pin::Reading};

/// A record that a target can take: a [`Row`], or any struct or map that implements `Serialize`.
pub trait Encode: Send {
    /// The names of its fields, or nothing if they are those that the target was opened with.
    fn names(&self) -> Result<Option<Vec<String>>>;

    /// Hands each value to `out` with its position in `names`. A field that it leaves out is NULL.
    fn encode(&self, names: &[String], out: impl FnMut(usize, Cell<'_>)) -> Result<()>;

    /// Itself, if it is a [`Row`], whose values can be taken over without a look at each.
    #[doc(hidden)]
    #[inline(always)]
    fn as_row(&self) -> Option<&Row> {
        None
    }
}

/// A record that a source can make: a [`Row`], or any type that implements `Deserialize`.
pub trait Decode: Send + Sized + 'static {
    /// Whether it says itself what type each field has.
    #[doc(hidden)]
    const HAS_OWN_TYPES: bool;

    /// The names that it gives to the fields of a file with no header.
    #[doc(hidden)]
    fn field_names() -> Vec<String> {
        Vec::new()
    }

    /// The records of a batch, each with its index in the chunk, less those handed to `reject`.
    #[doc(hidden)]
    fn decode(batch: Batch<'_>, reject: &mut dyn FnMut(u32, String)) -> Result<Vec<(u32, Self)>>;
}

/// The good records of a chunk, before they are given their type.
pub struct Batch<'a> {
    pub(crate) fields: Arc<[Field]>,
    pub(crate) readings: &'a [Reading],
    pub(crate) grid: Grid,
    /// For each row, its index in the chunk.
    pub(crate) indexes: Vec<u32>,
}
