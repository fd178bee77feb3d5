//! The frameworks and loaders that put receipts into a database.

use std::{env, path::PathBuf, process::Command};

use super::{
    entrant::{Entrant, Trial},
    tool::Tool,
};
use crate::{Result, command::output};

/// Below this many rows, a JVM that starts fast beats one that runs fast.
const SMALL_JOB: u64 = 1_000;

fn start(tool: Tool) -> Result<Command> {
    Ok(Command::new(tool.program().ok_or("it is not installed")?))
}

fn with_url_and_file(mut command: Command, trial: &Trial<'_>) -> Result<Command> {
    command.arg(trial.database.location()).arg(trial.file()?);
    Ok(command)
}

/// `SPRING_BATCH_TUNING="CHUNK PARTITIONS"` tries other settings.
pub(super) fn spring_batch() -> Entrant {
    Entrant::new(Tool::SpringBatch, "Spring Batch 6", |trial| {
        let (options, tuning) = match trial.input.rows {
            ..SMALL_JOB => (["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"], "10000 1".into()),
            _ => (
                ["-XX:+UseParallelGC", "-Xmn256m"],
                env::var("SPRING_BATCH_TUNING").unwrap_or("10000 2".into()),
            ),
        };
        let java = || -> Result<Command> {
            let classes =
                format!("{0}/classes:{0}/dependency/*", Tool::SpringBatch.home().display());
            let mut java = start(Tool::SpringBatch)?;
            java.args(options).args(["-cp", &classes, "peer.Load"]);
            Ok(java)
        };
        output(java()?.arg(trial.database.location()))?;
        let mut load = with_url_and_file(java()?, trial)?;
        load.args(tuning.split_whitespace());
        Ok(load)
    })
}

pub(super) fn spring_batch_rs() -> Entrant {
    Entrant::new(Tool::SpringBatchRs, "spring-batch-rs (insert only)", |trial| {
        // It cannot bind a time.
        trial.database.sql("CREATE CAST (text AS timestamp) WITH INOUT AS ASSIGNMENT")?;
        with_url_and_file(start(Tool::SpringBatchRs)?, trial)
    })
}

/// How dlt writes.
#[derive(Clone, Copy)]
pub(super) enum Disposition {
    /// Its fastest way, which cannot be run twice.
    Append,
    /// By key, as batchctl does.
    Merge,
}

pub(super) fn dlt(
    disposition: Disposition,
    file: impl Fn(&Trial<'_>) -> Result<PathBuf> + 'static,
) -> Entrant {
    let (name, word) = match disposition {
        Disposition::Append => ("dlt (insert only)", "append"),
        Disposition::Merge => ("dlt (by key)", "merge"),
    };
    Entrant::new(Tool::Dlt, name, move |trial| {
        let mut python = start(Tool::Dlt)?;
        python.env("RUNTIME__DLTHUB_TELEMETRY", "false").env("DLT_DATA_DIR", trial.folder);
        python.arg(Tool::Dlt.source().join("load.py")).arg(word);
        python.arg(trial.database.location()).arg(file(trial)?);
        Ok(python)
    })
}

pub(super) fn pgloader() -> Entrant {
    Entrant::new(Tool::Pgloader, "pgloader (insert only)", |trial| {
        let (file, url) = (trial.file()?, trial.database.location());
        let script = format!(
            "LOAD CSV FROM '{}' WITH ENCODING utf-8 INTO {url} TARGET TABLE t\n\
             WITH skip header = 1, fields optionally enclosed by '\"', \
             fields escaped by double-quote, fields terminated by ',', on error stop;\n",
            file.display()
        );
        let mut pgloader = start(Tool::Pgloader)?;
        pgloader.args(["--quiet", "--root-dir"]).arg(trial.folder.join("pgloader"));
        pgloader.arg(trial.write("receipts.load", &script)?);
        Ok(pgloader)
    })
}
