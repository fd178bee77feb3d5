//! Reading only the rows that are new since the job last completed.
//!
//! Each read pins a bound below which no row can appear any more, and the next one starts there. So
//! the bound never passes the source's clock, and on PostgreSQL it is chosen before the transactions
//! that are open have been waited for. Rows beyond it are read too where that cannot repeat them.

mod activity;
mod bounds;
mod earlier;
mod level;
mod scan;

use batch_core::{
    Context, Error, Result, Setting,
    connector::{Requirements, TargetState},
    ledger::{Destination, Manifest},
    schema::{ColumnType, Field},
};
use batch_repository::{Connection, Database};
use sha2::{Digest, Sha256};

use self::{
    activity::{await_open_transactions, clock},
    bounds::{Bounds, Route},
    earlier::{EarlierRead, Start},
    level::Level,
    scan::{Advance, Scan, may_tie},
};
use super::query::SourceQuery;
use crate::{
    Cell, Incremental, fit,
    input::{Fetched, pin::INCREMENT},
    sql::dialect::{Query, Statement},
    value::quoted,
};

/// What an incremental read must know of its target.
#[derive(Clone, Copy)]
pub(super) struct TargetInfo {
    /// Whether a row may come twice: the target has a key, or the job has asked for an overlap.
    takes_repeats: bool,
    /// None if the target is not a table.
    table: Option<TargetState>,
}

impl TargetInfo {
    /// Whether the target is a table that has rows and no key.
    fn keeps_appended_rows(self) -> bool {
        !self.takes_repeats && self.table == Some(TargetState::Intact)
    }
}

/// One incremental read.
pub(super) struct Increment {
    column: String,
    range: Range,
    notes: Vec<String>,
}

enum Range {
    /// The range of an earlier read, for a restart or a correction.
    Fixed(Box<Bounds>),
    Fresh(Box<Scan>),
}

impl Increment {
    /// The read that `manifest` has pinned, if that was incremental.
    pub(super) fn pinned(rule: &Incremental, manifest: &Manifest) -> Result<Option<Self>> {
        Ok(Bounds::of(manifest)?.map(|bounds| Self::fixed(rule, bounds)))
    }

    fn fixed(rule: &Incremental, bounds: Bounds) -> Self {
        let range = Range::Fixed(Box::new(bounds));
        Self { column: rule.column.clone(), range, notes: Vec::new() }
    }

    /// Decides where a new read starts. It must be [settled](Self::settle) before it reads.
    pub(super) fn plan(
        cx: &Context,
        connection: &mut Connection,
        source: &SourceQuery,
        rule: &Incremental,
        requirements: &Requirements,
    ) -> Result<Self> {
        let target = target(rule, requirements)?;
        let (_, field) = source.field(connection, "incremental", &rule.column)?;
        if !target.takes_repeats {
            check_no_ties(source, &field)?;
        }
        let (series, route) = (series(source, rule, requirements), route(source, requirements));
        let start = Start::find(cx, &series, &route, target)?;
        // A correction must not stand in for a read that has to begin at the first row.
        if let Some(corrected) = EarlierRead::corrected(cx, &series)?
            && (start.bound.is_some() || (corrected.bounds.from.is_none() && !cx.full_refresh))
        {
            return Ok(Self::fixed(rule, correction(corrected, start, target)?));
        }

        let from = start.bound.as_ref().map(|bound| {
            bound.earlier_by(rule.overlap).ok_or_else(|| {
                let (column, bound) = (&rule.column, quoted(&bound.to_string()));
                Error::invalid(format!(
                    "an overlap needs dates or timestamps, but {column} has {bound}"
                ))
            })
        });
        let is_key =
            source.table.as_ref().is_some_and(|table| table.primary_key == [field.name.as_str()]);
        let bounds = Bounds {
            series,
            route: Some(route),
            from: from.transpose()?,
            repeats: target.takes_repeats && !(is_key && rule.overlap.is_zero()),
            to: start.bound,
            copied: start.copied,
            extent: None,
        };
        let mut scan = Scan::new(bounds, &rule.column, target.takes_repeats, clock(connection)?);
        // With one writer at a time, no transaction commits behind another.
        if source.dialect().capabilities().is_server {
            scan.advance = Advance::To(greatest_so_far(cx, connection, source, &field, &scan)?);
        }
        let (range, notes) = (Range::Fresh(Box::new(scan)), start.note.into_iter().collect());
        Ok(Self { column: rule.column.clone(), range, notes })
    }

