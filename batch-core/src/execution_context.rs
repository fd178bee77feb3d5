//! Named values that outlive a process.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Error, Result};

/// A map from names to values that is stored as one JSON object: a checkpoint, or what steps publish.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ExecutionContext(BTreeMap<String, Value>);

impl ExecutionContext {
    /// Sets a value. Fails if JSON cannot hold it.
    pub fn put(&mut self, name: impl Into<String>, value: impl Serialize) -> Result<()> {
        let name = name.into();
        let value = serde_json::to_value(value)
            .map_err(|error| Error::failed(format!("cannot store {name:?}: {error}")))?;
        self.0.insert(name, value);
        Ok(())
    }

    /// Reads a value. Fails if it is there but is not a `T`.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.0
            .get(name)
            .map(T::deserialize)
            .transpose()
            .map_err(|error| Error::failed(format!("cannot read the stored {name:?}: {error}")))
    }

    /// Reads a value that must be there.
    pub fn require<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.get(name)?.ok_or_else(|| Error::failed(format!("no value {name:?} has been stored")))
    }

    /// Adds all of `newer`'s values, replacing those with the same names.
    pub fn merge(&mut self, newer: Self) {
        self.0.extend(newer.0);
    }

    /// The values, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Whether the map has no values.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns a copy in which `name` has rewritten every name, and `leaf` every scalar value.
    #[must_use]
    pub fn edited(&self, name: &dyn Fn(&str) -> String, leaf: &dyn Fn(&Value) -> Value) -> Self {
        Self(self.iter().map(|(key, value)| (name(key), edited(value, name, leaf))).collect())
    }
}

fn edited(value: &Value, name: &dyn Fn(&str) -> String, leaf: &dyn Fn(&Value) -> Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| edited(item, name, leaf)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (name(key), edited(field, name, leaf))).collect()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => leaf(value),
    }
}
