//! Processes of the program.

use std::{
    io::{self, PipeReader, Read, Write},
    process::{Child, Command, Output, Stdio},
};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use serde_json::Value;

use super::{Desk, wait_until};

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl From<Output> for Ran {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }
}

impl Ran {
    pub(crate) fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    /// All of standard output must be one document.
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// A run that logs each commit into a pipe with room for some forty lines. Since nobody reads that
/// pipe, the run comes to a halt between two commits, and stays alive, however fast the machine is.
pub(crate) struct Held {
    child: Option<Child>,
    log: PipeReader,
}

/// Of the 64 KiB that a pipe holds.
const FILLED: usize = 60 << 10;

impl Held {
    pub(crate) fn start(mut command: Command) -> Self {
        let (log, mut writer) = io::pipe().unwrap();
        writer.write_all(&[b'\n'; FILLED]).unwrap();
        Self { child: Some(command.stderr(writer).stdout(Stdio::piped()).spawn().unwrap()), log }
    }

    /// Waits until its latest step has committed so many records.
    #[track_caller]
    pub(crate) fn past(mut self, records: u64, desk: &Desk<'_>) -> Self {
        let process = self.pid().as_raw_nonzero().get();
        wait_until(|| self.has_ended() || desk.records_read(process) >= Some(records));
        assert!(!self.has_ended(), "it ended early: {:?}", self.finish());
        self
    }

    pub(crate) fn has_ended(&mut self) -> bool {
        self.child.as_mut().unwrap().try_wait().unwrap().is_some()
    }

    fn pid(&self) -> Pid {
        Pid::from_child(self.child.as_ref().unwrap())
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub(crate) fn pause(&self) {
        self.signal(Signal::STOP);
        waitpid(Some(self.pid()), WaitOptions::UNTRACED).unwrap();
    }

    pub(crate) fn kill(self) {
        drop(self);
    }

    /// Lets it go on to its end.
    pub(crate) fn finish(mut self) -> Ran {
        let (child, mut log) = (self.child.take().unwrap(), String::new());
        self.log.read_to_string(&mut log).unwrap();
        Ran { stderr: log.split_off(FILLED), ..child.wait_with_output().unwrap().into() }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            child.kill().and_then(|()| child.wait()).unwrap();
        }
    }
}
