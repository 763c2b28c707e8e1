//! The `user` key: the model that plays the user in prompts with a `goal`.

use super::format::{self, TextOr};
use super::{Overrides, Suite, model_named};
use crate::input::{At, Problem};
use crate::wire::model::{Model, Provider};

/// The user's model, if `suite` has a prompt with a goal.
pub(super) fn resolve(
    raw: Option<&TextOr<format::User>>,
    suite: &Suite,
    at: &At<'_>,
    providers: &[Provider],
    overrides: &Overrides,
) -> Result<Option<Model>, Problem> {
    let named = raw.map(|(TextOr::Text(model) | TextOr::Other(format::User { model }))| {
        model_named(model, providers)
    });
    let named = named.transpose().map_err(|problem| at.key("model").problem(problem))?;
    if suite.prompts.iter().all(|prompt| prompt.goal.is_none()) {
        return Ok(None);
    }
    let all_simulated = suite.agents.iter().all(|agent| agent.model.is_simulated());
    match named {
        named if all_simulated && (named.is_none() || !overrides.models.is_empty()) => {
            Ok(Some(Model::Sim { alias: None }))
        }
        None => Err(at.problem(
            "a prompt has a `goal`, and no model plays its user; add `user: {model: \
             PROVIDER/MODEL}`",
        )),
        named => Ok(named),
    }
}
