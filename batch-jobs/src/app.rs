//! The history's database, and the jobs that a program has registered.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use batch_core::{
    BoxError, Error, InstanceId, JobInstance, Remedy, Result, Setting, nearest, store::History,
};
use batch_flow::Job;
use batch_repository::{Database, Memo, Repository};

/// Builds a job in Rust, given the history's database.
pub type JobFactory = Arc<dyn Fn(&Database) -> Result<Job, BoxError> + Send + Sync>;

/// What every launch and report works on: a history, and the program's own jobs.
#[derive(Clone)]
pub struct App {
    /// The database that holds the history. It is also the default source and target.
    pub database: Database,
    /// Whether the caller has named the database, or an instance in it.
    is_chosen: Arc<AtomicBool>,
    jobs: Vec<JobFactory>,
    memo: Option<Memo>,
}

impl App {
    /// An app that keeps its history in `database`.
    pub fn new(database: Database) -> Self {
        Self { database, is_chosen: Arc::new(true.into()), jobs: Vec::new(), memo: None }
    }

    /// An app that keeps its history in `batch.db` in the current folder. It refuses to start a job
    /// on another database, because a launch from another folder would not find that history.
    pub fn with_default_database() -> Result<Self> {
        Ok(Self { is_chosen: Arc::default(), ..Self::new(Database::new("batch.db")?) })
    }

    /// Registers a job in Rust, so that it can be run, restarted and replayed by its name. `build`
    /// is called whenever a job is looked up, so it should only describe the job.
    #[must_use]
    pub fn job<E: Into<BoxError>>(
        mut self,
        build: impl Fn(&Database) -> Result<Job, E> + Send + Sync + 'static,
    ) -> Self {
        self.jobs.push(Arc::new(move |database| build(database).map_err(Into::into)));
        self
    }

    /// The same app, whose databases keep their answers in `memo`.
    pub(crate) fn with_memo(&self, memo: Memo) -> Self {
        Self { database: self.database.with_memo(&memo), memo: Some(memo), ..self.clone() }
    }

    /// The database that a job names, unless that is the history's.
    pub fn other(&self, named: Option<&Database>) -> Result<Option<Database>> {
        let other = named.filter(|named| named.location() != self.database.location());
        match other {
            Some(other) if !self.is_chosen.load(Ordering::Relaxed) => {
                let message =
                    format!("the job works on {other}, but nothing says where its history goes");
                Err(Error::invalid(message).with_hint(format!(
                    "add {} with that same database, or with another for the history",
                    Setting::Db
                )))
            }
            other => {
                Ok(other.map(|it| self.memo.as_ref().map_or(it.clone(), |memo| it.with_memo(memo))))
            }
        }
    }

    /// The repository, if a job has ever run in the database. Creates nothing.
    pub fn repository(&self) -> Result<Option<Repository>> {
        Repository::open(&self.database)
    }

    /// The repository and the instance `id`. It is an error if there is no such instance.
    pub fn instance(&self, id: InstanceId) -> Result<(Repository, JobInstance)> {
        let database = &self.database;
        let repository = self.repository()?.ok_or_else(|| {
            Error::invalid(format!("there is no instance {id}: no job has run in {database}"))
                .with_hint(format!("name the database with {} or BATCH_DB", Setting::Db))
        })?;
        let instance = repository.instance(id)?.ok_or_else(|| {
            Error::invalid(format!("there is no instance {id} in {database}"))
                .with_hint(format!("{} shows those that there are", Remedy::ListInstances))
        })?;
        self.is_chosen.store(true, Ordering::Relaxed);
        Ok((repository, instance))
    }

    /// Builds the registered job that is called `name`.
    pub fn registered(&self, name: &str) -> Result<Job> {
        let (mut names, mut failure) = (Vec::new(), None);
        for build in &self.jobs {
            match build(&self.database) {
                Ok(job) if job.name() == name => return Ok(job),
                Ok(job) => names.push(job.name().to_owned()),
                Err(error) => failure = Some(error),
            }
        }
        if let Some(error) = failure {
            return Err(Error::invalid(format!("a job of this program does not build: {error}")));
        }
        let hint = match nearest(name, names.iter().map(String::as_str)) {
            Some(near) => format!("did you mean {near}?"),
            None if names.is_empty() => {
                "a job in Rust runs from the program that it is part of".into()
            }
            None => format!("it has {}", names.join(", ")),
        };
        Err(Error::invalid(format!("this program has no job {name}")).with_hint(hint))
    }
}
