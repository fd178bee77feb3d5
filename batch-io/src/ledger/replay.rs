//! Rejects as the input of another instance.

use std::{fs::File, path::Path};

use batch_core::{BatchStatus, Error, HIDDEN, InstanceId, Manifest, Refusal, Result};

use super::{Ledger, hidden::HiddenSecrets};
use crate::{Captured, Files, IfMissing, Records, files};

impl Ledger<'_> {
    /// The rejects as a source, or a `mended` file of them, spelt as their input was. Give it that
    /// input's options. A copy is made in the folder `work`.
    ///
    /// Refuses while the instance can still be restarted, and so deal with them itself, and where
    /// a record would be written with `***` in the place of a secret. A mended file is checked for
    /// that when it is pinned.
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
        let records = match (mended, self.first_redacted_line()?) {
            (Some(path), redacted) => {
                let records = Records::from_files(Files::at(path).if_missing(IfMissing::Refuse));
                match redacted {
                    Some(_) => self.refusing_hidden(records, manifest, path)?,
                    None => records,
                }
            }
            (None, Some(line)) => {
                let message =
                    format!("a secret is hidden in the text of the reject from line {line}");
                return Err(still_hidden(id, message));
            }
            (None, None) => {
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

    fn first_redacted_line(&self) -> Result<Option<u64>> {
        let mut rejects = self.rejects()?;
        let first = rejects.find(|stored| stored.as_ref().map_or(true, |it| it.reject.redacted));
        Ok(first.transpose()?.map(|stored| stored.reject.line))
    }

    fn refusing_hidden<T>(
        &self,
        mended: Records<T>,
        manifest: &Manifest,
        path: &Path,
    ) -> Result<Records<T>> {
        let secrets = HiddenSecrets::among(self.rejects()?, manifest)?;
        let (id, path) = (self.instance.id, path.display().to_string());
        Ok(mended.vetted_by(Box::new(move |cx, schema, record, line| {
            if secrets.remain_in(&cx.parameters, schema, record) {
                let message =
                    format!("{path} still has {HIDDEN} in the place of a secret, in line {line}");
                return Err(still_hidden(id, message));
            }
            Ok(())
        })))
    }
}

fn still_hidden(id: InstanceId, message: String) -> Error {
    Error::refused(Refusal::WrongState, message).with_hint(format!(
        "write the rejects with `batchctl rejects {id} --to FILE`, put back from the input \
         what reads {HIDDEN} there, and replay that file"
    ))
}
