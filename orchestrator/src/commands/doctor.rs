//! `doctor`: everything that a job needs, checked without spending anything unless `--live` is given.

use std::fmt::Display;
use std::path::Path;

use futures_util::future::join_all;
use indexmap::IndexMap;
use pickrate_core::harness::Harness;
use pickrate_core::job::{Base, JobId};
use pickrate_core::results::SCHEMA;
use pickrate_core::suite::{Overrides, Suite};
use pickrate_core::text::count;
use pickrate_core::wire::model::{Model, Provider};
use pickrate_reports::{Block, Document, terminal};
use pickrate_worker::provider::{Providers, Secrets};
use pickrate_worker::{Sandbox, Timing, images};
use serde::Serialize;
use serde_json::json;

use super::live_check::{self, Checked, Live};
use super::{Context, output, releases};
use crate::cli::DoctorArgs;
use crate::coordinator::{AgentSetup, Coordinator};
use crate::error::{Error, Exit, Result};
use crate::{redact, setup, store, suites};

#[derive(Serialize)]
struct Finding {
    name: String,
    ok: bool,
    /// For a failure, the cause and the remedy.
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    live: Option<Live>,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add<T>(
        &mut self,
        name: impl Into<String>,
        outcome: Result<T, impl Display>,
        describe: impl FnOnce(&T) -> String,
    ) -> Option<T> {
        let detail = redact::safe(outcome.as_ref().map_or_else(ToString::to_string, describe));
        self.0.push(Finding { name: name.into(), ok: outcome.is_ok(), detail, live: None });
        outcome.ok()
    }

    fn note(&mut self, name: impl Into<String>, detail: String) {
        self.add(name, Ok::<_, String>(detail), String::clone);
    }

    fn add_live(&mut self, name: String, (live, verdict): Checked) {
        let ok = verdict.is_ok();
        let (Ok(detail) | Err(detail)) = verdict;
        self.0.push(Finding { name, ok, detail: redact::safe(detail), live: Some(live) });
    }
}

pub(super) async fn doctor(context: &Context, args: DoctorArgs) -> Result<Exit> {
    let mut findings = Findings::default();
    let loaded = match args.suite.clone().or_else(|| suites::find(Path::new("."))) {
        Some(path) => suites::load(
            &path,
            &Overrides::default(),
            suites::Trust { outside: args.allow_outside, host: args.allow_host },
        ),
        None => suites::demo(&Overrides::default()),
    };
    let loaded = findings.add("suite", loaded, |loaded| {
        format!("{}, with {}", loaded.suite.name, count(loaded.suite.planned_runs(), "run"))
    });
    let store =
        findings.add("database", context.store().await, |store| store.location().to_string());
    keys(&mut findings, loaded.as_ref().map(|loaded| &loaded.suite), Timing::from_env()?);
    if let Some(loaded) = &loaded {
        newest_releases(&mut findings, &loaded.suite).await;
    }
    let sandbox =
        findings.add("engine", Sandbox::open(args.sandbox.into()).await, Sandbox::describe);

    if let (Some(loaded), Some(store), Some(sandbox)) = (loaded, store, &sandbox) {
        let coordinator = super::coordinator(store, 4, args.allow_host)?;
        agents(&mut findings, &coordinator, &loaded.suite, sandbox, args.live).await;
        if args.live {
            let folder = loaded.folder.to_string_lossy();
            let timing = coordinator.timing;
            let asking = live_check::judge(&loaded.suite, &folder, timing, args.allow_host);
            let judged = coordinator.signals.drain.run_until_cancelled(asking).await.flatten();
            judged.into_iter().for_each(|judged| findings.add_live("judge, live".into(), judged));
            let asking = live_check::user(&loaded.suite, timing);
            let played = coordinator.signals.drain.run_until_cancelled(asking).await.flatten();
            played.into_iter().for_each(|played| findings.add_live("user, live".into(), played));
        }
        if coordinator.signals.drain.is_cancelled() {
            return Err(Error::Interrupted);
        }
    }
    if let Some(engine) = sandbox.as_ref().and_then(Sandbox::engine) {
        findings.add("images", images::list(engine).await, |images| {
            format!("{}; `pickrate clean` removes the unused", count(images.len(), "image"))
        });
    }

    let ok = findings.0.iter().all(|finding| finding.ok);
    output::answer(
        &context.global,
        &json!({"schema": SCHEMA, "ok": ok, "checks": findings.0}),
        || {
            let line = |finding: &Finding| {
                format!(
                    "{} {}: {}",
                    if finding.ok { "ok," } else { "FAILED," },
                    finding.name,
                    finding.detail
                )
            };
            terminal::render(&Document {
                title: String::new(),
                blocks: vec![Block::List(findings.0.iter().map(line).collect())],
            })
        },
    )?;
    Ok(if ok { Exit::Done } else { Exit::Incomplete })
}

