//! Which of a table's rows `delete_missing` is about.

use batch_core::{Context, Error, Field, Options, Result};

use super::{Table, schema::TableColumn};
use crate::{
    Cell, Expression, Row, Values,
    expr::{Env, Fields, Node, Scope},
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

    /// `row` starts with the scope's columns.
    pub(super) fn covers(&self, row: &Row) -> Result<bool> {
        let covers = self.condition.holds(Env { fields: Some(row), slots: &[] });
        covers.map_err(|trouble| Error::failed(format!("scope: {trouble}")))
    }
}

fn fields_of(columns: &[TableColumn]) -> Vec<Field> {
    columns.iter().map(|column| Field { name: column.name.clone(), kind: column.kind }).collect()
}
