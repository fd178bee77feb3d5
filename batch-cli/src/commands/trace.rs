//! `trace`.

use batch_io::{Traced, trace, trace_gaps, traced_table};
use batch_jobs::App;

use super::ledger::{describe, lag_warning};
use crate::{
    failure::Verdict,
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
    pub(super) fn run(self, app: &App, out: &mut Output) -> Verdict {
        let (mut traced, mut gaps) = (Vec::new(), Vec::new());
        if let Some(history) = app.repository()? {
            let table = traced_table(&history, &app.database, &self.table)?;
            traced = trace(&history, &table, &self.key)?;
            gaps = trace_gaps(&history, &table, &self.key)?;
        }
        if traced.is_empty() {
            let (key, table, database) = (self.key.join(", "), &self.table, &app.database);
            out.remark(format_args!("{database} knows nothing of key {key} in table {table}"));
        }
        if out.style() == Style::Json {
            out.each(traced.into_iter().map(Ok), |traced| traced, |_, _| {})?;
        } else {
            self.tell_by_database(app, out, traced);
        }
        gaps.iter().for_each(|gap| out.remark(gap));
        Ok(())
    }

    /// Tables of one name in different databases have different rows, so each gets its own list.
    fn tell_by_database(&self, app: &App, out: &mut Output, mut traced: Vec<Traced>) {
        let needs_headings = traced.iter().any(|entry| entry.database.is_some());
        traced.sort_by(|one, another| one.database.cmp(&another.database));
        for entries in traced.chunk_by(|one, next| one.database == next.database) {
            if needs_headings {
                let database = entries[0].database.clone();
                let database = database.unwrap_or_else(|| app.database.location());
                out.line(format_args!("table {} in {database}", self.table));
            }
            entries.iter().for_each(|entry| tell(out, entry));
        }
    }
}

fn tell(out: &mut Output, traced: &Traced) {
    let Traced { instance, time, user, line, outcome, reason, changes, .. } = traced;
    out.line(format_args!("{}: {outcome}, in instance {instance}, by {user}", render::time(*time)));
    let file = traced.file.as_ref().unwrap_or(&traced.source);
    let sha256 = traced.file_sha256.as_ref().unwrap_or(&traced.sha256);
    let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
    out.line(format_args!("  from {file}{line} (sha256 {sha256:.12})"));
    if traced.may_lag {
        out.line(format_args!("  {}", out.advice(&lag_warning(*instance))));
    }
    reason.iter().for_each(|reason| out.line(format_args!("  {reason}")));
    changes.iter().for_each(|change| out.line(format_args!("  {}", describe(change))));
}