    /// Waits for the transactions that may yet add a row below the bound that was planned.
    pub(super) fn settle(&mut self, cx: &Context, database: &Database) -> Result<()> {
        let Range::Fresh(scan) = &mut self.range else { return Ok(()) };
        let Advance::To(Some(_)) = scan.advance else { return Ok(()) };
        let Some(owner) = await_open_transactions(cx, database)? else { return Ok(()) };
        let problem = format!("{owner} keeps a transaction open in {database}");
        if !scan.takes_repeats {
            let message = format!("{problem}, and its rows would be missed");
            let longer = Setting::RetryFor;
            let hint = format!("launch again when it has ended, or wait longer with {longer}");
            return Err(Error::transient(message).with_hint(hint));
        }
        scan.advance = Advance::To(None);
        self.notes.push(format!("{problem}, so the next run reads these rows again"));
        Ok(())
    }

    /// Starts the read, in its own transaction. Gives the statement to run, which lets the database
    /// pass over old rows, and the position of the rising column.
    pub(super) fn begin(
        &mut self,
        connection: &mut Connection,
        source: &SourceQuery,
    ) -> Result<(Statement, usize)> {
        let (at, field) = source.field(connection, "incremental", &self.column)?;
        let bounds = match &mut self.range {
            Range::Fixed(bounds) => &**bounds,
            Range::Fresh(scan) => {
                scan.clock = clock(connection)?;
                &scan.bounds
            }
        };
        Ok((narrowed(source, &field, bounds.from.as_ref()), at))
    }

    /// Whether the row with this value in the rising column is read.
    pub(super) fn admit(&mut self, value: &Cell<'_>) -> Result<bool> {
        let level = (!value.is_null()).then(|| Level::of(value)).transpose()?;
        match &mut self.range {
            Range::Fresh(scan) => scan.admit(level),
            Range::Fixed(bounds) => bounds.contains(level.as_ref()),
        }
    }

    /// Adds what was read to the pin.
    pub(super) fn pin(self, fetched: &mut Fetched) -> Result<()> {
        let Self { column, range, mut notes } = self;
        let bounds = match range {
            Range::Fixed(bounds) => *bounds,
            Range::Fresh(scan) => scan.finish(&mut notes)?,
        };
        fetched.notes.extend(bounds.describe(&column).into_iter().chain(notes));
        fetched.detail.put(INCREMENT, bounds)
    }
}

fn target(rule: &Incremental, requirements: &Requirements) -> Result<TargetInfo> {
    let (has_key, overlaps) = (!requirements.key.is_empty(), !rule.overlap.is_zero());
    if overlaps && !has_key && matches!(requirements.destination, Some(Destination::Table { .. })) {
        let message = "an overlap reads rows again, which without a key would be added twice";
        return Err(Error::invalid(message).with_hint("give the target a key"));
    }
    Ok(TargetInfo { takes_repeats: has_key || overlaps, table: requirements.table_state })
}

/// Refuses a column in which two rows can have the same value. The catalogue does not know that of
/// a query or a view, so there a number is trusted until the read meets a tie.
fn check_no_ties(source: &SourceQuery, field: &Field) -> Result<()> {
    let is_number = matches!(
        field.kind,
        ColumnType::Integer { .. } | ColumnType::Decimal { .. } | ColumnType::Any
    );
    match source.table.as_ref().and_then(|table| table.is_unique(&field.name)) {
        Some(false) => Err(may_tie(&field.name, "has no unique index of its own")),
        None if !is_number => Err(may_tie(&field.name, "is not known to be unique")),
        Some(true) | None => Ok(()),
    }
}

