//! What happens to records between source and target.

use crate::{
    Result,
    connector::{Chunk, Context, Requirements},
    schema::Field,
};

/// Changes, filters or rejects records, a chunk at a time.
pub trait Processor<I>: Send + Sync {
    /// The type of the records that the processor produces.
    type Output: Send;

    /// Given what the rest of the step requires, returns what this processor requires of its input.
    ///
    /// The default assumes that any value but the key may change, so the pin checks only the key.
    fn requirements(&self, _cx: &Context, after: Requirements) -> Result<Requirements> {
        Ok(after.key_only())
    }

    /// The fields of the output records, for a target that creates its table or header.
    fn fields(&self, _cx: &Context, input: Vec<Field>) -> Result<Vec<Field>> {
        Ok(input)
    }

    /// Opens the processor for input records with these fields.
    fn open<'a>(&'a self, cx: &Context, input: &[Field]) -> Result<Transform<'a, I, Self::Output>>;
}

/// An open processor. It runs once for each chunk, even if the write is retried, and may run on
/// several threads. It must mark each record that it drops in the chunk's outcome. The records of a
/// chunk that turns out too large for memory come to it again.
pub type Transform<'a, I, O> = Box<dyn Fn(Chunk<I>) -> Result<Chunk<O>> + Send + Sync + 'a>;
