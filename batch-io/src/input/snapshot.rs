//! A copy of an input in the work folder: all its files, one after another.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
};

use batch_core::{
    Context, Result,
    ledger::{Manifest, Part},
};

use super::ReadPlan;
use crate::{
    format::{Content, InputFile},
    storage,
};

fn path(cx: &Context, manifest: &Manifest) -> PathBuf {
    cx.work_dir.join(format!(".snapshot-{}", manifest.sha256))
}

fn copy(files: &[InputFile], to: &File) -> Result<Vec<u64>> {
    let mut to = io::BufWriter::with_capacity(256 << 10, to);
    let copy = |file: &InputFile| {
        let copied =
            io::copy(&mut file.open()?, &mut to).and_then(|length| to.flush().map(|()| length));
        copied.map_err(storage::cannot("take a snapshot of", file.path.as_ref()))
    };
    files.iter().map(copy).collect()
}

fn contents(
    snapshot: File,
    lengths: impl IntoIterator<Item = u64>,
) -> impl Iterator<Item = Content> {
    let snapshot = Arc::new(snapshot);
    lengths.into_iter().scan(0, move |end, length| {
        *end += length;
        Some(Content::Held(Arc::clone(&snapshot), *end - length..*end))
    })
}

/// Copies files to where nobody else can change them. The copy has no name until it is kept, so a
/// launch that is refused leaves nothing behind.
pub(super) fn take(cx: &Context, files: Vec<InputFile>) -> Result<Vec<InputFile>> {
    if files.iter().all(|file| matches!(file.content, Content::Held(..))) {
        return Ok(files);
    }
    let snapshot = storage::nameless(&cx.work_dir)?;
    let lengths = copy(&files, &snapshot)?;
    let held = files.into_iter().zip(contents(snapshot, lengths));
    Ok(held.map(|(file, content)| InputFile { content, ..file }).collect())
}

/// Stores the copy for restarts.
pub(super) fn keep(cx: &Context, manifest: &Manifest, files: &[InputFile]) -> Result<()> {
    let path = path(cx, manifest);
    storage::create_private_folder(&cx.work_dir)?;
    let snapshot = match only_file(files).filter(|snapshot| storage::name(snapshot, &path).is_ok())
    {
        Some(snapshot) => Arc::clone(snapshot),
        None => {
            let failed = || storage::cannot("write", &path);
            let partial = tempfile::Builder::new().prefix(".partial").tempfile_in(&cx.work_dir);
            let partial = partial.map_err(failed())?;
            copy(files, partial.as_file())?;
            Arc::new(partial.persist(&path).map_err(|error| failed()(error.error))?)
        }
    };
    // The step need not wait: a copy that a power cut damages is noticed, taken again and compared.
    std::thread::spawn(move || snapshot.sync_all().is_ok() && storage::sync_parent(&path).is_ok());
    Ok(())
}

/// The file of our own that holds just this input, and so need not be copied again.
fn only_file(files: &[InputFile]) -> Option<&Arc<File>> {
    let [InputFile { content: Content::Held(snapshot, range), .. }] = files else { return None };
    (*range == (0..snapshot.metadata().ok()?.len())).then_some(snapshot)
}

/// The copy that was kept, if it is still there.
pub(super) fn find(cx: &Context, manifest: &Manifest, plan: &ReadPlan) -> Option<Vec<InputFile>> {
    let snapshot = File::open(path(cx, manifest)).ok()?;
    let contents = contents(snapshot, plan.parts.iter().map(|part| part.bytes));
    let parts = manifest.parts.iter().cloned().zip(contents);
    let file =
        |(Part { path, version, .. }, content)| InputFile { path, version, content, layout: None };
    Some(parts.map(file).collect())
}

/// Removes a copy that has been damaged, so that it is taken again.
pub(super) fn discard(cx: &Context, manifest: &Manifest) -> Result<()> {
    let path = path(cx, manifest);
    fs::remove_file(&path).map_err(storage::cannot("remove", &path))
}
