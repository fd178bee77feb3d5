//! Flags that several commands share.

mod launching;
mod specs;

use batch_core::{Error, InstanceId, Result};
use batch_jobs::{Address, App, Request};
pub(crate) use launching::{KeepGoing, LaunchFlags};
pub(crate) use specs::{FileFlags, ReadFlags, TableFlags};

#[derive(clap::Args)]
pub(crate) struct Password {
    /// The instance's other database with its password, unless PGPASSWORD or ~/.pgpass has that
    #[arg(long, visible_alias = "source", value_name = "URL")]
    pub(crate) target: Option<Address>,
}

impl Password {
    /// The restart of an instance, with this password and the `given` parameters.
    pub(crate) fn restart(&self, app: &App, id: InstanceId, given: &[String]) -> Result<Request> {
        let (history, instance) = app.instance(id)?;
        let request = Request::restart(&history, &instance)?;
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
