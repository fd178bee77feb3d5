//! `show`: an instance as an incident report.

use batch_core::{
    Action, BatchStatus, InstanceId, JobInstance, LinkKind, NodeKind, Owner, RecordedRefusal,
    Result, Visit,
    ledger::StoredManifest,
    store::{History, InstanceFilter},
};
use batch_flow::Report;
use batch_jobs::App;
use serde_json::{Value, json};

use super::{list, manifest};
use crate::{
    failure::Verdict,
    launch::step_lines,
    output::{Output, Style},
    render::{self, Table},
};

/// A job that cron launches every minute is refused as complete all day.
pub(crate) const REFUSALS_TOLD: usize = 5;

pub(super) fn run(app: &App, out: &mut Output, id: InstanceId) -> Verdict {
    let (history, instance) = app.instance(id)?;
    let refusals = if out.style() == Style::Json { usize::MAX } else { REFUSALS_TOLD + 1 };
    let story = Story::read(&history, instance, refusals)?;
    let next = story.next().map(|next| out.advice(&next));
    out.document(&story.to_json(next.as_deref()));
    story.tell_identity(out);
    story.attempts.iter().for_each(|attempt| tell_attempt(out, attempt));
    story.tell_actions(out);
    story.tell_refusals(out);
    story.tell_committed(out);
    if let Some(next) = next {
        out.lines(&format!("\nnext\n{}", render::indent("  ", &next)));
    }
    Ok(())
}

/// All that is told of one instance.
pub(crate) struct Story {
    pub(crate) instance: JobInstance,
    pub(crate) attempts: Vec<Report>,
    pub(crate) route: Vec<Visit>,
    pub(crate) manifests: Vec<StoredManifest>,
    pub(crate) actions: Vec<Action>,
    pub(crate) refusals: Vec<RecordedRefusal>,
    /// The instances that stem from it.
    pub(crate) later: Vec<JobInstance>,
}

impl Story {
    /// With at most so many of the last refusals.
    pub(crate) fn read(
        history: &dyn History,
        instance: JobInstance,
        refusals: usize,
    ) -> Result<Self> {
        let id = instance.id;
        let mut route = history.visits(id)?;
        route.retain(|visit| visit.on_route);
        Ok(Self {
            instance,
            attempts: Report::attempts(history, id)?,
            route,
            manifests: history.manifests(id)?,
            actions: history.actions(id)?,
            refusals: history.last_refusals(id, refusals)?,
            later: history
                .instances(&InstanceFilter { linked_to: Some(id), ..Default::default() })?,
        })
    }

    fn to_json(&self, next: Option<&str>) -> Value {
        let link = self.instance.link.as_ref();
        let visit = |visit: &Visit| {
            let (name, status, code) = (&visit.name, visit.status, &visit.exit.code);
            json!({ "name": name, "status": status, "exit_code": code, "counts": visit.totals() })
        };
        let refusal = |RecordedRefusal { at, owner, error }: &RecordedRefusal| json!({ "time": at, "owner": owner, "error": error });
        let later = |later: &JobInstance| json!({ "instance": later.id, "link": later.link });
        let mut document = list::to_json(&self.instance);
        let fields = [
            ("corrects", json!(link.filter(|it| it.kind == LinkKind::Corrects).map(|it| it.to))),
            ("link", json!(link)),
            ("later", self.later.iter().map(later).collect()),
            ("abandoned_because", json!(self.instance.abandoned_because)),
            ("purged_at", json!(self.instance.purged_at)),
            ("route", self.route.iter().map(visit).collect()),
            ("totals", json!(Visit::job_totals(&self.route, &self.manifests))),
            ("attempts", json!(self.attempts)),
            ("actions", json!(self.actions)),
            ("refusals", self.refusals.iter().map(refusal).collect()),
            ("next", json!(next)),
        ];
        fields.into_iter().for_each(|(name, value)| document[name] = value);
        document
    }

    fn tell_identity(&self, out: &mut Output) {
        let JobInstance { id, job, revision, status, parameters, .. } = &self.instance;
        out.line(format_args!("instance {id} ({job}, revision {revision}) is {status}"));
        let mut facts = Table::default();
        parameters.iter().for_each(|own| facts.row([own.name.clone(), own.value.to_string()]));
        if let Some(link) = &self.instance.link {
            facts.row([word(link.kind), format!("instance {}: {}", link.to, link.reason)]);
        }
        for (id, link) in self.later.iter().filter_map(|it| Some((it.id, it.link.as_ref()?))) {
            facts.row(["later", &format!("instance {id} {} it: {}", word(link.kind), link.reason)]);
        }
        self.instance.abandoned_because.iter().for_each(|reason| facts.row(["abandoned", reason]));
        self.instance.purged_at.iter().for_each(|at| facts.row(["purged", &render::time(*at)]));
        if self.route.len() > 1 {
            let visit = |visit: &Visit| format!("{} [{}]", visit.name, visit.exit.code);
            facts.row(["route", &self.route.iter().map(visit).collect::<Vec<_>>().join(" -> ")]);
        }
        out.table("  ", &facts);
    }

