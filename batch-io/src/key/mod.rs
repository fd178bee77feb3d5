//! Keys as bytes: equal exactly when the target takes the keys to be equal, and mostly in its order.
//!
//! Each part is a tag and a value, so a key can be read back without knowing its types. The history
//! stores these bytes, so the tags are fixed.

mod blocks;
#[cfg(any(test, not(feature = "zstd")))]
mod raw_frame;
pub(crate) mod spool;
mod table_key;

use std::borrow::Cow;

use batch_core::{Result, connector::Requirements, ledger::Manifest, schema::Fold};
pub(crate) use blocks::{BlockWriter, KeyEntry, KeyReader, in_part};
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub(crate) use table_key::KeyColumn;
pub(crate) use table_key::TableKey;

use crate::{
    Cell,
    value::{Digits, parse_number},
};

/// The pinned option that names a key of the source's own, when the target's is computed.
pub(crate) const SOURCE_KEY: &str = "source key";

/// The entry in a manifest's detail which says that the source's key is the target's too.
const SAME_KEY: &str = "source key is the target's";

const MISSING: u8 = 1;
const BOOLEAN: u8 = 2;
const INTEGER: u8 = 3;
const DECIMAL: u8 = 4;
const TEXT: u8 = 5;
const BYTES: u8 = 6;
const DATE: u8 = 7;
const TIMESTAMP: u8 = 8;
const INSTANT: u8 = 9;
const UNREADABLE: u8 = 10;

/// Whether the manifest's key identifies source records only, and may differ from the target's.
pub(crate) fn is_sources_own(manifest: &Manifest) -> bool {
    manifest.options.contains_key(SOURCE_KEY)
        && manifest.detail.iter().all(|(name, _)| name != SAME_KEY)
}

/// Notes that the source's key is the target's too, unless a processor computes the target's.
/// The caller has found that both keys name the same fields.
pub(crate) fn note_same_names(requirements: &Requirements, manifest: &mut Manifest) -> Result<()> {
    let is_computed = requirements.may_compute_key || requirements.options.contains_key(SOURCE_KEY);
    if !is_computed && !requirements.key.is_empty() {
        manifest.detail.put(SAME_KEY, true)?;
    }
    Ok(())
}

/// A digest of the rules by which keys were made. Keys can be compared only if theirs are equal.
pub(crate) fn form_digest(rules: &serde_json::Value) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(rules.to_string().as_bytes()))
}

/// Appends one part, which has been fitted to its column.
#[inline(always)]
pub(crate) fn push(key: &mut Vec<u8>, part: &Cell<'_>, fold: Fold) {
    match part {
        Cell::Null => key.push(MISSING),
        Cell::Boolean(truth) => key.extend_from_slice(&[BOOLEAN, u8::from(*truth)]),
        Cell::Integer(number) => push_number(key, INTEGER, *number),
        Cell::Decimal(_) | Cell::LongDecimal(_) | Cell::Float(_) => push_decimal(key, part),
        Cell::Text(text) => push_bytes(key, TEXT, folded(text, fold).as_bytes()),
        Cell::Bytes(bytes) => push_bytes(key, BYTES, bytes),
        Cell::Date(days) => push_number(key, DATE, i64::from(*days)),
        Cell::Timestamp(micros) => push_number(key, TIMESTAMP, *micros),
        Cell::Instant(micros) => push_number(key, INSTANT, *micros),
    }
}

fn push_decimal(key: &mut Vec<u8>, part: &Cell<'_>) {
    match Digits::of(part).map_or_else(|| part.to_owned(), |digits| digits.to_cell(0)) {
        Cell::Integer(number) => push_number(key, INTEGER, number),
        shortest => push_bytes(key, DECIMAL, shortest.to_string().as_bytes()),
    }
}

/// Appends the text of a part that does not fit its column, so that its reject can still be found.
pub(crate) fn push_unreadable(key: &mut Vec<u8>, text: &str) {
    push_bytes(key, UNREADABLE, text.as_bytes());
}

#[inline]
fn folded(text: &str, fold: Fold) -> Cow<'_, str> {
    match fold {
        Fold::Exact => text.into(),
        Fold::AsciiCase => text.to_ascii_lowercase().into(),
        Fold::Case => text.chars().flat_map(char::to_lowercase).collect(),
        Fold::TrailingSpaces => text.trim_end_matches(' ').into(),
    }
}

