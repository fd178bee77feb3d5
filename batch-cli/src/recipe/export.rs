//! The job that `export` runs.

use std::path::PathBuf;

use batch_core::{Error, Result, Template};
use batch_flow::{Job, Step};
use batch_io::{FileTarget, Format, Pin, RecordLayout, Records, Sources};
use batch_repository::Database;
use serde::{Deserialize, Serialize};

use super::{built, identified};
use crate::{
    options::{Address, character},
    site::Site,
};

#[derive(Clone, clap::Args, Serialize, Deserialize)]
#[command(group = clap::ArgGroup::new("rows").required(true))]
pub(crate) struct Export {
    /// The table to read
    #[arg(long, group = "rows")]
    table: Option<String>,
    /// The query to read
    #[arg(long, value_name = "SQL", group = "rows")]
    query: Option<String>,
    /// The file, which appears only once it is whole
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
    /// csv, fixed, jsonl, json, xml, xlsx or parquet [default: by its name]
    #[arg(long)]
    format: Option<Format>,
    /// What separates fields [default: a comma]
    #[arg(long, value_name = "CHAR", value_parser = character)]
    delimiter: Option<char>,
    /// The text for NULL [default: an empty cell]
    #[arg(long, value_name = "TEXT")]
    null: Option<String>,
    /// For fixed width: a CSV table with the headings column,start,length
    #[arg(long, value_name = "FILE")]
    pub(crate) layout: Option<PathBuf>,
    /// Where the records go in JSON or XML [default: an array; records/record]
    #[arg(long, value_name = "PATH")]
    record_path: Option<String>,
    /// The sheet's name in a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
}

impl Export {
    pub(super) fn job(&self, site: &Site) -> Result<Job> {
        let other = site.other(self.source.as_ref().map(|source| &source.0))?;
        let database = other.as_ref().unwrap_or(&site.database);
        if !database.exists() {
            return Err(Error::invalid(format!("there is no database {database}")));
        }
        let rows: Records = match (&self.table, &self.query) {
            (Some(table), None) => database.table(Template::literal(table)),
            (None, Some(query)) => database.query(query.as_str()),
            _ => return Err(Error::invalid("an export reads either a table or a query")),
        };
        let rows = self.pin.into_iter().fold(rows.key(&self.key), Records::pinned_by);
        let mut file = FileTarget::new(&self.to);
        file = self.format.into_iter().fold(file, FileTarget::format);
        file = self.delimiter.into_iter().fold(file, FileTarget::delimiter);
        file = self.null.iter().fold(file, FileTarget::null);
        file = self.record_path.iter().fold(file, FileTarget::record_path);
        file = self.sheet.iter().fold(file, FileTarget::sheet);
        if let Some(layout) = &self.layout {
            file = file.layout(RecordLayout::read(layout)?);
        }
        let names = [
            ("source", other.as_ref().map(Database::location)),
            ("table", self.table.clone()),
            ("query", self.query.clone()),
            ("file", Some(self.to.display().to_string())),
        ];
        let step = Step::chunk("export").read(rows).write(file);
        built(identified("export", names).repeatable().start(step))
    }
}
