//! Telling the stars that stand for a secret in a mended record from those that are its own.

use std::collections::HashMap;

use batch_core::{
    HIDDEN, HIDDEN_AMONG_STARS, JobParameters, Result,
    ledger::{Manifest, Reject, StoredReject},
    store::Stream,
};

use crate::{
    format::Tokens,
    input::{ReadPlan, pin::Record},
    key,
    schema::{Schema, names},
};

/// What ties a mended value to the rejects that it may come from, the surest first.
#[derive(PartialEq, Eq, Hash)]
enum Clue {
    Key(Vec<String>),
    Value(String),
    Field(String),
}

/// For each clue, whether bare stars stand for a secret in any reject that has it.
pub(super) struct HiddenSecrets(HashMap<Clue, bool>);

impl HiddenSecrets {
    pub(super) fn among(rejects: Stream<'_, StoredReject>, manifest: &Manifest) -> Result<Self> {
        let (detail, mut tokens) = (ReadPlan::of(manifest)?, Tokens::default());
        let mut clues = HashMap::new();
        for stored in rejects {
            let Reject { file, key, raw, redacted, .. } = stored?.reject;
            let hides = redacted && !raw.contains(HIDDEN_AMONG_STARS);
            let mut note = |clue| *clues.entry(clue).or_default() |= hides;
            if !manifest.key.is_empty() {
                note(Clue::Key(key));
            }
            if !raw.contains(HIDDEN) {
                continue;
            }
            let part = &detail.parts[super::part_of(manifest, file.as_deref())];
            let shape = part.layout.split(&raw, &mut tokens).shape;
            let record = Record { raw: &raw, tokens: &tokens, shape, part };
            for (field, value) in starred(&detail.schema, &record) {
                note(Clue::Value(value.to_owned()));
                note(Clue::Field(names::loose(field)));
            }
        }
        Ok(Self(clues))
    }

    /// Whether a value of a mended record still has stars in the place of a secret.
    pub(super) fn remain_in(
        &self,
        parameters: &JobParameters,
        schema: &Schema,
        record: &Record<'_>,
    ) -> bool {
        starred(schema, record).any(|(field, value)| {
            let mut key = Vec::new();
            schema.push_key(record, record.flaw().is_some(), &mut key);
            let clues = [
                Clue::Key(key::texts(&key)),
                // As it was stored, if its secret has been put back.
                Clue::Value(parameters.redact_record(value)),
                Clue::Field(names::loose(field)),
            ];
            value.contains(HIDDEN_AMONG_STARS)
                || clues.iter().find_map(|clue| self.0.get(clue)) == Some(&true)
        })
    }
}

/// The fields whose values have stars. Where fields may have shifted, each has all of the text.
fn starred<'a>(
    schema: &'a Schema,
    record: &'a Record<'a>,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let is_flawed = record.flaw().is_some();
    let values = schema.readings.iter().zip(&record.part.positions);
    values.filter_map(move |(reading, position)| {
        let value =
            if is_flawed { record.raw } else { record.tokens.get(record.raw, *position)? };
        value.contains(HIDDEN).then_some((reading.name.as_str(), value))
    })
}
