//! Comparing an input's fields with the profile of their table, and what they add to it.

use batch_core::{
    Error, Result, Setting,
    ledger::Manifest,
    schema::{Column, ColumnType, Convention, Typing},
};
use serde::{Deserialize, Serialize};

use super::{
    FieldPlanner,
    field::{PlannedField, has_numbers},
};
use crate::{
    input::pin::ReadPlan,
    schema::{Class, ColumnStats, DecimalMark, Need, Reading, Schema, Spelling, Tally},
    value::{DateOrder, is_date_time},
};

/// What a pin found of one field that the profile of its table keeps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct FieldProfile {
    /// The field's name among the manifest's fields.
    pub(crate) name: String,
    /// The field's name in the input, if that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) own_name: Option<String>,
    /// The type that was inferred for a column that the load may create or widen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) inferred: Option<ColumnType>,
    /// The convention that its values depend on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) convention: Option<Convention>,
    /// The value of `--date-format` or `--decimal-mark` that states that convention.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) option: Option<String>,
}

impl FieldProfile {
    /// The name under which a manifest's detail keeps them.
    pub(crate) const STORED_AS: &str = "field_profiles";

    /// The profiles of a manifest's fields. One of history format 1 has none stored, so they are
    /// worked out from how it read its fields. `had_column` says which fields its pin found a column for.
    pub(crate) fn of(manifest: &Manifest, had_column: impl Fn(&str) -> bool) -> Result<Vec<Self>> {
        if let Some(stored) = manifest.detail.get(Self::STORED_AS)? {
            return Ok(stored);
        }
        let Ok(ReadPlan { schema, parts, .. }) = ReadPlan::of(manifest) else {
            return Ok(Vec::new());
        };
        let layout = parts.first().map(|part| &part.layout);
        let is_text = layout.is_some_and(|it| it.kinds.is_empty() && it.natives.is_empty());
        let profile = |Reading { name, kind, spelling, .. }: Reading| {
            // A type from `--types` counts as inferred here, since `init` wrote one for every field.
            let inferred = Some(kind).filter(|_| !had_column(&name));
            let convention = match (spelling.marks, inferred) {
                _ if is_date_time(kind) => {
                    declared_order(&spelling).or(spelling.order).map(Convention::from)
                }
                (Some(marks), _) if has_numbers(kind) && marks.is_certain => {
                    Some(marks.decimal.into())
                }
                (None, Some(ColumnType::Decimal { .. })) if is_text => {
                    Some(Convention::DecimalPoint)
                }
                _ => None,
            };
            Self { name, own_name: None, inferred, convention, option: None }
        };
        Ok(schema.readings.into_iter().map(profile).collect())
    }
}

impl From<DecimalMark> for Convention {
    fn from(mark: DecimalMark) -> Self {
        match mark {
            DecimalMark::Point => Self::DecimalPoint,
            DecimalMark::Comma => Self::DecimalComma,
        }
    }
}

impl From<DateOrder> for Convention {
    fn from(order: DateOrder) -> Self {
        match order {
            DateOrder::DayFirst => Self::DayFirst,
            DateOrder::MonthFirst => Self::MonthFirst,
        }
    }
}

/// The convention that a field's values were read by.
struct Usage<'a> {
    convention: Convention,
    /// The cell that shows it, unless an option has stated it.
    evidence: Option<&'a Tally>,
}

impl FieldPlanner {
    /// Fails if a field is spelt against its column's profile. Adds notes on what the profile
    /// suggests for the values that were rejected.
    pub(in crate::input::pin) fn profile(
        &self,
        schema: &Schema,
        field_stats: &[ColumnStats],
        notes: &mut Vec<String>,
    ) -> Result<Vec<FieldProfile>> {
        let mut profiles = Vec::new();
        for ((field, reading), stats) in self.fields.iter().zip(&schema.readings).zip(field_stats) {
            let usage = self.usage(field, reading, stats);
            if let Some(column) = &field.column {
                usage.iter().try_for_each(|usage| usage.check(field, column))?;
                notes.extend(suggest_option(field, column, reading, stats));
                notes.extend(
                    stats.has_outgrown.then(|| suggest_widening(field, column, reading)).flatten(),
                );
            }
            let gets_type = field.column.as_ref().is_none_or(|column| {
                field.may_widen() && reading.column.is_none() && column.kind.widens_to(reading.kind)
            });
            profiles.push(FieldProfile {
                name: field.name.clone(),
                own_name: (field.own_name != field.name).then(|| field.own_name.clone()),
                inferred: (gets_type && !field.is_declared).then_some(reading.kind),
                convention: usage.as_ref().map(|usage| usage.convention),
                option: usage
                    .and_then(|usage| Some(option_value(usage.convention, usage.evidence?))),
            });
        }
        Ok(profiles)
    }

