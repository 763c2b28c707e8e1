//! From a suite's file to a [`Suite`], one key at a time.

use std::collections::BTreeMap;
use std::time::Duration;

use super::format::TextOr;
use super::names::check_label;
use super::under_test::{self, UnderTest};
use super::{
    Bundle, Decoys, Files, LeftOut, Overrides, Suite, Variant, agents, decoys, format, judge,
    metrics, models, nulls, prompts, thresholds, user, workspace,
};
use crate::folder::check_relative;
use crate::harness::Manifest;
use crate::input::{At, File, Problem, yaml};
use crate::limits;
use crate::server::catalog::Server;
use crate::subject::Subject;
use crate::wire::model::{Price, Provider};

const DEFAULT_REPEATS: u32 = 6;
const DEFAULT_MAX_TURNS: u32 = 10;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// Loads a suite. The whole file is checked, including the parts that `overrides` leave out.
pub fn load(
    file: &File,
    files: &dyn Files,
    bundle: &Bundle,
    overrides: &Overrides,
) -> Result<Suite, Problem> {
    let raw: format::Suite = yaml::parse(file)?;
    let at = At::root(file);
    nulls::check(&at)?;

    withhold_checks(&raw, files);

    let UnderTest { own: server, real, variants } = under_test::resolve(&raw, &at, files)?;
    let decoys = match &raw.decoys {
        Some(listed) => decoys::resolve(listed, &server.name, &at.key("decoys"), files, bundle)?,
        None => bundle.default_decoys(&variants),
    };
    let workspaces = workspace::Reader::new(files);
    let mut checks = metrics::Resolver::new(&raw, &at, &server, &variants, &decoys.servers);
    let prompts =
        prompts::resolve(&raw.prompts, &at.key("prompts"), files, &workspaces, &mut checks)?;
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
    let repeats = raw.repeats.unwrap_or(DEFAULT_REPEATS);
    let max_turns = raw.max_turns.unwrap_or(DEFAULT_MAX_TURNS);

    let mut suite = Suite {
        name,
        thresholds,
        server_name: server.name,
        agents: agents.kept,
        left_out: LeftOut { agents: agents.left_out, ..LeftOut::default() },
        judge: None,
        prices: prices(&raw, &at.key("prices"))?,
        repeats: within(repeats, limits::RUNS_A_JOB as u32, "repeats", &at)?,
        max_turns: within(max_turns, limits::TURNS, "max_turns", &at)?,
        timeout: timeout(raw.timeout.as_deref())
            .map_err(|message| at.key("timeout").problem(message))?,
        seed: raw.seed.unwrap_or(1),
        workspace: workspaces.resolve(raw.workspace.as_ref(), &at.key("workspace"))?,
        live: real.live,
        inside: real.inside,
        decoys: decoys.servers,
        decoy_replies: decoys.replies,
        decoy_skills: decoys.skills,
        user: None,
        variants,
        prompts,
        metrics,
    };
    suite.judge =
        judge::resolve(raw.judge.as_ref(), &suite, &at.key("judge"), &providers, overrides)?;
    overrides.apply(&mut suite)?;
    suite.user = user::resolve(raw.user.as_ref(), &suite, &at.key("user"), &providers, overrides)?;
    suite.validate().map_err(|message| file.problem(None, message))?;
    misspelt_prices(&suite, &at.key("prices")).for_each(|warning| files.warn(warning));
    Ok(suite)
}

/// An agent must not read what its prompt expects, or how it will be judged.
fn withhold_checks(raw: &format::Suite, files: &dyn Files) {
    if let TextOr::Text(path) = &raw.prompts {
        files.withhold(path);
    }
    if let Some(TextOr::Other(format::Judge { command: Some(command), .. })) = &raw.judge {
        command.words().iter().for_each(|word| files.withhold(word));
    }
}

/// A price for a model that is not in use is allowed, since a flag may choose it. One that nearly names a model may be a slip.
fn misspelt_prices(suite: &Suite, at: &At<'_>) -> impl Iterator<Item = Problem> {
    let used = Vec::from_iter(suite.models().map(ToString::to_string));
    suite.prices.keys().filter_map(move |key| {
        let is_near = |model: &&String| {
            !suite.prices.contains_key(*model) && strsim::damerau_levenshtein(key, model) <= 2
        };
        let model = used.iter().find(is_near).filter(|_| !used.contains(key))?;
        Some(at.key(key).problem(format!(
            "no model here is `{key}`, so this price is not used; did you mean `{model}`?"
        )))
    })
}

/// The built-in providers, and those that the suite in `file` defines.
pub fn providers(file: &File) -> Result<Vec<Provider>, Problem> {
    models::providers(
        &yaml::parse::<format::Suite>(file)?.providers,
        &At::root(file).key("providers"),
    )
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
        check_relative(path).map_err(|message| at.key("config").problem(message))?;
    }
    Ok(manifest)
}

impl Suite {
    /// Makes a suite of only a server and its decoys, with no agents or prompts yet.
    pub fn around(server: Server, decoys: Vec<Server>) -> Self {
        Self::of(
            Variant::of(Subject::Server, server),
            Decoys { servers: decoys, ..Decoys::default() },
        )
    }

    /// The same for any subject.
    pub fn of(variant: Variant, decoys: Decoys) -> Self {
        Self {
            name: variant.server.name.clone(),
            server_name: variant.server.name.clone(),
            live: None,
            inside: None,
            decoys: decoys.servers,
            decoy_replies: decoys.replies,
            decoy_skills: decoys.skills,
            user: None,
            workspace: Default::default(),
            agents: Vec::new(),
            variants: vec![variant],
            prompts: Vec::new(),
            metrics: Vec::new(),
            judge: None,
            thresholds: Vec::new(),
            prices: BTreeMap::new(),
            repeats: 1,
            left_out: LeftOut::default(),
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
