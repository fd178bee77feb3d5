//! The hidden file that becomes the output.
//!
//! Each term writes a draft of its own, starting from a copy of what is committed, because the open
//! file of a paused runner would follow a rename. The checkpoint holds the draft's length and
//! checksum, against which it is verified before it is resumed, converted or published.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use batch_core::{
    Context, Error, ExecutionContext, Result, Term, VisitId,
    connector::{DraftKind, DraftNames},
    store::{Lease, Progress},
};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::Frame;
use crate::storage::{self, Storage};

const MARK: &str = "file.draft";
const BLOCK_BYTES: u64 = 256 << 10;

/// What the checkpoint says of the draft.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct DraftState {
    name: String,
    length: u64,
    /// The XXH3 of those bytes. Version 0.1 stored none, so its drafts are verified by length alone.
    #[serde(default)]
    checksum: Option<String>,
    /// Whether the draft is whole, so that only the rename is left.
    pub(super) is_sealed: bool,
}

impl DraftState {
    fn new(name: String, content: &Content) -> Self {
        Self { name, length: content.length, checksum: Some(content.checksum()), is_sealed: false }
    }

    pub(super) fn of(progress: &Progress) -> Result<Option<Self>> {
        progress.checkpoint.get(MARK)
    }

    pub(super) fn store(&self, checkpoint: &mut ExecutionContext) -> Result<()> {
        checkpoint.put(MARK, self)
    }

    pub(super) fn sealed(self) -> Self {
        Self { is_sealed: true, ..self }
    }

    pub(super) fn is_of_first_version(&self) -> bool {
        self.checksum.is_none()
    }

    /// Whether what was committed is still there, in the draft or already at `destination`.
    pub(super) fn is_intact(&self, destination: &Path) -> bool {
        (self.length == 0 && !self.is_sealed)
            || self.open_verified(&self.path(destination)).is_some()
            || self.is_published(destination)
    }

    fn path(&self, destination: &Path) -> PathBuf {
        storage::parent(destination).join(&self.name)
    }

    /// Only a checksum tells the published draft from an earlier file of the same length.
    fn is_published(&self, destination: &Path) -> bool {
        self.is_sealed
            && self.checksum.is_some()
            && storage::check_replaceable(destination).is_ok()
            && self.open_verified(destination).is_some()
    }

    /// Opens the file at `path` if it has the committed bytes. Until it is sealed, more may follow them.
    fn open_verified(&self, path: &Path) -> Option<File> {
        let found = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file)?;
        let file =
            (found.len() == self.length || !self.is_sealed).then(|| File::open(path))?.ok()?;
        self.matches(&Content::read(&file, self.length, io::sink()).ok()?).then_some(file)
    }

    fn matches(&self, content: &Content) -> bool {
        content.length == self.length
            && self.checksum.as_ref().is_none_or(|checksum| *checksum == content.checksum())
    }
}

/// The length and running checksum of the start of a file.
#[derive(Clone, Default)]
pub(super) struct Content {
    pub(super) length: u64,
    hasher: Xxh3,
}

impl Content {
    /// Reads up to `most` bytes from the start of `file`, and writes them to `copy`.
    fn read(file: &File, most: u64, mut copy: impl Write) -> io::Result<Self> {
        let (mut content, mut block) = (Self::default(), vec![0; BLOCK_BYTES as usize]);
        loop {
            let wanted = BLOCK_BYTES.min(most - content.length) as usize;
            let length = file.read_at(&mut block[..wanted], content.length)?;
            if length == 0 {
                return Ok(content);
            }
            content.push(&block[..length]);
            copy.write_all(&block[..length])?;
        }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.length += bytes.len() as u64;
        self.hasher.update(bytes);
    }

    fn checksum(&self) -> String {
        format!("{:032x}", self.hasher.digest128())
    }
}

pub(super) struct Draft {
    destination: PathBuf,
    /// The storage and the path to which the file goes from `destination`, unless it stays there.
    upload: Option<(Arc<dyn Storage>, String)>,
    names: DraftNames,
    visit: VisitId,
    term: Term,
    /// The open draft, unless an earlier term has sealed its own.
    file: Option<File>,
    content: Content,
    /// The ordinal of the last write, which is made again if its commit did not land, and what the
    /// file held before that write.
    last: Option<(u64, Content)>,
}

impl Draft {
    pub(super) fn open(
        cx: &Context,
        lease: &Lease,
        progress: &Progress,
        destination: PathBuf,
        upload: Option<(Arc<dyn Storage>, String)>,
    ) -> Result<Self> {
        let mut draft = Self {
            destination,
            upload,
            names: DraftNames::of(lease.repository, &cx.job, &cx.step, &cx.parameters),
            visit: progress.slot.visit,
            term: lease.term,
            file: None,
            content: Content::default(),
            last: None,
        };
        let committed = DraftState::of(progress)?;
        fs::create_dir_all(draft.folder())
            .map_err(storage::cannot("create the folder", draft.folder()))?;
        // The drafts of earlier terms and revisions go, so that none of them can be published late.
        // Later ones are spared, in case this runner is the one that has been taken over.
        let spared = committed.as_ref().map(|state| state.name.as_str());
        draft.remove(|writer, name| writer < (draft.visit, draft.term) && Some(name) != spared);
        if !committed.as_ref().is_some_and(|state| state.is_sealed) {
            draft.start(committed.as_ref())?;
        }
        Ok(draft)
    }

