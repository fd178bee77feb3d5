//! The account of every record in a step's input.

use batch_core::{Error, ErrorReport, Result, ledger::Destination};
use batch_io::{Balance, Ledger, Verification};
use batch_repository::Database;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{LeftOutLines, text};
use crate::{app::App, launch::Request, options::Address};

/// Accounts for every line that a step has read.
#[derive(Debug)]
pub struct Reconciliation {
    /// How many records were accepted, filtered, rejected or not processed.
    pub balance: Balance,
    /// Whether the table [may be ahead of the ledger](Ledger::may_lag).
    pub may_lag: bool,
    /// The lines that are not records.
    pub left_out: Vec<LeftOutLines>,
    /// Whether the accepted keys are in the table, if that was checked.
    pub verified: Option<Verification>,
}

impl Reconciliation {
    /// Reconciles a step from the history alone.
    pub fn of(ledger: &Ledger<'_>) -> Result<Self> {
        let has_passes = ledger.manifests().count() > 1;
        let lines =
            ledger.manifests().flat_map(|stored| LeftOutLines::of(&stored.manifest, has_passes));
        let (balance, may_lag) = (ledger.balance(), ledger.may_lag()?);
        Ok(Self { balance, may_lag, left_out: lines.collect(), verified: None })
    }

    /// Reconciles a step, and looks for each accepted key in its table. The history stores no
    /// passwords, so `target` may give the table's database with its password.
    pub fn verified(app: &App, ledger: &Ledger<'_>, target: Option<&Address>) -> Result<Self> {
        let destination = ledger.manifest().and_then(|stored| stored.manifest.destination.as_ref());
        let database = match destination {
            Some(Destination::Table { database: Some(location), .. }) => {
                let (history, instance) = app.instance(ledger.visit().instance)?;
                let mut spec = Request::restart(&history, &instance)?.spec;
                match target.or(spec.other_database().as_deref()) {
                    Some(Address(database)) if database.location() == *location => database.clone(),
                    Some(Address(other)) => {
                        let message = format!("the table is in {location}, not in {other}");
                        return Err(Error::invalid(message));
                    }
                    None => Database::new(location)?,
                }
            }
            _ => app.database.clone(),
        };
        Ok(Self { verified: Some(ledger.verify(&database)?), ..Self::of(ledger)? })
    }

    /// How many lines were left out.
    pub fn lines_left_out(&self) -> u64 {
        self.left_out.iter().map(|run| run.lines).sum()
    }

    /// The error to report if the verification found accepted keys missing from the table.
    pub fn error(&self) -> Option<ErrorReport> {
        let Verification { missing, examples, .. } = self.verified.as_ref()?;
        let keys: String = examples.iter().map(|key| format!("\n  {}", key.join(", "))).collect();
        let count = text::plural(*missing, "accepted key");
        let error = Error::failed(format!("the table lacks {count}, among them:{keys}"))
            .with_hint("trace tells whether a later run deleted a key");
        (*missing > 0).then(|| error.report())
    }
}

impl Serialize for Reconciliation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut document = json!(self.balance);
        document["left_out"] = json!(self.lines_left_out());
        if self.lines_left_out() > 0 {
            document["left_out_lines"] = json!(self.left_out);
        }
        if self.may_lag {
            document["may_lag"] = json!(true);
        }
        self.verified.iter().for_each(|verified| document["verified"] = json!(verified));
        self.error().iter().for_each(|error| document["error"] = json!(error));
        document.serialize(serializer)
    }
}
