//! The query string of a request.

use std::{fmt::Display, str::FromStr};

use batch_core::{Error, Result, report::Cursor};

use crate::link;

pub(crate) struct Query(Vec<(String, String)>);

impl Query {
    /// Drops the token, so that it never gets into a page.
    pub(crate) fn read(query: Option<String>) -> Result<Self> {
        let pairs: Vec<(String, String)> =
            serde_urlencoded::from_str(&query.unwrap_or_default())
                .map_err(|error| Error::invalid(format!("the address cannot be read: {error}")))?;
        Ok(Self(pairs.into_iter().filter(|(name, _)| name != "token").collect()))
    }

    /// Refuses any parameter but these, which are those of the API's `report`.
    pub(crate) fn allow(&self, report: &str, names: &[&str]) -> Result<()> {
        let other = self.0.iter().find(|(name, _)| !names.contains(&name.as_str()));
        other.map_or(Ok(()), |(name, _)| {
            Err(Error::invalid(format!("{report} has no parameter {name:?}")))
        })
    }

    pub(crate) fn all(&self, name: &str) -> Vec<String> {
        self.values(name).map(String::from).collect()
    }

    /// A form's field. One that was left empty counts as not given.
    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.values(name).find(|value| !value.is_empty())
    }

    pub(crate) fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        parse(name, self.text(name))
    }

    /// A parameter of the API. It counts even if it is empty, and may not be repeated.
    pub(crate) fn exactly<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        if self.values(name).count() > 1 {
            return Err(Error::invalid(format!("{name} is in the address more than once")));
        }
        parse(name, self.values(name).next())
    }

    pub(crate) fn cursor(&self) -> Option<Cursor> {
        self.text("after").map(|text| Cursor(text.to_owned()))
    }

    /// The address of `path` with this query, but with another value for one name.
    pub(crate) fn with(&self, path: &str, name: &str, value: Option<impl ToString>) -> String {
        let kept = self.0.iter().filter(|(other, _)| other != name);
        let kept = kept.map(|(name, value)| (name.as_str(), Some(value.clone())));
        link::to(path, Vec::from_iter(kept.chain([(name, value.map(|value| value.to_string()))])))
    }

    fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(other, _)| other == name).map(|(_, value)| value.as_str())
    }
}

fn parse<T: FromStr<Err: Display>>(name: &str, text: Option<&str>) -> Result<Option<T>> {
    let parsed = text.map(str::parse).transpose();
    parsed.map_err(|error| Error::invalid(format!("{name} in the address: {error}")))
}
