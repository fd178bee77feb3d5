//! The parameters and published values that expressions and SQL can name.

use std::collections::BTreeMap;

use batch_core::{
    Context, Error, Result, Role, Value, ValueType, ledger::Options, schema::ColumnType,
};

use crate::{Cell, fit, schema::names::suggestion, value::parse_number};

/// What `:name` and `step.name` stand for: in a run their values, and before one their types.
#[derive(Clone, Default)]
pub struct Values {
    known: BTreeMap<String, NamedValue>,
    /// Whether a step that has yet to run may publish any other name.
    is_partial: bool,
    /// The steps that will publish names that cannot be told beforehand.
    open_steps: Vec<String>,
}

#[derive(Clone, Default)]
pub(crate) struct NamedValue {
    /// Text that a step published may spell a value of any type, so it has none.
    pub(crate) kind: Option<ValueType>,
    pub(crate) cell: Option<Cell<'static>>,
    /// Whether the value is a secret parameter.
    is_secret: bool,
    /// Whether the value is a secret, or contains a secret or a password.
    pub(super) is_sensitive: bool,
}

impl Values {
    /// The parameters and published values of a run.
    pub fn of(cx: &Context) -> Self {
        let holds_secret = |cell: &Cell<'_>| {
            let text = cx.parameters.has_secrets().then(|| cell.to_string());
            text.is_some_and(|text| cx.parameters.redact(&text) != text)
        };
        let parameters = cx.parameters.iter().map(|parameter| {
            let (kind, cell) = (Some(parameter.value.value_type()), cell_of(&parameter.value));
            let is_secret = parameter.role == Role::Secret;
            let is_sensitive = is_secret || parameter.without_password().is_some();
            (parameter.name.clone(), NamedValue { kind, cell: Some(cell), is_secret, is_sensitive })
        });
        let published = cx.values.iter().map(|(name, value)| {
            let (kind, cell) = published(value);
            // Only text counts: a number that happens to have a secret's digits is no secret.
            let is_sensitive = kind.is_none() && holds_secret(&cell);
            (name.to_owned(), NamedValue { kind, cell: Some(cell), is_secret: false, is_sensitive })
        });
        Self { known: published.chain(parameters).collect(), ..Self::default() }
    }

    /// The values of a launch whose earlier steps may not have run yet.
    pub(crate) fn so_far(cx: &Context) -> Self {
        Self { is_partial: true, ..Self::of(cx) }
    }

    /// Declares a parameter, or a `step.name`, that will have a value when the job runs.
    pub fn declare(&mut self, name: impl Into<String>, kind: Option<ValueType>) {
        self.known.insert(name.into(), NamedValue { kind, ..NamedValue::default() });
    }

    /// Declares a secret parameter that will have a value when the job runs.
    pub fn declare_secret(&mut self, name: impl Into<String>, kind: ValueType) {
        let known =
            NamedValue { kind: Some(kind), cell: None, is_secret: true, is_sensitive: true };
        self.known.insert(name.into(), known);
    }

    /// Whether any secret has a value that a message could quote. Before a run, none has.
    pub(super) fn has_secrets(&self) -> bool {
        self.known.values().any(|known| known.is_sensitive && known.cell.is_some())
    }

    /// Declares a step that will publish values whose names are not known before it runs.
    pub fn declare_any(&mut self, step: impl Into<String>) {
        self.open_steps.push(step.into());
    }

    /// Fails, with a suggestion, unless `name` will have a value.
    pub fn check(&self, name: &str) -> Result<()> {
        self.get(name).map(drop)
    }

    pub(crate) fn get(&self, name: &str) -> Result<NamedValue> {
        let is_published = name.contains('.');
        let is_open = |(step, _): (&str, _)| {
            self.is_partial || self.open_steps.iter().any(|open| open == step)
        };
        let later = || name.rsplit_once('.').is_some_and(is_open).then(NamedValue::default);
        self.known.get(name).cloned().or_else(later).ok_or_else(|| {
            let names = self.known.keys().map(String::as_str);
            let alike: Vec<_> = names.filter(|known| known.contains('.') == is_published).collect();
            let step = |name: &str| name.rsplit_once('.').map(|(step, _)| step.to_owned());
            let siblings: Vec<_> =
                alike.iter().copied().filter(|known| step(known) == step(name)).collect();
            let hint = match suggestion(name, &alike) {
                Some(suggestion) => suggestion,
                None if !siblings.is_empty() => format!("there are {}", siblings.join(", ")),
                None if is_published => "name a step that has run by then".to_owned(),
                None => "declare it among the job's parameters".to_owned(),
            };
            let message = if is_published {
                format!("no step has given a value {name:?}")
            } else {
                format!("there is no parameter {name:?}")
            };
            Error::invalid(message).with_hint(hint)
        })
    }

    /// The value of `name` in a run.
    pub(crate) fn cell(&self, name: &str) -> Result<Cell<'static>> {
        Ok(self.get(name)?.cell.unwrap_or(Cell::Null))
    }

    /// These values as pinned options, so that a restart with others is refused. Secrets are left out.
    pub(crate) fn pinned<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Options {
        let option = |name: &String| {
            let known = self.known.get(name).filter(|known| !known.is_secret)?;
            Some((format!(":{name}"), known.cell.as_ref()?.to_string()))
        };
        names.into_iter().filter_map(option).collect()
    }
}

/// The column type that holds a parameter of this type.
pub(super) fn column_type(kind: ValueType) -> ColumnType {
    match kind {
        ValueType::Text => ColumnType::TEXT,
        ValueType::Integer => ColumnType::INTEGER,
        ValueType::Decimal => ColumnType::DECIMAL,
        ValueType::Boolean => ColumnType::Boolean,
        ValueType::Date => ColumnType::Date,
        ValueType::Timestamp => ColumnType::TIMESTAMP,
    }
}

fn cell_of(value: &Value) -> Cell<'static> {
    // What no cell holds, such as nanoseconds, stays text, and is refused where it is used.
    let text = Cell::Text(value.to_string().into());
    fit(column_type(value.value_type()), text.clone()).unwrap_or(text)
}

fn published(value: &serde_json::Value) -> (Option<ValueType>, Cell<'static>) {
    use serde_json::Value as Json;
    match value {
        Json::Null => (None, Cell::Null),
        Json::Bool(truth) => (Some(ValueType::Boolean), Cell::Boolean(*truth)),
        Json::Number(number) => {
            let kind = if number.is_i64() { ValueType::Integer } else { ValueType::Decimal };
            (Some(kind), parse_number(&number.to_string()).unwrap_or(Cell::Null))
        }
        Json::String(text) => (None, Cell::Text(text.clone().into())),
        Json::Array(_) | Json::Object(_) => (None, Cell::Text(value.to_string().into())),
    }
}
