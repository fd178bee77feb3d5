//! What the rest of a step requires of its source.

use crate::{
    ExecutionContext,
    connector::TargetState,
    ledger::{Destination, Options},
    schema::{Column, Typing},
};

/// How a processor uses a field. This decides the field's type, whatever values a file holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// The field is used as text, exactly as written.
    Text,
    /// The field may have any type that prints as the original text.
    Spelling,
    /// The field is used as true or false.
    Boolean,
    /// The field is used as an integer or a decimal.
    Number,
    /// The field is used as a date or a timestamp.
    DateTime,
    /// The field is used as a number, a date or a timestamp, whichever it holds.
    NumberOrDateTime,
}

impl Use {
    /// Combines all uses of the field whose name `is_field` accepts. Uses that conflict give
    /// `Text`.
    pub fn of(uses: &[(String, Self)], is_field: impl Fn(&str) -> bool) -> Option<Self> {
        let matching = uses.iter().filter(|(field, _)| is_field(field)).map(|(_, used)| *used);
        matching.reduce(|one, another| match (one, another) {
            _ if one == another => one,
            (Self::Spelling, other) | (other, Self::Spelling) => other,
            (Self::NumberOrDateTime, narrower @ (Self::Number | Self::DateTime))
            | (narrower @ (Self::Number | Self::DateTime), Self::NumberOrDateTime) => narrower,
            _ => Self::Text,
        })
    }
}

/// The value that tells which of two records with one key is the newer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Newer {
    /// The value is in the field of this name.
    Field(String),
    /// A processor computes the value, so the source cannot compare it.
    Computed,
}

/// What the rest of a step tells its source before the pin.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Requirements {
    /// The names of the key's columns. It is empty if records are appended.
    pub key: Vec<String>,
    /// The columns that receive a field unchanged. The pin checks those fields against their
    /// columns, and infers the types of the other fields.
    pub columns: Vec<Column>,
    /// How processors use fields, by name. This decides the type of a field that has no column.
    pub uses: Vec<(String, Use)>,
    /// Whether a processor may compute the target's key from a different key in the source.
    pub may_compute_key: bool,
    /// Which value decides between two records with one key, if the target keeps the newer.
    pub newer: Option<Newer>,
    /// Whether the records take the place of the table's rows, so that writing them twice doubles none.
    pub replaces: bool,
    /// Whether records must come in source order, as for a table that refers to itself.
    pub source_order: bool,
    /// Options that decide what is stored. They are pinned with the source's own.
    pub options: Options,
    /// Where the records go.
    pub destination: Option<Destination>,
    /// Entries that the target adds to the manifest's `detail`.
    pub detail: ExecutionContext,
    /// Whether the target's table exists and has rows, if the target is a table.
    pub table_state: Option<TargetState>,
}

impl Requirements {
    /// Keeps only the key's columns, for a processor that may change any other value.
    #[must_use]
    pub fn key_only(mut self) -> Self {
        self.columns.retain(|column| self.key.contains(&column.name));
        Self { may_compute_key: true, ..self.for_own_types() }
    }

    /// Drops the field names and inferred types that earlier loads left in the columns' profiles.
    /// They do not apply to records whose fields the user's code names and types.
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
