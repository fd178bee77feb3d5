//! One field, and the type that it gets.

use batch_core::{
    Setting,
    connector::Use,
    schema::{Column, ColumnType, Typing},
};

use crate::{
    format::Native,
    schema::{ColumnStats, Spelling},
    value::is_date_time,
};

pub(super) struct PlannedField {
    pub(super) name: String,
    /// The field's name before it took that of the column which it went to last time.
    pub(super) own_name: String,
    /// The field's name in the file, which may be empty or another field's too.
    pub(super) header: String,
    pub(super) given: Option<ColumnType>,
    /// Whether `given` comes from an option, and not from the source's own types.
    pub(super) is_declared: bool,
    pub(super) column: Option<Column>,
    pub(super) native: Native,
    pub(super) used: Option<Use>,
    /// How an earlier pin found it spelt.
    pub(super) precedent: Option<Spelling>,
}

impl PlannedField {
    /// Whether the field has no declared type, and goes to a column whose type a load inferred.
    pub(super) fn has_inferred_column(&self) -> bool {
        let is_inferred =
            |column: &Column| !matches!(column.profile.typing, Typing::Declared { .. });
        self.given.is_none() && self.column.as_ref().is_some_and(is_inferred)
    }

    pub(super) fn may_widen(&self) -> bool {
        self.column.as_ref().is_some_and(|column| column.profile.typing == Typing::Widening)
    }

    /// The type that its column has to be changed to: the declared one, or else the narrowest that
    /// holds the old and the new values.
    pub(super) fn widened(
        &self,
        stats: &ColumnStats,
        spelling: &Spelling,
        is_key: bool,
    ) -> Option<ColumnType> {
        let old = self.column.as_ref().filter(|_| self.may_widen())?.kind;
        let is_number = matches!(old, ColumnType::Decimal { .. } | ColumnType::Float { .. });
        let family = if is_number { ColumnType::DECIMAL } else { old };
        let new = match self.given {
            Some(given) => with_digits(given, stats),
            None => match Self::inferred(stats.infer(spelling).0, stats, spelling, is_key) {
                ColumnType::DECIMAL | ColumnType::FLOAT if has_numbers(old) => {
                    with_digits(ColumnType::DECIMAL, stats)
                }
                _ if stats.is_held_by(family, spelling) => return None,
                ColumnType::Timestamp { .. } | ColumnType::Instant { .. }
                    if old == ColumnType::Date =>
                {
                    ColumnType::TIMESTAMP
                }
                // A key such as 7.0 is whole.
                ColumnType::INTEGER if has_numbers(old) => return None,
                // As text, the keys 1.0 and 13/02/2027 would no longer find their rows.
                _ if is_key && !(has_numbers(old) && stats.spells_numbers_as_stored()) => {
                    return None;
                }
                _ => ColumnType::TEXT,
            },
        };
        old.widens_to(new).then_some(new)
    }

    /// Corrects the type that a field's cells suggest by what else is known of it.
    fn inferred(
        kind: ColumnType,
        stats: &ColumnStats,
        spelling: &Spelling,
        is_key: bool,
    ) -> ColumnType {
        match kind {
            ColumnType::DECIMAL if is_key && stats.is_whole() => ColumnType::INTEGER,
            // Sections 1.1 and 1.10 are two keys.
            ColumnType::DECIMAL if is_key => ColumnType::TEXT,
            ColumnType::DECIMAL if spelling.is_binary && stats.digits > 15 => ColumnType::FLOAT,
            other => other,
        }
    }

    pub(super) fn known_kind(&self) -> Option<ColumnType> {
        self.given.or(self.column.as_ref().map(|column| column.kind))
    }

    pub(super) fn kind(
        &self,
        stats: &ColumnStats,
        spelling: &Spelling,
        is_key: bool,
        notes: &mut Vec<String>,
    ) -> ColumnType {
        let for_use = || self.used.map(|used| stats.best_for(used, spelling));
        let kind = self.known_kind().or_else(for_use).unwrap_or_else(|| {
            let (inferred, doubt) = stats.infer(spelling);
            let is_mixed = self.native.text && self.native.values && !self.native.documents;
            let doubt = doubt.or_else(|| {
                is_mixed.then(|| "the file holds some of its values as text".to_owned())
            });
            let inferred = self.native.kind().unwrap_or(inferred);
            notes.extend(doubt.map(|doubt| format!("{} stays text: {doubt}", self.name)));
            if spelling.format.is_some() && is_date_time(inferred) && stats.is_whole() {
                let (name, setting) = (&self.name, Setting::DateFormat);
                notes.push(format!("the numbers in {name} are read by {setting}"));
            }
            let kind = Self::inferred(inferred, stats, spelling, is_key);
            if kind == ColumnType::TEXT && inferred == ColumnType::DECIMAL {
                notes.push(format!("{} stays text: it is a key with decimals", self.name));
            }
            kind
        });
        if self.column.is_none() { with_digits(kind, stats) } else { kind }
    }
}

/// A decimal with the digits that the field's values need, by which a new column's storage is chosen.
fn with_digits(kind: ColumnType, stats: &ColumnStats) -> ColumnType {
    match kind {
        ColumnType::Decimal { bounds, significant: None } => {
            ColumnType::Decimal { bounds, significant: Some(stats.digits.max(15)) }
        }
        _ => kind,
    }
}

pub(super) fn has_numbers(kind: ColumnType) -> bool {
    use ColumnType::{Decimal, Float, Integer};
    matches!(kind, Integer { .. } | Decimal { .. } | Float { .. })
}

pub(super) fn has_spellings(kind: ColumnType) -> bool {
    has_numbers(kind) || is_date_time(kind)
}
