//! Whether a launch restarts the latest instance, follows it with a revision, or is refused.

use batch_core::{BatchStatus, Error, JobInstance, Link, LinkKind, Refusal, Result};

use crate::OnChanged;

/// What a launch and its job ask for.
pub(super) struct Wish<'a> {
    pub(super) correct: Option<&'a str>,
    pub(super) again: bool,
    pub(super) on_changed: OnChanged,
}

/// How an instance's inputs and targets stand now.
pub(super) enum Found {
    Same,
    /// An input or a pinned option differs, as the text says.
    Changed(String),
    /// An input that is still to be read is gone, as the text says.
    Gone(String),
    /// An input that was missing has come.
    Arrived,
    /// The tables that a complete instance wrote to are gone.
    Dropped,
    /// The tables that a complete instance wrote to have no rows.
    Emptied,
}

pub(super) enum Admission {
    Restart,
    Revision(Link),
}

/// Judges an instance that has no open execution. `look` is called only if the answer depends on it.
pub(super) fn admit(
    instance: &JobInstance,
    wish: &Wish<'_>,
    look: impl FnOnce() -> Result<Found>,
) -> Result<Admission> {
    let id = instance.id;
    let revision =
        |kind, reason: &str| Ok(Admission::Revision(Link { kind, to: id, reason: reason.into() }));
    let complete = instance.status == BatchStatus::Completed;
    let abandoned = instance.status == BatchStatus::Abandoned;
    match wish.correct {
        Some(reason)
            if abandoned || (complete && wish.again) || !instance.is_correction_for(reason) =>
        {
            return revision(LinkKind::Corrects, reason);
        }
        None if wish.again && (complete || abandoned) => {
            return revision(LinkKind::Repeats, "launched again");
        }
        None if abandoned => {
            let reason = instance.abandoned_because.as_deref().unwrap_or_default();
            let message = format!("instance {id} was abandoned: {reason}");
            return Err(Error::refused(Refusal::Abandoned, message)
                .with_hint("launch with --again to run it as a new revision"));
        }
        Some(_) | None => {}
    }
    match (look()?, wish.correct, wish.on_changed) {
        (Found::Changed(_), Some(reason), _) => revision(LinkKind::Corrects, reason),
        (Found::Changed(_), None, OnChanged::Correct) => {
            revision(LinkKind::Corrects, "the input changed")
        }
        (Found::Changed(_), None, OnChanged::New) if complete => {
            revision(LinkKind::Follows, "the input changed")
        }
        (Found::Changed(how), None, _) if complete => {
            let message = format!("instance {id} is complete, but its input has changed: {how}");
            Err(Error::refused(Refusal::InputChanged, message).with_hint(
                "launch with --correct REASON if this input replaces the old one, \
                 or with --on-changed new if it follows it",
            ))
        }
        (Found::Changed(how) | Found::Gone(how), ..) => {
            Err(changed(&how).at(format_args!("instance {id}")))
        }
        (Found::Arrived, ..) => revision(LinkKind::Follows, "the input came late"),
        (Found::Dropped, _, OnChanged::New | OnChanged::Correct) => {
            revision(LinkKind::Follows, "the table was dropped")
        }
        (Found::Emptied, ..) if complete => {
            let message = format!("instance {id} is already complete, but its table is empty");
            Err(Error::refused(Refusal::AlreadyComplete, message)
                .with_hint("launch with --again to load it again"))
        }
        (Found::Same | Found::Dropped, ..) if complete => {
            let message = format!("instance {id} is already complete");
            Err(Error::refused(Refusal::AlreadyComplete, message)
                .with_hint("launch with --again to repeat it as a new revision"))
        }
        (Found::Same | Found::Dropped | Found::Emptied, ..) => Ok(Admission::Restart),
    }
}

/// The refusal to go on with an input of which an earlier state is partly committed.
pub(super) fn changed(how: &str) -> Error {
    let message = format!("the input has changed since work on it was committed: {how}");
    Error::refused(Refusal::InputChanged, message).with_hint(
        "put it back as it was and launch again, or launch with --correct REASON to run the new \
         input as a new revision",
    )
}
