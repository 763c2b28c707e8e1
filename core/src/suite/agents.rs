//! Agents: which harness, at which version, with which model.

use std::collections::HashSet;

use super::names::{check_label, check_name};
use super::{Files, Overrides, format, model_named};
use crate::harness::{Agent, Harness, Manifest, ServiceTier, Stop};
use crate::input::{At, Problem};
use crate::text;
use crate::wire::model::{Api, Model, Provider};

pub(super) struct Agents {
    pub kept: Vec<Agent>,
    /// The names of those that `--agent` left out.
    pub left_out: Vec<String>,
}

pub(super) fn resolve(
    raw: &[format::Agent],
    at: &At<'_>,
    files: &dyn Files,
    manifests: &[Manifest],
    providers: &[Provider],
    overrides: &Overrides,
) -> Result<Agents, Problem> {
    let mut written: Vec<(Agent, &format::Agent)> = Vec::new();
    for (index, raw) in raw.iter().enumerate() {
        let at = at.item(index);
        let harness = harness_named(&raw.harness, manifests)
            .map_err(|message| at.key("harness").problem(message))?;
        let model = model_named(&raw.model, providers)
            .map_err(|message| at.key("model").problem(message))?;
        let name = raw.name.clone().unwrap_or_else(|| harness.manifest.name.clone());
        check_label("an agent's name", &name).map_err(|message| at.key("name").problem(message))?;
        if written.iter().any(|(other, _)| other.name == name) {
            return Err(at.problem(format!(
                "the agent name `{name}` stands twice; give each a `name` of its own"
            )));
        }
        let setup = super::setup::resolve(&raw.setup(), &at, files)?;
        let agent = Agent::new(name, harness, model, setup).and_then(|agent| {
            agent.with_options(raw.shuffle, raw.stop)?.speaking(raw.api)?.served_as(raw.tier)
        });
        written.push((agent.map_err(|message| at.problem(message))?, raw));
    }
    if written.is_empty() {
        return Err(
            at.problem("there are no agents; add one, such as {harness: builtin, model: sim}")
        );
    }
    let left_out = super::selection::select(
        &mut written,
        |(agent, _)| &agent.name,
        &overrides.agents,
        "--agent",
    )?;

    let flag =
        |name: &'static str| move |message: Problem| Problem::new(format!("{name}: {message}"));
    let harnesses: Result<Vec<_>, _> =
        overrides.harnesses.iter().map(|name| harness_named(name, manifests)).collect();
    let models: Result<Vec<_>, _> =
        overrides.models.iter().map(|name| model_named(name, providers)).collect();
    Ok(Agents {
        kept: replace(
            written,
            &harnesses.map_err(flag("--harness"))?,
            &models.map_err(flag("--model"))?,
        )?,
        left_out,
    })
}

/// Makes a copy of every agent for each harness and model that the flags name. Each agent comes with its entry in the suite.
fn replace(
    written: Vec<(Agent, &format::Agent)>,
    harnesses: &[Harness],
    models: &[Model],
) -> Result<Vec<Agent>, Problem> {
    fn or_own<'a, T>(given: &'a [T], own: &'a T) -> &'a [T] {
        if given.is_empty() { std::slice::from_ref(own) } else { given }
    }
    if harnesses.is_empty() && models.is_empty() {
        return Ok(written.into_iter().map(|(agent, _)| agent).collect());
    }
    let mut agents: Vec<Agent> = Vec::new();
    for (old, raw) in &written {
        for harness in or_own(harnesses, &old.harness) {
            for model in or_own(models, &old.model) {
                let name = if raw.name.is_some() { &old.name } else { &harness.manifest.name };
                let new =
                    Agent::new(name.clone(), harness.clone(), model.clone(), old.setup.clone())?
                        .with_options(old.shuffle, old.stop)?;
                // The suite chose its API for another harness or model, so it holds only where it still fits.
                let new = new.clone().speaking(raw.api).unwrap_or(new).served_as(old.tier)?;
                if !agents
                    .iter()
                    .any(|other| *other == Agent { name: other.name.clone(), ..new.clone() })
                {
                    agents.push(new);
                }
            }
        }
    }
    let mut taken = HashSet::new();
    let mut names = Vec::new();
    for agent in &agents {
        let namesakes = || agents.iter().filter(|other| other.name == agent.name);
        let mut name = agent.name.clone();
        if namesakes().any(|other| other.harness != agent.harness) {
            let harness = agent.harness.to_string();
            name = if name == agent.harness.manifest.name {
                harness
            } else {
                format!("{name}+{harness}")
            };
        }
        if namesakes().any(|other| other.model != agent.model) {
            name = format!("{name}+{}", agent.model);
        }
        let numbered = (2..).map(|number| format!("{name}+{number}"));
        names.extend(
            [name.clone()].into_iter().chain(numbered).find(|name| taken.insert(name.clone())),
        );
    }
    Ok(agents.into_iter().zip(names).map(|(agent, name)| Agent { name, ..agent }).collect())
}

