//! What a job file can say. The comments are also those of its JSON Schema.
//!
//! No key is required here, so that each can be judged alone. The assembler tells what is missing.

use std::{
    collections::BTreeMap,
    fmt,
    num::{NonZeroU32, NonZeroUsize},
};

use batch_core::{Limit, Split, ValueType};
use batch_flow::OnChanged;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::options::{
    FileSpec, ReadSpec, TableSpec, Texts, TimeSpan,
    schema::{choice, count_or_text},
};

/// A job for batchctl.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, title = "batchctl job file", extend("required" = ["name", "step"]))]
pub(super) struct Job {
    /// The job's name, which is part of each instance's identity.
    pub(super) name: Option<String>,
    /// What a launch gives as name=value.
    pub(super) parameters: BTreeMap<String, Parameter>,
    /// If false, an instance has one attempt only.
    pub(super) restartable: Option<bool>,
    /// If true, the job has one unfinished instance at a time.
    pub(super) exclusive: bool,
    /// The integer or date parameter that --next counts up.
    pub(super) incrementer: Option<String>,
    /// What a launch does when an input differs from the pinned one.
    #[schemars(schema_with = "choice::<OnChanged>")]
    pub(super) on_changed: OnChanged,
    /// If true, incremental reads start from the first row.
    pub(super) full_refresh: bool,
    /// The steps. The first one runs first.
    pub(super) step: Vec<Step>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub(super) struct Parameter {
    /// Its type; text by default.
    #[serde(rename = "type")]
    #[schemars(schema_with = "choice::<ValueType>")]
    pub(super) kind: ValueType,
    /// Its value when none is given.
    pub(super) default: Option<Scalar>,
    /// An environment variable that comes before the default.
    pub(super) env: Option<String>,
    /// If false, another value is still the same instance.
    pub(super) identifying: Option<bool>,
    /// Never store, log or show it.
    pub(super) secret: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["name"]))]
pub(super) struct Step {
    /// The step's name.
    pub(super) name: Option<String>,
    /// Where records come from.
    pub(super) read: Option<Read>,
    /// Where records go.
    pub(super) write: Option<Write>,
    /// New names for fields, as old = "new".
    pub(super) rename: BTreeMap<String, String>,
    /// Fields or computed columns that are not written.
    pub(super) drop: Vec<String>,
    /// Columns that have the same value in all records.
    pub(super) constants: BTreeMap<String, Scalar>,
    /// Tables whose matching row expressions read as name.column.
    pub(super) lookups: BTreeMap<String, Lookup>,
    /// Computed columns, as name = "expression", in order.
    pub(super) columns: BTreeMap<String, Scalar>,
    /// A condition. Records for which it is not true count as filtered.
    pub(super) filter: Option<String>,
    /// Conditions, as "reason" = "condition". Records for which one is not true are rejects.
    pub(super) require: BTreeMap<String, String>,
    /// Conditions over the lead, the trailer and all records, such as "count(*) = trailer.n".
    pub(super) control: Vec<String>,
    /// How many bad records may be set aside: a count, or a share such as "1%".
    #[schemars(schema_with = "count_or_text")]
    pub(super) max_rejects: Option<Limit>,
    /// The most records in one transaction.
    pub(super) chunk_size: Option<NonZeroUsize>,
    /// Splits the input into so many parts, or by "files", which run side by side.
    #[schemars(schema_with = "count_or_text")]
    pub(super) partitions: Option<Split>,
    /// Statements that run in one transaction with the step's completion.
    pub(super) sql: Option<Texts>,
    /// The database of the step's SQL, if it is not that of --db.
    pub(super) db: Option<String>,
    /// A program and its arguments, which no shell interprets.
    pub(super) command: Option<Vec<String>>,
    /// Variables to add to the command's environment.
    pub(super) env: BTreeMap<String, String>,
    /// How long the step, or each try of its command, may take, such as "10m".
    pub(super) timeout: Option<TimeSpan>,
    /// Process statuses that complete the step, as 3 = "CODE".
    pub(super) exit_codes: BTreeMap<String, String>,
    /// Gives later steps the row of a query, or the command's output, as step.name.
    pub(super) publish: Option<Publish>,
    /// Files or globs that are pinned before the command or SQL runs.
    pub(super) inputs: Vec<String>,
    /// A missing input ends the step on NO INPUT instead of failing it.
    pub(super) optional: bool,
    /// Rules, of which the first that holds gives the exit code.
    pub(super) decide: Option<Vec<Rule>>,
    /// Branches that run side by side, each a step's name or a list of them.
    pub(super) parallel: Option<Vec<Texts>>,
    /// Run it again when the instance restarts at a later step.
    pub(super) rerun: bool,
    /// How many attempts may start it.
    pub(super) start_limit: Option<NonZeroU32>,
    /// How often, or for how long, it is tried after a passing error or a failed command.
    pub(super) retry: Option<Retry>,
    /// Rules, of which the first that holds replaces the exit code.
    pub(super) exit: Vec<Rule>,
    /// Where each exit code leads. A pattern can have * and ?.
    pub(super) on: BTreeMap<String, Transition>,
    /// Where a completed step goes if no pattern matches; by default the following step.
    pub(super) next: Option<Transition>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub(super) struct Read {
    /// A path or glob, or a list of them, as one input.
    pub(super) file: Option<Texts>,
    /// A table or view.
    pub(super) table: Option<String>,
    /// A SELECT, in which :name is a bound value.
    pub(super) query: Option<String>,
    /// The step whose rejects are read.
    pub(super) rejects: Option<String>,
    /// The database to read, if it is not that of --db.
    pub(super) db: Option<String>,
    /// The fields that identify a record, if the target's key does not.
    pub(super) key: Vec<String>,
    /// Read only the rows that are new since the job's last complete instance.
    pub(super) incremental: Option<Incremental>,
    /// The record on the first line.
    pub(super) lead: Option<Marked>,
    /// The record on the last line.
    pub(super) trailer: Option<Marked>,
    /// The same as the step's partitions.
    #[schemars(schema_with = "count_or_text")]
    pub(super) partitions: Option<Split>,
    /// The same as the step's control.
    pub(super) control: Vec<String>,
    #[serde(flatten)]
    pub(super) options: ReadSpec,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub(super) struct Write {
    /// A table.
    pub(super) table: Option<String>,
    /// The table's database, if it is not that of --db.
    pub(super) db: Option<String>,
    /// Create the table if it is missing.
    pub(super) create: bool,
    /// A file, which appears only once it is whole.
    pub(super) file: Option<String>,
    #[serde(flatten)]
    pub(super) file_options: FileSpec,
    #[serde(flatten)]
    pub(super) options: TableSpec,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["column"]))]
