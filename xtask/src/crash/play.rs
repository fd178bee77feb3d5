//! Playing a schedule: a launch for each fault, then one in peace, then the checks.

use std::{
    fs,
    path::Path,
    process::Command,
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread,
    time::Duration,
};

use fastrand::Rng;

use super::{
    check::{self, equal},
    job::Job,
    model::expect,
    runner::{Ending, Event, PATIENCE, Runner},
    schedule::{Fault, Trigger, Writing},
    site::Site,
    tripwire::{Commits, Verdict},
};
use crate::{Result, rig::Engine};

pub(super) const COMPLETED: Option<i32> = Some(0);
pub(super) const FAILED: Option<i32> = Some(1);
pub(super) const STOPPED: Option<i32> = Some(3);
pub(super) const ALREADY_COMPLETE: Option<i32> = Some(4);
pub(super) const ALREADY_RUNNING: Option<i32> = Some(5);
pub(super) const INPUT_CHANGED: Option<i32> = Some(6);
pub(super) const UNAVAILABLE: Option<i32> = Some(75);
pub(super) const SIGNALLED: Option<i32> = None;

/// The most records in a chunk whose size is not given.
const DEFAULT_CHUNK: usize = 50_000;

/// What happened in a schedule.
#[derive(Default)]
pub(super) struct Story {
    /// How each launch ended.
    pub(super) lines: Vec<String>,
    /// Each fault that was tried, and whether it landed.
    pub(super) faults: Vec<(&'static str, bool)>,
    pub(super) time: Duration,
}

pub(super) struct Play<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) site: &'a mut Site,
    pub(super) story: &'a mut Story,
    pub(super) rng: Rng,
    /// Launches that said that they had completed the job.
    successes: usize,
    /// Whether a second job has run, whose outcome has been checked with this one's.
    has_met_rival: bool,
}

/// The COMMIT that the proxy holds, if that was the trigger. Dropping it lets the COMMIT pass.
pub(super) struct Held(Option<Sender<Verdict>>);

impl Held {
    pub(super) fn is_commit(&self) -> bool {
        self.0.is_some()
    }

    pub(super) fn settle(self, verdict: Verdict) {
        self.0.map(|proxy| proxy.send(verdict));
    }
}

pub(super) fn play(job: &Job<'_>, site: &mut Site, story: &mut Story) -> Result<()> {
    let rng = Rng::with_seed(job.schedule.seed);
    let (playing, over) = mpsc::channel::<()>();
    let output = job.output();
    thread::scope(|scope| {
        let watcher = scope.spawn(move || match output {
            Some((path, whole)) => watch_file(&path, &whole, &over),
            None => watch_table(job, &over),
        });
        let played = Play { job, site, story, rng, successes: 0, has_met_rival: false }.all();
        drop(playing);
        watcher.join().unwrap_or(Err("the watcher panicked".into()))?;
        played
    })
}

/// Fails if the output is ever seen under its final name with anything but its whole content.
fn watch_file(path: &Path, whole: &str, over: &Receiver<()>) -> Result<()> {
    while over.recv_timeout(Duration::from_millis(1)) == Err(RecvTimeoutError::Timeout) {
        if let Ok(seen) = fs::read(path) {
            let (length, is_whole) = (seen.len(), seen == whole.as_bytes());
            equal(&format!("{length} bytes under the final name are the output"), is_whole, true)?;
            thread::sleep(Duration::from_millis(10));
        }
    }
    Ok(())
}

/// Fails if a reader ever sees a part of an atomic load or of an undo.
fn watch_table(job: &Job<'_>, over: &Receiver<()>) -> Result<()> {
    let mut whole = [job.before.clone(), expect(job.schedule, &job.input, &job.before).rows];
    whole.iter_mut().for_each(|rows| rows.sort());
    while over.recv_timeout(Duration::from_millis(10)) == Err(RecvTimeoutError::Timeout) {
        let is_atomic = job.schedule.writing != Writing::Chunked || job.undone.get().is_some();
        // The table may not exist yet, or its server be down.
        if is_atomic && let Ok(mut seen) = job.table() {
            seen.sort();
            equal(
                &format!("a reader's {} rows are the old or the new", seen.len()),
                whole.contains(&seen),
                true,
            )?;
        }
    }
    Ok(())
}

