//! What each fault does to a launch, and how that launch may then end.

use std::{process::Command, thread, time::Duration};

use rustix::process::Signal;

use super::{
    check::{self, equal},
    play::{
        ALREADY_COMPLETE, ALREADY_RUNNING, COMPLETED, FAILED, Held, INPUT_CHANGED, Play, SIGNALLED,
        STOPPED, UNAVAILABLE,
    },
    runner::{Event, Runner},
    schedule::{Fault, Pin, Trigger},
    tripwire::{Side, Verdict},
};
use crate::{
    Result,
    command::output,
    rig::{Database, Engine},
};

/// How long a paused runner may keep another waiting for SQLite's lock before it is woken.
const SQLITE_PATIENCE: Duration = Duration::from_secs(3);

/// The same on PostgreSQL, where the successor can get rid of it.
const POSTGRES_PATIENCE: Duration = Duration::from_secs(60);

impl Fault {
    pub(super) fn label(self, trigger: Trigger) -> &'static str {
        match (self, trigger) {
            (Self::Kill, _) => "SIGKILL",
            (Self::KillBeforeCheckpoint, _) => "SIGKILL between data and checkpoint",
            (Self::Terminate, _) => "SIGTERM",
            (Self::Pause, _) => "SIGSTOP and a takeover",
            (Self::ServerCrash, _) => "server crash",
            (Self::Outage, _) => "server down until the runner gives up",
            (Self::Cut, Trigger::Proxy(.., Side::After)) => "cut after COMMIT",
            (Self::Cut, _) => "cut before COMMIT",
            (Self::CutInFlight, _) => "cut with COMMIT in flight",
            (Self::FileSizeLimit, _) => "file-size limit",
            (Self::Rewrite, _) => "input rewritten",
            (Self::Rival, _) => "second job on the same keys",
        }
    }
}

