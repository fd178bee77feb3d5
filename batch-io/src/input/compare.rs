//! The gate: whether an input is the pinned one, and if not, where it differs.

use std::{collections::HashMap, io::Read};

use batch_core::{Result, connector::Comparison, ledger::Manifest};

use super::{
    ReadPlan,
    pin::{Block, Record, block_digest, record_digest},
};
use crate::{
    format::{InputFile, Shape, Tokens},
    key,
};

/// How far past a block's old end its records are looked for.
const SLACK: u64 = 1 << 20;

pub(super) fn compare(files: &[InputFile], manifest: &Manifest) -> Result<Comparison> {
    let pinned: HashMap<_, _> =
        manifest.parts.iter().enumerate().map(|(at, part)| (&part.path, at)).collect();
    let changed = |how: String| Ok(Comparison::Changed(how));
    for (at, file @ InputFile { path, .. }) in files.iter().enumerate() {
        // One file is the same input under any name; several must be the same ones.
        let is_alone = files.len() == 1 && manifest.parts.len() == 1;
        let Some(part) = pinned.get(path).copied().or(is_alone.then_some(0)) else {
            return changed(format!("{path} was not part of the input when it was pinned"));
        };
        if file.digest()?.sha256 != manifest.parts[part].sha256 {
            let plan = ReadPlan::of(manifest).ok().filter(|_| !manifest.is_purged());
            let place = plan.and_then(|plan| locate(file, part, &plan));
            let place = place.map(|place| format!(": {place}")).unwrap_or_default();
            return changed(format!("{path} has changed since it was pinned{place}"));
        }
        if files.len() == manifest.parts.len() && part != at && manifest.parts[at].path != *path {
            return changed("the files come in another order than when they were pinned".into());
        }
    }
    Ok(if files.len() < manifest.parts.len() { Comparison::Gone } else { Comparison::Same })
}

/// Where a file first differs from the pinned part.
fn locate(file: &InputFile, part: usize, plan: &ReadPlan) -> Option<String> {
    let layout = &plan.parts[part].layout;
    if layout.origin.is_some() && file.rendered().is_none() {
        return None;
    }
    let mut text = layout.decoding.open(file.open_text(0).ok()?).ok()?;
    let mut read =
        |length: u64, bytes: &mut Vec<u8>| text.by_ref().take(length).read_to_end(bytes).ok();
    let mut bytes = Vec::new();
    read(layout.preamble.len() as u64, &mut bytes)?;
    if bytes != layout.preamble.as_bytes() {
        return Some("the header, or a line above it, differs".to_owned());
    }
    let mut before = 0;
    for block in plan.blocks.iter().filter(|block| block.part == part) {
        bytes.clear();
        read(block.length as u64, &mut bytes)?;
        if block_digest(&bytes) != block.digest && block.records > 0 {
            read(SLACK, &mut bytes)?;
            let (first, last, line) =
                (before + 1, before + u64::from(block.records), block.first_line);
            return Some(if block.each.is_empty() {
                format!("it first differs between record {first} (line {line}) and record {last}")
            } else {
                differing_record(&String::from_utf8_lossy(&bytes), block, before, plan)
            });
        }
        before += u64::from(block.records);
    }
    Some(format!("it differs after its last pinned record, number {before}"))
}

fn differing_record(mut text: &str, block: &Block, before: u64, plan: &ReadPlan) -> String {
    let (part, mut tokens, mut line) =
        (&plan.parts[block.part], Tokens::default(), block.first_line);
    let mut index = 0;
    while let Some(digest) = block.each.get(index * 8..index * 8 + 8) {
        let number = before + index as u64 + 1;
        if text.is_empty() {
            return format!("it now ends before record {number}");
        }
        let split = part.layout.split_stored(text, &mut tokens);
        let record =
            Record { raw: &text[..split.length], tokens: &tokens, shape: split.shape, part };
        if split.shape != Shape::Blank && record_digest(record.raw) != digest {
            let mut key = Vec::new();
            plan.schema.push_key(&record, false, &mut key);
            let key = (!key.is_empty()).then(|| format!(", key {}", key::texts(&key).join(",")));
            return format!("record {number} (line {line}{}) differs", key.unwrap_or_default());
        }
        index += usize::from(split.shape != Shape::Blank);
        (text, line) = (&text[split.next..], line + split.lines);
    }
    "its line ends or empty rows differ".to_owned()
}
