//! Whether a launch restarts the latest instance, follows it with a revision, or is refused.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{BatchStatus, Error, JobInstance, Link, LinkKind, Refusal, Result, Setting};

/// What a launch and its job ask for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Request<'a> {
    /// The reason for correcting the latest instance, if the launch is a correction.
    pub correct: Option<&'a str>,
    /// Whether to repeat a complete or abandoned instance.
    pub again: bool,
    /// What to do if the input has changed.
    pub on_changed: OnChanged,
}

/// What a launch does when the input differs from the pinned one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnChanged {
    /// The launch is refused.
    #[default]
    Refuse,
    /// After a complete instance, the input runs as a new revision.
    New,
    /// The input runs as a correction, after an unfinished instance too.
    Correct,
}

impl FromStr for OnChanged {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "refuse" => Ok(Self::Refuse),
            "new" => Ok(Self::New),
            "correct" => Ok(Self::Correct),
            _ => Err(Error::invalid(format!("{text:?} is not refuse, new or correct"))),
        }
    }
}

/// How an instance's inputs and tables compare with what it pinned.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum InputState {
    /// Nothing that matters has changed.
    Same,
    /// An input or a pinned option differs, as the text says.
    Changed(String),
    /// An input that is still to be read is gone, as the text says.
    Gone(String),
    /// An optional input that was missing is there now.
    Arrived,
    /// The tables that a complete instance wrote to are gone.
    TablesDropped,
    /// The tables that a complete instance wrote to have no rows.
    TablesEmptied,
}

/// What a launch that is not refused does.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Admission {
    /// It restarts the latest instance.
    Restart,
    /// It creates a new revision, with this link to the latest instance.
    Revision(Link),
}

/// Decides what a launch does about the latest `instance`, which must have no open execution.
///
/// `compare_inputs` may read whole files, so it is called only if the answer depends on it.
pub fn admit(
    instance: &JobInstance,
    request: &Request<'_>,
    compare_inputs: impl FnOnce() -> Result<InputState>,
) -> Result<Admission> {
    let is_abandoned = instance.status == BatchStatus::Abandoned;
    let repeats = request.again && (is_abandoned || instance.status == BatchStatus::Completed);
    let by_input = || admit_by_input(instance, request, compare_inputs()?);
    match request.correct {
        // The same reason restarts that correction, or finds it complete.
        Some(reason) if instance.is_correction_for(reason) && !is_abandoned && !repeats => {
            by_input()
        }
        Some(reason) => Ok(revision(instance, LinkKind::Corrects, reason)),
        None if repeats => Ok(revision(instance, LinkKind::Repeats, "launched again")),
        None if is_abandoned => {
            let reason = instance.abandoned_because.as_deref().unwrap_or_default();
            let message = format!("instance {} was abandoned: {reason}", instance.id);
            Err(Error::refused(Refusal::Abandoned, message)
                .with_hint(format!("launch with {} to run it as a new revision", Setting::Again)))
        }
        None => by_input(),
    }
}

fn admit_by_input(
    instance: &JobInstance,
    request: &Request<'_>,
    input: InputState,
) -> Result<Admission> {
    use InputState::{Arrived, Changed, Gone, Same, TablesDropped, TablesEmptied};
    let (id, is_complete) = (instance.id, instance.status == BatchStatus::Completed);
    let corrects = |reason| Ok(revision(instance, LinkKind::Corrects, reason));
    let follows = |reason| Ok(revision(instance, LinkKind::Follows, reason));
    let already_complete = |but: &str, purpose: &str| {
        let message = format!("instance {id} is already complete{but}");
        Err(Error::refused(Refusal::AlreadyComplete, message)
            .with_hint(format!("launch with {} to {purpose}", Setting::Again)))
    };
    match (input, request.correct, request.on_changed) {
        (Changed(_), Some(reason), _) => corrects(reason),
        (Changed(_), None, OnChanged::Correct) => corrects("the input changed"),
        (Changed(_), None, OnChanged::New) if is_complete => follows("the input changed"),
        (Changed(how), None, OnChanged::Refuse) if is_complete => {
            let message = format!("instance {id} is complete, but its input has changed: {how}");
            Err(Error::refused(Refusal::InputChanged, message).with_hint(format!(
                "launch with {} if this input replaces the old one, or with {} if it follows it",
                Setting::Correct.to("REASON"),
                Setting::OnChanged.to("new"),
            )))
        }
        (Changed(how) | Gone(how), ..) => {
            Err(input_changed(&how).at(format_args!("instance {id}")))
        }
        (Arrived, ..) => follows("the input came late"),
        (TablesDropped, _, OnChanged::New | OnChanged::Correct) => follows("the table was dropped"),
        (TablesEmptied, ..) if is_complete => {
            already_complete(", but its table is empty", "load it again")
        }
        (Same | TablesDropped, ..) if is_complete => {
            already_complete("", "repeat it as a new revision")
        }
        (Same | TablesDropped | TablesEmptied, ..) => Ok(Admission::Restart),
    }
}

fn revision(of: &JobInstance, kind: LinkKind, reason: &str) -> Admission {
    Admission::Revision(Link { kind, to: of.id, reason: reason.into() })
}

/// The refusal to go on with an input that has changed, in the way `how`, since part of it committed.
pub fn input_changed(how: &str) -> Error {
    let message = format!("the input has changed since work on it was committed: {how}");
    Error::refused(Refusal::InputChanged, message).with_hint(format!(
        "put it back as it was and launch again, or launch with {} to run the new input as a new \
         revision",
        Setting::Correct.to("REASON"),
    ))
}
