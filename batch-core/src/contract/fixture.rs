//! Short ways to get a repository into a state.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use chrono::Utc;

pub(super) use crate::{connector::*, ledger::*, report::*, store::*, *};

/// A claimed execution. Its methods panic on any error.
pub struct Run<'r> {
    /// The repository that was claimed in.
    pub repository: &'r dyn JobRepository,
    /// The execution's lease.
    pub lease: Lease,
    /// The heartbeat that renews the lease.
    pub heartbeat: Box<dyn Heartbeat>,
    steps: u32,
}

/// A step execution, and how far its slot has come.
#[derive(Debug, Clone)]
pub struct Work {
    /// The lease under which the step commits.
    pub lease: Lease,
    /// The step execution.
    pub step: StepExecutionId,
    /// The slot's state.
    pub progress: Progress,
}

/// Everything that a claim borrows.
pub struct Launch {
    /// The job's name.
    pub job: String,
    /// A `day` that identifies, a setting and a secret.
    pub parameters: JobParameters,
    /// The instance key of the job and its parameters.
    pub key: InstanceKey,
    /// The length of the lease: a minute, unless a test changes it.
    pub lease: Duration,
    /// This process.
    pub owner: Owner,
    /// The stored invocation, from which a launcher would repeat the launch.
    pub invocation: ExecutionContext,
}

impl Launch {
    /// A launch of `job` for one `day`.
    pub fn of(job: &str, day: i64) -> Self {
        let other = |name: &str, value: &str, role| Parameter {
            name: name.into(),
            value: value.into(),
            role,
        };
        let parameters = JobParameters::from(vec![
            Parameter::identifying("day", day),
            other("mode", "fast", Role::Setting),
            other("token", "hush", Role::Secret),
        ]);
        Self {
            job: job.into(),
            key: InstanceKey::of(job, &parameters),
            parameters,
            lease: Duration::from_secs(60),
            owner: owner(),
            invocation: values("file", "job.toml"),
        }
    }

    /// A claim with a token of its own.
    pub fn claim<'a>(&'a self, instance: Claimant<'a>) -> Claim<'a> {
        static TOKEN: AtomicU64 = AtomicU64::new(0);
        Claim {
            at: Utc::now(),
            instance,
            newest_of_job: None,
            token: !(u64::from(std::process::id()) << 32 | TOKEN.fetch_add(1, Ordering::Relaxed)),
            parameters: &self.parameters,
            definition: "digest",
            invocation: &self.invocation,
            owner: &self.owner,
            lease: self.lease,
        }
    }

    /// A claim for the revision that follows `after`.
    pub fn revision<'a>(&'a self, after: Option<&'a JobInstance>, link: Option<Link>) -> Claim<'a> {
        self.claim(Claimant::New { job: &self.job, key: &self.key, after, link })
    }

    /// Claims the first revision, or restarts it.
    pub fn run<'r>(&self, repository: &'r dyn JobRepository) -> Run<'r> {
        let claimed = match repository.latest(&self.key).unwrap() {
            Some(seen) => Run::claim(repository, &self.claim(Claimant::Restart(&seen))),
            None => Run::claim(repository, &self.revision(None, None)),
        };
        claimed.expect("the claim succeeds")
    }
}

impl<'r> Run<'r> {
    /// Makes a claim.
    pub fn claim(repository: &'r dyn JobRepository, claim: &Claim<'_>) -> Option<Self> {
        let Claimed { lease, heartbeat } = repository.claim(claim).unwrap()?;
        Some(Self { repository, lease, heartbeat, steps: 0 })
    }

    /// Starts, or restarts, the job `import` for one day.
    pub fn of_day(repository: &'r dyn JobRepository, day: i64) -> Self {
        Launch::of("import", day).run(repository)
    }

    /// Starts the job `import` for one day, and pins `manifest` in its first visit.
    pub(super) fn pinned(
        repository: &'r dyn JobRepository,
        day: i64,
        manifest: &Manifest,
        keys: Vec<KeyBlock>,
    ) -> (Self, Work, ManifestId) {
        let mut run = Self::of_day(repository, day);
        let work = run.visit(0);
        let id = run.pin(&work, manifest, keys);
        (run, work, id)
    }

    /// The run's instance, as the history has it now.
    pub fn instance(&self) -> JobInstance {
        self.repository.instance(self.lease.instance).unwrap().unwrap()
    }

    /// The run's execution, as the history has it now.
    pub fn execution(&self) -> JobExecution {
        let executions = self.repository.executions(self.lease.instance).unwrap();
        executions.into_iter().find(|it| it.id == self.lease.execution).unwrap()
    }

    /// The visits of the run's instance.
    pub fn visits(&self) -> Vec<Visit> {
        self.repository.visits(self.lease.instance).unwrap()
    }

    /// Begins a new visit of the step `load` on the main line.
    pub fn visit(&mut self, position: u32) -> Work {
        self.start(new_visit("", position))
    }

