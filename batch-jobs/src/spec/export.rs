//! The built-in job that exports a table or a query.

use std::path::PathBuf;

use batch_core::{Error, Result, Template};
use batch_flow::{Job, Step};
use batch_io::{FileTarget, Pin, Records, Sources};
use batch_repository::Database;
use serde::{Deserialize, Serialize};

use super::identified;
use crate::{
    app::App,
    options::{Address, FileSpec},
};

/// An export of a table or a query to a file.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ExportSpec {
    /// The table to read, unless there is a query.
    pub table: Option<String>,
    /// The query to read, unless there is a table.
    pub query: Option<String>,
    /// The file to write, or `-` for standard output.
    pub to: PathBuf,
    /// The database to read, if it is not the history's.
    pub source: Option<Address>,
    /// The columns that identify and order the rows. If empty, the table's primary key does.
    pub key: Vec<String>,
    /// Whether a restart checks the rows again or reads a copy, which is the default.
    pub pin: Option<Pin>,
    /// How the file is written.
    #[serde(rename = "filing")]
    pub file: FileSpec,
}

impl ExportSpec {
    pub(super) fn job(&self, app: &App) -> Result<Job> {
        let other = app.other(self.source.as_ref().map(|source| &source.0))?;
        let database = other.as_ref().unwrap_or(&app.database);
        if !database.exists() {
            return Err(Error::invalid(format!("there is no database {database}")));
        }
        let rows: Records = match (&self.table, &self.query) {
            (Some(table), None) => database.table(Template::literal(table)),
            (None, Some(query)) => database.query(query.as_str()),
            _ => return Err(Error::invalid("an export reads either a table or a query")),
        };
        let rows = self.pin.into_iter().fold(rows.key(&self.key), Records::pinned_by);
        let file = self.file.apply(FileTarget::new(&self.to))?;
        let names = [
            ("source", other.as_ref().map(Database::location)),
            ("table", self.table.clone()),
            ("query", self.query.clone()),
            ("file", Some(self.to.display().to_string())),
        ];
        let step = Step::chunk("export").read(rows).write(file);
        Ok(identified(Job::builder("export"), names).repeatable().start(step).build()?)
    }
}
