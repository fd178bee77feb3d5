//! An operator's folder and database.

mod cluster;
mod network;
mod process;

use std::{
    fmt::Write,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use batch_repository::{Backend, TestDatabase};
pub(crate) use cluster::{Cluster, SOCKET_FOLDER};
pub(crate) use network::{Proxy, refusing_server};
pub(crate) use process::{Held, Ran};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const FIVE: &str = "receipt_id,units\n1,11\n2,22\n3,33\n4,44\n5,55\n";
pub(crate) const RECEIPTS: &str =
    "CREATE TABLE receipts (receipt_id bigint PRIMARY KEY, units integer CHECK (units >= 0))";

pub(crate) struct Desk<'a> {
    pub(crate) db: &'a TestDatabase,
    folder: TempDir,
    program: PathBuf,
}

/// Runs `test` on a new database of each kind.
pub(crate) fn on_both(mut test: impl FnMut(&Desk<'_>)) {
    TestDatabase::each(|db| test(&Desk::on(db)));
}

pub(crate) fn on_sqlite(test: impl FnOnce(&Desk<'_>)) {
    test(&Desk::on(&TestDatabase::sqlite()));
}

pub(crate) fn on_postgres(test: impl FnOnce(&Desk<'_>)) {
    TestDatabase::postgres().inspect(|db| test(&Desk::on(db)));
}

impl<'a> Desk<'a> {
    pub(crate) fn on(db: &'a TestDatabase) -> Self {
        Self { db, folder: TempDir::new().unwrap(), program: env!("CARGO_BIN_EXE_batchctl").into() }
    }

    /// With one of the examples in place of `batchctl`.
    pub(crate) fn with_example(self, name: &str) -> Self {
        let program = self.program.with_file_name("examples").join(name);
        assert!(program.exists(), "build the examples first: cargo build -p batch-cli --examples");
        Self { program, ..self }
    }

    pub(crate) fn is_postgres(&self) -> bool {
        self.db.database().backend() == Backend::Postgres
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn place(&self, mut command: Command) -> Command {
        command.current_dir(self.path("")).env("BATCH_DB", self.db.url()).env("USER", "operator");
        command.env("HOME", self.path("home")).env("XDG_STATE_HOME", self.path("state"));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// The program with these arguments, which are split as a shell splits them.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(shlex::split(arguments).unwrap());
        self.place(command)
    }

    /// A shell script, in which `$0` is the program.
    pub(crate) fn script(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]).arg(&self.program);
        self.place(command)
    }

    pub(crate) fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// What a command prints with `--json`. It must exit with `code`.
    #[track_caller]
    pub(crate) fn json(&self, code: i32, arguments: &str) -> Value {
        self.run(&format!("{arguments} --json")).exits(code).json()
    }

    /// The message of a command that must exit with `code`.
    #[track_caller]
    pub(crate) fn error(&self, code: i32, arguments: &str) -> String {
        self.run(arguments).exits(code).stderr
    }

    /// A launch that has committed at least 30 records, and cannot end until it is let go. It must
    /// have at least 100 chunks to commit.
    #[track_caller]
    pub(crate) fn hold(&self, arguments: &str) -> Held {
        Held::start(self.command(&format!("{arguments} --json --verbose"))).past(30, self)
    }

    /// What a process has committed in its latest step, if it works on the newest instance.
    fn records_read(&self, process: i32) -> Option<u64> {
        let newest = self.json(0, "list --limit 1")[0]["instance"].as_i64()?;
        let shown = self.json(0, &format!("show {newest}"));
        let attempt = shown["attempts"].as_array()?.last()?;
        let steps =
            attempt["steps"].as_array().filter(|_| attempt["owner"]["process"] == process)?;
        steps.last()?["counts"]["read"].as_u64()
    }

    /// Rows, each with a bar between its values.
    #[track_caller]
    pub(crate) fn rows(&self, query: &str) -> Vec<String> {
        let shown = |value: Option<String>| value.unwrap_or("NULL".into());
        let joined = |row: Vec<_>| row.into_iter().map(shown).collect::<Vec<_>>().join("|");
        self.db.rows(query).into_iter().map(joined).collect()
    }

    #[track_caller]
    pub(crate) fn receipts(&self) -> Vec<String> {
        self.rows("SELECT * FROM receipts ORDER BY receipt_id")
    }

    #[track_caller]
    pub(crate) fn count(&self, table: &str) -> u64 {
        self.rows(&format!("SELECT count(*) FROM {table}"))[0].parse().unwrap()
    }

    #[track_caller]
    pub(crate) fn attempts(&self, instance: u32) -> Vec<String> {
        texts(&self.json(0, &format!("show {instance}"))["attempts"], "status")
    }

    /// Makes `event` on `table` fail when `condition` holds, for a reason that is no record's fault.
    pub(crate) fn trip(&self, event: &str, table: &str, condition: &str) {
        let when = format!("BEFORE {event} ON {table} FOR EACH ROW WHEN ({condition})");
        self.db.execute(&if self.is_postgres() {
            format!(
                "CREATE FUNCTION trip() RETURNS trigger LANGUAGE plpgsql AS
                     $$ BEGIN RAISE 'out of order' USING ERRCODE = 'io_error'; END $$;
                 CREATE TRIGGER trip {when} EXECUTE FUNCTION trip()"
            )
        } else {
            format!("CREATE TRIGGER trip {when} BEGIN SELECT abs(-9223372036854775807 - 1); END")
        });
    }

    /// Makes any step's commit of this number fail.
    pub(crate) fn trip_commit(&self, number: u32) {
        self.run("migrate").exits(0);
        self.trip("UPDATE", "batch_progress", &format!("NEW.seq = {number}"));
    }

    pub(crate) fn untrip(&self) {
        let sql =
            if self.is_postgres() { "DROP FUNCTION trip CASCADE" } else { "DROP TRIGGER trip" };
        self.db.execute(sql);
    }
}

/// Receipts 1 to `count`, each with as many units as its number.
pub(crate) fn receipts(count: u32) -> String {
    (1..=count).fold("receipt_id,units\n".into(), |mut text, id| {
        writeln!(text, "{id},{id}").unwrap();
        text
    })
}

/// One field of each element, as text.
#[track_caller]
pub(crate) fn texts(array: &Value, field: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    array.as_array().unwrap().iter().map(|element| text(&element[field])).collect()
}

#[track_caller]
pub(crate) fn assert_has(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "{piece:?} is not in:\n{text}");
    }
}

#[track_caller]
pub(crate) fn wait_until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(90), "it never came to that");
        thread::sleep(Duration::from_millis(20));
    }
}

/// Public data that is kept beside the project, if it is there.
pub(crate) fn public_data() -> Option<PathBuf> {
    let found = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data").canonicalize();
    found.inspect_err(|_| eprintln!("SKIPPED: there is no public data beside the project")).ok()
}
