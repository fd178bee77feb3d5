//! What other instances have written to a table, read from their ledgers with keys in one form.

use std::{iter, thread, time::Duration};

use batch_core::{
    BatchStatus, Context, Counts, Error, ExecutionContext, InstanceId, JobInstance, LinkKind,
    Result, Visit,
    connector::Notice,
    ledger::{Change, Destination, Fate, Fates, KeyBlock, Manifest, StoredManifest},
    schema::ColumnType,
    store::{ChangeFilter, Commit, InstanceFilter, Stream, Undone},
};
use batch_repository::Database;

use crate::{
    Cell,
    key::{self, KeyReader},
    schema::names,
    sql::{
        catalog::{Table, TableColumn, as_kind},
        dialect::Plan,
        options::{KEY, SECOND_TABLE},
    },
};

/// How often a step looks whether the instance that it waits for has ended.
const POLL: Duration = Duration::from_millis(100);

/// One visit of an instance that wrote to the table.
pub(crate) struct TableVisit {
    pub(crate) instance: JobInstance,
    pub(crate) visit: Visit,
    pub(crate) stored: StoredManifest,
    /// The visit's commits that the table has and the history lacks. [`Self::with_unrecorded`]
    /// fills this in.
    unrecorded: Vec<Commit>,
}

impl TableVisit {
    /// The visits of an instance that have `destination`, oldest first.
    pub(crate) fn by(
        cx: &Context,
        instance: &JobInstance,
        destination: &Destination,
    ) -> Result<Vec<Self>> {
        let manifests = cx.history.manifests(instance.id)?;
        let written = |visit: Visit| {
            let stored = visit.manifest_in(&manifests)?;
            (stored.manifest.destination.as_ref() == Some(destination)).then(|| Self {
                instance: instance.clone(),
                stored: stored.clone(),
                visit,
                unrecorded: Vec::new(),
            })
        };
        Ok(cx.history.visits(instance.id)?.into_iter().filter_map(written).collect())
    }

    /// Like `by`, without the visits that have been undone.
    pub(crate) fn standing(
        cx: &Context,
        instance: &JobInstance,
        destination: &Destination,
    ) -> Result<Vec<Self>> {
        let (mut all, undone) =
            (Self::by(cx, instance, destination)?, Undone::of(&*cx.history, instance.id)?);
        all.retain(|written| undone.by(written.visit.id).is_none());
        Ok(all)
    }

    /// Adds the commits that a crash kept out of the history, from the table's own database.
    pub(crate) fn with_unrecorded(self, cx: &Context, database: &Database) -> Result<Self> {
        let unrecorded = database.unrecorded_commits(cx, &self.instance, &self.visit)?;
        Ok(Self { unrecorded, ..self })
    }

    /// The counts of all its commits.
    pub(crate) fn totals(&self) -> Counts {
        self.unrecorded.iter().map(|commit| commit.counts).chain([self.visit.totals()]).sum()
    }

    pub(crate) fn has_commits(&self) -> bool {
        self.visit.has_commits() || !self.unrecorded.is_empty()
    }

    /// The checkpoints of its partitions.
    pub(crate) fn checkpoints(&self) -> impl Iterator<Item = &ExecutionContext> {
        let unrecorded = self.unrecorded.iter().map(|commit| &commit.progress);
        unrecorded.chain(&self.visit.partitions).map(|progress| &progress.checkpoint)
    }

    /// Whether a live process may add commits to the visit.
    pub(super) fn is_running(&self) -> bool {
        is_running(&self.instance, &self.visit)
    }

    /// Waits until the visit is no longer running.
    pub(crate) fn wait(&self, cx: &Context) -> Result<()> {
        let id = self.instance.id;
        cx.notify(Notice::Note(&format!(
            "waited for instance {id}, which wrote to the same table"
        )));
        loop {
            cx.stop.check()?;
            thread::sleep(POLL);
            let (instance, visits) = (cx.history.instance(id)?, cx.history.visits(id)?);
            let visit = visits.into_iter().find(|visit| visit.id == self.visit.id);
            let Some((instance, visit)) = instance.zip(visit) else { return Ok(()) };
            if !is_running(&instance, &visit) {
                return Ok(());
            }
        }
    }

