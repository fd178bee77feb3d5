//! An instance's pinned inputs.

use batch_core::{
    Error, InstanceId, Result,
    ledger::{LeftOut, LeftOutAs, Manifest, StoredManifest},
    store::History,
};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{Wording, text};

/// One pinned input: its files, fields, options and destination.
#[derive(Debug)]
pub struct ManifestReport(pub StoredManifest);

/// The inputs that an instance has pinned, oldest first. With `step`, only that step's.
pub fn manifests(
    history: &dyn History,
    id: InstanceId,
    step: Option<&str>,
    wording: &Wording,
) -> Result<Vec<ManifestReport>> {
    let mut manifests = history.manifests(id)?;
    if let Some(step) = step {
        if history.visits(id)?.iter().all(|visit| visit.name != step) {
            return Err(Error::invalid(format!("instance {id} has not come to a step {step}")));
        }
        manifests.retain(|stored| stored.step == step);
    }
    wording.texts(manifests.iter_mut().flat_map(|stored| &mut stored.manifest.notes));
    Ok(manifests.into_iter().map(ManifestReport).collect())
}

impl ManifestReport {
    /// The contents of a manifest as labelled lines, for people to read.
    pub fn facts(manifest: &Manifest) -> Vec<(&'static str, String)> {
        let mut facts = vec![
            ("source", manifest.source.clone()),
            ("version", manifest.version.clone()),
            ("records", text::number(manifest.records)),
            ("sha256", manifest.sha256.clone()),
        ];
        for part in &manifest.parts {
            if manifest.parts.len() > 1 {
                facts.push(("file", format!("{} {}", part.sha256, part.path)));
            }
            facts.extend(part.archived.iter().map(|path| ("archived", path.clone())));
        }
        let fields = manifest.fields.iter().map(|field| format!("{} ({})", field.name, field.kind));
        let options = manifest.options.iter().map(|(name, value)| format!("{name}={value}"));
        let optional = [
            ("fields", Vec::from_iter(fields).join(", ")),
            ("options", Vec::from_iter(options).join("; ")),
            ("goes to", manifest.destination.as_ref().map(text::destination).unwrap_or_default()),
        ];
        facts.extend(optional.into_iter().filter(|(_, text)| !text.is_empty()));
        facts.extend(LeftOutLines::of(manifest, false).map(|lines| ("left out", lines.text)));
        facts.extend(manifest.notes.iter().map(|note| ("note", note.clone())));
        facts
    }
}

impl Serialize for ManifestReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let StoredManifest { id, supersedes, step, pinned_at, manifest, .. } = &self.0;
        let document = json!({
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
            "left_out": Vec::from_iter(LeftOutLines::of(manifest, false)),
        });
        document.serialize(serializer)
    }
}

/// Consecutive lines of an input that are neither its header nor records.
#[derive(Debug, Serialize)]
pub struct LeftOutLines {
    /// The file that has the lines.
    pub file: Option<String>,
    /// The number of the first line; none for lines that are counted from the end.
    pub first_line: Option<u64>,
    /// How many lines there are.
    pub lines: u64,
    /// What the lines were taken for.
    pub reason: LeftOutAs,
    /// The same for people, such as `lines 1 to 2: title`.
    #[serde(skip)]
    pub text: String,
}

impl LeftOutLines {
    /// A text names its file if the input has several files, or is one of several inputs.
    pub(super) fn of(manifest: &Manifest, is_one_of_several: bool) -> impl Iterator<Item = Self> {
        let runs = batch_io::left_out(manifest).into_iter();
        runs.map(move |LeftOut { part, first_line, lines, reason }| {
            let file = manifest.parts.get(part).map(|part| part.path.clone());
            let name = match manifest.parts.len() {
                0 | 1 => is_one_of_several.then_some(&manifest.source),
                _ => file.as_ref(),
            };
            let name = name.map(|name| format!("{name}, ")).unwrap_or_default();
            let place = match (first_line, lines) {
                (Some(line), 1) => format!("line {line}"),
                (Some(line), _) => format!("lines {line} to {}", line + lines - 1),
                (None, _) => format!("{} at the end", text::plural(lines, "line")),
            };
            Self { text: format!("{name}{place}: {reason}"), file, first_line, lines, reason }
        })
    }
}
