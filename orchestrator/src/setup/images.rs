//! Builds the images that an agent's runs start from.

use std::collections::BTreeMap;

use pickrate_core::job::Recipe;
use pickrate_core::suite::Suite;
use pickrate_core::task::prompt::Prompt;
use pickrate_worker::Sandbox;
use pickrate_worker::images::{ImageError, Images, Needs, Observer};
use pickrate_worker::sandbox::Image;

use crate::error::{Error, Result};

#[derive(Clone)]
pub(crate) struct AgentImages {
    pub recipe: Recipe,
    /// For the prompts that name no image.
    pub usual: Image,
    /// Keyed by the name in a workspace.
    pub own: BTreeMap<String, Image>,
    /// Why each image of a Harbor task that is not in `own` cannot be used.
    pub unusable: BTreeMap<String, String>,
}

impl AgentImages {
    pub(crate) fn of(&self, prompt: &Prompt) -> &Image {
        prompt.workspace.image.as_ref().map_or(&self.usual, |name| &self.own[name])
    }

    pub(crate) fn of_its_verifier(&self, prompt: &Prompt) -> Option<&Image> {
        Some(&self.own[prompt.verifier()?.apart()?.workspace.image.as_ref()?])
    }
}

/// Whether only Harbor tasks have the image. A benchmark has many, and one that is broken is to stop no other.
pub(crate) fn is_of_harbor_tasks(suite: &Suite, image: &str) -> bool {
    suite.workspaces().all(|own| own.environment.is_some() || own.image.as_deref() != Some(image))
}

/// Builds the images that an agent needs for `suite`. If `frozen` is given, it is used in place of a new recipe.
pub(crate) async fn images(
    sandbox: &Sandbox,
    suite: &Suite,
    agent: usize,
    frozen: Option<&Recipe>,
    observer: &Observer,
) -> Result<AgentImages> {
    let images =
        Images::new(sandbox, &own_executable()?, observer.clone())?.for_the_tasks_of(suite);
    let harness = &suite.agents[agent].harness;
    let recipe = match frozen {
        Some(recipe) => recipe.clone(),
        None => images.recipe(harness, Needs::of(suite)).await?,
    };
    let usual = images.image(harness, &recipe).await?;
    let mut built = AgentImages { recipe, usual, own: BTreeMap::new(), unusable: BTreeMap::new() };
    for (name, has_a_harness) in suite.own_images() {
        match images.image(harness, &built.recipe.on(name, has_a_harness)).await {
            Err(ImageError::Build { cause, .. })
                if frozen.is_none() && is_of_harbor_tasks(suite, name) =>
            {
                built
                    .unusable
                    .insert(name.clone(), format!("its image could not be made: {cause}"));
            }
            image => drop(built.own.insert(name.clone(), image?)),
        }
    }
    Ok(built)
}

pub(crate) fn own_executable() -> Result<std::path::PathBuf> {
    std::env::current_exe().map_err(|error| {
        Error::Machine(format!("pickrate cannot find its own executable: {error}"))
    })
}
