//! Declared parameters, and the values that a launch gives them.

use batch_core::{
    BatchStatus, Error, JobInstance, JobParameters, Parameter, Result, Role, Value, ValueType,
    nearest,
};
use chrono::{NaiveDate, NaiveDateTime};

use crate::{BuildFault, BuildFaultKind};

/// A Rust type that a parameter can have.
pub trait ParameterType {
    /// The type under which such a parameter is stored.
    const TYPE: ValueType;
}

macro_rules! parameter_types {
    ($($rust:ty => $stored:ident),*) => {$(
        impl ParameterType for $rust {
            const TYPE: ValueType = ValueType::$stored;
        }
    )*};
}

parameter_types!(String => Text, i64 => Integer, bool => Boolean);
parameter_types!(NaiveDate => Date, NaiveDateTime => Timestamp);

/// A parameter that a job takes.
#[derive(Clone)]
#[must_use]
#[non_exhaustive]
pub struct Declared {
    /// The parameter's name.
    pub name: String,
    /// The parameter's type.
    pub kind: ValueType,
    /// Whether the parameter identifies an instance, is a setting, or is a secret.
    pub role: Role,
    /// The value to use when none is given.
    pub default: Option<Value>,
    /// The environment variable that comes before the default.
    pub variable: Option<String>,
    /// Whether the parameter may have no value at all.
    pub optional: bool,
}

impl Declared {
    /// A required, identifying parameter.
    pub fn new(name: impl Into<String>, kind: ValueType) -> Self {
        let (name, role) = (name.into(), Role::Identifying);
        Self { name, kind, role, default: None, variable: None, optional: false }
    }

    /// Makes the parameter a setting or a secret, in place of an identifying one.
    pub fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// Gives the parameter a default, as a value of its type or as text.
    pub fn default(self, value: impl Into<Value>) -> Self {
        Self { default: Some(value.into()), ..self }
    }

    /// Lets a launch leave the parameter out.
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    fn typed(&self, value: &Value) -> Result<Value> {
        let typed = self.kind.parse(&value.to_string()).map_err(|error| match self.role {
            Role::Secret => Error::invalid("its value is not of its type"),
            Role::Identifying | Role::Setting => error,
        });
        typed.map_err(|error| error.at(format_args!("parameter {}", self.name)))
    }

    /// The value that it gets from a launch, the environment or its default.
    pub(crate) fn value(&self, given: &[(String, Value)]) -> Result<Option<Value>> {
        let mut named = given.iter().filter(|(name, _)| *name == self.name);
        let value = named.next().map(|(_, value)| value.clone());
        if named.next().is_some() {
            return Err(Error::invalid(format!("parameter {} is given twice", self.name)));
        }
        let variable = || std::env::var(self.variable.as_ref()?).ok().map(Value::Text);
        let value = value.or_else(variable).or_else(|| self.default.clone());
        value.map(|value| self.typed(&value)).transpose()
    }
}

pub(crate) fn faults(declared: &[Declared]) -> Vec<BuildFault> {
    let mut faults = Vec::new();
    for (index, parameter) in declared.iter().enumerate() {
        let name = &parameter.name;
        let fault =
            |message| BuildFault::of_job(message).about(BuildFaultKind::Parameter(name.clone()));
        if declared[..index].iter().any(|earlier| earlier.name == *name) {
            faults.push(fault(format!("parameter {name} is declared twice")));
        }
        if name == "work" || name.starts_with("env.") {
            faults.push(fault(format!("parameter {name} would hide the built-in ${{{name}}}")));
        }
        let default = parameter.default.as_ref().and_then(|value| parameter.typed(value).err());
        faults.extend(default.map(|error| fault(format!("the default of {error}"))));
    }
    faults
}

pub(crate) fn resolve(declared: &[Declared], given: &[(String, Value)]) -> Result<JobParameters> {
    let names = || declared.iter().map(|parameter| parameter.name.as_str());
    if let Some((name, _)) = given.iter().find(|(name, _)| names().all(|known| known != name)) {
        let hint = match nearest(name, names()) {
            Some(near) => format!("did you mean {near}?"),
            None if declared.is_empty() => "it takes none".to_owned(),
            None => format!("it takes {}", names().collect::<Vec<_>>().join(", ")),
        };
        return Err(Error::invalid(format!("the job has no parameter {name}")).with_hint(hint));
    }
    let mut parameters = Vec::new();
    for parameter @ Declared { name, role, .. } in declared {
        match parameter.value(given)? {
            Some(value) => parameters.push(Parameter { name: name.clone(), value, role: *role }),
            None if parameter.optional => {}
            None => {
                let or = parameter.variable.iter().map(|variable| format!(", or set {variable}"));
                return Err(Error::invalid(format!("parameter {name} has no value"))
                    .with_hint(format!("give it as {name}=VALUE{}", or.collect::<String>())));
            }
        }
    }
    Ok(parameters.into())
}

/// The secrets that have a value.
pub(crate) fn secrets(declared: &[Declared], given: &[(String, Value)]) -> Result<Vec<Parameter>> {
    let secrets = declared.iter().filter(|parameter| parameter.role == Role::Secret);
    let secrets: Vec<_> = secrets.map(|secret| secret.clone().optional()).collect();
    let mut given = given.to_vec();
    given.retain(|(name, _)| secrets.iter().any(|secret| secret.name == *name));
    Ok(resolve(&secrets, &given)?.iter().cloned().collect())
}

/// The counter's value for the next launch: that of the earliest unfinished instance, or else one
/// more than the greatest, and at least `first`. `series` is newest first.
pub(crate) fn increment(
    counter: &Declared,
    first: Option<Value>,
    series: &[JobInstance],
) -> Result<Value> {
    let order = |value: &Value| match value {
        Value::Date(date) => (0, Some(*date)),
        Value::Integer(number) => (*number, None),
        _ => (i64::MIN, None),
    };
    let mut seen = std::collections::HashSet::new();
    let latest = series.iter().filter(|instance| seen.insert(&instance.key));
    let (closed, unfinished): (Vec<_>, Vec<_>) = latest
        .filter_map(|instance| Some((instance.status, instance.parameters.get(&counter.name)?)))
        .partition(|(status, _)| matches!(status, BatchStatus::Completed | BatchStatus::Abandoned));
    let following = closed.into_iter().filter_map(|(_, value)| match value {
        Value::Integer(number) => Some(Value::Integer(number.saturating_add(1))),
        Value::Date(date) => date.succ_opt().map(Value::Date),
        _ => None,
    });
    (unfinished.into_iter().map(|(_, value)| value.clone()).min_by_key(order))
        .or_else(|| following.chain(first).max_by_key(order))
        .or_else(|| (counter.kind == ValueType::Integer).then_some(Value::Integer(1)))
        .ok_or_else(|| {
            Error::invalid(format!("there is no earlier {} to count from", counter.name))
                .with_hint(format!("give the first as {}=2031-01-31", counter.name))
        })
}