/// Checks each agent by itself, so that one agent's failure does not hide another's.
async fn agents(
    findings: &mut Findings,
    coordinator: &Coordinator,
    suite: &Suite,
    sandbox: &Sandbox,
    live: bool,
) {
    let id = &JobId(store::new_id());
    for agent in &suite.agents {
        let suite = &Suite { agents: vec![agent.clone()], judge: None, ..suite.clone() };
        let run = coordinator.leased(id, sandbox, async |lease| {
            setup::check_host(suite, Some(sandbox.kind()), coordinator.allow_host)?;
            AgentSetup { coordinator, id, lease, sandbox, suite }.prepare(None).await
        });
        let prepared = findings.add(format!("agent {}", agent.name), run.await, |prepared| {
            let harness = &agent.harness;
            let mode = prepared.discovery[0][0];
            let base = match &prepared.images[0].recipe.base {
                Base::None => String::new(),
                base => format!("; image base: {base}"),
            };
            format!("{harness} reached the server in a simulated run, with {mode} discovery{base}")
        });
        let Some(prepared) = prepared else { continue };
        let name = format!("agent {}, live", agent.name);
        match (live, agent.caution(Some(prepared.discovery[0][0]))) {
            (true, _) if agent.model.is_simulated() => {
                findings.note(name, "its model is simulated, so nothing was sent".into())
            }
            (true, _) => {
                findings.add_live(name, live_check::agent(coordinator, sandbox, suite, agent).await)
            }
            (false, Some(caution)) => output::warn(caution),
            (false, None) => {}
        }
    }
}

/// Says whether each harness has a newer release. This never fails: a job runs as well on an old
/// version, or with no registry to ask.
async fn newest_releases(findings: &mut Findings, suite: &Suite) {
    let harnesses: IndexMap<String, &Harness> =
        suite.agents.iter().map(|agent| (agent.harness.to_string(), &agent.harness)).collect();
    let lags = join_all(harnesses.values().map(|harness| images::lag(harness))).await;
    for ((name, harness), lag) in harnesses.into_iter().zip(lags) {
        let detail = match lag {
            None => continue,
            Some(Ok(None)) => format!("{harness} is the newest"),
            Some(Ok(Some(lag))) => releases::describe(harness, &lag),
            Some(Err(error)) => format!("the newest is not known: {error}"),
        };
        findings.note(format!("release of {name}"), detail);
    }
}

/// Says whether each provider's key is set, without trying it. A missing key is a failure if the suite needs it.
fn keys(findings: &mut Findings, suite: Option<&Suite>, timing: Timing) {
    let state = |provider: &Provider| {
        let variable = provider.key_variable();
        let set = std::env::var_os(&variable).is_some_and(|value| !value.is_empty());
        format!("{variable} is {}", if set { "set" } else { "not set" })
    };
    let mut providers = Providers::new(&Default::default(), &Secrets::from_env(), timing);
    let mut seen = Vec::new();
    for model in suite.into_iter().flat_map(Suite::models) {
        if let Model::Hosted { provider, .. } = model
            && !seen.contains(&provider.name)
        {
            seen.push(provider.name.clone());
            findings.add(format!("key of {}", provider.name), providers.upstream(model), |_| {
                state(provider)
            });
        }
    }
    let others: Vec<String> = Provider::built_in()
        .filter(|provider| !seen.contains(&provider.name))
        .map(|p| state(&p))
        .collect();
    findings.note("keys that the suite does not need", others.join(", "));
}
