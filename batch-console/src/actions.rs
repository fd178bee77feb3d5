//! Stop, abandon, restart and undo, each with its reason.

use batch_core::{ActionKind, BatchStatus, Error, InstanceId, Limit, Remedy, Result};
use batch_flow::{Launch, Launcher};
use batch_jobs::{
    Request, Runner, UndoSpec,
    operate::{self, StatusChange},
};

use crate::{reply::HttpError, state::ConsoleState};

/// The prefix of the form fields that hold secret parameters.
pub(crate) const SECRET: &str = "secret.";
pub(crate) const LONGEST_REASON: usize = 1000;

pub(crate) type Fields = Vec<(String, String)>;

/// The fields of an action's form.
struct ActionForm {
    reason: String,
    max_rejects: Option<Limit>,
    secrets: Vec<(String, String)>,
}

impl ActionForm {
    fn read(fields: Fields) -> Result<Self> {
        let mut form = Self { reason: String::new(), max_rejects: None, secrets: Vec::new() };
        for (name, value) in fields.into_iter().filter(|(_, value)| !value.is_empty()) {
            match (name.as_str(), name.strip_prefix(SECRET)) {
                ("reason", _) => value.trim().clone_into(&mut form.reason),
                ("max_rejects", _) => form.max_rejects = Some(value.trim().parse()?),
                (_, Some(secret)) => form.secrets.push((secret.to_owned(), value)),
                _ => return Err(Error::invalid(format!("an action has no field {name:?}"))),
            }
        }
        if !(1..=LONGEST_REASON).contains(&form.reason.chars().count()) {
            return Err(Error::invalid(format!(
                "an action needs a reason, of up to {LONGEST_REASON} characters"
            )));
        }
        Ok(form)
    }
}

/// Does what a submitted form asks for.
pub(crate) fn perform(
    console: &ConsoleState,
    id: InstanceId,
    kind: ActionKind,
    fields: Fields,
) -> Result<StatusChange, HttpError> {
    let (app, (repository, instance)) = (&console.app, console.instance(id)?);
    let ActionForm { reason, max_rejects, secrets } = ActionForm::read(fields)?;
    if kind == ActionKind::Stop {
        return Ok(operate::stop(app, id, Some(&reason))?);
    }
    let mut request = Request::restart(&repository, &instance)?;
    let declared = console.secrets_for_restart(&request.spec);
    for (name, value) in secrets {
        // Any other parameter would be stored and shown, and could point the job elsewhere.
        if !declared.as_ref().is_ok_and(|names| names.contains(&name)) {
            return Err(Error::invalid(format!("the job has no secret parameter {name:?}")).into());
        }
        request.launch.parameters.push((name, value.into()));
    }
    if kind == ActionKind::Abandon {
        return Ok(operate::abandon(app, &request, &reason, |warning| {
            tracing::warn!("{warning}")
        })?);
    }
    declared.map_err(|error| error.with_hint(format!("{} restarts it", Remedy::Restart(id))))?;
    request.launch.reason = Some(reason);
    request.launch.max_rejects = max_rejects;
    request.launch.stop = Some(console.stop.child());
    let job = request.prepare(app)?;
    console.launches.restart(Launcher::new(repository), &instance, job, request.launch)?;
    Ok(StatusChange { instance: id, status: BatchStatus::Starting })
}

/// Starts the undo that a submitted form asks for. The result has the undo's own instance.
pub(crate) fn undo(
    console: &ConsoleState,
    id: InstanceId,
    mut fields: Fields,
) -> Result<StatusChange, HttpError> {
    console.instance(id)?;
    let mut take = |name: &str| {
        let value = fields.remove(fields.iter().position(|(given, _)| given == name)?).1;
        (!value.is_empty()).then_some(value)
    };
    let (step, skip_changed) =
        (take("step"), take("skip_changed").map_or(Ok(false), |value| value.parse()));
    let skip_changed =
        skip_changed.map_err(|_| Error::invalid("skip_changed must be true or false"))?;
    let undo =
        UndoSpec { step, skip_changed, ..UndoSpec::new(id, ActionForm::read(fields)?.reason) };
    let launch = Launch { stop: Some(console.stop.child()), ..Launch::default() };
    let instance = console.launches.undo(Runner::new(&console.app), undo, launch)?;
    Ok(StatusChange { instance, status: BatchStatus::Started })
}