    fn usage<'a>(
        &self,
        field: &PlannedField,
        reading: &Reading,
        stats: &'a ColumnStats,
    ) -> Option<Usage<'a>> {
        // A replay is read as its input was.
        let is_found = field.precedent.is_none();
        if has_numbers(reading.kind) && !field.native.has_only_values() {
            let (mark, cell) = stats.decimal_mark_in_use(&reading.spelling)?;
            let evidence = (is_found && self.declared.marks.is_none()).then_some(cell);
            return Some(Usage { convention: mark.into(), evidence });
        }
        if !is_date_time(reading.kind) || !stats.has_date_times() {
            return None;
        }
        if let Some(order) = declared_order(&reading.spelling) {
            return Some(Usage { convention: order.into(), evidence: None });
        }
        let (order, cell) = stats.proven_order()?;
        Some(Usage { convention: order.into(), evidence: is_found.then_some(cell) })
    }
}

impl Usage<'_> {
    fn check(&self, field: &PlannedField, column: &Column) -> Result<()> {
        let (now, earlier, known) =
            (self.convention, self.convention.opposite(), &column.profile.conventions);
        let is_contradiction = known.contains(&earlier) && !known.contains(&now);
        let Some(cell) = self.evidence.filter(|_| is_contradiction) else { return Ok(()) };
        let message = format!(
            "{} has {now}, as in {} on line {}, but earlier loads of its column had {earlier}",
            field.name, cell.example, cell.line
        );
        Err(Error::failed(message).with_hint(format!(
            "nothing was written; if the whole file has {now}, give {}; if it has {earlier}, give {}",
            option(now, cell),
            option(earlier, cell),
        )))
    }
}

/// The profile never settles an ambiguous value, since another supplier may feed the same table.
fn suggest_option(
    field: &PlannedField,
    column: &Column,
    reading: &Reading,
    stats: &ColumnStats,
) -> Option<String> {
    let cell = stats.ambiguous_cell(&reading.spelling)?;
    let is_date = matches!(cell.class, Class::DateTime { .. });
    let is_fit = if is_date { is_date_time(reading.kind) } else { has_numbers(reading.kind) };
    let mut known = column.profile.conventions.iter().filter(|it| is_about_dates(**it) == is_date);
    match (known.next(), known.next()) {
        (Some(only), None) if is_fit => Some(format!(
            "earlier loads of {} had {only}; if this input has too, give {}",
            field.name,
            option(*only, cell)
        )),
        _ => None,
    }
}

fn suggest_widening(field: &PlannedField, column: &Column, reading: &Reading) -> Option<String> {
    let remedy = match &column.profile.typing {
        Typing::Declared { how_to_widen } => how_to_widen.as_deref()?,
        Typing::Inferred => &format!(
            "if they are right, {} gives it a wider type, or else makes it text",
            Setting::Widen
        ),
        Typing::Widening if reading.need == Need::Key => &format!(
            "as text, a key in another spelling would get a second row, so {} does that only with {}",
            Setting::Widen,
            Setting::Types.to(format!("{}=text", field.name))
        ),
        Typing::Widening => return None,
    };
    Some(format!("{} has values that its {} column cannot hold; {remedy}", field.name, column.kind))
}

fn is_about_dates(convention: Convention) -> bool {
    matches!(convention, Convention::DayFirst | Convention::MonthFirst)
}

/// The option that states a convention for cells like this one.
fn option(convention: Convention, cell: &Tally) -> String {
    let setting =
        if is_about_dates(convention) { Setting::DateFormat } else { Setting::DecimalMark };
    match option_value(convention, cell) {
        value if value.contains(' ') => setting.to(format!("'{value}'")).to_string(),
        value => setting.to(value).to_string(),
    }
}

fn option_value(convention: Convention, cell: &Tally) -> String {
    let between = cell.example.chars().find(|letter| "/.- ".contains(*letter)).unwrap_or('/');
    match convention {
        Convention::DecimalPoint => ".".to_owned(),
        Convention::DecimalComma => ",".to_owned(),
        Convention::DayFirst => format!("%d{between}%m{between}%Y"),
        Convention::MonthFirst => format!("%m{between}%d{between}%Y"),
    }
}

/// The order that a declared format gives, if it starts with the day or the month as a number.
fn declared_order(spelling: &Spelling) -> Option<DateOrder> {
    let format = spelling.format.as_deref()?.replace("%-", "%");
    match format.get(..2)? {
        "%d" | "%e" if format.contains("%m") => Some(DateOrder::DayFirst),
        "%m" | "%D" => Some(DateOrder::MonthFirst),
        _ => None,
    }
}
