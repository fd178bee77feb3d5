//! Comparing a freshly pinned input with the files that other instances have loaded into its table.
//!
//! These are the rules of [`JobBuilder::each_file_once`](crate::JobBuilder::each_file_once).

use std::collections::{HashMap, HashSet};

use batch_core::{
    BatchStatus, Context, Error, JobInstance, LinkKind, Refusal, Result,
    connector::{Input, Pinned, TargetState},
    ledger::{Destination, Manifest, Part},
    store::{DroppedTable, FileSearch, InstanceFilter, PinnedLoad, TableIdentity},
};

use super::{
    Scope, Session,
    allowances::Repeats,
    gate::{self, is_keyless, is_to_be_archived},
    obstacle::{Obstacle, finish_first},
};
use crate::Step;

/// Whether a launch may move the files that an earlier instance has left unarchived.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Leftovers {
    Archive,
    Leave,
}

/// Another instance's load into the same table, of a file with the same path or content.
struct EarlierLoad {
    instance: JobInstance,
    manifest: Manifest,
    /// Whether it has committed records to the table, and not to one that was dropped since.
    has_commits: bool,
}

/// A step's fresh pin.
struct Delivery<'a> {
    step: &'a Step,
    input: &'a dyn Input,
    cx: &'a Context,
    manifest: &'a Manifest,
    /// The files that have records, if they are appended without a key.
    appended: Vec<&'a Part>,
}

