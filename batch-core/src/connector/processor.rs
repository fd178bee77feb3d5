//! What happens to records between source and target.

use crate::{
    Result,
    connector::{Chunk, Context, Requirements},
    schema::Field,
};

/// Changes, filters or rejects records, a chunk at a time.
pub trait Processor<I>: Send + Sync {
    /// The records that it makes.
    type Output: Send;

    /// Turns what comes after it wants into what it wants of its own input.
    ///
    /// By default it may change any value but the key, so only the key's columns are checked at the pin.
    fn requirements(&self, _cx: &Context, after: Requirements) -> Result<Requirements> {
        Ok(after.key_only())
    }

    /// The fields of the records that it makes, for a target that creates its table or header.
    fn fields(&self, _cx: &Context, input: Vec<Field>) -> Result<Vec<Field>> {
        Ok(input)
    }

    /// Prepares for records with these fields.
    fn open<'a>(&'a self, cx: &Context, input: &[Field]) -> Result<Transform<'a, I, Self::Output>>;
}

/// An open processor. It may run on several threads, and runs once for each chunk however often the
/// chunk's write is tried. It marks the records that it drops in the chunk's outcome.
pub type Transform<'a, I, O> = Box<dyn Fn(Chunk<I>) -> Result<Chunk<O>> + Send + Sync + 'a>;
