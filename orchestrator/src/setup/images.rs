//! Builds the images that an agent's runs start from.

use std::collections::{BTreeSet, HashMap};

use pickrate_core::job::Recipe;
use pickrate_core::suite::Suite;
use pickrate_worker::Sandbox;
use pickrate_worker::images::{Images, Needs, Observer};
use pickrate_worker::sandbox::Image;

use crate::error::{Error, Result};

/// One agent's images, keyed by the image that a prompt's workspace names. The key `None` is for all other prompts.
pub(crate) type AgentImages = HashMap<Option<String>, Image>;

/// Builds the images that an agent needs for `suite`. If `frozen` is given, it is used in place of a new recipe.
pub(crate) async fn images(
    sandbox: &Sandbox,
    suite: &Suite,
    agent: usize,
    frozen: Option<&Recipe>,
    observer: &Observer,
) -> Result<(Recipe, AgentImages)> {
    let executable = own_executable()?;
    let images = Images::new(sandbox, &executable, observer.clone())?;
    let harness = &suite.agents[agent].harness;
    let recipe = match frozen {
        Some(recipe) => recipe.clone(),
        None => images.recipe(harness, Needs::of(suite)).await?,
    };
    let mut built = HashMap::from([(None, images.image(harness, &recipe).await?)]);
    for image in suite
        .prompts
        .iter()
        .filter_map(|prompt| prompt.workspace.image.as_ref())
        .collect::<BTreeSet<_>>()
    {
        built.insert(Some(image.clone()), images.image(harness, &recipe.on(image)).await?);
    }
    Ok((recipe, built))
}

pub(crate) fn own_executable() -> Result<std::path::PathBuf> {
    std::env::current_exe().map_err(|error| {
        Error::Machine(format!("pickrate cannot find its own executable: {error}"))
    })
}
