//! What a command works on: the database, and the jobs that this program was built with.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use batch_core::{BoxError, Error, InstanceId, JobInstance, Result, nearest, store::History};
use batch_flow::Job;
use batch_repository::{Database, Repository};

pub(crate) type JobFactory = Box<dyn Fn(&Database) -> Result<Job, BoxError> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Site {
    /// Holds the repository, and is the default target.
    pub(crate) database: Database,
    /// Whether the operator has named it, or an instance in it.
    is_meant: Arc<AtomicBool>,
    jobs: Arc<[JobFactory]>,
}

impl Site {
    pub(crate) fn new(location: Option<&str>, jobs: Vec<JobFactory>) -> Result<Self> {
        let database = Database::new(location.unwrap_or("batch.db"))?;
        Ok(Self { database, is_meant: Arc::new(location.is_some().into()), jobs: jobs.into() })
    }

    /// The database that a job names, unless that is the repository's own.
    pub(crate) fn other(&self, named: Option<&Database>) -> Result<Option<Database>> {
        let other = named.filter(|named| named.location() != self.database.location());
        match other {
            Some(other) if !self.is_meant.load(Ordering::Relaxed) => {
                let message =
                    format!("the job works on {other}, but nothing says where its history goes");
                Err(Error::invalid(message)
                    .with_hint("add --db with that same database, or with another for the history"))
            }
            other => Ok(other.cloned()),
        }
    }

    /// The repository, if there is one. Creates nothing.
    pub(crate) fn repository(&self) -> Result<Option<Repository>> {
        Repository::open(&self.database)
    }

    /// An instance that has to exist, and its repository.
    pub(crate) fn instance(&self, id: InstanceId) -> Result<(Repository, JobInstance)> {
        let database = &self.database;
        let repository = self.repository()?.ok_or_else(|| {
            Error::invalid(format!("there is no instance {id}: no job has run in {database}"))
                .with_hint("name the database with --db or BATCH_DB")
        })?;
        let instance = repository.instance(id)?.ok_or_else(|| {
            Error::invalid(format!("there is no instance {id} in {database}"))
                .with_hint("`batchctl list` shows those that there are")
        })?;
        self.is_meant.store(true, Ordering::Relaxed);
        Ok((repository, instance))
    }

    /// A job that `main` has registered.
    pub(crate) fn registered(&self, name: &str) -> Result<Job> {
        let (mut names, mut fault) = (Vec::new(), None);
        for build in self.jobs.iter() {
            match build(&self.database) {
                Ok(job) if job.name() == name => return Ok(job),
                Ok(job) => names.push(job.name().to_owned()),
                Err(error) => fault = Some(error),
            }
        }
        if let Some(fault) = fault {
            return Err(Error::invalid(format!("a job of this program does not build: {fault}")));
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
