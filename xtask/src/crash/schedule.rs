//! What a seed stands for: a job, and the faults that befall it.

use std::time::Duration;

use fastrand::Rng;

use super::tripwire::{Commits, Side};
use crate::rig::Engine;

#[derive(Debug, Clone)]
pub(super) struct Schedule {
    pub(super) seed: u64,
    pub(super) repository: Engine,
    /// The database of the job's tables, if it is not the repository's.
    pub(super) elsewhere: Option<Engine>,
    pub(super) source: Source,
    pub(super) target: Target,
    pub(super) interface: Interface,
    pub(super) rows: usize,
    /// Bytes added to each record, so that the input outgrows what a runner reads ahead.
    pub(super) padding: usize,
    pub(super) chunk_size: Option<usize>,
    /// Whether four processes run it together. Their faults are drawn as it is played.
    pub(super) is_joined: bool,
    pub(super) writing: Writing,
    /// One for each launch, until the job is complete.
    pub(super) faults: Vec<(Fault, Trigger)>,
    /// The same for an undo of the complete job. There is none without faults.
    pub(super) undo_faults: Vec<(Fault, Trigger)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Writing {
    Chunked,
    Atomic,
    /// In place of [`Policy::DeleteMissing`].
    Replace,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Interface {
    /// `load` or `export`.
    Command,
    /// With a second step, which must not run before the first is done.
    JobFile,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    OrderedFile,
    ShuffledFile,
    KeylessFile,
    StandardInput,
    SeveralFiles,
    Table(Pin),
    Query(Pin),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pin {
    Snapshot,
    Verify,
    /// Neither is asked for, so that an export is written while it is pinned.
    OnePass,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Target {
    NewTable,
    EmptyTable,
    FilledTable(Policy),
    Csv,
    JsonLines,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Policy {
    Update,
    DeleteMissing,
    /// Stored values stay, and so does the first record of each key.
    KeepFirst,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    Kill,
    /// A kill that must find the target one chunk ahead of the repository.
    KillBeforeCheckpoint,
    Terminate,
    /// SIGSTOP, a second launch, and SIGCONT while or after that one runs.
    Pause,
    ServerCrash,
    /// The server stays down until the runner gives up.
    Outage,
    Cut,
    /// The client loses its connection, and its COMMIT reaches the server a little later.
    CutInFlight,
    FileSizeLimit,
    Rewrite,
    /// Another job writes other values to the same keys.
    Rival,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Trigger {
    /// A line of the log, and then this many microseconds.
    Logged(Aim, u64),
    /// The same for the lines that tell of a commit.
    Committed(Aim, u64),
    /// A COMMIT, which the proxy holds while the fault strikes.
    Proxy(Aim, Commits, Side),
    After(Duration),
}

/// Which one of a launch's lines or COMMITs.
#[derive(Debug, Clone, Copy)]
pub(super) enum Aim {
    Nth(usize),
    /// So far through those that are to be expected.
    Percent(usize),
}

impl Aim {
    pub(super) fn among(self, expected: usize) -> usize {
        match self {
            Self::Nth(n) => n,
            Self::Percent(percent) => (expected * percent).div_ceil(100).max(1),
        }
    }
}

impl Source {
    pub(super) fn is_database(self) -> bool {
        matches!(self, Self::Table(_) | Self::Query(_))
    }

    pub(super) fn pin(self) -> Pin {
        match self {
            Self::Table(pin) | Self::Query(pin) => pin,
            Self::StandardInput => Pin::Snapshot,
            _ => Pin::Verify,
        }
    }
}

impl Target {
    pub(super) fn is_file(self) -> bool {
        matches!(self, Self::Csv | Self::JsonLines)
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

impl Schedule {
    /// The first four are written out, and the others drawn.
    pub(super) fn of(seed: u64) -> Self {
        use {Engine::*, Fault::*};
        let at_chunk = |n, side| Trigger::Proxy(Aim::Nth(n), Commits::OfChunks, side);
        // Each stops the third chunk between its two commits. The proxy sees only PostgreSQL's.
        let (repository, elsewhere, fault) = match seed {
            0 => (Postgres, None, (Outage, at_chunk(3, Side::Before))),
            1 => (Postgres, Some(Postgres), (KillBeforeCheckpoint, at_chunk(5, Side::After))),
            2 => (Postgres, Some(Sqlite), (KillBeforeCheckpoint, at_chunk(3, Side::Before))),
            3 => (Sqlite, Some(Postgres), (KillBeforeCheckpoint, at_chunk(3, Side::After))),
            _ => return Self::draw(seed),
        };
        let interface = if fault.0 == Outage { Interface::JobFile } else { Interface::Command };
        Self { elsewhere, interface, faults: vec![fault], ..Self::ten_rows(seed, repository) }
    }

    fn ten_rows(seed: u64, repository: Engine) -> Self {
        let (source, target) = (Source::OrderedFile, Target::NewTable);
        let (rows, padding, chunk_size, faults) = (10, 0, Some(2), Vec::new());
        Self {
            seed,
            repository,
            elsewhere: None,
            interface: Interface::Command,
            source,
            target,
            rows,
            padding,
            chunk_size,
            is_joined: false,
            writing: Writing::Chunked,
            faults,
            undo_faults: Vec::new(),
        }
    }

    /// A load with default chunks that is killed at random moments until it finishes.
    pub(super) fn large(seed: u64, repository: Engine, rows: usize) -> Self {
        let rng = &mut Rng::with_seed(seed).fork();
        let source = pick(rng, &[Source::OrderedFile, Source::ShuffledFile]);
        let mut trigger = || match rng.bool() {
            true => Trigger::After(Duration::from_millis(rng.u64(..400))),
            false => Trigger::Committed(Aim::Nth(1), rng.u64(..30_000)),
        };
        let faults = (0..200).map(|_| (Fault::Kill, trigger())).collect();
        let target = Target::FilledTable(Policy::Update);
        Self { source, target, rows, chunk_size: None, faults, ..Self::ten_rows(seed, repository) }
    }

    pub(super) fn joined(seed: u64) -> Self {
        use {Policy::*, Source::*, Target::*};
        let rng = &mut Rng::with_seed(seed).fork();
        let filled = [Update, DeleteMissing, KeepFirst].map(FilledTable);
        Self {
            elsewhere: pick(rng, &[None, Some(Engine::Postgres)]),
            source: pick(rng, &[OrderedFile, ShuffledFile, StandardInput, SeveralFiles]),
            target: pick(rng, &[&[NewTable, EmptyTable], &filled[..]].concat()),
            rows: rng.usize(1000..2000),
            chunk_size: Some(rng.usize(3..=6)),
            is_joined: true,
            ..Self::ten_rows(seed, Engine::Postgres)
        }
    }

    fn draw(seed: u64) -> Self {
        use {Policy::*, Source::*, Target::*};
        let rng = &mut Rng::with_seed(seed).fork();
        let pin = pick(rng, &[Pin::Snapshot, Pin::Verify]);
        let files = [OrderedFile, ShuffledFile, KeylessFile, StandardInput, SeveralFiles];
        let source = pick(rng, &[&files[..], &[Table(pin), Query(pin)]].concat());
        let tables = [NewTable, EmptyTable, FilledTable(Update)];
        let keyed = [FilledTable(DeleteMissing), FilledTable(KeepFirst)];
        let outputs = [Csv, JsonLines];
        let targets = match source {
            Table(_) | Query(_) => [&tables[..], &keyed, &outputs, &outputs].concat(),
            KeylessFile => [&tables[..], &outputs].concat(),
            _ => [&tables[..], &keyed].concat(),
        };
        let target = pick(rng, &targets);
        let interface = match source {
            _ if source.is_database() != target.is_file() => Interface::JobFile,
            StandardInput => Interface::Command,
            _ => pick(rng, &[Interface::Command, Interface::Command, Interface::JobFile]),
        };
        let (chunk_size, chunks) = (rng.usize(1..=12), rng.usize(8..=24));
        let mut schedule = Self {
            elsewhere: pick(rng, &[None, Some(Engine::Postgres), Some(Engine::Sqlite)]),
            source,
            target,
            interface,
            rows: chunk_size * chunks - rng.usize(..chunk_size),
            chunk_size: Some(chunk_size),
            ..Self::ten_rows(seed, pick(rng, &Engine::BOTH))
        };
        if matches!(source, Table(_)) && target.is_file() && rng.u8(..3) > 0 {
            (schedule.source, schedule.chunk_size) = (Table(Pin::OnePass), None);
            // Enough for several ranges of keys.
            (schedule.rows, schedule.padding) = pick(rng, &[(schedule.rows, 0), (400, 45_000)]);
        }
        let early = |rng: &mut Rng| Trigger::Committed(Aim::Percent(rng.usize(1..40)), 0);
        if schedule.can_have_rival() && rng.u8(..4) == 0 {
            // Alone, because a resumed instance would keep out the records that the rival has delivered.
            schedule.faults = vec![(Fault::Rival, early(rng))];
            return schedule;
        }
        if !target.is_file() && rng.u8(..3) == 0 {
            let replaces = target == FilledTable(DeleteMissing) && rng.u8(..3) > 0;
            schedule.writing = if replaces { Writing::Replace } else { Writing::Atomic };
        }
        if !target.is_file() && schedule.is_keyed() && rng.u8(..3) == 0 {
            schedule.undo_faults =
                (0..rng.usize(1..=3)).map(|_| schedule.draw_fault(rng)).collect();
        }
        if source != StandardInput && schedule.writing == Writing::Chunked && rng.u8(..6) == 0 {
            schedule.padding = pick(rng, &[0, 12_000_000 / schedule.rows]);
            schedule.faults.push((Fault::Rewrite, early(rng)));
        }
        for _ in schedule.faults.len()..rng.usize(1..=4) {
            let fault = schedule.draw_fault(rng);
            schedule.faults.push(fault);
        }
        schedule
    }

    fn draw_fault(&self, rng: &mut Rng) -> (Fault, Trigger) {
        use Fault::*;
        let mut faults = vec![Kill, Kill, Terminate, Pause];
        if self.postgres_writes() > 0 {
            faults.extend([ServerCrash, Cut, Cut, CutInFlight]);
        }
        if self.uses(Engine::Sqlite) || self.target.is_file() {
            faults.push(FileSizeLimit);
        }
        let fault = pick(rng, &faults);
        // Much happens at the end: deleting, sealing, renaming, closing.
        let aim =
            Aim::Percent(if rng.u8(..4) == 0 { rng.usize(85..=100) } else { rng.usize(..85) });
        let commits = pick(rng, &[Commits::All, Commits::OfWrites, Commits::OfChunks]);
        let trigger = match fault {
            CutInFlight => Trigger::Proxy(aim, commits, Side::Before),
            _ if fault == Cut || (self.postgres_writes() > 0 && rng.bool()) => {
                Trigger::Proxy(aim, commits, pick(rng, &[Side::Before, Side::After]))
            }
            _ => Trigger::Logged(aim, pick(rng, &[0, 1]) * rng.u64(..2_000)),
        };
        (fault, trigger)
    }

    fn can_have_rival(&self) -> bool {
        matches!(self.source, Source::OrderedFile | Source::ShuffledFile | Source::SeveralFiles)
            && matches!(
                self.target,
                Target::NewTable | Target::EmptyTable | Target::FilledTable(Policy::Update)
            )
    }

    pub(super) fn is_keyed(&self) -> bool {
        self.source != Source::KeylessFile
    }

    pub(super) fn uses(&self, engine: Engine) -> bool {
        self.repository == engine || self.elsewhere == Some(engine)
    }

    /// How many transactions on PostgreSQL each chunk takes.
    pub(super) fn postgres_writes(&self) -> usize {
        let target = self.elsewhere.filter(|_| !self.target.is_file());
        [Some(self.repository), target].iter().filter(|it| **it == Some(Engine::Postgres)).count()
    }
}