    fn folder(&self) -> &Path {
        storage::parent(&self.destination)
    }

    fn name(&self, kind: DraftKind) -> String {
        self.names.name(self.visit, self.term, kind)
    }

    /// Creates an empty draft.
    fn create(&self, kind: DraftKind) -> Result<File> {
        let path = self.folder().join(self.name(kind));
        let mode = storage::draft_mode(&self.destination);
        // An earlier try may have left the file. If it cannot be removed, creating it fails.
        let _ = fs::remove_file(&path);
        let file = File::options().read(true).write(true).create_new(true).mode(mode).open(&path);
        let file = file.map_err(storage::cannot("write", &self.destination))?;
        storage::sync_parent(&path).map(|()| file)
    }

    fn file(&self) -> Result<&File> {
        self.file.as_ref().ok_or_else(|| Error::failed("records came after the file was sealed"))
    }

    fn start(&mut self, committed: Option<&DraftState>) -> Result<()> {
        let file = self.create(DraftKind::Records)?;
        if let Some(state) = committed.filter(|state| state.length > 0) {
            let earlier =
                File::open(state.path(&self.destination)).map_err(|_| self.lost(state))?;
            self.content = Content::read(&earlier, state.length, &file)
                .map_err(storage::cannot("write", &self.destination))?;
            if !state.matches(&self.content) {
                return Err(self.lost(state));
            }
        }
        self.file = Some(file);
        Ok(())
    }

    /// Durably writes the records from ordinal `first` on.
    pub(super) fn append(
        &mut self,
        first: u64,
        frame: Frame<'_>,
        records: &[u8],
    ) -> Result<DraftState> {
        let retried = self.last.take().filter(|(ordinal, _)| *ordinal == first);
        let mut content = retried.map_or_else(|| self.content.clone(), |(_, before)| before);
        self.last = Some((first, content.clone()));
        let (file, failed) = (self.file()?, || storage::cannot("write", &self.destination));
        for bytes in frame.around(records, content.length == 0) {
            file.write_all_at(bytes, content.length).map_err(failed())?;
            content.push(bytes);
        }
        file.set_len(content.length).and_then(|()| file.sync_data()).map_err(failed())?;
        self.content = content;
        Ok(DraftState::new(self.name(DraftKind::Records), &self.content))
    }

    /// Writes another draft, which `write` makes of this one. It is given a folder for temporary files.
    pub(super) fn convert(
        &self,
        write: impl FnOnce(&File, &Path, &File) -> Result<()>,
    ) -> Result<DraftState> {
        let failed = || storage::cannot("write", &self.destination);
        let content_of = |file: &File| Content::read(file, u64::MAX, io::sink()).map_err(failed());
        let spool = DraftState::new(self.name(DraftKind::Records), &self.content);
        if !spool.matches(&content_of(self.file()?)?) {
            return Err(self.lost(&spool));
        }
        let out = self.create(DraftKind::Converted)?;
        write(self.file()?, self.folder(), &out)?;
        out.sync_data().map_err(failed())?;
        Ok(DraftState::new(self.name(DraftKind::Converted), &content_of(&out)?))
    }

    /// Gives a draft's name to a whole and durable `file` that has none, or else to a copy of it.
    #[cfg(feature = "database")]
    pub(super) fn adopt(&self, file: &File, content: &Content) -> Result<DraftState> {
        let state = DraftState::new(self.name(DraftKind::Converted), content).sealed();
        let path = state.path(&self.destination);
        if storage::name(file, &path).is_err() {
            let copy = self.create(DraftKind::Converted)?;
            (Content::read(file, content.length, &copy).and_then(|_| copy.sync_data()))
                .map_err(storage::cannot("write", &self.destination))?;
        }
        storage::sync_parent(&path).map(|()| state)
    }

    /// Verifies the sealed draft and gives it its final name, unless that has happened.
    pub(super) fn publish(&self, state: &DraftState) -> Result<()> {
        let path = state.path(&self.destination);
        match state.open_verified(&path) {
            Some(file) => storage::replace(&file, &path, &self.destination)?,
            None if state.is_published(&self.destination) => {
                storage::sync_parent(&self.destination)?
            }
            None => return Err(self.lost(state)),
        }
        self.remove(|writer, _| writer <= (self.visit, self.term));
        let Some((storage, path)) = &self.upload else { return Ok(()) };
        let file = File::open(&self.destination);
        storage.publish(path, &mut file.map_err(storage::cannot("read", &self.destination))?)
    }

    /// Removes this step's drafts that `is_chosen` picks by their visit and term, and by their name.
    fn remove(&self, is_chosen: impl Fn((VisitId, Term), &str) -> bool) {
        for entry in fs::read_dir(self.folder()).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if self.names.writer(&name).is_some_and(|writer| is_chosen(writer, &name)) {
                // A draft that cannot be removed does not make the output wrong.
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    fn lost(&self, state: &DraftState) -> Error {
        let draft = state.path(&self.destination);
        let (draft, destination) = (draft.display(), self.destination.display());
        let message = format!(
            "{draft}, the draft of {destination}, is gone or damaged, so it was not published"
        );
        Error::failed(message).with_hint("the same launch writes the file again from its start")
    }
}
