//! One look at a target's table, and what can be judged from it.

mod announced;
mod identity;
mod look;
mod profile;
mod schema_change;
mod spread;
mod widen;

pub use self::identity::ResolvedTable;

use batch_core::{
    Context, Error, Refusal, Result,
    connector::{Newer, Requirements, TargetState},
    ledger::{Destination, Manifest},
    schema::{Field, Fold, Typing},
};
use batch_repository::{Connection, Database, is_own_table};

pub(crate) use self::{
    announced::{Announced, altered},
    identity::LastResolved,
    look::LastLook,
};
use self::{
    look::Look,
    profile::{Profile, pair_as_released},
    schema_change::Design,
    widen::widest_of_family,
};
use crate::{
    key::{KeyColumn, TableKey},
    schema::names,
    sql::{
        catalog::{Filling, Table, TableColumn, TableName, joined, names_of},
        dialect::{self, Dialect, Plan, describe, has_rows},
        later::DeleteScope,
        options::TableOptions,
        target::TableTarget,
    },
};

#[derive(Clone)]
pub(crate) struct Survey<'t> {
    pub(crate) database: &'t Database,
    pub(crate) options: &'t TableOptions,
    pub(crate) name: TableName,
    resolved: ResolvedTable,
    pub(crate) table: Option<Table>,
    pub(crate) has_rows: bool,
    /// The names of the key's columns; as they were given, while there is no table.
    pub(crate) key: Vec<String>,
    /// The table's profile as the step's pin found it. A manifest of history format 1 has none.
    pub(crate) profile: Option<Profile>,
}

impl<'t> Survey<'t> {
    pub(crate) fn take(target: &'t TableTarget, cx: &Context) -> Result<Self> {
        let (blank, database) = (Self::blank(target, cx)?, &target.database);
        let look = database.exists().then(|| database.read(|connection| blank.look(connection)));
        let look = look.transpose()?.flatten();
        target.last_look.remember(cx, look.clone());
        blank.seeing(look)?.resolve(target, cx)
    }

    /// Like `take`, unless the step has only just done so.
    pub(crate) fn recent(target: &'t TableTarget, cx: &Context) -> Result<Self> {
        match target.last_look.recall(cx) {
            Some(look) => Self::blank(target, cx)?.seeing(look)?.resolve(target, cx),
            None => Self::take(target, cx),
        }
    }

    /// With the profile that this manifest keeps.
    pub(crate) fn pinned_by(self, manifest: &Manifest) -> Result<Self> {
        Ok(Self { profile: Profile::for_step(manifest)?, ..self })
    }

    /// The same target as it is now.
    pub(crate) fn again(&self, connection: &mut Connection) -> Result<Self> {
        self.seeing(self.look(connection)?)
    }

    fn blank(target: &'t TableTarget, cx: &Context) -> Result<Self> {
        let TableTarget { database, name, options, .. } = target;
        let name = TableName::parse(&cx.render(name)?, database.backend())?;
        let name = match (&target.schema, &name.schema) {
            (Some(schema), None) => name.found_in(schema.clone()),
            _ => name,
        };
        let key = options.key.clone().unwrap_or_default();
        Ok(Self {
            database,
            options,
            resolved: ResolvedTable::as_spelt(database, &name, &*cx.history),
            name,
            table: None,
            has_rows: false,
            key,
            profile: Some(Profile::default()),
        })
    }

    fn resolve(self, target: &TableTarget, cx: &Context) -> Result<Self> {
        let exists = self.table.is_some();
        let resolved = target.last_resolved.resolve(self.database, cx, &self.name, exists)?;
        Ok(Self { resolved, ..self })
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
        Ok(Self { name: table.name.clone(), table: Some(table), has_rows, key, ..self.clone() })
    }