    /// How to read the visit's keys as those of `plan`, or why that cannot be done.
    pub(crate) fn key_form<'p>(&self, plan: &'p Plan) -> Result<KeyForm<'p>, UnknownKeys> {
        if self.instance.purged_at.is_some() {
            return Err(UnknownKeys::Purged);
        }
        KeyForm::by_option(&self.stored.manifest, plan).ok_or(UnknownKeys::OtherKey)
    }

    /// Hands over the key and the fate of each committed record that has a key. Says whether the
    /// ledger has the keys of all records that were delivered. It lacks a computed key that shows a
    /// secret, or that version 0.1 wrote.
    pub(crate) fn each_record(
        &self,
        cx: &Context,
        form: &KeyForm<'_>,
        mut each: impl FnMut(&[u8], Fate) -> Result<()>,
    ) -> Result<bool> {
        let recorded = cx.history.fates(self.visit.id, None);
        let recorded = recorded.map(|chunk| chunk.map(|chunk| (chunk.first, chunk.fates)));
        let row_keys = cx.history.row_keys(self.visit.id, None);
        let mut has_all = self.each_of(cx, form, recorded, row_keys, &mut each)?;
        for commit in &self.unrecorded {
            let chunk = iter::once(Ok((commit.first(), commit.fates.clone())));
            let row_keys = Box::new(commit.row_keys.clone().into_iter().map(Ok));
            has_all &= self.each_of(cx, form, chunk, row_keys, &mut each)?;
        }
        Ok(has_all)
    }

    /// Like `each_record`, for some chunks in order. Each is given by its first ordinal and its
    /// fates.
    fn each_of<'c>(
        &self,
        cx: &'c Context,
        form: &KeyForm<'_>,
        chunks: impl Iterator<Item = Result<(u64, Fates)>>,
        row_keys: Stream<'c, KeyBlock>,
        each: &mut impl FnMut(&[u8], Fate) -> Result<()>,
    ) -> Result<bool> {
        let is_pinned = has_table_key(&self.stored.manifest);
        let mut keys = KeyReader::new(match is_pinned {
            true => cx.history.key_blocks(self.stored.id, None),
            false => row_keys,
        });
        let mut next_key = || {
            let Some(entry) = keys.next()? else { return Ok::<_, Error>(None) };
            Ok(Some((if is_pinned { entry.ordinal } else { entry.line }, form.pinned(entry.key))))
        };
        let (mut next, mut has_all) = (next_key()?, true);
        for chunk in chunks {
            cx.stop.check()?;
            let (first, fates) = chunk?;
            for (ordinal, fate) in (first..).zip(fates.into_each()) {
                while next.as_ref().is_some_and(|(keyed, _)| *keyed < ordinal) {
                    next = next_key()?;
                }
                match &next {
                    Some((keyed, Some(key))) if *keyed == ordinal => each(key, fate)?,
                    _ => {
                        has_all &= !matches!(fate, Fate::Inserted | Fate::Updated | Fate::Unchanged)
                    }
                }
            }
        }
        Ok(has_all)
    }

    /// Hands over the visit's changes, each with its row's key. The table may lack their columns by now.
    pub(crate) fn each_change(
        &self,
        cx: &Context,
        form: &KeyForm<'_>,
        filter: ChangeFilter,
        mut each: impl FnMut(&[u8], Change) -> Result<()>,
    ) -> Result<()> {
        let mut unrecorded = Vec::new();
        for commit in &self.unrecorded {
            let changes = commit.changes.to_vec()?.into_iter();
            unrecorded.extend(changes.filter(|change| filter.matches(change)));
        }
        for change in
            cx.history.changes(self.visit.id, filter).chain(unrecorded.into_iter().map(Ok))
        {
            cx.stop.check()?;
            let change = change?;
            if change.key.len() == form.order.len() && !self.is_of_other_table(&change, form) {
                let parts = form.order.iter().map(|at| Cell::text(&change.key[*at]));
                each(&comparable(form.plan.key_columns(), parts), change)?;
            }
        }
        Ok(())
    }

    /// Whether the change is to one of the further tables that the step wrote together with this one.
    fn is_of_other_table(&self, change: &Change, form: &KeyForm<'_>) -> bool {
        self.stored.manifest.options.contains_key(SECOND_TABLE)
            && form.plan.table.column(&change.column).is_none()
    }
}

/// Why the ledger cannot tell which keys a visit wrote.
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub(crate) enum UnknownKeys {
    #[error("its keys have been purged")]
    Purged,
    #[error("it did not go by the same key")]
    OtherKey,
    #[error("the keys that it computed were not recorded")]
    NotRecorded,
}

/// Whether the manifest's key blocks hold the table's key, and not one of the source's own.
pub(crate) fn has_table_key(manifest: &Manifest) -> bool {
    !manifest.key.is_empty() && !key::is_sources_own(manifest)
}

fn is_running(instance: &JobInstance, visit: &Visit) -> bool {
    is_live(instance) && visit.status.is_open() && !visit.has_completion()
}

fn is_live(instance: &JobInstance) -> bool {
    instance.status.is_open() && instance.status != BatchStatus::Unknown
}

