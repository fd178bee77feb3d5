//! Rejects as the input of another instance.

use std::{fs::File, path::Path};

use batch_core::{
    BatchStatus, Error, HIDDEN, InstanceId, Refusal, Remedy, Result, Setting,
    connector::Replay,
    ledger::Manifest,
    store::{Undone, standing_correction},
};

use super::{Ledger, hidden::HiddenSecrets};
use crate::{
    Captured, Files, IfMissing, Records,
    input::{ReadPlan, Vet},
    storage,
};

impl Ledger<'_> {
    /// Prepares a replay of the rejects, or of a `mended` file of them, for `Step::replaying` in
    /// batch-flow. The stored rejects are copied to the folder `work`.
    ///
    /// Refuses while the instance can still be restarted, because the restart would meet the same
    /// records. Also refuses a record that has `***` in the place of a secret; a mended file is
    /// checked for that when it is pinned.
    pub fn replay(&self, mended: Option<&Path>, work: &Path) -> Result<Replay> {
        let (id, status, rejected) =
            (self.instance.id, self.instance.status, self.balance().rejected);
        if !matches!(status, BatchStatus::Completed | BatchStatus::Abandoned) {
            let message = format!("instance {id} is {status}, so its rejects are not final");
            return Err(Error::refused(Refusal::WrongState, message).with_hint(format!(
                "{} with {} sets them aside and finishes it",
                Remedy::Restart(id),
                Setting::MaxRejects.to("N")
            )));
        }
        self.check_not_corrected()?;
        let manifest = self.input_to_replay()?;
        let manifest = manifest.ok_or_else(|| {
            Error::refused(Refusal::WrongState, format!("instance {id} has set no record aside"))
        })?;
        let mut records: Records = match (mended, self.first_redacted_line()?) {
            (Some(path), redacted) => {
                let mut records =
                    Records::from_files(Files::at(path).if_missing(IfMissing::Refuse));
                records.vet = redacted.map(|_| self.refusing_hidden(manifest, path)).transpose()?;
                records
            }
            (None, Some(line)) => {
                let message =
                    format!("a secret is hidden in the text of the reject from line {line}");
                return Err(still_hidden(id, message));
            }
            (None, None) => {
                storage::create_private_folder(work)?;
                let folder =
                    tempfile::tempdir_in(work).map_err(storage::cannot("write in", work))?;
                let path = folder.path().join("rejects");
                self.write_rejects(&path)?;
                let file = File::open(&path).map_err(storage::cannot("read", &path))?;
                let name = format!("the rejects of instance {id}");
                Records::from_stream(Captured::read(name, file, work)?)
            }
        };
        // Without a key, nothing else would keep the whole input, mended, from being added twice.
        let is_keyless = manifest.key.is_empty();
        records.most = if is_keyless { rejected } else { u64::MAX };
        let records =
            records.configure(|options| options.file.format = self.format_of_rejects(mended));
        Ok(Replay { is_keyless, rejects: Box::new(records.spelt_like(manifest)?) })
    }

    /// Refuses rejects without a key that a later replace has outdated. With a key, they are kept out.
    fn check_not_replaced(&self) -> Result<()> {
        let (id, manifests) = (self.instance.id, self.history.manifests(self.instance.id)?);
        let own = self.visit().manifest_in(&manifests).map(|stored| &stored.manifest);
        let keyless = own.filter(|manifest| !manifest.options.contains_key("key"));
        let Some(destination) = keyless.and_then(|manifest| manifest.destination.as_ref()) else {
            return Ok(());
        };
        for writer in
            self.history.writers_after(destination, id)?.iter().filter(|it| it.commits > 0)
        {
            let replaces = |manifest: &Manifest| {
                manifest.options.contains_key("replace")
                    && manifest.destination.as_ref() == Some(destination)
            };
            if self
                .history
                .manifests(writer.instance)?
                .iter()
                .any(|stored| replaces(&stored.manifest))
            {
                let message = format!(
                    "instance {} has replaced rows of the table since, so the rejects of instance {id} may be out of date",
                    writer.instance
                );
                let hint = format!(
                    "if they still belong in the table, load the mended file with {}",
                    Setting::Append
                );
                return Err(Error::refused(Refusal::WrongState, message).with_hint(hint));
            }
        }
        Ok(())
    }

    /// Refuses the rejects of an instance whose whole input a correction or an undo has taken back.
    fn check_not_corrected(&self) -> Result<()> {
        let id = self.instance.id;
        if let Some(by) = Undone::of(self.history, id)?.by(self.visit().id) {
            let message = format!(
                "instance {by} has undone instance {id}, so its rejects are not to be loaded"
            );
            return Err(Error::refused(Refusal::WrongState, message));
        }
        self.check_not_replaced()?;
        let Some(by) = standing_correction(self.history, id)? else { return Ok(()) };
        let message =
            format!("instance {by} has corrected instance {id}, whose rejects are out of date");
        Err(Error::refused(Refusal::WrongState, message)
            .with_hint(format!("{} lists those of the correction", Remedy::ListRejects(by))))
    }

    /// The input that the rejects are to be read like, if there are any. A replay runs the step
    /// once, so every pass with rejects must have read and written as the last one did.
    fn input_to_replay(&self) -> Result<Option<&Manifest>> {
        let with_rejects = self.passes.iter().filter(|pass| pass.visit.totals().rejected > 0);
        let inputs: Vec<_> =
            with_rejects.filter_map(|pass| Some(&pass.manifest.as_ref()?.manifest)).collect();
        let (Some((like, others)), Some(last)) = (inputs.split_last(), self.manifest()) else {
            return Ok(None);
        };
        let spellings = |manifest: &Manifest| -> Result<Vec<_>> {
            let readings = ReadPlan::of(manifest)?.schema.readings;
            Ok(readings.into_iter().map(|reading| reading.spelling).collect())
        };
        let is_written_alike = |input: &&Manifest| {
            (&input.options, &input.destination)
                == (&last.manifest.options, &last.manifest.destination)
        };
        let mut are_alike = inputs.iter().all(is_written_alike);
        for other in others {
            are_alike &= spellings(other)? == spellings(like)?;
        }
        if !are_alike {
            let (id, step) = (self.instance.id, &self.visit().name);
            let message = format!(
                "the passes of step {step} in instance {id} differ in their options, tables or \
                 spellings, so their rejects cannot be replayed together"
            );
            return Err(Error::refused(Refusal::WrongState, message)
                .with_hint(format!("{} lists them with their files", Remedy::ListRejects(id))));
        }
        Ok(Some(like))
    }

    fn first_redacted_line(&self) -> Result<Option<u64>> {
        let mut rejects = self.rejects()?;
        let first =
            rejects.find(|stored| stored.as_ref().map_or(true, |stored| stored.reject.redacted));
        Ok(first.transpose()?.map(|stored| stored.reject.line))
    }

    fn refusing_hidden(&self, manifest: &Manifest, path: &Path) -> Result<Vet> {
        let secrets = HiddenSecrets::among(self.rejects()?, manifest)?;
        let (id, path) = (self.instance.id, path.display().to_string());
        Ok(Box::new(move |cx, schema, record, line| {
            if secrets.remain_in(&cx.parameters, schema, record) {
                let message =
                    format!("{path} still has {HIDDEN} in the place of a secret, in line {line}");
                return Err(still_hidden(id, message));
            }
            Ok(())
        }))
    }
}

fn still_hidden(id: InstanceId, message: String) -> Error {
    Error::refused(Refusal::WrongState, message).with_hint(format!(
        "write the rejects with {}, put back from the input \
         what reads {HIDDEN} there, and replay that file",
        Remedy::ExportRejects(id)
    ))
}
