//! Getting an earlier launch back, with the secrets that were not stored.

use batch_core::{JobInstance, Result, store::History};
use batch_flow::Launch;

use crate::{
    options::{Address, assignment},
    recipe::Recipe,
};

#[derive(clap::Args)]
pub(crate) struct Password {
    /// The instance's other database with its password, unless PGPASSWORD or ~/.pgpass has that
    #[arg(long, visible_alias = "source", value_name = "URL")]
    pub(super) target: Option<Address>,
}

impl Password {
    /// An instance's recipe, and a launch that restarts it with the `given` parameters.
    pub(super) fn recall(
        &self,
        history: &dyn History,
        instance: &JobInstance,
        given: &[String],
    ) -> Result<(Recipe, Launch)> {
        let (mut recipe, mut launch) = Recipe::recall(history, instance)?;
        let mut database = self.target.clone();
        let given: Vec<_> = given.iter().map(|text| assignment(text)).collect::<Result<_>>()?;
        launch.parameters.retain(|(stored, _)| given.iter().all(|(name, _)| name != stored));
        for (name, value) in given {
            // A built-in job's parameter of this name is stored, so it must not get the password.
            if recipe.is_built_in() && ["target", "source"].contains(&name.as_str()) {
                database = Some(value.parse()?);
            } else {
                launch.parameters.push((name, value.into()));
            }
        }
        database.map_or(Ok(()), |Address(database)| recipe.reconnect(database))?;
        Ok((recipe, launch))
    }
}
