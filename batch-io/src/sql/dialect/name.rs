//! Parsing the names of tables, and quoting names as standard SQL does.

use batch_core::{Error, Result};
use batch_repository::Backend;

use crate::sql::{
    catalog::{TableColumn, TableName},
    dialect,
};

impl TableName {
    /// Reads `name` or `schema.name`. Double quotes keep a dot inside a name.
    pub(crate) fn parse(text: &str, backend: Backend) -> Result<Self> {
        let invalid = |why: &str| Error::invalid(format!("{text:?} is not a table's name: {why}"));
        let parts = split(text).ok_or_else(|| invalid("a quote is never closed"))?;
        let mut parts = dialect::for_backend(backend).name_parts(parts).map_err(invalid)?;
        if parts.len() > 2 || parts.iter().any(|part| part.is_empty() || part.contains('\0')) {
            return Err(invalid("write it as name or schema.name"));
        }
        let mut name = Self::bare(parts.pop().unwrap_or_default());
        name.schema = parts.pop();
        Ok(name)
    }

    /// The name in double quotes, with the schema in which the table was found.
    pub(super) fn quoted(&self) -> String {
        match self.resolved_schema() {
            Some(schema) => format!("{}.{}", quote(schema), quote(&self.name)),
            None => quote(&self.name),
        }
    }
}

impl TableColumn {
    pub(super) fn quoted(&self) -> String {
        quote(&self.name)
    }
}

/// One name in double quotes.
pub(super) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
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
