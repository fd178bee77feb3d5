//! The names of tables and columns, which reach SQL only in quotes.

use std::fmt;

use batch_core::{Error, Result};
use batch_repository::Backend;

use crate::schema::names;

/// A table's name, with its schema if one was given.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct TableName {
    pub(crate) schema: Option<String>,
    pub(crate) name: String,
    /// The schema in which the database found the table. SQL names it from then on, so that it
    /// reaches the same table whatever becomes of the search path.
    found_in: Option<String>,
}

impl TableName {
    /// A name without a schema.
    pub(crate) fn bare(name: String) -> Self {
        Self { schema: None, name, found_in: None }
    }

    /// The same name, once the database has found the table in `schema`.
    pub(crate) fn found_in(&self, schema: String) -> Self {
        Self { found_in: Some(schema), ..self.clone() }
    }

    /// The schema in which the table was found, or else the one that was given.
    pub(crate) fn resolved_schema(&self) -> Option<&str> {
        self.found_in.as_deref().or(self.schema.as_deref())
    }

    /// The name as if its resolved schema had been given.
    pub(crate) fn qualified(&self) -> Self {
        Self { schema: self.resolved_schema().map(str::to_owned), ..Self::bare(self.name.clone()) }
    }

    /// Reads `name` or `schema.name`. Double quotes keep a dot inside a name.
    ///
    /// SQLite has no schemas but `main`, so there any other dot is part of the name.
    pub(crate) fn parse(text: &str, backend: Backend) -> Result<Self> {
        let invalid = |why: &str| Error::invalid(format!("{text:?} is not a table's name: {why}"));
        let mut parts = split(text).ok_or_else(|| invalid("a quote is never closed"))?;
        if backend == Backend::Sqlite {
            if parts.len() > 1 && parts[0] == "main" {
                parts.remove(0);
            }
            parts = vec![parts.join(".")];
        } else if parts.iter().any(|part| names::shortened(part) != *part) {
            return Err(invalid("PostgreSQL keeps only 63 bytes of a name"));
        }
        if parts.len() > 2 || parts.iter().any(|part| part.is_empty() || part.contains('\0')) {
            return Err(invalid("write it as name or schema.name"));
        }
        let bare = Self::bare(parts.pop().unwrap_or_default());
        Ok(Self { schema: parts.pop(), ..bare })
    }

    /// As SQL needs it.
    pub(crate) fn quoted(&self) -> String {
        match self.found_in.as_ref().or(self.schema.as_ref()) {
            Some(schema) => format!("{}.{}", quote(schema), quote(&self.name)),
            None => quote(&self.name),
        }
    }

    /// As the history has it, where `public.receipts` is `receipts`.
    pub(crate) fn recorded(&self) -> String {
        let schema = self.schema.clone().filter(|schema| schema != "public");
        Self { schema, ..self.clone() }.to_string()
    }
}

/// In a spelling that `parse` reads back.
impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spelt =
            |part: &String| if part.contains(['.', '"']) { quote(part) } else { part.clone() };
        let parts: Vec<_> = self.schema.iter().chain([&self.name]).map(spelt).collect();
        f.write_str(&parts.join("."))
    }
}

fn split(text: &str) -> Option<Vec<String>> {
    let (mut parts, mut part, mut quoted) = (Vec::new(), String::new(), false);
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '"' if quoted && letters.next_if_eq(&'"').is_some() => part.push('"'),
            '"' if quoted || part.is_empty() => quoted = !quoted,
            '.' if !quoted => parts.push(std::mem::take(&mut part)),
            _ => part.push(letter),
        }
    }
    parts.push(part);
    (!quoted).then_some(parts)
}

/// One name, as SQL needs it.
pub(crate) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Pieces of SQL with `separator` between them.
pub(crate) fn joined(pieces: impl IntoIterator<Item = String>, separator: &str) -> String {
    pieces.into_iter().collect::<Vec<_>>().join(separator)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quoted(text: &str, backend: Backend) -> Option<String> {
        let name = TableName::parse(text, backend).ok()?;
        assert_eq!(TableName::parse(&name.to_string(), backend).unwrap(), name);
        Some(name.quoted())
    }

    #[test]
    fn any_text_stays_one_name() {
        assert_eq!(quoted("Sales.t", Backend::Postgres).unwrap(), r#""Sales"."t""#);
        assert_eq!(quoted(r#""a.b""#, Backend::Postgres).unwrap(), r#""a.b""#);
        assert_eq!(quoted(r#"5" nails; --"#, Backend::Postgres).unwrap(), r#""5"" nails; --""#);
        assert_eq!(quoted("main.a.b", Backend::Sqlite).unwrap(), r#""a.b""#);
        for text in ["", "a.", "a.b.c", "\"a", &"x".repeat(64)] {
            assert_eq!(quoted(text, Backend::Postgres), None, "{text}");
        }
    }
}
