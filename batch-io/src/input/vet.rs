//! A look at each record of a fresh pin, which may refuse the whole input.

use batch_core::{Context, Result};

use super::{
    ReadPlan,
    cursor::Cursor,
    pin::{Found, Record},
};
use crate::{format::Tokens, schema::Schema};

/// Judges a record, which is at the given line.
pub(crate) type Vet = Box<dyn Fn(&Context, &Schema, &Record<'_>, u64) -> Result<()> + Send + Sync>;

pub(super) fn each_record(cx: &Context, detail: &ReadPlan, found: &Found, vet: &Vet) -> Result<()> {
    let mut cursor = Cursor::new(found.pieces.clone(), detail, &found.ordering)?;
    let mut tokens = Tokens::default();
    while let Some(next) = cursor.next(detail, &mut tokens)? {
        vet(cx, &detail.schema, &next.record(detail, &tokens), next.line)?;
    }
    Ok(())
}