pub(super) struct Incremental {
    /// A column that rises whenever a row is added or changed.
    pub(super) column: Option<String>,
    /// How far before the last bound to start, for values that come late, such as "10m".
    pub(super) overlap: Option<TimeSpan>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub(super) struct Marked {
    /// What it starts with.
    pub(super) prefix: String,
    /// Names for its fields, by which a control reads them.
    pub(super) fields: Vec<String>,
    /// How many characters each field has, unless they are delimited.
    pub(super) widths: Vec<usize>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["table", "on"]))]
pub(super) struct Lookup {
    /// A table or view.
    pub(super) table: Option<String>,
    /// Its database, if it is not that of --db.
    pub(super) db: Option<String>,
    /// Which row matches, as column = "expression".
    pub(super) on: BTreeMap<String, String>,
    /// A record that matches no row gets NULLs instead of being a reject.
    pub(super) optional: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["code"]))]
pub(super) struct Rule {
    /// A condition. A rule without one always holds.
    pub(super) when: Option<String>,
    /// The exit code.
    pub(super) code: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "write a step's name, \"end\", \"fail\" or a table such as { end = \"CODE\" }"
)]
pub(super) enum Transition {
    /// A step's name, "end" or "fail".
    Named(String),
    Detailed(TransitionTable),
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub(super) struct TransitionTable {
    /// Go to this step.
    pub(super) to: Option<String>,
    /// Complete the job: with this exit code, or true.
    pub(super) end: Option<Scalar>,
    /// Fail the job: with this exit code, or true.
    pub(super) fail: Option<Scalar>,
    /// Stop the job; a restart goes on at this step.
    pub(super) stop_and_restart: Option<String>,
    /// Settle the failure that led here, so that the job can complete.
    pub(super) recovers: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write a number of tries, or a table such as { within = \"5m\" }")]
pub(super) enum Retry {
    /// The most tries, the first included.
    Attempts(NonZeroU32),
    Detailed(RetryRule),
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub(super) struct RetryRule {
    /// The most tries, the first included.
    pub(super) attempts: Option<NonZeroU32>,
    /// For how long to keep trying.
    pub(super) within: Option<TimeSpan>,
    /// The wait before the second try.
    pub(super) delay: Option<TimeSpan>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write true, a name, a list of names or a query")]
pub(super) enum Publish {
    /// The last statement's row by its columns' names, or the command's output as step.output.
    Whole(bool),
    /// Names for those values, or a query to run last.
    Named(Texts),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write a text, a number, true or false")]
pub(super) enum Scalar {
    Text(String),
    Number(serde_json::Number),
    Truth(bool),
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Truth(truth) => truth.fmt(f),
        }
    }
}
