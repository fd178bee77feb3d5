//! What is wrong with a job file, and where.

use std::{cell::RefCell, collections::BTreeMap, fmt::Display};

use batch_core::{Error, Result, nearest};
use serde::Serialize;

/// One thing that is wrong with a job file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Diagnostic {
    /// The line in the file, counted from 1.
    pub line: usize,
    /// What is wrong.
    pub message: String,
    /// How to fix it.
    pub suggestion: String,
}

/// The keys and positions that lead to a value.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct KeyPath(pub(super) Vec<String>);

impl KeyPath {
    pub(super) fn of_step(index: usize) -> Self {
        Self::default().at("step").at(index)
    }

    #[must_use]
    pub(super) fn at(&self, key: impl Display) -> Self {
        Self(self.0.iter().cloned().chain([key.to_string()]).collect())
    }
}

/// Where a file's keys are, and the faults found so far.
pub(super) struct Diagnostics {
    line_ends: Vec<usize>,
    pub(super) offsets: BTreeMap<KeyPath, usize>,
    /// Values that were left out because of a fault.
    pub(super) discarded: Vec<KeyPath>,
    found: RefCell<Vec<Diagnostic>>,
}

impl Diagnostics {
    pub(super) fn of(text: &str) -> Self {
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        Self {
            line_ends,
            offsets: BTreeMap::new(),
            discarded: Vec::new(),
            found: RefCell::default(),
        }
    }

    pub(super) fn add_at(&self, offset: usize, message: String, suggestion: String) {
        let line = self.line_ends.partition_point(|end| *end < offset) + 1;
        self.found.borrow_mut().push(Diagnostic { line, message, suggestion });
    }

    pub(super) fn add(
        &self,
        place: &KeyPath,
        message: impl Into<String>,
        suggestion: impl Into<String>,
    ) {
        self.add_at(self.offset(place), message.into(), suggestion.into());
    }

    /// Adds a fault about a missing value, unless that value may have been discarded for a fault of its own.
    pub(super) fn add_missing(
        &self,
        place: &KeyPath,
        message: impl Into<String>,
        suggestion: impl Into<String>,
    ) {
        if !self.is_discarded(place) {
            self.add(place, message, suggestion);
        }
    }

    /// Whether this value, or one of its own keys, was left out.
    pub(super) fn is_discarded(&self, place: &KeyPath) -> bool {
        self.discarded
            .iter()
            .any(|left| left.0.starts_with(&place.0) && left.0.len() <= place.0.len() + 1)
    }

    pub(super) fn error(&self, place: &KeyPath, error: &Error) {
        self.add(place, error.to_string(), error.hint().unwrap_or("see docs/job-files.md"));
    }

    /// The value of `result`, or `None` after adding its error as a fault.
    pub(super) fn ok<T>(&self, place: &KeyPath, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.error(place, &error)).ok()
    }

    /// The value's offset in the file. If the file lacks it, the offset of the nearest table around it.
    fn offset(&self, place: &KeyPath) -> usize {
        let mut around =
            (1..=place.0.len()).rev().map(|length| KeyPath(place.0[..length].to_vec()));
        around.find_map(|place| self.offsets.get(&place).copied()).unwrap_or(0)
    }

    /// The keys that the file gives a table.
    pub(super) fn keys<'a>(&'a self, table: &'a KeyPath) -> impl Iterator<Item = &'a str> {
        let within = self
            .offsets
            .range(table..)
            .map(|(place, _)| &place.0)
            .take_while(|keys| keys.starts_with(&table.0));
        within
            .filter(|keys| keys.len() == table.0.len() + 1)
            .filter_map(|keys| keys.last().map(String::as_str))
    }

    /// A table's entries in the order of the file, each with its place.
    pub(super) fn in_order<'m, V>(
        &self,
        table: &KeyPath,
        entries: &'m BTreeMap<String, V>,
    ) -> Vec<(KeyPath, &'m String, &'m V)> {
        let mut entries: Vec<_> =
            entries.iter().map(|(key, value)| (table.at(key), key, value)).collect();
        entries.sort_by_cached_key(|(place, ..)| self.offset(place));
        entries
    }

    pub(super) fn into_sorted(self) -> Vec<Diagnostic> {
        let mut found = self.found.into_inner();
        found.sort();
        found.dedup();
        found
    }
}

/// The suggestion for a name that is not among `known`: the nearest one, or all of them.
pub(super) fn suggest(name: &str, known: &[&str]) -> String {
    match nearest(name, known.iter().copied()) {
        Some(near) => format!("did you mean {near:?}?"),
        None => format!("there are {}", known.join(", ")),
    }
}