/// The digest that identifies a series of reads. Stored bounds are found by it, so its input must
/// not change.
fn series(source: &SourceQuery, rule: &Incremental, requirements: &Requirements) -> String {
    let (location, values) = (source.database.location(), &source.statement.values);
    let (name, column, target) = (&source.name, &rule.column, target_table(requirements));
    hex::encode(Sha256::digest(format!("{location} {name} {values:?}\n{column}\n{target}")))
}

fn route(source: &SourceQuery, requirements: &Requirements) -> Route {
    let (location, values) = (source.database.location(), &source.statement.values);
    let digest = Sha256::digest(format!("{location} {values:?}\n{}", target_table(requirements)));
    let table = source.table.as_ref().map(|table| table.name.to_string());
    Route { digest: hex::encode(digest), table }
}

/// Stored digests hold this text, so it is fixed.
fn target_table(requirements: &Requirements) -> String {
    match &requirements.destination {
        Some(Destination::Table { database, name, .. }) => {
            format!("Some(Table {{ database: {database:?}, name: {name:?} }})")
        }
        _ => "None".to_owned(),
    }
}

/// The bounds of a correction: the range of the corrected read, and a next start that never goes back.
fn correction(corrected: EarlierRead, start: Start, target: TargetInfo) -> Result<Bounds> {
    let of_corrected = corrected.next_start(target)?;
    let next = match &of_corrected.bound {
        Some(bound) if bound.is_after(start.bound.as_ref())? => of_corrected,
        _ => start,
    };
    let extent = Some(corrected.bounds.extent());
    Ok(Bounds { to: next.bound, copied: next.copied, extent, ..corrected.bounds })
}

/// The source's statement, without the rows before `from` if the database can filter those.
fn narrowed(source: &SourceQuery, field: &Field, from: Option<&Level>) -> Statement {
    let (sql, mut values) = (&source.statement.sql, source.statement.values.clone());
    // A database that does not enforce types would compare dates and timestamps by their spelling.
    let kind = match field.kind {
        ColumnType::Integer { .. } => Some(ColumnType::INTEGER),
        _ if !source.dialect().capabilities().enforces_types => None,
        ColumnType::Date | ColumnType::Timestamp { .. } => Some(ColumnType::TIMESTAMP),
        ColumnType::Instant { .. } => Some(ColumnType::INSTANT),
        _ => None,
    };
    let Some(Ok(from)) = kind.zip(from).map(|(kind, from)| fit(kind, from.cell())) else {
        return Statement { sql: sql.clone(), values };
    };
    values.push(from);
    let (column, from) = (source.dialect().quote(&field.name), format!("${}", values.len()));
    let sql = format!("SELECT * FROM ({sql}\n) q WHERE q.{column} >= {from} OR q.{column} IS NULL");
    Statement { sql, values }
}

/// The greatest value that is beyond the last bound and not in the future, if there is one.
fn greatest_so_far(
    cx: &Context,
    connection: &mut Connection,
    source: &SourceQuery,
    field: &Field,
    scan: &Scan,
) -> Result<Option<Level>> {
    let Statement { sql, values } = narrowed(source, field, scan.bounds.to.as_ref());
    let column = source.dialect().quote(&field.name);
    let sql = format!("SELECT q.{column} FROM ({sql}\n) q WHERE q.{column} IS NOT NULL");
    let mut greatest = None;
    Query::prepare(connection, &sql, &values)?.run(connection, |page| {
        for row in 0..page.len() {
            let level = Level::of(&page.cell(row, 0))?;
            if !level.is_ahead_of(scan.clock)
                && level.is_after(greatest.as_ref().or(scan.bounds.to.as_ref()))?
            {
                greatest = Some(level);
            }
        }
        cx.stop.check()
    })?;
    Ok(greatest)
}
