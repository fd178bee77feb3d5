//! The job that `load` runs.

use std::path::PathBuf;

use batch_core::{Destination, Error, History, InstanceKey, Result, Split, Template};
use batch_flow::{Job, JobBuilder, OnChanged, Step};
use batch_io::{Captured, Files, IfMissing, Mapping, Records, ResolvedTable, TableOptions, Tables};
use batch_repository::Database;
use serde::{Deserialize, Serialize};

use super::identified;
use crate::{
    options::{Address, Reading, Writing},
    site::Site,
};

/// All of a load but its input.
#[derive(Clone, clap::Args, Serialize, Deserialize)]
pub(crate) struct Load {
    /// The table, which is created if it is missing
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(crate) table: String,
    /// The table's database, if it is not that of --db
    #[arg(long, value_name = "PATH|URL")]
    pub(crate) target: Option<Address>,
    /// Split the input into so many partitions, or one for each file, and load them side by side
    #[arg(long, value_name = "N|files")]
    #[serde(default)]
    partitions: Option<Split>,
    /// Send a field to a column of another name; may be repeated
    #[arg(long, value_name = "FIELD=COLUMN", value_parser = renamed_field)]
    #[serde(default)]
    rename: Vec<(String, String)>,
    #[command(flatten)]
    pub(crate) reading: Reading,
    #[command(flatten)]
    pub(crate) writing: Writing,
    /// Set by the first launch, so that restarts and replays reach the same table. Version 0.1 had none.
    #[arg(skip)]
    #[serde(default)]
    resolved: Option<Resolved>,
}

/// The table that a load's `--target` and `--table` have led to.
#[derive(Clone, Serialize, Deserialize)]
struct Resolved {
    /// The instance's `target` parameter.
    target: Option<String>,
    /// The instance's `table` parameter.
    table: String,
    schema: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LoadInput {
    Files(Vec<PathBuf>),
    /// Standard input or a pipe. A restart has only its snapshot.
    Stream {
        sha256: String,
        #[serde(skip)]
        copy: Option<Box<Captured>>,
    },
}

impl LoadInput {
    /// Leaves out the files that are gone, and says whether some were gone and others remain.
    pub(crate) fn retain_present(&mut self) -> bool {
        let Self::Files(paths) = self else { return false };
        let before = paths.len();
        paths.retain(|path| path.exists());
        (1..before).contains(&paths.len())
    }
}

impl Load {
    /// Finds the table, so that all its names and addresses identify one instance of `input`.
    pub(crate) fn resolve(&mut self, site: &Site, input: &LoadInput) -> Result<()> {
        self.resolved = None;
        let key_as_spelt = InstanceKey::of("load", &self.job(site, input)?.parameters(&[])?);
        let other = site.other(self.target.as_ref().map(|target| &target.0))?;
        let database = other.as_ref().unwrap_or(&site.database);
        let found = ResolvedTable::find(database, &self.table, &site.database.repository())?;
        let mut names = (other.as_ref().map(Database::location), self.table.clone());
        if let Destination::Table { database, name } = &found.destination
            && (database, name) != (&names.0, &names.1)
            && !has_loaded(site, &key_as_spelt, &found.destination)?
        {
            names = (database.clone(), name.clone());
        }
        self.resolved = Some(Resolved { target: names.0, table: names.1, schema: found.schema });
        Ok(())
    }

    pub(super) fn job(&self, site: &Site, input: &LoadInput) -> Result<Job> {
        let (identity, records) = match input {
            LoadInput::Files(paths) => {
                let files = Files::all(paths).if_missing(IfMissing::Refuse);
                let mut names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
                names.sort();
                let identity = match &names[..] {
                    [name] => ("file", name.to_string()),
                    names => ("files", serde_json::json!(names).to_string()),
                };
                (identity, Records::from_files(self.reading.handle(files)))
            }
            LoadInput::Stream { sha256, copy } => {
                let expected = self.reading.expect_sha256.iter();
                let copy = copy.clone().map(|copy| expected.fold(*copy, Captured::expect_sha256));
                let records = copy.map_or_else(Records::from_spent_stream, Records::from_stream);
                (("sha256", sha256.clone()), records)
            }
        };
        let job = self.builder(site, "load", identity, records)?;
        Ok(job.on_changed(OnChanged::New).each_file_once().build()?)
    }

    /// A job whose one step takes `records` through these options.
    pub(super) fn builder(
        &self,
        site: &Site,
        job: &str,
        (name, value): (&str, String),
        records: Records,
    ) -> Result<JobBuilder> {
        let other = site.other(self.target.as_ref().map(|target| &target.0))?;
        let options = TableOptions { create: true, ..self.writing.options()? };
        let table = other.as_ref().unwrap_or(&site.database).upsert(Template::literal(&self.table));
        let resolved = self.resolved.clone().unwrap_or_else(|| Resolved {
            target: other.as_ref().map(Database::location),
            table: self.table.clone(),
            schema: None,
        });
        let table = resolved.schema.into_iter().fold(table, batch_io::TableTarget::in_schema);
        let mut step =
            Step::chunk("load").read(records.with_options(self.reading.options(&self.writing)?));
        if !self.rename.is_empty() {
            let rename = |mapping: Mapping, (field, column): &(String, String)| {
                mapping.rename(field, column)
            };
            step = step.transform(self.rename.iter().fold(Mapping::new(), rename));
        }
        let step = step.write(table.options(options));
        let step = self.partitions.into_iter().fold(step, Step::partitions);
        let names =
            [("target", resolved.target), ("table", Some(resolved.table)), (name, Some(value))];
        Ok(identified(job, names).start(step))
    }
}

/// Whether an instance with this key went to `destination`. Version 0.1 made keys of the names as typed.
fn has_loaded(site: &Site, key: &InstanceKey, destination: &Destination) -> Result<bool> {
    let Some(history) = site.repository()? else { return Ok(false) };
    let Some(instance) = history.latest(key)? else { return Ok(false) };
    let last = history.manifests(instance.id)?.pop();
    Ok(last.is_some_and(|stored| stored.manifest.destination.as_ref() == Some(destination)))
}

fn renamed_field(text: &str) -> Result<(String, String)> {
    let names =
        text.rsplit_once('=').filter(|(field, column)| !field.is_empty() && !column.is_empty());
    let (field, column) = names.ok_or_else(|| Error::invalid("write FIELD=COLUMN"))?;
    Ok((field.to_owned(), column.to_owned()))
}
