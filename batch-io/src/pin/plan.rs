//! From headers, options, the target's wishes and surveys to a schema.

use std::collections::HashSet;

use batch_core::{Column, ColumnType, Error, Result, Use, Wants};

use super::{
    detail::PartDetail,
    schema::{Need, Reading, Schema},
    spelling::{DecimalMark, Spelling},
    survey::{Locale, Survey},
};
use crate::{
    ReadOptions,
    format::{Layout, Look, MAX_FIELDS, Native},
    names,
    source::Piece,
    value::quoted,
};

/// What is known of an input's fields before its records are read.
pub(super) struct Plan {
    fields: Vec<PlannedField>,
    key: Vec<usize>,
    /// Whether the key is only the source's primary key, which nobody asked for.
    is_key_implied: bool,
    nulls: Vec<String>,
    pub(super) declared: Spelling,
    pub(super) parts: Vec<PartDetail>,
    notes: Vec<String>,
}

struct PlannedField {
    name: String,
    /// Its name in the file, which may be empty or another field's too.
    header: String,
    given: Option<ColumnType>,
    column: Option<Column>,
    native: Native,
    used: Option<Use>,
    /// How an earlier pin found it spelt.
    precedent: Option<Spelling>,
}

impl Plan {
    pub(super) fn new(
        pieces: &[Piece],
        options: &ReadOptions,
        wants: &Wants,
        precedent: Option<&Schema>,
        look: Look,
    ) -> Result<Self> {
        let declared = Spelling::declared(options)?;
        let detect = |piece: &Piece| {
            Layout::detect(piece, options, wants, look).map_err(|error| error.at(&piece.path))
        };
        let layouts = pieces.iter().map(detect).collect::<Result<Vec<_>>>()?;
        let first =
            layouts.first().ok_or_else(|| Error::invalid("an input needs at least one file"))?;
        if first.names.len() > MAX_FIELDS {
            return Err(
                Error::failed(format!("it has more than {MAX_FIELDS} fields")).at(&pieces[0].path)
            );
        }
        let distinct = distinct_names(&first.names, wants);
        let names: Vec<_> = distinct.iter().map(String::as_str).collect();
        let columns: Vec<_> = wants.columns.iter().map(|column| column.name.as_str()).collect();
        let mut fields: Vec<_> = (names::pair(&names, &columns)?.into_iter().enumerate())
            .map(|(at, column)| PlannedField {
                name: distinct[at].clone(),
                header: first.names[at].clone(),
                // Text is read as its column's type, in whatever spelling the options give.
                given: first
                    .kinds
                    .get(at)
                    .copied()
                    .filter(|kind| *kind != ColumnType::TEXT || column.is_none()),
                native: Native {
                    values: first.kinds.get(at).is_some_and(|kind| has_spellings(*kind)),
                    ..Native::default()
                },
                column: column.map(|column| wants.columns[column].clone()),
                used: Use::of(&wants.uses, |name| {
                    names::loose(name) == names::loose(&distinct[at])
                }),
                precedent: precedent
                    .and_then(|schema| {
                        schema.readings.iter().find(|reading| reading.name == distinct[at])
                    })
                    .map(|reading| reading.spelling.clone()),
            })
            .collect();
        let find = |what, name: &String| {
            names::find(what, name, &names).map_err(|error| {
                // The field may be on another sheet, or hidden by what was detected.
                let hints = error.hint().into_iter().chain(first.notes.iter().map(String::as_str));
                let hint = hints.collect::<Vec<_>>().join("; ");
                error.with_hint(hint).at(&pieces[0].path)
            })
        };
        for (name, kind) in &options.types {
            fields[find("a type", name)?].given = Some((*kind).into());
        }
        let asked = if options.key.is_empty() { &wants.key } else { &options.key };
        let is_key_implied =
            asked.is_empty() || (wants.key.is_empty() && *asked == first.unique_key);
        let key = if is_key_implied { &first.unique_key } else { asked };
        let key = key.iter().map(|name| find("the key", name)).collect::<Result<_>>()?;
        let notes = first.notes.clone();
        let parts = layouts.into_iter().zip(pieces).map(|(layout, piece)| {
            let positions =
                positions(&fields, &layout, wants).map_err(|error| error.at(&piece.path))?;
            Ok(PartDetail { layout, positions, bytes: 0 })
        });
        let parts: Vec<_> = parts.collect::<Result<_>>()?;
        for (at, field) in fields.iter_mut().enumerate() {
            let natives =
                parts.iter().filter_map(|part| part.layout.natives.get(part.positions[at]));
            natives.for_each(|native| field.native.absorb(*native));
            field.check_marks(&declared)?;
        }
        Ok(Self {
            fields,
            key,
            is_key_implied,
            nulls: options.null.clone(),
            declared,
            parts,
            notes,
        })
    }

