//! A job file's parameters, and the databases that they may name.

use batch_core::{Error, Result, Role, Template};
use batch_flow::{Declared, Launch};
use batch_repository::{Backend, Database};

use super::{Assembler, Purpose, diagnostics::Place};

impl Assembler<'_> {
    pub(super) fn parameters(&self) -> Vec<Declared> {
        let mut all = Vec::new();
        for (place, name, parameter) in self.root.at("parameters").in_order(&self.model.parameters)
        {
            let is_plain = |letter: char| letter.is_alphanumeric() || "_-".contains(letter);
            if name.is_empty() || !name.chars().all(is_plain) {
                place.fault(
                    format!("a parameter cannot be called {name:?}"),
                    "use letters, digits and _",
                );
            }
            if parameter.secret && parameter.identifying == Some(true) {
                let message = "a secret is never stored, so it cannot identify an instance";
                place.fault(message, "leave identifying out");
            }
            let role = match (parameter.secret, parameter.identifying) {
                (true, _) => Role::Secret,
                (false, Some(false)) => Role::Setting,
                (false, _) => Role::Identifying,
            };
            let mut declared = Declared::new(name, parameter.kind).role(role);
            declared.default = parameter.default.as_ref().map(|value| value.to_string().into());
            declared.variable.clone_from(&parameter.env);
            all.push(declared);
        }
        all
    }

    /// The text that a parameter will have, if that is known before the launch.
    fn given(&self, name: &str) -> Option<String> {
        let given = self
            .launch()
            .and_then(|launch| launch.parameters.iter().find(|(given, _)| given == name));
        let parameter = self.model.parameters.get(name)?;
        (given.map(|(_, value)| value.to_string()))
            .or_else(|| std::env::var(parameter.env.as_ref()?).ok())
            .or_else(|| parameter.default.as_ref().map(ToString::to_string))
    }

    fn launch(&self) -> Option<&Launch> {
        match self.purpose {
            Purpose::Run(launch) | Purpose::Replay(launch) => Some(launch),
            Purpose::Check => None,
        }
    }

    /// The database that the key `db` of a TOML table names, or else the history's.
    pub(super) fn database(&self, table: &Place<'_>, named: Option<&String>) -> Database {
        let place = table.at("db");
        let other = named.and_then(|named| place.ok(self.other(&self.template(&place, named))));
        other.flatten().unwrap_or_else(|| self.app.database.clone())
    }

    fn other(&self, named: &Template) -> Result<Option<Database>> {
        let holes = named.names().unwrap_or_default();
        let is_late =
            |name: &str| name == "work" || (name.contains('.') && !name.starts_with("env."));
        if let Some(late) = holes.iter().find(|name| is_late(name)) {
            let message = format!("a database is chosen before ${{{late}}} has a value");
            return Err(Error::invalid(message).with_hint("name it with parameters or ${env.NAME}"));
        }
        if self.launch().is_none() && !holes.is_empty() {
            return Ok(None);
        }
        let location = named.render(|name| match name.strip_prefix("env.") {
            Some(variable) => std::env::var(variable).map_err(|_| {
                Error::invalid(format!("{variable} is not set"))
                    .with_hint("set it to the database's path or URL")
            }),
            None => self.given(name).ok_or_else(|| {
                Error::invalid(format!("parameter {name} has no value"))
                    .with_hint(format!("give it as {name}=VALUE"))
            }),
        })?;
        let database = match Database::new(&location)? {
            file if file.backend() == Backend::Sqlite => {
                Database::new(&self.file.folder().join(location).to_string_lossy())?
            }
            server => server,
        };
        if self.launch().is_some() { self.app.other(Some(&database)) } else { Ok(Some(database)) }
    }
}
