//! The peers psql and sqlite3, and the SQL that fills and compares tables.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use super::{
    entrant::{Entrant, Trial},
    shape::Shape,
    tool::Tool,
};
use crate::{
    Result,
    rig::{Database, Engine},
};

/// Where an export goes, in its trial's folder.
pub(super) const EXPORTED: &str = "out.csv";
pub(super) const EXPORTED_PARQUET: &str = "out.parquet";

/// A script that stages the input in a temporary table, and upserts from there.
pub(super) struct Upsert {
    /// Statements that come first.
    pub(super) before: String,
    pub(super) select: String,
    pub(super) files_per_commit: usize,
}

impl Default for Upsert {
    fn default() -> Self {
        // Without a WHERE, SQLite reads ON CONFLICT as part of a join.
        let select = "SELECT * FROM stage WHERE true".into();
        Self { before: String::new(), select, files_per_commit: usize::MAX }
    }
}

/// An entrant that runs a script in the database's own shell.
fn shell(
    engine: Engine,
    [in_psql, in_sqlite3]: [&str; 2],
    script: impl Fn(&Trial<'_>) -> Result<String> + 'static,
) -> Entrant {
    let (tool, name, run) = match engine {
        Engine::Postgres => (Tool::Psql, in_psql, "--file=script.sql"),
        Engine::Sqlite => (Tool::Sqlite3, in_sqlite3, ".read script.sql"),
    };
    Entrant::new(tool, &format!("{} {name}", tool.name()), move |trial| {
        trial.write("script.sql", &script(trial)?)?;
        let mut shell = trial.database.shell();
        shell.arg(run);
        Ok(shell)
    })
}

/// Straight into the table: no upsert, and no restart.
pub(super) fn plain_copy(engine: Engine) -> Entrant {
    shell(engine, ["\\copy", ".import"], move |trial| Ok(import(engine, &trial.file()?, "t")))
}

pub(super) fn upsert(engine: Engine) -> Entrant {
    upsert_with(engine, Upsert::default())
}

pub(super) fn upsert_with(engine: Engine, upsert: Upsert) -> Entrant {
    let Upsert { before, select, files_per_commit } = upsert;
    shell(engine, ["stage and upsert", "import and upsert"], move |trial| {
        let (shape, files) = (trial.input.shape, trial.input.files()?);
        let key = shape.key();
        let others = shape.names().into_iter().filter(|name| !key.split(',').any(|it| it == name));
        let set = others.map(|name| format!("{name} = excluded.{name}")).collect::<Vec<_>>();
        let upsert =
            format!("INSERT INTO t {select} ON CONFLICT ({key}) DO UPDATE SET {}", set.join(", "));
        let transaction = |files: &[PathBuf]| {
            let imports: String = files.iter().map(|file| import(engine, file, "stage")).collect();
            format!("BEGIN;\n{imports}{upsert};\nCOMMIT;\n")
        };
        let transactions: Vec<_> = files.chunks(files_per_commit).map(transaction).collect();
        let stage = format!("CREATE TEMP TABLE stage ({})", shape.declarations(engine).join(", "));
        Ok(match engine {
            Engine::Postgres => {
                format!("{before}{stage} ON COMMIT DELETE ROWS;\n{}", transactions.concat())
            }
            Engine::Sqlite => format!(
                "PRAGMA foreign_keys = ON; PRAGMA cache_size = -65536;\n{before}{stage};\n{}",
                transactions.join("DELETE FROM stage;\n")
            ),
        })
    })
}

pub(super) fn export(engine: Engine) -> Entrant {
    shell(engine, ["\\copy to", ".mode csv"], move |_| {
        Ok(match engine {
            Engine::Postgres => format!("\\copy t TO '{EXPORTED}' (FORMAT csv, HEADER)\n"),
            Engine::Sqlite => {
                format!(".mode csv\n.headers on\n.once {EXPORTED}\nSELECT * FROM t;\n")
            }
        })
    })
}

/// Copies the table `source` into `t`, from one psql to another.
pub(super) fn binary_pipe() -> Entrant {
    Entrant::new(Tool::Psql, "psql binary COPY through a pipe", |trial| {
        let script = r#""$0" -X "$1" -c 'COPY source TO STDOUT (FORMAT binary)' |
            "$0" -X "$1" -c 'COPY t FROM STDIN (FORMAT binary)'"#;
        let mut sh = Command::new("sh");
        sh.args(["-c", script]).arg(trial.database.shell().get_program());
        sh.arg(trial.database.location());
        Ok(sh)
    })
}

fn import(engine: Engine, file: &Path, table: &str) -> String {
    match engine {
        Engine::Postgres => {
            format!("\\copy {table} FROM '{}' (FORMAT csv, HEADER)\n", file.display())
        }
        Engine::Sqlite => format!(".import --csv --skip 1 '{}' {table}\n", file.display()),
    }
}

/// Puts a file's rows in place of the table's.
pub(super) fn fill(database: &Database, file: &Path) -> Result<()> {
    let import = import(database.engine(), file, "t");
    database.sql(&match database.engine() {
        Engine::Postgres => format!("TRUNCATE t;\n{import}VACUUM (FREEZE, ANALYZE) t;"),
        // sqlite3 takes an empty cell for empty text, which a load would count as a change.
        Engine::Sqlite => {
            format!("DELETE FROM t;\n{import}UPDATE t SET memo = NULL WHERE memo = '';")
        }
    })?;
    Ok(())
}

/// The number of rows, and a hash of their values as the shape's types hold them.
pub(super) fn fingerprint(database: &Database, shape: Shape) -> Result<String> {
    let value = |(name, kind): (String, &str)| match (database.engine(), kind) {
        (Engine::Postgres, _) => format!("{name}::{kind}"),
        (Engine::Sqlite, "text" | "uuid" | "timestamp") => format!("nullif({name}, '''')"),
        (Engine::Sqlite, _) => format!("CAST({name} AS real)"),
    };
    let values = shape.columns().into_iter().map(value).collect::<Vec<_>>().join(", ");
    database.sql(&match database.engine() {
        Engine::Postgres => {
            format!("SELECT count(*), sum(hashtextextended(ROW({values})::text, 0)) FROM t;")
        }
        Engine::Sqlite => format!(
            "SELECT (SELECT count(*) FROM t), hex(sha3_query('SELECT {values} FROM t ORDER BY {}'));",
            shape.key()
        ),
    })
}
