//! Patterns over exit codes.

use std::{cmp::Reverse, fmt};

/// Matches whole exit codes, case for case. `*` is any run of characters, and `?` is exactly one.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Pattern(String);

impl Pattern {
    /// The pattern with this text.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The pattern's text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether the pattern matches all of `code`.
    pub fn matches(&self, code: &str) -> bool {
        let code: Vec<char> = code.chars().collect();
        // For each length, whether the pattern so far matches that much of the code.
        let mut reached = vec![false; code.len() + 1];
        reached[0] = true;
        for symbol in self.0.chars() {
            if symbol == '*' {
                (1..reached.len()).for_each(|end| reached[end] |= reached[end - 1]);
            } else {
                for (at, found) in code.iter().enumerate().rev() {
                    reached[at + 1] = reached[at] && (symbol == '?' || symbol == *found);
                }
                reached[0] = false;
            }
        }
        reached[code.len()]
    }

    /// Of the patterns that match a code, the greatest wins: an exact one, then the one with more
    /// literal characters, then the one with fewer stars.
    pub fn specificity(&self) -> impl Ord + use<> {
        let literals = self.0.chars().filter(|symbol| !matches!(symbol, '*' | '?')).count();
        (self.is_exact(), literals, Reverse(self.0.matches('*').count()))
    }

    pub(crate) fn is_exact(&self) -> bool {
        !self.0.contains(['*', '?'])
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
