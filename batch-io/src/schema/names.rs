//! Which field goes to which column.

use std::collections::HashMap;

use batch_core::{
    Error, Remedy, Result, Setting, nearest,
    schema::{Column, Field},
};
use sha2::{Digest, Sha256};

use crate::value::quoted;

/// PostgreSQL silently cuts longer names.
const LONGEST_NAME: usize = 63;

/// Starts the name of a field that a record takes from its parent.
pub(crate) const UP: &str = "../";
pub(crate) const CURRENCIES: &str = "$€£¥₹";
/// The signs that carry meaning in a name, besides currency signs and a minus at its end.
const SIGNS: &str = "<>=≤≥≠+±%‰¢₩₽₺₪₫₴฿₦₱";

/// A name, or anything that has one. The functions here take lists of any of them.
pub(crate) trait Named {
    fn name(&self) -> &str;
}

impl Named for str {
    fn name(&self) -> &str {
        self
    }
}

impl Named for String {
    fn name(&self) -> &str {
        self
    }
}

impl Named for Field {
    fn name(&self) -> &str {
        &self.name
    }
}

impl Named for Column {
    fn name(&self) -> &str {
        &self.name
    }
}

impl<N: Named + ?Sized> Named for &N {
    fn name(&self) -> &str {
        N::name(self)
    }
}

impl<N: Named, T> Named for (N, T) {
    fn name(&self) -> &str {
        self.0.name()
    }
}

/// A name without its case, spaces and separators. Signs that carry meaning stay, so that
/// `age <18` is not `age >18`, and `Growth %` is not `Growth`.
pub(crate) fn loose(name: &str) -> String {
    let counts = |letter: &char| {
        letter.is_alphanumeric() || CURRENCIES.contains(*letter) || SIGNS.contains(*letter)
    };
    let trailing_minus = name.trim_end().ends_with(['-', '−']).then_some('-');
    name.chars().filter(counts).flat_map(char::to_lowercase).chain(trailing_minus).collect()
}

/// Whether two names differ only in case, spaces and separators.
pub(crate) fn same(one: &str, another: &str) -> bool {
    loose(one) == loose(another)
}

/// Whether two lists have the [`same`] names in the same order.
pub(crate) fn are_alike(one: &[String], another: &[String]) -> bool {
    one.iter().map(|name| loose(name)).eq(another.iter().map(|name| loose(name)))
}

