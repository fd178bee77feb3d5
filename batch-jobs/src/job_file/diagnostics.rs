//! What is wrong with a job file, and where.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
};

use batch_core::{Error, Result, nearest};
use batch_io::Expression;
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
type KeyPath = Vec<String>;

/// Where a file's keys are, and the faults found so far.
#[derive(Default)]
pub(super) struct Diagnostics {
    line_ends: Vec<usize>,
    offsets: RefCell<BTreeMap<KeyPath, usize>>,
    /// Values that were left out because of a fault.
    discarded: RefCell<Vec<KeyPath>>,
    found: RefCell<BTreeSet<Diagnostic>>,
}

impl Diagnostics {
    pub(super) fn of(text: &str) -> Self {
        Self { line_ends: text.match_indices('\n').map(|(at, _)| at).collect(), ..Self::default() }
    }

    pub(super) fn root(&self) -> Place<'_> {
        Place { file: self, path: Vec::new() }
    }

    pub(super) fn into_sorted(self) -> Vec<Diagnostic> {
        self.found.into_inner().into_iter().collect()
    }
}

/// A value that a job file has or could have. Faults are noted at its line.
pub(super) struct Place<'a> {
    file: &'a Diagnostics,
    pub(super) path: KeyPath,
}

impl Place<'_> {
    #[must_use]
    pub(super) fn at(&self, key: impl Display) -> Self {
        Self { file: self.file, path: self.path.iter().cloned().chain([key.to_string()]).collect() }
    }

    /// Notes that the file has this value, at `offset`.
    pub(super) fn locate(&self, offset: usize) {
        self.file.offsets.borrow_mut().insert(self.path.clone(), offset);
    }

    pub(super) fn discard(&self) {
        self.file.discarded.borrow_mut().push(self.path.clone());
    }

    /// Whether this value, or one of its own keys, was left out.
    pub(super) fn is_discarded(&self) -> bool {
        let discarded = self.file.discarded.borrow();
        discarded
            .iter()
            .any(|left| left.starts_with(&self.path) && left.len() <= self.path.len() + 1)
    }

    pub(super) fn fault(&self, message: impl Display, suggestion: impl Display) {
        self.fault_at(self.offset(), message.to_string(), suggestion.to_string());
    }

    pub(super) fn fault_at(&self, offset: usize, message: String, suggestion: String) {
        let line = self.file.line_ends.partition_point(|end| *end < offset) + 1;
        self.file.found.borrow_mut().insert(Diagnostic { line, message, suggestion });
    }

    /// Adds a fault about a missing value, unless that value may have been discarded for a fault of its own.
    pub(super) fn missing(&self, message: impl Display, suggestion: impl Display) {
        if !self.is_discarded() {
            self.fault(message, suggestion);
        }
    }

    pub(super) fn error(&self, error: &Error) {
        self.fault(error, error.hint().unwrap_or("see docs/job-files.md"));
    }

    /// The value of `result`, or `None` after adding its error as a fault.
    pub(super) fn ok<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.error(&error)).ok()
    }

    /// Parses the expression that is written here.
    pub(super) fn expression(&self, text: &str) -> Option<Expression> {
        self.ok(text.parse())
    }

    /// The value's offset in the file. If the file lacks it, the offset of the nearest table around it.
    fn offset(&self) -> usize {
        let offsets = self.file.offsets.borrow();
        let mut around = (1..=self.path.len()).rev().map(|length| &self.path[..length]);
        around.find_map(|path| offsets.get(path).copied()).unwrap_or(0)
    }

    /// The keys that the file gives this table.
    pub(super) fn keys(&self) -> Vec<String> {
        let offsets = self.file.offsets.borrow();
        let following = offsets.range(self.path.clone()..).map(|(path, _)| path);
        let within = following.map_while(|path| path.strip_prefix(&self.path[..]));
        within.filter(|rest| rest.len() == 1).flatten().cloned().collect()
    }

    /// This table's entries in the order of the file, each with its place.
    pub(super) fn in_order<'m, V>(
        &self,
        entries: &'m BTreeMap<String, V>,
    ) -> Vec<(Self, &'m String, &'m V)> {
        let mut entries: Vec<_> =
            entries.iter().map(|(key, value)| (self.at(key), key, value)).collect();
        entries.sort_by_cached_key(|(place, ..)| place.offset());
        entries
    }

    /// The one of `keys` that this table has. It is a fault if it has none, or several.
    pub(super) fn one_of<'k>(&self, what: &str, keys: &[&'k str]) -> Option<&'k str> {
        let all = self.keys();
        let mut given = keys.iter().copied().filter(|key| all.iter().any(|given| given == key));
        let (first, advice) = (given.next(), format!("give it one of {}", keys.join(", ")));
        match (first, given.next()) {
            (None, _) => self.missing(format!("{what} is incomplete"), advice),
            (Some(_), None) => {}
            (Some(one), Some(another)) => {
                self.at(another)
                    .fault(format!("{what} cannot have both {one} and {another}"), advice);
            }
        }
        first
    }

    /// Reports the keys of this table for which `is_misplaced` holds, since they would have no effect.
    pub(super) fn refuse_keys(&self, what: &str, is_misplaced: impl Fn(&str) -> bool) {
        for key in self.keys().iter().filter(|key| is_misplaced(key)) {
            self.at(key).fault(format!("{what} cannot have {key}"), "leave it out");
        }
    }
}

/// The suggestion for a name that is not among `known`: the nearest one, or all of them.
pub(super) fn suggest(name: &str, known: &[&str]) -> String {
    match nearest(name, known.iter().copied()) {
        Some(near) => format!("did you mean {near:?}?"),
        None => format!("there are {}", known.join(", ")),
    }
}
