//! Putting a job together, and checking what its texts refer to.

use batch_core::{Counts, Template, ValueType, connector::Replay};
use batch_flow::{BuildFault, BuildFaultKind, Job, JobBuilder, Step};
use batch_io::Values;
use batch_repository::Database;

use super::{JobFile, Purpose, diagnostics::Place, model};
use crate::app::App;

/// Builds a job from a job file's model, and notes each fault that it meets on the way.
pub(super) struct Assembler<'a> {
    pub(super) file: &'a JobFile,
    pub(super) model: &'a model::Job,
    pub(super) root: Place<'a>,
    pub(super) app: &'a App,
    pub(super) purpose: Purpose<'a>,
    /// The parameters, and what the steps will publish.
    pub(super) values: Values,
}

impl Assembler<'_> {
    pub(super) fn step_place(&self, index: usize) -> Place<'_> {
        self.root.at("step").at(index)
    }

    pub(super) fn job(&self) -> Option<Job> {
        let model = self.model;
        let name = model.name.as_deref().filter(|name| !name.trim().is_empty());
        if name.is_none() {
            let advice = "begin the file with name = \"…\"";
            self.root.at("name").missing("the job has no name", advice);
        }
        let mut job = self.head(name.unwrap_or_default()).on_changed(model.on_changed);
        job = model.incrementer.iter().fold(job, JobBuilder::incrementer);
        if model.restartable == Some(false) {
            job = job.not_restartable();
        }
        if model.full_refresh {
            job = job.full_refresh();
        }
        if model.exclusive {
            job = job.exclusive();
        }
        if model.step.is_empty() {
            self.root.missing("the job has no steps", "add one under [[step]]");
            return None;
        }
        let built = self.wire(job).build();
        built.map_err(|error| error.faults.iter().for_each(|fault| self.note(fault))).ok()
    }

    /// The step called `name`, as a replay of its rejects.
    pub(super) fn replaying(&self, name: &str, replay: Replay) -> Option<Step> {
        let named = |step: &model::Step| step.name.as_deref() == Some(name) && step.write.is_some();
        let Some(index) = self.model.step.iter().position(named) else {
            let message = format!("there is no longer a step {name:?} that writes records");
            self.root.fault(message, "put it back to replay its rejects");
            return None;
        };
        let place = self.step_place(index);
        let step = self.chunk(&place, &self.model.step[index])?;
        place.at("write").ok(step.replaying(replay))
    }

    /// A job without steps that has the file's parameters.
    pub(super) fn head(&self, name: &str) -> JobBuilder {
        let job = Job::builder(name).definition(&self.file.text);
        self.parameters().into_iter().fold(job, JobBuilder::declare)
    }

    /// Notes a fault that the flow's builder has found, at the line of the key that causes it.
    fn note(&self, fault: &BuildFault) {
        let is_named = |step: &model::Step| step.name.is_some() && step.name == fault.node;
        let index = self.model.step.iter().rposition(is_named);
        let in_step = index.map(|index| self.step_place(index));
        let (root, step) = (&self.root, in_step.as_ref().unwrap_or(&self.root));
        let transition = fault.pattern.as_ref().map(|pattern| step.at("on").at(pattern));
        let names: Vec<_> =
            self.model.step.iter().filter_map(|step| step.name.as_deref()).collect();
        let listed = format!("the steps are {}", names.join(", "));
        let (place, otherwise) = match (&fault.kind, transition) {
            (BuildFaultKind::UnknownStep, on) => (on.unwrap_or(step.at("next")), listed.as_str()),
            (BuildFaultKind::Unreachable, _) => {
                (step.at("name"), "name it in another step's on or next")
            }
            (BuildFaultKind::Parameter(name), _) => {
                (root.at("parameters").at(name), "change its name, type or default")
            }
            (BuildFaultKind::Incrementer, _) => {
                (root.at("incrementer"), "declare it with type = \"integer\" or \"date\"")
            }
            (_, Some(on)) => (on, "change this transition"),
            (_, None) => (step.at("name"), "see docs/job-files.md"),
        };
        let step = fault.node.iter().map(|name| format!("step {name:?}: ")).collect::<String>();
        place.fault(step + &fault.message, fault.suggestion.as_deref().unwrap_or(otherwise));
    }

    /// Parses a template, and notes each `${name}` in it that will have no value.
    pub(super) fn template(&self, place: &Place<'_>, text: &str) -> Template {
        let template = Template::from(text);
        // The error would repeat the text, which may hold a password.
        let unclosed = |_| place.fault("a ${ is never closed", "write $${ for a literal ${");
        for name in template.names().map_err(unclosed).unwrap_or_default() {
            if name != "work" && !name.starts_with("env.") {
                place.ok(self.values.check(name));
            }
        }
        template
    }
}

/// The parameters of a job, and what its steps will publish.
pub(super) fn values(root: &Place<'_>, model: &model::Job, database: &Database) -> Values {
    let (mut values, parameters) = (Values::default(), root.at("parameters"));
    for name in &parameters.keys() {
        match model.parameters.get(name).filter(|_| !parameters.at(name).is_discarded()) {
            Some(secret) if secret.secret => values.declare_secret(name, secret.kind),
            other => values.declare(name, other.map(|parameter| parameter.kind)),
        }
    }
    for (index, step) in model.step.iter().enumerate() {
        let name = step.name.as_deref().unwrap_or_default();
        values.declare(format!("{name}.exit_code"), Some(ValueType::Text));
        let is_chunk = step.read.is_some() || step.write.is_some();
        for (count, _) in Counts::default().named().iter().filter(|_| is_chunk) {
            values.declare(format!("{name}.{count}"), Some(ValueType::Integer));
        }
        let publish = root.at("step").at(index).at("publish");
        match step.published(database).filter(|_| !publish.is_discarded()) {
            Some(names) => {
                names.iter().for_each(|value| values.declare(format!("{name}.{value}"), None))
            }
            None => values.declare_any(name),
        }
    }
    values
}
