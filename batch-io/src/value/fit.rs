//! Putting a value into a type, or saying why that would change it.

use batch_core::schema::ColumnType;

use super::{Cell, DateTimeParts, Decimal, Digits, MICROS_PER_DAY, Misfit, Plain, parse_number};

/// The value as a column of type `kind` holds it, unless that would round, cut or reinterpret it.
///
/// Text is read in its plain spelling, ignoring spaces around it; blank text is NULL in any type but
/// text. A decimal column gives an `Integer`, a `Decimal` or a `LongDecimal`, or a `Float` for NaN and
/// the infinities. `Any` changes nothing.
#[inline(always)]
pub fn fit(kind: ColumnType, cell: Cell<'_>) -> Result<Cell<'_>, Misfit> {
    match (kind, &cell) {
        _ if holds(kind, &cell) => Ok(cell),
        (ColumnType::Text { length }, _) => fit_length(length, cell),
        (_, Cell::Text(text)) => match Plain::parse(text) {
            Some(plain) if holds(kind, &plain.cell()) => Ok(plain.cell()),
            _ => read(kind, text),
        },
        _ => convert(kind, &cell),
    }
}

/// Whether the value plainly fits as it is. Loops ask this first, since it moves no cell.
#[inline(always)]
pub(crate) fn holds(kind: ColumnType, cell: &Cell<'_>) -> bool {
    match (cell, kind) {
        (Cell::Text(text), ColumnType::Text { length }) => {
            length.is_none_or(|most| text.len() <= most as usize)
        }
        (Cell::Integer(number), ColumnType::Integer { bits }) => {
            let spare = 64 - u32::from(bits);
            (number << spare) >> spare == *number
        }
        (Cell::Decimal(decimal), ColumnType::Decimal { bounds, significant }) => {
            is_plainly_within(*decimal, bounds, significant)
        }
        (Cell::Integer(number), ColumnType::Decimal { bounds, .. }) => {
            is_plainly_within(Decimal::new(*number, 0), bounds, None)
        }
        (Cell::Timestamp(micros), ColumnType::Timestamp { precision })
        | (Cell::Instant(micros), ColumnType::Instant { precision }) => {
            precision == 6 || micros % 1_000_000 == 0
        }
        (Cell::Text(text), ColumnType::Uuid) => is_plain_uuid(text),
        (Cell::Null, _)
        | (_, ColumnType::Any)
        | (Cell::Boolean(_), ColumnType::Boolean)
        | (Cell::Float(_), ColumnType::Float { bits: 64 })
        | (Cell::Date(_), ColumnType::Date)
        | (Cell::Bytes(_), ColumnType::Bytes) => true,
        _ => false,
    }
}

fn fit_length(length: Option<u32>, cell: Cell<'_>) -> Result<Cell<'_>, Misfit> {
    let text = match cell {
        Cell::Text(text) => text,
        other => other.to_string().into(),
    };
    let most = length.map_or(usize::MAX, |length| length as usize);
    if text.len() > most && text.chars().count() > most {
        return Err(Misfit::TooLong);
    }
    Ok(Cell::Text(text))
}

fn read(kind: ColumnType, spaced: &str) -> Result<Cell<'static>, Misfit> {
    let text = spaced.trim_ascii();
    if text.is_empty() {
        return Ok(Cell::Null);
    }
    let cell = match kind {
        ColumnType::Integer { .. } => parse_number(text),
        ColumnType::Decimal { .. } => parse_number(text)
            .or_else(|| infinity(text).or((text == "NaN").then_some(f64::NAN)).map(Cell::Float)),
        ColumnType::Float { bits } => return read_float(bits, text),
        ColumnType::Date | ColumnType::Timestamp { .. } | ColumnType::Instant { .. } => {
            let zoned_date =
                || DateTimeParts::parse_zoned_date(text).filter(|_| kind == ColumnType::Date);
            return match DateTimeParts::parse(text, None)
                .or_else(|| compact_date(text))
                .or_else(zoned_date)
                .or_else(|| DateTimeParts::parse_signed_year(text))
            {
                Some(moment) => fit_date_time(kind, moment),
                None => infinite_moment(kind, text),
            };
        }
        ColumnType::Boolean => parse_boolean(text).map(Cell::Boolean),
        ColumnType::Bytes => text
            .strip_prefix("\\x")
            .and_then(|hex| hex::decode(hex).ok())
            .map(|b| Cell::Bytes(b.into())),
        ColumnType::Uuid => return read_uuid(text).ok_or(Misfit::Unreadable),
        ColumnType::Json => {
            serde_json::from_str::<serde::de::IgnoredAny>(text).map_err(|_| Misfit::Unreadable)?;
            return Ok(Cell::Text(spaced.to_owned().into()));
        }
        ColumnType::Text { .. } | ColumnType::Any => Some(Cell::Text(spaced.to_owned().into())),
    };
    let cell = cell.ok_or(Misfit::Unreadable)?;
    if holds(kind, &cell) { Ok(cell) } else { convert(kind, &cell) }
}

#[inline(always)]
fn is_plainly_within(
    decimal: Decimal,
    bounds: Option<(u16, i16)>,
    significant: Option<u16>,
) -> bool {
    let (digits, scale) = (decimal.digits() as i32, i32::from(decimal.scale));
    significant.is_none_or(|most| digits <= i32::from(most))
        && bounds.is_none_or(|(precision, most)| {
            scale <= i32::from(most) && digits - scale <= i32::from(precision) - i32::from(most)
        })
}

/// Converts a value that is not text.
fn convert(kind: ColumnType, cell: &Cell<'_>) -> Result<Cell<'static>, Misfit> {
    let at = |micros: i64, offset| DateTimeParts {
        days: micros.div_euclid(MICROS_PER_DAY) as i32,
        time: Some(micros.rem_euclid(MICROS_PER_DAY) * 1000),
        offset,
    };
    match (kind, cell) {
        (ColumnType::Integer { .. }, Cell::Boolean(truth)) => Ok(Cell::Integer(i64::from(*truth))),
        (ColumnType::Boolean, Cell::Integer(bit @ (0 | 1))) => Ok(Cell::Boolean(*bit == 1)),
        (ColumnType::Integer { .. }, _) => {
            let digits = Digits::of(cell).ok_or(Misfit::Unreadable)?;
            match digits.to_cell(0) {
                _ if digits.exponent < 0 => Err(Misfit::Rounded),
                whole if holds(kind, &whole) => Ok(whole),
                _ => Err(Misfit::TooLarge),
            }
        }
        // As in PostgreSQL's numeric. Storage that counts significant digits has none of these.
        (ColumnType::Decimal { bounds, significant: None }, Cell::Float(float))
            if !float.is_finite() =>
        {
            let is_too_large = bounds.is_some() && float.is_infinite();
            if is_too_large { Err(Misfit::TooLarge) } else { Ok(Cell::Float(*float)) }
        }
        (ColumnType::Decimal { bounds, significant }, _) if cell.is_number() => {
            if let Some(short) = short_fraction(cell).filter(|short| holds(kind, short)) {
                return Ok(short);
            }
            let (digits, scale) = Digits::parse(&cell.to_string()).ok_or(Misfit::Unreadable)?;
            check_digits(&digits, bounds, significant).map(|()| digits.to_cell(scale))
        }
        (ColumnType::Float { bits }, _) if cell.is_number() => read_float(bits, &cell.to_string()),
        (ColumnType::Json, Cell::Boolean(_)) => read(kind, &cell.to_string()),
        (ColumnType::Json, _) if cell.is_number() => read(kind, &cell.to_string()),
        (_, Cell::Date(_) | Cell::Timestamp(_) | Cell::Instant(_)) if !cell.is_finite() => {
            infinite_moment(kind, &cell.to_string())
        }
        (_, Cell::Date(days)) => {
            fit_date_time(kind, DateTimeParts { days: *days, time: None, offset: None })
        }
        (_, Cell::Timestamp(micros)) => fit_date_time(kind, at(*micros, None)),
        (_, Cell::Instant(micros)) => fit_date_time(kind, at(*micros, Some(0))),
        _ => Err(Misfit::Unreadable),
    }
}

/// A float with a few digits after its point, such as a price, as the decimal that it prints as.
/// No two decimals of 15 digits have the same float, so printing it is not needed.
#[inline]
fn short_fraction(cell: &Cell<'_>) -> Option<Cell<'static>> {
    let Cell::Float(float) = *cell else { return None };
    let exact_at = |(scale, power): (u8, f64)| {
        let units = (float * power + 0.5_f64.copysign(float)) as i64;
        let is_exact = units.unsigned_abs() < 10_u64.pow(15) && units as f64 / power == float;
        is_exact.then(|| Decimal::new(units, scale))
    };
    let decimal = (0..).zip([1.0, 1e1, 1e2, 1e3, 1e4]).find_map(exact_at)?;
    (decimal.scale > 0).then_some(Cell::Decimal(decimal))
}

fn check_digits(
    digits: &Digits,
    bounds: Option<(u16, i16)>,
    significant: Option<u16>,
) -> Result<(), Misfit> {
    if digits.digits.is_empty() {
        return Ok(());
    }
    if let Some((precision, scale)) = bounds {
        if -digits.exponent > i64::from(scale) {
            return Err(Misfit::Rounded);
        }
        if digits.magnitude() > i64::from(precision) - i64::from(scale) {
            return Err(Misfit::TooLarge);
        }
    }
    match significant {
        // A column that counts significant digits, as in SQLite, stores all but integers as floats.
        Some(_) if matches!(digits.to_cell(0), Cell::Integer(_)) => Ok(()),
        Some(_) if digits.magnitude() > 300 => Err(Misfit::TooLarge),
        Some(most) if digits.digits.len() > usize::from(most) || digits.magnitude() < -300 => {
            Err(Misfit::Rounded)
        }
        _ => Ok(()),
    }
}

/// A float takes a decimal if printing it to as many digits gives that decimal back.
fn read_float(bits: u8, text: &str) -> Result<Cell<'static>, Misfit> {
    let wide: f64 = text.parse().map_err(|_| Misfit::Unreadable)?;
    if bits == 64 && text.len() <= 15 && wide.is_normal() {
        return Ok(Cell::Float(wide));
    }
    let Some((digits, _)) = Digits::parse(text) else {
        let is_word = !text.bytes().any(|byte| byte.is_ascii_digit());
        return if is_word { Ok(Cell::Float(wide)) } else { Err(Misfit::TooLarge) };
    };
    let narrow: f32 = text.parse().map_err(|_| Misfit::Unreadable)?;
    let (stored, cell) = if bits == 32 {
        (f64::from(narrow), Cell::from_f32(narrow))
    } else {
        (wide, Cell::Float(wide))
    };
    if stored.is_infinite() {
        return Err(Misfit::TooLarge);
    }
    let places = digits.digits.len().saturating_sub(1).min(800);
    let printed = Digits::parse(&format!("{stored:.places$e}")).map(|(digits, _)| digits);
    let is_kept = [printed, Digits::of(&cell)].contains(&Some(digits));
    if is_kept { Ok(cell) } else { Err(Misfit::Rounded) }
}

#[inline]
pub(crate) fn fit_date_time(
    kind: ColumnType,
    moment: DateTimeParts,
) -> Result<Cell<'static>, Misfit> {
    let nanos = moment.time.unwrap_or(0);
    let micros = |precision: u8| {
        let is_kept =
            nanos % 1_000_000_000 == 0 || nanos % 10_i64.pow(9 - u32::from(precision)) == 0;
        let day = i64::from(moment.days).checked_mul(MICROS_PER_DAY).ok_or(Misfit::TooLarge)?;
        if is_kept { Ok(day.saturating_add(nanos / 1000)) } else { Err(Misfit::Rounded) }
    };
    match (kind, moment.offset) {
        (ColumnType::Date | ColumnType::Timestamp { .. }, Some(_)) => Err(Misfit::HasZone),
        (ColumnType::Date, None) if nanos == 0 => Ok(Cell::Date(moment.days)),
        (ColumnType::Date, None) => Err(Misfit::Rounded),
        (ColumnType::Timestamp { precision }, None) => micros(precision).map(Cell::Timestamp),
        (ColumnType::Instant { .. }, None) => Err(Misfit::NoZone),
        (ColumnType::Instant { precision }, Some(offset)) => {
            micros(precision).map(|local| Cell::Instant(local - i64::from(offset) * 1_000_000))
        }
        _ => Err(Misfit::Unreadable),
    }
}

#[cold]
fn infinity(text: &str) -> Option<f64> {
    let word = text.strip_prefix(['+', '-']).unwrap_or(text);
    word.eq_ignore_ascii_case("infinity").then(|| text.parse().ok())?
}

/// Reads `infinity` or `-infinity`. As in PostgreSQL, the extreme values stand for them.
#[cold]
fn infinite_moment(kind: ColumnType, text: &str) -> Result<Cell<'static>, Misfit> {
    let is_future = infinity(text).ok_or(Misfit::Unreadable)? > 0.0;
    let (days, micros) = if is_future { (i32::MAX, i64::MAX) } else { (i32::MIN, i64::MIN) };
    match kind {
        ColumnType::Date => Ok(Cell::Date(days)),
        ColumnType::Timestamp { .. } => Ok(Cell::Timestamp(micros)),
        ColumnType::Instant { .. } => Ok(Cell::Instant(micros)),
        _ => Err(Misfit::Unreadable),
    }
}

