//! Whether the only object of a document, or at its record path, is a record or holds the records.

use batch_core::{Error, Setting};
use serde::de::IgnoredAny;

use super::scan;
use crate::{format::ReadRequest, schema::names::same};

/// Members in which documents describe their records.
pub(super) const NAME_HOLDERS: [&str; 7] =
    ["columns", "fields", "header", "headers", "column_names", "meta", "schema"];

/// How far into the object records are looked for.
const DEPTH: u8 = 4;

/// How an object holds what may be records, the least likely first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holding {
    EmptyArray,
    /// A member for each record, or for each field.
    LikeObjects,
    /// An array for each field.
    ParallelArrays,
    Array,
}

/// The greatest is the likeliest place of the records.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    is_data: bool,
    holding: Holding,
    length: usize,
    /// From the inside out.
    path: Vec<String>,
}

/// Why `object` is not to be loaded as a record, if so. A path that ends in a point insists.
pub(super) fn refusal(request: ReadRequest<'_>, object: &str) -> Option<Error> {
    let named = request.options.record_path.as_deref();
    if named.is_some_and(|path| path.ends_with('.')) {
        return None;
    }
    let Candidate { holding, path, .. } = candidate(object, DEPTH)?;
    if (named.is_some() || holding != Holding::Array) && has_known_value(request, object) {
        return None;
    }
    let steps = || named.into_iter().chain(path.iter().rev().map(String::as_str));
    let has_slashes = named.is_some_and(|path| path.contains('/'));
    let joint = if has_slashes || path.iter().any(|step| step.contains('.')) { "/" } else { "." };
    let inner =
        format!("give {}, or", Setting::RecordPath.to(steps().collect::<Vec<_>>().join(joint)));
    let reshape =
        "write the records as an array of objects (in pandas, orient=\"records\"), or give";
    let (what, advice) = match holding {
        Holding::Array => ("an array that may hold the records", &*inner),
        Holding::EmptyArray => ("an empty array that may be for the records", &*inner),
        Holding::LikeObjects => ("like objects that may be records or columns", reshape),
        Holding::ParallelArrays => ("arrays of one length that may be columns", reshape),
    };
    let whole = format!("{}{}.", named.unwrap_or_default(), if has_slashes { "/" } else { "" });
    let hint = format!("{advice} {} to load the object", Setting::RecordPath.to(whole));
    Some(Error::invalid(format!("it is one object, with {what}")).with_hint(hint))
}

/// Whether the object has a plain value for the key, as a record would. With no key, a value for a
/// column or for `id` counts.
fn has_known_value(request: ReadRequest<'_>, object: &str) -> bool {
    let mut known: Vec<_> = request.asked_key().iter().map(String::as_str).collect();
    if known.is_empty() {
        known.extend(request.columns().map(String::as_str).chain(["id"]));
    }
    members(object).iter().any(|(member, value)| {
        let is_nested = value.starts_with(['{', '[']);
        let is_inside =
            |name: &str| name.strip_prefix(member).is_some_and(|it| it.starts_with(['.', '[']));
        known.iter().any(|name| if is_nested { is_inside(name) } else { same(name, member) })
    })
}

fn candidate(object: &str, depth: u8) -> Option<Candidate> {
    let members = members(object);
    let found = |holding, text: &str| Candidate {
        is_data: true,
        holding,
        length: text.len(),
        path: Vec::new(),
    };
    let inner = members.iter().filter_map(|(name, value)| {
        let mut inner = match value.strip_prefix('[').map(str::trim_start) {
            Some("]") => found(Holding::EmptyArray, value),
            Some(items) if items.starts_with(['{', '[']) => found(Holding::Array, value),
            Some(_) => return None,
            None => candidate(value, depth.checked_sub(1)?)?,
        };
        inner.is_data &= !NAME_HOLDERS.contains(&name.as_str());
        inner.path.push(name.clone());
        Some(inner)
    });
    inner.chain(tabular(&members).map(|holding| found(holding, object))).max()
}

/// Whether all of two or more members are alike, as the rows or the columns of a table are.
fn tabular(all: &[(String, &str)]) -> Option<Holding> {
    let [(_, first), (_, second), ..] = all else { return None };
    if all.iter().all(|(_, value)| value.starts_with('{')) {
        let (name, _) = members(first).into_iter().next()?;
        let is_shared = members(second).iter().any(|(other, _)| *other == name);
        return is_shared.then_some(Holding::LikeObjects);
    }
    let length =
        |array| serde_json::from_str::<Vec<IgnoredAny>>(array).ok().map(|items| items.len());
    let rows = length(first).filter(|rows| *rows > 0)?;
    all.iter().all(|(_, value)| length(value) == Some(rows)).then_some(Holding::ParallelArrays)
}

/// The names and values of an object. Any other value has none.
fn members(object: &str) -> Vec<(String, &str)> {
    let mut members = Vec::new();
    let _ = scan::each_member(object, |name, value| {
        members.push((name.to_owned(), &object[value.span]));
        Ok(())
    });
    members
}