/// Makes a new correction or undo wait for the instances that are writing to `destination` now. One
/// that has begun waits only for later ones, so that no two wait for each other.
pub(crate) fn wait_for_writers(cx: &Context, destination: &Destination) -> Result<()> {
    if cx.instance.is_some() {
        return Ok(());
    }
    let unfinished = InstanceFilter { unfinished: true, ..InstanceFilter::default() };
    for instance in cx.history.instances(&unfinished)?.iter().filter(|instance| is_live(instance)) {
        let written = TableVisit::by(cx, instance, destination)?;
        written.iter().filter(|visit| visit.is_running()).try_for_each(|visit| visit.wait(cx))?;
    }
    Ok(())
}

/// An instance, the one that it corrects or replays, and so on. The last one gives them all their
/// place among other instances.
pub(crate) fn lineage(cx: &Context, id: InstanceId) -> Result<Vec<JobInstance>> {
    let (mut lineage, mut next) = (Vec::new(), cx.history.instance(id)?);
    while let Some(instance) = next {
        let amends = instance.link.as_ref();
        let amends =
            amends.filter(|link| matches!(link.kind, LinkKind::Corrects | LinkKind::Replays));
        next = amends.map(|link| cx.history.instance(link.to)).transpose()?.flatten();
        lineage.push(instance);
    }
    Ok(lineage)
}

/// Turns the keys of one manifest into comparable ones. That manifest may have named the key's columns
/// in another order, and they may have been widened since.
pub(crate) struct KeyForm<'p> {
    plan: &'p Plan,
    /// For each of the plan's key columns, its position in the manifest's keys.
    order: Vec<usize>,
}

impl<'p> KeyForm<'p> {
    /// None if the manifest's keys are not those of the plan's key columns.
    pub(crate) fn of(manifest: &Manifest, plan: &'p Plan) -> Option<Self> {
        Self::by_option(manifest, plan).filter(|_| has_table_key(manifest))
    }

    /// None if the manifest's step went by other columns than the plan's key.
    fn by_option(manifest: &Manifest, plan: &'p Plan) -> Option<Self> {
        let theirs = key_columns(manifest.options.get(KEY)?, &plan.table, &plan.key_names())?;
        let position = |column: &TableColumn| theirs.iter().position(|name| *name == column.name);
        let order: Vec<_> = plan.key_columns().iter().map(position).collect::<Option<_>>()?;
        (order.len() == theirs.len()).then_some(Self { plan, order })
    }

    /// A key from a block of keys, unless no row can have it.
    pub(crate) fn pinned(&self, key: &[u8]) -> Option<Vec<u8>> {
        let parts = key::cells(key);
        (key::is_whole(key) && parts.len() == self.order.len()).then(|| {
            comparable(self.plan.key_columns(), self.order.iter().map(|at| parts[*at].borrowed()))
        })
    }
}

/// The columns that a pinned key option names. A column's own name may hold a comma.
fn key_columns(option: &str, table: &Table, ours: &[String]) -> Option<Vec<String>> {
    if names::same(option, &ours.join(", ")) {
        return Some(ours.to_vec());
    }
    table.resolve("the key", &Vec::from_iter(option.split(", ").map(str::to_owned))).ok()
}

/// Bytes that are equal for one row's key, whether its parts come from a pin, the ledger or the table.
pub(crate) fn comparable<'c>(
    columns: &[TableColumn],
    parts: impl IntoIterator<Item = Cell<'c>>,
) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (column, part) in columns.iter().zip(parts) {
        let kind = if column.kind == ColumnType::Any { ColumnType::TEXT } else { column.kind };
        key::push(&mut bytes, &as_kind(kind, &part), column.fold);
    }
    bytes
}

/// The place of the instance of `cx`, unless this is the first attempt of one that amends no other.
pub(crate) fn instance_place(cx: &Context, is_restart: bool) -> Result<Option<InstanceId>> {
    let corrected = cx.correction.map(|correction| correction.of);
    let Some(id) = corrected.or(cx.instance) else { return Ok(None) };
    let place = lineage(cx, id)?.last().map(|first| first.id);
    Ok(place.filter(|place| is_restart || Some(*place) != cx.instance))
}

/// The instance that is being corrected, the one which that corrects, and so on.
pub(crate) fn corrected_instances(cx: &Context) -> Result<Vec<JobInstance>> {
    let Some(correction) = cx.correction else { return Ok(Vec::new()) };
    let mut corrected = lineage(cx, correction.of)?;
    corrected.truncate(corrected.iter().take_while(|instance| is_correction(instance)).count() + 1);
    Ok(corrected)
}

pub(super) fn is_correction(instance: &JobInstance) -> bool {
    instance.has_link(LinkKind::Corrects)
}
