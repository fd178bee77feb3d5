//! A storage: a bucket of objects in memory.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{Cursor, Read},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use batch_core::{Error, Result};
use batch_io::{FileInfo, PathPattern, Storage};

/// The objects by their paths. All clones share them.
#[derive(Debug, Clone, Default)]
pub(crate) struct Bucket(Arc<Mutex<BTreeMap<String, Arc<[u8]>>>>);

impl Bucket {
    pub(crate) fn put(&self, path: &str, bytes: impl AsRef<[u8]>) {
        self.objects().insert(path.to_owned(), bytes.as_ref().into());
    }

    pub(crate) fn get(&self, path: &str) -> Option<Arc<[u8]>> {
        self.objects().get(path).cloned()
    }

    fn objects(&self) -> MutexGuard<'_, BTreeMap<String, Arc<[u8]>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Storage for Bucket {
    fn find(&self, path: &str) -> Result<Option<FileInfo>> {
        Ok(self.get(path).map(|bytes| describe(path, &bytes)))
    }

    fn list(&self, pattern: &PathPattern) -> Result<Vec<FileInfo>> {
        let objects = self.objects();
        let matches = objects.iter().filter(|(path, _)| pattern.matches(path));
        Ok(matches.map(|(path, bytes)| describe(path, bytes)).collect())
    }

    fn open(&self, path: &str, offset: u64) -> Result<Box<dyn Read + Send>> {
        let bytes = self.get(path).ok_or_else(|| Error::failed(format!("{path} is gone")))?;
        let mut reader = Cursor::new(bytes);
        reader.set_position(offset);
        Ok(Box::new(reader))
    }

    fn publish(&self, path: &str, content: &mut File) -> Result<()> {
        let mut bytes = Vec::new();
        content.read_to_end(&mut bytes).map_err(|error| Error::failed(error.to_string()))?;
        self.put(path, bytes);
        Ok(())
    }
}

fn describe(path: &str, bytes: &[u8]) -> FileInfo {
    let length = bytes.len() as u64;
    FileInfo { path: path.to_owned(), length, version: format!("{length} bytes"), modified: None }
}
