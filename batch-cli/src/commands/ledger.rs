//! `rejects` and `changes`.

use std::path::PathBuf;

use batch_core::{Change, StoredReject};
use batch_io::Ledger;
use serde_json::json;

use super::{PickedStep, export::output_path};
use crate::{failure::Verdict, output::Output, render, site::Site};

#[derive(clap::Args)]
pub(crate) struct Rejects {
    #[command(flatten)]
    picked: PickedStep,
    /// Write them in the source's own layout, to mend and replay; - is standard output
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
}

impl Rejects {
    pub(super) fn run(self, site: &Site, out: &mut Output) -> Verdict {
        let id = self.picked.instance.id;
        let to = self.to.as_deref().map(output_path).transpose()?;
        let (history, _) = site.instance(id)?;
        let ledger = Ledger::open(&history, id, self.picked.step.as_deref())?;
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

pub(super) fn changes(site: &Site, out: &mut Output, picked: &PickedStep) -> Verdict {
    let id = picked.instance.id;
    let (history, _) = site.instance(id)?;
    let ledger = Ledger::open(&history, id, picked.step.as_deref())?;
    let as_json = |Change { key, column, old, new, .. }| json!({ "key": key, "column": column, "old": old, "new": new });
    let as_text = |out: &mut Output, change: Change| {
        out.line(format_args!("key {}: {}", change.key.join(", "), describe(&change)));
    };
    if out.each(ledger.changes()?, as_json, as_text)? == 0 {
        out.remark(format_args!("instance {id} has overwritten and deleted nothing"));
    }
    Ok(())
}

pub(super) fn describe(Change { ordinal, column, old, new, .. }: &Change) -> String {
    let new = if ordinal.is_some() { render::value(new.as_deref()) } else { "row deleted".into() };
    format!("{column} {} -> {new}", render::value(old.as_deref()))
}
