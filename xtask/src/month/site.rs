//! One month's folder and databases, and the commands that were run on them.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Stdio},
    sync::{Mutex, PoisonError},
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::TempDir;

use super::{delivery::Delivery, shell::Shell};
use crate::{
    Result,
    postgres::{Installation, Server},
    rig::{Database, Engine, last_lines, operate},
};

const SETTINGS: [(&str, &str); 4] =
    [("fsync", "off"), ("full_page_writes", "off"), ("jit", "off"), ("max_connections", "400")];

/// The server that all months share. The first month that needs it starts it.
#[derive(Default)]
pub(super) struct Postgres(Mutex<Option<(Installation, Server)>>);

impl Postgres {
    /// An empty database of this name.
    fn emptied(&self, name: &str) -> Result<Database> {
        let mut started = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (installation, server) = match &mut *started {
            Some(running) => running,
            None => {
                let found = Installation::find().ok_or("PostgreSQL's server is not installed")?;
                let server = Server::start(&found, &SETTINGS)?;
                started.insert((found, server))
            }
        };
        Database::postgres(installation, server.port(), "postgres").sql(&format!(
            "SELECT 'CREATE DATABASE {name}' WHERE NOT EXISTS \
             (SELECT FROM pg_database WHERE datname = '{name}') \\gexec\n\
             \\connect {name}\nDROP SCHEMA public CASCADE; CREATE SCHEMA public;"
        ))?;
        Ok(Database::postgres(installation, server.port(), name))
    }
}

/// How a command ended.
pub(super) struct Answer {
    pub(super) code: i32,
    pub(super) json: Value,
    errors: String,
}

impl Answer {
    /// Fails unless the exit code is one of these.
    pub(super) fn expect(self, codes: &[i32]) -> Result<Value> {
        if codes.contains(&self.code) {
            return Ok(self.json);
        }
        let (code, said) = (self.code, last_lines(&self.errors, 12));
        Err(format!("the exit code is {code}, but the model has {codes:?}\n{said}").into())
    }
}

pub(super) struct Site<'a> {
    batchctl: &'a Path,
    history: Database,
    /// The database of the loaded tables.
    pub(super) data: Database,
    shell: Shell,
    folder: TempDir,
    /// The commands so far, as a shell would take them.
    pub(super) log: Vec<String>,
    /// The kinds of operation so far, for the summary.
    pub(super) operations: Vec<&'static str>,
}

impl<'a> Site<'a> {
    /// One seed in four has its tables on PostgreSQL, and one in three has its history apart.
    pub(super) fn open(
        seed: u64,
        batchctl: &'a Path,
        postgres: &Postgres,
        worker: u8,
    ) -> Result<Self> {
        // In memory, SQLite's syncs cost nothing.
        let mut builder = tempfile::Builder::new();
        builder.prefix("batchctl-month-");
        let folder = builder.tempdir_in("/dev/shm").or_else(|_| builder.tempdir())?;
        fs::create_dir(folder.path().join("in"))?;
        let database = |name: &str, on_postgres| match on_postgres {
            true => postgres.emptied(&format!("{name}_{worker}")),
            false => Ok(Database::Sqlite(folder.path().join(format!("{name}.db")))),
        };
        let data = database("data", seed % 4 == 3)?;
        let history = match seed % 3 {
            2 => database("history", seed % 8 == 3)?,
            _ => data.clone(),
        };
        let log = vec![format!("# seed {seed}\nexport BATCH_DB={}", history.location())];
        let shell = Shell::open(&data)?;
        Ok(Self { batchctl, history, data, shell, folder, log, operations: Vec::new() })
    }

    pub(super) fn is_history_apart(&self) -> bool {
        self.history.location() != self.data.location()
    }

    pub(super) fn count(&mut self, operation: &'static str) {
        self.operations.push(operation);
    }

    pub(super) fn keep(self) -> PathBuf {
        self.folder.keep()
    }

    pub(super) fn write(&mut self, name: &str, text: &str) -> Result<()> {
        self.log.push(format!("printf '{}' > {name}", text.replace('\n', "\\n")));
        Ok(fs::write(self.folder.path().join(name), text)?)
    }

    pub(super) fn deliver(&mut self, delivery: &Delivery) -> Result<()> {
        delivery.files().iter().try_for_each(|(name, text)| self.write(name, text))
    }

