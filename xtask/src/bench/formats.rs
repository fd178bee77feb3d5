//! The receipts in each other file format, at the usual size and at ten times that.

use std::{fs, path::PathBuf, process::Command};

use super::{
    duckdb,
    entrant::{
        Entrant,
        Goal::{Faster, Within},
        Trial,
    },
    input::Input,
    peers::{Disposition, dlt},
    shape::Shape,
    tool::Tool,
    workloads::{Start, Workload},
};
use crate::{Result, command::output, rig::Engine};

const FORMATS: [&str; 6] = ["fixed", "jsonl", "json", "xml", "xlsx", "parquet"];
const LAYOUT: &str = "column,length\nreceipt_id,9\naccount,10\nunits,3\namount,8\ncurrency,3\n\
                      booked_at,19\nstatus,8\nmemo,60\n";

pub(super) fn workloads(engine: Engine, rows: u64) -> Vec<Workload> {
    let of_format = |format: &'static str| {
        // A sheet holds about a million rows.
        let rows = if format == "xlsx" { (rows / 20).min(100_000) } else { rows };
        let [usual, large] = [rows, rows * 10].map(|rows| Input::new(Shape::Receipts, rows));
        let of_a_tenth =
            |entrant: Entrant| entrant.named("a tenth").with_other_rows().goal(Within(12.0));
        let mut first = Workload::new(engine, &format!("format-{format}"), usual, load(format));
        if ["jsonl", "parquet"].contains(&format) {
            let dlt =
                |disposition| dlt(disposition, move |trial| file(trial, format)).goal(Faster(4.0));
            first = first.beside(dlt(Disposition::Append));
            if engine == Engine::Postgres {
                let duckdb = |disposition| duckdb::load(disposition, move |it| file(it, format));
                let by_key = if format == "parquet" { 2.2 } else { 2.0 };
                first = first
                    .beside(dlt(Disposition::Merge))
                    .beside(duckdb(Disposition::Merge).goal(Faster(by_key)))
                    .beside(duckdb(Disposition::Append).goal(Faster(1.2)));
            }
        }
        let tenfold =
            Workload::new(engine, &format!("format-{format}-ten-times"), large, load(format))
                .beside(of_a_tenth(load(format).reading(usual)));
        let written =
            Workload::new(engine, &format!("format-{format}-export"), large, export(format, large))
                .from(Start::Rows(large))
                .beside(of_a_tenth(export(format, usual)));
        // Reading and writing a format is the same work for both databases.
        [first]
            .into_iter()
            .chain([tenfold, written].into_iter().filter(move |_| engine == Engine::Postgres))
    };
    FORMATS.into_iter().flat_map(of_format).collect()
}

fn load(format: &'static str) -> Entrant {
    Entrant::new(Tool::Batchctl, "batchctl", move |trial| {
        let mut load = trial.load(&[file(trial, format)?], "")?;
        load.args(layout(trial, format)?);
        Ok(load)
    })
}

fn export(format: &'static str, input: Input) -> Entrant {
    Entrant::new(Tool::Batchctl, "batchctl", move |trial| {
        let mut export = trial.batchctl(&format!("export --to out.{format}"))?;
        export.args(["--query", &query(format, input)]).args(layout(trial, format)?);
        Ok(export)
    })
}

/// Fixed width cannot hold the line breaks that some memos have.
fn query(format: &str, input: Input) -> String {
    let memo = if format == "fixed" { "replace(memo, '\n', ' ') AS memo" } else { "memo" };
    format!(
        "SELECT receipt_id, account, units, amount, currency, booked_at, status, {memo} FROM t \
         WHERE receipt_id <= {} ORDER BY receipt_id",
        input.rows
    )
}

fn layout(trial: &Trial<'_>, format: &str) -> Result<Vec<PathBuf>> {
    if format != "fixed" {
        return Ok(Vec::new());
    }
    Ok(vec!["--layout".into(), trial.write("layout.csv", LAYOUT)?])
}

/// The trial's input in this format, as batchctl exports it.
fn file(trial: &Trial<'_>, format: &str) -> Result<PathBuf> {
    let name = format!("receipts.{format}");
    let folder = trial.input.kept(format, |folder| {
        let scratch = folder.join("scratch");
        fs::create_dir(&scratch)?;
        let batchctl = |words: &str| {
            let mut command = Command::new(trial.batchctl);
            command.current_dir(&scratch).args(words.split(' '));
            command.args(["--db", "batch.db", "--work-dir", "work"]);
            command
        };
        output(batchctl("load --table t --key receipt_id").arg(trial.file()?))?;
        let mut export = batchctl(&format!("export --to ../{name}"));
        output(export.args(["--query", &query(format, trial.input)]).args(layout(trial, format)?))?;
        Ok(fs::remove_dir_all(scratch)?)
    })?;
    Ok(folder.join(name))
}
