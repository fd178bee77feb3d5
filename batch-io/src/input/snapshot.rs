//! A copy of an input in the work folder: all its files, one after another.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
};

use batch_core::{Context, Result, ledger::Manifest};

use super::ReadPlan;
use crate::{
    format::{Content, InputFile},
    storage,
};

fn path(cx: &Context, manifest: &Manifest) -> PathBuf {
    cx.work_dir.join(format!(".snapshot-{}", manifest.sha256))
}

fn copy(pieces: &[InputFile], to: &File) -> Result<Vec<u64>> {
    let mut to = io::BufWriter::with_capacity(256 << 10, to);
    let copy = |piece: &InputFile| {
        let copied =
            io::copy(&mut piece.open()?, &mut to).and_then(|length| to.flush().map(|()| length));
        copied.map_err(storage::cannot("take a snapshot of", piece.path.as_ref()))
    };
    pieces.iter().map(copy).collect()
}

fn contents(file: File, lengths: impl IntoIterator<Item = u64>) -> impl Iterator<Item = Content> {
    let file = Arc::new(file);
    lengths.into_iter().scan(0, move |end, length| {
        *end += length;
        Some(Content::Held(Arc::clone(&file), *end - length..*end))
    })
}

/// Copies files to where nobody else can change them. The copy has no name until it is kept, so a
/// launch that is refused leaves nothing behind.
pub(super) fn take(cx: &Context, pieces: Vec<InputFile>) -> Result<Vec<InputFile>> {
    if pieces.iter().all(|piece| matches!(piece.content, Content::Held(..))) {
        return Ok(pieces);
    }
    let file = storage::nameless(&cx.work_dir)?;
    let lengths = copy(&pieces, &file)?;
    Ok(pieces
        .into_iter()
        .zip(contents(file, lengths))
        .map(|(piece, content)| InputFile { content, ..piece })
        .collect())
}

/// Stores the copy for restarts.
pub(super) fn keep(cx: &Context, manifest: &Manifest, pieces: &[InputFile]) -> Result<()> {
    let path = path(cx, manifest);
    storage::create_private_folder(&cx.work_dir)?;
    let file = match only_file(pieces).filter(|file| storage::name(file, &path).is_ok()) {
        Some(file) => Arc::clone(file),
        None => {
            let failed = || storage::cannot("write", &path);
            let partial = tempfile::Builder::new().prefix(".partial").tempfile_in(&cx.work_dir);
            let partial = partial.map_err(failed())?;
            copy(pieces, partial.as_file())?;
            Arc::new(partial.persist(&path).map_err(|error| failed()(error.error))?)
        }
    };
    // The step need not wait: a copy that a power cut damages is noticed, taken again and compared.
    std::thread::spawn(move || file.sync_all().is_ok() && storage::sync_parent(&path).is_ok());
    Ok(())
}

/// The file of our own that holds just this input, and so need not be copied again.
fn only_file(pieces: &[InputFile]) -> Option<&Arc<File>> {
    let [InputFile { content: Content::Held(file, range), .. }] = pieces else { return None };
    (*range == (0..file.metadata().ok()?.len())).then_some(file)
}

/// The copy that was kept, if it is still there.
pub(super) fn find(cx: &Context, manifest: &Manifest, detail: &ReadPlan) -> Option<Vec<InputFile>> {
    let file = File::open(path(cx, manifest)).ok()?;
    let contents = contents(file, detail.parts.iter().map(|part| part.bytes));
    let pieces = manifest.parts.iter().zip(contents);
    Some(
        pieces
            .map(|(part, content)| InputFile {
                path: part.path.clone(),
                version: part.version.clone(),
                content,
                layout: None,
            })
            .collect(),
    )
}

/// Removes a copy that has been damaged, so that it is taken again.
pub(super) fn discard(cx: &Context, manifest: &Manifest) -> Result<()> {
    let path = path(cx, manifest);
    fs::remove_file(&path).map_err(storage::cannot("remove", &path))
}
