//! The commands that launch a schedule's job, all through the proxy.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::Command,
};

use serde_json::{Value, json};

use super::{
    job::Job,
    joined,
    schedule::{Fault, Interface, Pin, Policy, Source, Target, Writing},
};
use crate::{Result, rig::operate};

const QUERY: &str = "SELECT id, units, memo FROM s WHERE id > 0 ORDER BY id";
const LEASE_SECONDS: &str = "0.4";

/// Each is a key of a job file's `read` or `write`, and a flag of `load` or `export`.
type Options = Vec<(&'static str, Value)>;

impl Job<'_> {
    /// Launches the job, or its undo once that has been asked for.
    pub(super) fn launch(&self) -> Result<Command> {
        if let Some(instance) = self.undone.get() {
            let mut command = self.through_proxy();
            command.args(["undo", &instance.to_string(), "--reason=wrong", "--step", self.step()]);
            command.args(["--lease", LEASE_SECONDS]);
            return Ok(command);
        }
        self.launch_on("input", self.schedule.chunk_size)
    }

    fn step(&self) -> &'static str {
        if self.schedule.interface == Interface::JobFile { "copy" } else { "load" }
    }

    /// Its chunks are larger, so that it overtakes the job.
    pub(super) fn launch_rival(&self) -> Result<Command> {
        self.write_files("rival", &self.foreign_input())?;
        self.launch_on("rival", self.schedule.chunk_size.map(|size| size * 3))
    }

    /// Unlike a launch, it never begins a new revision.
    pub(super) fn restart(&self, instance: u64) -> Command {
        let mut command = self.through_proxy();
        command.args(["restart", &instance.to_string()]);
        command
    }

    fn through_proxy(&self) -> Command {
        let repository = self.repository.through(self.tripwire.port());
        let mut command = operate(self.batchctl, self.folder.path(), &repository);
        command.env("TMPDIR", self.folder.path()).arg("--verbose");
        command
    }

    /// The file that a job file's second step creates.
    pub(super) fn trace_of_second_step(&self) -> PathBuf {
        self.folder.path().join("second-step")
    }

    fn launch_on(&self, stem: &str, chunk_size: Option<usize>) -> Result<Command> {
        let mut command = self.through_proxy();
        match self.schedule.interface {
            Interface::JobFile => drop(command.arg("run").arg(self.write_job_file(stem)?)),
            Interface::Command if self.schedule.target.is_file() => self.export(&mut command),
            Interface::Command => self.load(&mut command, stem)?,
        }
        command.args(chunk_size.map(|size| format!("--chunk-size={size}")));
        let lone = ["--lease", LEASE_SECONDS];
        command.args(if self.schedule.is_joined { &joined::OPTIONS[..] } else { &lone });
        command.arg("--max-rejects=100%");
        Ok(command)
    }

    fn export(&self, command: &mut Command) {
        command.arg("export").args(flags(self.reading_rows(), "source"));
        command.arg("--to").args(self.output().map(|(path, _)| path));
    }

    fn load(&self, command: &mut Command, stem: &str) -> Result<()> {
        command.arg("load").args(flags(self.writing_rows(), "target"));
        match self.schedule.source {
            Source::StandardInput => command.arg("-").stdin(File::open(&self.files(stem)[0])?),
            Source::SeveralFiles => command.arg("--together").args(self.files(stem)),
            _ => command.args(self.files(stem)),
        };
        Ok(())
    }

    fn write_job_file(&self, stem: &str) -> Result<PathBuf> {
        let read = match self.schedule.source.is_database() {
            true => self.reading_rows(),
            false => vec![("file", json!(self.files(stem)))],
        };
        let write = match self.output() {
            Some((path, _)) => vec![("file", json!(path))],
            None => [vec![("create", json!(true))], self.writing_rows()].concat(),
        };
        let gives_up = self.schedule.faults.iter().any(|(fault, _)| *fault == Fault::Outage);
        let mut text = format!("name = '{stem}'\n[[step]]\nname = 'copy'\n");
        text.extend(gives_up.then_some("retry = { within = '1s' }\n"));
        // These values are spelt the same in JSON and in TOML.
        for (side, options) in [("read", read), ("write", write)] {
            text.extend(options.iter().map(|(name, value)| format!("{side}.{name} = {value}\n")));
        }
        let touch = json!(["touch", self.trace_of_second_step()]);
        text += &format!("[[step]]\nname = 'second'\ncommand = {touch}\n");
        let path = self.folder.path().join(format!("{stem}.toml"));
        // Another launch may be reading it.
        if !path.exists() {
            fs::write(&path, text)?;
        }
        Ok(path)
    }

    fn reading_rows(&self) -> Options {
        let rows = match self.schedule.source {
            Source::Query(_) => ("query", json!(QUERY)),
            _ => ("table", json!("s")),
        };
        let pin = match self.schedule.source.pin() {
            Pin::Snapshot => Some(("pin", json!("snapshot"))),
            Pin::Verify => Some(("pin", json!("verify"))),
            Pin::OnePass => None,
        };
        // A target table's key is the source's too.
        let key = self.schedule.target.is_file().then(|| ("key", json!(["id"])));
        [rows].into_iter().chain(pin).chain(key).chain(self.other_database()).collect()
    }

    fn writing_rows(&self) -> Options {
        let policy = match self.schedule.target {
            Target::FilledTable(_) if !self.schedule.is_keyed() => vec![("append", json!(true))],
            Target::FilledTable(Policy::DeleteMissing) => {
                let how = if self.schedule.writing == Writing::Replace {
                    "replace"
                } else {
                    "delete_missing"
                };
                vec![(how, json!(true)), ("max_deletes", json!("100%"))]
            }
            Target::FilledTable(Policy::KeepFirst) => {
                vec![("on_conflict", json!("keep")), ("on_duplicate", json!("first"))]
            }
            _ => Vec::new(),
        };
        let key = self.schedule.is_keyed().then(|| ("key", json!(["id"])));
        let place = [("table", json!("t"))].into_iter().chain(self.other_database());
        let atomic = (self.schedule.writing == Writing::Atomic).then_some(("atomic", json!(true)));
        place.chain(key).chain(policy).chain(atomic).collect()
    }

    fn other_database(&self) -> Option<(&'static str, Value)> {
        let location = self.data.through(self.tripwire.port()).location();
        self.schedule.elsewhere.map(|_| ("db", json!(location)))
    }
}

/// `db` is what the command calls its other database.
fn flags(options: Options, db: &str) -> Vec<String> {
    let flag = |(name, value): (&str, Value)| {
        let name = if name == "db" { db.to_owned() } else { name.replace('_', "-") };
        let text = value.get(0).unwrap_or(&value).as_str();
        text.map_or(format!("--{name}"), |text| format!("--{name}={text}"))
    };
    options.into_iter().map(flag).collect()
}