impl Play<'_> {
    /// Strikes, sees the launch end, and removes the fault. True if there is proof that it landed.
    pub(super) fn strike(&mut self, fault: Fault, runner: Runner, held: Held) -> Result<bool> {
        match fault {
            Fault::Kill => self.kill(runner, held),
            Fault::KillBeforeCheckpoint => {
                self.kill(runner, held)?;
                let state = (self.job.table()?.len(), self.job.repository.records_read());
                equal("rows in the target, and in the repository", state, (6, Some(4)))?;
                Ok(true)
            }
            Fault::Terminate => {
                runner.signal(Signal::TERM)?;
                drop(held);
                Ok(self.end(runner, &[STOPPED, COMPLETED, ALREADY_COMPLETE])?.status.code()
                    == STOPPED)
            }
            Fault::Pause => self.pause(runner, held),
            Fault::ServerCrash => self.crash_server(runner, held),
            Fault::Outage => self.outage(runner, held),
            Fault::Cut => self.cut(runner, held, Verdict::Cut),
            Fault::CutInFlight => {
                let delay = Duration::from_millis(self.rng.u64(..120));
                self.cut(runner, held, Verdict::Delay(delay))
            }
            Fault::FileSizeLimit => self.limit_file_size(runner, held),
            Fault::Rewrite => self.rewrite(runner),
            Fault::Rival => self.rival(runner),
        }
    }

    fn kill(&mut self, runner: Runner, held: Held) -> Result<bool> {
        runner.signal(Signal::KILL)?;
        held.settle(Verdict::Cut);
        Ok(self.end(runner, &[SIGNALLED, COMPLETED, ALREADY_COMPLETE])?.status.code() == SIGNALLED)
    }

    /// A launch rides out a lost connection. Half of them are then killed, so that later faults
    /// find work left, and a restart finds what the retry left.
    fn ride_out(&mut self, mut runner: Runner) -> Result<()> {
        let commits = self.rng.usize(2..5);
        if self.rng.bool()
            && runner.wait_for(commits, POSTGRES_PATIENCE, Event::tells_of_commit).is_some()
        {
            runner.signal(Signal::KILL)?;
        }
        self.end(runner, &[COMPLETED, ALREADY_COMPLETE, SIGNALLED]).map(drop)
    }

    fn cut(&mut self, runner: Runner, held: Held, verdict: Verdict) -> Result<bool> {
        held.settle(verdict);
        self.ride_out(runner).map(|()| true)
    }

    fn crash_server(&mut self, mut runner: Runner, held: Held) -> Result<bool> {
        self.site.server.crash()?;
        held.settle(Verdict::Cut);
        let landed = !runner.exits_within(Duration::from_millis(20));
        self.site.server.restart()?;
        self.ride_out(runner).map(|()| landed)
    }

    fn outage(&mut self, runner: Runner, held: Held) -> Result<bool> {
        self.site.server.crash()?;
        held.settle(Verdict::Cut);
        let ending = self.end(runner, &[UNAVAILABLE]);
        self.site.server.restart()?;
        let log = ending?.log;
        let error = log.lines().rfind(|line| line.starts_with("error")).unwrap_or_default();
        // The second is how PgBouncer says it.
        let is_named = ["connect", "server login"].iter().any(|words| error.contains(words));
        equal("the error names the connection", is_named, true)?;
        equal("the second step has run", self.job.trace_of_second_step().exists(), false)?;
        Ok(true)
    }

    fn pause(&mut self, paused: Runner, held: Held) -> Result<bool> {
        let job = self.job;
        paused.signal(Signal::STOP)?;
        // Nobody can take over from a runner that holds SQLite's lock, so look for a moment without.
        for _ in 0..self.rng.usize(..40) {
            if held.is_commit() || !(is_locked(&job.repository) || is_locked(&job.data)) {
                break;
            }
            paused.signal(Signal::CONT)?;
            thread::sleep(Duration::from_micros(50));
            paused.signal(Signal::STOP)?;
        }
        // Half of the held COMMITs are as slow as their runner, and the others pass now.
        let held = self.rng.bool().then_some(held);
        let on_sqlite = job.schedule.uses(Engine::Sqlite);
        let patience = if on_sqlite { SQLITE_PATIENCE } else { POSTGRES_PATIENCE };
        let commits = self.rng.usize(1..=self.chunks_left() + 4);
        let mut successor = Runner::start(job.launch()?, drop)?;
        let sign = match self.rng.u8(..3) {
            0 => successor.wait_for(1, patience, |it| matches!(it, Event::Line(_))),
            _ => successor.wait_for(commits, patience, Event::tells_of_commit),
        };
        if !on_sqlite && sign.is_none() && !successor.exits_within(Duration::ZERO) {
            return Err("a paused runner holds up its successor".into());
        }
        drop(held);
        paused.signal(Signal::CONT)?;
        let woken = self.end(paused, &[COMPLETED, FAILED, ALREADY_COMPLETE, ALREADY_RUNNING])?;
        let mut allowed = vec![COMPLETED, ALREADY_COMPLETE];
        // It may have been woken in time, if it kept SQLite's lock.
        allowed.extend(on_sqlite.then_some(ALREADY_RUNNING));
        let successor = self.end(successor, &allowed)?;
        Ok(successor.status.success() && !woken.status.success())
    }

    fn limit_file_size(&mut self, runner: Runner, held: Held) -> Result<bool> {
        let most = self.job.output().map_or(200_000, |(_, content)| content.len());
        runner.signal(Signal::STOP)?;
        let limits =
            [format!("--pid={}", runner.id()), format!("--fsize={}", self.rng.usize(..most))];
        output(Command::new("prlimit").args(limits))?;
        runner.signal(Signal::CONT)?;
        drop(held);
        Ok(self.end(runner, &[FAILED, COMPLETED, ALREADY_COMPLETE])?.status.code() == FAILED)
    }

    fn rewrite(&mut self, mut runner: Runner) -> Result<bool> {
        let job = self.job;
        // A paused runner could keep the lock that rewriting a SQLite table takes.
        let freezes = !(job.schedule.source.is_database() && job.data.engine() == Engine::Sqlite);
        if freezes {
            runner.signal(Signal::STOP)?;
        }
        job.rewrite_input()?;
        let landed = !runner.exits_within(Duration::ZERO);
        runner.signal(if self.rng.u8(..3) == 0 { Signal::KILL } else { Signal::CONT })?;
        let ending = self.end(runner, &[COMPLETED, FAILED, INPUT_CHANGED, SIGNALLED])?;
        if ending.status.code() != SIGNALLED {
            self.count("input rewritten, and the reader came upon it", !ending.status.success());
        }
        let before = check::instances(job)?.remove(0);
        if before.status != "COMPLETED" {
            self.meet_rewritten_input(before.instance, before.attempts)?;
        }
        job.restore_input().map(|()| landed)
    }

    fn meet_rewritten_input(&mut self, instance: u64, attempts: usize) -> Result<()> {
        let job = self.job;
        if job.schedule.source.pin() != Pin::Verify {
            return self.run(job.restart(instance), &[COMPLETED, ALREADY_COMPLETE]).map(drop);
        }
        let has_records_left = self.chunks_left() > 0;
        let allowed = [INPUT_CHANGED, COMPLETED, ALREADY_COMPLETE];
        let allowed = if has_records_left { &allowed[..1] } else { &allowed };
        if self.run(job.restart(instance), allowed)?.status.code() == INPUT_CHANGED {
            equal("attempts after a refusal", check::instances(job)?[0].attempts, attempts)?;
            self.count("input rewritten, and the relaunch refused", true);
        }
        Ok(())
    }

    fn rival(&mut self, runner: Runner) -> Result<bool> {
        runner.signal(Signal::STOP)?;
        let mut rival = Runner::start(self.job.launch_rival()?, drop)?;
        rival.wait_for(2, Duration::from_millis(300), |event| matches!(event, Event::Line(_)));
        runner.signal(Signal::CONT)?;
        self.end(runner, &[COMPLETED])?;
        self.end(rival, &[COMPLETED])?;
        check::outcome_of_rivals(self.job)
    }
}

/// Whether someone holds SQLite's write lock.
fn is_locked(database: &Database) -> bool {
    matches!(database, Database::Sqlite(path) if path.exists())
        && database.sql(".timeout 0\nBEGIN IMMEDIATE;").is_err()
}
