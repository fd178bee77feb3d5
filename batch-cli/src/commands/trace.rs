//! `trace`.

use batch_io::{Traced, trace};

use super::ledger::describe;
use crate::{failure::Verdict, output::Output, render, site::Site};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The key: a value for each of its columns
    #[arg(required = true, allow_negative_numbers = true)]
    key: Vec<String>,
    /// The table
    #[arg(long)]
    table: String,
}

impl Arguments {
    pub(super) fn run(self, site: &Site, out: &mut Output) -> Verdict {
        let traced = site.repository()?.map(|history| trace(&history, &self.table, &self.key));
        let traced = traced.transpose()?.unwrap_or_default();
        if out.each(traced.into_iter().map(Ok), |traced| traced, tell)? == 0 {
            let (key, table, database) = (self.key.join(", "), self.table, &site.database);
            out.remark(format_args!("{database} knows nothing of key {key} in table {table}"));
        }
        Ok(())
    }
}

fn tell(out: &mut Output, traced: Traced) {
    let Traced { instance, time, user, source, sha256, line, outcome, reason, changes, .. } =
        traced;
    out.line(format_args!("{}: {outcome}, in instance {instance}, by {user}", render::time(time)));
    let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
    out.line(format_args!("  from {source}{line} (sha256 {sha256:.12})"));
    reason.iter().for_each(|reason| out.line(format_args!("  {reason}")));
    changes.iter().for_each(|change| out.line(format_args!("  {}", describe(change))));
}
