//! Cuts a table into ranges of its primary key, which are read side by side.

use batch_core::{
    Result,
    schema::{ColumnType, Fold},
};
use batch_repository::Connection;

use super::query::SourceQuery;
use crate::sql::{catalog::Conversion, dialect::select};

/// Finding where a range ends takes a scan of its keys. With integers, one range in so many is measured,
/// and the others span as many numbers as it does.
const MEASURED_ONE_IN: usize = 8;

/// Hands out the ranges of one table in the order of their keys.
pub(super) struct KeyRanges {
    /// The table, and the first column of its key, as SQL.
    table: String,
    column: String,
    order: String,
    /// About how many rows a range has.
    pub(super) rows_each: usize,
    next: Option<Range>,
    is_integer: bool,
    /// How many numbers the last range spanned, if its ends are integers.
    span: Option<i64>,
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
            is_integer: matches!(first.kind, ColumnType::Integer { .. }),
            span: None,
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
        let start = self.integer(range.above.as_deref());
        let estimated = start.zip(self.span).and_then(|(start, span)| start.checked_add(span));
        range.at_most = match estimated.filter(|_| range.number % MEASURED_ONE_IN != 0) {
            Some(end) => Some(end.to_string()),
            None => self.measured_end(connection, source, &range)?,
        };
        let ends = start.zip(self.integer(range.at_most.as_deref()));
        self.span = ends.and_then(|(start, end)| end.checked_sub(start));
        let number = range.number + 1;
        self.next =
            range.at_most.clone().map(|end| Range { number, above: Some(end), at_most: None });
        Ok(Some(range))
    }

    /// The number that a literal stands for, if the column is one of integers.
    fn integer(&self, literal: Option<&str>) -> Option<i64> {
        literal.filter(|_| self.is_integer)?.trim_matches('\'').parse().ok()
    }

    /// Where a range that has no end yet should end. The last range has none.
    fn measured_end(
        &self,
        connection: &mut Connection,
        source: &SourceQuery,
        range: &Range,
    ) -> Result<Option<String>> {
        let Self { table, column, rows_each, .. } = &self;
        let (literal, condition) = (source.dialect().literal_of("k"), self.condition(range));
        let end = format!(
            "SELECT {literal} FROM (SELECT {column} AS k FROM {table} {condition} \
             ORDER BY {column} LIMIT 1 OFFSET {rows_each}) last"
        );
        let end = select(connection, &end, &[])?;
        // SQLite's literals end at a NUL character, and must be UTF-8 to be sent back.
        Ok(match (end.len() > 0).then(|| end.cell(0, 0)) {
            Some(crate::Cell::Text(end)) if range.above.as_deref() != Some(&end) => {
                Some(end.into())
            }
            _ => None,
        })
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