impl Session<'_> {
    /// Pins an input, and refuses it if the job loads each file once and another instance has its files.
    pub(super) fn pin_new_files(
        &self,
        scope: &Scope,
        (step, input): (&Step, &dyn Input),
        cx: &Context,
        leftovers: Leftovers,
    ) -> Result<Option<Pinned>> {
        gate::pin_checked(step, input, cx, |pinned| {
            self.check_files(scope, &Delivery::new(step, input, cx, pinned), leftovers)
        })
    }

    /// Looks again once the manifest is stored. Of two launches that append the same content at the
    /// same time, at least one then sees the other's manifest.
    pub(crate) fn check_stored_files(
        &self,
        scope: &Scope,
        (step, input): (&Step, &dyn Input),
        cx: &Context,
        pinned: &Pinned,
    ) -> Result<()> {
        if !is_keyless(&pinned.manifest) {
            return Ok(());
        }
        self.check_files(scope, &Delivery::new(step, input, cx, pinned), Leftovers::Leave)
    }

    fn check_files(&self, scope: &Scope, new: &Delivery<'_>, leftovers: Leftovers) -> Result<()> {
        if !self.job.head.each_file_once {
            return Ok(());
        }
        let repeats = scope.allowances.repeats;
        let mut earlier = self.earlier_loads(new, repeats)?;
        for load in &earlier {
            self.check_finished(new, load)?;
        }
        if repeats == Repeats::All {
            return Ok(());
        }
        if leftovers == Leftovers::Archive && new.input.may_need_release() {
            earlier.iter_mut().try_for_each(|load| self.archive_leftovers(new, load))?;
        }
        if new.appended.is_empty() {
            return Ok(());
        }
        let mut standing = Vec::new();
        for load in earlier.into_iter().filter(|load| load.has_commits) {
            if !self.is_corrected(new.cx, &load.instance)? {
                standing.push(load);
            }
        }
        let refusal = same_content(new, &standing)
            .or_else(|| changed_content(new, &standing).filter(|_| repeats == Repeats::None));
        if let (Some(refusal), Some(pipeline)) = (refusal, new.step.pipeline()) {
            let is_empty = pipeline.state(new.cx)? == TargetState::Empty;
            return Err(if is_empty { refusal.at("the table is empty now") } else { refusal });
        }
        same_content_twice(new).map_or(Ok(()), Err)
    }

    /// Newest first.
    fn earlier_loads(&self, new: &Delivery<'_>, repeats: Repeats) -> Result<Vec<EarlierLoad>> {
        let Some(destination @ Destination::Table { .. }) = &new.manifest.destination else {
            return Ok(Vec::new());
        };
        // The name of a stream says nothing about its content.
        let has_paths = new.input.outlives_instance(new.cx)?;
        let files = new.manifest.parts.iter().filter(|_| has_paths);
        let paths: Vec<_> = files.map(|part| part.path.as_str()).collect();
        let appended = new.appended.iter().filter(|_| repeats != Repeats::All);
        let digests: Vec<_> = appended.flat_map(|part| digests(part)).collect();
        let dropped = DroppedTable::of(new.manifest)?;
        let search = FileSearch { destination, paths: &paths, digests: &digests };
        let mut loads = Vec::new();
        for PinnedLoad { stored, has_commits } in
            self.store.call(|history| history.loads_of_files(&search))?
        {
            if Some(stored.instance) != new.cx.instance
                && let Some(instance) =
                    self.store.call(|history| history.instance(stored.instance))?
            {
                let has_commits = has_commits && !dropped.is_some_and(|it| it.had(stored.id));
                loads.push(EarlierLoad { instance, manifest: stored.manifest, has_commits });
            }
        }
        Ok(loads)
    }

    /// Refuses the launch if `load` may have written some of its records, and can still be restarted.
    fn check_finished(&self, new: &Delivery<'_>, load: &EarlierLoad) -> Result<()> {
        let other = &load.instance;
        // Another database may hold a commit that the history has yet to learn of.
        let is_elsewhere =
            matches!(load.manifest.destination, Some(Destination::Table { database: Some(_), .. }));
        let may_have_written = load.has_commits || is_elsewhere;
        let is_in_the_way = other.status.is_open() || (other.is_unfinished() && may_have_written);
        if !is_in_the_way || other.key == self.key {
            return Ok(());
        }
        let latest = self.store.call(|history| history.latest(&other.key))?;
        if latest.is_some_and(|latest| latest.id != other.id) {
            return Ok(());
        }
        let paths: HashSet<_> = load.manifest.parts.iter().map(|part| &part.path).collect();
        let why = match new.manifest.parts.iter().find(|part| paths.contains(&part.path)) {
            Some(shared) => format!("it also loads {}", shared.path),
            None => format!("it loads the same content as {}", new.manifest.source),
        };
        Err(finish_first(other, &why))
    }

    /// Archives the files of a complete instance that was interrupted while it archived them, and
    /// refuses the launch if it has taken any of those for its own input.
    fn archive_leftovers(&self, new: &Delivery<'_>, load: &mut EarlierLoad) -> Result<()> {
        let EarlierLoad { instance, manifest, .. } = load;
        let waiting = manifest.parts.iter().filter(|part| part.archived.is_none());
        let waiting: HashMap<_, _> =
            waiting.map(|part| ((&part.path, &part.sha256), part)).collect();
        let left = new
            .manifest
            .parts
            .iter()
            .filter_map(|part| Some((part, *waiting.get(&(&part.path, &part.sha256))?)));
        let left: Vec<_> = left.collect();
        let is_whole_input = left.len() == new.manifest.parts.len();
        // Version 0.1 did not record whether it was going to archive.
        let was_archiving = is_to_be_archived(manifest)
            || (is_whole_input && TableIdentity::of(manifest)?.is_none());
        let is_delivered_anew = left.iter().any(|(now, then)| now.version != then.version);
        if instance.status != BatchStatus::Completed
            || instance.job != self.job.name()
            || waiting.is_empty()
            || !was_archiving
            || is_delivered_anew
        {
            return Ok(());
        }
        self.release(instance.id)?;
        if let Some((first, _)) = left.first() {
            let (id, path) = (instance.id, &first.path);
            let message =
                format!("instance {id} has already loaded {path}, and its files are now archived");
            let error = Error::refused(Refusal::AlreadyComplete, message)
                .with_source(Obstacle(is_whole_input.then(|| instance.clone())));
            return Err(match is_whole_input {
                true => error,
                false => error.with_hint("launch again to load the other files"),
            });
        }
        let stored = self.store.call(|history| history.manifests(instance.id))?;
        if let Some(stored) = stored.into_iter().rfind(|it| it.manifest.sha256 == manifest.sha256) {
            *manifest = stored.manifest;
        }
        Ok(())
    }

    /// Whether a correction replaces the instance's input, this launch included.
    fn is_corrected(&self, cx: &Context, instance: &JobInstance) -> Result<bool> {
        if cx.correction.is_some_and(|correction| correction.of == instance.id) {
            return Ok(true);
        }
        let filter = InstanceFilter { linked_to: Some(instance.id), ..InstanceFilter::default() };
        let linked = self.store.call(|history| history.instances(&filter))?;
        Ok(linked.iter().flat_map(|it| &it.link).any(|link| link.kind == LinkKind::Corrects))
    }
}

