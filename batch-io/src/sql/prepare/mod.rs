//! A target's table before it is written to: what it asks of the source, whether it is fit to be
//! written to, and how it must be created or altered.

mod identity;
mod profile;
mod schema_change;

pub use self::identity::ResolvedTable;
pub(crate) use self::schema_change::SchemaChange;

use std::time::{Duration, Instant};

use batch_core::{
    Context, Error, Refusal, Result, Setting,
    connector::{Newer, Parallelism, Requirements, TargetState},
    ledger::{Destination, Manifest},
    schema::{Column, Field, Fold, Typing},
};
use batch_repository::{Connection, Database, Subject, is_own_table};

use self::{
    profile::{Profile, pair_as_released},
    schema_change::widest_of_family,
};
use crate::{
    key::{KeyColumn, TableKey},
    schema::names,
    sql::{
        catalog::{Filling, Table, TableColumn, TableName, joined, names_of, same_columns},
        dialect::{self, Dialect, Plan, describe, has_rows},
        later::{DeleteScope, has_table_key},
        options::TableOptions,
    },
};

/// A target's table, as the database described it at one moment.
///
/// `Target::requirements` prepares one, and the step's context carries it to `review` and `open`.
#[derive(Clone)]
pub(crate) struct TargetTable {
    /// The table's id among what the step has prepared.
    id: String,
    described_at: Instant,
    pub(crate) database: Database,
    pub(crate) options: TableOptions,
    pub(crate) name: TableName,
    resolved: ResolvedTable,
    /// None if the table does not exist.
    pub(crate) table: Option<Table>,
    pub(crate) has_rows: bool,
    /// The names of the key's columns. While there is no table, they are as the job gave them.
    pub(crate) key: Vec<String>,
    /// The table's profile as the step's pin found it. A manifest of history format 1 has none.
    pub(crate) profile: Option<Profile>,
    /// The columns that the step has told its source to convert values for.
    required_columns: Vec<Column>,
}

/// How old a table's description may be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Freshness {
    Current,
    /// The prepared description will do if the pin was quick. For a small input, reading the catalogue
    /// again would take longer than writing the rows. After a slow pin it costs nothing that counts.
    Recent,
}

const QUICK_PIN: Duration = Duration::from_millis(500);

impl TargetTable {
    /// Describes the table that a job calls `name`, and keeps the result as the step's prepared table.
    pub(crate) fn prepare(
        cx: &Context,
        database: &Database,
        name: &TableName,
        options: &TableOptions,
        freshness: Freshness,
    ) -> Result<Self> {
        let id = format!("{} {name:?}", database.location());
        let mut earlier = cx.prepared::<Self>(&id);
        let is_recent = |earlier: &mut Self| {
            earlier.described_at.elapsed() < QUICK_PIN
                && earlier.options == options.for_key(&earlier.key)
        };
        if freshness == Freshness::Recent
            && let Some(recent) = earlier.take_if(is_recent)
        {
            return Ok(recent);
        }
        let read = |connection: &mut Connection| {
            let table =
                database.remembered(Subject::Catalog, name, || describe(connection, name))?;
            with_has_rows(connection, table)
        };
        let found = database
            .exists()
            .then(|| database.remembered(Subject::Rows, name, || database.read(read)));
        let (table, has_rows) = found.transpose()?.unwrap_or_default();
        let name = table.as_ref().map_or(name, |table| &table.name).clone();
        let key = key_of(table.as_ref(), options)?;
        let resolved = match &earlier {
            Some(earlier) if earlier.name == name => earlier.resolved.clone(),
            _ => ResolvedTable::of_described(database, &name, table.is_some(), &*cx.history)?,
        };
        let prepared = Self {
            id,
            described_at: Instant::now(),
            database: database.clone(),
            options: options.for_key(&key),
            name,
            resolved,
            table,
            has_rows,
            key,
            profile: Some(Profile::default()),
            required_columns: earlier.map(|earlier| earlier.required_columns).unwrap_or_default(),
        };
        cx.set_prepared(&prepared.id, prepared.clone()).map(|()| prepared)
    }

    /// Notes that the source converts its values for these columns, for [`Self::check_unaltered`].
    pub(crate) fn require_columns(self, cx: &Context, columns: &[Column]) -> Result<()> {
        cx.set_prepared(&self.id.clone(), Self { required_columns: columns.to_vec(), ..self })
    }

