//! Which of a table's rows `delete_missing` is about.

use batch_core::{Context, Error, Field, Options, Result};

use super::{Table, compare::as_kind, schema::TableColumn};
use crate::{
    Cell, Expression, Row, Values,
    expr::{Env, Fields, Node, Scope},
    record::Grid,
};

pub(super) struct DeleteScope {
    /// The columns that it reads.
    pub(super) columns: Vec<TableColumn>,
    condition: Node,
}

impl DeleteScope {
    pub(super) fn bind(scope: Option<&Expression>, cx: &Context, table: &Table) -> Result<Self> {
        let Some(condition) = scope else {
            return Ok(Self {
                columns: Vec::new(),
                condition: Node::Constant(Cell::Boolean(true)),
            });
        };
        let values = Values::of(cx);
        let bind = |columns: &[TableColumn]| {
            let fields = fields_of(columns);
            let mut scope = Scope::new(&values, Fields::All(&fields));
            let node = scope.condition(condition).map_err(|error| error.at("scope"))?;
            Ok::<_, Error>((node, scope.reads))
        };
        let read: Vec<_> = bind(&table.columns)?.1.into_iter().collect();
        let read = table.resolve("the scope", &read)?;
        let columns: Vec<_> =
            table.columns.iter().filter(|it| read.contains(&it.name)).cloned().collect();
        Ok(Self { condition: bind(&columns)?.0, columns })
    }

    /// The options that pin a scope.
    pub(super) fn pinned(condition: &Expression, cx: &Context) -> Result<Options> {
        let values = Values::so_far(cx);
        let mut scope = Scope::new(&values, Fields::Some(&[]));
        scope.condition(condition).map_err(|error| error.at("scope"))?;
        let mut options = values.pinned(&scope.bound);
        options.insert("scope".to_owned(), condition.to_string());
        Ok(options)
    }

    /// Given rows that have the scope's columns and then a key, the keys of those that it covers.
    pub(super) fn keys_within(&self, page: Grid) -> Result<Grid> {
        let width = self.columns.len();
        if matches!(self.condition, Node::Constant(Cell::Boolean(true))) && width == 0 {
            return Ok(page);
        }
        let mut values = Grid::new(width, page.len());
        for row in 0..page.len() {
            values.push_row();
            for (at, column) in self.columns.iter().enumerate() {
                values.set(row, at, &as_kind(column.kind, &page.cell(row, at)));
            }
        }
        let mut keys = Grid::new(page.width() - width, page.len());
        for (row, values) in Row::each([].into(), values).enumerate() {
            let covers = self.condition.holds(Env { fields: Some(&values), slots: &[] });
            if covers.map_err(|trouble| Error::failed(format!("scope: {trouble}")))? {
                let kept = keys.push_row();
                (0..keys.width()).for_each(|at| keys.set(kept, at, &page.cell(row, width + at)));
            }
        }
        Ok(keys)
    }
}

fn fields_of(columns: &[TableColumn]) -> Vec<Field> {
    columns.iter().map(|column| Field { name: column.name.clone(), kind: column.kind }).collect()
}
