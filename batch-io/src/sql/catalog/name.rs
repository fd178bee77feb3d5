//! The names of tables.

use std::fmt;

/// A table's name, with its schema if one was given.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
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

    /// The name as the history records it, where `public.receipts` is `receipts`.
    pub(crate) fn recorded(&self) -> String {
        let schema = self.schema.clone().filter(|schema| schema != "public");
        Self { schema, ..self.clone() }.to_string()
    }
}

/// Prints the name in a form that `parse` reads back.
impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spelt = |part: &String| {
            if part.contains(['.', '"']) {
                format!("\"{}\"", part.replace('"', "\"\""))
            } else {
                part.clone()
            }
        };
        let parts: Vec<_> = self.schema.iter().chain([&self.name]).map(spelt).collect();
        f.write_str(&parts.join("."))
    }
}

/// Pieces of SQL with `separator` between them.
pub(crate) fn joined(pieces: impl IntoIterator<Item = String>, separator: &str) -> String {
    pieces.into_iter().collect::<Vec<_>>().join(separator)
}