impl Play<'_> {
    fn all(&mut self) -> Result<()> {
        let job = self.job;
        if job.schedule.is_joined {
            return self.joined();
        }
        self.until_complete(&job.schedule.faults)?;
        if self.has_met_rival {
            return Ok(());
        }
        let instances = check::outcome(job)?;
        equal(
            "no more launches succeeded than there are instances",
            self.successes <= instances,
            true,
        )?;
        self.story.lines.push("once more".into());
        let last = check::instances(job)?.iter().map(|it| it.instance).max().unwrap_or_default();
        let again = if job.output().is_some() { job.restart(last) } else { job.launch()? };
        self.run(again, &[ALREADY_COMPLETE])?;
        if job.schedule.undo_faults.is_empty() { Ok(()) } else { self.undo(last) }
    }

    /// Undoes the complete job under faults of its own.
    fn undo(&mut self, instance: u64) -> Result<()> {
        self.story.lines.push("the undo".into());
        self.job.undone.get_or_init(|| instance);
        self.successes = 0;
        self.until_complete(&self.job.schedule.undo_faults)?;
        equal("at most one launch of the undo succeeded", self.successes <= 1, true)?;
        check::undone(self.job, instance)?;
        self.run(self.job.launch()?, &[ALREADY_COMPLETE]).map(drop)
    }

    /// Launches once for each fault until one completes, and then without a fault if none has.
    fn until_complete(&mut self, faults: &[(Fault, Trigger)]) -> Result<()> {
        let (job, mut has_reconciled) = (self.job, false);
        for &(fault, trigger) in faults {
            if self.successes > 0 {
                break;
            }
            self.story.lines.push(format!("{fault:?} at {trigger:?}"));
            let (runner, held) = self.launch_until(trigger)?;
            let Some(held) = held else {
                self.count(fault.label(trigger), false);
                if self.end(runner, &[COMPLETED, ALREADY_COMPLETE])?.status.success() {
                    continue;
                }
                break;
            };
            let landed = self.strike(fault, runner, held)?;
            self.count(fault.label(trigger), landed);
            match (job.undone.get(), job.schedule.writing) {
                (Some(_), _) => self.count("of these, in an undo", landed),
                (None, Writing::Atomic | Writing::Replace) => {
                    self.count("of these, in an atomic load", landed)
                }
                (None, Writing::Chunked) => {}
            }
            if fault == Fault::Rival {
                self.has_met_rival = true;
                return Ok(());
            }
            if !has_reconciled && self.successes == 0 && self.has_one_instance_under_way()? {
                check::accounted_for(job)?;
                has_reconciled = true;
            }
        }
        if self.successes == 0 {
            self.story.lines.push("no fault".into());
            self.run(job.launch()?, &[COMPLETED, ALREADY_COMPLETE])?;
        }
        Ok(())
    }

    fn has_one_instance_under_way(&self) -> Result<bool> {
        Ok(self.job.repository.records_read() > Some(0) && check::instances(self.job)?.len() == 1)
    }

    pub(super) fn count(&mut self, label: &'static str, landed: bool) {
        self.story.faults.push((label, landed));
    }

    pub(super) fn chunks_left(&self) -> usize {
        let read = self.job.repository.records_read().unwrap_or(0) as usize;
        self.job
            .input
            .len()
            .saturating_sub(read)
            .div_ceil(self.job.schedule.chunk_size.unwrap_or(DEFAULT_CHUNK))
    }

    /// Launches, and waits for the trigger. None if the launch ends first.
    fn launch_until(&self, trigger: Trigger) -> Result<(Runner, Option<Held>)> {
        let (job, chunks) = (self.job, self.chunks_left());
        let mut runner = Runner::start(job.launch()?, |events| {
            if let Trigger::Proxy(aim, commits, side) = trigger {
                // Beside its chunks, a launch claims, pins and closes, and reads a good deal.
                let others = match commits {
                    _ if job.schedule.repository != Engine::Postgres => 1,
                    Commits::All => 16,
                    Commits::OfWrites => 6,
                    Commits::OfChunks => 1,
                };
                let transactions =
                    if job.schedule.writing == Writing::Chunked { chunks } else { 1 };
                let nth = aim.among(transactions * job.schedule.postgres_writes() + others);
                let alarm = move |held| drop(events.send(Event::Held(held)));
                job.tripwire.arm(nth, commits, side, Box::new(alarm));
            }
        })?;
        let (event, pause) = match trigger {
            Trigger::Logged(aim, pause) => {
                let is_line = |event: &Event| matches!(event, Event::Line(_));
                (runner.wait_for(aim.among(chunks + 3), PATIENCE, is_line), pause)
            }
            Trigger::Committed(aim, pause) => {
                (runner.wait_for(aim.among(chunks), PATIENCE, Event::tells_of_commit), pause)
            }
            Trigger::Proxy(..) => {
                (runner.wait_for(1, PATIENCE, |event| matches!(event, Event::Held(_))), 0)
            }
            Trigger::After(time) => {
                let held = (!runner.exits_within(time)).then_some(Held(None));
                return Ok((runner, held));
            }
        };
        job.tripwire.disarm();
        thread::sleep(Duration::from_micros(pause));
        let held = |event| Held(if let Event::Held(proxy) = event { Some(proxy) } else { None });
        Ok((runner, event.map(held)))
    }

    pub(super) fn run(&mut self, command: Command, allowed: &[Option<i32>]) -> Result<Ending> {
        self.end(Runner::start(command, drop)?, allowed)
    }

    /// Waits for a launch, which must end with one of these exit codes.
    pub(super) fn end(&mut self, runner: Runner, allowed: &[Option<i32>]) -> Result<Ending> {
        let ending = runner.finish()?;
        self.successes += usize::from(ending.status.success());
        self.story.lines.push(format!("  {}", ending.status));
        self.story.lines.extend(ending.log.lines().map(|line| format!("    {line}")));
        if !allowed.contains(&ending.status.code()) {
            return Err(format!("a launch should not have ended with {}", ending.status).into());
        }
        Ok(ending)
    }
}
