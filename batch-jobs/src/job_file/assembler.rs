//! Putting a job together, and checking what its texts refer to.

use batch_core::{Counts, Template, ValueType, connector::Replay};
use batch_flow::{BuildFaultKind, Job, JobBuilder, Step};
use batch_io::{Expression, Values};

use super::{
    JobFile, Purpose,
    diagnostics::{Diagnostics, KeyPath},
    model,
};
use crate::app::App;

/// Builds a job from a job file's model, and notes each fault that it meets on the way.
pub(super) struct Assembler<'a> {
    pub(super) file: &'a JobFile,
    pub(super) model: &'a model::Job,
    pub(super) faults: &'a Diagnostics,
    pub(super) app: &'a App,
    pub(super) purpose: Purpose<'a>,
    /// The parameters, and what the steps will publish.
    pub(super) values: Values,
}

impl<'a> Assembler<'a> {
    pub(super) fn new(
        file: &'a JobFile,
        model: &'a model::Job,
        faults: &'a Diagnostics,
        app: &'a App,
        purpose: Purpose<'a>,
    ) -> Self {
        let mut values = Values::default();
        let parameters = KeyPath::default().at("parameters");
        for name in faults.keys(&parameters) {
            let parameter =
                model.parameters.get(name).filter(|_| !faults.is_discarded(&parameters.at(name)));
            match parameter {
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
            match step
                .published(&app.database)
                .filter(|_| !faults.is_discarded(&KeyPath::of_step(index).at("publish")))
            {
                Some(names) => {
                    names.iter().for_each(|value| values.declare(format!("{name}.{value}"), None))
                }
                None => values.declare_any(name),
            }
        }
        Self { file, model, faults, app, purpose, values }
    }

    pub(super) fn job(&self) -> Option<Job> {
        let model = self.model;
        let name = model.name.as_deref().filter(|name| !name.trim().is_empty());
        if name.is_none() {
            self.faults.add_missing(
                &KeyPath::default().at("name"),
                "the job has no name",
                "begin the file with name = \"…\"",
            );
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
            self.faults.add_missing(
                &KeyPath::default(),
                "the job has no steps",
                "add one under [[step]]",
            );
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
            self.faults.add(&KeyPath::default(), message, "put it back to replay its rejects");
            return None;
        };
        let place = KeyPath::of_step(index);
        let step = self.chunk(&place, &self.model.step[index])?;
        self.faults.ok(&place.at("write"), step.replaying(replay))
    }

    /// A job without steps that has the file's parameters.
    pub(super) fn head(&self, name: &str) -> JobBuilder {
        self.parameters()
            .into_iter()
            .fold(Job::builder(name).definition(&self.file.text), JobBuilder::declare)
    }

    /// Notes a fault that the flow's builder has found, at the line of the key that causes it.
    fn note(&self, fault: &batch_flow::BuildFault) {
        let root = KeyPath::default();
        let index =
            self.model.step.iter().rposition(|step| step.name.is_some() && step.name == fault.node);
        let step = index.map_or_else(KeyPath::default, KeyPath::of_step);
        let transition = fault.pattern.as_ref().map(|pattern| step.at("on").at(pattern));
        let (place, otherwise) = match (&fault.kind, transition) {
            (BuildFaultKind::UnknownStep, on) => (on.unwrap_or(step.at("next")), self.step_names()),
            (BuildFaultKind::Unreachable, _) => {
                (step.at("name"), "name it in another step's on or next".to_owned())
            }
            (BuildFaultKind::Parameter(name), _) => {
                (root.at("parameters").at(name), "change its name, type or default".to_owned())
            }
            (BuildFaultKind::Incrementer, _) => (
                root.at("incrementer"),
                "declare it with type = \"integer\" or \"date\"".to_owned(),
            ),
            (_, Some(on)) => (on, "change this transition".to_owned()),
            (_, None) => (step.at("name"), "see docs/job-files.md".to_owned()),
        };
        let step = fault.node.iter().map(|name| format!("step {name:?}: ")).collect::<String>();
        self.faults.add(
            &place,
            step + &fault.message,
            fault.suggestion.clone().unwrap_or(otherwise),
        );
    }

    fn step_names(&self) -> String {
        let names: Vec<_> =
            self.model.step.iter().filter_map(|step| step.name.as_deref()).collect();
        format!("the steps are {}", names.join(", "))
    }

    /// Parses a template, and notes each `${name}` in it that will have no value.
    pub(super) fn template(&self, place: &KeyPath, text: &str) -> Template {
        let template = Template::from(text);
        // The error would repeat the text, which may hold a password.
        let unclosed =
            |_| self.faults.add(place, "a ${ is never closed", "write $${ for a literal ${");
        for name in template.names().map_err(unclosed).unwrap_or_default() {
            if name != "work" && !name.starts_with("env.") {
                self.faults.ok(place, self.values.check(name));
            }
        }
        template
    }

    pub(super) fn expression(&self, place: &KeyPath, text: &str) -> Option<Expression> {
        self.faults.ok(place, text.parse())
    }

    /// The one of `keys` that a TOML table has. It is a fault if it has none, or several.
    pub(super) fn one_of<'k>(
        &self,
        table: &KeyPath,
        what: &str,
        keys: &[&'k str],
    ) -> Option<&'k str> {
        let given: Vec<_> = keys
            .iter()
            .copied()
            .filter(|key| self.faults.keys(table).any(|given| given == *key))
            .collect();
        let advice = format!("give it one of {}", keys.join(", "));
        match given[..] {
            [] => self.faults.add_missing(table, format!("{what} is incomplete"), advice),
            [_] => {}
            [one, another, ..] => self.faults.add(
                &table.at(another),
                format!("{what} cannot have both {one} and {another}"),
                advice,
            ),
        }
        given.first().copied()
    }

    /// Reports the keys of a table for which `is_misplaced` holds, since they would have no effect.
    pub(super) fn refuse_keys(
        &self,
        table: &KeyPath,
        what: &str,
        is_misplaced: impl Fn(&str) -> bool,
    ) {
        for key in self.faults.keys(table).filter(|key| is_misplaced(key)) {
            self.faults.add(&table.at(key), format!("{what} cannot have {key}"), "leave it out");
        }
    }
}
