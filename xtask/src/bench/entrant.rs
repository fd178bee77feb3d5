//! Those who are timed at a workload, and batchctl's ways of entering.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use super::{input::Input, tool::Tool};
use crate::{
    Result,
    command::{cargo, output},
    rig::{Database, operate, target_folder},
};

/// One run of one entrant, with a database and a folder of its own.
pub(super) struct Trial<'a> {
    pub(super) batchctl: &'a Path,
    pub(super) database: &'a Database,
    pub(super) folder: &'a Path,
    pub(super) input: Input,
}

/// What batchctl is to reach beside an entrant.
#[derive(Debug, Clone, Copy)]
pub(super) enum Goal {
    /// So many times as fast.
    Faster(f64),
    /// At most so many times its time.
    Within(f64),
}

/// Does what is not timed, and gives the command that is.
type Prepare = Box<dyn Fn(&Trial<'_>) -> Result<Command>>;

pub(super) struct Entrant {
    pub(super) name: String,
    pub(super) tool: Tool,
    pub(super) goal: Option<Goal>,
    /// In place of the workload's.
    pub(super) input: Option<Input>,
    /// Whether it must leave the same rows as the others.
    pub(super) compared: bool,
    pub(super) prepare: Prepare,
}

impl Entrant {
    pub(super) fn new(
        tool: Tool,
        name: &str,
        prepare: impl Fn(&Trial<'_>) -> Result<Command> + 'static,
    ) -> Self {
        let (name, prepare) = (name.to_owned(), Box::new(prepare));
        Self { name, tool, goal: None, input: None, compared: true, prepare }
    }

    pub(super) fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    pub(super) fn goal(self, goal: Goal) -> Self {
        Self { goal: Some(goal), ..self }
    }

    pub(super) fn reading(self, input: Input) -> Self {
        Self { input: Some(input), ..self }
    }

    pub(super) fn with_other_rows(self) -> Self {
        Self { compared: false, ..self }
    }
}

impl Trial<'_> {
    /// `batchctl`, on a repository that exists. `words` is split at spaces.
    pub(super) fn batchctl(&self, words: &str) -> Result<Command> {
        output(operate(self.batchctl, self.folder, self.database).arg("migrate"))?;
        let mut command = operate(self.batchctl, self.folder, self.database);
        command.args(words.split_whitespace());
        Ok(command)
    }

    pub(super) fn load(&self, files: &[PathBuf], flags: &str) -> Result<Command> {
        let key = self.input.shape.key();
        let mut command = self.batchctl(&format!("load --table t --key {key} {flags}"))?;
        command.args(files);
        Ok(command)
    }

    /// The input's only file.
    pub(super) fn file(&self) -> Result<PathBuf> {
        Ok(self.input.files()?.remove(0))
    }

    /// Writes a file in the trial's folder.
    pub(super) fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        fs::write(self.folder.join(name), text)?;
        Ok(self.folder.join(name))
    }
}

pub(super) fn batchctl(words: &str) -> Entrant {
    let words = words.to_owned();
    Entrant::new(Tool::Batchctl, "batchctl", move |trial| trial.batchctl(&words))
}

pub(super) fn load(flags: &'static str) -> Entrant {
    Entrant::new(Tool::Batchctl, "batchctl", move |trial| trial.load(&trial.input.files()?, flags))
}

/// A job file whose one step has these further keys.
pub(super) fn job_file(keys: String) -> Entrant {
    Entrant::new(Tool::Batchctl, "batchctl", move |trial| {
        let (file, key) = (trial.file()?, Vec::from_iter(trial.input.shape.key().split(',')));
        let job = format!(
            "name = \"import\"\n[[step]]\nname = \"load\"\nread = {{ file = {file:?} }}\n\
             write = {{ table = \"t\", key = {key:?} }}\n{keys}\n"
        );
        trial.write("job.toml", &job)?;
        trial.batchctl("run job.toml")
    })
}

/// A job file that copies the table `source` into `t`.
pub(super) fn table_copy() -> Entrant {
    Entrant::new(Tool::Batchctl, "batchctl", |trial| {
        let job = "name = 'copy'\n[[step]]\nname = 'copy'\n\
                   read = { table = 'source' }\nwrite = { table = 't' }\n";
        trial.write("job.toml", job)?;
        trial.batchctl("run job.toml")
    })
}

/// A load of files that have all been loaded before.
pub(super) fn load_again() -> Entrant {
    Entrant::new(Tool::Batchctl, "batchctl", |trial| {
        let files = trial.input.files()?;
        output(&mut trial.load(&files, "")?)?;
        trial.load(&files, "")
    })
}

/// The undo of a load.
pub(super) fn undo() -> Entrant {
    Entrant::new(Tool::Batchctl, "batchctl", |trial| {
        output(&mut trial.load(&trial.input.files()?, "")?)?;
        trial.batchctl("undo 1 --reason benchmark")
    })
}

/// The job in `batch-cli/examples/typed_load.rs`.
pub(super) fn typed_job() -> Entrant {
    Entrant::new(Tool::Batchctl, "batchctl", |trial| {
        output(&mut cargo("build --release --package batch-cli --example typed_load"))?;
        let binary = target_folder().join("release/examples/typed_load");
        let mut command = Trial { batchctl: &binary, ..*trial }.batchctl("run import")?;
        command.arg(format!("file={}", trial.file()?.display()));
        Ok(command)
    })
}

/// The same load again, after one that was killed as soon as it had committed nine rows in ten.
pub(super) fn restart() -> Entrant {
    Entrant::new(Tool::Batchctl, "batchctl", |trial| {
        let (rows, files) = (trial.input.rows, trial.input.files()?);
        let read = || trial.database.records_read().unwrap_or(0);
        let mut first =
            trial.load(&files, "")?.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        while first.try_wait()?.is_none() && read() < rows * 9 / 10 {
            thread::sleep(Duration::from_millis(2));
        }
        first.kill()?;
        first.wait()?;
        let percent = read() * 100 / rows;
        if !(89..96).contains(&percent) {
            return Err(
                format!("the kill came at {percent} %: it takes more rows to aim it").into()
            );
        }
        eprintln!("  killed at {percent} %");
        trial.load(&files, "")
    })
}
