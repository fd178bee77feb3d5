//! How a column spells its numbers and dates.

use batch_core::{Error, Result, schema::ColumnType};
use chrono::{Offset, TimeZone};
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use super::class::is_code_in;
use crate::{
    Cell, Misfit, fit,
    schema::names::CURRENCIES,
    value::{
        DateOrder, DateTimeParts, Digits, MICROS_PER_DAY, Plain, fit_date_time, is_date_time,
        parse_number, timestamp_of,
    },
};

/// How a column spells its numbers and dates. The default is the plain spelling that [`fit`] reads.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Spelling {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) marks: Option<Marks>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) order: Option<DateOrder>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) format: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) zone: Option<Tz>,
    /// The one currency sign that its numbers may have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) currency: Option<char>,
    /// Whether its numbers are a spreadsheet's binary floats.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_binary: bool,
    /// The only mark that may group digits, if an option names one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) grouping: Option<char>,
    /// Whether numbers that are written like codes, such as `007`, are refused.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) refuses_codes: bool,
}

/// The decimal mark of a column whose digits may be grouped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Marks {
    pub(crate) decimal: DecimalMark,
    /// Without certainty, a number is refused if the other mark would give it another value.
    pub(crate) is_certain: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    fn other(self) -> Self {
        match self {
            Self::Point => Self::Comma,
            Self::Comma => Self::Point,
        }
    }

    fn letter(self) -> char {
        match self {
            Self::Point => '.',
            Self::Comma => ',',
        }
    }

    /// A number with this mark, and perhaps grouped digits or a sign as in `5-` or `(5)`, in the plain spelling.
    /// With `grouping`, no other mark groups digits.
    pub(crate) fn respell(self, text: &str, grouping: Option<char>) -> Option<String> {
        let in_brackets = || text.strip_prefix('(')?.strip_suffix(')');
        let negated = text.strip_prefix(['-', '−']).or_else(|| text.strip_suffix('-'));
        let (sign, unsigned) = match negated.or_else(in_brackets) {
            Some(unsigned) => ("-", unsigned),
            None => text.split_at(usize::from(text.starts_with('+'))),
        };
        let (whole, fraction) = match unsigned.split_once(self.letter()) {
            Some((whole, fraction)) => (whole, Some(fraction)),
            None => (unsigned, None),
        };
        let mut plain = sign.to_owned();
        let is_group_mark =
            |mark: &char| *mark == self.other().letter() || matches!(typed_as(*mark), ' ' | '\'');
        match whole.chars().find(is_group_mark) {
            None => plain.push_str(whole),
            Some(mark) if grouping.is_some_and(|only| typed_as(only) != typed_as(mark)) => {
                return None;
            }
            Some(mark) => {
                let (first, rest) = whole.split_once(mark)?;
                // In India, all groups but the last have two digits.
                let middle = if mark == ',' && rest.find(mark) == Some(2) { 2 } else { 3 };
                let mut lengths = rest.rsplit(mark).map(str::len);
                let is_grouped = (1..=middle).contains(&first.len())
                    && !first.starts_with('0')
                    && lengths.next() == Some(3)
                    && lengths.all(|length| length == middle)
                    && whole.chars().all(|letter| letter == mark || letter.is_ascii_digit());
                is_grouped.then(|| plain.extend(whole.split(mark)))?;
            }
        }
        if let Some(fraction) = fraction {
            plain.push('.');
            plain.push_str(fraction);
        }
        parse_number(&plain).map(|_| plain)
    }
}

/// The ASCII character for a typographic mark that groups digits.
fn typed_as(mark: char) -> char {
    match mark {
        '\u{a0}' | '\u{202f}' => ' ',
        '’' => '\'',
        other => other,
    }
}

/// How the values of an input are spelt. What is not set is detected, or refused if it is ambiguous.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct SpellingOptions {
    /// Texts that stand for NULL, besides an empty cell.
    pub null: Vec<String>,
    /// The decimal mark: `.` or `,`.
    pub decimal_mark: Option<char>,
    /// What groups digits: `,`, `.`, a space or an apostrophe.
    pub thousands_mark: Option<char>,
    /// A strftime format, such as `%d/%m/%Y`.
    pub date_format: Option<String>,
    /// The zone of timestamps that name none.
    pub timezone: Option<Tz>,
}

impl SpellingOptions {
    /// The spelling that the options declare for every column.
    pub(crate) fn declared(&self) -> Result<Spelling> {
        let decimal = match (self.decimal_mark, self.thousands_mark) {
            (Some(decimal), Some(thousands)) if decimal == thousands => {
                return Err(Error::invalid("the decimal mark and the thousands mark must differ"));
            }
            (_, Some(other)) if !",. '".contains(typed_as(other)) => {
                return Err(Error::invalid(format!("{other:?} cannot be a thousands mark")));
            }
            (Some('.'), _) | (None, Some(',')) => Some(DecimalMark::Point),
            (Some(','), _) | (None, Some('.')) => Some(DecimalMark::Comma),
            (Some(other), _) => {
                return Err(Error::invalid(format!("{other:?} cannot be a decimal mark")));
            }
            (None, _) => None,
        };
        self.date_format.as_deref().map_or(Ok(()), crate::value::check_date_format)?;
        Ok(Spelling {
            marks: decimal.map(|decimal| Marks { decimal, is_certain: true }),
            format: self.date_format.clone(),
            zone: self.timezone,
            grouping: self.thousands_mark,
            ..Spelling::default()
        })
    }
}

