//! `export`.

use std::path::{Path, PathBuf};

use batch_core::{Error, Result, ledger::Destination};
use batch_flow::Launch;
use batch_io::StandardOutput;
use batch_jobs::App;

use crate::{
    failure::Verdict,
    launch::{self, Plan},
    options::{Launching, absolute},
    output::Output,
    recipe::{Export, Recipe},
};

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Arguments {
    #[command(flatten)]
    export: Export,
    #[command(flatten)]
    launching: Launching,
}

impl Arguments {
    pub(super) fn run(mut self, app: &App, out: &mut Output) -> Verdict {
        self.export.to = output_path(&self.export.to)?;
        let layout = &mut self.export.filing.layout;
        *layout = layout.as_deref().map(absolute).transpose()?;
        let plan = Plan::run(Recipe::Export(Box::new(self.export)), Launch::default());
        launch::one(app, out, &self.launching, plan)
    }
}

/// The path that `--to` names. If it leads to standard output, that is reserved for the records.
pub(super) fn output_path(to: &Path) -> Result<PathBuf> {
    if !StandardOutput::reserve_for(to) {
        return absolute(to);
    }
    if to.as_os_str() == Destination::STANDARD_OUTPUT {
        return Ok(to.to_owned());
    }
    // Links are not resolved, since `/dev/fd` would become a path with this process's number in it.
    std::path::absolute(to).map_err(|error| Error::invalid(format!("cannot find {to:?}: {error}")))
}
