//! Control totals: conditions over a file's lead, its trailer and all records between them.

use batch_core::{
    Context, Error, Result,
    connector::Use,
    ledger::Manifest,
    schema::{ColumnType, Field},
};

use super::{
    ReadPlan,
    cursor::{Cursor, Next},
    pin::PinFindings,
};
use crate::{
    Cell, Expression, Marked, ReadOptions, Row, Values,
    expr::{Aggregate, Env, Fields, Node, Scope, Type, Typed},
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

    /// Binds each control, and gives it with the slots that it reads.
    fn bind_controls(&self, scope: &mut Scope<'_>) -> Result<Vec<(Node, Vec<usize>)>> {
        let slots = |scope: &Scope<'_>| {
            scope.named.len() + scope.aggregates.as_ref().map_or(0, |it| it.0.len())
        };
        let bind = |control| {
            let first = slots(scope);
            let node = scope.condition(control).map_err(|error| error.at("control"))?;
            Ok((node, (first..slots(scope)).chain(std::mem::take(&mut scope.needs)).collect()))
        };
        self.control.iter().map(bind).collect()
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
pub(super) fn verify(
    cx: &Context,
    options: &ReadOptions,
    manifest: &Manifest,
    found: &PinFindings,
) -> Result<()> {
    if options.control.is_empty() {
        return Ok(());
    }
    let plan = ReadPlan::of(manifest)?;
    let controls = Controls::bind(cx, options, &plan)?;
    let totals = controls.totals(cx, found)?;
    (totals.into_iter().enumerate()).try_for_each(|(part, totals)| {
        controls.judge(part, totals).map_err(|error| error.at(&found.files[part].path))
    })
}

impl<'a> Controls<'a> {
    fn bind(cx: &Context, options: &'a ReadOptions, plan: &'a ReadPlan) -> Result<Self> {
        let values = Values::of(cx);
        // Read as they are used, and not as their columns would have them: a record that is rejected
        // counts too.
        let as_text = |field: Field| Field { kind: ColumnType::TEXT, ..field };
        let all: Vec<_> = plan.schema.fields().into_iter().map(as_text).collect();
        let mut trial = options.control_scope(&values, Fields::All(&all));
        options.bind_controls(&mut trial)?;
        let kind_of = |name: &str| match Use::of(&trial.uses, |used| used == name) {
            Some(Use::Number) => ColumnType::DECIMAL,
            _ => ColumnType::TEXT,
        };
        let find = |name: &String| Ok((names::find("a control", name, &all)?, kind_of(name)));
        let read = trial.reads.iter().map(find).collect::<Result<Vec<_>>>()?;
        let fields: Vec<_> = read.iter().map(|(at, _)| all[*at].clone()).collect();
        let mut scope = options.control_scope(&values, Fields::All(&fields));
        let conditions = options.bind_controls(&mut scope)?;
        let marked = scope.named.iter().map(|(name, _)| (name.clone(), kind_of(name))).collect();
        let aggregates = scope.aggregates.map(|it| it.0).unwrap_or_default();
        Ok(Self { options, plan, conditions, aggregates, marked, read })
    }

    /// For each file, the value of each aggregate.
    fn totals(&self, cx: &Context, found: &PinFindings) -> Result<Vec<Vec<Cell<'static>>>> {
        let mut cursor = Cursor::new(&found.files, self.plan, &found.ordering)?;
        let schema = &self.plan.schema;
        let start: Vec<_> =
            self.aggregates.iter().map(|(_, aggregate)| aggregate.start()).collect();
        let mut totals = vec![start; self.plan.parts.len()];
        let mut spelt = String::new();
        loop {
            cx.stop.check()?;
            let (mut page, mut places) = (Grid::new(self.read.len().max(1), PAGE_ROWS), Vec::new());
            while places.len() < PAGE_ROWS
                && let Some(Next { record, part, line, .. }) = cursor.next(self.plan)?
            {
                let row = page.push_row();
                for (column, (field, kind)) in self.read.iter().enumerate() {
                    let Some(text) = schema.text(&record, *field, &mut spelt) else { continue };
                    let spelling = &schema.readings[*field].of_cell(&record, *field).spelling;
                    // What cannot be read adds nothing, so that the control is false unless it is zero.
                    page.set(row, column, &spelling.read(*kind, text).unwrap_or(Cell::Null));
                }
                places.push((part, line));
            }
            if places.is_empty() {
                return Ok(totals);
            }
            for (row, (part, line)) in Row::each([].into(), page).zip(places) {
                let path = &found.files[part].path;
                for ((name, aggregate), total) in self.aggregates.iter().zip(&mut totals[part]) {
                    let env = Env { fields: Some(&row), slots: &[] };
                    aggregate.add(total, env).map_err(|trouble| {
                        Error::failed(format!("{path}: line {line}: {name}: {trouble}"))
                    })?;
                }
            }
        }
    }

    fn judge(&self, part: usize, totals: Vec<Cell<'static>>) -> Result<()> {
        let layout = &self.plan.parts[part].layout;
        let last = self.plan.blocks.iter().rfind(|block| block.part == part);
        let trailer = last.map_or("", |block| &block.trailer);
        let mut texts = Vec::new();
        for (what, marked) in self.options.marked() {
            let record = if what == "lead" { &layout.preamble } else { trailer };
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
        let names = self.marked.iter().map(|(name, _)| name);
        let names: Vec<_> = names.chain(self.aggregates.iter().map(|(name, _)| name)).collect();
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
        let hint = "the file does not add up, so nothing of it was written; have it sent again";
        Err(Error::failed(untrue.join("; ")).with_hint(hint))
    }
}
