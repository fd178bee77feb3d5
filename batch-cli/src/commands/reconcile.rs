//! `reconcile`.

use batch_core::{Error, ErrorKind, JobInstance, Result, ledger::Destination, store::History};
use batch_io::{Balance, Ledger, Standing, Verification};
use batch_jobs::App;
use batch_repository::Database;
use serde_json::json;

use super::{
    PickedStep,
    earlier::Password,
    ledger::{left_out_texts, remark_on_lag},
    manifest,
};
use crate::{
    failure::{Failure, Verdict},
    options::Address,
    output::Output,
    render,
};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    picked: PickedStep,
    /// List the keys of these records, one a line, with a tab between a key's parts
    #[arg(long, value_name = "accepted|filtered|rejected|unprocessed", conflicts_with = "verify")]
    keys: Option<Standing>,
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
        let may_lag = remark_on_lag(out, &ledger)?;
        if let Some(standing) = self.keys {
            out.each(ledger.keys(standing)?, |key| key, |out, key| out.fields(key))?;
            return Ok(());
        }
        let verify = || ledger.verify(&self.target(app, (&history, &instance), &ledger)?);
        let verified = self.verify.then(verify).transpose()?;
        let error = verified.as_ref().and_then(shortfall).map(|error| error.report());

        let mut document = json!(ledger.balance());
        tell(out, ledger.balance());
        if may_lag {
            document["may_lag"] = json!(true);
        }
        let inputs: Vec<_> = ledger.manifests().map(|stored| &stored.manifest).collect();
        let runs = inputs.iter().flat_map(|input| batch_io::left_out(input));
        let left_out: u64 = runs.map(|run| run.lines).sum();
        document["left_out"] = json!(left_out);
        if left_out > 0 {
            document["left_out_lines"] =
                inputs.iter().flat_map(|input| manifest::left_out_json(input)).collect();
            out.line(format_args!("{} left out:", render::plural(left_out, "line")));
            left_out_texts(&ledger).iter().for_each(|it| out.line(format_args!("  {it}")));
        }
        if let Some(verified) = &verified {
            document["verified"] = json!(verified);
            let found = render::number(verified.checked - verified.missing);
            out.line(format_args!("{found} of the accepted keys are in the table"));
        }
        error.iter().for_each(|error| document["error"] = json!(error));
        out.document(&document);
        error.map_or(Ok(()), |error| {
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
        let (mut recipe, _) = crate::recipe::Recipe::recall(history, instance)?;
        match self.password.target.as_ref().or(recipe.other_database().as_deref()) {
            Some(Address(database)) if database.location() == *location => Ok(database.clone()),
            Some(Address(other)) => {
                Err(Error::invalid(format!("the table is in {location}, not in {other}")))
            }
            None => Database::new(location),
        }
    }
}

fn tell(out: &mut Output, Balance { records, accepted, filtered, rejected, unprocessed }: Balance) {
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
}

fn shortfall(Verification { missing, examples, .. }: &Verification) -> Option<Error> {
    let keys: String = examples.iter().map(|key| format!("\n  {}", key.join(", "))).collect();
    let lacks =
        format!("the table lacks {}, among them:{keys}", render::plural(*missing, "accepted key"));
    (*missing > 0)
        .then(|| Error::failed(lacks).with_hint("trace tells whether a later run deleted a key"))
}
