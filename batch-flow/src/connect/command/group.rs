//! A program in a process group that cannot outlive this process.

use std::{
    io,
    os::unix::process::CommandExt,
    process::{Child, ChildStderr, ChildStdout, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use batch_core::StopFlag;
use rustix::process::{Pid, Signal, kill_process_group};

/// A shell script whose input ends when this process does, even by SIGKILL. It then kills its own group.
/// A parent-death signal would reach only the program itself, not what that has started.
const WATCHDOG: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

/// How long a program has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(5);
const LONGEST_POLL: Duration = Duration::from_millis(20);

pub(super) enum Ending {
    Exited(ExitStatus),
    TimedOut(Duration),
    Stopped,
}

pub(super) struct Group {
    /// The group's leader. Until it is waited for, its id cannot pass to another process.
    watchdog: Child,
    program: Child,
}

impl Group {
    pub(super) fn spawn(mut command: Command) -> io::Result<Self> {
        let mut watchdog = (Command::new("/bin/sh").args(["-c", WATCHDOG]).process_group(0))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| io::Error::other(format!("/bin/sh is needed to watch it: {error}")))?;
        command.process_group(Pid::from_child(&watchdog).as_raw_pid());
        match command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn() {
            Ok(program) => Ok(Self { watchdog, program }),
            Err(error) => watchdog.wait().and(Err(error)),
        }
    }

    pub(super) fn outputs(&mut self) -> (ChildStdout, ChildStderr) {
        self.program.stdout.take().zip(self.program.stderr.take()).expect("both are piped")
    }

    pub(super) fn wait(
        &mut self,
        timeout: Option<Duration>,
        stop: &StopFlag,
    ) -> io::Result<Ending> {
        let limit = timeout.unwrap_or(Duration::MAX);
        if let Some(status) = self.poll(|ran| ran >= limit || stop.is_raised())? {
            return Ok(Ending::Exited(status));
        }
        let ending = if stop.is_raised() { Ending::Stopped } else { Ending::TimedOut(limit) };
        // However it answers, it was cut short.
        self.signal(Signal::TERM);
        self.poll(|waited| waited >= GRACE).map(|_| ending)
    }

    fn poll(&mut self, enough: impl Fn(Duration) -> bool) -> io::Result<Option<ExitStatus>> {
        let began = Instant::now();
        loop {
            let status = self.program.try_wait()?;
            if status.is_some() || enough(began.elapsed()) {
                return Ok(status);
            }
            thread::sleep((began.elapsed() / 4).clamp(LONGEST_POLL / 20, LONGEST_POLL));
        }
    }

    fn signal(&self, signal: Signal) {
        // It fails only if nobody is left to signal.
        let _ = kill_process_group(Pid::from_child(&self.watchdog), signal);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        // The program may have left the group.
        let _ = self.program.kill();
        let _ = (self.program.wait(), self.watchdog.wait());
    }
}
