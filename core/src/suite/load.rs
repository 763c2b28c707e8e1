//! From a suite's file to a [`Suite`], one key at a time.

use std::collections::BTreeMap;

use super::format::TextOr;
use super::names::check_label;
use super::under_test::{self, UnderTest};
use super::{
    Bundle, Caps, Decoys, Files, LeftOut, Overrides, Suite, Variant, agents, caps, decoys, format,
    judge, metrics, models, nulls, prompts, tasks, thresholds, user, workspace,
};
use crate::folder::check_relative;
use crate::harness::Manifest;
use crate::input::{At, File, Problem, yaml};
use crate::limits;
use crate::server::catalog::Server;
use crate::stats::Amount;
use crate::subject::Subject;
use crate::task::prompt::Prompt;
use crate::wire::model::{Price, Provider};

const DEFAULT_REPEATS: u32 = 6;

/// Loads a suite. The whole file is checked, including the parts that `overrides` leave out.
pub fn load(
    file: &File,
    files: &dyn Files,
    bundle: &Bundle,
    overrides: &Overrides,
) -> Result<Suite, Problem> {
    let mut raw: format::Suite = yaml::parse(file)?;
    let at = At::root(file);
    nulls::check(&at)?;
    let tasks = tasks::Written::read(raw.tasks.take(), &at.key("tasks"), files)?;
    if raw.prompts.is_none() && tasks.is_empty() {
        return Err(at.problem("the suite needs `prompts` or `tasks`"));
    }
    withhold_checks(&raw, files);
    let UnderTest { own: server, real, mut variants } = under_test::resolve(&raw, &at, files)?;
    match (&variants[0].subject, tasks.is_empty()) {
        (Subject::Nothing, true) => {
            return Err(at.problem(
                "the suite needs something to test: a `server`, `skill`, `plugin`, `cli` or \
                 `agents_md`, or `tasks`",
            ));
        }
        (Subject::AgentsMd, _) | (_, false) => under_test::withhold(&raw, files),
        _ => {}
    }
    let decoys = match &raw.decoys {
        Some(listed) => decoys::resolve(listed, &variants, &at.key("decoys"), files, bundle)?,
        None => bundle.default_decoys(&variants),
    };
    for (place, (name, raw)) in raw.variants.iter().enumerate() {
        let at = at.key("variants");
        let at = at.key(name);
        let listed = raw.as_ref().and_then(|raw| raw.decoys.as_ref());
        let resolve = |listed| {
            decoys::resolve(listed, &variants[place..=place], &at.key("decoys"), files, bundle)
        };
        variants[place].decoys = listed.map(resolve).transpose()?;
    }
    let of_variants = variants.iter().flat_map(|variant| &variant.decoys);
    let rivals = Vec::from_iter(
        [&decoys].into_iter().chain(of_variants).flat_map(|own| own.servers.clone()),
    );
    let workspaces = workspace::Reader::new(files);
    let mut checks = metrics::Resolver::new(&raw, &at, &server, &variants, &rivals);
    let prompts = raw
        .prompts
        .as_ref()
        .map(|raw| prompts::resolve(raw, &at.key("prompts"), files, &workspaces, &mut checks));
    let mut prompts = prompts.transpose()?.unwrap_or_default();
    let tasks = tasks.resolve(&at.key("tasks"), &prompts, files, &workspaces, &mut checks)?;
    prompts.extend(tasks.sound);
    let metrics = checks.metrics(&prompts)?;
    let providers = models::providers(&raw.providers, &at.key("providers"))?;
    let manifests = manifests(&raw, &at.key("harnesses"), files, bundle)?;

    let name = raw.name.clone().unwrap_or_else(|| server.name.clone());
    check_label("a suite's name", &name).map_err(|message| at.key("name").problem(message))?;

    let (thresholds, amount_thresholds) = thresholds::resolve(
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
    if let Some(agent) = agents.kept.iter().find(|agent| agent.stop.is_some())
        && let Some(own) = amount_thresholds.iter().find(|own| own.amount != Amount::Reward)
    {
        return Err(at.key("thresholds").problem(format!(
            "the agent `{}` has `stop`, so its runs do not show their whole {}; remove one of the two",
            agent.name,
            own.amount.name()
        )));
    }
    let repeats = raw.repeats.unwrap_or(DEFAULT_REPEATS);
    let caps = settle_caps(&raw, &at, &mut prompts)?;
    let workspace = workspaces.resolve(raw.workspace.as_ref(), false, &at.key("workspace"))?;

    let mut suite = Suite {
        name,
        thresholds,
        amount_thresholds,
        server_name: server.name,
        agents: agents.kept,
        left_out: LeftOut { agents: agents.left_out, tasks: tasks.left_out, ..LeftOut::default() },
        judge: None,
        prices: prices(&raw, &at.key("prices"))?,
        repeats: caps::within(repeats, limits::RUNS_A_JOB as u32, "repeats", &at)?,
        max_turns: caps.turns,
        timeout: caps.time,
        seed: raw.seed.unwrap_or(1),
        workspace,
        builds: workspaces.builds(),
        checkouts: workspaces.checkouts(),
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

/// Loads only the variants of a suite, whose tasks and workspaces need not be whole.
pub fn load_variants(file: &File, files: &dyn Files) -> Result<Vec<Variant>, Problem> {
    let mut raw: format::Suite = yaml::parse(file)?;
    let at = At::root(file);
    // What the tasks withhold is no part of a skill, in either commit.
    drop(tasks::Written::read(raw.tasks.take(), &at, files));
    withhold_checks(&raw, files);
    Ok(under_test::resolve(&raw, &at, files)?.variants)
}

/// The suite's caps. Where it sets none, tasks beside other prompts get their larger defaults as their own.
fn settle_caps(raw: &format::Suite, at: &At<'_>, prompts: &mut [Prompt]) -> Result<Caps, Problem> {
    let turns = caps::max_turns(raw.max_turns, at)?;
    let time = caps::timeout(raw.timeout.as_deref(), at)?;
    let or = |usual: Caps| Caps {
        turns: turns.unwrap_or(usual.turns),
        time: time.unwrap_or(usual.time),
    };
    if raw.prompts.is_none() {
        return Ok(or(Caps::OF_TASKS));
    }
    for task in prompts.iter_mut().filter_map(|prompt| prompt.task.as_mut()) {
        task.max_turns.get_or_insert(or(Caps::OF_TASKS).turns);
        task.timeout.get_or_insert(or(Caps::OF_TASKS).time);
    }
    Ok(or(Caps::OF_PROMPTS))
}

/// An agent must not read what its prompt expects, or how it will be judged.
fn withhold_checks(raw: &format::Suite, files: &dyn Files) {
    if let Some(TextOr::Text(path)) = &raw.prompts {
        files.withhold(path);
    }
    if let Some(TextOr::Other(format::Judge { command: Some(command), .. })) = &raw.judge {
        command
            .words()
            .iter()
            .filter(|word| !files.is_a_folder(word))
            .for_each(|word| files.withhold(word));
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
            checkouts: Default::default(),
            builds: Default::default(),
            agents: Vec::new(),
            variants: vec![variant],
            prompts: Vec::new(),
            metrics: Vec::new(),
            judge: None,
            thresholds: Vec::new(),
            amount_thresholds: Vec::new(),
            prices: BTreeMap::new(),
            repeats: 1,
            left_out: LeftOut::default(),
            max_turns: Caps::OF_PROMPTS.turns,
            timeout: Caps::OF_PROMPTS.time,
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
