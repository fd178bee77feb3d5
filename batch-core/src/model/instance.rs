//! Job instances: what identifies one, how one follows from another, and its audit trail.

use chrono::{DateTime, Utc};
use derive_more::Display;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{BatchStatus, ErrorReport, InstanceId, JobParameters, Owner, Term};

/// The SHA-256 of a job's name and identifying parameters, in hex. Revisions share it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, Display)]
pub struct InstanceKey(pub String);

impl InstanceKey {
    /// The key of this job with these parameters.
    pub fn of(job: &str, parameters: &JobParameters) -> Self {
        let mut digest = Sha256::new();
        // Lengths go first, so that no two lists of texts run together into the same bytes.
        let mut add = |text: &str| {
            digest.update((text.len() as u64).to_be_bytes());
            digest.update(text);
        };
        add(job);
        for parameter in parameters.identifying().iter() {
            add(&parameter.name);
            add(serde_json::json!(parameter.value.value_type()).as_str().unwrap_or_default());
            add(&parameter.value.to_string());
        }
        Self(hex::encode(digest.finalize()))
    }
}

/// A job with its identifying parameters, in one revision. An instance completes at most once.
#[derive(Debug, Clone, PartialEq)]
pub struct JobInstance {
    /// The instance's id.
    pub id: InstanceId,
    /// The job's name.
    pub job: String,
    /// The key that all revisions of the instance share.
    pub key: InstanceKey,
    /// The revision. It is 1, unless the instance corrects or repeats an earlier one.
    pub revision: u32,
    /// The identifying parameters.
    pub parameters: JobParameters,
    /// The relation to an earlier instance, if this one corrects, repeats, follows or replays it.
    pub link: Option<Link>,
    /// The status of the last execution, or `Abandoned`.
    pub status: BatchStatus,
    /// The number of executions so far.
    pub attempts: u32,
    /// The only term that can commit. While no execution is open, the next one will get it.
    pub term: Term,
    /// When the instance was first launched.
    pub created_at: DateTime<Utc>,
    /// The operator's reason, if the instance was abandoned.
    pub abandoned_because: Option<String>,
    /// When a purge dropped the instance's keys, rejects and changed values.
    pub purged_at: Option<DateTime<Utc>>,
}

impl JobInstance {
    /// Whether the instance has failed or was stopped, and so can be restarted or abandoned.
    pub fn is_unfinished(&self) -> bool {
        matches!(self.status, BatchStatus::Failed | BatchStatus::Stopped)
    }

    /// Whether the instance is complete or abandoned, and so will write nothing more.
    pub fn is_final(&self) -> bool {
        matches!(self.status, BatchStatus::Completed | BatchStatus::Abandoned)
    }

    /// Whether the instance has a link of this kind to an earlier one.
    pub fn has_link(&self, kind: LinkKind) -> bool {
        self.link.as_ref().is_some_and(|link| link.kind == kind)
    }

    /// Whether the instance corrects an earlier one for this reason.
    pub fn is_correction_for(&self, reason: &str) -> bool {
        self.link
            .as_ref()
            .is_some_and(|link| link.kind == LinkKind::Corrects && link.reason == reason)
    }
}

/// The relation of an instance to an earlier one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// The kind of relation.
    pub kind: LinkKind,
    /// The earlier instance.
    pub to: InstanceId,
    /// The operator's reason, or the rule that applied.
    pub reason: String,
}

/// The ways in which an instance can relate to an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LinkKind {
    /// The earlier input was wrong, and this instance replaces it.
    Corrects,
    /// The operator asked to run the same instance again.
    Repeats,
    /// A new input has arrived under the old name.
    Follows,
    /// This instance loads the earlier instance's rejects.
    Replays,
    /// This instance takes back what the earlier one wrote.
    Undoes,
}

/// A launch that was refused, as the history records it.
#[derive(Debug, Clone, PartialEq)]
pub struct RecordedRefusal {
    /// When the launch was refused.
    pub at: DateTime<Utc>,
    /// The process that tried to launch.
    pub owner: Owner,
    /// The reason for the refusal.
    pub error: ErrorReport,
}

/// What an operator did to an instance, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Action {
    /// What the operator did.
    #[serde(rename = "action")]
    pub kind: ActionKind,
    /// The operator's reason.
    pub reason: String,
    /// When the operator acted.
    #[serde(rename = "time")]
    pub at: DateTime<Utc>,
    /// The process through which the operator acted.
    pub owner: Owner,
}

/// What an operator can do to an instance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ActionKind {
    /// Ask the running execution to stop.
    Stop,
    /// Close the instance for good.
    Abandon,
    /// Launch the instance again.
    Restart,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Parameter, Role, Value};

    fn key(parameters: Vec<Parameter>) -> InstanceKey {
        InstanceKey::of("job", &parameters.into())
    }

    #[test]
    fn order_and_settings_do_not_matter() {
        let (a, b) = (Parameter::identifying("a", 1), Parameter::identifying("b", "x"));
        let setting = Parameter { role: Role::Setting, ..Parameter::identifying("c", true) };
        assert_eq!(key(vec![a.clone(), b.clone()]), key(vec![b, setting, a]));
    }

    #[test]
    fn types_and_boundaries_matter() {
        let one = |name, value: Value| key(vec![Parameter::identifying(name, value)]);
        assert_ne!(one("a", 1.into()), one("a", "1".into()));
        assert_ne!(one("a", "textb".into()), one("atext", "b".into()));
    }
}
