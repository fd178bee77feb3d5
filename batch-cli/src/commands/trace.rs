//! `trace`.

use batch_core::Result;
use batch_io::TraceEntry;
use batch_jobs::{
    App,
    report::{KeyTrace, lag_warning},
};

use super::ledger::describe;
use crate::{
    output::{Output, Style},
    render,
};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The key: a value for each of its columns, in the order of the table's key
    #[arg(required = true, allow_negative_numbers = true)]
    key: Vec<String>,
    /// The table
    #[arg(long)]
    table: String,
}

impl Arguments {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        let KeyTrace { entries, gaps } =
            KeyTrace::read(app, &self.table, &self.key, &out.wording())?;
        if entries.is_empty() {
            let (key, table, database) = (self.key.join(", "), &self.table, &app.database);
            out.remark(format_args!("{database} knows nothing of key {key} in table {table}"));
        }
        if out.style == Style::Json {
            out.each(entries.into_iter().map(Ok), |_, _| {})?;
        } else {
            self.print_by_database(app, out, entries);
        }
        gaps.iter().for_each(|gap| out.remark(gap));
        Ok(())
    }

    /// Tables of one name in different databases have different rows, so each gets its own list.
    fn print_by_database(&self, app: &App, out: &mut Output, mut entries: Vec<TraceEntry>) {
        let needs_headings = entries.iter().any(|entry| entry.database.is_some());
        entries.sort_by(|one, another| one.database.cmp(&another.database));
        for of_database in entries.chunk_by(|one, next| one.database == next.database) {
            if needs_headings {
                let database = of_database[0].database.clone();
                let database = database.unwrap_or_else(|| app.database.location());
                out.line(format_args!("table {} in {database}", self.table));
            }
            of_database.iter().for_each(|entry| print_entry(out, entry));
        }
    }
}

fn print_entry(out: &mut Output, entry: &TraceEntry) {
    let TraceEntry { instance, time, user, line, outcome, reason, changes, .. } = entry;
    out.line(format_args!("{}: {outcome}, in instance {instance}, by {user}", render::time(*time)));
    let (file, sha256) = entry.origin();
    let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
    let digest = if sha256.is_empty() { String::new() } else { format!(" (sha256 {sha256:.12})") };
    out.line(format_args!("  from {file}{line}{digest}"));
    if entry.may_lag {
        out.line(format_args!("  {}", lag_warning(*instance, &out.wording())));
    }
    reason.iter().for_each(|reason| out.line(format_args!("  {reason}")));
    changes.iter().for_each(|change| out.line(format_args!("  {}", describe(change))));
}
