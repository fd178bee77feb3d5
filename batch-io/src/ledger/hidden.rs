//! Decides whether `***` in a fixed record is a redacted secret, or was in the data all along.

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

/// What links a value in the fixed file to the rejects that it may come from, most reliable first.
#[derive(PartialEq, Eq, Hash)]
enum Clue {
    Key(Vec<String>),
    Value(String),
    Field(String),
}

/// For each clue, whether `***` replaces a secret in any reject with that clue.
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

    /// Whether a fixed record still has `***` in place of a secret.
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
                // If the secret has been put back, redacting it gives the value as it was stored.
                Clue::Value(parameters.redact_record(value)),
                Clue::Field(names::loose(field)),
            ];
            value.contains(HIDDEN_AMONG_STARS)
                || clues.iter().find_map(|clue| self.0.get(clue)) == Some(&true)
        })
    }
}

/// The fields whose values contain `***`. In a malformed record, each field counts as the whole text.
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
