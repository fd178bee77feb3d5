//! The reject limit.

use batch_core::{Error, InstanceId, Limit, Remedy, Setting, ledger::Reject};

const LISTED: usize = 20;

/// What the history has of a step that exceeds its limit.
#[derive(Clone, Copy)]
pub(crate) enum Stored {
    Nothing,
    Rejects(InstanceId),
    /// Earlier commits too, so that a fixed input is a changed one.
    Records(InstanceId),
}

/// A limit on an input of known size.
#[derive(Clone, Copy)]
pub(crate) struct RejectLimit {
    pub(crate) limit: Limit,
    pub(crate) records: u64,
}

impl RejectLimit {
    pub(crate) const NONE: Self = Self { limit: Limit::Count(u64::MAX), records: 0 };

    pub(crate) fn allowed(self) -> u64 {
        self.limit.allowed(self.records)
    }

    pub(crate) fn is_exceeded_by(self, rejected: u64) -> bool {
        rejected > self.allowed()
    }

    /// The failure of a step that has `rejected` rejects in all, with the first of those at hand.
    pub(crate) fn exceeded(
        self,
        rejected: u64,
        at_hand: impl Iterator<Item = Reject>,
        stored: Stored,
    ) -> Error {
        let records = if rejected == 1 { "record is" } else { "records are" };
        let mut message = format!("{rejected} {records} bad, and the limit is {}", self.limit);
        let lines: Vec<_> = at_hand.take(LISTED).map(|reject| format!("\n  {reject}")).collect();
        if !lines.is_empty() {
            message = format!("{message}:{}", lines.concat());
            if let more @ 1.. = rejected.saturating_sub(lines.len() as u64) {
                message = format!("{message}\n  and {more} more");
            }
        }
        let list = |id| format!("{} lists them; ", Remedy::ListRejects(id));
        let fix = match stored {
            Stored::Nothing => "mend them".to_owned(),
            Stored::Rejects(id) => format!("{}mend them and launch again", list(id)),
            Stored::Records(id) => {
                format!("{}mend them and launch with {}", list(id), Setting::Correct.to("REASON"))
            }
        };
        let allow = Setting::MaxRejects.to(rejected);
        Error::failed(message)
            .with_hint(format!("{fix}, or set them aside by launching with {allow} or more"))
    }
}
