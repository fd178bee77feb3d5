//! Noticing that the files behind a task's checkpoint are gone, as they are on a new machine.
//!
//! Once a task that repeats has changed the work folder, its checkpoint says so, and an empty marker
//! file lies beside its files. The marker names the visit, so the folder of an earlier start does not
//! pass for this one's.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use batch_core::{Context, Error, ExecutionContext, Result, store::Progress};
use sha2::{Digest, Sha256};

/// Where a checkpoint says that it depends on the work folder.
const USES_FOLDER: &str = "batchctl.uses_work_folder";

pub(crate) fn create_work_folder(cx: &Context) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&cx.work_dir)
}

fn uses_folder(progress: &Progress) -> bool {
    progress.checkpoint.iter().any(|(name, _)| name == USES_FOLDER)
}

/// What the names of a step's markers start with. The step's own name may not be fit for a file.
fn marker_prefix(cx: &Context) -> String {
    format!(".checkpoint-{:.16}-", hex::encode(Sha256::digest(&cx.step)))
}

fn marker(cx: &Context, progress: &Progress) -> PathBuf {
    cx.work_dir.join(format!("{}{}", marker_prefix(cx), progress.slot.visit))
}

/// Whether the work folder is still the one that the checkpoint depends on, if it depends on one.
pub(super) fn is_intact(cx: &Context, progress: &Progress) -> Result<bool> {
    if !uses_folder(progress) {
        return Ok(true);
    }
    fs::exists(marker(cx, progress)).map_err(|error| unusable(cx, &error))
}

/// Removes a completed step's marker, and any of its earlier starts, so that later steps find none.
pub(crate) fn remove_marker(cx: &Context, progress: &Progress) {
    if !uses_folder(progress) {
        return;
    }
    let prefix = marker_prefix(cx);
    for entry in fs::read_dir(&cx.work_dir).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(&prefix) {
            // It is empty, and otherwise goes with the folder.
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// The work folder as it was before one call of a task.
pub(super) struct FolderWatch<'a> {
    cx: &'a Context,
    progress: &'a Progress,
    /// None if the task is already known to use the folder.
    files: Option<Files>,
}

impl<'a> FolderWatch<'a> {
    pub(super) fn begin(cx: &'a Context, progress: &'a Progress) -> Result<Self> {
        if !is_intact(cx, progress)? {
            let folder = cx.work_dir.display();
            return Err(Error::failed(format!("the files that it wrote to {folder} are gone"))
                .with_hint("launch again, and the step starts over"));
        }
        Ok(Self { cx, progress, files: (!uses_folder(progress)).then(|| files_in(&cx.work_dir)) })
    }

    /// Ties the call's checkpoint to the folder, if this call or an earlier one has changed that.
    pub(super) fn end(self, checkpoint: &mut ExecutionContext) -> Result<()> {
        let Self { cx, progress, files } = self;
        if files.is_some_and(|before| before == files_in(&cx.work_dir)) {
            return Ok(());
        }
        let marked = create_work_folder(cx).and_then(|()| File::create(marker(cx, progress)));
        marked.map_err(|error| unusable(cx, &error))?;
        checkpoint.put(USES_FOLDER, true)
    }
}

/// The path, length and time of change of each file.
type Files = BTreeSet<(PathBuf, u64, Option<SystemTime>)>;

fn files_in(folder: &Path) -> Files {
    let (mut files, mut folders) = (Files::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        // The folder may not exist, and parallel steps may remove files meanwhile.
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(found) if found.is_dir() => folders.push(entry.path()),
                Ok(found) => drop(files.insert((entry.path(), found.len(), found.modified().ok()))),
                Err(_) => {}
            }
        }
    }
    files
}

fn unusable(cx: &Context, error: &io::Error) -> Error {
    Error::failed(format!("cannot use the work folder {}: {error}", cx.work_dir.display()))
}
