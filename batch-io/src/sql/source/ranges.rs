//! Cuts a table into ranges of its primary key, which are read side by side.

use batch_core::{Result, schema::Fold};
use batch_repository::Connection;

use super::query::SourceQuery;
use crate::sql::{catalog::Conversion, dialect::select};

/// Hands out the ranges of one table in the order of their keys.
pub(super) struct KeyRanges {
    /// The table, and the first column of its key, as SQL.
    table: String,
    column: String,
    order: String,
    /// About how many rows a range has.
    pub(super) rows_each: usize,
    next: Option<Range>,
}

/// The rows whose key's first column is above one literal, and at most another.
#[derive(Clone, Default)]
pub(super) struct Range {
    pub(super) number: usize,
    above: Option<String>,
    at_most: Option<String>,
}

impl KeyRanges {
    /// The ranges of a source that is in the order of its primary key, if an index finds each.
    pub(super) fn of(connection: &mut Connection, source: &SourceQuery) -> Result<Option<Self>> {
        let Some(table) = &source.table else { return Ok(None) };
        let Some(first) = table.primary_key.first().and_then(|name| table.column(name)) else {
            return Ok(None);
        };
        let dialect = source.dialect();
        let order = Vec::from_iter(table.primary_key.iter().map(|name| dialect.quote(name)));
        let ranges = Self {
            table: dialect.quote_table(&table.name),
            column: dialect.quote(&first.name),
            order: order.join(", "),
            rows_each: 1,
            next: Some(Range::default()),
        };
        // The comparisons of other types may not be those of their index.
        let is_plain = first.fold == Fold::Exact && first.conversion != Conversion::ServerParsed;
        let Self { table: name, column, .. } = &ranges;
        let null_key = format!("SELECT 1 FROM {name} WHERE {column} IS NULL LIMIT 1");
        // Row-level security may keep a range's condition from the index.
        if !is_plain || table.flags.rewritten || dialect.sorts(connection, &source.statement.sql)? {
            return Ok(None);
        }
        // No range would hold a NULL, which SQLite allows in some primary keys.
        let has_ranges = !first.nullable || select(connection, &null_key, &[])?.len() == 0;
        Ok(has_ranges.then_some(ranges))
    }

    /// The next range. Its end is looked up on `connection`.
    pub(super) fn next(
        &mut self,
        connection: &mut Connection,
        source: &SourceQuery,
    ) -> Result<Option<Range>> {
        let Some(mut range) = self.next.take() else { return Ok(None) };
        let Self { table, column, rows_each, .. } = &self;
        let (literal, condition) = (source.dialect().literal_of("k"), self.condition(&range));
        let end = format!(
            "SELECT {literal} FROM (SELECT {column} AS k FROM {table} {condition} \
             ORDER BY {column} LIMIT 1 OFFSET {rows_each}) last"
        );
        let end = select(connection, &end, &[])?;
        // SQLite's literals end at a NUL character, and must be UTF-8 to be sent back.
        range.at_most = match (end.len() > 0).then(|| end.cell(0, 0)) {
            Some(crate::Cell::Text(end)) if range.above.as_deref() != Some(&end) => {
                Some(end.into())
            }
            _ => None,
        };
        let number = range.number + 1;
        self.next =
            range.at_most.clone().map(|end| Range { number, above: Some(end), at_most: None });
        Ok(Some(range))
    }

    /// The query for the rows of a range.
    pub(super) fn sql(&self, range: &Range) -> String {
        format!("SELECT * FROM {} {} ORDER BY {}", self.table, self.condition(range), self.order)
    }

    fn condition(&self, range: &Range) -> String {
        let column = &self.column;
        match (&range.above, &range.at_most) {
            (None, None) => String::new(),
            (None, Some(end)) => format!("WHERE {column} <= {end}"),
            (Some(start), None) => format!("WHERE {column} > {start}"),
            (Some(start), Some(end)) => format!("WHERE {column} > {start} AND {column} <= {end}"),
        }
    }
}
