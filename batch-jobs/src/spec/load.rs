//! The built-in job that loads files or a stream into a table.

use std::{collections::BTreeSet, path::PathBuf};

use batch_core::{
    Error, InstanceKey, JobInstance, Refusal, Result, Split, Template,
    ledger::Destination,
    store::{FileSearch, History},
};
use batch_flow::{Job, JobBuilder, Launch, OnChanged, Step};
use batch_io::{Captured, Files, IfMissing, Mapping, Records, ResolvedTable, TableOptions, Tables};
use batch_repository::Database;
use serde::{Deserialize, Serialize};

use super::identified;
use crate::{
    app::App,
    options::{Address, ReadSpec, TableSpec},
    paths::make_absolute,
};

/// A load's table and options: all of it but its input.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LoadSpec {
    /// The table, which is created if it is missing.
    pub table: String,
    /// The table's database, if it is not the history's.
    pub target: Option<Address>,
    /// Whether several files are one input, and not an instance each.
    #[serde(skip)]
    pub together: bool,
    /// How to split the input into partitions that load side by side.
    pub partitions: Option<Split>,
    /// Fields that go to a column of another name, each with that column.
    #[serde(default)]
    pub rename: Vec<(String, String)>,
    /// How the input is read.
    pub reading: ReadSpec,
    /// How the table is written.
    pub writing: TableSpec,
    /// Set by the first launch, so that restarts and replays reach the same table. Release 0.1 had none.
    #[serde(rename = "resolved")]
    pub identity: Option<LoadIdentity>,
}

