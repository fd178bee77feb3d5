//! `run`.

use batch_core::{Error, Parameter, Result, Role};
use batch_flow::Launch;
use batch_jobs::App;

use crate::{
    failure::Verdict,
    launch::{self, Plan, Several, each},
    options::{Launching, assignment},
    output::Output,
    recipe::Recipe,
};

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Arguments {
    /// A job file, or the name of one of this program's jobs
    #[arg(value_name = "JOB.toml")]
    job: String,
    /// Values for its parameters
    #[arg(value_name = "NAME=VALUE")]
    parameters: Vec<String>,
    /// Let the job's incrementer choose the instance
    #[arg(long, conflicts_with = "each")]
    next: bool,
    /// Launch an instance for each value of this parameter, given as FIRST..LAST or as a glob
    #[arg(long, value_name = "NAME")]
    each: Option<String>,
    /// Start incremental reads from the first row
    #[arg(long)]
    full_refresh: bool,
    #[command(flatten)]
    several: Several,
    #[command(flatten)]
    launching: Launching,
}

impl Arguments {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Verdict {
        let recipe = Recipe::named(&self.job)?;
        let mut given: Vec<_> =
            self.parameters.iter().map(|text| assignment(text)).collect::<Result<_>>()?;
        let with = |given| Launch { full_refresh: self.full_refresh, ..Launch::with(given) };
        let Some(name) = &self.each else {
            let launch = Launch { next: self.next, ..with(given) };
            return launch::one(app, out, &self.launching, Plan::run(recipe, launch));
        };

        let job = recipe.job(app, &Launch::with(given.clone()))?;
        if !job.declared().iter().any(|own| own.name == *name && own.role == Role::Identifying) {
            let message = format!("job {} has no identifying parameter {name}", job.name());
            return Err(Error::invalid(message).into());
        }
        let at = given.iter().position(|(own, _)| own == name).ok_or_else(|| {
            Error::invalid(format!("--each {name} has no values"))
                .with_hint(format!("add {name}=FIRST..LAST, or {name}='GLOB'"))
        })?;
        let plans = each::values(&given[at].1)?.into_iter().map(|value| {
            let label = format!("{:?}", Parameter::identifying(name, value.as_str()));
            given[at].1 = value;
            (label, Ok(Plan::run(recipe.clone(), with(given.clone()))))
        });
        launch::several(app, out, (&self.launching, self.several), plans)
    }
}
