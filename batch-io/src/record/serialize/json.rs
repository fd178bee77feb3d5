//! A user's values as serde_json writes them.

use serde::Serialize;

use super::{EncodeError, Encoded, Parent, Sink, as_cell, each_field, walk};
use crate::Cell;

/// The JSON of the value of the field `name`.
pub(super) fn to_string<T: Serialize + ?Sized>(name: &str, value: &T) -> Encoded<String> {
    let json = serde_json::to_string(value).map_err(|error| in_field(name, error))?;
    check_finite(name, value, json.as_bytes())?;
    Ok(json)
}

/// Appends the members of the record's object, without the braces.
pub(super) fn write_members<T: Serialize>(record: &T, out: &mut Vec<u8>) -> Encoded {
    each_field(record, &mut Members { start: out.len(), out })
}

/// serde_json writes `null` for NaN and the infinities, which would lose them.
fn check_finite<T: Serialize + ?Sized>(name: &str, value: &T, json: &[u8]) -> Encoded {
    if memchr::memmem::find(json, b"null").is_none() {
        return Ok(());
    }
    walk(value, &mut Finite).map_err(|error| in_field(name, error))
}

fn in_field(name: &str, cause: impl std::fmt::Display) -> EncodeError {
    EncodeError::Custom(format!("column {name}: {cause}"))
}

struct Members<'a> {
    out: &'a mut Vec<u8>,
    /// Where the first member starts in `out`.
    start: usize,
}

impl Sink for Members<'_> {
    fn field<T: Serialize + ?Sized>(&mut self, name: &str, value: &T, _: Parent) -> Encoded {
        let (out, failed) = (&mut *self.out, |error| in_field(name, error));
        if out.len() > self.start {
            out.push(b',');
        }
        serde_json::to_writer(&mut *out, name).map_err(failed)?;
        out.push(b':');
        let start = out.len();
        serde_json::to_writer(&mut *out, value).map_err(failed)?;
        match out[start..] {
            [b'[' | b'{', ..] => check_finite(name, value, &out[start..]),
            // A field that is itself NaN or infinite is a string, as it is in an export of a table.
            [b'n', ..] => {
                _ = as_cell(value, |cell, _| {
                    if let Cell::Float(_) = cell {
                        out.splice(start.., format!("\"{cell}\"").into_bytes());
                    }
                    Ok(())
                });
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn skipped(&mut self, _: &str) -> Encoded {
        Ok(())
    }
}

/// Fails if a value holds NaN or an infinity, however deep inside.
struct Finite;

impl Sink for Finite {
    fn plain(&mut self, cell: Cell<'_>, _: &'static str) -> Encoded {
        match cell {
            Cell::Float(float) if !float.is_finite() => {
                Err(EncodeError::Custom(format!("it holds {float}, which JSON has no number for")))
            }
            _ => Ok(()),
        }
    }

    fn plain_f32(&mut self, float: f32, type_name: &'static str) -> Encoded {
        self.plain(Cell::Float(float.into()), type_name)
    }

    fn open(&self, _: Parent) -> Encoded {
        Ok(())
    }

    fn field<T: Serialize + ?Sized>(&mut self, _: &str, value: &T, _: Parent) -> Encoded {
        walk(value, self)
    }
}
