//! Exact decimals of any length. None of them passes through a float.

use std::cmp::Ordering;

use super::Cell;

/// Beyond this power of ten, a few bytes of input would spell out into pages of zeros.
const MAX_EXPONENT: u32 = 1_000;
const SHORT_DIGITS: usize = 18;

/// An exact decimal, whose value is `units` × 10<sup>-`scale`</sup>.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Decimal {
    /// The digits, without the point.
    pub units: i64,
    /// How many of the digits follow the point.
    pub scale: u8,
}

impl Decimal {
    /// The decimal with these digits, `scale` of them after the point.
    #[inline]
    pub fn new(units: i64, scale: u8) -> Self {
        Self { units, scale }
    }

    /// The same value with no zeros at the end of its fraction.
    #[inline]
    #[must_use]
    pub fn shortest(mut self) -> Self {
        while self.scale > 0 && self.units % 10 == 0 {
            self = Self::new(self.units / 10, self.scale - 1);
        }
        self
    }

    /// How many digits `units` has; none for zero.
    #[inline]
    pub(crate) fn digits(self) -> u32 {
        self.units.unsigned_abs().checked_ilog10().map_or(0, |log| log + 1)
    }

    pub(super) fn write_text(self, out: &mut Vec<u8>) {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(self.units.unsigned_abs()).as_bytes();
        let scale = usize::from(self.scale);
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
        if self.units < 0 {
            out.push(b'-');
        }
        out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
        if scale > 0 {
            out.push(b'.');
            out.resize(out.len() + scale - fraction.len(), b'0');
            out.extend_from_slice(fraction);
        }
    }
}

/// Reads `-12`, `+0.50` or `1.5e-7` as an integer or a decimal, keeping its scale.
#[inline]
pub(crate) fn parse_number(text: &str) -> Option<Cell<'static>> {
    let (negative, unsigned) = split_sign(text);
    if unsigned.len() > SHORT_DIGITS {
        return parse_long(text);
    }
    let (mut units, mut point) = (0_i64, None);
    for (at, byte) in unsigned.bytes().enumerate() {
        match byte {
            b'0'..=b'9' => units = units * 10 + i64::from(byte - b'0'),
            b'.' if point.is_none() => point = Some(at),
            b'e' | b'E' => return parse_long(text),
            _ => return None,
        }
    }
    let units = if negative { -units } else { units };
    match point {
        None if !unsigned.is_empty() => Some(Cell::Integer(units)),
        Some(at) if unsigned.len() > 1 => {
            Some(Cell::Decimal(Decimal::new(units, (unsigned.len() - at - 1) as u8)))
        }
        _ => None,
    }
}

#[inline]
fn split_sign(text: &str) -> (bool, &str) {
    match text.as_bytes().first() {
        Some(b'-') => (true, &text[1..]),
        Some(b'+') => (false, &text[1..]),
        _ => (false, text),
    }
}

#[cold]
fn parse_long(text: &str) -> Option<Cell<'static>> {
    let (digits, scale) = Digits::parse(text)?;
    Some(digits.to_cell(scale))
}

/// A number of any size in one form for each value: `digits` × 10<sup>`exponent`</sup>.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Digits {
    pub(crate) negative: bool,
    /// No zero at either end; empty for zero.
    pub(crate) digits: String,
    pub(crate) exponent: i64,
}

impl Digits {
    /// The digits of any finite number.
    pub(crate) fn of(cell: &Cell<'_>) -> Option<Self> {
        cell.is_number().then(|| Self::parse(&cell.to_string())).flatten().map(|(digits, _)| digits)
    }

    /// The value, and how many digits its spelling puts after the point.
    pub(crate) fn parse(text: &str) -> Option<(Self, usize)> {
        let (negative, unsigned) = split_sign(text);
        let (mantissa, power) = match unsigned.split_once(['e', 'E']) {
            Some((mantissa, power)) => (mantissa, power.parse::<i32>().ok()?),
            None => (unsigned, 0),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        if all.is_empty()
            || power.unsigned_abs() > MAX_EXPONENT
            || !all.bytes().all(|byte| byte.is_ascii_digit())
        {
            return None;
        }
        let exponent = i64::from(power) - fraction.len() as i64;
        let scale = usize::try_from(-exponent).unwrap_or(0);
        let ended = all.trim_end_matches('0');
        let digits = ended.trim_start_matches('0').to_owned();
        if digits.is_empty() {
            return Some((Self::default(), scale));
        }
        let exponent = exponent + (all.len() - ended.len()) as i64;
        Some((Self { negative, digits, exponent }, scale))
    }

    /// The power of ten above its first digit: 2 for 12.5, and -1 for 0.05.
    pub(crate) fn magnitude(&self) -> i64 {
        self.digits.len() as i64 + self.exponent
    }

    /// The value with at least `scale` digits after the point.
    pub(crate) fn to_cell(&self, scale: usize) -> Cell<'static> {
        let scale = scale.max(usize::try_from(-self.exponent).unwrap_or(0));
        let zeros = "0".repeat((self.exponent + scale as i64) as usize);
        decimal_of(self.negative, &[self.digits.as_str(), &zeros].concat(), scale)
    }
}

impl Ord for Digits {
    fn cmp(&self, other: &Self) -> Ordering {
        let sign = |of: &Self| if of.negative { -1 } else { i8::from(!of.digits.is_empty()) };
        let by_size = (self.magnitude(), &self.digits).cmp(&(other.magnitude(), &other.digits));
        sign(self).cmp(&sign(other)).then(if self.negative { by_size.reverse() } else { by_size })
    }
}

impl PartialOrd for Digits {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The number with the digits `units`, `scale` of them after the point, in the smallest kind of cell.
pub(crate) fn decimal_of(negative: bool, units: &str, scale: usize) -> Cell<'static> {
    let sign = if negative { "-" } else { "" };
    match format!("{sign}0{units}").parse() {
        Ok(whole) if scale == 0 => Cell::Integer(whole),
        Ok(short) if units.len().max(scale) <= SHORT_DIGITS => {
            Cell::Decimal(Decimal::new(short, scale as u8))
        }
        _ if scale == 0 => Cell::LongDecimal(format!("{sign}{units}").into()),
        _ => {
            let padded = "0".repeat((scale + 1).saturating_sub(units.len())) + units;
            let (whole, fraction) = padded.split_at(padded.len() - scale);
            Cell::LongDecimal(format!("{sign}{whole}.{fraction}").into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelt(text: &str) -> Option<String> {
        parse_number(text).map(|cell| cell.to_string())
    }

    #[test]
    fn every_digit_survives() {
        for text in [
            "0",
            "-0.050",
            "4827160395.0918273645",
            "18446744073709551617",
            "-9223372036854775808",
            "0.00000000000000000000012",
            "0.00000000000000000000000",
        ] {
            assert_eq!(spelt(text).as_deref(), Some(text));
        }
    }

    #[test]
    fn exponents_are_spelt_out() {
        assert_eq!(spelt("1.50e-7").as_deref(), Some("0.000000150"));
        assert_eq!(spelt("-12E+20").as_deref(), Some("-1200000000000000000000"));
        assert_eq!(spelt("0e5").as_deref(), Some("0"));
    }

    #[test]
    fn other_text_is_no_number() {
        for text in ["", "-", ".", "1.2.3", "1e", "e1", "1e99999", "--1", "1 2", "0x10", "١"] {
            assert_eq!(spelt(text), None, "{text}");
        }
    }
}