impl Spelling {
    /// Notes for the user on what was detected in a column of type `kind`, and not declared.
    pub(crate) fn detected(
        &self,
        kind: ColumnType,
        declared: &Self,
    ) -> impl Iterator<Item = &'static str> {
        let marks = self.marks.filter(|marks| marks.is_certain && declared.marks.is_none());
        let order_or_mark = if is_date_time(kind) {
            self.order.map(|order| match order {
                DateOrder::DayFirst => "the day comes before the month",
                DateOrder::MonthFirst => "the month comes before the day",
            })
        } else {
            marks.map(|marks| match marks.decimal {
                DecimalMark::Comma => "the decimal mark is a comma",
                DecimalMark::Point => "digits are grouped, or a sign follows them,",
            })
        };
        order_or_mark.into_iter().chain(self.currency.map(|_| "a currency sign is left out"))
    }

    /// The type of a timestamp that names no zone.
    pub(crate) fn local_type(&self) -> ColumnType {
        if self.zone.is_some() { ColumnType::INSTANT } else { ColumnType::TIMESTAMP }
    }

    /// From now on, refuses every number whose value depends on a decimal comma.
    pub(crate) fn doubt_marks(&mut self) {
        if self.marks.is_some_and(|marks| marks.decimal == DecimalMark::Comma) {
            self.marks = Some(Marks { decimal: DecimalMark::Point, is_certain: false });
        }
    }

    /// Whether this spelling reads a plain value as [`Plain`] does.
    #[inline(always)]
    pub(crate) fn agrees_with(&self, plain: Plain) -> bool {
        match plain {
            Plain::Integer(_) => true,
            Plain::Decimal(_) => self.marks.is_none_or(|marks| {
                marks == Marks { decimal: DecimalMark::Point, is_certain: true }
            }),
            Plain::Date(_) | Plain::Timestamp(_) => self.format.is_none(),
        }
    }

    /// Whether this spelling gives a value back as it is, from the text that displays it.
    #[inline(always)]
    pub(crate) fn gives_back(&self, value: &Cell<'_>) -> bool {
        if value.is_number() {
            self.marks.is_none() && !self.refuses_codes
        } else {
            self.format.is_none()
        }
    }

    /// Reads a cell as `kind`.
    #[inline]
    pub(crate) fn read<'a>(&self, kind: ColumnType, text: &'a str) -> Result<Cell<'a>, Misfit> {
        let is_plain = self.marks.is_none()
            && self.order.is_none()
            && self.format.is_none()
            && self.zone.is_none()
            && !self.refuses_codes;
        if is_plain && let Ok(cell) = fit(kind, Cell::text(text)) {
            return Ok(cell);
        }
        self.read_slowly(kind, text)
    }

    fn read_slowly<'a>(&self, kind: ColumnType, spaced: &'a str) -> Result<Cell<'a>, Misfit> {
        let text = spaced.trim();
        match kind {
            ColumnType::Integer { .. } | ColumnType::Decimal { .. } | ColumnType::Float { .. } => {
                if self.refuses_codes && is_code_in(kind, text, self) {
                    return Err(Misfit::Code);
                }
                let in_currency =
                    |currency| without_currency(text).filter(|(sign, _)| *sign == currency);
                let amount = self.currency.and_then(in_currency).map(|(_, amount)| amount);
                self.read_number(kind, amount.as_deref().unwrap_or(text))
            }
            ColumnType::Date | ColumnType::Timestamp { .. } | ColumnType::Instant { .. } => {
                self.read_moment(kind, text)
            }
            ColumnType::Boolean => fit(kind, Cell::text(text)),
            _ => fit(kind, Cell::text(spaced)),
        }
    }

    fn read_number(&self, kind: ColumnType, text: &str) -> Result<Cell<'static>, Misfit> {
        let exact = |plain: &str| fit(kind, Cell::text(plain)).map(|cell| cell.to_owned());
        let fitted = |plain: &str| match exact(plain) {
            Err(Misfit::Rounded) if self.is_binary => exact(&shown(plain).ok_or(Misfit::Rounded)?),
            fitted => fitted,
        };
        let under = |mark: DecimalMark| mark.respell(text, self.grouping);
        let Some(Marks { decimal, is_certain }) = self.marks else {
            return fitted(text).map_err(|misfit| {
                let has_marks = misfit == Misfit::Unreadable
                    && under(DecimalMark::Point).or_else(|| under(DecimalMark::Comma)).is_some();
                if has_marks { Misfit::AmbiguousMark } else { misfit }
            });
        };
        match under(decimal) {
            Some(plain)
                if is_certain || under(decimal.other()).is_none_or(|other| other == plain) =>
            {
                fitted(&plain)
            }
            Some(_) => Err(Misfit::AmbiguousMark),
            None if under(decimal.other()).is_some() => {
                Err(if is_certain { Misfit::OtherMark } else { Misfit::AmbiguousMark })
            }
            None => fitted(text),
        }
    }

    fn read_moment(&self, kind: ColumnType, text: &str) -> Result<Cell<'static>, Misfit> {
        let Some(moment) = self.moment(text) else {
            let is_open = self.order.is_none() && self.format.is_none();
            let orders = [DateOrder::DayFirst, DateOrder::MonthFirst];
            let is_day = |text: &str| {
                orders.iter().any(|order| DateTimeParts::parse(text, Some(*order)).is_some())
            };
            // In 31.01.26, the century is open, and the year could be at either end.
            let with_century = text
                .split_at_checked(text.len().saturating_sub(2))
                .map(|(start, year)| format!("{start}20{year}"));
            if (is_open && is_day(text))
                || (self.format.is_none() && with_century.is_some_and(|text| is_day(&text)))
            {
                return Err(Misfit::AmbiguousOrder);
            }
            return fit(kind, Cell::text(text)).map(|cell| cell.to_owned());
        };
        let micros = i64::from(moment.days) * MICROS_PER_DAY + moment.time.unwrap_or(0) / 1000;
        let local = || timestamp_of(micros).ok_or(Misfit::TooLarge);
        match (kind, moment.offset, self.zone) {
            (ColumnType::Instant { .. }, None, Some(zone)) => {
                let offset = zone.offset_from_local_datetime(&local()?).single();
                let offset = offset.ok_or(Misfit::ClockChange)?.fix().local_minus_utc();
                fit_date_time(kind, DateTimeParts { offset: Some(offset), ..moment })
            }
            (ColumnType::Timestamp { .. }, Some(offset), Some(zone)) => {
                fit_date_time(ColumnType::INSTANT, moment)?;
                let utc = local()? - chrono::TimeDelta::seconds(offset.into());
                let there = zone.from_utc_datetime(&utc).naive_local();
                fit(kind, Cell::Timestamp(there.and_utc().timestamp_micros()))
            }
            _ => fit_date_time(kind, moment),
        }
    }

    /// A date or timestamp in this spelling, or in one that can mean one thing only.
    #[inline]
    pub(crate) fn moment(&self, text: &str) -> Option<DateTimeParts> {
        let declared =
            self.format.as_ref().and_then(|format| DateTimeParts::parse_as(text, format));
        declared.or_else(|| DateTimeParts::parse(text, self.order))
    }
}