#[inline]
fn push_number(key: &mut Vec<u8>, tag: u8, number: i64) {
    key.push(tag);
    key.extend_from_slice(&(number ^ i64::MIN).to_be_bytes());
}

/// Ends with a zero byte. A zero byte inside is followed by 0xff, which is no tag.
#[inline]
fn push_bytes(key: &mut Vec<u8>, tag: u8, mut bytes: &[u8]) {
    key.push(tag);
    while let Some(zero) = memchr::memchr(0, bytes) {
        key.extend_from_slice(&bytes[..=zero]);
        key.push(0xff);
        bytes = &bytes[zero + 1..];
    }
    key.extend_from_slice(bytes);
    key.push(0);
}

/// The parts of a key. One that was missing is NULL, and one that was unreadable is its text.
#[cfg(any(test, feature = "database"))]
pub(crate) fn cells(key: &[u8]) -> Vec<Cell<'static>> {
    parts(key).map(|(_, cell)| cell).collect()
}

/// The parts of a key as people write them.
pub(crate) fn texts(key: &[u8]) -> Vec<String> {
    parts(key).map(|(_, cell)| cell.to_string()).collect()
}

/// A record's key as the ledger shows it. Where there is none, the record's number stands for it.
pub(crate) fn shown(key: &[u8], ordinal: u64) -> Vec<String> {
    if key.is_empty() { vec![(ordinal + 1).to_string()] } else { texts(key) }
}

/// Whether a row could have this key: no part is missing or unreadable.
#[cfg(any(test, feature = "database"))]
pub(crate) fn is_whole(key: &[u8]) -> bool {
    !key.is_empty() && parts(key).all(|(tag, _)| !matches!(tag, MISSING | UNREADABLE))
}

fn parts(mut rest: &[u8]) -> impl Iterator<Item = (u8, Cell<'static>)> {
    std::iter::from_fn(move || {
        let tag = *rest.split_off_first()?;
        let cell = match tag {
            MISSING => Cell::Null,
            BOOLEAN => Cell::Boolean(*rest.split_off_first()? == 1),
            INTEGER => Cell::Integer(take_number(&mut rest)?),
            DATE => Cell::Date(take_number(&mut rest)? as i32),
            TIMESTAMP => Cell::Timestamp(take_number(&mut rest)?),
            INSTANT => Cell::Instant(take_number(&mut rest)?),
            BYTES => Cell::Bytes(take_bytes(&mut rest)?.into()),
            _ => {
                let text = String::from_utf8(take_bytes(&mut rest)?).ok()?;
                let number = (tag == DECIMAL).then(|| parse_number(&text)).flatten();
                number.unwrap_or(Cell::Text(text.into()))
            }
        };
        Some((tag, cell))
    })
}

fn take_number(rest: &mut &[u8]) -> Option<i64> {
    Some(i64::from_be_bytes(rest.split_off(..8)?.try_into().ok()?) ^ i64::MIN)
}

fn take_bytes(rest: &mut &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        bytes.extend_from_slice(rest.split_off(..=memchr::memchr(0, rest)?)?);
        if rest.first() != Some(&0xff) {
            bytes.pop();
            return Some(bytes);
        }
        rest.split_off_first();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Decimal;

    fn key(parts: &[Cell<'_>], fold: Fold) -> Vec<u8> {
        let mut key = Vec::new();
        parts.iter().for_each(|part| push(&mut key, part, fold));
        key
    }

    #[test]
    fn parts_come_back() {
        let parts = [
            Cell::text("a\0b"),
            Cell::Integer(-3),
            Cell::Bytes(vec![0, 0xff, 0].into()),
            Cell::Decimal(Decimal::new(15, 1)),
            Cell::Date(-1),
        ];
        assert_eq!(cells(&key(&parts, Fold::Exact)), parts);
        assert!(is_whole(&key(&parts, Fold::Exact)));
        assert!(!is_whole(&key(&[Cell::Integer(1), Cell::Null], Fold::Exact)));
    }

    #[test]
    fn equal_values_have_equal_bytes() {
        let exact = |part| key(&[part], Fold::Exact);
        assert_eq!(exact(Cell::Decimal(Decimal::new(200, 2))), exact(Cell::Integer(2)));
        assert_eq!(key(&[Cell::text("Ab")], Fold::AsciiCase), exact(Cell::text("ab")));
        assert!(exact(Cell::Integer(-1)) < exact(Cell::Integer(0)));
        assert!(exact(Cell::text("a")) < exact(Cell::text("a\0")));
    }
}
