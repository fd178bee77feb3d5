//! The typed parameters of a launch.

use std::{collections::BTreeMap, fmt};

use chrono::{NaiveDate, NaiveDateTime};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const HIDDEN: &str = "***";
/// What follows a quoted value that a message has cut short.
const CUT: &str = "\"…";

/// The type of a parameter.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ValueType {
    /// Any text.
    #[default]
    Text,
    /// A 64-bit integer.
    Integer,
    /// An exact decimal.
    Decimal,
    /// `true` or `false`.
    Boolean,
    /// `2031-01-31`.
    Date,
    /// `2031-01-31T10:00:00.123`, in no time zone.
    Timestamp,
}

impl ValueType {
    /// Reads a value of this type. All spellings of one value give the same result.
    pub fn parse(self, text: &str) -> Result<Value> {
        let bare = text.trim();
        let (value, expected) = match self {
            Self::Text => return Ok(Value::Text(text.to_owned())),
            Self::Integer => (bare.parse().ok().map(Value::Integer), "an integer"),
            Self::Decimal => (shortest_decimal(bare).map(Value::Decimal), "a decimal like 12.5"),
            Self::Boolean => {
                (bare.to_lowercase().parse().ok().map(Value::Boolean), "true or false")
            }
            Self::Date => (bare.parse().ok().map(Value::Date), "a date like 2031-01-31"),
            Self::Timestamp => (
                bare.replacen(' ', "T", 1).parse().ok().map(Value::Timestamp),
                "a timestamp like 2031-01-31T10:00:00",
            ),
        };
        value.ok_or_else(|| Error::invalid(format!("{text:?} is not {expected}")))
    }
}

fn shortest_decimal(text: &str) -> Option<String> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let mut digits = whole.bytes().chain(fraction.bytes()).peekable();
    if digits.peek().is_none() || !digits.all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let sign = if text.starts_with('-') { "-" } else { "" };
    Some(match (whole.trim_start_matches('0'), fraction.trim_end_matches('0')) {
        ("", "") => "0".to_owned(),
        (whole, "") => format!("{sign}{whole}"),
        (whole, fraction) => format!("{sign}{whole:0>1}.{fraction}"),
    })
}

/// The value of a parameter. It displays in one canonical spelling.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", content = "value", rename_all = "lowercase")]
pub enum Value {
    /// Text.
    Text(String),
    /// An integer.
    Integer(i64),
    /// A decimal in its shortest spelling, as [`ValueType::parse`] gives it.
    Decimal(String),
    /// A boolean.
    Boolean(bool),
    /// A date.
    Date(NaiveDate),
    /// A timestamp in no time zone.
    Timestamp(NaiveDateTime),
}

impl Value {
    /// Its type.
    pub fn value_type(&self) -> ValueType {
        match self {
            Self::Text(_) => ValueType::Text,
            Self::Integer(_) => ValueType::Integer,
            Self::Decimal(_) => ValueType::Decimal,
            Self::Boolean(_) => ValueType::Boolean,
            Self::Date(_) => ValueType::Date,
            Self::Timestamp(_) => ValueType::Timestamp,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) | Self::Decimal(text) => f.write_str(text),
            Self::Integer(number) => write!(f, "{number}"),
            Self::Boolean(truth) => write!(f, "{truth}"),
            Self::Date(date) => write!(f, "{date}"),
            Self::Timestamp(at) => write!(f, "{}T{}", at.date(), at.time()),
        }
    }
}

macro_rules! value_from {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(String => Text, &str => Text, i64 => Integer, i32 => Integer, bool => Boolean);
value_from!(NaiveDate => Date, NaiveDateTime => Timestamp);

/// What a parameter is to its instance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Another value is another instance.
    Identifying,
    /// It may differ between attempts.
    Setting,
    /// A setting that is never stored, logged or shown.
    Secret,
}

/// A named value.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Its value.
    #[serde(flatten)]
    pub value: Value,
    /// Its role.
    pub role: Role,
}

impl Parameter {
    /// A parameter that tells instances apart.
    pub fn identifying(name: impl Into<String>, value: impl Into<Value>) -> Self {
        Self { name: name.into(), value: value.into(), role: Role::Identifying }
    }

    /// Its value without the password, if it is a URL that has one.
    fn without_password(&self) -> Option<String> {
        let Value::Text(text) = &self.value else { return None };
        let (scheme, rest) = text.split_once("://")?;
        // A malformed URL may have a bare @ or ? in its password, but a path may have an @ too.
        let at = rest.match_indices('@').map(|(at, _)| at).rfind(|at| !rest[..*at].contains('/'));
        let (login, rest) = rest.split_at(at.unwrap_or(0));
        let user = login.split(':').next().unwrap_or_default();
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        let is_secret =
            |pair: &str| pair.split('=').next().is_some_and(|it| it.ends_with("password"));
        let kept: Vec<_> = query.split('&').filter(|pair| !is_secret(pair)).collect();
        let (had_one, kept) = (user != login || query.split('&').any(is_secret), kept.join("&"));
        let mark = if kept.is_empty() { "" } else { "?" };
        had_one.then(|| format!("{scheme}://{user}{address}{mark}{kept}"))
    }

    /// What may be stored and shown of it.
    fn public(&self) -> Option<Self> {
        let value = self.without_password().map_or_else(|| self.value.clone(), Value::Text);
        (self.role != Role::Secret).then(|| Self { value, ..self.clone() })
    }
}

impl fmt::Debug for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.public() {
            None => write!(f, "{}={HIDDEN}", self.name),
            Some(public) => write!(f, "{}={}", self.name, public.value),
        }
    }
}

