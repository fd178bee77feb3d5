//! `init`.

use std::path::PathBuf;

use batch_core::{Result, Template, schema::ColumnType};
use batch_io::without_column;
use batch_jobs::{App, Inspection};
use serde_json::{Value, json};

use crate::{flags::ReadFlags, output::Output, wording::reword};

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Arguments {
    /// A file like those that the job is to load
    file: PathBuf,
    /// The table [default: by the file's name]
    #[arg(long)]
    table: Option<String>,
    /// The columns that identify a row [default: the table's primary key, or a guess]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    key: Option<Vec<String>>,
    #[command(flatten)]
    reading: ReadFlags,
}

impl Arguments {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        let key = self.key.as_deref();
        let found = Inspection::of(app, &self.file, self.table, key, self.reading.into())?;
        let text = job_file(&found, key.is_some())?.join("\n");
        out.document(&json!({ "job_file": text }));
        out.lines(&text);
        Ok(())
    }
}

/// The lines of a job file that loads files like the one that was inspected.
fn job_file(found: &Inspection, is_key_given: bool) -> Result<Vec<String>> {
    let Inspection { path, table, key, reading, manifest, rejected, extra_fields, .. } = found;
    let (is_new, records) = (!found.table_exists, manifest.records);
    let names: Vec<_> = manifest.fields.iter().map(|field| field.name.clone()).collect();
    let mut lines = vec![
        "# Try it with `batchctl run JOB.toml --dry-run`.".to_owned(),
        entry("name", &json!(format!("load-{table}"))),
        "\n[parameters]\n# Each value is an instance of its own: batchctl run JOB.toml file=PATH"
            .into(),
        format!("file = {{ {} }}", entry("default", &json!(path))),
        "\n[[step]]\nname = \"load\"".into(),
        format!(
            "# How many bad records may be set aside. This file has {rejected} among {records}."
        ),
        entry("max_rejects", &json!(rejected)),
    ];
    if !extra_fields.is_empty() {
        lines.push("# The table has no column for these. To keep one, write rename = { field = \"column\" }.".into());
        lines.push(entry("drop", &json!(extra_fields)));
    }
    lines
        .push("# columns = { total = \"units * price\" }\n# filter = \"status <> 'DRAFT'\"".into());
    lines.push("# require = { \"units must be positive\" = \"units > 0\" }".into());
    lines.push("\n[step.read]\nfile = \"${file}\"".into());
    for note in &manifest.notes {
        lines.push(format!("# {}", reword(note).replace(char::is_control, " ")));
    }
    for (key, value) in json!(reading).as_object().expect("options are a struct") {
        if ![Value::Null, json!(false), json!([])].contains(value) && !value.is_object() {
            lines.push(entry(key, value));
        }
    }
    if is_new {
        lines.push("\n# What this file holds. A later file's value that does not fit is a reject.\n\
                # Number types are left to inference, since a declared one would read the code 007 as 7.\n[step.read.types]".into());
        let given: Vec<_> = reading.types.iter().map(|(name, _)| name.clone()).collect();
        let inferred = without_column(&names, &given)?;
        lines.extend(manifest.fields.iter().map(|field| {
            let kind = type_name(field.kind);
            let is_left_open =
                ["integer", "decimal"].contains(&kind) && inferred.contains(&field.name);
            format!("{}{}", if is_left_open { "# " } else { "" }, entry(&field.name, &json!(kind)))
        }));
    } else if !reading.types.is_empty() {
        lines.push("\n[step.read.types]".into());
        lines.extend(reading.types.iter().map(|(name, kind)| entry(name, &json!(kind))));
    }
    lines.push("\n[step.write]".into());
    lines.push(entry("table", &json!(Template::literal(table).to_string())));
    lines.extend(is_new.then(|| "create = true".to_owned()));
    lines.push(match (&key[..], is_new && !is_key_given) {
            ([], true) => "# With no key, a second file needs append = true. Better, name one:\n# key = [\"id\"]".into(),
            ([], false) => "# The file has no key, so its records are added to the rows that are there.\nkey = []\nappend = true".into(),
            (_, true) => format!("# A guess: no two records share it. A later record with this key updates the row.\n{}", entry("key", &json!(key))),
            (_, false) => entry("key", &json!(key)),
        });
    Ok(lines)
}

/// `key = value` on one line. JSON's spelling of a text or a list is TOML's too.
fn entry(key: &str, value: &Value) -> String {
    let is_bare = !key.is_empty()
        && key.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
    let line =
        format!("{} = {value}", if is_bare { key.to_owned() } else { json!(key).to_string() });
    crate::render::safe_json(&line)
}

fn type_name(kind: ColumnType) -> &'static str {
    match kind {
        ColumnType::Boolean => "boolean",
        ColumnType::Integer { .. } => "integer",
        ColumnType::Decimal { .. } => "decimal",
        ColumnType::Float { .. } => "float",
        ColumnType::Date => "date",
        ColumnType::Timestamp { .. } => "timestamp",
        ColumnType::Instant { .. } => "timestamptz",
        ColumnType::Bytes => "bytes",
        ColumnType::Uuid => "uuid",
        ColumnType::Json => "json",
        ColumnType::Text { .. } | ColumnType::Any => "text",
    }
}
