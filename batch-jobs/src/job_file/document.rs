//! From TOML to the model, leaving out each key that is at fault.

use batch_core::nearest;
use serde::Deserialize;
use serde_json::{Map, Value};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{
    diagnostics::{Place, suggest},
    model, schema,
};

/// Gives no model if the text is not TOML, because what follows a syntax error may mean anything.
pub(super) fn read(text: &str, root: &Place<'_>) -> Option<model::Job> {
    let (table, errors) = DeTable::parse_recoverable(text);
    let mut lines = std::collections::HashSet::new();
    for error in &errors {
        let at = error.span().map_or(0, |span| span.start).min(text.trim_end().len());
        if lines.insert(text.as_bytes()[..at].iter().rposition(|byte| *byte == b'\n')) {
            let advice = "a job file is TOML, in which text needs quotes and a key comes once";
            root.fault_at(at, error.message().to_owned(), advice.to_owned());
        }
    }
    if !errors.is_empty() {
        return None;
    }
    let whole = read_table(root, table.get_ref(), &schema::schema(), &|value| value);
    root.ok(deserialize(&whole).map_err(batch_core::Error::invalid))
}

fn deserialize(document: &Value) -> Result<model::Job, String> {
    model::Job::deserialize(document).map_err(|error| error.to_string())
}

/// Makes a document that holds only one value, at its key, so that serde can check that value alone.
type Isolate<'a> = &'a dyn Fn(Value) -> Value;

fn read_value(
    place: &Place<'_>,
    value: &Spanned<DeValue<'_>>,
    schema: &Value,
    isolate: Isolate<'_>,
) -> Option<Value> {
    let (as_table, as_list) = (alternative(schema, "object"), alternative(schema, "array"));
    let leaf = match (value.get_ref(), as_table, as_list) {
        (DeValue::Table(table), Some(schema), _) => {
            return Some(read_table(place, table, schema, isolate));
        }
        (DeValue::Array(items), _, Some(schema)) => {
            let mut kept = Vec::new();
            for item in items.iter() {
                let inner = place.at(kept.len());
                inner.locate(item.span().start);
                let isolate = |item: Value| isolate(vec![item].into());
                match read_value(&inner, item, &schema["items"], &isolate) {
                    Some(item) => kept.push(item),
                    None => place.discard(),
                }
            }
            return Some(kept.into());
        }
        (other, ..) => json(other),
    };
    // Serde would take a list for a table's values in order.
    let is_misshapen = leaf.is_array() && as_list.is_none();
    let error = deserialize(&isolate(leaf.clone())).err();
    let Some(cause) = error.or_else(|| is_misshapen.then(|| "it cannot be a list".to_owned()))
    else {
        return Some(leaf);
    };
    let key =
        place.path.iter().rfind(|key| key.parse::<usize>().is_err()).map_or("", String::as_str);
    let words: Vec<_> =
        schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let (message, suggestion) = match (leaf.as_str(), schema["type"].as_str()) {
        _ if key == "step" => {
            ("step must be a list of tables".to_owned(), "begin each with [[step]]".to_owned())
        }
        (_, Some("object")) => (format!("{key} must be a table"), format!("write {key} = {{ … }}")),
        (_, Some("array")) => (format!("{key} must be a list"), format!("write {key} = [ … ]")),
        (Some(word), _) if !words.is_empty() => {
            (format!("{key} cannot be {word:?}"), suggest(word, &words))
        }
        _ => (
            format!("{key}: {cause}"),
            schema["description"].as_str().unwrap_or("write it as a text").replace('\n', " "),
        ),
    };
    // A URL may hold a password.
    let url = leaf.as_str().filter(|text| text.contains("://") || text.contains("password="));
    let hidden = |message: String, url: &str| message.replace(&format!("{url:?}"), "its value");
    place.fault(url.into_iter().fold(message, hidden), suggestion);
    None
}

fn read_table(
    place: &Place<'_>,
    table: &DeTable<'_>,
    schema: &Value,
    isolate: Isolate<'_>,
) -> Value {
    let mut kept = Map::new();
    for (written, value) in table.iter() {
        let Some((key, schema)) = meant_key(place, written, table, schema) else { continue };
        let place = place.at(&key);
        place.locate(written.span().start);
        let isolate = |value| isolate(Map::from_iter([(key.clone(), value)]).into());
        match read_value(&place, value, schema, &isolate) {
            Some(value) => _ = kept.insert(key, value),
            None => place.discard(),
        }
    }
    kept.into()
}

/// The key that is meant, and the schema of its value. A misspelt key is taken for the right one,
/// so that its value is checked too and nothing is reported as missing.
fn meant_key<'s>(
    place: &Place<'_>,
    written: &Spanned<std::borrow::Cow<'_, str>>,
    table: &DeTable<'_>,
    schema: &'s Value,
) -> Option<(String, &'s Value)> {
    let Some(properties) = schema["properties"].as_object() else {
        return Some((written.get_ref().to_string(), &schema["additionalProperties"]));
    };
    let known: Vec<_> = properties.keys().map(String::as_str).collect();
    let is_free = |key: &&str| table.keys().all(|other| other.get_ref() != key);
    // The spellings of `load` and `export`.
    let flag = match &**written.get_ref() {
        "target" | "source" => "db".to_owned(),
        other => other.replace('-', "_"),
    };
    if let Some(schema) =
        properties.get(&flag).filter(|_| flag == *written.get_ref() || is_free(&&*flag))
    {
        return Some((flag, schema));
    }
    let has_flag = |table: &Value| table["properties"].get(&flag).is_some();
    let home =
        properties.iter().find(|(_, inner)| alternative(inner, "object").is_some_and(has_flag));
    let suggestion =
        home.map_or_else(|| suggest(&flag, &known), |(home, _)| format!("it belongs in {home}"));
    let message = format!("unknown key {:?}", written.get_ref());
    place.fault_at(written.span().start, message, suggestion);
    let meant = nearest(&flag, known).filter(is_free).filter(|_| home.is_none());
    if meant.is_none() {
        place.at(&flag).discard();
    }
    meant.map(|key| (key.to_owned(), &properties[key]))
}

/// The schema itself, or the first of its `anyOf` alternatives, that has the JSON type `kind`.
fn alternative<'s>(schema: &'s Value, kind: &str) -> Option<&'s Value> {
    let alternatives =
        || schema["anyOf"].as_array()?.iter().find_map(|form| alternative(form, kind));
    if schema["type"] == kind { Some(schema) } else { alternatives() }
}

/// Fractions and dates become their text, so that no digit passes through a float.
fn json(value: &DeValue<'_>) -> Value {
    match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
            .map_or_else(|_| number.to_string().into(), Value::from),
        DeValue::Float(number) => number.as_str().into(),
        DeValue::Boolean(truth) => (*truth).into(),
        DeValue::Datetime(at) => at.to_string().into(),
        DeValue::Array(items) => items.iter().map(|item| json(item.get_ref())).collect(),
        DeValue::Table(table) => table
            .iter()
            .map(|(key, value)| (key.get_ref().to_string(), json(value.get_ref())))
            .collect(),
    }
}
