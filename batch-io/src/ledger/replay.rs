//! Rejects as the input of another instance.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use batch_core::{BatchStatus, Error, HIDDEN, Refusal, Result, StoredReject};

use super::Ledger;
use crate::{Captured, Files, IfMissing, Records, files};

impl Ledger<'_> {
    /// The rejects as a source, or a `mended` file of them, spelt as their input was. Give it that
    /// input's options. A copy is made in the folder `work`.
    ///
    /// Refuses while the instance can still be restarted, and so deal with them itself, and where
    /// a record would be written with `***` in the place of a secret.
    pub fn replay<T>(&self, mended: Option<&Path>, work: &Path) -> Result<Records<T>> {
        let (id, status, rejected) =
            (self.instance.id, self.instance.status, self.balance().rejected);
        if !matches!(status, BatchStatus::Completed | BatchStatus::Abandoned) {
            let message = format!("instance {id} is {status}, so its rejects are not final");
            return Err(Error::refused(Refusal::WrongState, message).with_hint(format!(
                "`batchctl restart {id} --max-rejects N` sets them aside and finishes it"
            )));
        }
        let manifest = self.manifest().filter(|_| rejected > 0).map(|stored| &stored.manifest);
        let manifest = manifest.ok_or_else(|| {
            Error::refused(Refusal::WrongState, format!("instance {id} has set no record aside"))
        })?;
        self.check_nothing_hidden(mended)?;
        let records = match mended {
            Some(path) => Records::from_files(Files::at(path).if_missing(IfMissing::Refuse)),
            None => {
                files::create_private_folder(work)?;
                let folder = tempfile::tempdir_in(work).map_err(files::cannot("write in", work))?;
                let path = folder.path().join("rejects");
                self.write_rejects(&path)?;
                let file = File::open(&path).map_err(files::cannot("read", &path))?;
                Records::from_stream(Captured::read(
                    format!("the rejects of instance {id}"),
                    file,
                    work,
                )?)
            }
        };
        // Without a key, nothing else would keep the whole input, mended, from being added twice.
        let most = if manifest.key.is_empty() { rejected } else { u64::MAX };
        records.at_most(most).spelt_like(manifest)
    }

    fn check_nothing_hidden(&self, mended: Option<&Path>) -> Result<()> {
        let mut rejects = self.rejects()?;
        let hidden = rejects.find(|stored| stored.as_ref().map_or(true, |it| it.reject.redacted));
        let Some(StoredReject { reject, .. }) = hidden.transpose()? else { return Ok(()) };
        let (id, line) = (self.instance.id, reject.line);
        let message = match mended {
            None => format!("a secret is hidden in the text of the reject from line {line}"),
            Some(path) if has_hidden_text(path).map_err(files::cannot("read", path))? => {
                format!("{} still has {HIDDEN} in the place of a secret", path.display())
            }
            Some(_) => return Ok(()),
        };
        Err(Error::refused(Refusal::WrongState, message).with_hint(format!(
            "write the rejects with `batchctl rejects {id} --to FILE`, put back from the input \
             what reads {HIDDEN} there, and replay that file"
        )))
    }
}

fn has_hidden_text(path: &Path) -> io::Result<bool> {
    for line in BufReader::new(File::open(path)?).split(b'\n') {
        if memchr::memmem::find(&line?, HIDDEN.as_bytes()).is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