impl<'a> Delivery<'a> {
    fn new(step: &'a Step, input: &'a dyn Input, cx: &'a Context, pinned: &'a Pinned) -> Self {
        let manifest = &pinned.manifest;
        let mut appended = Vec::new();
        if is_keyless(manifest) && manifest.records > 0 {
            let empty = pinned.findings.empty_files();
            let parts = manifest.parts.iter().enumerate();
            appended.extend(parts.filter(|(at, _)| !empty.contains(at)).map(|(_, part)| part));
        }
        Self { step, input, cx, manifest, appended }
    }
}

/// The digests under which an earlier load may have a file. Version 0.1 stored only the second.
fn digests(part: &Part) -> [&str; 2] {
    [part.content_digest(), &part.sha256]
}

/// The refusal of a file whose content was appended before.
fn same_content(new: &Delivery<'_>, earlier: &[EarlierLoad]) -> Option<Error> {
    let mut known = HashMap::new();
    for load in earlier {
        for part in &load.manifest.parts {
            known.entry(part.content_digest()).or_insert((&load.instance, part));
        }
    }
    let twin = |part| digests(part).into_iter().find_map(|digest| known.get(digest).copied());
    let (part, (instance, old)) = new.appended.iter().find_map(|part| Some((part, twin(part)?)))?;
    let (id, path) = (instance.id, &part.path);
    let what = match old.path == *path {
        true => format!("the content of {path}"),
        false => format!("{}, which has the same content as {path}", old.path),
    };
    if instance.status != BatchStatus::Completed {
        let message = format!("instance {id} was given up after it had begun to append {what}");
        return Some(Error::refused(Refusal::Abandoned, message).with_hint(
            "delete the rows that it appended, and launch with --again to append every record",
        ));
    }
    let is_all = new.appended.iter().all(|part| twin(part).is_some());
    let hint = match is_all {
        true => "launch with --again to append it once more",
        false => {
            "nothing was loaded: leave that file out, or launch with --again to append it once more"
        }
    };
    let message = format!("instance {id} has already appended {what}");
    let obstacle = Obstacle(is_all.then(|| instance.clone()));
    Some(Error::refused(Refusal::AlreadyComplete, message).with_hint(hint).with_source(obstacle))
}

/// The refusal of a file that has changed since it was appended, and was not archived in between.
fn changed_content(new: &Delivery<'_>, earlier: &[EarlierLoad]) -> Option<Error> {
    let mut last = HashMap::new();
    for load in earlier {
        for part in &load.manifest.parts {
            last.entry(&part.path).or_insert((load.instance.id, part));
        }
    }
    let mut files =
        new.appended.iter().filter(|_| new.input.outlives_instance(new.cx).unwrap_or(true));
    let (id, old) =
        files.find_map(|part| last.get(&part.path).filter(|(_, old)| old.archived.is_none()))?;
    let message = format!(
        "{} has changed since instance {id} appended it, and without a key its new records cannot \
         be told from those that are in the table",
        old.path
    );
    Some(Error::refused(Refusal::InputChanged, message).with_hint(
        "if the file has grown, load only its new records from another file; if it is a new \
         delivery, launch with --on-changed new, which appends every record",
    ))
}

/// The refusal of an input in which two files have the same content.
fn same_content_twice(new: &Delivery<'_>) -> Option<Error> {
    let mut seen = HashMap::new();
    let (first, second) = new
        .appended
        .iter()
        .find_map(|part| Some((seen.insert(part.content_digest(), part)?, part)))?;
    let message = format!("{} has the same content as {}", second.path, first.path);
    let hint = "nothing was loaded: leave one of them out, or launch with --again to append both";
    Some(
        Error::refused(Refusal::AlreadyComplete, message)
            .with_hint(hint)
            .with_source(Obstacle(None)),
    )
}
