//! Reading a long list a page at a time.

use serde::{Deserialize, Serialize};

use crate::Result;

/// A part of a long list. Any page takes as long to fetch as the first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page<T> {
    /// Its values.
    pub items: Vec<T>,
    /// Leads to the next page, if there is one.
    pub next: Option<Cursor>,
}

impl<T> Page<T> {
    /// The first `size` of these values. Each comes with the place that leads on from it.
    pub fn of<P: Serialize>(mut placed: Vec<(P, T)>, size: usize) -> Self {
        let has_more = placed.len() > size;
        placed.truncate(size);
        let last = placed.last().filter(|_| has_more);
        let next = last.and_then(|(place, _)| serde_json::to_string(place).ok()).map(Cursor);
        Self { items: placed.into_iter().map(|(_, item)| item).collect(), next }
    }
}

/// A place in a list. Only the repository that made it can read it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor(pub String);

impl Cursor {
    /// The place that [`Page::of`] was given.
    pub fn place<P: serde::de::DeserializeOwned>(&self) -> Result<P> {
        serde_json::from_str(&self.0)
            .map_err(|_| crate::Error::invalid(format!("{:?} is no place in this list", self.0)))
    }
}
