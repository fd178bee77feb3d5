//! `export`.

use std::path::Path;

use batch_core::Error;
use batch_flow::Launch;

use crate::{
    failure::Verdict,
    launch::{self, Plan},
    options::{Launching, absolute},
    output::Output,
    recipe::{Export, Recipe},
    site::Site,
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
    pub(super) fn run(mut self, site: &Site, out: &mut Output) -> Verdict {
        if self.export.to == Path::new("-") {
            let message = "an export cannot go to standard output, where no restart could mend it";
            return Err(Error::invalid(message).with_hint("name a file with --to").into());
        }
        self.export.to = absolute(&self.export.to)?;
        let layout = &mut self.export.filing.layout;
        *layout = layout.as_deref().map(absolute).transpose()?;
        let plan = Plan::run(Recipe::Export(Box::new(self.export)), Launch::default());
        launch::one(site, out, &self.launching, plan)
    }
}
