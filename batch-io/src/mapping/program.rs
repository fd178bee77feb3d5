//! A mapping bound to its fields: what is done to each record, and in which order.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use batch_core::{Error, Result, connector::Chunk, ledger::Fate, schema::Field};

use super::{
    Clause, Mapping, Table,
    join::{Join, Matches},
};
use crate::{
    Cell, Row,
    expr::{Env, EvalError, Node, Scope, Type, Typed},
    record::RowBuilder,
    schema::names::{self, same},
};

#[derive(Default)]
pub(super) struct Program {
    /// Lookups and columns first, in the order of their slots.
    stages: Vec<Stage>,
    /// The stages as they are run: each test right after what it needs, and then the rest.
    order: Vec<usize>,
    joins: Vec<Join>,
    pub(super) columns: Vec<Computed>,
    slots: usize,
    pub(super) errors: Vec<(Clause, Error)>,
}

pub(super) struct Computed {
    pub(super) name: String,
    pub(super) value: Typed,
    /// The source's fields that it depends on.
    pub(super) reads: BTreeSet<String>,
    slot: usize,
}

struct Stage {
    clause: Clause,
    work: Work,
    fills: Range<usize>,
    /// The earlier stages that it reads from, however indirectly.
    needs: BTreeSet<usize>,
    reads: BTreeSet<String>,
}

enum Work {
    Join(usize),
    Compute(Node),
    /// A filter or a requirement, as the clause says.
    Test(Node),
}

/// The fields of the records that a program makes, and where each takes its value from.
pub(super) struct OutputFields {
    pub(super) fields: Arc<[Field]>,
    origins: Vec<Origin>,
}

#[derive(Clone, Copy)]
enum Origin {
    Field(usize),
    Slot(usize),
}

enum Dropped {
    Filtered,
    Rejected(String),
}