    pub(crate) fn dialect(&self) -> &'static dyn Dialect {
        dialect::for_backend(self.database.backend())
    }

    pub(crate) fn destination(&self) -> Destination {
        self.resolved.destination.clone()
    }

    pub(crate) fn state(&self) -> TargetState {
        match self.table {
            None => TargetState::Missing,
            Some(_) if self.has_rows => TargetState::Intact,
            Some(_) => TargetState::Empty,
        }
    }

    pub(crate) fn requirements(&self, cx: &Context) -> Result<Requirements> {
        self.check_options()?;
        let (destination, mut columns, mut profile) =
            (self.destination(), Vec::new(), Profile::default());
        if let Some(table) = &self.table {
            profile = Profile::read(&*cx.history, &destination, table, self.dialect())?;
            columns.extend(table.writable().map(|column| {
                let typing = self.typing(table, column, &profile);
                column.wanted(self.key.contains(&column.name), profile.of(column, typing))
            }));
        }
        let mut options = self.options.pinned(&self.key);
        if let Some(scope) = &self.options.scope {
            options.extend(DeleteScope::pinned(scope, cx)?);
        }
        let mut detail = profile.stored()?;
        self.resolved.identity.store(&mut detail)?;
        self.table_key().store(&mut detail)?;
        Ok(Requirements {
            key: self.key.clone(),
            columns,
            source_order: self.table.as_ref().is_some_and(|table| !table.references.is_empty()),
            newer: self.options.newer.clone().map(Newer::Field),
            uses: Vec::new(),
            may_compute_key: false,
            options,
            destination: Some(destination),
            detail,
            table_state: Some(self.state()),
        })
    }

    fn typing(&self, table: &Table, column: &TableColumn, profile: &Profile) -> Typing {
        match (profile.is_inferred(&column.name), self.options.widen) {
            (true, true) => Typing::Widening,
            (true, false) => Typing::Inferred,
            (false, _) => {
                let wider = |kind| {
                    self.dialect().new_column(&Field { name: column.name.clone(), kind }, false)
                };
                let wider = widest_of_family(column.kind).map(wider);
                Typing::Declared {
                    how_to_widen: wider.map(|it| self.dialect().how_to_widen(table, &it)),
                }
            }
        }
    }

    /// The fields under the names by which they find their columns.
    fn named_for_columns(&self, fields: &[Field]) -> Vec<Field> {
        let Some(table) = self.table.as_ref().filter(|_| self.profile.is_none()) else {
            return fields.to_vec();
        };
        let paired = fields.iter().zip(pair_as_released(&names_of(fields), table));
        let named =
            |(field, at): (&Field, Option<usize>)| match at.map(|at| &table.columns[at].name) {
                Some(column)
                    if names::loose(column) != names::loose(&field.name)
                        && names::alphanumeric(column) == names::alphanumeric(&field.name) =>
                {
                    Field { name: column.clone(), ..*field }
                }
                _ => field.clone(),
            };
        paired.map(named).collect()
    }

    /// The key's columns, in the order of the primary key or the unique index that has them.
    fn table_key(&self) -> TableKey {
        let key_column = |(position, name): (usize, &String)| {
            let column = self.table.as_ref().and_then(|table| table.column(name));
            let (kind, fold) = (column.map(|it| it.kind), column.map_or(Fold::Exact, |it| it.fold));
            KeyColumn { name: name.clone(), position, kind, fold }
        };
        let mut columns: Vec<_> = self.key.iter().enumerate().map(key_column).collect();
        let mut orders = self.table.iter().flat_map(|table| {
            std::iter::once(&table.primary_key).chain(table.uniques.iter().map(|it| &it.columns))
        });
        let is_on_key = |names: &&Vec<String>| {
            names.len() == self.key.len() && self.key.iter().all(|name| names.contains(name))
        };
        if let Some(order) = orders.find(is_on_key) {
            columns.sort_by_key(|column| order.iter().position(|name| *name == column.name));
        }
        TableKey(columns)
    }

    /// What it takes for the table to have a place for these fields.
    pub(crate) fn design(&self, fields: &[Field]) -> Result<Design> {
        self.check_options()?;
        match &self.table {
            None => Design::create(self.dialect(), &self.name, &self.key, fields),
            Some(table) => {
                let fields = &self.named_for_columns(fields);
                let mut design =
                    Design::extend(self.dialect(), table.clone(), self.options, fields)?;
                if let Some(profile) = self.profile.as_ref().filter(|_| self.options.widen) {
                    design.widen(self.dialect(), profile, fields)?;
                }
                Ok(design)
            }
        }
    }

    pub(crate) fn plan(&self, table: Table, fields: &[Field]) -> Result<Plan> {
        Plan::new(table, &self.key, self.options, &names_of(&self.named_for_columns(fields)))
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
        match options.needing_key().next().filter(|_| self.key.is_empty()) {
            Some(option) => {
                Err(Error::invalid(format!("{option} needs a key, and {name} has none"))
                    .with_hint("name one with --key"))
            }
            None => Ok(()),
        }
    }

    /// Fails unless writing to the table can keep the promises.
    pub(crate) fn check_table(&self) -> Result<()> {
        let Some(table) = &self.table else { return Ok(()) };
        let refused = |why: &str| Error::refused(Refusal::Target, format!("{} {why}", self.name));
        if table.traits.indirect {
            return Err(refused("is not a plain table").with_hint("write to the table behind it"));
        }
        if table.traits.unlogged && !self.options.allow_unlogged {
            return Err(refused("is unlogged, so a crash of the server would take committed rows")
                .with_hint("make it LOGGED, or accept the risk with --allow-unlogged"));
        }
        self.check_unique_key(table)
    }

    /// Fails unless the database itself keeps two rows from having one key.
    fn check_unique_key(&self, table: &Table) -> Result<()> {
        let (key, dialect) = (&self.key, self.dialect());
        if !key.is_empty() && table.traits.inherited {
            let message = format!(
                "other tables inherit from {}, and no unique index covers them all, so a key that \
                 one of them has would get a second row",
                self.name
            );
            return Err(Error::refused(Refusal::Target, message).with_hint(
                "load each inheriting table by its own name, or use a partitioned table instead",
            ));
        }
        if key.is_empty() || table.uniques.iter().any(|unique| unique.is_on(key)) {
            return Ok(());
        }
        let (name, listed) = (&self.name, key.join(", "));
        let index =
            dialect.quote(&names::shortened(&format!("{}_{}_key", name.name, key.join("_"))));
        let columns = joined(key.iter().map(|column| dialect.quote(column)), ", ");
        let message = format!("{name} has no plain unique index on its key ({listed})");
        Err(Error::refused(Refusal::Target, message).with_hint(format!(
            "run CREATE UNIQUE INDEX {index} ON {} ({columns})",
            dialect.quote_table(name)
        )))
    }
}
