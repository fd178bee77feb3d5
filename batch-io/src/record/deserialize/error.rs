//! Why a record could not be read as a user's type.

use std::fmt;

use serde::de::{self, Expected, Unexpected};

pub(super) type Decoded<T> = Result<T, DecodeError>;

#[derive(Debug, thiserror::Error)]
pub(super) enum DecodeError {
    /// The value of this column was refused. The reason names the column.
    #[error("{reason}")]
    Value { column: usize, reason: String },
    /// A number or date can be read in two ways. The reason names the column.
    #[error("{0}")]
    Ambiguous(String),
    /// A value was refused, and serde does not say in which field.
    #[error("{reason}")]
    Refused { value: Box<Refused>, reason: Box<str> },
    #[error("{0}")]
    Other(String),
    #[error("it lacks the field {0:?}")]
    Lacks(&'static str),
    #[error("it has a field {0:?} too many")]
    Surplus(String),
}

/// The value that a [`DecodeError::Refused`] is about.
#[derive(Debug)]
pub(super) enum Refused {
    Null,
    Boolean(bool),
    Number(f64),
    Text(String),
    Nested,
}

impl DecodeError {
    fn refused(what: &str, found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let reason = format!("invalid {what}: {found}, expected {expected}");
        let value = match found {
            Unexpected::Unit => Refused::Null,
            Unexpected::Bool(truth) => Refused::Boolean(truth),
            Unexpected::Signed(number) => Refused::Number(number as f64),
            Unexpected::Unsigned(number) => Refused::Number(number as f64),
            Unexpected::Float(number) => Refused::Number(number),
            Unexpected::Str(text) => Refused::Text(text.to_owned()),
            Unexpected::Seq | Unexpected::Map => Refused::Nested,
            _ => return Self::Other(reason),
        };
        Self::Refused { value: Box::new(value), reason: reason.into() }
    }
}

impl de::Error for DecodeError {
    fn custom<M: fmt::Display>(message: M) -> Self {
        Self::Other(message.to_string())
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::refused("type", found, expected)
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::refused("value", found, expected)
    }

    fn missing_field(name: &'static str) -> Self {
        Self::Lacks(name)
    }

    fn unknown_field(name: &str, _: &'static [&'static str]) -> Self {
        Self::Surplus(name.to_owned())
    }
}
