//! Which of a table's rows `delete_missing` may delete.

use batch_core::{Context, Error, ExecutionContext, Result, ledger::Options, schema::Field};

use super::visit::TableVisit;
use crate::{
    Cell, Expression, Row, Values,
    expr::{Env, Fields, Node, Scope},
    record::Grid,
    sql::{
        catalog::{Table, TableColumn, as_kind},
        dialect::Plan,
    },
};

pub(crate) struct DeleteScope {
    /// The columns that the condition reads.
    pub(crate) columns: Vec<TableColumn>,
    condition: Node,
}

/// The pinned option that holds the scope.
const SCOPE: &str = "scope";

impl DeleteScope {
    /// The scope that covers every row.
    pub(crate) const ALL: Self =
        Self { columns: Vec::new(), condition: Node::Constant(Cell::Boolean(true)) };

    /// The scope of another instance's step, with that instance's parameters. None if it can no longer
    /// be evaluated, as when one of its columns is gone.
    pub(crate) fn of(written: &TableVisit, cx: &Context, table: &Table) -> Result<Option<Self>> {
        let Some(text) = written.stored.manifest.options.get(SCOPE) else {
            return Ok(Some(Self::ALL));
        };
        let (id, mut values) = (written.instance.id, ExecutionContext::default());
        for visit in cx.history.visits(id)?.iter().filter(|visit| visit.on_route) {
            for (name, value) in visit.published.iter() {
                values.put(format!("{}.{name}", visit.name), value)?;
            }
        }
        let parameters =
            cx.history.executions(id)?.pop().map(|last| last.parameters).unwrap_or_default();
        let theirs = Context { parameters, values, ..cx.clone() };
        Ok(Expression::parse(text).and_then(|scope| Self::bind(Some(&scope), &theirs, table)).ok())
    }

    pub(crate) fn bind(scope: Option<&Expression>, cx: &Context, table: &Table) -> Result<Self> {
        let Some(condition) = scope else { return Ok(Self::ALL) };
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
            table.columns.iter().filter(|column| read.contains(&column.name)).cloned().collect();
        Ok(Self { condition: bind(&columns)?.0, columns })
    }

    /// The options that pin a scope.
    pub(crate) fn pinned(condition: &Expression, cx: &Context) -> Result<Options> {
        let values = Values::so_far(cx);
        let mut scope = Scope::new(&values, Fields::Some(&[]));
        scope.condition(condition).map_err(|error| error.at("scope"))?;
        let mut options = values.pinned(&scope.bound);
        options.insert(SCOPE.to_owned(), condition.to_string());
        Ok(options)
    }

    /// The position among the plan's columns of each that the scope reads. Fails if no field feeds one.
    pub(crate) fn positions_in(&self, plan: &Plan) -> Result<Vec<usize>> {
        let position = |TableColumn { name, .. }: &TableColumn| {
            plan.position(name).ok_or_else(|| {
                Error::invalid(format!("the scope reads column {name}, which no field goes to, so no record can be held to it"))
            })
        };
        self.columns.iter().map(position).collect()
    }

    pub(crate) fn is_all(&self) -> bool {
        self.columns.is_empty() && matches!(self.condition, Node::Constant(Cell::Boolean(true)))
    }

    /// Whether the scope covers a row. `value` returns the row's value in the named column.
    pub(crate) fn covers<'c>(&self, value: impl Fn(&str) -> Cell<'c>) -> Result<bool> {
        let value = |_, at: usize| value(&self.columns[at].name);
        Ok(self.is_all() || !self.covered_rows(1, value)?.is_empty())
    }

    /// The numbers of the rows that the scope covers, among so many. `value` returns a row's value in
    /// the scope's column at a position.
    pub(crate) fn covered_rows<'c>(
        &self,
        rows: usize,
        value: impl Fn(usize, usize) -> Cell<'c>,
    ) -> Result<Vec<usize>> {
        if self.is_all() {
            return Ok((0..rows).collect());
        }
        let mut values = Grid::new(self.columns.len(), rows);
        for row in 0..rows {
            values.push_row();
            for (at, column) in self.columns.iter().enumerate() {
                values.set(row, at, &as_kind(column.kind, &value(row, at)));
            }
        }
        let mut covered = Vec::new();
        for (row, values) in Row::each([].into(), values).enumerate() {
            let covers = self.condition.holds(Env { fields: Some(&values), slots: &[] });
            if covers.map_err(|trouble| Error::failed(format!("scope: {trouble}")))? {
                covered.push(row);
            }
        }
        Ok(covered)
    }
}

fn fields_of(columns: &[TableColumn]) -> Vec<Field> {
    columns.iter().map(|column| Field { name: column.name.clone(), kind: column.kind }).collect()
}
