//! From a suite's file to a [`Suite`], one key at a time.

use std::collections::BTreeMap;
use std::time::Duration;

use super::names::check_label;
use super::servers::{self, Servers};
use super::{
    Files, Overrides, Suite, agents, format, judge, metrics, models, prompts, setup, thresholds,
    variants, workspace,
};
use crate::harness::Manifest;
use crate::input::{At, File, Problem, yaml};
use crate::server::catalog::Server;
use crate::wire::model::Price;
use crate::{limits, text};

const DEFAULT_DECOYS: [&str; 3] = ["code-host", "chat", "calendar"];
const DEFAULT_REPEATS: u32 = 6;
const DEFAULT_MAX_TURNS: u32 = 10;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// The bundled harnesses and decoys, which a suite can use by name.
#[derive(Clone, Debug)]
pub struct Bundle {
    pub manifests: Vec<Manifest>,
    pub decoys: Vec<Server>,
}

impl Bundle {
    pub fn decoy(&self, name: &str) -> Result<Server, Problem> {
        self.decoys.iter().find(|decoy| decoy.name == name).cloned().ok_or_else(|| {
            let known = self.decoys.iter().map(|decoy| decoy.name.as_str());
            Problem::new(format!(
                "no bundled decoy is called `{name}`; {}",
                text::suggest(name, known)
            ))
        })
    }

    pub fn default_decoys(&self, beside: &str) -> Vec<Server> {
        DEFAULT_DECOYS
            .into_iter()
            .filter(|name| *name != beside)
            .filter_map(|name| self.decoy(name).ok())
            .collect()
    }
}

/// Loads a suite. The whole file is checked, including the parts that `overrides` leave out.
pub fn load(
    file: &File,
    files: &dyn Files,
    bundle: &Bundle,
    overrides: &Overrides,
) -> Result<Suite, Problem> {
    let raw: format::Suite = yaml::parse(file)?;
    let at = At::root(file);

    let Servers { own: server, live, variants, decoys, decoy_replies } =
        servers::resolve(&raw, &at, files, bundle)?;
    let workspaces = workspace::Reader::new(files);
    let mut checks = metrics::Resolver::new(&raw, &at, &server, &variants, &decoys);
    let prompts =
        prompts::resolve(&raw.prompts, &at.key("prompts"), (files, &workspaces), &mut checks)?;
    let metrics = checks.metrics(&prompts)?;
    let providers = models::providers(&raw.providers, &at.key("providers"))?;
    let manifests = manifests(&raw, &at.key("harnesses"), files, bundle)?;

    let name = raw.name.clone().unwrap_or_else(|| server.name.clone());
    check_label("a suite's name", &name).map_err(|message| at.key("name").problem(message))?;

    let thresholds = thresholds::resolve(
        &raw.thresholds.0,
        &at.key("thresholds"),
        &metrics,
        &variants,
        &prompts,
    )?;
    let agents = agents::resolve(
        &raw.agents.0,
        &at.key("agents"),
        files,
        &manifests,
        &providers,
        overrides,
    )?;
    let (repeats, max_turns) =
        (raw.repeats.unwrap_or(DEFAULT_REPEATS), raw.max_turns.unwrap_or(DEFAULT_MAX_TURNS));

    let mut suite = Suite {
        name,
        thresholds,
        server_name: server.name,
        agents,
        judge: None,
        prices: prices(&raw, &at.key("prices"))?,
        repeats: within(repeats, limits::RUNS_A_JOB as u32, "repeats", &at)?,
        max_turns: within(max_turns, limits::TURNS, "max_turns", &at)?,
        timeout: timeout(raw.timeout.as_deref())
            .map_err(|message| at.key("timeout").problem(message))?,
        seed: raw.seed.unwrap_or(1),
        workspace: workspaces.resolve(raw.workspace.as_ref(), &at.key("workspace"))?,
        live,
        decoys,
        decoy_replies,
        variants,
        prompts,
        metrics,
    };
    suite.judge =
        judge::resolve(raw.judge.as_ref(), &suite, &at.key("judge"), &providers, overrides)?;
    overrides.apply(&mut suite)?;
    suite.validate().map_err(|message| file.problem(None, message))?;
    Ok(suite)
}

pub fn parse_manifest(file: &File) -> Result<Manifest, Problem> {
    let manifest: Manifest = yaml::parse(file)?;
    let at = At::root(file);

    let lists = [
        ("apis", manifest.apis.len()),
        ("command", manifest.command.len()),
        ("discovery", manifest.discovery.len()),
    ];
    if let Some((key, _)) = lists.into_iter().find(|(_, length)| *length == 0) {
        return Err(at.key(key).problem(format!("`{key}` is empty")));
    }
    for path in manifest.config.keys().chain(manifest.mcp.iter().map(|mcp| &mcp.file)) {
        setup::check_relative(path).map_err(|message| at.key("config").problem(message))?;
    }
    Ok(manifest)
}

impl Suite {
    /// Makes a suite of only a server and its decoys, with no agents or prompts yet.
    pub fn around(server: Server, decoys: Vec<Server>) -> Self {
        Self {
            name: server.name.clone(),
            server_name: server.name.clone(),
            live: None,
            decoys,
            decoy_replies: BTreeMap::new(),
            workspace: Default::default(),
            agents: Vec::new(),
            variants: vec![variants::unchanged(server)],
            prompts: Vec::new(),
            metrics: Vec::new(),
            judge: None,
            thresholds: Vec::new(),
            prices: BTreeMap::new(),
            repeats: 1,
            max_turns: DEFAULT_MAX_TURNS,
            timeout: DEFAULT_TIMEOUT,
            seed: 1,
        }
    }
}

fn manifests(
    raw: &format::Suite,
    at: &At<'_>,
    files: &dyn Files,
    bundle: &Bundle,
) -> Result<Vec<Manifest>, Problem> {
    let mut manifests = bundle.manifests.clone();
    for (index, path) in raw.harnesses.0.iter().enumerate() {
        let manifest =
            parse_manifest(&files.read(path).map_err(|problem| at.item(index).adopt(problem))?)?;
        if manifests.iter().any(|other| other.name == manifest.name) {
            return Err(at
                .item(index)
                .problem(format!("there is already a harness called `{}`", manifest.name)));
        }
        manifests.push(manifest);
    }
    Ok(manifests)
}

fn prices(raw: &format::Suite, at: &At<'_>) -> Result<BTreeMap<String, Price>, Problem> {
    for (model, price) in &raw.prices {
        if !model.contains('/') && model != "sim" {
            return Err(at
                .key(model)
                .problem(format!("`{model}` needs its provider, as in `anthropic/{model}`")));
        }
        if !price.is_valid() {
            return Err(at
                .key(model)
                .problem("a price is a number of dollars, zero or more, for a million tokens"));
        }
    }
    Ok(raw.prices.clone().into_iter().collect())
}

fn within(value: u32, most: u32, key: &str, at: &At<'_>) -> Result<u32, Problem> {
    match (1..=most).contains(&value) {
        true => Ok(value),
        false => Err(at.key(key).problem(format!("`{key}` must be from 1 to {most}"))),
    }
}

fn timeout(raw: Option<&str>) -> Result<Duration, String> {
    let parsed = raw.map_or(Ok(DEFAULT_TIMEOUT), humantime::parse_duration).ok();
    parsed.filter(|timeout| !timeout.is_zero() && *timeout <= LONGEST_TIMEOUT).ok_or_else(|| {
        "`timeout` must be a time of up to 24h, with its unit, such as 90s or 10m".to_owned()
    })
}