    /// The fields whose type or spelling depends on their values.
    pub(super) fn surveyed(&self) -> Vec<bool> {
        let is_surveyed = |field: &PlannedField| match field.known_kind() {
            None => field.native.kind().is_none() || field.native.values || field.header.is_empty(),
            Some(_) if self.is_exact() => false,
            Some(kind) => has_spellings(kind),
        };
        self.fields.iter().map(is_surveyed).collect()
    }

    pub(super) fn may_repeat_keys(&self) -> bool {
        !self.is_key_implied
    }

    fn is_exact(&self) -> bool {
        !self.parts[0].layout.kinds.is_empty()
    }

    /// The schema that these surveys, one for each field, lead to; and what people should know of it.
    pub(super) fn settle(&self, surveys: &[Survey]) -> (Schema, Vec<String>) {
        let proves = |mark| surveys.iter().any(|survey| survey.proven_mark() == Some(mark));
        let locale =
            match self.parts.iter().any(|part| part.layout.syntax.may_have_decimal_commas()) {
                false => Locale::Points,
                true if proves(DecimalMark::Point) && !proves(DecimalMark::Comma) => {
                    Locale::ProbablyPoints
                }
                true => Locale::Unknown,
            };
        let mut notes = self.notes.clone();
        let readings = self.fields.iter().zip(surveys).enumerate().map(|(at, (field, survey))| {
            let is_key = self.key.contains(&at) && !self.is_key_implied;
            let declared = field.precedent.clone().filter(|_| self.declared == Spelling::default());
            let locale = if field.native.values { Locale::Points } else { locale };
            let mut spelling = survey.spelling(declared.as_ref().unwrap_or(&self.declared), locale);
            spelling
                .marks
                .take_if(|marks| field.native.values && marks.decimal == DecimalMark::Comma);
            let kind = field.kind(survey, &spelling, is_key, &mut notes);
            if field.name != field.header && !(field.header.is_empty() && survey.is_empty()) {
                notes.push(format!(
                    "field {} ({}) is called {}",
                    at + 1,
                    quoted(&field.header),
                    field.name
                ));
            }
            let need = match &field.column {
                _ if is_key && !self.is_exact() => Need::Key,
                column if is_key || column.as_ref().is_some_and(|column| !column.nullable) => {
                    Need::Value
                }
                _ => Need::Nothing,
            };
            let column = field.column.as_ref();
            Reading {
                name: field.name.clone(),
                kind,
                is_checked: is_key
                    || field.used.is_some()
                    || spelling.zone.is_some()
                    || column.is_some()
                    || (field.given.is_some()
                        && field.given != self.parts[0].layout.kinds.get(at).copied()),
                spelling,
                column: column
                    .map(|column| column.kind)
                    .filter(|column| ![kind, ColumnType::Any].contains(column)),
                need,
                fold: column.map(|column| column.fold).unwrap_or_default(),
            }
        });
        let schema = Schema {
            readings: readings.collect(),
            key: self.key.clone(),
            nulls: self.nulls.clone(),
        };
        notes.extend(spelling_notes(&schema, &self.declared));
        (schema, notes)
    }

    /// Drops the fields with neither a name nor a value: a separator at the end of each line makes one.
    pub(super) fn drop_void(
        &self,
        surveys: &[Survey],
        schema: &mut Schema,
        parts: &mut [PartDetail],
    ) {
        for (at, field) in self.fields.iter().enumerate().rev() {
            let is_void =
                field.header.is_empty() && field.known_kind().is_none() && surveys[at].is_empty();
            if is_void && !schema.key.contains(&at) && schema.readings.len() > 1 {
                schema.readings.remove(at);
                schema.key.iter_mut().filter(|field| **field > at).for_each(|field| *field -= 1);
                parts.iter_mut().for_each(|part| _ = part.positions.remove(at));
            }
        }
    }
}

impl PlannedField {
    /// Tokens do not tell the number 1.250 from that text, which a decimal comma would make 1250.
    fn check_marks(&self, declared: &Spelling) -> Result<()> {
        let has_commas = declared.marks.is_some_and(|marks| marks.decimal == DecimalMark::Comma);
        if has_commas
            && self.native.values
            && self.native.text
            && self.known_kind().is_some_and(has_spellings)
        {
            let message =
                format!("{} has both numbers and text, so a decimal comma cannot apply", self.name);
            return Err(
                Error::invalid(message).with_hint("make its values all numbers, or all text")
            );
        }
        Ok(())
    }

