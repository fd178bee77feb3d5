//! A task's inputs under one manifest.

use std::sync::Arc;

use batch_core::{
    Context, Result,
    connector::{Comparison, Input, Pinned, Requirements},
    ledger::{Manifest, Options, Part},
};
use sha2::{Digest, Sha256};

use crate::redact;

/// Where the joint manifest keeps each input's own.
const EACH: &str = "inputs";

#[derive(Clone, Default)]
pub(super) struct Inputs(pub(super) Vec<Arc<dyn Input>>);

impl Inputs {
    pub(super) fn as_one(&self) -> Option<&dyn Input> {
        match self.0.as_slice() {
            [] => None,
            [only] => Some(&**only),
            _ => Some(self),
        }
    }

    fn all(&self, test: impl Fn(&dyn Input) -> Result<bool>) -> Result<bool> {
        self.0.iter().try_fold(true, |all, input| Ok(all && test(&**input)?))
    }
}

impl Input for Inputs {
    fn options(&self, cx: &Context) -> Result<Options> {
        let mut options = Options::from([(EACH.to_owned(), self.0.len().to_string())]);
        for (number, input) in (1..).zip(&self.0) {
            for (name, value) in input.options(cx)? {
                options.insert(format!("{name} of input {number}"), value);
            }
        }
        Ok(options)
    }

    fn pin(&self, cx: &Context, requirements: &Requirements) -> Result<Option<Pinned>> {
        let mut each = Vec::new();
        for input in &self.0 {
            let Some(pinned) = input.pin(cx, requirements)? else { return Ok(None) };
            each.push(redact::manifest(&cx.parameters, &pinned.manifest));
        }
        let list = |of: fn(&Manifest) -> &str| each.iter().map(of).collect::<Vec<_>>().join(", ");
        let mut manifest = Manifest {
            source: list(|pinned| &pinned.source),
            version: list(|pinned| &pinned.version),
            sha256: hex::encode(Sha256::digest(list(|pinned| &pinned.sha256))),
            parts: each.iter().flat_map(|pinned| pinned.parts.clone()).collect(),
            notes: each.iter().flat_map(|pinned| pinned.notes.clone()).collect(),
            ..Manifest::default()
        };
        manifest.detail.put(EACH, &each)?;
        Ok(Some(Pinned { manifest, findings: Box::new(()) }))
    }

    fn compare(&self, cx: &Context, manifest: &Manifest) -> Result<Comparison> {
        let mut verdict = Comparison::Same;
        for (input, pinned) in self.0.iter().zip(manifest.detail.require::<Vec<Manifest>>(EACH)?) {
            match input.compare(cx, &pinned)? {
                Comparison::Same => {}
                Comparison::Gone => verdict = Comparison::Gone,
                changed @ Comparison::Changed(_) => return Ok(changed),
            }
        }
        Ok(verdict)
    }

    fn is_optional(&self) -> bool {
        self.0.iter().any(|input| input.is_optional())
    }

    fn is_present(&self, cx: &Context) -> Result<bool> {
        self.all(|input| input.is_present(cx))
    }

    fn outlives_instance(&self, cx: &Context) -> Result<bool> {
        Ok(!self.all(|input| Ok(!input.outlives_instance(cx)?))?)
    }

    fn may_need_release(&self) -> bool {
        self.0.iter().any(|input| input.may_need_release())
    }

    fn release(&self, cx: &Context, manifest: &Manifest) -> Result<Option<Vec<Part>>> {
        let (mut parts, mut current) = (Vec::new(), manifest.parts.iter().cloned());
        let each: Vec<Manifest> = manifest.detail.require(EACH)?;
        for (input, mut pinned) in self.0.iter().zip(each) {
            pinned.parts = current.by_ref().take(pinned.parts.len()).collect();
            parts.extend(input.release(cx, &pinned)?.unwrap_or(pinned.parts));
        }
        Ok((parts != manifest.parts).then_some(parts))
    }
}
