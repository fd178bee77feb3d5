//! A program as a task.

mod group;
mod output;

use std::{collections::BTreeMap, fs, os::unix::process::ExitStatusExt, process, time::Duration};

use batch_core::{
    Context, Error, Exit, ExitStatus, Result, Task, Template,
    connector::Outcome,
    store::{Completion, Landed, Lease, Progress, Turn},
};
use group::{Ending, Group};
pub(crate) use output::Printed;
use output::Tail;

use crate::{Retry, Step, define::create_work_folder, retry::Backoff};

/// A program to run as a step, at least once, and with no shell to interpret its arguments.
///
/// Its environment has `BATCH_IDEMPOTENCY_KEY`, which is the same whenever the same visit is tried
/// again, and `BATCH_JOB`, `BATCH_STEP`, `BATCH_INSTANCE` and `BATCH_WORK`. The last 64 KiB of each
/// of its outputs are the step's exit description. Whatever it started is killed when it ends, and
/// when the process that runs the job does; `/bin/sh` keeps watch for that.
///
/// ```
/// # use batch_flow::{Command, Step};
/// let unzip = Command::new(["unzip", "-o", "inbox/${date}.zip", "-d", "${work}"]);
/// let step = Step::command("decompress", unzip.exit_code(1, "WARNINGS")).rerun();
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Command {
    arguments: Vec<Template>,
    directory: Option<Template>,
    variables: Vec<(String, Template)>,
    timeout: Option<Duration>,
    exit_codes: BTreeMap<i32, String>,
    publish: Option<String>,
    retry: Option<Retry>,
}

impl Command {
    /// Takes the program, and then its arguments.
    pub fn new(arguments: impl IntoIterator<Item = impl Into<Template>>) -> Self {
        Self { arguments: arguments.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Runs the program in this folder, from which a relative path to the program starts too.
    pub fn current_dir(self, directory: impl Into<Template>) -> Self {
        Self { directory: Some(directory.into()), ..self }
    }

    /// Adds to the program's environment. Unlike an argument, a secret there is hidden from other users.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<Template>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Ends the program, and fails the step, once it has run for this long.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Runs the program again when it fails or times out, with the same idempotency key.
    pub fn retry(self, retry: Retry) -> Self {
        Self { retry: Some(retry), ..self }
    }

    /// Lets a process status complete the step, with this exit code.
    pub fn exit_code(mut self, status: i32, code: impl Into<String>) -> Self {
        self.exit_codes.insert(status, code.into());
        self
    }

    /// Gives the program's standard output, less the final line breaks, to later steps as `step.name`.
    pub fn publish(self, name: impl Into<String>) -> Self {
        Self { publish: Some(name.into()), ..self }
    }

    fn run_once(&self, cx: &Context) -> Result<Completion> {
        let program = cx.render(&self.arguments[0])?;
        let process = self.prepare(cx, &program)?;
        let broken = |error: std::io::Error| {
            Error::failed(format!("cannot run {program}: {error}")).with_source(error)
        };
        let mut group = Group::spawn(process).map_err(broken)?;
        let (out, err) = group.outputs();
        let (out, err) = (Tail::follow(out), Tail::follow(err));
        let ending = group.wait(self.timeout, &cx.stop).map_err(broken)?;
        drop(group);
        let (out, err) = (out.finish(), err.finish());
        let printed = Printed::of(&out, &err, &cx.parameters);

        let code = match ending {
            Ending::Exited(status) => self.judge(status),
            Ending::TimedOut(limit) => Err(format!("did not end within {limit:?}")),
            Ending::Stopped => return Err(Error::Stopped),
        };
        let code = code.map_err(|how| printed.failure(&format!("{program} {how}")))?;
        let exit = Some(ExitStatus::new(code).described(printed.to_string()));
        let mut completion = Completion { exit, ..Completion::default() };
        if let Some(name) = &self.publish {
            completion.published.put(name, out.whole().map_err(|error| error.at(&program))?)?;
        }
        Ok(completion)
    }

    fn prepare(&self, cx: &Context, program: &str) -> Result<process::Command> {
        let unusable = |place: &dyn std::fmt::Display, error: std::io::Error| {
            Error::failed(format!("cannot run {program}: {place}: {error}"))
        };
        create_work_folder(cx).map_err(|error| unusable(&cx.work_dir.display(), error))?;
        let directory = self.directory.as_ref().map(|path| cx.render(path)).transpose()?;
        let mut command = process::Command::new(program);
        if let Some(path) = directory.filter(|path| !path.is_empty()) {
            let directory = fs::canonicalize(&path).map_err(|error| unusable(&path, error))?;
            if program.contains('/') {
                command = process::Command::new(directory.join(program));
            }
            command.current_dir(directory);
        }
        for argument in &self.arguments[1..] {
            command.arg(cx.render(argument)?);
        }
        command
            .env("BATCH_IDEMPOTENCY_KEY", cx.idempotency_key_of(0))
            .env("BATCH_JOB", &cx.job)
            .env("BATCH_STEP", &cx.step)
            .env("BATCH_WORK", &cx.work_dir)
            .envs(cx.instance.map(|instance| ("BATCH_INSTANCE", instance.to_string())));
        for (name, value) in &self.variables {
            command.env(name, cx.render(value)?);
        }
        Ok(command)
    }

    /// The step's exit code, or what went wrong.
    fn judge(&self, status: process::ExitStatus) -> Result<&str, String> {
        match status.code().map(|status| (status, self.exit_codes.get(&status))) {
            Some((_, Some(code))) => Ok(code),
            Some((0, None)) => Ok(Exit::COMPLETED),
            Some((status, None)) => Err(format!("ended with status {status}")),
            None => Err(format!("was killed by signal {}", status.signal().unwrap_or_default())),
        }
    }
}

impl Step {
    /// A step that runs a program.
    pub fn command(name: impl Into<String>, command: Command) -> Self {
        let codes: Vec<_> = command.exit_codes.values().cloned().collect();
        let has_program = !command.arguments.is_empty();
        let completes = codes.iter().all(|code| !code.starts_with(Exit::FAILED));
        Self::task(name, Running(command))
            .codes(codes)
            .require(has_program, "its command is empty")
            .require(completes, "a status that completes the step cannot have a FAILED code")
    }
}

struct Running(Command);

impl Task for Running {
    fn run(&self, cx: &Context, _: &Lease, _: &Progress, turn: &mut dyn Turn) -> Result<Landed> {
        let log = |error: &Error, _, delay: Duration| {
            let message = cx.parameters.censor(&error.to_string());
            tracing::warn!("{message}; trying again in {delay:.1?}");
        };
        let retry = self.0.retry.unwrap_or(Retry::attempts(1));
        let mut backoff = Backoff::new(retry, Some(&cx.stop), Box::new(log));
        let completion = loop {
            match self.0.run_once(cx) {
                Err(failure @ Error::Failed(_)) => backoff
                    .pause(Error::transient(failure.to_string()))
                    .map_err(|end| if matches!(end, Error::Stopped) { end } else { failure })?,
                other => break other?,
            }
        };
        turn.record(Outcome { completion: Some(completion), ..Outcome::default() })
    }
}
