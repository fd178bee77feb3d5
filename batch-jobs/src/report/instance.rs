//! What happened to one instance, and what to do next.

use std::collections::BTreeSet;

use batch_core::{
    Action, BatchStatus, InstanceId, JobInstance, LinkKind, NodeKind, RecordedRefusal, Remedy,
    Result, Setting, Visit,
    ledger::StoredManifest,
    store::{History, InstanceFilter, Undone},
};
use batch_flow::{Report, StepReport};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{Wording, list::instance_json};

/// What an instance did, why it stopped and what to do next.
#[derive(Debug)]
pub struct InstanceReport {
    /// The instance that the report is about.
    pub instance: JobInstance,
    /// The instance's attempts, oldest first.
    pub attempts: Vec<Report>,
    /// The visits that make up the instance's path through its flow.
    pub route: Vec<Visit>,
    /// The pinned inputs, superseded ones included.
    pub manifests: Vec<StoredManifest>,
    /// The stops, restarts and abandonments that operators asked for.
    pub actions: Vec<Action>,
    /// The last launches that were refused, oldest first.
    pub refusals: Vec<RecordedRefusal>,
    /// The instances that correct, repeat, follow, replay or undo this one.
    pub later: Vec<JobInstance>,
    /// The newest undo of this instance that has not been undone itself.
    pub undone_by: Option<InstanceId>,
    /// The steps that such undos have taken back.
    pub undone_steps: BTreeSet<String>,
    /// What to do next, unless the instance needs nothing.
    pub next: Option<NextStep>,
}

/// What an operator can do next about an instance.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NextStep {
    /// The advice for people, in the caller's [`Wording`].
    pub text: String,
    /// The commands and options that the advice names, in its order.
    pub remedies: Vec<Remedy>,
}

impl InstanceReport {
    /// How many refusals to show to people. A job that cron launches every minute is refused as
    /// complete all day.
    pub const REFUSALS_SHOWN: usize = 5;

    /// Reads the report, with at most `max_refusals` of the last refusals.
    pub fn read(
        history: &dyn History,
        instance: JobInstance,
        max_refusals: usize,
        wording: &Wording,
    ) -> Result<Self> {
        let id = instance.id;
        let (undone, visits) = (Undone::of(history, id)?, history.visits(id)?);
        let undone_visits = visits.iter().filter(|visit| undone.by(visit.id).is_some());
        let mut report = Self {
            undone_steps: undone_visits.map(|visit| visit.name.clone()).collect(),
            instance,
            route: visits.into_iter().filter(|visit| visit.on_route).collect(),
            attempts: Report::attempts(history, id)?,
            manifests: history.manifests(id)?,
            actions: history.actions(id)?,
            refusals: history.last_refusals(id, max_refusals)?,
            later: history.instances(&InstanceFilter::linked_to(id))?,
            undone_by: undone.last(),
            next: None,
        };
        let typed = |text: String| NextStep {
            remedies: Remedy::named_in(&text),
            text: wording.text(&text),
        };
        report.next = report.advice().map(typed);
        report.attempts.iter_mut().for_each(|attempt| wording.attempt(attempt));
        report.refusals.iter_mut().for_each(|refusal| wording.error(&mut refusal.error));
        wording.texts(report.manifests.iter_mut().flat_map(|stored| &mut stored.manifest.notes));
        Ok(report)
    }

    /// The revision that has replaced this instance, if there is one.
    pub fn successor(&self) -> Option<&JobInstance> {
        self.later.iter().find(|later| later.key == self.instance.key)
    }

    /// The visits on the route to steps that read records.
    pub fn chunk_visits(&self) -> impl DoubleEndedIterator<Item = &Visit> {
        self.route.iter().filter(|visit| visit.kind == NodeKind::Chunk)
    }

    /// A step's output and error message, except where the attempt's error already quotes them. A
    /// chunk step's description is left out too, because it is among the attempt's notes.
    pub fn step_messages<'a>(attempt: &Report, step: &'a StepReport) -> Vec<&'a String> {
        let output = Some(&step.description).filter(|_| step.kind != NodeKind::Chunk);
        let messages = output.into_iter().chain(step.error.as_ref().map(|error| &error.message));
        let is_quoted = |text: &str| attempt.error.iter().any(|error| error.message.contains(text));
        messages.filter(|text| !text.is_empty() && !is_quoted(text)).collect()
    }

    fn advice(&self) -> Option<String> {
        let id = self.instance.id;
        if let Some(later) = self.successor() {
            return Some(format!("{} shows the revision after it", Remedy::Show(later.id)));
        }
        let restart = format!("{} goes on from the last commit", Remedy::Restart(id));
        let has_rejects =
            Visit::totals_on_route(&self.route).rejected > 0 && self.undone_by.is_none();
        Some(match self.instance.status {
            BatchStatus::Completed if has_rejects && self.instance.purged_at.is_none() => {
                format!("{} lists the rejects", Remedy::ListRejects(id))
            }
            BatchStatus::Completed => return None,
            BatchStatus::Starting | BatchStatus::Started => {
                format!("{} stops it", Remedy::Stop(id))
            }
            BatchStatus::Stopping => "wait for its chunk to end".into(),
            BatchStatus::Unknown => format!("its process is gone; {restart}"),
            BatchStatus::Abandoned => {
                format!("{} with {} runs it anew", Remedy::Restart(id), Setting::Again)
            }
            BatchStatus::Stopped | BatchStatus::Failed => {
                let hint = self.attempts.last().and_then(|last| last.error.as_ref()?.hint.as_ref());
                hint.map(|hint| format!("{hint}\n")).unwrap_or_default() + &restart
            }
        })
    }
}

impl Serialize for InstanceReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let link = self.instance.link.as_ref();
        let linked = |kind| link.filter(|link| link.kind == kind).map(|link| link.to);
        let visit = |visit: &Visit| {
            let (name, status, code) = (&visit.name, visit.status, &visit.exit.code);
            json!({ "name": name, "status": status, "exit_code": code, "counts": visit.totals() })
        };
        let refusal = |RecordedRefusal { at, owner, error }: &RecordedRefusal| json!({ "time": at, "owner": owner, "error": error });
        let later = |later: &JobInstance| json!({ "instance": later.id, "link": later.link });
        let mut document = instance_json(&self.instance);
        let fields = [
            ("corrects", json!(linked(LinkKind::Corrects))),
            ("undoes", json!(linked(LinkKind::Undoes))),
            ("undone_by", json!(self.undone_by)),
            ("link", json!(link)),
            ("later", self.later.iter().map(later).collect()),
            ("abandoned_because", json!(self.instance.abandoned_because)),
            ("purged_at", json!(self.instance.purged_at)),
            ("route", self.route.iter().map(visit).collect()),
            ("totals", json!(Visit::job_totals(&self.route, &self.manifests))),
            ("attempts", json!(self.attempts)),
            ("actions", json!(self.actions)),
            ("refusals", self.refusals.iter().map(refusal).collect()),
            ("next", json!(self.next.as_ref().map(|next| &next.text))),
        ];
        fields.into_iter().for_each(|(name, value)| document[name] = value);
        document.serialize(serializer)
    }
}
