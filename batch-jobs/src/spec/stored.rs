//! A [`JobSpec`] and its launch's settings, as each execution stores them in its invocation.
//!
//! Raise [`VERSION`] with any change that an older program would misread, and go on reading all
//! earlier versions here. The names of the entries are part of the format.

use std::path::PathBuf;

use batch_core::{Error, Limit, Refusal, Result};
use batch_flow::Launch;
use serde::{Deserialize, Serialize};

use super::JobSpec;
use crate::{options::TimeSpan, paths::absolute};

/// The format that is written. Release 0.1 stored no version, which counts as 0.
const VERSION: u64 = 1;

const VERSION_ENTRY: &str = "batchctl.spec_version";
const SPEC_ENTRY: &str = "batchctl.recipe";
const SETTINGS_ENTRY: &str = "batchctl.settings";

/// The options that a restart takes over from the last attempt.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Settings {
    /// Only version 0 has this. Since then, the launcher records the limits.
    #[serde(skip_serializing)]
    max_rejects: Option<Limit>,
    chunk_size: Option<usize>,
    lease: Option<TimeSpan>,
    work_dir: Option<PathBuf>,
}

/// Stores `spec` and the settings of `launch` in the launch's invocation.
pub(crate) fn put(spec: &JobSpec, launch: &mut Launch) -> Result<()> {
    let settings = Settings {
        max_rejects: None,
        chunk_size: launch.chunk_size,
        lease: Some(TimeSpan(launch.lease())),
        work_dir: launch.work_dir.as_deref().map(absolute).transpose()?,
    };
    launch.invocation.put(VERSION_ENTRY, VERSION)?;
    launch.invocation.put(SETTINGS_ENTRY, settings)?;
    launch.invocation.put(SPEC_ENTRY, spec)
}

/// Empties the invocation of `launch`, applies the settings in it, and gives its spec if it has one.
pub(crate) fn take(launch: &mut Launch) -> Result<Option<JobSpec>> {
    let stored = std::mem::take(&mut launch.invocation);
    let version: u64 = stored.get(VERSION_ENTRY)?.unwrap_or(0);
    if version > VERSION {
        let message = format!(
            "the instance's job is stored in format {version}, and this program reads up to format {VERSION}"
        );
        return Err(Error::refused(Refusal::NewerRepository, message)
            .with_hint("use the newer version that launched it; nothing was changed"));
    }
    let settings: Settings = stored.get(SETTINGS_ENTRY)?.unwrap_or_default();
    launch.earlier_max_rejects = settings.max_rejects;
    launch.chunk_size = settings.chunk_size;
    launch.lease = settings.lease.map(|lease| lease.0);
    launch.work_dir = settings.work_dir;
    stored.get(SPEC_ENTRY)
}