/// The parameters of a launch, in order of name. Secrets are left out when they are serialized.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Parameter>", into = "Vec<Parameter>")]
pub struct Parameters(BTreeMap<String, Parameter>);

impl Parameters {
    /// The value of one parameter.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).map(|parameter| &parameter.value)
    }

    /// All of them, secrets included.
    pub fn iter(&self) -> impl Iterator<Item = &Parameter> {
        self.0.values()
    }

    /// Those that tell instances apart. The password in a URL does not.
    #[must_use]
    pub fn identifying(&self) -> Self {
        self.iter()
            .filter(|parameter| parameter.role == Role::Identifying)
            .filter_map(Parameter::public)
            .collect()
    }

    /// Whether any holds something that must not be stored or shown.
    pub fn has_secrets(&self) -> bool {
        self.iter().any(|own| own.role == Role::Secret || own.without_password().is_some())
    }

    /// What may be stored and shown: no secret, and no URL's password.
    #[must_use]
    pub fn public(&self) -> Self {
        self.iter().filter_map(Parameter::public).collect()
    }

    /// Hides every secret's value in a text that is about to be stored or shown.
    pub fn redact(&self, text: &str) -> String {
        let hidden = |own: &Parameter| {
            let shown =
                if own.role == Role::Secret { HIDDEN.into() } else { own.without_password()? };
            Some((own.value.to_string(), shown)).filter(|(secret, _)| !secret.is_empty())
        };
        let mut secrets: Vec<_> = self.iter().filter_map(hidden).collect();
        // Longest first, or a secret that contains another would be hidden only in part.
        secrets.sort_by_key(|(secret, _)| std::cmp::Reverse(secret.len()));
        secrets.iter().fold(text.to_owned(), |text, (secret, shown)| {
            let escaped = secret.escape_debug().to_string();
            let text = text.replace(secret, shown).replace(&escaped, shown);
            // A message cuts a long value short, perhaps in the middle of a secret.
            let without_start = |piece: &str| {
                let Some(cut) = piece.strip_suffix(CUT) else { return piece.to_owned() };
                let starts = (1..=escaped.len()).rev().filter_map(|end| escaped.get(..end));
                starts
                    .filter_map(|start| cut.strip_suffix(start))
                    .next()
                    .map_or(piece.to_owned(), |rest| [rest, HIDDEN, CUT].concat())
            };
            text.split_inclusive(CUT).map(without_start).collect()
        })
    }
}

impl fmt::Display for Parameters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<_> = self.iter().map(|parameter| format!("{parameter:?}")).collect();
        f.write_str(&pairs.join(" "))
    }
}

impl FromIterator<Parameter> for Parameters {
    fn from_iter<I: IntoIterator<Item = Parameter>>(parameters: I) -> Self {
        Self(parameters.into_iter().map(|parameter| (parameter.name.clone(), parameter)).collect())
    }
}

impl From<Vec<Parameter>> for Parameters {
    fn from(parameters: Vec<Parameter>) -> Self {
        parameters.into_iter().collect()
    }
}

impl From<Parameters> for Vec<Parameter> {
    fn from(parameters: Parameters) -> Self {
        parameters.public().0.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_value_agree() {
        let shown = |kind: ValueType, text| kind.parse(text).unwrap().to_string();
        assert_eq!(shown(ValueType::Decimal, "+00.50"), "0.5");
        assert_eq!(shown(ValueType::Decimal, "-0.0"), "0");
        assert_eq!(
            shown(ValueType::Timestamp, "2031-01-01 10:00:00.1230"),
            "2031-01-01T10:00:00.123"
        );
        assert!(ValueType::Decimal.parse(".").is_err());
    }

    #[test]
    fn the_password_in_a_url_is_a_secret_in_any_parameter() {
        for (url, shown) in [
            (
                "postgres://ann:hush@db/shop?sslmode=require",
                "postgres://ann@db/shop?sslmode=require",
            ),
            ("postgres://ann:h@u?sh@db:5432/shop", "postgres://ann@db:5432/shop"),
            ("postgres://db/shop?password=hush&user=ann", "postgres://db/shop?user=ann"),
            ("https://files:8443/a@b.csv", "https://files:8443/a@b.csv"),
        ] {
            let parameters = Parameters::from(vec![Parameter::identifying("from", url)]);
            assert_eq!(parameters.get("from"), Some(&url.into()));
            assert_eq!(parameters.identifying().get("from"), Some(&shown.into()));
            assert_eq!(parameters.to_string(), format!("from={shown}"));
            assert_eq!(parameters.redact(&format!("at {url}.")), format!("at {shown}."));
            assert!(serde_json::to_string(&parameters).unwrap().contains(shown));
        }
    }

    #[test]
    fn a_secret_is_neither_serialized_nor_shown() {
        let secret = Parameter { name: "token".into(), value: "hu\"sh".into(), role: Role::Secret };
        let parameters = Parameters::from(vec![secret, Parameter::identifying("shop", 7)]);
        assert_eq!(
            serde_json::to_string(&parameters).unwrap(),
            r#"[{"name":"shop","type":"integer","value":7,"role":"identifying"}]"#
        );
        assert_eq!(parameters.to_string(), "shop=7 token=***");
        assert_eq!(parameters.redact(r#""key hu\"s"… is too long"#), r#""key ***"… is too long"#);
        assert_eq!(parameters.redact(r#"hu"sh and "hu\"sh""#), r#"*** and "***""#);
    }
}
