//! PostgreSQL's binary numeric: the number of digits, the first one's power, the sign, the scale,
//! and then digits to the base 10,000.

use crate::{Cell, Decimal, value::parse_number};

const BASE: u64 = 10_000;
const NEGATIVE: u16 = 0x4000;
const NAN: u16 = 0xc000;
const INFINITY: u16 = 0xd000;
const MINUS_INFINITY: u16 = 0xf000;

/// Appends a length and a number.
#[inline]
pub(super) fn write(cell: &Cell<'_>, out: &mut Vec<u8>) {
    let Decimal { units, scale } = match cell {
        Cell::Decimal(decimal) => *decimal,
        Cell::Integer(number) => Decimal::new(*number, 0),
        _ => return write_long(&cell.to_string(), out),
    };
    let after_point = usize::from(scale).div_ceil(4);
    let padding = 10_u64.pow((after_point * 4 - usize::from(scale)) as u32);
    let Some(mut rest) = units.unsigned_abs().checked_mul(padding) else {
        return write_long(&cell.to_string(), out);
    };
    let (mut digits, mut start) = ([0; 5], 5);
    while rest > 0 {
        start -= 1;
        (digits[start], rest) = ((rest % BASE) as u16, rest / BASE);
    }
    put(&digits[start..], after_point, if units < 0 { NEGATIVE } else { 0 }, scale.into(), out);
}

#[cold]
fn write_long(text: &str, out: &mut Vec<u8>) {
    let special = [("NaN", NAN), ("Infinity", INFINITY), ("-Infinity", MINUS_INFINITY)];
    if let Some((_, sign)) = special.into_iter().find(|(word, _)| *word == text) {
        return put(&[], 0, sign, 0, out);
    }
    let (sign, unsigned) = text.strip_prefix('-').map_or((0, text), |rest| (NEGATIVE, rest));
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let padding = |part: &str| "0".repeat(part.len().next_multiple_of(4) - part.len());
    let all = [&padding(whole), whole, fraction, &padding(fraction)].concat();
    let digit = |four: &[u8]| four.iter().fold(0, |sum, byte| sum * 10 + u16::from(byte & 0xf));
    let digits: Vec<_> = all.as_bytes().chunks(4).map(digit).collect();
    put(&digits, fraction.len().div_ceil(4), sign, fraction.len() as u16, out);
}

#[inline]
fn put(digits: &[u16], after_point: usize, sign: u16, scale: u16, out: &mut Vec<u8>) {
    let power = digits.len() as i16 - after_point as i16 - 1;
    out.extend_from_slice(&(8 + 2 * digits.len() as u32).to_be_bytes());
    for word in [digits.len() as u16, power as u16, sign, scale].iter().chain(digits) {
        out.extend_from_slice(&word.to_be_bytes());
    }
}

/// The first digit's power, the sign, the scale and the digits.
#[inline(always)]
fn parts(bytes: &[u8]) -> Option<(i32, u16, u16, &[[u8; 2]])> {
    let ([_, power, sign, scale], digits) = bytes.as_chunks::<2>().0.split_first_chunk()?;
    Some((
        i16::from_be_bytes(*power).into(),
        u16::from_be_bytes(*sign),
        u16::from_be_bytes(*scale),
        digits,
    ))
}

/// A number of up to 18 digits.
#[inline(always)]
pub(super) fn read_short(bytes: &[u8]) -> Option<Decimal> {
    let (power, sign, scale, digits) =
        parts(bytes).filter(|(_, sign, scale, _)| *sign <= NEGATIVE && *scale <= 18)?;
    let mut values = digits.iter().map(|digit| i64::from(u16::from_be_bytes(*digit)));
    let all =
        values.try_fold(0_i64, |sum, digit| sum.checked_mul(BASE as i64)?.checked_add(digit))?;
    let units = match (power + 1 - digits.len() as i32) * 4 + i32::from(scale) {
        -1 => all / 10,
        -2 => all / 100,
        -3 => all / 1000,
        shift => all.checked_mul(10_i64.checked_pow(shift.try_into().ok()?)?)?,
    };
    (units < 10_i64.pow(18))
        .then(|| Decimal::new(if sign == NEGATIVE { -units } else { units }, scale as u8))
}

/// Any number. What is not one, or infinite, comes as a float.
#[cold]
pub(super) fn read_long(bytes: &[u8]) -> Option<Cell<'static>> {
    let (power, sign, scale, digits) = parts(bytes)?;
    let sign = match sign {
        NAN => return Some(Cell::Float(f64::NAN)),
        INFINITY => return Some(Cell::Float(f64::INFINITY)),
        MINUS_INFINITY => return Some(Cell::Float(f64::NEG_INFINITY)),
        NEGATIVE => "-",
        _ => "",
    };
    let four = |of: i32| {
        let digit = usize::try_from(power - of).ok().and_then(|at| digits.get(at));
        format!("{:04}", digit.map_or(0, |digit| u16::from_be_bytes(*digit)))
    };
    let whole: String = (0..=power.max(0)).rev().map(four).collect();
    let fraction: String = (1..=i32::from(scale.div_ceil(4))).map(|of| four(-of)).collect();
    parse_number(&format!("{sign}{whole}.{}e0", &fraction[..usize::from(scale)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_come_back_with_their_scale() {
        let long = "-4827160395.0918273645 18446744073709551617 -9223372036854775808 0.00000000000000000000012";
        for text in format!("0 0.00 7 -10000 12.50 0.00001 99999999999999999.9 {long}").split(' ') {
            let mut bytes = Vec::new();
            write(&parse_number(text).unwrap(), &mut bytes);
            assert_eq!(read_long(&bytes[4..]).unwrap().to_string(), text);
            assert!(
                read_short(&bytes[4..])
                    .map_or(text.len() > 18, |short| Cell::Decimal(short).to_string() == text)
            );
        }
    }
}