impl Program {
    /// Binds all clauses. `tables` has the table of each lookup, as far as that is known.
    pub(super) fn bind<'a>(
        mapping: &'a Mapping,
        scope: &mut Scope<'a>,
        tables: Vec<Option<Table>>,
    ) -> Self {
        let mut program = Self::default();
        scope.renames = &mapping.renames;
        let mut tables = tables.into_iter();
        let joins: Vec<_> = (mapping.lookups.iter())
            .map(|(name, lookup)| {
                let join = Join::bind(lookup, tables.next().flatten(), scope);
                (name, join, std::mem::take(&mut scope.reads))
            })
            .collect();
        for (name, join, reads) in joins {
            let (clause, first) = (Clause::Lookup(name.clone()), scope.named.len());
            let join = program.keep_error(&clause, join).unwrap_or_default();
            join.offer(name, scope);
            scope.reads = reads;
            program.add(scope, clause, Work::Join(program.joins.len()), first..scope.named.len());
            program.joins.push(join);
        }
        let mut has_transformed = false;
        for (name, expression) in &mapping.columns {
            let (clause, slot) = (Clause::Column(name.clone()), scope.named.len());
            let value = program.keep_error(&clause, scope.bind(expression));
            let value = value.unwrap_or_else(|| Typed::external(Node::Unknown, Type::Open));
            if scope.secrets > 0 {
                scope.secret_names.insert(slot);
                // A secret as it is can be recognised, and hidden, wherever the target quotes it.
                let is_whole = expression.is_name() && (scope.needs.is_empty() || !has_transformed);
                has_transformed |= !is_whole;
                if !is_whole && !mapping.dropped.iter().any(|dropped| same(dropped, name)) {
                    program.errors.push((clause.clone(), stores_secret()));
                }
            }
            scope.named.push((name.clone(), value.in_slot(slot)));
            let reads =
                program.add(scope, clause, Work::Compute(value.node.clone()), slot..slot + 1);
            program.columns.push(Computed { name: name.clone(), value, reads, slot });
        }
        let values = program.stages.len();
        let filters = mapping.filters.iter().map(|test| (Clause::Filter, test));
        let required =
            mapping.requirements.iter().map(|(why, test)| (Clause::Require(why.clone()), test));
        for (clause, test) in filters.chain(required) {
            let node = program.keep_error(&clause, scope.condition(test)).unwrap_or(Node::Unknown);
            program.add(scope, clause, Work::Test(node), 0..0);
        }
        let tests = (values..program.stages.len())
            .flat_map(|at| program.stages[at].needs.iter().copied().chain([at]));
        let mut seen = BTreeSet::new();
        program.order = tests.chain(0..values).filter(|at| seen.insert(*at)).collect();
        program.slots = scope.named.len();
        program
    }

    fn keep_error<T>(&mut self, clause: &Clause, bound: Result<T>) -> Option<T> {
        bound.map_err(|error| self.errors.push((clause.clone(), error))).ok()
    }

    /// Adds the stage that was just bound, and gives the fields that it depends on.
    fn add(
        &mut self,
        scope: &mut Scope<'_>,
        clause: Clause,
        work: Work,
        fills: Range<usize>,
    ) -> BTreeSet<String> {
        let (mut needs, mut reads) = (BTreeSet::new(), std::mem::take(&mut scope.reads));
        for slot in std::mem::take(&mut scope.needs) {
            let at = self.stages.iter().position(|stage| stage.fills.contains(&slot));
            let stage = &self.stages[at.expect("a stage fills each slot")];
            if let Work::Join(join) = stage.work {
                self.joins[join].fetch(slot - stage.fills.start, slot);
            }
            needs.extend(stage.needs.iter().copied().chain(at));
            reads.extend(stage.reads.iter().cloned());
        }
        self.stages.push(Stage { clause, work, fills, needs, reads: reads.clone() });
        reads
    }

    pub(super) fn or_first_error(mut self) -> Result<Self> {
        match std::mem::take(&mut self.errors).into_iter().next() {
            Some((clause, error)) => Err(error.at(clause)),
            None => Ok(self),
        }
    }

    pub(super) fn output_fields(&self, mapping: &Mapping, input: &[Field]) -> Result<OutputFields> {
        let mut output: Vec<_> = input.iter().cloned().zip((0..).map(Origin::Field)).collect();
        for (field, name) in &mapping.renames {
            output[names::find("rename", field, input)?].0.name.clone_from(name);
        }
        for Computed { name, value, slot, .. } in &self.columns {
            let kind =
                if let Node::Field(at) = value.node { input[at].kind } else { value.kind.column() };
            let column = (Field { name: name.clone(), kind }, Origin::Slot(*slot));
            match names::find("a column", name, &output) {
                Ok(at) => output[at] = column,
                Err(_) => output.push(column),
            }
        }
        for name in &mapping.dropped {
            output.remove(names::find("drop", name, &output)?);
        }
        let mut seen = BTreeSet::new();
        if let Some((field, _)) = output.iter().find(|(field, _)| !seen.insert(&field.name)) {
            return Err(Error::invalid(format!("two fields would be called {:?}", field.name))
                .with_hint("drop or rename the one that has this name in the source"));
        }
        if output.is_empty() {
            return Err(Error::invalid("all fields are dropped"));
        }
        let (fields, origins): (Vec<_>, _) = output.into_iter().unzip();
        Ok(OutputFields { fields: fields.into(), origins })
    }

    pub(super) fn run(&self, output: &OutputFields, chunk: Chunk<Row>) -> Result<Chunk<Row>> {
        let Chunk { items, origin, mut outcome } = chunk;
        let Some((_, first)) = items.first() else { return Ok(Chunk { items, origin, outcome }) };
        let limit = outcome.memory_limit;
        let matches = self
            .joins
            .iter()
            .map(|join| join.look_up(&items, limit))
            .collect::<Result<Vec<_>>>()?;
        let mut made = RowBuilder::like(Some(first), output.origins.len(), items.len());
        let shared_bytes = made.bytes();
        let mut indexes = Vec::with_capacity(items.len());
        let mut slots = vec![Cell::Null; self.slots];
        for (at, (index, row)) in items.iter().enumerate() {
            limit.check(made.bytes() - shared_bytes, at)?;
            match self.run_stages((at, row), &matches, &mut slots) {
                Err(Dropped::Filtered) => outcome.mark(*index, Fate::Filtered),
                Err(Dropped::Rejected(reason)) => outcome.reject(&*origin, *index, reason),
                Ok(()) => {
                    indexes.push(*index);
                    for origin in &output.origins {
                        match *origin {
                            Origin::Field(position) => made.push_field(row, position),
                            Origin::Slot(slot) => made.push(&slots[slot]),
                        }
                    }
                }
            }
        }
        let rows = Row::each(Arc::clone(&output.fields), made.into_grid());
        Ok(Chunk { items: indexes.into_iter().zip(rows).collect(), origin, outcome })
    }

    /// Runs the stages for the chunk's record `at`.
    #[inline]
    fn run_stages<'a>(
        &'a self,
        (at, row): (usize, &'a Row),
        matches: &'a [Matches<'_>],
        slots: &mut [Cell<'a>],
    ) -> Result<(), Dropped> {
        for Stage { clause, work, fills, .. } in self.order.iter().map(|at| &self.stages[*at]) {
            let env = Env { fields: Some(row), slots };
            let failed = |error: EvalError| Dropped::Rejected(format!("{clause}: {error}"));
            match (work, clause) {
                (Work::Compute(node), _) => slots[fills.start] = node.eval(env).map_err(failed)?,
                (Work::Join(join), _) => matches[*join].fill(at, slots).map_err(failed)?,
                (Work::Test(node), _) if node.holds(env).map_err(failed)? => {}
                (Work::Test(_), Clause::Require(reason)) => {
                    return Err(Dropped::Rejected(reason.clone()));
                }
                (Work::Test(_), _) => return Err(Dropped::Filtered),
            }
        }
        Ok(())
    }
}

fn stores_secret() -> Error {
    Error::invalid(
        "it is computed from a secret, of which rejects and changes would then hold pieces",
    )
    .with_hint("name it in drop, or compute it in a SQL step")
}
