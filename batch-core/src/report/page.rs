//! Reading a long list a page at a time.

use serde::{Deserialize, Serialize};

use crate::Result;

/// A part of a long list. Any page takes as long to fetch as the first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page<T> {
    /// The items on this page.
    pub items: Vec<T>,
    /// Leads to the next page, if there is one.
    pub next: Option<Cursor>,
}

impl<T> Page<T> {
    /// Makes a page of the first `size` items. Each item is paired with the position that follows
    /// it.
    pub fn of<P: Serialize>(mut placed: Vec<(P, T)>, size: usize) -> Self {
        let has_more = placed.len() > size;
        placed.truncate(size);
        let last = placed.last().filter(|_| has_more);
        let next = last.and_then(|(place, _)| serde_json::to_string(place).ok()).map(Cursor);
        Self { items: placed.into_iter().map(|(_, item)| item).collect(), next }
    }
}

/// A position in a list. Only the repository that made a cursor can read it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor(pub String);

impl Cursor {
    /// Decodes the position that was given to [`Page::of`].
    pub fn place<P: serde::de::DeserializeOwned>(&self) -> Result<P> {
        serde_json::from_str(&self.0)
            .map_err(|_| crate::Error::invalid(format!("{:?} is no place in this list", self.0)))
    }
}
