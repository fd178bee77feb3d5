//! `check`, `graph` and `schema`.

use std::path::PathBuf;

use batch_core::Result;
use batch_jobs::{App, JobFile, JobSpec, job_file};
use serde_json::json;

use crate::{output::Output, wording::reword};

#[derive(clap::Args)]
pub(crate) struct Check {
    /// The job file
    #[arg(value_name = "JOB.toml")]
    job: PathBuf,
}

impl Check {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        let file = JobFile::read(&self.job)?;
        match file.faults(app) {
            Ok(job) => {
                out.document(&json!({ "job": job.name(), "faults": [] }));
                out.line(format_args!("job {} has no faults", job.name()));
            }
            Err(mut faults) => {
                for fault in &mut faults {
                    (fault.message, fault.suggestion) =
                        (reword(&fault.message), reword(&fault.suggestion));
                }
                let error = file.refusal(&faults).report();
                out.document(&json!({ "faults": faults, "error": error }));
                out.fail(&error);
            }
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub(crate) struct Graph {
    /// A job file, or the name of one of this program's jobs
    #[arg(value_name = "JOB.toml")]
    job: String,
    /// How to draw it
    #[arg(long, value_enum, default_value = "text")]
    format: Drawing,
    /// The same as --format mermaid
    #[arg(long, conflicts_with = "format")]
    mermaid: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Drawing {
    Text,
    Mermaid,
}

impl Graph {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        let job = match JobSpec::named(&self.job) {
            JobSpec::File(path) => JobFile::read(&path)?.check(app)?,
            _ => app.registered(&self.job)?,
        };
        let (text, mermaid) = (job.to_text(), job.to_mermaid());
        out.document(&json!({ "job": job.name(), "text": text, "mermaid": mermaid }));
        let is_mermaid = self.mermaid || self.format == Drawing::Mermaid;
        out.lines(if is_mermaid { &mermaid } else { &text }.trim_end());
        Ok(())
    }
}

pub(super) fn schema(out: &mut Output) -> Result<()> {
    let schema = job_file::schema();
    out.document(&schema);
    out.lines(&format!("{schema:#}"));
    Ok(())
}