    fn tell_actions(&self, out: &mut Output) {
        for Action { kind, reason, at, owner } in &self.actions {
            out.line("");
            out.line(format_args!(
                "{} asked for {}, {}",
                word(kind),
                render::time(*at),
                who(owner)
            ));
            out.lines(&render::indent("  ", reason));
        }
    }

    fn tell_refusals(&self, out: &mut Output) {
        let untold = self.refusals.len().saturating_sub(REFUSALS_TOLD);
        for RecordedRefusal { at, owner, error } in &self.refusals[untold..] {
            out.line("");
            out.line(format_args!("a launch was refused {}, {}", render::time(*at), who(owner)));
            out.lines(&render::indent("  ", &error.message));
        }
        if untold > 0 {
            out.line("  and more before these, which --json lists");
        }
    }

    fn tell_committed(&self, out: &mut Output) {
        let chunk_steps = self.route.iter().filter(|visit| visit.kind == NodeKind::Chunk);
        let mut table = Table::default();
        for (visit, stored) in
            chunk_steps.filter_map(|visit| Some((visit, visit.manifest_in(&self.manifests)?)))
        {
            let (totals, input) = (visit.totals(), &stored.manifest);
            let left = render::number(input.records.saturating_sub(totals.read));
            let records = render::plural(input.records, "record");
            table.row([
                &visit.name,
                &format!("{}; {left} of {records} left", render::counts(&totals)),
            ]);
            let to = input.destination.as_ref().map(|it| format!(" to {}", manifest::describe(it)));
            table.row(["", &format!("from {}{}", input.source, to.unwrap_or_default())]);
        }
        if !table.lines().is_empty() {
            out.lines("\ncommitted");
            out.table("  ", &table);
        }
    }

    /// The revision that has taken its place.
    pub(crate) fn successor(&self) -> Option<&JobInstance> {
        self.later.iter().find(|later| later.key == self.instance.key)
    }

    /// What the operator may want to type.
    pub(crate) fn next(&self) -> Option<String> {
        let id = self.instance.id;
        if let Some(later) = self.successor() {
            return Some(format!("`batchctl show {}` shows the revision after it", later.id));
        }
        let restart = format!("`batchctl restart {id}` goes on from the last commit");
        let has_rejects = Visit::totals_on_route(&self.route).rejected > 0;
        Some(match self.instance.status {
            BatchStatus::Completed if has_rejects && self.instance.purged_at.is_none() => {
                format!("`batchctl rejects {id}` lists the rejects")
            }
            BatchStatus::Completed => return None,
            BatchStatus::Starting | BatchStatus::Started => {
                format!("`batchctl stop {id}` stops it")
            }
            BatchStatus::Stopping => "wait for its chunk to end".into(),
            BatchStatus::Unknown => format!("its process is gone; {restart}"),
            BatchStatus::Abandoned => format!("`batchctl restart {id} --again` runs it anew"),
            BatchStatus::Stopped | BatchStatus::Failed => {
                let hint = self.attempts.last().and_then(|last| last.error.as_ref()?.hint.as_ref());
                hint.map(|hint| format!("{hint}\n")).unwrap_or_default() + &restart
            }
        })
    }
}

fn tell_attempt(out: &mut Output, attempt: &Report) {
    let ended = render::ending(attempt.status, &attempt.exit_code);
    let took = render::took(attempt.started_at, attempt.ended_at);
    let took = took.map(|took| format!(" after {took}")).unwrap_or_default();
    let (began, who) = (render::time(attempt.started_at), who(&attempt.owner));
    out.line("");
    out.line(format_args!("attempt {}: {ended}{took}; began {began}, {who}", attempt.attempt));
    for (step, line) in attempt.steps.iter().zip(step_lines(&attempt.steps)) {
        out.line(format_args!("  {line}"));
        // A chunk step's description is among the notes, and the job's own error comes last.
        let said = Some(&step.description).filter(|_| step.kind != NodeKind::Chunk);
        let told = |text: &&String| attempt.error.iter().any(|it| it.message.contains(*text));
        let error = step.error.as_ref().map(|error| &error.message);
        for text in said.into_iter().chain(error).filter(|text| !text.is_empty() && !told(text)) {
            out.lines(&render::indent("    | ", text));
        }
    }
    attempt.notes.iter().for_each(|note| out.line(format_args!("  note: {note}")));
    if let Some(error) = &attempt.error {
        out.lines(&render::indent("  ", &format!("error: {}", error.message)));
    }
}

/// The name that JSON has for a variant.
pub(crate) fn word(variant: impl serde::Serialize) -> String {
    json!(variant).as_str().unwrap_or_default().to_owned()
}

pub(crate) fn who(Owner { host, user, process }: &Owner) -> String {
    format!("by {user} on {host} (process {process})")
}