/// The currency sign at one end of an amount such as `-$5` or `5 €`, and the rest.
pub(crate) fn without_currency(text: &str) -> Option<(char, String)> {
    let (at, sign) = text.char_indices().find(|(_, letter)| CURRENCIES.contains(*letter))?;
    let (before, after) = (text[..at].trim_end(), text[at + sign.len_utf8()..].trim_start());
    let has_digits = |part: &str| part.bytes().any(|byte| byte.is_ascii_digit());
    (has_digits(before) != has_digits(after)).then(|| (sign, [before, after].concat()))
}

/// The short number that a spreadsheet shows for a result like 0.30000000000000004, if there is one.
/// It shows 15 digits, and only a float's error is dropped if the last three of them are zeros.
fn shown(plain: &str) -> Option<String> {
    let (digits, _) = Digits::parse(&format!("{:.14e}", plain.parse::<f64>().ok()?))?;
    (digits.digits.len() <= 12).then(|| digits.to_cell(0).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_proper_groups_are_dropped() {
        let point = |text| DecimalMark::Point.respell(text, None);
        assert_eq!(point("-1,234,567.50").as_deref(), Some("-1234567.50"));
        assert_eq!(point("12,34,567").as_deref(), Some("1234567"));
        assert_eq!(
            DecimalMark::Comma.respell("−1\u{202f}234,5", Some(' ')).as_deref(),
            Some("-1234.5")
        );
        for text in ["2,4", "0,123", "1234,567", "1,234 567", "1.5,5", ","] {
            assert_eq!(point(text), None, "{text}");
        }
        assert_eq!(DecimalMark::Point.respell("1,250", Some('\'')), None);
    }

    #[test]
    fn a_zone_applies_only_where_it_is_clear() {
        let berlin = Spelling { zone: Some(Tz::Europe__Berlin), ..Spelling::default() };
        let read = |kind, text| berlin.read(kind, text).map(|cell| cell.to_string());
        assert_eq!(
            read(ColumnType::INSTANT, "2031-07-01 12:00").unwrap(),
            "2031-07-01 10:00:00+00:00"
        );
        assert_eq!(
            read(ColumnType::TIMESTAMP, "2031-01-01T12:00Z").unwrap(),
            "2031-01-01 13:00:00"
        );
        assert_eq!(read(ColumnType::INSTANT, "2031-03-30 02:30"), Err(Misfit::ClockChange));
    }
}
