//! The JSON API. It runs the commands that only read, so it gives what their `--json` prints.

use axum::{http::StatusCode, response::IntoResponse};
use batch_core::{Error, InstanceId};
use clap::Parser;

use super::{
    Console,
    reply::{self, Fault, Reply},
};
use crate::{
    commands::Command,
    output::{Output, Style},
};

/// The commands, each with the flags that a query may give. None names a file or another database.
const READINGS: [(&str, &[&str]); 7] = [
    ("list", &["job", "status", "before", "limit"]),
    ("trace", &["table"]),
    ("show", &[]),
    ("manifest", &["step"]),
    ("reconcile", &["step", "keys"]),
    ("rejects", &["step"]),
    ("changes", &["step"]),
];

#[derive(Parser)]
struct Call {
    #[command(subcommand)]
    command: Command,
}

pub(super) fn read(
    console: &Console,
    name: &str,
    instance: Option<InstanceId>,
    query: Vec<(String, String)>,
) -> Reply {
    let is_about_one = !["list", "trace"].contains(&name);
    let reading =
        READINGS.iter().find(|(own, _)| *own == name && is_about_one == instance.is_some());
    let (_, flags) =
        reading.ok_or_else(|| Fault::not_found(&Error::invalid("the API has no such path")))?;
    instance.map(|id| console.instance(id)).transpose()?;

    let mut words = vec![String::new(), name.to_owned()];
    let mut operands = Vec::from_iter(instance.map(|id| id.to_string()));
    for (field, value) in query {
        match field.as_str() {
            "token" => {}
            "key" if name == "trace" => operands.push(value),
            flag if flags.contains(&flag) => words.push(format!("--{flag}={value}")),
            _ => return Err(Error::invalid(format!("{name} has no parameter {field:?}")).into()),
        }
    }
    let call = Call::try_parse_from(words.into_iter().chain(["--".to_owned()]).chain(operands));
    let Call { command } = call.map_err(|error| {
        let text = error.render().to_string();
        Error::invalid(text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default())
    })?;

    let printed = tempfile::tempfile()?;
    let mut out = Output::to(printed.try_clone()?, Style::Json, console.adviser.clone());
    let verdict = command.run(&console.app, &mut out);
    let status = out.close(verdict).map_or(StatusCode::OK, reply::status_of);
    Ok((status, reply::file(printed, reply::JSON)?).into_response())
}
