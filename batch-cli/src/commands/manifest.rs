//! `manifest`.

use batch_core::{
    Error,
    ledger::{Destination, LeftOut, Manifest, StoredManifest},
    store::History,
};
use batch_jobs::App;
use serde_json::{Value, json};

use super::PickedStep;
use crate::{
    failure::Verdict,
    output::Output,
    render::{self, Table},
};

pub(super) fn run(app: &App, out: &mut Output, picked: &PickedStep) -> Verdict {
    let id = picked.instance.id;
    let (history, _) = app.instance(id)?;
    let mut manifests = history.manifests(id)?;
    if let Some(step) = &picked.step {
        if history.visits(id)?.iter().all(|visit| visit.name != *step) {
            return Err(
                Error::invalid(format!("instance {id} has not come to a step {step}")).into()
            );
        }
        manifests.retain(|stored| stored.step == *step);
    }
    if out.each(manifests.into_iter().map(Ok), to_json, tell)? == 0 {
        out.remark(format_args!("instance {id} has pinned no input"));
    }
    Ok(())
}

fn to_json(
    StoredManifest { id, supersedes, step, pinned_at, manifest, .. }: StoredManifest,
) -> Value {
    json!({
        "id": id,
        "supersedes": supersedes,
        "step": step,
        "source": manifest.source,
        "version": manifest.version,
        "records": manifest.records,
        "sha256": manifest.sha256,
        "pinned_at": pinned_at,
        "parts": manifest.parts,
        "fields": manifest.fields,
        "key": manifest.key,
        "options": manifest.options,
        "destination": manifest.destination,
        "notes": manifest.notes,
        "left_out": left_out_json(&manifest),
    })
}

fn tell(out: &mut Output, stored: StoredManifest) {
    let StoredManifest { id, supersedes, step, pinned_at, manifest, .. } = stored;
    let replaces =
        supersedes.map(|old| format!(", in place of manifest {old}")).unwrap_or_default();
    out.line(format_args!(
        "manifest {id}: step {step}, pinned {}{replaces}",
        render::time(pinned_at)
    ));
    let mut table = Table::default();
    facts(&manifest).iter().for_each(|(name, text)| table.row([*name, text]));
    out.table("  ", &table);
}

/// What a manifest says, each fact with its name.
pub(crate) fn facts(manifest: &Manifest) -> Vec<(&'static str, String)> {
    let mut facts = Vec::new();
    let mut add = |name, text: &str| facts.push((name, text.to_owned()));
    add("source", &manifest.source);
    add("version", &manifest.version);
    add("records", &render::number(manifest.records));
    add("sha256", &manifest.sha256);
    for part in &manifest.parts {
        if manifest.parts.len() > 1 {
            add("file", &format!("{} {}", part.sha256, part.path));
        }
        part.archived.iter().for_each(|path| add("archived", path));
    }
    let fields: Vec<_> =
        manifest.fields.iter().map(|it| format!("{} ({})", it.name, it.kind)).collect();
    let options: Vec<_> =
        manifest.options.iter().map(|(name, it)| format!("{name}={it}")).collect();
    let destination = manifest.destination.as_ref().map(describe).unwrap_or_default();
    let rest =
        [("fields", fields.join(", ")), ("options", options.join("; ")), ("goes to", destination)];
    rest.iter().filter(|(_, text)| !text.is_empty()).for_each(|(name, text)| add(name, text));
    left_out_texts(manifest).iter().for_each(|lines| add("left out", lines));
    manifest.notes.iter().for_each(|note| add("note", note));
    facts
}

/// Each run of lines that were left out, with its file.
pub(crate) fn left_out_json(manifest: &Manifest) -> Vec<Value> {
    let to_json = |LeftOut { part, first_line, lines, reason }| {
        let file = manifest.parts.get(part).map(|part| &part.path);
        json!({ "file": file, "first_line": first_line, "lines": lines, "reason": reason })
    };
    batch_io::left_out(manifest).into_iter().map(to_json).collect()
}

/// Each run of lines that were left out, such as `lines 1 to 2: title`.
pub(crate) fn left_out_texts(manifest: &Manifest) -> Vec<String> {
    let describe = |LeftOut { part, first_line, lines, reason }| {
        let file = manifest.parts.get(part).filter(|_| manifest.parts.len() > 1);
        let file = file.map(|part| format!("{}, ", part.path)).unwrap_or_default();
        match (first_line, lines) {
            (Some(line), 1) => format!("{file}line {line}: {reason}"),
            (Some(line), _) => format!("{file}lines {line} to {}: {reason}", line + lines - 1),
            (None, _) => format!("{file}{} at the end: {reason}", render::plural(lines, "line")),
        }
    };
    batch_io::left_out(manifest).into_iter().map(describe).collect()
}

pub(crate) fn describe(destination: &Destination) -> String {
    match destination {
        Destination::Table { database: None, name } => format!("table {name}"),
        Destination::Table { database: Some(database), name } => {
            format!("table {name} in {database}")
        }
        Destination::File(path) => path.clone(),
    }
}
