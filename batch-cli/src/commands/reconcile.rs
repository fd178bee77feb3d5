//! `reconcile`.

use batch_core::Result;
use batch_io::{Balance, Ledger, RecordState};
use batch_jobs::{App, report::Reconciliation};

use super::{PickedStep, ledger::remark_on_lag};
use crate::{flags::Password, output::Output, render};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    picked: PickedStep,
    /// List the keys of these records, one a line, with a tab between a key's parts
    #[arg(long, value_name = "accepted|filtered|rejected|unprocessed", conflicts_with = "verify")]
    keys: Option<RecordState>,
    /// Look for each accepted key in the table, and fail if one is missing
    #[arg(long)]
    verify: bool,
    #[command(flatten)]
    password: Password,
}

impl Arguments {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        let (history, instance) = app.instance(self.picked.instance.id)?;
        let ledger = Ledger::open(&history, instance.id, self.picked.step.as_deref())?;
        remark_on_lag(out, &ledger)?;
        if let Some(state) = self.keys {
            out.each(ledger.keys(state)?, |out, key| out.fields(key))?;
            return Ok(());
        }
        let report = if self.verify {
            Reconciliation::verified(app, &ledger, self.password.target.as_ref())?
        } else {
            Reconciliation::of(&ledger)?
        };
        out.document(&report);
        print(out, &report);
        report.error().iter().for_each(|error| out.fail(error));
        Ok(())
    }
}

fn print(out: &mut Output, report: &Reconciliation) {
    let Balance { records, accepted, filtered, rejected, unprocessed } = report.balance;
    let width = render::number(records).len();
    let lines = [
        (' ', accepted, "accepted"),
        ('+', filtered, "filtered"),
        ('+', rejected, "rejected"),
        ('+', unprocessed, "unprocessed"),
        ('=', records, "in the input"),
    ];
    for (sign, count, what) in lines {
        out.line(format_args!("{sign} {:>width$} {what}", render::number(count)));
    }
    if report.lines_left_out() > 0 {
        out.line(format_args!("{} left out:", render::plural(report.lines_left_out(), "line")));
        report.left_out.iter().for_each(|lines| out.line(format_args!("  {}", lines.text)));
    }
    if let Some(verified) = &report.verified {
        let found = render::number(verified.checked - verified.missing);
        out.line(format_args!("{found} of the accepted keys are in the table"));
    }
}
