//! The hidden file that becomes the output.
//!
//! Each term writes a draft of its own, starting from a copy of what is committed, because the open
//! file of a paused runner would follow a rename.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use batch_core::{Context, Error, ExecutionContext, InstanceKey, Lease, Progress, Result};
use serde::{Deserialize, Serialize};

use crate::files;

const MARK: &str = "file.draft";
const SUFFIX: &str = ".part";
/// That of a file made from a draft that is only a spool.
const CONVERTED: &str = ".whole";

/// What the checkpoint says of the draft.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Mark {
    name: String,
    length: u64,
    /// Whether it is whole, so that only the rename is left.
    pub(super) is_sealed: bool,
}

impl Mark {
    pub(super) fn of(progress: &Progress) -> Result<Option<Self>> {
        progress.checkpoint.get(MARK)
    }

    pub(super) fn store(&self, checkpoint: &mut ExecutionContext) -> Result<()> {
        checkpoint.put(MARK, self)
    }

    pub(super) fn sealed(self) -> Self {
        Self { is_sealed: true, ..self }
    }
}

pub(super) struct Draft {
    destination: PathBuf,
    /// What the names of all drafts of this step start with, in any revision and term.
    family: String,
    /// The visit and the term.
    generation: (i64, i64),
    /// None if an earlier term has sealed its draft.
    file: Option<File>,
    length: u64,
    /// The ordinal and offset of the last write, which is made again if its commit did not land.
    last: Option<(u64, u64)>,
}

impl Draft {
    pub(super) fn open(
        cx: &Context,
        lease: &Lease,
        progress: &Progress,
        path: &Path,
    ) -> Result<Self> {
        // A link stays a link, and the file behind it is replaced.
        let destination = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let owner = InstanceKey::of(
            &format!("{} {} {}", lease.repository, cx.job, cx.step),
            &cx.parameters,
        );
        let family = format!(".batch-{}-", &owner.0[..16]);
        let generation = (progress.slot.visit.0, lease.term.0);
        let mut draft = Self { destination, family, generation, file: None, length: 0, last: None };
        let committed = Mark::of(progress)?;
        fs::create_dir_all(draft.folder())
            .map_err(files::cannot("create the folder", draft.folder()))?;
        draft.remove_older(committed.as_ref());
        if !committed.as_ref().is_some_and(|mark| mark.is_sealed) {
            draft.start(committed.as_ref())?;
        }
        Ok(draft)
    }

    fn folder(&self) -> &Path {
        files::parent(&self.destination)
    }

    fn name(&self, suffix: &str) -> String {
        format!("{}{}-{}{suffix}", self.family, self.generation.0, self.generation.1)
    }

    /// An empty file, with the permissions of the one that it will replace.
    fn create(&self, suffix: &str) -> Result<(File, PathBuf)> {
        let path = self.folder().join(self.name(suffix));
        let failed = || files::cannot("write", &self.destination);
        let file = File::options().read(true).write(true).create(true).truncate(true).open(&path);
        let file = file.map_err(failed())?;
        if let Ok(replaced) = fs::metadata(&self.destination) {
            file.set_permissions(replaced.permissions()).map_err(failed())?;
        }
        Ok((file, path))
    }

    fn file(&self) -> Result<&File> {
        self.file.as_ref().ok_or_else(|| Error::failed("records came after the file was sealed"))
    }

    fn start(&mut self, committed: Option<&Mark>) -> Result<()> {
        let (mut file, path) = self.create(SUFFIX)?;
        let failed = || files::cannot("write", &self.destination);
        if let Some(mark) = committed.filter(|mark| mark.length > 0) {
            let copied = File::open(self.folder().join(&mark.name))
                .and_then(|old| io::copy(&mut old.take(mark.length), &mut file));
            match copied {
                Ok(length) if length == mark.length => self.length = length,
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(failed()(error)),
                _ => return Err(self.lost(mark)),
            }
        }
        self.file = Some(file);
        files::sync_parent(&path)
    }

    /// Durably writes the records from ordinal `first` on, If the file is still empty,
    /// `header` comes first, in place of their `separator`.
    pub(super) fn append(
        &mut self,
        first: u64,
        (header, separator): (&[u8], &[u8]),
        records: &[u8],
    ) -> Result<Mark> {
        let start = self
            .last
            .filter(|(ordinal, _)| *ordinal == first)
            .map_or(self.length, |(_, offset)| offset);
        self.last = Some((first, start));
        let (header, records) = match start {
            0 => (header, records.strip_prefix(separator).unwrap_or(records)),
            _ => (&[][..], records),
        };
        let file = self.file()?;
        let end = start + (header.len() + records.len()) as u64;
        file.write_all_at(header, start)
            .and_then(|()| file.write_all_at(records, start + header.len() as u64))
            .and_then(|()| file.set_len(end))
            .and_then(|()| file.sync_data())
            .map_err(files::cannot("write", &self.destination))?;
        self.length = end;
        Ok(Mark { name: self.name(SUFFIX), length: end, is_sealed: false })
    }

    /// Seals another file, which `write` makes of the draft. It is given a folder for temporary files.
    pub(super) fn convert(
        &self,
        write: impl FnOnce(&File, &Path, &File) -> Result<()>,
    ) -> Result<Mark> {
        let (out, path) = self.create(CONVERTED)?;
        write(self.file()?, self.folder(), &out)?;
        let written = out.sync_data().and_then(|()| out.metadata());
        let length = written.map_err(files::cannot("write", &self.destination))?.len();
        files::sync_parent(&path)?;
        Ok(Mark { name: self.name(CONVERTED), length, is_sealed: true })
    }

    /// Gives the sealed draft its final name, unless that has happened.
    pub(super) fn publish(&mut self, mark: Mark) -> Result<Mark> {
        match fs::rename(self.folder().join(&mark.name), &self.destination) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                if !fs::metadata(&self.destination).is_ok_and(|file| file.len() == mark.length) {
                    return Err(self.lost(&mark));
                }
            }
            renamed => renamed.map_err(files::cannot("replace", &self.destination))?,
        }
        self.remove_older(None);
        // A spool that stays is only litter.
        let _ = fs::remove_file(self.folder().join(self.name(SUFFIX)));
        files::sync_parent(&self.destination).map(|()| mark)
    }

    /// Removes the drafts of earlier terms and revisions, so that none of them can be published late.
    /// Later ones are spared, in case this runner is the one that has been taken over.
    fn remove_older(&self, spared: Option<&Mark>) {
        for entry in fs::read_dir(self.folder()).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let numbers = name.strip_prefix(&self.family).and_then(|rest| {
                rest.strip_suffix(SUFFIX).or(rest.strip_suffix(CONVERTED))?.split_once('-')
            });
            let generation =
                numbers.and_then(|(visit, term)| visit.parse().ok().zip(term.parse().ok()));
            if generation.is_some_and(|generation| generation < self.generation)
                && spared.is_none_or(|mark| mark.name != name)
            {
                // One that stays is only litter.
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    fn lost(&self, mark: &Mark) -> Error {
        let (draft, destination) = (self.folder().join(&mark.name), self.destination.display());
        Error::failed(format!(
            "{}, which held what was written of {destination}, is gone or cut short",
            draft.display()
        ))
        .with_hint("launch with --correct REASON to write the file from its start")
    }
}
