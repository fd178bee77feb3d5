//! The peer DuckDB, attached to the trial's database.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use super::{
    entrant::{Entrant, Trial},
    peers::Disposition,
    tool::{DUCKDB_VERSION, Tool},
};
use crate::Result;

/// An entrant that runs a statement, in which the trial's table is `db.t`.
fn duckdb(name: &str, statement: impl Fn(&Trial<'_>) -> Result<String> + 'static) -> Entrant {
    Entrant::new(Tool::Duckdb, name, move |trial| {
        let (engine, location) = (trial.database.engine(), trial.database.location());
        let scanner = Tool::Duckdb.home().join(format!(
            "duckdb_extension_{engine}_scanner/extensions/{DUCKDB_VERSION}/{engine}_scanner.duckdb_extension"
        ));
        let script = format!(
            "SET autoinstall_known_extensions = false; LOAD '{}';\n\
             ATTACH '{location}' AS db (TYPE {engine});\n{};\n",
            scanner.display(),
            statement(trial)?
        );
        let mut duckdb = Command::new(Tool::Duckdb.program().ok_or("it is not installed")?);
        duckdb.args(["-bail", "-no-init", "-f"]).arg(trial.write("script.sql", &script)?);
        Ok(duckdb)
    })
}

pub(super) fn export(file: &'static str) -> Entrant {
    duckdb("DuckDB", move |_| Ok(format!("COPY db.t TO '{file}'")))
}

pub(super) fn load(
    disposition: Disposition,
    file: impl Fn(&Trial<'_>) -> Result<PathBuf> + 'static,
) -> Entrant {
    let name = match disposition {
        Disposition::Append => "DuckDB (insert only)",
        Disposition::Merge => "DuckDB (by key)",
    };
    duckdb(name, move |trial| {
        let (rows, key) = (reader(trial, &file(trial)?), trial.input.shape.key());
        Ok(match disposition {
            Disposition::Append => format!("INSERT INTO db.t SELECT * FROM {rows}"),
            Disposition::Merge => format!(
                "MERGE INTO db.t USING (SELECT * FROM {rows}) s USING ({key}) \
                 WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"
            ),
        })
    })
}

/// The function that reads the file. It is told the columns' types, so that it need not guess them.
fn reader(trial: &Trial<'_>, file: &Path) -> String {
    let columns = trial.input.shape.columns();
    let types = Vec::from_iter(columns.iter().map(|(name, kind)| format!("'{name}': '{kind}'")));
    let (path, types) = (file.display(), types.join(", "));
    match file.extension().and_then(|it| it.to_str()) {
        Some("parquet") => format!("read_parquet('{path}')"),
        Some("jsonl") => format!("read_ndjson('{path}', columns = {{{types}}})"),
        _ => format!("read_csv('{path}', header = true, columns = {{{types}}})"),
    }
}
