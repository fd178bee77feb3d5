//! The job that `load` runs.

use std::{collections::BTreeSet, path::PathBuf};

use batch_core::{
    Error, InstanceKey, JobInstance, Refusal, Result, Split, Template,
    ledger::Destination,
    store::{FileSearch, History},
};
use batch_flow::{Job, JobBuilder, Launch, OnChanged, Step};
use batch_io::{Captured, Files, IfMissing, Mapping, Records, ResolvedTable, TableOptions, Tables};
use batch_jobs::App;
use batch_repository::Database;
use serde::{Deserialize, Serialize};

use super::identified;
use crate::options::{Address, Reading, Writing};

/// All of a load but its input.
#[derive(Clone, clap::Args, Serialize, Deserialize)]
pub(crate) struct Load {
    /// The table, which is created if it is missing
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(crate) table: String,
    /// The table's database, if it is not that of --db
    #[arg(long, value_name = "PATH|URL")]
    pub(crate) target: Option<Address>,
    /// Take all the files as one input
    #[arg(long, conflicts_with = "keep_going")]
    #[serde(skip)]
    pub(crate) together: bool,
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
    /// The name and value of the parameter that lists the files, if a correction has other files than
    /// the instance that it corrects.
    #[serde(default)]
    files: Option<(String, String)>,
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
    pub(crate) fn resolve(&mut self, app: &App, input: &LoadInput, launch: &Launch) -> Result<()> {
        self.resolved = None;
        let key_as_spelt = InstanceKey::of("load", &self.job(app, input)?.parameters(&[])?);
        let other = app.other(self.target.as_ref().map(|target| &target.0))?;
        let database = other.as_ref().unwrap_or(&app.database);
        let found = ResolvedTable::find(database, &self.table, &app.database.repository())?;
        let mut names = (other.as_ref().map(Database::location), self.table.clone());
        if let Destination::Table { database, name } = &found.destination
            && (database, name) != (&names.0, &names.1)
            && !has_loaded(app, &key_as_spelt, &found.destination)?
        {
            names = (database.clone(), name.clone());
        }
        let resolved =
            Resolved { target: names.0, table: names.1, schema: found.schema, files: None };
        self.resolved = Some(resolved.clone());
        if launch.correct.is_some() {
            let files = self.files_to_correct(app, input, &found.destination)?;
            self.resolved = Some(Resolved { files, ..resolved });
        }
        Ok(())
    }

    /// The parameter that lists the files of the load which a correction means, if the correction
    /// has only some of that load's files, or more.
    fn files_to_correct(
        &self,
        app: &App,
        input: &LoadInput,
        destination: &Destination,
    ) -> Result<Option<(String, String)>> {
        let (LoadInput::Files(paths), Some(history)) = (input, app.repository()?) else {
            return Ok(None);
        };
        let own_key = InstanceKey::of("load", &self.job(app, input)?.parameters(&[])?);
        if history.latest(&own_key)?.is_some() {
            return Ok(None);
        }
        let Some(instance) = load_with_more_or_fewer(&history, destination, paths)? else {
            return Ok(None);
        };
        if !self.together {
            let (path, id) = (paths[0].display(), instance.id);
            let message = format!("instance {id} loaded {path} together with other files");
            return Err(Error::refused(Refusal::WrongState, message).with_hint(
                "a correction replaces them all, so give the whole set, and --together",
            ));
        }
        let named =
            |name: &str| Some((name.to_owned(), instance.parameters.get(name)?.to_string()));
        Ok(named("files").or_else(|| named("file")))
    }

    pub(super) fn job(&self, app: &App, input: &LoadInput) -> Result<Job> {
        let (identity, records) = match input {
            LoadInput::Files(paths) => {
                let files = Files::all(paths).if_missing(IfMissing::Refuse);
                let mut names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
                names.sort();
                let corrected = self.resolved.as_ref().and_then(|it| it.files.as_ref());
                let identity = match (corrected, &names[..]) {
                    (Some((name, value)), _) => (name.as_str(), value.clone()),
                    (None, [name]) => ("file", name.to_string()),
                    (None, names) => ("files", serde_json::json!(names).to_string()),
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
        let job = self.builder(app, "load", identity, records)?;
        Ok(job.on_changed(OnChanged::New).each_file_once().build()?)
    }

    /// A job whose one step takes `records` through these options.
    pub(super) fn builder(
        &self,
        app: &App,
        job: &str,
        (name, value): (&str, String),
        records: Records,
    ) -> Result<JobBuilder> {
        let other = app.other(self.target.as_ref().map(|target| &target.0))?;
        let options = TableOptions { create: true, ..self.writing.options()? };
        let table = other.as_ref().unwrap_or(&app.database).upsert(Template::literal(&self.table));
        let resolved = self.resolved.clone().unwrap_or_else(|| Resolved {
            target: other.as_ref().map(Database::location),
            table: self.table.clone(),
            schema: None,
            files: None,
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
fn has_loaded(app: &App, key: &InstanceKey, destination: &Destination) -> Result<bool> {
    let Some(history) = app.repository()? else { return Ok(false) };
    let Some(instance) = history.latest(key)? else { return Ok(false) };
    let last = history.manifests(instance.id)?.pop();
    Ok(last.is_some_and(|stored| stored.manifest.destination.as_ref() == Some(destination)))
}

/// The newest load that had one of these files, if it had all of them or no others.
fn load_with_more_or_fewer(
    history: &dyn History,
    destination: &Destination,
    paths: &[PathBuf],
) -> Result<Option<JobInstance>> {
    let paths: Vec<_> = paths.iter().filter_map(|path| path.to_str()).collect();
    let loads = history.loads_of_files(&FileSearch { destination, paths: &paths, digests: &[] })?;
    let Some(newest) = loads.first().map(|load| &load.stored) else { return Ok(None) };
    let given: BTreeSet<_> = paths.into_iter().collect();
    let loaded = newest.manifest.parts.iter().map(|part| part.path.as_str()).collect();
    if !given.is_subset(&loaded) && !given.is_superset(&loaded) {
        return Ok(None);
    }
    Ok(history.instance(newest.instance)?.filter(|instance| instance.job == "load"))
}

fn renamed_field(text: &str) -> Result<(String, String)> {
    let names =
        text.rsplit_once('=').filter(|(field, column)| !field.is_empty() && !column.is_empty());
    let (field, column) = names.ok_or_else(|| Error::invalid("write FIELD=COLUMN"))?;
    Ok((field.to_owned(), column.to_owned()))
}
