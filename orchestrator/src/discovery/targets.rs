//! Which harnesses are asked, and which model's name each is given.

use pickrate_core::discovery::rank::Ranker;
use pickrate_core::harness::{Agent, Manifest, Setup};
use pickrate_core::input::Problem;
use pickrate_core::suite::harness_or_listed;
use pickrate_core::wire::model::Model;

use super::Study;
use crate::error::Result;

const DEFAULT: [&str; 2] = ["claude-code", "codex"];
const DEFAULT_OFFLINE: [&str; 4] = ["claude-code", "codex", "grok-build", "bm25"];

/// A harness to ask. It has an agent to start, an offline ranker, or both.
#[derive(Clone, PartialEq)]
pub(super) struct SearchTarget {
    pub harness: String,
    /// The agent to start. Its model is the simulated one, under the real model's name if one was given.
    pub agent: Option<Agent>,
    pub ranker: Option<Ranker>,
}

impl Study {
    pub(super) fn targets(&self, offline: bool) -> Result<Vec<SearchTarget>> {
        self.check_names()?;
        let own = &self.suite.agents;
        let harnesses: Vec<(String, Option<&Agent>)> =
            match (self.harnesses.is_empty(), own.is_empty()) {
                (true, false) => {
                    own.iter().map(|agent| (agent.harness.to_string(), Some(agent))).collect()
                }
                (true, true) => if offline { &DEFAULT_OFFLINE[..] } else { &DEFAULT }
                    .iter()
                    .map(|name| ((*name).to_owned(), None))
                    .collect(),
                (false, _) => {
                    let alike = |written: &str| {
                        own.iter().find(|agent| agent.harness.manifest.name == name_in(written))
                    };
                    self.harnesses.iter().map(|written| (written.clone(), alike(written))).collect()
                }
            };
        let mut manifests = pickrate_worker::harnesses::bundled();
        manifests.extend(own.iter().map(|agent| agent.harness.manifest.clone()));

        let mut targets = Vec::new();
        for (written, like) in harnesses {
            let aliases: Vec<Option<&str>> = match self.models.is_empty() {
                true => vec![like.and_then(|agent| agent.model.name())],
                false => self.models.iter().map(|model| self.bare(model)).collect(),
            };
            for alias in aliases {
                let target = target(&written, alias, like, &manifests, offline)?;
                if !targets.contains(&target) {
                    targets.push(target);
                }
            }
        }
        Ok(targets)
    }

    /// A model's name without its provider, which does not matter here. `None` for plain `sim`.
    fn bare<'a>(&self, written: &'a str) -> Option<&'a str> {
        let mut providers =
            self.suite.providers().into_iter().map(|provider| provider.name).chain(["sim".into()]);
        let name = written
            .split_once('/')
            .filter(|(provider, _)| providers.any(|known| known == *provider))
            .map_or(written, |(_, name)| name);
        Some(name).filter(|_| written != "sim")
    }
}

fn name_in(written: &str) -> &str {
    written.split_once('@').map_or(written, |(name, _)| name)
}

/// Makes the target for the harness `written`. With no version it takes `like`'s, or else its manifest's first.
fn target(
    written: &str,
    alias: Option<&str>,
    like: Option<&Agent>,
    manifests: &[Manifest],
    offline: bool,
) -> Result<SearchTarget, Problem> {
    let version =
        like.and_then(|agent| agent.harness.version.as_deref()).filter(|_| !written.contains('@'));
    let written =
        version.map_or_else(|| written.to_owned(), |version| format!("{written}@{version}"));
    let agent = harness_or_listed(&written, manifests).and_then(|harness| {
        let setup = like.map_or_else(Setup::default, |agent| agent.setup.clone());
        Agent::new(
            harness.manifest.name.clone(),
            harness,
            Model::Sim { alias: alias.map(str::to_owned) },
            setup,
        )
    });
    match (offline, agent, Ranker::named(&written)) {
        (true, _, Err(cause)) | (false, Err(cause), Err(_)) => Err(cause),
        (false, Err(cause), Ok(_)) => {
            Err(Problem::new(format!("{cause}. `pickrate search --offline` has a ranker for it")))
        }
        (true, agent, Ok(ranker)) => Ok(SearchTarget {
            harness: ranker.to_string(),
            agent: agent.ok(),
            ranker: Some(ranker),
        }),
        (false, Ok(agent), ranker) => Ok(SearchTarget {
            harness: agent.harness.to_string(),
            agent: Some(agent),
            ranker: ranker.ok(),
        }),
    }
}
