//! `reconcile`.

use batch_core::{Error, ErrorKind, JobInstance, Result, ledger::Destination, store::History};
use batch_io::{Balance, Ledger, RecordState};
use batch_jobs::{Address, App, Request, report::Reconciliation};
use batch_repository::Database;

use super::{PickedStep, ledger::remark_on_lag};
use crate::{
    failure::{Failure, Verdict},
    flags::Password,
    output::Output,
    render,
};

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
    pub(super) fn run(self, app: &App, out: &mut Output) -> Verdict {
        let (history, instance) = app.instance(self.picked.instance.id)?;
        let ledger = Ledger::open(&history, instance.id, self.picked.step.as_deref())?;
        remark_on_lag(out, &ledger)?;
        if let Some(state) = self.keys {
            out.each(ledger.keys(state)?, |out, key| out.fields(key))?;
            return Ok(());
        }
        let verify = || ledger.verify(&self.target(app, (&history, &instance), &ledger)?);
        let verified = self.verify.then(verify).transpose()?;
        let report = Reconciliation { verified, ..Reconciliation::of(&ledger)? };
        out.document(&report);
        print(out, &report);
        report.error().map_or(Ok(()), |error| {
            out.complain(&error);
            Err(Failure::Told(ErrorKind::Failed))
        })
    }

    fn target(
        &self,
        app: &App,
        (history, instance): (&dyn History, &JobInstance),
        ledger: &Ledger<'_>,
    ) -> Result<Database> {
        let destination = ledger.manifest().and_then(|stored| stored.manifest.destination.as_ref());
        let Some(Destination::Table { database: Some(location), .. }) = destination else {
            return Ok(app.database.clone());
        };
        let mut spec = Request::restart(history, instance)?.spec;
        match self.password.target.as_ref().or(spec.other_database().as_deref()) {
            Some(Address(database)) if database.location() == *location => Ok(database.clone()),
            Some(Address(other)) => {
                Err(Error::invalid(format!("the table is in {location}, not in {other}")))
            }
            None => Database::new(location),
        }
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
