//! What the rest of a step requires of its source.

use crate::{
    ExecutionContext,
    connector::TargetState,
    ledger::{Destination, Options},
    schema::{Column, Typing},
};

/// What a processor does with a field, and so what that must be read as whatever a file holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// Text, as it stands.
    Text,
    /// Any type that gives back the text as it stands.
    Spelling,
    /// True or false.
    Boolean,
    /// An integer or a decimal.
    Number,
    /// A date or a timestamp.
    Moment,
    /// Whichever of the two before it holds.
    NumberOrMoment,
}

impl Use {
    /// The one that serves all the uses of a field, if it has any.
    pub fn of(uses: &[(String, Self)], is_it: impl Fn(&str) -> bool) -> Option<Self> {
        let own = uses.iter().filter(|(field, _)| is_it(field)).map(|(_, used)| *used);
        own.reduce(|one, another| match (one, another) {
            _ if one == another => one,
            (Self::Spelling, other) | (other, Self::Spelling) => other,
            (Self::NumberOrMoment, narrower @ (Self::Number | Self::Moment))
            | (narrower @ (Self::Number | Self::Moment), Self::NumberOrMoment) => narrower,
            _ => Self::Text,
        })
    }
}

/// The value that tells which of two records with one key is the newer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Newer {
    /// The field of this name has it.
    Field(String),
    /// It is computed after the source, so the source cannot compare it.
    Computed,
}

/// What the rest of a step tells its source before the pin.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Requirements {
    /// The names that make up the key; none if records are appended.
    pub key: Vec<String>,
    /// The columns that fields reach as they are. The pin checks those fields against them, and
    /// infers the types of the others.
    pub columns: Vec<Column>,
    /// What is done with fields, by name. It decides the type of those that have no column.
    pub uses: Vec<(String, Use)>,
    /// Whether code comes first that may compute the key from a key of the source's own.
    pub may_compute_key: bool,
    /// What tells the newer of two records with one key, if the target keeps the newer.
    pub newer: Option<Newer>,
    /// Whether records must come in source order, as for a table that refers to itself.
    pub source_order: bool,
    /// Options that decide what is stored. They are pinned with the source's own.
    pub options: Options,
    /// Where the records go.
    pub destination: Option<Destination>,
    /// What the target keeps in the manifest's detail.
    pub detail: ExecutionContext,
    /// Whether the target's table exists and has rows, if the target is a table.
    pub table_state: Option<TargetState>,
}

impl Requirements {
    /// What is left to check at the pin when any value but the key may yet be changed.
    #[must_use]
    pub fn key_only(mut self) -> Self {
        self.columns.retain(|column| self.key.contains(&column.name));
        Self { may_compute_key: true, ..self.for_own_types() }
    }

    /// What is wanted of records whose fields are named and typed by the user's code, and so not by
    /// earlier loads.
    #[must_use]
    pub fn for_own_types(mut self) -> Self {
        for profile in self.columns.iter_mut().map(|column| &mut column.profile) {
            profile.field = None;
            if profile.typing == Typing::Inferred {
                profile.typing = Typing::default();
            }
        }
        self
    }
}
