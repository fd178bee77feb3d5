//! Values as people read them.

mod escape;
mod table;

use std::{collections::BTreeMap, time::Duration};

use batch_core::{BatchStatus, Counts, Exit, JobParameters};
use chrono::{DateTime, Utc};
pub(crate) use escape::{safe, safe_json};
pub(crate) use table::Table;

/// `1,234,567`.
pub(crate) fn number(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `1 record`, `2 records`.
pub(crate) fn plural(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// `5 read: 4 inserted, 1 rejected`.
pub(crate) fn counts(counts: &Counts) -> String {
    let fates = fates(counts);
    format!("{} read{}{fates}", number(counts.read), if fates.is_empty() { "" } else { ": " })
}

/// `4 inserted, 1 rejected`.
pub(crate) fn fates(counts: &Counts) -> String {
    let met = counts.named().into_iter().skip(1).filter(|(_, count)| *count > 0);
    met.map(|(fate, count)| format!("{} {fate}", number(count))).collect::<Vec<_>>().join(", ")
}

/// An exit code, after the status if it does not tell that.
pub(crate) fn ending(status: BatchStatus, code: &str) -> String {
    match status.as_str() {
        status if code.starts_with(status) => code.to_owned(),
        status if code == Exit::EXECUTING => status.to_owned(),
        status => format!("{status} ({code})"),
    }
}

pub(crate) fn time(at: DateTime<Utc>) -> String {
    at.format("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// How long something took, if it has ended.
pub(crate) fn took(start: DateTime<Utc>, end: Option<DateTime<Utc>>) -> Option<String> {
    let took = (end? - start).to_std().unwrap_or_default();
    Some(match took.as_secs() {
        ..60 => format!("{:.2}s", took.as_secs_f64()),
        seconds => humantime::format_duration(Duration::from_secs(seconds)).to_string(),
    })
}

/// A stored value, so that NULL, empty text and the word NULL can be told apart.
pub(crate) fn value(value: Option<&str>) -> String {
    value.map_or("NULL".into(), |text| format!("\"{text}\""))
}

/// Parameters as a JSON object.
pub(crate) fn parameters(parameters: &JobParameters) -> BTreeMap<String, String> {
    parameters.public().iter().map(|own| (own.name.clone(), own.value.to_string())).collect()
}

/// Puts `by` before each line.
pub(crate) fn indent(by: &str, text: &str) -> String {
    text.lines().map(|line| format!("{by}{line}")).collect::<Vec<_>>().join("\n")
}
