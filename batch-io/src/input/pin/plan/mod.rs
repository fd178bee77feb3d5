//! Decides an input's schema from its headers, the options, the target's columns and its values.

mod field;
mod naming;
mod profile;

use batch_core::{
    Error, Result, Setting,
    connector::{Requirements, Use},
    schema::ColumnType,
};
use field::{PlannedField, has_numbers, has_spellings};
use naming::{as_last_time, distinct_names, positions};
pub(crate) use profile::FieldProfile;

use super::{read_plan::PartPlan, workers};
use crate::{
    ReadOptions,
    format::{DiscoveryDepth, Header, InputFile, Layout, MAX_FIELDS, Native, UnknownField},
    schema::{ColumnStats, DecimalMark, Expected, Locale, Need, Reading, Schema, Spelling, names},
    value::quoted,
};

/// What is known of an input's fields before its records are read.
pub(super) struct FieldPlanner {
    fields: Vec<PlannedField>,
    key: Vec<usize>,
    /// Whether the key is only the source's primary key, which nobody asked for.
    pub(super) is_key_implied: bool,
    nulls: Vec<String>,
    pub(super) declared: Spelling,
    pub(super) parts: Vec<PartPlan>,
    notes: Vec<String>,
}

impl FieldPlanner {
    pub(super) fn new(
        files: &[InputFile],
        options: &ReadOptions,
        requirements: &Requirements,
        precedent: Option<&Schema>,
        depth: DiscoveryDepth,
    ) -> Result<Self> {
        let declared = options.spelling.declared()?;
        let detect = |file: &InputFile| {
            Layout::detect(file, options.request(requirements), depth)
                .map_err(|error| error.at(&file.path))
        };
        let shares = files.chunks(files.len().div_ceil(workers::count(files)).max(1));
        let tasks = shares.map(|share| || share.iter().map(detect).collect::<Result<Vec<_>>>());
        let layouts = workers::side_by_side(tasks).into_iter().collect::<Result<Vec<_>>>()?;
        let layouts: Vec<_> = layouts.into_iter().flatten().collect();
        let first =
            layouts.first().ok_or_else(|| Error::invalid("an input needs at least one file"))?;
        if first.names.len() > MAX_FIELDS {
            let message = format!("it has more than {MAX_FIELDS} fields");
            return Err(Error::failed(message).at(&files[0].path));
        }
        let own_names = distinct_names(&first.names, requirements);
        let distinct = as_last_time(&own_names, &requirements.columns)?;
        let plan_field = |(at, column): (usize, Option<usize>)| {
            let (name, kind) = (&distinct[at], first.kinds.get(at).copied());
            let earlier = precedent.and_then(|it| it.readings.iter().find(|it| it.name == *name));
            PlannedField {
                name: name.clone(),
                own_name: own_names[at].clone(),
                header: first.names[at].clone(),
                // Text is read as its column's type, in whatever spelling the options give.
                given: kind.filter(|kind| *kind != ColumnType::TEXT || column.is_none()),
                is_declared: false,
                native: Native { values: kind.is_some_and(has_spellings), ..Native::default() },
                column: column.map(|column| requirements.columns[column].clone()),
                used: Use::of(&requirements.uses, |used| names::same(used, name)),
                precedent: earlier.map(|reading| reading.spelling.clone()),
            }
        };
        let columns = names::pair(&distinct, &requirements.columns)?;
        let mut fields: Vec<_> = columns.into_iter().enumerate().map(plan_field).collect();
        let may_lack_header = options.file.header == Header::Detect
            && first.format().registration().has_header_row
            && first.kinds.is_empty()
            && fields.len() == requirements.columns.len()
            && fields.iter().all(|field| field.column.is_none());
        let find = |what, name: &String| {
            let found = names::find(what, name, &distinct);
            found.or_else(|_| names::find(what, name, &own_names)).map_err(|error| {
                // The field may be on another sheet, or hidden by what was detected.
                let no_header =
                    format!("if those are a record's values, give {}", Setting::NoHeader);
                let hints = error.hint().into_iter().chain(first.notes.iter().map(String::as_str));
                let hints = hints.chain(may_lack_header.then_some(no_header.as_str()));
                let hint = hints.collect::<Vec<_>>().join("; ");
                error.with_hint(hint).with_source(UnknownField).at(&files[0].path)
            })
        };
        let mut notes = first.notes.clone();
        for (name, kind) in &options.types {
            match find("a type", name) {
                // A document's rejects have only the fields in which they have values.
                Err(_)
                    if precedent.is_some()
                        && first.origin.is_some()
                        && first.format().registration().has_names_in_records => {}
                Err(_) if name.starts_with(names::UP) && first.origin.is_some() => {
                    notes.push(format!("no record has {}", quoted(name)));
                }
                found => {
                    let field = &mut fields[found?];
                    (field.given, field.is_declared) = (Some((*kind).into()), true);
                }
            }
        }
        let asked = if options.key.is_empty() { &requirements.key } else { &options.key };
        let is_key_implied =
            asked.is_empty() || (requirements.key.is_empty() && *asked == first.unique_key);
        let key = if is_key_implied { &first.unique_key } else { asked };
        let key = key.iter().map(|name| find("the key", name)).collect::<Result<_>>()?;
        let parts = layouts.into_iter().zip(files).map(|(layout, file)| {
            let positions = positions(&own_names, &layout, requirements)
                .map_err(|error| error.at(&file.path))?;
            Ok(PartPlan { layout: layout.into(), positions, bytes: 0 })
        });
        let parts: Vec<_> = parts.collect::<Result<_>>()?;
        for (at, field) in fields.iter_mut().enumerate() {
            let natives =
                parts.iter().filter_map(|part| part.layout.natives.get(part.positions[at]));
            natives.for_each(|native| field.native.absorb(*native));
        }
        let nulls = options.spelling.null.clone();
        Ok(Self { fields, key, is_key_implied, nulls, declared, parts, notes })
    }