impl Agent {
    fn speaking(self, api: Option<Api>) -> Result<Self, Problem> {
        let mut common = self.harness.manifest.apis.clone();
        common.retain(|api| self.model.apis().contains(api));
        match api {
            Some(api) if !common.contains(&api) => Err(Problem::new(format!(
                "{} cannot use {} with {}; they have in common {}",
                self.harness,
                api.name(),
                self.model,
                Vec::from_iter(common.into_iter().map(Api::name)).join(", ")
            ))),
            _ => Ok(Self { api: api.unwrap_or(self.api), ..self }),
        }
    }

    fn served_as(self, tier: Option<ServiceTier>) -> Result<Self, Problem> {
        match tier.is_none() || self.can_use_flex() {
            true => Ok(Self { tier, ..self }),
            false => Err(Problem::new(format!(
                "{} reaches {} by Anthropic's API, which has no `tier: flex`",
                self.harness, self.model
            ))),
        }
    }

    fn with_options(self, shuffle: bool, stop: Option<Stop>) -> Result<Self, Problem> {
        match shuffle && self.harness.manifest.shuffle.is_none() {
            true => Err(Problem::new(format!(
                "{} puts tools in an order of its own, so it takes no `shuffle`; `builtin` does",
                self.harness
            ))),
            false => Ok(Self { shuffle, stop, ..self }),
        }
    }
}

/// Like [`harness_named`], but a name with no version gets the first version that its manifest lists.
pub fn harness_or_listed(written: &str, manifests: &[Manifest]) -> Result<Harness, Problem> {
    let manifest = manifests.iter().find(|manifest| manifest.name == written);
    match manifest.and_then(|manifest| manifest.listed_versions().first().copied()) {
        Some(version) => harness_named(&format!("{written}@{version}"), manifests),
        None => harness_named(written, manifests),
    }
}

pub fn harness_named(written: &str, manifests: &[Manifest]) -> Result<Harness, Problem> {
    let (name, version) =
        written.split_once('@').map_or((written, None), |(name, version)| (name, Some(version)));
    let named = || manifests.iter().filter(|manifest| manifest.name == name);
    let major = version.and_then(|version| version.split('.').next()?.parse().ok());
    let fits = |manifest: &&Manifest| manifest.major.is_none() || manifest.major == major;
    let manifest = named().find(fits).or(named().next()).ok_or_else(|| {
        let names: indexmap::IndexSet<&str> = manifests.iter().map(|m| m.name.as_str()).collect();
        Problem::new(format!("unknown harness `{name}`; {}", text::suggest(name, names)))
    })?;
    let harness = Harness { manifest: manifest.clone(), version: version.map(str::to_owned) };
    let known = named().flat_map(Manifest::listed_versions).collect::<Vec<_>>().join(", ");
    match version {
        None if manifest.sources.is_empty() => Ok(harness),
        Some(_) if manifest.sources.is_empty() => {
            Err(Problem::new(format!("`{name}` has no versions; write it without one")))
        }
        Some(version) if check_version(version).is_ok() => {
            match harness.package(std::env::consts::ARCH) {
                Some(_) if fits(&manifest) => Ok(harness),
                _ => Err(Problem::new(format!(
                    "no package is known to hold {written}; the known versions are {known}"
                ))),
            }
        }
        _ => Err(Problem::new(format!(
            "`{written}` needs an exact version, as in `{name}@{}`; the known ones are {known}",
            manifest.listed_versions().first().unwrap_or(&"VERSION")
        ))),
    }
}

pub(super) fn check_version(version: &str) -> Result<(), String> {
    let (numbers, _) = version.split_once('-').unwrap_or((version, ""));
    let parts: Vec<&str> = numbers.split('.').collect();
    match parts.len() >= 3 && parts.iter().all(|part| part.parse::<u64>().is_ok()) {
        true => check_name("version", version, "-."),
        false => Err(format!("`{version}` is not an exact version, such as 1.2.3")),
    }
}
