//! A number as a user's exact decimal.

use serde::de::Visitor;

use super::{DecodeError, Decoded};
use crate::{
    record::rust_type,
    value::{Digits, quoted},
};

/// Gives a decimal type its digits as a string, which loses none of them.
pub(super) fn visit_decimal<'de, V: Visitor<'de>>(plain: &str, visitor: V) -> Decoded<V::Value> {
    if rust_type::is_rust_decimal::<V::Value>() && would_be_rounded(plain) {
        return Err(DecodeError::Other(format!(
            "{} has too many digits for Decimal",
            quoted(plain)
        )));
    }
    visitor.visit_str(plain)
}

/// rust_decimal keeps 96 bits and 28 decimal places, and rounds a longer fraction without an error.
fn would_be_rounded(plain: &str) -> bool {
    let is_short = plain.len() <= 28 && !plain.contains(['e', 'E']);
    !is_short
        && Digits::parse(plain).is_some_and(|(number, _)| {
            let units = Digits { exponent: 0, ..number.clone() }.to_cell(0).to_string();
            let fits = units.parse::<i128>().is_ok_and(|units| units.unsigned_abs() < 1 << 96);
            number.exponent < -28 || !fits
        })
}
