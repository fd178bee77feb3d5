//! The query of a page's address.

use std::{fmt::Display, str::FromStr};

use batch_core::{Error, Result, report::Cursor};

pub(in crate::console) struct Asked(Vec<(String, String)>);

impl Asked {
    pub(in crate::console) fn read(query: Option<String>) -> Result<Self> {
        let pairs = serde_urlencoded::from_str(&query.unwrap_or_default());
        pairs
            .map(Self)
            .map_err(|error| Error::invalid(format!("the address cannot be read: {error}")))
    }

    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// A field that a form has left empty counts as not given.
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.all(name).find(|value| !value.is_empty())
    }

    pub(super) fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let parsed = self.text(name).map(str::parse).transpose();
        parsed.map_err(|error| Error::invalid(format!("{name} in the address: {error}")))
    }

    pub(super) fn cursor(&self) -> Option<Cursor> {
        self.text("after").map(|text| Cursor(text.to_owned()))
    }

    /// The same query at `path`, with another value for one name. The token never goes into a page.
    pub(super) fn with(&self, path: &str, name: &str, value: Option<String>) -> String {
        let kept = self.0.iter().filter(|(own, _)| own != name && own != "token");
        let kept = kept.map(|(name, value)| (name.as_str(), Some(value.clone())));
        super::link::to(path, kept.chain([(name, value)]))
    }
}