    /// Fails if a required column has since changed in more than its width. A chunk checks its columns
    /// only against the table as it was opened, so this finds what was altered during the pin.
    pub(crate) fn check_unaltered(&self) -> Result<()> {
        let Some(table) = &self.table else { return Ok(()) };
        let is_altered = |was: &&Column| {
            // Another partition of the step may have widened the column already.
            let may_widen = was.profile.typing == Typing::Widening;
            table.column(&was.name).is_some_and(|now| {
                !(now.kind.covers(was.kind) || (may_widen && was.kind.widens_to(now.kind)))
            })
        };
        let found = self.required_columns.iter().find(is_altered);
        found.map_or(Ok(()), |column| Err(altered(&column.name, &table.name)))
    }

    /// The same table, with the profile that this manifest keeps.
    pub(crate) fn pinned_by(self, manifest: &Manifest) -> Result<Self> {
        Ok(Self { profile: Profile::for_step(manifest)?, ..self })
    }

    /// The same table as the connection's transaction sees it.
    pub(crate) fn again(&self, connection: &mut Connection) -> Result<Self> {
        let table = describe(connection, &self.name)?;
        let (table, has_rows) = with_has_rows(connection, table)?;
        let Some(found) = &table else { return Ok(Self { table, has_rows, ..self.clone() }) };
        let (name, key) = (found.name.clone(), key_of(Some(found), &self.options)?);
        Ok(Self { name, table, has_rows, key, ..self.clone() })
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
        let (mut columns, mut profile) = (Vec::new(), Profile::default());
        if let Some(table) = &self.table {
            profile = Profile::read(&*cx.history, &self.destination(), table, self.dialect())?;
            columns.extend(table.writable().map(|column| {
                let TableColumn { name, kind, fold, .. } = column.clone();
                let nullable = column.nullable && !self.key.contains(&name);
                let profile = profile.of(column, self.typing(table, column, &profile));
                Column { name, kind, nullable, fold, profile }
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
            replaces: self.options.replace,
            newer: self.options.newer.clone().map(Newer::Field),
            options,
            destination: Some(self.destination()),
            detail,
            table_state: Some(self.state()),
            ..Requirements::default()
        })
    }

    fn typing(&self, table: &Table, column: &TableColumn, profile: &Profile) -> Typing {
        if profile.is_inferred(&column.name) {
            return if self.options.widen { Typing::Widening } else { Typing::Inferred };
        }
        let how_to_widen = |kind| {
            let wider =
                self.dialect().new_column(&Field { name: column.name.clone(), kind }, false);
            self.dialect().how_to_widen(table, &wider)
        };
        Typing::Declared { how_to_widen: widest_of_family(column.kind).map(how_to_widen) }
    }

    /// The fields under the names by which they find their columns.
    fn named_for_columns(&self, fields: &[Field]) -> Vec<Field> {
        let mut named = fields.to_vec();
        let Some(table) = self.table.as_ref().filter(|_| self.profile.is_none()) else {
            return named;
        };
        for (field, at) in named.iter_mut().zip(pair_as_released(&names_of(fields), table)) {
            if let Some(column) = at.map(|at| &table.columns[at].name)
                && !names::same(column, &field.name)
                && names::alphanumeric(column) == names::alphanumeric(&field.name)
            {
                field.name = column.clone();
            }
        }
        named
    }

    /// The key's columns, in the order of the primary key or the unique index that has them.
    fn table_key(&self) -> TableKey {
        let key_column = |(position, name): (usize, &String)| {
            let column = self.table.as_ref().and_then(|table| table.column(name));
            let kind = column.map(|column| column.kind);
            let fold = column.map_or(Fold::Exact, |column| column.fold);
            KeyColumn { name: name.clone(), position, kind, fold }
        };
        let mut columns: Vec<_> = self.key.iter().enumerate().map(key_column).collect();
        let mut orders = self
            .table
            .iter()
            .flat_map(|table| std::iter::once(&table.primary_key).chain(&table.uniques));
        if let Some(order) = orders.find(|names| same_columns(names, &self.key)) {
            columns.sort_by_key(|column| order.iter().position(|name| *name == column.name));
        }
        TableKey(columns)
    }

    /// Whether partitions of this input can write to the table side by side.
    pub(crate) fn parallelism(&self, manifest: &Manifest) -> Parallelism {
        let why = match &self.table {
            _ if self.key.is_empty() => "has no key, so rows are added in order",
            _ if !has_table_key(manifest) => "has a computed key, which may come twice",
            Some(table) if table.flags.triggers || table.flags.indirect => {
                "has triggers or rules, or is not a plain table"
            }
            Some(table) if !table.references.is_empty() => "refers to itself",
            Some(table) if !table.is_orderless(&self.key) => "has a second unique index",
            Some(_) | None => return self.dialect().capabilities().parallelism(),
        };
        Parallelism::InOrder(format!("{} {why}", self.name))
    }

    pub(crate) fn plan(&self, table: Table, fields: &[Field]) -> Result<Plan> {
        Plan::new(table, &self.key, &self.options, &names_of(&self.named_for_columns(fields)))
    }

    fn check_options(&self) -> Result<()> {
        let (name, options) = (&self.name, &self.options);
        if is_own_table(&name.name) {
            let message = format!("{name} is a name of the job history's own tables");
            return Err(Error::invalid(message));
        }
        if self.table.is_none() && !options.create {
            return Err(Error::invalid(format!("{} has no table {name}", self.database))
                .with_hint("create it, or let the job do so with create = true"));
        }
        if let Some(option) = options.needing_key().next().filter(|_| self.key.is_empty()) {
            return Err(Error::invalid(format!("{option} needs a key, and {name} has none"))
                .with_hint(format!("name one with {}", Setting::Key)));
        }
        Ok(())
    }

    /// Fails unless the table can be written to exactly once.
    pub(crate) fn check_table(&self) -> Result<()> {
        let Some(table) = &self.table else { return Ok(()) };
        let refused = |why: &str| Error::refused(Refusal::Target, format!("{} {why}", self.name));
        if table.flags.indirect {
            return Err(refused("is not a plain table").with_hint("write to the table behind it"));
        }
        if table.flags.unlogged && !self.options.allow_unlogged {
            let hint =
                format!("make it LOGGED, or accept the risk with {}", Setting::AllowUnlogged);
            return Err(refused("is unlogged, so a crash of the server would take committed rows")
                .with_hint(hint));
        }
        self.check_unique_key(table)
    }

    /// Fails if a record would miss the stored row that has its key. This may read all stored keys, so
    /// a step does it once.
    pub(crate) fn check_stored_keys(&self) -> Result<()> {
        let Some(table) = self.table.as_ref().filter(|_| self.has_rows) else { return Ok(()) };
        self.dialect().check_stored_keys(&self.database, table, &self.key)
    }

    /// Fails unless the database itself keeps two rows from having one key.
    fn check_unique_key(&self, table: &Table) -> Result<()> {
        let (name, key, dialect) = (&self.name, &self.key, self.dialect());
        if !key.is_empty() && table.flags.inherited {
            let message = format!(
                "other tables inherit from {name}, and no unique index covers them all, so a key that \
                 one of them has would get a second row"
            );
            return Err(Error::refused(Refusal::Target, message).with_hint(
                "load each inheriting table by its own name, or use a partitioned table instead",
            ));
        }
        if key.is_empty() || table.uniques.iter().any(|unique| same_columns(unique, key)) {
            return Ok(());
        }
        let (quoted, listed) = (dialect.quote_table(name), key.join(", "));
        let index =
            dialect.quote(&names::shortened(&format!("{}_{}_key", name.name, key.join("_"))));
        let columns = joined(key.iter().map(|column| dialect.quote(column)), ", ");
        let message = format!("{name} has no plain unique index on its key ({listed})");
        let hint = format!("run CREATE UNIQUE INDEX {index} ON {quoted} ({columns})");
        Err(Error::refused(Refusal::Target, message).with_hint(hint))
    }
}

/// The table if there is one, and whether it has rows.
fn with_has_rows(
    connection: &mut Connection,
    table: Option<Table>,
) -> Result<(Option<Table>, bool)> {
    let Some(table) = table else { return Ok((None, false)) };
    let has_rows = has_rows(connection, &table)?;
    Ok((Some(table), has_rows))
}

/// The names of the key's columns.
fn key_of(table: Option<&Table>, options: &TableOptions) -> Result<Vec<String>> {
    let Some(table) = table else { return Ok(options.key.clone().unwrap_or_default()) };
    let fills_itself =
        |name: &String| table.column(name).is_some_and(|column| column.filling != Filling::Nothing);
    match &options.key {
        Some(key) => table.resolve("the key", key),
        None if options.append && table.primary_key.iter().all(fills_itself) => Ok(Vec::new()),
        None => Ok(table.primary_key.clone()),
    }
}

/// The failure of a step whose table has been altered under it.
pub(crate) fn altered(column: &str, table: &TableName) -> Error {
    Error::failed(format!(
        "column {column} of {table} was altered while the step was writing to it"
    ))
}