    pub(super) fn has_file(&self, name: &str) -> bool {
        self.folder.path().join(name).exists()
    }

    pub(super) fn query(&mut self, query: &str) -> Result<Vec<String>> {
        self.shell.sql(query)
    }

    pub(super) fn has_column(&mut self, table: &str, column: &str) -> Result<bool> {
        let columns = self.query(&match self.data.engine() {
            Engine::Sqlite => format!("SELECT name FROM pragma_table_info('{table}')"),
            Engine::Postgres => {
                format!("SELECT attname FROM pg_attribute WHERE attrelid = '{table}'::regclass")
            }
        })?;
        Ok(columns.iter().any(|name| name == column))
    }

    /// Changes the data as an application would.
    pub(super) fn execute(&mut self, statements: &str) -> Result<()> {
        self.log.push(format!("sql \"{statements}\""));
        self.shell.sql(statements).map(drop)
    }

    /// Starts batchctl. `words` is split at spaces.
    pub(super) fn start(&mut self, words: &str) -> Result<Child> {
        let quoted = |word: &str| match word.contains(['*', '(']) {
            true => format!("'{word}'"),
            false => word.to_owned(),
        };
        let shown: Vec<_> = words.split_whitespace().map(quoted).collect();
        self.log.push(format!("batchctl {}", shown.join(" ")));
        let mut command = operate(self.batchctl, self.folder.path(), &self.history);
        command.env("TMPDIR", self.folder.path()).arg("--json").args(words.split_whitespace());
        Ok(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?)
    }

    pub(super) fn wait(&mut self, process: Child) -> Result<Answer> {
        let output = process.wait_with_output()?;
        let errors = String::from_utf8_lossy(&output.stderr).into_owned();
        let (Some(code), Ok(json)) = (output.status.code(), serde_json::from_slice(&output.stdout))
        else {
            return Err(format!("batchctl printed no JSON ({})\n{errors}", output.status).into());
        };
        let answer = Answer { code, json, errors };
        if let Some(line) = self.log.last_mut() {
            let instance = answer.json["instance"].as_u64().map(|id| format!(", instance {id}"));
            *line += &format!("  # exit {code}{}", instance.unwrap_or_default());
        }
        Ok(answer)
    }

    pub(super) fn run(&mut self, words: &str) -> Result<Answer> {
        let process = self.start(words)?;
        self.wait(process)
    }

    pub(super) fn expect(&mut self, words: &str, codes: &[i32]) -> Result<Value> {
        self.run(words)?.expect(codes)
    }

    /// Launches, and sends SIGKILL after so many commits, where a fraction is part of the time that
    /// a commit takes. Returns the instance's number. The run may complete before the signal arrives.
    pub(super) fn kill_after(&mut self, words: &str, commits: f32) -> Result<u64> {
        let mut process = self.start(&format!("{words} --verbose"))?;
        let mut lines = BufReader::new(process.stderr.take().ok_or("batchctl has no log")?).lines();
        let (mut instance, mut seen, mut said) = (None, 0, String::new());
        let (mut last_line, mut interval) = (Instant::now(), Duration::ZERO);
        while (instance.is_none() || seen < commits as usize)
            && let Some(line) = lines.next().transpose()?
        {
            if let Some((_, rest)) = line.split_once("DEBUG instance ") {
                instance = instance.or(rest.split(' ').next().and_then(|id| id.parse().ok()));
            }
            seen += usize::from(line.contains("has committed") || line.contains("has written"));
            said += &(line + "\n");
            (interval, last_line) = (last_line.elapsed(), Instant::now());
        }
        thread::sleep(interval.mul_f32(commits.fract()));
        process.kill()?;
        process.wait()?;
        self.wait_for_backends()?;
        Ok(instance.ok_or(format!("the launch began no instance\n{said}"))?)
    }

    /// A killed client's COMMIT can still land, until the server has closed its connection.
    fn wait_for_backends(&mut self) -> Result<()> {
        if self.data.engine() == Engine::Sqlite {
            return Ok(());
        }
        let others = "SELECT 1 FROM pg_stat_activity WHERE backend_type = 'client backend' \
            AND application_name <> 'psql' \
            AND datname IN (current_database(), replace(current_database(), 'data', 'history'))";
        let started = Instant::now();
        while !self.query(others)?.is_empty() {
            if started.elapsed() > Duration::from_secs(60) {
                return Err("the connections of a killed launch stay open".into());
            }
            thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }
}
