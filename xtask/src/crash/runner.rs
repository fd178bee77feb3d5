//! A launch as a process: what it logs, and signals to it.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};

use super::tripwire::Verdict;
use crate::{Result, rig::last_lines};

/// A launch that shows no sign of life for this long counts as hung.
pub(super) const PATIENCE: Duration = Duration::from_secs(180);

pub(super) enum Event {
    Line(String),
    /// The proxy holds a COMMIT.
    Held(Sender<Verdict>),
    Exited,
}

impl Event {
    /// The chunks of an atomic step count as commits.
    pub(super) fn tells_of_commit(&self) -> bool {
        matches!(self, Self::Line(line) if line.contains("has committed") || line.contains("has written"))
    }
}

/// Dropping it kills the process.
pub(super) struct Runner {
    process: Child,
    events: Receiver<Event>,
    log: String,
    has_exited: bool,
}

pub(super) struct Ending {
    pub(super) status: ExitStatus,
    pub(super) log: String,
}

impl Runner {
    /// `before` gets a way to send it events.
    pub(super) fn start(mut command: Command, before: impl FnOnce(Sender<Event>)) -> Result<Self> {
        let (send, events) = mpsc::channel();
        before(send.clone());
        let mut process = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let log = BufReader::new(process.stderr.take().ok_or("the runner has no standard error")?);
        thread::spawn(move || {
            let lines = log.lines().map_while(|line| line.ok()).map(Event::Line);
            lines.chain([Event::Exited]).try_for_each(|event| send.send(event))
        });
        Ok(Self { process, events, log: String::new(), has_exited: false })
    }

    /// The `nth` wanted event from now on. None if the process exits or the time passes first.
    pub(super) fn wait_for(
        &mut self,
        mut nth: usize,
        time: Duration,
        is_wanted: impl Fn(&Event) -> bool,
    ) -> Option<Event> {
        let started = Instant::now();
        while !self.has_exited {
            let event = self.events.recv_timeout(time.saturating_sub(started.elapsed())).ok()?;
            match &event {
                Event::Line(line) => self.log.extend([line, "\n"]),
                Event::Exited => self.has_exited = true,
                Event::Held(_) => {}
            }
            nth -= usize::from(is_wanted(&event));
            if nth == 0 {
                return Some(event);
            }
        }
        None
    }

    /// Whether it exits within this time.
    pub(super) fn exits_within(&mut self, time: Duration) -> bool {
        self.wait_for(1, time, |_| false);
        self.has_exited
    }

    pub(super) fn id(&self) -> u32 {
        self.process.id()
    }

    /// The id is its own until `finish`, even if it has exited.
    pub(super) fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.process), signal)?)
    }

    pub(super) fn finish(mut self) -> Result<Ending> {
        if !self.exits_within(PATIENCE) {
            return Err(format!("a launch hangs, after:\n{}", last_lines(&self.log, 8)).into());
        }
        Ok(Ending { status: self.process.wait()?, log: last_lines(&self.log, 8) })
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}
