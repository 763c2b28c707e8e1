//! A harness with a model.

use serde::{Deserialize, Serialize};

use super::{Discovery, Harness, Manifest, Mode, Setup};
use crate::input::Problem;
use crate::wire::model::{Api, Model};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Agent {
    pub name: String,
    pub harness: Harness,
    pub model: Model,
    /// The API that the harness and the provider have in common.
    pub api: Api,
    pub setup: Setup,
    /// Whether each run lists the tools in a seeded order of its own.
    pub shuffle: bool,
    pub stop: Option<Stop>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<ServiceTier>,
    /// Whether the harness's own tools are kept out of its search. Only `search --no-builtins` sets this.
    #[serde(skip)]
    pub without_builtins: bool,
}

/// Where a run is ended early. It is `finished`, and what it had not yet done is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// At the first call that is not a search.
    FirstCall,
    /// As soon as nothing that the agent might still do could change one of its metrics.
    Settled,
}

/// A provider's service other than its standard one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ServiceTier {
    /// Half the price, for requests that may wait in a queue.
    Flex,
}

impl Agent {
    pub fn new(
        name: String,
        harness: Harness,
        model: Model,
        setup: Setup,
    ) -> Result<Self, Problem> {
        check_discovery(&harness.manifest, &setup)?;
        let names = |apis: &[Api]| apis.iter().map(|api| api.name()).collect::<Vec<_>>().join(", ");
        let Some(&api) = harness.manifest.apis.iter().find(|api| model.apis().contains(api)) else {
            let speaks = names(&harness.manifest.apis);
            let serves = names(model.apis());
            return Err(Problem::new(format!(
                "{harness} and {model} have no API in common: the harness speaks {speaks}, and the provider {serves}"
            )));
        };
        Ok(Self {
            name,
            harness,
            model,
            api,
            setup,
            shuffle: false,
            stop: None,
            tier: None,
            without_builtins: false,
        })
    }

    /// Whether its requests can ask for [`ServiceTier::Flex`], which Anthropic's API lacks.
    pub fn can_use_flex(&self) -> bool {
        self.api != Api::Anthropic || self.model.is_simulated()
    }

    /// Whether its provider is known to have that tier.
    pub fn has_flex(&self) -> bool {
        let is_known = |name: &str| ["openai", "google", "gemini"].contains(&name);
        self.can_use_flex()
            && matches!(&self.model, Model::Hosted { provider, .. } if is_known(&provider.name))
    }

    /// What its tier is expected to leave of the standard price.
    pub fn price_factor(&self) -> f64 {
        self.tier.map_or(1.0, |ServiceTier::Flex| 0.5)
    }

    pub(super) fn mode(&self, variant: &Setup) -> Option<&Mode> {
        let modes = &self.harness.manifest.discovery;
        variant
            .discovery
            .or(self.setup.discovery)
            .map_or(modes.values().next(), |asked| modes.get(&asked))
    }

    /// The mode that the harness should be in, by its manifest. Only the set-up check shows it for certain.
    pub fn expected_mode(&self) -> Discovery {
        let modes = &self.harness.manifest.discovery;
        let selected = |name| {
            modes
                .iter()
                .find(|(_, mode)| mode.models.as_ref().is_some_and(|models| models.is_match(name)))
        };
        let by_model = self.model.name().and_then(selected).map(|(mode, _)| *mode);
        let asked =
            self.setup.discovery.or(modes.keys().next().copied()).unwrap_or(Discovery::Eager);
        by_model.filter(|_| asked != Discovery::Code).unwrap_or(asked)
    }

    /// What the harness is told that its model is called.
    pub fn model_name(&self, variant: &Setup) -> String {
        let own = || self.mode(variant)?.sim_model.as_deref();
        self.model.name().or_else(own).unwrap_or("sim").to_owned()
    }
}

pub(crate) fn check_discovery(manifest: &Manifest, setup: &Setup) -> Result<(), Problem> {
    match setup.discovery {
        Some(mode) if !manifest.discovery.contains_key(&mode) => {
            let modes: Vec<String> = manifest.discovery.keys().map(ToString::to_string).collect();
            Err(Problem::new(format!(
                "{} has no {mode} discovery; it has {}",
                manifest.name,
                modes.join(" and ")
            )))
        }
        _ => Ok(()),
    }
}
