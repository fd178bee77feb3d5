//! Rejects in their source's own layout, ready to be fixed and loaded.

use std::{
    fs::File,
    io::{self, Seek},
    path::Path,
};

use batch_core::{Error, Result, Setting};

use super::Ledger;
use crate::{
    Format,
    input::ReadPlan,
    storage::{self, NewFile, OutputPath, StandardOutput},
};

impl Ledger<'_> {
    /// Writes the source's title and header, and then each reject as the source had it. Returns how
    /// many there are. The file appears whole or not at all, and is never the source itself. The path
    /// `-` stands for standard output.
    pub fn write_rejects(&self, path: &Path) -> Result<u64> {
        self.manifest().ok_or_else(|| Error::invalid("the step has not pinned an input"))?;
        let output = OutputPath::resolve(path)?;
        self.manifests().try_for_each(|stored| output.check(&stored.manifest))?;
        let OutputPath::File(destination) = output else {
            // Nothing is sent unless all of it could be written.
            let scratch = std::env::temp_dir();
            let mut whole = storage::nameless_in(&scratch)?;
            let count = self.write_rejects_into(path, &scratch, &whole)?;
            whole.rewind().map_err(storage::cannot("read a file in", &scratch))?;
            io::copy(&mut whole, &mut StandardOutput::open()?).map_err(StandardOutput::failure)?;
            return Ok(count);
        };
        let folder = storage::parent(&destination);
        NewFile::remove_stale(folder);
        let new = NewFile::replacing(&destination).map_err(storage::cannot("write", path))?;
        let count = self.write_rejects_into(path, folder, &new.file)?;
        new.replace().map(|()| count)
    }

    /// Writes the rejects to `out`, which will become `path`. Temporary files go to `scratch`.
    fn write_rejects_into(&self, path: &Path, scratch: &Path, out: &File) -> Result<u64> {
        self.check_not_purged()?;
        let details = self.manifests().map(|stored| Ok((stored, ReadPlan::of(&stored.manifest)?)));
        let details = details.collect::<Result<Vec<_>>>()?;
        let with_layouts = details.iter().flat_map(|(input, detail)| {
            self.history.rejects(input.visit).map(move |stored| {
                let reject = stored?.reject;
                let part = super::part_of(&input.manifest, reject.file.as_deref());
                Ok::<_, Error>((&*detail.parts[part].layout, reject))
            })
        });
        let mut rejects = with_layouts.peekable();
        let layout = match rejects.peek() {
            Some(Ok((first, _))) => *first,
            Some(Err(_)) | None => &*details[0].1.parts[0].layout,
        };
        let mut count = 0;
        let raws = rejects.map(|found| {
            let (other, reject) = found?;
            if !layout.can_hold(other) {
                let message = "the rejects come from files with different layouts, so one file cannot hold them";
                return Err(Error::invalid(message).with_hint(format!("list them with {}", Setting::Json)));
            }
            count += 1;
            Ok(reject.raw)
        });
        layout.write_rejects(raws, path, scratch, out)?;
        Ok(count)
    }

    /// The format of a file of rejects at this path. It is the input's format, except that the rejects
    /// of a workbook or a Parquet file are CSV if the path's extension says so.
    pub(super) fn format_of_rejects(&self, path: Option<&Path>) -> Option<Format> {
        let detail = ReadPlan::of(&self.manifest()?.manifest).ok()?;
        Some(detail.parts.first()?.layout.format_of_rejects(path))
    }
}