    /// For each field whose type or spelling depends on its values, what is known of those.
    pub(super) fn observed(&self) -> Vec<Option<Expected>> {
        let needs_stats = |field: &PlannedField| match field.known_kind() {
            _ if field.may_widen() => true,
            None => field.native.kind().is_none() || field.native.values || field.header.is_empty(),
            Some(_) if self.is_exact() => false,
            Some(kind) => has_spellings(kind),
        };
        let expected = |field: &PlannedField| match field.known_kind() {
            Some(kind) if has_numbers(kind) && !field.has_inferred_column() => Expected::Numbers,
            _ if field.native.has_only_values() => Expected::NoText,
            _ => Expected::Nothing,
        };
        self.fields.iter().map(|field| needs_stats(field).then(|| expected(field))).collect()
    }

    fn is_exact(&self) -> bool {
        !self.parts[0].layout.kinds.is_empty()
    }

    /// The schema that follows from each field's statistics, and the notes for the operator.
    pub(super) fn settle(&self, field_stats: &[ColumnStats]) -> (Schema, Vec<String>) {
        let may_have_commas =
            self.parts.iter().any(|part| part.layout.syntax.may_have_decimal_commas());
        let locale = if may_have_commas { Locale::Unknown } else { Locale::Points };
        let is_binary =
            self.parts.iter().all(|part| part.layout.format().registration().has_binary_numbers);
        let mut notes = self.notes.clone();
        let mut readings = Vec::new();
        for (at, (field, stats)) in self.fields.iter().zip(field_stats).enumerate() {
            let is_key = self.key.contains(&at) && !self.is_key_implied;
            let (column, has_only_values) = (field.column.as_ref(), field.native.has_only_values());
            let earlier = field.precedent.as_ref().filter(|_| self.declared == Spelling::default());
            let locale = if has_only_values { Locale::Points } else { locale };
            let mut spelling = stats.spelling(earlier.unwrap_or(&self.declared), locale);
            spelling.marks.take_if(|marks| has_only_values && marks.decimal == DecimalMark::Comma);
            spelling.is_binary = is_binary && has_only_values;
            let widened = field.widened(stats, &spelling, is_key);
            let kind = widened.unwrap_or_else(|| field.kind(stats, &spelling, is_key, &mut notes));
            // A format's own number `1e5` is no code.
            spelling.refuses_codes =
                field.has_inferred_column() && kind != ColumnType::TEXT && !has_only_values;
            let PlannedField { name, own_name, header, .. } = field;
            if name != own_name {
                let own = quoted(own_name);
                notes.push(format!("field {own} goes to column {name}, as it did last time"));
            } else if name != header && !(header.is_empty() && stats.is_empty()) {
                notes.push(format!("field {} ({}) is called {name}", at + 1, quoted(header)));
            }
            let need = match column {
                _ if is_key && !self.is_exact() => Need::Key,
                column if is_key || column.is_some_and(|column| !column.nullable) => Need::Value,
                _ => Need::Nothing,
            };
            let mut reading = Reading {
                of_values: None,
                name: name.clone(),
                kind,
                is_checked: is_key
                    || field.used.is_some()
                    || spelling.zone.is_some()
                    || column.is_some()
                    || (field.given.is_some()
                        && field.given != self.parts[0].layout.kinds.get(at).copied()),
                spelling,
                column: column.map(|column| column.kind).filter(|column| {
                    widened.is_none() && ![kind, ColumnType::Any].contains(column)
                }),
                need,
                fold: column.map(|column| column.fold).unwrap_or_default(),
            };
            if field.native.values && field.native.text {
                let of_text = reading.spelling.clone();
                let spelling = Spelling { marks: None, is_binary, refuses_codes: false, ..of_text };
                reading.of_values = Some(Box::new(Reading { spelling, ..reading.clone() }));
            }
            readings.push(reading);
        }
        let schema = Schema { readings, key: self.key.clone(), nulls: self.nulls.clone() };
        notes.extend(spelling_notes(&schema, &self.declared));
        (schema, notes)
    }

    /// Drops the fields with neither a name nor a value: a separator at the end of each line makes one.
    pub(super) fn drop_void(
        &self,
        field_stats: &[ColumnStats],
        schema: &mut Schema,
        parts: &mut [PartPlan],
    ) {
        for (at, field) in self.fields.iter().enumerate().rev() {
            let is_void = field.header.is_empty()
                && field.known_kind().is_none()
                && field_stats[at].is_empty();
            if is_void && !schema.key.contains(&at) && schema.readings.len() > 1 {
                schema.readings.remove(at);
                schema.key.iter_mut().filter(|field| **field > at).for_each(|field| *field -= 1);
                parts.iter_mut().for_each(|part| _ = part.positions.remove(at));
            }
        }
    }
}

fn spelling_notes(schema: &Schema, declared: &Spelling) -> Vec<String> {
    let mut found: Vec<(&str, Vec<&str>)> = Vec::new();
    for reading in schema.readings.iter().filter(|reading| has_spellings(reading.kind)) {
        for what in reading.spelling.detected(reading.kind, declared) {
            match found.iter_mut().find(|(known, _)| *known == what) {
                Some((_, fields)) => fields.push(&reading.name),
                None => found.push((what, vec![&reading.name])),
            }
        }
    }
    found.iter().map(|(what, fields)| format!("{what} in {}", names::listed(fields))).collect()
}
