//! `purge`, `migrate` and `completions`.

use batch_core::{Error, Result};
use batch_flow::{Launch, Launcher};
use batch_jobs::App;
use batch_repository::Migrated;
use chrono::{TimeDelta, Utc};
use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use super::Arguments;
use crate::{output::Output, render};

#[derive(clap::Args)]
pub(crate) struct Purge {
    /// How long ago they must have ended, with its unit, such as 90d
    #[arg(long, value_name = "TIME")]
    older_than: humantime::Duration,
    /// Only this job's
    #[arg(long)]
    job: Option<String>,
}

impl Purge {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        let age = TimeDelta::from_std(*self.older_than).ok();
        let ended_before = age.and_then(|age| Utc::now().checked_sub_signed(age));
        let ended_before = ended_before
            .filter(|at| at.timestamp() >= 0)
            .ok_or_else(|| Error::invalid("--older-than reaches back to before 1970"))?;
        let purge = batch_core::store::Purge { ended_before, job: self.job };
        let launcher = app.repository()?.map(Launcher::new);
        let purged =
            launcher.map_or(Ok(0), |launcher| launcher.purge(&purge, &Launch::default()))?;
        out.document(&json!({ "purged": purged }));
        out.line(format_args!("dropped the detail of {}", render::plural(purged, "instance")));
        Ok(())
    }
}

pub(super) fn migrate(app: &App, out: &mut Output) -> Result<()> {
    let database = app.database.location();
    let Migrated { from, to } = app.database.repository().migrate()?;
    out.document(&json!({ "database": database, "from": from, "to": to }));
    out.line(match from {
        0 => format!("created the history's tables in {database}, at version {to}"),
        _ if from == to => format!("{database} is up to date, at version {to}"),
        _ => format!("brought {database} from version {from} to {to}"),
    });
    Ok(())
}

#[derive(clap::Args)]
pub(crate) struct Completions {
    /// The shell that is to read it [default: the one in $SHELL, or else bash]
    shell: Option<Shell>,
}

impl Completions {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let mut script = Vec::new();
        let shell = self.shell.or_else(Shell::from_env).unwrap_or(Shell::Bash);
        clap_complete::generate(
            shell,
            &mut Arguments::command(),
            &out.adviser.program,
            &mut script,
        );
        let script = String::from_utf8_lossy(&script);
        out.document(&json!({ "script": script }));
        script.lines().for_each(|line| out.fields(line.split('\t')));
        Ok(())
    }
}