/// `20260131`, which only a date column tells from a number.
fn compact_date(text: &str) -> Option<DateTimeParts> {
    (text.len() == 8).then(|| DateTimeParts::parse_as(text, "%Y%m%d"))?
}

fn parse_boolean(text: &str) -> Option<bool> {
    let is_any = |words: [&str; 6]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    let truth = is_any(["true", "t", "yes", "y", "on", "1"]);
    (truth || is_any(["false", "f", "no", "n", "off", "0"])).then_some(truth)
}

#[inline]
fn is_plain_uuid(text: &str) -> bool {
    let is_right = |(at, byte): (usize, &u8)| match at {
        8 | 13 | 18 | 23 => *byte == b'-',
        _ => matches!(byte, b'0'..=b'9' | b'a'..=b'f'),
    };
    <&[u8; 36]>::try_from(text.as_bytes())
        .is_ok_and(|bytes| bytes.iter().enumerate().fold(true, |all, next| all & is_right(next)))
}

fn read_uuid(text: &str) -> Option<Cell<'static>> {
    // PostgreSQL takes hyphens in other places too.
    let bare = || uuid::Uuid::try_parse(&text.trim_matches(['{', '}']).replace('-', ""));
    let uuid = uuid::Uuid::try_parse(text).or_else(|_| bare()).ok()?;
    Some(Cell::Text(uuid.hyphenated().encode_lower(&mut [0; 36]).to_owned().into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MONEY: ColumnType = ColumnType::Decimal { bounds: Some((6, 2)), significant: None };
    const SQLITE: ColumnType = ColumnType::Decimal { bounds: None, significant: Some(15) };

    fn check(kind: ColumnType, text: &str, expected: Result<&str, Misfit>) {
        let fitted = fit(kind, Cell::text(text)).map(|cell| cell.to_string());
        assert_eq!(fitted, expected.map(str::to_owned), "{text} as {kind}");
    }

    #[test]
    fn a_float_becomes_the_decimal_that_it_prints_as() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let units = random.i64(..) >> random.u32(..64);
            let float = Cell::Float(units as f64 / 10_f64.powi(random.i32(0..7)));
            let (digits, scale) = Digits::parse(&float.to_string()).unwrap();
            let fitted = fit(ColumnType::DECIMAL, float.borrowed()).unwrap();
            assert_eq!(fitted.to_string(), digits.to_cell(scale).to_string(), "{float}");
        }
    }

    #[test]
    fn numbers_are_neither_rounded_nor_wrapped() {
        check(ColumnType::INTEGER, " 007 ", Ok("7"));
        check(ColumnType::INTEGER, "12.0", Ok("12"));
        check(ColumnType::INTEGER, "12.5", Err(Misfit::Rounded));
        check(ColumnType::INTEGER, "9223372036854775808", Err(Misfit::TooLarge));
        check(ColumnType::Integer { bits: 16 }, "-32768", Ok("-32768"));
        check(ColumnType::Integer { bits: 16 }, "32768", Err(Misfit::TooLarge));
        check(MONEY, "9999.990", Ok("9999.990"));
        check(MONEY, "0.125", Err(Misfit::Rounded));
        check(MONEY, "10000", Err(Misfit::TooLarge));
        check(SQLITE, "9007199254740993", Ok("9007199254740993"));
        check(SQLITE, "4827160395.0918273645", Err(Misfit::Rounded));
    }

    #[test]
    fn a_float_takes_what_it_gives_back() {
        check(ColumnType::FLOAT, "0.10000000000000001", Ok("0.1"));
        check(ColumnType::FLOAT, "9007199254740993", Err(Misfit::Rounded));
        check(ColumnType::FLOAT, "1e999", Err(Misfit::TooLarge));
        check(ColumnType::FLOAT, "1e-999", Err(Misfit::Rounded));
        check(ColumnType::FLOAT, "-inf", Ok("-Infinity"));
        check(ColumnType::Float { bits: 32 }, "1.1", Ok("1.1"));
        check(ColumnType::Float { bits: 32 }, "16777217", Err(Misfit::Rounded));
    }

    #[test]
    fn times_keep_their_zone_and_fraction() {
        check(ColumnType::INSTANT, "2031-03-30T02:30:00+05:30", Ok("2031-03-29 21:00:00+00:00"));
        check(ColumnType::INSTANT, "2031-03-30 02:30", Err(Misfit::NoZone));
        check(ColumnType::TIMESTAMP, "2031-03-30T02:30:00Z", Err(Misfit::HasZone));
        check(ColumnType::TIMESTAMP, "1969-12-31 23:59:59.250", Ok("1969-12-31 23:59:59.25"));
        check(ColumnType::TIMESTAMP, "2031-03-30 02:30:00.1234567", Err(Misfit::Rounded));
        check(
            ColumnType::Timestamp { precision: 0 },
            "2031-03-30 02:30:00.5",
            Err(Misfit::Rounded),
        );
        check(ColumnType::Date, "2031-03-30 02:30", Err(Misfit::Rounded));
        check(ColumnType::Date, "20310330", Ok("2031-03-30"));
    }

    #[test]
    fn text_is_never_cut() {
        check(ColumnType::Text { length: Some(3) }, "żół", Ok("żół"));
        check(ColumnType::Text { length: Some(3) }, "abc ", Err(Misfit::TooLong));
        check(ColumnType::Bytes, "\\x00FF", Ok("\\x00ff"));
        check(ColumnType::Json, "{", Err(Misfit::Unreadable));
        let uuid = "0a1b2c3d-0000-4000-8000-00000000000f";
        check(ColumnType::Uuid, &uuid.replace('-', "").to_uppercase(), Ok(uuid));
    }
}