    fn known_kind(&self) -> Option<ColumnType> {
        self.given.or(self.column.as_ref().map(|column| column.kind))
    }

    fn kind(
        &self,
        survey: &Survey,
        spelling: &Spelling,
        is_key: bool,
        notes: &mut Vec<String>,
    ) -> ColumnType {
        let for_use = || self.used.map(|used| survey.best_for(used, spelling));
        let kind = self.known_kind().or_else(for_use).unwrap_or_else(|| {
            let (inferred, doubt) = survey.infer(spelling);
            let is_mixed = self.native.text && self.native.values && !self.native.documents;
            let doubt = doubt.or_else(|| {
                is_mixed.then(|| "the file holds some of its values as text".to_owned())
            });
            let inferred = self.native.kind().unwrap_or(inferred);
            notes.extend(doubt.map(|doubt| format!("{} stays text: {doubt}", self.name)));
            // Sections 1.1 and 1.10 are two keys.
            if is_key && inferred == ColumnType::DECIMAL && survey.is_whole() {
                ColumnType::INTEGER
            } else if is_key && inferred == ColumnType::DECIMAL {
                notes.push(format!("{} stays text: it is a key with decimals", self.name));
                ColumnType::TEXT
            } else {
                inferred
            }
        });
        match kind {
            ColumnType::Decimal { bounds, significant: None } if self.column.is_none() => {
                ColumnType::Decimal { bounds, significant: Some(survey.digits().max(15)) }
            }
            _ => kind,
        }
    }
}

fn has_spellings(kind: ColumnType) -> bool {
    use ColumnType::{Date, Decimal, Float, Instant, Integer, Timestamp};
    matches!(
        kind,
        Integer { .. } | Decimal { .. } | Float { .. } | Date | Timestamp { .. } | Instant { .. }
    )
}

fn spelling_notes(schema: &Schema, declared: &Spelling) -> Vec<String> {
    let mut found: Vec<(&str, Vec<&str>)> = Vec::new();
    for reading in schema.readings.iter().filter(|reading| has_spellings(reading.kind)) {
        let Some(what) = reading.spelling.detected(reading.kind, declared) else { continue };
        match found.iter_mut().find(|(known, _)| *known == what) {
            Some((_, fields)) => fields.push(&reading.name),
            None => found.push((what, vec![&reading.name])),
        }
    }
    found.iter().map(|(what, fields)| format!("{what} in {}", names::listed(fields))).collect()
}

/// Gives empty and repeated headers names of their own, the same each time. Names that differ only
/// in case count as repeated, as they do in SQLite, unless the target has both.
fn distinct_names(headers: &[String], wants: &Wants) -> Vec<String> {
    let columns: HashSet<_> = wants.columns.iter().map(|column| column.name.as_str()).collect();
    let reserved: HashSet<_> = headers.iter().map(|header| header.to_ascii_lowercase()).collect();
    let (mut exact, mut folded) = (HashSet::new(), HashSet::new());
    let name = |(at, header): (usize, &String)| {
        let is_new = folded.insert(header.to_ascii_lowercase());
        let is_a_column = exact.insert(header.clone()) && columns.contains(header.as_str());
        if !header.is_empty() && (is_new || is_a_column) {
            return header.clone();
        }
        let (stem, from) =
            if header.is_empty() { ("column", at + 1) } else { (header.as_str(), 2) };
        let mut candidates = (from..).map(|number| format!("{stem}_{number}"));
        let is_free = |name: &String| {
            !reserved.contains(&name.to_ascii_lowercase())
                && folded.insert(name.to_ascii_lowercase())
        };
        candidates.find(is_free).unwrap_or_default()
    };
    headers.iter().enumerate().map(name).collect()
}

/// Where a file has each of the first file's fields. It must have the same ones, in any order.
fn positions(fields: &[PlannedField], layout: &Layout, wants: &Wants) -> Result<Vec<usize>> {
    let own = distinct_names(&layout.names, wants);
    let own: Vec<_> = own.iter().map(String::as_str).collect();
    let wanted: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
    let positions: Option<Vec<_>> = names::pair(&wanted, &own)?.into_iter().collect();
    positions.filter(|_| own.len() == wanted.len()).ok_or_else(|| {
        let (own, wanted) = (names::listed(&own), names::listed(&wanted));
        Error::failed(format!("its fields are {own}, but the first file's are {wanted}"))
    })
}
