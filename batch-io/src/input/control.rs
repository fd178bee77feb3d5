//! Control totals: conditions over a file's lead, its trailer and all records between them.

use batch_core::{
    Context, Error, Result,
    connector::{Pinned, Use},
    schema::{ColumnType, Field},
};

use super::{ReadPlan, cursor::Cursor, pin::PinFindings};
use crate::{
    Cell, Expression, Marked, ReadOptions, Row, Values,
    expr::{Aggregate, Env, Fields, Node, Scope, Type, Typed},
    format::Tokens,
    record::Grid,
    schema::{Spelling, names},
};

const PAGE_ROWS: usize = 4_096;

impl ReadOptions {
    /// Fails unless a control is a condition over the lead, the trailer, these values and totals.
    pub fn check_control(&self, control: &Expression, values: &Values) -> Result<()> {
        self.control_scope(values, Fields::Some(&[])).condition(control).map(drop)
    }

    fn marked(&self) -> impl Iterator<Item = (&'static str, &Marked)> {
        [("lead", &self.file.lead), ("trailer", &self.file.trailer)]
            .into_iter()
            .filter_map(|(what, it)| Some((what, it.as_ref()?)))
    }

    fn control_scope<'a>(&self, values: &'a Values, fields: Fields<'a>) -> Scope<'a> {
        let mut scope = Scope::new(values, Fields::None);
        scope.aggregates = Some((Vec::new(), fields));
        let names = self
            .marked()
            .flat_map(|(what, it)| it.fields.iter().map(move |field| format!("{what}.{field}")));
        scope.named = (0..)
            .zip(names)
            .map(|(slot, name)| (name.clone(), Typed::field(Node::Slot(slot), Type::Open, name)))
            .collect();
        scope
    }
}

/// The controls, bound to an input.
struct Controls<'a> {
    options: &'a ReadOptions,
    plan: &'a ReadPlan,
    /// Each with the slots that it reads.
    conditions: Vec<(Node, Vec<usize>)>,
    aggregates: Vec<(String, Aggregate)>,
    /// The names of the lead's and the trailer's fields, and what each is read as.
    marked: Vec<(String, ColumnType)>,
    /// The position and type of each field that is totalled.
    read: Vec<(usize, ColumnType)>,
}

/// Fails unless each control is true of each file.
pub(super) fn verify(cx: &Context, options: &ReadOptions, pinned: &Pinned) -> Result<()> {
    if options.control.is_empty() {
        return Ok(());
    }
    let found = PinFindings::of(&*pinned.findings).expect("the pin made the findings");
    let plan = ReadPlan::of(&pinned.manifest)?;
    let controls = Controls::bind(cx, options, &plan)?;
    let cursor = Cursor::new(found.files.clone(), &plan, &found.ordering)?;
    let totals = controls.totals(cx, cursor, &pinned.manifest)?;
    (totals.into_iter().enumerate()).try_for_each(|(part, totals)| {
        controls.judge(part, totals).map_err(|error| error.at(&found.files[part].path))
    })
}

