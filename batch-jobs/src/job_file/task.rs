//! Steps that run SQL or a command.

use batch_flow::{Command, Step};
use batch_io::{Files, IfMissing, Script, Tables};
use batch_repository::Database;

use super::{
    Assembler,
    diagnostics::Place,
    model::{self, Publish},
};
use crate::options::Texts;

impl Assembler<'_> {
    pub(super) fn sql(&self, place: &Place<'_>, name: String, model: &model::Step) -> Option<Step> {
        let database = self.database(place, model.db.as_ref());
        let statements = model.sql.as_ref()?.all().iter().enumerate();
        let statements = statements.map(|(at, sql)| (place.at("sql").at(at), sql));
        let query = model.published_query().map(|sql| (place.at("publish"), sql));
        for (place, sql) in statements.chain(query) {
            database.script(sql).check(&self.values).iter().for_each(|error| place.error(error));
        }
        let script = model.script(&database)?;
        Some(self.with_inputs(place, model, Step::task(name, script)))
    }

    pub(super) fn command(
        &self,
        place: &Place<'_>,
        name: String,
        model: &model::Step,
    ) -> Option<Step> {
        let list = place.at("command");
        let words = model.command.as_ref().filter(|_| !list.is_discarded())?.iter().enumerate();
        let arguments = words.map(|(at, word)| self.template(&list.at(at), word));
        let mut command = Command::new(arguments).current_dir(self.file.folder());
        for (variable, value) in &model.env {
            command = command.env(variable, self.template(&place.at("env").at(variable), value));
        }
        for (status, code) in &model.exit_codes {
            match status.parse::<u8>() {
                Ok(status) => command = command.exit_code(status.into(), code),
                Err(_) => place.at("exit_codes").at(status).fault(
                    format!("{status:?} is not a process status"),
                    "write a number from 0 to 255, as in 3 = \"CODE\"",
                ),
            }
        }
        command = model.timeout.iter().fold(command, |command, time| command.timeout(time.0));
        command = model.retry.iter().map(model::Retry::rule).fold(command, Command::retry);
        let names = model.published(&self.app.database).unwrap_or_default();
        if names.len() > 1 || model.published_query().is_some() {
            let message = "a command publishes its output under one name";
            place.at("publish").fault(message, "write publish = \"name\"");
        }
        let command = names.into_iter().fold(command, Command::publish);
        Some(self.with_inputs(place, model, Step::command(name, command)))
    }

    fn with_inputs(&self, place: &Place<'_>, model: &model::Step, step: Step) -> Step {
        let place = place.at("inputs");
        if !model.inputs.is_empty() {
            return step.input(self.files(&place, &model.inputs, model.optional));
        }
        if model.optional {
            place.missing("only a step with inputs can be optional", "add inputs = [\"…\"]");
        }
        step
    }

    pub(super) fn files(&self, place: &Place<'_>, patterns: &[String], is_optional: bool) -> Files {
        let patterns =
            patterns.iter().enumerate().map(|(at, pattern)| self.template(&place.at(at), pattern));
        let if_missing = if is_optional { IfMissing::NoInput } else { IfMissing::Fail };
        Files::matching(patterns).relative_to(self.file.folder()).if_missing(if_missing)
    }
}

impl model::Step {
    /// The value of `publish`, if it is a query. A query has spaces, and a name has none.
    fn published_query(&self) -> Option<&String> {
        match &self.publish {
            Some(Publish::Named(Texts::One(text))) if text.trim().contains(char::is_whitespace) => {
                Some(text)
            }
            _ => None,
        }
    }

    fn script(&self, database: &Database) -> Option<Script> {
        let statements: Vec<_> =
            self.sql.as_ref()?.all().iter().chain(self.published_query()).cloned().collect();
        let script = database.script(statements.join("\n;\n"));
        Some(match &self.publish {
            None | Some(Publish::Whole(false)) => script,
            Some(Publish::Named(names)) if self.published_query().is_none() => {
                script.publish_as(names.all())
            }
            Some(_) => script.publish(),
        })
    }

    /// The names that the step publishes, or `None` if only running it can tell.
    pub(super) fn published(&self, database: &Database) -> Option<Vec<String>> {
        match (self.script(database), &self.publish) {
            (Some(script), _) => script.published_names(),
            (None, None | Some(Publish::Whole(false))) => Some(Vec::new()),
            (None, Some(Publish::Whole(true))) => Some(vec!["output".to_owned()]),
            (None, Some(Publish::Named(names))) => Some(names.all().to_vec()),
        }
    }
}
