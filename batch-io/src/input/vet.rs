//! A check of each record of a new pin, which may refuse the whole input.

use batch_core::{Context, Result};

use super::{
    ReadPlan,
    cursor::Cursor,
    pin::{PinFindings, Record},
};
use crate::{format::Tokens, schema::Schema};

/// Judges a record, which is at the given line.
pub(crate) type Vet = Box<dyn Fn(&Context, &Schema, &Record<'_>, u64) -> Result<()> + Send + Sync>;

pub(super) fn each_record(
    cx: &Context,
    plan: &ReadPlan,
    found: &PinFindings,
    vet: &Vet,
) -> Result<()> {
    let mut cursor = Cursor::new(found.files.clone(), plan, &found.ordering)?;
    let mut tokens = Tokens::default();
    while let Some(next) = cursor.next(plan, &mut tokens)? {
        vet(cx, &plan.schema, &next.record(plan, &tokens), next.line)?;
    }
    Ok(())
}
