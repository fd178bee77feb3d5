//! Globs, as a storage is given them.

use batch_core::{Error, Result};

/// A glob over the paths of a [`Storage`](crate::Storage), such as `inbox/*.csv`.
#[derive(Debug, Clone)]
pub struct PathPattern(glob::Pattern);

impl PathPattern {
    /// Files that start with a point are usually still being uploaded, so no wildcard matches that point.
    pub(super) const OPTIONS: glob::MatchOptions = glob::MatchOptions {
        case_sensitive: true,
        require_literal_separator: true,
        require_literal_leading_dot: true,
    };

    /// Parses a glob.
    pub fn new(pattern: &str) -> Result<Self> {
        glob::Pattern::new(pattern).map(Self).map_err(|error| Self::invalid(pattern, &error))
    }

    /// The text before the first wildcard, with which each matching path starts.
    pub fn prefix(&self) -> &str {
        self.as_str().split(['*', '?', '[']).next().unwrap_or_default()
    }

    /// Whether the pattern matches `path`. Only `**` matches a slash.
    pub fn matches(&self, path: &str) -> bool {
        self.0.matches_with(path, Self::OPTIONS)
    }

    /// The glob's text.
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub(super) fn invalid(pattern: &str, error: &glob::PatternError) -> Error {
        Error::invalid(format!("{pattern} is not a valid pattern: {}", error.msg))
    }
}
