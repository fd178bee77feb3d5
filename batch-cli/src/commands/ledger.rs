//! `rejects` and `changes`.

use std::path::PathBuf;

use batch_core::{
    InstanceId, Result,
    ledger::{Change, Restored, StoredReject},
};
use batch_io::Ledger;
use batch_jobs::App;
use serde_json::json;

use super::{PickedStep, export::output_path};
use crate::{failure::Verdict, output::Output, render};

#[derive(clap::Args)]
pub(crate) struct Rejects {
    #[command(flatten)]
    picked: PickedStep,
    /// Write them in the source's own layout, to mend and replay; - is standard output
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
}

impl Rejects {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Verdict {
        let id = self.picked.instance.id;
        let to = self.to.as_deref().map(output_path).transpose()?;
        let (history, _) = app.instance(id)?;
        let ledger = Ledger::open(&history, id, self.picked.step.as_deref())?;
        remark_on_lag(out, &ledger)?;
        let as_json = |StoredReject { reject, blocking }| {
            let mut document = json!(reject);
            document["blocking"] = blocking.into();
            document
        };
        if let Some((path, to)) = self.to.zip(to) {
            let written = render::plural(ledger.write_rejects(&to)?, "reject");
            out.line(format_args!("wrote {written} to {}", path.display()));
            out.each(ledger.rejects()?, as_json, |_, _| {})?;
            return Ok(());
        }
        let as_text = |out: &mut Output, StoredReject { reject, blocking }| {
            out.line(format_args!("{reject}{}", if blocking { " (over the limit)" } else { "" }));
            out.line(format_args!("    {}", reject.raw));
        };
        if out.each(ledger.rejects()?, as_json, as_text)? == 0 {
            out.remark(format_args!("instance {id} has no rejects"));
        }
        Ok(())
    }
}

pub(super) fn changes(app: &App, out: &mut Output, picked: &PickedStep) -> Verdict {
    let id = picked.instance.id;
    let (history, _) = app.instance(id)?;
    let ledger = Ledger::open(&history, id, picked.step.as_deref())?;
    remark_on_lag(out, &ledger)?;
    let as_json = |Change { key, column, old, new, restored, .. }| {
        let mut document = json!({ "key": key, "column": column, "old": old, "new": new });
        restored.iter().for_each(|what| document["restored"] = json!(what));
        document
    };
    let as_text = |out: &mut Output, change: Change| {
        out.line(format_args!("key {}: {}", change.key.join(", "), describe(&change)));
    };
    if out.each(ledger.changes()?, as_json, as_text)? == 0 {
        out.remark(format_args!("instance {id} has overwritten and deleted nothing"));
    }
    Ok(())
}

/// What to tell of an instance whose table may be ahead of its ledger.
pub(crate) fn lag_warning(id: InstanceId) -> String {
    format!(
        "instance {id} was killed while it wrote to another database, so one more chunk may be in \
         the table than is shown here, or one for each partition; `batchctl recover {id}` catches \
         up, and changes nothing if that has been done"
    )
}

/// Warns if the table may be ahead of the ledger, and says whether that is so.
pub(super) fn remark_on_lag(out: &mut Output, ledger: &Ledger<'_>) -> Result<bool> {
    let may_lag = ledger.may_lag()?;
    if may_lag {
        out.remark(out.advice(&lag_warning(ledger.visit().instance)));
    }
    Ok(may_lag)
}

pub(super) fn describe(Change { ordinal, column, old, new, restored, .. }: &Change) -> String {
    let (old, new) = (render::value(old.as_deref()), render::value(new.as_deref()));
    match (restored, ordinal) {
        (Some(Restored::Row), _) => format!("{column} no row -> {new} (restored)"),
        (Some(Restored::Value), _) => format!("{column} {old} -> {new} (restored)"),
        (None, Some(_)) => format!("{column} {old} -> {new}"),
        (None, None) => format!("{column} {old} -> row deleted"),
    }
}

/// The lines that a step left out. Where it has read several inputs, each text names its file.
pub(crate) fn left_out_texts(ledger: &Ledger<'_>) -> Vec<String> {
    let (mut texts, has_passes) = (Vec::new(), ledger.manifests().count() > 1);
    for input in ledger.manifests().map(|stored| &stored.manifest) {
        let is_unnamed = has_passes && input.parts.len() < 2;
        let file = if is_unnamed { format!("{}, ", input.source) } else { String::new() };
        let own = super::manifest::left_out_texts(input);
        texts.extend(own.iter().map(|text| format!("{file}{text}")));
    }
    texts
}
