//! Flags that several commands share.

mod launching;
mod specs;

use batch_core::{Error, Result};
use batch_jobs::{Address, Request};
pub(crate) use launching::{KeepGoing, LaunchFlags};
pub(crate) use specs::{FileFlags, ReadFlags, TableFlags};

#[derive(clap::Args)]
pub(crate) struct Password {
    /// The instance's other database with its password, unless PGPASSWORD or ~/.pgpass has that
    #[arg(long, visible_alias = "source", value_name = "URL")]
    pub(crate) target: Option<Address>,
}

impl Password {
    /// Adds this password and the `given` parameters to a request from the history.
    pub(crate) fn add_to(&self, request: Request, given: &[String]) -> Result<Request> {
        request.with_secrets(assignments(given)?, self.target.clone().map(|target| target.0))
    }
}

/// Splits each `name=value`. The error does not repeat the text, since it may be a secret.
pub(crate) fn assignments(texts: &[String]) -> Result<Vec<(String, String)>> {
    let split = |text: &String| {
        let (name, value) = text.split_once('=')?;
        (!name.is_empty() && !name.contains(':')).then(|| (name.to_owned(), value.to_owned()))
    };
    let pairs: Option<_> = texts.iter().map(split).collect();
    pairs.ok_or_else(|| Error::invalid("a parameter is written as name=value"))
}
