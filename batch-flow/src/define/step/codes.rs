//! The exit codes that a step can give.

use batch_core::{Error, Exit, NodeKind, Result};

use crate::{Next, Step};

impl Step {
    /// Every code that a transition can see.
    pub(crate) fn all_codes(&self) -> Vec<String> {
        let mut codes = self.declared.clone();
        if self.kind() != NodeKind::Decider {
            codes.extend([Exit::COMPLETED, Exit::FAILED].map(String::from));
        }
        if self.with_inner().iter().any(|step| step.kind() == NodeKind::Chunk) {
            codes.push(Exit::WITH_SKIPS.into());
        }
        codes.extend(self.pinned_input().map(|_| Exit::NO_INPUT.into()));
        if let [flow] = self.branches() {
            for transition in flow.nodes.iter().flat_map(|node| &node.transitions) {
                if let Next::End(code) | Next::Fail(code) = &transition.next {
                    codes.extend(code.clone());
                }
            }
        }
        codes.sort();
        codes.dedup();
        codes
    }

    /// Fails unless `code` is one that the flow was checked against.
    pub(crate) fn check_code(&self, code: &str) -> Result<()> {
        let codes = self.all_codes();
        if codes.iter().any(|known| known == code) {
            return Ok(());
        }
        Err(Error::failed(format!("it gave the code {code:?}, which it does not declare"))
            .with_hint(format!("its codes are {}", codes.join(", "))))
    }

    /// The codes that it may have when it has failed.
    pub(crate) fn failure_codes(&self) -> Vec<String> {
        let replaced = self.after.is_some() || self.kind() == NodeKind::Parallel;
        let mut codes = if replaced { self.all_codes() } else { vec![Exit::FAILED.into()] };
        codes.retain(|code| !code.starts_with(Exit::COMPLETED));
        codes
    }

    /// The codes for which the flow must have a way.
    pub(crate) fn codes_to_route(&self) -> Vec<String> {
        let always_there = self.pinned_input().is_some_and(|input| !input.is_optional());
        let can_occur =
            |code: &String| !always_there || code != Exit::NO_INPUT || self.declared.contains(code);
        let mut codes = self.all_codes();
        codes.retain(|code| !code.starts_with(Exit::FAILED) && can_occur(code));
        codes
    }
}
