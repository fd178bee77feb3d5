//! The spellings that nearly all typed cells have, read in a few instructions.

use chrono::NaiveDate;

use super::{Cell, Decimal, MICROS_PER_DAY, days_of};

/// A number or time that is spelt exactly as [`Cell`] displays it, or with a `T` before the time.
///
/// Unlike a cell it fits in registers, which is most of what makes reading fast.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Plain {
    Integer(i64),
    Decimal(Decimal),
    Date(i32),
    Timestamp(i64),
}

impl Plain {
    #[inline(always)]
    pub(crate) fn parse(text: &str) -> Option<Self> {
        match text.as_bytes() {
            [_, _, _, _, b'-', _, _, b'-', _, _, ..] => Self::moment(text.as_bytes()),
            [b'-', unsigned @ ..] => Self::number(unsigned, -1),
            unsigned => Self::number(unsigned, 1),
        }
    }

    #[inline(always)]
    fn number(unsigned: &[u8], sign: i64) -> Option<Self> {
        let (mut units, mut at) = (0_u64, 0);
        let mut digits = |at: &mut usize| {
            while let Some(digit @ 0..=9) = unsigned.get(*at).map(|byte| byte.wrapping_sub(b'0')) {
                (units, *at) = (units.wrapping_mul(10).wrapping_add(digit.into()), *at + 1);
            }
        };
        digits(&mut at);
        let whole = at;
        if unsigned.get(at) == Some(&b'.') {
            at += 1;
            digits(&mut at);
        }
        let is_padded = whole != 1 && unsigned.first().is_none_or(|first| *first <= b'0');
        if at != unsigned.len()
            || at > 19
            || at == whole + 1
            || is_padded
            || (units == 0 && sign < 0)
        {
            return None;
        }
        let units = i64::try_from(units).ok()? * sign;
        Some(if at == whole {
            Self::Integer(units)
        } else {
            Self::Decimal(Decimal::new(units, (at - whole - 1) as u8))
        })
    }

    #[inline(always)]
    fn moment(bytes: &[u8]) -> Option<Self> {
        let pair = |at: usize| {
            let (tens, ones) = (bytes[at].wrapping_sub(b'0'), bytes[at + 1].wrapping_sub(b'0'));
            (tens <= 9 && ones <= 9).then(|| u32::from(tens * 10 + ones))
        };
        let year = Some(pair(0)? * 100 + pair(2)?).filter(|year| *year > 0)?;
        let days = days_of(NaiveDate::from_ymd_opt(year as i32, pair(5)?, pair(8)?)?);
        match bytes[10..] {
            [] => Some(Self::Date(days)),
            [b' ' | b'T', _, _, b':', _, _, b':', _, _] => {
                let (hour, minute, second) = (pair(11)?, pair(14)?, pair(17)?);
                let time = i64::from(hour * 3600 + minute * 60 + second) * 1_000_000;
                (hour < 24 && minute < 60 && second < 60)
                    .then(|| Self::Timestamp(i64::from(days) * MICROS_PER_DAY + time))
            }
            _ => None,
        }
    }

    #[inline(always)]
    pub(crate) fn cell(self) -> Cell<'static> {
        match self {
            Self::Integer(number) => Cell::Integer(number),
            Self::Decimal(decimal) => Cell::Decimal(decimal),
            Self::Date(days) => Cell::Date(days),
            Self::Timestamp(micros) => Cell::Timestamp(micros),
        }
    }
}

#[cfg(test)]
mod tests {
    use batch_core::schema::ColumnType;
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::fit;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn it_is_what_the_general_reading_gives_and_displays(
            text in "[-+]?[0-9]{0,20}(\\.[0-9]{0,4})?|[0.-]{0,4}|[02]0[03][02]-[01][0-3]-[0-3][09]( [0-2][0-4]:[056]9:[056]0)?"
        ) {
            if let Some(plain) = Plain::parse(&text) {
                // A space makes `fit` take the general way.
                let (kinds, spaced) = ([ColumnType::DECIMAL, ColumnType::Date, ColumnType::TIMESTAMP], format!("{text} "));
                prop_assert!(kinds.iter().any(|kind| fit(*kind, Cell::text(&spaced)).is_ok_and(|cell| cell.is_same(&plain.cell()))));
                prop_assert_eq!(plain.cell().to_string(), text);
            }
        }
    }
}
