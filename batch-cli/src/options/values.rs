//! Kinds of value that several options take.

use std::{
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use batch_core::{Error, Result};
use batch_repository::Database;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A length of time: a number of seconds, or with units, such as `10m` or `1h 30m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Span(pub(crate) Duration);

impl FromStr for Span {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let span = match text.parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(text).ok(),
        };
        span.map(Self).ok_or_else(|| {
            Error::invalid(format!("{text:?} is not a length of time, such as 30s, 10m or 2h"))
        })
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(self.0))
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "seconds, or a length of time such as \"10m\"")]
        enum Written {
            Seconds(f64),
            Text(String),
        }
        let text = match Written::deserialize(deserializer)? {
            Written::Seconds(seconds) => seconds.to_string(),
            Written::Text(text) => text,
        };
        text.parse().map_err(de::Error::custom)
    }
}

impl schemars::JsonSchema for Span {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": ["string", "number"] })
    }
}

/// A database that an option names. It is stored without its password.
#[derive(Debug, Clone)]
pub(crate) struct Address(pub(crate) Database);

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Database::new(text).map(Self)
    }
}

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.storable())
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

/// One character. A tab is hard to type, so it has names.
pub(crate) fn character(text: &str) -> Result<char> {
    match text {
        "\\t" | "tab" => Ok('\t'),
        _ => text.parse().map_err(|_| Error::invalid("it must be one character, or tab")),
    }
}

/// `name=value`. The error does not repeat it, since it may be a secret.
pub(crate) fn assignment(text: &str) -> Result<(String, String)> {
    let is_name = |name: &str| !name.is_empty() && !name.contains(':');
    let pair = text.split_once('=').filter(|(name, _)| is_name(name));
    let (name, value) =
        pair.ok_or_else(|| Error::invalid("a parameter is written as name=value"))?;
    Ok((name.to_owned(), value.to_owned()))
}

/// One spelling of a path, from whatever folder it is named. A link keeps its own name.
pub(crate) fn absolute(path: &Path) -> Result<PathBuf> {
    if path.to_string_lossy().contains("://") {
        return Err(Error::invalid("a URL was given where a file's path belongs"));
    }
    let path = std::path::absolute(path)
        .map_err(|error| Error::invalid(format!("cannot find {path:?}: {error}")))?;
    let resolved = path
        .ancestors()
        .skip(1)
        .find_map(|folder| Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?)));
    let path = resolved.unwrap_or(path);
    match path.to_str() {
        Some(_) => Ok(path),
        None => Err(Error::invalid(format!("the path {} is not in UTF-8", path.display()))),
    }
}
