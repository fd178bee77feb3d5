//! The names of drafts, which are the hidden files in which a step writes an output file.
//!
//! The names can be worked out from the history alone, so that the drafts of an abandoned instance
//! can be removed without its job.

use crate::{InstanceKey, JobParameters, RepositoryId, Term, VisitId};

/// What a draft holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DraftKind {
    /// The records that have been written so far.
    Records,
    /// A whole file that was made from those records, in a format that cannot be appended to.
    Converted,
}

impl DraftKind {
    fn extension(self) -> &'static str {
        match self {
            Self::Records => "part",
            Self::Converted => "whole",
        }
    }
}

/// Names the drafts of one step, in all revisions of an instance.
#[derive(Debug, Clone)]
pub struct DraftNames {
    prefix: String,
}

impl DraftNames {
    /// The draft names of one step of the instance that has this job and these parameters.
    pub fn of(repository: RepositoryId, job: &str, step: &str, parameters: &JobParameters) -> Self {
        let key = InstanceKey::of(&format!("{repository} {job} {step}"), parameters);
        Self { prefix: format!(".batch-{:.16}-", key.0) }
    }

    /// The file name of the draft that a visit writes in one term.
    pub fn name(&self, visit: VisitId, term: Term, kind: DraftKind) -> String {
        format!("{}{}-{}.{}", self.prefix, visit.0, term.0, kind.extension())
    }

    /// The visit and term that wrote a file, or `None` if the file is not one of these drafts.
    pub fn writer(&self, file_name: &str) -> Option<(VisitId, Term)> {
        let (numbers, extension) = file_name.strip_prefix(&self.prefix)?.split_once('.')?;
        let (visit, term) = numbers.split_once('-')?;
        let writer = (VisitId(visit.parse().ok()?), Term(term.parse().ok()?));
        let kinds = [DraftKind::Records, DraftKind::Converted];
        kinds.map(DraftKind::extension).contains(&extension).then_some(writer)
    }
}
