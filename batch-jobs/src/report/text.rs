//! Values as people read them, in a terminal or on a page.

use std::{collections::BTreeMap, time::Duration};

use batch_core::{BatchStatus, Counts, Exit, JobParameters, Owner, ledger::Destination};
use chrono::{DateTime, Utc};

/// Formats a count as `1,234,567`.
pub fn number(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

/// Formats a count with its noun: `1 record`, `2 records`.
pub fn plural(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// Formats counts as `5 read: 4 inserted, 1 rejected`.
pub fn counts(counts: &Counts) -> String {
    let fates = fates(counts);
    format!("{} read{}{fates}", number(counts.read), if fates.is_empty() { "" } else { ": " })
}

/// Formats counts as `4 inserted, 1 rejected`, without the number that was read.
pub fn fates(counts: &Counts) -> String {
    let met = counts.named().into_iter().skip(1).filter(|(_, count)| *count > 0);
    met.map(|(fate, count)| format!("{} {fate}", number(count))).collect::<Vec<_>>().join(", ")
}

/// Formats a status with its exit code, such as `FAILED (LOST)`, without saying the same twice.
pub fn ending(status: BatchStatus, code: &str) -> String {
    match status.as_str() {
        status if code.starts_with(status) => code.to_owned(),
        status if code == Exit::EXECUTING => status.to_owned(),
        status => format!("{status} ({code})"),
    }
}

/// Formats a time as `2031-01-31 23:59:00 UTC`.
pub fn time(at: DateTime<Utc>) -> String {
    at.format("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// How long something took, if it has ended.
pub fn took(start: DateTime<Utc>, end: Option<DateTime<Utc>>) -> Option<String> {
    let took = (end? - start).to_std().unwrap_or_default();
    Some(match took.as_secs() {
        ..60 => format!("{:.2}s", took.as_secs_f64()),
        seconds => humantime::format_duration(Duration::from_secs(seconds)).to_string(),
    })
}

/// The parameters that may be shown, with their values as text.
pub fn parameters(parameters: &JobParameters) -> BTreeMap<String, String> {
    let public = parameters.public();
    public.iter().map(|parameter| (parameter.name.clone(), parameter.value.to_string())).collect()
}

/// Formats an owner as `by USER on HOST (process 7)`.
pub fn owner(Owner { host, user, process }: &Owner) -> String {
    format!("by {user} on {host} (process {process})")
}

/// Formats a destination as `table NAME`, `table NAME in DATABASE` or a path.
pub fn destination(destination: &Destination) -> String {
    match destination {
        Destination::Table { database: None, name } => format!("table {name}"),
        Destination::Table { database: Some(database), name } => {
            format!("table {name} in {database}")
        }
        Destination::File(path) => path.clone(),
    }
}

/// The name that a unit variant has in JSON, such as `restart`.
pub fn variant(variant: impl serde::Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}

/// Escapes the characters that could control a terminal or reverse the direction of writing. The
/// result is one line.
pub fn safe(text: &str) -> String {
    escape(text, |letter| letter.escape_default().to_string())
}

/// Escapes the same characters as [`safe`] in compact JSON, which itself escapes only the first 32.
pub fn safe_json(compact: &str) -> String {
    escape(compact, |letter| format!("\\u{:04x}", u32::from(letter)))
}

fn escape(text: &str, spell: impl Fn(char) -> String) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        let is_directional = matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if letter.is_control() || is_directional {
            escaped += &spell(letter)
        } else {
            escaped.push(letter)
        }
    }
    escaped
}