    /// Resumes the visit of an earlier attempt.
    pub fn resume(&mut self, earlier: &Work) -> Work {
        self.start(VisitChoice::Resume(earlier.visit()))
    }

    /// Begins the run's next step execution.
    pub fn start(&mut self, visit: VisitChoice) -> Work {
        let start = StepStart { visit, number: self.steps, at: Utc::now() };
        self.steps += 1;
        let (step, progress) = self.repository.start_step(&self.lease, &start).unwrap();
        Work { lease: self.lease, step, progress }
    }

    /// Records the next commit of `work`.
    pub fn record(&self, work: &mut Work, outcome: Outcome) -> Commit {
        let commit = work.next(outcome);
        self.repository.record(&commit).unwrap();
        work.progress = commit.progress.clone();
        commit
    }

    /// Stores a manifest for `work`'s visit.
    pub fn pin(&self, work: &Work, manifest: &Manifest, keys: Vec<KeyBlock>) -> ManifestId {
        let visit = self.visits().into_iter().find(|it| it.id == work.visit()).unwrap();
        let (lease, keys) = (&self.lease, stream(keys));
        self.repository.save_manifest(lease, visit.id, visit.manifest, manifest, keys).unwrap()
    }

    /// Ends the execution, and returns the instance.
    pub fn end(&self, status: BatchStatus) -> JobInstance {
        self.repository.end_execution(&self.lease, &ending(status), Utc::now()).unwrap();
        self.instance()
    }
}

impl Work {
    /// The visit that the step execution works on.
    pub fn visit(&self) -> VisitId {
        self.progress.slot.visit
    }

    /// The commit that would come next.
    pub fn next(&self, outcome: Outcome) -> Commit {
        self.progress.advance(self.lease, self.step, outcome)
    }
}

/// Seals at once, and returns the same commit until `progress` is advanced.
impl Turn for Work {
    fn seal(&mut self, outcome: Outcome) -> Result<Commit> {
        Ok(self.next(outcome))
    }
}

pub(super) fn new_visit(branch: &str, position: u32) -> VisitChoice {
    let place = Place { branch: branch.into(), position };
    VisitChoice::New { name: "load".into(), kind: NodeKind::Chunk, place }
}

pub(super) fn owner() -> Owner {
    Owner { host: "host".into(), user: "user".into(), process: std::process::id() }
}

pub(super) fn ending(status: BatchStatus) -> ExecutionEnd {
    let error = Error::failed("it \0 broke").with_hint("mend it").report();
    ExecutionEnd {
        status,
        exit: ExitStatus::new(status.as_str()).described("it's \0 over"),
        error: (status == BatchStatus::Failed).then_some(error),
    }
}

pub(super) fn step_ending(status: BatchStatus) -> StepEnd {
    let ExecutionEnd { status, exit, error } = ending(status);
    let published = ExecutionContext::default();
    StepEnd { status, exit, error, failure_handled: false, published, at: Utc::now() }
}

pub(super) fn values(name: &str, value: impl serde::Serialize) -> ExecutionContext {
    let mut values = ExecutionContext::default();
    values.put(name, value).unwrap();
    values
}

pub(super) fn stream<T: Send + 'static>(items: Vec<T>) -> Stream<'static, T> {
    Box::new(items.into_iter().map(Ok))
}

/// Collects a stream. Panics on an error.
pub fn all<T>(stream: Stream<'_, T>) -> Vec<T> {
    stream.collect::<Result<_>>().unwrap()
}

/// The outcome of records with these fates, spelt like `i2r1`.
pub fn outcome(fates: &str) -> Outcome {
    let fates = Fates::try_from(fates.to_owned()).unwrap();
    Outcome { fates: fates.into_each().collect(), ..Outcome::default() }
}

/// A reject on this line.
pub fn reject(line: u64) -> Reject {
    let key = vec![line.to_string()];
    Reject { line, key, reason: "bad".into(), raw: "a,b".into(), ..Reject::default() }
}

/// A change by the record with this ordinal, or a deletion.
pub fn change(ordinal: Option<u64>, old: &str) -> Change {
    let new = ordinal.map(|_| "82".to_owned());
    let (key, column, old) = (vec!["4".into()], "units".into(), Some(old.into()));
    Change { ordinal, key, column, old, new, ..Change::default() }
}

/// The manifest of a file that goes to this table in the repository's database.
pub fn manifest(table: &str) -> Manifest {
    Manifest {
        source: "receipts.csv".into(),
        records: 5,
        sha256: "ab".repeat(32),
        key: vec!["id".into()],
        destination: Some(Destination::Table { database: None, name: table.into() }),
        detail: values("blocks", [u64::MAX]),
        ..Manifest::default()
    }
}

/// A block of ten keys from `low` to `high`.
pub fn block(first: u64, low: &[u8], high: &[u8]) -> KeyBlock {
    KeyBlock { first, records: 10, low: low.into(), high: high.into(), packed: vec![0, 255, 92] }
}
