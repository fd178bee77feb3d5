//! A ceiling on rejects or deletions.

use std::str::FromStr;

use derive_more::{Display, From};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Error;

/// A maximum number or percentage of records. It is written `100` or `2.5%`.
#[derive(Debug, Clone, Copy, PartialEq, Display, From)]
pub enum Limit {
    /// A number of records.
    #[from]
    Count(u64),
    /// A percentage of all records.
    #[display("{_0}%")]
    Percent(f64),
}

impl Limit {
    /// How many records out of `total` the limit allows.
    pub fn allowed(self, total: u64) -> u64 {
        match self {
            Self::Count(count) => count,
            // In millionths of a percent, since 0.29 * 100 is just under 29 as a float.
            Self::Percent(percent) => {
                let share = (percent * 1e6).round() as u128;
                u64::try_from(u128::from(total) * share / 100_000_000).unwrap_or(u64::MAX)
            }
        }
    }
}

impl Default for Limit {
    fn default() -> Self {
        Self::Count(0)
    }
}

impl FromStr for Limit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let limit = match text.trim().strip_suffix('%') {
            Some(share) => {
                share.trim().parse().ok().filter(|p| (0.0..=100.0).contains(p)).map(Self::Percent)
            }
            None => text.trim().parse().ok().map(Self::Count),
        };
        limit.ok_or_else(|| {
            Error::invalid(format!("{text:?} is neither a count nor a share from 0% to 100%"))
        })
    }
}

impl Serialize for Limit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Limit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        count_or_text(deserializer)
    }
}

/// Parses a value that may be written as a number or as text.
pub(crate) fn count_or_text<'de, T: FromStr<Err = Error>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a count, or text in quotes")]
    enum Written {
        Count(u64),
        Text(String),
    }
    let text = match Written::deserialize(deserializer)? {
        Written::Count(count) => count.to_string(),
        Written::Text(text) => text,
    };
    text.parse().map_err(de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_rounds_down_and_is_exact() {
        let allowed = |text: &str, total| text.parse::<Limit>().unwrap().allowed(total);
        assert_eq!(allowed("29%", 100), 29);
        assert_eq!(allowed("0.1%", 1999), 1);
        assert_eq!(allowed("7", 3), 7);
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["-1", "101%", "NaN%", "many", ""] {
            assert!(text.parse::<Limit>().is_err(), "{text}");
        }
    }
}
