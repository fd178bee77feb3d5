//! `init`.

use std::path::PathBuf;

use batch_core::{
    Context, Error, Result, Target, Template,
    connector::{Input, Pinned, Requirements},
    schema::ColumnType,
};
use batch_io::{Files, IfMissing, ReadOptions, Records, Row, Tables, without_column};
use batch_jobs::App;
use serde_json::{Value, json};

use crate::{
    failure::Verdict,
    options::{Reading, Writing, absolute},
    output::Output,
    wording::reword,
};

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
    reading: Reading,
}

/// What the file and its table turned out to be.
struct Look {
    pinned: Pinned,
    /// The table's, if there is one.
    columns: Vec<String>,
    key: Vec<String>,
}

impl Arguments {
    pub(super) fn run(mut self, app: &App, out: &mut Output) -> Verdict {
        let path = absolute(&self.file)?;
        self.reading.layout = self.reading.layout.as_deref().map(absolute).transpose()?;
        let table = self.table.clone().unwrap_or_else(|| table_name(&path));
        let look = self.look(app, &path, &table)?;
        let text = self.job_file(&path.to_string_lossy(), &table, &look)?.join("\n");
        out.document(&json!({ "job_file": text }));
        out.lines(&text);
        Ok(())
    }

    fn look(&self, app: &App, path: &PathBuf, table: &str) -> Result<Look> {
        let work = tempfile::tempdir()
            .map_err(|error| Error::failed(format!("cannot make a temporary folder: {error}")))?;
        let cx = Context::detached(work.path().join("work"));
        let target = app.database.upsert(Template::literal(table)).create();
        let requirements = Target::<Row>::requirements(
            &self.key.iter().fold(target, |target, key| target.key(key)),
            &cx,
        )?;
        let records = Records::<Row>::from_files(Files::at(path).if_missing(IfMissing::Refuse))
            .with_options(self.reading.options(&Writing::default())?);
        let pin = |key: Vec<String>| {
            let pinned =
                records.pin(&cx, &Requirements { key: key.clone(), ..requirements.clone() })?;
            let columns = requirements.columns.iter().map(|column| column.name.clone()).collect();
            Ok::<_, Error>(Look {
                pinned: pinned.expect("a missing file is refused"),
                columns,
                key,
            })
        };
        if self.key.is_some() {
            return pin(requirements.key.clone());
        }
        let keyless = pin(Vec::new())?;
        let fields = &keyless.pinned.manifest.fields;
        let names: Vec<_> = fields.iter().map(|field| field.name.clone()).collect();
        if !keyless.columns.is_empty() {
            return if without_column(&requirements.key, &names)?.is_empty() {
                pin(requirements.key.clone())
            } else {
                Ok(keyless)
            };
        }
        // Any other column that has no repeats in one file is likely to have some in the next.
        let guess =
            fields.iter().find(|field| field.name.eq_ignore_ascii_case("id")).or(fields.first());
        match guess.filter(|field| [ColumnType::INTEGER, ColumnType::TEXT].contains(&field.kind)) {
            Some(field) => {
                let keyed = pin(vec![field.name.clone()])?;
                Ok(if keyed.pinned.findings.rejected() == keyless.pinned.findings.rejected() {
                    keyed
                } else {
                    keyless
                })
            }
            None => Ok(keyless),
        }
    }

