//! One look at a target's table, and what can be judged from it.

use batch_core::{
    ColumnType, Context, Destination, Error, Field, Newer, Refusal, Result, TargetState, Wants,
};
use batch_repository::{Backend, Connection, Database, is_own_table};

use super::{
    Table, TableName, TableOptions, TableTarget,
    design::{Design, names_of},
    dialect::{self, Dialect},
    handling::handle,
    look::Look,
    name::joined,
    plan::Plan,
    query::{self, describe, has_rows},
    schema::{Filling, Handling, TableColumn},
    scope::DeleteScope,
};
use crate::{Cell, fit, record::Grid, value::quoted};

#[derive(Clone)]
pub(super) struct Survey<'t> {
    pub(super) database: &'t Database,
    pub(super) options: &'t TableOptions,
    pub(super) name: TableName,
    pub(super) table: Option<Table>,
    pub(super) has_rows: bool,
    /// The names of the key's columns; as they were given, while there is no table.
    pub(super) key: Vec<String>,
}

impl<'t> Survey<'t> {
    pub(super) fn take(target: &'t TableTarget, cx: &Context) -> Result<Self> {
        let (blank, database) = (Self::blank(target, cx)?, &target.database);
        let look = database.exists().then(|| database.read(|connection| blank.look(connection)));
        let look = look.transpose()?.flatten();
        target.last_look.remember(cx, look.clone());
        blank.seeing(look)
    }

    /// Like `take`, unless the step has only just done so.
    pub(super) fn recent(target: &'t TableTarget, cx: &Context) -> Result<Self> {
        match target.last_look.recall(cx) {
            Some(look) => Self::blank(target, cx)?.seeing(look),
            None => Self::take(target, cx),
        }
    }

    /// The same target as it is now.
    pub(super) fn again(&self, connection: &mut Connection) -> Result<Self> {
        self.seeing(self.look(connection)?)
    }

    fn blank(target: &'t TableTarget, cx: &Context) -> Result<Self> {
        let TableTarget { database, name, options, .. } = target;
        let name = TableName::parse(&cx.render(name)?, database.backend())?;
        let key = options.key.clone().unwrap_or_default();
        Ok(Self { database, options, name, table: None, has_rows: false, key })
    }

    fn look(&self, connection: &mut Connection) -> Result<Option<Look>> {
        let Some(table) = describe(connection, &self.name)? else { return Ok(None) };
        Ok(Some(Look { has_rows: has_rows(connection, &table)?, table }))
    }

    fn seeing(&self, look: Option<Look>) -> Result<Self> {
        let Some(Look { table, has_rows }) = look else {
            return Ok(Self { table: None, has_rows: false, ..self.clone() });
        };
        let numbers_itself =
            |name: &String| table.column(name).is_some_and(|it| it.filling != Filling::Nothing);
        let key = match &self.options.key {
            Some(key) => table.resolve("the key", key)?,
            None if self.options.append && table.primary_key.iter().all(numbers_itself) => {
                Vec::new()
            }
            None => table.primary_key.clone(),
        };
        Ok(Self { name: table.name.clone(), table: Some(table), has_rows, key, ..*self })
    }