/// The names under which the history knows a load, however its table and database were spelt.
#[derive(Clone, Serialize, Deserialize)]
pub struct LoadIdentity {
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

/// What a load reads.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LoadInput {
    /// Files that are one input together.
    Files(Vec<PathBuf>),
    /// Standard input or a pipe. A restart has only its snapshot.
    Stream {
        /// The digest of the stream's bytes, which identifies the instance.
        sha256: String,
        /// The stream's bytes, for the first attempt.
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

impl LoadSpec {
    pub(crate) fn make_paths_absolute(&mut self) -> Result<()> {
        make_absolute(self.reading.archive.iter_mut().chain(&mut self.reading.layout))
    }

    /// The table's database, unless that is the history's.
    pub(crate) fn other_database(&self, app: &App) -> Result<Option<Database>> {
        app.other(self.target.as_ref().map(|target| &target.0))
    }

    /// Finds the table, so that all its names and addresses identify one instance of `input`.
    pub(crate) fn identify(&mut self, app: &App, input: &LoadInput, launch: &Launch) -> Result<()> {
        self.identity = None;
        let key_as_spelt = self.instance_key(app, input)?;
        let other = self.other_database(app)?;
        let database = other.as_ref().unwrap_or(&app.database);
        let found = ResolvedTable::find(database, &self.table, &app.database.repository())?;
        let mut names = (other.as_ref().map(Database::location), self.table.clone());
        if let Destination::Table { database, name } = &found.destination
            && (database, name) != (&names.0, &names.1)
            && !has_loaded(app, &key_as_spelt, &found.destination)?
        {
            names = (database.clone(), name.clone());
        }
        let identity =
            LoadIdentity { target: names.0, table: names.1, schema: found.schema, files: None };
        self.identity = Some(identity.clone());
        if launch.correct.is_some() || self.together {
            let files = self.corrected_files(app, input, &found.destination, launch)?;
            self.identity = Some(LoadIdentity { files, ..identity });
        }
        Ok(())
    }

    fn instance_key(&self, app: &App, input: &LoadInput) -> Result<InstanceKey> {
        Ok(InstanceKey::of("load", &self.job(app, input, &Launch::default())?.parameters(&[])?))
    }

    /// A correction may have more or fewer files than the load that it corrects. In that case, this
    /// gives that load's `files` parameter, so that both have one identity. So does a later launch
    /// with the files of such a correction.
    fn corrected_files(
        &self,
        app: &App,
        input: &LoadInput,
        destination: &Destination,
        launch: &Launch,
    ) -> Result<Option<(String, String)>> {
        let (LoadInput::Files(paths), Some(history)) = (input, app.repository()?) else {
            return Ok(None);
        };
        let key = self.instance_key(app, input)?;
        if history.latest(&key)?.is_some() {
            return Ok(None);
        }
        let Some((instance, overlap)) = newest_load_of(&history, destination, paths)? else {
            return Ok(None);
        };
        if launch.correct.is_none() && overlap != Overlap::Same {
            return Ok(None);
        }
        if overlap == Overlap::Partial {
            let message = format!("instance {} had some of these files, and others", instance.id);
            return Err(Error::refused(Refusal::WrongState, message).with_hint(
                "correct it first with only the files that stay, and then again with all of these",
            ));
        }
        if !self.together {
            let (path, id) = (paths[0].display(), instance.id);
            let message = format!("instance {id} loaded {path} together with other files");
            return Err(Error::refused(Refusal::WrongState, message).with_hint(format!(
                "a correction replaces them all, so give the whole set, and {}",
                batch_core::Setting::Together
            )));
        }
        let named =
            |name: &str| Some((name.to_owned(), instance.parameters.get(name)?.to_string()));
        Ok(named("files").or_else(|| named("file")))
    }

    pub(super) fn job(&self, app: &App, input: &LoadInput, launch: &Launch) -> Result<Job> {
        let (identity, records) = match input {
            LoadInput::Files(paths) => {
                let files = Files::all(paths).if_missing(IfMissing::Refuse);
                let mut names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
                names.sort();
                let corrected = self.identity.as_ref().and_then(|identity| identity.files.as_ref());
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
        let mut options = self.reading.options(&self.writing)?;
        // A restart cannot change its options, and release 0.1 accepted those of other formats.
        options.file.ignore_inapplicable = launch.restarts.is_some();
        let step = self.step(app, records.with_options(options))?;
        let job = self.builder(app, "load", identity)?.start(step);
        Ok(job.on_changed(OnChanged::New).each_file_once().build()?)
    }

    /// A job without steps, which the table and one more parameter identify.
    pub(super) fn builder(
        &self,
        app: &App,
        job: &str,
        (name, value): (&str, String),
    ) -> Result<JobBuilder> {
        let (target, table) = match self.identity.clone() {
            Some(identity) => (identity.target, identity.table),
            None => {
                (self.other_database(app)?.as_ref().map(Database::location), self.table.clone())
            }
        };
        let names = [("target", target), ("table", Some(table)), (name, Some(value))];
        Ok(identified(Job::builder(job), names))
    }

    /// The step that writes `records` to the table.
    pub(super) fn step(&self, app: &App, records: Records) -> Result<Step> {
        let database = self.other_database(app)?.unwrap_or_else(|| app.database.clone());
        let options = TableOptions { create: true, ..self.writing.options()? };
        let mut table = database.upsert(Template::literal(&self.table)).options(options);
        if let Some(LoadIdentity { schema: Some(schema), .. }) = &self.identity {
            table = table.in_schema(schema.clone());
        }
        let mut step = Step::chunk("load").read(records);
        if !self.rename.is_empty() {
            let rename = |mapping: Mapping, (field, column): &(String, String)| {
                mapping.rename(field, column)
            };
            step = step.transform(self.rename.iter().fold(Mapping::new(), rename));
        }
        Ok(self.partitions.into_iter().fold(step.write(table), Step::partitions))
    }
}

/// Whether an instance with this key went to `destination`. Release 0.1 made keys of the names as typed.
fn has_loaded(app: &App, key: &InstanceKey, destination: &Destination) -> Result<bool> {
    let Some(history) = app.repository()? else { return Ok(false) };
    let Some(instance) = history.latest(key)? else { return Ok(false) };
    let last = history.manifests(instance.id)?.pop();
    Ok(last.is_some_and(|stored| stored.manifest.destination.as_ref() == Some(destination)))
}

/// How a set of files compares with that of an earlier load.
#[derive(PartialEq)]
enum Overlap {
    Same,
    /// One set contains the other.
    Nested,
    Partial,
}

/// The newest load that had one of these files.
fn newest_load_of(
    history: &dyn History,
    destination: &Destination,
    paths: &[PathBuf],
) -> Result<Option<(JobInstance, Overlap)>> {
    let paths: Vec<_> = paths.iter().filter_map(|path| path.to_str()).collect();
    let loads = history.loads_of_files(&FileSearch { destination, paths: &paths, digests: &[] })?;
    let Some(newest) = loads.first().map(|load| &load.stored) else { return Ok(None) };
    let given: BTreeSet<_> = paths.into_iter().collect();
    let loaded = newest.manifest.parts.iter().map(|part| part.path.as_str()).collect();
    let overlap = match (given.is_subset(&loaded), given.is_superset(&loaded)) {
        (true, true) => Overlap::Same,
        (false, false) => Overlap::Partial,
        _ => Overlap::Nested,
    };
    let instance = history.instance(newest.instance)?.filter(|instance| instance.job == "load");
    Ok(instance.map(|instance| (instance, overlap)))
}