    fn job_file(
        &self,
        path: &str,
        table: &str,
        Look { pinned, columns, key }: &Look,
    ) -> Result<Vec<String>> {
        let (manifest, rejected) = (&pinned.manifest, pinned.findings.rejected());
        let names: Vec<_> = manifest.fields.iter().map(|field| field.name.clone()).collect();
        let mut lines = vec![
            "# Try it with `batchctl run JOB.toml --dry-run`.".to_owned(),
            entry("name", &json!(format!("load-{table}"))),
            "\n[parameters]\n# Each value is an instance of its own: batchctl run JOB.toml file=PATH".into(),
            format!("file = {{ {} }}", entry("default", &json!(path))),
            "\n[[step]]\nname = \"load\"".into(),
            format!("# How many bad records may be set aside. This file has {rejected} among {}.", manifest.records),
            entry("max_rejects", &json!(rejected)),
        ];
        let extra = if columns.is_empty() { Vec::new() } else { without_column(&names, columns)? };
        if !extra.is_empty() {
            lines.push("# The table has no column for these. To keep one, write rename = { field = \"column\" }.".into());
            lines.push(entry("drop", &json!(extra)));
        }
        lines.push(
            "# columns = { total = \"units * price\" }\n# filter = \"status <> 'DRAFT'\"".into(),
        );
        lines.push("# require = { \"units must be positive\" = \"units > 0\" }".into());
        lines.push("\n[step.read]\nfile = \"${file}\"".into());
        lines.extend(
            manifest
                .notes
                .iter()
                .map(|note| format!("# {}", reword(note).replace(char::is_control, " "))),
        );
        let found = ReadOptions::found_in(manifest)?;
        let reading = Reading {
            decimal_mark: self.reading.decimal_mark.or(found.spelling.decimal_mark),
            date_format: self.reading.date_format.clone().or(found.spelling.date_format),
            ..self.reading.clone()
        };
        let Ok(Value::Object(given)) = serde_json::to_value(reading) else {
            unreachable!("options are a struct")
        };
        let is_set = |value: &Value| {
            ![Value::Null, json!(false), json!([])].contains(value) && !value.is_object()
        };
        lines.extend(
            given.iter().filter(|(_, value)| is_set(value)).map(|(key, value)| entry(key, value)),
        );
        if columns.is_empty() {
            lines.push("\n# What this file holds. A later file's value that does not fit is a reject.\n\
                # Number types are left to inference, since a declared one would read the code 007 as 7.\n[step.read.types]".into());
            let given: Vec<_> = self.reading.types.iter().map(|(name, _)| name.clone()).collect();
            let inferred = without_column(&names, &given)?;
            lines.extend(manifest.fields.iter().map(|field| {
                let kind = type_name(field.kind);
                let is_left_open =
                    ["integer", "decimal"].contains(&kind) && inferred.contains(&field.name);
                format!(
                    "{}{}",
                    if is_left_open { "# " } else { "" },
                    entry(&field.name, &json!(kind))
                )
            }));
        } else if !self.reading.types.is_empty() {
            lines.push("\n[step.read.types]".into());
            lines.extend(self.reading.types.iter().map(|(name, kind)| entry(name, &json!(kind))));
        }
        lines.extend([
            "\n[step.write]".into(),
            entry("table", &json!(Template::literal(table).to_string())),
        ]);
        lines.extend(columns.is_empty().then(|| "create = true".to_owned()));
        lines.push(match (&key[..], columns.is_empty() && self.key.is_none()) {
            ([], true) => "# With no key, a second file needs append = true. Better, name one:\n# key = [\"id\"]".into(),
            ([], false) => "# The file has no key, so its records are added to the rows that are there.\nkey = []\nappend = true".into(),
            (_, true) => format!("# A guess: no two records share it. A later record with this key updates the row.\n{}", entry("key", &json!(key))),
            (_, false) => entry("key", &json!(key)),
        });
        Ok(lines)
    }
}

/// `key = value` on one line. JSON's spelling of a text or a list is TOML's too.
fn entry(key: &str, value: &Value) -> String {
    let is_bare = !key.is_empty()
        && key.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
    let line =
        format!("{} = {value}", if is_bare { key.to_owned() } else { json!(key).to_string() });
    crate::render::safe_json(&line)
}

/// The file's name without its date or number, which the next file will not share.
fn table_name(path: &std::path::Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let stem = name.split('.').next().unwrap_or_default();
    let words = stem
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| word.contains(char::is_alphabetic));
    Some(words.collect::<Vec<_>>().join("_"))
        .filter(|name| !name.is_empty())
        .unwrap_or("records".into())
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
