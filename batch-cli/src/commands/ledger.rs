//! `manifest`, `rejects` and `changes`.

use std::path::PathBuf;

use batch_core::{
    Result,
    ledger::{Change, Restored, StoredManifest, StoredReject},
};
use batch_io::Ledger;
use batch_jobs::{
    App, output_path,
    report::{self, ChangeEntry, ManifestReport, RejectEntry},
};

use super::PickedStep;
use crate::{
    output::Output,
    render::{self, Table},
};

pub(super) fn manifest(app: &App, out: &mut Output, picked: &PickedStep) -> Result<()> {
    let id = picked.instance.id;
    let manifests =
        report::manifests(&app.instance(id)?.0, id, picked.step.as_deref(), &out.wording())?;
    if out.each(manifests.into_iter().map(Ok), print_manifest)? == 0 {
        out.remark(format_args!("instance {id} has pinned no input"));
    }
    Ok(())
}

fn print_manifest(out: &mut Output, ManifestReport(stored): ManifestReport) {
    let StoredManifest { id, supersedes, step, pinned_at, manifest, .. } = stored;
    let replaces =
        supersedes.map(|old| format!(", in place of manifest {old}")).unwrap_or_default();
    let pinned_at = render::time(pinned_at);
    out.line(format_args!("manifest {id}: step {step}, pinned {pinned_at}{replaces}"));
    let mut table = Table::default();
    ManifestReport::facts(&manifest).iter().for_each(|(name, text)| table.row([*name, text]));
    out.table("  ", &table);
}

#[derive(clap::Args)]
pub(crate) struct Rejects {
    #[command(flatten)]
    picked: PickedStep,
    /// Write them in the source's own layout, to mend and replay; - is standard output
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
}

impl Rejects {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        let id = self.picked.instance.id;
        let to = self.to.as_deref().map(output_path).transpose()?;
        let (history, _) = app.instance(id)?;
        let ledger = Ledger::open(&history, id, self.picked.step.as_deref())?;
        remark_on_lag(out, &ledger)?;
        let wording = out.wording();
        if let Some((path, to)) = self.to.zip(to) {
            let written = render::plural(ledger.write_rejects(&to)?, "reject");
            out.line(format_args!("wrote {written} to {}", path.display()));
            out.each(report::rejects(&ledger, &wording)?, |_, _| {})?;
            return Ok(());
        }
        let as_text = |out: &mut Output, RejectEntry(StoredReject { reject, blocking })| {
            out.line(format_args!("{reject}{}", if blocking { " (over the limit)" } else { "" }));
            out.line(format_args!("    {}", reject.raw));
        };
        if out.each(report::rejects(&ledger, &wording)?, as_text)? == 0 {
            out.remark(format_args!("instance {id} has no rejects"));
        }
        Ok(())
    }
}

pub(super) fn changes(app: &App, out: &mut Output, picked: &PickedStep) -> Result<()> {
    let id = picked.instance.id;
    let (history, _) = app.instance(id)?;
    let ledger = Ledger::open(&history, id, picked.step.as_deref())?;
    remark_on_lag(out, &ledger)?;
    let as_text = |out: &mut Output, ChangeEntry(change)| {
        out.line(format_args!("key {}: {}", change.key.join(", "), describe(&change)));
    };
    if out.each(report::changes(&ledger)?, as_text)? == 0 {
        out.remark(format_args!("instance {id} has overwritten and deleted nothing"));
    }
    Ok(())
}

/// Warns if the table may be ahead of the ledger.
pub(super) fn remark_on_lag(out: &mut Output, ledger: &Ledger<'_>) -> Result<()> {
    if ledger.may_lag()? {
        out.remark(report::lag_warning(ledger.visit().instance, &out.wording()));
    }
    Ok(())
}

pub(super) fn describe(Change { ordinal, column, old, new, restored, .. }: &Change) -> String {
    // Quotes tell NULL from empty text and from the word NULL.
    let quoted =
        |value: &Option<String>| value.as_ref().map_or("NULL".into(), |text| format!("\"{text}\""));
    let (old, new) = (quoted(old), quoted(new));
    match (restored, ordinal) {
        (Some(Restored::Row), _) => format!("{column} no row -> {new} (restored)"),
        (Some(Restored::Value), _) => format!("{column} {old} -> {new} (restored)"),
        (None, Some(_)) => format!("{column} {old} -> {new}"),
        (None, None) => format!("{column} {old} -> row deleted"),
    }
}
