//! Four processes on eight partitions, any of which is killed, paused or told to leave.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::{
    check,
    play::{COMPLETED, FAILED, Play, SIGNALLED, STOPPED},
    runner::{PATIENCE, Runner},
};
use crate::Result;

/// Its lease is longer than a lone launch's, since four processes share the cores.
pub(super) const OPTIONS: [&str; 4] = ["--join", "--partitions=8", "--threads=1", "--lease=1"];

const MEMBERS: usize = 4;
const STRIKES: usize = 8;
const LONGEST_PAUSE_MS: u64 = 3000;
const GLANCE: Duration = Duration::from_millis(5);

const OWNER: &str = "SELECT process FROM batch_execution WHERE ended_at IS NULL;";
const HOLDERS: &str = "SELECT process FROM batch_helper h JOIN batch_progress ON helper_id = h.id \
    WHERE holder_token IS NOT NULL AND read_count < records;";

struct Member {
    runner: Runner,
    paused_until: Option<Instant>,
}

impl Play<'_> {
    pub(super) fn joined(&mut self) -> Result<()> {
        let mut members = (0..MEMBERS).map(|_| self.join()).collect::<Result<Vec<_>>>()?;
        let rows = self.job.input.len() as u64;
        let mut marks: Vec<_> = (0..STRIKES).map(|_| self.rng.u64(..=rows)).collect();
        marks.sort_unstable();
        for mark in marks {
            self.wait(&mut members, |play| play.job.repository.records_read() >= Some(mark))?;
            self.strike_one(&mut members)?;
        }
        self.wait(&mut members, |_| false)?;
        members.into_iter().try_for_each(|it| self.end(it.runner, &[COMPLETED]).map(drop))?;
        self.story.lines.push("one that comes late".into());
        self.run(self.job.launch()?, &[COMPLETED])?;
        check::outcome(self.job).map(drop)
    }

    fn join(&self) -> Result<Member> {
        Ok(Member { runner: Runner::start(self.job.launch()?, drop)?, paused_until: None })
    }

    /// Waits until `holds` or all have exited, and meanwhile wakes those whose pause is over.
    fn wait(&self, members: &mut [Member], holds: impl Fn(&Self) -> bool) -> Result<()> {
        let started = Instant::now();
        while !holds(self) && started.elapsed() < PATIENCE {
            let mut have_exited = true;
            for Member { runner, paused_until } in &mut *members {
                if paused_until.take_if(|until| *until <= Instant::now()).is_some() {
                    runner.signal(Signal::CONT)?;
                }
                have_exited &= runner.exits_within(GLANCE);
            }
            if have_exited {
                break;
            }
        }
        Ok(())
    }

    /// Half of the time it aims at the owner. One that it ends is replaced, as a scheduler would.
    fn strike_one(&mut self, members: &mut [Member]) -> Result<()> {
        let at_owner = self.rng.bool();
        let busy =
            self.job.repository.sql(if at_owner { OWNER } else { HOLDERS }).unwrap_or_default();
        let is_busy = |it: &Member| busy.lines().any(|id| id == it.runner.id().to_string());
        let (aimed, any) = (members.iter().position(is_busy), self.rng.usize(..MEMBERS));
        let (at, pause) = (aimed.unwrap_or(any), self.rng.u64(..LONGEST_PAUSE_MS));
        let (signal, labels) = match self.rng.u8(..5) {
            0 | 1 => (Signal::KILL, ["joined: kill of a helper", "joined: kill of the owner"]),
            2 | 3 => (Signal::STOP, ["joined: pause of a helper", "joined: pause of the owner"]),
            _ => (Signal::TERM, ["joined: SIGTERM to a helper", "joined: SIGTERM to the owner"]),
        };
        let label = labels[usize::from(at_owner)];
        self.story.lines.push(format!("{label}, process {}", members[at].runner.id()));
        self.count(label, aimed.is_some());
        members[at].runner.signal(signal)?;
        if signal == Signal::STOP {
            members[at].paused_until = Some(Instant::now() + Duration::from_millis(pause));
            return Ok(());
        }
        let mut gone = std::mem::replace(&mut members[at], self.join()?);
        gone.runner.signal(Signal::CONT)?;
        // It may be waiting for the locks of one that is paused.
        while members.iter().any(|it| it.paused_until.is_some())
            && !gone.runner.exits_within(GLANCE * 20)
        {
            let glanced = Instant::now();
            self.wait(members, |_| glanced.elapsed() > GLANCE)?;
        }
        let ending = self.end(gone.runner, &[COMPLETED, STOPPED, SIGNALLED, FAILED])?;
        // One that stood still past its lease may learn of the takeover before it sees the signal.
        if ending.status.code() == FAILED && !ending.log.contains("has taken over") {
            return Err("a process that was told to stop failed".into());
        }
        Ok(())
    }
}
