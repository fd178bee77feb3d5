//! A look at each record of a fresh pin, which may refuse the whole input.

use std::sync::Arc;

use batch_core::{Context, Result};

use super::prepared::Prepared;
use crate::{format::Tokens, input::pin::Record, schema::Schema};

/// Judges a record, which is at the given line.
pub(crate) type Vet = Box<dyn Fn(&Context, &Schema, &Record<'_>, u64) -> Result<()> + Send + Sync>;

pub(super) fn each_record(cx: &Context, input: Prepared, vet: &Vet) -> Result<()> {
    let (mut place, mut tokens) = (Arc::new(input).place_at(0)?, Tokens::default());
    let (detail, mut cursor) = (&place.input.detail, place.cursor.take().expect("it is unused"));
    while let Some(next) = cursor.next(detail, &mut tokens)? {
        let part = &detail.parts[next.part];
        let record = Record { raw: next.raw, tokens: &tokens, shape: next.shape, part };
        vet(cx, &detail.schema, &record, next.line)?;
    }
    Ok(())
}
