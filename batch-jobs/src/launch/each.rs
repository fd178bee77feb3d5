//! The values that one argument stands for: a range of dates or integers, or a glob's files.

use std::path::PathBuf;

use batch_core::{Error, Result};
use chrono::NaiveDate;

const MOST_VALUES: usize = 100_000;

/// The values that `text` stands for, in order. A range includes both ends. Any other text is one value.
pub(super) fn values(text: &str) -> Result<Vec<String>> {
    let (first, last) = text.split_once("..").unwrap_or_default();
    let range: Box<dyn Iterator<Item = String>> = if let (Ok(first), Ok(last)) =
        (first.parse::<NaiveDate>(), last.parse::<NaiveDate>())
    {
        Box::new(first.iter_days().take_while(move |day| *day <= last).map(|day| day.to_string()))
    } else if let (Ok(from), Ok(to)) = (first.parse::<i64>(), last.parse::<i64>()) {
        // `01..12` may be meant for a file's name.
        let width = if first.starts_with('0') { first.len() } else { 0 };
        Box::new((from..=to).map(move |number| format!("{number:0width$}")))
    } else if is_glob(text) {
        return Ok(files(text)?.iter().map(|path| path.display().to_string()).collect());
    } else {
        return Ok(vec![text.to_owned()]);
    };
    let values: Vec<_> = range.take(MOST_VALUES + 1).collect();
    match values.len() {
        0 => Err(Error::invalid(format!("the range {text} ends before it begins"))),
        1..=MOST_VALUES => Ok(values),
        _ => Err(Error::invalid(format!("the range {text} has more than {MOST_VALUES} values"))),
    }
}

pub(super) fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[']) && !text.contains("://") && !std::path::Path::new(text).exists()
}

/// The files that match, in order and as absolute paths.
pub(super) fn files(pattern: &str) -> Result<Vec<PathBuf>> {
    batch_io::Files::glob(pattern)?.iter().map(|path| crate::paths::absolute(path)).collect()
}

#[cfg(test)]
mod tests {
    use super::values;

    #[test]
    fn a_range_has_both_of_its_ends() {
        let days = values("2032-02-28..2032-03-01").unwrap();
        assert_eq!(days, ["2032-02-28", "2032-02-29", "2032-03-01"]);
        assert_eq!(values("-1..1").unwrap(), ["-1", "0", "1"]);
        assert_eq!(values("09..10").unwrap(), ["09", "10"]);
        assert_eq!(values("../inbox").unwrap(), ["../inbox"]);
    }

    #[test]
    fn an_empty_or_endless_range_is_refused() {
        assert!(values("2..1").is_err());
        assert!(values("1..9223372036854775807").is_err());
    }
}
