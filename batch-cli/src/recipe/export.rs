//! The job that `export` runs.

use std::path::PathBuf;

use batch_core::{Error, Result, Template};
use batch_flow::{Job, Step};
use batch_io::{FileTarget, Pin, Records, Sources};
use batch_jobs::App;
use batch_repository::Database;
use serde::{Deserialize, Serialize};

use super::identified;
use crate::options::{Address, Filing};

#[derive(Clone, clap::Args, Serialize, Deserialize)]
#[command(group = clap::ArgGroup::new("rows").required(true))]
pub(crate) struct Export {
    /// The table to read
    #[arg(long, group = "rows")]
    table: Option<String>,
    /// The query to read
    #[arg(long, value_name = "SQL", group = "rows")]
    query: Option<String>,
    /// The file, which appears only once it is whole, or - for standard output
    #[arg(long, value_name = "FILE")]
    pub(crate) to: PathBuf,
    /// The database to read, if it is not that of --db
    #[arg(long, value_name = "PATH|URL")]
    pub(crate) source: Option<Address>,
    /// The columns that identify a row, and give the order [default: the table's primary key]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    key: Vec<String>,
    /// Whether a restart checks the rows again or reads a copy [default: snapshot]
    #[arg(long, value_name = "verify|snapshot")]
    pin: Option<Pin>,
    #[command(flatten)]
    pub(crate) filing: Filing,
}

impl Export {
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
        let file = self.filing.apply(FileTarget::new(&self.to))?;
        let names = [
            ("source", other.as_ref().map(Database::location)),
            ("table", self.table.clone()),
            ("query", self.query.clone()),
            ("file", Some(self.to.display().to_string())),
        ];
        let step = Step::chunk("export").read(rows).write(file);
        Ok(identified("export", names).repeatable().start(step).build()?)
    }
}