    pub(super) fn dialect(&self) -> &'static dyn Dialect {
        dialect::for_backend(self.database.backend())
    }

    pub(super) fn destination(&self, cx: &Context) -> Destination {
        let database = Some(self.database.location()).filter(|it| *it != cx.history.location());
        Destination::Table { database, name: self.name.recorded() }
    }

    pub(super) fn state(&self) -> TargetState {
        match self.table {
            None => TargetState::Missing,
            Some(_) if self.has_rows => TargetState::Intact,
            Some(_) => TargetState::Empty,
        }
    }

    pub(super) fn wants(&self, cx: &Context) -> Result<Wants> {
        self.check_options()?;
        let columns = self.table.iter().flat_map(Table::writable);
        let mut options = self.options.pinned(&self.key);
        if let Some(scope) = &self.options.scope {
            options.extend(DeleteScope::pinned(scope, cx)?);
        }
        Ok(Wants {
            key: self.key.clone(),
            columns: columns.map(|column| column.wanted(self.key.contains(&column.name))).collect(),
            source_order: self.table.as_ref().is_some_and(|table| !table.references.is_empty()),
            newer: self.options.newer.clone().map(Newer::Field),
            uses: Vec::new(),
            may_compute_key: false,
            options,
            destination: Some(self.destination(cx)),
        })
    }

    /// What it takes for the table to have a place for these fields.
    pub(super) fn design(&self, fields: &[Field]) -> Result<Design> {
        self.check_options()?;
        match &self.table {
            None => Design::create(self.dialect(), &self.name, &self.key, fields),
            Some(table) => Design::extend(self.dialect(), table.clone(), self.options, fields),
        }
    }

    pub(super) fn plan(&self, table: Table, fields: &[Field]) -> Result<Plan> {
        Plan::new(table, &self.key, self.options, &names_of(fields))
    }

    fn check_options(&self) -> Result<()> {
        let (name, options) = (&self.name, self.options);
        if is_own_table(&name.name) {
            return Err(Error::invalid(format!(
                "{name} is a name of the job history's own tables"
            )));
        }
        if self.table.is_none() && !options.create {
            return Err(Error::invalid(format!("{} has no table {name}", self.database))
                .with_hint("create it, or let the job do so with create = true"));
        }
        if options.scope.is_some() && !options.delete_missing {
            return Err(Error::invalid(
                "a scope says which rows delete_missing is about, but that is not set",
            ));
        }
        let need_key = [
            ("delete_missing", options.delete_missing),
            ("newer", options.newer.is_some()),
            ("on_conflict", options.on_conflict != Default::default()),
        ];
        match need_key.iter().find(|(_, is_set)| *is_set && self.key.is_empty()) {
            Some((option, _)) => {
                Err(Error::invalid(format!("{option} needs a key, and {name} has none"))
                    .with_hint("name one with --key"))
            }
            None => Ok(()),
        }
    }

    /// Fails unless writing to the table can keep the promises.
    pub(super) fn check_table(&self) -> Result<()> {
        let Some(table) = &self.table else { return Ok(()) };
        let refused = |why: &str| Error::refused(Refusal::Target, format!("{} {why}", self.name));
        if table.traits.indirect {
            return Err(refused("is not a plain table").with_hint("write to the table behind it"));
        }
        if table.traits.unlogged && !self.options.allow_unlogged {
            return Err(refused("is unlogged, so a crash of the server would take committed rows")
                .with_hint("make it LOGGED, or accept the risk with --allow-unlogged"));
        }
        table.check_unique(&self.key)?;
        if self.database.backend() == Backend::Sqlite && self.has_rows && !self.key.is_empty() {
            self.check_spelling(table)?;
        }
        Ok(())
    }

    /// SQLite would take one moment in two spellings for two keys. Whoever filled the table had one
    /// way of spelling, so a sample tells.
    fn check_spelling(&self, table: &Table) -> Result<()> {
        let plan = Plan::of_key(table.clone(), &self.key)?;
        let has_spellings = |column: &TableColumn| {
            matches!(column.handling, Handling::Spelt | Handling::Shortest)
                || matches!(column.kind, ColumnType::Boolean | ColumnType::Uuid)
        };
        if !plan.columns.iter().any(has_spellings) {
            return Ok(());
        }
        let columns = joined(plan.columns.iter().map(|column| column.quoted()), ", ");
        let sql = format!("SELECT {columns} FROM {} LIMIT 100", table.name.quoted());
        let stored = self.database.read(|connection| query::select(connection, &sql, &[]))?;
        let mut ours = Grid::new(1, 1);
        ours.push_row();
        for (at, column) in plan.columns.iter().enumerate().filter(|(_, it)| has_spellings(it)) {
            for theirs in (0..stored.len()).map(|row| stored.cell(row, at)) {
                let is_ours = fit(column.kind, theirs.borrowed()).is_ok_and(|fitted| {
                    ours.set(0, 0, &fitted);
                    handle(column, &mut ours, 0, 0, &mut Vec::new()).is_ok()
                        && is_stored_as(&ours.cell(0, 0), &theirs)
                });
                if !is_ours {
                    let message = format!(
                        "{} has {} in its key column {}, which is not how a load spells a {}, so the \
                         same key would get a second row",
                        self.name,
                        quoted(&theirs.to_string()),
                        column.name,
                        column.kind,
                    );
                    return Err(Error::refused(Refusal::Target, message)
                        .with_hint("respell the stored keys, or declare the column as TEXT"));
                }
            }
        }
        Ok(())
    }
}

fn is_stored_as(ours: &Cell<'_>, stored: &Cell<'_>) -> bool {
    ours == stored || matches!((ours, stored), (Cell::Boolean(_), Cell::Integer(_)))
}