/// A name's letters and digits alone, in lower case.
pub(crate) fn alphanumeric(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether a column is for a parent's field, and the field is the record's own.
fn clashes(field: &str, column: &str) -> bool {
    column.starts_with(UP) && !field.starts_with(UP)
}

/// A name that PostgreSQL keeps whole: its start and a digest of all of it, if it is too long.
pub(crate) fn shortened(name: &str) -> String {
    if name.len() <= LONGEST_NAME {
        return name.to_owned();
    }
    let digest = hex::encode(&Sha256::digest(name)[..4]);
    let end =
        (0..LONGEST_NAME - digest.len()).rfind(|end| name.is_char_boundary(*end)).unwrap_or(0);
    format!("{}_{digest}", &name[..end])
}

/// For each field, the position of its column: the one of exactly its name, or else the one whose
/// name differs only in case, spaces and separators. Fails if that is not one to one.
pub(crate) fn pair(fields: &[impl Named], columns: &[impl Named]) -> Result<Vec<Option<usize>>> {
    let fields: Vec<_> = fields.iter().map(Named::name).collect();
    let columns: Vec<_> = columns.iter().map(Named::name).collect();
    let by_name: HashMap<_, _> = columns.iter().zip(0..).map(|(name, at)| (*name, at)).collect();
    let exact =
        |field: &&str| by_name.get(field).or_else(|| by_name.get(&*shortened(field))).copied();
    let mut pairs: Vec<Option<usize>> = fields.iter().map(exact).collect();
    let mut taken_by = vec![None; columns.len()];
    for (field, column) in pairs.iter().enumerate() {
        column.iter().for_each(|column| taken_by[*column] = Some(field));
    }
    let mut by_loose = HashMap::<_, Vec<_>>::new();
    for (at, name) in columns.iter().enumerate().filter(|(at, _)| taken_by[*at].is_none()) {
        by_loose.entry(loose(name)).or_default().push(at);
    }
    by_loose.remove("");
    for (at, field) in fields.iter().enumerate() {
        let candidates = by_loose.get(&loose(field)).filter(|_| pairs[at].is_none());
        let candidates = candidates.into_iter().flatten().copied();
        match candidates.filter(|column| !clashes(field, columns[*column])).collect::<Vec<_>>()[..]
        {
            [] => {}
            [column] => match taken_by[column].replace(at) {
                None => pairs[at] = Some(column),
                Some(other) => {
                    let (other, column) = (fields[other], columns[column]);
                    return Err(Error::invalid(format!(
                        "fields {other:?} and {field:?} both match column {column:?}"
                    )));
                }
            },
            [one, another, ..] => {
                let (one, another) = (columns[one], columns[another]);
                return Err(Error::invalid(format!(
                    "field {field:?} matches both column {one:?} and column {another:?}"
                )));
            }
        }
    }
    Ok(pairs)
}

/// The fields that match none of the columns, either by name or by a name that differs only in
/// case, spaces and separators. Fails if the others do not match one to one.
pub fn without_column(fields: &[String], columns: &[String]) -> Result<Vec<String>> {
    let paired = fields.iter().zip(pair(fields, columns)?);
    Ok(paired.filter(|(_, column)| column.is_none()).map(|(field, _)| field.clone()).collect())
}

/// The position among `fields` of the one that a user means by `name`, in an option about `what`.
pub(crate) fn find(what: &str, name: &str, fields: &[impl Named]) -> Result<usize> {
    if let Some(exact) = fields.iter().position(|field| field.name() == name) {
        return Ok(exact);
    }
    pair(fields, &[name])?.iter().position(Option::is_some).ok_or_else(|| {
        let all = || format!("the fields are {}", listed(fields));
        Error::invalid(format!("{what} names {name:?}, but there is no such field"))
            .with_hint(suggestion(name, fields).unwrap_or_else(all))
    })
}

/// A hint that names the one of `known` of which `name` may be a misspelling.
pub(crate) fn suggestion(name: &str, known: &[impl Named]) -> Option<String> {
    nearest(name, known.iter().map(Named::name)).map(|near| format!("did you mean {near:?}?"))
}

/// The remedy that sends a field to a column.
pub(crate) fn rename_option(field: &str, column: &str) -> Remedy {
    Setting::Rename.to(format_args!("{field}={column}"))
}

/// Names in quotes, for a message.
pub(crate) fn listed(names: &[impl Named]) -> String {
    const MOST: usize = 30;
    let shown: Vec<_> = names.iter().take(MOST).map(|name| quoted(name.name())).collect();
    match names.len().checked_sub(MOST) {
        Some(more @ 1..) => format!("{} and {more} more", shown.join(", ")),
        _ => shown.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exact_names_go_first() {
        let pairs =
            pair(&["Total", "total", "Receipt ID", "%"], &["receipt_id", "total", "TOTAL", "#"]);
        assert_eq!(pairs.unwrap(), [Some(2), Some(1), Some(0), None]);
    }

    #[test]
    fn signs_tell_names_apart() {
        let fields = ["age >18", "Growth", "Price ($)", "A+", "A-", "net-price", "Share %"];
        let columns = ["age <18", "Growth %", "price €", "a", "net_price", "share_%"];
        assert_eq!(
            pair(&fields, &columns).unwrap(),
            [None, None, None, None, None, Some(4), Some(5)]
        );
    }

    #[test]
    fn a_match_must_be_one_to_one() {
        assert!(pair(&["A b", "a-b"], &["a_b"]).is_err());
        assert!(pair(&["a_b"], &["A b", "a-b"]).is_err());
    }

    #[test]
    fn long_names_stay_distinct_and_are_found_again() {
        let (one, another) = ("ü".repeat(40) + "1", "ü".repeat(40) + "2");
        let columns = [shortened(&another), shortened(&one)];
        assert!(columns.iter().all(|name| name.len() <= LONGEST_NAME));
        assert_eq!(pair(&[one, another], &columns).unwrap(), [Some(1), Some(0)]);
    }
}
