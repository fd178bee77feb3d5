//! `cargo xtask freeze`: a history as this version writes it, which later versions must resume.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use crate::{
    Result,
    command::{output, root},
    postgres::{Installation, Server},
    rig::{self, Database},
};

/// Stands in the dumps for the folder in which the jobs ran.
const FOLDER: &str = "/FROZEN";

const RECORDS: u64 = 60;
/// What the complete and the failed instance commit.
const BEFORE_THE_KILL: u64 = RECORDS + 45;

const PATIENCE: Duration = Duration::from_secs(60);

const JOB: &str = r#"name = "daily"

[parameters]
day = { type = "date" }

[[step]]
name = "before"
sql = "SELECT count(*) AS seeded FROM killed"
publish = true

[[step]]
name = "load"
read = { file = "receipts.csv" }
write = { table = "killed" }
require = { "it is another day's" = "day = :day" }
max_rejects = 3
chunk_size = 5

[[step]]
name = "report"
read = { query = "SELECT count(*) - :before.seeded AS added FROM killed" }
write = { file = "added.csv" }
"#;

/// Writes a dump for each database, and the files that its jobs read, beside batch-cli's tests.
pub fn run() -> Result<()> {
    let binary = rig::batchctl()?;
    let installation = Installation::find().ok_or("PostgreSQL's server is not installed")?;
    let server = Server::start(&installation, &[])?;
    let file = tempfile::tempdir()?;
    let sqlite = Database::Sqlite(file.path().join("batch.db"));
    for database in [sqlite, Database::postgres(&installation, server.port(), "postgres")] {
        let work = tempfile::tempdir()?;
        let folder = work.path().canonicalize()?;
        write_inputs(&folder)?;
        play(&binary, &folder, &database)?;
        let dump = dump(&installation, &database)?.replace(&*folder.to_string_lossy(), FOLDER);
        if dump.contains(&*std::env::temp_dir().to_string_lossy()) {
            return Err("the dump holds a path of this machine".into());
        }
        let version = database.sql("SELECT version FROM batch_repository;")?;
        let kept = root().join(format!("batch-cli/tests/frozen/v{version}"));
        fs::create_dir_all(&kept)?;
        write_inputs(&kept)?;
        fs::write(kept.join(format!("{}.sql", database.engine())), dump)?;
        eprintln!("wrote {} for {}", kept.display(), database.engine());
    }
    Ok(())
}

/// The records are out of order. The pin finds one of them bad, and the database two more.
fn write_inputs(folder: &Path) -> Result<()> {
    let record = |id| match id {
        3 => format!("north,2031-01-31,{id},many\n"),
        8 | 48 => format!("north,2031-01-31,{id},-1\n"),
        _ => format!("north,2031-01-31,{id},{id}\n"),
    };
    let records: String = (1..=RECORDS).map(|at| record(at * 37 % (RECORDS + 1))).collect();
    fs::write(folder.join("receipts.csv"), format!("shop,day,id,units\n{records}"))?;
    Ok(fs::write(folder.join("job.toml"), JOB)?)
}

fn play(binary: &Path, folder: &Path, database: &Database) -> Result<()> {
    let batchctl = |arguments: &str| {
        let mut command = rig::operate(binary, folder, database);
        command.args(arguments.split(' ')).stdout(Stdio::null());
        command
    };
    for table in ["complete", "failed", "killed"] {
        database.sql(&format!(
            "CREATE TABLE {table} (shop text, day date, id bigint, units integer CHECK (units >= 0),
                 PRIMARY KEY (shop, day, id));
             INSERT INTO {table} VALUES ('north', '2031-01-31', 2, 0), ('north', '2031-01-31', 4, 4),
                 ('north', '2031-01-31', 50, 0);"
        ))?;
    }
    output(&mut batchctl("load receipts.csv --table complete --max-rejects 3"))?;
    batchctl("load receipts.csv --table failed --max-rejects 2 --chunk-size 5").output()?;
    if database.records_read() != Some(BEFORE_THE_KILL) {
        return Err("the second load did not fail where it should".into());
    }

    kill_halfway(&mut batchctl("run job.toml day=2031-01-31 --lease 1"), database)
}

/// A trigger keeps the job inside its sixth chunk.
fn kill_halfway(job: &mut Command, database: &Database) -> Result<()> {
    let trigger = "CREATE TRIGGER halt BEFORE INSERT ON killed FOR EACH ROW WHEN (NEW.id = 27)";
    let (halt, release) = match database {
        Database::Sqlite(_) => (
            format!(
                "CREATE VIEW halt AS WITH RECURSIVE r (i) AS (SELECT 1 UNION ALL SELECT i FROM r)
                     SELECT max(i) FROM r;
                 {trigger} BEGIN SELECT * FROM halt; END;"
            ),
            "DROP TRIGGER halt; DROP VIEW halt;",
        ),
        Database::Postgres { .. } => (
            format!(
                "CREATE FUNCTION halt() RETURNS trigger LANGUAGE plpgsql AS
                     $$ BEGIN PERFORM pg_sleep(600); RETURN NEW; END $$;
                 {trigger} EXECUTE FUNCTION halt();"
            ),
            // A backend that sleeps does not notice that its client is dead.
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
             WHERE starts_with(application_name, 'batchctl');
             DROP FUNCTION halt CASCADE;",
        ),
    };
    database.sql(&halt)?;
    let (mut runner, started) = (job.spawn()?, Instant::now());
    let is_halfway = || database.records_read() == Some(BEFORE_THE_KILL + 25);
    while !is_halfway() && started.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(50));
    }
    runner.kill()?;
    runner.wait()?;
    database.sql(release)?;
    if is_halfway() { Ok(()) } else { Err("the job was not killed halfway".into()) }
}

/// Statements that can run in one transaction, with nothing of this machine or its settings.
fn dump(installation: &Installation, database: &Database) -> Result<String> {
    database.sql(
        "UPDATE batch_execution SET host = 'host', user_name = 'operator', lock_file = NULL;",
    )?;
    let text = match database {
        Database::Sqlite(_) => database.sql(".dump")?,
        Database::Postgres { .. } => {
            let mut dump = Command::new(installation.program("pg_dump"));
            dump.args(["--inserts", "--no-owner", "--no-privileges", &database.location()]);
            output(&mut dump)?
        }
    };
    let framing =
        ["--", "\\", "SET ", "SELECT pg_catalog.set_config", "PRAGMA ", "BEGIN ", "COMMIT;"];
    let is_kept = |line: &&str| !line.is_empty() && !framing.iter().any(|it| line.starts_with(it));
    Ok(text.lines().filter(is_kept).flat_map(|line| [line, "\n"]).collect())
}