impl<'a> Controls<'a> {
    fn bind(cx: &Context, options: &'a ReadOptions, plan: &'a ReadPlan) -> Result<Self> {
        let values = Values::of(cx);
        let bind = |fields: &[Field]| {
            let mut scope = options.control_scope(&values, Fields::All(fields));
            let each = options.control.iter().map(|control| {
                let totals = |scope: &Scope<'_>| {
                    scope.named.len() + scope.aggregates.as_ref().map_or(0, |it| it.0.len())
                };
                let first = totals(&scope);
                let node = scope.condition(control).map_err(|error| error.at("control"))?;
                Ok((
                    node,
                    (first..totals(&scope)).chain(std::mem::take(&mut scope.needs)).collect(),
                ))
            });
            let conditions = each.collect::<Result<Vec<_>>>()?;
            let marked: Vec<_> = scope.named.into_iter().map(|(name, _)| name).collect();
            Ok::<_, Error>((
                conditions,
                scope.aggregates.map(|it| it.0).unwrap_or_default(),
                marked,
                scope.reads,
                scope.uses,
            ))
        };
        // Read as they are used, and not as their columns would have them: a record that is rejected
        // counts too.
        let as_text = |field: Field| Field { kind: ColumnType::TEXT, ..field };
        let all: Vec<_> = plan.schema.fields().into_iter().map(as_text).collect();
        let (.., reads, uses) = bind(&all)?;
        let kind_of = |name: &str| match Use::of(&uses, |used| used == name) {
            Some(Use::Number) => ColumnType::DECIMAL,
            _ => ColumnType::TEXT,
        };
        let read =
            reads.iter().map(|name| Ok((names::find("a control", name, &all)?, kind_of(name))));
        let read = read.collect::<Result<Vec<_>>>()?;
        let (conditions, aggregates, marked, ..) =
            bind(&read.iter().map(|(at, _)| all[*at].clone()).collect::<Vec<_>>())?;
        let marked = marked.into_iter().map(|name| (name.clone(), kind_of(&name))).collect();
        Ok(Self { options, plan, conditions, aggregates, marked, read })
    }

    /// For each file, the value of each aggregate.
    fn totals(
        &self,
        cx: &Context,
        mut cursor: Cursor,
        manifest: &batch_core::ledger::Manifest,
    ) -> Result<Vec<Vec<Cell<'static>>>> {
        let (schema, mut tokens) = (&self.plan.schema, Tokens::default());
        let start: Vec<_> =
            self.aggregates.iter().map(|(_, aggregate)| aggregate.start()).collect();
        let mut totals = vec![start; self.plan.parts.len()];
        loop {
            cx.stop.check()?;
            let (mut page, mut places) = (Grid::new(self.read.len().max(1), PAGE_ROWS), Vec::new());
            while places.len() < PAGE_ROWS
                && let Some(next) = cursor.next(self.plan, &mut tokens)?
            {
                let record = next.record(self.plan, &tokens);
                let row = page.push_row();
                for (column, (field, kind)) in self.read.iter().enumerate() {
                    let Some(text) = schema.text(&record, *field) else { continue };
                    // What cannot be read adds nothing, so that the control is false unless it is zero.
                    page.set(
                        row,
                        column,
                        &schema.readings[*field]
                            .of_cell(&record, *field)
                            .spelling
                            .read(*kind, text)
                            .unwrap_or(Cell::Null),
                    );
                }
                places.push((next.part, next.line));
            }
            if places.is_empty() {
                return Ok(totals);
            }
            for (row, (part, line)) in Row::each([].into(), page).zip(places) {
                for ((name, aggregate), total) in self.aggregates.iter().zip(&mut totals[part]) {
                    aggregate.add(total, Env { fields: Some(&row), slots: &[] }).map_err(
                        |trouble| {
                            Error::failed(format!(
                                "{}: line {line}: {name}: {trouble}",
                                manifest.parts[part].path
                            ))
                        },
                    )?;
                }
            }
        }
    }

    fn judge(&self, part: usize, totals: Vec<Cell<'static>>) -> Result<()> {
        let layout = &self.plan.parts[part].layout;
        let last = self.plan.blocks.iter().rfind(|block| block.part == part);
        let mut texts = Vec::new();
        for (what, marked) in self.options.marked() {
            let record = if what == "lead" {
                &layout.preamble
            } else {
                last.map_or("", |block| &block.trailer)
            };
            texts.extend(marked.split(what, record, layout)?);
        }
        // A total is spelt like what it totals.
        let numbers = self.read.iter().find(|(_, kind)| *kind == ColumnType::DECIMAL);
        let spelling = numbers.map_or_else(Spelling::default, |(at, _)| {
            self.plan.schema.readings[*at].spelling.clone()
        });
        let mut slots = Vec::new();
        for ((name, kind), text) in self.marked.iter().zip(&texts) {
            let read = |text| {
                spelling.read(*kind, text).map_err(|misfit| {
                    Error::failed(format!("{name}: {}", misfit.cause(text, *kind)))
                })
            };
            slots.push(text.as_deref().map_or(Ok(Cell::Null), read)?);
        }
        slots.extend(totals);
        let names: Vec<_> = self
            .marked
            .iter()
            .map(|it| &it.0)
            .chain(self.aggregates.iter().map(|it| &it.0))
            .collect();
        let mut untrue = Vec::new();
        for (control, (node, read)) in self.options.control.iter().zip(&self.conditions) {
            let value = |slot: &usize| {
                format!("{} is {}", names[*slot], slots[*slot].to_text().unwrap_or("NULL".into()))
            };
            match node.holds(Env { fields: None, slots: &slots }) {
                Ok(true) => {}
                Ok(false) => untrue.push(format!(
                    "the control {control} is false: {}",
                    read.iter().map(value).collect::<Vec<_>>().join(", ")
                )),
                Err(trouble) => untrue.push(format!("the control {control}: {trouble}")),
            }
        }
        if untrue.is_empty() {
            return Ok(());
        }
        Err(Error::failed(untrue.join("; ")).with_hint(
            "the file does not add up, so nothing of it was written; have it sent again",
        ))
    }
}
