//! Functions of text. Positions count characters, from 1. What is unchanged or only cut is not copied.

use std::{borrow::Cow, ops::Range};

use super::{MAX_TEXT_BYTES, too_long};
use crate::{
    Cell,
    expr::{node::Evaluated, number::whole},
};

/// The text of an argument; empty if that was left out.
#[inline]
pub(super) fn of<'a>(cell: &'a Cell<'_>) -> &'a str {
    if let Cell::Text(text) = cell { text } else { "" }
}

fn or<'a>(cell: &'a Cell<'_>, default: &'a str) -> &'a str {
    if cell.is_null() { default } else { of(cell) }
}

#[inline]
fn cut(cell: Cell<'_>, bytes: Range<usize>) -> Evaluated<'_> {
    Ok(match cell {
        Cell::Text(Cow::Borrowed(text)) => Cell::text(&text[bytes]),
        Cell::Text(Cow::Owned(mut text)) => {
            text.truncate(bytes.end);
            text.drain(..bytes.start);
            Cell::Text(text.into())
        }
        other => other,
    })
}

/// Where the text's first `count` characters end.
#[inline]
fn after(text: &str, count: i64) -> usize {
    text.char_indices().nth(usize::try_from(count).unwrap_or(0)).map_or(text.len(), |(at, _)| at)
}

fn count(text: &str) -> i64 {
    text.chars().count() as i64
}

pub(super) fn upper([text, ..]: [Cell<'_>; 3]) -> Evaluated<'_> {
    let is_upper = of(&text).bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_lowercase());
    Ok(if is_upper { text } else { Cell::Text(of(&text).to_uppercase().into()) })
}

pub(super) fn lower([text, ..]: [Cell<'_>; 3]) -> Evaluated<'_> {
    let is_lower = of(&text).bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
    Ok(if is_lower { text } else { Cell::Text(of(&text).to_lowercase().into()) })
}

pub(super) fn length([text, ..]: [Cell<'_>; 3]) -> Evaluated<'_> {
    Ok(Cell::Integer(count(of(&text))))
}

pub(super) fn trim<const START: bool, const END: bool>(
    [cell, what, _]: [Cell<'_>; 3],
) -> Evaluated<'_> {
    let (text, what) = (of(&cell), or(&what, " "));
    let is_trimmed = |letter: char| what.contains(letter);
    let ended = if END { text.trim_end_matches(is_trimmed) } else { text };
    let kept = if START { ended.trim_start_matches(is_trimmed) } else { ended };
    let bytes = ended.len() - kept.len()..ended.len();
    cut(cell, bytes)
}

pub(super) fn substring([cell, from, length]: [Cell<'_>; 3]) -> Evaluated<'_> {
    let (text, skipped) = (of(&cell), whole(&from)?.saturating_sub(1));
    let end = match length {
        Cell::Null => text.len(),
        length => match whole(&length)? {
            ..0 => return Err("a substring cannot have a negative length".to_owned()),
            length => after(text, skipped.saturating_add(length)),
        },
    };
    let bytes = after(text, skipped)..end;
    cut(cell, bytes)
}

pub(super) fn left([cell, length, _]: [Cell<'_>; 3]) -> Evaluated<'_> {
    let (text, length) = (of(&cell), whole(&length)?);
    let end = after(text, if length < 0 { count(text) + length } else { length });
    cut(cell, 0..end)
}

pub(super) fn right([cell, length, _]: [Cell<'_>; 3]) -> Evaluated<'_> {
    let (text, length) = (of(&cell), whole(&length)?);
    let skipped = if length < 0 { length.saturating_neg() } else { count(text) - length };
    let bytes = after(text, skipped)..text.len();
    cut(cell, bytes)
}

/// `lpad` and `rpad`. Unlike PostgreSQL's, they never cut a text that is too long.
pub(super) fn pad<const START: bool>([cell, length, fill]: [Cell<'_>; 3]) -> Evaluated<'_> {
    let (text, fill) = (of(&cell), or(&fill, " "));
    let missing = usize::try_from(whole(&length)?.saturating_sub(count(text))).unwrap_or(0);
    if missing > MAX_TEXT_BYTES / 4 {
        return Err(too_long());
    }
    let mut padded = String::with_capacity(text.len() + missing);
    padded.push_str(if START { "" } else { text });
    padded.extend(fill.chars().cycle().take(missing));
    padded.push_str(if START { text } else { "" });
    Ok(Cell::Text(padded.into()))
}

pub(super) fn replace([cell, from, to]: [Cell<'_>; 3]) -> Evaluated<'_> {
    let (text, from, to) = (of(&cell), of(&from), of(&to));
    match if from.is_empty() { 0 } else { text.matches(from).count() } {
        0 => Ok(cell),
        found if text.len() + found.saturating_mul(to.len()) > MAX_TEXT_BYTES => Err(too_long()),
        _ => Ok(Cell::Text(text.replace(from, to).into())),
    }
}

pub(super) fn position([text, part, _]: [Cell<'_>; 3]) -> Evaluated<'_> {
    let text = of(&text);
    Ok(Cell::Integer(text.find(of(&part)).map_or(0, |at| count(&text[..at]) + 1)))
}

pub(super) fn starts_with([text, start, _]: [Cell<'_>; 3]) -> Evaluated<'_> {
    Ok(Cell::Boolean(of(&text).starts_with(of(&start))))
}

pub(super) fn split_part([cell, separator, number]: [Cell<'_>; 3]) -> Evaluated<'_> {
    let (text, separator) = (of(&cell), of(&separator));
    let marks =
        || text.match_indices(separator).map(|(at, _)| at).filter(|_| !separator.is_empty());
    let index = match whole(&number)? {
        0 => return Err("the parts of a text count from 1".to_owned()),
        from_end @ ..0 => marks().count() as i64 + 1 + from_end,
        number => number - 1,
    };
    let starts = [0].into_iter().chain(marks().map(|at| at + separator.len()));
    let part = usize::try_from(index)
        .ok()
        .and_then(|index| starts.zip(marks().chain([text.len()])).nth(index));
    cut(cell, part.map_or(0..0, |(start, end)| start..end))
}

pub(super) fn like_in_any_case([text, pattern, escape]: [Cell<'_>; 3]) -> Evaluated<'_> {
    let lowered = |cell| lower([cell, Cell::Null, Cell::Null]);
    like([lowered(text)?, lowered(pattern)?, lowered(escape)?])
}

pub(super) fn like([text, pattern, escape]: [Cell<'_>; 3]) -> Evaluated<'_> {
    let mut escapes = or(&escape, "\\").chars();
    let (escape, None) = (escapes.next(), escapes.next()) else {
        return Err("the escape of LIKE must be one character".to_owned());
    };
    let (mut text, mut pattern) = (of(&text).chars(), of(&pattern).chars());
    // Only the last % ever needs to take more, so there is no deeper backtracking.
    let mut retry = None;
    loop {
        let wanted = match pattern.next() {
            letter @ Some(_) if letter == escape => {
                Some(pattern.next().ok_or("a LIKE pattern cannot end in its escape")?)
            }
            Some('%') => {
                retry = Some((text.clone(), pattern.clone()));
                continue;
            }
            Some('_') if text.next().is_some() => continue,
            Some('_') => return Ok(Cell::Boolean(false)),
            other => other,
        };
        match text.next() {
            None => return Ok(Cell::Boolean(wanted.is_none())),
            found if found == wanted => {}
            Some(_) => {
                let Some((rest, after_wildcard)) = &mut retry else {
                    return Ok(Cell::Boolean(false));
                };
                rest.next();
                (text, pattern) = (rest.clone(), after_wildcard.clone());
            }
        }
    }
}
