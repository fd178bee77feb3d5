//! The typed parameters of a launch.

mod secret;

use std::{collections::BTreeMap, fmt};

use chrono::{NaiveDate, NaiveDateTime};
use derive_more::{Display, From};
use serde::{Deserialize, Serialize};

pub use self::secret::{HIDDEN, HIDDEN_AMONG_STARS};
use crate::{Error, Result};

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
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, Display, From)]
#[serde(tag = "type", content = "value", rename_all = "lowercase")]
pub enum Value {
    /// Text.
    #[from(String, &str)]
    Text(String),
    /// An integer.
    #[from(i64, i32)]
    Integer(i64),
    /// A decimal in its shortest spelling, as [`ValueType::parse`] gives it.
    Decimal(String),
    /// A boolean.
    #[from]
    Boolean(bool),
    /// A date.
    #[from]
    Date(NaiveDate),
    /// A timestamp in no time zone.
    #[from]
    #[display("{}T{}", _0.date(), _0.time())]
    Timestamp(NaiveDateTime),
}

impl Value {
    /// The value's type.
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

/// The part that a parameter plays in its instance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// A different value makes a different instance.
    Identifying,
    /// The value may differ between attempts at one instance.
    Setting,
    /// A setting that is never stored, logged or shown.
    Secret,
}

/// A named value that is given to a launch.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    /// The parameter's name.
    pub name: String,
    /// The parameter's value.
    #[serde(flatten)]
    pub value: Value,
    /// Whether the parameter identifies the instance, is a setting, or is a secret.
    pub role: Role,
}

impl Parameter {
    /// A parameter that tells instances apart.
    pub fn identifying(name: impl Into<String>, value: impl Into<Value>) -> Self {
        Self { name: name.into(), value: value.into(), role: Role::Identifying }
    }

    /// The parameter without a URL's password, or `None` if it is a secret.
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
pub struct JobParameters {
    by_name: BTreeMap<String, Parameter>,
    /// Cached, since it is needed for every text that is stored, and a value may be long.
    has_secrets: bool,
}

impl JobParameters {
    /// The value of one parameter.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.by_name.get(name).map(|parameter| &parameter.value)
    }

    /// All parameters, secrets included.
    pub fn iter(&self) -> impl Iterator<Item = &Parameter> {
        self.by_name.values()
    }

    /// Whether any parameter is a secret, or a URL with a password.
    pub fn has_secrets(&self) -> bool {
        self.has_secrets
    }

    /// The parameters that identify an instance, without the passwords in their URLs.
    #[must_use]
    pub fn identifying(&self) -> Self {
        self.with_role(Role::Identifying).filter_map(Parameter::public).collect()
    }

    /// The parameters that may be stored and shown: no secrets, and no passwords in URLs.
    #[must_use]
    pub fn public(&self) -> Self {
        self.iter().filter_map(Parameter::public).collect()
    }

    /// The day that an instance is for: the first identifying date or timestamp, in order of name.
    pub fn business_date(&self) -> Option<NaiveDate> {
        self.with_role(Role::Identifying).find_map(|parameter| match parameter.value {
            Value::Date(date) => Some(date),
            Value::Timestamp(at) => Some(at.date()),
            _ => None,
        })
    }

    fn with_role(&self, role: Role) -> impl Iterator<Item = &Parameter> {
        self.iter().filter(move |parameter| parameter.role == role)
    }
}

impl fmt::Display for JobParameters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<_> = self.iter().map(|parameter| format!("{parameter:?}")).collect();
        f.write_str(&pairs.join(" "))
    }
}

impl FromIterator<Parameter> for JobParameters {
    fn from_iter<I: IntoIterator<Item = Parameter>>(parameters: I) -> Self {
        let named = parameters.into_iter().map(|parameter| (parameter.name.clone(), parameter));
        let by_name: BTreeMap<_, _> = named.collect();
        Self { has_secrets: by_name.values().any(Parameter::has_secret), by_name }
    }
}

impl From<Vec<Parameter>> for JobParameters {
    fn from(parameters: Vec<Parameter>) -> Self {
        parameters.into_iter().collect()
    }
}

impl From<JobParameters> for Vec<Parameter> {
    fn from(parameters: JobParameters) -> Self {
        parameters.public().by_name.into_values().collect()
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
}
